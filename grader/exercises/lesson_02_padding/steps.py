"""Cases, helpers and messages for the exercises on the real steps of a padded batch."""

import torch
from torch import Tensor

from grader.checking.exercise import Inputs
from grader.checking.layouts import Layout

POOLING_AXES = {"outputs": "B T H", "result": "B H"}


def outputs_and_lengths(layout: Layout) -> Inputs:
    return {"outputs": layout.steps(), "lengths": layout.length_tensor()}


def real_steps(outputs: Tensor, lengths: Tensor) -> list[Tensor]:
    return [row[:length] for row, length in zip(outputs, lengths, strict=True)]


def is_real(outputs: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(outputs.size(1)).view(1, -1, 1) < lengths.view(-1, 1, 1)


def padded_with_zeros() -> Inputs:
    """One real step is zeros too, so that only the lengths say which zeros are padding."""
    outputs, lengths = -1 - torch.rand(3, 4, 2) * 8, torch.tensor([4, 2, 3])
    outputs[0, 1] = 0
    return {"outputs": outputs.masked_fill(~is_real(outputs, lengths), 0), "lengths": lengths}


FOUND_BY_VALUE = (
    "padding-found-by-value",
    "you looked at the values to tell what is padding.",
    "A layer can give any number at a padded slot, and 0 at a real one. "
    "Which argument says for certain where each row ends?",
)
EVERY_ROW_AT_EVERY_END = (
    "every-row-at-every-end",
    "you took every row at every row's index, not each at its own.",
    "This happens with a `:` on the batch axis, which means all rows, for each index in turn. You "
    "need pairs: row 0 with its own position, row 1 with its own. What could stand in place of "
    "the `:`?",
)
MASK_OFF_BY_ONE = (
    "length-mask-off-by-one",
    "the first slot of padding counts as real.",
    "Positions count from 0, so a row of length 2 has positions 0 and 1. Is position 2 real?",
)
