"""Softmax over the real keys."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_10_attention import masking
from grader.exercises.lesson_10_attention.masking import FINITE


def batched(scores: Tensor, lengths: Tensor) -> Tensor:
    padding = torch.arange(scores.size(2)) >= lengths.view(-1, 1, 1)
    return scores.masked_fill(padding, -torch.inf).softmax(2)


attention_weights = Exercise(
    "attention_weights",
    case=masking.scores_and_lengths,
    extremes=True,
    probe=masking.call_and_try_low_scores,
    axes=masking.AXES,
    no_loop=True,
    reference=masking.weights_one_by_one,
    mistakes=(
        *masking.masking_mistakes(batched),
        masking.SCORES_SCALED.by(altered(batched, ".masked", ".div(scores.size(2) ** 0.5).masked")),
        catalogue.PADDING_FOUND_BY_VALUE.by(
            altered(batched, "(padding,", "(scores == 0,"),
            altered(batched, "(padding,", "(scores == 0,", *FINITE),
        ),
        Mistake(
            "queries-masked",
            "your mask runs along the queries, not along the keys.",
            "The lengths count keys, which are on the last axis. Every query of a row must lose "
            "the same keys. Which axis of your mask should have size 1?",
            (
                altered(batched, "(padding,", "(padding.mT,"),
                altered(batched, "(padding,", "(padding.mT,", *FINITE),
                altered(batched, "(padding,", "(padding.mT,", "size(2)", "size(1)"),
            ),
        ),
        catalogue.WIDTH_IGNORED.by(altered(batched, "scores.size(2)", "lengths.max()")),
        catalogue.FLOAT_ZERO_ONE_MASK.by(
            altered(batched, "masked_fill(padding, -torch.inf)", "add(~padding)"),
            altered(batched, "masked_fill(padding, -torch.inf)", "add(padding)"),
        ),
        catalogue.INFINITY_TIMES_ZERO.by(altered(batched, "masked_fill(padding,", "add(padding *")),
        catalogue.PADDING_FILLED_WITH_INFINITY.by(
            altered(batched, "-torch.inf", "torch.inf"), altered(batched, "-torch.inf", "1e9")
        ),
    ),
    hints=(
        "Change the scores before the softmax, so that the padded keys come out with weight 0.",
        "Make a mask that is True on the padded keys. It is the same for every query, so its "
        "shape is `(B, 1, K)`.",
        "Fill those places with minus infinity, keep the result, and take the softmax along the "
        "last axis.",
    ),
)
