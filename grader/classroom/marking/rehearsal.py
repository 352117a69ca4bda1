"""A student's own trial of the marking, on the public cases."""

from pathlib import Path

from grader.checking.cases import PUBLIC_SEED
from grader.classroom.intake.submission import Submission
from grader.classroom.marking.marker import Marked, Marker
from grader.classroom.repair.matching import CellMatching, name_of
from grader.classroom.repair.rebuild import repair
from grader.classroom.running.runner import JobRunner
from grader.classroom.template import Template
from grader.course import STARTERS, lessons_in, notebook_in
from grader.errors import UserError
from grader.notebooks import Notebook, grading, read_notebook, stamp_of
from grader.workspace import RELEASED_STARTER


def rehearse(path: Path, runner: JobRunner) -> Marked:
    notebook = read_notebook(path)
    try:
        starter = _starter_for(path, notebook)
        repaired = repair(starter, notebook)
    except UserError as error:
        raise UserError(f"{path} cannot be marked: {error}.") from None
    lesson = str(stamp_of(starter).get("lesson", path.stem))
    # The notebook may lie among anything, such as the student's downloads.
    in_own_folder = path.resolve().parent.name == lesson
    beside = (p for p in path.parent.glob("*.py") if p.is_file())
    files = (
        Submission.read(path.parent).extras()
        if in_own_folder
        else {p.name: p.read_bytes() for p in beside}
    )
    template = Template(Path(lesson).name, starter, files)
    marker = Marker(template, runner, lambda _: PUBLIC_SEED, hold_back=template.holds_back)
    return marker.mark(repaired, {})


def _starter_for(path: Path, notebook: Notebook) -> Notebook:
    """The instructor's release if it is at hand, else the course's, else the notebook's own."""
    stamp = stamp_of(notebook)
    if (released := path.with_name(RELEASED_STARTER)).is_file():
        return read_notebook(released)
    starters = [read_notebook(notebook_in(STARTERS, lesson)) for lesson in lessons_in(STARTERS)]
    if not stamp:
        return max(starters, key=lambda s: CellMatching(s["cells"], notebook["cells"]).recognised)
    if same := [starter for starter in starters if stamp_of(starter) == stamp]:
        return same[0]
    # Of a copied cell, the lesson has only one.
    cells = {name_of(c) if grading(c) else n: c for n, c in enumerate(notebook["cells"])}
    return {**notebook, "cells": list(cells.values())}
