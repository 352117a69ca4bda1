"""What people have decided about one student's work on one lesson. Nothing can remake this."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from grader.base.errors import UserError
from grader.base.files import write_whole
from grader.classroom.records.holds import HoldKind

FORMAT = 2
# Accepting one of these changes how the submission is marked, and not only whether that counts.
_STEER_MARKING = (HoldKind.UNREADABLE, HoldKind.BAD_TIME, HoldKind.NEVER_ENDS)


class ManualMark(TypedDict):
    answer: str | None  # the one that it was given for, if that is known
    score: float | None
    extra_credit: float | None
    comment: str
    points: float


@dataclass
class Decisions:
    # The first two are by the fingerprint of the submission that they were made about.
    accepted: dict[str, list[str]] = field(default_factory=dict)  # holds, by their keys
    files: dict[str, list[str]] = field(default_factory=dict)  # the notebooks that count
    # The next three are by cell.
    set_aside: dict[str, list[ManualMark]] = field(default_factory=dict)  # for other answers
    returned: dict[str, ManualMark] = field(default_factory=dict)  # for the marker to look at
    given_out_of: dict[str, list[float]] = field(default_factory=dict)  # a mark, and its points
    first_time: str = ""  # of an earlier attempt that was graded

    def accept(self, submission: str, *keys: str) -> None:
        self.accepted[submission] = sorted({*self.accepted.get(submission, ()), *keys})

    def steering(self, submission: str) -> str:
        """Those that marking must follow, in a form to compare."""
        accepted = [key for key in self.accepted.get(submission, ()) if key in _STEER_MARKING]
        return "\n".join([*accepted, *self.files.get(submission, ())])


def decisions_path(records: Path, lesson: str, student: str) -> Path:
    return records / "decisions" / lesson / f"{student}.json"


def load_decisions(records: Path, lesson: str, student: str) -> Decisions:
    return Decisions(**read_record(decisions_path(records, lesson, student)))


def save_decisions(records: Path, lesson: str, student: str, decisions: Decisions) -> None:
    write_record(decisions_path(records, lesson, student), vars(decisions))


def read_record(path: Path) -> dict[str, Any]:
    """The fields of a file that cannot be remade. A later format only adds fields."""
    try:
        saved: dict[str, Any] = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Restore it from a backup.") from None
    if saved.pop("format") > FORMAT:
        raise UserError(f"{path} was written by a newer mind-the-pad. Upgrade this one.")
    return saved


def write_record(path: Path, fields: dict[str, Any]) -> None:
    write_whole(path, json.dumps({"format": FORMAT, **fields}))
