"""An instructor's own version of the lessons: starting a course folder, and releasing from it."""

import math
from collections.abc import Iterator
from pathlib import Path

from grader.classroom.folder import Course
from grader.classroom.repair.matching import is_answer
from grader.classroom.template import Template, load_template
from grader.course import CONFIG, SHIPPED, SOLUTIONS, notebook_in
from grader.errors import UserError, unknown
from grader.files import write_whole
from grader.notebooks import (
    HOLD_BACK,
    Notebook,
    grading,
    notebook_text,
    read_notebook,
    replace_generated,
)
from grader.workspace import RELEASED_STARTER


def start_course(root: Path, lessons: list[str]) -> Iterator[str]:
    """Adds what is missing, and writes over nothing. Yields a line for each lesson."""
    if not (root / CONFIG).exists():
        write_whole(root / CONFIG, (SHIPPED / CONFIG).read_bytes())
    course = Course(root)
    if "SettleTests" not in str(course.config.Autograde.autograde_preprocessors):
        raise UserError(
            f"{root / CONFIG} is another course's. Add these lines to it, or choose a new folder:\n"
            "    from grader.classroom.config import configure\n    configure(c)"
        )
    with course.locked():
        course.submitted.mkdir(exist_ok=True)
        for lesson in lessons:
            solution = notebook_in(course.solutions, lesson)
            yield f"{lesson} is already there." if solution.exists() else f"Adding {lesson}."
            if not solution.exists():
                write_whole(solution, notebook_in(SOLUTIONS, lesson).read_bytes())
            template = load_template(course, lesson)
            if not notebook_in(course.starters, lesson).exists():
                publish(course, template)


def publish(course: Course, template: Template) -> Path | None:
    """Updates lessons/. If someone had worked in the old starter, returns where that went."""
    path = notebook_in(course.starters, template.lesson)
    template.write_files(course.starters)
    return replace_generated(path, template.notebook, course.root / "kept" / course.starters.name)


def released_files(template: Template) -> dict[str, bytes]:
    starter = notebook_text(template.notebook).encode()
    files = {**template.files, f"{template.lesson}.ipynb": starter, RELEASED_STARTER: starter}
    return {f"{template.lesson}/{name}": content for name, content in files.items()}


def read_points(settings: list[str]) -> dict[str, float]:
    points = {}
    for setting in settings:
        name, _, number = setting.partition("=")
        try:
            points[name] = float(number)
        except ValueError:
            raise UserError(
                f"--points takes ID=N, such as masked_mean=3, not {setting!r}."
            ) from None
    return points


def adjust(
    course: Course,
    lessons: list[str],
    points: dict[str, float],
    written: float | None,
    hold_back: bool | None,
) -> None:
    """Saves these choices in solutions/, where grading and every later release find them."""
    if not all(math.isfinite(n) and n >= 0 for n in (*points.values(), written or 0)):
        raise UserError("Points must be numbers, and not below 0.")
    paths = [notebook_in(course.solutions, lesson) for lesson in lessons]
    notebooks = {path: read_notebook(path) for path in paths}
    before = {path: notebook_text(notebook) for path, notebook in notebooks.items()}
    cells = (cell for notebook in notebooks.values() for cell in notebook["cells"])
    graded = [cell for cell in cells if "points" in grading(cell)]
    names = [grading(cell)["grade_id"] for cell in graded]
    for name in points.keys() - set(names):
        raise unknown("exercise in these lessons called", name, names)
    for name, cell in zip(names, graded, strict=True):
        is_written = is_answer(cell) and cell["cell_type"] == "markdown"
        worth = points.get(name, written if is_written else None)
        if worth is not None:
            grading(cell)["points"] = worth
    for path, notebook in notebooks.items():
        if hold_back is not None:
            _set_hold_back(notebook, hold_back)
        if notebook_text(notebook) != before[path]:
            write_whole(path, notebook_text(notebook))


def _set_hold_back(notebook: Notebook, wanted: bool) -> None:
    code = (cell for cell in notebook["cells"] if cell["cell_type"] == "code")
    if setup := next((cell for cell in code if "import grader" in cell["source"]), None):
        line = f"\n\n{HOLD_BACK}  # quizzes are marked, and solutions shown, in your feedback"
        setup["source"] = setup["source"].replace(line, "") + line * wanted
