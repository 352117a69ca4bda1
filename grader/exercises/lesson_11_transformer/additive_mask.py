"""From a mask of ones and zeros to one that is added to the scores."""

from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Mistake
from grader.exercises import catalogue
from grader.exercises.shared.steps import padded_either_side

AS_GOOD_AS_INFINITE = 1000


def large_as_infinite(answer: Answer, attention_mask: Tensor) -> Any:
    result = answer(attention_mask)
    if isinstance(result, Tensor) and result.is_floating_point():
        return torch.where(result.abs() >= AS_GOOD_AS_INFINITE, result * torch.inf, result)
    return result


def two_values(attention_mask: Tensor) -> Tensor:
    rows = attention_mask.tolist()
    return torch.tensor([[0.0 if flag else -torch.inf for flag in row] for row in rows])


additive_mask = Exercise(
    "additive_mask",
    case=lambda layout: {"attention_mask": padded_either_side(layout)["mask"].long()},
    extremes=True,
    axes={"attention_mask": "B S", "result": "B S"},
    probe=large_as_infinite,
    reference=two_values,
    mistakes=(
        catalogue.FLOAT_ZERO_ONE_MASK.by(Tensor.float, lambda m: 1.0 - m, lambda m: m - 1.0),
        catalogue.KEY_PADDING_MASK_INVERTED.by(lambda m: m * -1e9, ask="Here 1 means real."),
        Mistake(
            "zero-times-infinity",
            "your mask holds NaN.",
            "That is what 0 times infinity gives, and one NaN spoils a whole softmax. Can you "
            "choose between two values, or fill one in, without multiplying?",
            (lambda m: (1 - m) * -torch.inf, lambda m: m * -torch.inf),
        ),
        Mistake(
            "masked-fill-discarded",
            "your mask is zero, or almost zero, everywhere, so it hides nothing.",
            "This happens when the result of `masked_fill` is not kept, since it returns a copy, "
            "or when the filler is tiny: `-1e-9` is almost 0, unlike `-1e9`.",
            lambda m: torch.zeros(m.shape),
        ),
        Mistake(
            "mask-not-float",
            "your mask, or a tensor that you fill on the way to it, does not hold floats.",
            "Only floats can hold infinity, and only a float mask is added to the scores. "
            "`zeros_like` and `masked_fill` keep the dtype that they are given.",
            (lambda m: (m - 1) * 10**4, lambda m: (m - 1) * 10**9, Tensor.logical_not, Tensor.bool),
            error=r"cannot be converted to type (int64_t|long)",
        ),
    ),
    hints=(
        "You need a float tensor of the same shape, with one value for real and one for padding.",
        "Start from float zeros and fill in the padding, or choose with `torch.where`. "
        "Do not multiply by infinity.",
    ),
)
