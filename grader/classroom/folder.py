"""An instructor's course folder: nbgrader's own, with our records under .mindthepad/."""

import hmac
import os
import secrets
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import filelock
from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from sqlalchemy.exc import DatabaseError

from grader.authoring.starters import load_config
from grader.course import find_lesson, lessons_in
from grader.errors import UserError
from grader.files import is_clutter, write_whole


class Course:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.config = load_config(root)
        self.settings = settings = CourseDirectory(config=self.config)
        if settings.directory_structure != CourseDirectory.directory_structure.default():
            raise UserError("mindthepad needs nbgrader's default `directory_structure`.")
        self.solutions = self.root / settings.source_directory
        self.starters = self.root / settings.release_directory
        self.submitted = self.root / settings.submitted_directory
        self.autograded = self.root / settings.autograded_directory
        self.feedback = self.root / settings.feedback_directory
        self.records = self.root / ".mindthepad"
        # nbgrader runs the command `alembic` to make a gradebook.
        os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.getenv("PATH", "")
        if settings.groupshared:
            os.umask(0o007)

    @property
    def lessons(self) -> list[str]:
        return lessons_in(self.solutions)

    def choose(self, names: Sequence[str]) -> list[str]:
        """The lessons of those names. With no names, every lesson that has submissions."""
        if names:
            return sorted({find_lesson(name, self.lessons) for name in names})
        return [lesson for lesson in self.lessons if self.students(lesson)]

    def students(self, lesson: str) -> list[str]:
        """Those with a folder for the lesson under submitted/."""
        excluded = self.settings.student_id_exclude.split(",")
        names = os.listdir(self.submitted) if self.submitted.is_dir() else []  # noqa: PTH208
        handed_in = (name for name in names if os.path.lexists(self.submitted / name / lesson))
        return sorted(name for name in handed_in if name not in excluded)

    def stray_folders(self) -> list[str]:
        """What lies under submitted/ and would otherwise go ungraded in silence."""
        lessons = set(self.lessons)
        strays = [p for p in self.submitted.glob("*/*") if p.name not in lessons]
        strays += [p for p in self.submitted.glob("*") if not p.is_dir()]
        names = (path.relative_to(self.submitted) for path in strays)
        return sorted(n.as_posix() for n in names if not any(map(is_clutter, n.parts)))

    @contextmanager
    def gradebook(self) -> Iterator[Gradebook]:
        try:
            with Gradebook(self.settings.db_url, self.settings.course_id) as book:
                yield book
        except DatabaseError as error:
            raise UserError(f"The gradebook cannot be used: {error.orig}.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time. The system frees the lock if its holder is killed."""
        self.records.mkdir(exist_ok=True)
        lock = filelock.FileLock(self.records / "lock", mode=0o660)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            print("Waiting for another mindthepad command in this course.", file=sys.stderr)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def secret(self) -> bytes:
        """What the course's private cases are drawn from. Call it while locked."""
        path = self.records / "seed"
        if not path.exists():
            write_whole(path, secrets.token_hex(32))
            path.chmod(0o660 if self.settings.groupshared else 0o600)
        return path.read_bytes()


def seed_for(secret: bytes, exercise_id: str) -> int:
    """A student's process learns this, and cannot work back from it to the secret."""
    return int.from_bytes(hmac.digest(secret, exercise_id.encode(), "sha256")[:6])
