"""Marks one notebook: runs it elsewhere, then judges here what came back."""

import hashlib
import re
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from grader.checking.cards import verdict_card
from grader.checking.cases import PUBLIC_SEED
from grader.checking.judge import judge
from grader.checking.observe import Record
from grader.checking.quiz import Quiz
from grader.checking.verdict import Status, Verdict
from grader.classroom.marking.plan import steps_for
from grader.classroom.marking.scoring import error_output, score_of, settle
from grader.classroom.records.results import CellMark, Finding, Work
from grader.classroom.repair.matching import is_answer, name_of
from grader.classroom.repair.rebuild import OWN, Repaired
from grader.classroom.running.job import Job, Ran
from grader.classroom.running.runner import JobRunner, RunLog
from grader.classroom.template import Template
from grader.exercises import find_task
from grader.notebooks import Cell, Notebook, checked_ids, course_answer, grading, is_test

_REMEMBERED_VERDICTS = 2000


@dataclass(frozen=True)
class Attempt:
    """One pass through a notebook."""

    cells: list[Cell]
    job: Job


@dataclass(frozen=True)
class Marked:
    notebook: Notebook  # as nbgrader keeps it under autograded/
    marks: list[CellMark]
    notes: list[str]


class Marker:
    """`plan` and `judge` belong to the main thread. `run` waits, and may be on any."""

    def __init__(
        self,
        template: Template,
        runner: JobRunner,
        seed_for: Callable[[str], int],
        *,
        hold_back: bool = False,
    ) -> None:
        self.template, self.runner, self.hold_back = template, runner, hold_back
        self._folder = template.write_files(runner.launcher.folder / "lesson")
        self._seeds = {name: seed_for(name) for name in template.exercise_ids}
        runner.launcher.warm_up(template.lesson, self._seeds, template.modules)
        self._tasks = {name: find_task(name, self._folder) for name in self._seeds}
        # Most of a class gives the same few results.
        self._findings: OrderedDict[tuple[str, bytes], Finding] = OrderedDict()

    def mark(self, repaired: Repaired, files: dict[str, bytes]) -> Marked:
        attempts = self.plan(repaired, files)
        return self.judge(repaired, attempts, self.run(attempts))

    def plan(self, repaired: Repaired, files: dict[str, bytes]) -> list[Attempt]:
        """Hidden tests get a pass of their own, so that nothing it prints can reach a student."""
        template, cells = self.template, repaired.notebook["cells"]
        passes = [cells]
        if any(is_test(cell) and name_of(cell) in template.hidden for cell in cells):
            passes.append([self._whole(cell) for cell in cells])
        files = files | template.files
        steps = (steps_for(cells, template, self.runner.limits) for cells in passes)
        jobs = (Job(template.lesson, planned, self._seeds, files) for planned in steps)
        return [Attempt(cells, job) for cells, job in zip(passes, jobs, strict=True)]

    def run(self, attempts: list[Attempt]) -> list[RunLog]:
        return [self.runner.run(attempt.job) for attempt in attempts]

    def judge(self, repaired: Repaired, attempts: list[Attempt], ran: list[RunLog]) -> Marked:
        passes = [self._executed(*pair) for pair in zip(attempts, ran, strict=True)]
        cells, marks, section = [], [], ""
        work: list[Work] = []
        for (visible, findings), (whole, _) in zip(passes[0], passes[-1], strict=True):
            hidden = name_of(visible) in self.template.hidden
            cell = self._whole(whole) if hidden else visible
            cells.append(cell)
            if visible["cell_type"] == "markdown" and not visible["id"].startswith(OWN):
                section = [section, *re.findall(r"^## +(.+)", visible["source"], re.MULTILINE)][-1]
            if _is_for_feedback(visible):
                work.append(_work(visible))
            if grading(cell).get("grade") or grading(cell).get("task"):
                marks.append(
                    CellMark(
                        name=name_of(cell),
                        section=section,
                        points=float(grading(cell)["points"]),
                        score=score_of(cell) if grading(cell).get("grade") else None,
                        hidden=hidden and is_test(cell),
                        findings=findings,
                        work=work,
                    )
                )
                work = []
        first, (_, stops) = attempts[0], ran[0]
        stopped = ((first.cells[first.job.steps[stop.step].cell], stop.cause) for stop in stops)
        notes = (f"Code in the cell {cell['id']} was stopped: it {why}." for cell, why in stopped)
        notebook = {**repaired.notebook, "cells": cells}
        return Marked(notebook, marks, [*repaired.notes, *dict.fromkeys(notes)])

    def _whole(self, cell: Cell) -> Cell:
        if name_of(cell) not in self.template.hidden:
            return cell
        source, checksum = self.template.hidden[name_of(cell)]
        metadata = {**cell["metadata"], "nbgrader": {**grading(cell), "checksum": checksum}}
        return {**cell, "source": source, "metadata": metadata}

    def _executed(self, attempt: Attempt, result: RunLog) -> list[tuple[Cell, list[Finding]]]:
        executed: list[tuple[Cell, list[Finding]]] = [(cell, []) for cell in attempt.cells]
        for count, (step, ran) in enumerate(zip(attempt.job.steps, result[0], strict=True), 1):
            if ran is None:
                continue
            cell = {**attempt.cells[step.cell], "execution_count": count}
            cell["outputs"] = [_output(kind, text, count) for kind, text in ran.outputs]
            findings = self._settle_test(cell, ran) if step.test else []
            earlier = executed[step.cell][1]
            # A quiz's last answer stands, or it could be answered twice.
            is_quiz = any(isinstance(self._tasks.get(f["exercise"]), Quiz) for f in earlier)
            if not step.repeat or is_quiz or not (earlier and all(map(_passed, earlier))):
                executed[step.cell] = cell, findings
        return executed

    def _settle_test(self, cell: Cell, ran: Ran) -> list[Finding]:
        """Only verdicts made here count, whatever the student's process has displayed."""
        findings = [self._finding(name, record) for name, record in ran.records]
        if checked_ids(cell):
            kept = [out for out in cell["outputs"] if out["output_type"] != "display_data"]
            cell["outputs"] = [*map(_card, findings), *kept]
        if failed := [finding["exercise"] for finding in findings if not _passed(finding)]:
            error = error_output("CheckFailed", f"{', '.join(failed)} has not passed.")
            cell["outputs"].insert(len(findings) if checked_ids(cell) else 0, error)
        settle(cell)
        return findings

    def _finding(self, name: str, record: str) -> Finding:
        key = name, hashlib.sha256(record.encode(errors="replace")).digest()
        if key not in self._findings:
            verdict = self._verdict(name, record)
            card, is_quiz = verdict_card(verdict), isinstance(self._tasks.get(name), Quiz)
            self._findings[key] = Finding(
                exercise=verdict.exercise,
                status=verdict.status.value,
                mistake=verdict.mistake,
                what=verdict.what,
                text=card.text,
                html=card.draw(),
                course_answer=course_answer(name) if verdict.passed and not is_quiz else None,
            )
            if len(self._findings) > _REMEMBERED_VERDICTS:
                self._findings.popitem(last=False)
        self._findings.move_to_end(key)
        return self._findings[key]

    def _verdict(self, name: str, record: str) -> Verdict:
        task = self._tasks.get(name) or find_task(name, self._folder)
        seed = self._seeds.get(name, PUBLIC_SEED)
        return judge(task, Record.from_json(record), seed, hold_back=self.hold_back)


