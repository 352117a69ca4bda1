"""A PackedSequence's `batch_sizes`, worked out by hand."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Mistake, altered
from grader.exercises import catalogue


def count_one_by_one(lengths: Tensor) -> Tensor:
    counts = torch.zeros(int(lengths.max()), dtype=torch.long)
    for length in lengths:
        counts[:length] += 1
    return counts


def batched(lengths: Tensor) -> Tensor:
    width = int(lengths.max())
    real = torch.arange(width) < lengths[:, None]
    return real.sum(0)


rows_per_step = Exercise(
    "rows_per_step",
    case=lambda layout: {"lengths": layout.length_tensor()},
    extremes=True,
    axes={"result": "T"},
    reference=count_one_by_one,
    mistakes=(
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(
            altered(batched, "<", "<="), altered(batched, "(width) <", "(width + 1) <=")
        ),
        catalogue.LAST_REAL_STEP_MASKED.by(
            altered(batched, "(width)", "(1, width + 1)"), altered(batched, "(width)", "(1, width)")
        ),
        catalogue.WIDTH_NOT_THE_LONGEST.by(
            altered(batched, "lengths.max()", "lengths[0]"),
            altered(batched, "lengths.max()", "lengths[-1]"),
            altered(batched, "lengths.max()", "len(lengths)"),
        ),
        Mistake(
            "counted-endings",
            "you counted how many rows have each length.",
            "A row of length 3 is real at steps 0, 1 and 2, so it belongs in three counts.",
            (lambda lengths: lengths.bincount(), lambda lengths: lengths.bincount()[1:]),
        ),
    ),
    hints=(
        "A row is still real at step `t` when its length is more than `t`.",
        "Lesson 02's mask says that for every row and step. Make it as wide as the longest row.",
        "Adding up bools counts the True ones. Add along the axis that runs over the rows.",
    ),
)
