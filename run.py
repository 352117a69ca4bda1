"""Sets the course up in .venv, then runs it. Needs only Python 3.11 or later.

python run.py             open the course in JupyterLab
python run.py test        run every test
python run.py COMMAND     run `mindthepad COMMAND`; try --help
"""

# Nothing here may be newer than Python 3.7, so that an old Python can say what is wrong.
from __future__ import annotations

import hashlib
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
INSTALLED = VENV / "mindthepad-installed"
UNFINISHED = VENV / "mindthepad-unfinished"
VERSIONS = "tested-versions.txt"
# The tested versions have no builds for Python 3.15, which takes the newest that it can get.
IS_TESTED_PYTHON = sys.version_info < (3, 15)
TORCH = "torch==2.13.0" if IS_TESTED_PYTHON else "torch>=2.15"
LONGEST_WINDOWS_PATH = 259
DEEPEST_TORCH_FILE = 192  # characters, after this folder's own path
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
ELSEWHERE = "The lessons also run in Google Colab: see docs/students.md."


def platform_problem() -> str | None:
    system, machine = platform.system(), platform.machine().lower()
    if sys.version_info[:2] < (3, 11):  # noqa: UP036
        return f"This is Python {platform.python_version()}. The course needs 3.11 or later."
    if sys.maxsize < 2**32:
        return "This is a 32-bit Python, and PyTorch needs a 64-bit one."
    if system == "Darwin" and machine != "arm64":
        return (
            "PyTorch no longer runs on Intel Macs. If this Mac has an Apple chip, "
            f"install a Python that is built for it. {ELSEWHERE}"
        )
    supported = {"Linux": ("x86_64", "aarch64"), "Darwin": ("arm64",), "Windows": ("amd64",)}
    if machine not in supported.get(system, ()):
        return f"PyTorch has no ready-made build for {system} on {machine}. {ELSEWHERE}"
    room = LONGEST_WINDOWS_PATH - DEEPEST_TORCH_FILE
    if system == "Windows" and len(str(ROOT)) > room and not (INSTALLED.is_file() or long_paths()):
        return (
            f"This folder's path has {len(str(ROOT))} characters. Windows limits a path's length, "
            f"and PyTorch's files leave room for {room}. Move the folder to a shorter one, such as "
            "C:\\course, or turn on long paths in Windows' settings."
        )
    return None


def long_paths() -> bool:
    if sys.platform != "win32":
        return False
    import winreg

    place = r"SYSTEM\CurrentControlSet\Control\FileSystem"
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, place) as key:
            return bool(winreg.QueryValueEx(key, "LongPathsEnabled")[0])
    except OSError:
        return False


def torch_source(pip_settings: str) -> list[str]:
    """The usual Linux build brings gigabytes of GPU libraries, which a laptop does not need."""
    has_own_source = re.search(r"\.(index-url|extra-index-url|find-links|no-index)=", pip_settings)
    if platform.system() != "Linux" or has_own_source or shutil.which("nvidia-smi"):
        return []
    return ["--index-url", TORCH_CPU_INDEX]


def pip_settings() -> str | None:
    """None if the environment is missing or broken."""
    try:
        command = [str(PYTHON), "-m", "pip", "config", "list"]
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, errors="replace")
    except (OSError, subprocess.CalledProcessError):
        return None


def pip_install(*arguments: str) -> None:
    if subprocess.call([str(PYTHON), "-m", "pip", "install", *arguments], cwd=ROOT):
        sys.exit(
            "\nThe installation failed; pip's reason is above. Check your connection and free "
            "disk space, then run this again. If pip found no version of torch, PyTorch does not "
            f"support this system or Python {platform.python_version()}. {ELSEWHERE}"
        )


def set_up(with_tests: bool) -> None:
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", VERSIONS))
    state = hashlib.sha256(recipe + os.fsencode(ROOT)).hexdigest()
    wanted = state + " tests" * with_tests
    finished = INSTALLED.is_file() and PYTHON.exists() and not UNFINISHED.exists()
    if finished and INSTALLED.read_text().startswith(wanted):
        return

    print("Setting up .venv. The first time, this takes a few minutes.", flush=True)
    # An interrupted pip can leave half a package that it later takes for a whole one.
    start_again = UNFINISHED.exists() or pip_settings() is None
    if start_again:
        shutil.rmtree(VENV, ignore_errors=True)
    VENV.mkdir(exist_ok=True)
    UNFINISHED.touch()
    if start_again:
        try:
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        except subprocess.CalledProcessError:
            sys.exit("This Python cannot make an environment. On Debian, install python3-venv.")
    pip_install(TORCH, *torch_source(pip_settings() or ""))
    pinned = ["--constraint", VERSIONS] if IS_TESTED_PYTHON else []
    pip_install(*pinned, "--editable", ".[test]" if with_tests else ".")
    INSTALLED.write_text(wanted)
    UNFINISHED.unlink()


def main(arguments: list[str]) -> int:
    problem = platform_problem()
    if problem:
        sys.exit(problem)
    testing = arguments[:1] == ["test"]
    try:
        set_up(testing)
    except KeyboardInterrupt:
        sys.exit("\nThe set-up was interrupted. Run this again to finish it.")

    os.environ["PATH"] = str(PYTHON.parent) + os.pathsep + os.environ.get("PATH", "")
    if testing or not arguments:
        os.chdir(ROOT)
    if testing:
        os.environ["OMP_NUM_THREADS"] = "1"  # the tests already run one to a core
        # A notebook's cells must stay together on one worker.
        parallel = ["--numprocesses=logical", "--maxprocesses=4", "--dist=loadscope"]
        module = ["pytest", *parallel, *arguments[1:]]
    else:
        module = ["grader", *(arguments or ["start"])]
    command = [str(PYTHON), "-P", "-m", *module]
    if os.name != "nt":
        os.execv(PYTHON, command)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command to answer
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
