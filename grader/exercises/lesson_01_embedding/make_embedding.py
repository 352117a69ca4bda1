"""A new table that fits a vocabulary."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import nn

from grader.checking.exercise import Answer, Exercise, Mistake
from grader.exercises.lesson_01_embedding.layers import (
    LAYER_NOT_RETURNED,
    PAD_ID_ASSUMED_ZERO,
    PADDING_IDX_NOT_SET,
    table_and_fixed_rows,
    the_layer,
    zero_rows,
)
from grader.exercises.lesson_01_embedding.vocabularies import PAD, Vocabulary, vocabulary_for


def inspect_new_layer(answer: Answer, vocabulary: Vocabulary, size: int) -> dict[str, Any]:
    table, fixed = table_and_fixed_rows(the_layer(answer(vocabulary, size)))
    return {
        "shape": table.shape,
        "rows of zeros": zero_rows(table),
        "rows with no gradient": fixed,
        "different rows": len(set(map(tuple, table.tolist()))),
    }


def new_layer(
    vocabulary: Vocabulary,
    size: int,
    *,
    extra_rows: int = 0,
    pad: Callable[[Vocabulary], int | None] = lambda vocabulary: vocabulary[PAD],
) -> nn.Embedding:
    return nn.Embedding(len(vocabulary) + extra_rows, size, padding_idx=pad(vocabulary))


def of_wrong_size(extra_rows: int) -> tuple[Answer, ...]:
    sized = partial(new_layer, extra_rows=extra_rows)
    return sized, partial(sized, pad=lambda _: None), partial(sized, pad=lambda _: 0)


def zeroed_by_hand(vocabulary: Vocabulary, size: int) -> nn.Embedding:
    layer = nn.Embedding(len(vocabulary), size)
    layer.weight.data[vocabulary[PAD]] = 0
    return layer


def initialised_again(vocabulary: Vocabulary, size: int) -> nn.Embedding:
    layer = new_layer(vocabulary, size)
    nn.init.uniform_(layer.weight, 0.1, 1)
    return layer


make_embedding = Exercise(
    "make_embedding",
    case=lambda layout: {"vocabulary": vocabulary_for(layout), "size": layout.embedding},
    extremes=True,
    reference=new_layer,
    probe=inspect_new_layer,
    mistakes=(
        Mistake(
            "embedding-table-too-small",
            "your table is one row short.",
            "Ids count from 0, and the pad token has a row too. If the largest id is 4, how many "
            "rows does it take to have a row 4?",
            of_wrong_size(-1),
        ),
        Mistake(
            "embedding-table-too-large",
            "your table has a row that no id uses.",
            "The vocabulary already holds the pad token, so there is nothing to add for it.",
            (*of_wrong_size(1), partial(new_layer, extra_rows=1, pad=len)),
        ),
        Mistake(*PADDING_IDX_NOT_SET, (partial(new_layer, pad=lambda _: None), zeroed_by_hand)),
        Mistake(
            *PAD_ID_ASSUMED_ZERO,
            "In this vocabulary 0 is a real token, which could now never learn. Where can you "
            "look the pad id up?",
            partial(new_layer, pad=lambda _: 0),
        ),
        Mistake(
            "pad-id-assumed-last",
            "you treated the last row as the padding.",
            "The pad token can have any id. Where can you look it up?",
            partial(new_layer, pad=lambda _: -1),
        ),
        Mistake(
            "pad-token-as-index",
            "you gave `padding_idx` text, and it wants the pad id.",
            "The layer knows nothing of tokens. Which row number stands for the pad token?",
            error=r"'>' not supported between instances of 'str' and 'int'",
            site=r"Embedding\(",
        ),
        Mistake(
            "vocabulary-as-size",
            "you gave the layer something other than an int as a size.",
            "Both sizes are plain numbers. Did you pass the vocabulary itself? The layer needs "
            "only to know how many tokens there are.",
            error=r"^TypeError: empty\(\)",
            site=r"Embedding\(",
        ),
        Mistake(
            "table-sizes-swapped",
            "your table is `(E, V)`.",
            "The number of rows comes first, one for each token. Then comes the size of a vector.",
            (
                lambda vocabulary, size: nn.Embedding(size, len(vocabulary), vocabulary[PAD]),
                lambda vocabulary, size: nn.Embedding(size, len(vocabulary), 0),
                lambda vocabulary, size: nn.Embedding(size, len(vocabulary)),
            ),
        ),
        Mistake(
            "pad-row-overwritten",
            "the padding row is fixed, but it is not zero.",
            "The layer zeroes it once, when it is made. Does a later line fill the whole table?",
            initialised_again,
        ),
        LAYER_NOT_RETURNED,
    ),
    hints=(
        "The layer needs three numbers: how many rows, how many columns, and which row is padding.",
        "Two of the three come from the vocabulary: its size, and one of its entries.",
    ),
)
