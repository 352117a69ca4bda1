"""Numbering the tokens of a text, with an id kept for padding."""

import random

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_01_embedding.common import different_words
from grader.exercises.shared.vocabularies import PAD, Vocabulary, numbered


def tokens_with_repeats(layout: Layout) -> Inputs:
    early, late, *others = different_words(layout)
    if sum(layout.lengths) == 1:
        return {"tokens": [early]}
    early, late = sorted((early, late))
    # The first token is neither first in the alphabet nor the commonest.
    tokens = [late, early, early, *others]
    return {"tokens": tokens + random.choices(tokens[1:], k=layout.batch - 1)}


def one_by_one(tokens: list[str]) -> Vocabulary:
    vocabulary = {PAD: 0}
    for token in tokens:
        if token not in vocabulary:
            vocabulary[token] = len(vocabulary)
    return vocabulary


build_vocabulary = Exercise(
    "build_vocabulary",
    case=tokens_with_repeats,
    extra_cases=(lambda: {"tokens": []}, lambda: {"tokens": ["ox", "Ox", " ", ".", "ox"]}),
    extremes=True,
    reference=one_by_one,
    mistakes=(
        catalogue.PAD_SHARES_REAL_ID.by(
            altered(one_by_one, "len(vocabulary)", "len(vocabulary) - 1"),
            altered(one_by_one, "{PAD: 0}", "{}"),
            lambda tokens: numbered(set(tokens)),
            ask="The id 0 belongs to the padding, so which is the first free one?",
        ),
        Mistake(
            "pad-token-missing",
            'no real token has the id 0, but the vocabulary has no entry `"<pad>"`.',
            "Later code asks the vocabulary for the pad id, and counts its entries to size a "
            "table. Keeping the id free is not enough.",
            (lambda tokens: numbered(dict.fromkeys(tokens), 1), lambda tokens: numbered(tokens, 1)),
        ),
        Mistake(
            "ids-are-positions",
            "your ids are positions in the text, so a repeat leaves a gap.",
            "The ids must run 0, 1, 2 with none skipped. Should a token that you have met before "
            "move the count on?",
            (
                lambda tokens: numbered([PAD, *tokens]),
                altered(one_by_one, "len(vocabulary)", "tokens.index(token) + 1"),
            ),
        ),
        Mistake(
            "not-in-order-of-appearance",
            "your tokens are not numbered in the order in which they first appear.",
            "Sorting or counting changes that order. A `set` has no order at all, and can give "
            "other ids each time Python starts. Go through the list itself.",
            (
                altered(one_by_one, "in tokens", "in sorted(tokens)"),
                altered(one_by_one, "in tokens", "in set(tokens)"),
                lambda tokens: one_by_one(sorted(tokens, key=tokens.count, reverse=True)),
            ),
        ),
    ),
    hints=(
        "Start from a dict that holds only the pad token, then go through the tokens in order.",
        "A token needs an id only if the dict does not have it yet.",
        "If the dict has three entries, the ids 0, 1 and 2 are taken. Its size is the next id.",
    ),
)
