"""A function under a convention: its inputs, and its reference."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Inputs, Layout
from grader.questions.conventions import GIVEN_AXES, Convention
from grader.questions.function import Function

Places = list[tuple[int, Any]]  # a row, and its columns as a slice or a mask


@dataclass(frozen=True)
class Question:
    function: Function
    convention: Convention

    @property
    def key(self) -> str:
        return f"{self.function.name} {self.convention.key}"

    @property
    def level(self) -> int:
        return self.function.level + self.convention.is_packed

    @cached_property
    def needs(self) -> frozenset[str]:
        return self.function.needs | self.convention.needs

    @cached_property
    def axes(self) -> dict[str, str]:
        """Of each input, in the order of the arguments, and last of the result."""

        def batched(of_one: str) -> str:
            return self.convention.axes(of_one) if of_one[:1] == "T" else f"B {of_one}".strip()

        kinds, given = self.function.inputs, self.convention.given
        steps = {name: batched(kind.axes) for name, kind in kinds.items() if kind.has_steps}
        others = {n: "" if k.is_shared else batched(k.axes) for n, k in kinds.items()}
        found = {**steps, given.value: GIVEN_AXES[given], **others}
        return {**found, "result": batched(self.function.gives)}

    @property
    def drawn_axes(self) -> dict[str, str]:
        """A picture labels each axis with its size, and so needs a name for one of fixed size."""
        return {k: axes.replace("1 N", "rows N").replace("3", "C") for k, axes in self.axes.items()}

    def by_name(self, values: tuple[Any, ...]) -> Inputs:
        return dict(zip(self.axes, values, strict=False))

    def case(self, layout: Layout, change: Callable[[Tensor], Tensor] | None = None) -> Inputs:
        """`change` is applied to the real steps."""
        convention, inputs = self.convention, {}
        for name, kind in self.function.inputs.items():
            value = kind.of(layout)
            if kind.has_steps and change and name != "weights":
                real = torch.arange(layout.width) < layout.length_tensor()[:, None]
                value[real] = change(value[real])
            inputs[name] = convention.laid_out(value, layout.lengths) if kind.has_steps else value
        inputs[convention.given] = convention.marker(layout.lengths, layout.width)
        return {name: inputs[name] for name in self.axes if name != "result"}

    def one_by_one(self, *values: Any, find: Callable[..., Places] | None = None) -> Tensor:
        """The reference. A mistake is the same, with another way to `find` the sequences."""
        function, convention = self.function, self.convention
        inputs = self.by_name(values)
        lengths, width = convention.sizes(inputs)
        places, results = (find or convention.places)(lengths, width), []
        for number, place in enumerate(places):
            arguments = [
                convention.arranged(inputs[name])[place]
                if kind.has_steps
                else (inputs[name] if kind.is_shared else inputs[name][number])
                for name, kind in function.inputs.items()
            ]
            results.append(function.of_one(*arguments))
        if not function.gives_steps:
            return torch.stack(results)
        grid = results[0].new_zeros(places[-1][0] + 1, width, *results[0].shape[1:])
        for place, result in zip(places, results, strict=True):
            grid[place] = result
        return convention.arranged(grid)

    def real_slots(self, inputs: Inputs) -> dict[str, Tensor]:
        convention = self.convention
        return {} if convention.is_packed else {"T": convention.real(*convention.sizes(inputs))}
