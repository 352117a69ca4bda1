"""The mean and the maximum of the real steps."""

from collections.abc import Callable

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.exercises.lesson_02_padding.masks import mask_one_by_one
from grader.exercises.lesson_02_padding.steps import (
    FOUND_BY_VALUE,
    MASK_OFF_BY_ONE,
    POOLING_AXES,
    is_real,
    outputs_and_lengths,
    padded_with_zeros,
    real_steps,
)


def with_masks_not_t_wide(pool: Callable[[Tensor, Tensor], Tensor]) -> tuple[Answer, ...]:
    """`pool` takes the outputs and a mask with two axes, True where real."""
    return (
        lambda outputs, lengths: pool(outputs, mask_one_by_one(lengths, int(lengths.max()))),
        lambda outputs, lengths: pool(outputs, mask_one_by_one(lengths, outputs.size(0))),
        lambda outputs, lengths: pool(outputs, mask_one_by_one(lengths, outputs.size(2))),
        lambda outputs, lengths: pool(outputs, mask_one_by_one(lengths, 4)),
    )


def mean_of(zeroed: Tensor, real: Tensor) -> Tensor:
    return zeroed.sum(1) / real.sum(1, keepdim=True)


def real_values(outputs: Tensor, lengths: Tensor) -> Tensor:
    return torch.cat(real_steps(outputs, lengths))


MASK_NOT_T_WIDE = (
    "mask-ignores-width",
    "your mask is not as wide as the tensor that it masks.",
    "The mask must fit the batch, which can be padded wider than its longest row. "
    "Which axis of `outputs` gives T?",
)
MASK_INDEX_NOT_T_WIDE = r"shape of the mask \[\d+, \d+\] at index 1 does not match"
ROWS_POOLED_TOGETHER = (
    "rows-pooled-together",
    "you pooled the real steps of all the rows together.",
    "This happens when a batch is indexed with its mask: that gives one long list, which has "
    "forgotten the rows. How can you deal with the padding and keep the shape `(B, T, H)`?",
)


# masked_mean


def mean_one_by_one(outputs: Tensor, lengths: Tensor) -> Tensor:
    return torch.stack([row.mean(0) for row in real_steps(outputs, lengths)])


def real_sum(outputs: Tensor, lengths: Tensor) -> Tensor:
    return (outputs * is_real(outputs, lengths)).sum(1)


