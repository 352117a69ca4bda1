"""Cases and mistakes for the exercises on the real steps of a padded batch."""

import torch

from grader.checking.exercise import Inputs, Layout, Mistake
from grader.exercises.shared.steps import is_real

POOLING_AXES = {"outputs": "B T H", "result": "B H"}
MASK_INDEX_NOT_T_WIDE = r"shape of the mask \[\d+, \d+\] at index 1 does not match"

ROWS_POOLED_TOGETHER = Mistake(
    "rows-pooled-together",
    "you treated the real steps of all the rows as one sequence.",
    "This happens when a batch is indexed with its mask: that gives one long list, which has "
    "forgotten the rows. How can you deal with the padding and keep the batch axis?",
)


def outputs_and_lengths(layout: Layout) -> Inputs:
    return {"outputs": layout.steps(), "lengths": layout.length_tensor()}


def padded_with_zeros() -> Inputs:
    """One real step is zeros too, so that only the lengths say which zeros are padding."""
    outputs, lengths = -1 - torch.rand(3, 4, 2) * 8, torch.tensor([4, 2, 3])
    outputs[0, 1] = 0
    return {"outputs": outputs.masked_fill(~is_real(outputs, lengths), 0), "lengths": lengths}
