"""The ways of putting sequences into one tensor, and of saying where they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import product

import torch
from torch import Tensor

from grader.checking.exercise import Inputs
from grader.tracing.batches import IGNORED


class Order(StrEnum):
    BATCH_FIRST = "batch-first"
    TIME_MAJOR = "time-major"
    CHANNELS_FIRST = "channels-first"
    PACKED = "packed"


class Given(StrEnum):
    """The name of the argument that says where the sequences are."""

    LENGTHS = "lengths"
    OFFSETS = "offsets"
    MASK = "mask"
    PADDING_MASK = "padding_mask"
    OWNERS = "owners"


GIVEN_AXES = {
    Given.LENGTHS: "B",
    Given.OFFSETS: "B+1",
    Given.MASK: "B T",
    Given.PADDING_MASK: "B T",
    Given.OWNERS: "N",
}


@dataclass(frozen=True)
class Convention:
    order: Order
    given: Given
    is_left: bool = False
    is_poisoned: bool = False  # the padding holds NaN or IGNORED, and not ordinary values

    @property
    def is_packed(self) -> bool:
        return self.order is Order.PACKED

    @property
    def key(self) -> str:
        return f"{self.order} {self.given} {self.is_left:d} {self.is_poisoned:d}"

    @property
    def needs(self) -> set[str]:
        """Lessons, by number."""
        has_other_order = self.order in (Order.TIME_MAJOR, Order.CHANNELS_FIRST)
        has_offsets = self.is_packed or self.given is Given.OFFSETS
        return {*["05"] * has_other_order, *["15"] * has_offsets}

    def axes(self, of_one: str) -> str:
        """A batch's, from those of one sequence, which start with T."""
        rest = of_one.split()[1:]
        named = {
            Order.BATCH_FIRST: ["B", "T", *rest],
            Order.TIME_MAJOR: ["T", "B", *rest],
            Order.CHANNELS_FIRST: ["B", *rest, "T"],
            Order.PACKED: ["1", "N", *rest],
        }
        return " ".join(named[self.order])

    def arranged(self, grid: Tensor) -> Tensor:
        """From batch-first to this order, or back."""
        if self.order is Order.TIME_MAJOR:
            return grid.transpose(0, 1)
        return grid.transpose(1, -1) if self.order is Order.CHANNELS_FIRST else grid

    def places(self, lengths: Sequence[int], width: int) -> list[tuple[int, slice]]:
        """Each sequence's row and columns, in a batch-first tensor."""
        if self.is_packed:
            ends = torch.tensor(lengths).cumsum(0).tolist()
            return [(0, slice(end - n, end)) for end, n in zip(ends, lengths, strict=True)]
        return [
            (row, slice(width - n, width) if self.is_left else slice(0, n))
            for row, n in enumerate(lengths)
        ]

    def real(self, lengths: Sequence[int], width: int) -> Tensor:
        real = torch.arange(width) < torch.tensor(lengths)[:, None]
        return real.flip(1) if self.is_left else real

    def laid_out(self, grid: Tensor, lengths: Sequence[int]) -> Tensor:
        """`grid` is batch-first and padded on the right, with junk."""
        real = torch.arange(grid.size(1)) < torch.tensor(lengths)[:, None]
        if self.is_packed:
            return grid[real].unsqueeze(0)
        moved, now_real = torch.empty_like(grid), self.real(lengths, grid.size(1))
        moved[now_real], moved[~now_real] = grid[real], grid[~real]
        if self.is_poisoned and grid.dtype is not torch.bool:
            moved[~now_real] = torch.nan if grid.is_floating_point() else IGNORED
        return self.arranged(moved).contiguous()

    def marker(self, lengths: Sequence[int], width: int) -> Tensor:
        """The argument named by `given`."""
        match self.given:
            case Given.LENGTHS:
                return torch.tensor(lengths)
            case Given.OFFSETS:
                return torch.tensor([0, *lengths]).cumsum(0)
            case Given.OWNERS:
                return torch.repeat_interleave(torch.tensor(lengths))
        return self.real(lengths, width) ^ (self.given is Given.PADDING_MASK)

    def sizes(self, inputs: Inputs) -> tuple[list[int], int]:
        """The lengths and the width. The first input is always one with steps."""
        marker, width = inputs[self.given], self.arranged(next(iter(inputs.values()))).size(1)
        match self.given:
            case Given.LENGTHS:
                return marker.tolist(), width
            case Given.OFFSETS:
                return marker.diff().tolist(), width
            case Given.OWNERS:
                return marker.bincount().tolist(), width
        return (marker ^ (self.given is Given.PADDING_MASK)).sum(1).tolist(), width


def conventions() -> Iterator[Convention]:
    for order, given, is_left, is_poisoned in product(Order, Given, (False, True), (False, True)):
        if order is not Order.PACKED:
            if given is not Given.OWNERS:
                yield Convention(order, given, is_left, is_poisoned)
        elif "T" not in GIVEN_AXES[given] and not is_left and not is_poisoned:
            yield Convention(order, given)
