"""No LMS: STUDENT/..., STUDENT.ipynb or STUDENT.zip, with or without the lesson's name added."""

import re
from pathlib import PurePosixPath

from grader.classroom.lms.archive import DownloadedFile
from grader.classroom.lms.uploads import Known, Sender, Upload

SYSTEM = "a plain folder"


def read_names(entries: list[DownloadedFile], known: Known) -> list[Upload | None]:
    return [_read(entry, known) for entry in entries]


def _read(entry: DownloadedFile, known: Known) -> Upload | None:
    first, *rest = entry.parts
    if rest:
        if first == known.lesson or is_other_lessons(entry, known):
            return None
        inner = rest[1:] if rest[0] == known.lesson and rest[1:] else rest
        return Upload(Sender(SYSTEM, first), entry.renamed(*inner))
    if not entry.may_hold_work:
        return None
    names = "|".join(map(re.escape, sorted({known.lesson, *known.notebooks}, key=len)[::-1]))
    stem = re.sub(r"(?i)\.ipynb$", "", PurePosixPath(first).stem)
    who = re.sub(rf"[ _-]*(?:{names})[ _-]*", "", stem)
    if not who or re.search(r"^Untitled|^Copy of|Copy\d+$|\(\d+\)$|^\d$|^\d\d_", who):
        return None
    return Upload(Sender(SYSTEM, who), entry)


def is_other_lessons(entry: DownloadedFile, known: Known) -> bool:
    """Another course's submitted/ holds a folder for every lesson."""
    folder = entry.parts[1] if len(entry.parts) > 2 else known.lesson
    is_numbered = re.fullmatch(r"\d\d_\w+", folder) and folder != known.lesson
    return folder in known.other_lessons or bool(is_numbered)
