"""Each slot fetches its parent's row, in every part of the state."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises.lesson_10_attention.beams import NO_OFFSET, STATE_NOT_REORDERED, State


def state_case(layout: Layout) -> Inputs:
    width = layout.width if layout.is_long else layout.hidden
    rows = layout.batch * width
    parents = torch.randint(width, (layout.batch, width))
    # Slots that rotate, so that neither staying put nor the inverse move gives the same rows.
    parents[-1] = torch.arange(width).roll(1)
    parts = (layout.values(rows, 2), torch.randperm(rows), layout.values(rows, layout.layers, 3))
    return {"state": parts[: 1 + layout.directions], "parents": parents}


def single_part() -> Inputs:
    return {
        "state": (torch.randperm(12).view(6, 2),),
        "parents": torch.tensor([[2, 2, 0], [1, 0, 1]]),
    }


def follow_one_by_one(state: State, parents: Tensor) -> State:
    width = parents.size(1)
    rows = [word * width + slot for word, slots in enumerate(parents.tolist()) for slot in slots]
    return tuple(part[rows] for part in state)


def batched(state: State, parents: Tensor) -> State:
    batch, width = parents.shape
    first_rows = torch.arange(batch).unsqueeze(1) * width
    rows = (parents + first_rows).flatten()
    return tuple(part[rows] for part in state)


follow_parents = Exercise(
    "follow_parents",
    case=state_case,
    extra_cases=(single_part,),
    extremes=True,
    axes={"parents": "B W"},
    no_loop=True,
    gradients=False,
    reference=follow_one_by_one,
    mistakes=(
        STATE_NOT_REORDERED.by(
            lambda state, parents: state,
            altered(batched, "in state)", "in state[:1]) + state[1:]"),
            altered(batched, "in state)", "in state[:2]) + state[2:]"),
        ),
        NO_OFFSET.by(altered(batched, "+ first_rows", "")),
        Mistake(
            "offset-along-slots",
            "your offsets line up with the W slots, not with the B words.",
            "Broadcasting lines shapes up from the right, so `(B, W) + (B,)` is an error, or "
            "silently wrong when B equals W. What shape should the offsets have?",
            altered(batched, ".unsqueeze(1)", ""),
        ),
        Mistake(
            "two-parts-assumed",
            "you took the state to have exactly two parts.",
            "It may have one, like the history, or four, like your model's. Loop over them.",
            (
                altered(batched, "in state", "in (state[0], state[1])"),
                altered(batched, "in state", "in (h, c)", "return", "h, c = state; return"),
            ),
        ),
        Mistake(
            "state-is-a-tuple",
            "you used a tensor as an index into a tuple or a list.",
            "A tuple such as `state` takes one whole number. Each tensor inside it can be indexed "
            "by all the rows at once.",
            error=r"only integer tensors of a single element can be converted to an index",
            site=r"^<(tuple|list|ragged list)>\[[^]:]*\]$",
        ),
    ),
    hints=(
        "Work out one tensor of B × W row numbers. Then index every part with it.",
        "Word `b` starts in row `b * W`, so its parent in slot `p` is in row `b * W + p`.",
        "Make those first rows as a `(B, 1)` column, add the parents, and flatten.",
    ),
)
