"""An instructor's own version of the lessons: starting a course folder, and releasing from it."""

import math
import shlex
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from grader.base.course import CONFIG, PRIVATE_EXERCISES, SHIPPED, SOLUTIONS, notebook_in
from grader.base.errors import UserError, unknown
from grader.base.files import is_clutter, unused_name, write_whole
from grader.base.notebooks import (
    HOLD_BACK,
    STAMP,
    Notebook,
    grading,
    is_answer,
    notebook_text,
    parse_notebook,
    replace_generated,
    stamp_of,
)
from grader.classroom.folder import Course
from grader.classroom.private_files import is_left_over
from grader.classroom.release.generate import load_template
from grader.classroom.release.private import files_for_students, with_recording
from grader.classroom.release.secrets import without_secrets
from grader.classroom.source import Source
from grader.classroom.template import FILES, SHIP, Template, digest_of
from grader.student.workspace import RELEASED_STARTER


@dataclass(frozen=True)
class Choices:
    """What `release` saves in solutions/, where grading and every later release find it."""

    points: dict[str, float]
    written: float | None
    hold_back: bool | None
    ship: list[str]


def start_course(root: Path, lessons: list[str]) -> Iterator[str]:
    """Adds what is missing, and writes over nothing. Yields a line for each lesson."""
    if not (root / CONFIG).exists():
        write_whole(root / CONFIG, (SHIPPED / CONFIG).read_bytes())
    course = Course(root)
    if not course.config.MindThePad.get("grades_lessons"):
        raise UserError(
            f"{root / CONFIG} is another course's. Add these lines to it, or choose a new folder:\n"
            "    from grader.classroom.config import configure\n    configure(c)"
        )
    with course.locked():
        (course.root / course.settings.submitted_directory).mkdir(exist_ok=True)
        for lesson in lessons:
            solution = course.source(lesson) / f"{lesson}.ipynb"
            yield f"{lesson} is already there." if solution.exists() else f"Adding {lesson}."
            if not solution.exists():
                write_whole(solution, notebook_in(SOLUTIONS, lesson).read_bytes())
            source = Source.read(course, lesson)
            template = load_template(source)
            if not (course.starter(lesson) / solution.name).exists():
                list(publish(course, as_released(source, template)))


def as_released(source: Source, template: Template) -> Template:
    """Sets apart every file that the instructor has not named, even one that went out before."""
    files = without_secrets(template.parts, template.files)
    unreleased = sorted(files.keys() - source.named)
    return with_recording(replace(template, files=files, unreleased=unreleased))


def left_out(source: Source, template: Template) -> Iterator[str]:
    for name in source.files:
        if name not in template.files and name in source.named:
            raise UserError(
                f"{source.course.source(source.lesson) / name} holds solutions or hidden tests, "
                "so it cannot go to students. Move it out."
            )
        if name not in template.files:
            yield f"{name} holds solutions or hidden tests."
        elif name in template.private.withheld:
            if name != PRIVATE_EXERCISES:
                yield f"{name}, which only the private exercises use."
        elif name in template.unreleased:
            yield f"{name}. If students need it, add --ship {shlex.quote(name)}"


def released_files(template: Template) -> dict[str, bytes]:
    """By their names inside the lesson's folder."""
    files = files_for_students(template)
    listed = {FILES: {name: digest_of(content) for name, content in files.items()}}
    for part in template.parts:
        stamped = {**part.starter["metadata"], STAMP: stamp_of(part.starter) | listed}
        starter = notebook_text({**part.starter, "metadata": stamped}).encode()
        files[f"{part.name}.ipynb"] = starter
        if part.name == template.lesson:
            files[RELEASED_STARTER] = starter
    return files


