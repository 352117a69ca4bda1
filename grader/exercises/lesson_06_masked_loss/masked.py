"""The mean cross-entropy over real tokens, and its two edges."""

from dataclasses import replace
from functools import partial

import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import LAYOUTS, Layout
from grader.exercises.lesson_06_masked_loss import common
from grader.exercises.lesson_06_masked_loss.unmasked import picked, viewed


def mean_over_real_tokens(logits: Tensor, targets: Tensor, pad_id: int) -> Tensor:
    total, count = logits.sum() * 0, 0
    for row, row_targets in zip(logits, targets, strict=True):
        if length := int((row_targets != pad_id).sum()):
            total = total + F.cross_entropy(row[:length], row_targets[:length], reduction="sum")
            count += length
    return total / max(count, 1)


def ignoring(logits: Tensor, targets: Tensor, pad_id: int, reduction: str = "mean") -> Tensor:
    flat = logits.flatten(0, 1), targets.flatten()
    return F.cross_entropy(*flat, ignore_index=pad_id, reduction=reduction)


def from_slots(combine: Answer) -> Answer:
    """An answer that works out every slot's loss, then calls `combine(losses, real)`."""
    return lambda x, y, pad_id: combine(ignoring(x, y, -100, "none").view_as(y), y != pad_id)


def from_total(divisor: Answer) -> Answer:
    """An answer that divides the total over real tokens by `divisor(real)`."""
    return lambda x, y, pad_id: ignoring(x, y, pad_id, "sum") / divisor(y != pad_id)


def after(change: Answer, loss: Answer = ignoring) -> Answer:
    """An answer that changes the logits first."""
    return lambda x, y, pad_id: loss(change(x), y, pad_id)


def zeroed(logits: Tensor, targets: Tensor, pad_id: int) -> Tensor:
    return logits * (targets != pad_id).unsqueeze(2)


def from_logs(log_softmax: Answer, multiplied: bool) -> Answer:
    """An answer with its own log-probabilities, which it masks by a product or by selecting."""

    def answer(logits: Tensor, targets: Tensor, pad_id: int) -> Tensor:
        real = targets != pad_id
        losses = -picked(log_softmax(logits), targets.clamp(0, logits.size(2) - 1))
        return (losses * real if multiplied else losses[real]).sum() / real.sum().clamp(min=1)

    return answer


# These go wrong in the same way whether or not the edges are handled.
_EITHER_EXERCISE = (
    Mistake(
        *common.LOG_OF_SOFTMAX,
        tuple(from_logs(log, way) for log in common.FRAGILE_LOGS for way in (False, True)),
    ),
    Mistake(*common.ROWS_DIFFER, error=common.SHAPES_DO_NOT_FIT),
    *common.MISCALLED,
    Mistake(
        "pad-id-given-as-weight",
        "an int reached the loss as its `weight`.",
        "That is the third argument of `cross_entropy`, and the first of `nn.CrossEntropyLoss`. "
        "Did you pass `pad_id` without a name? Which argument did you mean?",
        error=r"argument 'weight' .*must be Tensor, not int|cannot assign 'int' object to buffer",
    ),
    Mistake(*common.ALL_SLOTS, from_total(Tensor.numel)),
    Mistake(*common.NOT_DIVIDED, from_total(lambda real: 1)),
    Mistake(*common.BY_ROWS, from_total(len)),
    Mistake(
        "wrong-things-counted",
        "your total is right, but you divided by the width or by the amount of padding.",
        "A mean divides by the number of things that were added up. Which slots were those?",
        (from_total(lambda real: real.size(1)), from_total(lambda real: (~real).sum())),
    ),
    Mistake(
        "mask-does-not-fit-losses",
        "you indexed a tensor along more axes than it has.",
        "A `(B, T)` mask needs `(B, T)` losses. Have yours been flattened, or already averaged?",
        error=r"too many indices for tensor of dimension [01]",
    ),
    Mistake(
        *common.NOT_REDUCED,
        (
            lambda x, y, pad_id: ignoring(x, y, pad_id, "none"),
            lambda x, y, pad_id: ignoring(x, y, pad_id, "none").view_as(y),
            lambda x, y, pad_id: ignoring(x, y, pad_id, "none")[y.flatten() != pad_id],
        ),
    ),
)
_DIVIDED_TWICE = (
    "loss-divided-twice",
    "your total is divided by the number of real tokens twice.",
    "`cross_entropy` has divided already, unless its `reduction` says otherwise.",
)

