"""The caller's sequences, padded or packed in any arrangement."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from grader.auditing.trials.rows import IGNORED, Key, is_mask, pads_of, parts_of


class Batch(NamedTuple):
    """An arrangement of the sequences. Pairs have two streams: the sources and the targets."""

    order: tuple[int, ...]  # the sequence in each row
    lengths: tuple[tuple[int, ...], ...]  # by stream, then by row
    widths: tuple[int, ...]  # by stream
    left: bool
    junk: bool = False
    whole: int | None = None  # each row is a prefix of this sequence, whose rest is its padding
    fast_path: bool = False  # PyTorch's Transformer may take its shortcut


class Sequences:
    def __init__(
        self, rows: Any, pad_value: Any, padding_side: str, model: Any, packed: bool
    ) -> None:
        if padding_side not in ("right", "left"):
            raise ValueError(f'padding_side must be "right" or "left", not {padding_side!r}')
        self.parts = parts_of(rows, model)
        pads = pads_of(pad_value, self.parts)
        self.keys, self.pads = list(pads), list(pads.values())
        self.streams = [self.parts[key] for key in self.keys]
        self.left, self.packed = padding_side == "left" and not packed, packed
        self.given = len(self)
        self._add_variety()
        self.count = len(self)  # trials add more, for their own use

    def __len__(self) -> int:
        return len(self.streams[0])

    def batch(self, order: Iterable[int], extra: int = 0) -> Batch:
        order = tuple(order)
        lengths = tuple(tuple([len(stream[index]) for index in order]) for stream in self.streams)
        return Batch(order, lengths, tuple([max(row) + extra for row in lengths]), self.left)

    def longest_first(self, stream: int = 0) -> list[int]:
        return sorted(range(self.count), key=lambda index: -len(self.streams[stream][index]))

    def add_prefix(self, index: int, steps: int, *, of_last_stream: bool = False) -> int:
        """Add a row that is the start of another, and return its index."""
        # Labels and masks go step for step with the stream that they belong to.
        sizes = [list(map(len, stream[: self.count])) for stream in self.streams]
        cut = [not of_last_stream or own == sizes[-1] for own in sizes]
        pairs = zip(self.streams, cut, strict=True)
        return self._add(index, [s[index][:steps] if is_cut else s[index] for s, is_cut in pairs])

    def _add(self, like: int, pieces: list[Tensor]) -> int:
        new = dict(zip(self.keys, pieces, strict=True))
        for key, values in self.parts.items():
            values.append(new.get(key, values[like]))
        return len(self) - 1

    def tensors(self, batch: Batch) -> tuple[Any, Any]:
        """Fresh `padded` and `lengths`, built like a row, since a model may write to its input."""
        if batch.whole is not None:
            batch = self.batch([batch.whole] * len(batch.order))
        padded: dict[Key, Tensor] = {}
        lengths: dict[Key, Tensor] = {}
        for key, values in self.parts.items():
            rows = [values[index] for index in batch.order]
            if key not in self.keys:
                padded[key] = torch.stack(rows)
            else:
                padded[key] = torch.cat(rows)[None] if self.packed else self._pad(key, rows, batch)
            lengths[key] = torch.tensor([len(row) if row.ndim else 1 for row in rows], device="cpu")
        if None in padded:
            return padded[None], lengths[None]
        return (
            (tuple(padded.values()), tuple(lengths.values())) if 0 in padded else (padded, lengths)
        )

    def _pad(self, key: Key, rows: list[Tensor], batch: Batch) -> Tensor:
        stream = self.keys.index(key)
        width, pad = batch.widths[stream], self.pads[stream]
        shape = (len(rows), width, *rows[0].shape[1:])
        if batch.junk and pad != IGNORED and not is_mask(key):
            padded = self._junk(stream, len(rows) * width).reshape(shape)
        else:
            padded = rows[0].new_full(shape, pad)
        for row, steps in enumerate(rows):
            start = width - len(steps) if batch.left else 0
            padded[row, start : start + len(steps)] = steps
        return padded

    def _junk(self, stream: int, count: int) -> Tensor:
        """Steps taken from the data, so that every id exists and every value is in range."""
        steps = torch.cat(self.streams[stream][: self.count])
        unlike_padding = (steps != self.pads[stream]).reshape(steps.shape[0], -1).any(1)
        pool = steps[unlike_padding]
        if not pool.shape[0]:
            pool = torch.full_like(steps, not self.pads[stream])
        return pool[torch.arange(count, device=pool.device) % pool.shape[0]]

    def _add_variety(self) -> None:
        """Equal lengths hide padding bugs and two rows hide sorting bugs, so make more rows."""

        def other_length(stream: list[Tensor]) -> Tensor:
            first = stream[0]
            if len(set(map(len, stream))) > 1:
                return first
            return first[1:].flip(0) if len(first) > 1 else torch.cat([first, stream[-1]])

        if any(len(set(map(len, stream))) == 1 for stream in self.streams):
            self._add(0, list(map(other_length, self.streams)))
        if len(self) == 2:
            pairs = (sorted(stream, key=len) for stream in self.streams)
            self._add(0, [long.roll(2, 0)[: len(short)] for short, long in pairs])
