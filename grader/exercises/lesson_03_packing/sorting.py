"""Undoing the sort that packing needs."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_03_packing.lstms import SORTED_AGAIN, is_long, longest_first


def sorted_vectors(layout: Layout) -> Inputs:
    if is_long(layout):  # there are no steps here, so it is the batch that is long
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
    came_from = dict(zip(order.tolist(), sorted_rows, strict=True))
    return torch.stack([came_from[place] for place in range(len(order))])


def scatter_into_zeros(sorted_rows: Tensor, order: Tensor) -> Tensor:
    return torch.zeros_like(sorted_rows).scatter(0, as_column(order, sorted_rows), sorted_rows)


def as_column(index: Tensor, rows: Tensor) -> Tensor:
    return index.view(-1, *[1] * (rows.dim() - 1))


def for_two_axes_only(sorted_rows: Tensor, order: Tensor) -> Tensor:
    return sorted_rows.gather(0, order.argsort()[:, None].expand(-1, sorted_rows.size(1)))


def overwritten_in_a_loop(sorted_rows: Tensor, order: Tensor) -> Tensor:
    for row, place in enumerate(order):
        sorted_rows[place] = sorted_rows[row]
    return sorted_rows


restore_order = Exercise(
    "restore_order",
    case=sorted_vectors,
    extra_cases=(sorted_outputs, sorted_labels),
    extremes=True,
    reference=put_back_one_by_one,
    axes={"sorted_rows": "rows H", "result": "B H"},
    mistakes=(
        Mistake(
            "order-not-restored",
            "the rows are still in sorted order.",
            "Does anything move them, and are the moved rows what you return? Note that `sort` "
            "gives a pair, and that the `values` of a sorted `order` are only 0, 1, 2 …",
            lambda sorted_rows, order: sorted_rows,
        ),
        Mistake(*SORTED_AGAIN, lambda sorted_rows, order: sorted_rows[order]),
        Mistake(
            "reversed-not-inverted",
            "you reversed something, where you needed an inverse.",
            "The rows were in no particular order, so reading backwards cannot bring it back. "
            "Row 0 of the result is the sorted row whose entry in `order` is 0. Where is it?",
            (
                lambda sorted_rows, order: sorted_rows.flip(0),
                lambda sorted_rows, order: sorted_rows[order.flip(0)],
                lambda sorted_rows, order: sorted_rows[order].flip(0),
            ),
            error=r"step must be greater than zero",
        ),
        Mistake(
            "inverse-descending",
            "your rows come back in their old order, but last first.",
            "The lengths were sorted downwards. `order` has to be sorted upwards, to 0, 1, 2 …",
            lambda sorted_rows, order: put_back_one_by_one(sorted_rows, order).flip(0),
        ),
        Mistake(
            "inverse-not-applied",
            "you returned the inverse permutation itself.",
            "It is the right one. Now use it to pick the rows.",
            lambda sorted_rows, order: order.argsort(),
        ),
        Mistake(
            "restored-wrong-axis",
            "you reordered an axis other than the batch.",
            "The batch is on axis 0 here, however many axes follow it.",
            (
                lambda sorted_rows, order: sorted_rows[:, order.argsort()],
                lambda sorted_rows, order: sorted_rows[..., order.argsort()],
            ),
        ),
        Mistake(
            "overwrites-while-reading",
            "you wrote the rows back into the tensor that you were reading.",
            "A row that has been overwritten is gone before its turn comes, and the caller's "
            "tensor is changed too. Write into a new one.",
            overwritten_in_a_loop,
            error=r"refer to a single memory location",
        ),
        Mistake(
            "gather-index-not-expanded",
            "your index does not have the shape of the rows.",
            "`gather` and `scatter` move one value for each entry of the index, and do not "
            "broadcast. Plain indexing on axis 0 moves whole rows, whatever their shape.",
            (
                lambda rows, order: rows.gather(0, as_column(order.argsort(), rows)),
                scatter_into_zeros,
                for_two_axes_only,
            ),
            error=r"Index tensor must have the same number of dimensions",
        ),
        Mistake(
            "rows-as-list",
            "your rows are in a Python list.",
            "They are in the right order. `torch.stack` joins them into one tensor.",
            lambda sorted_rows, order: list(put_back_one_by_one(sorted_rows, order)),
        ),
        Mistake(
            "sort-repeated",
            "you applied the sort twice more.",
            "That happens to bring our three words home, but not every batch. "
            "Which permutation undoes `order` in one move?",
            lambda sorted_rows, order: sorted_rows[order][order],
        ),
        Mistake(
            "number-of-axes-assumed",
            "you indexed more axes than a tensor has.",
            "The rows may have one axis, two or three, and `order` has one. An index on axis 0 "
            "alone moves whole rows.",
            error=r"too many indices for tensor",
        ),
        Mistake(
            "buffer-has-another-dtype",
            "you assigned values into a tensor of another dtype.",
            "This happens with `torch.zeros` and `torch.empty`, which make floats, when the rows "
            "are integers. `torch.zeros_like` takes both shape and dtype from a tensor.",
            error=r"Index put requires the source and destination dtypes match",
        ),
        Mistake(
            "pair-used-as-tensor",
            "you indexed with both halves of what `sort` returns.",
            "It gives a pair, `values` and `indices`. Which of them says where each row is?",
            lambda sorted_rows, order: sorted_rows[order.sort()],
        ),
    ),
    hints=(
        "With `order = [2, 0, 1]`, sorted row 0 belongs in place 2. Where is the one for place 0?",
        "You can put each row in its place: assign into a new tensor, with `order` as the index.",
        "Or fetch each row: sorting `order` itself back to 0, 1, 2 tells you where each one is.",
    ),
)
