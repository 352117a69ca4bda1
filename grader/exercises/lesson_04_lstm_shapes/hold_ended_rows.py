"""Keeping the state of the rows that have ended, while the others step on."""

from dataclasses import replace

import torch
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue


def two_states(layout: Layout) -> Inputs:
    old, new = layout.values(2, layout.layers, layout.batch, layout.hidden)
    return {"old": old, "new": new, "is_real": layout.length_tensor() > min(layout.lengths)}


def with_real_rows(*is_real: bool) -> Inputs:
    layout = replace(LAYOUTS[2], lengths=(1,) * len(is_real))
    return {**two_states(layout), "is_real": torch.tensor(is_real)}


def with_zeros() -> Inputs:
    """The values to take are all 0, so only the mask can say which they are."""
    case = with_real_rows(True, False)
    case["new"][:, 0] = case["old"][:, 1] = 0
    return case


def choose_one_by_one(old: Tensor, new: Tensor, is_real: Tensor) -> Tensor:
    return torch.stack([(new if real else old)[:, row] for row, real in enumerate(is_real)], 1)


def batched(old: Tensor, new: Tensor, is_real: Tensor) -> Tensor:
    state = old.clone()
    state[:, is_real] = new[:, is_real]
    return state


hold_ended_rows = Exercise(
    "hold_ended_rows",
    case=two_states,
    layouts=(replace(LAYOUTS[0], layers=2), *LAYOUTS[1:]),
    extra_cases=(lambda: with_real_rows(True, True), lambda: with_real_rows(True), with_zeros),
    axes={"old": "layers B H", "new": "layers B H", "result": "layers B H"},
    no_loop=True,
    reference=choose_one_by_one,
    mistakes=(
        catalogue.STATE_ASSUMED_BATCH_FIRST.by(
            lambda old, new, is_real: new.where(is_real.view(-1, 1, 1), old),
            altered(batched, "[:, is_real] = new[:, is_real]", "[is_real] = new[is_real]"),
            ask="Which axis does your mask line up with?",
        ),
        catalogue.MASK_LINES_UP_WITH_FEATURES.by(lambda old, new, is_real: new.where(is_real, old)),
        catalogue.MASK_INVERTED.by(
            lambda old, new, is_real: batched(old, new, ~is_real),
            ask="`torch.where` takes its second argument where the condition is True.",
        ),
        Mistake(
            "ended-rows-zeroed",
            "you set the ended rows to zero.",
            "Their state is their summary, and it has to last until the longest row ends. "
            "Where does your code use `old`?",
            altered(batched, "old.clone()", "torch.zeros_like(old)"),
        ),
        catalogue.RNN_RUN_OVER_PADDING.by(
            lambda old, new, is_real: new,
            lambda old, new, is_real: new if is_real.any() else old,
            ask="Here, rows that have ended still take the new state.",
        ),
    ),
    hints=(
        "Each row takes its values from one of two tensors. `torch.where` makes such a choice.",
        "The mask must broadcast against `(layers, B, H)`, with its B on the middle axis.",
    ),
)
