"""A mask from the lengths."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Mistake
from grader.exercises.lesson_02_padding.steps import MASK_OFF_BY_ONE


def mask_one_by_one(lengths: Tensor, width: int) -> Tensor:
    return torch.tensor([[step < length for step in range(width)] for length in lengths.tolist()])


length_mask = Exercise(
    "length_mask",
    case=lambda layout: {"lengths": layout.length_tensor(), "width": layout.width},
    extremes=True,
    reference=mask_one_by_one,
    axes={"result": "B T"},
    mistakes=(
        Mistake(*MASK_OFF_BY_ONE, lambda lengths, width: mask_one_by_one(lengths + 1, width)),
        Mistake(
            "last-real-step-masked",
            "the last real position of each row counts as padding.",
            "A row of length 2 has two real positions, 0 and 1. How many does yours have?",
            lambda lengths, width: mask_one_by_one(lengths - 1, width),
        ),
        Mistake(
            "mask-inverted",
            "your mask is the wrong way round: False at the real positions.",
            "Some functions do want that, but here True means real. Which way does your "
            "comparison point?",
            (
                lambda lengths, width: ~mask_one_by_one(lengths, width),
                lambda lengths, width: ~mask_one_by_one(lengths + 1, width),
                lambda lengths, width: ~mask_one_by_one(lengths, width).T,
                lambda lengths, width: ~mask_one_by_one(lengths + 1, width).T,
            ),
        ),
        Mistake(
            "width-ignored",
            "your mask is not `width` wide.",
            "A batch can be padded wider than its longest row, and the mask must fit the batch. "
            "Are your positions 0 to `width - 1`?",
            (
                lambda lengths, width: mask_one_by_one(lengths, int(lengths.max())),
                lambda lengths, width: mask_one_by_one(lengths, len(lengths)),
                lambda lengths, width: mask_one_by_one(lengths, 4),
                lambda lengths, width: mask_one_by_one(lengths, 5),
                lambda lengths, width: mask_one_by_one(lengths, width + 1),
                lambda lengths, width: mask_one_by_one(lengths, width - 1),
            ),
        ),
        Mistake(
            "padded-on-the-left",
            "your mask has the real positions at the end.",
            "The padding is on the right here, so the real positions start at column 0.",
            lambda lengths, width: mask_one_by_one(lengths, width).flip(1),
        ),
        Mistake(
            "one-position-marked",
            "your mask singles out one position in each row.",
            "This happens with `==` and `!=`. Every position before a row's end is real, and "
            "every later one is padding. Which comparison says that?",
            (
                lambda lengths, width: torch.arange(width) == lengths[:, None],
                lambda lengths, width: torch.arange(width) == lengths[:, None] - 1,
                lambda lengths, width: torch.arange(width) != lengths[:, None],
            ),
        ),
        Mistake(
            "lengths-taken-for-padding",
            "each row has as many False as it should have True.",
            "A length counts the real slots, not the padded ones. "
            "What should each position be compared with?",
            lambda lengths, width: mask_one_by_one(width - lengths, width),
        ),
        Mistake(
            "positions-left-out",
            "your mask has one answer for each row, not one for each position.",
            "This happens when the lengths are compared with a single number, such as the width. "
            "How can you list the positions, and compare each length with all of them?",
            (
                lambda lengths, width: lengths[:, None] < width,
                lambda lengths, width: lengths[:, None] <= width,
                lambda lengths, width: lengths[:, None] > width,
                lambda lengths, width: lengths[:, None] >= width,
            ),
        ),
        Mistake(
            "one-length-for-all",
            "you made one row of the mask, from one length.",
            "Each row ends in its own place. What shape must the lengths have, for each to meet "
            "every position?",
            (
                lambda lengths, width: torch.arange(width) < lengths.max(),
                lambda lengths, width: torch.arange(width) < lengths[0],
            ),
        ),
        Mistake(
            "added-not-compared",
            "you added the positions to the lengths.",
            "The shapes are right. A comparison broadcasts as `+` does, and gives bools.",
            lambda lengths, width: torch.arange(width) + lengths[:, None],
        ),
    ),
    hints=(
        "Position `t` of row `b` is real when `t` is below that row's length.",
        "`torch.arange` gives all the positions at once, as a row.",
        "Turn the lengths into a column, `(B, 1)`. Comparing a row with a column gives a grid.",
    ),
)
