"""Each student's exam paper, and the one thing that a check may tell them during the exam."""

from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from grader.base.errors import UserError, unknown
from grader.base.exams import ID_NAME, Exam, plain_id
from grader.checking.cases import PUBLIC_SEED
from grader.checking.diagnose import known_outcome, result_difference
from grader.checking.exercise import Exercise
from grader.checking.isolation import isolated
from grader.checking.judge import judge
from grader.checking.observe import Record
from grader.checking.verdict import Status, Verdict
from grader.pictures import Picture
from grader.questions import pool
from grader.questions.conventions import Given, Order
from grader.questions.inputs import EXAMPLE
from grader.questions.numbering import exercise_of, lot, question_of, questions
from grader.questions.question import Question
from grader.questions.statement import statement, stub

_EXAMPLE_CASE = 0


class Paper:
    """No function comes twice in it."""

    def __init__(self, exam: Exam, student: str) -> None:
        self.student, self._checks = student, exam.checks
        self.numbers = list(_drawn(exam.key, student, tuple(exam.levels), frozenset(exam.lessons)))

    def __repr__(self) -> str:
        return f"This is the paper for the id {self.student!r}. Is that yours?"

    def question(self, place: int) -> Picture:
        question, name = question_of(self._number(place)), f"answer_{place}"
        return statement(question, f"Write `{name}`", stub(question, name))

    def example(self, place: int) -> list[Any]:
        """The example's inputs, in the order of the answer's arguments."""
        return list(question_of(self._number(place)).case(EXAMPLE).values())

    def place_of(self, check_id: str) -> int:
        if check_id not in self._checks:
            raise unknown("question", check_id, self._checks)
        return self._checks.index(check_id) + 1

    def exercise(self, check_id: str) -> Exercise:
        return exercise_of(self._number(self.place_of(check_id)), check_id)

    def _number(self, place: int) -> int:
        if place not in range(1, len(self.numbers) + 1):
            raise UserError(f"The questions are numbered 1 to {len(self.numbers)}.")
        return self.numbers[place - 1]


def exam(student_id: object, **settings: Any) -> Paper:
    """The paper that this id draws. `mindthepad exam` writes the call."""
    if not (student := plain_id(student_id)):
        raise UserError(
            f'Type your id between the quotes of `{ID_NAME} = ""` and run that cell. '
            "Then run this one again."
        )
    return Paper(Exam(**settings), student)


@lru_cache(maxsize=64)
def _drawn(key: str, student: str, levels: tuple[int, ...], taught: frozenset[str]) -> list[int]:
    numbers: list[int] = []
    allowed = sorted(_allowed(taught), key=lambda number: lot(key, student, number))
    for level in levels:
        used = {question_of(number).function for number in numbers}
        fitting = (n for n in allowed if question_of(n).level == level)
        numbers.append(next(n for n in fitting if question_of(n).function not in used))
    return numbers


@cache
def _allowed(taught: frozenset[str]) -> list[int]:
    return [n for n, q in enumerate(questions()) if q.needs <= taught and not _is_in_a_lesson(q)]


def _is_in_a_lesson(question: Question) -> bool:
    """Lesson 02's public solutions would pass it."""
    return (
        question.function in (pool.mean, pool.maximum, pool.last_step)
        and question.convention.order is Order.BATCH_FIRST
        and question.convention.given in (Given.LENGTHS, Given.MASK)
    )


def require_enough(exam: Exam) -> None:
    """For every student, though a packed question shares its function with the level below."""
    allowed = list(map(question_of, _allowed(frozenset(exam.lessons))))
    functions = {level: {q.function for q in allowed if q.level == level} for level in exam.levels}
    for level, own in functions.items():
        shared = len(own & functions.get(level - 1, set()))
        there, wanted = (
            len(own) - min(shared, exam.levels.count(level - 1)),
            exam.levels.count(level),
        )
        if there < wanted:
            raise UserError(
                f"Lessons {', '.join(exam.lessons)} allow {there} different questions of level "
                f"{level} in a paper, and this exam needs {wanted}. Every question needs lesson "
                "02, and level 4 needs lesson 15."
            )


def verdict_on_example(exercise: Exercise, record: Record) -> Verdict:
    if not record.outcomes or record.outcomes[_EXAMPLE_CASE].stub:
        return replace(judge(exercise, record, PUBLIC_SEED), has_hints=False)
    with isolated():
        want = known_outcome(exercise, exercise.reference, PUBLIC_SEED, _EXAMPLE_CASE)
    got = record.outcomes[_EXAMPLE_CASE]
    if got.error or result_difference(exercise, want, got):
        return Verdict(exercise.id, Status.WRONG, "the example does not come out as expected.")
    why = "Marking tries other batches too, and looks for a loop over the batch."
    return Verdict(exercise.id, Status.HELD_BACK, "the example comes out as expected.", why)
