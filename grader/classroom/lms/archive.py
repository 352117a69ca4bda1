"""The files of a download, zipped or unpacked, listed before any of them is read."""

import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from grader.base.errors import UserError
from grader.base.files import is_clutter

MOST_DOWNLOAD_BYTES = 5 * 10**9
MOST_DOWNLOAD_FILES = 100_000
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


@dataclass(frozen=True)
class DownloadedFile:
    parts: tuple[str, ...]
    size: int
    read: Callable[[], bytes]

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def may_hold_work(self) -> bool:
        return bool(re.search(r"\.(ipynb(\.json|\.txt)?|zip)$", self.name, re.IGNORECASE))

    def renamed(self, *parts: str) -> "DownloadedFile":
        return DownloadedFile(tuple(filter(None, parts)), self.size, self.read)


@contextmanager
def open_download(path: Path) -> Iterator[list[DownloadedFile]]:
    if path.is_dir():
        yield _within_limits(path, _in_folder(path))
        return
    if not path.is_file():
        raise UserError(f"There is no file or folder {path}.")
    try:
        archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        raise UserError(
            f"The names in {path} are not UTF-8. Unzip it, and give the folder."
        ) from None
    except _DAMAGE as error:
        raise UserError(f"{path} is not a zip, or it was cut short ({error}).") from None
    with archive:
        try:
            entries = list(_in_zip(archive))
        except UserError as error:
            raise UserError(f"{path} is refused: {error}.") from None
        yield _within_limits(path, iter(entries))


def files_at(path: Path) -> list[DownloadedFile]:
    """One student's work: a folder, or a single file of any kind."""
    if path.is_dir():
        return _within_limits(path, _in_folder(path))
    return [DownloadedFile((path.name,), path.stat().st_size, path.read_bytes)]


def shared_folder(entries: list[DownloadedFile]) -> bool:
    """Whether they all lie in one folder."""
    tops = {entry.parts[0] if entry.parts[1:] else "" for entry in entries}
    return len(tops) == 1 and "" not in tops


def unzipped(entry: DownloadedFile) -> list[DownloadedFile]:
    """The files in a zip that a student handed in."""
    try:
        return list(_in_zip(zipfile.ZipFile(io.BytesIO(entry.read()))))
    except (*_DAMAGE, UnicodeDecodeError):
        raise UserError(f"{entry.parts[-1]} is not a zip that can be read") from None


def _within_limits(path: Path, entries: Iterator[DownloadedFile]) -> list[DownloadedFile]:
    kept, size = [], 0
    for entry in entries:
        kept.append(entry)
        size += entry.size
        if size > MOST_DOWNLOAD_BYTES or len(kept) > MOST_DOWNLOAD_FILES:
            limit = f"{MOST_DOWNLOAD_BYTES // 10**9} GB unpacked, or {MOST_DOWNLOAD_FILES:,} files"
            raise UserError(f"{path} is larger than the limit of {limit}.")
    return kept


def _parts(name: str) -> tuple[str, ...]:
    # macOS stores an accent apart from its letter, and some Windows tools use backslashes.
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", name))
    return tuple(part for part in parts if part not in ("", "."))


def _in_zip(archive: zipfile.ZipFile) -> Iterator[DownloadedFile]:
    def read(member: zipfile.ZipInfo) -> bytes:
        try:
            with archive.open(member) as file:
                return file.read(member.file_size)  # a size that lies cannot unpack to more
        except _DAMAGE as error:
            raise UserError(f"{member.filename} cannot be unzipped ({error})") from None

    for member in archive.infolist():
        parts = _parts(member.filename)
        if (
            ".." in parts
            or re.match(r"[/\\]", member.filename)
            or any(re.match("[A-Za-z]:", p) for p in parts)
        ):
            raise UserError(f"the path {member.filename!r} leads outside its folder")
        if parts and not member.is_dir() and not any(map(is_clutter, parts)):
            yield DownloadedFile(parts, member.file_size, partial(read, member))


def _in_folder(folder: Path, above: tuple[str, ...] = ()) -> Iterator[DownloadedFile]:
    def refuse(name: str) -> bytes:
        raise UserError(f"{name} is a link or a device, and only plain files are read")

    for path in sorted(folder.iterdir()):
        parts = (*above, unicodedata.normalize("NFC", path.name))
        if is_clutter(path.name):
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            yield DownloadedFile(parts, 0, partial(refuse, path.name))
        elif path.is_dir():
            yield from _in_folder(path, parts)
        else:
            yield DownloadedFile(parts, path.stat().st_size, path.read_bytes)