masked_mean = Exercise(
    "masked_mean",
    case=outputs_and_lengths,
    extra_cases=(padded_with_zeros,),
    extremes=True,
    reference=mean_one_by_one,
    axes=POOLING_AXES,
    no_loop=True,
    mistakes=(
        Mistake(
            "mean-over-padding",
            "you averaged over all T slots, padding included.",
            "The padding is in your sum and in your count. If you did mask, was the masked tensor "
            "kept and used? What should a row of length 2 add up, and divide by?",
            lambda outputs, lengths: outputs.mean(1),
        ),
        Mistake(
            "sum-includes-padding",
            "you divide by the right lengths, but the padding is still in your sum.",
            "A layer's output at a padded slot is not zero. How can you make it add nothing?",
            lambda outputs, lengths: outputs.sum(1) / lengths[:, None],
        ),
        Mistake(
            "divided-by-width",
            "you left the padding out of the sum, but not out of the count.",
            "A zero still counts towards a mean, so short rows come out too small. "
            "How many steps did each row really add up?",
            (
                lambda outputs, lengths: real_sum(outputs, lengths) / outputs.size(1),
                lambda outputs, lengths: real_sum(outputs, lengths) / lengths.max(),
            ),
        ),
        Mistake(
            "divided-by-batch-total",
            "you divided by a count that is not the row's own length.",
            "Each row is averaged alone, over its steps. Along which axes did you count?",
            (
                lambda outputs, lengths: real_sum(outputs, lengths) / lengths.sum(),
                lambda outputs, lengths: mean_one_by_one(outputs, lengths) / outputs.size(2),
                lambda outputs, lengths: real_sum(outputs, lengths) / len(lengths),
            ),
        ),
        Mistake(
            "sum-not-divided",
            "you returned the sum of the real steps.",
            "The masking is right. One step is left to make it a mean.",
            real_sum,
        ),
        Mistake(
            "lengths-divide-features",
            "your lengths line up with the H features, not with the B rows.",
            "Broadcasting lines shapes up from the right, so `(B, H) / (B,)` is an error, or "
            "silently wrong when B equals H. What shape should the divisor have?",
            lambda outputs, lengths: real_sum(outputs, lengths) / lengths,
        ),
        Mistake(
            *MASK_OFF_BY_ONE,
            (
                lambda outputs, lengths: real_sum(outputs, lengths + 1) / lengths[:, None],
                lambda outputs, lengths: mean_one_by_one(outputs, lengths + 1),
            ),
        ),
        Mistake(
            "mask-inverted",
            "you kept the padding and dropped the real steps.",
            "`masked_fill` changes the places where its mask is True, and a product keeps them. "
            "What does True mean in your mask?",
            (
                lambda outputs, lengths: (
                    (outputs.sum(1) - real_sum(outputs, lengths)) / lengths[:, None]
                ),
                lambda outputs, lengths: (outputs * ~is_real(outputs, lengths)).mean(1),
            ),
        ),
        Mistake(
            "pooled-wrong-axis",
            "you added up across the rows or the features.",
            "Pooling removes the time axis, axis 1, and keeps the rows and the features.",
            (
                lambda x, lengths: (x * is_real(x, lengths)).sum(2) / lengths[:, None],
                lambda x, lengths: (x * is_real(x, lengths)).sum(0) / lengths[:, None],
                lambda x, lengths: real_sum(x, lengths).sum() / lengths[:, None],
            ),
        ),
        Mistake(
            "mean-divided-again",
            "you divided twice: by T, and by the lengths.",
            "This happens when a mean is divided: it has been divided once already, by T. What "
            "comes before that?",
            (
                lambda x, lengths: real_sum(x, lengths) / x.size(1) / lengths[:, None],
                lambda x, lengths: x.mean(1) / lengths[:, None],
            ),
        ),
        Mistake(
            *FOUND_BY_VALUE,
            (
                lambda x, lengths: x.sum(1) / (x != 0).sum(1),
                lambda x, lengths: x.sum(1) / (x != 0).any(2, keepdim=True).sum(1),
                lambda x, lengths: real_sum(x, lengths) / real_sum(x != 0, lengths),
            ),
        ),
        Mistake(
            *MASK_NOT_T_WIDE,
            (
                *with_masks_not_t_wide(lambda x, m: mean_of(x * m[..., None], m)),
                *with_masks_not_t_wide(lambda x, m: mean_of(x.masked_fill(~m[..., None], 0), m)),
            ),
            error=MASK_INDEX_NOT_T_WIDE,
        ),
        Mistake(
            *ROWS_POOLED_TOGETHER,
            (
                lambda outputs, lengths: real_values(outputs, lengths).mean(0),
                lambda outputs, lengths: real_values(outputs, lengths).mean(),
                lambda outputs, lengths: real_values(outputs, lengths).sum(0) / lengths[:, None],
            ),
        ),
        Mistake(
            "not-added-up",
            "you divided each step, and did not add the steps up.",
            "The result has no time axis. Which operation removes it?",
            lambda x, lengths: x * is_real(x, lengths) / lengths[:, None, None],
        ),
        Mistake(
            "every-total-by-every-length",
            "you divided every row's sum by every length.",
            "`(B, 1, H)` and `(B, 1)` broadcast to `(B, B, H)`. Does your sum still have its time "
            "axis?",
            lambda x, lengths: real_sum(x, lengths)[:, None] / lengths[:, None],
        ),
    ),
    hints=(
        "A mean is a sum divided by a count. The padding must stay out of both.",
        "Build the `(B, T)` mask and give it a third axis of size 1, so that it covers all H.",
        "Zero the padding, add up along time, and divide by the lengths as a `(B, 1)` column.",
    ),
)


# masked_max


def max_one_by_one(outputs: Tensor, lengths: Tensor) -> Tensor:
    return torch.stack([row.amax(0) for row in real_steps(outputs, lengths)])


def filled(outputs: Tensor, lengths: Tensor, filler: float = -torch.inf) -> Tensor:
    return outputs.masked_fill(~is_real(outputs, lengths), filler)


def all_negative() -> Inputs:
    """Far enough below zero to beat a filler such as -1000, but not one that is really large."""
    return {"outputs": -2000 - torch.rand(2, 3, 4) * 7000, "lengths": torch.tensor([2, 3])}


