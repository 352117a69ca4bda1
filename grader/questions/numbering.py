"""Every question, in an order that never changes."""

import hashlib
import re
from functools import cache, lru_cache

from grader.checking.exercise import Exercise
from grader.questions import pool
from grader.questions.conventions import Convention, Given, Order, conventions
from grader.questions.exercise import as_exercise
from grader.questions.function import Function
from grader.questions.question import Question

_FIRST = Question(pool.mean, Convention(Order.BATCH_FIRST, Given.LENGTHS))


def lot(*parts: object) -> int:
    """A number drawn from these values. Unlike `random`'s, it is the same in every Python."""
    return int.from_bytes(hashlib.sha256("\n".join(map(str, parts)).encode()).digest()[:8])


def _differs(function: Function, convention: Convention) -> bool:
    """Whether the convention makes a question that no plainer one does."""
    steps = [kind for kind in function.inputs.values() if kind.has_steps]
    if convention.order is Order.CHANNELS_FIRST and all(kind.axes == "T" for kind in steps):
        return False
    return not (convention.is_poisoned and all(kind.about == "bool" for kind in steps))


@cache
def questions() -> list[Question]:
    functions = (value for value in vars(pool).values() if isinstance(value, Function))
    every = [Question(f, c) for f in functions for c in conventions() if _differs(f, c)]
    every.sort(key=lambda question: lot(question.key))
    turn = every.index(_FIRST) - 1  # so that question 1 is the plainest
    return every[turn:] + every[:turn]


def question_of(number: int) -> Question:
    """The numbers go round: after the last question comes the first again."""
    return questions()[number % len(questions())]


def practice_id(number: int) -> str:
    return f"practice_{number}"


def number_in(exercise_id: str) -> int | None:
    found = re.fullmatch(r"practice_(\d{1,100})", exercise_id, re.ASCII)
    return int(found[1]) if found else None


@lru_cache(maxsize=256)
def exercise_of(number: int, exercise_id: str) -> Exercise:
    """The same object each time, since cases and outcomes are remembered by it."""
    return as_exercise(question_of(number), exercise_id)
