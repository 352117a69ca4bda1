"""Runs a job to its end. A statement that has to be stopped is left out of a new start."""

import json
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from grader.classroom.running import job as files
from grader.classroom.running.job import Confinement, Job, Ran, Stop
from grader.classroom.running.launchers import Launcher
from grader.classroom.running.limits import RunLimits
from grader.classroom.running.watch import CRASHED, TICK, Watch
from grader.errors import UserError

RunLog = tuple[list[Ran | None], list[Stop]]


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
                watch = Watch(Path(name), job.steps, self.limits)
                self._lay_out(Path(name), job, stops)
                cause = self._wait(watch)
                step, statement = watch.position()
                if step == files.OUTSIDE_ANY_STEP:
                    return self._read_result(Path(name), job), stops
            stops.append(Stop(step, statement, cause or CRASHED))
            seconds += watch.seconds
        raise UserError(f"it had to be stopped again and again: its code {stops[-1].cause}")

    def _lay_out(self, folder: Path, job: Job, stops: list[Stop]) -> None:
        if self.confinement.user is not None:
            for parent in (self.launcher.folder, folder):
                parent.chmod(0o711)  # the way to the scratch folder
        work = folder / files.SCRATCH / job.lesson
        work.mkdir(parents=True)
        for name, content in job.files.items():
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_bytes(content)
        described = {
            "lesson": job.lesson,
            "steps": [vars(step) for step in job.steps],
            "seeds": job.seeds,
            "stops": [asdict(stop) for stop in stops],
            "limits": vars(self.limits),
            "confinement": vars(self.confinement),
        }
        (folder / files.JOB).write_text(json.dumps(described))
        (folder / files.POSITION).write_bytes(files.POSITION_FORMAT.pack(files.OUTSIDE_ANY_STEP, 0))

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
                Ran(pairs(ran["outputs"]), pairs(ran["records"]))
                if ran or not step.repeat
                else None
                for step, ran in zip(job.steps, steps, strict=True)
            ]
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            raise UserError("its run ended without a result that can be read") from None
