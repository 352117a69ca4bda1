"""The source of a function, in a form that can be changed and put back into the function."""

import ast
import dis
import linecache
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from types import CodeType
from typing import Any, Protocol

Definition = ast.FunctionDef | ast.Lambda | ast.Module
_TELLING = ("LOAD_CONST", "LOAD_SMALL", "BINARY_OP")


class HasCode(Protocol):
    """A function, or a script that is run like one."""

    __code__: CodeType

    @property
    def __globals__(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Span:
    """A stretch of a unit's text, in characters."""

    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Unit:
    """One function or script. `text` compiles alone, and keeps the columns of the original."""

    holder: HasCode
    text: str
    shift: int  # added to a line's number in `text`, gives its number in a traceback
    name: str

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.text)

    @cached_property
    def definition(self) -> Definition:
        if self.is_script:
            return self.tree
        found: Any = self.tree.body[0]
        found = found.body[0] if self._is_wrapped else found
        definition: Definition = getattr(found, "value", found)  # a lambda is returned
        return definition

    @property
    def _is_wrapped(self) -> bool:
        return bool(self.lines[0])

    @property
    def is_script(self) -> bool:
        return self.name == "<module>"

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines)]

    def span(self, node: Any) -> Span:
        def offset(line: int, column: int) -> int:  # ast counts a column in bytes
            text = self.lines[line - 1]
            width = column if text.isascii() else len(text.encode()[:column].decode())
            return self._line_starts[line - 1] + width

        return Span(
            offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset)
        )

    def quote(self, node: ast.AST) -> str:
        span = self.span(node)
        return self.text[span.start : span.end]

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def columns(self, span: Span, line: int) -> tuple[int, int] | None:
        """The part of the span that lies on this line, without its indentation."""
        text, begins = self.lines[line - 1], self._line_starts[line - 1]
        first = max(span.start - begins, len(text) - len(text.lstrip()))
        last = min(span.end - begins, len(text))
        return (first, last) if first < last else None

    def compiled(self, source: str | ast.Module) -> CodeType:
        """The code that this unit would have, if its text were `source`."""
        code = compile(source, self.holder.__code__.co_filename, "exec", dont_inherit=True)
        if self.is_script:
            return code
        if self._is_wrapped:
            (code,) = inner_code(code)
        return [inner for inner in inner_code(code) if inner.co_name == self.name][-1]

    @property
    def is_current(self) -> bool:
        """Whether this is the source of the code that runs. A file can change after its import."""
        return _content(self.compiled(self.text)) == _content(self.holder.__code__)

    @contextmanager
    def running(self, code: CodeType) -> Iterator[None]:
        """In place, so that classes, decorators and callers all find the new code."""
        before = self.holder.__code__
        self.holder.__code__ = code
        try:
            yield
        finally:
            self.holder.__code__ = before


def inner_code(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _content(code: CodeType) -> list[Any]:
    """What any compiler makes of a text, wherever that text stands."""
    steps = [step for step in dis.get_instructions(code) if step.opname.startswith(_TELLING)]
    values = (step.argval for step in steps if not isinstance(step.argval, CodeType | str))
    return [code.co_names, code.co_varnames, repr(list(values)), *map(_content, inner_code(code))]


def unit_of(holder: HasCode) -> Unit | None:
    """None if Python has not kept the source."""
    code = holder.__code__
    source = "".join(linecache.getlines(code.co_filename, holder.__globals__))
    if code.co_name == "<module>":
        return Unit(holder, source.rstrip(), 0, code.co_name) if source else None
    node = _definition_of(code, source)
    if node is None:
        return None
    lines = source.split("\n")[node.lineno - 1 : node.end_lineno]
    # The first line gives the function the variables of its closure, or excuses its indentation.
    outer = f"def outer({', '.join(code.co_freevars)}):"
    if isinstance(node, ast.Lambda):
        indent = len(lines[0].encode()[: node.col_offset].decode())
        text = f"{outer} return (\n{' ' * indent}{ast.get_source_segment(source, node)}\n)"
    else:
        text = "\n".join([outer if node.col_offset else "", *lines])
    return Unit(holder, text, node.lineno - 2, code.co_name)


@lru_cache(maxsize=32)
def _definitions(source: str) -> list[ast.FunctionDef | ast.Lambda]:
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:
        return []
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.Lambda)]


def _definition_of(code: CodeType, source: str) -> ast.FunctionDef | ast.Lambda | None:
    def first_line(node: ast.FunctionDef | ast.Lambda) -> int:
        return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))

    def holds_the_code(node: Any) -> bool:  # several lambdas can share a line
        body = node.body
        places = [(line, start) for line, _, start, end in code.co_positions() if end]
        inside = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
        return all(inside[0] <= place <= inside[1] for place in places[1:-1])

    found = [
        node
        for node in _definitions(source)
        if first_line(node) == code.co_firstlineno
        and getattr(node, "name", "<lambda>") == code.co_name
    ]
    found = list(filter(holds_the_code, found)) if len(found) > 1 else found
    return found[-1] if found else None
