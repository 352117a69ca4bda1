"""The mask that hides the future."""

from torch import nn

from grader.checking.exercise import Exercise, Mistake
from grader.exercises import catalogue
from grader.exercises.lesson_11_transformer import common

causal_mask = Exercise(
    "causal_mask",
    case=lambda layout: {"size": layout.width},
    extremes=True,
    axes={"result": "queries keys"},
    reference=common.later_keys,
    mistakes=(
        common.CAUSAL_MASK_INVERTED.by(lambda size: ~common.later_keys(size)),
        common.DIAGONAL_HIDDEN.by(lambda size: ~common.later_keys(size).T),
        catalogue.FLOAT_ZERO_ONE_MASK.by(lambda size: common.later_keys(size).float()),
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
