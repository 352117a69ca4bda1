"""The kinds of input that a pool function can take. An argument's name says which it is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from grader.checking.layouts import Layout

# Its values are written out below, so that no version of PyTorch draws others.
EXAMPLE = Layout((3, 2, 4), width=4, hidden=2, classes=3)


@dataclass(frozen=True)
class Kind:
    axes: str  # for one sequence
    about: str
    draw: Callable[[Layout], Any]  # for a whole batch, with junk where the padding will be
    example: Any
    is_shared: bool = False  # by all rows

    @property
    def has_steps(self) -> bool:
        return self.axes.startswith("T")

    @property
    def is_float(self) -> bool:
        return self.about.startswith("floats")

    def of(self, layout: Layout) -> Any:
        if layout is not EXAMPLE:
            return self.draw(layout)
        return self.example if self.is_shared else self.example.clone()


def _below(top: int, layout: Layout) -> Tensor:
    return torch.randint(top, (layout.batch, layout.width))


def _floats(values: list[Any], *shape: int) -> Tensor:
    return torch.tensor(values, dtype=torch.float32).reshape(EXAMPLE.batch, *shape)


_X = [1, 4, 3, -2, 2, 7, 9, 9], [-1, 6, -5, 0, 8, 8, 9, 9], [5, 1, -3, 2, 6, 8, 0, -4]
_Y = [0, 4, 1, -1, 2, 6, 5, 5], [1, 5, -4, 0, 3, 3, 2, 2], [4, 1, -3, 3, 7, 8, 2, -4]
_LOGITS = (
    [2, 0, 1, 0, 3, 1, 1, 2, 0, 4, 0, 2],
    [0, 1, 3, 2, 0, 1, 0, 5, 1, 3, 1, 0],
    [1, 0, 2, 3, 1, 0, 0, 2, 1, 0, 1, 4],
)

KINDS = {
    "x": Kind("T H", "floats", Layout.steps, _floats([*_X], 4, 2)),
    "y": Kind("T H", "floats", Layout.steps, _floats([*_Y], 4, 2)),
    "scores": Kind(
        "T",
        "floats, no two equal in a sequence",
        lambda layout: layout.values(layout.batch, layout.width),
        _floats([[1, 4, 2, 9], [-1, -3, 8, 7], [3, -2, 5, 0]], 4),
    ),
    "weights": Kind(
        "T",
        "floats above 0",
        lambda layout: _below(4, layout) / 2 + 0.5,
        _floats([[1, 2, 1, 3], [3, 1, 2, 2], [1, 1, 4, 2]], 4),
    ),
    "ids": Kind(
        "T",
        "integers: 0, 1 or 2",
        lambda layout: _below(3, layout),
        torch.tensor([[1, 2, 2, 2], [0, 1, 0, 2], [1, 1, 0, 1]]),
    ),
    "labels": Kind(
        "T",
        "integers: 0, 1 or 2",
        lambda layout: _below(3, layout),
        torch.tensor([[1, 2, 2, 0], [0, 2, 0, 2], [1, 0, 0, 1]]),
    ),
    "flags": Kind(
        "T",
        "bool",
        lambda layout: _below(3, layout) == 0,
        torch.tensor([[0, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 1]]).bool(),
    ),
    "logits": Kind(
        "T V",
        "floats, no two equal in a step",
        lambda layout: layout.values(layout.batch, layout.width, layout.classes),
        _floats([*_LOGITS], 4, 3),
    ),
    "targets": Kind(
        "T",
        "integers from 0 to V - 1",
        lambda layout: _below(layout.classes, layout),
        torch.tensor([[0, 1, 2, 0], [2, 1, 1, 0], [2, 0, 1, 1]]),
    ),
    "query": Kind(
        "H",
        "floats, one vector for each sequence",
        lambda layout: layout.values(layout.batch, layout.hidden) / 4,
        _floats([[0.5, 0], [0, 0.25], [0.25, -0.25]], 2),
    ),
    "start": Kind(
        "",
        "integers, one for each sequence, from 0 to its length - 1",
        lambda layout: torch.randint(1000, (layout.batch,)) % layout.length_tensor(),
        torch.tensor([1, 0, 2]),
    ),
    # Not drawn at random, since the two cases that look for a loop must have the same one.
    "k": Kind(
        "",
        "a Python int, 1 or more, and maybe more than any length",
        lambda layout: layout.hidden,
        2,
        is_shared=True,
    ),
}
