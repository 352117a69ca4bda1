"""A student's feedback page. It is made afresh from their standing, so it cannot disagree."""

import hmac
from pathlib import Path

from grader.base.files import write_whole
from grader.classroom.folder import Course
from grader.classroom.intake.submission import EXCHANGE_FILES, EXCHANGE_SECRET
from grader.classroom.records.holds import causes_for_students
from grader.classroom.records.results import key_of, marking_path
from grader.classroom.records.standing import Standing
from grader.classroom.reports.accounts import account_of
from grader.classroom.reports.pages import render


def feedback_page(standing: Standing) -> str:
    entered, marking = standing.entered, standing.marking
    rows = [
        (mark, entered.scores[key_of(mark)], account_of(mark, entered.scores[key_of(mark)]))
        for mark in (marking["marks"] if marking else ())
        if entered
    ]
    notes = marking["notes"] if marking else []
    several = len({mark["notebook"] for mark, _, _ in rows}) > 1
    why = causes_for_students(standing.holds) or standing.why
    return render("feedback", standing=standing, rows=rows, notes=notes, several=several, why=why)


def refresh_feedback(course: Course, standing: Standing, notebooks: list[str]) -> str | None:
    """The page, if it was written. One of nbgrader's is left alone for as long as it is true."""
    holder = standing.filed_under or standing.student
    is_marked_here = marking_path(course.records, standing.lesson, holder).exists()
    folder = course.feedback(standing.student, standing.lesson)
    if (
        standing.earned
        or (standing.submission and (is_marked_here or standing.is_extended))
        or any(_is_ours(folder / f"{name}.html") for name in notebooks)
    ):
        return write_feedback(course, standing, notebooks)
    return None


def _is_ours(page: Path) -> bool:
    return page.is_file() and b'name="generator" content="mind-the-pad"' in page.read_bytes()[:200]


def write_feedback(course: Course, standing: Standing, notebooks: list[str]) -> str:
    """Where nbgrader's exchange looks for it, which is under each notebook's name."""
    student, lesson = standing.student, standing.lesson
    page, folder = feedback_page(standing), course.feedback(student, lesson)
    files = {f"{name}.html": page.encode(errors="replace") for name in notebooks}
    # `nbgrader release_feedback` stops at a folder that lacks these two.
    for name in EXCHANGE_FILES:
        sent = course.submitted(student, lesson) / name
        if sent.is_file() and not sent.is_symlink():
            files[name] = sent.read_bytes()
        elif not (folder / name).exists():
            unguessable = hmac.digest(course.secret(), f"{lesson}/{student}".encode(), "sha256")
            files[name] = unguessable.hex().encode() if name == EXCHANGE_SECRET else b""
    for name, content in files.items():
        if not (folder / name).is_file() or (folder / name).read_bytes() != content:
            write_whole(folder / name, content)
    return page
