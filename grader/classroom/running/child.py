"""The student's process: confines itself, runs the job in its folder, and writes the result."""

import json
import mmap
import os
import random
import sys
import tempfile
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from grader import notebook_hooks, session
from grader.checking.cases import PUBLIC_SEED, cases_of
from grader.checking.exercise import Exercise
from grader.checking.observe import observe
from grader.classroom.running import job as files
from grader.classroom.running import sandbox
from grader.classroom.running.job import Confinement, Step, Stop
from grader.classroom.running.limits import RunLimits
from grader.classroom.running.shell import Shell
from grader.errors import UserError
from grader.exercises import Task, find_task, lesson_names, tasks_of


def make_shell() -> Shell:
    shell = Shell.make()
    notebook_hooks.install()
    # Outside a test, these cannot change a mark, and would only cost time.
    vars(session).update(dict.fromkeys(("check", "solution"), lambda *_, **__: None))
    # It worked on the student's GPU, and checks run on the CPU in any case.
    vars(torch)["set_default_device"] = lambda device: None
    return shell


def _withhold_answers(task: Task) -> None:
    """Observing needs none of these, and with them one patch would answer every exercise."""
    for name in {"reference", "mistakes", "options", "accepted", "pairs"} & vars(task).keys():
        vars(task)[name] = ()


def warm_up(shell: Shell, lesson: str, seeds: dict[str, int], modules: list[str]) -> None:
    """Does once, before any fork, what every submission would repeat."""
    for module in modules:
        with suppress(ImportError):
            import_module(module)
    for task_id, seed in seeds.items():
        with suppress(UserError):  # a private exercise comes with each job
            task = find_task(task_id, Path(lesson))
            if isinstance(task, Exercise):
                observe(task, task.reference, seed)
    for name in lesson_names():  # all of them, since the sandbox hides their files
        for task in tasks_of(name).values():
            _withhold_answers(task)
    shell.run_cell("pass")


class _Run:
    def __init__(self, shell: Shell, job: dict[str, Any], position: mmap.mmap) -> None:
        self.shell, self.position = shell, position
        self.limits = RunLimits(**job["limits"])
        self.seeds: dict[str, int] = job["seeds"]
        stops = (Stop(**stop) for stop in job["stops"])
        self.stopped = {(stop.step, stop.statement): stop.cause for stop in stops}
        self.folder = Path.cwd()
        self.tasks = {task_id: find_task(task_id, self.folder) for task_id in self.seeds}
        # Drawn now, since the notebook may change anything that drawing them depends on.
        for task in self.tasks.values():
            if isinstance(task, Exercise):
                cases_of(task, self.seeds[task.id])
            _withhold_answers(task)
        self.met_name_error: set[int] = set()
        self.records: list[tuple[str, str]] = []
        self.number = self.statement = 0
        shell.before_statement = self.next_statement

    def next_statement(self) -> str | None:
        self.statement += 1
        files.POSITION_FORMAT.pack_into(self.position, 0, self.number, self.statement)
        return self.stopped.get((self.number, self.statement))

    def observe(self, exercise_id: str, answer: Any = None) -> None:
        task = self.tasks.get(exercise_id) or find_task(exercise_id, self.folder)
        seed = self.seeds.get(task.id, PUBLIC_SEED)
        record = observe(task, session.as_answer(task, answer), seed)
        self.records.append((task.id, record.to_json()))

    def step(self, number: int, step: Step) -> dict[str, Any] | None:
        if step.repeat == "after NameError" and step.cell not in self.met_name_error:
            return None
        self.number, self.statement, self.records = number, -1, []
        if cause := self.next_statement():
            return {"outputs": [("error", f"Stopped: this code {cause}.")], "records": []}
        if step.test:
            self.shell.user_ns[files.OBSERVER] = self.observe
        outputs = self.shell.run_step(step.source, self.limits, forgiving=not step.test).plain()
        if any("NameError" in text for _, text in (*outputs, *self.records)):
            self.met_name_error.add(step.cell)
        return {"outputs": outputs, "records": self.records}


def _enter(scratch: Path, confinement: Confinement, limits: RunLimits) -> None:
    os.environ.update(dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(scratch)))
    tempfile.tempdir = str(scratch)
    if sys.platform == "linux":
        import resource

        with suppress(OSError):  # if memory runs out, the kernel ends this and not the grader
            Path("/proc/self/oom_score_adj").write_text("1000")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limits.written_bytes,) * 2)
    if confinement.user is not None:
        for path in (scratch, *scratch.rglob("*")):
            os.chown(path, confinement.user, confinement.user)
        os.setgroups([])
        os.setgid(confinement.user)
        os.setuid(confinement.user)
    if confinement.sandbox:
        sandbox.confine(scratch)


def run(shell: Shell, folder: Path) -> None:
    job = json.loads((folder / files.JOB).read_bytes())
    encode = json.JSONEncoder().encode
    with (
        (folder / files.POSITION).open("r+b") as file,
        (folder / files.RESULT).open("wb") as result,
    ):
        position = mmap.mmap(file.fileno(), 0)
        os.chdir(folder / files.SCRATCH / job["lesson"])
        _enter(
            folder / files.SCRATCH, Confinement(**job["confinement"]), RunLimits(**job["limits"])
        )
        notebook = _Run(shell, job, position)
        sys.path.append(str(notebook.folder))
        random.seed(0)
        np.random.seed(0)
        torch.default_generator.manual_seed(0)
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (1, 2):
            os.dup2(nowhere, stream)
        ran = [notebook.step(number, Step(**step)) for number, step in enumerate(job["steps"])]
        files.POSITION_FORMAT.pack_into(position, 0, files.OUTSIDE_ANY_STEP, 0)
        result.write(encode(ran).encode())


def _run_spawned(folder: Path) -> None:
    def end_with_grader(pipe: int) -> None:
        os.read(pipe, 1)
        os._exit(1)

    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    shell = make_shell()
    threading.Thread(target=end_with_grader, args=(pipe,), daemon=True).start()
    run(shell, folder)
    os._exit(0)


if __name__ == "__main__":
    _run_spawned(Path(sys.argv[1]))
