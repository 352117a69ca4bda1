"""A lesson as it is marked: its starters, with the instructor's hidden tests put back."""

import hashlib
import re
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from grader.base.course import PRIVATE_EXERCISES
from grader.base.exams import Exam, exam_in
from grader.base.notebooks import (
    HOLD_BACK,
    Cell,
    Notebook,
    grading,
    is_graded,
    is_manual,
    name_of,
    stamp_of,
)
from grader.classroom.private_files import LessonText, PrivateFiles

SHIP = "ship"  # in a solution's stamp: the files that the instructor has named for release
FILES = "files"  # in a released starter's stamp: those files, each with its digest
_IMPORTS_GRADER = re.compile(r"^\s*(from grader\b|import (\w+, *)*grader\b)", re.MULTILINE)


@dataclass(frozen=True)
class Part:
    """One of a lesson's notebooks."""

    name: str
    starter: Notebook
    # By grade id, for each cell that has hidden parts: the whole source, and its checksum.
    hidden: dict[str, tuple[str, str]] = field(default_factory=dict)
    model_answers: dict[str, str] = field(default_factory=dict)  # by grade id

    @property
    def cells(self) -> list[Cell]:
        return self.starter["cells"]

    @cached_property
    def given(self) -> frozenset[str]:
        return frozenset(cell["source"] for cell in self.cells)

    @cached_property
    def originals(self) -> dict[str, Cell]:
        """nbgrader's cells, by grade id."""
        return {name_of(cell): cell for cell in self.cells if grading(cell).get("grade_id")}

    def key(self, cell: Cell) -> str:
        """Names the cell among all the lesson's notebooks."""
        return f"{self.name}/{name_of(cell)}"

    def whole(self, cell: Cell) -> Cell:
        if not grading(cell) or name_of(cell) not in self.hidden:
            return cell
        source, checksum = self.hidden[name_of(cell)]
        metadata = {**cell["metadata"], "nbgrader": {**grading(cell), "checksum": checksum}}
        return {**cell, "source": source, "metadata": metadata}

    def solved(self) -> Notebook:
        answers = self.model_answers
        cells = [{**c, "source": answers.get(name_of(c), c["source"])} for c in self.cells]
        return {**self.starter, "cells": cells}


@dataclass(frozen=True)
class Template:
    lesson: str
    parts: list[Part]
    files: dict[str, bytes] = field(default_factory=dict)  # those that go beside the notebooks
    is_course_lesson: bool = True  # as opposed to other nbgrader homework
    unreleased: list[str] = field(default_factory=list)  # files that only hidden tests may meet
    # The next four are nbgrader's settings.
    students_files: list[str] = field(default_factory=list)  # Autograde.exclude_overwriting
    ignored: list[str] = field(default_factory=list)
    harmless_stderr: str = ""
    skip_tag: str = ""
    private_is_out: bool = False  # students have the private exercises as they were written
    recording: str = ""  # what a release gives them instead

    @property
    def cells(self) -> list[Cell]:
        return [cell for part in self.parts for cell in part.cells]

    @property
    def points(self) -> float:
        return sum(float(grading(cell)["points"]) for cell in self.cells if is_graded(cell))

    @property
    def manual_points(self) -> float:
        return sum(float(grading(cell)["points"]) for cell in self.cells if is_manual(cell))

    @cached_property
    def exam(self) -> Exam | None:
        return exam_in(self.cells)

    @property
    def holds_back(self) -> bool:
        return bool(self.exam) or any(HOLD_BACK in cell["source"] for cell in self.cells)

    @property
    def modules(self) -> list[str]:
        """What the lesson's own cells and answers import."""
        cells = (cell for part in self.parts for cell in part.solved()["cells"])
        code = "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
        code = code.replace("%matplotlib", "import matplotlib.pyplot #")
        if "key_padding_mask" in code:  # torch's attention then imports this, and sympy with it
            code += "\nimport torch.fx.experimental.symbolic_shapes"
        return sorted(set(re.findall(r"^\s*(?:import|from) (\w[\w.]*)", code, re.MULTILINE)))

    @cached_property
    def private(self) -> PrivateFiles:
        code = "\n".join(cell["source"] for cell in self.cells if cell["cell_type"] == "code")
        answers = (answer for part in self.parts for answer in part.model_answers.values())
        whole = (part.whole(cell)["source"] for part in self.parts for cell in part.cells)
        solved = "\n".join((code, *answers))
        text = LessonText(code, solved, "\n".join((solved, *whole)))
        files = self.files if self.is_course_lesson else {}
        return PrivateFiles.among(files, self.unreleased, text)

    def beside(self, handed_in: dict[str, bytes], *, hidden: bool = True) -> dict[str, bytes]:
        """The files that a student's notebook runs among. The lesson's replace the student's."""
        left_out = {*self.students_files, *(() if hidden else self.unreleased)}
        left_out |= set(self.private.withheld)
        return handed_in | {n: content for n, content in self.files.items() if n not in left_out}


def uses_checks(notebooks: list[Notebook], folder: Path) -> bool:
    """Other homework may import a `grader` of its own."""
    if any((folder / name).exists() for name in ("grader", "grader.py")):
        return False
    cells = (cell for notebook in notebooks for cell in notebook["cells"])
    return any(c["cell_type"] == "code" and _IMPORTS_GRADER.search(c["source"]) for c in cells)


def named_files(notebooks: list[Notebook]) -> set[str]:
    return {PRIVATE_EXERCISES, *(n for book in notebooks for n in stamp_of(book).get(SHIP, ()))}


def is_ignored(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(part, pattern) for part in name.split("/") for pattern in patterns)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
