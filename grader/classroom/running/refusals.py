"""Notices when the sandbox gets in a notebook's way, even where the error is swallowed."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from grader.classroom.running import sandbox

_ERROR = re.compile(r"Permission(Error| denied)|Operation not permitted|Function not implemented")
_ON_PATHS = ("open", "os.listdir", "os.scandir", "sqlite3.connect")
_ON_NETWORK = ("socket.getaddrinfo", "socket.gethostbyname")
_WATCHED = frozenset((*_ON_PATHS, *_ON_NETWORK))
# Libraries look at these in passing, and manage without.
_OF_NO_ACCOUNT = ("/proc/", "/sys/", "/etc/", "/dev/", "/usr/")


class Refusals:
    def __init__(self) -> None:
        self._watching = False
        self._seen = ""

    def watch(self, scratch: Path, readable: list[str]) -> None:
        folders = [scratch, *sandbox.readable(), *readable]
        allowed = (*(f"{folder}/" for folder in folders), *_OF_NO_ACCOUNT)
        searched = set(sys.path)

        def notice(event: str, arguments: tuple[Any, ...]) -> None:
            if event not in _WATCHED or self._seen:
                return
            if event in _ON_NETWORK:
                self._seen = "use of the network"
            elif isinstance(arguments[0], str | os.PathLike):
                named = os.fsdecode(arguments[0])
                path = os.path.abspath(named)  # noqa: PTH100
                if f"{path}/".startswith(allowed) or path in searched:
                    self._note_climbing(named, path)
                elif not os.path.isabs(named) or os.access(path, os.F_OK):  # noqa: PTH117
                    self._seen = f"access to {named[:200]}"

        self._watching = True
        sys.addaudithook(notice)

    def _note_climbing(self, named: str, path: str) -> None:
        """Under nbgrader, a path that leads up out of the notebook's folder reaches the course."""
        if named.startswith("..") and not os.access(os.path.dirname(path), os.F_OK):  # noqa: PTH120
            self._seen = f"access to {named[:200]}"

    def take(self, said: list[str]) -> str:
        """What was refused since the last call. `said` is all that the code printed or raised."""
        seen, self._seen = self._seen, ""
        if self._watching and not seen:
            lines = (line for text in said if _ERROR.search(text) for line in text.splitlines())
            seen = next(
                (f"this: {line.strip()[:200]}" for line in lines if _ERROR.search(line)), ""
            )
        return seen
