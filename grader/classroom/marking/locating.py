"""Finds the fault in an answer whose mistake has a name, by the run that explains all others."""

import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from grader.base.errors import UserError
from grader.base.notebooks import is_test
from grader.classroom.due_notice import undated_submission
from grader.classroom.folder import seed_for
from grader.classroom.intake.submission import Submission
from grader.classroom.marking.marker import Marker
from grader.classroom.marking.outcomes import Judged, RanCell
from grader.classroom.marking.settings import confinement_for, limits_for
from grader.classroom.records.decisions import load_decisions
from grader.classroom.records.results import key_of
from grader.classroom.release.generate import load_template
from grader.classroom.repair.choice import candidates
from grader.classroom.reports.examples import Answer, Quoted
from grader.classroom.running import sandbox
from grader.classroom.running.launchers import Launcher, new_launcher
from grader.classroom.running.runner import JobRunner
from grader.classroom.source import Source

_LONGEST_LINE = 400


class Locator(ExitStack):
    """It starts nothing until it is first asked, and runs nothing where there is no sandbox."""

    def __init__(self) -> None:
        super().__init__()
        self.obstacle = ""  # to running anything
        self._launcher: Launcher | None = None
        self._marker: Marker | None = None

    def locate(self, source: Source, answer: Answer) -> list[Quoted] | None:
        try:
            marker = self._marker_for(source)
        except UserError as error:
            self.obstacle = str(error).removesuffix(".")
            return None
        try:
            return _quoted(_explanation(source, marker, answer))
        except UserError:
            return []

    def _marker_for(self, source: Source) -> Marker:
        course = source.course
        if not self._launcher:
            if obstacle := self.obstacle or sandbox.obstacle(course.root, Path.home()):
                raise UserError(obstacle)
            self._launcher = self.enter_context(new_launcher())
        if not self._marker or self._marker.template.lesson != source.lesson:
            self._launcher.start_afresh(has_checks=True)
            confinement = confinement_for(course, sandbox=True)
            runner = JobRunner(self._launcher, confinement, limits_for(course))
            self._marker = Marker(load_template(source), runner, partial(seed_for, course.secret()))
        return self._marker


def _explanation(source: Source, marker: Marker, answer: Answer) -> str:
    course, student = source.course, answer.student
    sent = Submission.read(course.submitted(student, source.lesson))
    chosen = load_decisions(course.records, source.lesson, student).files.get(sent.fingerprint, [])
    found = candidates(undated_submission(sent), marker.template, chosen).found
    notebooks = {name: options[0].cells for name, options in found.items() if options}
    mark = next(m for m in answer.marking["marks"] if key_of(m) == answer.test)
    finding = next(f for f in mark["findings"] if f["exercise"] == answer.exercise)
    # Any case will do to start from, since a cure has to pass them all.
    wanted = Judged(finding, is_quiz=False, is_typed=False, error="", record="wanted", case=0)
    (part,) = (part for part in marker.template.parts if part.name == mark["notebook"])
    cells = [
        RanCell(cell, [wanted] if is_test(cell) and part.key(cell) == answer.test else [])
        for cell in notebooks[part.name]
    ]
    job = next(marker.passes.explain({part.name: cells}, notebooks, sent.extras()), None)
    steps = marker.runner.run(job).steps if job else ()
    return dict(pair for ran in steps if ran for pair in ran.records).get(answer.exercise, "")


def _quoted(explanation: str) -> list[Quoted]:
    """The explanation is the word of the student's process, and may be anything."""
    try:
        quoted = []
        for block in json.loads(explanation)["blocks"]:
            margin = min(len(x["code"]) - len(x["code"].lstrip()) for x in block["lines"])
            for line in block["lines"]:
                code = str(line["code"])[margin:][:_LONGEST_LINE]
                start, end = (
                    min(max(int(n) - margin, 0), len(code)) for n in line["underline"] or (0, 0)
                )
                underline = [start, end] if start < end else []
                quoted.append(Quoted(code=code, underline=underline, note=str(line["note"])))
        return quoted
    except Exception:
        return []
