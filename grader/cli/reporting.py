"""The commands that give out marks: the class report, and grade files."""

import math
from collections.abc import Iterator
from pathlib import Path

from grader.base.errors import UserError
from grader.base.files import write_whole, write_zip
from grader.classroom.folder import Course
from grader.classroom.lms import canvas
from grader.classroom.lms.tables import read_table
from grader.classroom.records.register import Register
from grader.classroom.records.results import marking_path
from grader.classroom.records.standing import Standing, State, by_lesson
from grader.classroom.reports.export import feedback_file, plain_table
from grader.classroom.reports.feedback import feedback_page, write_feedback
from grader.classroom.reports.report import report_page
from grader.classroom.reports.sheets import Filling
from grader.classroom.source import notebook_names
from grader.cli.console import say


def _standings(course: Course, names: list[str]) -> dict[str, list[Standing]]:
    if not (found := by_lesson(course, names)):
        raise course.no_submissions()
    return found


def report(lessons: list[str], output: Path) -> None:
    course = Course(Path.cwd())
    course.require_free_to_write(output)
    with course.locked():
        write_whole(output, report_page(_standings(course, lessons), Register.load(course.records)))
    say(f"Open {output} in a browser.")


def export(
    lessons: list[str],
    into: Path | None,
    column: str | None,
    out_of: float | None,
    output: Path | None,
    feedback: Path | None,
) -> int:
    course, output = Course(Path.cwd()), output or Path("grades.csv")
    if (column or out_of) and not into:
        raise UserError("--column and --out-of are for use with --into.")
    if out_of is not None and not (math.isfinite(out_of) and out_of > 0):
        raise UserError("--out-of must be a number above 0.")
    for option, path in (("--output", output), ("--feedback", feedback)):
        if into and path and into.resolve() == path.resolve():
            raise UserError(f"{into} would be written over. Give another name with {option}.")
    course.require_free_to_write(output, feedback)
    with course.locked():
        found, register = _standings(course, lessons), Register.load(course.records)
        standings = [standing for listed in found.values() for standing in listed]
        if feedback and found.keys() - [*found][:1] and any(_has_lms_name(s) for s in standings):
            raise UserError("An LMS takes one lesson's feedback at a time. Name the lesson.")
        table = read_table(into) if into else plain_table(standings)
        filling = Filling(table, register, column, out_of)
        if into:
            filling.fill(found, course.lessons)
        pages = _refreshed_feedback(course, found)
        files = dict(feedback_file(*pair) for pair in pages if feedback)
        write_whole(output, table.content())
        if feedback:
            write_zip(feedback, files)

    blank = [s for s in standings if s.state in (State.HELD, State.NOT_GRADED)]
    missing = [f"Left blank: {s.student}, {s.lesson}: {s.why}." for s in blank]
    for lesson in found:
        waiting = register.unplaced.get(lesson, {}).values()
        missing += (f"Not placed, in {lesson}: {work['cause']}." for work in waiting)
    for remark in (*filling.remarks, *missing):
        say(remark)
    flagged = (
        s for s in standings if s.late and s.receipt and s.receipt["system"] == canvas.SYSTEM
    )
    if late := [f"{standing.student} ({standing.lesson})" for standing in flagged]:
        say(
            f"Late in Canvas: {', '.join(late)}. Canvas gives no times, so these marks are raw, "
            "and Canvas's own late policy applies the penalty."
        )
    if missing:
        say("`mindthepad status` gives the command that settles each.")
    say(f"Wrote {output}.")
    if table.encoding != "utf-8":
        say(f"Like {into}, it is in {table.encoding}. Your LMS may want it saved as CSV UTF-8.")
    if feedback:
        say(f"Wrote {feedback}, with {len(files)} feedback pages.")
    return 1 if missing or filling.has_left_out else 0


def _has_lms_name(standing: Standing) -> bool:
    return bool(standing.receipt and standing.receipt["reply_prefix"])


def _refreshed_feedback(
    course: Course, found: dict[str, list[Standing]]
) -> Iterator[tuple[Standing, str]]:
    """Brings feedback/ up to date, and yields the pages that are worth sending."""
    for lesson, standings in found.items():
        notebooks = notebook_names(course, lesson)
        for standing in (s for s in standings if s.submission and not s.filed_under):
            if marking_path(course.records, lesson, standing.student).exists():
                page = write_feedback(course, standing, notebooks)
            else:  # what lies in feedback/ is nbgrader's, and is left alone
                page = feedback_page(standing)
            if standing.state is not State.NOT_GRADED:
                yield standing, page
