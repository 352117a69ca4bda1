"""The target vocabulary, whose special ids are the course's only when padding is 0; mistakes."""

import random

import torch
from torch import Tensor

from grader.checking.exercise import Layout, Mistake
from grader.exercises.shared.steps import pad_one_by_one

# Room for SOS, EOS, and two ordinary ids above them that a scripted model keeps for itself.
_MORE_CLASSES = 4


def target_classes(layout: Layout) -> int:
    return layout.classes + _MORE_CLASSES


def special_ids(layout: Layout) -> dict[str, int]:
    return {"sos_id": layout.pad_id + 1, "eos_id": layout.pad_id + 2, "pad_id": layout.pad_id}


def ordinary_ids(layout: Layout, count: int) -> list[int]:
    """No two neighbours are equal. The last is 0, unless 0 pads."""
    special = special_ids(layout).values()
    choices = [i for i in range(target_classes(layout) - 2) if i not in special]
    row = [0 if layout.pad_id else random.choice(choices)]
    while len(row) < count:
        row.insert(0, random.choice([i for i in choices if i != row[0]]))
    return row[:count]


def padded(rows: list[list[int]], pad_id: int) -> Tensor:
    return pad_one_by_one([torch.tensor(row) for row in rows], pad_id)[0]


STATE_NOT_HANDED_OVER = Mistake(
    "state-not-handed-over",
    "the decoder's LSTM starts from zeros, in `h`, in `c` or in both.",
    "It does so, with no error, unless it is given a state. That state is all that it can know of "
    "the source. Does the whole pair reach it?",
)
EOS_OVERWRITTEN = Mistake(
    "eos-overwritten",
    "a row's own EOS is replaced by padding.",
    "That happens when the flags are updated first, and then a row that ended looks like one that "
    "was cut off. Which flags should decide what a step writes, the old or the new?",
)
REACHES_INTO_THE_MODEL = Mistake(
    "reaches-into-the-model",
    "you asked a module that you were given for something that it does not have.",
    "Were you after a layer inside it? The check's own, like those of later lessons, have other "
    "parts. Use only the calls that the statement gives, and check their spelling.",
)
