"""From a mask of ones and zeros to one that is added to the scores."""

from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Mistake
from grader.exercises.lesson_02_padding import padded_either_side

AS_GOOD_AS_INFINITE = 1000


def two_values(attention_mask: Tensor, real: float = 0.0, padding: float = -torch.inf) -> Tensor:
    rows = attention_mask.tolist()
    return torch.tensor([[real if flag else padding for flag in row] for row in rows])


def large_as_infinite(answer: Answer, attention_mask: Tensor) -> Any:
    result = answer(attention_mask)
    if isinstance(result, Tensor) and result.is_floating_point():
        return torch.where(result.abs() >= AS_GOOD_AS_INFINITE, result * torch.inf, result)
    return result


additive_mask = Exercise(
    "additive_mask",
    case=lambda layout: {"attention_mask": padded_either_side(layout)["mask"].long()},
    reference=two_values,
    probe=large_as_infinite,
    axes={"attention_mask": "B S", "result": "B S"},
    extremes=True,
    mistakes=(
        Mistake(
            "float-zero-one-mask",
            "your mask holds only small numbers.",
            "Adding 1 to a score, or taking 1 away, changes a key's weight and leaves it in view. "
            "What must a score be for its weight to be 0?",
            (
                lambda mask: two_values(mask, 1.0, 0.0),
                lambda mask: two_values(mask, 0.0, 1.0),
                lambda mask: two_values(mask, 0.0, -1.0),
            ),
        ),
        Mistake(
            "key-padding-mask-inverted",
            "you hid the real tokens.",
            "In this mask 1 means real. Which entries should lose their weight?",
            lambda mask: two_values(mask, -torch.inf, 0.0),
        ),
        Mistake(
            "zero-times-infinity",
            "your mask holds NaN.",
            "One NaN among the scores spoils that query's whole softmax. It is what 0 times "
            "infinity gives. Can you choose between two values, or fill one in, without "
            "multiplying?",
            (
                lambda mask: two_values(mask, torch.nan, -torch.inf),
                lambda mask: two_values(mask, -torch.inf, torch.nan),
            ),
        ),
        Mistake(
            "masked-fill-discarded",
            "your mask is zero, or almost zero, everywhere, so it hides nothing.",
            "This happens when the result of `masked_fill` is not kept, since it returns a copy, "
            "or when the filler is tiny: `-1e-9` is almost 0, unlike `-1e9`.",
            lambda mask: two_values(mask, 0.0, 0.0),
        ),
        Mistake(
            "real-scores-shifted",
            "the padding is hidden, but the real tokens still hold 1.",
            "A softmax would forgive that, since all of them rise alike. The statement asks for 0, "
            "which leaves the scores as they were.",
            lambda mask: two_values(mask, 1.0, -torch.inf),
        ),
        Mistake(
            "sign-flipped",
            "the padding gets a huge positive number.",
            "It would then take all the weight. Which sign makes a key vanish from a softmax?",
            lambda mask: two_values(mask, 0.0, torch.inf),
        ),
        Mistake(
            "boolean-not-additive",
            "you returned a bool mask.",
            "That is the other form. This exercise asks for floats that can be added to scores.",
            (lambda mask: mask == 0, lambda mask: mask == 1),
        ),
        Mistake(
            "mask-left-integer",
            "your mask, or a tensor that you fill on the way to it, holds integers.",
            "Only floats can hold infinity, and attention refuses an integer mask. `zeros_like` "
            "and `masked_fill` keep the dtype that they are given.",
            (
                lambda mask: (1 - mask) * -1000,
                lambda mask: (1 - mask) * -10_000,
                lambda mask: (1 - mask) * -(10**9),
            ),
            error=r"cannot be converted to type (int64_t|long)",
        ),
    ),
    hints=(
        "You need a float tensor of the same shape, with one value for real and one for padding.",
        "Start from float zeros and fill in the padding, or choose with `torch.where`. "
        "Do not multiply by infinity.",
    ),
)
