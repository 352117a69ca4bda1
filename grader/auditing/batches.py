"""The caller's sequences, checked once and then padded in any arrangement."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class Batch(NamedTuple):
    """An arrangement of the sequences. Pairs have two streams: the sources and the targets."""

    order: tuple[int, ...]  # the sequence in each row
    lengths: tuple[tuple[int, ...], ...]  # by stream, then by row
    widths: tuple[int, ...]  # by stream
    left: bool
    junk: bool = False


class Sequences:
    def __init__(self, sequences: Any, pad_value: Any, padding_side: str, model: Any) -> None:
        if padding_side not in ("right", "left"):
            raise ValueError(f'padding_side must be "right" or "left", not {padding_side!r}')
        items = _as_items(sequences)
        self.paired = _is_pair(items[0])
        self.left = padding_side == "left"
        self.streams = _as_streams(items, self.paired, model)
        self.pads = _as_pads(pad_value, self.streams, self.paired)
        self.given = len(items)
        self._add_variety()
        self.lengths = [[steps.shape[0] for steps in stream] for stream in self.streams]

    def __len__(self) -> int:
        return len(self.streams[0])

    def batch(self, order: Iterable[int], extra: int = 0) -> Batch:
        order = tuple(order)
        lengths = tuple(tuple([stream[index] for index in order]) for stream in self.lengths)
        return Batch(order, lengths, tuple([max(row) + extra for row in lengths]), self.left)

    def add_one_step(self) -> int:
        """Add a row that is the first step of row 0, and return its index."""
        for stream, lengths in zip(self.streams, self.lengths, strict=True):
            stream.append(stream[0][:1])
            lengths.append(1)
        return len(self) - 1

    def longest_first(self) -> list[int]:
        return sorted(range(len(self)), key=lambda index: -self.lengths[0][index])

    def tensors(self, batch: Batch) -> tuple[Any, Any]:
        """Fresh `padded` and `lengths`, since a model may write to its input."""
        padded = tuple([self._pad(stream, batch) for stream in range(len(self.streams))])
        lengths = tuple([torch.tensor(row, device="cpu") for row in batch.lengths])
        return (padded, lengths) if self.paired else (padded[0], lengths[0])

    def _pad(self, stream: int, batch: Batch) -> Tensor:
        rows = [self.streams[stream][index] for index in batch.order]
        width = batch.widths[stream]
        if batch.lengths[stream] == (width,):
            return torch.stack(rows)
        shape = (len(rows), width, *rows[0].shape[1:])
        if batch.junk:
            padded = self._junk(stream, len(rows) * width).reshape(shape)
        else:
            padded = rows[0].new_full(shape, self.pads[stream])
        for row, (steps, length) in enumerate(zip(rows, batch.lengths[stream], strict=True)):
            start = width - length if batch.left else 0
            padded[row, start : start + length] = steps
        return padded

    def _junk(self, stream: int, count: int) -> Tensor:
        """Steps taken from the data, so that every id exists and every value is in range."""
        steps = torch.cat(self.streams[stream])
        unlike_padding = (steps != self.pads[stream]).reshape(steps.shape[0], -1).any(1)
        pool = steps[unlike_padding]
        if not pool.shape[0]:
            pool = torch.full_like(steps, not self.pads[stream])
        return pool[torch.arange(count, device=pool.device) % pool.shape[0]]

    def _add_variety(self) -> None:
        """Equal lengths hide padding bugs and two rows hide sorting bugs, so make more rows."""
        uniform = [len({steps.shape[0] for steps in stream}) == 1 for stream in self.streams]
        if any(uniform):
            for stream, change in zip(self.streams, uniform, strict=True):
                first = stream[0]
                other = first[1:].flip(0) if first.shape[0] > 1 else torch.cat([first, stream[-1]])
                stream.append(other if change else first)
        if len(self) == 2:
            for stream in self.streams:
                short, long = sorted(stream, key=len)
                stream.append(long.roll(2, 0)[: len(short)])


def _as_items(sequences: Any) -> list[Any]:
    if isinstance(sequences, Tensor):
        raise TypeError(
            "sequences must be a list of unpadded sequences, not one tensor: audit does the "
            "padding. If no row of it is padded, pass list(tensor)."
        )
    if isinstance(sequences, str | bytes | Mapping) or not isinstance(sequences, Iterable):
        raise TypeError(f"sequences must be a list of sequences, not {type(sequences).__name__}")
    items = list(sequences)
    if not items:
        raise ValueError("sequences is empty: give a few sequences of different lengths")
    return items


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and bool(item) and not isinstance(item[0], Real)


def _as_streams(items: list[Any], paired: bool, model: Any) -> list[list[Tensor]]:
    streams: list[list[Tensor]] = [[] for _ in range(len(items[0]) if paired else 1)]
    for index, item in enumerate(items):
        if _is_pair(item) != paired or (paired and len(item) != len(streams)):
            raise ValueError(
                f"sequences[{index}] is not built like sequences[0]: "
                "either all are tuples of one size, or none is"
            )
        for part, stream in enumerate(streams):
            name = f"sequences[{index}][{part}]" if paired else f"sequences[{index}]"
            steps = _as_steps(item[part] if paired else item, name, model)
            if stream and _kind(steps) != _kind(stream[0]):
                raise ValueError(
                    f"{name} has {_describe(steps)}, but the first has {_describe(stream[0])}. "
                    "Sequences may differ only in length, which is their first axis."
                )
            stream.append(steps)
    return streams


def _as_steps(item: Any, name: str, model: Any) -> Tensor:
    if isinstance(item, Tensor):
        steps = item.detach() if item.requires_grad else item
    else:
        try:
            steps = _like_weights(torch.as_tensor(item), model)
        except (TypeError, ValueError, RuntimeError) as error:
            raise TypeError(
                f"{name} must be a tensor or a list of numbers (token ids or feature vectors), "
                f"but this {type(item).__name__} is neither"
            ) from error
    if steps.ndim == 0:
        raise ValueError(f"{name} is a single number, not a sequence")
    if steps.numel() == 0:
        raise ValueError(f"{name} is empty: every sequence needs at least one step")
    return steps


def _like_weights(steps: Tensor, model: Any) -> Tensor:
    """A list has no device or precision of its own, so it takes the model's."""
    weight = next(model.parameters(), None) if isinstance(model, nn.Module) else None
    if weight is None:
        return steps
    both_float = steps.is_floating_point() and weight.is_floating_point()
    return steps.to(weight.device, weight.dtype if both_float else steps.dtype)


def _kind(steps: Tensor) -> tuple[Any, ...]:
    return steps.shape[1:], steps.dtype, steps.device


def _describe(steps: Tensor) -> str:
    return f"shape {tuple(steps.shape)} and dtype {steps.dtype} on {steps.device}"


def _as_pads(pad_value: Any, streams: list[list[Tensor]], paired: bool) -> list[Any]:
    several = isinstance(pad_value, tuple | list)
    if several and (not paired or len(pad_value) != len(streams)):
        raise ValueError(
            f"pad_value has {len(pad_value)} entries, but each sequence has {len(streams)} "
            "part(s): give one number, or one for each part of a tuple"
        )
    pads = []
    for pad, stream in zip(
        pad_value if several else [pad_value] * len(streams), streams, strict=True
    ):
        if isinstance(pad, Tensor) and pad.numel() == 1:
            pad = pad.item()
        if not isinstance(pad, Real):
            raise TypeError(f"pad_value must be a number, not {pad!r}")
        is_float = stream[0].is_floating_point() or stream[0].is_complex()
        if not is_float and not float(pad).is_integer():
            raise ValueError(f"pad_value {pad!r} does not fit sequences of {stream[0].dtype}")
        pads.append(float(pad) if is_float else int(float(pad)))
    return pads
