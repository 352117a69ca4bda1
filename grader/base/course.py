"""Where the course's own notebooks are, and how lessons are named."""

import re
from collections.abc import Sequence
from pathlib import Path

from grader.base.errors import UserError, unknown

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the notebooks inside the package; a checkout keeps them beside it.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent
SOLUTIONS = SHIPPED / "solutions"
STARTERS = SHIPPED / "lessons"

CONFIG = "nbgrader_config.py"
# An instructor's own exercises, in a file of this name beside the notebook.
PRIVATE_EXERCISES = "private_exercises.py"


def notebook_in(folder: Path, lesson: str) -> Path:
    return folder / lesson / f"{lesson}.ipynb"


def lessons_in(folder: Path) -> list[str]:
    names = (path.name for path in folder.iterdir()) if folder.is_dir() else ()
    return sorted(name for name in names if notebook_in(folder, name).is_file())


def find_lesson(name: str, lessons: Sequence[str]) -> str:
    """The lesson that "02_padding", "02", "2", "padding" or a path to its folder stands for."""
    wanted = Path(name).name.removesuffix(".ipynb")
    if wanted in lessons:
        return wanted
    found = [lesson for lesson in lessons if wanted.zfill(2) in lesson.split("_", 1)]
    if len(found) > 1:
        raise UserError(f"{name!r} could mean {' or '.join(found)}. Give the whole name.")
    if not found:
        raise unknown("lesson", name, lessons)
    return found[0]


def choose_lessons(selection: str | None, lessons: Sequence[str]) -> list[str]:
    """The lessons that a selection such as "01-06,09" stands for. None selects all."""
    if selection is None:
        return list(lessons)
    chosen: set[str] = set()
    for part in selection.split(","):
        span = re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", part)
        first, last = span.groups() if span else (part.strip(),) * 2
        start, stop = (lessons.index(find_lesson(end, lessons)) for end in (first, last))
        if stop < start:
            raise UserError(f"The range {part!r} runs backwards.")
        chosen.update(lessons[start : stop + 1])
    return sorted(chosen)
