"""Tensors inside lists, tuples and dicts."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

_NESTS = (list, tuple, dict)


def placed_in(
    value: Any, whole: Any = Tensor, path: tuple[Any, ...] = ()
) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each value of the type `whole`, with the keys that lead to it."""
    if isinstance(value, whole):
        yield path, value
    elif isinstance(value, _NESTS):
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            yield from placed_in(entry, whole, (*path, key))


def tensors_in(value: Any) -> list[Tensor]:
    return [tensor for _, tensor in placed_in(value)]
