"""The shape of the state that an LSTM starts from."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from grader.checking.exercise import LAYOUTS, Altered, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.shared.lstms import State, lstm_for, small_values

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


def from_sizes(lstm: nn.LSTM, inputs: Tensor) -> State:
    layers, directions = lstm.num_layers, 1 + lstm.bidirectional
    rows = inputs.size(0 if lstm.batch_first else 1)
    h = torch.zeros(layers * directions, rows, lstm.hidden_size)
    return h, h.clone()


def from_either_axis(old: str, new: str) -> tuple[Altered, Altered]:
    """Whoever makes another mistake has often taken B from axis 0 in both layouts too."""
    return altered(from_sizes, old, new), altered(from_sizes, "else 1", "else 0", old, new)


zero_state = Exercise(
    "zero_state",
    case=lstm_and_inputs,
    layouts=(DISTINCT, replace(LAYOUTS[0], layers=2), LAYOUTS[4]),
    extra_cases=(
        lambda: lstm_and_inputs(DEEP, batch_first=False),
        lambda: lstm_and_inputs(LAYOUTS[0], batch_first=False),
    ),
    extremes=True,
    axes={"result[0]": "layers*D B H", "result[1]": "layers*D B H"},
    gradients=False,
    reference=like_the_final_state,
    mistakes=(
        catalogue.STATE_ASSUMED_BATCH_FIRST.by(
            *from_either_axis("layers * directions, rows", "rows, layers * directions"),
            altered(from_sizes, "hidden_size)", "hidden_size).transpose(0, int(lstm.batch_first))"),
        ),
        Mistake(
            "initial-state-fixed-batch",
            "your state is for one fixed batch size.",
            "The last batch of a data set is usually smaller, and one sequence alone is a batch "
            "of one. Where can you read B each time?",
            tuple(altered(from_sizes, "rows,", f"{size},") for size in (1, 2, 3, 4, 8, 16, 32, 64)),
        ),
        Mistake(
            "batch-size-from-wrong-axis",
            "in at least one layout, you took T for the batch size.",
            "B is axis 0 of the inputs in one layout, and axis 1 in the other. "
            "Which attribute of the LSTM says which?",
            (altered(from_sizes, "0 if", "1 if"), *from_either_axis("if lstm", "if not lstm")),
        ),
        Mistake(
            "directions-left-out",
            "your first axis has the wrong count of directions.",
            "Each direction of each layer has its own state, of H numbers, and its own entry on "
            "axis 0. `lstm.bidirectional` is a bool: what is D for each of its values?",
            (
                *from_either_axis("* directions", ""),
                *from_either_axis("* directions", "* 2"),
                *from_either_axis("* directions", "* lstm.bidirectional"),
                *from_either_axis("* directions, rows,", ", rows, directions *"),
            ),
        ),
        Mistake(
            "layers-left-out",
            "your first axis does not count the layers.",
            "Every layer needs a state to start from, for each of its directions.",
            (*from_either_axis("layers *", ""), *from_either_axis("layers * directions", "1")),
        ),
        Mistake(
            "directions-counted-twice",
            "your last axis is `D*H`.",
            "That is the size of an output. In the state, the directions are on axis 0 only.",
            from_either_axis("hidden_size", "hidden_size * directions"),
        ),
        catalogue.STATE_NOT_A_PAIR.by(
            *from_either_axis(", h.clone()", ""), ask="Here the pair alone is wanted."
        ),
    ),
    hints=(
        "Both halves have the shape of `h_n`. Work out its three sizes one at a time.",
        "D is 2 or 1, by `lstm.bidirectional`. B is on axis 0 or 1, by `lstm.batch_first`.",
    ),
)
