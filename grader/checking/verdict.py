"""The result of a check."""

from dataclasses import dataclass
from enum import StrEnum

from grader.pictures import Picture


class Status(StrEnum):
    PASSED = "passed"
    WRONG = "wrong"
    NOT_ATTEMPTED = "not attempted"
    HELD_BACK = "held back"


SIGNS = {Status.PASSED: "✓", Status.WRONG: "✗", Status.NOT_ATTEMPTED: "○", Status.HELD_BACK: "•"}


@dataclass(frozen=True)
class Verdict:
    exercise: str
    status: Status
    what: str
    why: str = ""
    mistake: str | None = None
    given: tuple[Picture, ...] = ()  # the smallest failing input
    results: tuple[Picture, ...] = ()  # expected and actual, or the exception
    has_hints: bool = False
    case: int | None = None  # the number of the one that shows the fault
    wrong_values: bool = False  # the result has the right form
    raised_at: Picture | None = None  # that one of `results` which quotes the student's line
    code: tuple[Picture, ...] = ()  # the student's own, with what each line made
    line: int | None = None

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED

    @property
    def heading(self) -> str:
        return f"{SIGNS[self.status]} {self.exercise}: {self.what}"


class CheckFailed(AssertionError):
    """A check did not pass.

    `mistake` is the named mistake's id, and `line` the number of the line at fault, as a traceback
    counts. Either is None if it is not known.
    """

    def __init__(self, text: str, verdict: Verdict, summary: str = "") -> None:
        super().__init__(text)
        self.verdict = verdict
        self.mistake = verdict.mistake
        self.line = verdict.line
        self.summary = summary or text

    def __reduce__(self) -> tuple[type[AssertionError], tuple[str]]:
        return AssertionError, (str(self),)

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the grader's frames."""
        return self.summary.splitlines()
