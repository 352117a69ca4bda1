"""What can be told from a cell's code without running it."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

_LONGEST_READ = 200_000
_FENCED = re.compile(r"^```[a-z3]*\n(.*?)^```", re.MULTILINE | re.DOTALL)
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Statement:
    """One at a cell's top level."""

    text: str
    binds: frozenset[str]  # "*" for an import of everything
    uses: frozenset[str]
    imports: frozenset[str]

    @property
    def is_import(self) -> bool:
        return self.text.startswith(("import ", "from "))


def without_cell_magic(source: str) -> str:
    """Without a first line such as `%%time`, which runs the rest as the notebook's own code."""
    return re.sub(r"\A(\s*(#.*\n)*)%%(time|capture|prun)\b.*", r"\1", source)


@lru_cache(maxsize=64)
def _parsed(source: str) -> tuple[str, ast.Module] | None:
    """The cell as plain Python, and its tree. None if it is not code."""
    if len(source) > _LONGEST_READ:
        return None
    source = without_cell_magic(source)
    with warnings.catch_warnings(action="ignore"):
        try:
            return source, ast.parse(source)
        except _UNREADABLE:
            from IPython.core.inputtransformer2 import TransformerManager  # slow, and seldom needed
        try:
            source = TransformerManager().transform_cell(source)
            return source, ast.parse(source)
        except (*_UNREADABLE, RuntimeError, IndexError):
            return None


def _symbols(code: str) -> symtable.SymbolTable:
    try:
        with warnings.catch_warnings(action="ignore"):
            return symtable.symtable(code, "cell", "exec")
    except _UNREADABLE:
        return _symbols("")


def _bound(table: symtable.SymbolTable) -> frozenset[str]:
    symbols = table.get_symbols()
    return frozenset(s.get_name() for s in symbols if s.is_assigned() or s.is_imported())


def _read(table: symtable.SymbolTable) -> Iterator[str]:
    """The notebook's names that are used in it, at any depth."""
    for symbol in table.get_symbols():
        if symbol.is_referenced() and (table.get_type() == "module" or symbol.is_global()):
            yield symbol.get_name()
    for inner in table.get_children():
        yield from _read(inner)


@lru_cache(maxsize=2048)
def bound_names(source: str) -> frozenset[str]:
    """The names that the code defines for the notebook. None, if it is not Python."""
    return frozenset().union(*(statement.binds for statement in statements(source))) - {"*"}


@lru_cache(maxsize=2048)
def statements(source: str) -> tuple[Statement, ...]:
    if not (parsed := _parsed(source)):
        return ()
    lines, spans = re.split(r"\r\n?|\n", parsed[0]), {}
    for node in parsed[1].body:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        spans[first] = node.end_lineno  # those that share a line count as one
    return tuple(_statement("\n".join(lines[first - 1 : last])) for first, last in spans.items())


@lru_cache(maxsize=4096)
def _statement(text: str) -> Statement:
    table = _symbols(text)
    binds, imports = _bound(table), set()
    for node in ast.walk(parsed[1]) if "import" in text and (parsed := _parsed(text)) else ():
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = {alias.name for alias in node.names}
            imports |= {getattr(node, "module", None) or name for name in names}
            binds |= names & {"*"}
    return Statement(text, binds, frozenset(_read(table)), frozenset(imports))


def without_picture(source: str) -> str:
    """Without a last statement that only draws with `grader.pictures`."""
    body = parsed[1].body if (parsed := _parsed(source)) and parsed[0] == source else []
    last = body[-1] if body else None
    if not (isinstance(last, ast.Expr) and isinstance(last.value, ast.Call)) or last.col_offset:
        return source
    draws = re.fullmatch(r"pictures\.\w+", ast.unparse(last.value.func))
    assigns = any(isinstance(node, ast.NamedExpr) for node in ast.walk(last))
    return "\n".join(source.split("\n")[: last.lineno - 1]) if draws and not assigns else source


def used_names(source: str) -> frozenset[str]:
    return frozenset().union(*(statement.uses for statement in statements(source)))


class _WithoutRemarks(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> None:
        return None

    visit_Pass = visit_Import = visit_ImportFrom = visit_Expr  # type: ignore[assignment]


@lru_cache(maxsize=2048)
def _skeleton(source: str) -> str | None:
    parsed = _parsed(source)
    return parsed and ast.dump(_WithoutRemarks().visit(ast.parse(parsed[0])))


def is_still_stub(source: str, stub: str) -> bool:
    """Whether it differs only by comments, prints and the like, which answer nothing."""
    if source.split() == stub.split():
        return True
    if "NotImplementedError" in stub and "NotImplementedError" not in source:
        return False
    return bool(bound_names(stub)) and _skeleton(source) == _skeleton(stub)


def unfenced(text: str) -> str:
    """The code in a Markdown cell: its fenced blocks, or all of it if it has none."""
    return "".join(_FENCED.findall(text[:_LONGEST_READ])) or text
