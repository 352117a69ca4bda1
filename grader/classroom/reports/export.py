"""What goes back to the LMS: a plain grade file, and a zip of feedback pages."""

from collections.abc import Iterable

from grader.classroom.folder import Course
from grader.classroom.lms.tables import Table, as_text
from grader.classroom.records.standing import Placing
from grader.classroom.reports.feedback import page_path
from grader.errors import UserError

HEADINGS = "student name email lesson score max_score raw_score late_penalty late status".split()  # noqa: SIM905


def plain_table(entries: Iterable[Placing]) -> Table:
    table = Table([HEADINGS])
    for entry in entries:
        score = raw = penalty = ""
        if entry.standing and entry.total is not None:
            marks = (entry.total, entry.standing.raw, entry.standing.penalty)
            score, raw, penalty = map(table.number, marks)
        who = map(as_text, (entry.student, entry.name, entry.email, entry.lesson))
        late, status = "yes" if entry.late else "", as_text(entry.why_blank or "graded")
        table.rows.append([*who, score, table.number(entry.points), raw, penalty, late, status])
    return table


def feedback_files(course: Course, lessons: dict[str, list[Placing]]) -> dict[str, bytes]:
    """Each page under the name by which its LMS knows whose it is."""
    files = {}
    for lesson, entries in lessons.items():
        for entry in entries:
            prefix = entry.receipt["reply_prefix"] if entry.receipt else ""
            if prefix and len(lessons) > 1:
                raise UserError("An LMS takes one lesson's feedback at a time. Name the lesson.")
            page = page_path(course.feedback, lesson, entry.student)
            if entry.handed_in and not entry.stale and page.is_file():
                files[f"{prefix or entry.student + '/'}{lesson}-feedback.html"] = page.read_bytes()
    return files
