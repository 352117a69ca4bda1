"""Rebuilds a handed-in notebook: the student's own work, in the lesson's order, with its checks."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from grader.base.cell_code import bound_names, is_still_stub, statements, unfenced
from grader.base.errors import UserError
from grader.base.notebooks import Cell, Notebook, grading, is_answer, name_of, stamp_of, tags
from grader.classroom.repair.matching import CellMatching, answers, is_unchanged, marker_of
from grader.classroom.template import Part

MOST_CELLS = 2000
OWN = "own-"  # begins the id of a cell that the student added
_ANSWERED_ELSEWHERE = "# This was left as a stub, and answered in another cell."


@dataclass
class Repaired:
    part: Part
    cells: list[Cell]
    file: str = ""  # the student's name for it
    notes: list[str] = field(default_factory=list)
    saved: list[Cell] = field(default_factory=list)  # as handed in, with the student's outputs


def likeness(part: Part, notebook: Notebook) -> int:
    """How many of its cells, and of its grade ids, are that notebook's."""
    cells = notebook["cells"][:MOST_CELLS]
    same_text = {cell["source"] for cell in cells} & part.given
    return len(same_text - {""}) + len(set(map(name_of, cells)) & part.originals.keys())


def repair(part: Part, handed_in: Notebook, file: str = "", *, in_place: bool = False) -> Repaired:
    """Raises UserError if the notebook is not this one.

    `in_place` mends only nbgrader's own cells, and keeps the rest as the student has them.
    """
    if len(handed_in["cells"]) > MOST_CELLS:
        raise UserError(f"it has more than the limit of {MOST_CELLS} cells")
    matching = CellMatching(part.cells, handed_in["cells"])
    wanted, found = stamp_of(part.starter), stamp_of(handed_in)
    graded = sum(1 for cell in part.cells if grading(cell))
    if found.get("lesson") not in (None, wanted.get("lesson")) and matching.recognised < graded / 2:
        raise UserError(f"it is the notebook of another lesson, {str(found['lesson'])[:60]}")
    if graded and not matching.recognised:
        raise UserError("it holds none of this lesson's exercises")
    rebuilding = _Rebuilding(matching, same_version=wanted.get("version") == found.get("version"))
    cells = rebuilding.in_students_order() if in_place else rebuilding.in_lessons_order()
    notes = [*_about_notebook(part.starter, handed_in), *rebuilding.notes()]
    return Repaired(part, cells, file, notes, handed_in["cells"])


