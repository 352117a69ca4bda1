"""Running an LSTM one step at a time."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_04_lstm_shapes import common
from grader.exercises.shared import lstms
from grader.exercises.shared.lstms import State, lstm_for, small_values

Step = tuple[Tensor, State]
TWO_LAYERS = replace(LAYOUTS[0], layers=2, hidden=4, embedding=1)


def part_way_through(layout: Layout) -> Inputs:
    shape = (layout.layers, layout.batch, layout.hidden)
    return {
        "lstm": lstm_for(replace(layout, directions=1), batch_first=False),
        "x": small_values(layout, layout.batch, layout.embedding),
        "state": (small_values(layout, *shape), small_values(layout, *shape)),
    }


def after_many_steps() -> Inputs:
    """`c` adds up from step to step, so unlike `h` it has no bound."""
    case = part_way_through(LAYOUTS[1])
    h, c = case["state"]
    return {**case, "state": (h, c * 8)}


def step_one_by_one(lstm: nn.LSTM, x: Tensor, state: State | None) -> Step:
    outputs, hs, cs = [], [], []
    for row in range(len(x)):
        # With no batch axis, `(1, E)` is one sequence of one step.
        output, (h, c) = lstm(x[row, None], state and (state[0][:, row], state[1][:, row]))
        outputs.append(output[0])
        hs.append(h)
        cs.append(c)
    return torch.stack(outputs), (torch.stack(hs, 1), torch.stack(cs, 1))


def batched(lstm: nn.LSTM, x: Tensor, state: State | None) -> Step:
    outputs, (h, c) = lstm(x[None], state)
    return outputs[0], (h, c)


lstm_step = Exercise(
    "lstm_step",
    case=part_way_through,
    layouts=(TWO_LAYERS, *LAYOUTS[1:3], *LAYOUTS[4:6]),
    extra_cases=(lambda: {**part_way_through(TWO_LAYERS), "state": None}, after_many_steps),
    probe=lstms.on_the_given_lstm,
    axes={
        "x": "B E",
        "result[0]": "B H",
        "result[1][0]": "layers B H",
        "result[1][1]": "layers B H",
    },
    no_loop=True,
    reference=step_one_by_one,
    mistakes=(
        Mistake(
            "step-without-time-axis",
            "you gave the LSTM a tensor with only two axes.",
            "It takes that for a single sequence, `(T, E)`, so your B rows become B steps. "
            "One step of a batch still needs a time axis, of size 1.",
            error=r"For unbatched 2-D input, hx and cx should also be 2-D",
        ),
        catalogue.LSTM_BATCH_FIRST_MISSING.by(
            error=r"Expected hidden\[0\] size \((\d+), 1, (\d+)\), got [\[(]\1, \d+, \2",
            ask="To this one, `(B, 1, E)` is B steps of a batch of one.",
        ),
        catalogue.STATE_ASSUMED_BATCH_FIRST.by(
            error=r"Expected hidden\[0\] size \((\d+), (\d+), (\d+)\), got [\[(]\2, \1, \3"
        ),
        catalogue.STATE_NOT_CARRIED.by(altered(batched, "x[None], state", "x[None]")),
        catalogue.OLD_STATE_RETURNED.by(altered(batched, "[0], (h, c)", "[0], state")),
        catalogue.CELL_STATE_DROPPED.by(altered(batched, "[0], (h, c)", "[0], h")),
        catalogue.STATE_PAIR_FLATTENED.by(altered(batched, "[0], (h, c)", "[0], h, c")),
        common.BOTTOM_LAYER_TAKEN.by(altered(batched, "outputs[0]", "h[0]")),
        common.EVERY_LAYER_KEPT.by(altered(batched, "outputs[0]", "h")),
        Mistake(
            "no-state-not-handled",
            "you tried to take None apart.",
            "Is it the state, which is None at the first step? An LSTM accepts None, and starts "
            "from zeros. Can you pass the state on unopened?",
            error=r"cannot unpack non-iterable NoneType|'NoneType' object is not subscriptable",
        ),
        lstms.ANOTHER_LSTM,
    ),
    hints=(
        "An LSTM has no call for one step. Give it a batch of sequences that are one step long.",
        "This one is time-major, so `x` must become `(1, B, E)`. The state goes in as it is.",
        "Remove the time axis from the outputs by its number, so that a batch of one survives.",
    ),
)
