"""Shows a failing case: its inputs, and what was expected beside what came."""

from typing import Any

import numpy as np
from torch import nn

from grader.checking.cards import listing
from grader.checking.compare import Difference, describe, differing
from grader.checking.exercise import Exercise, Inputs
from grader.checking.plain import Foreign, to_plain
from grader.pictures import Picture, grid
from grader.pictures.grids import number_text

MOST_DRAWN = 160
MOST_CHARACTERS = 500


def input_pictures(exercise: Exercise, inputs: Inputs) -> tuple[Picture, ...]:
    return tuple(
        listing(name, repr(value)[:MOST_CHARACTERS])
        if isinstance(value, nn.Module)
        else _picture(name, to_plain(value), exercise.axes.get(name, ""), inputs)
        for name, value in inputs.items()
    )


def result_pictures(exercise: Exercise, inputs: Inputs, found: Difference) -> tuple[Picture, ...]:
    if exercise.script:
        printed = "\n".join(map(str, found.actual or ()))[:MOST_CHARACTERS] or "(nothing)"
        return listing("expected", "\n".join(found.expected)), listing("yours", printed)
    axes = exercise.axes.get(f"result{found.path}", "")
    wrong = _wrong_values(found)
    same_axes = found.kind in ("values", "dtype")
    return (
        _picture(f"expected{found.path}", found.expected, axes, inputs, wrong),
        _picture(f"yours{found.path}", found.actual, axes if same_axes else "", inputs, wrong),
    )


def what_differs(exercise: Exercise, inputs: Inputs, found: Difference) -> str:
    """Only what was seen, with no guess at the cause."""
    if exercise.script:
        return "the expected lines were not printed."
    subject = f"`result{found.path}`" if found.path else "the result"
    if found.kind != "values":
        return f"{subject} is {describe(found.actual)}, not {describe(found.expected)}."
    if isinstance(found.actual, np.ndarray | float) and np.isnan(found.actual).any():
        return f"{subject} holds NaN, which comes from 0 / 0, 0 * inf or inf - inf."
    wrong = _wrong_values(found)
    if wrong is None or not exercise.axes.get(f"result{found.path}", "").startswith("B"):
        return f"{subject} is not the expected one."
    rows = np.flatnonzero(wrong.reshape(len(wrong), -1).any(axis=1)).tolist()
    if len(rows) == len(wrong):
        return f"every row of {subject} differs."
    if len(rows) == 1:
        return f"row {rows[0]} of {subject} differs."
    lengths = _lengths(inputs) or []
    padded = [row for row, length in enumerate(lengths) if length < max(lengths)]
    named = f"rows {', '.join(map(str, rows[:-1]))} and {rows[-1]} of {subject}"
    return f"{named}{', the shorter sequences,' if rows == padded else ''} differ."


def _wrong_values(found: Difference) -> np.ndarray | None:
    if found.kind == "values" and isinstance(found.expected, np.ndarray) and found.expected.ndim:
        return differing(found.expected, found.actual)
    return None


def _lengths(inputs: Inputs, name: str = "lengths") -> list[int] | None:
    lengths = to_plain(inputs.get(name))
    return lengths.tolist() if isinstance(lengths, np.ndarray) else lengths


def _picture(
    label: str, plain: Any, axes: str, inputs: Inputs, wrong: np.ndarray | None = None
) -> Picture:
    digits = 2 if wrong is None else 3
    drawable = (
        isinstance(plain, np.ndarray) and 0 < plain.ndim <= 3 and 0 < plain.size <= MOST_DRAWN
    )
    if not drawable or (plain.ndim == 1 and wrong is None):
        return listing(label, _as_text(plain)[:MOST_CHARACTERS])
    names = axes.split() if len(axes.split()) == plain.ndim else ["axis 0", "axis 1", "axis 2"]
    batch_axis = names.index("B") if "B" in names[:2] else None
    lengths = padding = None
    if set(names[:2]) == {"B", "S"}:
        lengths = _lengths(inputs, "source_lengths") or _lengths(inputs)
    elif set(names[:2]) == {"B", "T"}:
        lengths = _lengths(inputs)
        if lengths is None and "pad_id" in inputs and plain.dtype.kind == "i" and plain.ndim == 2:
            padding = plain == inputs["pad_id"]
    marked = []
    if wrong is not None:
        cells = wrong.any(axis=2) if wrong.ndim == 3 else np.atleast_2d(wrong)
        marked = [(row, column) for row, column in np.argwhere(cells).tolist()]
    return grid(
        plain,
        title=label,
        axes=names,
        sequence_axis=batch_axis,
        lengths=lengths,
        padding=padding,
        marked=marked,
        digits=digits,
    )


def _as_text(plain: Any) -> str:
    match plain:
        case np.ndarray():
            return _as_text(plain.tolist()) if 0 < plain.size <= MOST_DRAWN else describe(plain)
        case list():
            return f"[{', '.join(map(_as_text, plain[:MOST_DRAWN]))}]"
        case dict():
            return f"{{{', '.join(f'{key}: {_as_text(entry)}' for key, entry in plain.items())}}}"
        case Foreign():
            return plain.description
    return repr(plain) if isinstance(plain, str) else number_text(plain, 4)
