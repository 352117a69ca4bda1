"""What the name of a downloaded file says: who sent it, and when."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from grader.classroom.lms.archive import DownloadedFile


@dataclass(frozen=True)
class Sender:
    """All that a download says of a student."""

    system: str
    number: str  # the system's own: a user id, a user name, or a number for this assignment
    name: str = field(default="", compare=False)


@dataclass(frozen=True)
class Upload:
    sender: Sender
    file: DownloadedFile  # under the name that the student gave it
    order: int = 0  # higher is later; 0 where the download does not say
    time: datetime | None = None
    late: bool = False
    reply_prefix: str = ""  # begins the name of a feedback file that the system can return

    def at(self, time: datetime) -> Self:
        return replace(self, time=time, order=int(f"{time:%Y%m%d%H%M%S}"))


@dataclass(frozen=True)
class Known:
    """What can tell one reading of a name from another."""

    lesson: str
    notebooks: tuple[str, ...]  # the names of the lesson's, without .ipynb
    other_lessons: frozenset[str] = frozenset()
    numbers: frozenset[str] = frozenset()  # of the students on the roster, or seen before

    def is_lessons(self, file: str) -> bool:
        return file.startswith((self.lesson, *self.notebooks))


def split_prefix(entry: DownloadedFile, flat_name: str | None) -> tuple[DownloadedFile, str]:
    """The student's file and what the system put before it, either as a folder or in its name."""
    first = entry.parts[0]
    prefix = first.removesuffix(flat_name) if flat_name else f"{first}/"
    return entry.renamed(flat_name or "", *entry.parts[1:]), prefix