def _passed(finding: Finding) -> bool:
    return finding["status"] == Status.PASSED


def _card(finding: Finding) -> dict[str, Any]:
    data = {"text/plain": finding["text"], "text/html": finding["html"]}
    return {"output_type": "display_data", "data": data, "metadata": {}}


def _output(kind: str, text: str, count: int) -> dict[str, Any]:
    if kind == "error":
        return error_output("Error", text)
    if kind in ("stdout", "stderr"):
        return {"output_type": "stream", "name": kind, "text": text}
    is_image = kind == "png" and re.fullmatch(r"[A-Za-z0-9+/=\s]+", text)
    shown = {"data": {"image/png" if is_image else "text/plain": text or " "}, "metadata": {}}
    if kind == "result":
        return {"output_type": "execute_result", "execution_count": count, **shown}
    return {"output_type": "display_data", **shown}


def _is_for_feedback(cell: Cell) -> bool:
    return bool(grading(cell).get("grade") or grading(cell).get("task")) or (
        is_answer(cell) or cell["id"].startswith(OWN) or cell["id"].endswith("-example")
    )


def _work(cell: Cell) -> Work:
    texts, images = [], []
    for output in cell.get("outputs", ()):
        data = output.get("data", {})
        if "image/png" in data:
            images.append(data["image/png"])
        elif "text/html" not in data and output.get("ename") != "CheckFailed":  # not a verdict
            lines = output.get("traceback") or [output.get("text") or data.get("text/plain", "")]
            texts.append("\n".join(lines).rstrip("\n"))
    # A bare check says nothing that its verdict does not.
    bare = is_test(cell) and checked_ids(cell) and "\n" not in cell["source"].strip()
    source = "" if bare else cell["source"]
    return Work(name=name_of(cell), source=source, output="\n".join(texts), images=images)
