"""Plain-script answers, which are run again on other inputs."""

import linecache
import zlib
from functools import cached_property
from types import CodeType
from typing import Any


class ScriptAnswer:
    """A cell's source, callable like a function whose arguments are the cell's input variables."""

    def __init__(self, source: str, namespace: dict[str, Any]) -> None:
        self.source = source
        self.__globals__ = namespace

    @cached_property
    def __code__(self) -> CodeType:
        name = f"<script {zlib.crc32(self.source.encode())}>"
        linecache.cache[name] = (len(self.source), None, self.source.splitlines(True), name)
        return compile(self.source, name, "exec")

    def __call__(self, **inputs: Any) -> None:
        exec(self.__code__, {**self.__globals__, **inputs})
