"""Makes nbgrader's own commands, and formgrader's buttons, safe to use on the course's lessons."""

import glob
import subprocess
import sys
from collections.abc import Callable
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

import nbformat
from nbgrader import preprocessors
from nbgrader.converters import Autograde, NbGraderException
from nbgrader.coursedir import CourseDirectory

from grader.base.errors import UserError
from grader.base.notebooks import read_notebook
from grader.classroom.folder import Course
from grader.classroom.marking.outcomes import error_output
from grader.classroom.running import sandbox
from grader.classroom.source import Source
from grader.classroom.template import named_files, uses_checks

_WHERE_THINGS_ARE = ("db_url", "source_directory", "submitted_directory", "autograded_directory")


class HideTests(preprocessors.ClearHiddenTests):
    """Takes hidden tests out of feedback, with their tracebacks, which quote them."""

    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> tuple[Any, Any]:
        if self._remove_hidden_test_region(cell) and cell.cell_type == "code":
            failed = any(output.output_type == "error" for output in cell.outputs)
            error = error_output("Failed", "This cell's tests did not all pass.")
            cell.outputs = [nbformat.from_dict(error)] if failed else []
        return cell, resources


class KeepFilesBack(preprocessors.NbGraderPreprocessor):
    """nbgrader has copied every file beside a starter. Only those that were named may stay."""

    def preprocess(self, nb: Any, resources: Any) -> tuple[Any, Any]:
        folders, lesson = CourseDirectory(config=self.config), resources["nbgrader"]["assignment"]
        source, released = (
            Path(folders.format_path(step, ".", lesson))
            for step in (folders.source_directory, folders.release_directory)
        )
        named = named_files([read_notebook(path) for path in source.glob("[!.]*.ipynb")])
        for path in list(released.rglob("*")) if uses_checks([nb], source) else ():
            name = path.relative_to(released).as_posix()
            if (source / name).is_file() and path.suffix != ".ipynb" and name not in named:
                path.unlink()
                self.log.warning("%s is left out. `mindthepad release --ship` names a file.", name)
        return nb, resources


@cache
def hand_lessons_to_grade() -> None:
    """nbgrader has no setting by which another grader can take an assignment, so this wraps it."""
    converting: Callable[[Any], None] = Autograde.convert_notebooks
    finding: Callable[[Any], None] = Autograde.init_notebooks

    def find(autograde: Any) -> None:
        autograde.lessons_for_grade = lessons = _lessons_for_grade(autograde)
        if autograde.coursedir.assignment_id in lessons:
            autograde.assignments = {}  # even a file that nbgrader would not find is graded
            return
        finding(autograde)
        for lesson in lessons:
            for path in glob.glob(autograde._format_source(lesson, "*")):  # noqa: PTH207
                autograde.assignments.pop(path, None)

    def convert(autograde: Any) -> None:
        for lesson in autograde.lessons_for_grade:
            _grade(autograde, lesson)
        converting(autograde)

    Autograde.init_notebooks, Autograde.convert_notebooks = find, convert


def _lessons_for_grade(autograde: Any) -> list[str]:
    if not autograde.config.MindThePad.get("grades_lessons"):
        return []
    folders = autograde.coursedir
    try:
        course = Course(Path(folders.root))
        asked = (name for name in course.lessons if fnmatch(name, folders.assignment_id))
        lessons = [name for name in asked if Source.read(course, name).is_course_lesson]
        for setting in _WHERE_THINGS_ARE if lessons else ():
            if _place(folders, setting) != _place(course.settings, setting):
                raise UserError(
                    f"`mindthepad grade` marks {lessons[0]}, and takes CourseDirectory.{setting} "
                    "from nbgrader_config.py alone. Set it there."
                )
    except UserError as error:
        autograde.log.error("%s", error)
        raise NbGraderException(str(error)) from None
    return lessons


def _place(folders: CourseDirectory, setting: str) -> Path:
    return Path(folders.root, getattr(folders, setting).removeprefix("sqlite:///")).resolve()


def _grade(autograde: Any, lesson: str) -> None:
    """In a process of its own, since formgrader calls this inside Jupyter's server."""
    folders = autograde.coursedir
    students = Course(Path(folders.root)).students(lesson)
    chosen = [
        name for name in students if fnmatch(name, folders.student_id) or name == folders.student_id
    ]
    if not chosen and lesson != folders.assignment_id:
        return
    options = [f"--student={name}" for name in chosen or [folders.student_id]]
    options = [] if chosen and chosen == students else options
    options += ["--force"] * autograde.force
    options += ["--no-sandbox"] * bool(sandbox.obstacle(Path(folders.root), Path.home()))
    done = subprocess.run(
        [sys.executable, "-P", "-X", "utf8", "-m", "grader", "grade", *options, "--", lesson],
        cwd=folders.root,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    log = autograde.log.warning if done.returncode else autograde.log.info
    log("`mindthepad grade` marks the course's lessons. It says:\n%s", done.stdout.strip())
    if done.returncode > 1 or done.returncode < 0 or "NO MARK" in done.stdout:
        raise NbGraderException(done.stdout.strip())
