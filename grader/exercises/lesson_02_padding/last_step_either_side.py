"""Each row's last real step, from its mask."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.exercises import catalogue
from grader.exercises.lesson_02_padding.common import POOLING_AXES, ROWS_POOLED_TOGETHER
from grader.exercises.shared.steps import mask_one_by_one, padded_either_side, step_at


def all_on_the_left() -> Inputs:
    mask = mask_one_by_one(torch.tensor([2, 1, 3]), 5).flip(1)
    return {"outputs": torch.randn(3, 5, 2), "mask": mask}


def all_on_the_right() -> Inputs:
    """No row reaches the last column, so a position that is too large raises no error."""
    outputs = torch.randn(3, 6, 2)
    outputs[0, 1] = 0  # a last real step that looks like padding
    return {"outputs": outputs, "mask": mask_one_by_one(torch.tensor([2, 1, 3]), 6)}


def last_one_by_one(outputs: Tensor, mask: Tensor) -> Tensor:
    return torch.stack([row[real][-1] for row, real in zip(outputs, mask, strict=True)])


last_step_either_side = Exercise(
    "last_step_either_side",
    case=padded_either_side,
    extra_cases=(all_on_the_left, all_on_the_right),
    extremes=True,
    axes={**POOLING_AXES, "mask": "B T"},
    no_loop=True,
    reference=last_one_by_one,
    mistakes=(
        catalogue.PADDING_SIDE_MISMATCH.by(lambda x, mask: step_at(x, mask.sum(1) - 1)),
        catalogue.LAST_COLUMN_NOT_LAST_STEP.by(
            lambda outputs, mask: outputs[:, -1], ask="Only some rows are padded on the left."
        ),
        Mistake(
            "first-real-step",
            "you found the first real step.",
            "This happens with `argmax`, which gives the first of several values that tie. How "
            "can you make later positions score higher?",
            lambda x, mask: step_at(x, mask.long().argmax(1)),
        ),
        catalogue.ONE_SIDE_FOR_ALL.by(
            lambda x, mask: step_at(x, mask.sum(1) - 1) if mask[:, 0].all() else x[:, -1],
            lambda x, mask: x[:, -1] if mask[:, -1].all() else step_at(x, mask.sum(1) - 1),
        ),
        catalogue.EVERY_ROW_AT_EVERY_END.by(lambda x, mask: x[:, mask.cumsum(1).argmax(1)]),
        ROWS_POOLED_TOGETHER.by(lambda outputs, mask: outputs[mask][-1]),
    ),
    hints=(
        "Forget the lengths. You want the largest position at which the mask is True.",
        "Number the positions 0 to T - 1, and let the mask turn the padded ones into 0.",
        "The largest number left in each row is its index. Then pair it with the row, as before.",
    ),
)
