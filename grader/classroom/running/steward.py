"""Answers the few system calls that are safe or not according to what they are aimed at.

seccomp sees only numbers, so it pauses such a call and asks the grader. A signal may go to the
notebook's own processes. A file's mode and times may change inside its scratch folder.
"""

import errno
import fcntl
import os
import select
import stat
import struct
from contextlib import ExitStack, suppress
from pathlib import Path

from grader.classroom.running.sandbox import call_libc
from grader.classroom.running.syscalls import SIGNALS, asked_about

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_REQUEST = struct.Struct(
    "QIIiIQ6Q"
)  # id, pid, flags; the call's number, processor, place, arguments
_REPLY = struct.Struct("QqiI")  # id, result, error, flags
_LET_IT_RUN = 1
_IN_OWN_FOLDER = -100
_LONGEST_PATH, _TWO_TIMES = 4096, 32


class Steward:
    def __init__(self, requests: int, group: int, scratch: Path) -> None:
        self.requests, self.group, self.scratch = requests, group, scratch.resolve()

    def fileno(self) -> int:
        return self.requests

    def close(self) -> None:
        os.close(self.requests)

    def answer(self) -> bool:
        """Returns False once no process is left that could ask."""
        waiting = select.poll()
        waiting.register(self.requests)
        events = dict(waiting.poll(0)).get(self.requests, 0)
        with suppress(FileNotFoundError):  # the caller has ended, or given up
            if events & select.POLLIN:
                request = bytearray(_REQUEST.size)
                fcntl.ioctl(self.requests, _RECEIVE, request)
                number, pid, _, call, _, _, *arguments = _REQUEST.unpack(request)
                try:
                    error, flags = 0, self._grant(asked_about()[call], pid, arguments)
                except (OSError, OverflowError, ValueError) as refusal:
                    error, flags = getattr(refusal, "errno", None) or errno.EFAULT, 0
                fcntl.ioctl(self.requests, _SEND, _REPLY.pack(number, 0, -error, flags))
        return not events & select.POLLHUP

    def _grant(self, call: str, pid: int, arguments: list[int]) -> int:
        first = _as_int(arguments[0])
        if call in SIGNALS:
            # Not to a group, since `timeout` would take the notebook's for one of its own.
            if first <= 0 or os.getpgid(first) != self.group:
                raise PermissionError(errno.EPERM, "another process")
            return _LET_IT_RUN
        if call == "chmod":
            self._change(pid, _IN_OWN_FOLDER, arguments[0], mode=arguments[1])
        elif call == "fchmod":
            self._change(pid, first, 0, mode=arguments[1])
        elif call == "fchmodat":
            self._change(pid, first, arguments[1], mode=arguments[2])
        else:
            self._change(pid, first, arguments[1], times=arguments[2])
        return 0

    def _change(
        self, pid: int, base: int, name_at: int, *, mode: int | None = None, times: int = 0
    ) -> None:
        """Done here, on a file that is held open, so the caller cannot swap it for another."""
        with ExitStack() as stack:
            memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
            stack.callback(os.close, memory)
            name = os.pread(memory, _LONGEST_PATH, name_at).partition(b"\0")[0] if name_at else b""
            start = Path(f"/proc/{pid}", "cwd" if base == _IN_OWN_FOLDER else f"fd/{base}")
            held = os.open(start / os.fsdecode(name), os.O_PATH)
            stack.callback(os.close, held)
            target = Path(f"/proc/self/fd/{held}")
            if not target.readlink().is_relative_to(self.scratch):
                raise PermissionError(errno.EPERM, "outside the scratch folder")
            if mode is None:
                given = os.pread(memory, _TWO_TIMES, times).ljust(_TWO_TIMES) if times else None
                call_libc("utimensat", _IN_OWN_FOLDER, bytes(target), given, 0)
            else:  # the grader must still be able to count and delete what is there
                needed = stat.S_IRWXU if target.is_dir() else stat.S_IRUSR
                target.chmod(mode & 0o777 | needed)


def _as_int(register: int) -> int:
    return int.from_bytes((register & 0xFFFFFFFF).to_bytes(4), signed=True)
