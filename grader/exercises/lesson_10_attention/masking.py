"""What the exercises that take a softmax over the real keys share."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Inputs, Layout, Mistake, Unusable, altered
from grader.exercises import catalogue
from grader.exercises.shared.attention import FILLER_SHOWS, LOW_SCORE

Weigh = Callable[[Tensor, Tensor], Tensor]
AXES = {"scores": "B Q K", "result": "B Q K"}


def scores_and_lengths(layout: Layout) -> Inputs:
    shape = (layout.batch, layout.hidden, layout.width)
    scores = torch.randint(-2, 3, shape).float() if layout.readable else layout.values(*shape)
    scores[0, 0, 0] = 0.0  # a real key may score exactly 0
    return {"scores": scores, "lengths": layout.length_tensor()}


def try_low_scores(weigh: Weigh, weights: Any, scores: Tensor, lengths: Tensor) -> None:
    """On the case with one real key, and if its `weights` are right, looks for too high a filler.

    It asks only whether the padding takes weight. A softmax written with `exp` underflows on such
    scores, with padding or without, which is no fault of its masking.
    """
    if lengths.tolist() != [1] or not isinstance(weights, Tensor) or weights.shape != scores.shape:
        return
    padding, low = torch.arange(scores.size(2)) > 0, scores.detach() + LOW_SCORE
    if not torch.allclose(weights.float(), (~padding).float(), atol=1e-4):
        return
    on_padding = weigh(torch.where(padding, scores.detach(), low), lengths) * padding
    # An answer that clears the padding's weights afterwards is left with less than the whole.
    padded = weigh(low.clone(), lengths).sum(2)
    unpadded = weigh(low, torch.full_like(lengths, scores.size(2))).sum(2)
    if (on_padding > 0.01).any() or (unpadded - padded > 0.5).any():
        raise Unusable(FILLER_SHOWS)


def call_and_try_low_scores(answer: Answer, scores: Tensor, lengths: Tensor) -> Any:
    weights = answer(scores, lengths)
    try_low_scores(answer, weights, scores, lengths)
    return weights


def weights_one_by_one(scores: Tensor, lengths: Tensor) -> Tensor:
    rows = (row[:, :length] for row, length in zip(scores, lengths.tolist(), strict=True))
    return torch.stack([F.pad(row.softmax(1), (0, scores.size(2) - row.size(1))) for row in rows])


# The change to the finite stand-in for minus infinity that most people type.
FINITE = ("-torch.inf", "-1e9")

FILLER_TOO_HIGH = catalogue.FILLER_TOO_HIGH.by(error=f"^{FILLER_SHOWS}")
MASKED_AFTER_SOFTMAX = Mistake(
    "masked-after-softmax",
    "the padding takes its share of the softmax before you mask the weights.",
    "So the real weights add up to less than 1. At which point can you stop the padding from "
    "getting any?",
)
SCORES_SCALED = Mistake(
    "scores-scaled",
    "you divided the scores by a square root.",
    "Transformers do that, as the next lesson shows. The statement here asks for plain scores.",
)


def masking_mistakes(right: Answer) -> tuple[Mistake, ...]:
    """Those of a function or class that masks in the same two lines as `attention_weights`."""
    masked = ".masked_fill(padding, -torch.inf).softmax(2)"
    return (
        catalogue.ATTENTION_IGNORES_PADDING.by(altered(right, masked, ".softmax(2)")),
        catalogue.SCORES_MASKED_TO_ZERO.by(
            altered(right, "-torch.inf", "0"), altered(right, "-torch.inf", "-1")
        ),
        MASKED_AFTER_SOFTMAX.by(
            altered(right, masked, ".softmax(2) * ~padding"),
            altered(right, masked, ".mul(~padding).softmax(2) * ~padding"),
            altered(right, masked, ".softmax(2).masked_fill(padding, -torch.inf)"),
            altered(right, masked, ".softmax(2).masked_fill(padding, -1e9)"),
        ),
        catalogue.MASK_INVERTED.by(altered(right, ">=", "<"), altered(right, ">=", "<", *FINITE)),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(right, ">=", ">")),
        catalogue.SOFTMAX_WRONG_AXIS.by(
            altered(right, "softmax(2)", "softmax(1)"),
            altered(right, "softmax(2)", "softmax(1)", *FINITE),
            altered(right, "softmax(2)", "softmax(0)"),  # what `F.softmax` does with no `dim`
            altered(right, "softmax(2)", "softmax(0)", *FINITE),
        ),
        Mistake(
            "mask-lacks-query-axis",
            "your mask's rows line up with the queries, not with the batch.",
            "Broadcasting lines shapes up from the right, so a `(B, K)` mask meets the last two "
            "axes of `(B, Q, K)`. Where does it need an axis of size 1?",
            (altered(right, "-1, 1, 1", "-1, 1"), altered(right, "-1, 1, 1", "-1, 1", *FINITE)),
        ),
        FILLER_TOO_HIGH,
    )
