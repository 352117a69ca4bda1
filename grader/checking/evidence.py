"""Shows a failing case: its inputs, and what was expected beside what came."""

from typing import Any

import numpy as np
from torch import nn

from grader.checking.cards import listing
from grader.checking.compare import Difference, Differs, describe, differing
from grader.checking.exercise import Exercise, Inputs
from grader.checking.plain import Foreign, to_plain
from grader.pictures import Picture, grid
from grader.pictures.grids import number_text

MOST_DRAWN = 160
MOST_CHARACTERS = 500


def input_pictures(exercise: Exercise, inputs: Inputs) -> tuple[Picture, ...]:
    return tuple(
        listing(name, _module_text(value))
        if isinstance(value, nn.Module)
        else _picture(exercise, inputs, name, name, to_plain(value))
        for name, value in inputs.items()
    )


def _module_text(module: nn.Module) -> str:
    """One line: a model of many layers is given by their names."""
    if "\n" not in repr(module):
        return repr(module)
    return f"{type(module).__name__}: {', '.join(name for name, _ in module.named_children())}"


def result_pictures(exercise: Exercise, inputs: Inputs, found: Difference) -> tuple[Picture, ...]:
    if exercise.script:
        printed = "\n".join(map(str, found.actual or ()))[:MOST_CHARACTERS] or "(nothing)"
        return listing("expected", "\n".join(found.expected)), listing("yours", printed)
    key, wrong = f"result{found.path}", _wrong_values(found)
    own_key = key if found.kind in (Differs.VALUES, Differs.DTYPE) else ""
    return (
        _picture(exercise, inputs, key, f"expected{found.path}", found.expected, wrong),
        _picture(exercise, inputs, own_key, f"yours{found.path}", found.actual, wrong),
    )


def what_differs(exercise: Exercise, inputs: Inputs, found: Difference) -> str:
    """Only what was seen, with no guess at the cause."""
    if exercise.script:
        return "the expected lines were not printed."
    subject = f"`result{found.path}`" if found.path else "the result"
    if found.kind is not Differs.VALUES:
        return f"{subject} is {describe(found.actual)}, not {describe(found.expected)}."
    if isinstance(found.actual, np.ndarray | float) and np.isnan(found.actual).any():
        return f"{subject} holds NaN, as 0 / 0, 0 * inf and inf - inf do."
    wrong = _wrong_values(found)
    if wrong is not None and _is_all_padding(exercise, inputs, f"result{found.path}", wrong):
        return f"{subject} is right at the real steps, and wrong in its own padding."
    if wrong is None or not exercise.axes.get(f"result{found.path}", "").startswith("B"):
        return f"{subject} is not the expected one."
    rows = np.flatnonzero(wrong.reshape(len(wrong), -1).any(axis=1)).tolist()
    named = f"{rows_named(rows, len(wrong))} of {subject}"
    if len(rows) in (1, len(wrong)):
        return f"{named} differs."
    reals = exercise.real_slots(inputs).values()
    lengths = next((real.sum(1).tolist() for real in reals), [])
    padded = [row for row, length in enumerate(lengths) if length < max(lengths)]
    return f"{named}{', the shorter sequences,' if rows == padded else ''} differ."


def _is_all_padding(exercise: Exercise, inputs: Inputs, key: str, cells: np.ndarray) -> bool:
    axes, reals = exercise.input_axes.get(key, []), exercise.real_slots(inputs)
    steps = [axis for axis in axes if axis in reals]
    if len(steps) != 1 or "B" not in axes or len(axes) != cells.ndim:
        return False
    by_slot = np.moveaxis(cells, (axes.index("B"), axes.index(steps[0])), (0, 1))
    real = to_plain(reals[steps[0]])
    return real.shape == by_slot.shape[:2] and not by_slot[real].any()


def rows_named(rows: list[int], count: int) -> str:
    if len(rows) == count > 1:
        return "every row"
    *others, last = rows
    return f"rows {', '.join(map(str, others))} and {last}" if others else f"row {last}"


def _wrong_values(found: Difference) -> np.ndarray | None:
    if (
        found.kind is Differs.VALUES
        and isinstance(found.expected, np.ndarray)
        and found.expected.ndim
    ):
        return differing(found.expected, found.actual)
    return None


def _picture(
    exercise: Exercise, inputs: Inputs, key: str, label: str, plain: Any, wrong: Any = None
) -> Picture:
    axes, reals = exercise.input_axes.get(key, []), exercise.real_slots(inputs)
    real = next((to_plain(reals[name]) for name in axes[:2] if name in reals), None)
    if real is None and "pad_id" in inputs and is_drawable(plain) and plain.dtype.kind == "i":
        real = plain != inputs["pad_id"] if axes in (["B", "T"], ["B", "S"]) else None
    return tensor_picture(label, plain, axes, real, wrong)


def is_drawable(plain: Any) -> bool:
    return isinstance(plain, np.ndarray) and 0 < plain.ndim <= 3 and 0 < plain.size <= MOST_DRAWN


def tensor_picture(
    label: str, plain: Any, axes: list[str], real: Any, marked: Any, note: str = ""
) -> Picture:
    """`real` is `(B, T)`, whichever way round those two lie. `marked` has the values' shape."""
    if not is_drawable(plain) or (plain.ndim == 1 and marked is None):
        return listing(label, _as_text(plain)[:MOST_CHARACTERS])
    known = axes if len(axes) == plain.ndim else [""] * plain.ndim
    names = [name or f"axis {axis}" for axis, name in enumerate(known)]
    batch_axis = names.index("B") if "B" in names[:2] else None
    padding = None
    if real is not None and batch_axis is not None:
        padding = ~real.T if batch_axis else ~real
        padding = padding if padding.shape == plain.shape[:2] else None
    cells: Any = (
        [] if marked is None else np.atleast_2d(marked.any(axis=2) if marked.ndim == 3 else marked)
    )
    return grid(
        plain,
        title=label,
        axes=names,
        sequence_axis=batch_axis,
        padding=padding,
        marked=[(row, column) for row, column in np.argwhere(cells).tolist()],
        digits=2 if marked is None else 3,
        note=note,
    )


def _as_text(plain: Any) -> str:
    match plain:
        case np.ndarray():
            is_readable = 0 < plain.size <= MOST_DRAWN and plain.ndim <= 3
            return _as_text(plain.tolist()) if is_readable else describe(plain)
        case list():
            return f"[{', '.join(map(_as_text, plain[:MOST_DRAWN]))}]"
        case dict():
            return f"{{{', '.join(f'{key}: {_as_text(entry)}' for key, entry in plain.items())}}}"
        case Foreign():
            return plain.description
    return repr(plain) if isinstance(plain, str) else number_text(plain, 4)
