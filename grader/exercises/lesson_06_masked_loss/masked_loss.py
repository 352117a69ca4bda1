"""The mean cross-entropy over real tokens."""

import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Exercise, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_06_masked_loss import common
from grader.exercises.shared.losses import SHAPES_DO_NOT_FIT


def mean_over_real_tokens(logits: Tensor, targets: Tensor, pad_id: int) -> Tensor:
    total, count = logits.sum() * 0, 0
    for row, row_targets in zip(logits, targets, strict=True):
        if length := int((row_targets != pad_id).sum()):
            total = total + F.cross_entropy(row[:length], row_targets[:length], reduction="sum")
            count += length
    return total / max(count, 1)


def batched(logits: Tensor, targets: Tensor, pad_id: int) -> Tensor:
    real = targets != pad_id
    losses = F.cross_entropy(logits.mT, targets, reduction="none")
    return (losses * real).sum() / real.sum()


masked_loss = Exercise(
    "masked_loss",
    case=common.padded_batch,
    extra_cases=(common.confident_padded_batch,),
    extremes=True,
    axes=common.LOSS_AXES,
    reference=mean_over_real_tokens,
    mistakes=(
        catalogue.PADDING_COUNTED_IN_LOSS.by(altered(batched, "none", "mean")),
        common.MASKED_LATE.by(
            altered(batched, "none", "mean", ".sum() / real.sum()", ".mean()"),
            altered(batched, "none", "mean", ".sum() / real.sum()", ".sum()"),
            altered(batched, "none", "mean", ".sum() / real.sum()", ""),
        ),
        catalogue.SUM_INCLUDES_PADDING.by(altered(batched, "* real", "")),
        catalogue.LOSS_DIVIDED_BY_ALL_POSITIONS.by(altered(batched, "real.sum()", "real.numel()")),
        catalogue.TOTAL_DIVIDED_WRONGLY.by(
            altered(batched, "real.sum()", "len(real)"),
            altered(batched, "real.sum()", "real.size(1)"),
        ),
        catalogue.LOSS_DIVIDED_TWICE.by(altered(batched, "real.sum()", "real.sum() ** 2")),
        catalogue.MEAN_OF_BATCH_MEANS.by(
            altered(batched, ".sum() / real.sum()", ".sum(1).div(real.sum(1)).mean()")
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(
            altered(batched, "!= pad_id", "!= 0"),
            altered(batched, "real.sum()", "(targets != 0).sum()"),
        ),
        common.ABOVE_PAD_ID.by(altered(batched, "!=", ">")),
        common.MASKED_BY_PREDICTION.by(altered(batched, "targets !=", "logits.argmax(2) !=")),
        Mistake(
            "targets-masked-not-losses",
            "the padding is scored as if its target were class 0.",
            "This happens when the mask zeroes the targets. A target of 0 is scored like any "
            "other. What has to be zero for a slot to add nothing?",
            lambda logits, targets, pad_id: F.cross_entropy(
                logits.mT, targets * (targets != pad_id)
            ),
        ),
        Mistake(
            "logits-masked-not-losses",
            "each slot of padding adds log V to your total.",
            "This happens when the mask zeroes the logits. That gives every class the same "
            "probability, which still has a cost. What has to be zero for a slot to add nothing?",
            (
                altered(batched, "* real", "", ".mT", ".mT * real[:, None]"),
                altered(batched, "none", "mean", ".mT", ".mT * real[:, None]"),
            ),
        ),
        catalogue.CLASS_DIM_LAST.by(
            altered(batched, ".mT", ""),
            altered(batched, ".mT", "", "none", "mean"),
            error=SHAPES_DO_NOT_FIT,
        ),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(altered(batched, ".mT", ".reshape(logits.mT.shape)")),
        catalogue.SOFTMAX_BEFORE_CROSS_ENTROPY.by(altered(batched, ".mT", ".softmax(2).mT")),
        common.RAW_LOGITS.by(altered(batched, "cross_entropy", "nll_loss")),
        common.FRAGILE_MEAN,
        common.PAD_ID_AS_WEIGHT,
        common.TENSORS_AS_SETTINGS,
    ),
    hints=(
        "There are two separate jobs: a layout that `cross_entropy` takes, and leaving out the "
        "padding.",
        "Join B and T in both tensors, or move the classes to axis 1.",
        "One argument of `cross_entropy` keeps the padding out of both the sum and the count.",
    ),
)
