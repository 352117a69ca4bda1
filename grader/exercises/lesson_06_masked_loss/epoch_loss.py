"""One loss for many batches."""

import random
from dataclasses import replace

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue


def uneven_batches(layout: Layout) -> Inputs:
    """Batches that differ in their loss, their rows, and their tokens a row."""
    others = [replace(layout, lengths=(1,), width=2), replace(layout, lengths=(6, 4), width=6)]
    batches = [layout, *others[: layout.directions]]
    return {
        "batch_losses": [
            round(2 * place + random.uniform(0.5, 1.5), 2) for place in range(len(batches))
        ],
        "batch_targets": [batch.ids() for batch in batches],
        "pad_id": layout.pad_id,
    }


def one_token_in_all() -> Inputs:
    return {"batch_losses": [2.5], "batch_targets": [torch.tensor([[0, 1, 1]])], "pad_id": 1}


def perfect_and_terrible() -> Inputs:
    """A loss of 0 still has its tokens, and two batches may have the same loss."""
    targets = [[[1, 2, 3], [3, 0, 0]], [[2, 0]], [[1, 1, 0]]]
    return {
        "batch_losses": [0.0, 140.0, 140.0],
        "batch_targets": [torch.tensor(rows) for rows in targets],
        "pad_id": 0,
    }


def mean_token_by_token(losses: list[float], batches: list[Tensor], pad_id: int) -> float:
    each = [
        loss
        for loss, targets in zip(losses, batches, strict=True)
        for target in targets.flatten().tolist()
        if target != pad_id
    ]
    return sum(each) / len(each)


def batched(losses: list[float], batches: list[Tensor], pad_id: int) -> float:
    total, tokens = 0.0, 0
    for loss, targets in zip(losses, batches, strict=True):
        count = int((targets != pad_id).sum())
        total += loss * count
        tokens += count
    return total / tokens


epoch_loss = Exercise(
    "epoch_loss",
    case=uneven_batches,
    extra_cases=(one_token_in_all, perfect_and_terrible),
    extremes=True,
    gradients=False,
    reference=mean_token_by_token,
    mistakes=(
        catalogue.MEAN_OF_BATCH_MEANS.by(
            lambda losses, batches, pad_id: sum(losses) / len(losses),
            altered(batched, "(targets != pad_id).sum()", "len(targets)"),
        ),
        Mistake(
            "weighted-by-all-positions",
            "your counts take in the padding.",
            "Each loss is a mean over real tokens only. Where does your code use `pad_id`?",
            (
                altered(batched, "(targets != pad_id).sum()", "targets.numel()"),
                altered(batched, "(targets != pad_id).sum()", "targets.size(1)"),
                altered(batched, "+= count", "+= targets.numel()"),
            ),
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(altered(batched, "!= pad_id", "!= 0")),
        catalogue.LOSS_DIVIDED_TWICE.by(
            altered(batched, "loss * count", "loss"),
            ask="Here you are given the means. How do you get a batch's total back?",
        ),
        catalogue.TOTAL_DIVIDED_WRONGLY.by(
            altered(batched, "+= count", "+= 1"),
            altered(batched, "+= count", "+= len(targets)"),
            altered(batched, "/ tokens", ""),
        ),
    ),
    hints=(
        "A batch's mean is its total divided by its count of real tokens. You can find the count.",
        "Turn each mean back into a total. Add up the totals and the counts, and divide once.",
    ),
)
