"""Turns a repaired notebook into the steps that its process will run."""

import re
from collections.abc import Iterator
from typing import Literal

from grader.classroom.repair.cell_code import bound_names
from grader.classroom.repair.matching import is_answer, name_of
from grader.classroom.running.job import OBSERVER, Step
from grader.classroom.running.limits import RunLimits
from grader.classroom.template import Template
from grader.notebooks import CHECK_CALL, Cell, checked_ids, is_test


def steps_for(cells: list[Cell], template: Template, limits: RunLimits) -> list[Step]:
    steps = []
    for number, cell in enumerate(cells):
        if cell["cell_type"] != "code" or not cell["source"].strip():
            continue
        source, test = cell["source"], is_test(cell)
        # These only call the answer on tiny inputs. A hidden test may do more.
        only_check = test and checked_ids(cell) and name_of(cell) not in template.hidden
        brief = only_check or cell["id"].endswith("-example")
        seconds = limits.check_seconds if brief else limits.cell_seconds
        steps.append(
            Step(
                number,
                CHECK_CALL.sub(rf"\g<indent>{OBSERVER}", source) if test else source,
                seconds,
                test,
            )
        )
    return [*steps, *_repeats(steps, cells, template)]


def _repeats(steps: list[Step], cells: list[Cell], template: Template) -> Iterator[Step]:
    """Students run cells in any order, so an answer or its helper may lie below its check."""
    given = {cell["source"] for cell in template.cells}
    code = [cell for cell in template.cells if cell["cell_type"] == "code"]
    answer_names = set().union(*(bound_names(c["source"]) for c in code if is_answer(c)))
    # If the lesson itself defines the name, what it holds at the end is not the student's.
    lessons_own = set().union(*(bound_names(c["source"]) for c in code if not is_answer(c)))
    written = [s for s in steps if not s.test and s.source not in given]
    for step in steps:
        if not (step.test and checked_ids(cells[step.cell])):
            continue
        asked_for = answer_names.intersection(re.findall(r"\w+", step.source))
        if asked_for & lessons_own:
            continue
        later = [bound_names(s.source) for s in written if s.cell > step.cell]
        repeat: Literal["always", "after NameError"]
        repeat = "always" if any(asked_for & names for names in later) else "after NameError"
        yield Step(step.cell, step.source, step.seconds, True, repeat)
