"""One loss for many batches."""

import random
from dataclasses import replace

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
        Mistake(*common.MASK_INVERTED, weighted(lambda y, pad_id: (y == pad_id).sum())),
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
            "you used the list of batches as if it were one tensor.",
            "They differ in size, so they cannot be joined. Count the real tokens of each in turn.",
            error=r"'(bool|list)' object has no attribute|stack expects each tensor to be equal",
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
