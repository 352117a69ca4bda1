"""Makes tensors, functions and classes again from what `packing` kept of them.

Students' folders refer to these functions by name, so keep their names and arguments.
"""

import __future__

import dataclasses
import io
import pickle
import textwrap
import types
from collections import namedtuple
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

# Inside the package, so that an error here is never quoted as the student's own line.
REBUILT = str(Path(__file__).with_name("<your instructor's code>"))
NAME = "_rebuilt_"  # not the function's own, which its body may use as a global


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, place: tuple[bool, str]) -> Path | str:
        """A file of the lesson's, which lies in the folder that the notebook runs in."""
        is_path, name = place
        return Path(name) if is_path else name


def unpacked(content: bytes) -> Any:
    with torch.inference_mode(False):
        return _Unpickler(io.BytesIO(content)).load()


def tensor(
    content: bytes, dtype: torch.dtype, shape: list[int], strides: list[int], requires_grad: bool
) -> torch.Tensor:
    made = torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
    if content:
        made.copy_(torch.frombuffer(bytearray(content), dtype=dtype).view(shape))
    return made.requires_grad_(requires_grad)


def function(
    source: str, owner: str, lazy: bool, names: dict[str, Any], cells: dict[str, types.CellType]
) -> types.FunctionType:
    """`owner` is the class around it, which shapes `__names`. `lazy` is about its annotations."""
    if owner:
        source = f"class ___{owner}:\n{textwrap.indent(source, ' ')}"
    source = f"def outer({', '.join(cells)}):\n{textwrap.indent(source, ' ')}"
    flags = __future__.annotations.compiler_flag * lazy
    code = compile(source, REBUILT, "exec", flags, dont_inherit=True)
    while code.co_name != NAME:
        (code,) = (inner for inner in code.co_consts if isinstance(inner, types.CodeType))
    return types.FunctionType(code, names, closure=tuple(cells[name] for name in code.co_freevars))


def fill_function(made: types.FunctionType, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    names, attributes = state
    made.__globals__.update(names)
    fill(made, attributes)
    made.__code__ = made.__code__.replace(co_name=made.__name__, co_qualname=made.__qualname__)


def fill(made: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(made, name, value)


def cell() -> types.CellType:
    return types.CellType()


def cached(wrapped: Any, options: dict[str, Any]) -> Any:
    return lru_cache(**options)(wrapped)


def read_only(content: dict[Any, Any]) -> types.MappingProxyType[Any, Any]:
    return types.MappingProxyType(content)


def kind(name: str, bases: tuple[type, ...], meta: type, early: dict[str, Any]) -> type:
    """`early` holds what cannot be added later, such as an Enum's members."""

    def add(body: dict[str, Any]) -> None:
        for key, value in early.items():
            body[key] = value

    return types.new_class(name, bases, {"metaclass": meta}, add)


def named_tuple(name: str, fields: tuple[str, ...], defaults: list[Any]) -> type:
    return namedtuple(name, fields, defaults=defaults)


def fill_class(made: type, state: tuple[dict[str, Any], dict[str, Any], dict[str, Any]]) -> None:
    """A dataclass has options, and fields with options of their own."""
    members, options, fields = state
    fill(made, members)
    for name, member in members.items():
        if hasattr(type(member), "__set_name__"):
            member.__set_name__(made, name)
    if options:
        made.__annotations__ = {name: hint for name, (hint, _) in fields.items()}
        fill(made, {name: dataclasses.field(**given) for name, (_, given) in fields.items()})
        dataclasses.dataclass(made, **options)
