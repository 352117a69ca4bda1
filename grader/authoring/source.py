"""Reads a lesson's source into the cells of its solution notebook."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Any

import jupytext

from grader.base.errors import UserError
from grader.base.notebooks import Cell, Notebook, joined
from grader.checking.exercise import Exercise
from grader.checking.quiz import Quiz
from grader.exercises import Task, tasks_of
from grader.student.kernel import script_marker

_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
_IMPORT = "import grader  # not found? Start with `python run.py`, or see the student's guide"
# The tag that lets "Run All" carry on past an unsolved exercise.
MAY_FAIL = "raises-exception"
DRAWING = "drawing"  # the tag of a cell whose code is folded away


class Role(StrEnum):
    """What a cell is for. It ends the cell's name, after the exercise's id."""

    STATEMENT = "statement"
    ANSWER = "answer"
    EXAMPLE = "example"
    CHECK = "check"
    QUIZ = "quiz"
    WRITTEN = "written"


def read_source(path: Path) -> Notebook:
    tasks = tasks_of(path.stem)
    try:
        cells = cells_from(path.read_text("utf-8-sig"), tasks, Counter())
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    names = Counter(cell["id"] for cell in cells)
    if repeated := [name for name, times in names.items() if times > 1]:
        raise UserError(f"{path}: more than one cell is named {repeated[0]}.")
    for task in tasks.values():
        example = [Role.EXAMPLE] if isinstance(task, Exercise) and not task.script else []
        for role in (Role.STATEMENT, Role.ANSWER, *example, Role.CHECK):
            if f"{task.id}-{role}" not in names:
                wanted = Role.QUIZ if isinstance(task, Quiz) else role
                raise UserError(f"{path}: there is no cell named {task.id}-{wanted}.")
    return notebook_of(cells)


def notebook_of(cells: list[Cell]) -> Notebook:
    metadata = {"kernelspec": _KERNEL, "language_info": {"name": "python"}}
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def cells_from(text: str, tasks: dict[str, Task], numbers: Counter[str]) -> list[Cell]:
    """`numbers` counts the exercises and quizzes that come before this text."""
    cells: list[Cell] = []
    for written in jupytext.reads(text, fmt="py:percent").cells:
        name = written.metadata.get("title", "")
        if not re.fullmatch(r"[\w-]{1,54}", name, re.ASCII):
            raise UserError(f"this cell needs a name after '# %%':\n{written.source}")
        cells.extend(_expand(name, written, tasks, numbers))
    return cells


def add_expected_outputs(notebook: Notebook, executed: Notebook) -> None:
    """End each statement with what its example printed when the solution ran."""
    printed = {
        cell["id"]: "".join(joined(output.get("text")) for output in cell.get("outputs", ()))
        for cell in executed["cells"]
    }
    for cell in notebook["cells"]:
        exercise, _, role = cell["id"].rpartition("-")
        if role == Role.STATEMENT and cell["source"].startswith("### Exercise"):
            example = printed.get(f"{exercise}-example", printed.get(f"{exercise}-answer", ""))
            cell["source"] += f"\n\n**Expected output**\n\n```text\n{example.rstrip()}\n```"


def new_cell(name: str, kind: str, source: str, tags: list[str], **grading: Any) -> Cell:
    metadata: dict[str, Any] = {"tags": tags} if tags else {}
    if DRAWING in tags:  # JupyterLab and VS Code read the first, and Colab the second
        metadata |= {"jupyter": {"source_hidden": True}, "cellView": "form"}
    if grading:
        defaults = {"grade": False, "solution": False, "locked": False, "task": False}
        metadata["nbgrader"] = {"grade_id": name, "schema_version": 3, **defaults, **grading}
    cell = {"id": name, "cell_type": kind, "source": source, "metadata": metadata}
    return {**cell, "outputs": [], "execution_count": None} if kind == "code" else cell


def check_cell(task_id: str, source: str, points: float) -> Cell:
    grading = {"grade_id": task_id, "grade": True, "locked": True, "points": points}
    return new_cell(f"{task_id}-check", "code", source, [MAY_FAIL], **grading)


def _expand(
    name: str, written: Any, tasks: dict[str, Task], numbers: Counter[str]
) -> Iterator[Cell]:
    task_id, _, role = name.rpartition("-")
    task = tasks.get(task_id)
    source, tags = written.source, list(written.metadata.get("tags", ()))
    if name == "setup":  # the one error that the package cannot explain shows this line
        source = re.sub(r"^import grader$", _IMPORT, source, flags=re.MULTILINE)
    if role == Role.WRITTEN:
        question, _, rubric = source.partition("### BEGIN SOLUTION")
        heading = "### Written question (optional)"
        yield new_cell(f"{task_id}-statement", "markdown", f"{heading}\n\n{question.strip()}", [])
        grading = {"grade_id": task_id, "grade": True, "solution": True, "points": 0}
        rubric = rubric.replace("### END SOLUTION", "").strip()
        yield new_cell(name, "markdown", rubric, [], **grading)
    elif isinstance(task, Quiz) and role == Role.QUIZ:
        numbers[role] += 1
        statement = f"### Question {numbers[role]} (1 point)\n\n{task.statement()}"
        answer = (
            f"{task.empty_answer()}\n### BEGIN SOLUTION\n{task.right_answer()}\n### END SOLUTION"
        )
        yield new_cell(f"{task_id}-statement", "markdown", statement, [])
        yield new_cell(f"{task_id}-answer", "code", answer, ["quiz"], solution=True)
        yield check_cell(task_id, f'grader.check("{task_id}", {task_id})', 1)
    elif isinstance(task, Exercise) and role == Role.STATEMENT:
        numbers[role] += 1
        heading = f"### Exercise {numbers[role]}: `{task_id}` (2 points)"
        yield new_cell(name, "markdown", f"{heading}\n\n{source}", tags)
    elif isinstance(task, Exercise) and role == Role.ANSWER:
        if task.script and script_marker(task_id) not in source:
            raise UserError(f"the cell {name} must start with: {script_marker(task_id)}")
        yield new_cell(name, "code", source, [*tags, MAY_FAIL], solution=True)
    elif task and role == Role.EXAMPLE:
        yield new_cell(name, "code", source, [*tags, MAY_FAIL])
    elif task and role == Role.CHECK:
        yield check_cell(task_id, source, 2)
    elif role in (Role.QUIZ, Role.CHECK):
        raise UserError(f"the cell {name} is for an exercise or quiz {task_id}, and there is none.")
    else:
        yield new_cell(name, written.cell_type, source, tags)
