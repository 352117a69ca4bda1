"""Vocabularies for the cases, a way to inspect an embedding, and shared mistakes."""

import random
from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import Layout, Mistake, Unusable
from grader.exercises.shared.vocabularies import PAD, Vocabulary

WORDS = ("ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "lynx", "mole", "ox", "pig", "yak")

TEXT_IN_TENSOR = Mistake(
    "text-in-tensor",
    "you used text where an id is needed.",
    "A tensor holds only numbers, and a dict takes one key at a time. Which argument turns a "
    "token into its id?",
    error=r"too many dimensions 'str'|invalid data type 'str'|unhashable type: 'list'",
)
PAD_ROW_OVERWRITTEN = Mistake(
    "pad-row-overwritten",
    "the padding row is not zero.",
    "`padding_idx` stops that row from learning, but loading or filling a table writes every row. "
    "Which one must you clear yourself, in the table that the layer ends up with?",
)


def table_rows(layout: Layout) -> int:
    """V. A layout of long rows stands for a large vocabulary, with ids that a byte cannot hold."""
    return layout.width if layout.is_long else layout.classes


def different_words(layout: Layout) -> list[str]:
    made_up = [f"word{number}" for number in range(table_rows(layout) - layout.classes)]
    return random.sample(WORDS, layout.classes) + made_up


def vocabulary_for(layout: Layout) -> Vocabulary:
    """V tokens, with the pad token at the layout's pad id."""
    tokens = different_words(layout)
    tokens[layout.pad_id] = PAD
    entries = [(token, number) for number, token in enumerate(tokens)]
    return dict(entries if layout.readable else entries[::-1])


def real_tokens(vocabulary: Vocabulary) -> list[str]:
    return [token for token in vocabulary if token != PAD]


def the_layer(layer: Any) -> nn.Embedding:
    if not isinstance(layer, nn.Embedding):
        given = "None" if layer is None else f"an object of type {type(layer).__name__}"
        raise Unusable(f"Return the nn.Embedding itself. You returned {given}.")
    return layer


def zero_rows(table: Tensor) -> list[int]:
    return [number for number, row in enumerate(table.tolist()) if not any(row)]


def table_and_fixed_rows(layer: nn.Embedding) -> tuple[Tensor, list[int]]:
    """What looking up every id gives, and the rows that get no gradient from it."""
    table = layer(torch.arange(len(layer.weight)))
    if not table.requires_grad:
        return table, list(range(len(table)))
    (gradient,) = torch.autograd.grad(table.sum(), layer.weight)
    return table.detach(), zero_rows(gradient.to_dense())
