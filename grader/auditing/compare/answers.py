"""Reads each sequence's answer out of a batch, and measures how far two readings are apart."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from grader.auditing.compare import layouts
from grader.auditing.compare.outputs import Leaf, Opaque, Tree, pair_up
from grader.auditing.compare.rounding import distances, gap, limits, scale_of, widened
from grader.auditing.trials.batches import Batch


class Part:
    """One tensor of the output, as the sequences give it alone."""

    def __init__(self, alone: dict[int, Tensor]) -> None:
        self.alone = dict(sorted(alone.items()))
        self.dtype = next(iter(alone.values())).dtype
        self.values = self.join(self.alone)
        self.scale = scale_of(self.values)

    def join(self, shares: dict[int, Tensor]) -> Tensor:
        """All sequences' entries in one vector, so that one subtraction compares them."""
        return widened(torch.cat([shares[index].reshape(-1) for index in self.alone]))

    def split(self, values: Tensor) -> dict[int, Tensor]:
        pieces = values.split_with_sizes([share.numel() for share in self.alone.values()])
        return dict(zip(self.alone, pieces, strict=True))


@dataclass
class Reading:
    """One batch's output by path, with the padding gone and the sequences in their given order."""

    batch: Batch
    rows: dict[str, Tensor] = field(default_factory=dict)
    gaps: dict[str, float] = field(default_factory=dict)  # from the answers alone
    pooled: dict[str, Leaf] = field(default_factory=dict)  # such as a loss: no row owns it
    unread: dict[str, str] = field(default_factory=dict)
    resized: set[str] = field(default_factory=set)
    generated: set[str] = field(default_factory=set)  # these begin with their prompts

    def keep_only_steps(
        self, prefixes: dict[str, Part], wholes: dict[str, Part], whole: int
    ) -> None:
        """A summary of a whole sequence may fairly differ from that of its first half."""
        self.pooled.clear()
        for path in list(self.rows):
            full = wholes[path].alone[whole].shape if path in wholes else None
            if full is None or any(share.shape == full for share in prefixes[path].alone.values()):
                del self.rows[path]


class RowDifference(NamedTuple):
    path: str
    dtype: torch.dtype
    gap: float
    distances: Tensor
    scale: Tensor
    part: Part | None  # None for a pooled output

    def by_sequence(self) -> dict[int, float]:
        shares = self.part.split(self.distances / self.scale) if self.part else {}
        return {index: share.max().item() for index, share in shares.items() if share.numel()}


