"""The decoder's self-attention, from its definition."""

from dataclasses import replace

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.checking.layouts import LAYOUTS
from grader.exercises import catalogue
from grader.exercises.shared.attention import HIGH_FILLERS, LOW_SCORE


def three_tensors(layout: Layout) -> Inputs:
    """Small scores, so that every key has a weight that can be missed."""
    shape = (layout.batch, layout.layers, layout.width, layout.hidden)
    moderate = replace(layout, readable=False)
    return {
        "queries": moderate.values(*shape) / 2,
        "keys": moderate.values(*shape),
        "values": layout.values(*shape),
    }


def low_and_zero_scores() -> Inputs:
    """In row 0 key 0 scores far below the others, in row 1 all do, and row 2's scores are 0."""
    keys = torch.tensor([[LOW_SCORE, 1, 2], [LOW_SCORE, LOW_SCORE + 1, LOW_SCORE - 1], [0, 0, 0]])
    return {
        "queries": torch.ones(3, 1, 3, 1),
        "keys": keys.view(3, 1, 3, 1),
        "values": LAYOUTS[0].values(3, 1, 3, 1),
    }


def one_query_at_a_time(queries: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    width, size = queries.shape[2:]
    mixed, weights = [], []
    for t in range(width):
        scores = (keys[:, :, : t + 1] * queries[:, :, t, None]).sum(3) / size**0.5
        shares = scores.softmax(2)
        mixed.append((shares[..., None] * values[:, :, : t + 1]).sum(2))
        weights.append(torch.nn.functional.pad(shares, (0, width - t - 1)))
    return torch.stack(mixed, 2), torch.stack(weights, 2)


def batched(queries: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    scores = queries @ keys.mT / queries.size(3) ** 0.5
    later = torch.ones(scores.shape[2:], dtype=torch.bool).triu(1)
    weights = scores.masked_fill(later, -torch.inf).softmax(3)
    return weights @ values, weights


FILL = "scores.masked_fill(later, -torch.inf)"
SCALE = "/ queries.size(3) ** 0.5"
WRONG_SCALES = (
    *("", "/ 2**0.5", "/ queries.size(3)", "* queries.size(3) ** 0.5"),
    *(f"/ queries.size({axis}) ** 0.5" for axis in (1, 2)),
    "/ (queries.size(1) * queries.size(3)) ** 0.5",
)

causal_attention = Exercise(
    "causal_attention",
    case=three_tensors,
    extra_cases=(low_and_zero_scores,),
    axes={
        **dict.fromkeys(("queries", "keys", "values", "result[0]"), "B heads T D"),
        "result[1]": "B heads T T",
    },
    no_loop=True,
    reference=one_query_at_a_time,
    mistakes=(
        Mistake(
            "later-keys-read",
            "your queries give weight to later keys.",
            "Either nothing hides those keys, or the result of `masked_fill` was dropped: that "
            "method returns a new tensor and leaves the old one as it was.",
            altered(batched, FILL, "scores"),
        ),
        Mistake(
            "next-key-read",
            "each query also sees the key just after it.",
            "That is the very token that it has to predict. On which diagonal should the hidden "
            "keys begin?",
            altered(batched, "triu(1)", "triu(2)"),
        ),
        Mistake(
            "causal-diagonal-hidden",
            "no query sees its own key.",
            "So the first query sees nothing at all, and a softmax over nothing is NaN. On which "
            "side of your mask is the diagonal?",
            (
                altered(batched, "triu(1)", "triu()"),
                altered(batched, "triu(1)", "triu()", "-torch.inf", "-1e9"),
            ),
        ),
        Mistake(
            "earlier-keys-hidden",
            "you hid the earlier keys, and kept the later ones.",
            "Queries run down the grid and keys run across, and `masked_fill` overwrites where its "
            "mask is True. Print yours for T = 3: where is it True?",
            tuple(
                altered(batched, "triu(1)", triangle, "-torch.inf", filler)
                for triangle in ("tril()", "tril(-1)")
                for filler in ("-torch.inf", "-1e9")
            ),
        ),
        Mistake(
            "later-scores-still-count",
            "the later keys have ordinary scores, so they still get weight.",
            "This happens when they are set to 0, or when a mask of 0 and 1 is added. A softmax "
            "turns a score of 0 into `exp(0) = 1`. Which score gives a weight of 0?",
            (
                altered(batched, "-torch.inf", "0.0"),
                altered(batched, FILL, "(scores + ~later)"),
                altered(batched, FILL, "(scores + later)"),
                altered(batched, FILL, "(scores - later.float())"),
            ),
        ),
        Mistake(
            "later-keys-in-softmax",
            "the later keys take part in your softmax, and are removed after it.",
            "They have had their share by then, so what is left depends on them. At which stage "
            "must they go?",
            (
                altered(batched, f"{FILL}.softmax(3)", "scores.softmax(3).tril()"),
                altered(
                    batched,
                    f"{FILL}.softmax(3)",
                    "scores.softmax(3).masked_fill(later, -torch.inf)",
                ),
                altered(
                    batched,
                    f"{FILL}.softmax(3)",
                    "(kept := scores.softmax(3).tril()) / kept.sum(3, keepdim=True)",
                ),
            ),
        ),
        Mistake(
            "later-keys-can-win",
            "a later key still wins when the earlier scores lie far below it.",
            "Only differences matter to a softmax, so a number such as -20 or -100 does not always "
            "hide a key. Which value always does?",
            tuple(altered(batched, "-torch.inf", str(filler)) for filler in HIGH_FILLERS),
        ),
        Mistake(
            "zero-score-hidden",
            "a key whose score is exactly 0 is hidden too.",
            "This happens when the later scores are zeroed, and then found again by their value. "
            "A real score can be 0. Can you make the mask without looking at the scores?",
            altered(batched, "(later,", "(later | (scores == 0),"),
        ),
        Mistake(
            "scores-scaled-wrongly",
            "your scores are not divided by the square root of D.",
            "A dot product of more features is larger, and would push the softmax towards all or "
            "nothing. Which axis holds the features of one head?",
            tuple(altered(batched, SCALE, scale) for scale in WRONG_SCALES),
        ),
        Mistake(
            "scaled-after-softmax",
            "you divide the weights by the square root of D, and not the scores.",
            "Then they no longer add up to 1. On which side of the softmax does it belong?",
            altered(batched, SCALE, "", "softmax(3)", f"softmax(3) {SCALE}"),
        ),
        Mistake(
            "softmax-by-hand-underflows",
            "your weights are NaN when all of a query's scores are very low.",
            "This happens when you take `exp` yourself: it rounds them all to 0, and 0 / 0 "
            "follows. Which function is safe from that?",
            altered(
                batched,
                f"{FILL}.softmax(3)",
                "(kept := scores.exp().tril()) / kept.sum(3, keepdim=True)",
            ),
        ),
        Mistake(
            "queries-and-keys-exchanged",
            "your scores have the keys running down, and the queries across.",
            "Both axes have size T, so no error shows it. Which tensor comes first in the product?",
            altered(batched, "queries @ keys.mT", "keys @ queries.mT"),
        ),
        Mistake(
            "scores-for-weights",
            "your second result holds the scores, not the weights.",
            "The weights of a query add up to 1. Which step makes them so?",
            (
                altered(batched, "values, weights", "values, scores"),
                altered(batched, "values, weights", f"values, {FILL}"),
            ),
        ),
        Mistake(
            "weights-left-out",
            "you returned the mixed values without the weights.",
            "The statement asks for a pair, which is more than PyTorch's own function gives.",
            (
                altered(batched, "values, weights", "values"),
                altered(batched, "values, weights", "values", FILL, "scores"),
            ),
        ),
        catalogue.SOFTMAX_WRONG_AXIS.by(
            *(altered(batched, "softmax(3)", f"softmax({axis})") for axis in range(3))
        ),
        catalogue.INFINITY_TIMES_ZERO.by(altered(batched, FILL, "(scores + later * -torch.inf)")),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            altered(batched, "keys.mT", "keys.reshape(keys.mT.shape)")
        ),
    ),
    hints=(
        "`@` multiplies the last two axes, and treats the others as a batch. What shape must the "
        "keys have for `(T, D)` queries to give `(T, T)` scores?",
        "One `(T, T)` mask broadcasts over the rows and the heads. Compare a row of positions with "
        "a column of them, or look up `torch.triu`.",
        "Give the later keys a score of minus infinity, and only then take the softmax, along the "
        "keys. One more `@` mixes the values.",
    ),
)
