"""Results as plain data: safe to keep, to compare, and to pass between processes as JSON.

Plain data is None, bool, int, float, str, a NumPy array (standing for a tensor), `Foreign`, and
lists and dicts of these.
"""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence

# Far above any case's result, so that only a runaway answer meets them.
MOST_VALUES = 200_000
MOST_LEVELS = 8

_ARRAY_TYPES = {"b": np.bool_, "i": np.int64, "f": np.float64}


@dataclass(frozen=True)
class Foreign:
    """Something that no exercise asks for. Only its description is kept."""

    description: str


def to_plain(value: Any, level: int = 0) -> Any:
    if isinstance(value, torch.Tensor):
        return _tensor_to_plain(value)
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, PackedSequence):
        return Foreign("a PackedSequence")
    if isinstance(value, np.ndarray):
        return Foreign("a NumPy array")
    if not isinstance(value, list | tuple | Mapping):
        return Foreign(f"an object of type {type(value).__name__}")
    if len(value) > MOST_VALUES or level > MOST_LEVELS:
        return Foreign(f"a very large {type(value).__name__}")
    if isinstance(value, Mapping):
        return {_key(key): to_plain(entry, level + 1) for key, entry in value.items()}
    return [to_plain(entry, level + 1) for entry in value]


def _key(key: Any) -> str:
    """As Python writes it, so that the key 1 and the key "1" stay apart."""
    return repr(key.item() if isinstance(key, np.generic) else key)


def _tensor_to_plain(tensor: torch.Tensor) -> Any:
    if tensor.is_nested or tensor.is_sparse or tensor.is_meta or tensor.is_complex():
        return Foreign("a nested, sparse, meta or complex tensor")
    if tensor.numel() > MOST_VALUES:
        return Foreign(f"a tensor of shape {tuple(tensor.shape)}")
    kind = "f" if tensor.is_floating_point() else "b" if tensor.dtype == torch.bool else "i"
    readable = tensor.double() if tensor.dtype == torch.bfloat16 else tensor
    return readable.numpy(force=True).astype(_ARRAY_TYPES[kind])


def to_json(plain: Any) -> str:
    def encode(value: np.ndarray | Foreign) -> dict[str, Any]:
        if isinstance(value, Foreign):
            return {"$foreign": value.description}
        content = base64.b64encode(value.tobytes()).decode()
        return {"$array": [value.dtype.kind, value.shape, content]}

    return json.dumps(plain, default=encode)


def from_json(text: str) -> Any:
    def decode(entry: dict[str, Any]) -> Any:
        if "$foreign" in entry:
            return Foreign(str(entry["$foreign"]))
        if "$array" in entry:
            kind, shape, content = entry["$array"]
            return np.frombuffer(base64.b64decode(content), _ARRAY_TYPES[kind]).reshape(shape)
        return entry

    return json.loads(text, object_hook=decode)
