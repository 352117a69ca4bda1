"""Finds how one value for the whole batch, such as a loss, follows from the values alone."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import torch
from torch import Tensor

from grader.auditing.compare.outputs import Leaf
from grader.auditing.compare.rounding import gap, limits, scale_of, widened
from grader.auditing.trials.batches import Batch, Sequences


class Over(StrEnum):
    TOKENS = "tokens"
    SEQUENCES = "sequences"
    SUM = "sum"


class Reduction(NamedTuple):
    over: Over
    weights: list[float]  # by sequence

    def __str__(self) -> str:
        return "the sum" if self.over is Over.SUM else f"the mean over {self.over}"

    def of(self, leaf: Leaf, batch: Batch) -> Tensor:
        alone = widened(torch.stack([leaf.alone[row].flatten() for row in range(len(batch.order))]))
        weights = alone.new_tensor([self.weights[index] for index in batch.order])
        return weights @ alone / (1 if self.over is Over.SUM else weights.sum())

    def fits(self, leaf: Leaf, batch: Batch) -> bool:
        assert isinstance(leaf.batched, Tensor)
        values = widened(leaf.batched).flatten()
        # A gradient that is truly zero holds only rounding errors.
        scale = scale_of(values) + 1e-2 * (values.numel() > 1)
        return (
            gap(values, self.of(leaf, batch).to(values), scale) <= limits(leaf.batched.dtype).usual
        )


def usual_reductions(sequences: Sequences) -> Iterator[Reduction]:
    for stream, pad in zip(sequences.streams, sequences.pads, strict=True):
        rows = stream[: sequences.count]
        for shift in (0, -1, 1):  # targets may lose or gain a special token
            yield Reduction(Over.TOKENS, [len(row) + shift for row in rows])
        for first in (0, 1):
            yield Reduction(Over.TOKENS, [float((row[first:] != pad).sum()) for row in rows])
    for over in (Over.SEQUENCES, Over.SUM):
        yield Reduction(over, [1.0] * sequences.count)


def weight_of_second(pair: Leaf) -> float | None:
    """Beside a weight of 1 for the first, if the pair's value lies between their own."""
    assert isinstance(pair.batched, Tensor)
    first, second, both = (t.flatten().double() for t in (*pair.alone.values(), pair.batched))
    share = ((both - first) @ (second - first) / (second - first).square().sum()).item()
    return share / (1 - share) if 0 < share < 1 else None
