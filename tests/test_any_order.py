"""In a new kernel, and in any order, a starter's cell works or says what to do."""

import json
import os
import subprocess
import sys

import pytest

from grader.base.course import STARTERS, lessons_in, notebook_in

ORDERS = int(os.environ.get("MINDTHEPAD_ORDERS", "0"))
ADVICE = ("It is set by", "Run All Above", "Not written yet", "has not passed yet", "Run the")

# One process stands for many kernels, since each real one would import torch again.
TRIAL = """
import json, os, random, sys
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
shell, shown, errors = InteractiveShell.instance(), [], []
shell._showtraceback = lambda kind, error, lines: shown.append("\\n".join(lines))
from grader.student import kernel

for path, orders in json.loads(sys.argv[1]).items():
    os.chdir(os.path.dirname(path))
    cells = [c for c in json.load(open(path, "rb"))["cells"] if c["cell_type"] == "code"]
    shuffled = [random.Random(seed).sample(cells, len(cells)) for seed in range(orders)]
    for order in (*([cell] for cell in cells), *([cells[0], *order] for order in shuffled)):
        shell.user_ns.clear()
        shell.init_user_ns()
        kernel._recent_cells.clear()
        for cell in order:
            with capture_output():
                if not shell.run_cell("".join(cell["source"])).success:
                    errors.append((path, cell["id"], shown.pop()))
print(json.dumps(errors))
"""


def test_no_cell_ends_in_an_error_without_advice(tmp_path):
    orders = {}
    for lesson in lessons_in(STARTERS):
        path = notebook_in(tmp_path, lesson)
        path.parent.mkdir()
        path.write_bytes(notebook_in(STARTERS, lesson).read_bytes())
        orders[str(path)] = ORDERS or 2 * (lesson < "07")  # later ones train
    command = [sys.executable, "-c", TRIAL, json.dumps(orders)]
    errors = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert len(errors) > 500
    bare = [error for error in errors if not any(words in error[2] for words in ADVICE)]
    if bare or any("Traceback" in text for *_, text in errors):
        pytest.fail("\n\n".join(map(" ".join, bare[:5])))
