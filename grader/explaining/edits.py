"""Small edits of a student's code. They come from what it says and what it computed, and from no
model answer."""

import ast
import inspect
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import Any

import torch

from grader.explaining import vocabulary
from grader.explaining.study import Study
from grader.tracing.source import Span
from grader.tracing.values import Kind, Summary


class Odds(IntEnum):
    """How likely it is that the slip lies where an edit of this sort cures it."""

    TELLING = 0  # it puts to use something that was made and then forgotten
    COMMON = 1  # one token is wrong
    LEFT_OUT = 2  # a step that is often forgotten. Adding one can also undo a wrong token.
    UNCOMMON = 3
    RARE = 4


@dataclass(frozen=True)
class Edit:
    unit: int
    span: Span
    text: str
    shown: Span  # what is underlined
    odds: Odds
    one_of: int = 1  # how many like it are tried in the same place
    step: str = ""  # what it adds, if that is all that it does

    def applied_to(self, source: str) -> str:
        lost = source.count("\n", self.span.start, self.span.end) - self.text.count("\n")
        same_lines = self.text + " \\\n" * lost
        return source[: self.span.start] + same_lines + source[self.span.end :]


def edits_of(study: Study) -> Iterator[Edit]:
    for number in range(len(study.units)):
        yield from _Editor(study, number).edits()


_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.ListComp)


