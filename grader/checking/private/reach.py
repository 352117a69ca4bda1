"""Which of an instructor's functions a value leads to, and which of them give an answer away."""

import gc
import sys
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from grader.base.ownership import is_own
from grader.checking.exercise import Altered, Exercise
from grader.checking.private.definitions import (
    codes_in,
    definition_of,
    globals_of,
    imported_as,
    is_own_module,
)
from grader.checking.private.packing import members_of


def reached(values: Iterable[Any]) -> dict[int, Any]:
    """By id: all that the values hold or name, with the code of every function among that."""
    seen: dict[int, Any] = {}
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if id(value) not in seen and not issubclass(type(value), ModuleType | FrameType):
            seen[id(value)] = value
            waiting += _held_by(value)
    return seen


def _held_by(value: Any) -> Iterable[Any]:
    if isinstance(value, type):
        return [*members_of(value).values(), *value.__bases__] if _is_own_class(value) else []
    if not isinstance(value, FunctionType):
        return [] if isinstance(value, CodeType) else [type(value), *gc.get_referents(value)]
    held = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
    if not is_own(value.__code__.co_filename):
        return held
    return [*held, *codes_in(value.__code__), *globals_of(value, set()).values()]


def _is_own_class(kind: type) -> bool:
    return is_own_module(sys.modules.get(kind.__module__))


def answers_of(exercise: Exercise) -> Iterator[tuple[str, FunctionType]]:
    """The instructor's functions that are its reference or a mistake, each with what to call it."""
    answers: list[tuple[str, Any]] = [(f"the reference of {exercise.id}", exercise.reference)]
    for mistake in exercise.mistakes:
        wrong = mistake.wrong if isinstance(mistake.wrong, tuple) else (mistake.wrong,)
        answers += ((f"the mistake {mistake.id} of {exercise.id}", one) for one in wrong)
    for title, answer in answers:
        yield from ((title, function) for function in _functions_of(answer, set()))


def _functions_of(answer: Any, seen: set[int]) -> Iterator[FunctionType]:
    if id(answer) in seen:
        return
    seen.add(id(answer))
    inner = [getattr(answer, "__wrapped__", None)]
    match answer:
        case Altered():
            inner = [answer.right]
        case partial():
            inner = [answer.func]
        case MethodType() | staticmethod() | classmethod():
            inner = [answer.__func__]
        case type():
            inner = list(members_of(answer).values()) if _is_own_class(answer) else []
        case FunctionType():
            if is_own(answer.__code__.co_filename) and (definition := definition_of(answer)):
                # A decorator's wrapper is no answer, and a probe may well have the same one.
                yield from [] if hasattr(answer, "__wrapped__") else [answer]
                inner.append(_named(answer, definition.passes_on_to))
        case _ if callable(answer) and inner[0] is None:
            inner = [getattr(type(answer), name, None) for name in ("__call__", "forward")]
    for part in inner:
        yield from _functions_of(part, seen)


def _named(function: FunctionType, dotted: str) -> Any:
    """An answer that only hands its arguments to another function is that function."""
    first, *rest = dotted.split(".")
    names = globals_of(function, set())
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    names |= {name: cell.cell_contents for name, cell in cells if name == first}
    key = next((name for name in names if name.startswith(imported_as(first))), first)
    found = reduce(lambda owner, name: getattr(owner, name, None), rest, names.get(key))
    return None if isinstance(found, type) else found
