"""Runs a command as a user would, and measures it."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MINDTHEPAD = (sys.executable, "-m", "grader")
NBGRADER = (sys.executable, "-m", "nbgrader")


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # the peak of all its processes together, with shared pages counted once


def measure(folder: Path, *command: object, memory: bool = False) -> Cost:
    """Looking at memory takes a little time, so it is asked for."""
    peak = 0
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        process = psutil.Popen([str(part) for part in command], cwd=folder, stdout=log, stderr=log)
        while memory and process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.2)
        status = process.wait()
        seconds = time.perf_counter() - start
        if status not in (0, 1):
            log.seek(0)
            raise subprocess.SubprocessError(f"{command} failed:\n{log.read()[-3000:]}")
    return Cost(seconds, peak / 10**6)


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def headings(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))
