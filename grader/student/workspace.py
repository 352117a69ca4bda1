"""A student's folder of lessons. Nothing here ever writes over their work."""

from dataclasses import dataclass
from pathlib import Path

from grader.base.course import SHIPPED, STARTERS, lessons_in, notebook_in
from grader.base.errors import UserError
from grader.base.files import unused_name, write_whole
from grader.base.notebooks import (
    checked_ids,
    is_untouched,
    parse_notebook,
    read_notebook,
    shows_pass,
)

# An instructor's release keeps an untouched copy of each notebook beside it, under this name.
RELEASED_STARTER = ".starter"
_DONE = "✓•"  # passed, or answered with its verdict held back


@dataclass(frozen=True)
class Progress:
    lesson: str
    solved: int
    unsolved: list[str]
    problem: str = ""

    @property
    def finished(self) -> bool:
        return not self.unsolved and not self.problem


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


def add_missing_lessons(folder: Path) -> list[str]:
    missing = [name for name in lessons_for(folder) if not notebook_in(folder, name).exists()]
    for lesson in missing:
        write_whole(notebook_in(folder, lesson), fresh_starter(lesson, folder))
    return missing


def reset_lesson(lesson: str, folder: Path) -> Path | None:
    """Returns where the old notebook went, if there was one."""
    path, starter, kept = notebook_in(folder, lesson), fresh_starter(lesson, folder), None
    if path.exists():
        kept = path.rename(unused_name(path.parent, path))
    write_whole(path, starter)
    return kept


def progress_in(lesson: str, folder: Path) -> Progress:
    """From the verdicts that were last saved in the notebook."""
    starter = parse_notebook(fresh_starter(lesson, folder))
    exercises = [name for cell in starter["cells"] for name in checked_ids(cell)]
    path = notebook_in(folder, lesson)
    try:
        cells = read_notebook(path)["cells"] if path.exists() else []
    except UserError as error:
        return Progress(lesson, 0, exercises, str(error))
    unsolved = [
        name for name in exercises if not any(shows_pass(cell, name, _DONE) for cell in cells)
    ]
    return Progress(lesson, len(exercises) - len(unsolved), unsolved)