masked_loss = Exercise(
    "masked_loss",
    case=common.padded_batch,
    extra_cases=(common.confident_padded_batch,),
    extremes=True,
    reference=mean_over_real_tokens,
    axes=common.LOSS_AXES,
    mistakes=(
        Mistake(
            "padding-counted-in-loss",
            "the padding counts in your loss.",
            "This happens when nothing leaves it out, or when a mask is applied after the loss "
            "has been averaged, which changes nothing. Where can `pad_id` act before the mean is "
            "taken?",
            from_slots(lambda losses, real: losses.mean()),
        ),
        Mistake(
            *common.MASKED_LATE,
            (
                from_slots(lambda losses, real: (losses.mean() * real).mean()),
                from_slots(lambda losses, real: (losses.mean() * real).sum()),
                from_slots(lambda losses, real: losses.mean() * real),
                from_slots(lambda losses, real: (losses.mean() * real).flatten()),
            ),
        ),
        Mistake(*common.PADDING_IN_SUM, from_slots(lambda losses, real: losses.sum() / real.sum())),
        Mistake(
            *common.MEAN_OF_ROWS,
            from_slots(lambda losses, real: ((losses * real).sum(1) / real.sum(1)).mean()),
        ),
        Mistake(
            *common.MASK_INVERTED,
            (
                from_slots(lambda losses, real: losses[~real].mean()),
                from_slots(lambda losses, real: losses[~real].sum() / real.sum()),
            ),
        ),
        Mistake(
            *common.PAD_IS_ZERO,
            (
                lambda x, y, pad_id: ignoring(x, y, 0),
                lambda x, y, pad_id: ignoring(x, y, pad_id, "sum") / (y != 0).sum(),
            ),
        ),
        Mistake(*common.ABOVE_PAD_ID, lambda x, y, p: F.cross_entropy(x[y > p], y[y > p])),
        Mistake(
            "masked-by-prediction",
            "you left out the slots where the model chose `pad_id`.",
            "A model could then escape any loss by choosing it. Which tensor knows where the "
            "padding is?",
            lambda x, y, p: F.cross_entropy(x[x.argmax(2) != p], y[x.argmax(2) != p]),
        ),
        Mistake(
            "targets-masked-not-losses",
            "the padding is scored as if its target were class 0.",
            "This happens when the mask zeroes the targets. A target of 0 is scored like any "
            "other. What has to be zero for a slot to add nothing?",
            lambda x, y, p: ignoring(x, y * (y != p), -100),
        ),
        Mistake(
            "logits-masked-not-losses",
            "each slot of padding adds log V to your total.",
            "This happens when the mask zeroes the logits. That gives every class the same "
            "probability, which still has a cost. What has to be zero for a slot to add nothing?",
            (
                lambda x, y, p: ignoring(zeroed(x, y, p), y, -100),
                lambda x, y, p: ignoring(zeroed(x, y, p), y, -100, "sum") / (y != p).sum(),
            ),
        ),
        Mistake(
            *common.CLASSES_LAST,
            (
                lambda x, y, pad_id: F.cross_entropy(x, y, ignore_index=pad_id),
                lambda x, y, pad_id: F.cross_entropy(x, y),
                lambda x, y, pad_id: -picked(x.log_softmax(1), y)[y != pad_id].mean(),
            ),
        ),
        Mistake(*common.VIEWED, after(viewed)),
        Mistake(
            "flattened-in-different-orders",
            "your targets are scored against logits from other slots.",
            "Row `n` of the logits must be the same slot as entry `n` of the targets. Did you "
            "swap the axes of only one of them before you flattened?",
            (
                after(lambda x: x.transpose(0, 1)),
                after(lambda x: x.transpose(1, 2).reshape(x.shape)),
                lambda x, y, pad_id: ignoring(x, y.T, pad_id),
            ),
        ),
        Mistake(*common.SOFTMAX_FIRST, after(lambda x: x.softmax(2))),
        Mistake(*common.SIGN_FLIPPED, lambda x, y, pad_id: -ignoring(x, y, pad_id)),
        Mistake(*common.RAW_LOGITS, lambda x, y, pad_id: -picked(x, y)[y != pad_id].mean()),
        Mistake(*_DIVIDED_TWICE, from_total(lambda real: real.sum() ** 2)),
        *_EITHER_EXERCISE,
    ),
    hints=(
        "There are two separate jobs: a layout that `cross_entropy` takes, and leaving out the "
        "padding.",
        "Join B and T in both tensors, or move the classes to axis 1.",
        "One argument of `cross_entropy` keeps the padding out of both the sum and the count.",
    ),
)


