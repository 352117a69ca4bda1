"""Plain-script answers, which are run again on other inputs."""

import linecache
from collections.abc import Mapping
from functools import cached_property
from types import CodeType
from typing import Any


class ScriptAnswer:
    """A cell's source, callable like a function whose arguments are the cell's input variables."""

    def __init__(self, source: str, namespace: Mapping[str, Any]) -> None:
        self.source = source
        self.namespace = namespace

    @cached_property
    def _code(self) -> CodeType:
        name = "<your script>"
        linecache.cache[name] = (len(self.source), None, self.source.splitlines(True), name)
        return compile(self.source, name, "exec")

    def __call__(self, **inputs: Any) -> None:
        exec(self._code, {**self.namespace, **inputs})
