"""Two ways to start a student's process: a fork of a warm server on Linux, or a new Python."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import psutil

from grader.base.errors import UserError
from grader.classroom.running.helper import Proxy, build
from grader.classroom.running.job import SCRATCH, Setup

if TYPE_CHECKING:
    from grader.classroom.running.steward import Steward

_NEEDED_TO_START = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


@dataclass(frozen=True)
class Running:
    finished: Callable[[float], bool]  # waits up to that many seconds
    processes: Callable[[], list[psutil.Process]]  # the first is the notebook's own


class Launcher(ABC):
    """Owns a temporary folder, which is all that its processes know of."""

    def __init__(self) -> None:
        self._temporary = tempfile.TemporaryDirectory(
            prefix="mindthepad-", ignore_cleanup_errors=True
        )
        self.folder = Path(self._temporary.name).resolve()
        self.closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.closed = True
        self._temporary.cleanup()

    def start_afresh(self, *, has_checks: bool) -> None:
        """Forget any other lesson, whose answers have been withheld for good."""
        if has_checks:
            self.import_ahead([f"{__package__}.observer", "grader.classroom.marking.judging"])

    def import_ahead(self, modules: list[str]) -> None:  # noqa: B027
        """Begin on what many runs will need, and return at once."""

    def prepare(self, setup: Setup, folder: Path) -> None:  # noqa: B027
        """The same, for all the runs of one lesson, whose files are in that folder."""

    def helper(self, name: str, *arguments: Any) -> Any:
        """An object of the class module:Class, made wherever is quickest. Call before `prepare`."""
        return build(name, arguments)

    @abstractmethod
    def start(self, folder: Path) -> AbstractContextManager[Running]:
        """Run the job in that folder. Leaving the context ends every process that it started."""

    def _python(self, module: str, *arguments: object, **options: Any) -> subprocess.Popen[bytes]:
        package_home = str(Path(__file__).parents[3])
        imports = [path for path in sys.path if path and Path(path) != Path.cwd()]
        environment = {
            **{name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ},
            **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(self.folder)),
            **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
            **dict.fromkeys(("USER", "USERNAME"), "student"),
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), "/usr/local/bin", os.defpath]),
            "PYTHONPATH": os.pathsep.join([*imports, package_home]),
            "PYTHONHASHSEED": "0",
            "PYTHONBREAKPOINT": "0",
            "PYTHONUTF8": "1",
            "PIP_NO_INDEX": "1",
            "CUDA_VISIBLE_DEVICES": "",
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
            "NBGRADER_EXECUTION": "autograde",
        }
        return subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.{module}", *map(str, arguments)],
            env=environment,
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            **options,
        )


class Forker(Launcher):
    def __init__(self) -> None:
        super().__init__()
        self._turn = threading.Lock()
        self._has_forked = False
        self._helpers: list[Connection] = []
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._server = self._python(
                "server",
                theirs.fileno(),
                self.folder,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
            )

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self._dismiss_helpers()
        self._control.shutdown(socket.SHUT_RDWR)
        if not self._has_forked:
            self._server.kill()  # no need to wait for its imports
        self._server.wait()
        self._control.close()
        super().close()

    def start_afresh(self, *, has_checks: bool) -> None:
        self._dismiss_helpers()
        self._send({"forget": True})
        super().start_afresh(has_checks=has_checks)

    def import_ahead(self, modules: list[str]) -> None:
        self._send({"import": modules})

    def prepare(self, setup: Setup, folder: Path) -> None:
        self._has_forked = True
        self._send({"prepare": vars(setup), "folder": str(folder)})

    def helper(self, name: str, *arguments: Any) -> Any:
        ours, theirs = socket.socketpair()
        with theirs:
            self._send({"help": True}, theirs.fileno())
        self._helpers.append(Connection(ours.detach()))
        return Proxy(self._helpers[-1], name, arguments)

    def _dismiss_helpers(self) -> None:
        while self._helpers:
            self._helpers.pop().close()

    def _send(self, request: dict[str, Any], *descriptors: int) -> None:
        socket.send_fds(self._control, [json.dumps(request).encode()], descriptors)

    @contextmanager
    def start(self, folder: Path) -> Iterator[Running]:
        self._has_forked = True
        alive, theirs = socket.socketpair()
        with alive:
            with theirs, self._turn:
                self._send({"start": str(folder)}, theirs.fileno())
                reply = self._control.recv(32)
            if not reply:
                raise UserError("the process that runs notebooks has stopped")
            line = _Line(alive, int(reply), folder / SCRATCH)
            try:
                yield Running(line.finished, lambda: _group(int(reply)))
            finally:
                line.close()
                try:
                    self._send({"end": int(reply)})
                except OSError:  # the server has gone, and can no longer do it
                    with suppress(ProcessLookupError):
                        os.killpg(int(reply), signal.SIGKILL)


class _Line:
    """To a fork. It says once that it is confined, and anything after that means it has ended."""

    def __init__(self, alive: socket.socket, group: int, scratch: Path) -> None:
        self.alive, self.group, self.scratch = alive, group, scratch
        self.steward: Steward | None = None
        self.listened_to: list[Any] = [alive]

    def finished(self, seconds: float) -> bool:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            ready = select.select(self.listened_to, [], [], left)[0]
            if self.steward and self.steward in ready and not self.steward.answer():
                return True
            if self.alive in ready and (self.steward or not self._appoint_steward()):
                return True
        return False

    def _appoint_steward(self) -> bool:
        from grader.classroom.running.steward import Steward  # Linux only

        descriptors = socket.recv_fds(self.alive, 16, 1)[1]
        if descriptors:
            self.steward = Steward(descriptors[0], self.group, self.scratch)
            self.listened_to.append(self.steward)
        return bool(descriptors)

    def close(self) -> None:
        if self.steward:
            self.steward.close()


def _group(leader: int) -> list[psutil.Process]:
    members = []
    for pid in sorted(psutil.pids(), key=lambda pid: pid != leader):
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == leader:
                members.append(psutil.Process(pid))
    return members


class Spawner(Launcher):
    @contextmanager
    def start(self, folder: Path) -> Iterator[Running]:
        def finished(seconds: float) -> bool:
            with suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
            return process.returncode is not None

        def family() -> list[psutil.Process]:
            with suppress(psutil.Error):
                leader = psutil.Process(process.pid)
                return [leader, *leader.children(recursive=True)]
            return []

        with self._python("child", folder, stdin=subprocess.PIPE) as process:
            try:
                yield Running(finished, family)
            finally:
                for member in family() if process.returncode is None else ():
                    with suppress(psutil.Error):
                        member.kill()
                if hasattr(os, "killpg"):
                    with suppress(OSError):
                        os.killpg(process.pid, signal.SIGKILL)


def new_launcher() -> Launcher:
    # Apple's system libraries are not safe to use after a fork.
    return Forker() if sys.platform == "linux" and hasattr(os, "fork") else Spawner()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
