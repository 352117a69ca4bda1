"""Runs a job to its end. A statement that has to be stopped is left out of a new start."""

import json
import os
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from grader.base.errors import UserError
from grader.classroom.running import job as files
from grader.classroom.running.job import Confinement, Job, Ran, RunLog, Stop
from grader.classroom.running.launchers import Launcher
from grader.classroom.running.limits import RunLimits
from grader.classroom.running.watch import CRASHED, TICK, Watch


class NeverEndsError(UserError):
    """The notebook was stopped too often, or for too long, to be marked."""


@dataclass(frozen=True)
class JobRunner:
    launcher: Launcher
    confinement: Confinement
    limits: RunLimits = field(default_factory=RunLimits)

    def run(self, job: Job) -> RunLog:
        """What each step left, and the statements that were stopped. Safe in any thread."""
        stops: list[Stop] = []
        seconds = 0.0
        while len(stops) <= self.limits.stops and seconds <= self.limits.notebook_seconds:
            place = tempfile.TemporaryDirectory(
                dir=self.launcher.folder, ignore_cleanup_errors=True
            )
            with place as name:
                watch = Watch(Path(name), job, self.limits)
                work = self._lay_out(Path(name), job, stops)
                cause = self._wait(watch)
                step, statement = watch.position()
                if step == files.OUTSIDE_ANY_STEP:
                    left = _files_in(work) if job.keeps_files else {}
                    return RunLog(self._read_result(Path(name), job), stops, left)
            stops.append(Stop(step, statement, cause or CRASHED))
            seconds += watch.seconds
        raise NeverEndsError(f"it had to be stopped again and again: its code {stops[-1].cause}")

    def _lay_out(self, folder: Path, job: Job, stops: list[Stop]) -> Path:
        if self.confinement.user is not None:
            for parent in (self.launcher.folder, folder):
                parent.chmod(0o711)  # the way to the scratch folder
        scratch, links = folder / files.SCRATCH, self.confinement.links
        # As deep as under nbgrader, if a relative path is to reach one of the course's folders.
        work = scratch / ("autograded/student" if links else "") / job.setup.lesson
        work.mkdir(parents=True)
        for name, target in links.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).symlink_to(target)
        for name, content in job.files.items():
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_bytes(content)
            (work / name).chmod(0o755)  # it may be a script
        described = {
            "setup": vars(job.setup),
            "work": str(work.relative_to(scratch)),
            "forgiving": job.forgiving,
            "failures": job.failures,
            "paper": job.paper,
            "steps": [vars(step) for step in job.steps],
            "stops": [asdict(stop) for stop in stops],
            "limits": vars(self.limits),
            "confinement": vars(self.confinement),
        }
        (folder / files.JOB).write_text(json.dumps(described))
        (folder / files.POSITION).write_bytes(files.POSITION_FORMAT.pack(files.OUTSIDE_ANY_STEP, 0))
        return work

    def _wait(self, watch: Watch) -> str | None:
        with self.launcher.start(watch.folder) as running:
            while not running.finished(TICK):
                if self.launcher.closed:
                    raise UserError("grading was interrupted")
                if cause := watch.breach(running.processes()):
                    return cause
        return None

    def _read_result(self, folder: Path, job: Job) -> list[Ran | None]:
        def pairs(entries: list[list[str]]) -> list[tuple[str, str]]:
            return [(str(first), str(second)) for first, second in entries]

        try:
            with (folder / files.RESULT).open("rb") as file:
                steps = json.loads(file.read(self.limits.result_bytes))
            return [
                Ran(
                    pairs(ran["outputs"]),
                    pairs(ran["records"]),
                    str(ran.get("refused", ""))[:300],
                    bool(ran.get("forgiven")),
                )
                if ran or step.when is files.When.IN_TURN
                else None
                for step, ran in zip(job.steps, steps, strict=True)
            ]
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise UserError("its run ended without a result that can be read") from None


def _files_in(folder: Path) -> dict[str, bytes]:
    if folder.resolve() != folder:  # a link, put there to make us read something else
        return {}
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    plain = (path for path in paths if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in plain}
