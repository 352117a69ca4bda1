"""One word, two answers; and how checks work."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.checking.quiz import Choice, Option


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


fair_score = Exercise(
    "fair_score",
    case=zero_padded_numbers,
    extra_cases=(with_a_real_zero, with_signs_and_fractions),
    extremes=True,
    reference=score_one_by_one,
    axes={"batch": "B T", "result": "B"},
    gradients=False,
    mistakes=(
        Mistake(
            "mean-over-padding",
            "the padding counts in your mean.",
            "The zeros add nothing to a row's total, but you divide by every slot. "
            "What should a word of two letters be divided by?",
            (
                lambda batch, lengths: batch.mean(1),
                lambda batch, lengths: batch.sum(1) / lengths.max(),
            ),
        ),
        Mistake(
            "sum-not-divided",
            "you returned each row's total.",
            "One step is left to make it a mean.",
            lambda batch, lengths: batch.sum(1),
        ),
        Mistake(
            "mean-divided-again",
            "you divided twice: by the number of slots, and by the lengths.",
            "This happens when a mean is divided: it has been divided once already, by the wrong "
            "number. What comes before that?",
            lambda batch, lengths: batch.mean(1) / lengths,
        ),
        Mistake(
            "pooled-wrong-axis",
            "you added up across the words.",
            "Each word needs a total of its own. Which `dim` runs along a row?",
            (
                lambda batch, lengths: batch.sum() / lengths,
                lambda batch, lengths: batch.sum(0) / lengths,
                lambda batch, lengths: batch.sum() / lengths.sum(),
                lambda batch, lengths: batch.mean(),
            ),
        ),
        Mistake(
            "not-added-up",
            "you divided each number, and did not add them up.",
            "The result needs one score for each row, not one for each slot.",
            (
                lambda batch, lengths: batch / lengths[:, None],
                lambda batch, lengths: batch / lengths,
            ),
        ),
        Mistake(
            "pad-shares-real-id",
            "you took every 0 for padding.",
            "A letter can be 0 too. What tells you for certain how long each word is?",
            (
                lambda batch, lengths: batch.sum(1) / (batch != 0).sum(1),
                lambda batch, lengths: batch.sum(1) / (batch > 0).sum(1),
            ),
        ),
        Mistake(
            "divided-by-batch-total",
            "you divided every word's total by one and the same number.",
            "Each word needs its own count. `lengths` holds one for each row, and `len(lengths)` "
            "only says how many rows there are.",
            (
                lambda batch, lengths: batch.sum(1) / len(lengths),
                lambda batch, lengths: batch.sum(1) / lengths.sum(),
                lambda batch, lengths: batch.sum(1) / lengths[0],
            ),
        ),
        Mistake(
            "every-total-by-every-length",
            "you divided every total by every length.",
            "A row and a column combine into a grid. Print the shapes of your totals and your "
            "lengths: each should have only one axis.",
            (
                lambda batch, lengths: batch.sum(1) / lengths[:, None],
                lambda batch, lengths: batch.sum(1, keepdim=True) / lengths,
            ),
        ),
        Mistake(
            "mean-rounded-down",
            "your scores are rounded down to whole numbers.",
            "This happens with `//`, or with a change to integers. Which division keeps the "
            "fraction?",
            lambda batch, lengths: batch.sum(1) // lengths,
        ),
    ),
    hints=(
        "A mean is a total divided by a count. Which of the two does padding with zeros spoil?",
        "`sum` takes a `dim`, as `mean` does. And dividing two tensors works entry by entry.",
    ),
)

longer_neighbour = Choice(
    id="longer_neighbour",
    question=(
        "A word of eight letters joins the batch, so every row is padded to eight slots. What does "
        "the first model, `score`, now give *ox*, which is `[1, 5]`?"
    ),
    options=(
        Option("3", "That is its score alone, and what a right model would give."),
        Option("1.5", "That was with four slots. Now the total of 6 is shared among more."),
        Option(
            "0.75",
            "The total is still 6, and it is divided by 8. The longest word in the batch decides "
            "the score of every other.",
            right=True,
        ),
        Option("An error", "The shapes are all valid, which is why such bugs last."),
    ),
)

EXERCISES = [fair_score, longer_neighbour]
