"""Numbering the tokens of a text, with an id kept for padding."""

import random
from collections import Counter

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_01_embedding.vocabularies import (
    PAD,
    Vocabulary,
    different_words,
    first_seen,
    numbered,
)


def tokens_with_repeats(layout: Layout) -> Inputs:
    early, late, *others = different_words(layout)
    if sum(layout.lengths) == 1:
        return {"tokens": [early]}
    early, late = sorted((early, late))
    # The first token is neither first in the alphabet nor the commonest.
    tokens = [late, early, early, *others]
    return {"tokens": tokens + random.choices(tokens[1:], k=layout.batch - 1)}


def commonest_first(tokens: list[str]) -> list[str]:
    return [token for token, _ in Counter(tokens).most_common()]


def renumber_repeats(tokens: list[str]) -> Vocabulary:
    vocabulary = {PAD: 0}
    for token in tokens:
        vocabulary[token] = len(vocabulary)
    return vocabulary


build_vocabulary = Exercise(
    "build_vocabulary",
    case=tokens_with_repeats,
    extra_cases=(lambda: {"tokens": []}, lambda: {"tokens": ["ox", "Ox", " ", ".", "ox"]}),
    extremes=True,
    reference=lambda tokens: numbered([PAD, *first_seen(tokens)]),
    mistakes=(
        Mistake(
            "pad-shares-real-id",
            "a real token has the id 0, which belongs to the padding.",
            "Nothing could then tell that token from filler. Which is the first free id?",
            (
                lambda tokens: {PAD: 0, **numbered(first_seen(tokens))},
                lambda tokens: {PAD: 0, **numbered(sorted(set(tokens)))},
                lambda tokens: {PAD: 0, **numbered(set(tokens))},
                lambda tokens: {PAD: 0, **numbered(tokens)},
                lambda tokens: {PAD: 0} | {token: tokens.index(token) for token in tokens},
                lambda tokens: numbered(first_seen(tokens)),
                lambda tokens: numbered(sorted(set(tokens))),
                lambda tokens: numbered(set(tokens)),
                lambda tokens: numbered(tokens),
                lambda tokens: numbered([*first_seen(tokens), PAD]),
            ),
        ),
        Mistake(
            "pad-token-missing",
            'no real token has the id 0, but the vocabulary has no entry `"<pad>"`.',
            "Later code asks the vocabulary for the pad id, and counts its entries to size a "
            "table. Is the entry there, and spelt exactly so?",
            (
                lambda tokens: numbered(first_seen(tokens), 1),
                lambda tokens: numbered(sorted(set(tokens)), 1),
                lambda tokens: numbered(set(tokens), 1),
                lambda tokens: numbered(tokens, 1),
                lambda tokens: numbered(["<PAD>", *first_seen(tokens)]),
                lambda tokens: numbered(["pad", *first_seen(tokens)]),
            ),
        ),
        Mistake(
            "ids-are-positions",
            "your ids are positions in the text, so a repeat leaves a gap.",
            "The ids must run 0, 1, 2 with none skipped. Should a token that you have met before "
            "move the count on?",
            (
                lambda tokens: numbered([PAD, *tokens]),
                lambda tokens: {PAD: 0} | {token: tokens.index(token) + 1 for token in tokens},
            ),
        ),
        Mistake(
            "repeat-renumbered",
            "a token gets a new id each time it appears.",
            "Its old id is lost, and the next new token is given the same new one. "
            "What should happen when a token is already in the dict?",
            renumber_repeats,
        ),
        Mistake(
            "not-in-order-of-appearance",
            "your tokens are not numbered in the order in which they first appear.",
            "Sorting or counting changes that order. A `set` has no order at all, and can give "
            "other ids each time Python starts. Go through the list itself.",
            (
                lambda tokens: numbered([PAD, *sorted(set(tokens))]),
                lambda tokens: numbered([PAD, *set(tokens)]),
                lambda tokens: numbered([PAD, *commonest_first(tokens)]),
            ),
        ),
        Mistake(
            "id-one-skipped",
            "your real tokens start at 2, and nothing has the id 1.",
            "The pad token is an entry too. How many entries are there when the first real token "
            "arrives?",
            lambda tokens: {PAD: 0, **numbered(first_seen(tokens), 2)},
        ),
        Mistake(
            "vocabulary-inverted",
            "you went from ids to tokens.",
            "That direction is for reading a model's output. Here the token is the key of a dict, "
            "and the id is its value.",
            (
                lambda tokens: dict(enumerate([PAD, *first_seen(tokens)])),
                lambda tokens: {PAD: 0} | dict(enumerate(first_seen(tokens), 1)),
                lambda tokens: [PAD, *first_seen(tokens)],
            ),
        ),
    ),
    hints=(
        "Start from a dict that holds only the pad token, then go through the tokens in order.",
        "A token needs an id only if the dict does not have it yet.",
        "If the dict has three entries, the ids 0, 1 and 2 are taken. Its size is the next id.",
    ),
)
