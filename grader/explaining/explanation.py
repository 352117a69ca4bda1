"""What was found out about a run, as plain data that can leave a sandbox."""

from typing import Any, TypedDict


class Line(TypedDict):
    number: int  # as a traceback counts
    code: str
    made: str  # such as "(B=3, T=4) bool"
    note: str  # such as "row 1 depends on padding"
    underline: list[int]  # two columns, or none
    essential: bool  # kept when a long listing is cut down


class Block(TypedDict):
    """The lines of one function or script."""

    lines: list[Line]


class Operand(TypedDict):
    code: str
    axes: list[str]
    remark: str


class Drawn(TypedDict):
    title: str
    values: Any
    axes: list[str]
    real: Any  # (B, T) flags, or None
    marked: Any  # flags of the values' shape, or None
    note: str


class Explanation(TypedDict):
    blocks: list[Block]
    operands: list[Operand]  # of the operation that raised
    drawn: list[Drawn]
    conclusion: str
    line: int | None
    padding_reaches_result: bool
