"""Vocabularies for the cases."""

import random
from collections.abc import Iterable

from grader.checking.layouts import Layout

Vocabulary = dict[str, int]
PAD = "<pad>"
WORDS = ("ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "lynx", "mole", "ox", "pig", "yak")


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


def numbered(tokens: Iterable[str], start: int = 0) -> Vocabulary:
    return {token: number for number, token in enumerate(tokens, start)}


PLACE_IN_DICT = (
    "place-in-dict-as-id",
    "you used a token's place in the dict as its id.",
    "A dict can list its entries in any order. The id is the value that it holds for the token.",
)


def first_seen(tokens: list[str]) -> list[str]:
    return list(dict.fromkeys(tokens))
