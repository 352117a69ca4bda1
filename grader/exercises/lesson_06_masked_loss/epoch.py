"""One loss for many batches."""

import random
from dataclasses import replace

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_06_masked_loss import common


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


def real_tokens(targets: Tensor, pad_id: int) -> Tensor:
    return (targets != pad_id).sum()


def weighted(weight: Answer, divisor: Answer | None = None) -> Answer:
    """An answer that weights each batch by `weight(targets, pad_id)`, over the sum of `divisor`."""

    def answer(losses: list[float], batches: list[Tensor], pad_id: int) -> float:
        total = sum(loss * weight(y, pad_id) for loss, y in zip(losses, batches, strict=True))
        return total / sum((divisor or weight)(y, pad_id) for y in batches)

    return answer


epoch_loss = Exercise(
    "epoch_loss",
    case=uneven_batches,
    extra_cases=(one_token_in_all, perfect_and_terrible),
    extremes=True,
    reference=mean_token_by_token,
    gradients=False,
    mistakes=(
        Mistake(
            "mean-of-batch-means",
            "you gave each batch, or each row, the same say.",
            "Then the figure changes when the same data is batched another way. "
            "How many tokens does each batch's mean stand for?",
            (weighted(lambda y, pad_id: 1), weighted(lambda y, pad_id: len(y))),
        ),
        Mistake(
            "weighted-by-all-positions",
            "your counts take in the padding.",
            "Each loss is a mean over real tokens only. Where does your code use `pad_id`?",
            (
                weighted(lambda y, pad_id: y.numel()),
                weighted(lambda y, pad_id: y.size(1)),
                weighted(real_tokens, lambda y, pad_id: y.numel()),
            ),
        ),
        Mistake(*common.PAD_IS_ZERO, weighted(lambda y, pad_id: real_tokens(y, 0))),
        Mistake(
            "mask-inverted",
            "you weighted each batch by its padding, not by its real tokens.",
            "Which comparison with `pad_id` is True at the tokens that a batch's mean stands for?",
            weighted(lambda y, pad_id: (y == pad_id).sum()),
        ),
        Mistake(
            "loss-divided-twice",
            "you added up the batches' means as if they were totals.",
            "Each has already been divided by its batch's count. How do you get its total back?",
            weighted(lambda y, pad_id: 1, real_tokens),
        ),
        Mistake(
            "total-divided-wrongly",
            "your total is right, but it is not divided by the number of real tokens.",
            "The divisor must count the same things as the weights, over the whole epoch.",
            (
                weighted(real_tokens, lambda y, pad_id: 1),
                weighted(real_tokens, lambda y, pad_id: len(y)),
                lambda losses, ys, p: (
                    mean_token_by_token(losses, ys, p) * sum(real_tokens(y, p) for y in ys)
                ),
            ),
        ),
        Mistake(
            "list-used-as-tensor",
            "you used a Python list or bool as if it were a tensor.",
            "Comparing a list with a number gives one bool. Did you use the whole list of batches "
            "at once? They differ in size, so count the real tokens of each in turn.",
            error=r"'(bool|list)' object has no attribute '(sum|mean|numel|size|shape|ne|eq|float"
            r"|long|int|item|view|reshape|flatten|count_nonzero)'",
        ),
        Mistake(
            "one-batch-only",
            "your result is the loss of a single batch.",
            "Is the `return` inside your loop, or does `=` stand where `+=` should?",
            (lambda losses, ys, p: losses[0], lambda losses, ys, p: losses[-1]),
        ),
    ),
    hints=(
        "A batch's mean is its total divided by its count of real tokens. You can find the count.",
        "Turn each mean back into a total. Add up the totals and the counts, and divide once.",
    ),
)
