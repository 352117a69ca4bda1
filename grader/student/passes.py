"""Remembers which answers have passed, beside the notebook, where no kernel or output can lose it.

An answer is known by its statements' digests. It is solved while the saved notebook holds them.
"""

import ast
import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from grader.base.cell_code import Statement, bound_names, is_still_stub, statements, used_names
from grader.base.files import write_whole
from grader.base.notebooks import Cell, checked_ids, is_answer, shows_pass
from grader.student.kernel import script_marker

RECORD = ".passes.json"
_FORMAT = 1
_DONE = "✓•"  # passed, or answered with its verdict held back
_MOST_KEPT = 20  # for one exercise

Fingerprint = list[str]
Record = dict[str, list[Fingerprint]]


def read_record(folder: Path) -> Record:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        passes = json.loads((folder / RECORD).read_bytes())["passes"]
        return {name: [list(map(str, one)) for one in found] for name, found in passes.items()}
    return {}


def add_to_record(folder: Path, passes: dict[str, Fingerprint]) -> None:
    record = read_record(folder)
    new = {name: one for name, one in passes.items() if one and one not in record.get(name, [])}
    for name, one in new.items():
        record[name] = [*record.get(name, []), one][-_MOST_KEPT:]
    if new:
        with suppress(OSError):  # a folder that cannot be written to still shows its ticks
            write_whole(folder / RECORD, json.dumps({"format": _FORMAT, "passes": record}))


def fingerprint(exercise_id: str, check: str, cells: list[str], starter: list[Cell]) -> Fingerprint:
    """Of the answer that the check names, and its helpers, as these cells last define them."""
    if scripts := [source for source in cells if script_marker(exercise_id) in source]:
        return [_digest(scripts[-1])]
    given = _digests_in(cell["source"] for cell in starter if not is_answer(cell))
    latest = {name: found for cell in cells for found in statements(cell) for name in found.binds}
    wanted, parts = list(used_names(check) & _names_asked(exercise_id, starter, check)), set()
    while wanted:
        if (found := latest.pop(wanted.pop(), None)) and not found.is_import:
            parts.add(_digest(found.text))
            wanted += [name for name in found.uses if _is_definition(latest.get(name))]
    return sorted(parts - given)


def _names_asked(exercise_id: str, starter: list[Cell], check: str) -> frozenset[str]:
    """A cell of the student's may check several things at once."""
    stubs = (cell["source"] for cell in starter if cell.get("id") == f"{exercise_id}-answer")
    asked = frozenset().union(*map(bound_names, stubs)) & used_names(check)
    return asked or used_names(check)


def _is_definition(statement: Statement | None) -> bool:
    return statement is not None and statement.text.startswith(("def ", "class ", "@"))


def _digest(code: str) -> str:
    """Comments and layout make no difference."""
    with suppress(SyntaxError, ValueError):
        code = ast.unparse(ast.parse("\n".join(found.text for found in statements(code))))
    return hashlib.sha256(code.encode(errors="replace")).hexdigest()[:12]


def _digests_in(sources: Iterable[str]) -> set[str]:
    return {_digest(found.text) for source in sources for found in statements(source)}


def _code_of(cells: list[Cell]) -> list[str]:
    return [cell["source"] for cell in cells if cell["cell_type"] == "code"]


def ticks_in(cells: list[Cell], starter: list[Cell]) -> dict[str, Fingerprint]:
    """The passes that saved outputs show, as in a notebook that was solved somewhere else."""
    stubs = {cell.get("id"): cell["source"] for cell in starter if is_answer(cell)}
    written = [c for c in cells if not is_still_stub(c["source"], stubs.get(c.get("id"), "?"))]
    checks = [(name, cell["source"]) for cell in starter for name in checked_ids(cell)]
    ticked = [
        (name, check) for name, check in checks if any(shows_pass(c, name, _DONE) for c in cells)
    ]
    return {name: fingerprint(name, check, _code_of(written), starter) for name, check in ticked}


def solved_in(cells: list[Cell], starter: list[Cell], record: Record) -> set[str]:
    """A tick counts only for an exercise of which there is no record."""
    code = _code_of(cells)
    ticked = {
        name for name, found in ticks_in(cells, starter).items() if found and name not in record
    }
    if not record:
        return ticked
    present = _digests_in(code) | {_digest(source) for source in code if "# Script: " in source}
    return ticked | {name for name, found in record.items() if any(map(present.issuperset, found))}
