"""Adding positions that do not depend on where the padding is."""

from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_11_transformer.common import real_slots_only
from grader.exercises.shared.steps import padded_either_side


def batch_and_table(layout: Layout, spare_rows: int = 2) -> Inputs:
    batch = padded_either_side(layout)
    table = layout.values(layout.width + spare_rows, layout.hidden)
    return {"vectors": batch["outputs"], "real": batch["mask"], "table": table}


def table_just_long_enough() -> Inputs:
    return batch_and_table(Layout((4, 2, 1), width=4, hidden=2, classes=5), spare_rows=0)


def at_real_slots(answer: Answer, vectors: Tensor, real: Tensor, table: Tensor) -> Any:
    as_given = real.clone()
    return real_slots_only(answer(vectors, real, table), as_given)


def add_one_by_one(vectors: Tensor, real: Tensor, table: Tensor) -> Tensor:
    result = torch.zeros_like(vectors)
    for row, slots in enumerate(real):
        word = vectors[row, slots]
        result[row, slots] = word + table[: len(word)]
    return result


def batched(vectors: Tensor, real: Tensor, table: Tensor) -> Tensor:
    positions = real.cumsum(1) - 1
    return vectors + table[positions]


CLAMPED = ("[positions]", "[positions.clamp(0, len(table) - 1)]")
ALL_ON_THE_LEFT = ("real.cumsum(1) - 1", "torch.arange(real.size(1)) - (~real).sum(1)[:, None]")

add_positions = Exercise(
    "add_positions",
    case=batch_and_table,
    extra_cases=(table_just_long_enough,),
    extremes=True,
    axes={"vectors": "B T E", "real": "B T", "table": "P E", "result": "B T E"},
    no_loop=True,
    probe=at_real_slots,
    reference=add_one_by_one,
    mistakes=(
        catalogue.PADDING_SIDE_MISMATCH.by(altered(batched, "[positions]", "[: real.size(1)]")),
        Mistake(
            "positions-along-batch",
            "your positions run down the batch, not along each row.",
            "So a word's result depends on which row it is in. Code for time-major batches does "
            "this. Which axis is time here?",
            altered(batched, "[positions]", "[: len(real), None]"),
        ),
        catalogue.POSITIONS_START_AT_ONE.by(
            altered(batched, "- 1", ""), altered(batched, "- 1", "", *CLAMPED)
        ),
        catalogue.ONE_SIDE_FOR_ALL.by(
            altered(batched, *ALL_ON_THE_LEFT), altered(batched, *ALL_ON_THE_LEFT, *CLAMPED)
        ),
        catalogue.POSITION_OUTSIDE_TABLE.by(error=r"index out of range in self"),
    ),
    hints=(
        "First make an integer tensor `(B, T)` that holds each token's position.",
        "A running total of the mask along a row counts the real tokens so far, this one included.",
        "Indexing the table with that tensor gives `(B, T, E)`, as an embedding would.",
    ),
)
