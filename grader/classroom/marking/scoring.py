"""From a graded cell's outputs to its score, for `mindthepad grade` and plain nbgrader alike."""

import re
from typing import Any

from nbformat import NotebookNode, from_dict
from nbgrader.utils import determine_grade

from grader.errors import UserError
from grader.notebooks import Cell, checked_ids, joined, shows_pass

_WARNING = re.compile(r"^\S.*:\d+: \w*Warning: ")


def error_output(name: str, text: str) -> dict[str, Any]:
    return {"output_type": "error", "ename": name, "evalue": "", "traceback": text.splitlines()}


def settle(cell: Cell) -> None:
    """Make a test's outputs say what nbgrader must conclude from them.

    nbgrader takes silence for a pass, and anything on stderr for a failure. Here a check passes
    only by its verdict, and a warning fails nothing.
    """
    checks = checked_ids(cell)
    for output in cell["outputs"]:
        if output.get("name") == "stderr" and (checks or _WARNING.match(joined(output["text"]))):
            output["name"] = "stdout"
    errors = [output for output in cell["outputs"] if output["output_type"] == "error"]
    if not all(shows_pass(cell, name) for name in checks):
        errors = errors or [from_dict(error_output("CheckFailed", "The check gave no verdict."))]
        # nbgrader stops at the first decisive output, which a stray result must not be.
        kept = (out for out in cell["outputs"] if out["output_type"] in ("stream", "display_data"))
        cell["outputs"] = [*kept, *errors]


def score_of(cell: Cell) -> float | None:
    """By nbgrader's rules. None leaves the mark to a person."""
    node: NotebookNode = from_dict(cell)
    try:
        return determine_grade(node)[0]
    except ValueError as error:
        raise UserError(
            f"the test {node.metadata.nbgrader.grade_id} is at fault: {error}"
        ) from None
