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
from pathlib import Path
from typing import NoReturn

from grader.classroom.running import child, sandbox
from grader.classroom.running.shell import Shell

_DIE_WITH_PARENT, _ADOPT_ORPHANS = 1, 36
_LONGEST_REQUEST = 1 << 16


def _become_child(shell: Shell, folder: Path, control: socket.socket, alive: int) -> NoReturn:
    try:
        control.close()
        os.setpgid(0, 0)
        os.nice(5)  # the grader must get its turn to stop a runaway
        sandbox.call_libc("prctl", _DIE_WITH_PARENT, signal.SIGKILL, 0, 0, 0)
        child.run(shell, folder)
        os.close(alive)  # sooner than the kernel would, after freeing the memory
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _end(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def serve(control: socket.socket, groups: set[int]) -> None:
    shell = child.make_shell()
    sandbox.call_libc("prctl", _ADOPT_ORPHANS, 1, 0, 0, 0)
    if not sandbox.obstacle():  # which also compiles the filter, once for every fork
        sandbox.read_rights()
    ended: list[int] = []
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, _LONGEST_REQUEST, 1)
        if not message:
            return
        request = json.loads(message)
        if "warm" in request:
            child.warm_up(shell, **request["warm"])
            gc.freeze()  # a collection would copy every page that it looked at
        elif "start" in request:
            if not (pid := os.fork()):
                _become_child(shell, Path(request["start"]), control, descriptors[0])
            with suppress(OSError):
                os.setpgid(pid, pid)
            groups.add(pid)
            os.close(descriptors[0])
            control.send(str(pid).encode())
        else:
            _end(request["end"])
            groups.discard(request["end"])
            # Reaped only once ended, so that a group's number is never someone else's.
            ended = [group for group in (*ended, request["end"]) if not _reap(group)]


def _reap(group: int) -> bool:
    try:
        while os.waitpid(-group, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return True
    return False


def main(descriptor: str, folder: str) -> None:
    groups: set[int] = set()
    try:
        with suppress(ConnectionError):
            serve(socket.socket(fileno=int(descriptor)), groups)
    finally:
        for group in groups:
            _end(group)
        with suppress(ChildProcessError):
            while groups and os.waitpid(-next(iter(groups)), 0):
                pass
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
