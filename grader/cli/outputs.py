"""Writes a command's output, and says what became of any other file of that name."""

from pathlib import Path

from grader.classroom.folder import Course
from grader.classroom.outputs import write_output
from grader.cli.console import say


def write(course: Course, command: str, path: Path, content: str | bytes) -> None:
    if kept := write_output(course, command, path, content):
        say(f"There was another file at {path}. It is kept as {course.shown(kept)}.")
