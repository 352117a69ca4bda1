"""One function, run on a case and on changed forms of it, and what each line then shows."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from grader.checking.evidence import rows_named
from grader.tracing.axes import Sizes, axis_names
from grader.tracing.batches import Axes, slots_of
from grader.tracing.dependence import Dependence, Inputs, Slots, dependence
from grader.tracing.meter import Meter, Runaway
from grader.tracing.recording import Made, Place, Recorder, Recording
from grader.tracing.source import Unit
from grader.tracing.values import Kind, Summary

# Changed inputs can keep a loop from ending, so a run on them gets this many times the steps.
SLACK = 8
SPARE_STEPS = 1_000
STEPS_AFTER_AN_ERROR = 10_000  # since a run that was cut short says little about a whole one


@dataclass(frozen=True)
class Sample:
    inputs: Inputs
    sizes: Sizes


@dataclass(frozen=True)
class Spoilt:
    """Cells of one value that a lone sequence would not have had so."""

    place: Place
    number: int  # of the pass
    made: Made
    cells: Tensor
    note: str  # about its rows
    verb: str  # about its cells, such as "hold NaN"
    by_padding: bool = False


class Study:
    """The first sample is shown. Any other has different sizes, and only helps to name axes."""

    def __init__(
        self,
        units: Sequence[Unit],
        call: Callable[[Inputs], Any],
        samples: list[Sample],
        axes: Axes,
        real: Mapping[str, Tensor],
    ) -> None:
        self.units, self.call, self.samples, self.axes = units, call, samples, axes
        self.recorder = Recorder(units)
        self.inputs = samples[0].inputs
        self.real = real
        self.error: BaseException | None = None
        with Meter() as meter, self.recorder.recording() as self.recording:
            try:
                self.result = call(self.inputs)
            except (Exception, SystemExit) as error:
                self.error = error
        self.most_steps = SLACK * meter.steps + (
            STEPS_AFTER_AN_ERROR if self.error else SPARE_STEPS
        )
        others = (self.record(sample.inputs, larger=True) for sample in samples[1:])
        self.recordings = [self.recording, *others]

    def record(
        self, inputs: Inputs, recorder: Recorder | None = None, *, larger: bool = False
    ) -> Recording:
        quiet = suppress(Exception, SystemExit, Runaway)
        with (
            (recorder or self.recorder).recording() as recording,
            quiet,
            Meter(self.most_steps * (SLACK if larger else 1)),
        ):
            self.call(inputs)
        return recording

    # Shapes

    def names_of_node(self, node: ast.AST) -> list[str]:
        return self._names([recording.seen.get(node) for recording in self.recordings])

    def names_of(self, place: Place, number: int, name: str) -> list[str]:
        def summary(recording: Recording) -> Summary | None:
            passes = recording.made.get(place, [])[number : number + 1]
            return next((m.summary for made in passes for m in made if m.name == name), None)

        return self._names(list(map(summary, self.recordings)))

    def _names(self, summaries: list[Summary | None]) -> list[str]:
        shapes = [summary.shape if summary else None for summary in summaries]
        return axis_names(shapes, [sample.sizes for sample in self.samples])

    # Dependence

    @cached_property
    def slots(self) -> dict[str, Slots]:
        return slots_of(self.inputs, self.axes, self.real)

    @cached_property
    def dependences(self) -> dict[tuple[Place, int, str], Dependence]:
        return dependence(lambda inputs: self.record(inputs).tensors(), self.inputs, self.slots)

    @cached_property
    def spoilt(self) -> list[Spoilt]:
        """In the order in which they were made."""
        return [
            found
            for place, number, made in self.recording.in_order
            if made.tensor is not None and not place.is_entry
            for found in self._spoilt(place, number, made, made.tensor)
        ]

    def _spoilt(self, place: Place, number: int, made: Made, tensor: Tensor) -> Iterator[Spoilt]:
        names = self.names_of(place, number, made.name)
        batch = names.index("B") if names.count("B") == 1 else None

        def found(cells: Tensor, one: str, many: str, *, by_padding: bool = False) -> list[Spoilt]:
            if not cells.any():
                return []
            note = one
            if batch is not None:
                rows = cells.movedim(batch, 0).reshape(tensor.size(batch), -1).any(1)
                numbers = rows.nonzero().flatten().tolist()
                verb = one if len(numbers) in (1, len(rows)) else many
                note = f"{rows_named(numbers, len(rows))} {verb}"
            return [Spoilt(place, number, made, cells, note, many, by_padding)]

        if tensor.is_floating_point():
            yield from found(tensor.isnan().cpu(), "holds NaN", "hold NaN")
        if (moved := self.dependences.get((place, number, made.name))) is None:
            return
        real = torch.ones(tensor.shape, dtype=torch.bool)
        steps = [axis for axis, name in enumerate(names) if name in self.real]
        if steps:  # what lies in a padded slot may depend on anything
            real &= moved.rows.any(0)
            for axis in steps if batch is not None else ():
                real &= Slots(batch or 0, axis).spread(self.real[names[axis]], tensor.shape)
        if not self._may_hide_steps(place, number, made, names):
            verbs = "depends on padding", "depend on padding"
            yield from found(moved.padding & real, *verbs, by_padding=True)
        if batch is not None:
            own = torch.eye(len(moved.rows), tensor.size(batch), dtype=torch.bool)
            others = moved.rows & ~Slots(0, batch + 1).spread(own, moved.rows.shape)
            yield from found(others.any(0) & real, "depends on another row", "depend on other rows")

    def _may_hide_steps(self, place: Place, number: int, made: Made, names: list[str]) -> bool:
        """Whether padded slots could lie along an axis that has no plain name, such as B*T."""
        shortest = min((int(real.sum(1).max()) - 1 for real in self.real.values()), default=0)
        for name, size in zip(names, made.summary.shape or (), strict=True):
            if set(name.split("*")) & self.real.keys() and "*" in name:
                return True
            if not name and size >= max(shortest, 2) and not self.is_result(place):
                return True
        return False

    def is_result(self, place: Place) -> bool:
        return self.error is None and place == self.recording.last

    @property
    def padding_reaches_result(self) -> bool:
        return any(found.by_padding and self.is_result(found.place) for found in self.spoilt)


def axes_text(names: list[str], shape: tuple[int, ...]) -> list[str]:
    return [
        f"{name}={size}" if name else str(size) for name, size in zip(names, shape, strict=True)
    ]


def dtype_text(summary: Summary) -> str:
    """Nothing for the usual floats."""
    name = str(summary.dtype).removeprefix("torch.")
    return {"float32": "", "int64": "long", "None": ""}.get(name, name)


def summary_text(summary: Summary, names: list[str]) -> str:
    if summary.shape is not None:
        axes = axes_text(names, summary.shape)
        shape = f"({', '.join(axes)}{',' * (len(axes) == 1)}) {dtype_text(summary)}".rstrip()
        return shape if summary.kind is Kind.TENSOR else f"{summary.kind} of {shape}"
    match summary.kind:
        case Kind.TUPLE | Kind.LIST:
            return f"{summary.kind} of {summary.value}"
        case Kind.NUMBER:
            return f"{summary.value:.4g}" if type(summary.value) is float else str(summary.value)
        case Kind.NONE:
            return "None"
        case Kind.OTHER:
            return str(summary.value)
    return ""
