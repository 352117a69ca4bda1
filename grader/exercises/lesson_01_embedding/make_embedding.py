"""A new table that fits a vocabulary."""

from typing import Any

from torch import nn

from grader.checking.exercise import Answer, Exercise, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_01_embedding import common
from grader.exercises.shared.vocabularies import PAD, Vocabulary


def inspect_new_layer(answer: Answer, vocabulary: Vocabulary, size: int) -> dict[str, Any]:
    table, fixed = common.table_and_fixed_rows(common.the_layer(answer(vocabulary, size)))
    return {
        "shape": table.shape,
        "rows of zeros": common.zero_rows(table),
        "rows with no gradient": fixed,
        "different rows": len(set(map(tuple, table.tolist()))),
    }


def new_layer(vocabulary: Vocabulary, size: int) -> nn.Embedding:
    pad_id = vocabulary[PAD]
    layer = nn.Embedding(len(vocabulary), size, padding_idx=pad_id)
    return layer


make_embedding = Exercise(
    "make_embedding",
    case=lambda layout: {"vocabulary": common.vocabulary_for(layout), "size": layout.embedding},
    extremes=True,
    probe=inspect_new_layer,
    reference=new_layer,
    mistakes=(
        catalogue.EMBEDDING_TABLE_TOO_SMALL.by(
            altered(new_layer, ", size,", " - 1, size,"),
            altered(new_layer, ", size,", " - 1, size,", "vocabulary[PAD]", "None"),
            altered(new_layer, ", size,", " - 1, size,", "vocabulary[PAD]", "0"),
        ),
        Mistake(
            "embedding-table-too-large",
            "your table has a row that no id uses.",
            "The vocabulary already holds the pad token, so there is nothing to add for it.",
            (
                altered(new_layer, ", size,", " + 1, size,"),
                altered(new_layer, ", size,", " + 1, size,", "vocabulary[PAD]", "0"),
                altered(new_layer, ", size,", " + 1, size,", "vocabulary[PAD]", "-1"),
            ),
        ),
        catalogue.PADDING_IDX_NOT_SET.by(
            altered(new_layer, "vocabulary[PAD]", "None"),
            altered(new_layer, "=pad_id)", "=None); layer.weight.data[pad_id] = 0"),
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(altered(new_layer, "vocabulary[PAD]", "0")),
        common.PAD_ROW_OVERWRITTEN.by(
            altered(new_layer, "return", "nn.init.uniform_(layer.weight, 0.1, 1); return")
        ),
    ),
    hints=(
        "The layer needs three numbers: how many rows, how many columns, and which row is padding.",
        "Two of the three come from the vocabulary: its size, and one of its entries.",
    ),
)