def any_pad_id(layout: Layout) -> Inputs:
    """In turn: just past the classes, a class, and negative."""
    pad_id = (layout.classes, layout.pad_id, -100, -1)[(layout.batch + 1) % 4]
    return common.padded_batch(replace(layout, pad_id=pad_id))


def emptied(pad_id: int, rows: slice) -> Inputs:
    inputs = common.padded_batch(replace(LAYOUTS[1], pad_id=pad_id))
    inputs["targets"][rows] = pad_id
    return inputs


safe_masked_loss = Exercise(
    "safe_masked_loss",
    case=any_pad_id,
    extra_cases=(
        partial(emptied, 4, slice(None)),
        partial(emptied, 0, slice(None)),
        partial(emptied, 4, slice(1)),
        common.confident_padded_batch,
    ),
    extremes=True,
    reference=mean_over_real_tokens,
    axes=common.LOSS_AXES,
    mistakes=(
        Mistake(
            "all-padding-nan",
            "a batch of padding alone gives NaN.",
            "The mean of no tokens is 0 / 0. If you take the sum yourself, what can you divide it "
            "by when the count is 0?",
            ignoring,
        ),
        Mistake(
            *common.OUT_OF_RANGE,
            error=r"Target -?\d+ is out of bounds|index -?\d+ is out of bounds|Class values must",
        ),
        Mistake(
            "count-inflated",
            "you divide by one more than the number of real tokens.",
            "As a guard against 0 / 0, that makes every other mean too small. How can you raise "
            "only a count of 0?",
            from_total(lambda real: real.sum() + 1),
        ),
        Mistake(
            "count-capped",
            "you return the total, not the mean, and NaN for a batch of padding alone.",
            "This happens when the count can never be more than 1. It needs a floor, not a "
            "ceiling. Which bound did you set?",
            from_total(lambda real: real.sum().clamp(max=1)),
        ),
        Mistake(
            *common.CLASSES_LAST,
            lambda x, y, p: (
                F.cross_entropy(x, y, ignore_index=p, reduction="sum") / (y != p).sum().clamp(min=1)
            ),
        ),
        Mistake(*common.VIEWED, after(viewed, mean_over_real_tokens)),
        Mistake(*common.SOFTMAX_FIRST, after(lambda x: x.softmax(2), mean_over_real_tokens)),
        Mistake(
            *common.PAD_IS_ZERO,
            (
                lambda x, y, p: ignoring(x, y, p, "sum") / (y != 0).sum().clamp(min=1),
                lambda x, y, p: ignoring(x, y, p, "sum") / (y > 0).sum().clamp(min=1),
            ),
        ),
        Mistake(
            *_DIVIDED_TWICE,
            (
                from_total(lambda real: real.sum() ** 2),
                from_total(lambda real: real.sum().clamp(min=1) ** 2),
            ),
        ),
        *_EITHER_EXERCISE,
    ),
    hints=(
        "`ignore_index` already deals with the first edge. The second comes from its division.",
        "Ask for the sum, which is 0 for padding alone and keeps its link to the logits.",
        "Count the real targets yourself, and `clamp` that count so that it is never below 1.",
    ),
)