class Answers:
    """What each sequence gives alone."""

    def __init__(self, alone: dict[int, Tree], prompts: list[Tensor]) -> None:
        self.alone, self.prompts = alone, prompts
        self.extra: dict[int, Tree] = {}  # of rows that are made for one trial
        self.parts: dict[str, Part] = {}

    def of_only(self, indices: tuple[int, ...]) -> "Answers":
        if self.alone.keys() <= set(indices):
            return self
        # Beside a row that is made for a trial, the others are only company.
        known = self.extra if self.extra.keys() & set(indices) else self.alone
        return Answers({index: known[index] for index in indices if index in known}, self.prompts)

    def read(self, output: Tree, batch: Batch) -> Reading:
        alone = {row: self.alone[i] for row, i in enumerate(batch.order) if i in self.alone}
        reading = Reading(batch)
        for leaf in pair_up(output, alone, len(batch.order)):
            if isinstance(leaf.batched, Opaque):
                reading.unread[leaf.path] = leaf.batched.reason
            elif any(share.numel() for share in leaf.alone.values()):
                self._read_leaf(leaf, batch, reading)
        return reading

    def _read_leaf(self, leaf: Leaf, batch: Batch, reading: Reading) -> None:
        path = leaf.path
        if path not in self.parts:
            self.parts[path] = Part({batch.order[row]: t for row, t in leaf.alone.items()})
        part = self.parts[path]
        shapes = {row: tuple(share.shape) for row, share in leaf.alone.items()}
        if isinstance(leaf.batched, list):
            self._offer(
                _from_list(leaf.batched, shapes, batch, path, reading), path, batch, reading
            )
            return
        assert isinstance(leaf.batched, Tensor)
        prompts = {row: self.prompts[batch.order[row]] for row in leaf.alone}
        if continued := layouts.after_prompts(leaf.batched, leaf.alone, prompts, batch):
            reading.generated.add(path)
            reading.resized |= {path for share in continued.values() if share.is_floating_point()}
            self._offer(continued, path, batch, reading)
            return
        for shares in layouts.by_row(leaf.batched, shapes, batch):
            if self._offer(shares, path, batch, reading):
                return
        if layouts.has_batch_axis(leaf.batched, shapes, batch):
            if path not in reading.rows:
                reading.resized.add(path)
                self._offer(_cut_short(leaf.batched, shapes, batch), path, batch, reading)
        elif path not in reading.rows and set(shapes.values()) == {leaf.batched.shape}:
            reading.pooled[path] = leaf._replace(batched=leaf.batched.clone())
        elif any(
            gap(_joined(part, shares, batch), part.values, part.scale) <= limits(part.dtype).usual
            for shares in layouts.shared(leaf.batched, shapes, batch, loose=True)
        ):
            reading.rows.pop(path, None)  # such as a causal mask, which serves every row
        elif path not in reading.rows:
            example = next(iter(shapes.values()))
            reading.unread[path] = (
                f"has shape {example} alone and {tuple(leaf.batched.shape)} in a batch of "
                f"{len(batch.order)}, so no part of it belongs to one row"
            )

    def _offer(self, shares: layouts.Shares, path: str, batch: Batch, reading: Reading) -> bool:
        """Keep this layout if it is the first or fits far better. Say whether it fits exactly."""
        part = self.parts[path]
        values = _joined(part, shares, batch)
        found = gap(values, part.values, part.scale)
        close = found <= limits(part.dtype).usual
        if path not in reading.rows or (close and found < reading.gaps[path]):
            reading.rows[path], reading.gaps[path] = values, found
        return found <= limits(part.dtype).same

    def compare(self, reading: Reading, control: Reading | None) -> list[RowDifference]:
        """Every part that differs by more than the finest rounding. No control means alone."""
        found = []
        for path, values in reading.rows.items():
            part = self.parts[path]
            if control is not None and path not in control.rows:
                continue
            expected = part.values if control is None else control.rows[path]
            size = reading.gaps[path]
            if control is not None and size + control.gaps[path] > limits(part.dtype).same:
                size = gap(values, expected, part.scale)
            if size > limits(part.dtype).same:
                apart = distances(values, expected)
                found.append(RowDifference(path, part.dtype, size, apart, part.scale, part))
        for path, leaf in reading.pooled.items():
            before = control.pooled.get(path) if control else None
            if control and before and len(control.batch.order) == len(reading.batch.order):
                found += _compare_pooled(leaf, before)
        return found


def _joined(part: Part, shares: layouts.Shares, batch: Batch) -> Tensor:
    by_sequence = {batch.order[row]: share for row, share in shares.items()}
    return part.join(by_sequence).to(part.values.dtype)


def _from_list(
    items: list[Tensor], shapes: layouts.Shapes, batch: Batch, path: str, reading: Reading
) -> layouts.Shares:
    padded = len({item.shape for item in items}) == 1
    shares = {}
    for row, shape in shapes.items():
        item = items[row]
        share = layouts.crop(item, shape, batch.left) if padded or item.shape == shape else None
        if share is None:
            reading.resized.add(path)
        shares[row] = _missing(shape, item) if share is None else share
    return shares


def _cut_short(tensor: Tensor, shapes: layouts.Shapes, batch: Batch) -> layouts.Shares:
    """Shares of an output that is too small for some rows. Those count as wholly different."""
    shares = {}
    for row, shape in shapes.items():
        found = next(layouts.by_row(tensor, {row: shape}, batch), None)
        shares[row] = found[row] if found else _missing(shape, tensor)
    return shares


def _missing(shape: layouts.Shape, like: Tensor) -> Tensor:
    return torch.full(shape or (1,), math.nan, device=like.device)


def _compare_pooled(leaf: Leaf, before: Leaf) -> list[RowDifference]:
    assert isinstance(leaf.batched, Tensor) and isinstance(before.batched, Tensor)
    values, expected = widened(leaf.batched).flatten(), widened(before.batched).flatten()
    scale, dtype = scale_of(expected), leaf.batched.dtype
    size = gap(values, expected, scale)
    if size <= limits(dtype).same:
        return []
    return [RowDifference(leaf.path, dtype, size, distances(values, expected), scale, None)]


def is_constant(part: Part) -> bool:
    """Whether every step of every sequence gives one answer. No leak could show in that."""
    shares = list(part.alone.values())
    if len(shares) < 2 or any(share.ndim != shares[0].ndim for share in shares):
        return False
    step = shares[0]
    for axis in range(step.ndim):
        if any(share.shape[axis] != shares[0].shape[axis] for share in shares):
            step = step.narrow(axis, 0, min(1, step.shape[axis]))
    return bool(step.numel()) and all(torch.equal(s, step.expand_as(s)) for s in reversed(shares))