masked_max = Exercise(
    "masked_max",
    case=outputs_and_lengths,
    extra_cases=(all_negative, padded_with_zeros),
    extremes=True,
    reference=max_one_by_one,
    axes=POOLING_AXES,
    no_loop=True,
    mistakes=(
        Mistake(
            "max-over-padding",
            "the padding can still win your maximum.",
            "Does anything mask it? If so, was the result kept? `masked_fill` returns a new "
            "tensor, and leaves the old one as it was.",
            lambda outputs, lengths: outputs.amax(1),
        ),
        Mistake(
            "padding-filled-with-zero",
            "your filler beats negative values.",
            "Zero adds nothing to a sum, but it wins a maximum whenever the real values are below "
            "it. So can -1, or -1000. Which value can never win?",
            (
                lambda outputs, lengths: filled(outputs, lengths, 0).amax(1),
                lambda outputs, lengths: filled(outputs, lengths, -1).amax(1),
                lambda outputs, lengths: filled(outputs, lengths, -10).amax(1),
                lambda outputs, lengths: filled(outputs, lengths, -100).amax(1),
                lambda outputs, lengths: filled(outputs, lengths, -999).amax(1),
                lambda outputs, lengths: filled(outputs, lengths, -1000).amax(1),
            ),
        ),
        Mistake(
            "padding-filled-with-infinity",
            "your filler wins the maximum in every row that has padding.",
            "You need the value that always loses. Check its sign.",
            (
                lambda outputs, lengths: filled(outputs, lengths, torch.inf).amax(1),
                lambda outputs, lengths: filled(outputs, lengths, 1e9).amax(1),
            ),
        ),
        Mistake(
            "infinity-times-zero",
            "every value of your result is NaN.",
            "This happens when a mask is multiplied by infinity: `0 * inf` is NaN, not 0, so the "
            "real steps are spoilt too. Which method replaces values without any arithmetic?",
            lambda outputs, lengths: (outputs + ~is_real(outputs, lengths) * -torch.inf).amax(1),
        ),
        Mistake(
            "mask-inverted",
            "you hid the real steps and kept the padding.",
            "`masked_fill` changes the places where its mask is True. "
            "What does True mean in your mask?",
            (
                lambda x, lengths: x.masked_fill(is_real(x, lengths), -torch.inf).amax(1),
                lambda x, lengths: x.masked_fill(is_real(x, lengths), -1e9).amax(1),
                lambda x, lengths: x.masked_fill(is_real(x, lengths), 0).amax(1),
            ),
        ),
        Mistake(
            "values-and-indices",
            "you returned the positions of the maxima, or the pair that holds them.",
            "`max` along an axis gives a pair, `values` and `indices`. Only the values are wanted.",
            (
                lambda outputs, lengths: filled(outputs, lengths).max(1),
                lambda outputs, lengths: filled(outputs, lengths).argmax(1),
            ),
        ),
        Mistake(*MASK_OFF_BY_ONE, lambda outputs, lengths: max_one_by_one(outputs, lengths + 1)),
        Mistake(
            "pooled-wrong-axis",
            "you took the maximum across the rows or the features.",
            "Pooling removes the time axis, axis 1, and keeps the rows and the features.",
            (
                lambda outputs, lengths: filled(outputs, lengths).amax(2),
                lambda outputs, lengths: filled(outputs, lengths).amax(0),
                lambda outputs, lengths: filled(outputs, lengths).max(),
            ),
        ),
        Mistake(
            *FOUND_BY_VALUE,
            (
                lambda x, lengths: x.masked_fill(x == 0, -torch.inf).amax(1),
                lambda x, lengths: x.masked_fill((x == 0).all(2, keepdim=True), -torch.inf).amax(1),
            ),
        ),
        Mistake(
            *MASK_NOT_T_WIDE,
            with_masks_not_t_wide(lambda x, m: x.masked_fill(~m[..., None], -torch.inf).amax(1)),
            error=MASK_INDEX_NOT_T_WIDE,
        ),
        Mistake(*ROWS_POOLED_TOGETHER, lambda x, lengths: real_values(x, lengths).amax(0)),
        Mistake(
            "maximum-divided",
            "you divided each maximum by the row's length.",
            "A mean needs a count. A maximum is one of the row's own values, as it stands.",
            lambda outputs, lengths: max_one_by_one(outputs, lengths) / lengths[:, None],
        ),
        Mistake(
            "maximum-not-taken",
            "you filled the padding, and did not take the maximum.",
            "The filler is right. One step is left, and it removes the time axis.",
            filled,
        ),
        Mistake(
            "padding-filled-with-nan",
            "every row that has padding comes out as NaN.",
            "A maximum that meets a NaN is NaN. Is your filler NaN, or does `0 * inf` or `0 / 0` "
            "make one in the padding? Which value is a number, and can never win?",
            lambda outputs, lengths: filled(outputs, lengths, torch.nan).amax(1),
        ),
    ),
    hints=(
        "Do not remove the padding. Replace it with something that cannot be the largest.",
        "`masked_fill` replaces where its mask is True, so it needs the opposite of your mask.",
        "Fill the padding with minus infinity, then take the maximum along the time axis.",
    ),
)
