"""A student's own trial of the marking: of the file alone, as it will be handed in."""

from dataclasses import dataclass, field
from pathlib import Path

from grader.base.course import STARTERS, lessons_in, notebook_in
from grader.base.errors import UserError
from grader.base.exams import Exam
from grader.base.notebooks import Notebook, grading, name_of, read_limited, read_notebook, stamp_of
from grader.classroom.intake.submission import Submission, is_notebook
from grader.classroom.marking.marker import Marked, Marker
from grader.classroom.private_files import private_among
from grader.classroom.repair.matching import CellMatching
from grader.classroom.running.runner import JobRunner
from grader.classroom.template import FILES, Part, Template, digest_of, uses_checks
from grader.student.workspace import RELEASED_STARTER

_PUBLIC_SEED = 0


@dataclass
class Rehearsal:
    alone: Marked
    edited: list[str]  # the lesson's files, which grading will put back as they were
    exam: Exam | None
    own_files: list[str] = field(default_factory=list)
    with_own_files: Marked | None = None


def rehearse(path: Path, runner: JobRunner) -> Rehearsal:
    notebook = read_notebook(path)
    starter = _starter_for(path, notebook)
    lesson = Path(str(stamp_of(starter).get("lesson", path.stem))).name
    # The notebook may lie among anything, such as the student's downloads.
    in_own_folder = path.resolve().parent.name == lesson
    modules = (p for p in path.parent.glob("*.py") if p.is_file())
    beside = {module.name: module.read_bytes() for module in modules}
    beside |= Submission.read(path.parent).extras() if in_own_folder else {}
    listed = stamp_of(starter).get(FILES)
    if listed is None:  # the course's own starter, or a release that did not list its files
        is_release = path.with_name(RELEASED_STARTER).is_file()
        data = (name for name in beside if is_release and not name.endswith(".py"))
        listed = dict.fromkeys([*private_among(beside), *data], "")
    given = {name: beside.pop(name) for name in listed if name in beside}
    is_lesson = uses_checks([starter], path.parent)
    parts = [Part(lesson, starter)]
    template = Template(lesson, parts, given, is_course_lesson=is_lesson, private_is_out=True)
    marker = Marker(template, runner, lambda _: _PUBLIC_SEED, hold_back=template.holds_back)

    name = path.name if is_notebook(path.name) else f"{lesson}.ipynb"
    alone = {name: read_limited(path)}
    try:
        found = (n for n, data in given.items() if listed[n] not in ("", digest_of(data)))
        rehearsal = Rehearsal(marker.mark(Submission(alone)), list(found), template.exam)
        if beside and any(m["score"] not in (None, m["points"]) for m in rehearsal.alone.marks):
            rehearsal.own_files = sorted(beside)
            rehearsal.with_own_files = marker.mark(Submission(alone | beside))
    except UserError as error:
        raise UserError(
            f"{path} cannot be marked: {str(error).removeprefix(f'{name}: ')}."
        ) from None
    return rehearsal


def _starter_for(path: Path, notebook: Notebook) -> Notebook:
    """The instructor's release if it is at hand, else the course's, else the notebook's own."""
    stamp = stamp_of(notebook)
    if (released := path.with_name(RELEASED_STARTER)).is_file():
        return read_notebook(released)
    starters = [read_notebook(notebook_in(STARTERS, lesson)) for lesson in lessons_in(STARTERS)]
    if not stamp:
        return max(starters, key=lambda s: CellMatching(s["cells"], notebook["cells"]).recognised)
    if same := [
        s for s in starters if stamp_of(s).items() <= stamp.items() and not stamp.get(FILES)
    ]:
        return same[0]
    # Of a copied cell, the lesson has only one.
    cells = {name_of(c) if grading(c) else n: c for n, c in enumerate(notebook["cells"])}
    return {**notebook, "cells": list(cells.values())}
