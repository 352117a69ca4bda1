"""Which of a notebook's cells are still as the lesson gave them."""

import json
from functools import cache
from pathlib import Path

from grader.base.notebooks import Cell, Notebook, cell_digest, stamp_of

Digests = dict[str, str]  # by cell id; several are parted by spaces


def digests_as_given(notebook: Notebook, lesson: str) -> Digests:
    """The first release's notebooks do not carry these, so the package does."""
    own = stamp_of(notebook).get("cells")
    return own if isinstance(own, dict) else _format_1().get(lesson, {})


def is_as_given(cell: Cell, digests: Digests, name: str) -> bool:
    return cell_digest(cell) in str(digests.get(name, "")).split()


@cache
def _format_1() -> dict[str, Digests]:
    found: dict[str, Digests] = json.loads(
        Path(__file__).with_name("format_1_cells.json").read_bytes()
    )
    return found
