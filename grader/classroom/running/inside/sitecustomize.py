"""Lets `multiprocessing` and PyTorch's workers run in the sandbox, with no further right.

They want /dev/shm and Unix sockets, which other programs share and the sandbox therefore refuses.
Files and named pipes in the scratch folder stand in for those. Only the standard library is used
here, since every new Python imports this.
"""

import _multiprocessing
import ctypes
import errno
import mmap
import multiprocessing
import os
import shutil
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from multiprocessing import connection, heap, process, reduction, synchronize
from pathlib import Path
from typing import Any

_FOLDER = "MINDTHEPAD_SCRATCH"
_SEMAPHORE_BYTES = 64
_NAME_LENGTH = 32
_SystemSemaphore: Any = _multiprocessing.SemLock


def _path(name: str) -> Path:
    return Path(os.environ[_FOLDER], f".shared-{name.strip('/')}")


class _Semaphore(_SystemSemaphore):
    name = None

    def __new__(cls, kind: int, value: int, most: int, name: str, unlink: bool) -> Any:
        with _path(name).open("xb") as file:
            file.write(bytes(_SEMAPHORE_BYTES))
        made = cls._rebuild(0, kind, most, name)
        ctypes.CDLL(None).sem_init(ctypes.c_void_p(made.handle), 1, value)
        if unlink:
            _unlink(name)
            made.name = None
        return made

    @classmethod
    def _rebuild(cls, _handle: int, kind: int, most: int, name: str) -> Any:
        with _path(name).open("r+b") as file:
            memory = ctypes.c_char.from_buffer(mmap.mmap(file.fileno(), _SEMAPHORE_BYTES))
        made = super()._rebuild(ctypes.addressof(memory), kind, most, None)
        made.memory, made.name = memory, name
        return made


def _unlink(name: str) -> None:
    _path(name).unlink()


def _open_shared(name: str, flags: int, mode: int = 0o600) -> int:
    return os.open(_path(name), flags, mode)


class _TwoPipes(connection.Connection):
    def __init__(self, reading: int, writing: int) -> None:
        super().__init__(reading)
        self._writing = writing

    def _send(self, data: Any) -> None:
        parent: Any = super()
        parent._send(data, lambda _, part: os.write(self._writing, part))

    def _close(self, close: Callable[[int], None] = os.close) -> None:
        close(self._writing)
        close(vars(self)["_handle"])


class _Listener:
    _last_accepted = None

    def __init__(self, address: str, *_: object) -> None:
        if not isinstance(address, str):
            raise PermissionError("The sandbox allows no socket.")
        os.mkfifo(address)
        self._address, self._calls = address, os.open(address, os.O_RDWR)

    def accept(self) -> _TwoPipes:
        name = os.read(self._calls, _NAME_LENGTH).decode()
        up, down = _path(f"{name}-up"), _path(f"{name}-down")
        return _TwoPipes(os.open(up, os.O_RDONLY), os.open(down, os.O_WRONLY))

    def close(self) -> None:
        os.close(self._calls)


def _connect(address: str) -> _TwoPipes:
    name = uuid.uuid4().hex
    up, down = _path(f"{name}-up"), _path(f"{name}-down")
    calls = os.open(address, os.O_WRONLY | os.O_NONBLOCK)  # fails if no one listens
    try:
        os.mkfifo(up)
        os.mkfifo(down)
        os.write(calls, name.encode())
        writing = os.open(up, os.O_WRONLY)
        return _TwoPipes(os.open(down, os.O_RDONLY), writing)
    finally:
        os.close(calls)
        up.unlink()
        down.unlink()


def _send_tensors_as_copies(_pickler: object, value: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor | torch.UntypedStorage | torch.TypedStorage):
        return value.__reduce_ex__(4)
    return NotImplemented


def _as_a_worker(start: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(start)
    def started(*arguments: Any, **options: Any) -> Any:
        if loky := sys.modules.get("joblib.externals.loky.process_executor"):
            vars(loky)["_USE_PSUTIL"] = False  # a worker cannot read its own entry in /proc
        if torch := sys.modules.get("torch"):  # to collate a batch in its own memory
            torch.UntypedStorage._new_shared = classmethod(lambda cls, size, **_: cls(size))
        return start(*arguments, **options)

    return started


def _kill(pid: int, signal: int, kill: Callable[[int, int], None] = os.kill) -> None:
    """The call waits for the grader's consent, and another signal can cut that wait short."""
    while True:
        with suppress(InterruptedError):
            return kill(pid, signal)


def _moving_by_copy(rename: Callable[..., None]) -> Callable[..., None]:
    """Landlock's first version treats each folder as a disk of its own."""

    @wraps(rename)
    def moved(src: Any, dst: Any, **options: Any) -> None:
        try:
            rename(src, dst, **options)
        except OSError as error:
            if error.errno != errno.EXDEV or options:
                raise
            is_folder = Path(src).is_dir()
            (shutil.copytree if is_folder else shutil.copy2)(src, dst)
            (shutil.rmtree if is_folder else os.unlink)(src)

    return moved


def install() -> None:
    import _posixshmem

    vars(_multiprocessing).update(SemLock=_Semaphore, sem_unlink=_unlink)
    vars(synchronize).update(sem_unlink=_unlink)
    vars(_posixshmem).update(shm_open=_open_shared, shm_unlink=_unlink)
    vars(connection).update(SocketListener=_Listener, SocketClient=_connect)
    vars(os).update(
        kill=_kill, rename=_moving_by_copy(os.rename), replace=_moving_by_copy(os.replace)
    )
    private: Any = [heap.Arena, reduction.ForkingPickler, process.BaseProcess, multiprocessing]
    arena, pickler, base, package = private
    arena._dir_candidates = []
    pickler.reducer_override = _send_tensors_as_copies
    base._bootstrap = _as_a_worker(base._bootstrap)
    # From Python 3.14 the default is a fork server, which is spoken to through a socket.
    package.context._default_context._default_context = package.get_context("fork")


def install_here_and_in_new_pythons(scratch: Path) -> None:
    os.environ[_FOLDER] = str(scratch)
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    install()


if __name__ == "sitecustomize":
    install()
