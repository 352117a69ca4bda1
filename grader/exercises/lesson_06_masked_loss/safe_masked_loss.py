"""The masked loss at its two edges: a pad id that is no class, and a batch of padding alone."""

from dataclasses import replace

import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_06_masked_loss import common
from grader.exercises.lesson_06_masked_loss.masked_loss import mean_over_real_tokens
from grader.exercises.shared.losses import SHAPES_DO_NOT_FIT


def any_pad_id(layout: Layout) -> Inputs:
    """In turn: just past the classes, a class, and negative."""
    pad_id = (layout.classes, layout.pad_id, -100, -1)[(layout.batch + 1) % 4]
    return common.padded_batch(replace(layout, pad_id=pad_id))


def emptied(pad_id: int, rows: slice) -> Inputs:
    inputs = common.padded_batch(replace(LAYOUTS[1], pad_id=pad_id))
    inputs["targets"][rows] = pad_id
    return inputs


def batched(logits: Tensor, targets: Tensor, pad_id: int) -> Tensor:
    total = F.cross_entropy(logits.mT, targets, ignore_index=pad_id, reduction="sum")
    count = (targets != pad_id).sum().clamp(min=1)
    return total / count


safe_masked_loss = Exercise(
    "safe_masked_loss",
    case=any_pad_id,
    extra_cases=(
        lambda: emptied(4, slice(None)),
        lambda: emptied(0, slice(None)),
        lambda: emptied(4, slice(1)),
        common.confident_padded_batch,
    ),
    extremes=True,
    axes=common.LOSS_AXES,
    reference=mean_over_real_tokens,
    mistakes=(
        Mistake(
            "all-padding-nan",
            "a batch of padding alone gives NaN.",
            "The mean of no tokens is 0 / 0. If you take the sum yourself, what can you divide it "
            "by when the count is 0?",
            altered(batched, ".clamp(min=1)", ""),
        ),
        catalogue.PAD_ID_LOOKED_UP.by(
            error=r"Target -?\d+ is out of bounds|index -?\d+ is out of bounds|Class values must"
        ),
        Mistake(
            "count-inflated",
            "you divide by one more than the number of real tokens.",
            "As a guard against 0 / 0, that makes every other mean too small. How can you raise "
            "only a count of 0?",
            altered(batched, ".clamp(min=1)", " + 1"),
        ),
        catalogue.LOSS_DIVIDED_BY_ALL_POSITIONS.by(
            altered(batched, "/ count", "/ targets.numel()")
        ),
        catalogue.TOTAL_DIVIDED_WRONGLY.by(
            altered(batched, "/ count", "/ len(targets)"),
            altered(batched, "/ count", "/ targets.size(1)"),
        ),
        catalogue.LOSS_DIVIDED_TWICE.by(
            altered(batched, '"sum"', '"mean"'), altered(batched, "/ count", "/ count**2")
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(
            altered(batched, "!= pad_id", "!= 0"), altered(batched, "!= pad_id", "> 0")
        ),
        catalogue.CLASS_DIM_LAST.by(altered(batched, ".mT", ""), error=SHAPES_DO_NOT_FIT),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(altered(batched, ".mT", ".reshape(logits.mT.shape)")),
        catalogue.SOFTMAX_BEFORE_CROSS_ENTROPY.by(altered(batched, ".mT", ".softmax(2).mT")),
        common.FRAGILE_MEAN,
        common.PAD_ID_AS_WEIGHT,
        common.TENSORS_AS_SETTINGS,
    ),
    hints=(
        "`ignore_index` already deals with the first edge. The second comes from its division.",
        "Ask for the sum, which is 0 for padding alone and keeps its link to the logits.",
        "Count the real targets yourself, and `clamp` that count so that it is never below 1.",
    ),
)
