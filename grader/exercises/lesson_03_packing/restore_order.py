"""Undoing the sort that packing needs."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_03_packing.common import longest_first


def sorted_vectors(layout: Layout) -> Inputs:
    if layout.is_long:  # there are no steps here, so it is the batch that is long
        return {"sorted_rows": layout.values(layout.width), "order": torch.randperm(layout.width)}
    return {
        "sorted_rows": layout.values(layout.batch, layout.hidden),
        "order": longest_first(layout.length_tensor()),
    }


def sorted_outputs() -> Inputs:
    return {"sorted_rows": torch.randn(4, 4, 2), "order": torch.tensor([1, 3, 0, 2])}


def sorted_labels() -> Inputs:
    return {"sorted_rows": torch.randperm(20)[:5], "order": torch.tensor([3, 0, 4, 2, 1])}


def put_back_one_by_one(sorted_rows: Tensor, order: Tensor) -> Tensor:
    rows = torch.empty_like(sorted_rows)
    for row, place in enumerate(order):
        rows[place] = sorted_rows[row]
    return rows


restore_order = Exercise(
    "restore_order",
    case=sorted_vectors,
    extra_cases=(sorted_outputs, sorted_labels),
    extremes=True,
    axes={"sorted_rows": "rows H", "result": "B H"},
    reference=put_back_one_by_one,
    mistakes=(
        catalogue.ORDER_NOT_RESTORED.by(
            lambda rows, order: rows,
            ask="Here nothing has moved. The `values` of a sorted `order` are only 0, 1, 2 …",
        ),
        catalogue.UNSORT_WITH_FORWARD_PERMUTATION.by(lambda rows, order: rows[order]),
        Mistake(
            "reversed-not-inverted",
            "you reversed something, where you needed an inverse.",
            "The rows were in no particular order, so reading backwards cannot bring it back. "
            "Row 0 of the result is the sorted row whose entry in `order` is 0. Where is it?",
            (lambda rows, order: rows.flip(0), lambda rows, order: rows[order.flip(0)]),
            error=r"step must be greater than zero",
        ),
        Mistake(
            "overwrites-while-reading",
            "you wrote the rows back into the tensor that you were reading.",
            "A row that has been overwritten is gone before its turn comes, and the caller's "
            "tensor is changed too. Write into a new one.",
            altered(put_back_one_by_one, "torch.empty_like(sorted_rows)", "sorted_rows"),
            error=r"refer to a single memory location",
        ),
        catalogue.GATHER_INDEX_NOT_EXPANDED.by(
            lambda rows, order: rows.gather(0, order.argsort().view(-1, *[1] * (rows.dim() - 1))),
            error=r"Index tensor must have the same number of dimensions",
            ask="Nor does `scatter`. Plain indexing moves whole rows, whatever their shape.",
        ),
    ),
    hints=(
        "With `order = [2, 0, 1]`, sorted row 0 belongs in place 2. Where is the one for place 0?",
        "You can put each row in its place: assign into a new tensor, with `order` as the index.",
        "Or fetch each row: sorting `order` itself back to 0, 1, 2 tells you where each one is.",
    ),
)
