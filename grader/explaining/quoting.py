"""Quotes the code that ran, with what each line made beside it."""

import ast
import io
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from grader.checking.evidence import is_drawable
from grader.checking.plain import to_plain
from grader.explaining.explanation import Block, Drawn, Line, Operand
from grader.explaining.study import Study, axes_text, dtype_text, summary_text
from grader.tracing.recording import Made, Place
from grader.tracing.source import Span, Unit
from grader.tracing.values import Kind

MOST_OPERANDS = 4
LONGEST_OPERAND = 44


class Pointer(NamedTuple):
    unit: int
    span: Span
    line: int  # in the unit's text


def blocks_of(study: Study, pointers: Sequence[Pointer]) -> list[Block]:
    ran = {place.unit for place in study.recording.made}
    ran |= {study.recorder.unit_of[node] for node in study.recording.runs}
    return [Block(lines=list(_lines(study, number, pointers))) for number in sorted(ran)]


def raised_at(study: Study) -> tuple[int, Any] | None:
    """The unit and the node that raised. None if the error came from outside the code."""
    unfinished = study.recording.unfinished
    if study.error is None or not unfinished:
        return None
    return study.recorder.unit_of[unfinished[-1]], unfinished[-1]


def _lines(study: Study, number: int, pointers: Sequence[Pointer]) -> Iterator[Line]:
    unit, raised = study.units[number], raised_at(study)
    raising = raised[1].lineno if raised and raised[0] == number else None
    origins = [origin_of(study, node) for node in operand_nodes(study)]
    sources = {place.line for place in origins if place and place.unit == number}
    sources |= {first.place.line for first in study.spoilt[:1] if first.place.unit == number}
    for line, code in _code_lines(unit):
        places = [Place(number, line, is_entry) for is_entry in (False, True)]
        place = next((place for place in places if place in study.recording.made), None)
        made, notes = _annotation(study, place) if place else ("", [])
        marks = (unit.columns(p.span, line) for p in pointers if p.unit == number)
        underline = next(filter(None, marks), ())
        yield Line(
            number=line + unit.shift,
            code=code,
            made=made,
            note="; ".join([*notes, *["the error is raised here"] * (line == raising)]),
            underline=[min(column, len(code)) for column in underline],
            essential=bool(underline) or line == raising or line in sources,
        )


def _code_lines(unit: Unit) -> Iterator[tuple[int, str]]:
    """Without comments, docstrings and blank lines."""
    lines = dict(enumerate(unit.lines, 1))
    for token in tokenize.generate_tokens(io.StringIO(unit.text).readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0]] = lines[token.start[0]][: token.start[1]]
    for node in ast.walk(unit.definition):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            for line in range(node.lineno, (node.end_lineno or 0) + 1):
                lines[line] = lines[line] if lines[line].lstrip().startswith("def ") else ""
    first = getattr(unit.definition, "lineno", 1)
    last = getattr(unit.definition, "end_lineno", len(lines))
    return ((n, lines[n].rstrip()) for n in range(first, last + 1) if lines[n].strip())


def _annotation(study: Study, place: Place) -> tuple[str, list[str]]:
    """Of a line in a loop, the first pass that is spoilt, or else the first of all."""
    spoilt = [found for found in study.spoilt if found.place == place]
    number = spoilt[0].number if spoilt else 0
    values = study.recording.made[place][number]

    def labelled(made: Made, text: str) -> str:
        return f"{made.name} {text}".lstrip() if len(values) > 1 or place.is_entry else text

    texts = ((m, summary_text(m.summary, study.names_of(place, number, m.name))) for m in values)
    made = ", ".join(labelled(value, text) for value, text in texts if text)
    if made and (passes := study.recording.passes[place]) > 1:
        made += f" on pass {number + 1} of {passes}"
    shown = [found for found in spoilt if found.number == number]
    notes = [f"{f.made.name}: {f.note}" if len(values) > 1 else f.note for f in shown]
    return made, notes


def operand_nodes(study: Study) -> list[Any]:
    """What the operation that raised was given."""

    def parts(nodes: Iterable[Any]) -> Iterator[Any]:
        for node in nodes:
            if isinstance(node, ast.Tuple | ast.List):
                yield from parts(node.elts)
            elif isinstance(node, ast.Slice | ast.keyword | ast.Starred):
                yield from parts(ast.iter_child_nodes(node))
            elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
                yield from parts([node.value, node.slice])
            else:
                yield node

    if not (raised := raised_at(study)):
        return []
    node, seen = raised[1], study.recording.seen
    given = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        given[0] = node.func.value
    if isinstance(node, ast.AugAssign):  # its target is read, though it is not an expression
        given = [node.value]
    shown = (Kind.TENSOR, Kind.PACKED, Kind.TUPLE, Kind.LIST, Kind.NONE)
    return [part for part in parts(given) if part in seen and seen[part].kind in shown]


def origin_of(study: Study, node: Any) -> Place | None:
    """The line that last set the one variable that this operand is made from."""
    unit = study.recorder.unit_of[node]
    names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
    places = set(filter(None, (study.recording.set_at.get((unit, name)) for name in names)))
    return places.pop() if len(places) == 1 else None


def operands_of(study: Study) -> list[Operand]:
    operands = []
    for node in operand_nodes(study)[:MOST_OPERANDS]:
        unit, summary = study.units[study.recorder.unit_of[node]], study.recording.seen[node]
        code = " ".join(unit.quote(node).split())
        if summary.kind is Kind.TENSOR:
            axes = axes_text(study.names_of_node(node), summary.shape or ())
            remarks = [dtype_text(summary), "" if axes else "no axes"]
        else:
            axes, remarks = [], [summary_text(summary, study.names_of_node(node))]
        if (origin := origin_of(study, node)) and not origin.is_entry:
            remarks.append(f"from line {origin.line + unit.shift}")
        short = code if len(code) <= LONGEST_OPERAND else f"...{code[3 - LONGEST_OPERAND :]}"
        operands.append(Operand(code=short, axes=axes, remark=", ".join(filter(None, remarks))))
    return operands


def drawn(
    study: Study, place: Place, number: int, made: Made, cells: Any, note: str
) -> list[Drawn]:
    values, names = to_plain(made.tensor), study.names_of(place, number, made.name)
    if not is_drawable(values):
        return []
    line = place.line + study.units[place.unit].shift
    real = next((study.real[name] for name in names[:2] if name in study.real), None)
    title = f"{made.name or 'result'}, line {line}"
    flags = {"real": to_plain(real), "marked": to_plain(cells)}
    return [
        Drawn(
            title=title,
            values=values,
            axes=names,
            real=flags["real"],
            marked=flags["marked"],
            note=note,
        )
    ]


def first_spoilt(study: Study) -> list[Drawn]:
    for found in study.spoilt[:1]:
        note = f"The marked values {found.verb}."
        return drawn(study, found.place, found.number, found.made, found.cells, note)
    return []
