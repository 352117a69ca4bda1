"""The mean of each row's real steps."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_02_padding import common
from grader.exercises.shared.steps import mean_one_by_one, real_steps


def batched(outputs: Tensor, lengths: Tensor) -> Tensor:
    real = (torch.arange(outputs.size(1)) < lengths[:, None]).unsqueeze(2)
    total = (outputs * real).sum(1)
    return total / lengths.unsqueeze(1)


masked_mean = Exercise(
    "masked_mean",
    case=common.outputs_and_lengths,
    extra_cases=(common.padded_with_zeros,),
    extremes=True,
    axes=common.POOLING_AXES,
    no_loop=True,
    reference=mean_one_by_one,
    mistakes=(
        catalogue.MEAN_OVER_PADDING.by(lambda outputs, lengths: outputs.mean(1)),
        catalogue.SUM_INCLUDES_PADDING.by(altered(batched, "outputs * real", "outputs")),
        catalogue.DIVIDED_BY_WIDTH.by(
            altered(batched, "lengths.unsqueeze(1)", "outputs.size(1)"),
            altered(batched, "lengths.unsqueeze(1)", "lengths.max()"),
        ),
        catalogue.DIVIDED_BY_BATCH_TOTAL.by(
            altered(batched, "lengths.unsqueeze(1)", "lengths.sum()"),
            altered(batched, "lengths.unsqueeze(1)", "len(lengths)"),
            altered(batched, "total /", "total / outputs.size(2) /"),
        ),
        catalogue.SUM_NOT_DIVIDED.by(altered(batched, "/ lengths.unsqueeze(1)", "")),
        catalogue.LENGTHS_DIVIDE_FEATURES.by(altered(batched, ".unsqueeze(1)", "")),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(
            altered(batched, "<", "<="),
            altered(batched, "<", "<=", "lengths.unsqueeze(1)", "real.sum(1)"),
        ),
        catalogue.MASK_INVERTED.by(
            altered(batched, "* real", "* ~real"),
            altered(batched, "* real", "* ~real", "lengths.unsqueeze(1)", "outputs.size(1)"),
        ),
        catalogue.POOLED_WRONG_AXIS.by(
            altered(batched, "sum(1)", "sum(0)"),
            altered(batched, "sum(1)", "sum(2)"),
            altered(batched, "sum(1)", "sum()"),
        ),
        Mistake(
            "mean-divided-again",
            "you divided twice: by T, and by the lengths.",
            "A mean has been divided once already, by T. What comes before that?",
            (altered(batched, "sum(1)", "mean(1)"), lambda x, n: x.mean(1) / n[:, None]),
        ),
        catalogue.PADDING_FOUND_BY_VALUE.by(
            lambda x, lengths: x.sum(1) / (x != 0).sum(1),
            lambda x, lengths: x.sum(1) / (x != 0).any(2, keepdim=True).sum(1),
            altered(batched, "lengths.unsqueeze(1)", "(outputs * real != 0).sum(1)"),
        ),
        catalogue.WIDTH_IGNORED.by(
            altered(batched, "outputs.size(1)", "lengths.max()"),
            altered(
                batched, "outputs.size(1)", "lengths.max()", "* real", ".masked_fill(~real, 0)"
            ),
            altered(batched, "outputs.size(1)", "len(outputs)"),
            error=common.MASK_INDEX_NOT_T_WIDE,
        ),
        common.ROWS_POOLED_TOGETHER.by(
            lambda outputs, lengths: torch.cat(real_steps(outputs, lengths)).mean(0),
            lambda outputs, lengths: torch.cat(real_steps(outputs, lengths)).mean(),
            altered(batched, "sum(1)", "sum((0, 1))"),
        ),
    ),
    hints=(
        "A mean is a sum divided by a count. The padding must stay out of both.",
        "Build the `(B, T)` mask and give it a third axis of size 1, so that it covers all H.",
        "Zero the padding, add up along time, and divide by the lengths as a `(B, 1)` column.",
    ),
)
