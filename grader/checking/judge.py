"""Turns a record into a verdict. It never runs the student's code, so it can run anywhere."""

from typing import Any

from grader.checking import general_mistakes as general
from grader.checking.cards import listing
from grader.checking.cases import Role, cases_of, roles_of
from grader.checking.compare import Differs, describe, difference
from grader.checking.diagnose import diagnose, known_outcome, result_difference
from grader.checking.evidence import input_pictures, result_pictures, what_differs
from grader.checking.exercise import Exercise, Mistake
from grader.checking.isolation import isolated
from grader.checking.layouts import FEW_ROWS, MANY_ROWS
from grader.checking.observe import Outcome, Record
from grader.checking.quiz import Quiz
from grader.checking.verdict import Status, Verdict
from grader.pictures import Picture

Fault = tuple[Mistake, tuple[Picture, ...]]


def judge(task: Exercise | Quiz, record: Record, seed: int, *, hold_back: bool = False) -> Verdict:
    if isinstance(task, Quiz):
        return task.judge(record.given, hold_back=hold_back)
    if not record.outcomes:
        why = "Give it the function or class itself: its name, with no brackets after it."
        return _wrong(task, f"the check was given {describe(record.given)}.", why)
    if record.outcomes[-1].stub:
        what = "not attempted yet."
        if callee := record.outcomes[-1].callee:
            what = f"it calls `{callee}`, which is not written yet."
        why = "Replace the line `raise NotImplementedError()` with your code, and run that cell."
        return Verdict(task.id, Status.NOT_ATTEMPTED, what, why, has_hints=True)

    with isolated():
        expected = expected_outcomes(task, seed)
        pairs = list(enumerate(zip(expected, record.outcomes, strict=True)))
        for number, (want, got) in pairs:
            if got.error or result_difference(task, want, got):
                return _wrong_result(task, record, seed, number)
    for find_fault in (_change_fault, _gradient_fault):
        for number, (want, got) in pairs:
            if fault := find_fault(want, got):
                return _named(task, fault, number)
    if fault := loop_fault(task, record.outcomes):
        return _named(task, fault, 0)
    return Verdict(task.id, Status.PASSED, f"right on all {len(pairs)} cases.")


def expected_outcomes(exercise: Exercise, seed: int) -> list[Outcome]:
    """For use inside `isolated`."""
    numbers = range(len(cases_of(exercise, seed)))
    return [known_outcome(exercise, exercise.reference, seed, number) for number in numbers]


def is_right(exercise: Exercise, want: Outcome, got: Outcome) -> bool:
    """On one case, in every way."""
    has_result = not got.error and not result_difference(exercise, want, got)
    return has_result and not _change_fault(want, got) and not _gradient_fault(want, got)


def _wrong(exercise: Exercise, what: str, why: str, **evidence: Any) -> Verdict:
    return Verdict(exercise.id, Status.WRONG, what, why, has_hints=True, **evidence)


def _named(exercise: Exercise, fault: Fault, number: int) -> Verdict:
    mistake, seen = fault
    return _wrong(
        exercise, mistake.what, mistake.advice, mistake=mistake.id, results=seen, case=number
    )


def _wrong_result(exercise: Exercise, record: Record, seed: int, number: int) -> Verdict:
    inputs, actual = cases_of(exercise, seed)[number], record.outcomes[number]
    mistake = diagnose(exercise, seed, record.outcomes, number)
    remarks = [mistake.advice] if mistake else []
    results: tuple[Picture, ...]
    raised_at, wrong_values = listing("your line", actual.line) if actual.line else None, False
    if actual.error:
        what = "your code raised an error." if raised_at else "the check could not use your answer."
        is_exception = actual.error.partition(": ")[0].isidentifier()  # else a probe's own words
        error = listing("error" if is_exception else "seen", actual.error)
        results = (raised_at, error) if raised_at else (error,)
    else:
        expected = known_outcome(exercise, exercise.reference, seed, number)
        found = result_difference(exercise, expected, actual)
        assert found is not None
        what, wrong_values = what_differs(exercise, inputs, found), found.kind is Differs.VALUES
        results = result_pictures(exercise, inputs, found)
        if mistake and not wrong_values and found.actual is not None:
            remarks.insert(0, f"Here {what}")
    if record.notebook_names:
        names = ", ".join(f"`{name}`" for name in record.notebook_names)
        remarks.append(f"Your function reads {names} from the notebook, not from its arguments.")
    return _wrong(
        exercise,
        mistake.what if mistake else what,
        "\n".join(remarks),
        mistake=mistake.id if mistake else None,
        given=input_pictures(exercise, inputs),
        results=results,
        case=number,
        wrong_values=wrong_values,
        raised_at=raised_at,
    )


# What can still be wrong with an answer whose results are all right.


def _change_fault(want: Outcome, got: Outcome) -> Fault | None:
    if got.changed:
        return general.CHANGES_INPUT, (listing("changed", ", ".join(got.changed)),)
    return None


def _gradient_fault(want: Outcome, got: Outcome) -> Fault | None:
    if not any(want.tracked):
        return None
    if got.backward_error:
        return general.BREAKS_BACKWARD, (listing("error", got.backward_error[:300]),)
    if sum(got.tracked) < sum(want.tracked):
        return general.CUTS_GRADIENT, ()
    for name, gradients in want.gradients.items():
        if difference(gradients, got.gradients.get(name)):
            return general.WRONG_GRADIENT, (listing("wrong gradient for", name),)
    return None


def loop_fault(exercise: Exercise, outcomes: list[Outcome]) -> Fault | None:
    if not exercise.no_loop:
        return None
    few, many = (outcomes[roles_of(exercise).index(role)] for role in (Role.FEW, Role.MANY))
    for label, fewer, more in (
        ("tensor operations", few.operations, many.operations),
        ("lines of Python run", few.python_lines, many.python_lines if few.python_lines else 0),
    ):
        # Half a step a row, so that a branch taken on one case only is not called a loop.
        if more - fewer >= (MANY_ROWS.batch - FEW_ROWS.batch) / 2:
            counts = f"{fewer} for {FEW_ROWS.batch} rows, {more} for {MANY_ROWS.batch} rows"
            return general.LOOPS_OVER_BATCH, (listing(label, counts),)
    return None
