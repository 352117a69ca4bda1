"""One vector a row, from the outputs of both directions."""

import torch
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.shared.steps import is_real, real_steps


def two_way_outputs(layout: Layout) -> Inputs:
    """Zeros in the padding, as unpacking leaves them."""
    outputs = layout.values(layout.batch, layout.width, 2 * layout.hidden)
    lengths = layout.length_tensor()
    return {"outputs": outputs.masked_fill(~is_real(outputs, lengths), 0), "lengths": lengths}


def with_a_real_step_of_zeros() -> Inputs:
    case = two_way_outputs(LAYOUTS[0])
    case["outputs"][0, 1] = 0
    return case


def ends_one_by_one(outputs: Tensor, lengths: Tensor) -> Tensor:
    hidden = outputs.size(2) // 2
    rows = real_steps(outputs, lengths)
    return torch.stack([torch.cat([row[-1, :hidden], row[0, hidden:]]) for row in rows])


def batched(outputs: Tensor, lengths: Tensor) -> Tensor:
    rows, last = torch.arange(len(outputs)), lengths - 1
    forward, backward = outputs.chunk(2, dim=2)
    halves = [forward[rows, last], backward[rows, 0]]
    return torch.cat(halves, dim=1)


bidirectional_summary = Exercise(
    "bidirectional_summary",
    case=two_way_outputs,
    extra_cases=(with_a_real_step_of_zeros,),
    extremes=True,
    axes={"outputs": "B T 2H", "result": "B 2H"},
    no_loop=True,
    reference=ends_one_by_one,
    mistakes=(
        catalogue.BIDIRECTIONAL_LAST_OUTPUT.by(
            altered(batched, "0]", "last]"),
            ask="If you did take that step, check your H: it is half of the last axis.",
        ),
        catalogue.LAST_COLUMN_NOT_LAST_STEP.by(
            altered(batched, "lengths - 1", "-1"),
            altered(batched, "lengths - 1", "lengths.max() - 1"),
            lambda outputs, lengths: outputs[:, -1],
            ask="An index equal to a short row's length finds the same zeros.",
        ),
        catalogue.LAST_INDEX_IS_LENGTH.by(altered(batched, "lengths - 1", "lengths")),
        Mistake(
            "read-where-it-starts",
            "you took the forward half at step 0, where it has read one token.",
            "The first H numbers are the forward direction, and the last H the backward one. "
            "Take each where it finishes.",
            (
                altered(batched, "last], backward[rows, 0]", "0], backward[rows, last]"),
                altered(batched, "forward, backward", "backward, forward"),
                lambda outputs, lengths: outputs[:, 0],
            ),
        ),
        Mistake(
            "backward-half-at-the-end",
            "you took the backward half from the last column.",
            "Outputs are stored by position, not in the order that they were computed. "
            "At which position does the backward direction finish?",
            altered(batched, "0]", "-1]"),
        ),
        catalogue.EVERY_ROW_AT_EVERY_END.by(altered(batched, "[rows, last]", "[:, last]")),
        catalogue.ROW_NUMBERS_NOT_FROM_BATCH.by(error=r"indexing tensors could not be broadcast"),
        catalogue.PADDING_FOUND_BY_VALUE.by(
            altered(batched, "lengths - 1", "(outputs != 0).any(2).sum(1) - 1")
        ),
        catalogue.DIRECTIONS_SWAPPED.by(altered(batched, "(halves", "(halves[::-1]")),
    ),
    hints=(
        "The two directions finish at opposite ends of a row. Treat each half separately.",
        "H is half the last axis. One half needs a different step in each row, as in lesson 02.",
        "Pair each row with its last real step for the first H; take step 0 for the rest; join.",
    ),
)
