"""Follows up a difference. Is it rounding, chance, masking by pad value, or a leak?"""

import re
from typing import NamedTuple

import torch

from grader.auditing.blame.edges import Trace
from grader.auditing.compare.answers import Answers, Reading, RowDifference
from grader.auditing.compare.outputs import Tree
from grader.auditing.compare.rounding import limits
from grader.auditing.trials.batches import Batch
from grader.auditing.trials.experiment import Name, Trial
from grader.auditing.trials.runner import ModelError, ModelRunner
from grader.tracing.flow import ancestors

_EXTREME = re.compile(r"^a?(max|min)$|max_pool|topk")


class UnrepeatableError(Exception):
    """The same batch gave two answers."""


class MasksByValueError(Exception):
    """Other pad values changed the answer of a model that finds the padding by its value."""

    def __init__(self, takes_extreme: bool) -> None:
        self.takes_extreme = takes_extreme  # so padding that it forgot to mask may go unseen


class Leak(NamedTuple):
    trial: Trial
    difference: RowDifference
    row: int  # the row of the batch that was traced
    alone: Trace
    batched: Trace
    inner_limit: float  # the largest gap that is rounding, inside the traced runs
    outer_limit: float  # and in the trials
    in_float64: bool = False
    only_as_it_runs: bool = False  # compiled, or on a fast path


def follow_up(runner: ModelRunner, trial: Trial, difference: RowDifference) -> Leak | None:
    """The leak behind this difference, or None if it is rounding."""
    answers, batch, size = trial.answers, trial.batch, difference.gap
    batched = runner.trace(batch)

    def moved(output: Tree) -> float:
        again = answers.compare(answers.read(output, batch), trial.reading)
        return max((found.gap for found in again), default=0.0)

    if traced := moved(batched.output):
        if moved(runner.run(batch)) > min(size / 1000, limits(difference.dtype).certain):
            raise UnrepeatableError
        if traced > size / 10 and size > limits(difference.dtype).usual:
            return _only_as_it_runs(runner, trial, difference, batched)
    if batch.junk and reads_pad_value(batched):
        steps = ancestors(batched.output_nodes())
        raise MasksByValueError(any(_EXTREME.search(node.name) for node in steps))

    floats = [dtype for dtype in batched.flow.dtypes if dtype.is_floating_point]
    inside = max(map(limits, floats), default=limits(torch.float32))
    bounds = max(inside, limits(difference.dtype))
    in_doubt = size <= max(inside.certain, limits(difference.dtype).certain)
    in_doubt |= trial.name is Name.FAR  # rounding grows with the width
    row = _telling_row(difference, batch, in_doubt)
    alone = runner.sequences.batch([batch.order[row]])
    noise = 4 * max((torch.finfo(dtype).eps for dtype in floats), default=0.0)
    outer = min(bounds.usual, max(size / 4, min(noise, size * 0.9)))
    outer = max(limits(difference.dtype).same, outer)

    if (in_doubt or inside > limits(torch.float32)) and not batched.has_script:
        try:
            fine_alone = runner.trace(alone, in_float64=True)
            fine = runner.trace(batch, in_float64=True)
            left = _gap_in_float64(runner, trial, difference, fine_alone, fine)
        except ModelError:
            pass  # some operation has no float64 form
        else:
            if left <= bounds.same:
                return None
            inner = max(1e-9, min(left / 1000, 1e-6))
            return Leak(trial, difference, row, fine_alone, fine, inner, outer, in_float64=True)
    if size <= bounds.usual:
        return None
    return Leak(trial, difference, row, runner.trace(alone), batched, inside.usual, outer)


def _only_as_it_runs(
    runner: ModelRunner, trial: Trial, difference: RowDifference, uncompiled: Trace
) -> Leak:
    """Modules' edges can still be seen, unless they are compiled too."""
    batch, usual = trial.batch, limits(difference.dtype).usual
    row = _telling_row(difference, batch, in_doubt=False)
    alone = runner.trace(runner.sequences.batch([batch.order[row]]))
    try:
        batched = runner.trace(batch, as_it_runs=True)
    except ModelError:
        batched = uncompiled
    return Leak(trial, difference, row, alone, batched, usual, usual, only_as_it_runs=True)


def reads_pad_value(trace: Trace) -> bool:
    if trace.has_script or trace.flow.input_reached_python:
        return True
    return any(node.tests_input for node in ancestors(trace.output_nodes()))


def _telling_row(difference: RowDifference, batch: Batch, in_doubt: bool) -> int:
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
    runner: ModelRunner, trial: Trial, difference: RowDifference, alone: Trace, batched: Trace
) -> float:
    answers = Answers({alone.batch.order[0]: alone.output}, trial.answers.prompts)
    reading = answers.read(batched.output, batched.batch)
    control: Reading | None = None
    if difference.part is None and trial.control is not None:  # a loss has no answer alone
        other = trial.control.batch
        control = answers.read(runner.trace(other, in_float64=True).output, other)
    if difference.path not in reading.rows and difference.path not in reading.pooled:
        return difference.gap
    found = answers.compare(reading, control)
    return max((again.gap for again in found if again.path == difference.path), default=0.0)
