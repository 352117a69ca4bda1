"""What became of one cell in one pass through a notebook, and the score that follows from it."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from grader.base.errors import UserError
from grader.base.notebooks import Cell, grading, is_test, joined, name_of
from grader.checking.verdict import Status
from grader.classroom.records.results import Finding
from grader.classroom.running.job import Output, Ran

CHECK_FAILED = "CheckFailed"
WROTE_TO_STDERR = "it wrote to stderr"
UNPARSED = ("SyntaxError", "IndentationError", "TabError")


@dataclass(frozen=True)
class Judged:
    finding: Finding
    is_quiz: bool
    is_typed: bool  # the answer was text, as a quiz asks
    error: str  # the first that the answer raised
    record: str = ""  # kept if the answer is wrong and no mistake is named
    case: int = 0  # on which it is wrong
    paper: str = ""  # in an exam, the id that drew the question

    @property
    def passed(self) -> bool:
        return self.finding["status"] == Status.PASSED

    @property
    def is_attempted(self) -> bool:
        return self.finding["status"] != Status.NOT_ATTEMPTED


@dataclass
class RanCell:
    cell: Cell
    judged: list[Judged] = field(default_factory=list)
    unjudged: list[str] = field(
        default_factory=list
    )  # checks that it should have made, or made anew
    score: float | None = None
    stopped: str = ""
    refused: str = ""
    overruled: bool = False  # a right answer to a quiz was replaced further down

    def reword(self, judged: Judged, finding: Finding) -> None:
        """Changes what a student is told, and no score."""
        old, new = card_output(judged.finding), card_output(finding)
        self.cell["outputs"] = [new if shown == old else shown for shown in self.cell["outputs"]]
        self.judged = [replace(j, finding=finding) if j is judged else j for j in self.judged]

    @property
    def checks_passed(self) -> bool:
        return bool(self.judged) and not self.unjudged and all(j.passed for j in self.judged)

    @property
    def lost(self) -> bool:
        return self.score is not None and self.score < float(grading(self.cell)["points"])

    @property
    def error(self) -> str:
        """The line that names the cell's first error, if it had one of its own."""
        for output in self.cell.get("outputs", ()):
            if output["output_type"] == "error" and output["ename"] != CHECK_FAILED:
                lines = (line for line in output["traceback"] if not line.startswith(" "))
                return next(lines, "Error")[:300]
        has_stderr = any(out.get("name") == "stderr" for out in self.cell.get("outputs", ()))
        return WROTE_TO_STDERR if has_stderr and is_test(self.cell) else ""


def error_output(name: str, text: str) -> dict[str, Any]:
    return {"output_type": "error", "ename": name, "evalue": "", "traceback": text.splitlines()}


def card_output(finding: Finding) -> dict[str, Any]:
    data = {"text/plain": finding["text"], "text/html": finding["html"]}
    return {"output_type": "display_data", "data": data, "metadata": {}}


def with_outputs(cell: Cell, ran: Ran, count: int) -> Cell:
    outputs = [_output(kind, text, count) for kind, text in ran.outputs]
    return {**cell, "execution_count": count, "outputs": outputs}


def _output(kind: str, text: str, count: int) -> dict[str, Any]:
    if kind == Output.ERROR:
        return error_output("Error", text)
    # Unlike in nbgrader, a warning fails nothing.
    if kind in (Output.STDOUT, Output.STDERR, Output.WARNING):
        name = "stderr" if kind == Output.STDERR else "stdout"
        return {"output_type": "stream", "name": name, "text": text}
    is_image = kind == Output.PNG and re.fullmatch(r"[A-Za-z0-9+/=\s]+", text)
    shown = {"data": {"image/png" if is_image else "text/plain": text or " "}, "metadata": {}}
    if kind == Output.RESULT:
        return {"output_type": "execute_result", "execution_count": count, **shown}
    return {"output_type": "display_data", **shown}


def settle_test(ran: RanCell, expected: list[str], harmless_stderr: str) -> None:
    """Scores a test. Its checks pass only by verdicts made here, whatever it has displayed."""
    made = Counter(judged.finding["exercise"] for judged in ran.judged)
    ran.unjudged += (Counter(expected) - made).elements()
    has_checks, outputs = bool(ran.judged or ran.unjudged), ran.cell["outputs"]
    for output in outputs:
        if output.get("name") == "stderr" and (
            has_checks or (harmless_stderr and re.search(harmless_stderr, output["text"]))
        ):
            output["name"] = "stdout"
    if has_checks:
        failed = [j.finding["exercise"] for j in ran.judged if not j.passed] + ran.unjudged
        # nbgrader goes by the first decisive output, so this comes before any result.
        errors = [error_output(CHECK_FAILED, f"{', '.join(failed)} has not passed.")] * bool(failed)
        kept = (output for output in outputs if output["output_type"] != "display_data")
        ran.cell["outputs"] = [*(card_output(j.finding) for j in ran.judged), *errors, *kept]
    ran.score = score_of(ran.cell)


def score_of(test: Cell) -> float:
    """By nbgrader's rule: an error or stderr is zero, and a number is partial credit."""
    points = float(grading(test)["points"])
    for output in test["outputs"]:
        if output["output_type"] == "error" or output.get("name") == "stderr":
            return 0
        if output["output_type"] == "execute_result":
            try:
                credit = float(joined(output["data"]["text/plain"]))
            except ValueError:
                return points
            if credit > points:
                raise UserError(
                    f"the test {name_of(test)} gave {credit:g} as partial credit, "
                    f"which is more than its {points:g} points"
                )
            return credit if credit >= 0 else points
    return points
