"""Self-attention, with a float mask that hides nothing."""

import torch
from torch import Tensor

from grader.checking.exercise import altered
from grader.exercises import catalogue
from grader.exercises.lesson_12_bug_hunt import common
from grader.exercises.shared.attention import HIGH_FILLERS
from grader.exercises.shared.steps import mask_one_by_one


def batched(layers: common.Layers, ids: Tensor, lengths: Tensor) -> Tensor:
    real = mask_one_by_one(lengths, ids.size(1))
    x = layers.embedding(ids) + layers.positions(torch.arange(ids.size(1)))
    x = x + layers.attention(x, x, x, key_padding_mask=~real)[0]
    return layers.head(x[torch.arange(len(ids)), lengths - 1])


repair_attender = common.repair_attention(
    "repair_attender",
    mistakes=(
        catalogue.FLOAT_ZERO_ONE_MASK.by(
            altered(batched, "~real", "1 - real.float()"),
            altered(batched, "~real", "real.float()"),
            error=r"only bool and floating types of key_padding_mask",
        ),
        catalogue.KEY_PADDING_MASK_INVERTED.by(
            altered(batched, "~real", "real"),
            # Without the weights, a row with every key hidden gives zeros, not NaN.
            altered(batched, "~real", "real, need_weights=False"),
            altered(batched, "~real", "real * -1e9"),
        ),
        catalogue.ATTENTION_IGNORES_PADDING.by(altered(batched, "~real", "None")),
        catalogue.FILLER_TOO_HIGH.by(
            *(altered(batched, "~real", f"~real * {filler}") for filler in HIGH_FILLERS)
        ),
        catalogue.PADDING_MASK_WRONG_SHAPE.by(
            altered(batched, "key_padding_mask", "attn_mask"), altered(batched, "~real", "~real.T")
        ),
        catalogue.INFINITY_TIMES_ZERO.by(altered(batched, "~real", "~real * -torch.inf")),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(batched, "(lengths,", "(lengths + 1,")),
        catalogue.LAST_COLUMN_NOT_LAST_STEP.by(altered(batched, "lengths - 1", "-1")),
        common.MODEL_CHANGED.by(altered(batched, "x +", "")),
    ),
    hints=(
        "Print `is_padding`. Its values say the right thing. What about its dtype?",
        "Lesson 11 has two kinds of mask. One hides keys, and one is added to the scores.",
        "Give the layer a bool mask that is True on the padding.",
    ),
)
