"""The commands for instructors, but for `grade`."""

from collections.abc import Sequence
from pathlib import Path

from grader.classroom.folder import Course
from grader.classroom.intake import collect as collecting
from grader.classroom.intake.downloads import CANVAS
from grader.classroom.intake.roster import read_roster
from grader.classroom.lms.gradescope.bundle import autograder_files
from grader.classroom.lms.tables import read_table
from grader.classroom.records.gradebook import Recorder
from grader.classroom.records.register import Register
from grader.classroom.records.standing import Placing, overview
from grader.classroom.release import publish as releasing
from grader.classroom.release.example import write_example
from grader.classroom.reports import sheets
from grader.classroom.reports.export import feedback_files, plain_table
from grader.classroom.reports.feedback import refresh_feedback
from grader.classroom.reports.report import report_page
from grader.classroom.template import load_template
from grader.cli.console import say
from grader.course import SOLUTIONS, choose_lessons, find_lesson, lessons_in
from grader.errors import UserError
from grader.files import write_whole, write_zip


def init(folder: Path, lessons: str | None, example: bool) -> None:
    for line in releasing.start_course(folder, choose_lessons(lessons, lessons_in(SOLUTIONS))):
        say(line)
    if example:
        write_example(folder / "example")
        say(f"A made-up class's work on 02_padding is in {folder / 'example'}.")
    say(f"{folder} is ready. Run the instructor's commands from inside it.")


def release(
    lessons: str | None,
    output: Path,
    points: list[str],
    written: float | None,
    hold_back: bool | None,
) -> None:
    course = Course(Path.cwd())
    files: dict[str, bytes] = {}
    chosen = choose_lessons(lessons, course.lessons)
    with course.locked():
        releasing.adjust(course, chosen, releasing.read_points(points), written, hold_back)
        for lesson in chosen:
            template = load_template(course, lesson)
            template.require_known_exercises(course.solutions / lesson)
            if kept := releasing.publish(course, template):
                say(f"Someone had worked in {lesson}'s starter. That copy is now {kept}.")
            files |= releasing.released_files(template)
            say(f"{lesson}: {template.points:g} points")
    write_zip(output, files)
    say(f"Give {output} to your students.")


def collect(lesson: str, download: Path, roster: Path | None) -> int:
    course = Course(Path.cwd())
    lesson = find_lesson(lesson, course.lessons)
    found = collecting.collect(course, lesson, download, read_roster(roster) if roster else None)
    source = f" from {' and '.join(sorted(found.systems))}" if found.systems else ""
    counts = f"{found.new} filed, {found.unchanged} unchanged, {len(found.unplaced)} not placed"
    say(f"{lesson}{source}: {counts}.")
    for note in found.notes:
        say(f"  {note}")
    for problem in found.unplaced:
        say(f"  NOT PLACED: {problem}.")
    return 1 if found.unplaced else 0


def _overviews(course: Course, names: Sequence[str], *, refresh: bool) -> dict[str, list[Placing]]:
    if not (lessons := course.choose(names)):
        raise UserError(f"There are no submissions in {course.submitted}.")
    register = Register.load(course.records)
    with course.gradebook() as book:
        found = {lesson: overview(course, book, register, lesson) for lesson in lessons}
        for lesson, entries in found.items() if refresh else ():
            graded = [(e.student, e.result, e.standing) for e in entries if e.result and e.standing]
            if graded:
                recorder = Recorder(book, lesson, course.config)
                for student, result, standing in graded:
                    refresh_feedback(course, recorder, student, result, standing)
    return found


def report(lessons: list[str], output: Path) -> None:
    write_whole(output, report_page(_overviews(Course(Path.cwd()), lessons, refresh=False)))
    say(f"Open {output} in a browser.")


def export(
    lessons: list[str],
    into: Path | None,
    column: str | None,
    output: Path | None,
    feedback: Path | None,
) -> int:
    course, output = Course(Path.cwd()), output or Path("grades.csv")
    if column and not into:
        raise UserError("--column is for use with --into.")
    if into and into.resolve() == output.resolve():
        raise UserError(f"{into} would be written over. Give another name with --output.")
    with course.locked():
        found = _overviews(course, lessons, refresh=True)
    entries = [entry for listed in found.values() for entry in listed]
    table = read_table(into) if into else plain_table(entries)
    remarks = list(sheets.fill(table, found, Register.load(course.records), column)) if into else []
    pages = feedback_files(course, found) if feedback else {}

    blank = [entry for entry in entries if entry.handed_in and entry.why_blank]
    remarks += [f"Left blank: {e.student}, {e.lesson}: {e.why_blank}." for e in blank]
    flagged = (e for e in entries if e.late and e.receipt and e.receipt["system"] == CANVAS)
    if late := [f"{entry.student} ({entry.lesson})" for entry in flagged]:
        remarks.append(
            f"Late in Canvas: {', '.join(late)}. Canvas gives no times, so these marks are raw, "
            "and Canvas's own late policy applies the penalty."
        )
    write_whole(output, table.text())
    for remark in remarks:
        say(remark)
    say(f"Wrote {output}.")
    if feedback:
        write_zip(feedback, pages)
        say(f"Wrote {feedback}, with {len(pages)} feedback pages.")
    return 1 if blank or any(remark.startswith("Unmatched") for remark in remarks) else 0


def gradescope(lesson: str, output: Path | None) -> None:
    course = Course(Path.cwd())
    lesson = find_lesson(lesson, course.lessons)
    with course.locked():
        template, secret = load_template(course, lesson), course.secret()
    template.require_known_exercises(course.solutions / lesson)
    output = output or Path(f"{lesson}-autograder.zip")
    write_zip(output, autograder_files(template, secret))
    points = template.points - sum(template.manual_points.values())
    say(f"Upload {output} as the autograder, worth {points:g} points. Keep it from students.")
