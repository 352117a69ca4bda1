"""Slips of the hand in an answer's source, made with no knowledge of how the checker searches."""

import ast
import re
from dataclasses import dataclass

CONFUSED = """
    sum mean|max min|amax amin|amax argmax|amax max|argmax argmin|softmax log_softmax|any all
    squeeze unsqueeze|cat stack|zeros ones|zeros_like ones_like|new_zeros new_ones|triu tril
    sort argsort|view expand|repeat repeat_interleave|transpose reshape|permute reshape|exp log
    cumsum sum|float long|bool long|append extend|ceil floor|masked_fill masked_fill_
    values indices|size numel|tanh relu|sorted list|keys values|flip roll
"""
RELATIVES = [set(group.split()) for group in re.split(r"[|\n]", CONFUSED) if group.strip()]
OPERATORS = {
    "<": ("<=", ">", ">="),
    "<=": ("<", ">="),
    ">": (">=", "<"),
    ">=": (">", "<", "<="),
    "==": ("!=",),
    "!=": ("==",),
    "+": ("-", "*"),
    "-": ("+",),
    "*": ("+", "/"),
    "/": ("*", "//"),
    "//": ("/", "%"),
    "%": ("//",),
    "@": ("*",),
    "&": ("|",),
    "|": ("&",),
    "and": ("or",),
    "or": ("and",),
    "+=": ("-=", "="),
    "|=": ("&=", "="),
}
# Without these an answer differs only on a GPU.
ABOUT_DEVICES = re.compile(r"\bdevice\b|\.cpu\(\)")


@dataclass(frozen=True)
class Slip:
    kind: str
    source: str
    lines: frozenset[int]  # in the new source, those of the expression that was changed
    label: str  # the line as it now reads


class _Source:
    def __init__(self, text):
        self.data = text.encode()
        self.starts = [0, 0]
        for line in self.data.splitlines(True):
            self.starts.append(self.starts[-1] + len(line))

    def start(self, node):
        return self.starts[node.lineno] + node.col_offset

    def end(self, node):
        return self.starts[node.end_lineno] + node.end_col_offset

    def span(self, node):
        return self.start(node), self.end(node)

    def text(self, start, end):
        return self.data[start:end].decode()

    def of(self, node):
        return self.text(*self.span(node))

    def line_at(self, offset):
        return self.data.count(b"\n", 0, offset) + 1


def one_token_slips(text):
    source, found = _Source(text), {}
    for node, names in _nodes(ast.parse(text)):
        for kind, start, end, new in _changes(source, node, names):
            old = source.text(start, end)
            # Line numbers stay as they were.
            new += "\\\n" * (old.count("\n") - new.count("\n"))
            changed = source.text(0, start) + new + source.text(end, None)
            if changed != text and not ABOUT_DEVICES.search(old) and _compiles(changed):
                first, last = source.line_at(start), source.line_at(end)
                label = changed.splitlines()[first - 1].partition("  #")[0].strip(" \\")
                if kind == "dropped keyword":
                    label = f"{source.of(node.func)} without {old.strip().rstrip(',')}"
                    first, last = node.lineno, node.end_lineno
                found[changed] = Slip(kind, changed, frozenset(range(first, last + 1)), label)
    return list(found.values())


def missing_lines(text):
    """A pointer is right if it is on a line that reads what the lost one set, or is beside it."""
    tree, lines = ast.parse(text), text.splitlines()
    statements = [
        n for n, _ in _nodes(tree) if isinstance(n, ast.Assign | ast.AugAssign | ast.Expr)
    ]
    for node in statements:
        kept = [*lines[: node.lineno - 1], *[""] * (node.end_lineno - node.lineno + 1)]
        changed = "\n".join([*kept, *lines[node.end_lineno :]])
        if _compiles(changed):
            lost = ast.unparse(getattr(node, "targets", [getattr(node, "target", node)])[0])
            names = set(re.findall(r"\w+", lost.partition("(")[0].removeprefix("self."))[:2])
            readers = [
                n for n, line in enumerate(lines, 1) if names & set(re.findall(r"\w+", line))
            ]
            near = {node.lineno - 1, node.end_lineno + 1, *readers}
            yield Slip("missing line", changed, frozenset(near), ast.unparse(node))


