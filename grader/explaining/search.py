"""Tries edits until one makes every case pass, which proves that the fault can be mended there."""

import time
from collections.abc import Callable, Container
from contextlib import suppress
from itertools import groupby

from grader.explaining.apart import Attempts
from grader.explaining.edits import Edit, edits_of
from grader.explaining.quoting import raised_at
from grader.explaining.study import SLACK, Study
from grader.tracing.meter import Meter, Runaway

# The search is bounded by a count, so that it finds the same on every machine.
BUDGET = 170_000
STEPS_A_TRY = 60  # for the work that is not Python's, such as raising an error in C++
CHARACTERS_A_STEP = 5  # of source, to compile
MOST_STEPS_TO_CONFIRM = 2_000_000
# Only code that waits or works for long outside Python ever meets this.
MOST_SECONDS = 5


def cures(
    study: Study,
    mends_the_case: Callable[[], bool],
    passes_every_case: Callable[[], bool],
    attempts: Attempts,
    settled: Container[str],
) -> list[Edit]:
    """The likeliest edits that make the answer right, and at most one for each line.

    Functions that are `settled` are left alone: mending this answer there would break another.
    """
    spent, deadline = 0, time.monotonic() + MOST_SECONDS
    found: dict[tuple[int, int], Edit] = {}
    numbered = enumerate(_in_order(study))
    for _, edits in groupby(numbered, key=lambda pair: pair[1].odds):
        for number, edit in edits:
            unit = study.units[edit.unit]
            line = edit.unit, unit.line_at(edit.span.start)
            if spent > BUDGET or time.monotonic() > deadline:
                return list(found.values())
            if line in found or unit.name in settled or not attempts.begin(number):
                continue
            meter = Meter(study.most_steps)
            # An edit can raise anything, and can fail to compile.
            with (
                suppress(Exception, SystemExit, Runaway),
                unit.running(unit.compiled(edit.applied_to(unit.text))),
            ):
                with meter:
                    is_mended = mends_the_case()
                with Meter(MOST_STEPS_TO_CONFIRM):
                    if is_mended and passes_every_case():
                        found[line] = edit
            # One that never ends must not use up the others' turns.
            spent += (
                meter.steps // (SLACK if meter.has_stopped else 1)
                + STEPS_A_TRY
                + len(unit.text) // CHARACTERS_A_STEP
            )
        if found:
            break
    return list(found.values())


def _in_order(study: Study) -> list[Edit]:
    """So that a long answer's budget goes where it is most likely to find something."""
    raised = raised_at(study)

    def priority(edit: Edit) -> tuple[float, ...]:
        distance = 0
        if raised:
            line = study.units[edit.unit].line_at(edit.span.start)
            distance = abs(raised[1].lineno - line) if edit.unit == raised[0] else 4
        return edit.odds, edit.one_of * (1 + distance)

    return sorted(edits_of(study), key=priority)
