"""Confines itself as a notebook would be, tries to get out, and prints the first way that works."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from grader.classroom.running import sandbox


def main(folder: Path, version: int) -> None:
    scratch, readable, private = (folder / name for name in ("scratch", "readable", "private"))
    scratch.mkdir()
    readable.write_text("x")
    private.write_text("x")
    requests = sandbox.confine(scratch, version, [readable])
    if requests is not None:
        os.close(requests)  # with no one to ask, each such call fails
    (scratch / "allowed").write_text(readable.read_text())
    ways: dict[str, Callable[[], object]] = {
        "read a private file": private.read_text,
        "write outside its folder": lambda: readable.write_text("y"),
        "empty a file": lambda: os.open(readable, os.O_RDONLY | os.O_TRUNC),
        "open a socket": lambda: socket.socket(socket.AF_UNIX),
        "signal another process": lambda: os.kill(os.getppid(), signal.SIGCONT),
    }
    for way, attempt in ways.items():
        with suppress(OSError):
            attempt()
            sys.exit(f"a confined process could still {way}")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), int(sys.argv[2]))
    except OSError as error:
        sys.exit(f"the kernel would not confine a process ({error})")
