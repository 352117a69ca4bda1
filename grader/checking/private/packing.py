"""Pickles values for a machine that has none of the instructor's files, and another Python.

What a library defines goes by name. Any other function goes as its own source, with only the
globals that it reads, and a class goes as its members. No bytecode is kept.
"""

import __future__

import dataclasses
import enum
import functools
import importlib
import io
import os
import pickle
import sys
import types
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import torch

from grader.checking.private import rebuilding
from grader.checking.private.definitions import definition_of, globals_of, is_own_module

# Python makes these for a class, or they serve only type checkers.
_NOT_MEMBERS = {"__dict__", "__weakref__", "__slots__", "__slotnames__", "__doc__", "_abc_impl"} | {
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__type_params__"),
    *("__orig_bases__", "__parameters__", "__dataclass_fields__", "__dataclass_params__"),
}
_CACHED = type(functools.cache(len))


def packed(value: Any, folder: Path, given: set[str]) -> bytes:
    """`given` names those of the instructor's modules that will lie beside the notebook."""
    file = io.BytesIO()
    _Packer(file, folder, given).dump(value)
    return file.getvalue()


def members_of(kind: type) -> dict[str, Any]:
    return {
        name: member
        for name, member in vars(kind).items()
        if name not in _NOT_MEMBERS and not isinstance(member, types.MemberDescriptorType)
    }


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, folder: Path, given: set[str]) -> None:
        super().__init__(file, protocol=4)
        self.folder, self.given = str(folder.resolve()), given
        self._globals: dict[int, dict[str, Any]] = {}  # so that a module's functions share theirs

    def persistent_id(self, value: Any) -> tuple[bool, str] | None:
        if isinstance(value, str | PurePath) and f"{value}{os.sep}".startswith(
            self.folder + os.sep
        ):
            return isinstance(value, PurePath), Path(value).relative_to(self.folder).as_posix()
        return None

    def reducer_override(self, value: Any) -> Any:
        match value:
            case torch.Tensor() if type(value) is torch.Tensor and value.layout is torch.strided:
                return _tensor(value)
            case types.FunctionType() if not self._goes_by_name(value):
                return self._function(value)
            case type() if "<locals>" in value.__qualname__ or not self._is_at_hand(
                value.__module__
            ):
                return _class(value)
            case types.ModuleType() if self._is_at_hand(value.__name__):
                return importlib.import_module, (value.__name__,)
            case types.ModuleType():
                raise pickle.PicklingError(f"it holds the whole module {value.__name__}")
            case types.CellType():
                content = {}
                with suppress(ValueError):  # it is empty
                    content = {"cell_contents": value.cell_contents}
                return rebuilding.cell, (), content, None, None, rebuilding.fill
            case types.MappingProxyType():
                return rebuilding.read_only, (dict(value),)
            case staticmethod() | classmethod():
                return type(value), (value.__func__,)
            case property():
                return property, (value.fget, value.fset, value.fdel)
            case functools.cached_property():
                return functools.cached_property, (value.func,)
        if isinstance(value, _CACHED) and not self._goes_by_name(value):
            return rebuilding.cached, (value.__wrapped__, value.cache_parameters())
        return NotImplemented

    def _is_at_hand(self, module: str) -> bool:
        return module in self.given or not is_own_module(sys.modules.get(module))

    def _goes_by_name(self, value: Any) -> bool:
        with suppress(AttributeError, KeyError):
            names = value.__qualname__.split(".")
            found = functools.reduce(getattr, names, sys.modules[value.__module__])
            return found is value and self._is_at_hand(value.__module__)
        return False

    def _function(self, function: types.FunctionType) -> Any:
        if not (definition := definition_of(function)):
            raise pickle.PicklingError(f"the function {function.__qualname__} has no source")
        code, module = function.__code__, {"__name__": function.__globals__.get("__name__")}
        lazy = bool(code.co_flags & __future__.annotations.compiler_flag)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        names = self._globals.setdefault(id(function.__globals__), module)
        kept = ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__")
        attributes = {name: getattr(function, name) for name in kept} | vars(function)
        arguments = definition.bare, definition.owner, lazy, names, cells
        state = globals_of(function, self.given), attributes
        return rebuilding.function, arguments, state, None, None, rebuilding.fill_function


def _tensor(value: torch.Tensor) -> Any:
    """torch's own pickle holds the whole storage, of which this may be a small view."""
    own = value.detach().cpu().resolve_conj().clone()
    content = own.new_empty(own.numel()).copy_(own.flatten()).view(torch.uint8).numpy().tobytes()
    return rebuilding.tensor, (content, own.dtype, [*own.shape], own.stride(), value.requires_grad)


def _class(kind: Any) -> Any:
    members, early = members_of(kind), {"__module__": kind.__module__}
    made: Any = rebuilding.kind, (kind.__name__, kind.__bases__, type(kind), early)
    if issubclass(kind, enum.Enum):
        early |= {name: member.value for name, member in kind.__members__.items()}
        members = {name: member for name, member in members.items() if _is_written(member)}
    elif kind.__bases__ == (tuple,) and "_fields" in members:
        made = (
            rebuilding.named_tuple,
            (kind.__name__, kind._fields, [*kind._field_defaults.values()]),
        )
        members = {name: member for name, member in members.items() if _is_written(member)}
    options, fields = _as_dataclass(kind) if "__dataclass_fields__" in vars(kind) else ({}, {})
    if options:
        made_for_it = (name for name, member in members.items() if name.startswith("__"))
        members = {
            name: members[name]
            for name in sorted(
                members.keys() - {n for n in made_for_it if not _is_written(members[n])}
            )
        }
    members |= {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
    return *made, (members, options, fields), None, None, rebuilding.fill_class


def _is_written(member: Any) -> bool:
    """Whether it is a method with source of its own, and not one that Python has added."""
    for wrapped in ("__func__", "fget", "func", "__wrapped__"):
        member = getattr(member, wrapped, member) if not isinstance(member, enum.Enum) else None
    if not isinstance(member, types.FunctionType) or not definition_of(member):
        return False
    return member.__globals__["__name__"] not in sys.stdlib_module_names


def _as_dataclass(kind: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    chosen = ("init", "repr", "eq", "order", "unsafe_hash", "frozen")
    options = {name: getattr(kind.__dataclass_params__, name) for name in chosen}
    stored, fields = dataclasses.fields(kind), {}
    for name, field in kind.__dataclass_fields__.items():
        if field in stored or "InitVar" in str(field.type):
            settings = ("default", "default_factory", "init", "repr", "hash", "compare", "kw_only")
            given = {setting: getattr(field, setting) for setting in settings}
            given = {key: value for key, value in given.items() if value is not dataclasses.MISSING}
            fields[name] = object if field in stored else dataclasses.InitVar, given
    return options, fields
