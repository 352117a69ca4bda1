"""Brings a notebook up to a newer version of its lesson, and keeps all that its owner has done."""

from collections import defaultdict
from dataclasses import dataclass, field

from grader.base.notebooks import (
    STAMP,
    Cell,
    Notebook,
    cell_digest,
    grading,
    is_answer,
    stamp_of,
)
from grader.student.versions import Digests, digests_as_given, is_as_given


@dataclass
class Update:
    notebook: Notebook
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # edits, in cells that the lesson did not change
    beside: list[str] = field(default_factory=list)  # edits, where the lesson changed too

    def lines(self) -> list[str]:
        counts = {"new": self.added, "changed": self.changed, "removed": self.removed}
        summary = ", ".join(f"{len(names)} {word}" for word, names in counts.items() if names)
        told = {
            "Kept as you had them": self.kept,
            "Changed by the lesson too, so yours is now just below the new one": self.beside,
        }
        lists = [f"{what}: {', '.join(names)}." for what, names in told.items() if names]
        return [f"Cells: {summary}." if summary else "No cell needed changing.", *lists]


def is_behind(notebook: Notebook, newest: Notebook) -> bool:
    return stamp_of(notebook).get("version") != stamp_of(newest).get("version")


def updated(notebook: Notebook, newest: Notebook, lesson: str) -> Update:
    digests = digests_as_given(notebook, lesson)
    named = _by_lesson_id(notebook["cells"], newest, digests)
    new_ids = {cell["id"] for cell in newest["cells"]}
    stamp = {**stamp_of(notebook), **stamp_of(newest)}
    update = Update({**newest, "metadata": {**notebook["metadata"], STAMP: stamp}, "cells": []})

    # Whatever has no place in the new lesson stays after the cell that it followed.
    mine: dict[str, Cell] = {}
    following: dict[str, list[Cell]] = defaultdict(list)
    above = ""
    for name, cell in named:
        if name in new_ids and name not in mine:
            mine[above := name] = cell
        elif name in digests and name not in new_ids and is_as_given(cell, digests, name):
            update.removed.append(name)
        else:
            following[above].append(cell)

    cells = list(following[""])
    for new in newest["cells"]:
        cells += [*_merged(new, mine.get(new["id"]), digests, update), *following[new["id"]]]
    update.notebook["cells"] = _with_unique_ids(cells)
    return update


def _by_lesson_id(cells: list[Cell], newest: Notebook, digests: Digests) -> list[tuple[str, Cell]]:
    """Some editors replace cells' ids, so grade ids and unchanged text are recognised too."""
    ids = {*digests, *(cell["id"] for cell in newest["cells"])}
    by_grade = {
        grading(cell).get("grade_id"): cell["id"] for cell in newest["cells"] if grading(cell)
    }
    by_text = {digest: name for name, found in digests.items() for digest in str(found).split()}
    taken = {str(cell.get("id")) for cell in cells}

    def name_of(cell: Cell) -> str:
        if (own := str(cell.get("id"))) in ids:
            return own
        found = by_grade.get(str(grading(cell).get("grade_id"))) or by_text.get(cell_digest(cell))
        return "" if found is None or found in taken else found

    return [(name_of(cell), cell) for cell in cells]


def _merged(new: Cell, old: Cell | None, digests: Digests, update: Update) -> list[Cell]:
    name = new["id"]
    if old is None:
        is_wanted = name not in digests  # or else it was deleted, which is an edit too
        update.added += [name] * is_wanted
        return [new] * is_wanted
    metadata = {**new["metadata"], **old["metadata"]}
    if cell_digest(old) == cell_digest(new):
        return [{**old, "id": name, "metadata": metadata}]
    if is_as_given(old, digests, name):
        update.changed.append(name)
        points = {key: value for key, value in grading(old).items() if key == "points"}
        marking = {"nbgrader": grading(new) | points} if grading(new) else {}
        return [{**new, "metadata": new["metadata"] | marking}]
    if grading(new) or is_as_given(new, digests, name):
        update.kept += [] if is_answer(new) else [name]
        return [{**old, "id": name, "metadata": metadata}]
    update.beside.append(name)
    return [new, {**old, "id": f"{name[:50]}-yours"}]


def _with_unique_ids(cells: list[Cell]) -> list[Cell]:
    seen: set[str] = set()
    unique = []
    for number, cell in enumerate(cells):
        name = cell.get("id")
        name = (
            name
            if isinstance(name, str) and name not in seen
            else f"kept-{number}-{cell_digest(cell)}"
        )
        seen.add(name)
        unique.append({**cell, "id": name})
    return unique
