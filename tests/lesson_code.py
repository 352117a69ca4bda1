"""Takes stubs and solutions out of the built notebooks, without starting a kernel."""

import ast
import contextlib
import io
import linecache
import os
import zlib
from functools import cache
from itertools import takewhile
from pathlib import Path
from unittest import mock

from grader.base.course import SOLUTIONS, STARTERS, notebook_in
from grader.base.notebooks import is_test, read_notebook, tags
from grader.checking.exercise import Exercise
from grader.checking.isolation import isolated
from grader.checking.judge import judge
from grader.checking.observe import Record, observe
from grader.checking.scripts import ScriptAnswer
from grader.exercises import find_task


@cache
def cells_of(folder, lesson):
    return {cell["id"]: cell for cell in read_notebook(notebook_in(folder, lesson))["cells"]}


def run_cell(source, namespace):
    """As a kernel does, which keeps the source."""
    name = f"<cell {zlib.crc32(source.encode())}>"
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    exec(compile(source, name, "exec"), namespace)


@cache
def starter_namespace(lesson):
    """The names after running the starter: every answer in it is still a stub."""
    namespace = {"__name__": "__main__"}
    grading = mock.patch.dict(os.environ, NBGRADER_EXECUTION="validate")
    with grading, isolated(), contextlib.redirect_stdout(io.StringIO()):
        for cell in cells_of(STARTERS, lesson).values():
            if cell["cell_type"] == "code" and not is_test(cell):
                allowed = [NotImplementedError] if "raises-exception" in tags(cell) else []
                with contextlib.suppress(*allowed):
                    run_cell(cell["source"], namespace)
    return namespace


def answer_in(folder, lesson, task):
    """That notebook's answer, among stubs for all the others, so that it must stand alone."""
    return answer_from(cells_of(folder, lesson)[f"{task.id}-answer"]["source"], lesson, task)


def answer_from(source, lesson, task, *, after_solving=False):
    """As if this source were the answer's cell, and perhaps those above it were solved."""
    cells, namespace = cells_of(STARTERS, lesson), dict(starter_namespace(lesson))
    above = takewhile(lambda name: name != f"{task.id}-answer", cells) if after_solving else ()
    for name in (name for name in above if name.endswith("-answer")):
        if "# Script" not in (solution := cells_of(SOLUTIONS, lesson)[name]["source"]):
            run_cell(solution, namespace)
    if isinstance(task, Exercise) and task.script:
        return ScriptAnswer(source, namespace)
    run_cell(source, namespace)
    call = ast.parse(cells[f"{task.id}-check"]["source"]).body[-1].value
    assert call.args[0].value == task.id
    return eval(ast.unparse(call.args[1]), namespace)


def solution_of(lesson, task):
    return answer_in(SOLUTIONS, lesson, task)


def stub_of(lesson, task):
    return answer_in(STARTERS, lesson, task)


def verdict_on(task, answer, seed=0):
    """Judged as in class grading, with the record sent through JSON."""
    task = find_task(task, Path.cwd()) if isinstance(task, str) else task
    record = Record.from_json(observe(task, answer, seed).to_json())
    return judge(task, record, seed)
