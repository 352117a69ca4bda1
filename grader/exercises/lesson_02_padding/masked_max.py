"""The maximum of each row's real steps."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_02_padding import common
from grader.exercises.shared.steps import real_steps


def all_negative() -> Inputs:
    """Far enough below zero to beat a filler such as -1000, but not one that is really large."""
    return {"outputs": -2000 - torch.rand(2, 3, 4) * 7000, "lengths": torch.tensor([2, 3])}


def max_one_by_one(outputs: Tensor, lengths: Tensor) -> Tensor:
    return torch.stack([row.amax(0) for row in real_steps(outputs, lengths)])


def batched(outputs: Tensor, lengths: Tensor) -> Tensor:
    real = (torch.arange(outputs.size(1)) < lengths[:, None]).unsqueeze(2)
    return outputs.masked_fill(~real, -torch.inf).amax(1)


masked_max = Exercise(
    "masked_max",
    case=common.outputs_and_lengths,
    extra_cases=(all_negative, common.padded_with_zeros),
    extremes=True,
    axes=common.POOLING_AXES,
    no_loop=True,
    reference=max_one_by_one,
    mistakes=(
        catalogue.MAX_OVER_PADDING.by(lambda outputs, lengths: outputs.amax(1)),
        catalogue.PADDING_FILLED_WITH_ZERO.by(
            *(altered(batched, "torch.inf", str(n)) for n in (0, 1, 10, 100, 999, 1000))
        ),
        catalogue.PADDING_FILLED_WITH_INFINITY.by(
            altered(batched, "-torch.inf", "torch.inf"), altered(batched, "-torch.inf", "1e9")
        ),
        catalogue.INFINITY_TIMES_ZERO.by(altered(batched, "masked_fill(~real,", "add(~real *")),
        catalogue.MASK_INVERTED.by(
            altered(batched, "~", ""),
            altered(batched, "~", "", "torch.inf", "1e9"),
            altered(batched, "~", "", "torch.inf", "0"),
        ),
        Mistake(
            "values-and-indices",
            "you returned the positions of the maxima, or the pair that holds them.",
            "`max` along an axis gives a pair, `values` and `indices`. Only the values are wanted.",
            (altered(batched, "amax", "max"), altered(batched, "amax", "argmax")),
        ),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(batched, "<", "<=")),
        catalogue.PADDING_FOUND_BY_VALUE.by(
            altered(batched, "~real", "outputs == 0"),
            altered(batched, "~real", "(outputs == 0).all(2, keepdim=True)"),
        ),
        catalogue.WIDTH_IGNORED.by(
            altered(batched, "outputs.size(1)", "lengths.max()"),
            altered(batched, "outputs.size(1)", "len(outputs)"),
            error=common.MASK_INDEX_NOT_T_WIDE,
        ),
        common.ROWS_POOLED_TOGETHER.by(altered(batched, "amax(1)", "amax((0, 1))")),
    ),
    hints=(
        "Do not remove the padding. Replace it with something that cannot be the largest.",
        "`masked_fill` replaces where its mask is True, so it needs the opposite of your mask.",
        "Fill the padding with minus infinity, then take the maximum along the time axis.",
    ),
)
