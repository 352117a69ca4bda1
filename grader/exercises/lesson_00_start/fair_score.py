"""A word's mean, whatever it is padded to."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue


def zero_padded_numbers(layout: Layout) -> Inputs:
    lengths = layout.length_tensor()
    batch = torch.randint(1, 10, (layout.batch, layout.width))
    batch[torch.arange(layout.width) >= lengths[:, None]] = 0
    return {"batch": batch.float(), "lengths": lengths}


def with_a_real_zero() -> Inputs:
    return {"batch": torch.tensor([[4.0, 0, 5], [0, 6, 0]]), "lengths": torch.tensor([3, 2])}


def with_signs_and_fractions() -> Inputs:
    batch = torch.tensor([[-4.5, 0.5, 0], [2500.5, -0.25, 1], [0.25, 0, 0]])
    return {"batch": batch, "lengths": torch.tensor([2, 3, 1])}


def score_one_by_one(batch: Tensor, lengths: Tensor) -> Tensor:
    return torch.stack([row[:length].mean() for row, length in zip(batch, lengths, strict=True)])


def batched(batch: Tensor, lengths: Tensor) -> Tensor:
    return batch.sum(1) / lengths


fair_score = Exercise(
    "fair_score",
    case=zero_padded_numbers,
    extra_cases=(with_a_real_zero, with_signs_and_fractions),
    extremes=True,
    axes={"batch": "B T", "result": "B"},
    gradients=False,
    reference=score_one_by_one,
    mistakes=(
        catalogue.MEAN_OVER_PADDING.by(
            lambda batch, lengths: batch.mean(1), altered(batched, "/ lengths", "/ lengths.max()")
        ),
        catalogue.SUM_NOT_DIVIDED.by(altered(batched, "/ lengths", "")),
        Mistake(
            "score-divided-twice",
            "you divided twice: by the number of slots, and by the lengths.",
            "A mean has been divided once already, by the wrong number. What comes before that?",
            altered(batched, "sum(1)", "mean(1)"),
        ),
        catalogue.POOLED_WRONG_AXIS.by(
            altered(batched, "sum(1)", "sum(0)"),
            altered(batched, "sum(1)", "sum()"),
            lambda batch, lengths: batch.mean(),
            ask="Each word needs a total of its own: which `dim` runs along a row?",
        ),
        catalogue.PAD_SHARES_REAL_ID.by(
            altered(batched, "/ lengths", "/ (batch != 0).sum(1)"),
            altered(batched, "/ lengths", "/ (batch > 0).sum(1)"),
            ask="What tells you for certain how long each word is?",
        ),
        catalogue.DIVIDED_BY_BATCH_TOTAL.by(
            altered(batched, "/ lengths", "/ len(lengths)"),
            altered(batched, "/ lengths", "/ lengths.sum()"),
            ask="`lengths` already holds a count for each row.",
        ),
    ),
    hints=(
        "A mean is a total divided by a count. Which of the two does padding with zeros spoil?",
        "`sum` takes a `dim`, as `mean` does. And dividing two tensors works entry by entry.",
    ),
)
