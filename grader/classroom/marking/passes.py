"""One pass through a submission's notebooks, from the first to the last."""

import json
import tempfile
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from grader.base.course import PRIVATE_EXERCISES
from grader.base.errors import UserError
from grader.base.exams import typed_id
from grader.base.files import write_whole
from grader.base.notebooks import Cell, checked_ids, is_example, is_test, name_of
from grader.classroom.marking.outcomes import RanCell, settle_test, with_outputs
from grader.classroom.marking.plan import Planner
from grader.classroom.running.job import Job, RunLog, Setup, When
from grader.classroom.running.runner import JobRunner
from grader.classroom.template import Part, Template

if TYPE_CHECKING:
    from grader.classroom.marking.judging import Judge

_JUDGE = "grader.classroom.marking.judging:Judge"
_RECORDER = "grader.classroom.release.recorder:Recorder"
_REMEMBERED_VERDICTS = 500
_LONGEST_EXPLANATION = 200_000
Returned = TypeVar("Returned")
# Work that pauses for each run, so that one thread can judge while many notebooks are running.
Staged = Generator[Job, RunLog, Returned]
Pass = dict[str, list[RanCell]]  # by notebook


def finish(staged: Staged[Returned], runner: JobRunner) -> Returned:
    try:
        job = next(staged)
        while True:
            try:
                log = runner.run(job)
            except Exception as error:
                job = staged.throw(error)
            else:
                job = staged.send(log)
    except StopIteration as end:
        outcome: Returned = end.value
        return outcome


