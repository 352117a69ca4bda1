"""Checks the caller's rows, and splits them into parts: sequences, and single labels."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

IGNORED = -100  # the label that losses skip
# What a row is made of: each part has a place in a tuple, a key in a dict, or None if it is alone.
Key = int | str | None


def parts_of(sequences: Any, model: Any) -> dict[Key, list[Tensor]]:
    parts: dict[Key, list[Tensor]] = {}
    for index, item in enumerate(_as_items(sequences)):
        entries = _entries(item)
        if parts and entries.keys() != parts.keys():
            raise ValueError(
                f"sequences[{index}] is not built like sequences[0]: either all are tuples of one "
                "size, or dicts with the same keys, or none is"
            )
        for key, entry in entries.items():
            name = f"sequences[{index}]" + ("" if key is None else f"[{key!r}]")
            value, earlier = _as_tensor(entry, name, model), parts.setdefault(key, [])
            if earlier and _kind(value) != _kind(earlier[0]):
                raise ValueError(
                    f"{name} has {_describe(value)}, but the first has {_describe(earlier[0])}. "
                    "Sequences may differ only in length, which is their first axis."
                )
            earlier.append(value)
    if not any(values[0].ndim for values in parts.values()):
        raise ValueError("sequences[0] is a single number, not a sequence")
    return parts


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


def _entries(item: Any) -> dict[Key, Any]:
    if isinstance(item, Mapping):
        return {str(key): entry for key, entry in item.items()}
    if isinstance(item, tuple) and not all(isinstance(entry, Real) for entry in item):
        return dict(enumerate(item))
    return {None: item}


def _as_tensor(item: Any, name: str, model: Any) -> Tensor:
    if isinstance(item, Tensor):
        value = item.detach() if item.requires_grad else item
    else:
        try:
            value = _like_weights(torch.as_tensor(item), model)
        except (TypeError, ValueError, RuntimeError) as error:
            advice = " For texts, pass tokenizer." * isinstance(item, str)
            raise TypeError(
                f"{name} must be a tensor or a list of numbers (token ids or feature vectors), "
                f"but this {type(item).__name__} is neither.{advice}"
            ) from error
    if value.numel() == 0:
        raise ValueError(f"{name} is empty: every sequence needs at least one step")
    return value


def _like_weights(steps: Tensor, model: Any) -> Tensor:
    """A list has no device or precision of its own, so it takes the model's."""
    model = getattr(model, "__self__", model)
    weight = next(model.parameters(), None) if isinstance(model, nn.Module) else None
    if weight is None:
        return steps
    both_float = steps.is_floating_point() and weight.is_floating_point()
    return steps.to(weight.device, weight.dtype if both_float else steps.dtype)


def _kind(steps: Tensor) -> tuple[Any, ...]:
    return steps.ndim, steps.shape[1:], steps.dtype, steps.device


def _describe(steps: Tensor) -> str:
    return f"shape {tuple(steps.shape)} and dtype {steps.dtype} on {steps.device}"


def pads_of(pad_value: Any, parts: dict[Key, list[Tensor]]) -> dict[Key, Any]:
    """In a dict, labels and masks have their usual padding unless it is given by name."""
    if isinstance(pad_value, tuple | list):
        if list(parts) != list(range(len(pad_value))):
            raise ValueError(
                f"pad_value has {len(pad_value)} entries, but each sequence has {len(parts)} "
                "part(s): give one number, or one for each part of a tuple"
            )
        pad_value = dict(enumerate(pad_value))
    named = pad_value if isinstance(pad_value, Mapping) else {}
    if strangers := named.keys() - parts.keys():
        raise ValueError(f"pad_value names {strangers.pop()!r}, which is no part of a sequence")
    otherwise = 0 if isinstance(pad_value, Mapping) else pad_value

    def usual(key: Key) -> Any:
        return IGNORED if key == "labels" else 0 if is_mask(key) else otherwise

    sequences = (key for key, values in parts.items() if values[0].ndim)
    return {key: _as_pad(named.get(key, usual(key)), parts[key][0]) for key in sequences}


def is_mask(key: Key) -> bool:
    return "mask" in str(key)


def _as_pad(pad: Any, example: Tensor) -> Any:
    if isinstance(pad, Tensor) and pad.numel() == 1:
        pad = pad.item()
    if not isinstance(pad, Real):
        raise TypeError(f"pad_value must be a number, not {pad!r}")
    is_float = example.is_floating_point() or example.is_complex()
    if not is_float and not float(pad).is_integer():
        raise ValueError(f"pad_value {pad!r} does not fit sequences of {example.dtype}")
    return float(pad) if is_float else int(float(pad))
