"""A function's own source, and what it takes from around it."""

import ast
import copy
import dis
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from grader.base.ownership import is_own
from grader.checking.private.rebuilding import NAME

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass(frozen=True)
class Definition:
    written: str  # as it stands in its file
    bare: str  # with no comment, decorator, default or annotation, and named NAME
    owner: str  # the class that it is written in
    imported: dict[str, Any]  # the globals that take the place of imports in its body
    passes_on_to: str  # the dotted name of what it calls, if it does nothing else


def is_own_module(module: ModuleType | None) -> bool:
    """None stands for a file that was run, and not imported."""
    if module is None:
        return True
    names = vars(module)
    places = [names["__file__"]] if names.get("__file__") else list(names.get("__path__", ()))
    is_bare_name = "__spec__" in names and names["__spec__"] is None
    return not is_bare_name and any(map(is_own, places))


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def globals_of(function: FunctionType, whole: set[str]) -> dict[str, Any]:
    """Those that it spells out. So too of a module of the instructor's, unless it is in `whole`."""
    codes = list(codes_in(function.__code__))
    steps = (step for code in codes for step in dis.get_instructions(code))
    read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    spelt = sorted({name for code in codes for name in code.co_names})

    def trimmed(value: Any, within: tuple[Any, ...]) -> Any:
        if not isinstance(value, ModuleType) or value.__name__ in whole or not is_own_module(value):
            return value
        parts = {name: vars(value)[name] for name in spelt if name in vars(value)}
        within = (*within, value)
        kept = (name for name, part in parts.items() if all(part is not m for m in within))
        return SimpleNamespace(**{name: trimmed(parts[name], within) for name in kept})

    found = {
        name: function.__globals__[name] for name in sorted(read & function.__globals__.keys())
    }
    found |= definition.imported if (definition := definition_of(function)) else {}
    return {name: trimmed(value, ()) for name, value in found.items()}


def definition_of(function: FunctionType) -> Definition | None:
    """None if its code was made by a program, as a dataclass's methods are."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename))
    places = [(line, column) for line, _, column, _ in code.co_positions() if line and column]

    def fit(found: tuple[_Definition, str]) -> tuple[int, int]:
        """Several lambdas may start on one line, even one inside another."""
        body: Any = found[0].body if isinstance(found[0], ast.Lambda) else found[0]
        start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
        return sum(start <= place < end for place in places), found[0].col_offset

    if not (candidates := _definitions(text).get((code.co_name, code.co_firstlineno))):
        return None
    node, owner = max(candidates, key=fit)
    imports = _OwnImports(function.__globals__)
    bare = ast.unparse(ast.fix_missing_locations(imports.visit(_bare(node))))
    written = ast.get_source_segment(text, node) or ""
    return Definition(written, bare, owner, imports.found, _passes_on_to(node))


@lru_cache(maxsize=32)
def _definitions(text: str) -> dict[tuple[str, int], list[tuple[_Definition, str]]]:
    found: dict[tuple[str, int], list[tuple[_Definition, str]]] = {}

    def walk(node: ast.AST, owner: str) -> None:
        if isinstance(node, _Definition):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            found.setdefault((getattr(node, "name", "<lambda>"), first), []).append((node, owner))
        for inner in ast.iter_child_nodes(node):
            walk(inner, node.name if isinstance(node, ast.ClassDef) else owner)

    walk(ast.parse(text), "")
    return found


def _statements(node: _Definition) -> list[ast.stmt]:
    if isinstance(node, ast.Lambda):
        return [ast.Return(node.body)]
    return node.body[ast.get_docstring(node) is not None :] or [ast.Pass()]


def _bare(node: _Definition) -> ast.AST:
    start = "async " * isinstance(node, ast.AsyncFunctionDef)
    bare: Any = ast.parse(f"{start}def {NAME}(): pass").body[0]
    bare.args, bare.body = copy.deepcopy((node.args, _statements(node)))
    bare.args.defaults, bare.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    for argument in ast.walk(bare.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return bare


def _passes_on_to(node: _Definition) -> str:
    match [part for part in _statements(node) if not isinstance(part, ast.Import | ast.ImportFrom)]:
        case [ast.Return(ast.Call(called, arguments, keywords))]:
            given = (a.value if isinstance(a, ast.Starred) else a for a in arguments)
            values = (*given, *(keyword.value for keyword in keywords))
            if all(isinstance(value, ast.Name | ast.Constant) for value in values):
                return ast.unparse(called)
    return ""


def imported_as(name: str) -> str:
    """How the global begins that stands for an import of that name. A line's number follows."""
    return f"_{name}_on_line_"


class _OwnImports(ast.NodeTransformer):
    """Makes now each import that could not be made later: of the instructor's or the course's."""

    def __init__(self, around: dict[str, Any]) -> None:
        self.around = {name: around.get(name) for name in ("__name__", "__package__")}
        self.found: dict[str, Any] = {}

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> Any:
        bound: dict[str, Any] = {}
        with suppress(ImportError):  # then it fails for students as it does here
            exec(ast.unparse(node), dict(self.around), bound)
        is_from = isinstance(node, ast.ImportFrom)
        modules = [getattr(node, "module", "")] if is_from else [alias.name for alias in node.names]
        stays = not getattr(node, "level", 0) and not any(
            name.startswith("grader.") or is_own_module(sys.modules.get(name)) for name in modules
        )
        if stays or not bound:
            return node
        stand_ins = {name: f"{imported_as(name)}{node.lineno}" for name in bound}
        self.found |= {stand_ins[name]: value for name, value in bound.items()}
        return ast.parse("\n".join(f"{name} = {other}" for name, other in stand_ins.items())).body

    visit_ImportFrom = visit_Import
