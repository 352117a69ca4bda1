"""Positions that count real tokens, wherever the padding is."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_14_generation import common
from grader.exercises.shared.steps import padded_either_side


def one_mask(layout: Layout) -> Inputs:
    mask = common.left_mask(layout) if layout.pad_id == 0 else padded_either_side(layout)["mask"]
    return {"mask": mask}


def count_one_by_one(mask: Tensor) -> Tensor:
    positions = torch.zeros(mask.shape, dtype=torch.long)
    for row, real in zip(positions, mask, strict=True):
        row[real] = torch.arange(int(real.sum()))
    return positions


def batched(mask: Tensor) -> Tensor:
    columns, padding = torch.arange(mask.size(1)).expand_as(mask), ~mask
    positions = mask.cumsum(1) - 1
    return torch.where(padding, 0, positions).expand_as(columns)


COUNT = "mask.cumsum(1) - 1"
ZEROED = "torch.where(padding, 0, positions)"
NOT_ZEROED = (ZEROED, "positions")
CLAMPED = (ZEROED, "positions.clamp(min=0)")
PADS_SUBTRACTED = (COUNT, "columns - padding.sum(1, keepdim=True)")
FROM_FIRST_REAL = (COUNT, "columns - mask.long().argmax(1, keepdim=True)")

position_ids = Exercise(
    "position_ids",
    case=one_mask,
    extra_cases=(lambda: {"mask": common.mask_with_gaps()},),
    extremes=True,
    axes={"mask": "B T", "result": "B T"},
    no_loop=True,
    reference=count_one_by_one,
    mistakes=(
        catalogue.PADDING_SIDE_MISMATCH.by(
            altered(batched, COUNT, "columns"),
            altered(batched, COUNT, "columns", *NOT_ZEROED),
            altered(batched, ZEROED, "columns * (columns < mask.sum(1, keepdim=True))"),
        ),
        catalogue.POSITIONS_START_AT_ONE.by(
            altered(batched, "- 1", ""), altered(batched, "- 1", "", *NOT_ZEROED)
        ),
        Mistake(
            "padding-position-not-zero",
            "your real tokens are counted rightly, but the padding does not hold 0.",
            "A count less one is -1 before the first real token, and no table of learned "
            "positions has a row for that. Which slots does the statement want at 0?",
            (
                altered(batched, *NOT_ZEROED),
                altered(batched, "padding, 0,", "padding, 1,"),
                altered(batched, "padding, 0,", "padding, -1,"),
                altered(batched, ZEROED, "positions.abs()"),
            ),
        ),
        Mistake(
            "count-kept-in-padding",
            "padding that follows a real token keeps the count so far.",
            "Raising negative numbers to 0 mends only the padding on the left. What tells you "
            "where all of it is?",
            (altered(batched, *CLAMPED), altered(batched, ZEROED, "positions + padding")),
        ),
        Mistake(
            "all-padding-taken-as-left",
            "your answer is right only when all the padding is on the left.",
            "Only the padding before a token moves it along. Here some may come after it too.",
            (
                altered(batched, *PADS_SUBTRACTED),
                altered(batched, *PADS_SUBTRACTED, *CLAMPED),
                altered(batched, *PADS_SUBTRACTED, ZEROED, "positions.clamp(min=0) * mask"),
            ),
        ),
        Mistake(
            "gap-counted",
            "you count on from each row's first real token, through any padding after it.",
            "A row that is padded on the right and then written to has a gap in its middle. Alone "
            "it has none. What should a gap add to the count?",
            (altered(batched, *FROM_FIRST_REAL), altered(batched, *FROM_FIRST_REAL, *CLAMPED)),
        ),
        Mistake(
            "count-runs-down-batch",
            "your count runs from one row into the next.",
            "So a word's positions depend on the other words. Along which axis do its tokens lie?",
            (
                altered(batched, "cumsum(1)", "cumsum(0)"),
                altered(batched, "cumsum(1)", "cumsum(0)", *CLAMPED),
                altered(batched, "cumsum(1)", "flatten().cumsum(0).view_as(mask)"),
            ),
        ),
        catalogue.MASK_INVERTED.by(
            altered(batched, "where(padding", "where(mask"),
            altered(batched, "where(padding", "where(mask", "mask.cumsum", "padding.cumsum"),
        ),
    ),
    hints=(
        "A real token's position is the number of real tokens before it in its row.",
        "`cumsum` gives a running total along an axis, and counts True as 1. What does it give at "
        "the first real token?",
        "Deal with the padding last: overwrite it, wherever it is.",
    ),
)
