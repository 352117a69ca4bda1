"""Draws each student's exam paper, and judges an answer as far as an exam may tell."""

from dataclasses import replace

from grader.base.errors import UserError
from grader.base.exams import Exam
from grader.checking.cases import PUBLIC_SEED
from grader.checking.diagnose import known_outcome, result_difference
from grader.checking.exercise import Exercise
from grader.checking.isolation import isolated
from grader.checking.judge import judge
from grader.checking.observe import Record
from grader.checking.verdict import Status, Verdict
from grader.pictures import Picture
from grader.questions.numbering import lot, question_of, questions
from grader.questions.statement import statement, stub

_EXAMPLE_CASE = 0


def draw(exam: Exam, student: str) -> dict[str, int]:
    """Question numbers, by the id of their checks. No function comes twice in a paper."""
    every, taught = questions(), set(exam.lessons)
    allowed = [number for number, question in enumerate(every) if question.needs <= taught]
    allowed.sort(key=lambda number: lot(exam.key, student, number))
    chosen: list[int] = []
    for level in exam.levels:
        used = {every[number].function for number in chosen}
        fitting = (n for n in allowed if every[n].level == level and every[n].function not in used)
        if (number := next(fitting, None)) is None:
            raise _too_few(exam, level)
        chosen.append(number)
    return dict(zip(exam.checks, chosen, strict=True))


def require_enough(exam: Exam) -> None:
    """For every student: a packed question may use up a function that a lower level shares."""
    taught = set(exam.lessons)
    functions = {
        level: {q.function for q in questions() if q.level == level and q.needs <= taught}
        for level in exam.levels
    }
    for level, own in functions.items():
        shared = len(own & functions.get(level - 1, set()))
        if len(own) - min(shared, exam.levels.count(level - 1)) < exam.levels.count(level):
            raise _too_few(exam, level)


def _too_few(exam: Exam, level: int) -> UserError:
    needed = "15, and " if level == 4 else ""
    return UserError(
        f"Lessons {', '.join(exam.lessons)} do not allow {exam.levels.count(level)} different "
        f"questions of level {level}. Ask for fewer, or for more lessons or levels. "
        f"Such a question needs lesson {needed}02 at least."
    )


def exam_statement(place: int, number: int) -> Picture:
    question = question_of(number)
    return statement(question, f"Write `answer_{place}`", stub(question, f"answer_{place}"))


def verdict_on_example(exercise: Exercise, record: Record) -> Verdict:
    """All that a student learns before the exam is marked."""
    if not record.outcomes or record.outcomes[_EXAMPLE_CASE].stub:
        return replace(judge(exercise, record, PUBLIC_SEED), has_hints=False)
    with isolated():
        want = known_outcome(exercise, exercise.reference, PUBLIC_SEED, _EXAMPLE_CASE)
    got = record.outcomes[_EXAMPLE_CASE]
    if got.error or result_difference(exercise, want, got):
        return Verdict(exercise.id, Status.WRONG, "the example does not come out as expected.")
    why = "Marking tries other batches too, and looks for a loop over the batch."
    return Verdict(exercise.id, Status.HELD_BACK, "the example comes out as expected.", why)
