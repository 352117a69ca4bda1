"""Wrong implementations, written as the way in which they differ from a right one."""

import ast
import inspect
import linecache
import re
from dataclasses import dataclass
from functools import cache
from typing import Any


@dataclass(frozen=True)
class Altered:
    """It is built only when a failure has to be named."""

    right: Any
    changes: tuple[str, ...]

    def build(self) -> Any:
        members = [self.right] if inspect.isroutine(self.right) else vars(self.right).values()
        function = next(inspect.unwrap(member) for member in members if inspect.isfunction(member))
        name, file = self.right.__name__, function.__code__.co_filename
        linecache.checkcache(file)
        source = _definitions(file, "".join(linecache.getlines(file))).get(name)
        if source is None:
            raise ValueError(f"`altered` needs a def or a class at the top of a file, not {name}.")
        for old, new in zip(self.changes[::2], self.changes[1::2], strict=True):
            pattern = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", old)))
            source, count = re.subn(pattern, new.replace("\\", r"\\"), source)
            if count != 1:
                raise ValueError(f"{old!r} must occur once in {name}, and occurs {count} times.")
        names = dict(function.__globals__)
        exec(compile(source, file, "exec"), names)
        return names[name]


def altered(right: Any, old: str, new: str, *more: str) -> Altered:
    """That function or class, with `old` replaced by `new` in its source, and so on in pairs."""
    return Altered(right, (old, new, *more))


@cache
def _definitions(file: str, source: str) -> dict[str, str]:
    lines, found = source.splitlines(True), {}
    for node in ast.parse(source, file).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            first = min(part.lineno for part in (node, *node.decorator_list))
            found[node.name] = "".join(lines[first - 1 : node.end_lineno])
    return found
