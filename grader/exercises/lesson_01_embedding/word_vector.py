"""One word's row of the table."""

import random

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_01_embedding.vocabularies import (
    PAD,
    PLACE_IN_DICT,
    Vocabulary,
    numbered,
    real_tokens,
    vocabulary_for,
)


def one_word(layout: Layout) -> Inputs:
    vocabulary = vocabulary_for(layout)
    table = layout.values(len(vocabulary), layout.embedding)
    return {
        "embedding": nn.Embedding.from_pretrained(table, freeze=False),
        "vocabulary": vocabulary,
        "word": random.choice(real_tokens(vocabulary)),
    }


def word_with_id_zero() -> Inputs:
    """It has a capital letter, and its row is far from the usual size."""
    table = torch.tensor([[-300.0, 0], [1, 2], [3, 4]])
    return {
        "embedding": nn.Embedding.from_pretrained(table, freeze=False),
        "vocabulary": {"Ox": 0, "ox": 1, PAD: 2},
        "word": "Ox",
    }


def row_of(embedding: nn.Embedding, vocabulary: Vocabulary, word: str) -> Tensor:
    return embedding.weight[vocabulary[word]]


word_vector = Exercise(
    "word_vector",
    case=one_word,
    extra_cases=(word_with_id_zero,),
    extremes=True,
    reference=row_of,
    axes={"result": "E"},
    mistakes=(
        Mistake(
            "id-not-a-tensor",
            "you gave the embedding a Python value, and it takes only a tensor.",
            "There are two steps before the look-up: from the word to its id, and from that int "
            "to a tensor.",
            error=r"'indices'.* must be Tensor, not (int|list|str)",
        ),
        Mistake(
            "word-used-as-id",
            "you tried to make a tensor out of text.",
            "Tensors hold only numbers. Did you use the word where its id is needed? Which "
            "argument turns a word into one?",
            error=r"invalid data type 'str'|too many dimensions 'str'",
        ),
        Mistake(
            "layer-indexed",
            "you put square brackets after the layer.",
            "A layer is called, with round brackets. The table that can be indexed is its "
            "`weight`.",
            error=r"'Embedding' object is not subscriptable",
        ),
        Mistake(
            "column-not-row",
            "you took a column of the table.",
            "The table is `(V, E)`. Along which axis do the tokens run?",
            lambda embedding, vocabulary, word: embedding.weight[:, vocabulary[word]],
        ),
        Mistake(
            "id-not-looked-up",
            "you returned the word's id.",
            "That is the number of the row. One step is left: fetch the row.",
            lambda embedding, vocabulary, word: torch.tensor(vocabulary[word]),
        ),
        Mistake(
            "new-table-made",
            "you looked the word up in a new embedding.",
            "A new table is random, and has learnt nothing. Use the one that you are given.",
            lambda given, vocabulary, word: row_of(
                nn.Embedding(given.num_embeddings, given.embedding_dim), vocabulary, word
            ),
        ),
        Mistake(
            "ids-shifted",
            "you took the row next to the word's.",
            "Ids and rows both count from 0, so the id is the row's number as it stands.",
            (
                lambda embedding, vocabulary, word: embedding.weight[vocabulary[word] - 1],
                lambda embedding, vocabulary, word: embedding.weight[vocabulary[word] + 1],
            ),
        ),
        Mistake(*PLACE_IN_DICT, lambda given, known, word: row_of(given, numbered(known), word)),
    ),
    hints=(
        "Go from the word to its id, and from the id to its row.",
        "The result has the shape of the ids with E added. Which shape of ids gives `(E,)`?",
        "`torch.tensor` of a plain int, with no list round it, has no axes at all.",
    ),
)
