"""What the course remembers of its downloads, so that one student stays one student."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NotRequired, TypedDict

from grader.classroom.lms import canvas, moodle
from grader.classroom.records.decisions import read_record, write_record

_FILE = "register.json"


class Delivery(TypedDict):
    """What a download said of one attempt."""

    system: str
    number: str
    name: str
    order: int  # higher is later; 0 where the download does not say
    late: bool
    reply_prefix: str  # begins the name of a feedback file that the system can return
    reply_ending: NotRequired[str]  # that of the file which the student sent


class Receipt(Delivery):
    """The latest attempt that was filed."""

    seen: list[str]  # fingerprints of it and of every other that this student has sent


class Unplaced(TypedDict):
    """Work whose sender is not known. Its attempts lie under kept/unplaced/."""

    cause: str
    attempts: list[Delivery]


class Query(TypedDict):
    """Something that a student sent could not be filed."""

    cause: str
    present: str  # the fingerprint of what lay under submitted/; the query ends when that changes
    choices: list[str]


@dataclass
class Register:
    # From "Canvas 123", "email a@b.edu" or "name janedoe" to the student's id.
    students: dict[str, str] = field(default_factory=dict)
    shared_names: list[str] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)  # the students whom a roster has had
    # The rest are by lesson, and then by student or by the label of a sender.
    receipts: dict[str, dict[str, Receipt]] = field(default_factory=dict)
    queries: dict[str, dict[str, Query]] = field(default_factory=dict)
    unplaced: dict[str, dict[str, Unplaced]] = field(default_factory=dict)
    identified: dict[str, dict[str, str]] = field(default_factory=dict)  # "" is nobody
    teams: dict[str, dict[str, str]] = field(default_factory=dict)  # whose folder has their work

    @classmethod
    def load(cls, records: Path) -> "Register":
        return cls(**read_record(records / _FILE))

    def anonymous(self) -> set[str]:
        """The ids under which work is filed until an LMS shows whose it is."""
        return {
            student
            for lesson, receipts in self.receipts.items()
            for student, receipt in receipts.items()
            if student not in self.identified.get(lesson, {}).values()
            if (receipt["system"] == canvas.SYSTEM and student.startswith("anon-"))
            or (receipt["system"] == moodle.SYSTEM and student.startswith("participant-"))
        }

    def save(self, records: Path) -> None:
        write_record(records / _FILE, vars(self))
