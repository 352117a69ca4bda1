"""Each solved lesson in a new kernel: its time, and what its training reaches on held-out data.

Name lessons to run only those, as in `python -m benchmarks.lessons 08 09 10 11`.
"""

import ast
import sys
import time
from typing import Any

import nbformat
from nbclient import NotebookClient

from benchmarks.harness import headings, row
from grader.base.course import SOLUTIONS, find_lesson, lessons_in, notebook_in

_RESULTS = "print({name: float(value) for name, value in globals().get('results', {}).items()})"
_REPEATS = 3
_LONG_SECONDS = 15


def run(cells: list[Any], lesson: str) -> tuple[float, dict[str, float]]:
    notebook = nbformat.v4.new_notebook(cells=[*cells, nbformat.v4.new_code_cell(_RESULTS)])
    place = {"metadata": {"path": str(SOLUTIONS / lesson)}}
    start = time.perf_counter()
    NotebookClient(notebook, timeout=None, force_raise_errors=True, resources=place).execute()
    return time.perf_counter() - start, ast.literal_eval(notebook.cells[-1].outputs[0].text)


def fastest(cells: list[Any], lesson: str) -> tuple[float, dict[str, float]]:
    runs = [run(cells, lesson)]
    while len(runs) < _REPEATS and runs[0][0] < _LONG_SECONDS:
        runs.append(run(cells, lesson))
    return min(runs, key=lambda timed: timed[0])


def main() -> None:
    known = lessons_in(SOLUTIONS)
    imports = nbformat.v4.new_code_cell("import torch\nimport matplotlib.pyplot")
    baseline, _ = fastest([imports], known[0])
    headings("notebook", "seconds", "times the first", "results")
    row("only imports torch and pyplot", baseline, 1.0, "")
    for lesson in [find_lesson(name, known) for name in sys.argv[1:]] or known:
        seconds, results = fastest(nbformat.read(notebook_in(SOLUTIONS, lesson), 4).cells, lesson)
        listed = "; ".join(f"{name} {value:.4g}" for name, value in results.items())
        row(lesson, seconds, seconds / baseline, listed)


if __name__ == "__main__":
    main()
