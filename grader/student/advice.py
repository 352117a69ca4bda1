"""Says what to do about an error in a lesson's notebook, in place of a traceback."""

import re
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from grader.base.cell_code import bound_names
from grader.base.course import STARTERS, lessons_in, notebook_in
from grader.base.errors import UserError
from grader.base.notebooks import Notebook, is_answer, read_notebook, stamp_of
from grader.base.ownership import is_own
from grader.student.kernel import being_graded
from grader.student.versions import digests_as_given, is_as_given

RUN_ABOVE = 'choose "Run All Above Selected Cell" in the Run menu, and then run this cell again.'
_MOST_FRAMES = 4


class _Code(NamedTuple):
    source: str
    section: str
    is_given: bool


def advice_on(error: BaseException, cells_run: list[str]) -> list[str] | None:
    """The lines to show, or None to leave the error to IPython."""
    if isinstance(error, NotImplementedError) and not error.args:
        if any("# YOUR CODE HERE" in source for source in cells_run):
            return ["Not written yet: replace `raise NotImplementedError()` with your code."]
        return None
    if being_graded() or not cells_run or hasattr(error, "_render_traceback_"):
        return None
    if not (lesson := _lesson_code(cells_run)):
        return None
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_own(f.filename)]
    given = [code.source for code in lesson if code.is_given]
    own = [f for f in frames if f.line and not any(f.line in source for source in given)]
    places = [f"  {_where(frame)}: {frame.line}" for frame in (own or frames)[-_MOST_FRAMES:]]
    said = "".join(traceback.format_exception_only(error)).strip()
    stopped = _about_training(error)

    if isinstance(error, KeyboardInterrupt):
        if stopped:
            return stopped
        ending = "If that is a loop, does it ever end? " if own else ""
        heading = "Interrupted. Your code was here:" if own else "Interrupted here:"
        return [heading, *places, f"{ending}Nothing after this cell was run."]
    if isinstance(error, NameError) and (missing := _about_name(error, lesson, cells_run[-1])):
        return [*missing, *stopped]
    if cells_run[-1].strip() not in given:
        return None
    if own:
        step = "Run the check of that exercise, which shows what each of your lines makes."
        return ["Your code raised an error.", *places, said, step, *stopped]
    why = "This is one of the lesson's cells, and it works when those above it have run in order."
    return [*places, said, *stopped, f"{why} To run them, {RUN_ABOVE}"]


def _where(frame: traceback.FrameSummary) -> str:
    inside = "" if frame.name.startswith("<") else f" in {frame.name}"
    return f"line {frame.lineno}{inside}"


def _about_training(error: BaseException) -> list[str]:
    if not (place := getattr(error, "training_stopped_at", None)):
        return []
    return [
        f"Training stopped at {place}, and nothing that this cell made was kept. "
        "A model that had finished training before is as it was. Run the cell again to train."
    ]


def _about_name(error: NameError, lesson: list[_Code], running: str) -> list[str]:
    """Names the cell that sets it: the last one above, or else the first."""
    here = next((n for n, code in enumerate(lesson) if code.source == running.strip()), len(lesson))
    setting = [n for n, code in enumerate(lesson) if error.name in bound_names(code.source)]
    if not (
        setting := [n for n in setting if n < here][-1:] or [n for n in setting if n > here][:1]
    ):
        return []
    code = lesson[setting[0]]
    first = next(line for line in code.source.splitlines() if line.strip())
    cell = f"the cell that begins `{first[:70]}`" + f', under "{code.section}"' * bool(code.section)
    lines = [f"`{error.name}` has no value in this kernel. It is set by {cell}."]
    if setting[0] > here:
        return [*lines, "That cell is further down. Run it first."]
    if "grader.ready(" in code.source:
        return [*lines, "Run that cell to its end. If it says that it is skipped, it says why."]
    return [*lines, f"A new kernel starts empty. To catch up, {RUN_ABOVE}"]


def _lesson_code(cells_run: list[str]) -> list[_Code]:
    """Of the notebook in this folder, or else of the lesson whose cells have been run."""
    folder, ran = Path.cwd(), {source.strip() for source in cells_run}
    with suppress(UserError):
        if stamp_of(saved := read_notebook(notebook_in(folder.parent, folder.name))):
            return _code_in(saved, folder.name)
    lessons = (_code_in(read_notebook(notebook_in(STARTERS, n)), n) for n in lessons_in(STARTERS))
    likeness = [(sum(code.source in ran for code in lesson), lesson) for lesson in lessons]
    count, likeliest = max(likeness, key=lambda pair: pair[0], default=(0, []))
    return likeliest if count else []


def _code_in(notebook: Notebook, lesson: str) -> list[_Code]:
    digests, section, found = digests_as_given(notebook, lesson), "", []
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            section = [section, *re.findall(r"^## +(.+)", cell["source"], re.MULTILINE)][-1]
        elif cell["cell_type"] == "code" and cell["source"].strip():
            is_given = is_as_given(cell, digests, str(cell.get("id"))) and not is_answer(cell)
            found.append(_Code(cell["source"].strip(), section, is_given))
    return found