def two_slips(text, rng, count):
    for first in rng.sample(singles := one_token_slips(text), min(count, len(singles))):
        if others := [s for s in one_token_slips(first.source) if not s.lines & first.lines]:
            second = rng.choice(others)
            label = f"{first.label}; {second.label}"
            yield Slip("two faults", second.source, first.lines | second.lines, label)


def _compiles(text):
    try:
        compile(text, "<slip>", "exec")
    except SyntaxError:
        return False
    return True


def _nodes(tree):
    """Each node that runs, with the variables that are set before it."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    for scope in functions or [tree]:
        set_at = [(0, n.arg) for n in ast.walk(scope) if isinstance(n, ast.arg)]
        for statement in scope.body:
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    set_at.append((node.lineno, node.id))
        for statement in scope.body[ast.get_docstring(scope) is not None :]:
            waiting = [statement]
            while waiting:
                node = waiting.pop()
                if getattr(node, "arg", "") == "device" or getattr(node, "attr", "") == "device":
                    continue
                waiting += ast.iter_child_nodes(node)
                if hasattr(node, "lineno"):
                    before = {name for line, name in set_at if line < node.lineno}
                    yield node, sorted(before - {"self", "_", "device"})


def _changes(source, node, names):
    start, end = source.span(node)

    def operator(left, right):
        gap = source.text(source.end(left), source.start(right))
        if word := re.search(r"[^\s()]+", gap):
            at = source.end(left) + word.start()
            for other in OPERATORS.get(word[0], ()):
                yield "operator", at, at + len(word[0]), other

    def relatives(name, at):
        for other in sorted({o for group in RELATIVES if name in group for o in group} - {name}):
            yield "function", at - len(name), at, other

    match node:
        case ast.Constant(bool()):
            yield "constant", start, end, str(not node.value)
        case ast.Constant(int() | float()):
            for other in (node.value + 1, node.value - 1):
                yield "constant", start, end, str(other)
        case ast.Name(ctx=ast.Load()):
            yield from relatives(node.id, end)
            if node.id in names:
                yield from (("name", start, end, other) for other in names)
        case ast.Attribute():
            yield from relatives(node.attr, end)
            if node.attr in ("T", "values", "data"):
                yield "dropped call", end - len(node.attr) - 1, end, ""
        case ast.UnaryOp():
            yield "dropped sign", start, start + (4 if isinstance(node.op, ast.Not) else 1), ""
        case ast.Compare(comparators=[right]):
            yield from operator(node.left, right)
        case ast.BoolOp():
            yield from operator(*node.values[:2])
        case ast.AugAssign():
            yield from operator(node.target, node.value)
        case ast.BinOp():
            yield from operator(node.left, node.right)
            if isinstance(node.right, ast.Constant):
                yield (
                    "dropped term",
                    start,
                    end,
                    re.sub(r" ?[-+*/%]+ ?[\w.]+$", "", source.of(node)),
                )
        case ast.Subscript(ctx=ast.Load()) if "None" in source.of(node.slice):
            yield "dropped call", source.data.rindex(b"[", 0, source.start(node.slice)), end, ""
        case ast.Call():
            yield from _changes_of_call(source, node, names)


def _changes_of_call(source, node, names):
    if isinstance(node.func, ast.Attribute):
        owner = source.of(node.func.value)
        if not re.fullmatch(r"(torch|nn|F|math|random|self)(\.\w+)*|super\(\)", owner):
            dot = source.data.rindex(b".", 0, source.end(node.func))
            given = [*node.args, *(keyword.value for keyword in node.keywords)]
            is_short = len(given) <= 2 and all(re.fullmatch(r"-?\d", source.of(g)) for g in given)
            yield "dropped call" if is_short else "missing step", dot, source.end(node), ""
    if len(node.args) > 1:
        one, other = node.args[:2]
        gap = source.text(source.end(one), source.start(other))
        swapped = source.of(other) + gap + source.of(one)
        yield "swapped arguments", source.start(one), source.end(other), swapped
    for keyword in node.keywords:
        start, end = source.span(keyword)
        comma = re.match(r",\s*", source.text(end, None))
        yield "dropped keyword", start, end + (comma.end() if comma else 0), ""
