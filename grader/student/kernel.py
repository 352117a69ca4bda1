"""What the course adds to a running notebook: a memory of its cells, and plain words for errors."""

import os
import re
import sys
from collections import deque
from collections.abc import Container
from copy import deepcopy
from typing import Any

from grader.base.cell_code import bound_names, used_names, without_cell_magic

_recent_cells: deque[tuple[str | None, str]] = deque(maxlen=1000)
_names_before: dict[str, Any] = {}
_GRADER_CALL = re.compile(r"\b(check|hint|solution|trace)\(")


def running_shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def being_graded() -> bool:
    return "NBGRADER_EXECUTION" in os.environ


def script_marker(exercise_id: str) -> str:
    return f"# Script: {exercise_id}"


def install() -> None:
    shell = running_shell()
    if shell is None or _before_cell in shell.events.callbacks["pre_run_cell"]:
        return
    shell.events.register("pre_run_cell", _before_cell)
    shell.events.register("post_run_cell", _after_cell)
    usual = shell.showtraceback

    def show(exc_tuple: Any = None, *more: Any, **options: Any) -> None:
        from grader.student.advice import advice_on

        error = (exc_tuple or sys.exc_info())[1]
        advice = advice_on(error, cells_run()) if error else None
        if error is None or advice is None:
            usual(exc_tuple, *more, **options)
        else:
            shell._showtraceback(type(error), error, advice)

    shell.showtraceback = show


def cells_run() -> list[str]:
    """Oldest first. The last is running."""
    return [source for _, source in _recent_cells]


def _before_cell(info: Any) -> None:
    _recent_cells.append((getattr(info, "cell_id", None), info.raw_cell))  # Colab has no ids
    if being_graded():
        return
    names = running_shell().user_ns
    _names_before.update(names)
    for name in _lent_to_script(info.raw_cell):
        names[name] = deepcopy(names[name])


def _lent_to_script(source: str) -> list[str]:
    """A script gets copies of the lists that it reads, or one run in place would spoil the next."""
    read = used_names(source) - bound_names(source) if script_marker("") in source else ()
    return [name for name in read if isinstance(_names_before.get(name), list)]


def _after_cell(result: Any) -> None:
    shell, error = running_shell(), getattr(result, "error_in_exec", None)
    if hasattr(error, "training_stopped_at") and _names_before:
        # The cell has most likely put a new, half-trained model in the place of a good one.
        for name in [name for name in shell.user_ns if not name.startswith("_")]:
            del shell.user_ns[name]
        shell.user_ns.update(item for item in _names_before.items() if item[0][:1] != "_")
    for name in _lent_to_script(_recent_cells[-1][1] if _recent_cells else ""):
        shell.user_ns[name] = _names_before[name]
    _names_before.clear()
    if isinstance(error, KeyboardInterrupt):
        _stop_run_all(getattr(shell, "kernel", None))


def _stop_run_all(kernel: Any) -> None:
    """A tag lets Run All go on past an unsolved exercise, and so past an interrupt too."""
    if abort := getattr(kernel, "_abort_queues", None):
        subshell = kernel.get_parent("shell").get("header", {}).get("subshell_id")
        abort(*[subshell] if subshell else [])


def script_source(exercise_id: str, given: Container[str]) -> str | None:
    """The answer cell as it last ran. If its first line is gone, the student's last to print."""
    marker = script_marker(exercise_id)
    places = {place for place, source in _recent_cells if place and marker in source}
    marked = [source for place, source in _recent_cells if place in places or marker in source]
    own = (source for _, source in _recent_cells if source.strip() not in given)
    printing = [source for source in own if "print" in source and not _GRADER_CALL.search(source)]
    return next(map(without_cell_magic, reversed(marked or printing)), None)
