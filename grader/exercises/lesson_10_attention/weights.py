"""Softmax over the real keys, with and without rows that have none."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import Layout
from grader.exercises.lesson_02_padding import MASK_OFF_BY_ONE

Weigh = Callable[[Tensor, Tensor], Tensor]
AXES = {"scores": "B Q K", "result": "B Q K"}
# Minus infinity, and the finite stand-in for it that most people type.
VERY_LOW = (-torch.inf, -1e9)
# A real score far below a filler of -100, and far above one of -1000.
LOW_SCORE = -300.0
FILLER_SHOWS = f"With the real scores near {LOW_SCORE:g}, the padding takes weight from them."


def scores_and_lengths(layout: Layout) -> Inputs:
    shape = (layout.batch, layout.hidden, layout.width)
    scores = torch.randint(-2, 3, shape).float() if layout.readable else layout.values(*shape)
    scores[0, 0, 0] = 0.0  # a real key may score exactly 0
    return {"scores": scores, "lengths": layout.length_tensor()}


def weights_one_by_one(scores: Tensor, lengths: Tensor) -> Tensor:
    rows = (row[:, :length] for row, length in zip(scores, lengths.tolist(), strict=True))
    return torch.stack([F.pad(row.softmax(1), (0, scores.size(2) - row.size(1))) for row in rows])


def is_padding(scores: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(scores.size(2)) >= lengths.view(-1, 1, 1)


def softmax_after(where: Weigh, *fillers: float, dim: int = 2) -> tuple[Weigh, ...]:
    """For each filler, an answer that writes it `where(scores, lengths)` and takes the softmax."""

    def answer_with(filler: float) -> Weigh:
        return lambda x, lengths: x.masked_fill(where(x, lengths), filler).softmax(dim)

    return tuple(map(answer_with, fillers))


def try_low_scores(weigh: Weigh, weights: Any, scores: Tensor, lengths: Tensor) -> None:
    """On the case with one real key, and if its `weights` are right, looks for too high a filler.

    It asks only whether the padding takes weight. A softmax written with `exp` underflows on such
    scores, with padding or without, which is no fault of its masking.
    """
    if lengths.tolist() != [1] or not isinstance(weights, Tensor) or weights.shape != scores.shape:
        return
    padding, low = is_padding(scores, lengths), scores.detach() + LOW_SCORE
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


FILLER_TOO_HIGH = Mistake(
    "filler-too-high",
    "when the real scores are very low, the padding takes weight from them.",
    "Softmax sees only the differences between scores, so a filler such as -20 or -100 hides a key "
    "only while the real scores are far above it. Which filler is below them all?",
    error=f"^{FILLER_SHOWS}",
)
IGNORES_PADDING = Mistake(
    "attention-ignores-padding",
    "the padding gets a share of the attention.",
    "This happens when nothing masks the scores, or when the result of `masked_fill` is dropped: "
    "that method returns a new tensor and leaves the old one as it was. Which tensor reaches your "
    "softmax?",
    lambda scores, lengths: scores.softmax(2),
)
MASKED_TO_ZERO = Mistake(
    "scores-masked-to-zero",
    "you gave the padding a score of 0, or one close to it.",
    "Softmax starts by taking `exp`, and `exp(0)` is 1, so 0 is an ordinary score. `1e-9` and "
    "`-1e-9` are almost 0 too. Which score has an `exp` of 0?",
    softmax_after(is_padding, 0.0, -1.0),
)
MASKED_AFTER_SOFTMAX = Mistake(
    "masked-after-softmax",
    "the padding takes its share of the softmax before you mask the weights.",
    "So the real weights add up to less than 1. At which point can you stop the padding from "
    "getting any?",
    (
        lambda x, lengths: x.softmax(2) * ~is_padding(x, lengths),
        lambda x, lengths: (x * ~is_padding(x, lengths)).softmax(2) * ~is_padding(x, lengths),
        lambda x, lengths: x.softmax(2).masked_fill(is_padding(x, lengths), -torch.inf),
        lambda x, lengths: x.softmax(2).masked_fill(is_padding(x, lengths), -1e9),
    ),
)
INVERTED = Mistake(
    "mask-inverted",
    "you hid the real keys and kept the padding.",
    "`masked_fill` changes the places where its mask is True. What does True mean in your mask?",
    softmax_after(lambda x, lengths: ~is_padding(x, lengths), *VERY_LOW),
)
OFF_BY_ONE = Mistake(*MASK_OFF_BY_ONE, lambda x, lengths: weights_one_by_one(x, lengths + 1))
WRONG_AXIS = Mistake(
    "softmax-wrong-axis",
    "your softmax does not run over the keys.",
    "Each query shares a total of 1 among the keys. Which axis counts the keys?",
    (*softmax_after(is_padding, *VERY_LOW, dim=1), *softmax_after(is_padding, *VERY_LOW, dim=0)),
)
NO_QUERY_AXIS = Mistake(
    "mask-lacks-query-axis",
    "your mask's rows line up with the queries, not with the batch.",
    "Broadcasting lines shapes up from the right, so a `(B, K)` mask meets the last two axes of "
    "`(B, Q, K)`. Where does it need an axis of size 1?",
    softmax_after(lambda x, lengths: is_padding(x, lengths)[:, 0], *VERY_LOW),
)
# Shared with the decoder's exercise, which masks in the same way.
MASKING_MISTAKES = (
    IGNORES_PADDING,
    MASKED_TO_ZERO,
    MASKED_AFTER_SOFTMAX,
    INVERTED,
    OFF_BY_ONE,
    WRONG_AXIS,
    NO_QUERY_AXIS,
)

SCALED = (
    "scores-scaled",
    "you divided the scores by a square root.",
    "Transformers do that, as the next lesson shows. The statement here asks for plain scores.",
)

attention_weights = Exercise(
    "attention_weights",
    case=scores_and_lengths,
    reference=weights_one_by_one,
    probe=call_and_try_low_scores,
    axes=AXES,
    no_loop=True,
    extremes=True,
    mistakes=(
        *MASKING_MISTAKES,
        FILLER_TOO_HIGH,
        Mistake(*SCALED, lambda x, lengths: weights_one_by_one(x / x.size(2) ** 0.5, lengths)),
        Mistake(
            "padding-found-by-value",
            "you took a score of 0 to mean padding.",
            "A real key can score 0, and a padded one need not. Which input says where each row's "
            "real keys end?",
            softmax_after(lambda x, lengths: x == 0, *VERY_LOW),
        ),
        Mistake(
            "queries-masked",
            "your mask runs along the queries, not along the keys.",
            "The lengths count keys, which are on the last axis. Every query of a row must lose "
            "the same keys. Which axis of your mask should have size 1?",
            (
                *softmax_after(lambda x, lengths: is_padding(x, lengths).mT, *VERY_LOW),
                *softmax_after(lambda x, lengths: is_padding(x.mT, lengths).mT, *VERY_LOW),
            ),
        ),
        Mistake(
            "width-ignored",
            "your mask stops at the longest length.",
            "A batch can be padded wider than its longest row. Where else can you read K?",
            softmax_after(lambda x, n: is_padding(x[..., : n.max()], n), -torch.inf),
        ),
        Mistake(
            "float-zero-one-mask",
            "your mask moves the padding's scores by only 1, compared with the real ones.",
            "This happens when a mask of ones and zeros is added to the scores. The padding still "
            "gets weight. How low must its score be to get none?",
            (
                lambda x, lengths: (x + ~is_padding(x, lengths)).softmax(2),
                lambda x, lengths: (x + is_padding(x, lengths)).softmax(2),
            ),
        ),
        Mistake(
            "infinity-times-zero",
            "every one of your weights is NaN.",
            "One NaN among a query's scores spoils its whole softmax, and so does hiding every "
            "key. Did you multiply a mask by infinity? `0 * inf` is NaN, not 0. Which method "
            "replaces values without any arithmetic?",
            lambda x, lengths: (x + is_padding(x, lengths) * -torch.inf).softmax(2),
        ),
        Mistake(
            "padding-filled-with-infinity",
            "in a row with padding, the weights are NaN or go to the padding alone.",
            "This happens when the padding gets the highest score, not the lowest. What is your "
            "filler, and what is its sign?",
            softmax_after(is_padding, torch.inf, 1e9),
        ),
        Mistake(
            "softmax-missing",
            "you returned the masked scores, or their `log_softmax`, and not weights.",
            "Weights lie between 0 and 1, and each query's add up to 1. What makes them so?",
            (
                lambda x, lengths: x.masked_fill(is_padding(x, lengths), -torch.inf),
                lambda x, lengths: x.masked_fill(is_padding(x, lengths), -1e9),
                lambda x, lengths: weights_one_by_one(x, lengths).log(),
            ),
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


# weights_or_zeros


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


def all_zero_if_any_is_empty(scores: Tensor, lengths: Tensor) -> Tensor:
    return weights_one_by_one(scores, lengths) * lengths.all()


def empty_rows_zeroed(mistake: Mistake) -> Mistake:
    def zeroed(weigh: Weigh) -> Weigh:
        return lambda x, lengths: weigh(x, lengths).masked_fill(lengths.view(-1, 1, 1) == 0, 0)

    wrong = mistake.implementations
    return Mistake(mistake.id, mistake.what, mistake.why, (*wrong, *map(zeroed, wrong)))


weights_or_zeros = Exercise(
    "weights_or_zeros",
    case=shortest_rows_emptied,
    extra_cases=(with_lengths(0, 1, 3, 0), with_lengths(0, 0)),
    reference=weights_one_by_one,
    probe=call_and_look_for_nan_gradient,
    axes=AXES,
    no_loop=True,
    extremes=True,
    mistakes=(
        Mistake(
            "all-masked-row-nan",
            "a row with no real key gives NaN, in its weights or in their gradient.",
            "When every score is minus infinity, softmax divides 0 by 0. Replacing the NaN "
            "afterwards can leave it in the gradient, and `NaN * 0` is still NaN. How can you "
            "keep that division from happening?",
            softmax_after(is_padding, -torch.inf),
            error="an empty row's gradient",
        ),
        Mistake(
            "empty-row-attends-to-padding",
            "a row with no real key puts its weight on the padding.",
            "The NaN is gone, but a softmax always hands out a total of 1, even when no key is "
            "real. What must happen to that row after the softmax?",
            (
                *softmax_after(is_padding, -1e9),
                *softmax_after(lambda x, n: is_padding(x, n) & (n > 0).view(-1, 1, 1), -torch.inf),
                lambda x, lengths: weights_one_by_one(x, lengths.clamp(min=1)),
            ),
        ),
        Mistake(
            "whole-batch-zeroed",
            "one empty row turns every row's weights to zero.",
            "Did you use an `if`? That decides for the whole batch. A mask can decide for each "
            "row.",
            all_zero_if_any_is_empty,
        ),
        Mistake(
            "empty-row-dropped",
            "you left the empty rows out.",
            "Row `b` of the weights must still belong to row `b` of the batch. Keep it, as zeros.",
            lambda x, lengths: weights_one_by_one(x, lengths)[lengths > 0],
        ),
        MASKED_AFTER_SOFTMAX,
        FILLER_TOO_HIGH,
        *map(empty_rows_zeroed, (IGNORES_PADDING, MASKED_TO_ZERO, OFF_BY_ONE)),
    ),
    hints=(
        "There are two jobs: keep NaN out of the softmax, and make an empty row's weights zero.",
        "A very low finite score, such as -1e9, hides a key as well as minus infinity does, and "
        "a row of them gives no NaN.",
        "After the softmax, use the same mask again to set every padded key's weight to 0.",
    ),
)
