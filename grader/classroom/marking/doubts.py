"""Finds the lost points that may not be the student's doing. A person decides about those."""

from collections.abc import Callable, Iterator

from grader.base.notebooks import grading, is_test, name_of, shows_pass
from grader.classroom.marking.outcomes import UNPARSED, RanCell
from grader.classroom.records.holds import Hold, HoldKind
from grader.classroom.repair.answers import Answer, Answers
from grader.classroom.repair.rebuild import Repaired
from grader.classroom.running.watch import CRASHED

# What an answer can raise here, though it ran in the student's own kernel.
_ACCIDENTS = ("NameError", "ImportError", "ModuleNotFoundError", "FileNotFoundError")


def doubts(
    repaired: Repaired,
    ran: list[RanCell],
    answers: Answers,
    titles: dict[str, str],
    model_fails: Callable[[str], str],
) -> Iterator[Hold]:
    """`model_fails` says, of a test's key, how the lesson's own answers fail it, if they do."""
    has_trouble = any(cell.stopped or cell.refused for cell in ran)
    with_outputs = [cell for cell in repaired.saved if cell.get("outputs")]
    for place, test in enumerate(ran):
        if not (is_test(test.cell) and test.lost):
            continue
        key = repaired.part.key(test.cell)
        title, has_checks = titles[key], bool(test.judged or test.unjudged)
        failed = [j.finding["exercise"] for j in test.judged if not j.passed] + test.unjudged
        showed_pass = any(shows_pass(cell, name) for name in failed for cell in with_outputs)
        answer = Answer("", frozenset(), False)
        if failed and (has_trouble or showed_pass):
            answer = answers.to(name_of(test.cell))
        # No kernel could have run a cell with a syntax error, so that pass was of other code.
        showed_pass &= not any(ran[n].error.startswith(UNPARSED) for n in answer.places)
        # A check shows what the answer itself does. Any other test may rest on all before it.
        suspects = [ran[n] for n in sorted({place, *answer.places})] if failed else ran[: place + 1]
        stops = [c.stopped for c in suspects if c.stopped and not (failed and c.stopped == CRASHED)]
        if stops:
            cause = f"{title} lost points after code was stopped because it {stops[0]}"
            yield Hold(HoldKind.STOPPED, cause, key)
        elif refused := next((cell.refused for cell in suspects if cell.refused), ""):
            cause = f"{title} lost points after the sandbox refused {refused}"
            yield Hold(HoldKind.REFUSED, cause, key)
        elif test.overruled:
            cause = f"{title} is answered twice, and only the first answer is right"
            yield Hold(HoldKind.TWO_ANSWERS, cause, key)
        elif (
            showed_pass
            and answer.text
            and (_may_be_another(answer, repaired) or not _met_the_answer(test))
        ):
            cause = (
                f"{title} passed in their own kernel, and fails when the notebook is run in order"
            )
            yield Hold(HoldKind.PASSED_FOR_THEM, cause, key)
        elif has_checks and failed and _gives_partial_credit(test):
            cause = f"{title} works out partial credit from checks, whose verdicts it cannot see"
            yield Hold(HoldKind.FAULTY_TEST, cause, key)
        elif how := model_fails(key):
            cause = f"the model answers fail {title} too ({how})"
            yield Hold(HoldKind.FAULTY_TEST, cause, key)


def _may_be_another(answer: Answer, repaired: Repaired) -> bool:
    """Whether their kernel may have held another definition than the one that was marked."""
    counts = [n for cell in repaired.saved if isinstance(n := cell.get("execution_count"), int)]
    is_added = any(not grading(repaired.cells[place]) for place in answer.places)
    return answer.is_redefined and (is_added or counts != sorted(counts))


def _met_the_answer(test: RanCell) -> bool:
    failed = (judged for judged in test.judged if not judged.passed)
    return not test.unjudged and all(
        judged.is_attempted and not judged.error.startswith(_ACCIDENTS) for judged in failed
    )


def _gives_partial_credit(test: RanCell) -> bool:
    results = (out for out in test.cell["outputs"] if out["output_type"] == "execute_result")
    return any(out["data"]["text/plain"].replace(".", "").isdigit() for out in results)
