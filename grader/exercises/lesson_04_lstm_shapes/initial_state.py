"""The shape of the state that an LSTM starts from."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import LAYOUTS, Layout
from grader.exercises.lesson_03_packing.lstms import lstm_for, small_values
from grader.exercises.lesson_03_packing.states import State

# From layers, D, B and H to a shape.
Shape = Callable[[int, int, int, int], tuple[int, ...]]

# B, T, H, layers and layers*D all differ, so that a shape shows where each size came from.
DISTINCT = Layout((4, 4, 4), width=4, hidden=7, classes=2, embedding=1, layers=1, directions=2)
DEEP = Layout((4,) * 5, width=4, hidden=7, classes=2, embedding=1, layers=3, directions=2)


def lstm_and_inputs(layout: Layout, batch_first: bool = True) -> Inputs:
    inputs = small_values(layout, layout.batch, layout.width, layout.embedding)
    return {
        "lstm": lstm_for(layout, batch_first=batch_first),
        "inputs": inputs if batch_first else inputs.transpose(0, 1).contiguous(),
    }


def like_the_final_state(lstm: nn.LSTM, inputs: Tensor) -> State:
    _, (h_n, c_n) = lstm(inputs)
    return torch.zeros_like(h_n), torch.zeros_like(c_n)


def zeros(
    lstm: nn.LSTM,
    inputs: Tensor,
    shape: Shape = lambda layers, d, b, h: (layers * d, b, h),
    batch_axis: int | None = None,
) -> State:
    axis = int(not lstm.batch_first) if batch_axis is None else batch_axis
    sizes = shape(lstm.num_layers, 1 + lstm.bidirectional, inputs.size(axis), lstm.hidden_size)
    return torch.zeros(sizes), torch.zeros(sizes)


def shaped(*shapes: Shape) -> tuple[Answer, ...]:
    """Whoever gets the shape wrong has often taken B from axis 0 in both layouts too."""
    return tuple(partial(zeros, shape=s, batch_axis=axis) for s in shapes for axis in (None, 0))


def for_batch_of(size: int) -> Answer:
    return partial(zeros, shape=lambda layers, d, b, h: (layers * d, size, h))


def following_the_layout(lstm: nn.LSTM, inputs: Tensor) -> list[Tensor]:
    return [half.transpose(0, int(lstm.batch_first)) for half in zeros(lstm, inputs)]


zero_state = Exercise(
    "zero_state",
    case=lstm_and_inputs,
    layouts=(DISTINCT, replace(LAYOUTS[0], layers=2), LAYOUTS[4]),
    extra_cases=(
        partial(lstm_and_inputs, DEEP, batch_first=False),
        partial(lstm_and_inputs, LAYOUTS[0], batch_first=False),
    ),
    extremes=True,
    reference=like_the_final_state,
    axes={"result[0]": "layers*D B H", "result[1]": "layers*D B H"},
    gradients=False,
    mistakes=(
        Mistake(
            "state-assumed-batch-first",
            "you put the batch first in the state.",
            "`batch_first` is about the inputs and the outputs only. "
            "An initial state has the shape of `h_n`.",
            (*shaped(lambda layers, d, b, h: (b, layers * d, h)), following_the_layout),
        ),
        Mistake(
            "initial-state-fixed-batch",
            "your state is for one fixed batch size.",
            "The last batch of a data set is usually smaller, and one sequence alone is a batch "
            "of one. Where can you read B each time?",
            tuple(map(for_batch_of, (1, 2, 3, 4, 8, 16, 32, 64))),
        ),
        Mistake(
            "batch-size-from-wrong-axis",
            "in at least one layout, you took T for the batch size.",
            "B is axis 0 of the inputs in one layout, and axis 1 in the other. "
            "Which attribute of the LSTM says which?",
            (
                partial(zeros, batch_axis=0),
                partial(zeros, batch_axis=1),
                lambda lstm, inputs: zeros(lstm, inputs, batch_axis=int(lstm.batch_first)),
            ),
        ),
        Mistake(
            "directions-left-out",
            "your first axis has the wrong count of directions.",
            "Each direction of each layer has its own state, of H numbers, and its own entry on "
            "axis 0. `lstm.bidirectional` is a bool: what is D for each of its values?",
            shaped(
                lambda layers, d, b, h: (layers, b, h),
                lambda layers, d, b, h: (layers, b, d * h),
                lambda layers, d, b, h: (layers * (d - 1), b, h),
                lambda layers, d, b, h: (layers * 2, b, h),
            ),
        ),
        Mistake(
            "layers-left-out",
            "your first axis does not count the layers.",
            "Every layer needs a state to start from, for each of its directions.",
            shaped(lambda layers, d, b, h: (d, b, h), lambda layers, d, b, h: (1, b, h)),
        ),
        Mistake(
            "directions-counted-twice",
            "your last axis is `D*H`.",
            "That is the size of an output. In the state, the directions are on axis 0 only.",
            shaped(lambda layers, d, b, h: (layers * d, b, d * h)),
        ),
        Mistake(
            "input-size-for-hidden-size",
            "your last axis is E, the size of an input.",
            "A state has H numbers. Which attribute of the LSTM is H?",
            lambda lstm, x: zeros(lstm, x, lambda layers, d, b, h: (layers * d, b, x.size(2))),
        ),
        Mistake(
            "state-not-a-pair",
            "you returned one tensor.",
            "That would suit `nn.RNN`. An LSTM's state is a pair, `(h, c)`, of the same shape.",
            (
                lambda lstm, inputs: zeros(lstm, inputs)[0],
                lambda lstm, inputs: zeros(lstm, inputs, batch_axis=0)[0],
            ),
        ),
        Mistake(
            "no-num-directions-attribute",
            "you asked the LSTM for its number of directions.",
            "It has no such attribute. Work D out from `lstm.bidirectional`, a bool.",
            error=r"'LSTM' object has no attribute '(num_)?directions'",
        ),
    ),
    hints=(
        "Both halves have the shape of `h_n`. Work out its three sizes one at a time.",
        "D is 2 or 1, by `lstm.bidirectional`. B is on axis 0 or 1, by `lstm.batch_first`.",
    ),
)
