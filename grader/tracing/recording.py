"""Runs code and records what each expression gave, and what each line made."""

import ast
import copy
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from types import CodeType
from typing import Any, NamedTuple

from torch import Tensor

from grader.tracing.source import Unit
from grader.tracing.values import Summary, named_parts, summary_of

MOST_PASSES = 12  # of a loop, that are kept
_RECORDER = "<the recorder>"  # a constant, which the compiled code then has replaced


class Place(NamedTuple):
    unit: int
    line: int  # in the unit's text
    is_entry: bool = False  # its values are the function's arguments


class Made(NamedTuple):
    name: str
    summary: Summary
    tensor: Tensor | None


@dataclass
class Recording:
    seen: dict[ast.AST, Summary] = field(default_factory=dict)  # as each last was
    runs: Counter[ast.AST] = field(default_factory=Counter)
    made: dict[Place, list[list[Made]]] = field(default_factory=lambda: defaultdict(list))
    in_order: list[tuple[Place, int, Made]] = field(default_factory=list)  # with the pass's number
    passes: Counter[Place] = field(default_factory=Counter)
    set_at: dict[tuple[int, str], Place] = field(default_factory=dict)  # by unit and variable
    unfinished: list[ast.AST] = field(default_factory=list)  # after an error, the last raised it
    last: Place | None = None

    def tensors(self) -> dict[tuple[Place, int, str], Tensor]:
        return {
            (place, number, made.name): made.tensor
            for place, number, made in self.in_order
            if made.tensor is not None
        }


class Recorder:
    def __init__(self, units: Sequence[Unit]) -> None:
        self.units = units
        self.nodes: list[ast.AST] = []
        self.unit_of: dict[ast.AST, int] = {}
        self._code = [self._instrumented(number) for number in range(len(units))]
        self._now = Recording()

    @contextmanager
    def recording(self) -> Iterator[Recording]:
        self._now = Recording()
        with ExitStack() as stack:
            for unit, code in zip(self.units, self._code, strict=True):
                stack.enter_context(unit.running(code))
            yield self._now

    def _instrumented(self, number: int) -> CodeType:
        unit, first = self.units[number], len(self.nodes)
        twin = replace(unit)  # with a tree of its own
        self.nodes += ast.walk(unit.definition)
        self.unit_of.update(dict.fromkeys(self.nodes[first:], number))
        numbers = {node: first + n for n, node in enumerate(ast.walk(twin.definition))}
        _Instrumenter(numbers, number).visit(twin.definition)
        return self._bound(unit.compiled(ast.fix_missing_locations(twin.tree)))

    def _bound(self, code: CodeType) -> CodeType:
        def bound(constant: Any) -> Any:
            if isinstance(constant, CodeType):
                return self._bound(constant)
            return self if type(constant) is str and constant == _RECORDER else constant

        return code.replace(co_consts=tuple(map(bound, code.co_consts)))

    # The instrumented code calls these.

    def begin(self, number: int) -> int:
        self._now.unfinished.append(self.nodes[number])
        self._now.runs[self.nodes[number]] += 1
        return number

    def end(self, number: int, value: Any = None) -> Any:
        now, node = self._now, self.nodes[number]
        while node in now.unfinished and now.unfinished.pop() is not node:
            pass  # what lay above it raised, and was caught
        now.seen[node] = summary_of(value)
        return value

    def keep(self, where: tuple[int, int, bool], names: tuple[str, ...], *values: Any) -> Any:
        now, place = self._now, Place(*where)
        now.passes[place] += 1
        now.last = place
        now.set_at.update(((place.unit, name), place) for name in names)
        if now.passes[place] <= MOST_PASSES:
            now.made[place].append(
                [
                    Made(name, summary_of(part), _snapshot(part))
                    for whole, value in zip(names, values, strict=True)
                    for name, part in named_parts(whole, value)
                ]
            )
            now.in_order += ((place, now.passes[place] - 1, made) for made in now.made[place][-1])
        return values[0] if values else None


def _snapshot(value: Any) -> Tensor | None:
    has_cells = isinstance(value, Tensor) and summary_of(value).shape is not None
    return value.detach().clone() if has_cells else None


def variables_set(target: ast.AST) -> Iterator[ast.expr]:
    """`x[0], self.h = ...` sets `x` and `self.h`."""
    if isinstance(target, ast.Tuple | ast.List):
        for part in target.elts:
            yield from variables_set(part)
    elif isinstance(target, ast.Starred | ast.Subscript):
        yield from variables_set(target.value)
    elif isinstance(target, ast.Name | ast.Attribute):
        owner = getattr(target, "value", target)
        yield from [target] * (isinstance(owner, ast.Name) and owner.id != "_")


class _Instrumenter(ast.NodeTransformer):
    # These are not values, or lose their meaning inside a call.
    _BARE = (ast.Constant, ast.Starred, ast.Slice, ast.Yield, ast.YieldFrom, ast.Await)
    _UNTOUCHED = (ast.JoinedStr, ast.pattern, ast.arguments, ast.ClassDef, ast.AsyncFunctionDef)

    def __init__(self, numbers: dict[ast.AST, int], unit: int) -> None:
        self.numbers, self.unit = numbers, unit

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, self._UNTOUCHED):
            return node
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
            return self._assignment(node)
        number = self.numbers[node]
        in_index = isinstance(node, ast.Tuple) and any(isinstance(e, self._BARE) for e in node.elts)
        self.generic_visit(node)
        match node:
            case ast.FunctionDef():
                node.body.insert(0, ast.Expr(self._keep_arguments(node)))
            case ast.Lambda():
                both = [self._keep_arguments(node), self._keep(node.lineno, ("",), node.body)]
                node.body = ast.Subscript(ast.Tuple(both, ast.Load()), ast.Constant(1), ast.Load())
            case ast.Return(ast.expr() as value) | ast.Yield(ast.expr() as value):
                node.value = self._keep(node.lineno, ("",), value)
            case ast.For():
                node.body.insert(0, self._keep_variables(node.lineno, [node.target]))
            case ast.expr() if not (isinstance(node, self._BARE) or in_index or _is_set(node)):
                return _call("end", _call("begin", number), node)
        return node

    def _assignment(self, node: ast.Assign | ast.AugAssign | ast.AnnAssign) -> list[ast.stmt]:
        if node.value is None:
            return [node]
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        keep = self._keep_variables(node.lineno, targets)
        begin, end = (ast.Expr(_call(step, self.numbers[node])) for step in ("begin", "end"))
        self.generic_visit(node)
        return [begin, node, end, keep]

    def _keep(self, line: int, names: tuple[str, ...], *values: ast.expr) -> ast.expr:
        return _call("keep", (self.unit, line, False), names, *values)

    def _keep_variables(self, line: int, targets: Sequence[ast.expr]) -> ast.stmt:
        found: list[Any] = [copy.deepcopy(v) for target in targets for v in variables_set(target)]
        for variable in found:
            variable.ctx = ast.Load()
        return ast.Expr(self._keep(line, tuple(map(ast.unparse, found)), *found))

    def _keep_arguments(self, node: ast.FunctionDef | ast.Lambda) -> ast.expr:
        given = (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
        names = tuple(argument.arg for argument in given if argument.arg != "self")
        values = (ast.Name(name, ast.Load()) for name in names)
        return _call("keep", (self.unit, node.lineno, True), names, *values)


def _is_set(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def _call(method: str, *arguments: Any) -> ast.expr:
    given = [a if isinstance(a, ast.expr) else ast.Constant(a) for a in arguments]
    return ast.Call(ast.Attribute(ast.Constant(_RECORDER), method, ast.Load()), given, [])
