"""Runs experiments on a student's code where they can harm nothing."""

import logging
import mmap
import os
import signal
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch

MOST_RESTARTS = 4
SECONDS_AN_ATTEMPT = 2
SPARE_BYTES = 500 * 10**6
_NUMBER = struct.Struct("i")
_BEFORE_ANY = -1


class Attempts:
    """Notes which attempt is running, so that one which ends the process is left out next time."""

    def __init__(self) -> None:
        self.fatal: set[int] = set()
        self.is_timed = False
        self._shared = mmap.mmap(-1, _NUMBER.size)

    @property
    def last(self) -> int:
        return int(_NUMBER.unpack_from(self._shared)[0])

    def begin(self, number: int) -> bool:
        _NUMBER.pack_into(self._shared, 0, number)
        if self.is_timed:
            signal.alarm(SECONDS_AN_ATTEMPT)
        return number not in self.fatal


def can_fork() -> bool:
    """macOS's libraries do not survive a fork, and nor does autograd where there is a GPU."""
    return sys.platform == "linux" and not torch.cuda.is_available()


def apart(work: Callable[[Attempts], str]) -> str:
    """What `work` returns, or "" if it could not finish.

    The meter stops endless loops anywhere. A fork also outlives what the meter cannot see: a crash,
    a wait, or one vast allocation.
    """
    attempts = Attempts()
    if not can_fork():
        return work(attempts)
    for _ in range(MOST_RESTARTS):
        attempts.begin(_BEFORE_ANY)
        if (result := _in_fork(work, attempts)) or attempts.last == _BEFORE_ANY:
            return result
        attempts.fatal.add(attempts.last)
    return ""


def _in_fork(work: Callable[[Attempts], str], attempts: Attempts) -> str:
    reading, writing = os.pipe()
    with os.fdopen(reading, encoding="utf-8") as answer:
        try:
            if (child := os.fork()) == 0:
                try:
                    _confine(attempts)
                    with os.fdopen(writing, "w", encoding="utf-8") as pipe:
                        pipe.write(work(attempts))
                finally:
                    os._exit(0)
        finally:
            os.close(writing)
        try:
            return answer.read()
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            os.waitpid(child, 0)


def _confine(attempts: Attempts) -> None:
    import faulthandler
    import resource

    faulthandler.disable()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nowhere, descriptor)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    attempts.is_timed = True
    attempts.begin(_BEFORE_ANY)


@contextmanager
def unseen() -> Iterator[None]:
    """Nothing is displayed or logged, as it would be once for every run."""
    with ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        if "IPython" in sys.modules:
            from IPython.utils.capture import capture_output

            stack.enter_context(capture_output(stdout=False, stderr=False))
        yield
