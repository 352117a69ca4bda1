"""Masking by hand, for a loss that has no ignore_index."""

from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_02_padding import MASK_OFF_BY_ONE, is_real, real_steps
from grader.exercises.lesson_06_masked_loss import common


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


def real_errors(predictions: Tensor, targets: Tensor, lengths: Tensor) -> Tensor:
    return torch.cat(real_steps(predictions - targets, lengths))


def mse_of_real_steps(predictions: Tensor, targets: Tensor, lengths: Tensor) -> Tensor:
    return real_errors(predictions, targets, lengths).square().mean()


def from_squares(combine: Answer) -> Answer:
    """An answer that squares every error, then calls `combine(squares, real)`, both `(B, T, H)`."""
    return lambda x, y, lengths: combine((x - y).square(), is_real(x, lengths).expand_as(x))


def one_side_zeroed(x: Tensor, y: Tensor, lengths: Tensor) -> Tensor:
    return (x * is_real(x, lengths) - y).square()


masked_mse = Exercise(
    "masked_mse",
    case=measurements,
    extra_cases=(exact_and_far_off,),
    extremes=True,
    reference=mse_of_real_steps,
    probe=with_fixed_targets,
    axes={"predictions": "B T H", "targets": "B T H"},
    mistakes=(
        Mistake(
            "padding-counted-in-loss",
            "the padding counts in your loss.",
            "This happens when nothing leaves it out, or when a mask is applied after the loss "
            "has been averaged, which changes nothing. Where can the lengths act before the mean "
            "is taken?",
            from_squares(lambda squares, real: squares.mean()),
        ),
        Mistake(
            *common.MASKED_LATE,
            (
                from_squares(lambda squares, real: (squares.mean() * real).mean()),
                from_squares(lambda squares, real: (squares.mean() * real).sum()),
                from_squares(lambda squares, real: (squares.mean() * real[..., 0]).sum()),
                from_squares(lambda squares, real: squares.mean() / real.size(2)),
            ),
        ),
        Mistake(*common.ALL_SLOTS, from_squares(lambda squares, real: (squares * real).mean())),
        Mistake(
            "features-not-counted",
            "your loss is H times too large.",
            "Each real step has H numbers. Do you divide by the steps alone? A mask `(B, T, 1)` "
            "broadcasts in a product, but not in its own sum.",
            from_squares(lambda squares, real: squares[real].sum() / real[..., 0].sum()),
        ),
        Mistake(*common.PADDING_IN_SUM, from_squares(lambda sq, real: sq.sum() / real.sum())),
        Mistake(*common.NOT_DIVIDED, from_squares(lambda squares, real: squares[real].sum())),
        Mistake(*common.BY_ROWS, from_squares(lambda sq, real: sq[real].sum() / len(sq))),
        Mistake(
            *common.MEAN_OF_ROWS,
            from_squares(lambda sq, real: ((sq * real).sum((1, 2)) / real.sum((1, 2))).mean()),
        ),
        Mistake(
            *common.MASK_INVERTED,
            (
                from_squares(lambda squares, real: squares[~real].mean()),
                from_squares(lambda squares, real: squares[~real].sum() / real.sum()),
            ),
        ),
        Mistake(
            *MASK_OFF_BY_ONE,
            (
                lambda x, y, n: mse_of_real_steps(x, y, n + 1),
                lambda x, y, n: real_errors(x, y, n + 1).square().sum() / (n.sum() * x.size(2)),
            ),
        ),
        Mistake(
            "mask-ignores-width",
            "your mask is not as wide as the tensor that it indexes.",
            "The batch can be padded wider than its longest row. Which axis of `targets` gives T?",
            error=r"shape of the mask \[\d+, \d+\] at index 1 does not match",
        ),
        Mistake(
            "cut-at-the-longest",
            "you cut every row at the longest length.",
            "The shorter rows still have padding before that point. Each row has its own end.",
            lambda x, y, n: (x - y)[:, : n.max()].square().mean(),
        ),
        Mistake(
            "one-side-masked",
            "you zeroed the padding of the predictions, but not of the targets.",
            "Their difference there is still not zero. Which one tensor could you mask instead?",
            (
                lambda x, y, n: one_side_zeroed(x, y, n).mean(),
                lambda x, y, n: one_side_zeroed(x, y, n).sum() / (n.sum() * x.size(2)),
            ),
        ),
        Mistake(
            "pad-shares-real-id",
            "you took every target that is 0 for padding.",
            "A real measurement can be 0, and this padding can hold anything. "
            "Which input says where each row ends?",
            lambda x, y, lengths: (x - y)[y != 0].square().mean(),
        ),
        Mistake(
            "not-mean-of-squares",
            "your masking is right, but this is not the mean of the squared errors.",
            "Square each difference, and then average, with no root afterwards.",
            (
                lambda *inputs: real_errors(*inputs).abs().mean(),
                lambda *inputs: real_errors(*inputs).mean(),
                lambda *inputs: real_errors(*inputs).mean().square(),
                lambda *inputs: mse_of_real_steps(*inputs).sqrt(),
            ),
        ),
    ),
    hints=(
        "Make the `(B, T)` mask from the lengths, as in lesson 02.",
        "Keep each number's squared error, and take the padding out before you add them up.",
        "The count is the real steps times H. Indexing with the mask keeps only the real steps, "
        "and then a plain mean counts them for you.",
    ),
)