class _Editor:
    def __init__(self, study: Study, number: int) -> None:
        self.number, self.unit, self.recording = number, study.units[number], study.recording
        self.seen = study.recording.seen
        definition = self.unit.definition
        body = definition.body if isinstance(definition.body, list) else [definition.body]
        self.nodes: list[Any] = [node for part in body for node in ast.walk(part)]
        self.parents: dict[Any, Any] = {
            child: node for node in ast.walk(definition) for child in ast.iter_child_nodes(node)
        }
        names = [node for node in self.nodes if isinstance(node, ast.Name)]
        self.reads = Counter(node.id for node in names if isinstance(node.ctx, ast.Load))
        # Each variable, with the first line on which it has a value, and every value that it had.
        self.variables: dict[str, tuple[int, list[Summary]]] = {}
        for place, _, made in self.recording.in_order:
            if place.unit == number and made.name:
                name, _, part = made.name.partition("[")
                summary = Summary(Kind.TUPLE) if part else made.summary
                self.variables.setdefault(name, (place.line, []))[1].append(summary)
        assigned = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        for node in names:  # those of comprehensions, and a script's inputs
            is_local = node.id in assigned or self.unit.is_script
            if is_local and node in self.seen and self.seen[node].kind is not Kind.CALLABLE:
                self.variables.setdefault(node.id, (node.lineno - 1, [self.seen[node]]))
        for name in assigned - self.variables.keys() - self.reads.keys() - {"_"}:
            self.variables[name] = (0, [])
        for node in self.nodes:  # self.lstm and the like
            if self._is_member(node) and node in self.seen:
                self.variables.setdefault(f"self.{node.attr}", (0, [self.seen[node]]))
                self.reads[f"self.{node.attr}"] += 1

    def edits(self) -> Iterator[Edit]:
        for node in self.nodes:
            if isinstance(node, ast.expr | ast.stmt) and self._has_run(node):
                yield from self._changes(node)
                if node in self.seen and isinstance(node, ast.expr):
                    yield from self._wrappings(node, self.seen[node])

    def _has_run(self, node: Any) -> bool:
        """Constants and some other nodes are not recorded, and go by what holds them."""
        runs = self.recording.runs
        while node not in runs and not isinstance(node, ast.stmt | ast.Lambda):
            node = self.parents[node]
        if isinstance(node, ast.Return | ast.Lambda):
            return any(place.unit == self.number for place in self.recording.made)
        return node in runs or any(part in runs for part in ast.walk(node))

    @staticmethod
    def _is_member(node: Any) -> bool:
        return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self"

    # Making edits

    def _replacing(
        self, what: Any, texts: Iterable[str], odds: Odds, shown: Span | None = None
    ) -> list[Edit]:
        span = what if isinstance(what, Span) else self.unit.span(what)
        old = self.unit.text[span.start : span.end]
        new = [text for text in dict.fromkeys(texts) if text != old]
        return [Edit(self.number, span, t, shown or span, odds, len(new)) for t in new]

    def _own_part(self, node: Any) -> Span:
        """Of a chain of methods, only the last call."""
        span = self.unit.span(node)
        method = node.func if isinstance(node, ast.Call) else node
        if isinstance(method, ast.Attribute) and self._is_data(method.value):
            return Span(self.unit.span(method).end - len(method.attr), span.end)
        return span

    def _is_data(self, node: Any) -> bool:
        return node in self.seen and self.seen[node].kind not in (Kind.OTHER, Kind.CALLABLE)

    def _context(self, node: Any) -> Span:
        """A lone token says little, so the operation that uses it is underlined."""
        parent = self.parents[node]
        if isinstance(parent, ast.Attribute):
            return self.unit.span(node)
        while isinstance(parent, ast.Slice | ast.UnaryOp):
            parent = self.parents[parent]
        if isinstance(parent, ast.expr | ast.keyword) and parent.lineno == parent.end_lineno:
            return self._own_part(parent)
        return self.unit.span(node)

    def _atom(self, node: Any) -> str:
        text = self.unit.quote(node)
        return text if isinstance(node, _ATOMS) else f"({text})"

    def _variables_at(self, node: Any, *kinds: Kind) -> list[str]:
        return [
            name
            for name, (line, values) in self.variables.items()
            if (
                line < node.lineno
                or isinstance(self.unit.definition, ast.Lambda)
                or line == 0
                or self._in_loop(node)
            )
            and (not kinds or any(value.kind in kinds for value in values))
        ]

    def _in_loop(self, node: Any) -> bool:
        return self.recording.runs[node] > 1

    def _sizes_at(self, node: Any) -> list[str]:
        tensors = self._variables_at(node, Kind.TENSOR)
        ranks = {name: max(len(v.shape or ()) for v in self.variables[name][1]) for name in tensors}
        sizes = [f"{name}.size({axis})" for name, rank in ranks.items() for axis in range(rank)]
        return [*(f"len({name})" for name in self._variables_at(node, Kind.LIST)), *sizes]

    # Changing what is there

    def _changes(self, node: Any) -> Iterator[Edit]:
        match node:
            case ast.Constant():
                yield from self._of_constant(node, node.value)
            case ast.UnaryOp():
                yield from self._of_sign(node)
            case ast.Name(ctx=ast.Load()):
                yield from self._of_variable(node, node.id)
                yield from self._of_function(node, node.id)
            case ast.Attribute(ctx=ast.Load()) if self._is_member(node):
                yield from self._of_variable(node, f"self.{node.attr}")
            case ast.Attribute(ctx=ast.Load()):
                yield from self._of_function(node, node.attr)
                if self._is_data(node) and self._is_data(node.value):
                    yield from self._dropping(node, node.value, Odds.UNCOMMON)
            case ast.Compare(comparators=[right]):
                yield from self._of_operator(node, node.left, right)
            case ast.BoolOp(values=[left, right, *_]) | ast.BinOp(left=left, right=right):
                yield from self._of_operator(node, left, right)
                for kept in (left, right):
                    yield from self._dropping(node, kept, Odds.UNCOMMON)
                yield from self._swapping([left, right], self.unit.span(node), Odds.UNCOMMON)
            case ast.IfExp():
                yield from self._swapping(
                    [node.body, node.orelse], self.unit.span(node), Odds.UNCOMMON
                )
            case ast.Tuple() | ast.List():
                yield from self._swapping(node.elts, self.unit.span(node), Odds.UNCOMMON)
            case ast.Subscript(ctx=ast.Load()):
                yield from self._dropping(node, node.value, Odds.UNCOMMON)
            case ast.Slice():
                yield from self._replacing(
                    node, vocabulary.SLICES, Odds.UNCOMMON, self._context(node)
                )
            case ast.Call():
                yield from self._of_call(node)
            case ast.stmt():
                yield from self._of_statement(node)

    def _of_constant(self, node: Any, value: Any) -> Iterator[Edit]:
        shown, is_negated = self._context(node), isinstance(self.parents[node], ast.UnaryOp)
        if isinstance(value, bool):
            yield from self._replacing(node, [str(not value)], Odds.COMMON, shown)
        elif isinstance(value, str) and not isinstance(self.parents[node], ast.Expr):
            own = [n.value for n in self.nodes if isinstance(n, ast.Constant)]
            words = [*vocabulary.WORDS, *(w for w in own if isinstance(w, str) and len(w) < 20)]
            yield from self._replacing(node, map(repr, words), Odds.UNCOMMON, shown)
        elif isinstance(value, int | float):
            yield from self._replacing(
                node, [f"({value + 1})", f"({value - 1})"], Odds.COMMON, shown
            )
            whole = self.parents[node] if is_negated else node
            yield from self._replacing(whole, vocabulary.NUMBERS, Odds.UNCOMMON, shown)
            yield from self._variables_for(whole, "", Kind.NUMBER, Odds.UNCOMMON)
            if isinstance(value, int):
                yield from self._replacing(whole, self._sizes_at(node), Odds.RARE, shown)

    def _of_sign(self, node: ast.UnaryOp) -> Iterator[Edit]:
        shown = self._context(node) if isinstance(node.operand, ast.Constant) else None
        yield from self._replacing(node, [self._atom(node.operand)], Odds.COMMON, shown)

    def _of_variable(self, node: Any, name: str) -> Iterator[Edit]:
        if node not in self.seen:  # it has no value, so any variable could have been meant
            yield from self._replacing(node, self._variables_at(node), Odds.COMMON)
        elif name in self.variables:
            kind = self.seen[node].kind
            yield from self._variables_for(node, name, kind, Odds.COMMON)
            if kind is Kind.NUMBER:
                others = ["0", "1", *self._sizes_at(node)]
                yield from self._replacing(node, others, Odds.RARE, self._context(node))

    def _variables_for(self, node: Any, name: str, kind: Kind, odds: Odds) -> Iterator[Edit]:
        shown, others = self._context(node), self._variables_at(node)
        forgotten = [other for other in others if not self.reads[other]]
        yield from self._replacing(node, forgotten, Odds.TELLING, shown)
        if name:
            # Nobody makes a variable in order to leave it unused.
            odds = Odds.RARE if self.reads[name] == 1 else odds
        else:
            others = self._variables_at(node, kind)
        yield from self._replacing(node, (o for o in others if o not in forgotten), odds, shown)

    def _of_function(self, node: Any, name: str) -> Iterator[Edit]:
        end, parent = self.unit.span(node).end, self.parents[node]
        is_called = isinstance(parent, ast.Call) and parent.func is node
        if name not in self.variables or isinstance(node, ast.Attribute):
            shown = self._own_part(parent if is_called else node)
            shown = (
                shown
                if "\n" not in self.unit.text[shown.start : shown.end]
                else Span(end - len(name), end)
            )
            others = (
                vocabulary.relatives_of(name)
                if is_called or isinstance(node, ast.Attribute)
                else []
            )
            yield from self._replacing(Span(end - len(name), end), others, Odds.COMMON, shown)

    def _of_operator(self, node: Any, left: Any, right: Any) -> Iterator[Edit]:
        start, end = self.unit.span(left).end, self.unit.span(right).start
        if word := re.search(r"not\s+in|is\s+not|[^\s()\\]+", self.unit.text[start:end]):
            span = Span(start + word.start(), start + word.end())
            others = vocabulary.relatives_of(word[0])
            yield from self._replacing(span, others, Odds.COMMON, self.unit.span(node))

    def _dropping(self, node: Any, kept: Any, odds: Odds) -> list[Edit]:
        return self._replacing(node, [self._atom(kept)], odds, self._own_part(node))

    def _swapping(self, parts: list[Any], shown: Span, odds: Odds) -> Iterator[Edit]:
        for one, other in pairwise(parts):
            first, second = self.unit.span(one), self.unit.span(other)
            between = self.unit.text[first.end : second.start]
            text = self.unit.quote(other) + between + self.unit.quote(one)
            yield from self._replacing(Span(first.start, second.end), [text], odds, shown)

    def _of_call(self, node: ast.Call) -> Iterator[Edit]:
        shown = self._own_part(node)
        yield from self._swapping(node.args, shown, Odds.COMMON)
        owner = getattr(node.func, "value", None)
        for kept in [owner] if self._is_data(owner) else node.args[:1]:
            yield from self._dropping(node, kept, Odds.UNCOMMON)
        callee = self.seen.get(node.func)
        parameters = _optional_parameters(callee.value) if callee else {}
        for given in (*node.keywords, *node.args[-1:]):
            span = self.unit.span(given)
            comma = re.match(r"\s*,", self.unit.text[span.end :])
            gone = Span(span.start, span.end + (comma.end() if comma else 0))
            yield from self._replacing(gone, [""], Odds.UNCOMMON, self._context(given))
        end = self.unit.span(node).end - 1
        opening = "" if re.search(r"[(,]\s*$", self.unit.text[:end]) else ", "
        for name in parameters.keys() - {keyword.arg for keyword in node.keywords}:
            for value, odds in self._values_for(node, name, parameters[name]):
                yield from self._replacing(
                    Span(end, end), [f"{opening}{name}={value}"], odds, shown
                )
        if not node.keywords and callee:
            values = vocabulary.LAST_ARGUMENTS
            yield from self._replacing(
                Span(end, end), (opening + v for v in values), Odds.RARE, shown
            )

    def _values_for(self, node: ast.Call, name: str, default: Any) -> Iterator[tuple[str, Odds]]:
        if isinstance(default, bool):
            yield str(not default), Odds.COMMON
        yield from ((value, Odds.COMMON) for value in vocabulary.KEYWORDS.get(name, ()))
        if name not in vocabulary.KEYWORDS and isinstance(default, int | float | None):
            if "mask" in name:
                values = self._variables_at(node, Kind.TENSOR)
            else:
                values = [] if isinstance(default, bool) else self._variables_at(node, Kind.NUMBER)
                values += self._sizes_at(node) if re.search("length|num_", name) else []
            is_forgotten = (value in self.variables and not self.reads[value] for value in values)
            for value, forgotten in zip(values, is_forgotten, strict=True):
                yield value, Odds.TELLING if forgotten else Odds.LEFT_OUT

    def _of_statement(self, node: Any) -> Iterator[Edit]:
        if isinstance(node, ast.AugAssign):
            yield from self._of_operator(node, node.target, node.value)
            target, operator = (
                self.unit.quote(node.target),
                ast.BinOp(node.target, node.op, node.value),
            )
            yield from self._replacing(node, [f"{target} = {ast.unparse(operator)}"], Odds.COMMON)
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            start, end = self.unit.span(node.targets[0]).end, self.unit.span(node.value).start
            sign = self.unit.text.index("=", start, end)
            shown = self.unit.span(node)
            if self._in_loop(node):
                yield from self._replacing(Span(sign, sign + 1), ["+=", "|="], Odds.COMMON, shown)
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            text, kept = self.unit.quote(call), [*call.args[:1], call]
            if self._is_data(call) and self.seen[call].kind is not Kind.NONE:  # it was thrown away
                names = (part.id for part in ast.walk(call) if isinstance(part, ast.Name))
                keeping = [f"{name} = {text}" for name in names if name in self.variables]
                yield from self._replacing(node, keeping, Odds.TELLING)
            yield from self._replacing(
                node, (f"return {self._atom(k)}" for k in kept), Odds.UNCOMMON
            )
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr):
            yield from self._replacing(node, ["pass"], Odds.RARE)

    # Adding what is missing

    def _wrappings(self, node: Any, summary: Summary) -> Iterator[Edit]:
        parent = self.parents[node]
        if isinstance(parent, ast.Expr) or getattr(parent, "attr", "") in vocabulary.PROPERTIES:
            return
        # A step left out of a chain leaves brackets behind it, or none were needed.
        span = self.unit.span(node)
        around = (
            self.unit.text[: span.start].rstrip()[-1:] + self.unit.text[span.end :].lstrip()[:1]
        )
        is_chained = isinstance(node, _ATOMS) or (
            around == "()" and not isinstance(parent, ast.Call)
        )
        for form, is_common in vocabulary.wrappers_of(summary):
            fits = is_chained or form.startswith("({} ")
            odds = Odds.RARE if not is_common else Odds.LEFT_OUT if fits else Odds.UNCOMMON
            # A mask that is the wrong way round can be turned where it is made or where it is used.
            odds = Odds.COMMON if form == "(~{})" and fits else odds
            yield Edit(self.number, span, form.format(self._atom(node)), span, odds, 8, form)


def _optional_parameters(function: Any) -> dict[str, Any]:
    """With their defaults. What is written in C has no signature, and gets the usual ones."""
    if isinstance(function, torch.nn.Module):
        function = function.forward
    if isinstance(function, type) and issubclass(function, torch.nn.RNNBase):
        function = torch.nn.RNNBase  # its subclasses take *args
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        documented = getattr(getattr(torch, getattr(function, "__name__", ""), None), "__doc__", "")
        own = function.__doc__ or ""
        return {
            k: v
            for k, v in vocabulary.USUAL.items()
            if re.search(rf"\b{k}\b", f"{own}{documented}")
        }
    optional = (p for p in parameters if p.default is not p.empty or p.name in vocabulary.USUAL)
    return {p.name: p.default for p in optional if p.name not in vocabulary.NEVER_AT_FAULT}
