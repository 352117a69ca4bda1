"""What a picture is, and how pictures are put together."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape


@dataclass(frozen=True, repr=False)
class Picture:
    """End a cell with one to see it. `draw` makes the HTML, and runs only if HTML is wanted."""

    draw: Callable[[], str]
    text: str

    def _repr_html_(self) -> str:
        return self.draw()

    def __repr__(self) -> str:
        return self.text


def figure(body: str, *, alt: str, title: str = "", note: str = "") -> str:
    """Wrap ready HTML with a title above it, a note below it, and its alternative text."""
    above = f'<div style="font-weight:600;margin-bottom:3px">{escape(title)}</div>' if title else ""
    below = f'<div style="font-size:90%;margin-top:3px">{escape(note)}</div>' if note else ""
    return (
        f'<div role="img" aria-label="{escape(alt)}" class="tex2jax_ignore mathjax_ignore" '
        f'style="margin:6px 0;max-width:100%;overflow-x:auto">{above}{body}{below}</div>'
    )


def remark(title: str, text: str) -> Picture:
    """Words, in the place of a picture."""
    body = f'<div style="max-width:22em">{escape(text)}</div>'
    return Picture(lambda: figure(body, alt=text, title=title), f"{title}\n{text}".strip())


def side_by_side(*pictures: Picture) -> Picture:
    """Pictures in a row, which wraps in a narrow window."""
    row = '<div style="display:flex;flex-wrap:wrap;gap:4px 32px;align-items:flex-start">{}</div>'
    return Picture(
        lambda: row.format("".join(picture.draw() for picture in pictures)),
        "\n\n".join(picture.text for picture in pictures),
    )


def show(picture: Picture) -> None:
    """Show a picture from the middle of a cell."""
    from IPython.display import display

    display(picture)
