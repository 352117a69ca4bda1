"""Confines the calling process for good, with Linux's Landlock and seccomp. Needs no privilege."""

import ctypes
import os
import site
import struct
import subprocess
import sys
import sysconfig
import tempfile
from functools import cache
from pathlib import Path

from grader.classroom.running.syscalls import compiled_filter, number_of

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_NO_NEW_PRIVILEGES, _SET_FILTER, _WITH_LISTENER = 38, 1, 8

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_DIR, _REMOVE_FILE = (1 << n for n in range(6))
_MAKE_DIR, _MAKE_FILE, _MAKE_PIPE, _MOVE, _TRUNCATE = (1 << n for n in (7, 8, 10, 13, 14))
# By Landlock's version. The first never lets a file change folders, and seccomp guards truncation.
_KNOWN_RIGHTS = {1: _MOVE - 1, 2: _TRUNCATE - 1, 3: 2 * _TRUNCATE - 1}
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_MAKE = _MAKE_DIR | _MAKE_FILE | _MAKE_PIPE
_WRITE = _WRITE_FILE | _TRUNCATE | _REMOVE_DIR | _REMOVE_FILE | _MAKE | _MOVE

_PACKAGE = Path(__file__).resolve().parents[2]
ANSWERS = tuple(
    _PACKAGE / name
    for name in ("exercises", "shipped", "training/seq2seq.py", "training/__pycache__")
)
_SYSTEM = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/lib"),
    *("/usr/local/bin", "/usr/libexec", "/usr/include", "/etc/mime.types", "/etc/os-release"),
    *("/dev/random", "/proc/stat", "/sys/fs/cgroup/cpu.max", "/sys/fs/cgroup/cpu", "/etc/fonts"),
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
        return call_libc("syscall", _CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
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
    if not landlock_version():
        return "the sandbox needs Linux 5.13 or later, with Landlock switched on"
    try:
        number_of("seccomp")
    except OSError as error:
        return f"the sandbox needs the system's libseccomp ({error})"
    for folder in private:
        for open_path in readable():
            if folder.resolve().is_relative_to(open_path):
                return f"{folder} lies inside {open_path}, which Python must be able to read"
    return _tried(landlock_version())


@cache
def _tried(version: int) -> str | None:
    """A kernel's word is not taken for what it can do, since some claim more than they have."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", f"{__package__}.probe", folder, str(version)]
        environment = os.environ | {"PYTHONPATH": str(_PACKAGE.parent)}
        done = subprocess.run(command, env=environment, capture_output=True, errors="replace")
    said = done.stderr.strip().rpartition("\n")[2]
    return (said or "a confined process crashed") if done.returncode else None


@cache
def read_rights() -> dict[Path, int]:
    """Landlock only grants, so a folder above the course's answers is granted entry by entry."""
    rights: dict[Path, int] = {}
    waiting = list(readable())
    above = {folder for answers in ANSWERS for folder in answers.parents}
    while waiting:
        path = waiting.pop()
        if path not in above and path not in ANSWERS:
            rights[path] = _right_to_read(path)
        elif path not in ANSWERS:
            rights[path] = _READ_DIR
            waiting += (entry for entry in path.iterdir() if not entry.is_symlink())
    return rights


def _right_to_read(path: Path) -> int:
    return _READ if path.is_dir() else _READ & ~_READ_DIR


def confine(scratch: Path, version: int, also_readable: list[Path]) -> int | None:
    """Returns the descriptor on which a steward can hear requests, if the kernel gives one."""
    call_libc("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    program = ctypes.create_string_buffer(compiled_filter(), len(compiled_filter()))
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(program))
    _restrict_files(scratch, version, also_readable)
    # Root keeps its user id, but none of its powers.
    call_libc("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    try:
        return call_libc("syscall", number_of("seccomp"), _SET_FILTER, _WITH_LISTENER, described)
    except OSError:  # some containers hold the one listener that a process may have
        call_libc("syscall", number_of("seccomp"), _SET_FILTER, 0, described)
        return None


def _restrict_files(scratch: Path, version: int, also_readable: list[Path]) -> None:
    known = _KNOWN_RIGHTS[min(version, max(_KNOWN_RIGHTS))]
    ruleset = call_libc("syscall", _CREATE_RULESET, struct.pack("Q", known), 8, 0)
    own = {
        **{path: _right_to_read(path) for path in also_readable},
        scratch: _READ | _WRITE,
        Path("/proc/self"): _READ,
        Path(os.devnull): _READ_FILE | _WRITE_FILE | _TRUNCATE,
    }
    for path, allowed in (read_rights() | own).items():
        opened = os.open(path, os.O_PATH)
        call_libc("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed & known, opened), 0)
        os.close(opened)
    call_libc("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
