"""What is worth remembering of a value."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

MOST_PARTS = 4


class Kind(StrEnum):
    TENSOR = "tensor"
    PACKED = "PackedSequence"
    TUPLE = "tuple"
    LIST = "list"
    NUMBER = "number"
    CALLABLE = "function"
    NONE = "None"
    OTHER = "object"


class Summary(NamedTuple):
    kind: Kind
    shape: tuple[int, ...] | None = None  # of a tensor, or of a PackedSequence's data
    dtype: torch.dtype | None = None
    value: Any = None  # a number or a function itself, a container's length, or a type's name


def summary_of(value: Any) -> Summary:
    if isinstance(value, Tensor) and value.layout is torch.strided and not value.is_nested:
        return Summary(Kind.TENSOR, tuple(value.shape), value.dtype)
    if isinstance(value, PackedSequence) and isinstance(value.data, Tensor):
        return Summary(Kind.PACKED, tuple(value.data.shape), value.data.dtype)
    if isinstance(value, torch.Size):
        return Summary(Kind.TUPLE, value=len(value))
    if isinstance(value, tuple | list):
        return Summary(Kind.TUPLE if isinstance(value, tuple) else Kind.LIST, value=len(value))
    if isinstance(value, int | float):
        return Summary(Kind.NUMBER, value=value)
    if callable(value):
        return Summary(Kind.CALLABLE, value=value)
    return Summary(Kind.NONE if value is None else Kind.OTHER, value=type(value).__name__)


def named_parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A short tuple of tensors is shown as its parts: `state[0]` and `state[1]`."""
    is_short = summary_of(value).kind is Kind.TUPLE and len(value) <= MOST_PARTS
    if is_short and any(isinstance(part, Tensor | tuple) for part in value):
        for number, part in enumerate(value):
            yield from named_parts(f"{name}[{number}]", part)
    else:
        yield name, value
