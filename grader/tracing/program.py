"""All of a user's code that a function or a class can reach, and the variables that it reads."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from torch import Tensor, nn

from grader.base.ownership import is_own
from grader.tracing.source import HasCode, Unit, inner_code, unit_of

MOST_UNITS = 40
_UNCHANGING = (ModuleType, type, str, bytes, int, float, type(None))


class Program:
    """`units` starts with the roots' own code. A library's is included only if it is `shown`."""

    def __init__(self, *roots: Any, shown: Any = None) -> None:
        self.holders: list[HasCode] = []
        waiting, met = [shown, *roots], set()
        while waiting and len(self.holders) < MOST_UNITS:
            value = waiting.pop(0)
            if id(value) not in met:
                met.add(id(value))
                if _has_code(value) and (value is shown or is_own(value.__code__.co_filename)):
                    self.holders.append(value)
                    waiting += _used_by(value)
                waiting += _parts_of(value)
        self.units: list[Unit] = list(filter(None, map(unit_of, self.holders)))

    @contextmanager
    def variables_kept(self) -> Iterator[None]:
        """Inside, the code works on copies of whatever it takes from around it."""
        copies: dict[int, Any] = {}
        with ExitStack() as stack:
            for holder in self.holders:
                names = holder.__globals__
                for name in set(_names_in(holder.__code__)):
                    if name in names:
                        stack.callback(names.__setitem__, name, names[name])
                        names[name] = copy_of(names[name], copies)
                    else:
                        stack.callback(names.pop, name, None)
                places = [(cell, "cell_contents") for cell in _filled_cells(holder)]
                for owner, name in (*places, (holder, "__defaults__")):
                    if (value := getattr(owner, name, None)) is not None:
                        stack.callback(setattr, owner, name, value)
                        setattr(owner, name, copy_of(value, copies))
            yield


def copy_of(value: Any, copies: dict[int, Any]) -> Any:
    """A deep copy, or the value itself if there is no way to copy it."""
    if isinstance(value, _UNCHANGING) or (
        inspect.isroutine(value) and type(value) is not MethodType
    ):
        return value
    if isinstance(value, Tensor) and not value.is_leaf:
        return value.clone()
    try:
        return copy.deepcopy(value, copies)
    except Exception:
        if type(value) in (list, tuple):
            return type(value)(copy_of(entry, copies) for entry in value)
        return value


def _has_code(value: Any) -> bool:
    is_script = "__code__" in vars(type(value)) and not inspect.isroutine(value)
    return type(value) is FunctionType or is_script


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in inner_code(code):
        yield from _names_in(inner)


def _filled_cells(holder: HasCode) -> Iterator[Any]:
    for cell in getattr(holder, "__closure__", None) or ():
        with suppress(ValueError):
            cell.cell_contents  # noqa: B018
            yield cell


def _used_by(holder: HasCode) -> list[Any]:
    names = list(dict.fromkeys(_names_in(holder.__code__)))
    found = [holder.__globals__.get(name) for name in names]
    modules = [vars(value) for value in found if isinstance(value, ModuleType)]
    own = [module for module in modules if is_own(module.get("__file__") or "<frozen >")]
    found += [module.get(name) for module in own for name in names]
    found += getattr(holder, "__defaults__", None) or ()
    return [*found, *(cell.cell_contents for cell in _filled_cells(holder))]


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, partial):
        return [value.func]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, type):
        classes = (
            kind for kind in value.__mro__ if not kind.__module__.startswith(("torch", "builtins"))
        )
        members = (member for kind in classes for member in vars(kind).values())
        return [
            m
            for m in members
            if isinstance(m, FunctionType | staticmethod | classmethod | property)
        ]
    if isinstance(value, nn.Module):
        return [type(module) for module in value.modules()]
    wrapped = inspect.getattr_static(value, "__wrapped__", None)
    return [value.__wrapped__ if wrapped is not None else type(value)]
