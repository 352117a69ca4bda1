"""Masking by hand, for a loss that has no ignore_index."""

from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_06_masked_loss import common
from grader.exercises.shared.steps import is_real, real_steps


def measurements(layout: Layout) -> Inputs:
    return {
        "predictions": layout.steps(),
        "targets": layout.steps(),
        "lengths": layout.length_tensor(),
    }


def exact_and_far_off() -> Inputs:
    """Real steps that are predicted exactly, that are all zeros, and that are far off."""
    predictions = [[[1.0, 2.0], [0.0, 0.0], [3.0, -1.0]], [[-300.0, 5.0], [7.0, 7.0], [0.0, 2.0]]]
    targets = [[[1.0, 2.0], [4.0, -2.0], [0.0, 0.0]], [[200.0, 5.0], [90.0, -90.0], [1.0, 0.0]]]
    return {
        "predictions": torch.tensor(predictions),
        "targets": torch.tensor(targets),
        "lengths": torch.tensor([3, 1]),
    }


def with_fixed_targets(
    answer: Answer, predictions: Tensor, targets: Tensor, lengths: Tensor
) -> Any:
    """Targets are data, so an answer may pass a gradient to them or not."""
    return answer(predictions, targets.detach(), lengths)


def mse_of_real_steps(predictions: Tensor, targets: Tensor, lengths: Tensor) -> Tensor:
    return torch.cat(real_steps(predictions - targets, lengths)).square().mean()


def batched(predictions: Tensor, targets: Tensor, lengths: Tensor) -> Tensor:
    real = (torch.arange(targets.size(1)) < lengths[:, None]).unsqueeze(2)
    squares = (predictions - targets).square() * real
    count = real.sum() * targets.size(2)
    return squares.sum() / count


masked_mse = Exercise(
    "masked_mse",
    case=measurements,
    extra_cases=(exact_and_far_off,),
    extremes=True,
    probe=with_fixed_targets,
    axes={"predictions": "B T H", "targets": "B T H"},
    reference=mse_of_real_steps,
    mistakes=(
        catalogue.PADDING_COUNTED_IN_LOSS.by(lambda x, y, lengths: (x - y).square().mean()),
        common.MASKED_LATE.by(
            altered(batched, "* real", ".mean() * real"),
            altered(batched, "* real", ".mean() * real", ".sum() / count", ".mean()"),
            altered(batched, "* real", ".mean() * real", "/ count", ""),
        ),
        catalogue.LOSS_DIVIDED_BY_ALL_POSITIONS.by(altered(batched, ".sum() / count", ".mean()")),
        Mistake(
            "features-not-counted",
            "your loss is H times too large.",
            "Each real step has H numbers. Do you divide by the steps alone? A mask `(B, T, 1)` "
            "broadcasts in a product, but not in its own sum.",
            altered(batched, "* targets.size(2)", ""),
        ),
        catalogue.SUM_INCLUDES_PADDING.by(altered(batched, "* real", "")),
        catalogue.MEAN_OF_BATCH_MEANS.by(
            altered(batched, ".sum() / count", ".mean(2).sum(1).div(lengths).mean()")
        ),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(
            altered(batched, "<", "<="), altered(batched, "<", "<=", "real.sum()", "lengths.sum()")
        ),
        catalogue.WIDTH_IGNORED.by(
            error=r"shape of the mask \[\d+, \d+\] at index 1 does not match"
        ),
        Mistake(
            "cut-at-the-longest",
            "you cut every row at the longest length.",
            "The shorter rows still have padding before that point. Each row has its own end.",
            lambda x, y, lengths: (x - y)[:, : lengths.max()].square().mean(),
        ),
        Mistake(
            "one-side-masked",
            "you zeroed the padding of the predictions, but not of the targets.",
            "Their difference there is still not zero. Which one tensor could you mask instead?",
            (
                altered(batched, "* real", "", "- targets", "* real - targets"),
                lambda x, y, lengths: (x * is_real(x, lengths) - y).square().mean(),
            ),
        ),
        catalogue.PAD_SHARES_REAL_ID.by(lambda x, y, lengths: (x - y)[y != 0].square().mean()),
    ),
    hints=(
        "Make the `(B, T)` mask from the lengths, as in lesson 02.",
        "Keep each number's squared error, and take the padding out before you add them up.",
        "The count is the real steps times H. Indexing with the mask keeps only the real steps, "
        "and then a plain mean counts them for you.",
    ),
)
