"""An instructor's course folder: nbgrader's own, with our records under .mindthepad/."""

import glob
import hmac
import os
import re
import secrets
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import filelock
from jupyter_core.paths import jupyter_config_path
from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from sqlalchemy.exc import ArgumentError, DatabaseError
from traitlets import TraitError
from traitlets.config import Config

from grader.base.course import CONFIG, SOLUTIONS, find_lesson, lessons_in
from grader.base.errors import UserError
from grader.base.files import is_clutter, write_whole
from grader.classroom.validation import bad_setting, require_valid
from grader.student.starters import read_config

_ANY_STUDENT, _ANY_LESSON = "\1", "\2"


def _config_for(folder: Path) -> Config:
    """The system's, the user's and the folder's settings, merged as nbgrader merges them."""
    config = Config()
    for place in (*map(Path, reversed(jupyter_config_path())), folder):
        if (place / CONFIG).is_file():
            config.merge(read_config(place))
    require_valid(config, folder)
    named = config.CourseDirectory
    has_sources = (folder / named.get("source_directory", "source")).is_dir()
    if not (has_sources or (folder / CONFIG).is_file()):
        raise UserError(
            f"{folder} is not a course folder: it has no {CONFIG}. "
            "Change to your course's folder, or make one with `mindthepad init DIR`."
        )
    # A copy of a course must not write to the original, whose path its config may still name.
    named.root = str((folder if has_sources else folder / named.get("root", "")).resolve())
    return config


