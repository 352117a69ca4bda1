"""Keeps an object of the grader's in a fork of the server, which has imported torch already.

Both ends are trusted, so they speak in pickles. No student's process ever holds either end.
"""

from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from grader.base.errors import UserError


def build(name: str, arguments: tuple[Any, ...]) -> Any:
    """`name` is a class, as module:Class."""
    module, _, kind = name.partition(":")
    return getattr(import_module(module), kind)(*arguments)


def serve_object(line: Connection) -> None:
    target = None
    with suppress(EOFError, ConnectionError):
        while True:
            name, arguments = line.recv()
            try:
                if target is None:
                    target, answer = build(name, arguments), None
                else:
                    answer = getattr(target, name)(*arguments)
            except Exception as error:
                answer = error if type(error) is UserError else RuntimeError(repr(error))
            line.send(answer)


class Proxy:
    """Its methods are those of the object at the other end. For one thread at a time."""

    def __init__(self, line: Connection, name: str, arguments: tuple[Any, ...]) -> None:
        self._line = line
        self._call(name, *arguments)

    def __getattr__(self, name: str) -> Any:
        return lambda *arguments: self._call(name, *arguments)

    def _call(self, name: str, *arguments: Any) -> Any:
        try:
            self._line.send((name, arguments))
            answer = self._line.recv()
        except (EOFError, ConnectionError):
            raise UserError("the process that judges answers has stopped") from None
        if isinstance(answer, Exception):
            raise answer
        return answer
