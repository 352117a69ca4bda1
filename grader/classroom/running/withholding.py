"""Puts the course's own answers out of reach of a student's process.

Observing needs only an exercise's probe and its cases. Every other function of the exercises'
modules loses its code, so no name, alias or search of memory can find a reference that works.
"""

import gc
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from grader.base.ownership import is_own
from grader.checking.cases import PUBLIC_SEED, cases_of
from grader.checking.exercise import Exercise
from grader.checking.private.rebuilding import REBUILT
from grader.checking.quiz import Quiz
from grader.classroom.running.sandbox import ANSWERS

_REFUSAL = "This is the course's own code, which earns nothing as an answer."
_MODULES = ("grader.exercises.", "grader.training.seq2seq")
_ANSWERS = ("reference", "mistakes", "case", "extra_cases", "options", "accepted", "pairs", "why")


class _NoMoreAnswers:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name.startswith(_MODULES):
            raise ImportError(_REFUSAL)


def withhold_answers(
    tasks: dict[str, Exercise | Quiz],
    seeds: dict[str, int],
    imported: list[str],
    private: dict[str, Any] | None = None,
) -> None:
    """`imported` names the modules that the lesson itself gives to students.

    `private` is what the record of the private exercises defines. It holds no answer.
    """
    exercises = (task for task in tasks.values() if isinstance(task, Exercise))
    needed: list[Any] = [
        (task.probe, cases_of(task, seeds[task.id]), cases_of(task, PUBLIC_SEED))
        for task in exercises
    ]
    given = (sys.modules.get(name) for name in imported if name.startswith(_MODULES))
    needed += [list(vars(module).values()) for module in given if module]
    needed += [value for name, value in (private or {}).items() if not name.startswith("__")]
    functions = []
    for value in gc.get_objects():
        if issubclass(type(value), Exercise | Quiz):
            vars(value).update((name, ()) for name in _ANSWERS if name in vars(value))
        elif type(value) is FunctionType and _holds_answers(value.__code__.co_filename):
            functions.append(value)
    kept = _reachable(needed)
    for function in functions:
        if id(function) not in kept:
            function.__code__ = _refusing(len(function.__code__.co_freevars))
    sys.meta_path.insert(0, _NoMoreAnswers)


@cache
def _holds_answers(file: str) -> bool:
    return file.startswith(tuple(map(str, ANSWERS)))


def _reachable(roots: list[Any]) -> dict[int, Any]:
    seen: dict[int, Any] = {}
    while roots:
        value = roots.pop()
        if id(value) not in seen and not issubclass(type(value), ModuleType | FrameType):
            seen[id(value)] = value
            roots += _used_by(value) if type(value) is FunctionType else gc.get_referents(value)
    return seen


def _used_by(function: FunctionType) -> Iterable[Any]:
    """Of its module, a function can reach only the names that its code spells out."""
    held = [function.__closure__, function.__defaults__, function.__kwdefaults__, vars(function)]
    file = function.__code__.co_filename
    if not (_holds_answers(file) or is_own(file) or file == REBUILT):
        return held
    names = set(_names_in(function.__code__))
    found = [function.__globals__.get(name) for name in names]
    modules = [vars(value) for value in found if isinstance(value, ModuleType)]
    # A function may also import what it needs.
    modules += [vars(sys.modules[n]) for n in names if n.startswith(_MODULES) and n in sys.modules]
    return [*held, *found, *(module.get(name) for module in modules for name in names)]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


@cache
def _refusing(free_variables: int) -> CodeType:
    """A function's code can be replaced only by code with as many free variables."""
    names = "".join(f"v{number}," for number in range(free_variables))
    source = (
        f"def outer({names}):\n"
        f"    def withheld(*_, **__):\n"
        f"        raise RuntimeError({_REFUSAL!r}) from None\n"
        f"        return ({names})"
    )
    (outer,) = _inner_code(compile(source, __file__, "exec"))
    (withheld,) = _inner_code(outer)
    return withheld


def _inner_code(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]
