"""The mask that hides the future."""

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Mistake


def later_keys(size: int) -> Tensor:
    keys = torch.arange(size)
    return torch.stack([keys > query for query in range(size)])


def ones(size: int) -> Tensor:
    return torch.ones(size, size, dtype=torch.bool)


CAUSAL_MASK_INVERTED = (
    "causal-mask-inverted",
    "your causal mask is True where a query may look.",
    "`nn.Transformer` hides where a mask is True, so this hides the past and shows the future. "
    "Which keys should query 0 not see?",
)
DIAGONAL_HIDDEN = (
    "diagonal-hidden",
    "your causal mask hides each token from itself.",
    "A query needs its own input to predict the next token, and query 0 has no other key. "
    "On which diagonal should the hiding start?",
)
CAUSAL_MASK_TRANSPOSED = (
    "causal-mask-transposed",
    "your causal mask hides the earlier keys, not the later ones.",
    "Rows are queries and columns are keys. On which side of the diagonal is the future?",
)

causal_mask = Exercise(
    "causal_mask",
    case=lambda layout: {"size": layout.width},
    reference=later_keys,
    axes={"result": "queries keys"},
    extremes=True,
    mistakes=(
        Mistake(*CAUSAL_MASK_INVERTED, lambda size: ~later_keys(size)),
        Mistake(*DIAGONAL_HIDDEN, lambda size: ones(size).triu()),
        Mistake(*CAUSAL_MASK_TRANSPOSED, lambda size: later_keys(size).T),
        Mistake(
            "next-token-visible",
            "each query can still see the key just after it.",
            "That key is the very token that it must predict. On which diagonal should the hiding "
            "start?",
            lambda size: ones(size).triu(2),
        ),
        Mistake(
            "triangle-on-wrong-side",
            "your Trues fill the lower triangle, and one diagonal more.",
            "The later keys lie above the diagonal, to the right of it. Which triangle did you "
            "keep?",
            lambda size: ones(size).tril(1),
        ),
        Mistake(
            "offset-wrong-sign",
            "your mask hides each token from itself, and the one before it too.",
            "The triangle is on the right side, but its edge lies in the past, as it does with a "
            "negative offset. Which way should it move?",
            lambda size: ones(size).triu(-1),
        ),
        Mistake(
            "nothing-hidden",
            "your mask is False everywhere.",
            "Did you use `triu`? It only clears entries, so it must start from Trues. If you "
            "compared positions, is one side a row and the other a column?",
            lambda size: ~ones(size),
        ),
        Mistake(
            "only-next-key-hidden",
            "you hid the next key, and left the rest of the future in view.",
            "When decoding, none of the later tokens exists yet, so no query may rely on any.",
            lambda size: later_keys(size).tril(1),
        ),
        Mistake(
            "past-hidden-too",
            "each query can see only itself.",
            "The earlier tokens are what it predicts from. Only one side of the diagonal hides.",
            lambda size: ~torch.eye(size, dtype=torch.bool),
        ),
        Mistake(
            "mask-has-one-axis",
            "your mask, or the tensor that you make it from, has fewer than two axes.",
            "It has a row for each query and a column for each key. Give the size twice, or make "
            "one side of your comparison a column.",
            lambda size: ~ones(size)[0],
            error=r"input tensor must have at least 2 dimensions",
        ),
        Mistake(
            "float-zero-one-mask",
            "the triangle is right, but it holds the floats 0 and 1.",
            "A float mask is added to the scores, so this would make the future more attractive. "
            "Which dtype makes a mask hide?",
            lambda size: later_keys(size).float(),
        ),
        Mistake(
            "additive-not-boolean",
            "you returned the additive form, with 0 and minus infinity.",
            "It hides the right keys, but this exercise asks for the bool form, to match the "
            "padding masks.",
            nn.Transformer.generate_square_subsequent_mask,
        ),
    ),
    hints=(
        "The entry in row `q` and column `k` is True when key `k` comes after query `q`.",
        "Comparing a row of positions with a column of positions gives a grid. Or look up "
        "`torch.triu` and its `diagonal` argument.",
    ),
)
