"""Turns a record into a verdict. It never runs the student's code, so it can run anywhere."""

from grader.checking import general_mistakes as general
from grader.checking.cards import listing
from grader.checking.cases import cases_of
from grader.checking.compare import describe, difference
from grader.checking.diagnose import diagnose, known_outcome, result_difference
from grader.checking.evidence import input_pictures, result_pictures, what_differs
from grader.checking.exercise import Exercise, Mistake
from grader.checking.isolation import isolated
from grader.checking.layouts import FEW_ROWS, MANY_ROWS
from grader.checking.observe import Outcome, Record
from grader.checking.quiz import Quiz
from grader.checking.verdict import Status, Verdict
from grader.pictures import Picture


def judge(task: Exercise | Quiz, record: Record, seed: int, *, hold_back: bool = False) -> Verdict:
    if isinstance(task, Quiz):
        return task.judge(record.given, hold_back=hold_back)
    if not record.outcomes:
        why = "Give it the function or class itself: its name, with no brackets after it."
        return _wrong(task, f"the check was given {describe(record.given)}.", why)
    if record.outcomes[-1].stub:
        why = "Replace the line `raise NotImplementedError()` with your code, and run that cell."
        return Verdict(task.id, Status.NOT_ATTEMPTED, "not attempted yet.", why, has_hints=True)

    with isolated():
        count = len(cases_of(task, seed))
        expected = [known_outcome(task, task.reference, seed, number) for number in range(count)]
        pairs = list(zip(expected, record.outcomes, strict=True))
        for number, (want, got) in enumerate(pairs):
            if got.error or result_difference(task, want, got):
                return _wrong_result(task, record, seed, number)
    if fault := _other_fault(task, pairs):
        mistake, seen = fault
        return _wrong(task, mistake.what, mistake.why, mistake, results=seen)
    return Verdict(task.id, Status.PASSED, f"right on all {count} cases.")


def _wrong(
    exercise: Exercise,
    what: str,
    why: str,
    mistake: Mistake | None = None,
    given: tuple[Picture, ...] = (),
    results: tuple[Picture, ...] = (),
) -> Verdict:
    name = mistake.id if mistake else None
    return Verdict(exercise.id, Status.WRONG, what, why, name, given, results, has_hints=True)


def _wrong_result(exercise: Exercise, record: Record, seed: int, number: int) -> Verdict:
    inputs, actual = cases_of(exercise, seed)[number], record.outcomes[number]
    mistake = diagnose(exercise, seed, record.outcomes, number)
    remarks = [mistake.why] if mistake else []
    results: tuple[Picture, ...]
    if actual.error:
        what = (
            "your code raised an error." if actual.line else "the check could not use your answer."
        )
        is_exception = actual.error.partition(": ")[0].isidentifier()  # else a probe's own words
        results = (listing("error" if is_exception else "seen", actual.error),)
        if actual.line:
            results = (listing("your line", actual.line), *results)
    else:
        expected = known_outcome(exercise, exercise.reference, seed, number)
        found = result_difference(exercise, expected, actual)
        assert found is not None
        what = what_differs(exercise, inputs, found)
        results = result_pictures(exercise, inputs, found)
        if mistake and found.kind != "values" and found.actual is not None:
            remarks.insert(0, f"Here {what}")
    if record.notebook_names:
        names = ", ".join(f"`{name}`" for name in record.notebook_names)
        remarks.append(f"Your function reads {names} from the notebook, not from its arguments.")
    given = input_pictures(exercise, inputs)
    what = mistake.what if mistake else what
    return _wrong(exercise, what, "\n".join(remarks), mistake, given, results)


def _other_fault(
    exercise: Exercise, pairs: list[tuple[Outcome, Outcome]]
) -> tuple[Mistake, tuple[Picture, ...]] | None:
    """What can still be wrong with an answer whose results are all right."""
    for _, got in pairs:
        if got.changed:
            return general.CHANGES_INPUT, (listing("changed", ", ".join(got.changed)),)
    for want, got in pairs:
        if not any(want.tracked):
            continue
        if got.backward_error:
            return general.BREAKS_BACKWARD, (listing("error", got.backward_error[:300]),)
        if sum(got.tracked) < sum(want.tracked):
            return general.CUTS_GRADIENT, ()
        for name, gradients in want.gradients.items():
            if difference(gradients, got.gradients.get(name)):
                return general.WRONG_GRADIENT, (listing("wrong gradient for", name),)
    if exercise.no_loop:
        few, many = (got for _, got in pairs[-2:])
        for label, fewer, more in (
            ("tensor operations", few.operations, many.operations),
            ("lines of Python run", few.python_lines, many.python_lines if few.python_lines else 0),
        ):
            # Half a step a row, so that a branch taken on one case only is not called a loop.
            if more - fewer >= (MANY_ROWS.batch - FEW_ROWS.batch) / 2:
                counts = f"{fewer} for {FEW_ROWS.batch} rows, {more} for {MANY_ROWS.batch} rows"
                return general.LOOPS_OVER_BATCH, (listing(label, counts),)
    return None
