"""Turns whatever a model returns into named tensors."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from numbers import Number
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from grader.tracing.nests import placed_in

_DEEPEST_OBJECT = 4


class Opaque(NamedTuple):
    """Stands for a value that cannot be compared."""

    reason: str


# A Tensor, an Opaque, or a list or dict of trees. A dict's keys are written as Python would.
Tree = Any


class Leaf(NamedTuple):
    path: str
    batched: Tensor | list[Tensor] | Opaque  # a list has one tensor for each row
    alone: dict[int, Tensor]  # by row


def snapshot(value: Any, depth: int = 0, *, copy: bool = True) -> Tree:
    """A copy by default, since a model may reuse its memory on the next call."""
    if isinstance(value, Tensor):
        return snapshot(value.unbind()) if value.is_nested else plain_tensor(value, copy=copy)
    if isinstance(value, PackedSequence):
        return pad_packed_sequence(value, batch_first=True)[0]
    if value is None:
        return {}
    if isinstance(value, Mapping):
        return {f"[{key!r}]": snapshot(item, depth, copy=copy) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {f".{key}": snapshot(getattr(value, key), depth) for key in value._fields}
    if isinstance(value, tuple | list):
        if isinstance(value, list) and all(isinstance(item, int | float) for item in value):
            return _numbers(value)
        return [snapshot(item, depth, copy=copy) for item in value]
    if isinstance(value, str):
        return torch.tensor([ord(letter) for letter in value], dtype=torch.long)
    if isinstance(value, int | float):
        return _numbers([value])[0]
    if isinstance(value, Number) or hasattr(value, "__array__"):
        try:
            return plain_tensor(torch.tensor(value))
        except (TypeError, ValueError, RuntimeError):
            pass
    return _from_object(value, depth)


def plain_tensor(tensor: Tensor, *, copy: bool = True) -> Tensor:
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return tensor.clone() if copy else tensor if torch.is_grad_enabled() else tensor.detach()


def _numbers(values: list[Any]) -> Tensor:
    """A Python float has forgotten its precision, so assume the usual one."""
    whole = all(isinstance(value, int) for value in values)
    return torch.tensor(values, dtype=torch.long if whole else torch.float32)


def _from_object(value: Any, depth: int) -> Tree:
    """A dataclass's fields, or the tensors that an object such as a cache keeps."""
    if is_dataclass(value) and not isinstance(value, type):
        return {f".{f.name}": snapshot(getattr(value, f.name), depth) for f in fields(value)}
    if depth < _DEEPEST_OBJECT and not isinstance(value, nn.Module | type):
        kept = {
            f".{name}": snapshot(item, depth + 1)
            for name, item in getattr(value, "__dict__", {}).items()
            if not name.startswith("_") and not _is_bookkeeping(item)
        }
        kept = {name: tree for name, tree in kept.items() if next(tensors(tree), None)}
        if kept:
            return kept
    return {} if depth else Opaque(f"is a {type(value).__name__}, which holds no tensors")


def _is_bookkeeping(item: Any) -> bool:
    if isinstance(item, Tensor):
        return item.ndim == 0
    if isinstance(item, list | tuple):
        return all(map(_is_bookkeeping, item))
    return isinstance(item, Number | str)


def tensors(tree: Tree, path: str = "output") -> Iterator[tuple[str, Tensor]]:
    for keys, tensor in placed_in(tree):
        yield path + "".join(key if isinstance(key, str) else f"[{key}]" for key in keys), tensor


def pair_up(
    batched: Tree, alone: dict[int, Tree], rows: int, path: str = "output"
) -> Iterator[Leaf]:
    """Match each tensor of a batch's output with the same tensor from each row run alone."""
    unlike = Leaf(path, Opaque("is built differently alone and in a batch"), {})
    if isinstance(batched, Opaque):
        yield Leaf(path, batched, {})
    elif any(isinstance(tree, Tensor) for tree in alone.values()) and isinstance(batched, list):
        yield from _row_by_row(batched, {row: [tree] for row, tree in alone.items()}, rows, path)
    elif isinstance(batched, Tensor):
        yield Leaf(path, batched, alone) if _all_are(alone, Tensor) else unlike
    elif not _all_are(alone, type(batched)):
        yield unlike
    elif isinstance(batched, dict):
        if any(tree.keys() != batched.keys() for tree in alone.values()):
            yield unlike
        for key, item in batched.items():
            if all(key in tree for tree in alone.values()):
                yield from pair_up(item, _each(alone, key), rows, path + key)
    elif all(len(tree) == len(batched) for tree in alone.values()):
        for index, item in enumerate(batched):
            yield from pair_up(item, _each(alone, index), rows, f"{path}[{index}]")
    elif all(len(tree) == 1 for tree in alone.values()):
        yield from _row_by_row(batched, alone, rows, path)
    elif all(map(_stackable, [batched, *alone.values()])):  # one tensor for each step
        stacked = {row: torch.stack(tree) for row, tree in alone.items()}
        yield Leaf(path, torch.stack(batched), stacked)
    else:
        yield unlike


def _row_by_row(
    batched: list[Tree], alone: dict[int, Tree], rows: int, path: str
) -> Iterator[Leaf]:
    theirs = [dict(tensors(tree, f"{path}[row]")) for tree in batched]
    mine = {row: dict(tensors(tree[0], f"{path}[row]")) for row, tree in alone.items()}
    if all(isinstance(tree, list) and _stackable(tree) for tree in batched + _firsts(alone)):
        theirs = [{f"{path}[row]": torch.stack(tree)} for tree in batched]
        mine = {row: {f"{path}[row]": torch.stack(tree[0])} for row, tree in alone.items()}
    if len(batched) != rows or not theirs[0]:
        yield Leaf(path, Opaque("is a list that cannot be matched to the rows"), {})
    elif any(named.keys() != theirs[0].keys() for named in [*theirs, *mine.values()]):
        yield Leaf(path, Opaque("is built differently from row to row"), {})
    else:
        for name in theirs[0]:
            yield Leaf(name, [named[name] for named in theirs], _each(mine, name))


def _firsts(trees: dict[int, Tree]) -> list[Tree]:
    return [tree[0] for tree in trees.values()]


def _each(trees: dict[int, Tree], key: Any) -> dict[int, Tree]:
    return {row: tree[key] for row, tree in trees.items()}


def _all_are(trees: dict[int, Tree], kind: type) -> bool:
    return all(isinstance(tree, kind) for tree in trees.values())


def _stackable(items: list[Tree]) -> bool:
    return bool(items) and all(
        isinstance(item, Tensor) and item.shape == items[0].shape for item in items
    )
