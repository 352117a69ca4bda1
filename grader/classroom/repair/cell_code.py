"""What can be told from a cell's code without running it."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from grader.notebook_hooks import without_cell_magic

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


@lru_cache(maxsize=2048)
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


def _names(code: str) -> tuple[frozenset[str], frozenset[str]]:
    """The notebook's names that the code binds, and those that it reads."""

    def read(table: symtable.SymbolTable) -> Iterator[str]:
        for symbol in table.get_symbols():
            if symbol.is_referenced() and (table is top or symbol.is_global()):
                yield symbol.get_name()
        for inner in table.get_children():
            yield from read(inner)

    try:
        with warnings.catch_warnings(action="ignore"):
            top = symtable.symtable(code, "cell", "exec")
    except _UNREADABLE:
        return frozenset(), frozenset()
    bound = (s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported())
    return frozenset(bound), frozenset(read(top))


@lru_cache(maxsize=2048)
def bound_names(source: str) -> frozenset[str]:
    """The names that the code defines for the notebook. None, if it is not Python."""
    return _names(parsed[0])[0] if (parsed := _parsed(source)) else frozenset()


@lru_cache(maxsize=2048)
def statements(source: str) -> tuple[Statement, ...]:
    if not (parsed := _parsed(source)):
        return ()
    found = []
    for node in parsed[1].body:
        try:
            text = ast.unparse(node)
        except _UNREADABLE:
            continue
        binds, uses = _names(text)
        imports: set[str] = set()
        for inner in ast.walk(node) if "import" in text else ():
            if isinstance(inner, ast.Import | ast.ImportFrom):
                names = {alias.name for alias in inner.names}
                imports |= {getattr(inner, "module", None) or name for name in names}
                binds |= names & {"*"}
        found.append(Statement(text, binds, uses, frozenset(imports)))
    return tuple(found)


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
