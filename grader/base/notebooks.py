"""Reading and writing notebooks, and what the course's cells and stamps mean."""

import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from grader.base.course import SOLUTIONS, lessons_in, notebook_in
from grader.base.errors import UserError
from grader.base.files import unused_name, write_whole

# Notebooks stay plain JSON here: nbformat takes a second to import, and refuses damaged ones.
Cell = dict[str, Any]
Notebook = dict[str, Any]

STAMP = "mindthepad"
HOLD_BACK = "grader.hold_back()"  # a line that a release for credit adds to the first code cell
_PLAIN_CHECK = re.compile(r"""^(?:grader\.)?check\(\s*["']([\w-]+)["']""", re.MULTILINE)
MOST_NOTEBOOK_BYTES = 50_000_000


def parse_notebook(content: bytes) -> Notebook:
    """Every cell comes back with a type, a source as one string, and metadata."""
    _require_within_limit(len(content))
    if not content or content.isspace():
        raise UserError("it is empty")
    try:
        notebook = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UserError(f"it is not a notebook, or it was cut short ({error})") from None
    cells = notebook.get("cells") if isinstance(notebook, dict) else None
    if not isinstance(cells, list) or not all(isinstance(cell, dict) for cell in cells):
        raise UserError("it is JSON, but not a Jupyter notebook of format 4")
    for holder in (notebook, *cells):
        if not isinstance(holder.get("metadata"), dict):
            holder["metadata"] = {}
    for cell in cells:
        cell["cell_type"] = str(cell.get("cell_type", "code"))
        # JSON can hold half of an emoji, which no UTF-8 file or checksum can.
        cell["source"] = joined(cell.get("source")).encode(errors="replace").decode()
    return notebook


def read_notebook(path: Path) -> Notebook:
    try:
        return parse_notebook(read_limited(path))
    except UserError as error:
        raise UserError(f"{path} cannot be read: {error}.") from None


def read_limited(path: Path) -> bytes:
    if not path.is_file():
        raise UserError("there is no such file")
    _require_within_limit(path.stat().st_size)
    return path.read_bytes()


def _require_within_limit(size: int) -> None:
    if size > MOST_NOTEBOOK_BYTES:
        raise UserError(f"it is larger than the limit of {MOST_NOTEBOOK_BYTES // 10**6} MB")


def notebook_text(notebook: Notebook) -> str:
    """As Jupyter saves it, with a line of source on each line of the file."""
    cells = [{**cell, "source": cell["source"].splitlines(True)} for cell in notebook["cells"]]
    text = json.dumps({**notebook, "cells": cells}, indent=1, sort_keys=True, ensure_ascii=False)
    return text + "\n"


def joined(text: Any) -> str:
    """Notebooks store text whole or as a list of lines."""
    return "".join(map(str, text)) if isinstance(text, list) else str(text or "")


def grading(cell: Cell) -> dict[str, Any]:
    """A cell's nbgrader metadata."""
    found = cell["metadata"].get("nbgrader")
    return found if isinstance(found, dict) else {}


def tags(cell: Cell) -> list[str]:
    found = cell["metadata"].get("tags")
    return found if isinstance(found, list) else []


def name_of(cell: Cell) -> str:
    return str(grading(cell).get("grade_id") or cell.get("id") or "")


def is_answer(cell: Cell) -> bool:
    return bool(grading(cell).get("solution"))


def is_example(cell: Cell) -> bool:
    """It only prints an answer's result."""
    return str(cell.get("id")).endswith("-example")


def is_graded(cell: Cell) -> bool:
    """It carries points."""
    return bool(grading(cell).get("grade") or grading(cell).get("task"))


def is_test(cell: Cell) -> bool:
    """Marked by running it."""
    return bool(grading(cell).get("grade")) and not is_answer(cell) and cell["cell_type"] == "code"


def is_manual(cell: Cell) -> bool:
    """Marked by a person."""
    return is_graded(cell) and not is_test(cell)


def checked_ids(cell: Cell) -> list[str]:
    """The exercises whose checks the cell plainly calls. Marking runs the cell to find them all."""
    return _PLAIN_CHECK.findall(cell["source"])


def shows_pass(cell: Cell, exercise_id: str, signs: str = "✓") -> bool:
    """Whether the cell's saved output holds a verdict on that exercise with one of the signs."""
    saved = cell.get("outputs")
    outputs = (out for out in saved if isinstance(out, dict)) if isinstance(saved, list) else ()
    shown = (out.get("data") for out in outputs)
    texts = (joined(data.get("text/plain")) for data in shown if isinstance(data, dict))
    return any(text.startswith(f"{sign} {exercise_id}:") for text in texts for sign in signs)


def digest(notebook: Notebook) -> str:
    content = [(c["cell_type"], c["source"], c.get("outputs", [])) for c in notebook["cells"]]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def cell_digest(cell: Cell) -> str:
    return hashlib.sha256(" ".join(cell["source"].split()).encode()).hexdigest()[:8]


def stamp(notebook: Notebook, lesson: str) -> None:
    cells = {cell["id"]: cell_digest(cell) for cell in notebook["cells"] if "id" in cell}
    notebook["metadata"][STAMP] = {"lesson": lesson, "version": digest(notebook), "cells": cells}


def stamp_of(notebook: Notebook) -> dict[str, Any]:
    found = notebook["metadata"].get(STAMP)
    return found if isinstance(found, dict) else {}


def is_untouched(path: Path) -> bool:
    """Whether the file is still as it was generated, and so holds no one's work."""
    try:
        notebook = read_notebook(path)
    except UserError:
        return False
    return stamp_of(notebook).get("version") == digest(notebook)


def replace_generated(path: Path, notebook: Notebook, keep_in: Path) -> Path | None:
    """Write a generated notebook. If someone has worked in the old one, return where it went."""
    kept = None
    if path.exists() and not is_untouched(path):
        kept = unused_name(keep_in, path)
        write_whole(kept, path.read_bytes())
    write_whole(path, notebook_text(notebook))
    return kept


def _lesson_with(exercise_id: str) -> list[Cell]:
    """The cells of the course's solution that holds this exercise, if one does."""
    notebooks = (read_notebook(notebook_in(SOLUTIONS, name)) for name in lessons_in(SOLUTIONS))
    lessons = (notebook["cells"] for notebook in notebooks)
    wanted = f"{exercise_id}-answer"
    return next((cells for cells in lessons if any(c.get("id") == wanted for c in cells)), [])


@cache
def demonstrations(exercise_id: str) -> frozenset[str]:
    """The cells that come with the exercise's lesson, and so are nobody's answer."""
    return frozenset(c["source"].strip() for c in _lesson_with(exercise_id) if not is_answer(c))


@cache
def course_answer(exercise_id: str) -> str | None:
    """The published solution. An instructor's own exercise has none."""
    for cell in _lesson_with(exercise_id):
        if cell.get("id") == f"{exercise_id}-answer":
            # A quiz's cell starts with the empty answer that students get.
            start = cell["source"].find("### BEGIN") if "quiz" in tags(cell) else 0
            return re.sub(r" *### (BEGIN|END) SOLUTION\n?", "", cell["source"][start:]).rstrip()
    return None
