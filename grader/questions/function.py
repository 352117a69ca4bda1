"""A function of one sequence, which is both a question's statement and its reference."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from grader.questions.inputs import KINDS, Kind

OfOne = Callable[..., Tensor]


@dataclass(frozen=True, eq=False)
class Function:
    of_one: OfOne
    level: int
    gives: str  # the result's axes, for one sequence
    hint: str
    needs: frozenset[str]  # lessons, by number

    @property
    def name(self) -> str:
        return self.of_one.__name__

    @cached_property
    def inputs(self) -> dict[str, Kind]:
        return {name: KINDS[name] for name in inspect.signature(self.of_one).parameters}

    @property
    def gives_steps(self) -> bool:
        return self.gives.startswith("T")

    @cached_property
    def source(self) -> str:
        text = inspect.getsource(self.of_one)
        return text[text.index(f"def {self.name}(") :].rstrip()


def pooled(level: int, gives: str, hint: str, *needs: str) -> Callable[[OfOne], Function]:
    """Every function needs lesson 02, beside those named."""
    return lambda of_one: Function(of_one, level, gives, hint, frozenset({"02", *needs}))
