"""Finds what a student wrote in answer to one cell, wherever in their notebook it lies."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from grader.base.cell_code import (
    Statement,
    bound_names,
    is_still_stub,
    statements,
    used_names,
)
from grader.base.notebooks import Cell, grading, is_answer, is_graded, is_manual, is_test, name_of
from grader.classroom.template import Part

EARLIER = "earlier-"  # begins the id of a cell that shows a marker an earlier answer


@dataclass(frozen=True)
class Answer:
    text: str  # empty if nothing was written
    places: frozenset[int]  # the cells that it is in
    is_redefined: bool  # a name that it needs is defined in more than one of those


class Answers:
    def __init__(self, part: Part, cells: list[Cell], files: dict[str, bytes]) -> None:
        self.part, self.files = part, files
        self.cells = [cell for cell in cells if not str(cell.get("id")).startswith(EARLIER)]
        self.places = {name_of(cell): n for n, cell in enumerate(self.cells) if grading(cell)}

    def to(self, name: str) -> Answer:
        """For the test, answer or task cell of that grade id."""
        if name not in self.places:
            return Answer("", frozenset(), False)
        place, original = self.places[name], self.part.originals[name]
        roots = self._answer_cells_before(place) if is_test(original) else [place]
        written = [n for n in roots if self._is_written(n)]
        if is_manual(original):
            written += self.written_beside(place)
        code = [self.cells[n]["source"] for n in roots if self.cells[n]["cell_type"] == "code"]
        wanted = set().union(*map(bound_names, code), *map(used_names, code))
        if is_test(original):
            wanted |= used_names(self.part.whole(original)["source"])
        needed = list(self._needed_for(wanted))
        own = [(n, found) for n, found in needed if self._is_students(n, found)]
        modules = {f"{m.replace('.', '/')}.py" for _, found in needed for m in found.imports}
        pieces = [
            *(self.cells[n]["source"] for n in written),
            *(found.text for n, found in own if n not in written),
            *(self.files[m].decode(errors="replace") for m in sorted(modules & self.files.keys())),
        ]
        lines = (line.rstrip() for piece in pieces for line in piece.splitlines())
        definitions = {
            (n, bound) for n, found in own if not found.is_import for bound in found.binds
        }
        return Answer(
            "\n".join(filter(None, lines)),
            frozenset([*written, *(n for n, _ in own)]),
            any(times > 1 for times in Counter(bound for _, bound in definitions).values()),
        )

    def written_beside(self, place: int) -> list[int]:
        """The student's own cells around an answer's, and their prose up to the next answer."""
        count, prose = len(self.cells), self.cells[place]["cell_type"] != "code"
        above = takewhile(self._is_added, reversed(range(place)))
        below = takewhile(self._is_added, range(place + 1, count))
        further = takewhile(lambda n: not grading(self.cells[n]), range(place + 1, count))
        essays = (n for n in further if prose and self.cells[n]["cell_type"] != "code")
        found = {*above, *below, *filter(self._is_added, essays)}
        return sorted(n for n in found if self.cells[n]["source"].strip())

    def _answer_cells_before(self, place: int) -> list[int]:
        since = takewhile(lambda n: not is_graded(self.cells[n]), reversed(range(place)))
        return sorted(n for n in since if is_answer(self.cells[n]))

    def _is_added(self, place: int) -> bool:
        cell = self.cells[place]
        if not cell["source"].strip():
            return not grading(cell)
        known = cell["source"] in self.part.given or cell.get("id") in self._ids
        return not (grading(cell) or known)

    def _is_written(self, place: int) -> bool:
        cell = self.cells[place]
        stub = self.part.originals.get(name_of(cell))
        if stub is None or not is_answer(stub):
            return False
        if is_manual(stub):  # to a person, a comment may be the answer
            return cell["source"].split() != stub["source"].split()
        has_code = any(line.partition("#")[0].strip() for line in cell["source"].splitlines())
        return has_code and not is_still_stub(cell["source"], stub["source"])

    def _is_students(self, place: int, statement: Statement) -> bool:
        if grading(self.cells[place]):
            return self._is_written(place)
        return statement.text not in self._given_statements

    def _needed_for(self, wanted: set[str]) -> Iterator[tuple[int, Statement]]:
        """The statements that define these names, those that they need in turn, and so on."""
        code = [
            (n, statement)
            for n, cell in enumerate(self.cells)
            if cell["cell_type"] == "code" and not is_test(cell)
            for statement in statements(cell["source"])
        ]
        known: set[str] = set()
        wanted = wanted | {"*"}
        while wanted != known:
            known = wanted
            wanted = known.union(*(found.uses for _, found in code if found.binds & known))
        return ((n, found) for n, found in code if found.binds & known)

    @cached_property
    def _ids(self) -> set[str]:
        return {cell["id"] for cell in self.part.cells if "id" in cell}

    @cached_property
    def _given_statements(self) -> set[str]:
        code = (cell["source"] for cell in self.part.cells if cell["cell_type"] == "code")
        return {statement.text for source in code for statement in statements(source)}
