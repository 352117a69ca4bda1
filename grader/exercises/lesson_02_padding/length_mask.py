"""A mask from the lengths."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, altered
from grader.exercises import catalogue
from grader.exercises.shared.steps import mask_one_by_one


def batched(lengths: Tensor, width: int) -> Tensor:
    return torch.arange(width) < lengths[:, None]


length_mask = Exercise(
    "length_mask",
    case=lambda layout: {"lengths": layout.length_tensor(), "width": layout.width},
    extremes=True,
    axes={"result": "B T"},
    reference=mask_one_by_one,
    mistakes=(
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(batched, "<", "<=")),
        catalogue.LAST_REAL_STEP_MASKED.by(altered(batched, "<", "+ 1 <")),
        catalogue.MASK_INVERTED.by(
            altered(batched, "<", ">="), altered(batched, "<", ">"), ask="Here it must mean real."
        ),
        catalogue.WIDTH_IGNORED.by(
            altered(batched, "(width)", "(lengths.max())"),
            altered(batched, "(width)", "(len(lengths))"),
            altered(batched, "(width)", "(4)"),
        ),
        catalogue.PADDED_ON_THE_LEFT.by(altered(batched, "(width)", "(width).flip(0)")),
    ),
    hints=(
        "Position `t` of row `b` is real when `t` is below that row's length.",
        "`torch.arange` gives all the positions at once, as a row.",
        "Turn the lengths into a column, `(B, 1)`. Comparing a row with a column gives a grid.",
    ),
)
