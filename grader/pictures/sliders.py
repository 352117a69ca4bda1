"""Pictures with something to move. Every frame is drawn ahead, so none needs a kernel."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from html import escape
from itertools import product
from typing import Any

from grader.pictures.picture import Picture

MOST_FRAMES = 100
# Counts through the sliders as the digits of a number, and shows that frame.
_ON_INPUT = (
    "let n=0;for(const s of this.querySelectorAll('input')){n=n*(+s.max+1)+ +s.value;"
    "[...s.nextElementSibling.children].forEach((c,i)=>c.style.display=i==s.value?'':'none')}"
    "[...this.lastElementChild.children].forEach((c,i)=>c.style.display=i==n?'':'none')"
)


def play(draw: Callable[..., Picture], **choices: Iterable[Any]) -> Picture:
    """A slider for each keyword: `play(draw, width=range(4, 8), side=("right", "left"))`.

    `draw` takes one value of each. The first values make the still picture.
    """
    values = {name: list(given) for name, given in choices.items()}
    settings = [dict(zip(values, one, strict=True)) for one in product(*values.values())]
    if not 0 < len(settings) <= MOST_FRAMES:
        raise ValueError(f"The sliders must have 1 to {MOST_FRAMES} settings, not {len(settings)}.")
    first = draw(**settings[0])

    def html() -> str:
        frames = _one_shown("div", [first.draw(), *(draw(**one).draw() for one in settings[1:])])
        # An untrusted notebook loses its style sheets and handlers together, and so shows a still.
        name = f"play-{zlib.crc32(frames.encode()):x}"
        controls = "".join(_control(name, label, options) for label, options in values.items())
        return (
            f'<div oninput="{_ON_INPUT}"><style>.{name}{{display:inline-flex!important}}</style>'
            f"{controls}<div>{frames}</div></div>"
        )

    still = ", ".join(f"{name} = {value}" for name, value in settings[0].items())
    return Picture(html, f"With {still}:\n{first.text}")


def slider(frames: Sequence[Picture], *, label: str = "step") -> Picture:
    """One of these frames at a time."""
    return play(lambda **chosen: frames[chosen[label]], **{label: range(len(frames))})


def _control(name: str, label: str, options: list[Any]) -> str:
    shown = _one_shown("b", [escape(str(option)) for option in options])
    room = max(len(str(option)) for option in options) + 1
    return (
        f'<label class="{name}" style="display:none;align-items:center;gap:8px;'
        'margin:4px 20px 4px 0">'
        f'{escape(label.replace("_", " "))} <input type="range" autocomplete="off" value="0" '
        f'max="{len(options) - 1}" style="width:{min(60 + 20 * len(options), 220)}px">'
        f'<span style="min-width:{room}ch">{shown}</span></label>'
    )


def _one_shown(tag: str, parts: list[str]) -> str:
    hidden = ' style="display:none"'
    return "".join(f"<{tag}{hidden * (n > 0)}>{part}</{tag}>" for n, part in enumerate(parts))
