"""Chooses the practice question that suits what a student has done so far."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass

from grader.questions.mistakes import CONVENTION_MISTAKES
from grader.questions.numbering import question_of, questions
from grader.questions.question import Question

_STRUGGLE = 3  # failed checks
_STREAK = 2  # questions solved without a struggle, after which the level goes up


@dataclass
class Attempt:
    number: int
    failures: int = 0
    is_solved: bool = False
    mistake: str = ""  # the last that was named

    @property
    def was_hard(self) -> bool:
        return self.failures >= _STRUGGLE or (self.failures > 0 and not self.is_solved)


def next_question(history: list[Attempt], lessons: Set[str]) -> tuple[int, str]:
    """Its number, and a sentence on why. `lessons` are those that the student has worked on."""
    every = questions()
    allowed = [n for n in (*range(1, len(every)), 0) if every[n].needs <= {"02", *lessons}]
    seen = Counter(attempt.number % len(every) for attempt in history)
    past = [question_of(attempt.number) for attempt in history]
    met = Counter(trait for question in past for trait in _traits(question))
    functions = Counter(question.function for question in past)
    level, why = _level_after(history), ""

    def is_follow_up(question: Question) -> bool:
        if not history or not history[-1].was_hard:
            return False
        if history[-1].mistake in CONVENTION_MISTAKES:
            return question.convention == past[-1].convention and question.level <= past[-1].level
        return history[-1].is_solved and question.function is past[-1].function

    def unsuitability(number: int) -> tuple[int, ...]:
        question = every[number]
        familiar = functions[question.function], sum(met[trait] for trait in _traits(question))
        is_a_leap = bool(past) and sum(not met[trait] for trait in _traits(question)) > 1
        gap = abs(question.level - level)
        return seen[number], not is_follow_up(question), gap, is_a_leap, *familiar

    chosen = min(allowed, key=unsuitability)
    if is_follow_up(every[chosen]):
        same = "function" if every[chosen].function is past[-1].function else "kind of batch"
        why = f"The last one took some work, so this has the same {same}."
    return chosen or len(every), why


def _level_after(history: list[Attempt]) -> int:
    level, streak = 1, 0
    for attempt in history:
        own = question_of(attempt.number).level
        if attempt.was_hard:
            level, streak = max(min(level, own) - (not attempt.is_solved), 1), 0
        elif attempt.is_solved and own >= level and (streak := streak + 1) == _STREAK:
            level, streak = own + 1, 0
    return level


def _traits(question: Question) -> list[tuple[str, object]]:
    return list(vars(question.convention).items())
