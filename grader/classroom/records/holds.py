"""Why a mark waits for a person."""

from dataclasses import dataclass, field
from enum import StrEnum

from grader.base.errors import UserError


class HoldKind(StrEnum):
    """Stored with results and decisions, so no value may change."""

    UNREADABLE = "unreadable"
    BAD_TIME = "bad time"
    NEVER_ENDS = "never ends"
    FAILED = "failed"  # marking broke down, and is tried again by every `grade`
    WHICH_FILE = "which file"
    DAMAGED_FILE = "damaged file"
    STOPPED = "stopped"
    REFUSED = "refused"
    PASSED_FOR_THEM = "passed for them"
    TWO_ANSWERS = "two answers"
    FAULTY_TEST = "faulty test"
    LATE_ATTEMPT = "late attempt"
    NOT_FILED = "not filed"
    FILES_GONE = "files gone"
    UNMARKED = "unmarked"
    ANSWER_CHANGED = "answer changed"
    POINTS_CHANGED = "points changed"
    OLD_OVERRIDE = "old override"
    OTHER_ID = "other id"


# These causes quote a run that had the hidden tests in it.
_FOR_STUDENTS = {
    HoldKind.REFUSED: "the sandbox refused something that its code tried",
    HoldKind.FAULTY_TEST: "one of its tests needs your instructor's attention",
    HoldKind.FAILED: "marking it did not work",
    HoldKind.OLD_OVERRIDE: "your instructor set its mark by hand, and something has changed since",
}


@dataclass(frozen=True)
class Hold:
    kind: HoldKind
    cause: str  # finishes the sentence "There is no mark yet, because ..."
    subject: str = ""  # what it is about, such as a cell, if it is not the whole submission
    choices: list[str] = field(default_factory=list)  # files or attempts that could count
    may_belong_to: str = ""  # a student who has handed nothing in

    @property
    def key(self) -> str:
        """By which it is remembered that the instructor has accepted this."""
        return f"{self.kind} {self.subject}".strip()


def causes_of(holds: list[Hold]) -> str:
    """One broken line can cost every test, so only the first cause of each kind is spelt out."""
    kinds: dict[HoldKind, list[str]] = {}
    for hold in holds:
        kinds.setdefault(hold.kind, []).append(hold.cause)
    return "; ".join(
        "; ".join(causes) if len(causes) < 3 else f"{causes[0]}, and so for {len(causes) - 1} more"
        for causes in kinds.values()
    )


def causes_for_students(holds: list[Hold]) -> str:
    told = {_FOR_STUDENTS.get(hold.kind, hold.cause): hold.kind for hold in holds}
    return causes_of([Hold(kind, cause) for cause, kind in told.items()])


class NoMarkError(UserError):
    """There is not even a provisional mark."""

    def __init__(self, hold: Hold) -> None:
        super().__init__(hold.cause)
        self.hold = hold
