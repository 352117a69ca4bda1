"""Running an LSTM one step at a time."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import LAYOUTS, Layout
from grader.exercises.lesson_03_packing.lstms import (
    ANOTHER_LSTM,
    lstm_for,
    on_the_given_lstm,
    small_values,
)
from grader.exercises.lesson_03_packing.states import State

# lstm_step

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


def step(lstm: nn.LSTM, x: Tensor, state: State | None) -> Step:
    outputs, new_state = lstm(x[None], state)
    return outputs[0], new_state


def bottom_layer(lstm: nn.LSTM, x: Tensor, state: State | None) -> Step:
    _, (h, c) = step(lstm, x, state)
    return h[0], (h, c)


def every_layer(lstm: nn.LSTM, x: Tensor, state: State | None) -> Step:
    _, (h, c) = step(lstm, x, state)
    return h, (h, c)


def first_row(lstm: nn.LSTM, x: Tensor, state: State | None) -> Step:
    output, new_state = step(lstm, x, state)
    return output[:1], new_state


def h_without_c(lstm: nn.LSTM, x: Tensor, state: State | None) -> tuple[Tensor, Tensor]:
    output, (h, _) = step(lstm, x, state)
    return output, h


def three_results(lstm: nn.LSTM, x: Tensor, state: State | None) -> tuple[Tensor, ...]:
    output, new_state = step(lstm, x, state)
    return output, *new_state


lstm_step = Exercise(
    "lstm_step",
    case=part_way_through,
    layouts=(TWO_LAYERS, *LAYOUTS[1:3], *LAYOUTS[4:6]),
    extra_cases=(lambda: {**part_way_through(TWO_LAYERS), "state": None}, after_many_steps),
    reference=step_one_by_one,
    probe=on_the_given_lstm,
    axes={
        "x": "B E",
        "result[0]": "B H",
        "result[1][0]": "layers B H",
        "result[1][1]": "layers B H",
    },
    no_loop=True,
    mistakes=(
        Mistake(
            "step-without-time-axis",
            "you gave the LSTM a tensor with only two axes.",
            "It takes that for a single sequence, `(T, E)`, so your B rows become B steps. "
            "One step of a batch still needs a time axis, of size 1.",
            error=r"For unbatched 2-D input, hx and cx should also be 2-D",
        ),
        Mistake(
            "lstm-batch-first-missing",
            "the LSTM saw a batch of one, and a state for several rows.",
            "This happens when the time axis is put second: a time-major LSTM reads `(B, 1, E)` "
            "as B steps of a batch of one. Where does it expect time?",
            error=r"Expected hidden\[0\] size \((\d+), 1, (\d+)\), got [\[(]\1, \d+, \2",
        ),
        Mistake(
            "state-assumed-batch-first",
            "the state that reached the LSTM has its batch axis first.",
            "A state is `(layers*D, B, H)` going in and coming out. Pass it on as it is.",
            error=r"Expected hidden\[0\] size \((\d+), (\d+), (\d+)\), got [\[(]\2, \1, \3",
        ),
        Mistake(
            "state-not-passed",
            "the LSTM started again from zeros.",
            "It remembers nothing between calls. The state that you were given is its second "
            "argument.",
            lambda lstm, x, state: step(lstm, x, None),
        ),
        Mistake(
            "old-state-returned",
            "you returned the state that you were given.",
            "The LSTM does not change it in place. It returns a new one, for the next step.",
            lambda lstm, x, state: (step(lstm, x, state)[0], state),
        ),
        Mistake(
            "cell-state-dropped",
            "your new state is `h` alone.",
            "The next step needs `c` too. Keep the pair together.",
            h_without_c,
        ),
        Mistake(
            "state-pair-flattened",
            "you returned three things.",
            "The state stays one pair, inside the pair that you return: `output, (h, c)`.",
            three_results,
        ),
        Mistake(
            "bottom-layer-taken",
            "your output is the bottom layer's `h`.",
            "An LSTM's output is the top layer's. Which end of `h` is that?",
            bottom_layer,
        ),
        Mistake(
            "every-layer-kept",
            "your output holds every layer's `h`.",
            "An LSTM's output is the top layer's alone. It is also in the first thing returned.",
            every_layer,
        ),
        Mistake(
            "batch-and-time-swapped",
            "you kept one row of the output, and dropped the others.",
            "The output of a time-major LSTM is `(1, B, H)` here. Which axis has to go?",
            (first_row, lambda f, x, s: (step(f, x, s)[0][-1:], step(f, x, s)[1])),
        ),
        Mistake(
            "no-state-not-handled",
            "you tried to take None apart.",
            "Is it the state, which is None at the first step? An LSTM accepts None, and starts "
            "from zeros. Can you pass the state on unopened?",
            error=r"cannot unpack non-iterable NoneType|'NoneType' object is not subscriptable",
        ),
        ANOTHER_LSTM,
    ),
    hints=(
        "An LSTM has no call for one step. Give it a batch of sequences that are one step long.",
        "This one is time-major, so `x` must become `(1, B, E)`. The state goes in as it is.",
        "Remove the time axis from the outputs by its number, so that a batch of one survives.",
    ),
)


# hold_ended_rows


def two_states(layout: Layout) -> Inputs:
    old, new = layout.values(2, layout.layers, layout.batch, layout.hidden)
    return {"old": old, "new": new, "is_real": layout.length_tensor() > min(layout.lengths)}


def choose_one_by_one(old: Tensor, new: Tensor, is_real: Tensor) -> Tensor:
    return torch.stack([(new if real else old)[:, row] for row, real in enumerate(is_real)], 1)


def assigned_on_axis_0(old: Tensor, new: Tensor, is_real: Tensor) -> Tensor:
    state = old.clone()
    state[is_real] = new[is_real]
    return state


def with_real_rows(*is_real: bool) -> Inputs:
    layout = replace(LAYOUTS[2], lengths=(1,) * len(is_real))
    return {**two_states(layout), "is_real": torch.tensor(is_real)}


def with_zeros() -> Inputs:
    """The values to take are all 0, so only the mask can say which they are."""
    case = with_real_rows(True, False)
    case["new"][:, 0] = case["old"][:, 1] = 0
    return case


hold_ended_rows = Exercise(
    "hold_ended_rows",
    case=two_states,
    layouts=(replace(LAYOUTS[0], layers=2), *LAYOUTS[1:]),
    extra_cases=(lambda: with_real_rows(True, True), lambda: with_real_rows(True), with_zeros),
    reference=choose_one_by_one,
    axes={"old": "layers B H", "new": "layers B H", "result": "layers B H"},
    no_loop=True,
    mistakes=(
        Mistake(
            "state-assumed-batch-first",
            "your mask lines up with the layers, not with the rows.",
            "A state has the batch on axis 1. A mask on axis 0 is an error, or silently wrong "
            "when B equals the number of layers. What shape should it have?",
            (lambda old, new, real: new.where(real.view(-1, 1, 1), old), assigned_on_axis_0),
        ),
        Mistake(
            "mask-lines-up-with-features",
            "your mask lines up with the H features, not with the B rows.",
            "Broadcasting lines shapes up from the right, so a `(B,)` mask meets the last axis. "
            "That is an error, or silently wrong when B equals H. What shape should it have?",
            lambda old, new, is_real: new.where(is_real, old),
        ),
        Mistake(
            "mask-inverted",
            "you moved the ended rows on, and held the real ones.",
            "Which way round is your choice? `torch.where` takes its second argument where the "
            "condition is True.",
            lambda old, new, is_real: choose_one_by_one(new, old, is_real),
        ),
        Mistake(
            "ended-rows-zeroed",
            "you set the ended rows to zero.",
            "Their state is their summary, and it has to last until the longest row ends. "
            "Where does your code use `old`?",
            lambda old, new, is_real: new * is_real[:, None],
        ),
        Mistake(
            "rnn-run-over-padding",
            "rows that have ended still take the new state.",
            "That state has read a slot of padding. Each row needs its own choice, and a method "
            "that returns a new tensor does nothing unless you keep its result.",
            (
                lambda old, new, is_real: new,
                lambda old, new, is_real: new if is_real.any() else old,
            ),
        ),
        Mistake(
            "ended-rows-dropped",
            "the ended rows are missing from your result.",
            "The next step has B rows of input, so it needs B rows of state.",
            lambda old, new, is_real: new[:, is_real],
        ),
        Mistake(
            "bool-subtracted",
            "you used a bool tensor in a subtraction.",
            "PyTorch has no `1 - mask` for bools. Which operator flips one?",
            error=r"Subtraction, the `-` operator, with a bool tensor",
        ),
        Mistake(
            "real-rows-held",
            "rows that are still real keep the old state.",
            "One row's ending must not stop the others. Each row needs its own choice, and a "
            "method that returns a new tensor does nothing unless you keep its result.",
            (
                lambda old, new, is_real: old,
                lambda old, new, is_real: new if is_real.all() else old,
            ),
        ),
    ),
    hints=(
        "Each row takes its values from one of two tensors. `torch.where` makes such a choice.",
        "The mask must broadcast against `(layers, B, H)`, with its B on the middle axis.",
    ),
)
