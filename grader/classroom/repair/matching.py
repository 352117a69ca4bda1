"""Finds which of a student's cells stand for each of the lesson's, by the best evidence left."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from grader.base.cell_code import bound_names, unfenced
from grader.base.notebooks import Cell, checked_ids, grading, is_answer, is_test, name_of
from grader.student.kernel import script_marker


def marker_of(cell: Cell) -> str | None:
    """The first line of a script's answer cell."""
    marker = script_marker(name_of(cell).removesuffix("-answer"))
    return marker if marker in cell["source"] else None


def answers(code: str, stub: Cell) -> bool:
    """Whether the code defines what that answer cell asks for."""
    if marker := marker_of(stub):
        return marker in code
    wanted = bound_names(stub["source"]) if stub["cell_type"] == "code" else frozenset()
    return bool(wanted) and wanted <= bound_names(code)


def is_unchanged(cell: Cell, original: Cell) -> bool:
    return cell["source"].split() == original["source"].split()


class CellMatching:
    """`copies[n]` lists the student's cells that stand for the lesson's cell n, by position."""

    def __init__(self, lesson: list[Cell], handed_in: list[Cell]) -> None:
        self.lesson, self.handed_in = lesson, handed_in
        self.owners: dict[int, int] = {}
        self.copies: dict[int, list[int]] = defaultdict(list)
        self._by_key(lambda cell: str(grading(cell).get("grade_id") or ""), repeats=True)
        self._by_key(lambda cell: str(cell.get("id") or ""), repeats=True)
        self._by_key(lambda cell: cell["source"].strip(), repeats=False)
        self._by_content()
        self.recognised = sum(
            1 for n, cell in enumerate(lesson) if grading(cell) and self.copies[n]
        )
        self._by_position()

    def _pair(self, position: int, number: int) -> None:
        self.owners[position] = number
        self.copies[number] = sorted([*self.copies[number], position])

    def _free(self, positions: Iterable[int] | None = None) -> list[int]:
        positions = range(len(self.handed_in)) if positions is None else positions
        return [position for position in positions if position not in self.owners]

    def _by_key(self, key: Callable[[Cell], str], *, repeats: bool) -> None:
        counts = Counter(map(key, self.lesson))
        numbers = {key(cell): n for n, cell in enumerate(self.lesson) if counts[key(cell)] == 1}
        numbers.pop("", None)
        for position in self._free():
            number = numbers.get(key(self.handed_in[position]))
            if number is None:
                continue
            if not self.copies[number] or (repeats and grading(self.lesson[number])):
                self._pair(position, number)

    def _by_content(self) -> None:
        missing = [n for n, cell in enumerate(self.lesson) if grading(cell) and not self.copies[n]]
        # Answers first, since a cell that holds an answer and its check is the answer.
        for number in sorted(missing, key=lambda n: is_test(self.lesson[n])):
            original = self.lesson[number]
            checks = checked_ids(original) if is_test(original) else None
            for position in reversed(self._free()):
                cell = self.handed_in[position]
                code = cell["source"] if cell["cell_type"] == "code" else unfenced(cell["source"])
                if (
                    checked_ids(cell) == checks
                    if checks
                    else is_answer(original) and answers(code, original)
                ):
                    self._pair(position, number)
                    break

    def _by_position(self) -> None:
        """An answer that nothing else identifies is what lies between its two neighbours."""
        for number, original in enumerate(self.lesson):
            if self.copies[number] or not is_answer(original):
                continue
            before = next((self.copies[n] for n in reversed(range(number)) if self.copies[n]), [-1])
            later = (self.copies[n] for n in range(number + 1, len(self.lesson)) if self.copies[n])
            between = self._free(range(before[-1] + 1, next(later, [len(self.handed_in)])[0]))
            written = [p for p in between if self.handed_in[p]["source"].strip()]
            alike = [p for p in written if self.handed_in[p]["cell_type"] == original["cell_type"]]
            if original["cell_type"] == "code" and bound_names(original["source"]):
                continue  # what it must define is known, and no cell defines it
            if candidates := alike or written:
                self._pair(candidates[-1], number)
