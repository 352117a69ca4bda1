"""How verdicts, hints and solutions look, as HTML and as text."""

import re
import textwrap
from html import escape

from grader.checking.verdict import Status, Verdict
from grader.pictures import Picture, side_by_side
from grader.pictures.palette import MONO

_EDGES = {Status.PASSED: "#2e9e5b", Status.WRONG: "#d9534f"}
_QUIET_EDGE = "#888888"


def prose(text: str) -> str:
    """Text as HTML, with `backticks` for code and nothing else interpreted."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)).replace("\n", "<br>")


def listing(label: str, text: str) -> Picture:
    """A labelled piece of verbatim text."""
    html = (
        f'<div style="margin:6px 0;max-width:100%"><div style="font-weight:600">{escape(label)}'
        f'</div><div style="white-space:pre-wrap;font-size:13px;{MONO}">{escape(text)}</div></div>'
    )
    lines = f"\n{textwrap.indent(text, '  ')}" if "\n" in text else f" {text}"
    return Picture(lambda: html, f"{label:<10}{lines}".rstrip())


def folded(label: str, picture: Picture, *, in_text: bool = True) -> Picture:
    """Hidden in HTML until it is clicked."""
    summary = f'<summary style="cursor:pointer;display:list-item">{escape(label)}</summary>'
    return Picture(
        lambda: f'<details style="margin-top:4px">{summary}{picture.draw()}</details>',
        picture.text if in_text else "",
    )


def card(heading: str, *parts: str | Picture, edge: str = _QUIET_EDGE) -> Picture:
    shown = [part for part in parts if part]

    def draw() -> str:
        body = "".join(
            part.draw()
            if isinstance(part, Picture)
            else f'<div style="margin-top:6px;max-width:48em">{prose(part)}</div>'
            for part in shown
        )
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid {edge};'
            f'background:{edge}14;padding:8px 12px;line-height:1.45">'
            f'<div style="font-weight:600">{prose(heading)}</div>{body}</div>'
        )

    texts = (textwrap.indent(p.text, "  ") if isinstance(p, Picture) else p for p in shown)
    return Picture(draw, "\n\n".join(filter(None, [heading, *texts])))


def _is_short(picture: Picture) -> bool:
    return "\n" not in picture.text and len(picture.text) < 70


def verdict_card(verdict: Verdict) -> Picture:
    stuck = verdict.has_hints and verdict.status in (Status.WRONG, Status.NOT_ATTEMPTED)
    given = verdict.given
    below: Picture | str = ""
    if verdict.code:  # the code takes the place of all but the inputs of one short line
        given = tuple(picture for picture in verdict.given if _is_short(picture))
        others = [picture for picture in verdict.given if not _is_short(picture)]
        label = "The rest of the input" if given else "The input"
        below = folded(label, side_by_side(*others)) if others else ""
    rows = [side_by_side(*pictures) for pictures in (given, verdict.results) if pictures]
    return card(
        verdict.heading,
        *verdict.code,
        *(rows[::-1] if verdict.code and verdict.raised_at else rows),
        verdict.why,
        below,
        f'Stuck? Run `grader.hint("{verdict.exercise}")` in a new cell.' if stuck else "",
        edge=_EDGES.get(verdict.status, _QUIET_EDGE),
    )
