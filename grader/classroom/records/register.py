"""What the course remembers of its downloads, so that one student stays one student."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from grader.errors import UserError
from grader.files import write_whole

FORMAT = 1
_FILE = "register.json"


class Receipt(TypedDict):
    """The submission that now lies under submitted/."""

    system: str
    number: str
    name: str
    order: int
    late: bool
    reply_prefix: str
    seen: list[str]  # fingerprints of it and of every other that this student has sent


@dataclass
class Register:
    # From "Canvas 123", "email a@b.edu" or "name janedoe" to the student's id.
    students: dict[str, str] = field(default_factory=dict)
    shared_names: list[str] = field(default_factory=list)
    receipts: dict[str, dict[str, Receipt]] = field(default_factory=dict)  # by lesson and student

    @classmethod
    def load(cls, records: Path) -> "Register":
        path = records / _FILE
        if not path.exists():
            return cls()
        try:
            saved = json.loads(path.read_bytes())
        except ValueError as error:
            raise UserError(f"{path} is damaged ({error}). Restore it from a backup.") from None
        if saved.pop("format") > FORMAT:
            raise UserError(f"{path} was written by a newer mind-the-pad. Upgrade this one.")
        return cls(**saved)

    def save(self, records: Path) -> None:
        write_whole(records / _FILE, json.dumps({"format": FORMAT, **vars(self)}))
