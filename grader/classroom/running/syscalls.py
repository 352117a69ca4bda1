"""The system calls that a student's code may make. Any other, old or new, fails.

Landlock guards the contents of files. This list closes what its first version leaves open:
sockets, emptying a file, changes to a file's mode, owner or times, other processes, and leaving
the process group that is watched.
"""

import ctypes
import errno
import os
import stat
import tempfile
from functools import cache

_ALLOWED = """
    access arch_prctl brk chdir clock_getres clock_gettime clock_nanosleep close close_range
    copy_file_range creat dup dup2 dup3 epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_wait
    eventfd2 execve exit exit_group faccessat faccessat2 fadvise64 fchdir fdatasync fork fstat
    fstatfs fsync ftruncate futex getcpu getcwd getdents getdents64 getegid geteuid getgid getgroups
    getitimer getpeername getpgid getpgrp getpid getppid getrandom getresgid getresuid getrlimit
    getrusage getsockname getsockopt gettid gettimeofday getuid lseek lstat madvise mkdir mkdirat
    mmap mprotect mremap msync munmap nanosleep newfstatat pause pipe pipe2 poll ppoll
    pread64 pselect6 pwrite64 read readlink readlinkat readv recvfrom recvmsg rename renameat
    renameat2 restart_syscall rmdir rseq rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend
    rt_sigtimedwait sched_getaffinity sched_yield select sendfile sendto set_robust_list
    set_tid_address setitimer alarm shutdown sigaltstack stat statfs statx sysinfo time times umask
    uname unlink unlinkat vfork wait4 waitid write writev
    epoll_pwait2 flock get_mempolicy getpriority preadv pwritev rt_sigpending sched_get_priority_max
    sched_get_priority_min sched_getparam sched_getscheduler sendmsg timer_create timer_delete
    timer_gettime timer_settime
"""
_FORBIDDEN = "socket chown fchown fchownat setsid setpgid link linkat symlink symlinkat"
_UNSUPPORTED = (
    "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr"
)
# The steward answers these.
SIGNALS = ("kill", "tgkill", "tkill")
_FILE_DETAILS = ("chmod", "fchmod", "fchmodat", "utimensat")

_ALL_BITS = 0xFFFFFFFF
_NEW_NAMESPACES_OR_PARENT = 0x7E028000
_TERMINAL_QUERIES = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
_DESCRIPTOR_FLAGS = (0, 1, 2, 3, 4, 5, 6, 7, 1030)  # and locks, which SQLite needs
_OPENS = (("open", 1), ("openat", 2))
_TRUNCATING, _ACCESS = os.O_TRUNC, os.O_WRONLY | os.O_RDWR
# A call, and the argument whose masked bits must equal a value.
_ALLOWED_WHEN = (
    ("clone", 0, _NEW_NAMESPACES_OR_PARENT, 0),
    ("prlimit64", 0, _ALL_BITS, 0),  # its own limits
    ("socketpair", 1, 0xF, 1),  # a stream, which cannot be pointed at another socket
    *(("ioctl", 1, _ALL_BITS, request) for request in _TERMINAL_QUERIES),
    *(("fcntl", 1, _ALL_BITS, request) for request in _DESCRIPTOR_FLAGS),
    ("mknodat", 2, 0o170000, stat.S_IFIFO),
    # Opening can empty a file without asking to write, which older Landlock lets through.
    *((call, flags, _TRUNCATING, 0) for call, flags in _OPENS),
    *((call, flags, _ACCESS, way) for call, flags in _OPENS for way in (os.O_WRONLY, os.O_RDWR)),
)
_ALLOW, _ASK, _FAIL_WITH, _MASKED_EQUAL = 0x7FFF0000, 0x7FC00000, 0x00050000, 7


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operation", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    )


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libseccomp.so.2")


def number_of(call: str) -> int:
    return int(_library().seccomp_syscall_resolve_name(call.encode()))


@cache
def asked_about() -> dict[int, str]:
    return {number_of(call): call for call in (*SIGNALS, *_FILE_DETAILS)}


@cache
def compiled_filter() -> bytes:
    library = _library()
    library.seccomp_init.restype = ctypes.c_void_p
    # "No such call" makes the C library fall back on an older one, as from clone3 to clone.
    rules = ctypes.c_void_p(library.seccomp_init(_FAIL_WITH | errno.ENOSYS))

    def add(name: str, action: int, *conditions: _Comparison) -> None:
        number = number_of(name)
        array = (_Comparison * len(conditions))(*conditions)
        # Each processor lacks some of these calls.
        if number >= 0 and library.seccomp_rule_add_array(rules, action, number, len(array), array):
            raise OSError(f"it refused a rule for {name}")

    for name in _ALLOWED.split():
        add(name, _ALLOW)
    for name in _FORBIDDEN.split():
        add(name, _FAIL_WITH | errno.EPERM)
    for name in _UNSUPPORTED.split():
        add(name, _FAIL_WITH | errno.ENOTSUP)
    for name in asked_about().values():
        add(name, _ASK)
    for name, argument, mask, value in _ALLOWED_WHEN:
        add(name, _ALLOW, _Comparison(argument, _MASKED_EQUAL, mask, value))
    with tempfile.TemporaryFile() as file:
        if library.seccomp_export_bpf(rules, file.fileno()):
            raise OSError("it could not compile the filter")
        file.seek(0)
        return file.read()
