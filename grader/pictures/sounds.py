"""Signals that have too many frames to draw as numbers."""

from collections.abc import Sequence
from html import escape
from typing import Any

from grader.pictures.grids import as_list
from grader.pictures.palette import MONO, RULE, colour_of, fill_of
from grader.pictures.picture import Picture, figure

_FRAME_WIDTH, _CHANNEL_HEIGHT = 12, 6  # pixels


def spectrograms(batch: Any, *, lengths: Any, rows: Sequence[str], title: str = "") -> Picture:
    """Draw strengths `(B, T, C)`, a strip for each row, with channel 0 at the bottom."""
    batch, lengths = as_list(batch), as_list(lengths)
    width, channels = len(batch[0]), len(batch[0][0])
    heading = f"T = {width} frames →   C = {channels} channels ↑"
    told = "; ".join(
        f"{name} has {length} real frames and {width - length} of padding"
        for name, length in zip(rows, lengths, strict=True)
    )

    def draw() -> str:
        strips = (
            _line(f"{name}\n{length} frames", _strip(frames, length, colour_of(row)))
            for row, (name, frames, length) in enumerate(zip(rows, batch, lengths, strict=True))
        )
        note = "The fuller the colour, the stronger that pitch. Padding is hatched."
        return figure(_line("", heading) + "".join(strips), alt=told, title=title, note=note)

    return Picture(draw, f"{title}  {heading}\n{told}".strip())


def _line(label: str, content: str) -> str:
    return (
        f'<div style="display:flex;align-items:center;gap:8px;margin:4px 0;white-space:pre;'
        f'font-size:13px;{MONO}"><div style="flex:none;width:10ch;text-align:right">'
        f"{escape(label)}</div>{content}</div>"
    )


def _strip(frames: list[list[float]], length: int, colour: str) -> str:
    strongest = max(map(max, frames[:length])) or 1
    columns = []
    for frame in frames[:length]:
        bands = (
            f"{colour}{round(255 * max(strength, 0) / strongest):02x} "
            f"{n * _CHANNEL_HEIGHT}px {(n + 1) * _CHANNEL_HEIGHT}px"
            for n, strength in enumerate(frame)
        )
        columns.append(_column(1, f"background:linear-gradient(0deg,{','.join(bands)})"))
    columns.append(_column(len(frames) - length, fill_of(-1)))
    return (
        f'<div style="display:flex;flex:none;box-sizing:content-box;border:{RULE};'
        f'height:{len(frames[0]) * _CHANNEL_HEIGHT}px">{"".join(columns)}</div>'
    )


def _column(frames: int, fill: str) -> str:
    return f'<div style="width:{frames * _FRAME_WIDTH}px;{fill}"></div>'
