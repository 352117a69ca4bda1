"""A weighted mean, whose softmax gives the padding a share."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import Mistake, Unusable, altered
from grader.exercises import catalogue
from grader.exercises.lesson_12_bug_hunt import common
from grader.exercises.lesson_12_bug_hunt.common import Layers, run_model
from grader.exercises.shared.attention import FILLER_SHOWS, LOW_SCORE
from grader.exercises.shared.steps import is_real


def zero_scores(layers: Layers, letter: Tensor) -> None:
    layers.score.weight.zero_()
    layers.score.bias.zero_()


def run_and_try_low_scores(answer: Any, layers: Layers, ids: Tensor, lengths: Tensor) -> Any:
    """On a word of one letter, and if its logits are right, looks for too high a filler.

    As in lesson 10, it asks only whether the padding takes weight, and forgives an underflow.
    """
    logits = run_model(answer, layers, ids, lengths)
    if lengths.tolist() != [1] or not layers.score.weight.any():
        return logits
    with torch.no_grad():
        letter, padding = common.states(layers, ids)[0, :2]
        if not is_near(logits, layers.head(letter)):
            return logits
        low, ids = copy.deepcopy(layers), ids[:, :2]
        low.score.bias += LOW_SCORE
        alone, padded = (run_model(answer, low, row, lengths) for row in (ids[:, :1], ids))
        # Now the letter alone scores low, and the padding scores 0.
        slope = LOW_SCORE * (letter - padding) / (letter - padding).square().sum()
        low.score.weight.copy_(slope)
        low.score.bias.copy_(-slope @ padding)
        reads_padding = is_near(run_model(answer, low, ids, lengths), layers.head(padding))
    if reads_padding or (is_near(alone, logits) and not is_near(padded, logits)):
        raise Unusable(FILLER_SHOWS)
    return logits


def is_near(logits: Any, others: Tensor) -> bool:
    if not isinstance(logits, Tensor) or logits.numel() != others.numel():
        return False
    return torch.allclose(logits.flatten().float(), others.flatten().float(), atol=1e-4)


def weigh_one_word(layers: Layers, word: Tensor) -> Tensor:
    outputs = common.states(layers, word)
    return layers.head((layers.score(outputs).softmax(0) * outputs).sum(0))


def batched(layers: Layers, ids: Tensor, lengths: Tensor) -> Tensor:
    outputs, real = common.states(layers, ids), is_real(ids, lengths)
    scores = layers.score(outputs)
    weights = scores.masked_fill(~real, -torch.inf).softmax(1)
    return layers.head((weights * outputs).sum(1))


MASKED = "scores.masked_fill(~real, -torch.inf)"
FINITE = ("torch.inf", "1e9")

repair_weigher = common.repair(
    "repair_weigher",
    middle=lambda hidden: {**common.gru_layer(hidden), "score": nn.Linear(hidden, 1)},
    odd_weights=(zero_scores,),
    probe=run_and_try_low_scores,
    alone=weigh_one_word,
    mistakes=(
        catalogue.SCORES_MASKED_TO_ZERO.by(
            altered(batched, "-torch.inf", "0"), ask="If you filled in another score, was it kept?"
        ),
        catalogue.ATTENTION_IGNORES_PADDING.by(altered(batched, MASKED, "scores")),
        Mistake(
            "weights-masked-after-softmax",
            "the padding adds nothing now, but it still takes a share of the softmax.",
            "Zeroing its weights or its outputs does not give that share back, so the real weights "
            "add up to less than 1. How can it get no share in the first place?",
            (
                altered(batched, MASKED, "real * scores"),
                altered(batched, MASKED, "real * (scores * real)"),
                altered(batched, MASKED, "real * layers.score(outputs * real)"),
            ),
        ),
        catalogue.MASK_INVERTED.by(altered(batched, "~", ""), altered(batched, "~", "", *FINITE)),
        catalogue.INFINITY_TIMES_ZERO.by(altered(batched, MASKED, "(scores + ~real * -torch.inf)")),
        catalogue.PADDING_FILLED_WITH_INFINITY.by(
            altered(batched, "-torch.inf", "torch.inf"), altered(batched, "-torch.inf", "1e9")
        ),
        catalogue.FILLER_TOO_HIGH.by(error=f"^{FILLER_SHOWS}"),
        catalogue.PADDING_FOUND_BY_VALUE.by(
            altered(batched, "~real", "scores * real == 0"),
            altered(batched, "~real", "scores * real == 0", *FINITE),
        ),
        catalogue.SOFTMAX_WRONG_AXIS.by(altered(batched, "softmax(1)", "softmax(0)")),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(batched, "ids, lengths)", "ids, lengths + 1)")),
    ),
    hints=(
        "Print `weights[1]`, the weights of ox. What do its two padded steps get?",
        "The filler has to suit the operation. Zero suits a sum, but a softmax comes first.",
        "Before the softmax, replace the padded scores with one whose exponential is 0.",
    ),
)
