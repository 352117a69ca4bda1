"""Reads a lesson's source into the cells of its solution notebook."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jupytext

from grader.checking.exercise import Exercise
from grader.checking.quiz import Quiz
from grader.errors import UserError
from grader.exercises import Task, tasks_of
from grader.notebook_hooks import script_marker
from grader.notebooks import Cell, Notebook, joined

_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
_GUARDED_IMPORT = """\
try:
    import grader
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        "This lesson needs the course's package. Run `python run.py` in the course's folder, "
        "or run `%pip install COURSE` in a new cell, where COURSE is that folder or its git URL."
    ) from None

"""
# The tag that lets "Run All" carry on past an unsolved exercise.
_MAY_FAIL = "raises-exception"


def read_source(path: Path) -> Notebook:
    tasks = tasks_of(path.stem)
    numbers: Counter[str] = Counter()
    cells: list[Cell] = []
    for written in jupytext.read(path, fmt="py:percent").cells:
        name = written.metadata.get("title", "")
        if not re.fullmatch(r"[\w-]{1,54}", name, re.ASCII):
            raise UserError(f"{path}: this cell needs a name after '# %%':\n{written.source}")
        cells.extend(_expand(name, written, tasks, numbers))
    names = Counter(cell["id"] for cell in cells)
    if repeated := [name for name, times in names.items() if times > 1]:
        raise UserError(f"{path}: more than one cell is named {repeated[0]}.")
    for task in tasks.values():
        is_script = isinstance(task, Exercise) and task.script
        example = [] if isinstance(task, Quiz) or is_script else ["example"]
        for role in ("statement", "answer", *example, "check"):
            if f"{task.id}-{role}" not in names:
                raise UserError(f"{path}: there is no cell named {task.id}-{role}.")
    metadata = {"kernelspec": _KERNEL, "language_info": {"name": "python"}}
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def add_expected_outputs(notebook: Notebook, executed: Notebook) -> None:
    """End each statement with what its example printed when the solution ran."""
    printed = {
        cell["id"]: "".join(joined(output.get("text")) for output in cell.get("outputs", ()))
        for cell in executed["cells"]
    }
    for cell in notebook["cells"]:
        exercise, _, role = cell["id"].rpartition("-")
        if role == "statement" and cell["source"].startswith("### Exercise"):
            example = printed.get(f"{exercise}-example", printed.get(f"{exercise}-answer", ""))
            cell["source"] += f"\n\n**Expected output**\n\n```text\n{example.rstrip()}\n```"


def _cell(name: str, kind: str, source: str, tags: list[str], **grading: Any) -> Cell:
    metadata: dict[str, Any] = {"tags": tags} if tags else {}
    if grading:
        defaults = {"grade": False, "solution": False, "locked": False, "task": False}
        metadata["nbgrader"] = {"grade_id": name, "schema_version": 3, **defaults, **grading}
    cell = {"id": name, "cell_type": kind, "source": source, "metadata": metadata}
    return {**cell, "outputs": [], "execution_count": None} if kind == "code" else cell


def _check_cell(task_id: str, source: str, points: float) -> Cell:
    grading = {"grade_id": task_id, "grade": True, "locked": True, "points": points}
    return _cell(f"{task_id}-check", "code", source, [_MAY_FAIL], **grading)


def _expand(
    name: str, written: Any, tasks: dict[str, Task], numbers: Counter[str]
) -> Iterator[Cell]:
    task_id, _, role = name.rpartition("-")
    task = tasks.get(task_id)
    source, tags = written.source, list(written.metadata.get("tags", ()))
    if name == "setup":
        imports = re.sub(r"^import grader\n", "", source + "\n", flags=re.MULTILINE)
        yield _cell(name, "code", _GUARDED_IMPORT + imports.strip(), tags)
    elif role == "written":
        question, _, rubric = source.partition("### BEGIN SOLUTION")
        heading = "### Written question (optional)"
        yield _cell(f"{task_id}-statement", "markdown", f"{heading}\n\n{question.strip()}", [])
        grading = {"grade_id": task_id, "grade": True, "solution": True, "points": 0}
        rubric = rubric.replace("### END SOLUTION", "").strip()
        yield _cell(name, "markdown", rubric, [], **grading)
    elif isinstance(task, Quiz) and role == "quiz":
        numbers[role] += 1
        statement = f"### Question {numbers[role]} (1 point)\n\n{task.statement()}"
        answer = (
            f"{task.empty_answer()}\n### BEGIN SOLUTION\n{task.right_answer()}\n### END SOLUTION"
        )
        yield _cell(f"{task_id}-statement", "markdown", statement, [])
        yield _cell(f"{task_id}-answer", "code", answer, ["quiz"], solution=True)
        yield _check_cell(task_id, f'grader.check("{task_id}", {task_id})', 1)
    elif isinstance(task, Exercise) and role == "statement":
        numbers[role] += 1
        heading = f"### Exercise {numbers[role]}: `{task_id}` (2 points)"
        yield _cell(name, "markdown", f"{heading}\n\n{source}", tags)
    elif isinstance(task, Exercise) and role == "answer":
        if task.script and script_marker(task_id) not in source:
            raise UserError(f"The cell {name} must start with: {script_marker(task_id)}")
        yield _cell(name, "code", source, [*tags, _MAY_FAIL], solution=True)
    elif task and role == "example":
        yield _cell(name, "code", source, [*tags, _MAY_FAIL])
    elif task and role == "check":
        yield _check_cell(task_id, source, 2)
    else:
        yield _cell(name, written.cell_type, source, tags)
