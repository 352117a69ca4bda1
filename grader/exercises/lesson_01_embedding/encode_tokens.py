"""From tokens to an integer tensor."""

import random
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import Layout
from grader.exercises.lesson_01_embedding.vocabularies import (
    PAD,
    PLACE_IN_DICT,
    Vocabulary,
    first_seen,
    numbered,
    real_tokens,
    vocabulary_for,
)


def tokens_and_vocabulary(layout: Layout) -> Inputs:
    vocabulary = vocabulary_for(layout)
    first, second, *_ = known = real_tokens(vocabulary)
    tokens = [second, first, second, *random.choices(known, k=layout.batch - 1)]
    if layout.is_long:
        tokens += known
    return {"tokens": tokens[: sum(layout.lengths)], "vocabulary": vocabulary}


def ids_of(tokens: Iterable[str], vocabulary: Vocabulary) -> list[int]:
    return [vocabulary[token] for token in tokens]


def encoded(tokens: Iterable[str], vocabulary: Vocabulary) -> Tensor:
    return torch.tensor(ids_of(tokens, vocabulary), dtype=torch.long)


def refuse_small_integers(answer: Answer, tokens: list[str], vocabulary: Vocabulary) -> Any:
    """The comparison treats all integer dtypes alike, and an embedding does not."""
    ids = answer(tokens, vocabulary)
    if isinstance(ids, Tensor) and ids.dtype in (torch.uint8, torch.int8, torch.int16):
        raise Unusable(f"An embedding does not accept ids of dtype {ids.dtype}.")
    return ids


encode_tokens = Exercise(
    "encode_tokens",
    case=tokens_and_vocabulary,
    extra_cases=(
        lambda: {"tokens": ["ox"], "vocabulary": {"ox": 0, PAD: 1}},
        lambda: {"tokens": ["Ox", PAD, "ox"], "vocabulary": {PAD: 0, "ox": 1, "Ox": 2}},
        lambda: {"tokens": [], "vocabulary": {PAD: 0, "ox": 1}},
    ),
    extremes=True,
    reference=encoded,
    probe=refuse_small_integers,
    mistakes=(
        Mistake(
            "float-token-ids",
            "your ids can come out as floats.",
            "`torch.Tensor` with a capital T and `torch.zeros` make floats. `torch.tensor` guesses "
            "from the values, and guesses floats when there are none. How can you say which dtype "
            "you want?",
            (
                lambda tokens, vocabulary: encoded(tokens, vocabulary).float(),
                lambda tokens, vocabulary: torch.tensor(ids_of(tokens, vocabulary)),
            ),
        ),
        Mistake(
            "ids-as-list",
            "your ids are a Python list.",
            "The values are right, but an embedding takes only a tensor.",
            ids_of,
        ),
        Mistake(
            "ids-too-narrow",
            "your ids are integers of too small a kind.",
            "Those could not number the rows of a large table. Which dtype is usual for ids?",
            error=r"^An embedding does not accept",
        ),
        Mistake(
            "tokens-not-looked-up",
            "you put text into a tensor, or used a whole list as a key.",
            "A tensor cannot hold text, and a dict takes one key, not a list of them. "
            "How do you get an id for each token?",
            error=r"too many dimensions 'str'|invalid data type 'str'|unhashable type: 'list'",
        ),
        Mistake(
            "nothing-to-stack",
            "you joined an empty list of tensors.",
            "This happens when each token gets a tensor of its own, and there are no tokens: "
            "`stack` and `cat` need at least one. Could you collect plain ints, and make one "
            "tensor at the end?",
            error=r"expect\w+ a non-empty (TensorList|list of Tensors)",
        ),
        Mistake(
            "walked-the-vocabulary",
            "your ids come in the vocabulary's order, not in the text's.",
            "The result has one id for each token of the text, in the text's order, repeats "
            "included. Does your loop run over the tokens, or over the vocabulary?",
            (
                lambda tokens, vocabulary: encoded(vocabulary, vocabulary),
                lambda tokens, known: encoded([t for t in known if t in tokens], known),
            ),
        ),
        Mistake(
            "repeats-dropped",
            "a token that is repeated appears only once.",
            "A vocabulary lists each token once, but a text keeps every one of its tokens.",
            (
                lambda tokens, vocabulary: encoded(first_seen(tokens), vocabulary),
                lambda tokens, vocabulary: encoded(set(tokens), vocabulary),
            ),
        ),
        Mistake(
            "vocabulary-ignored",
            "you numbered the tokens afresh.",
            "Then a token's id depends on the text around it. Where does your code use "
            "`vocabulary`?",
            (
                lambda tokens, _: torch.arange(len(tokens)),
                lambda tokens, _: encoded(tokens, numbered([PAD, *first_seen(tokens)])),
                lambda tokens, _: encoded(tokens, numbered(first_seen(tokens))),
            ),
        ),
        Mistake(
            "ids-shifted",
            "every id is one too large.",
            "The vocabulary has already made room for the padding. Use its ids as they are.",
            lambda tokens, vocabulary: encoded(tokens, vocabulary) + 1,
        ),
        Mistake(*PLACE_IN_DICT, lambda tokens, vocabulary: encoded(tokens, numbered(vocabulary))),
    ),
    hints=(
        "First make a Python list with the id of each token. Then turn it into a tensor.",
        "Print the dtype of your result for an empty list. `torch.tensor` has an argument for it.",
    ),
)
