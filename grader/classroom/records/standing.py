"""Where each student stands in a lesson, from the gradebook, our results and submitted/."""

from dataclasses import dataclass

from nbgrader import api
from sqlalchemy import select

from grader.classroom.folder import Course
from grader.classroom.intake.submission import Submission
from grader.classroom.records.gradebook import Standing, standings
from grader.classroom.records.register import Receipt, Register
from grader.classroom.records.results import Marking, load_result
from grader.errors import UserError


@dataclass(frozen=True)
class Placing:
    lesson: str
    points: float
    student: str
    name: str
    email: str
    lms_id: str
    handed_in: bool
    stale: bool  # what lies under submitted/ is not what was graded
    standing: Standing | None
    result: Marking | None  # None too if plain nbgrader did the grading
    receipt: Receipt | None

    @property
    def why_blank(self) -> str:
        if not self.handed_in:
            return "nothing handed in"
        if self.result and self.result["problem"]:
            return self.result["problem"]
        if self.stale:
            return "it has changed since it was graded"
        if self.standing is None:
            return "not graded yet"
        if self.standing.awaiting:
            return f"a person has still to mark {', '.join(self.standing.awaiting)}"
        return ""

    @property
    def total(self) -> float | None:
        return self.standing.total if self.standing and not self.why_blank else None

    @property
    def late(self) -> bool:
        flagged = self.receipt is not None and self.receipt["late"]
        return flagged or bool(self.standing and self.standing.seconds_late)


def overview(course: Course, book: api.Gradebook, register: Register, lesson: str) -> list[Placing]:
    """An entry for everyone in the gradebook or under submitted/."""
    recorded, handed_in = standings(book, lesson), set(course.students(lesson))
    points = book.db.scalar(select(api.Assignment.max_score).filter_by(name=lesson)) or 0
    known = api.Student
    columns = known.id, known.first_name, known.last_name, known.email, known.lms_user_id
    enrolled = {
        row[0]: [value or "" for value in row[1:]] for row in book.db.execute(select(*columns))
    }
    entries = []
    for student in sorted(handed_in | enrolled.keys()):
        first, last, email, lms_id = enrolled.get(student, [""] * 4)
        result = load_result(course.records, lesson, student) if student in handed_in else None
        entries.append(
            Placing(
                lesson=lesson,
                points=points,
                student=student,
                name=f"{first} {last}".strip(),
                email=email,
                lms_id=lms_id,
                handed_in=student in handed_in or student in recorded,
                stale=result is not None and _has_changed(course, lesson, student, result),
                standing=recorded.get(student),
                result=result,
                receipt=register.receipts.get(lesson, {}).get(student),
            )
        )
    return entries


def _has_changed(course: Course, lesson: str, student: str, result: Marking) -> bool:
    if result["problem"]:
        return False
    try:
        return (
            Submission.read(course.submitted / student / lesson).fingerprint()
            != result["of_submission"]
        )
    except UserError:
        return True
