"""One word's row of the table."""

import random

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises.lesson_01_embedding.common import TEXT_IN_TENSOR, real_tokens, vocabulary_for
from grader.exercises.shared.vocabularies import PAD, Vocabulary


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
    axes={"result": "E"},
    reference=row_of,
    mistakes=(
        Mistake(
            "id-not-a-tensor",
            "you gave the embedding a Python value, and it takes only a tensor.",
            "There are two steps before the look-up: from the word to its id, and from that int "
            "to a tensor.",
            error=r"'indices'.* must be Tensor, not (int|list|str)",
        ),
        TEXT_IN_TENSOR,
        Mistake(
            "new-table-made",
            "you looked the word up in a new embedding.",
            "A new table is random, and has learnt nothing. Use the one that you are given.",
            altered(row_of, "embedding.weight", "nn.Embedding(*embedding.weight.shape).weight"),
        ),
    ),
    hints=(
        "Go from the word to its id, and from the id to its row.",
        "The result has the shape of the ids with E added. Which shape of ids gives `(E,)`?",
        "`torch.tensor` of a plain int, with no list round it, has no axes at all.",
    ),
)
