"""What the instructor has arranged with students, for which the gradebook has no place."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypedDict

from grader.classroom.records.clock import Zone
from grader.classroom.records.decisions import read_record, write_record

_FILE = "term.json"
EVERY_LESSON = ""


class Extension(TypedDict):
    """The gradebook has a place for one only once there is graded work. It is copied there."""

    until: str  # a time that stays when the due date moves, or else
    seconds: float  # a period that moves with it


class Override(TypedDict):
    points: float
    out_of: float
    reason: str
    work: str  # stands for what the student had sent by then


@dataclass
class Term:
    zone: str = ""  # the place that a due date last named
    zones: dict[str, str] = field(default_factory=dict)  # by lesson: that of its due date
    # The rest are by lesson, and then by student.
    extensions: dict[str, dict[str, Extension]] = field(default_factory=dict)
    overrides: dict[str, dict[str, Override]] = field(default_factory=dict)
    excused: dict[str, dict[str, str]] = field(default_factory=dict)  # the reason, if any
    groups: dict[str, dict[str, str]] = field(default_factory=dict)  # as a roster named them

    @classmethod
    def load(cls, records: Path) -> "Term":
        return cls(**read_record(records / _FILE))

    def save(self, records: Path) -> None:
        write_record(records / _FILE, vars(self))

    def concerned(self, lesson: str) -> set[str]:
        """The students with whom anything has been arranged."""
        kinds = (self.extensions, self.overrides, self.excused)
        return {student for kind in kinds for student in kind.get(lesson, ())}

    def rename(self, renamed: dict[str, str]) -> None:
        kinds: list[dict[str, Any]] = [self.extensions, self.overrides, self.excused, self.groups]
        for kind in kinds:
            for by_student in kind.values():
                for old in renamed.keys() & by_student.keys():
                    by_student.setdefault(renamed[old], by_student.pop(old))


def extended_due(extension: Extension, due: datetime, zone: Zone) -> datetime:
    """No one's is earlier than the class's."""
    if extension["until"]:
        return max(due, datetime.fromisoformat(extension["until"]))
    return zone.after(due, timedelta(seconds=extension["seconds"]))
