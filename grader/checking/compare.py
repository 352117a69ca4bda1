"""Finds the first place where a result is not the expected one."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from grader.checking.plain import Foreign

# Well above float32 rounding on these small cases, and well below the effect of any mistake.
TOLERANCE = 1e-4

_KINDS = {"b": "bool", "i": "integer", "f": "float"}


class Differs(Enum):
    TYPE = auto()
    SHAPE = auto()
    DTYPE = auto()
    VALUES = auto()


@dataclass(frozen=True)
class Difference:
    kind: Differs
    path: str  # such as "[0]['loss']"; empty for the whole result
    expected: Any
    actual: Any


def describe(plain: Any) -> str:
    """What sort of thing this is, for the middle of a sentence."""
    match plain:
        case np.ndarray():
            kind = _KINDS[plain.dtype.kind]
            return f"{'an' if kind == 'integer' else 'a'} {kind} tensor of shape {plain.shape}"
        case Foreign():
            return plain.description
        case list():
            return f"a list or tuple of {len(plain)}"
        case dict():
            return f"a dict with the keys {', '.join(list(plain)[:12])}" if plain else "{}"
        case None | bool():
            return str(plain)
    return "text" if isinstance(plain, str) else "a number"


def differing(expected: Any, actual: Any) -> np.ndarray:
    """True at each value that differs. The shapes must be equal."""
    expected, actual = np.asarray(expected, float), np.asarray(actual, float)
    with np.errstate(all="ignore"):
        close = np.abs(actual - expected) <= TOLERANCE * (1 + np.abs(expected))
    same = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    return ~(same | (close & np.isfinite(expected)))


def difference(
    expected: Any, actual: Any, *, loose: bool = False, path: str = ""
) -> Difference | None:
    """None if they agree. `loose` forgives the dtype and any axes of size one."""
    if isinstance(expected, list | dict):
        return _nested_difference(expected, actual, loose, path)
    if isinstance(expected, bool | int | float | np.ndarray):
        kind = _numeric_difference(expected, actual, loose)
    elif type(actual) is not type(expected):
        kind = Differs.TYPE
    else:
        kind = None if actual == expected else Differs.VALUES
    return Difference(kind, path, expected, actual) if kind else None


def _nested_difference(expected: Any, actual: Any, loose: bool, path: str) -> Difference | None:
    if type(actual) is not type(expected):
        return Difference(Differs.TYPE, path, expected, actual)
    keys = list(expected) if isinstance(expected, dict) else range(len(expected))
    if len(actual) != len(expected) or (isinstance(actual, dict) and set(actual) != set(keys)):
        return Difference(Differs.VALUES, path, expected, actual)
    for key in keys:
        if found := difference(expected[key], actual[key], loose=loose, path=f"{path}[{key}]"):
            # One number out of a list says little without its neighbours.
            if found.kind is Differs.VALUES and isinstance(expected[key], int | float | str):
                return Difference(Differs.VALUES, path, expected, actual)
            return found
    return None


def _numeric_difference(expected: Any, actual: Any, loose: bool) -> Differs | None:
    """Where a number is expected, a tensor with no axes will do. The reverse will not."""
    wants_tensor = isinstance(expected, np.ndarray)
    if not isinstance(actual, bool | int | float | np.ndarray):
        return Differs.TYPE
    if wants_tensor and not loose and not isinstance(actual, np.ndarray):
        return Differs.TYPE
    want, got = np.asarray(expected), np.asarray(actual)
    if got.dtype.kind not in _KINDS:  # an int too large for any tensor
        return Differs.VALUES
    if loose:
        want, got = want.squeeze(), got.squeeze()
    if want.shape != got.shape:
        return Differs.SHAPE
    kinds = {want.dtype.kind, got.dtype.kind}
    if not loose and len(kinds) > 1 and (wants_tensor or "b" in kinds):
        return Differs.DTYPE
    wrong = differing(want, got) if "f" in kinds else want != got
    return Differs.VALUES if wrong.any() else None


def printed_difference(expected: list[str], actual: Any) -> Difference | None:
    """None if the expected lines appear in order. Other lines may come between them."""
    remaining = iter(actual if isinstance(actual, list) else [])
    if all(any(line == printed for printed in remaining) for line in expected):
        return None
    return Difference(Differs.VALUES, "", expected, actual)
