"""What an exception says about the code that raised it."""

import linecache
import re
import traceback
from dataclasses import dataclass
from types import FrameType
from typing import Any

from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from grader.base.ownership import is_own


@dataclass(frozen=True)
class Site:
    """The user's own code that was running. Empty if there was none, or if it has no source."""

    line: str = ""
    typed: str = ""  # the expression with kinds for its variables: `<Tensor>[<Tensor>, <tuple>]`
    callee: str = ""  # the function or class that it is in, if the user's other code called that


def site_of(error: BaseException) -> Site:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    places = zip(frames, traceback.extract_tb(error.__traceback__), strict=False)
    own = [(frame, place) for frame, place in places if is_own(place.filename)]
    if not own:
        return Site()
    frame, place = own[-1]
    outer, inner = (f.f_code.co_qualname.partition(".")[0] for f in (own[0][0], frame))
    return Site(place.line or "", _typed(_expression(place), frame), inner * (inner != outer))


def _expression(place: traceback.FrameSummary) -> str:
    lines = linecache.getlines(place.filename)[(place.lineno or 1) - 1 : place.end_lineno]
    if not lines:
        return ""
    pieces = [line.encode() for line in lines]
    pieces[-1] = pieces[-1][: place.end_colno]
    pieces[0] = pieces[0][place.colno :]
    return " ".join(b"".join(pieces).decode(errors="replace").split())


def _typed(expression: str, frame: FrameType) -> str:
    variables = frame.f_locals

    def typed(name: re.Match[str]) -> str:
        kind = _kind(variables.get(name[0]))
        return f"<{kind}>" if kind else name[0]

    return re.sub(r"(?<![\w.])[^\W\d]\w*\b(?!\s*=[^=])", typed, expression)[:600]


def _kind(value: Any) -> str:
    if isinstance(value, list):
        lengths = {len(row) for row in value if isinstance(row, list) or _has_axes(row)}
        return "ragged list" if len(lengths) > 1 else "list"
    kinds = (Tensor, PackedSequence, tuple, dict, bool, int, float, str)
    return next((kind.__name__ for kind in kinds if isinstance(value, kind)), "")


def _has_axes(value: Any) -> bool:
    return isinstance(value, Tensor) and value.ndim > 0
