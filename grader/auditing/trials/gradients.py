"""Compares the weights' gradients for a batch with those for its sequences alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from grader.auditing.compare.answers import Answers
from grader.auditing.compare.reductions import Reduction
from grader.auditing.compare.rounding import limits, widened
from grader.auditing.trials.batches import Batch
from grader.auditing.trials.dropout import WithoutDropout
from grader.auditing.trials.runner import ModelRunner

# A gradient adds up many terms, so it rounds more coarsely than an output.
_SLACK = 5
_SMALLEST_SHARE = 1e-2  # of the largest gradient; below this, a weight's own size is only rounding


class WrongGradient(NamedTuple):
    weight: str
    largest: float  # inf for NaN


@contextmanager
def training_mode(runner: ModelRunner) -> Iterator[None]:
    """Until the audit ends. Batch normalisation stays out, since mixing the rows is its job."""
    for module in runner.keeper.names:
        module.training = not isinstance(module, _BatchNorm)
        if isinstance(module, nn.RNNBase):
            module.dropout = 0.0
    runner.dropout = runner.dropout or WithoutDropout(is_expected=True)
    with torch.inference_mode(False), torch.enable_grad():
        yield


def gradients_of(
    runner: ModelRunner, batch: Batch, reductions: dict[str, Reduction]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Batched and alone, of one uneven sum of all that is real in the output."""
    sequences, weights = runner.sequences, runner.keeper.weights()
    alone = {i: runner.run(sequences.batch([i]), with_graph=True) for i in set(batch.order)}
    answers = Answers(alone, sequences.streams[0])
    reading = answers.read(runner.run(batch, with_graph=True), batch)
    pairs = [(values, answers.parts[path].values) for path, values in reading.rows.items()]
    for path in reading.pooled.keys() & reductions.keys():
        leaf = reading.pooled[path]
        assert isinstance(leaf.batched, Tensor)
        pairs.append((leaf.batched.flatten(), reductions[path].of(leaf, batch)))
    pairs = [pair for pair in pairs if pair[0].requires_grad or pair[1].requires_grad]

    def gradient(side: int) -> dict[str, Tensor]:
        values = [widened(pair[side]) for pair in pairs]
        total = sum(v @ (torch.arange(len(v)) * 1.7).cos().to(v) for v in values)
        if not (weights and isinstance(total, Tensor) and total.requires_grad):
            return {name: torch.zeros_like(weight) for name, weight in weights.items() if pairs}
        found = torch.autograd.grad(total, list(weights.values()), materialize_grads=True)
        return dict(zip(weights, (tensor.to_dense() for tensor in found), strict=True))

    return gradient(0), gradient(1)


def wrong_among(actual: dict[str, Tensor], expected: dict[str, Tensor]) -> list[WrongGradient]:
    """In the order in which the weights are registered."""
    sizes = {
        name: tensor.nan_to_num(0, 0, 0).abs().max().item()
        for name, tensor in expected.items()
        if tensor.numel()
    }
    floor, wrong = _SMALLEST_SHARE * max(sizes.values(), default=0), []
    for name, size in sizes.items():
        both_nan = actual[name].isnan() & expected[name].isnan()
        apart = (actual[name] - expected[name]).abs().masked_fill(both_nan, 0)
        largest = apart.nan_to_num(torch.inf, torch.inf).max().item()
        if largest > _SLACK * limits(apart.dtype).usual * max(size, floor):
            wrong.append(WrongGradient(name, largest))
    return wrong