class Course:
    def __init__(self, folder: Path) -> None:
        self.config = _config_for(folder)
        try:
            self.settings = CourseDirectory(config=self.config)
        except TraitError as error:
            raise bad_setting("c.CourseDirectory", error) from None
        self.root = Path(self.settings.root)
        self.records = self.root / ".mindthepad"
        self.kept = self.root / "kept"
        self.excluded = set(self.settings.student_id_exclude.split(","))
        self._structure = self.settings.directory_structure

    def _place(self, step: str, student: str, lesson: str) -> Path:
        names = {"nbgrader_step": step, "student_id": student, "assignment_id": lesson}
        try:
            return self.root / self._structure.format_map(names)
        except (LookupError, ValueError, AttributeError):
            cause = f"its only fields are {', '.join(names)}, each in braces."
            raise bad_setting("c.CourseDirectory.directory_structure", cause) from None

    def source(self, lesson: str) -> Path:
        return self._place(self.settings.source_directory, ".", lesson)

    def starter(self, lesson: str) -> Path:
        return self._place(self.settings.release_directory, ".", lesson)

    def submitted(self, student: str, lesson: str) -> Path:
        return self._place(self.settings.submitted_directory, student, lesson)

    def autograded(self, student: str, lesson: str) -> Path:
        return self._place(self.settings.autograded_directory, student, lesson)

    def feedback(self, student: str, lesson: str) -> Path:
        return self._place(self.settings.feedback_directory, student, lesson)

    def other_attempts(self, student: str, lesson: str) -> Path:
        """Holds a numbered folder for each attempt that is not the one under submitted/."""
        return self.kept / "submitted" / student / lesson

    def place_for_attempt(self, student: str, lesson: str) -> Path:
        """The next of those folders, which does not exist yet."""
        kept = self.other_attempts(student, lesson)
        kept.mkdir(parents=True, exist_ok=True)
        return next(place for place in (kept / str(n) for n in count(1)) if not place.exists())

    def shown(self, path: Path) -> str:
        """As it is typed in the course's folder."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    @property
    def lessons(self) -> list[str]:
        """Every nbgrader assignment, whether it is one of our lessons or other homework."""
        found = _matches(self.source(_ANY_LESSON), _ANY_LESSON)
        return [name for name in found if any(self.source(name).glob("*.ipynb"))]

    def find(self, name: str) -> str:
        """The lesson that a name or a number stands for."""
        try:
            return find_lesson(name, self.lessons)
        except UserError as error:
            missing = ""
            with suppress(UserError):
                missing = find_lesson(name, lessons_in(SOLUTIONS))
            if not missing or missing in self.lessons:
                raise
            raise UserError(
                f"{missing} is not in this course. "
                f"Add it with `mindthepad init . --lessons {missing[:2]}`."
            ) from error

    def choose(self, names: Sequence[str]) -> list[str]:
        """The lessons of those names. With no names, every lesson that has submissions."""
        if names:
            return sorted({self.find(name) for name in names})
        return [lesson for lesson in self.lessons if self.students(lesson)]

    def students(self, lesson: str) -> list[str]:
        """Those with a folder for the lesson under submitted/."""
        found = _matches(self.submitted(_ANY_STUDENT, lesson), _ANY_STUDENT)
        return [name for name in found if name not in self.excluded]

    def private_places(self) -> list[Path]:
        """What students must not read, and no command's output may replace."""
        settings = self.settings
        steps = ("source", "submitted", "autograded", "feedback")
        names = [getattr(settings, f"{step}_directory") for step in steps]
        names += [self.records, self.kept, CONFIG, settings.db_url.removeprefix("sqlite:///")]
        return [(self.root / name).resolve() for name in names]

    def require_free_to_write(self, *outputs: Path | None) -> None:
        paths = [path.resolve() for path in outputs if path]
        for path in paths:
            if path.is_dir():
                raise UserError(f"{path} is a folder. Give the name of a file to write.")
            if paths.count(path) > 1:
                raise UserError(f"{path} is named for two things. Give each a name of its own.")
            if any(map(path.is_relative_to, set(self.private_places()) - {self.root})):
                raise UserError(f"{path} is part of the course. Give another name to write to.")

    def no_submissions(self) -> UserError:
        return UserError(
            f"There are no submissions in {self.root / self.settings.submitted_directory}."
        )

    def stray_folders(self) -> list[str]:
        """What lies under submitted/ and would otherwise go ungraded in silence."""
        top = self.root / self.settings.submitted_directory
        known = {self.submitted(s, name) for name in self.lessons for s in self.students(name)}
        strays = [p for p in top.glob("*/*") if p not in known]
        strays += [p for p in top.glob("*") if not p.is_dir()]
        names = (path.relative_to(top) for path in strays)
        return sorted(
            name.as_posix()
            for name in names
            if not any(is_clutter(part) or part in self.excluded for part in name.parts)
        )

    @contextmanager
    def gradebook(self) -> Iterator[Gradebook]:
        try:
            with _own_commands_on_path():  # nbgrader runs `alembic` to make a gradebook
                book = Gradebook(self.settings.db_url, self.settings.course_id)
            with book:
                yield book
        except ArgumentError as error:
            raise bad_setting("c.CourseDirectory.db_url", error) from None
        except DatabaseError as error:
            raise UserError(f"The gradebook cannot be used: {error.orig}.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time. The system frees the lock if its holder is killed."""
        with ExitStack() as stack:
            if self.settings.groupshared:
                stack.callback(os.umask, os.umask(0o007))
            self.records.mkdir(exist_ok=True)
            lock = filelock.FileLock(self.records / "lock", mode=0o660)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                print("Waiting for another mindthepad command in this course.", file=sys.stderr)
                lock.acquire()
            stack.callback(lock.release)
            yield

    def secret(self) -> bytes:
        """What the course's private cases are drawn from. Call it while locked."""
        path = self.records / "seed"
        if not path.exists():
            write_whole(path, secrets.token_hex(32))
            path.chmod(0o660 if self.settings.groupshared else 0o600)
        return path.read_bytes()


@contextmanager
def _own_commands_on_path() -> Iterator[None]:
    before = os.getenv("PATH")
    os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + (before or os.defpath)
    try:
        yield
    finally:
        del os.environ["PATH"]
        os.environ.update({} if before is None else {"PATH": before})


def _matches(path: Path, blank: str) -> list[str]:
    """The names that, put in the blank, make a path that exists."""
    pattern = re.compile(re.escape(str(path)).replace(re.escape(blank), "(.+)"), re.DOTALL)
    found = map(pattern.fullmatch, glob.glob(glob.escape(str(path)).replace(blank, "*")))  # noqa: PTH207
    return sorted(match[1] for match in found if match)


def seed_for(secret: bytes, exercise_id: str) -> int:
    """A student's process learns this, and cannot work back from it to the secret."""
    return int.from_bytes(hmac.digest(secret, exercise_id.encode(), "sha256")[:6])
