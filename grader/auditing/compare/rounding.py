"""Tells rounding from a real difference.

A gap is a difference divided by the size of the values. A tiny gap is rounding and a large one is
not. Between the two, the model runs again in float64, where rounding vanishes and a leak stays.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_MASK_SIZE = 1e4  # entries as large as this are usually a stand-in for minus infinity


class RoundingLimits(NamedTuple):
    same: float  # a gap up to this is always rounding
    usual: float  # the dividing line, when float64 is not to be had
    certain: float  # a gap above this is never rounding


_LIMITS = {
    torch.float64: RoundingLimits(1e-9, 1e-9, 1e-9),
    torch.float32: RoundingLimits(1e-5, 2e-4, 5e-3),
    torch.float16: RoundingLimits(1e-5, 2e-2, 0.2),
    torch.bfloat16: RoundingLimits(1e-5, 8e-2, 1.0),
}
# Rounding can tip an argmax, and then any gap is possible.
_WHOLE_NUMBERS = RoundingLimits(0.0, 0.0, math.inf)


def limits(dtype: torch.dtype) -> RoundingLimits:
    return _LIMITS.get(
        dtype, _LIMITS[torch.bfloat16] if dtype.is_floating_point else _WHOLE_NUMBERS
    )


def widened(values: Tensor) -> Tensor:
    """The values in a dtype that can subtract them without further rounding."""
    if values.dtype in (torch.float32, torch.float64):
        return values
    return values.float() if values.is_floating_point() else values.cpu().double()


def scale_of(values: Tensor) -> Tensor:
    """Each entry's size plus the typical size, so that entries near zero raise no alarm."""
    sizes = values.abs()
    if not sizes.numel():
        return sizes
    ordinary = sizes
    if not sizes.max().item() < _MASK_SIZE / 2:
        sizes = sizes.nan_to_num(0.0, 0.0)
        moderate = sizes[(sizes > 0) & (sizes < _MASK_SIZE / 2)]
        ordinary = moderate if moderate.numel() else sizes
    return sizes.add_(ordinary.mean().item() or 1.0)


def distances(actual: Tensor, expected: Tensor) -> Tensor:
    """Absolute differences, in which NaN equals NaN and is infinitely far from all else."""
    alike = (actual == expected) | (actual.isnan() & expected.isnan())
    return (actual - expected).abs_().nan_to_num_(math.inf, math.inf).masked_fill_(alike, 0.0)


def gap(actual: Tensor, expected: Tensor, scale: Tensor) -> float:
    if torch.equal(actual, expected):
        return 0.0
    largest = (actual - expected).abs_().div_(scale).max().item()
    return (distances(actual, expected) / scale).max().item() if math.isnan(largest) else largest


class InFloat64(TorchFunctionMode):
    """Runs every operation in float64, one at a time, without converting the model."""

    _CASTS = (Tensor.float, Tensor.half, Tensor.bfloat16)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in self._CASTS:
            return args[0].double()
        if getattr(func, "__name__", "") != "__get__":
            args, kwargs = _doubled(args), _doubled(kwargs)
        return _doubled(func(*args, **kwargs or {}))


def _doubled(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.double() if value.is_floating_point() else value
    if isinstance(value, torch.dtype):
        return torch.float64 if value.is_floating_point else value
    if type(value) in (tuple, list):
        return type(value)(map(_doubled, value))
    if type(value) is dict:
        return {key: _doubled(item) for key, item in value.items()}
    return value
