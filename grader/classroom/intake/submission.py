"""Reads a student's folder: which notebook they handed in, what came with it, and when."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath

from nbgrader.utils import parse_utc

from grader.classroom.repair.rebuild import Repaired, repair
from grader.classroom.template import Template
from grader.errors import UserError
from grader.files import is_clutter
from grader.notebooks import MOST_NOTEBOOK_BYTES, digest, parse_notebook

MOST_FILES = 1000
MOST_BYTES = 2 * MOST_NOTEBOOK_BYTES
TIMESTAMP = "timestamp.txt"
EXCHANGE_FILES = (TIMESTAMP, "submission_secret.txt")


def is_notebook(name: str) -> bool:
    """Browsers and mail programs add endings such as .json and .txt."""
    return ".ipynb" in PurePosixPath(name).name.lower()


def require_within_limits(files: int, size: int) -> None:
    if size > MOST_BYTES or files > MOST_FILES:
        raise UserError(
            f"it is larger than the limit of {MOST_BYTES // 10**6} MB or {MOST_FILES} files"
        )


@dataclass(frozen=True)
class Submission:
    files: dict[str, bytes]

    @classmethod
    def read(cls, folder: Path) -> "Submission":
        files: dict[str, bytes] = {}
        size = 0
        try:
            for path in _files_under(folder):
                size += path.stat().st_size
                require_within_limits(len(files) + 1, size)
                files[path.relative_to(folder).as_posix()] = path.read_bytes()
        except OSError as error:
            raise UserError(
                f"{Path(error.filename).name} cannot be read: {error.strerror}"
            ) from None
        return cls(files)

    def fingerprint(self) -> str:
        summed = hashlib.sha256()
        for name, content in sorted(self.files.items()):
            summed.update(os.fsencode(name) + hashlib.sha256(content).digest())
        return summed.hexdigest()

    def timestamp(self) -> datetime | None:
        try:
            text = self.files.get(TIMESTAMP, b"").decode("utf-8-sig").strip()
            return parse_utc(text) if text else None
        except (ValueError, OverflowError):
            raise UserError(f"its {TIMESTAMP} does not hold a date and time") from None

    def extras(self) -> dict[str, bytes]:
        kept = (name for name in self.files if not is_notebook(name) and name not in EXCHANGE_FILES)
        return {name: self.files[name] for name in kept}

    def repaired(self, template: Template) -> Repaired:
        """The one notebook that holds their work on this lesson. It never guesses between two."""
        expected = f"{template.lesson}.ipynb"
        names = sorted(filter(is_notebook, self.files), key=lambda name: (name != expected, name))
        if not names:
            raise UserError("there is no notebook in it")
        found: dict[str, tuple[str, Repaired]] = {}
        refusals = []
        for name in names:
            try:
                if len(self.files[name]) > MOST_NOTEBOOK_BYTES:
                    raise UserError(
                        f"it is larger than the limit of {MOST_NOTEBOOK_BYTES // 10**6} MB"
                    )
                notebook = parse_notebook(self.files[name])
            except UserError as error:  # it may have been the one that counts
                raise UserError(f"{name}: {error}") from None
            try:
                result = repair(template.notebook, notebook)
            except UserError as error:
                refusals.append(f"{name}: {error}")
                continue
            found.setdefault(digest(result.notebook), (name, result))
            if name == expected and _has_work(result, template):
                break
        if not found:
            raise UserError("; ".join(refusals))
        worked = [entry for entry in found.values() if _has_work(entry[1], template)]
        # `mindthepad reset` keeps old attempts beside the notebook.
        current = [entry for entry in worked if not re.search(r"\.old-\d+\.ipynb$", entry[0])]
        choices = current or worked or list(found.values())[:1]
        if len(choices) > 1:
            listed = ", ".join(name for name, _ in choices)
            raise UserError(f"it holds different notebooks of this lesson ({listed})")
        name, result = choices[0]
        if name != expected or len(names) > 1:
            result.notes.insert(0, f"The file that was marked is {name}.")
        return result


def _has_work(repaired: Repaired, template: Template) -> bool:
    given = {cell["source"] for cell in template.cells} | {""}
    return any(cell["source"] not in given for cell in repaired.notebook["cells"])


def _files_under(path: Path) -> Iterator[Path]:
    # A link could lead to the solutions, or to someone else's work.
    if path.is_symlink() or not (path.is_dir() or path.is_file()):
        raise UserError(f"{path.name} is a link or a device, and only plain files are read")
    if path.is_file():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not is_clutter(child.name):
            yield from _files_under(child)
