"""One vector a row, from the final state."""

from dataclasses import replace

import torch
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_04_lstm_shapes import common


def final_state(layout: Layout) -> Inputs:
    layers = layout.width if layout.is_long else layout.layers  # a state has no time axis
    h_n = layout.values(layers * layout.directions, layout.batch, layout.hidden)
    return {"h_n": h_n, "num_directions": layout.directions}


def top_one_by_one(h_n: Tensor, num_directions: int) -> Tensor:
    top = range(len(h_n) - num_directions, len(h_n))
    return torch.stack([torch.cat([h_n[slot, row] for slot in top]) for row in range(h_n.size(1))])


def batched(h_n: Tensor, d: int) -> Tensor:
    top = h_n[-d:]
    return top.transpose(0, 1).flatten(1)


top_layer_summary = Exercise(
    "top_layer_summary",
    case=final_state,
    layouts=(replace(LAYOUTS[0], layers=2, directions=2), *LAYOUTS),
    extremes=True,
    axes={"h_n": "layers*D B H", "result": "B D*H"},
    no_loop=True,
    reference=top_one_by_one,
    mistakes=(
        catalogue.H_N_VIEWED_WITHOUT_TRANSPOSE.by(
            lambda h_n, d: h_n[-d:].reshape(h_n.size(1), -1),
            lambda h_n, d: h_n[-2:].reshape(h_n.size(1), -1),
            lambda h_n, d: h_n.reshape(h_n.size(1), -1),
            lambda h_n, d: h_n.reshape(-1, d * h_n.size(2)),
        ),
        common.BOTTOM_LAYER_TAKEN.by(
            altered(batched, "-d:", ":d"),
            altered(batched, "h_n[-d:]", "h_n[:2] if d == 2 else h_n[-1:]"),
            lambda h_n, d: torch.cat([h_n[0], h_n[1]], 1),
        ),
        common.EVERY_LAYER_KEPT.by(
            altered(batched, "[-d:]", ""),
            lambda h_n, d: batched(h_n, 2) if d == 2 else h_n.squeeze(0),
        ),
        Mistake(
            "one-direction-only",
            "you took a single entry of `h_n`.",
            "With two directions the top layer has two entries, and `h_n[-1]` is only the "
            "backward one. Where does your code use `num_directions` to take both?",
            (lambda h_n, d: h_n[-1], lambda h_n, d: h_n[-d], lambda h_n, d: h_n[0]),
        ),
        Mistake(
            "two-directions-assumed",
            "you always take two entries, whatever `num_directions` is.",
            "In a one-way LSTM the top layer has one entry, and the one before it is the layer "
            "below.",
            (altered(batched, "-d:", "[-2, -1]"), altered(batched, "-d:", "-2:")),
        ),
        Mistake(
            "layers-and-directions-swapped",
            "your two halves come from different layers.",
            "`h_n` goes layer by layer, with each layer's directions next to each other: it "
            "splits as `(layers, D)`, not as `(D, layers)`.",
            (
                altered(batched, "[-d:]", ".unflatten(0, (d, -1))[:, -1]"),
                altered(batched, "-d:", "[0, -1] if d == 2 else [-1]"),
            ),
        ),
        catalogue.STATE_ASSUMED_BATCH_FIRST.by(
            lambda h_n, d: h_n[:, -d:].flatten(1),
            lambda h_n, d: torch.cat([h_n[:, -2], h_n[:, -1]], 1) if d == 2 else h_n[:, -1],
        ),
        catalogue.DIRECTIONS_SWAPPED.by(
            altered(batched, "[-d:]", "[-d:].flip(0)"), altered(batched, "-d:", "[-1, -2]")
        ),
    ),
    hints=(
        "The top layer is the last `num_directions` entries of axis 0: a `(D, B, H)` slice.",
        "Each row of the result needs its own D vectors, so they must be neighbours first.",
        "Move the batch axis to the front and merge the other two, or `torch.cat` the D entries.",
    ),
)
