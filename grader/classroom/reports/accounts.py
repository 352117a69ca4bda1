"""Says in a student's terms what became of each question, and why any point was lost."""

import re
from dataclasses import dataclass

from grader.checking.verdict import Status
from grader.classroom.marking.outcomes import UNPARSED, WROTE_TO_STDERR
from grader.classroom.records.gradebook import Score
from grader.classroom.records.results import CellMark, Finding

_UNDEFINED = re.compile(r"NameError: name '(\w+)' is not defined")


@dataclass(frozen=True)
class Account:
    result: str  # a word or two, for a table
    why: str = ""
    findings: tuple[Finding, ...] = ()  # the verdicts that are worth showing with it


def account_of(mark: CellMark, score: Score | None = None) -> Account:
    """`score` has what a person has added since."""
    automatic = _automatic(mark)
    if score is None or not score.is_by_hand:
        return automatic
    said = [] if mark["is_manual"] else [automatic.why]
    result = "marked by a person" if mark["is_manual"] else automatic.result
    if score.manual is not None and not mark["is_manual"] and score.manual != mark["score"]:
        result = "changed by a marker"
        said.insert(0, f"A marker changed this from {mark['score'] or 0:g} to {score.manual:g}.")
    elif score.manual is not None and mark["is_manual"]:
        said.append(f"A marker read this, and gave it {score.manual:g} of {mark['points']:g}.")
    if score.extra_credit:
        said.append(f"A marker added {score.extra_credit:g} in extra credit.")
    return Account(result, " ".join(filter(None, said)), automatic.findings)


def _automatic(mark: CellMark) -> Account:
    findings, score = tuple(mark["findings"]), mark["score"]
    if not mark["work"]:
        return Account("not handed in", "There was no notebook to mark this in.")
    if mark["is_manual"]:
        if score is None:
            return Account("for a person to mark" if mark["points"] else "answered")
        return Account(Status.NOT_ATTEMPTED, "No answer was written." if mark["points"] else "")
    if failed := [finding for finding in findings if finding["status"] != Status.PASSED]:
        unrun = _about_unparsed_cell(mark) if failed[0]["status"] != Status.HELD_BACK else ""
        return Account(failed[0]["status"], unrun, findings)
    error = next((work["error"] for work in mark["work"] if work["name"] == mark["name"]), "")
    if score == mark["points"] and (score or not error):
        return Account(Status.PASSED, "", findings)
    if error:
        return _about_error(mark, error)
    if score:
        return Account("partial credit", "The test gave part of its points.", findings)
    if mark["hidden"]:  # a tick for the visible check would contradict the mark
        passed = "passed the check that you could see, and " * bool(findings)
        why = f"Your answer {passed}failed a test that is hidden."
        return Account("failed a hidden test", why)
    return Account("failed", "The test ran, and gave your answer no points.")


def _about_unparsed_cell(mark: CellMark) -> str:
    errors = (work["error"] for work in mark["work"] if work["name"] != mark["name"])
    error = next((error for error in errors if error.startswith(UNPARSED)), "")
    return error and f"A cell of yours has a syntax error, so none of it ran. {error}"


def _about_error(mark: CellMark, error: str) -> Account:
    if error == WROTE_TO_STDERR:
        why = "Something was written to stderr while the test ran, which counts as failing it."
        return Account("wrote to stderr", why)
    if error.startswith("Stopped: this code "):
        why = f"Your code was stopped, because it {error.removeprefix('Stopped: this code ')}"
        return Account("stopped", why)
    if error.startswith(("NotImplementedError", "Not written yet")):
        return Account(
            Status.NOT_ATTEMPTED, "The line `raise NotImplementedError()` is still there."
        )
    if unparsed := _about_unparsed_cell(mark):
        return Account("syntax error", unparsed)
    if not (undefined := _UNDEFINED.match(error)):
        return Account("failed", f"The test ended with {error}")
    name = undefined[1]
    defining = re.compile(rf"^(def |class |.*import .*)?\b{name}\b", re.MULTILINE)
    for work in (work for work in mark["work"] if work["name"] != mark["name"]):
        if work["error"] and defining.search(work["source"]):
            why = f"Your cell ended with an error before it defined `{name}`. {work['error']}"
            return Account("error", why)
    why = f"The test needs `{name}`, and nothing in your notebook had defined that name."
    return Account("no answer found", f"{why} Was it renamed, deleted or left blank?")
