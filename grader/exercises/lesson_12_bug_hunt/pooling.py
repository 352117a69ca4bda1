"""The averager, the convolver and the weigher: three ways to pool."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import Mistake, Unusable
from grader.exercises.lesson_02_padding import MASK_OFF_BY_ONE, is_real, real_sum, step_at
from grader.exercises.lesson_10_attention.weights import FILLER_SHOWS, FILLER_TOO_HIGH, LOW_SCORE
from grader.exercises.lesson_12_bug_hunt.repairs import (
    INFINITY_TIMES_ZERO,
    MASK_INVERTED,
    RECURRENT_STEPS,
    Layers,
    gru_layer,
    repair,
    run_model,
    variants,
)

Step = Callable[[Tensor, Tensor], Tensor]


def states(layers: Layers, ids: Tensor) -> Tensor:
    return layers.gru(layers.embedding(ids))[0]


# repair_averager


@variants
def averager(layers: Layers, ids: Tensor, lengths: Tensor, pool: Step) -> Tensor:
    return layers.head(pool(states(layers, ids), lengths))


@variants
def divides_logits(layers: Layers, ids: Tensor, lengths: Tensor) -> Tensor:
    return layers.head(real_sum(states(layers, ids), lengths)) / lengths[:, None]


repair_averager = repair(
    "repair_averager",
    middle=gru_layer,
    longest=RECURRENT_STEPS,
    alone=lambda layers, word: layers.head(states(layers, word).mean(0)),
    mistakes=(
        Mistake(
            "divided-by-width",
            "the bug is still there: every row is divided by the same number.",
            "A zeroed step adds nothing to the sum, but `mean` still counts it. How many steps "
            "does a word have when it is alone?",
            (
                averager(pool=lambda x, n: real_sum(x, n) / x.size(1)),
                averager(pool=lambda x, n: real_sum(x, n) / n.max()),
            ),
        ),
        Mistake(
            "mean-over-padding",
            "you average over all T slots, with no mask.",
            "The padding is now in the sum as well as the count. The original kept it out of one.",
            averager(pool=lambda x, n: x.mean(1)),
        ),
        Mistake(
            "sum-includes-padding",
            "the count is right now, but the padding is back in the sum.",
            "The GRU's outputs at padded steps are not zero. What did the original do about them?",
            averager(pool=lambda x, n: x.sum(1) / n[:, None]),
        ),
        Mistake(
            "sum-not-divided",
            "you pass on the sum of the real steps.",
            "The audit passes that, but it is another model. For a word alone, the original takes "
            "a mean.",
            averager(pool=real_sum),
        ),
        Mistake(
            "divided-twice",
            "you divide by the length, and by the width too.",
            "`mean` has a division inside it. Which reduction has none?",
            averager(pool=lambda x, n: real_sum(x, n) / x.size(1) / n[:, None]),
        ),
        Mistake(
            "divided-by-batch-total",
            "you divide by the number of real steps in the whole batch.",
            "Each word is averaged over its own steps. Along which axes did you count?",
            averager(pool=lambda x, n: real_sum(x, n) / n.sum()),
        ),
        Mistake(
            "lengths-divide-features",
            "your lengths line up with the H features, not with the B rows.",
            "Broadcasting lines shapes up from the right. What shape must divide a `(B, H)`?",
            averager(pool=lambda x, n: real_sum(x, n) / n),
        ),
        Mistake(
            "divided-after-head",
            "you divide the logits, not the summary.",
            "The head adds a bias, and that gets divided too. Where does the original average?",
            divides_logits(),
        ),
        Mistake(
            "pooling-replaced",
            "you take the last real step in place of the mean.",
            "The audit passes that, but it is another model, and trained weights would no longer "
            "fit. A repair keeps the answer for a word alone.",
            averager(pool=lambda x, n: step_at(x, n - 1)),
        ),
        Mistake(*MASK_OFF_BY_ONE, averager(pool=lambda x, n: real_sum(x, n + 1) / n[:, None])),
    ),
    hints=(
        "A mean is a sum divided by a count. The trials show that one of the two is right.",
        "Add up along time yourself. Then divide each row by a number of its own.",
    ),
)


# repair_convolver


def fill(value: float) -> Step:
    return lambda x, real: x.masked_fill(~real, value)


def keep(x: Tensor, real: Tensor) -> Tensor:
    return x


ZERO, LOWEST = fill(0.0), fill(-torch.inf)


@variants
def convolver(
    layers: Layers,
    ids: Tensor,
    lengths: Tensor,
    before: Step = ZERO,
    between: Step = ZERO,
    after: Step = LOWEST,
    act: Callable[[Tensor], Tensor] = torch.tanh,
) -> Tensor:
    x, real = layers.embedding(ids).mT, is_real(ids, lengths).mT
    x = act(layers.first(before(x, real)))
    return layers.head(after(layers.second(between(x, real)), real).amax(2))


def very_low_features(layers: Layers, letter: Tensor) -> None:
    layers.second.bias -= 150


repair_convolver = repair(
    "repair_convolver",
    middle=lambda hidden: {
        name: nn.Conv1d(hidden, hidden, 3, padding=1) for name in ("first", "second")
    },
    alone=lambda layers, word: layers.head(
        layers.second(layers.first(layers.embedding(word).T).tanh()).amax(1)
    ),
    odd_weights=(very_low_features,),
    mistakes=(
        Mistake(
            "second-window-reads-padding",
            "the bug is still there: `second` reads what `first` wrote in the padding.",
            "Zeros go into `first`, but its bias and its window put other values there. If you "
            "did mask again, was it before `second`, and was the result kept?",
            convolver(between=keep),
        ),
        Mistake(
            "first-window-reads-padding",
            "`first` now reads the embedding of the pad id.",
            "That is an ordinary vector, not zeros. How many layers here have a window?",
            (convolver(before=keep), convolver(before=keep, between=keep)),
        ),
        Mistake(
            "window-reads-infinity",
            "a row with padding comes out huge, infinite or NaN.",
            "This happens when the padding holds a huge negative value before a convolution. That "
            "suits a maximum, but a window adds it into a real step. What does the window find "
            "beyond the end of a word alone?",
            (
                convolver(between=LOWEST),
                convolver(between=LOWEST, after=fill(-1e9)),
                convolver(between=fill(-1e9)),
                convolver(between=fill(-1e9), after=fill(-1e9)),
            ),
        ),
        Mistake(
            *MASK_INVERTED[:2],
            "`is_padding` is True on the padding. `masked_fill` changes those places, but a "
            "product keeps them and clears the rest. Which did you use, and which way round?",
            convolver(between=lambda x, real: x * ~real),
        ),
        Mistake(
            "max-over-padding",
            "the padding can win your maximum.",
            "`second` writes in the padding too. What did the original do just before `amax`?",
            (convolver(after=keep), convolver(between=keep, after=keep)),
        ),
        Mistake(
            "padding-filled-with-zero",
            "you take the maximum with zeros in the padding.",
            "Zero suits a window, but it beats any negative value. Which filler never wins?",
            (convolver(after=ZERO), convolver(between=keep, after=ZERO)),
        ),
        Mistake(
            "filler-too-high",
            "the padding wins your maximum when the real values are very low.",
            "A filler such as -20 or -100 loses only while some real value is above it. Which "
            "filler never wins?",
            (convolver(after=fill(-20.0)), convolver(after=fill(-100.0))),
        ),
        Mistake(
            "activation-changed",
            "the `tanh` between the convolutions is gone, or replaced.",
            "The audit passes that, but it is another model. A repair keeps the answer for a word "
            "alone.",
            (convolver(act=torch.clone), convolver(act=torch.relu)),
        ),
    ),
    hints=(
        "Print `x[1, 0]`, one feature of ox, just before each convolution. Look at its padding.",
        "A layer writes to every slot, so zeros in the padding do not survive it.",
        "Each convolution needs zeros in the padding of its own input.",
    ),
)


# repair_weigher


@variants
def weigher(layers: Layers, ids: Tensor, lengths: Tensor, weigh: Step, extra: int = 0) -> Tensor:
    outputs = states(layers, ids)
    weights = weigh(layers.score(outputs), is_real(ids, lengths + extra))  # (B, T, 1)
    return layers.head((weights * outputs).sum(1))


@variants
def scores_zeroed_outputs(layers: Layers, ids: Tensor, lengths: Tensor) -> Tensor:
    outputs = states(layers, ids) * is_real(ids, lengths)
    return layers.head((layers.score(outputs).softmax(1) * outputs).sum(1))


def weigh_one_word(layers: Layers, word: Tensor) -> Tensor:
    outputs = states(layers, word)
    return layers.head((layers.score(outputs).softmax(0) * outputs).sum(0))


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
        letter, padding = states(layers, ids)[0, :2]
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


repair_weigher = repair(
    "repair_weigher",
    middle=lambda hidden: {**gru_layer(hidden), "score": nn.Linear(hidden, 1)},
    alone=weigh_one_word,
    longest=RECURRENT_STEPS,
    odd_weights=(zero_scores,),
    probe=run_and_try_low_scores,
    mistakes=(
        Mistake(
            "scores-masked-to-zero",
            "the bug is still there: padded steps have a score of about 0.",
            "A softmax raises e to each score, and e to the 0 is 1, so they still get weight. If "
            "you filled in another score, was the result kept? Which score gives no weight?",
            weigher(weigh=lambda scores, real: (scores * real).softmax(1)),
        ),
        Mistake(
            "attention-ignores-padding",
            "nothing masks your scores.",
            "This happens when there is no mask, or when the result of `masked_fill` is dropped: "
            "it returns a new tensor and leaves the old one as it was.",
            weigher(weigh=lambda scores, real: scores.softmax(1)),
        ),
        Mistake(
            "weights-masked-after-softmax",
            "the padding adds nothing now, but it still takes a share of the softmax.",
            "Zeroing its weights or its outputs does not give that share back, so the real weights "
            "add up to less than 1. How can it get no share in the first place?",
            (
                weigher(weigh=lambda scores, real: scores.softmax(1) * real),
                weigher(weigh=lambda scores, real: (scores * real).softmax(1) * real),
                scores_zeroed_outputs(),
            ),
        ),
        Mistake(
            *MASK_INVERTED,
            (
                weigher(weigh=lambda scores, real: LOWEST(scores, ~real).softmax(1)),
                weigher(weigh=lambda scores, real: fill(-1e9)(scores, ~real).softmax(1)),
            ),
        ),
        Mistake(
            *INFINITY_TIMES_ZERO,
            weigher(weigh=lambda scores, real: (scores + ~real * -torch.inf).softmax(1)),
        ),
        Mistake(
            "padding-filled-with-infinity",
            "a row with padding gives NaN, or puts all its weight on the padding.",
            "This happens when the filler is the highest score, not the lowest. What is yours, "
            "and what is its sign?",
            (
                weigher(weigh=lambda scores, real: fill(torch.inf)(scores, real).softmax(1)),
                weigher(weigh=lambda scores, real: fill(1e9)(scores, real).softmax(1)),
            ),
        ),
        FILLER_TOO_HIGH,
        Mistake(
            "padding-found-by-value",
            "you take a score of 0 to mean padding.",
            "A real step can score exactly 0 too. Which input says where each word ends?",
            (
                weigher(weigh=lambda x, real: LOWEST(x, x * real != 0).softmax(1)),
                weigher(weigh=lambda x, real: fill(-1e9)(x, x * real != 0).softmax(1)),
            ),
        ),
        Mistake(
            "softmax-wrong-axis",
            "your softmax runs down the batch.",
            "The words now compete with each other. Whose weights should add up to 1?",
            (
                weigher(weigh=lambda scores, real: LOWEST(scores, real).softmax(0)),
                weigher(weigh=lambda scores, real: fill(-1e9)(scores, real).softmax(0)),
            ),
        ),
        Mistake(
            *MASK_OFF_BY_ONE,
            weigher(weigh=lambda scores, real: LOWEST(scores, real).softmax(1), extra=1),
        ),
    ),
    hints=(
        "Print `weights[1]`, the weights of ox. What do its two padded steps get?",
        "The filler has to suit the operation. Zero suits a sum, but a softmax comes first.",
        "Before the softmax, replace the padded scores with one whose exponential is 0.",
    ),
)
