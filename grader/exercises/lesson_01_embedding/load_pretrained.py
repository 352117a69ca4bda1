"""A table from ready vectors, with a padding row that is zero and stays so."""

from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_01_embedding.layers import (
    LAYER_NOT_RETURNED,
    PAD_ID_ASSUMED_ZERO,
    PADDING_IDX_NOT_SET,
    table_and_fixed_rows,
    the_layer,
)
from grader.exercises.lesson_01_embedding.vocabularies import table_rows


def pretrained_vectors(layout: Layout) -> Inputs:
    vectors = layout.values(table_rows(layout), layout.embedding)
    return {"vectors": vectors.where(vectors.abs() > 0.01, 0.5), "pad_id": layout.pad_id}


def rows_that_look_like_padding() -> Inputs:
    """One real row is zeros and one equals the padding row, so only `pad_id` tells them apart."""
    return {"vectors": torch.tensor([[0.0, 0], [-300, 7], [-300, 7]]), "pad_id": 2}


def inspect_loaded_layer(answer: Answer, vectors: Tensor, pad_id: int) -> dict[str, Any]:
    before = vectors.clone()
    table, fixed = table_and_fixed_rows(the_layer(answer(vectors, pad_id)))
    unchanged = torch.equal(before, vectors)
    return {"table": table, "rows with no gradient": fixed, "vectors unchanged": unchanged}


def loaded(
    vectors: Tensor,
    pad_id: int,
    zeroed: str = "pad",
    fixed: str = "pad",
    copied: bool = True,
) -> nn.Embedding:
    """`zeroed` and `fixed` each say which rows: "pad", "first", "none" or, if fixed, "all"."""
    rows = {"pad": pad_id, "first": 0}
    table = vectors.clone() if copied else vectors
    if zeroed in rows:
        table[rows[zeroed]] = 0
    return nn.Embedding.from_pretrained(table, freeze=fixed == "all", padding_idx=rows.get(fixed))


def loaders(zeroed: str, fixed: str) -> tuple[Answer, ...]:
    """Faults come together here, so each is listed with those that are told after it."""
    choices = product(zeroed.split(), fixed.split(), (True, False))
    return tuple(partial(loaded, zeroed=z, fixed=f, copied=c) for z, f, c in choices)


load_pretrained = Exercise(
    "load_pretrained",
    case=pretrained_vectors,
    extra_cases=(rows_that_look_like_padding,),
    extremes=True,
    reference=loaded,
    probe=inspect_loaded_layer,
    gradients=False,
    axes={"vectors": "V E", "result['table']": "V E"},
    mistakes=(
        Mistake(
            "pad-row-overwritten",
            "the padding row holds the loaded numbers, not zeros.",
            "`padding_idx` stops that row from learning, but loading takes every row as it comes. "
            "Which row must you clear yourself? If you did, was it in the tensor that you loaded?",
            loaders("none", "pad none all"),
        ),
        Mistake(
            *PAD_ID_ASSUMED_ZERO,
            "Here row 0 belongs to a real token. `pad_id` is needed twice: to clear a row, and to "
            "keep it clear.",
            (*loaders("first", "first pad none all"), *loaders("pad none", "first")),
        ),
        Mistake(*PADDING_IDX_NOT_SET, loaders("pad", "none")),
        Mistake(
            "table-frozen",
            "no row of your table can learn.",
            "`from_pretrained` freezes the table unless you tell it otherwise.",
            loaders("pad", "all"),
        ),
        Mistake(
            "changes-input",
            "the layer is right, but you changed `vectors`.",
            "`from_pretrained` and `nn.Parameter` make no copy: the table and `vectors` are the "
            "same numbers in memory, so clearing a row of one clears it in both. Which method "
            "copies a tensor?",
            partial(loaded, copied=False),
        ),
        Mistake(
            "vectors-not-loaded",
            "your table is random: the vectors never reached it.",
            "This happens when the result of `from_pretrained` is dropped: it returns a new "
            "layer, and leaves any other as it was. Which layer do you return?",
            (
                lambda vectors, pad_id: nn.Embedding(len(vectors), vectors.size(1), pad_id),
                lambda vectors, pad_id: nn.Embedding(len(vectors), vectors.size(1)),
            ),
        ),
        Mistake(
            "weight-changed-while-recording",
            "you changed the weights while PyTorch was recording gradients.",
            "Weights can be set by hand only inside `with torch.no_grad():`. Or prepare the "
            "numbers first, and make the layer last.",
            error=r"leaf Variable that requires grad is being used in an in-place operation",
        ),
        Mistake(
            "tensor-assigned-to-weight",
            "you assigned a plain tensor to `weight`.",
            "A layer's weights must be an `nn.Parameter`. Which way of making the layer does that "
            "for you?",
            error=r"cannot assign .* as parameter 'weight'",
        ),
        LAYER_NOT_RETURNED,
    ),
    hints=(
        "Four things must hold: a copy, a row of zeros, a row that stays so, a table that learns.",
        "`clone` copies a tensor. Clear the padding row in the copy before you make the layer.",
        "Two arguments of `from_pretrained` do the rest. The lesson names both above.",
    ),
)
