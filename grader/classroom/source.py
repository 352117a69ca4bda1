"""A lesson as the instructor has it now, and a fingerprint of all that a mark depends on."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from nbgrader.utils import find_all_files

from grader.base.exams import Exam, exam_in
from grader.base.notebooks import Notebook, grading, read_notebook, tags
from grader.classroom.folder import Course
from grader.classroom.template import digest_of, named_files, uses_checks

# Any other setting is taken to bear on marks. Late penalties are worked out afresh each time.
_NO_BEARING = re.compile(
    r"Exchange.*|.*Feedback|Formgrade.*|Authenticator|.*Export.*|Application|NbGrader.*"
    r"|CourseDirectory|GenerateAssignment|.*Late.*"
)


@dataclass(frozen=True)
class Source:
    course: Course
    lesson: str
    notebooks: dict[str, Notebook]  # by name, without .ipynb

    @classmethod
    def read(cls, course: Course, lesson: str) -> "Source":
        paths = {n: course.source(lesson) / f"{n}.ipynb" for n in notebook_names(course, lesson)}
        return cls(course, lesson, {name: read_notebook(path) for name, path in paths.items()})

    @cached_property
    def files(self) -> dict[str, bytes]:
        """Those beside the notebooks, as nbgrader finds them."""
        folder = self.course.source(self.lesson)
        found = map(Path, find_all_files(str(folder), [*self.course.settings.ignore, "*.ipynb"]))
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(found)}

    @cached_property
    def is_course_lesson(self) -> bool:
        return uses_checks(list(self.notebooks.values()), self.course.source(self.lesson))

    @cached_property
    def exam(self) -> Exam | None:
        return exam_in(cell for notebook in self.notebooks.values() for cell in notebook["cells"])

    @property
    def students_files(self) -> list[str]:
        """Those of which a student's own copy counts."""
        return list(
            self.course.config.Autograde.get("exclude_overwriting", {}).get(self.lesson, ())
        )

    @property
    def named(self) -> set[str]:
        return named_files(list(self.notebooks.values()))

    @cached_property
    def unreleased(self) -> list[str]:
        """The files that students do not have. Of other homework, nbgrader releases every one."""
        starter = self.course.starter(self.lesson)
        others = sorted(self.files.keys() - self.named) if self.is_course_lesson else []
        return [name for name in others if not (starter / name).exists()]

    @cached_property
    def fingerprint(self) -> str:
        """Of its cells, points, files and settings. Saved outputs play no part."""
        course = self.course
        around = course.config.IncludeHeaderFooter
        included = [around.get("header"), around.get("footer"), "autotests.yml"]
        shared = [course.root / name for name in included if name]
        described = {
            "notebooks": {name: _content(notebook) for name, notebook in self.notebooks.items()},
            "files": {name: digest_of(content) for name, content in self.files.items()},
            "shared": [digest_of(path.read_bytes()) for path in shared if path.is_file()],
            "unreleased": self.unreleased,
            "ignored": course.settings.ignore,
            "settings": {
                section: settings
                for section, settings in course.config.items()
                if settings and not _NO_BEARING.fullmatch(section)
            },
        }
        return digest_of(
            course.secret() + json.dumps(described, default=_name, sort_keys=True).encode()
        )


def notebook_names(course: Course, lesson: str) -> list[str]:
    """In the order in which nbgrader runs them."""
    return [path.stem for path in sorted(course.source(lesson).glob("[!.]*.ipynb"))]


def _content(notebook: Notebook) -> object:
    cells = [
        (cell["cell_type"], cell["source"], sorted(grading(cell).items()), tags(cell))
        for cell in notebook["cells"]
    ]
    return cells, notebook["metadata"].get("kernelspec", {}).get("name")


def _name(setting: Any) -> object:
    """A form that is the same in every run, as a `repr` with an address in it is not."""
    if isinstance(setting, set | frozenset):
        return sorted(map(str, setting))
    if isinstance(setting, Path):
        return str(setting)
    if hasattr(type(setting), "to_dict"):  # such as `c.X.y.append(...)` leaves
        return setting.to_dict()
    return getattr(setting, "__qualname__", type(setting).__qualname__)
