"""A student's folder of lessons. Nothing here ever writes over their work."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from grader.base.course import SHIPPED, STARTERS, lessons_in, notebook_in
from grader.base.errors import UserError
from grader.base.files import unused_name, write_whole
from grader.base.notebooks import (
    Cell,
    Notebook,
    checked_ids,
    is_untouched,
    notebook_text,
    parse_notebook,
    read_notebook,
)
from grader.student.passes import add_to_record, read_record, solved_in, ticks_in
from grader.student.updating import Update, is_behind, updated

# An instructor's release keeps an untouched copy of each notebook beside it, under this name.
RELEASED_STARTER = ".starter"
USUAL_FOLDER = Path("work")
PRACTICE = "practice.ipynb"  # among a student's lessons


@dataclass(frozen=True)
class Progress:
    lesson: str
    title: str
    time: str  # as the lesson states it
    solved: list[str]
    unsolved: list[str]
    problem: str = ""
    is_behind: bool = False

    @property
    def finished(self) -> bool:
        return not self.unsolved and not self.problem


def folder_meant(given: Path | None) -> Path:
    """JupyterLab's terminal opens in the folder of lessons, or in one lesson's."""
    if given is not None or USUAL_FOLDER.is_dir():
        return given or USUAL_FOLDER
    for folder in (Path(), Path("..")):
        if lessons_in(folder) and not (folder / ".." / "solutions").is_dir():
            return folder
    return USUAL_FOLDER


def lessons_for(folder: Path) -> list[str]:
    """An instructor's release holds only their choice of lessons."""
    released = sorted(path.parent.name for path in folder.glob(f"*/{RELEASED_STARTER}"))
    return released or lessons_in(STARTERS)


def fresh_starter(lesson: str, folder: Path) -> bytes:
    if (released := folder / lesson / RELEASED_STARTER).is_file():
        return released.read_bytes()
    if is_untouched(notebook_in(STARTERS, lesson)):
        return notebook_in(STARTERS, lesson).read_bytes()
    # Someone has worked in the checkout's own lessons/.
    from grader.student.starters import generate, load_config

    return generate(load_config(SHIPPED), lesson)[f"{lesson}.ipynb"]


def starter_of(lesson: str, folder: Path) -> Notebook:
    return parse_notebook(fresh_starter(lesson, folder))


def add_missing_lessons(folder: Path) -> list[str]:
    missing = [name for name in lessons_for(folder) if not notebook_in(folder, name).exists()]
    for lesson in missing:
        write_whole(notebook_in(folder, lesson), fresh_starter(lesson, folder))
    is_course = set(lessons_for(folder)) & set(lessons_in(STARTERS))  # and not an exam alone
    if is_course and not (folder / PRACTICE).exists():
        write_whole(folder / PRACTICE, (Path(__file__).with_name("pages") / PRACTICE).read_bytes())
    return missing


def reset_lesson(lesson: str, folder: Path) -> Path | None:
    """Returns where the old notebook went, if there was one."""
    return _replace(notebook_in(folder, lesson), fresh_starter(lesson, folder))


def update_lesson(lesson: str, folder: Path) -> tuple[Update, Path | None] | None:
    """None if it is up to date. The path is where the old notebook went."""
    path, starter = notebook_in(folder, lesson), starter_of(lesson, folder)
    if not is_behind(notebook := read_notebook(path), starter):
        return None
    progress_in(lesson, folder)  # which records its ticks
    update = updated(notebook, starter, lesson)
    return update, _replace(path, notebook_text(update.notebook), keep=not is_untouched(path))


def _replace(path: Path, content: str | bytes, *, keep: bool = True) -> Path | None:
    require_closed(path)
    kept = unused_name(path.parent, path) if keep and path.exists() else None
    if kept:
        write_whole(kept, path.read_bytes())
    write_whole(path, content)
    return kept


def require_closed(path: Path) -> None:
    """An editor holds unsaved work and would write its own copy back. Its kernel gives it away."""
    import psutil

    for process in psutil.process_iter(["cmdline"]):
        with suppress(psutil.Error, OSError):
            if any("ipykernel" in word for word in (process.info["cmdline"] or ())[1:4]):
                opened = Path(process.environ().get("JPY_SESSION_NAME") or path.name)
                if path.parent.samefile(process.cwd()) and opened.name == path.name:
                    raise UserError(
                        f'{path} is open, so nothing was changed. Save it, choose "Close and Shut '
                        'Down Notebook" in the File menu, and run this again. If its tab is closed '
                        'already, choose "Shut Down All Kernels" in the Kernel menu.'
                    )


def progress_in(lesson: str, folder: Path) -> Progress:
    """Ticks that are only in the saved outputs are recorded here, before a run clears them."""
    starter, path = starter_of(lesson, folder), notebook_in(folder, lesson)
    exercises = [name for cell in starter["cells"] for name in checked_ids(cell)]
    title, time = heading_of(starter["cells"], lesson)
    try:
        notebook = read_notebook(path) if path.exists() else starter
    except UserError as error:
        return Progress(lesson, title, time, [], exercises, str(error))
    record, ticks = read_record(path.parent), ticks_in(notebook["cells"], starter["cells"])
    add_to_record(path.parent, {name: found for name, found in ticks.items() if name not in record})
    done = solved_in(notebook["cells"], starter["cells"], record)
    solved, unsolved = ([name for name in exercises if (name in done) == kind] for kind in (1, 0))
    return Progress(lesson, title, time, solved, unsolved, is_behind=is_behind(notebook, starter))


def heading_of(cells: list[Cell], lesson: str) -> tuple[str, str]:
    text = cells[0]["source"] if cells else ""
    title = re.search(r"^# +(.+)", text, re.MULTILINE)
    time = re.search(r"^([^.\n]*\b(?:hours?|minutes)\b[^.\n]*)\.", text, re.MULTILINE)
    return title[1] if title else lesson, time[1] if time else ""


def coming_next(states: list[Progress]) -> Progress | None:
    """In the furthest lesson that is begun, or else after it, so that one skipped does not nag."""
    begun = max((place for place, state in enumerate(states) if state.solved), default=0)
    return next((state for state in (*states[begun:], *states) if state.unsolved), None)
