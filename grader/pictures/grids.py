"""Tensors drawn as grids of their values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from grader.pictures.palette import CLEAR, MARKED, MONO, RULE, Owner, fill_of
from grader.pictures.picture import Picture, figure

_LABEL = f"{CLEAR};border:none;padding:2px 7px;font-weight:normal;white-space:nowrap"
_LETTERS = {3: "d", 1: "o", 4: "g", 5: "x", 9: "l", 2: "y", 6: "n"}


@dataclass(frozen=True)
class _Cell:
    lines: list[str]
    owner: Owner
    marked: bool
    tag: str
    reached: bool  # by the padding

    @property
    def is_padding(self) -> bool:
        return isinstance(self.owner, int) and self.owner < 0

    def html(self) -> str:
        tag = f'<div style="font-size:75%">{escape(self.tag)}</div>' if self.tag else ""
        fill = fill_of(self.owner, hatched=self.reached)
        style = f"{fill};{MARKED}" if self.marked else fill
        return (
            f'<td style="border:{RULE};padding:5px 10px;text-align:center;white-space:pre;{style}">'
            f"{'<br>'.join(map(escape, self.lines))}{tag}</td>"
        )

    def text(self) -> str:
        shown = " ".join(self.lines)
        shown = f"[{shown}]" if len(self.lines) > 1 else shown
        shown = f"({shown})" if self.is_padding or self.reached else shown
        return f"{shown}*" if self.marked else shown


def as_list(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values


def number_text(value: Any, digits: int = 2) -> str:
    """A value as a cell shows it: rounded, with no needless zeros and no minus on zero."""
    if not isinstance(value, float):
        return str(value)
    return f"{round(value, digits) + 0.0:.{digits + 6}g}"


def grid(
    values: Any,
    *,
    title: str = "",
    axes: Sequence[str] = ("B", "T", "H"),
    lengths: Any = None,
    padding: Any = None,
    sequence_axis: int | None = 0,
    owners: Any = None,
    reached: Any = None,
    tags: Any = None,
    letters: bool = False,
    rows: Sequence[object] | None = None,
    columns: Sequence[object] | None = None,
    marked: Iterable[tuple[int, int]] = (),
    digits: int = 2,
    note: str = "",
) -> Picture:
    """Draw a tensor or nested lists, of one, two or three axes. Rows may be ragged.

    One axis makes one row. A third axis is written down the inside of each cell.

    axes           the name of each axis; sizes are added
    lengths        hatches each sequence's cells past its length
    padding        or hatches the cells where this grid is True
    sequence_axis  the axis that runs over sequences and so sets the colour; None for no colour
    owners         or a grid of each cell's sequence number or numbers, with -1 for padding
    reached        a grid of the cells that are hatched over their colour; `follow` finds both
    tags           a grid of small captions, one a cell
    letters        captions each id of the course's three words with its letter
    rows, columns  labels in place of the indices
    marked         the (row, column) cells to outline; with one axis, the row is 0
    """
    values, owners, tags, padding, reached = map(as_list, (values, owners, tags, padding, reached))
    values, lengths = [as_list(row) for row in values], as_list(lengths)
    one_axis = not values or not isinstance(values[0], list | tuple)
    if one_axis:
        values, owners, tags, padding, reached = (
            None if row is None else [row] for row in (values, owners, tags, padding, reached)
        )
    outlined = {(int(row), int(column)) for row, column in marked}

    def owner_at(row: int, column: int) -> Owner:
        if padding is not None and padding[row][column]:
            return -1
        if owners is not None:
            return owners[row][column]
        if sequence_axis is None:
            return None
        sequence, step = (column, row) if one_axis or sequence_axis == 1 else (row, column)
        return -1 if lengths is not None and step >= lengths[sequence] else sequence

    def cell_at(row: int, column: int, value: Any) -> _Cell:
        vector = value if isinstance(value, list | tuple) else [value]
        letter = _LETTERS.get(vector[0], " ") if letters else ""
        return _Cell(
            [number_text(entry, digits) for entry in vector],
            owner_at(row, column),
            (row, column) in outlined,
            letter if tags is None else str(tags[row][column]),
            reached is not None and reached[row][column],
        )

    cells = [[cell_at(r, c, value) for c, value in enumerate(row)] for r, row in enumerate(values)]
    width = max(map(len, cells))
    column_labels = [str(label) for label in (range(width) if columns is None else columns)]
    unnamed_rows = [""] if one_axis else range(len(cells))
    row_labels = [str(label) for label in (unnamed_rows if rows is None else rows)]

    ragged = any(len(row) != width for row in cells)
    down = "" if one_axis else f"{axes[0]} = {len(cells)} ↓"
    across = f"{axes[0 if one_axis else 1]}{'' if ragged else f' = {width}'} →"
    if width and values[0] and isinstance(values[0][0], list | tuple) and len(axes) > 2:
        across += f"   ({axes[2]} = {len(values[0][0])} in each cell)"

    text = _as_text(cells, row_labels, column_labels, f"{title}  {down} {across}".strip(), note)
    return Picture(
        lambda: figure(
            _as_table(cells, row_labels, column_labels, down, across),
            alt=f"Padding is in round brackets and marked cells have a star. {text}",
            title=title,
            note=note,
        ),
        text,
    )


def mask(values: Any, *, true_means: str, **options: Any) -> Picture:
    """Draw a boolean mask with its excluded cells hatched. Other options are those of `grid`.

    `true_means` is "real" or "allowed" where True keeps, "padding" or "hidden" where it excludes.
    """
    excludes = {"real": False, "allowed": False, "padding": True, "hidden": True}[true_means]
    flags = as_list(values)
    excluded = [[bool(flag) == excludes for flag in row] for row in flags]
    return grid(flags, padding=excluded, **{"note": f"True means {true_means}.", **options})


def _as_table(
    cells: list[list[_Cell]], rows: list[str], columns: list[str], down: str, across: str
) -> str:
    def label(text: str, align: str, span: int = 1) -> str:
        return f'<th colspan="{span}" style="{_LABEL};text-align:{align}">{escape(text)}</th>'

    lines = [
        label("", "left") + label(across, "left", len(columns) + 1),
        label(down, "right") + "".join(label(column, "center") for column in columns),
        *(
            label(name, "right") + "".join(cell.html() for cell in row)
            for name, row in zip(rows, cells, strict=True)
        ),
    ]
    body = "".join(f'<tr style="{CLEAR}">{line}</tr>' for line in lines)
    return (
        f'<table style="border-collapse:collapse;border:none;margin:0;width:auto;'
        f'table-layout:auto;color:inherit;font-size:13px;line-height:1.25;{MONO}">{body}</table>'
    )


def _as_text(
    cells: list[list[_Cell]], rows: list[str], columns: list[str], heading: str, note: str
) -> str:
    table = [["", *columns]]
    table += [[name, *(c.text() for c in row)] for name, row in zip(rows, cells, strict=True)]
    widths = [
        max(len(line[i]) for line in table if i < len(line)) for i in range(max(map(len, table)))
    ]
    lines = ["  ".join(map(str.rjust, line, widths)) for line in table]
    return "\n".join([heading, *lines, note]).rstrip()
