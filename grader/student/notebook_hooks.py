"""What the course adds to a running notebook: a memory of script cells, and calm stubs."""

import re
import sys
from collections import deque
from collections.abc import Container
from types import TracebackType
from typing import Any

_recent_cells: deque[tuple[str | None, str]] = deque(maxlen=1000)
_GRADER_CALL = re.compile(r"\b(check|hint|solution|trace)\(")


def running_shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def script_marker(exercise_id: str) -> str:
    return f"# Script: {exercise_id}"


def install() -> None:
    shell = running_shell()
    if shell is None:
        return
    shell.events.register("pre_run_cell", _remember)
    if not shell.custom_exceptions:
        shell.set_custom_exc((NotImplementedError,), _show_stub)


def _remember(info: Any) -> None:
    _recent_cells.append((getattr(info, "cell_id", None), info.raw_cell))  # Colab has no ids


def script_source(exercise_id: str, given: Container[str]) -> str | None:
    """The answer cell as it last ran. If its first line is gone, the student's last to print."""
    marker = script_marker(exercise_id)
    places = {place for place, source in _recent_cells if place and marker in source}
    marked = [source for place, source in _recent_cells if place in places or marker in source]
    own = (source for _, source in _recent_cells if source.strip() not in given)
    printing = [source for source in own if "print" in source and not _GRADER_CALL.search(source)]
    return next(map(without_cell_magic, reversed(marked or printing)), None)


def without_cell_magic(source: str) -> str:
    """Without a first line such as `%%time`, which runs the rest as the notebook's own code."""
    return re.sub(r"\A(\s*(#.*\n)*)%%(time|capture|prun)\b.*", r"\1", source)


def _show_stub(
    shell: Any,
    kind: type[BaseException],
    error: BaseException,
    frames: TracebackType,
    tb_offset: int | None = None,
) -> None:
    """An unwritten answer is no crash, so it gets one line in place of a traceback."""
    if error.args or not any("# YOUR CODE HERE" in source for _, source in _recent_cells):
        shell.showtraceback((kind, error, frames), tb_offset=tb_offset)
    else:
        line = "Not written yet: replace `raise NotImplementedError()` with your code."
        shell._showtraceback(kind, error, [line])
