"""Tells whether a file holds a lesson's solutions or hidden tests, even inside an archive."""

import html
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from grader.classroom.template import Part, Template

_MARKER = re.compile(r"BEGIN (SOLUTION|HIDDEN TESTS|MARK SCHEME)")
# What a notebook's JSON, a web page, UTF-16 or another layout puts between the same characters.
_DRESSING = re.compile(r"</?[a-z]+(?: [^<>\n]*)?>|\\n|[\s\\\"'\0]")
_SHORTEST_TELLING = 30  # characters; less could be in any file by chance
_MOST_READ, _MOST_LEVELS = 50_000_000, 3


def without_secrets(parts: list[Part], files: dict[str, bytes]) -> dict[str, bytes]:
    """Those of the private exercises stay, since marking needs them and they are never shipped."""
    cells, private = [], Template("", parts, files).private.withheld
    for part in parts if files else ():
        sources = (*part.model_answers.values(), *(source for source, _ in part.hidden.values()))
        cells += _telling(sources, public="\n".join(part.given))
    return {
        name: content
        for name, content in files.items()
        if name in private or not _holds(content, cells, markers=True)
    }


def holds_any(content: bytes, texts: Iterable[str], public: str) -> bool:
    return _holds(content, _telling(texts, public), markers=False)


def _telling(texts: Iterable[str], public: str) -> list[list[str]]:
    """Of each text, the lines that students do not get."""
    found, public = [], _bare(public)
    for text in texts:
        lines = (_bare(line.partition("#")[0]) for line in text.splitlines())
        secret = [line for line in lines if line not in public]
        if len("".join(secret)) >= _SHORTEST_TELLING:
            found.append(secret)
    return found


def _holds(content: bytes, secrets: list[list[str]], *, markers: bool) -> bool:
    for inner in _unpacked(content):
        text = inner.decode(errors="ignore").replace("\0", "")
        if markers and _MARKER.search(text):
            return True
        bare = re.sub("[\"']", "", html.unescape(_bare(text)))
        if any(all(line in bare for line in lines) for lines in secrets):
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
