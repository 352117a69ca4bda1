"""Reads from a call's inputs where its rows and its padding are, and says what it took them for."""

import re
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from grader.tracing.dependence import Inputs

_UNKNOWN = (
    "The padding is not known, so only shapes are shown. That takes a tensor `(B, T, ...)`, with B "
    "whole-number lengths of at most T, a mask `(B, T)`, or `pad_id`. If the function takes none "
    "of those, add `lengths=...` to this call."
)


@dataclass(frozen=True)
class BatchReading:
    reading: str  # a sentence, so that a wrong reading can be seen
    axes: dict[str, list[str]] = field(default_factory=dict)
    real: dict[str, Tensor] = field(default_factory=dict)

    def larger(self, inputs: Inputs) -> list[Inputs]:
        """The batch with one more row and two more steps, which tells B and T from the rest."""
        if not self.axes:
            return []
        grown = dict(inputs)
        for name, names in self.axes.items():
            value = torch.as_tensor(inputs[name])
            for axis, more in ((names.index(n), 1 + (n == "T")) for n in "BT" if n in names):
                value = torch.cat([value, *[value.narrow(axis, -1, 1)] * more], axis)
            grown[name] = value if isinstance(inputs[name], Tensor) else value.tolist()
        return [grown]

    def with_more_padding(self, inputs: Inputs) -> Inputs:
        """Two more columns, on the side where the padding is, which hold what it holds."""
        real, wider = self.real["T"], dict(inputs)
        for name, names in self.axes.items():
            if "T" in names:
                rows = inputs[name].movedim(names.index("T"), 1)
                held = rows[~real.to(rows.device)]
                blank = inputs.get("pad_id", 0) if rows.ndim == 2 else 0
                filler = (
                    held[0] if len(held) else torch.full_like(rows[0, 0], blank or "pad" in name)
                )
                columns = filler.expand(len(rows), 2, *filler.shape)
                parts = [rows, columns] if real[:, 0].all() else [columns, rows]
                wider[name] = torch.cat(parts, 1).movedim(1, names.index("T"))
        return wider


def read_batch(inputs: Inputs) -> BatchReading:
    grids = {n: v for n, v in inputs.items() if isinstance(v, Tensor) and v.ndim > 1}
    vectors = {name: found for name, value in inputs.items() if (found := _lengths(value))}
    # A lone vector of counts is lengths by any name, unless it is named as labels.
    named = [name for name in vectors if re.search("len|size", name)]
    unnamed = [name for name in vectors if not re.search("label|target|class|^y$", name)]
    for name in named or unnamed[: len(unnamed) == 1]:
        lengths = vectors[name]
        for first, second in ((0, 1), (1, 0)):
            fitting = (g for g in grids.values() if g.size(first) == len(lengths))
            if width := next(
                (g.size(second) for g in fitting if g.size(second) >= max(lengths)), 0
            ):
                real = torch.arange(width) < torch.tensor(lengths)[:, None]
                reading = f"`{name}` was read as the lengths, with the padding on the right"
                return _fitted(inputs, real, reading, name, time_major=bool(first))
    for name, grid in grids.items():
        is_flags = grid.dtype is torch.bool or (
            "mask" in name and ((grid == 0) | (grid == 1)).all()
        )
        if grid.ndim == 2 and is_flags:
            hides = "pad" in name
            real, means = grid.bool().cpu() ^ hides, "padding" if hides else "real"
            return _fitted(
                inputs,
                real,
                f"`{name}` was read, by its name, as a mask where True means {means}",
                name,
            )
    for name, grid in grids.items():
        if grid.ndim == 2 and not grid.is_floating_point() and type(inputs.get("pad_id")) is int:
            reading = f"The padding was read from `{name}` and `pad_id`"
            return _fitted(inputs, (grid != inputs["pad_id"]).cpu(), reading, "")
    return BatchReading(_UNKNOWN)


def _lengths(value: Any) -> list[int]:
    values = value.tolist() if isinstance(value, Tensor) and value.ndim == 1 else value
    is_counts = isinstance(values, list) and all(type(n) is int and n >= 0 for n in values)
    return values if is_counts else []


def _fitted(
    inputs: Inputs, real: Tensor, reading: str, source: str, *, time_major: bool = False
) -> BatchReading:
    leading = ["T", "B"] if time_major else ["B", "T"]
    shape = real.T.shape if time_major else real.shape
    axes = {}
    for name, value in inputs.items():
        if isinstance(value, Tensor) and value.shape[:2] == shape:
            rest = ["H"] if value.ndim == 3 else [""] * (value.ndim - 2)
            axes[name] = leading + rest
        elif name == source or (isinstance(value, Tensor) and value.shape[:1] == real.shape[:1]):
            axes[name] = ["B", *[""] * (torch.as_tensor(value).ndim - 1)]
    layout = "time-major" if time_major else "batch-first"
    doubt = " B equals T here, so that is a guess." * (real.size(0) == real.size(1))
    return BatchReading(f"{reading}, and the batch as {layout}.{doubt}", axes, {"T": real})
