"""Finds what each cell of a value depends on, by changing the inputs and seeing what moves."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

Key = TypeVar("Key", bound=Hashable)
Inputs = dict[str, Any]


@dataclass(frozen=True)
class Slots:
    """Where the sequences lie in one input."""

    rows: int  # the batch axis
    steps: int | None = None  # the time axis
    real: Tensor | None = None  # (B, T); None if there is no padding, or it is not known
    marks_padding: bool = False  # its own values say what is padding, so those must stay

    def spread(self, flags: Tensor, shape: torch.Size) -> Tensor:
        """`(B,)` or `(B, T)` flags, for every cell of a tensor of this shape."""
        axes = (self.rows, self.steps or 0)[: flags.ndim]
        wide = flags.reshape(*flags.shape, *[1] * (len(shape) - flags.ndim))
        return wide.movedim(tuple(range(flags.ndim)), axes).expand(shape)


@dataclass(frozen=True)
class Dependence:
    """True at each cell that moved. A cell that did not move may still depend on other changes."""

    padding: Tensor
    rows: Tensor  # one more axis in front, for the row that was changed


def dependence(
    run: Callable[[Inputs], Mapping[Key, Tensor]],
    inputs: Inputs,
    slots: Mapping[str, Slots],
    most_rows: int = 8,
) -> dict[Key, Dependence]:
    """`run` gives any values of one run, by name. Those that do not repeat are left out."""
    before = run(inputs)

    def moved(changed: Inputs) -> dict[Key, Tensor]:
        after = run({**inputs, **changed})
        return {key: _moved(value, after.get(key)) for key, value in before.items()}

    def varied(cells: Callable[[Tensor, Slots], Tensor | None], sign: int) -> Inputs:
        chosen = {name: cells(inputs[name], where) for name, where in slots.items()}
        return {
            name: _varied(inputs[name], slots[name], flags.to(inputs[name].device), sign)
            for name, flags in chosen.items()
            if flags is not None
        }

    if not slots:
        return {}
    count = min(min(inputs[name].size(where.rows) for name, where in slots.items()), most_rows)
    unsteady = moved({})
    # Both ways, since a maximum sees only one of them.
    up, down = (moved(varied(_padded_cells, sign)) for sign in (1, -1))
    rows = [moved(varied(_cells_of_row(row), 1)) for row in range(count)]
    return {
        key: Dependence(up[key] | down[key], torch.stack([row[key] for row in rows]))
        for key in before
        if rows and not unsteady[key].any()
    }


def _padded_cells(value: Tensor, slots: Slots) -> Tensor | None:
    if slots.real is None or slots.marks_padding:
        return None
    return slots.spread(~slots.real, value.shape)


def _cells_of_row(row: int) -> Callable[[Tensor, Slots], Tensor]:
    def cells(value: Tensor, slots: Slots) -> Tensor:
        own = torch.arange(value.size(slots.rows)) == row
        return slots.spread(own if slots.real is None else own[:, None] & slots.real, value.shape)

    return cells


def _varied(value: Tensor, slots: Slots, cells: Tensor, sign: int) -> Tensor:
    """It lies in memory as the original does, so that a `view` of it still works."""
    if value.is_floating_point():
        finite = value.detach().nan_to_num(0, 0, 0)
        # Uneven, since a softmax or a norm does not see a shift of everything.
        uneven = 2 + (torch.arange(value.numel(), device=value.device) * 1.7).cos()
        shift = sign * (1 + 2 * finite.abs().max()) * uneven.view(value.shape)
        return (
            value.detach()
            .clone()
            .copy_(torch.where(cells, (finite + shift).to(value.dtype), value))
        )
    # Ids change only to others that real slots hold, which are sure to be in every table.
    real = torch.ones_like(cells) if slots.real is None else slots.spread(slots.real, value.shape)
    known = value[real.to(value.device)].unique()
    if value.dtype is torch.bool or not len(known):
        return value
    others = known[(torch.bucketize(value.contiguous(), known) + sign) % len(known)]
    return value.clone().copy_(torch.where(cells, others, value))


def _moved(before: Tensor, after: Tensor | None) -> Tensor:
    if after is None or (after.shape, after.dtype) != (before.shape, before.dtype):
        return torch.zeros(before.shape, dtype=torch.bool)  # no cell can be matched with its own
    if not before.is_floating_point():
        return (before != after).cpu()
    rounding = max(1e-5, 4 * torch.finfo(before.dtype).eps)
    return ~torch.isclose(before, after, rounding, rounding, equal_nan=True).cpu()
