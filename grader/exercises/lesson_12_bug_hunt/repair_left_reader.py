"""Self-attention over rows padded on the left, whose positions count the padding."""

import torch
from torch import Tensor

from grader.checking.exercise import Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_12_bug_hunt import common
from grader.exercises.shared.steps import mask_one_by_one


def batched(layers: common.Layers, ids: Tensor, lengths: Tensor) -> Tensor:
    real = mask_one_by_one(lengths, ids.size(1)).flip(1)
    places = real.cumsum(1) - 1
    x = layers.embedding(ids) + layers.positions(torch.clamp(places, min=0))
    x = x + layers.attention(x, x, x, key_padding_mask=~real)[0]
    return layers.head(x[:, -1])


COUNT, COLUMNS = "real.cumsum(1) - 1", "torch.arange(ids.size(1))"
AT_LENGTH = ("x[:, -1]", "x[range(len(ids)), lengths - 1]")

repair_left_reader = common.repair_attention(
    "repair_left_reader",
    left=True,
    mistakes=(
        Mistake(
            "positions-count-padding",
            "the bug is still there: positions are counted from the edge of the batch.",
            "Alone, a word's first letter has position 0. Which position does it get after two "
            "slots of padding?",
            altered(batched, COUNT, COLUMNS),
        ),
        catalogue.POSITIONS_START_AT_ONE.by(altered(batched, COUNT, "real.cumsum(1)")),
        catalogue.POSITION_OUTSIDE_TABLE.by(error=r"^IndexError: index out of range in self"),
        Mistake(
            "width-from-longest",
            "you work out each row's padding from the longest word.",
            "T may be more than the longest length. How many padded slots come before a word then?",
            altered(batched, COUNT, f"{COLUMNS} - (lengths.max() - lengths[:, None])"),
        ),
        catalogue.PADDING_SIDE_MISMATCH.by(altered(batched, ".flip(1)", "", *AT_LENGTH)),
        Mistake(
            "padding-sides-mixed",
            "part of your code takes the padding to be on the right.",
            "`real_mask` and `lengths - 1` both assume that a word starts in column 0. Where do "
            "these words start, and where do they end?",
            (
                altered(batched, *AT_LENGTH),
                altered(batched, ".flip(1)", ""),
                altered(batched, "real.cumsum", "real.flip(1).cumsum"),
            ),
        ),
        catalogue.KEY_PADDING_MASK_INVERTED.by(altered(batched, "~real", "real")),
        catalogue.ATTENTION_IGNORES_PADDING.by(altered(batched, "~real", "None")),
        common.MODEL_CHANGED.by(altered(batched, COUNT, f"{COLUMNS}.flip(0)")),
    ),
    hints=(
        "Each row needs positions of its own, so `places` must become `(B, T)`.",
        "A letter's position is the number of real steps before it. `cumsum` keeps a running "
        "total along an axis.",
        "Keep a running count of the mask, and make it start at 0. `clamp` keeps the padding's "
        "positions from going negative.",
    ),
)
