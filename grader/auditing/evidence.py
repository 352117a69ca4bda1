"""Follows up a difference. Is it rounding, chance, masking by pad value, or a leak?"""

from typing import NamedTuple

import torch

from grader.auditing.answers import Answers, Difference, Reading
from grader.auditing.batches import Batch
from grader.auditing.flow import ancestors
from grader.auditing.rounding import limits
from grader.auditing.runner import ModelError, Runner
from grader.auditing.tracing import Trace
from grader.auditing.trials import Trial


class UnrepeatableError(Exception):
    """The same batch gave two answers."""


class MasksByValueError(Exception):
    """Other pad values changed the answer of a model that finds the padding by its value."""


class Leak(NamedTuple):
    trial: Trial
    difference: Difference
    row: int  # the row of the batch that was traced
    alone: Trace
    batched: Trace
    inner_limit: float  # the largest gap that is rounding, inside the traced runs
    outer_limit: float  # and in the trials


def follow_up(
    runner: Runner, answers: Answers, trial: Trial, difference: Difference
) -> Leak | None:
    """The leak behind this difference, or None if it is rounding."""
    batch, size = trial.batch, difference.gap
    batched = runner.trace(batch, flow=True)
    repeated = answers.compare(answers.read(batched.output, batch), trial.reading)
    if any(again.gap > min(size / 10, limits(again.dtype).certain) for again in repeated):
        raise UnrepeatableError
    if batch.junk and _reads_pad_value(batched):
        raise MasksByValueError

    assert batched.mode is not None
    floats = [dtype for dtype in batched.mode.dtypes if dtype.is_floating_point]
    inside = max(map(limits, floats), default=limits(torch.float32))
    bounds = max(inside, limits(difference.dtype))
    in_doubt = size <= max(inside.certain, limits(difference.dtype).certain)
    row = _telling_row(difference, batch, in_doubt)
    alone = runner.sequences.batch([batch.order[row]])
    outer = max(limits(difference.dtype).same, min(bounds.usual, size / 4))

    if (in_doubt or inside > limits(torch.float32)) and not batched.has_script:
        try:
            fine_alone = runner.trace(alone, flow=False, in_float64=True)
            fine = runner.trace(batch, flow=True, in_float64=True)
            left = _gap_in_float64(runner, trial, difference, fine_alone, fine)
        except ModelError:
            pass  # some operation has no float64 form
        else:
            if left <= limits(difference.dtype).same:
                return None
            inner = max(1e-9, min(left / 1000, 1e-6))
            return Leak(trial, difference, row, fine_alone, fine, inner, outer)
    if size <= bounds.usual:
        return None
    return Leak(
        trial, difference, row, runner.trace(alone, flow=False), batched, inside.usual, outer
    )


def _reads_pad_value(trace: Trace) -> bool:
    assert trace.mode is not None
    if trace.has_script or trace.mode.input_reached_python:
        return True
    return any(node.tests_input for node in ancestors(trace.output_nodes()))


def _telling_row(difference: Difference, batch: Batch, in_doubt: bool) -> int:
    """The row to trace: the worst, though a single step is a poor witness if there is a choice."""
    lengths = dict(zip(batch.order, batch.lengths[0], strict=True))
    gaps = difference.by_sequence()
    if not gaps:
        return batch.order.index(
            min(lengths, key=lambda index: (lengths[index] == 1, lengths[index]))
        )
    worst = max(gaps.values())
    longer = [] if in_doubt else [i for i in gaps if lengths[i] > 1 and gaps[i] >= worst / 10]
    index = max(longer or gaps, key=gaps.__getitem__)
    return len(batch.order) - 1 - batch.order[::-1].index(index)


def _gap_in_float64(
    runner: Runner, trial: Trial, difference: Difference, alone: Trace, batched: Trace
) -> float:
    answers = Answers({alone.batch.order[0]: alone.output})
    reading = answers.read(batched.output, batched.batch)
    control: Reading | None = None
    if difference.part is None and trial.control is not None:  # a loss has no answer alone
        other = trial.control.batch
        control = answers.read(runner.trace(other, flow=False, in_float64=True).output, other)
    if difference.path not in reading.rows and difference.path not in reading.pooled:
        return difference.gap
    found = answers.compare(reading, control)
    return max((again.gap for again in found if again.path == difference.path), default=0.0)
