"""A function under a convention, and the exercise that checks its batched form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake
from grader.questions.conventions import GIVEN_AXES, Convention, Given
from grader.questions.function import Function
from grader.questions.inputs import EXAMPLE

_AT_ONE_END = Layout((2, 5, 1, 3), width=6, hidden=2, classes=3)
Places = list[tuple[int, Any]]  # a row, and its columns as a slice or a mask

PADDING_AS_STEPS = Mistake(
    "padding-as-steps",
    "the padding is treated as real steps.",
    "The function for one sequence never meets any padding. Which slots of each row are its own?",
)
WRONG_SIDE = Mistake(
    "padding-side-mismatch",
    "you look for the padding on the wrong side.",
    "Read again where this question's padding is. In which column does a short sequence start?",
)
ONE_SLOT_TOO_MANY = Mistake(
    "length-mask-off-by-one",
    "one slot of padding counts as real.",
    "Columns count from 0. How many of a row's slots does your comparison let through?",
)
MASK_INVERTED = Mistake(
    "mask-inverted",
    "you use the padding, and leave out the real steps.",
    "Masks come both ways round. What does True mean in this one, and in the call that you use?",
)
ONE_LONG_SEQUENCE = Mistake(
    "boundaries-ignored",
    "the packed row is treated as one long sequence.",
    "Nothing may carry over from a sequence to the next. Where does each one start?",
)
CONVENTION_MISTAKES = {value.id for value in list(vars().values()) if isinstance(value, Mistake)}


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

    @property
    def needs(self) -> frozenset[str]:
        return self.function.needs | self.convention.needs

    @property
    def axes(self) -> dict[str, str]:
        """Of each input, in the order of the arguments, and last of the result."""

        def batched(of_one: str) -> str:
            return self.convention.axes(of_one) if of_one[:1] == "T" else f"B {of_one}".strip()

        kinds, given = self.function.inputs, self.convention.given
        steps = {name: batched(kind.axes) for name, kind in kinds.items() if kind.has_steps}
        others = {n: "" if k.is_shared else batched(k.axes) for n, k in kinds.items()}
        found = {**steps, given.value: GIVEN_AXES[given], **others}
        return {**found, "result": batched(self.function.gives)}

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
        inputs = dict(zip(self.axes, values, strict=False))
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

    def exercise(self, exercise_id: str) -> Exercise:
        return Exercise(
            exercise_id,
            case=self.case,
            reference=self.one_by_one,
            hints=(_first_hint(self.convention), self.function.hint),
            mistakes=tuple(self._mistakes()),
            axes=self.axes,
            layouts=(EXAMPLE, *LAYOUTS[1:]),
            extra_cases=tuple(partial(self.case, _AT_ONE_END, end) for end in (_low, _high)),
            no_loop=True,
            gradients=False,
            extremes=True,
            find_padding=self.real_slots,
        )

    def _mistakes(self) -> Iterator[Mistake]:
        convention = self.convention

        def finding(find: Callable[[list[int], int], Places]) -> Callable[..., Tensor]:
            return partial(self.one_by_one, find=find)

        def whole_rows(lengths: list[int], width: int) -> Places:
            return convention.places([width] * (1 if convention.is_packed else len(lengths)), width)

        def whole_rows_then_cleared(*values: Any) -> Tensor:
            grid = convention.arranged(self.one_by_one(*values, find=whole_rows))
            grid[~self.real_slots(dict(zip(self.axes, values, strict=False)))["T"]] = 0
            return convention.arranged(grid)

        if convention.is_packed:
            if self.function.gives_steps:
                yield ONE_LONG_SEQUENCE.by(finding(whole_rows))
            return
        # NaN in the padding spoils all that it touches, so results would not tell mistakes apart.
        if convention.is_poisoned:
            return
        cleared = [whole_rows_then_cleared] * self.function.gives_steps
        yield PADDING_AS_STEPS.by(finding(whole_rows), *cleared)
        yield WRONG_SIDE.by(finding(replace(convention, is_left=not convention.is_left).places))
        if convention.given in (Given.MASK, Given.PADDING_MASK):
            yield MASK_INVERTED.by(finding(lambda *sizes: [*enumerate(~convention.real(*sizes))]))
        else:
            yield ONE_SLOT_TOO_MANY.by(
                finding(lambda ns, width: convention.places([min(n + 1, width) for n in ns], width))
            )


def _low(values: Tensor) -> Tensor:
    """So that 0, or any small number, is seen to be no filler for a maximum."""
    return values - 4 if values.is_floating_point() else torch.zeros_like(values)


def _high(values: Tensor) -> Tensor:
    return values + 4 if values.is_floating_point() else torch.full_like(values, 2)


def _first_hint(convention: Convention) -> str:
    if convention.is_packed:
        return (
            "Work out each slot's sequence, and its place in that sequence. With those you can "
            "add into one row a sequence, or spread the steps over a padded batch."
        )
    cleared = " NaN times 0 is NaN, so replace the padding, and do not multiply it away."
    return (
        "First make a `(B, T)` mask that is True at the real steps, and see that it fits the "
        f"example.{cleared * convention.is_poisoned}"
    )
