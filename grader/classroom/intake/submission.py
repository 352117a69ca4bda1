"""Reads a student's folder: which notebooks they handed in, what came with them, and when."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path, PurePosixPath

from grader.base.errors import UserError
from grader.base.files import is_clutter
from grader.base.notebooks import MOST_NOTEBOOK_BYTES

MOST_FILES = 1000
MOST_BYTES = 2 * MOST_NOTEBOOK_BYTES
TIMESTAMP, EXCHANGE_SECRET = EXCHANGE_FILES = ("timestamp.txt", "submission_secret.txt")


def is_notebook(name: str, content: bytes = b"{") -> bool:
    """Browsers and mail programs add endings such as .json. Printing one adds .pdf."""
    name = PurePosixPath(name).name.lower()
    is_json = content[:100].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \r\n\t").startswith(b"{")
    return name.endswith(".ipynb") or (".ipynb" in name and is_json)


def require_within_limits(files: int, size: int) -> None:
    if size > MOST_BYTES or files > MOST_FILES:
        raise UserError(
            f"it is larger than the limit of {MOST_BYTES // 10**6} MB or {MOST_FILES} files"
        )


@dataclass(frozen=True)
class Submission:
    files: dict[str, bytes]
    problem: str = ""  # why its files cannot be read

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
            return cls({}, f"{Path(error.filename).name} cannot be read: {error.strerror}")
        except UserError as error:
            return cls({}, str(error))
        return cls(files)

    @cached_property
    def digests(self) -> dict[str, bytes]:
        return {name: hashlib.sha256(data).digest() for name, data in sorted(self.files.items())}

    @cached_property
    def fingerprint(self) -> str:
        summed = hashlib.sha256(os.fsencode(self.problem))
        for name, digest in self.digests.items():
            summed.update(os.fsencode(name) + digest)
        return summed.hexdigest()

    def timestamp(self) -> datetime | None:
        return read_time(self.files.get(TIMESTAMP, b""))

    def notebooks(self) -> list[str]:
        return sorted(name for name, content in self.files.items() if is_notebook(name, content))

    def extras(self) -> dict[str, bytes]:
        others = self.files.keys() - {*self.notebooks(), *EXCHANGE_FILES}
        return {name: self.files[name] for name in sorted(others)}


def read_time(content: bytes) -> datetime | None:
    if not content.strip():
        return None
    from nbgrader.utils import parse_utc  # a student's `check` needs no nbgrader

    try:
        return parse_utc(content.decode("utf-8-sig").strip())
    except (ValueError, OverflowError):
        raise UserError(f"its {TIMESTAMP} does not hold a date and time") from None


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
