"""How an explanation looks, as HTML and as text."""

from collections.abc import Sequence
from dataclasses import replace
from html import escape
from itertools import zip_longest

from grader.checking.cards import folded
from grader.checking.evidence import tensor_picture
from grader.checking.verdict import Verdict
from grader.explaining.explanation import Block, Drawn, Explanation, Line, Operand
from grader.pictures import Picture
from grader.pictures.palette import CLEAR, MONO

MOST_LINES = 12  # of code, before the rest is folded away
TEXT_WIDTH = 100
_CELL = f"{CLEAR};border:none;padding:1px 14px 1px 0;vertical-align:top;text-align:left"
_UNDERLINE = (
    "text-decoration:underline wavy #d9534f;text-underline-offset:3px;"
    "text-decoration-skip-ink:none;font-weight:bold;background:#d9534f22"
)


def explained(verdict: Verdict, found: Explanation | None) -> Verdict:
    if found is None or not found["blocks"]:
        return verdict
    is_plain = found["padding_reaches_result"] and verdict.mistake is None and verdict.wrong_values
    results = tuple(picture for picture in verdict.results if picture is not verdict.raised_at)
    return replace(
        verdict,
        what="the padding reaches your result." if is_plain else verdict.what,
        why="\n".join(filter(None, (found["conclusion"], verdict.why))),
        code=code_pictures(found["blocks"], found["operands"]),
        results=(*map(drawn_picture, found["drawn"]), *results),
        line=found["line"],
    )


def code_pictures(
    blocks: list[Block], operands: list[Operand], most: int = MOST_LINES
) -> tuple[Picture, ...]:
    whole = _joined([block["lines"] for block in blocks])
    pictures = [_listing(whole)]
    if len(whole) > most + 2:
        count = sum(line is not None for line in whole)
        everything = folded(f"All {count} lines", pictures[0], in_text=False)
        pictures = [_listing(_excerpt(whole, most)), everything]
    return (*pictures, _operands(operands)) if operands else tuple(pictures)


def drawn_picture(drawn: Drawn) -> Picture:
    values, axes, real = drawn["values"], drawn["axes"], drawn["real"]
    return tensor_picture(drawn["title"], values, axes, real, drawn["marked"], drawn["note"])


def _joined(blocks: list[list[Line]]) -> list[Line | None]:
    """None is a gap. Each block starts at the margin."""
    rows: list[Line | None] = []
    for lines in blocks:
        margin = min((len(x["code"]) - len(x["code"].lstrip()) for x in lines), default=0)
        rows += [None] * bool(rows)
        for line in lines:
            underline = [column - margin for column in line["underline"]]
            rows.append({**line, "code": line["code"][margin:], "underline": underline})
    return rows


def _excerpt(rows: list[Line | None], most: int) -> list[Line | None]:
    """The lines nearest to those that matter, or else to the end."""
    essential = [n for n, line in enumerate(rows) if line and line["essential"]] or [len(rows)]
    nearest = sorted(range(len(rows)), key=lambda n: min(abs(n - other) for other in essential))
    kept = set(nearest[:most])
    return [
        rows[n] if n in kept else None
        for n in range(len(rows))
        if n in kept or n + 1 in kept or (n == len(rows) - 1)
    ]


def _table(rows: list[list[str]]) -> str:
    body = "".join(f'<tr style="{CLEAR}">{"".join(cells)}</tr>' for cells in rows)
    return (
        '<div style="padding:6px 0;overflow-x:auto"><table style="border-collapse:collapse;'
        "border:none;margin:0;width:auto;table-layout:auto;color:inherit;font-size:13px;"
        f'line-height:1.4;{MONO}">{body}</table></div>'
    )


def _cell(html: str, style: str = "") -> str:
    return f'<td style="{_CELL};{style}">{html}</td>'


def _listing(rows: Sequence[Line | None]) -> Picture:
    def html_of(line: Line | None) -> list[str]:
        if line is None:
            return [_cell("⋮", "opacity:.6;text-align:right;line-height:1")]
        code = line["code"]
        start, end = line["underline"] or (0, 0)
        marked = f'<u style="{_UNDERLINE}">{escape(code[start:end])}</u>' if end else ""
        made = f'<span style="opacity:.75">{escape(line["made"])}</span>'
        return [
            _cell(escape(str(line["number"])), "opacity:.6;text-align:right"),
            _cell(
                escape(code[:start]) + marked + escape(code[end:]),
                "white-space:pre-wrap;overflow-wrap:anywhere;min-width:36ch;max-width:80ch;"
                "padding-left:8ch;text-indent:-8ch",
            ),
            _cell(f"{made} <b>{escape(line['note'])}</b>", "min-width:24ch"),
        ]

    return Picture(lambda: _table(list(map(html_of, rows))), "\n".join(_text_lines(rows)))


def _text_lines(rows: Sequence[Line | None]) -> list[str]:
    lines = [line for line in rows if line]
    digits = max((len(str(line["number"])) for line in lines), default=1)
    widths = (len(line["code"]) for line in lines if line["made"] or line["note"])
    column = max((width for width in widths if width <= 0.6 * TEXT_WIDTH), default=0)
    text = []
    for line in rows:
        if line is None:
            text.append(":".rjust(digits))
            continue
        margin, beside = " " * (digits + 2), f"{line['made']}  {line['note']}".strip()
        code = f"{line['number']:>{digits}}  {line['code']}"
        room = TEXT_WIDTH - len(beside) - 2
        fits = len(code) <= room
        text.append(f"{code:<{min(len(margin) + column, max(room, 0))}}  {beside * fits}".rstrip())
        if line["underline"]:
            start, end = line["underline"]
            text.append(margin + " " * start + "^" * (end - start))
        if beside and not fits:
            text.append(
                f"{margin}{beside}".rjust(min(TEXT_WIDTH, len(margin) + column + 2 + len(beside)))
            )
    return text


def _operands(operands: list[Operand]) -> Picture:
    """Lined up from the right, as broadcasting does."""
    rank = max(len(operand["axes"]) for operand in operands)
    table = []
    for operand in operands:
        axes = [f"{axis}," for axis in operand["axes"]]
        if axes:
            axes[-1] = axes[-1][: None if len(axes) == 1 else -1] + ")"
            axes[0] = f"({axes[0]}"
        table.append([operand["code"], *[""] * (rank - len(axes)), *axes, operand["remark"]])

    def html_of(row: list[str]) -> list[str]:
        sizes = (_cell(escape(axis), "text-align:right;padding-right:1ch") for axis in row[1:-1])
        return [_cell(escape(row[0])), *sizes, _cell(escape(row[-1]), "opacity:.75")]

    widths = [max(map(len, column)) for column in zip_longest(*table, fillvalue="")]
    text = (
        " ".join([row[0].ljust(widths[0] + 1), *map(str.rjust, row[1:-1], widths[1:]), "", row[-1]])
        for row in table
    )
    title = "The operation that raised was given"
    heading = f'<div style="font-weight:600;margin-top:6px">{title}</div>'
    return Picture(
        lambda: heading + _table(list(map(html_of, table))),
        "\n".join([title, *(f"  {line.rstrip()}" for line in text)]),
    )
