"""What several of the lesson's exercises use."""

import random
from dataclasses import replace
from itertools import cycle, islice
from string import ascii_lowercase

import torch
from torch import Tensor

from grader.checking.exercise import Inputs, Layout, Mistake
from grader.exercises.shared.steps import pad_one_by_one
from grader.exercises.shared.vocabularies import EOS, PAD, numbered

Item = tuple[Tensor, Tensor, int]
Batch = tuple[Tensor, Tensor, Tensor]


def random_names(layout: Layout) -> list[str]:
    """No two neighbouring letters are equal, so that a missing shift always shows."""
    alphabet = random.sample(ascii_lowercase, min(max(layout.width, layout.classes), 20))
    orders = [random.sample(alphabet, len(alphabet)) for _ in layout.lengths]
    return ["".join(islice(cycle(o), n)) for o, n in zip(orders, layout.lengths, strict=True)]


def characters(names: list[str]) -> list[str]:
    return sorted({character for name in names for character in name})


def vocabulary_of(names: list[str]) -> dict[str, int]:
    return numbered([*characters(names), EOS, PAD])


def item_of(ids: list[int], eos_id: int) -> Item:
    return torch.tensor([eos_id, *ids]), torch.tensor([*ids, eos_id]), len(ids) + 1


def items_and_pad_id(layout: Layout) -> Inputs:
    """As in the lesson, EOS and PAD come after the letters, and 0 is a letter."""
    eos_id, pad_id = layout.classes - 1, layout.classes
    letters = replace(layout, classes=eos_id, pad_id=pad_id).sequences()
    return {"items": [item_of(row.tolist(), eos_id) for row in letters], "pad_id": pad_id}


def collated(items: list[Item], pad_id: int) -> Batch:
    xs, ys, lengths = map(list, zip(*items, strict=True))
    x, y = pad_one_by_one(xs, pad_id)[0], pad_one_by_one(ys, pad_id)[0]
    return x, y, torch.tensor(lengths)


PAD_ID_NOT_USED = Mistake(
    "pad-id-not-used",
    "your padding holds an id other than `pad_id`.",
    "Whatever reads the rows next looks for `pad_id`, and that depends on the list of names.",
)
