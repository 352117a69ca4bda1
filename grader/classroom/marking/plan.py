"""Turns a repaired notebook into the steps that its process will run."""

from collections.abc import Iterator
from dataclasses import replace

from grader.base.cell_code import bound_names, used_names
from grader.base.notebooks import Cell, grading, is_answer, is_example, is_test, name_of, tags
from grader.classroom.marking.shortcuts import Shortcuts
from grader.classroom.running.job import Step, When
from grader.classroom.running.limits import RunLimits
from grader.classroom.template import Part


class Planner:
    def __init__(self, part: Part, checks: set[str], limits: RunLimits, skip_tag: str) -> None:
        """`checks` holds the grade ids of the tests that call `grader.check`."""
        self.part, self.checks, self.limits, self.skip_tag = part, checks, limits, skip_tag
        code = [cell for cell in part.cells if cell["cell_type"] == "code"]
        answers = set().union(*(bound_names(c["source"]) for c in code if is_answer(c)))
        # If the lesson itself defines the name, what it holds at the end is not the student's.
        lessons_own = set().union(*(bound_names(c["source"]) for c in code if not is_answer(c)))
        asked = {n: answers & used_names(part.whole(part.originals[n])["source"]) for n in checks}
        self.repeatable = {name: names for name, names in asked.items() if not names & lessons_own}
        # A plain test could depend on anything that a demonstration does.
        only_checks = checks and all(name_of(cell) in checks for cell in code if is_test(cell))
        self.shortcuts = Shortcuts(part) if only_checks else None

    def steps(self, cells: list[Cell], *, repeats: bool) -> list[Step]:
        shortened = self.shortcuts.for_notebook(cells) if self.shortcuts else {}
        steps = [
            Step(number, source, self._seconds(cell), is_test(cell))
            for number, cell in enumerate(cells)
            if cell["cell_type"] == "code" and (self.skip_tag not in tags(cell) or is_test(cell))
            if (source := str(shortened.get(cell["source"], cell["source"]))).strip()
        ]
        return [*steps, *self._repeats(steps, cells)] if repeats else steps

    def _seconds(self, cell: Cell) -> float:
        """These only call the answer on tiny inputs. A hidden test may do more."""
        is_check = grading(cell) and name_of(cell) in self.checks - self.part.hidden.keys()
        brief = is_check or (self.checks and is_example(cell))
        return self.limits.check_seconds if brief else self.limits.cell_seconds

    def _repeats(self, steps: list[Step], cells: list[Cell]) -> Iterator[Step]:
        """Students run cells in any order, so what a cell needs may lie below it."""
        written = [
            s for s in steps if not s.test and cells[s.cell]["source"] not in self.part.given
        ]
        for step in written:
            if bound_names(step.source):
                yield replace(step, when=When.AGAIN_AFTER_NAME_ERROR)
        for step in steps:
            if step.test and (asked := self.repeatable.get(name_of(cells[step.cell]))) is not None:
                below = any(asked & bound_names(s.source) for s in written if s.cell > step.cell)
                yield replace(step, when=When.AGAIN if below else When.AGAIN_AFTER_NAME_ERROR)
