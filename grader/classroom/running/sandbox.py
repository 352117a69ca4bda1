"""Confines the calling process for good, with Linux's Landlock and seccomp. Needs no privilege."""

import ctypes
import os
import site
import struct
import sys
import sysconfig
from functools import cache
from pathlib import Path

from grader.classroom.running.syscalls import compiled_filter

OLDEST_LANDLOCK = 3  # Linux 6.2, the first to guard truncation
_SCOPES_SIGNALS = 6
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_SET_SECCOMP, _NO_NEW_PRIVILEGES = 22, 38

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = (1 << n for n in range(6))
_MAKE_DIR, _MAKE_FILE, _MOVE, _TRUNCATE = 1 << 7, 1 << 8, 1 << 13, 1 << 14
_EVERY_RIGHT = (1 << 15) - 1
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_WRITE = _WRITE_FILE | _TRUNCATE | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_FILE | _MOVE

_PACKAGE = Path(__file__).resolve().parents[2]
_ANSWERS = (_PACKAGE / "exercises", _PACKAGE / "shipped")
_SYSTEM = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/lib"),
    *("/usr/share/fonts", "/usr/share/zoneinfo", "/etc/ld.so.cache", "/etc/localtime"),
    *("/dev/urandom", "/dev/zero", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu"),
)


def call_libc(function: str, *arguments: int | bytes | None) -> int:
    widened = (ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    result: int = getattr(_libc(), function)(*widened)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


@cache
def landlock_version() -> int:
    try:
        return call_libc("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


@cache
def readable() -> list[Path]:
    """Python, its packages and the system's libraries."""
    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")]
    base = [Path(sys.base_prefix, "lib"), Path(sys.base_prefix, "bin")]
    packages = [*site.getsitepackages(), *(p for p in sys.path if p.endswith("-packages"))]
    own = [_PACKAGE, Path(sys.prefix, "pyvenv.cfg")]
    paths = {p.resolve() for p in (*map(Path, (*_SYSTEM, *python, *packages)), *base, *own)}
    return sorted(path for path in paths if os.access(path, os.F_OK))


def obstacle(*private: Path) -> str | None:
    """Why code cannot be confined here and kept out of those folders, or None if it can."""
    if sys.platform != "linux":
        return "the sandbox needs Linux"
    if landlock_version() < OLDEST_LANDLOCK:
        return "the sandbox needs Linux 6.2 or later, with Landlock switched on"
    try:
        syscall_filter()
    except OSError as error:
        return f"the sandbox needs the system's libseccomp ({error})"
    for folder in private:
        for open_path in readable():
            if folder.resolve().is_relative_to(open_path):
                return f"{folder} lies inside {open_path}, which Python must be able to read"
    return None


@cache
def read_rights() -> dict[Path, int]:
    """Landlock only grants, so a folder above the course's answers is granted entry by entry."""
    rights: dict[Path, int] = {}
    waiting = list(readable())
    while waiting:
        path = waiting.pop()
        if any(answers.is_relative_to(path) for answers in _ANSWERS):
            rights[path] = _READ_DIR
            if path not in _ANSWERS:
                waiting += (entry for entry in path.iterdir() if not entry.is_symlink())
        else:
            rights[path] = _READ if path.is_dir() else _READ & ~_READ_DIR
    return rights


def syscall_filter() -> bytes:
    return compiled_filter(signals=landlock_version() >= _SCOPES_SIGNALS)


def confine(scratch: Path) -> None:
    call_libc("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _restrict_files(scratch)
    # Root keeps its user id, but none of its powers.
    call_libc("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    program = ctypes.create_string_buffer(syscall_filter(), len(syscall_filter()))
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(program))
    call_libc("prctl", _SET_SECCOMP, 2, described, 0, 0)


def _restrict_files(scratch: Path) -> None:
    scopes = 0b11 if landlock_version() >= _SCOPES_SIGNALS else 0  # signals, abstract sockets
    handled = struct.pack("QQQ", _EVERY_RIGHT, 0, scopes)
    ruleset = call_libc("syscall", _CREATE_RULESET, handled, len(handled), 0)
    own = {
        scratch: _READ | _WRITE,
        Path("/proc/self"): _READ,
        Path(os.devnull): _READ_FILE | _WRITE_FILE | _TRUNCATE,
    }
    for path, allowed in (read_rights() | own).items():
        opened = os.open(path, os.O_PATH)
        call_libc("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, opened), 0)
        os.close(opened)
    call_libc("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
