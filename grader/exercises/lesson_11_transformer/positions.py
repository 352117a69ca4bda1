"""Adding positions that do not depend on where the padding is."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_02_padding import padded_either_side
from grader.exercises.lesson_11_transformer.common import real_slots_only


def batch_and_table(layout: Layout, spare_rows: int = 2) -> Inputs:
    batch = padded_either_side(layout)
    table = layout.values(layout.width + spare_rows, layout.hidden)
    return {"vectors": batch["outputs"], "real": batch["mask"], "table": table}


def table_just_long_enough() -> Inputs:
    return batch_and_table(Layout((4, 2, 1), width=4, hidden=2, classes=5), spare_rows=0)


def add_one_by_one(vectors: Tensor, real: Tensor, table: Tensor) -> Tensor:
    result = torch.zeros_like(vectors)
    for row, slots in enumerate(real):
        word = vectors[row, slots]
        result[row, slots] = word + table[: len(word)]
    return result


def at_real_slots(answer: Answer, vectors: Tensor, real: Tensor, table: Tensor) -> Any:
    as_given = real.clone()
    return real_slots_only(answer(vectors, real, table), as_given)


def numbered(positions: Callable[[Tensor], Tensor]) -> Answer:
    return lambda vectors, real, table: vectors + table[positions(real)]


def columns(real: Tensor) -> Tensor:
    return torch.arange(real.size(1))


add_positions = Exercise(
    "add_positions",
    case=batch_and_table,
    extra_cases=(table_just_long_enough,),
    reference=add_one_by_one,
    probe=at_real_slots,
    axes={"vectors": "B T E", "real": "B T", "table": "P E", "result": "B T E"},
    no_loop=True,
    extremes=True,
    mistakes=(
        Mistake(
            "padding-side-mismatch",
            "you took each token's column for its position.",
            "Those agree only in a row that starts in column 0. With padding in front, the word "
            "gets other positions than it has alone. How many real tokens come before each one?",
            numbered(columns),
        ),
        Mistake(
            "positions-along-batch",
            "your positions run down the batch, not along each row.",
            "So a word's result depends on which row it is in. Code for time-major batches does "
            "this. Which axis is time here?",
            (
                numbered(lambda real: torch.arange(len(real))[:, None]),
                numbered(lambda real: real.cumsum(0) - 1),
            ),
        ),
        Mistake(
            "positions-start-at-one",
            "each row's first real token has position 1.",
            "A running count includes the token itself. Which row of the table should the first "
            "one get?",
            (
                numbered(lambda real: real.cumsum(1)),
                lambda x, real, table: x + table[real.cumsum(1).clamp(max=len(table) - 1)],
            ),
        ),
        Mistake(
            "counted-the-padding",
            "you counted the padding, not the real tokens.",
            "This mask goes to no attention layer, and True in it means real.",
            (
                numbered(lambda real: (~real).cumsum(1) - 1),
                numbered(lambda real: ((~real).cumsum(1) - 1).clamp(min=0)),
            ),
        ),
        Mistake(
            "one-side-for-all",
            "you treated every row as padded on the left.",
            "Some rows start in column 0 and are padded on the right. Work from the mask, not "
            "from the number of padded slots.",
            (
                numbered(lambda real: columns(real) - (~real).sum(1, keepdim=True)),
                numbered(lambda real: (columns(real) - (~real).sum(1, keepdim=True)).clamp(min=0)),
            ),
        ),
        Mistake(
            "positions-not-added",
            "you returned the positions' vectors without the tokens'.",
            "You found the right rows of the table. The model needs the token too.",
            lambda vectors, real, table: table[real.cumsum(1) - 1],
        ),
        Mistake(
            "table-not-used",
            "you added each position itself, not its vector.",
            "The positions are right. They are row numbers: where does your code use `table`?",
            lambda vectors, real, table: vectors + (real.cumsum(1) - 1).unsqueeze(2),
        ),
        Mistake(
            "positions-combined-wrongly",
            "you found the right rows of the table, and did not add them.",
            "A token's vector and its position's are summed, so the width stays E.",
            (
                lambda vectors, real, table: vectors * table[real.cumsum(1) - 1],
                lambda vectors, real, table: torch.cat([vectors, table[real.cumsum(1) - 1]], 2),
            ),
        ),
        Mistake(
            "float-positions",
            "you indexed with a tensor whose dtype cannot index.",
            "A position is a row number, so it must be a `long`. Did yours become floats? A bool "
            "mask can be summed as it is.",
            error=r"tensors used as indices must be",
        ),
        Mistake(
            "position-outside-table",
            "you looked up a position that the table does not have.",
            "Even a padded slot needs a position from 0 to P - 1 here. Print yours: what are the "
            "smallest and the largest?",
            error=r"index out of range in self",
        ),
    ),
    hints=(
        "First make an integer tensor `(B, T)` that holds each token's position.",
        "A running total of the mask along a row counts the real tokens so far, this one included.",
        "Indexing the table with that tensor gives `(B, T, E)`, as an embedding would.",
    ),
)