def publish(course: Course, template: Template) -> Iterator[str]:
    """Makes lessons/ hold what students get and no more, since nbgrader's exchange sends it all."""
    folder, files = course.starter(template.lesson), released_files(template)
    kept = course.kept / Path(course.settings.release_directory).name
    files.pop(RELEASED_STARTER, None)
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        name = path.relative_to(folder)
        is_private = is_left_over(path.name, template.private.withheld)
        if is_private or (name.as_posix() not in files and not any(map(is_clutter, name.parts))):
            shutil.move(path, place := unused_name(kept, path))
            yield f"{course.shown(path)} is not released, so it is now {course.shown(place)}."
    if template.recording and template.private_is_out:
        yield (
            f"{course.shown(folder / PRIVATE_EXERCISES)} held your answers, and now holds only "
            "their results. Students who had the lesson before still have the answers."
        )
    for file, content in files.items():
        if not file.endswith(".ipynb"):
            write_whole(folder / file, content)
        elif old := replace_generated(folder / file, parse_notebook(content), kept):
            yield f"Someone had worked in the starter {file}. That copy is now {course.shown(old)}."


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


@contextmanager
def adjusted(course: Course, lessons: list[str], choices: Choices) -> Iterator[None]:
    """Saves the choices, and takes them back if the release is then refused."""
    if not all(
        math.isfinite(n) and n >= 0 for n in (*choices.points.values(), choices.written or 0)
    ):
        raise UserError("Points must be numbers, and not below 0.")
    sources = [Source.read(course, lesson) for lesson in lessons]
    notebooks = {
        course.source(source.lesson) / f"{name}.ipynb": notebook
        for source in sources
        for name, notebook in source.notebooks.items()
    }
    before = {path: notebook_text(notebook) for path, notebook in notebooks.items()}
    _set_points(list(notebooks.values()), choices)
    _name_files(sources, choices.ship)
    with ExitStack() as undo:
        for path, notebook in notebooks.items():
            if choices.hold_back is not None:
                set_hold_back(notebook, choices.hold_back)
            if notebook_text(notebook) != before[path]:
                undo.callback(_put_back, course, path, path.read_bytes())
                write_whole(path, notebook_text(notebook))
        yield
        undo.pop_all()


def _put_back(course: Course, path: Path, content: bytes) -> None:
    write_whole(path, content)
    with suppress(UserError):  # so that the gradebook has the old points again
        lesson = next(name for name in course.lessons if course.source(name) == path.parent)
        load_template(Source.read(course, lesson))


def _set_points(notebooks: list[Notebook], choices: Choices) -> None:
    cells = (cell for notebook in notebooks for cell in notebook["cells"])
    graded = [cell for cell in cells if "points" in grading(cell)]
    names = [grading(cell)["grade_id"] for cell in graded]
    for name in choices.points.keys() - set(names):
        raise unknown("exercise in these lessons called", name, names)
    for name, cell in zip(names, graded, strict=True):
        is_written = is_answer(cell) and cell["cell_type"] == "markdown"
        worth = choices.points.get(name, choices.written if is_written else None)
        if worth is not None:
            grading(cell)["points"] = worth


def _name_files(sources: list[Source], paths: list[str]) -> None:
    """Each is a file or a folder, by its path from here or from inside a lesson's folder."""
    for given in paths:
        found = False
        for source in sources:
            folder = source.course.source(source.lesson)
            places = (Path(given).absolute(), folder / given)
            named = [n for n in source.files if any((folder / n).is_relative_to(p) for p in places)]
            if named:
                stamp = next(iter(source.notebooks.values()))["metadata"].setdefault(STAMP, {})
                stamp[SHIP], found = sorted({*stamp.get(SHIP, ()), *named}), True
        if not found:
            files = [name for source in sources for name in source.files]
            raise unknown("file in these lessons called", given, files)


def set_hold_back(notebook: Notebook, wanted: bool) -> None:
    code = (cell for cell in notebook["cells"] if cell["cell_type"] == "code")
    if setup := next((cell for cell in code if "import grader" in cell["source"]), None):
        line = f"\n\n{HOLD_BACK}  # quizzes are marked, and solutions shown, in your feedback"
        setup["source"] = setup["source"].replace(line, "") + line * wanted
