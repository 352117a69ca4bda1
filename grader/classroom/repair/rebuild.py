"""Rebuilds a handed-in notebook: the student's own work, in the lesson's order, with its checks."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from grader.classroom.repair.cell_code import bound_names, unfenced
from grader.classroom.repair.matching import (
    CellMatching,
    answers,
    is_answer,
    is_unchanged,
    marker_of,
    name_of,
)
from grader.errors import UserError
from grader.notebooks import Cell, Notebook, grading, stamp_of

MOST_CELLS = 2000
OWN = "own-"  # begins the id of a cell that the student added
_ANSWERED_ELSEWHERE = "# This was left as a stub, and answered in another cell."


@dataclass
class Repaired:
    notebook: Notebook
    notes: list[str] = field(default_factory=list)


def match(starter: Notebook, handed_in: Notebook) -> CellMatching:
    """Raises UserError if the notebook is not this lesson."""
    if len(handed_in["cells"]) > MOST_CELLS:
        raise UserError(f"it has more than the limit of {MOST_CELLS} cells")
    matching = CellMatching(starter["cells"], handed_in["cells"])
    wanted, found = (stamp_of(notebook).get("lesson") for notebook in (starter, handed_in))
    graded = sum(1 for cell in starter["cells"] if grading(cell))
    if found not in (None, wanted) and matching.recognised < graded / 2:
        raise UserError(f"it is the notebook of another lesson, {str(found)[:60]}")
    if graded and not matching.recognised:
        raise UserError("it holds none of this lesson's exercises")
    return matching


def repair(starter: Notebook, handed_in: Notebook) -> Repaired:
    rebuilding = _Rebuilding(match(starter, handed_in))
    cells = rebuilding.cells()
    notes = [*_about_notebook(starter, handed_in), *rebuilding.notes()]
    return Repaired({**starter, "cells": cells, "nbformat": 4, "nbformat_minor": 5}, notes)


def _about_notebook(starter: Notebook, handed_in: Notebook) -> list[str]:
    notes = []
    version = stamp_of(handed_in).get("version")
    if version is None:
        notes.append("The notebook had lost its record of which version of the lesson it is.")
    elif version != stamp_of(starter).get("version"):
        notes.append(
            "The notebook is from another version of the lesson; today's checks were used."
        )
    kernels = [notebook["metadata"].get("kernelspec") for notebook in (starter, handed_in)]
    wanted, found = (kernel.get("name") if isinstance(kernel, dict) else None for kernel in kernels)
    if found not in (None, wanted):
        notes.append(f"The notebook named the kernel {str(found)[:60]!r}; the course's was used.")
    return notes


def _clean(kind: str, source: str, name: str, metadata: Any, holder: Cell) -> Cell:
    cell = {"id": name, "cell_type": kind, "source": source, "metadata": metadata}
    if kind == "code":
        return {**cell, "outputs": [], "execution_count": None}
    if isinstance(holder.get("attachments"), dict):
        cell["attachments"] = holder["attachments"]
    return cell


class _Rebuilding:
    def __init__(self, matching: CellMatching) -> None:
        self.matching = matching
        self.handed_in = matching.handed_in
        self.repairs: dict[str, list[str]] = defaultdict(list)

    def notes(self) -> list[str]:
        return [f"{what}: {', '.join(names)}." for what, names in self.repairs.items()]

    def cells(self) -> list[Cell]:
        # A cell that the student added stays after the lesson's cell that it followed.
        added: dict[int, list[Cell]] = defaultdict(list)
        latest, in_order = -1, True
        for position in range(len(self.handed_in)):
            if position not in self.matching.owners:
                added[latest].append(self._own(position))
            elif self.matching.copies[number := self.matching.owners[position]][0] == position:
                latest, in_order = number, in_order and number > latest
        cells = list(added[-1])
        for number, original in enumerate(self.matching.lesson):
            cells += [*self._in_place_of(number, original), *added[number]]
        if not in_order:
            self.repairs["Moved cells were put back"].append("in the lesson's order")
        self._set_stubs_aside(cells)
        return cells

    def _own(self, position: int, kind: str | None = None) -> Cell:
        cell = self.handed_in[position]
        kind = kind or ("code" if cell["cell_type"] == "code" else "markdown")
        return _clean(kind, self._text(cell, kind), f"{OWN}{position}", {}, cell)

    @staticmethod
    def _text(cell: Cell, kind: str) -> str:
        was_prose = kind == "code" and cell["cell_type"] != "code"
        return unfenced(cell["source"]) if was_prose else cell["source"]

    def _in_place_of(self, number: int, original: Cell) -> list[Cell]:
        def rebuilt(source: str, holder: Cell = original) -> Cell:
            cell_id = original.get("id", f"cell-{number}")
            return _clean(kind, source, cell_id, original["metadata"], holder)

        def note(what: str) -> None:
            self.repairs[what].append(name_of(original) or f"cell {number + 1}")

        kind, positions = original["cell_type"], self.matching.copies[number]
        if kind != "code" and not grading(original):
            return [rebuilt(original["source"])]
        if not positions:
            note("Missing cells were restored")
            return [rebuilt(original["source"])]
        found = [self.handed_in[position] for position in positions]
        if len(found) > 1:
            note("Copied cells were merged")
        if any(cell["cell_type"] != kind for cell in found):
            note("Cells of the wrong type were changed back")
        if any(
            grading(cell).get("grade_id") != grading(original).get("grade_id") for cell in found
        ):
            note("Cells that had lost their metadata were recognised")
        elif any(_settings(cell) != _settings(original) for cell in found):
            note("Changed cell settings were restored")
        texts = {p: self._text(self.handed_in[p], kind) for p in positions}
        changed = [p for p in positions if not is_unchanged(self.handed_in[p], original)]

        if is_answer(original):
            defining = [p for p in changed if answers(texts[p], original)]
            chosen = (defining or changed or positions)[-1]
            source = texts[chosen] if changed else original["source"]
            if (marker := marker_of(original)) and marker not in source:
                source = f"{source}\n{marker}"
            others = [self._own(p, kind) for p in changed if p != chosen]
            return [*others, rebuilt(source, self.handed_in[chosen])]
        if grading(original):
            if changed:
                note("Edited checks and read-only cells were restored")
            # Anything that the student defined in one is still their work.
            known = bound_names(original["source"])
            defining = [p for p in changed if kind == "code" and bound_names(texts[p]) - known]
            return [*(self._own(p, kind) for p in defining), rebuilt(original["source"])]
        (position,) = positions
        if changed and not bound_names(original["source"]) <= bound_names(texts[position]):
            note("Examples that no longer defined what later cells need were restored")
            return [rebuilt(original["source"]), self._own(position, kind)]
        return [rebuilt(texts[position])]

    def _set_stubs_aside(self, cells: list[Cell]) -> None:
        """An untouched stub must not overwrite an answer that was written somewhere else."""
        originals = {name_of(cell): cell for cell in self.matching.lesson}
        given = {cell["source"] for cell in self.matching.lesson}
        written = [cell for cell in cells if cell["source"] not in given]
        for cell in cells:
            stub = originals.get(name_of(cell))
            if not (stub and is_answer(stub) and cell["source"] == stub["source"]):
                continue
            if any(c["cell_type"] == "code" and answers(c["source"], stub) for c in written):
                cell["source"] = _ANSWERED_ELSEWHERE
                self.repairs["Answers were found outside their own cells"].append(name_of(stub))


def _settings(cell: Cell) -> tuple[object, ...]:
    marking = grading(cell)
    skipped = "skip-execution" in str(cell["metadata"].get("tags"))
    return skipped, *(bool(marking.get(key)) for key in ("grade", "solution", "locked"))
