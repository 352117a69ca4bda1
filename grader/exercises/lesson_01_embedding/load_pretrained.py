"""A table from ready vectors, with a padding row that is zero and stays so."""

from typing import Any

import torch
from torch import Tensor, nn

from grader.checking import general_mistakes
from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_01_embedding import common


def pretrained_vectors(layout: Layout) -> Inputs:
    vectors = layout.values(common.table_rows(layout), layout.embedding)
    return {"vectors": vectors.where(vectors.abs() > 0.01, 0.5), "pad_id": layout.pad_id}


def rows_that_look_like_padding() -> Inputs:
    """One real row is zeros and one equals the padding row, so only `pad_id` tells them apart."""
    return {"vectors": torch.tensor([[0.0, 0], [-300, 7], [-300, 7]]), "pad_id": 2}


def inspect_loaded_layer(answer: Answer, vectors: Tensor, pad_id: int) -> dict[str, Any]:
    before = vectors.clone()
    table, fixed = common.table_and_fixed_rows(common.the_layer(answer(vectors, pad_id)))
    unchanged = torch.equal(before, vectors)
    return {"table": table, "rows with no gradient": fixed, "vectors unchanged": unchanged}


def loaded(vectors: Tensor, pad_id: int) -> nn.Embedding:
    table = vectors.clone()
    table[pad_id] = 0
    return nn.Embedding.from_pretrained(table, freeze=False, padding_idx=pad_id)


load_pretrained = Exercise(
    "load_pretrained",
    case=pretrained_vectors,
    extra_cases=(rows_that_look_like_padding,),
    extremes=True,
    probe=inspect_loaded_layer,
    axes={"vectors": "V E", "result['table']": "V E"},
    gradients=False,
    reference=loaded,
    # Faults come together here, so each is also listed with those that are told after it.
    mistakes=(
        common.PAD_ROW_OVERWRITTEN.by(
            altered(loaded, "table[pad_id] = 0", ""),
            altered(loaded, "table[pad_id] = 0", "", "False", "True"),
            altered(loaded, "table[pad_id] = 0", "", "=pad_id", "=None"),
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(
            altered(loaded, "[pad_id]", "[0]"),
            altered(loaded, "=pad_id", "=0"),
            altered(loaded, "[pad_id]", "[0]", "=pad_id", "=0"),
            ask="It is needed twice: to clear a row, and to keep it clear.",
        ),
        catalogue.PADDING_IDX_NOT_SET.by(
            altered(loaded, "=pad_id", "=None"),
            altered(loaded, "=pad_id", "=None", ".clone()", ""),
            ask="Clearing the row once does not keep it at zero.",
        ),
        Mistake(
            "table-frozen",
            "no row of your table can learn.",
            "`from_pretrained` freezes the table unless you tell it otherwise.",
            (altered(loaded, "False", "True"), altered(loaded, "False", "True", ".clone()", "")),
        ),
        general_mistakes.CHANGES_INPUT.by(
            altered(loaded, ".clone()", ""),
            ask="`from_pretrained` and `nn.Parameter` make no copy of `vectors`.",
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
    ),
    hints=(
        "Four things must hold: a copy, a row of zeros, a row that stays so, a table that learns.",
        "`clone` copies a tensor. Clear the padding row in the copy before you make the layer.",
        "Two arguments of `from_pretrained` do the rest. The lesson names both above.",
    ),
)