def _about_notebook(starter: Notebook, handed_in: Notebook) -> list[str]:
    notes = []
    version = stamp_of(handed_in).get("version")
    if version is None and "version" in stamp_of(starter):
        notes.append("The notebook had lost its record of which version of the lesson it is.")
    elif version != stamp_of(starter).get("version"):
        notes.append(
            "The notebook is from another version of the lesson; today's checks were used."
        )
    kernels = [notebook["metadata"].get("kernelspec") for notebook in (starter, handed_in)]
    wanted, found = (kernel.get("name") if isinstance(kernel, dict) else None for kernel in kernels)
    if wanted and found not in (None, wanted):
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
    def __init__(self, matching: CellMatching, *, same_version: bool) -> None:
        self.matching, self.same_version = matching, same_version
        self.handed_in = matching.handed_in
        self.repairs: dict[str, list[str]] = defaultdict(list)

    def notes(self) -> list[str]:
        return [f"{what}: {', '.join(names)}." for what, names in self.repairs.items()]

    def in_lessons_order(self) -> list[Cell]:
        # A cell that the student added stays after the lesson's cell that it followed.
        added: dict[int, list[Cell]] = defaultdict(list)
        latest, in_order = -1, True
        for position in range(len(self.handed_in)):
            if position not in self.matching.owners:
                added[latest].append(self._own(position))
            elif self.matching.copies[number := self.matching.owners[position]][0] == position:
                latest, in_order = number, in_order and number > latest
        cells = list(added[-1])
        for number in range(len(self.matching.lesson)):
            cells += [*self._in_place_of(number, self.matching.copies[number]), *added[number]]
        if not in_order:
            self.repairs["Moved cells were put back"].append("in the lesson's order")
        self._set_stubs_aside(cells)
        return cells

    def in_students_order(self) -> list[Cell]:
        lesson, copies, owners = self.matching.lesson, self.matching.copies, self.matching.owners
        # A missing cell of nbgrader's goes back after the last one above it that is still there.
        missing: dict[int, list[Cell]] = defaultdict(list)
        above = -1
        for number, original in enumerate(lesson):
            if copies[number]:
                above = copies[number][-1]
            elif grading(original).get("grade_id"):
                missing[above] += self._in_place_of(number, [], keep_edits=False)
        cells = list(missing[-1])
        for position, cell in enumerate(self.handed_in):
            owner = owners.get(position)
            if owner is None or position != self._copy_that_counts(owner):
                cells.append(self._own(position))
            elif grading(lesson[owner]).get("grade_id") or "code" not in (
                cell["cell_type"],
                lesson[owner]["cell_type"],
            ):
                cells += self._in_place_of(owner, [position], keep_edits=False)
            else:
                cells.append({**self._own(position), "id": _id(lesson[owner], owner)})
            cells += missing[position]
        return cells

    def _copy_that_counts(self, number: int) -> int:
        original, copies = self.matching.lesson[number], self.matching.copies[number]
        changed = [p for p in copies if not is_unchanged(self.handed_in[p], original)]
        return (changed if changed and is_answer(original) else copies)[-1]

    def _own(self, position: int, kind: str | None = None) -> Cell:
        cell = self.handed_in[position]
        kind = kind or ("code" if cell["cell_type"] == "code" else "markdown")
        metadata = {"tags": sorted(set(map(str, tags(cell))))} if tags(cell) else {}
        return _clean(kind, self._text(cell, kind), f"{OWN}{position}", metadata, cell)

    def _typed_into(self, position: int, original: Cell) -> list[Cell]:
        """What the student added to the lesson's own text, such as an answer under its question."""
        theirs, given = self.handed_in[position]["source"], original["source"].strip()
        if given in theirs:
            added = theirs.replace(given, "", 1)
        elif self.same_version:
            added = "\n".join(line for line in theirs.splitlines() if line.strip() not in given)
        else:  # what differs may be the lesson's older text, but not what follows its last line
            added = theirs.partition(given.rpartition("\n")[2])[2]
        return [{**self._own(position, "markdown"), "source": added}] if added.strip() else []

    @staticmethod
    def _text(cell: Cell, kind: str) -> str:
        was_prose = kind == "code" and cell["cell_type"] != "code"
        return unfenced(cell["source"]) if was_prose else cell["source"]

    def _in_place_of(
        self, number: int, positions: list[int], *, keep_edits: bool = True
    ) -> list[Cell]:
        original = self.matching.lesson[number]

        def rebuilt(source: str, holder: Cell = original) -> Cell:
            return _clean(kind, source, _id(original, number), original["metadata"], holder)

        def note(what: str) -> None:
            self.repairs[what].append(name_of(original) or f"cell {number + 1}")

        kind = original["cell_type"]
        if kind != "code" and not grading(original).get("grade_id"):
            added = (cell for p in positions for cell in self._typed_into(p, original))
            return [rebuilt(original["source"]), *added]
        if not positions:
            note("Missing cells were restored")
            return [rebuilt(original["source"])]
        found = [self.handed_in[position] for position in positions]
        if len(self.matching.copies[number]) > 1:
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
            written = [p for p in changed if not is_still_stub(texts[p], original["source"])]
            defining = [p for p in written if answers(texts[p], original)]
            chosen = (defining or changed or positions)[-1]
            source = texts[chosen] if changed else original["source"]
            if (marker := marker_of(original)) and marker not in source:
                source = f"{source}\n{marker}"
            others = [self._own(p, kind) for p in changed if p != chosen]
            return [*others, rebuilt(source, self.handed_in[chosen])]
        if grading(original).get("grade_id"):
            if changed:
                note("Edited checks and read-only cells were restored")
            # Anything that the student defined in one is still their work.
            known = bound_names(original["source"])
            edits = changed if keep_edits and kind == "code" else []
            defining = [p for p in edits if bound_names(texts[p]) - known]
            return [*(self._own(p, kind) for p in defining), rebuilt(original["source"])]
        (position,) = positions
        if changed and not bound_names(original["source"]) <= bound_names(texts[position]):
            note("Examples that no longer defined what later cells need were restored")
            return [rebuilt(original["source"]), self._own(position, kind)]
        return [rebuilt(texts[position])]

    def _set_stubs_aside(self, cells: list[Cell]) -> None:
        """A stub must not overwrite an answer that was written somewhere else."""
        originals = {name_of(cell): cell for cell in self.matching.lesson}
        given = {cell["source"] for cell in self.matching.lesson}
        written = [cell for cell in cells if cell["source"] not in given]
        for cell in cells:
            stub = originals.get(name_of(cell))
            if not (stub and is_answer(stub) and is_still_stub(cell["source"], stub["source"])):
                continue
            others = (c["source"] for c in written if c["cell_type"] == "code" and c is not cell)
            if any(
                answers(code, stub) and not is_still_stub(code, stub["source"]) for code in others
            ):
                imports = (s.text for s in statements(cell["source"]) if s.is_import)
                cell["source"] = "\n".join([_ANSWERED_ELSEWHERE, *imports])
                self.repairs["Answers were found outside their own cells"].append(name_of(stub))


def _id(original: Cell, number: int) -> str:
    return str(original.get("id", f"cell-{number}"))


def _settings(cell: Cell) -> tuple[object, ...]:
    marking = grading(cell)
    skipped = "skip-execution" in str(cell["metadata"].get("tags"))
    return skipped, *(bool(marking.get(key)) for key in ("grade", "solution", "locked"))
