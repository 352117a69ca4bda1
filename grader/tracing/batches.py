"""Reads from a call's inputs which slots are real, by the names that the course gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from grader.tracing.dependence import Inputs, Slots

# The axes that run over steps. Plain `lengths` belongs to the first of these that an input has.
STEP_AXES = ("S", "K", "T")
MASKS = ("mask", "real", "attention_mask")
IGNORED = -100  # the label that PyTorch's losses skip

Axes = Mapping[str, Sequence[str]]  # by input


def sizes_of(inputs: Inputs, axes: Axes) -> dict[str, int]:
    """By axis name. Where inputs disagree, the first one counts."""
    sizes: dict[str, int] = {}
    for name, names in fitting(inputs, axes).items():
        for axis, size in zip(names, inputs[name].shape, strict=True):
            if axis:
                sizes.setdefault(axis, size)
    return sizes


def fitting(inputs: Inputs, axes: Axes) -> Axes:
    tensors = {name: value for name, value in inputs.items() if isinstance(value, Tensor)}
    return {
        name: axes[name] for name, t in tensors.items() if len(axes.get(name, ())) == t.ndim > 0
    }


def real_slots(inputs: Inputs, axes: Axes) -> dict[str, Tensor]:
    """For each axis of steps whose padding is known: `(B, size)`, True at the real slots."""
    axes, found = fitting(inputs, axes), {}
    present = [axis for axis in STEP_AXES if any({"B", axis} <= set(n) for n in axes.values())]
    for axis in present:
        names = [name for name in axes if {"B", axis} <= set(axes[name])]
        width = inputs[names[0]].size(axes[names[0]].index(axis))
        keys = [*(f"{name}_lengths" for name in names), *["lengths"] * (axis == present[0])]
        grids = [name for name in names if tuple(axes[name]) == ("B", axis)]
        if lengths := [inputs[key] for key in keys if key in inputs]:
            found[axis] = torch.arange(width) < torch.as_tensor(lengths[0]).cpu()[:, None]
        elif masks := [inputs[name] for name in grids if name in MASKS]:
            found[axis] = masks[0].bool().cpu()
        elif "pad_id" in inputs and (
            ids := [n for n in grids if not inputs[n].is_floating_point()]
        ):
            found[axis] = (inputs[ids[0]] != inputs["pad_id"]).cpu()
    return found


def slots_of(inputs: Inputs, axes: Axes, real: Mapping[str, Tensor]) -> dict[str, Slots]:
    """For each input that holds the sequences' values, and not their lengths or their mask."""
    slots = {}
    for name, names in fitting(inputs, axes).items():
        value, has_lengths = inputs[name], any(key.endswith("lengths") for key in inputs)
        is_data = value.is_floating_point() or (value.ndim > 1 and value.dtype is not torch.bool)
        if "B" in names and is_data and name not in MASKS and "mask" not in name:
            axis = next((axis for axis in names if axis in real), None)
            is_marked = "pad_id" in inputs and not (value.is_floating_point() or has_lengths)
            steps = names.index(axis) if axis else None
            found = Slots(names.index("B"), steps, real.get(axis or ""), is_marked)
            slots[name] = replace(found, marks_padding=is_marked or _is_ignored(value, found))
    return slots


def _is_ignored(value: Tensor, slots: Slots) -> bool:
    """Labels whose padding says so itself. Code may rightly rely on that."""
    if slots.real is None or value.is_floating_point():
        return False
    return bool((value.cpu()[slots.spread(~slots.real, value.shape)] == IGNORED).all())
