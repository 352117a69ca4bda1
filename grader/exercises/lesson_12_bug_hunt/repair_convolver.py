"""Two convolutions, of which the second reads the padding."""

import torch
from torch import Tensor, nn

from grader.checking.exercise import Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_12_bug_hunt import common
from grader.exercises.shared.attention import HIGH_FILLERS
from grader.exercises.shared.steps import is_real


def very_low_features(layers: common.Layers, letter: Tensor) -> None:
    layers.second.bias -= 150


def convolve_one_word(layers: common.Layers, word: Tensor) -> Tensor:
    return layers.head(layers.second(layers.first(layers.embedding(word).T).tanh()).amax(1))


def batched(layers: common.Layers, ids: Tensor, lengths: Tensor) -> Tensor:
    padding = ~is_real(ids, lengths).mT
    x = layers.embedding(ids).mT
    middle = layers.first(x.masked_fill(padding, 0)).tanh()
    last = layers.second(middle.masked_fill(padding, 0))
    return layers.head(last.masked_fill(padding, -torch.inf).amax(2))


INFINITE = "middle.masked_fill(padding, -torch.inf)"
BEFORE, BETWEEN = "x.masked_fill(padding, 0)", "middle.masked_fill(padding, 0)"

repair_convolver = common.repair(
    "repair_convolver",
    middle=lambda hidden: {
        name: nn.Conv1d(hidden, hidden, 3, padding=1) for name in ("first", "second")
    },
    longest=1000,
    odd_weights=(very_low_features,),
    alone=convolve_one_word,
    mistakes=(
        Mistake(
            "second-window-reads-padding",
            "the bug is still there: `second` reads what `first` wrote in the padding.",
            "Zeros go into `first`, but its bias and its window put other values there. If you "
            "did mask again, was it before `second`, and was the result kept?",
            altered(batched, BETWEEN, "middle"),
        ),
        Mistake(
            "first-window-reads-padding",
            "`first` now reads the embedding of the pad id.",
            "That is an ordinary vector, not zeros. How many layers here have a window?",
            (altered(batched, BEFORE, "x"), altered(batched, BEFORE, "x", BETWEEN, "middle")),
        ),
        Mistake(
            "window-reads-infinity",
            "a row with padding comes out huge, infinite or NaN.",
            "A huge negative filler suits a maximum, but a window adds it into a real step. What "
            "does the window find beyond the end of a word alone?",
            (
                altered(batched, BETWEEN, INFINITE),
                altered(batched, BETWEEN, "middle.masked_fill(padding, -1e9)"),
                altered(batched, "-torch.inf", "-1e9", BETWEEN, INFINITE),
            ),
        ),
        catalogue.MASK_INVERTED.by(altered(batched, BETWEEN, "middle * padding")),
        catalogue.MAX_OVER_PADDING.by(
            altered(batched, ".masked_fill(padding, -torch.inf)", ""),
            altered(batched, ".masked_fill(padding, -torch.inf)", "", BETWEEN, "middle"),
        ),
        catalogue.PADDING_FILLED_WITH_ZERO.by(
            altered(batched, "-torch.inf", "0"),
            altered(batched, "-torch.inf", "0", BETWEEN, "middle"),
        ),
        catalogue.FILLER_TOO_HIGH.by(
            *(altered(batched, "-torch.inf", str(filler)) for filler in HIGH_FILLERS)
        ),
        common.MODEL_CHANGED.by(altered(batched, ".tanh()", ""), altered(batched, "tanh", "relu")),
    ),
    hints=(
        "Print `x[1, 0]`, one feature of ox, just before each convolution. Look at its padding.",
        "A layer writes to every slot, so zeros in the padding do not survive it.",
        "Each convolution needs zeros in the padding of its own input.",
    ),
)
