"""Makes nbgrader's own commands, and formgrader's buttons, safe to use on the course's lessons."""

import glob
import hmac
import re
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

from grader.base.course import PRIVATE_EXERCISES
from grader.base.errors import UserError
from grader.base.files import write_whole
from grader.base.notebooks import (
    HOLD_BACK,
    Cell,
    Notebook,
    course_answer,
    is_answer,
    is_test,
    name_of,
    read_notebook,
)
from grader.classroom.folder import Course
from grader.classroom.intake.submission import EXCHANGE_FILES
from grader.classroom.marking.outcomes import error_output
from grader.classroom.private_files import is_left_over, private_among
from grader.classroom.release.private import files_for_students, with_recording
from grader.classroom.running import sandbox
from grader.classroom.source import Source
from grader.classroom.template import Part, Template, named_files, uses_checks

_WHERE_THINGS_ARE = ("db_url", "source_directory", "submitted_directory", "autograded_directory")
_UNMATCHED = re.compile(r"^(\w+) = \{\n((?: *[\"'].*: *(?:\"\"|''),\n)+)\}", re.MULTILINE)


def _folder(step: Any, resources: Any, setting: str, student: str = ".") -> Path:
    folders, lesson = CourseDirectory(config=step.config), resources["nbgrader"]["assignment"]
    return Path(folders.format_path(getattr(folders, setting), student, lesson))


def _files_in(folder: Path) -> dict[str, bytes]:
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".ipynb")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _lesson_in(folder: Path) -> Template:
    """Enough of it to tell which of its files students may have."""
    books = {path.stem: read_notebook(path) for path in folder.glob("[!.]*.ipynb")}
    parts = [_part(name, notebook) for name, notebook in books.items()]
    files = _files_in(folder)
    unreleased = sorted(files.keys() - named_files(list(books.values())))
    return Template(folder.name, parts, files, unreleased=unreleased)


def _part(name: str, notebook: Notebook) -> Part:
    def without(regions: str, cell: Cell) -> str:
        return re.sub(rf"(?s)BEGIN ({regions}).*?END \1", "", cell["source"])

    cells = notebook["cells"]
    return Part(
        name,
        {"cells": [c | {"source": without("SOLUTION|HIDDEN TESTS", c)} for c in cells]},
        hidden={name_of(c): (c["source"], "") for c in cells if is_test(c)},
        model_answers={name_of(c): c["source"] for c in cells if is_answer(c)},
    )


class HideTests(preprocessors.ClearHiddenTests):
    """Takes hidden tests out of feedback, with their tracebacks, which quote them."""

    def preprocess(self, nb: Any, resources: Any) -> tuple[Any, Any]:
        """nbgrader has copied every file from autograded/ to lie beside the page."""
        source = _folder(self, resources, "source_directory")
        feedback = _folder(self, resources, "feedback_directory", resources["nbgrader"]["student"])
        if uses_checks([nb], source):
            lesson = _lesson_in(source)
            for name in (*lesson.unreleased, *lesson.private.withheld):
                if name not in (f"{resources['unique_key']}.html", *EXCHANGE_FILES):
                    (feedback / name).unlink(missing_ok=True)
        return super().preprocess(nb, resources)

    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> tuple[Any, Any]:
        if self._remove_hidden_test_region(cell) and cell.cell_type == "code":
            failed = any(output.output_type == "error" for output in cell.outputs)
            error = error_output("Failed", "This cell's tests did not all pass.")
            cell.outputs = [nbformat.from_dict(error)] if failed else []
        return cell, resources


class KeepFilesBack(preprocessors.NbGraderPreprocessor):
    """nbgrader has copied every file beside a starter. Only those that were named may stay."""

    def preprocess(self, nb: Any, resources: Any) -> tuple[Any, Any]:
        source = _folder(self, resources, "source_directory")
        released = _folder(self, resources, "release_directory")
        if not uses_checks([nb], source):
            return nb, resources
        lesson, copied = _lesson_in(source), _files_in(released)
        private = lesson.private.withheld
        # All of them go first, so that a refusal leaves nothing private behind.
        for name in (n for n in copied if n in lesson.files or is_left_over(n, private)):
            (released / name).unlink()
            if name in lesson.unreleased and name not in private:
                self.log.warning("%s is left out. `mindthepad release --ship` names a file.", name)
        for name, content in files_for_students(with_recording(lesson)).items():
            write_whole(released / name, content)
        return nb, resources


class ShuffleTerms(preprocessors.NbGraderPreprocessor):
    """A Matching's key follows from its id and the order in which its terms were written."""

    def preprocess(self, nb: Any, resources: Any) -> tuple[Any, Any]:
        source = _folder(self, resources, "source_directory")
        holds_back = any(HOLD_BACK in cell.source for cell in nb.cells)
        if not holds_back or not (source / PRIVATE_EXERCISES).is_file():
            return nb, resources
        secret = Course(Path(CourseDirectory(config=self.config).root)).secret()
        files = _files_in(source)
        private = b"".join(files[name] for name in private_among(files))

        def shuffled(quiz: re.Match[str]) -> str:
            if course_answer(quiz[1]) and quiz[1].encode() not in private:
                return quiz[0]
            lines = quiz[2].splitlines(True)
            lines.sort(key=lambda line: hmac.digest(secret, f"{quiz[1]}{line}".encode(), "sha256"))
            return quiz[0].replace(quiz[2], "".join(lines))

        for cell in filter(is_answer, nb.cells):
            cell.source = _UNMATCHED.sub(shuffled, cell.source)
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
