"""Holds a running notebook to its limits."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from grader.classroom.running import job as files
from grader.classroom.running.job import Job
from grader.classroom.running.limits import MB, RunLimits

TICK = 0.1
CRASHED = "crashed Python"
_WAITING_FOR_THE_MACHINE = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
# macOS and Windows call a sleeping process running, so that word alone is not believed.
_LONGEST_WAIT_FOR_A_CORE = 1.0
_SMALLEST_SHARE_OF_A_CORE = 0.05


class Watch:
    def __init__(self, folder: Path, job: Job, limits: RunLimits) -> None:
        self.folder, self.steps, self.limits = folder, job.steps, limits
        self._given_files, self._given_bytes = 2 * len(job.files), sum(map(len, job.files.values()))
        self._looked = self._last_computed = 0.0
        self.seconds = 0.0
        self._computed: dict[int, float] = {}
        self._step, self._step_began = files.OUTSIDE_ANY_STEP, 0.0

    def position(self) -> tuple[int, int]:
        content = (self.folder / files.POSITION).read_bytes()
        size = files.POSITION_FORMAT.size
        step, statement = files.POSITION_FORMAT.unpack(content[:size].ljust(size))
        return (step if 0 <= step < len(self.steps) else files.OUTSIDE_ANY_STEP), statement

    def breach(self, processes: list[psutil.Process]) -> str | None:
        """Call once a tick. Returns what the notebook did that it must be stopped for."""
        limits = self.limits
        if len(processes) > limits.processes:
            return f"started more than {limits.processes} processes"
        computed, memory, threads, busy = 0.0, 0, 0, False
        for process in processes:
            with suppress(psutil.Error), process.oneshot():
                if process is processes[0] and process.status() == psutil.STATUS_ZOMBIE:
                    return CRASHED
                total = sum(process.cpu_times()[:2])
                computed += max(0, total - self._computed.get(process.pid, 0))
                self._computed[process.pid] = total
                memory += _own_memory(process, shared=len(processes) > 1)
                threads += process.num_threads()
                busy |= process.status() in _WAITING_FOR_THE_MACHINE
        if memory > limits.memory_mb * MB:
            return f"used more than {limits.memory_mb} MB of memory"
        if threads > limits.threads:
            return f"started more than {limits.threads} threads"
        if self._scratch_is_full():
            return f"wrote more than {limits.written_mb} MB or {limits.written_files} files"

        step, _ = self.position()
        if step != self._step:
            self._step, self._step_began = step, self.seconds
        self.seconds += self._spent(computed, busy=busy)
        allowed = self.steps[step].seconds if step >= 0 else limits.notebook_seconds
        if self.seconds - self._step_began > allowed:
            return f"ran for more than {allowed:g} seconds"
        if self.seconds > limits.notebook_seconds:
            return f"took the notebook past its {limits.notebook_seconds:g} seconds"
        return None

    def _spent(self, computed: float, *, busy: bool) -> float:
        """The time since the last look, less what was spent waiting for a core."""
        now = time.monotonic()
        passed = min(now - self._looked, 10 * TICK) if self._looked else TICK
        self._looked = now
        if computed:
            self._last_computed = now
        if busy and now - self._last_computed < _LONGEST_WAIT_FOR_A_CORE:
            return min(max(computed, _SMALLEST_SHARE_OF_A_CORE * passed), passed)
        return passed

    def _scratch_is_full(self) -> bool:
        size, count = -self._given_bytes, -self._given_files
        for parent, folders, names in os.walk(self.folder / files.SCRATCH):
            count += len(folders) + len(names)
            if count > self.limits.written_files:
                return True
            for name in names:
                with suppress(OSError):
                    size += Path(parent, name).lstat().st_size
        return size > self.limits.written_mb * MB


def _own_memory(process: psutil.Process, *, shared: bool) -> int:
    """Forks share most of their pages, which the cheap figure would count once for each."""
    with suppress(psutil.AccessDenied):
        if shared:
            return process.memory_full_info().uss
    return process.memory_info().rss
