"""The process that students' processes are forked from. It starts clean, and never sees their
work, the course's folder or its secret. When the grader goes, it ends every run and tidies up."""

import gc
import json
import os
import shutil
import signal
import socket
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from grader.base.errors import UserError
from grader.classroom.running import child, sandbox
from grader.classroom.running.helper import serve_object
from grader.classroom.running.job import Setup
from grader.classroom.running.shell import Shell
from grader.classroom.running.syscalls import compiled_filter

_DIE_WITH_PARENT, _ADOPT_ORPHANS = 1, 36
_LONGEST_REQUEST = 1 << 16


def _become_child(shell: Shell, folder: Path, control: socket.socket, alive: int) -> NoReturn:
    try:
        control.close()
        gc.freeze()  # a collection would copy every page that it looked at
        gc.enable()
        os.setpgid(0, 0)
        os.nice(5)  # the grader must get its turn to stop a runaway
        sandbox.call_libc("prctl", _DIE_WITH_PARENT, signal.SIGKILL, 0, 0, 0)
        grader = socket.socket(fileno=alive)
        child.run(shell, folder, grader)
        grader.shutdown(socket.SHUT_RDWR)  # sooner than the kernel would, after freeing the memory
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _end(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


class _Server:
    def __init__(self, control: socket.socket) -> None:
        self.control, self.shell = control, Shell.make()
        self.groups: set[int] = set()
        self.ended: list[int] = []
        self.shell.run_cell("pass")  # for what it imports
        with suppress(OSError):  # once for every fork
            compiled_filter()
            sandbox.read_rights()

    def serve(self, *, one_lesson: bool = False) -> None:
        sandbox.call_libc("prctl", _ADOPT_ORPHANS, 1, 0, 0, 0)
        try:
            with suppress(ConnectionError):
                while self._answer(one_lesson):
                    pass
        finally:
            for group in self.groups:
                _end(group)
            with suppress(ChildProcessError):
                while self.groups and os.waitpid(-next(iter(self.groups)), 0):
                    pass

    def _answer(self, one_lesson: bool) -> bool:
        message, descriptors, _, _ = socket.recv_fds(self.control, _LONGEST_REQUEST, 1)
        request = json.loads(message) if message else None
        if request is None or "forget" in request:
            return not (request is None or one_lesson)
        if "import" in request:
            child.import_ahead(request["import"])
        elif "help" in request:
            self._become_helper(descriptors[0])
        elif "prepare" in request:
            return self._serve_lesson(Setup(**request["prepare"]), Path(request["folder"]))
        elif "start" in request:
            if not (pid := os.fork()):
                _become_child(self.shell, Path(request["start"]), self.control, descriptors[0])
            with suppress(OSError):
                os.setpgid(pid, pid)
            self.groups.add(pid)
            os.close(descriptors[0])
            self.control.send(str(pid).encode())
        elif "end" in request:
            _end(request["end"])
            self.groups.discard(request["end"])
            # Reaped only once ended, so that a group's number is never someone else's.
            self.ended = [group for group in (*self.ended, request["end"]) if not _reap(group)]
        return True

    def _become_helper(self, line: int) -> None:
        if not os.fork():
            try:
                self.control.close()
                gc.freeze()
                gc.enable()
                serve_object(Connection(line))
            finally:
                os._exit(0)
        os.close(line)

    def _serve_lesson(self, setup: Setup, folder: Path) -> bool:
        """In a fork, since withholding a lesson's answers cannot be undone."""
        if pid := os.fork():
            return os.waitpid(pid, 0)[1] == 0
        try:
            with suppress(UserError):  # the grader meets the same, and says so
                child.prepare(setup, folder)
            self.serve(one_lesson=True)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)


def _reap(group: int) -> bool:
    try:
        while os.waitpid(-group, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return True
    return False


def main(descriptor: str, folder: str) -> None:
    gc.disable()  # it would find little, and slows importing
    try:
        _Server(socket.socket(fileno=int(descriptor))).serve()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
