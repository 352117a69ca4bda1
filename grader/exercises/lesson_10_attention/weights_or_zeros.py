"""Softmax over the real keys, where a row may have none."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, Unusable, altered
from grader.exercises import catalogue
from grader.exercises.lesson_10_attention import masking
from grader.exercises.lesson_10_attention.masking import call_and_try_low_scores, scores_and_lengths


def shortest_rows_emptied(layout: Layout) -> Inputs:
    inputs = scores_and_lengths(layout)
    if len(set(layout.lengths)) > 1:
        inputs["lengths"][inputs["lengths"] == min(layout.lengths)] = 0
    return inputs


def with_lengths(*lengths: int) -> Callable[[], Inputs]:
    return lambda: scores_and_lengths(Layout(lengths, width=3, hidden=2, classes=1))


def call_and_look_for_nan_gradient(answer: Answer, scores: Tensor, lengths: Tensor) -> Any:
    weights = call_and_try_low_scores(answer, scores, lengths)
    if isinstance(weights, Tensor) and weights.requires_grad and weights.isfinite().all():
        # Any other fault in the backward pass is the engine's to name.
        with suppress(RuntimeError):
            (gradient,) = torch.autograd.grad(weights.sum(), scores, retain_graph=True)
            if gradient[lengths == 0].isnan().any():
                raise Unusable("The weights hold no NaN, but an empty row's gradient does.")
    return weights


def batched(scores: Tensor, lengths: Tensor) -> Tensor:
    padding = torch.arange(scores.size(2)) >= lengths.view(-1, 1, 1)
    has_keys = (lengths > 0).view(-1, 1, 1)
    return scores.masked_fill(padding, -1e9).softmax(2) * has_keys


NOT_ZEROED = ("* has_keys", "")
NOT_MASKED = (".masked_fill(padding, -1e9)", "")

weights_or_zeros = Exercise(
    "weights_or_zeros",
    case=shortest_rows_emptied,
    extra_cases=(with_lengths(0, 1, 3, 0), with_lengths(0, 0)),
    extremes=True,
    probe=call_and_look_for_nan_gradient,
    axes=masking.AXES,
    no_loop=True,
    reference=masking.weights_one_by_one,
    mistakes=(
        Mistake(
            "all-masked-row-nan",
            "a row with no real key gives NaN, in its weights or in their gradient.",
            "When every score is minus infinity, softmax divides 0 by 0. Replacing the NaN "
            "afterwards can leave it in the gradient, and `NaN * 0` is still NaN. How can you "
            "keep that division from happening?",
            altered(batched, "-1e9", "-torch.inf"),
            error="an empty row's gradient",
        ),
        Mistake(
            "empty-row-attends-to-padding",
            "a row with no real key puts its weight on the padding.",
            "The NaN is gone, but a softmax always hands out a total of 1, even when no key is "
            "real. What must happen to that row after the softmax?",
            (
                altered(batched, *NOT_ZEROED),
                altered(batched, *NOT_ZEROED, "(padding,", "(padding & has_keys,"),
                altered(batched, *NOT_ZEROED, ">= lengths", ">= lengths.clamp(min=1)"),
            ),
        ),
        Mistake(
            "whole-batch-zeroed",
            "one empty row turns every row's weights to zero.",
            "Did you use an `if`? That decides for the whole batch. A mask can decide for each "
            "row.",
            altered(batched, "* has_keys", "* has_keys.all()"),
        ),
        masking.MASKED_AFTER_SOFTMAX.by(
            altered(batched, *NOT_MASKED, "* has_keys", "* ~padding"),
            altered(batched, "-1e9", "0", "* has_keys", "* ~padding"),
            altered(batched, *NOT_MASKED, "* has_keys", ".masked_fill(padding, -torch.inf)"),
        ),
        masking.FILLER_TOO_HIGH,
        catalogue.ATTENTION_IGNORES_PADDING.by(
            altered(batched, *NOT_MASKED), altered(batched, *NOT_MASKED, *NOT_ZEROED)
        ),
        catalogue.SCORES_MASKED_TO_ZERO.by(
            altered(batched, "-1e9", "0"), altered(batched, "-1e9", "0", *NOT_ZEROED)
        ),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(
            altered(batched, ">=", ">"), altered(batched, ">=", ">", *NOT_ZEROED)
        ),
    ),
    hints=(
        "There are two jobs: keep NaN out of the softmax, and make an empty row's weights zero.",
        "A very low finite score, such as -1e9, hides a key as well as minus infinity does, and "
        "a row of them gives no NaN.",
        "After the softmax, use the same mask again to set every padded key's weight to 0.",
    ),
)
