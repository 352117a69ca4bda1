"""The commands that give out marks: the class report, and grade files."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from grader.base.errors import UserError
from grader.base.files import zipped
from grader.classroom.folder import Course
from grader.classroom.intake.students import enrol
from grader.classroom.lms import canvas
from grader.classroom.lms.tables import read_table
from grader.classroom.records.register import Register
from grader.classroom.records.standing import Standing, State, by_lesson
from grader.classroom.reports.export import feedback_file, plain_table, totals_table
from grader.classroom.reports.feedback import feedback_page, refresh_feedback
from grader.classroom.reports.report import Report
from grader.classroom.reports.sheets import Filling
from grader.classroom.reports.status import some_of
from grader.classroom.reports.totals import Totals
from grader.classroom.source import Source, notebook_names
from grader.cli.console import say
from grader.cli.outputs import write


def report(lessons: list[str], output: Path) -> None:
    from grader.classroom.marking.locating import Locator  # `export` has no need to load it

    course = Course(Path.cwd())
    course.require_free_to_write(output)
    with course.locked(), Locator() as locator:
        made = Report(course, output)
        course.require_free_to_write(made.mistakes_path)
        for lesson, standings in by_lesson(course, lessons):
            source = Source.read(course, lesson)
            made.add(source, standings, partial(locator.locate, source))
        if not made.lessons:
            raise course.no_submissions()
        write(course, "report", made.mistakes_path, made.mistakes_page())
        write(course, "report", output, made.page())
    if locator.obstacle:
        say(f"Some faults are not underlined, since code cannot be run here: {locator.obstacle}.")
    say(f"Open {output} in a browser. {made.mistakes_path} names no one, and is for a screen.")


def export(
    lessons: list[str],
    into: Path | None,
    column: str | None,
    out_of: float | None,
    output: Path | None,
    feedback: Path | None,
    totals: bool,
) -> int:
    course, output = Course(Path.cwd()), output or Path("grades.csv")
    if (column or out_of) and not into:
        raise UserError("--column and --out-of are for use with --into.")
    if totals and into:
        raise UserError("--totals writes a file of its own. An LMS works out its own totals.")
    if out_of is not None and not (math.isfinite(out_of) and out_of > 0):
        raise UserError("--out-of must be a number above 0.")
    for option, path in (("--output", output), ("--feedback", feedback)):
        if into and path and into.resolve() == path.resolve():
            raise UserError(f"{into} would be written over. Give another name with {option}.")
    course.require_free_to_write(output, feedback)
    with course.locked():
        found, register = dict(by_lesson(course, lessons)), Register.load(course.records)
        if not found:
            raise course.no_submissions()
        standings = [standing for listed in found.values() for standing in listed]
        if feedback and found.keys() - [*found][:1] and any(_has_lms_name(s) for s in standings):
            raise UserError("An LMS takes one lesson's feedback at a time. Name the lesson.")
        term = Totals(register)
        for lesson, listed in found.items() if totals else ():
            term.add(lesson, listed)
        table = (
            read_table(into) if into else totals_table(term) if totals else plain_table(standings)
        )
        filling = Filling(table, register, column, out_of)
        if into:
            filling.fill(found, course.lessons)
            with course.gradebook() as book:
                enrol(book, filling.people)
        pages = _refreshed_feedback(course, found)
        files = dict(feedback_file(*pair) for pair in pages if feedback)
        write(course, "export", output, table.content())
        if feedback:
            write(course, "export", feedback, zipped(files))

    blank = [s for s in standings if s.state in (State.HELD, State.NOT_GRADED)]
    missing = [f"Left blank: {s.student}, {s.lesson}: {s.why}." for s in blank]
    for lesson in found:
        waiting = register.unplaced.get(lesson, {}).values()
        missing += (f"Not placed, in {lesson}: {work['cause']}." for work in waiting)
    if unsure := [row.person.student for row in term.rows if row.waits_for]:
        missing.append(f"No total yet for {some_of(unsure)}. The notes in the file say why.")
    for remark in (*filling.remarks, *missing):
        say(remark)
    flagged = [s for s in standings if s.late is not False and s.system == canvas.SYSTEM]
    if late := [f"{standing.student} ({standing.lesson})" for standing in flagged]:
        say(
            f"Late in Canvas: {', '.join(late)}. Canvas gives no times, so these marks are raw, "
            "and Canvas's own late policy applies the penalty."
        )
    if spared := [s.student for s in flagged if s.is_extended or s.override]:
        say(f"Canvas knows nothing of what you arranged with {some_of(spared)}. Waive it there.")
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
        shared = {standing.filed_under for standing in standings}
        for standing in standings:
            page = refresh_feedback(course, standing, notebooks)
            if not standing.submission or standing.filed_under:
                continue
            # The whole group gets this page, so it has nothing that was arranged with one member.
            if standing.earned and standing.student in shared and not standing.is_group:
                standing, page = standing.earned, None
            if standing.state is not State.NOT_GRADED:
                yield standing, page or feedback_page(standing)
