"""Counts the steps that Python takes, which unlike seconds are the same in every run."""

import math
import sys
from types import FrameType
from typing import Any, Self

import torch

from grader.base.ownership import is_own

# Far above any value in a check, and far below what would trouble a laptop.
LARGEST_VALUE = 5_000_000
_LINES_BEFORE_GROWTH_IS_WATCHED = 24


class Runaway(BaseException):
    """Stops code that has used up its steps, or whose values keep growing."""


class Meter:
    """`lines` counts the user's own lines. `steps` adds every call, into libraries too."""

    def __init__(self, most_steps: float = math.inf) -> None:
        self.most_steps = most_steps
        self.lines = self.steps = 0
        self.has_stopped = False

    def __enter__(self) -> Self:
        self._debugger = sys.gettrace()
        sys.settrace(self._call)
        return self

    def __exit__(self, *error: object) -> None:
        sys.settrace(self._debugger)

    def _call(self, frame: FrameType, event: str, argument: Any) -> Any:
        self.steps += 1
        if self.steps > self.most_steps:
            self._stop()
        return self._line if is_own(frame.f_code.co_filename) else None

    def _line(self, frame: FrameType, event: str, argument: Any) -> Any:
        self.lines += event == "line"
        self.steps += 1
        watched = self.most_steps < math.inf and self.lines > _LINES_BEFORE_GROWTH_IS_WATCHED
        if self.steps > self.most_steps or (watched and _has_grown(frame)):
            self._stop()
        return self._line

    def _stop(self) -> None:
        self.has_stopped = True
        raise Runaway


def _has_grown(frame: FrameType) -> bool:
    """A value that doubles in a loop fills the memory in a few dozen steps."""
    values: list[Any]
    if frame.f_locals is frame.f_globals:  # a script, among the notebook's own large values
        values = [frame.f_globals.get(name) for name in frame.f_code.co_names]
    else:
        values = list(frame.f_locals.values())
    for value in values:
        kind = type(value)
        if kind is torch.Tensor:
            size = value.numel()
        elif kind is int:
            size = value.bit_length() * 100
        else:
            size = len(value) if kind in (list, tuple, str) else 0
        if size > LARGEST_VALUE:
            return True
    return False
