"""Runs a solution notebook, and keeps only the output that a second run would repeat."""

import json
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from grader.base.errors import UserError
from grader.base.notebooks import Notebook, joined

_CELL_SECONDS = 1800


def execute(notebook: Notebook, folder: Path) -> Notebook:
    client = NotebookClient(
        nbformat.from_dict(notebook),
        timeout=_CELL_SECONDS,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        force_raise_errors=True,
        resources={"metadata": {"path": str(folder)}},
    )
    try:
        executed: Notebook = json.loads(json.dumps(client.execute()))
    except CellExecutionError as error:
        raise UserError(f"{folder.name} does not run:\n{error}") from None
    for cell in executed["cells"]:
        for output in cell.get("outputs", ()):
            if output.get("name") == "stderr":
                problem = joined(output["text"])
                raise UserError(f"{folder.name}: {cell['id']} writes to stderr:\n{problem}")
    return {**executed, "metadata": dict(notebook["metadata"])}
