"""Tells whether a file holds a lesson's solutions or hidden tests, even inside an archive."""

import html
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress

from grader.base.course import PRIVATE_EXERCISES
from grader.classroom.template import Part

_MARKER = re.compile(r"BEGIN (SOLUTION|HIDDEN TESTS|MARK SCHEME)")
# What a notebook's JSON, a web page, UTF-16 or another layout puts between the same characters.
_DRESSING = re.compile(r"</?[a-z]+(?: [^<>\n]*)?>|\\n|[\s\\\"'\0]")
_SHORTEST_TELLING = 30  # characters; less could be in any file by chance
_MOST_READ, _MOST_LEVELS = 50_000_000, 3


def without_secrets(parts: list[Part], files: dict[str, bytes]) -> dict[str, bytes]:
    secrets = _Secrets(parts) if files else None
    return {
        name: data for name, data in files.items() if secrets and not secrets.are_in(name, data)
    }


class _Secrets:
    def __init__(self, parts: list[Part]) -> None:
        self._cells: list[list[str]] = []  # of each cell, the lines that students do not get
        for part in parts:
            public = _bare("\n".join(part.given))
            for source in (*part.model_answers.values(), *(s for s, _ in part.hidden.values())):
                lines = (_bare(line.partition("#")[0]) for line in source.splitlines())
                secret = [line for line in lines if line not in public]
                if len("".join(secret)) >= _SHORTEST_TELLING:
                    self._cells.append(secret)

    def are_in(self, name: str, content: bytes) -> bool:
        for inner in _unpacked(content):
            text = inner.decode(errors="ignore").replace("\0", "")
            if _MARKER.search(text):
                return True
            # An exercise's reference may be much like its model answer, and must be released.
            bare = "" if name == PRIVATE_EXERCISES else html.unescape(_bare(text))
            bare = re.sub("[\"']", "", bare)
            if any(all(line in bare for line in lines) for lines in self._cells):
                return True
        return False


def _bare(text: str) -> str:
    return _DRESSING.sub("", text)


def _unpacked(content: bytes, level: int = 0) -> Iterator[bytes]:
    yield content[:_MOST_READ]
    if level < _MOST_LEVELS:
        for member in _members(io.BytesIO(content)):
            yield from _unpacked(member, level + 1)


def _members(file: io.BytesIO) -> Iterator[bytes]:
    damage = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError, OSError)
    with suppress(*damage):
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                yield from (archive.open(name).read(_MOST_READ) for name in archive.namelist())
        else:
            file.seek(0)
            with tarfile.open(fileobj=file) as tar:
                files = filter(None, (tar.extractfile(m) for m in tar if m.isfile()))
                yield from (member.read(_MOST_READ) for member in files)