class Passes:
    def __init__(
        self,
        template: Template,
        runner: JobRunner,
        seed_for: Callable[[str], int],
        *,
        hold_back: bool,
    ) -> None:
        self.template, self.runner = template, runner
        exam = vars(template.exam) if template.exam else {}
        self.setup = Setup(template.lesson, template.is_course_lesson, {}, template.modules, exam)
        self.checks: dict[str, list[str]] = {}  # by test: the exercises that it checks
        self.judge: Judge | None = None
        self._stand_ins: dict[str, bytes] = {}  # what a run has in place of private files
        self._withheld = set(template.private.withheld)
        place = Path(tempfile.mkdtemp(dir=runner.launcher.folder))
        # Students' processes descend from one that loads the second, so it has nothing private.
        whole, folder = (place / name / template.lesson for name in ("whole", "recorded"))
        runner.launcher.start_afresh(has_checks=template.is_course_lesson)
        runner.launcher.import_ahead(template.modules)
        if template.is_course_lesson:
            _write(whole, template.files)
            record = self._recorder(whole)
            self._stand_ins = record({})
            self.checks = self._checks_made()
            seeds = {name: seed_for(name) for names in self.checks.values() for name in names}
            self.setup = replace(self.setup, seeds=seeds)
            self._stand_ins = record(seeds)
            _write(folder, self._files({}, hidden=False))
            self.judge = runner.launcher.helper(_JUDGE, whole, seeds, hold_back, template.exam)
            # Most of a class gives the same few results.
            self._judged = lru_cache(_REMEMBERED_VERDICTS)(self.judge.judged)
        runner.launcher.prepare(self.setup, folder)
        self.planners = {part.name: self._planner(part) for part in template.parts}

    def _recorder(self, folder: Path) -> Callable[[dict[str, int]], dict[str, bytes]]:
        template = self.template
        if PRIVATE_EXERCISES not in template.files:
            return lambda _: {}
        is_secret = not template.private_is_out
        recorder = self.runner.launcher.helper(_RECORDER, folder, template.private, is_secret)
        self._withheld |= set(recorder.copies(template.holds_back) if is_secret else ())
        return lambda seeds: {PRIVATE_EXERCISES: recorder.for_sandbox(seeds)}

    def _files(self, handed_in: dict[str, bytes], *, hidden: bool) -> dict[str, bytes]:
        """A student may have a file of their own with a private one's name."""
        private = {name: self.template.files[name] for name in self._withheld}
        files = self.template.beside(handed_in, hidden=hidden).items()
        return {name: data for name, data in files if data != private.get(name)} | self._stand_ins

    def _planner(self, part: Part) -> Planner:
        checks = {name for name, cell in part.originals.items() if part.key(cell) in self.checks}
        return Planner(part, checks, self.runner.limits, self.template.skip_tag)

    def _checks_made(self) -> dict[str, list[str]]:
        """Runs the lesson's own answers, to learn which checks each test makes."""
        made, files = {}, self._files(self.template.files, hidden=True)
        for part in self.template.parts:
            cells = [part.whole(cell) for cell in part.solved()["cells"]]
            steps = self._planner(part).steps(cells, repeats=False)
            carries = part is not self.template.parts[-1]
            log = self.runner.run(Job(self.setup, steps, files, True, carries))
            files = log.files | self._stand_ins
            for step, ran in zip(steps, log.steps, strict=True):
                names = [name for name, _ in ran.records] if ran else []
                # Without model answers, what is checked may not be defined.
                if step.test and (self.template.exam or not part.model_answers):
                    names = names or checked_ids(cells[step.cell])
                if names:
                    made[part.key(cells[step.cell])] = names
        return made

    def run(
        self, notebooks: dict[str, list[Cell]], handed_in: dict[str, bytes], *, hidden: bool
    ) -> Staged[Pass]:
        """As under nbgrader, each notebook finds the files that those before it have left."""
        files, outcome = self._files(handed_in, hidden=hidden), {}
        parts = [part for part in self.template.parts if part.name in notebooks]
        for part in parts:
            cells = [part.whole(cell) if hidden else cell for cell in notebooks[part.name]]
            if len(parts) > 1 or not self.template.is_course_lesson:
                itself = {**part.starter, "cells": cells, "nbformat": 4, "nbformat_minor": 5}
                files = files | {f"{part.name}.ipynb": json.dumps(itself).encode()}
            planner = self.planners[part.name]
            helped = bool(planner.checks)
            steps = planner.steps(cells, repeats=helped)
            carries, paper = part is not parts[-1], self._paper(notebooks)
            job = Job(self.setup, steps, files, helped, carries, paper=paper)
            log = yield job
            outcome[part.name] = ran = self._read(part, cells, job, log)
            plain = [
                number
                for number, cell in enumerate(cells)
                if is_test(cell) and name_of(cell) not in planner.checks
            ]
            # Going on after a failed line is sound only where a check then proves the answer.
            if plain and any(step and step.forgiven for step in log.steps):
                job = replace(job, steps=planner.steps(cells, repeats=False), forgiving=False)
                strict = self._read(part, cells, job, (yield job))
                for number in plain:
                    ran[number] = strict[number]
            files = log.files | self._stand_ins
        return outcome

    def explain(
        self, shown: Pass, notebooks: dict[str, list[Cell]], handed_in: dict[str, bytes]
    ) -> Staged[None]:
        """Finds the faults that no mistake names, in a run of its own that can change no mark."""
        for name, cells in shown.items():
            unnamed = {
                j.finding["exercise"]: (ran, j) for ran in cells for j in ran.judged if j.record
            }
            if not unnamed or not self.judge:
                continue
            steps = [
                step
                for step in self.planners[name].steps(notebooks[name], repeats=True)
                if not cells[step.cell].stopped and not is_example(cells[step.cell].cell)
                if not step.test or any(judged.record for judged in cells[step.cell].judged)
            ]
            files = self._files(handed_in, hidden=False)
            failures = {exercise: judged.case for exercise, (_, judged) in unnamed.items()}
            try:
                paper = self._paper(notebooks)
                log = yield Job(self.setup, steps, files, True, failures=failures, paper=paper)
            except UserError:
                continue
            found = dict(pair for ran in log.steps if ran for pair in ran.records)
            for exercise, (ran, judged) in unnamed.items():
                if explanation := found.get(exercise, "")[:_LONGEST_EXPLANATION]:
                    ran.reword(judged, self.judge.explained(judged, explanation))

    def _paper(self, notebooks: dict[str, list[Cell]]) -> str:
        return typed_id(chain(*notebooks.values())) if self.template.exam else ""

    def _read(self, part: Part, cells: list[Cell], job: Job, log: RunLog) -> list[RanCell]:
        read = [RanCell(cell) for cell in cells]
        for count, (step, ran) in enumerate(zip(job.steps, log.steps, strict=True), 1):
            if ran is None:
                continue
            now = RanCell(with_outputs(cells[step.cell], ran, count), refused=ran.refused)
            if step.test:
                for name, record in ran.records:
                    if name in self.setup.seeds:
                        now.judged.append(self._judged(name, record, job.paper))
                    else:
                        now.unjudged.append(name)
                expected = self.checks.get(part.key(now.cell), [])
                settle_test(now, expected, self.template.harmless_stderr)
            first = read[step.cell]
            if step.when is When.IN_TURN or not step.test or _second_counts(first, now):
                now.refused = now.refused or first.refused
                now.overruled = first.checks_passed and not now.checks_passed
                read[step.cell] = now
        for stop in log.stops:
            read[job.steps[stop.step].cell].stopped = stop.cause
        for untested in (ran for ran in read if is_test(ran.cell) and ran.score is None):
            untested.cell = {**untested.cell, "outputs": []}  # it has no code
            settle_test(untested, self.checks.get(part.key(untested.cell), []), "")
        return read


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        write_whole(folder / name, content)


def _second_counts(first: RanCell, second: RanCell) -> bool:
    """Code that passes has passed. A quiz has one answer: the last that was typed as one."""
    if any(judged.is_quiz and judged.is_attempted for judged in first.judged):
        return any(judged.is_typed and judged.is_attempted for judged in second.judged)
    return not first.checks_passed
