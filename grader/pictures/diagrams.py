"""Boxes and arrows, for how data moves."""

from collections.abc import Sequence
from html import escape

from grader.pictures.palette import MONO, RULE, fill_of
from grader.pictures.picture import Picture, figure

_ROW = '<div style="display:flex;flex-wrap:wrap;align-items:{};gap:6px;font-size:13px">{}</div>'


def _box(label: str, owner: int | None) -> str:
    return (
        f'<div style="border:{RULE};border-radius:4px;padding:6px 10px;text-align:center;'
        f'white-space:pre;{MONO};{fill_of(owner)}">{escape(label)}</div>'
    )


def _arrow(label: str) -> str:
    return (
        f'<div style="text-align:center;line-height:1.1;white-space:pre">{escape(label)}'
        f'<div style="font-size:20px">⟶</div></div>'
    )


def flow(*parts: str, title: str = "", note: str = "") -> Picture:
    """Boxes joined by labelled arrows: flow("ids\\n(3, 4)", "Embedding", "vectors\\n(3, 4, 2)")."""
    drawn = (_arrow(part) if i % 2 else _box(part, None) for i, part in enumerate(parts))
    body = _ROW.format("center", "".join(drawn))
    text = " -> ".join(part.replace("\n", " ") for part in parts if part)
    return Picture(
        lambda: figure(body, alt=text, title=title, note=note), f"{title}\n{text}\n{note}".strip()
    )


def chain(
    inputs: Sequence[object],
    states: Sequence[object],
    *,
    sequence: int = 0,
    length: int | None = None,
    padding: Sequence[bool] | None = None,
    start: object = "start",
    backward: bool = False,
    title: str = "",
    note: str = "",
) -> Picture:
    """A recurrence unrolled: each step's input, above the state that it leads to.

    `states` is in the order of `inputs`, whichever way the reading goes. Steps past `length` are
    padding, and so are those where `padding` is True.
    """
    real_steps = len(inputs) if length is None else length
    steps = []
    for step, (given, state) in enumerate(zip(inputs, states, strict=True)):
        owner = -1 if step >= real_steps or (padding and padding[step]) else sequence
        steps.append(
            f'<div style="text-align:center">{_box(str(given), owner)}↓'
            f"{_box(str(state), owner)}</div>"
        )
    first = _box(str(start), None)
    arrow = f'<div style="font-size:20px;padding-bottom:2px">{"←" if backward else "→"}</div>'
    body = _ROW.format("flex-end", arrow.join([*steps, first] if backward else [first, *steps]))
    told = [f"reads {given}, holds {state}" for given, state in zip(inputs, states, strict=True)]
    text = "; ".join([f"starts from {start}", *(told[::-1] if backward else told)])
    return Picture(
        lambda: figure(body, alt=text, title=title, note=note), f"{title}\n{text}\n{note}".strip()
    )
