"""Writes the files that an instructor names, and loses nothing that was there before."""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

from grader.base.files import unused_name, write_whole
from grader.classroom.folder import Course


def write_output(course: Course, command: str, path: Path, content: str | bytes) -> Path | None:
    """For use while the course is locked. Returns where the old file went, if it was kept."""
    record, kept = course.records / "outputs.json", None
    written: dict[str, list[str]] = {}
    with suppress(FileNotFoundError, ValueError):  # without it, only more is kept
        written = json.loads(record.read_bytes())
    name = course.shown(path.resolve())
    if path.is_file() and written.get(name) != [command, _digest(path)]:
        kept = unused_name(course.kept / "replaced", path)
        shutil.copyfile(path, kept)
    write_whole(path, content)
    write_whole(record, json.dumps(written | {name: [command, _digest(path)]}))
    return kept


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
