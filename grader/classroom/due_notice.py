"""The cell in which a starter gives its due date.

Marking never sees it, so a date that is set or moved makes no one's notebook another version.
"""

import json
import re
from dataclasses import replace

from grader.base.errors import UserError
from grader.base.files import write_whole
from grader.base.notebooks import (
    STAMP,
    Cell,
    Notebook,
    cell_digest,
    digest,
    notebook_text,
    parse_notebook,
    read_notebook,
    stamp_of,
)
from grader.classroom.folder import Course
from grader.classroom.intake.submission import Submission
from grader.classroom.records.clock import Zone
from grader.classroom.records.term import Term
from grader.classroom.template import Template

_ID, _UNDATED = "due-date", "undated_version"
_OPENING = "**Due:** "
_NOTICE = re.compile(rf"{re.escape(_OPENING)}\w+ \d+ \w+ \d{{4}}, [\d:]+ [^\n]*UTC[\d:+)-]*\.\s*")


def _is_notice(cell: Cell) -> bool:
    return bool(_NOTICE.fullmatch(cell["source"]))


def undated(notebook: Notebook) -> Notebook:
    cells = [cell for cell in notebook["cells"] if not _is_notice(cell)]
    if _UNDATED not in (stamp := dict(stamp_of(notebook))):
        return {**notebook, "cells": cells}
    stamp["version"] = stamp.pop(_UNDATED)
    if isinstance(stamp.get("cells"), dict):
        stamp["cells"] = {name: value for name, value in stamp["cells"].items() if name != _ID}
    return {**notebook, "cells": cells, "metadata": {**notebook["metadata"], STAMP: stamp}}


def _dated(starter: Notebook, due: str) -> Notebook:
    starter = undated(starter)
    if not due:
        return starter
    notice: Cell = {"cell_type": "markdown", "metadata": {}, "source": f"{_OPENING}{due}."}
    notice |= {"id": _ID} if starter.get("nbformat_minor", 0) >= 5 else {}
    cells = list(starter["cells"])
    cells.insert(int(any(cell["cell_type"] == "markdown" for cell in cells[:1])), notice)
    dated, stamp = {**starter, "cells": cells}, stamp_of(starter)
    if stamp.get("version") == digest(starter):  # it must still be known to hold no one's work
        given = {**stamp.get("cells", {}), _ID: cell_digest(notice)}
        stamp = {**stamp, _UNDATED: stamp["version"], "version": digest(dated), "cells": given}
        dated["metadata"] = {**starter["metadata"], STAMP: stamp}
    return dated


def due_date_of(course: Course, lesson: str) -> str:
    """The class's, in words. Empty if there is none."""
    with course.gradebook() as book:
        due = next((found.duedate for found in book.assignments if found.name == lesson), None)
    return Zone(Term.load(course.records).zones.get(lesson, "UTC")).shown(due) if due else ""


def with_due_date(course: Course, template: Template) -> Template:
    due = due_date_of(course, template.lesson)
    return replace(
        template, parts=[replace(p, starter=_dated(p.starter, due)) for p in template.parts]
    )


def redate_starters(course: Course, lesson: str, notebooks: list[str]) -> list[str]:
    """Those that have been released, and no other change with it. Returns their paths."""
    due, changed = due_date_of(course, lesson), []
    for path in (course.starter(lesson) / f"{name}.ipynb" for name in notebooks):
        if path.is_file() and (dated := _dated(before := read_notebook(path), due)) != before:
            write_whole(path, notebook_text(dated))
            changed.append(course.shown(path))
    return changed


def undated_template(template: Template) -> Template:
    return replace(template, parts=[replace(p, starter=undated(p.starter)) for p in template.parts])


def undated_submission(submission: Submission) -> Submission:
    files = dict(submission.files)
    for name in submission.notebooks():
        if _OPENING.encode() in files[name] or _UNDATED.encode() in files[name]:
            try:
                files[name] = json.dumps(undated(parse_notebook(files[name]))).encode()
            except UserError:
                continue  # marking says what is wrong with it
    return replace(submission, files=files)
