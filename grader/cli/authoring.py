"""The commands for those who write lessons."""

import os
import subprocess
import sys
from pathlib import Path

from grader.authoring import build as building
from grader.authoring.scaffold import Checkout, CourseFolder, Place
from grader.base.course import SHIPPED, find_lesson
from grader.classroom.folder import Course


def build(lessons: list[str], check: bool) -> int:
    root = Path.cwd()
    known = building.source_lessons(root)
    if _is_another_checkout(root):
        return _with_its_own_package(root, "build", *lessons, *["--check"] * check)
    chosen = [find_lesson(name, known) for name in lessons] or known
    if check:
        stale = [path for lesson in chosen for path in building.stale_files(root, lesson)]
        for path in stale:
            print(f"{path.relative_to(root)} is stale. Run `mindthepad build`.")
        if stale:
            return 1
    else:
        for lesson in chosen:
            for line in building.build(root, lesson, force=bool(lessons)):
                print(line, flush=True)
    print(f"{'Those' if lessons else 'The'} notebooks are up to date.")
    return 0


def new(lesson: str, exercise: str | None, is_lesson: bool) -> int:
    root = Path.cwd()
    if _is_another_checkout(root):
        named = filter(None, ("lesson" if is_lesson else "exercise", lesson, exercise))
        return _with_its_own_package(root, "new", *named)
    place: Place
    if _is_checkout(root):
        place = Checkout(root, root / "solutions")
    else:
        course = Course(root)
        place = CourseFolder(course.root, course.root / course.settings.source_directory)
    if is_lesson:
        files = place.add_lesson(lesson, exercise or f"real_total_{lesson[:2]}")
    else:
        lesson = find_lesson(lesson, place.lessons())
        files = place.add_exercise(lesson, str(exercise))
    print("It works as it stands. Make it your own in these files:")
    for path, holds in files.items():
        print(f"  {path.relative_to(place.root)}: {holds}")
    print(place.next_step(lesson))
    return 0


def _is_checkout(root: Path) -> bool:
    return (root / "grader" / "exercises").is_dir()


def _is_another_checkout(root: Path) -> bool:
    return _is_checkout(root) and root.resolve() != SHIPPED


def _with_its_own_package(root: Path, *arguments: str) -> int:
    """A checkout's lessons go with its own exercises, and not with those that are installed."""
    paths = os.pathsep.join(filter(None, (str(root), os.environ.get("PYTHONPATH"))))
    command = [sys.executable, "-m", "grader", *arguments]
    return subprocess.call(command, env={**os.environ, "PYTHONPATH": paths})
