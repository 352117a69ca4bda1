"""The student's process: confines itself, runs the job in its folder, and writes the result."""

import io
import json
import mmap
import multiprocessing.process
import os
import random
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grader.classroom.running import job as files
from grader.classroom.running import sandbox
from grader.classroom.running.inside import sitecustomize
from grader.classroom.running.job import Confinement, Output, Setup, Step, Stop, When
from grader.classroom.running.limits import MB, RunLimits
from grader.classroom.running.refusals import Refusals
from grader.classroom.running.shell import Shell

if TYPE_CHECKING:
    from grader.classroom.running.observer import Observer

# Slow to import, and safe to fork afterwards. Anything else is left for each notebook to import.
_IMPORTED_AHEAD = {"grader", "matplotlib", "networkx", "numpy", "pandas", "PIL", "scipy"} | {
    *("seaborn", "sklearn", "sympy", "torch", "torchvision", "tqdm"),
}
_STANDARD_LIBRARY = (str(Path(os.__file__).parent), str(Path(sys.base_prefix, "DLLs")))


def import_ahead(modules: list[str]) -> None:
    for module in modules:
        if module.partition(".")[0] in _IMPORTED_AHEAD:
            with suppress(Exception):  # the notebook's own import will say what is wrong
                import_module(module)


@cache
def _observer() -> "Observer":
    from grader.classroom.running.observer import Observer  # other homework needs no torch

    return Observer()


@cache
def _draw_once() -> None:
    """A first picture loads fonts and image writers, which takes longer than drawing it."""
    figure = sys.modules["matplotlib.figure"].Figure()
    figure.subplots().plot([0, 1])
    figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")


def prepare(setup: Setup, folder: Path) -> None:
    """A server does this once, before any fork, and a fork then finds nothing left to do."""
    import_ahead(setup.modules)
    if "numpy" in sys.modules:
        import_module("numpy.random")  # to be seeded
    if "matplotlib.pyplot" in sys.modules:
        _draw_once()
    if setup.has_checks:
        _observer().prepare(setup, folder)


class _Run:
    def __init__(self, shell: Shell, job: dict[str, Any], position: mmap.mmap) -> None:
        self.shell, self.position, self.forgiving = shell, position, job["forgiving"]
        self.limits = RunLimits(**job["limits"])
        stops = (Stop(**stop) for stop in job["stops"])
        self.stopped = {(stop.step, stop.statement): stop.cause for stop in stops}
        self.observer = _observer() if job["setup"]["has_checks"] else None
        if self.observer:
            self.observer.failures, self.observer.paper = job["failures"], job["paper"]
        self.refusals = Refusals()
        self.met_name_error: set[int] = set()
        self.number = self.statement = 0
        shell.before_statement = self.next_statement
        shell.keeps_history = not self.forgiving

    def next_statement(self) -> str | None:
        self.statement += 1
        files.POSITION_FORMAT.pack_into(self.position, 0, self.number, self.statement)
        return self.stopped.get((self.number, self.statement))

    def step(self, number: int, step: Step) -> dict[str, Any] | None:
        if step.when == When.AGAIN_AFTER_NAME_ERROR and step.cell not in self.met_name_error:
            return None
        self.number, self.statement = number, -1
        if cause := self.next_statement():
            return {"outputs": [(Output.ERROR, f"Stopped: this code {cause}.")], "records": []}
        shell, observer = self.shell, self.observer
        if observer:
            observer.begin(step, shell.user_ns)
        if self.forgiving:
            shell.take_over_streams()
        forgiving = self.forgiving and not step.test
        outputs = shell.run_step(step.source, self.limits, forgiving=forgiving).plain()
        said = [text for kind, text in outputs if kind != Output.PNG]
        said += observer.errors if observer else []
        if any("NameError" in text for text in said):
            self.met_name_error.add(step.cell)
        return {
            "outputs": outputs,
            "records": observer.records if observer else [],
            "refused": self.refusals.take(said),
            "forgiven": shell.has_forgiven,
        }


def _enter(
    scratch: Path, confinement: Confinement, limits: RunLimits, grader: socket.socket | None
) -> None:
    os.environ.update(dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(scratch)))
    tempfile.tempdir = str(scratch)
    if sys.platform == "linux":
        import resource

        with suppress(OSError):  # if memory runs out, the kernel ends this and not the grader
            Path("/proc/self/oom_score_adj").write_text("1000")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limits.written_mb * MB,) * 2)
    if confinement.user is not None:
        for path in (scratch, *scratch.rglob("*")):
            os.chown(path, confinement.user, confinement.user)
        os.setgroups([])
        os.setgid(confinement.user)
        os.setuid(confinement.user)
    if confinement.sandbox:
        readable = [Path(folder) for folder in confinement.readable]
        requests = sandbox.confine(scratch, confinement.landlock, readable)
        if requests is not None:
            if grader:
                socket.send_fds(grader, [b"steward"], [requests])
            os.close(requests)
        sitecustomize.install_here_and_in_new_pythons(scratch)


def _let_own_modules_be_imported() -> None:
    """As in a kernel, they come after the standard library and before other packages."""
    standard = [p for p in sys.path if p.startswith(_STANDARD_LIBRARY) and "-packages" not in p]
    sys.path[:] = dict.fromkeys([*standard, "", *sys.path])
    vars(multiprocessing.process)["ORIGINAL_DIR"] = str(Path.cwd())  # what "" is to a new worker
    own = {path.stem for path in Path().glob("*.py")}
    own |= {path.parent.name for path in Path().glob("*/__init__.py")}
    if shadowed := own - sys.stdlib_module_names:
        for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
            del sys.modules[name]


def _seed() -> None:
    """So that a mark is the same each time that it is worked out."""
    random.seed(0)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(0)


def run(shell: Shell, folder: Path, grader: socket.socket | None = None) -> None:
    job = json.loads((folder / files.JOB).read_bytes())
    encode = json.JSONEncoder().encode
    confinement, scratch = Confinement(**job["confinement"]), folder / files.SCRATCH
    with (
        (folder / files.POSITION).open("r+b") as file,
        (folder / files.RESULT).open("wb") as result,
    ):
        position = mmap.mmap(file.fileno(), 0)
        os.chdir(scratch / job["work"])
        prepare(Setup(**job["setup"]), Path.cwd())
        notebook = _Run(shell, job, position)
        shell.capture_descriptors(folder)
        _enter(scratch, confinement, notebook.limits, grader)
        if confinement.sandbox:
            notebook.refusals.watch(scratch, confinement.readable)
        _seed()
        _let_own_modules_be_imported()
        if notebook.observer:
            notebook.observer.share_modules()
        shell.take_over_streams()
        ran = [notebook.step(number, Step(**step)) for number, step in enumerate(job["steps"])]
        files.POSITION_FORMAT.pack_into(position, 0, files.OUTSIDE_ANY_STEP, 0)
        result.write(encode(ran).encode())


def _run_spawned(folder: Path) -> None:
    def end_with_grader(pipe: int) -> None:
        os.read(pipe, 1)
        os._exit(1)

    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    shell = Shell.make()
    threading.Thread(target=end_with_grader, args=(pipe,), daemon=True).start()
    run(shell, folder)
    os._exit(0)


if __name__ == "__main__":
    _run_spawned(Path(sys.argv[1]))
