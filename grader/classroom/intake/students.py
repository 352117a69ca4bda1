"""Keeps the gradebook's students, and their folders, in step with what a download has shown."""

import shutil
from contextlib import suppress
from typing import Any

from nbgrader import api
from sqlalchemy import bindparam, delete, select, update

from grader.classroom.folder import Course
from grader.classroom.intake.filing import Filing
from grader.classroom.intake.recognition import Recogniser
from grader.classroom.lms.people import Person
from grader.classroom.records.decisions import decisions_path
from grader.classroom.records.gradebook import people_in
from grader.classroom.records.register import Register
from grader.classroom.records.results import marking_path
from grader.classroom.records.term import Term

Move = tuple[str, str, str]  # an old id, a new one, and the lesson
_STUDENT, _HANDED = api.Student.__table__, api.SubmittedAssignment.__table__


def with_work(course: Course) -> set[str]:
    return {student for lesson in course.lessons for student in course.students(lesson)}


def everyone(course: Course) -> list[Person]:
    with course.gradebook() as book:
        people = {student: Person(student) for student in with_work(course)} | people_in(book)
    return list(people.values())


def forget_if_spare(
    course: Course, book: api.Gradebook, register: Register, student: str, sent_as: str
) -> None:
    """One of whom nothing is known but the name on some work, which has proved to be another's."""
    person, term = people_in(book).get(student, Person()), Term.load(course.records)
    if not (
        student in register.listed
        or person.email
        or person.name not in ("", sent_as)
        or student in with_work(course)
        or any(student in term.concerned(lesson) for lesson in course.lessons)
        or any(student in queries for queries in register.queries.values())
        or book.db.scalar(select(_HANDED.c.id).where(_HANDED.c.student_id == student))
    ):
        register.students = {key: who for key, who in register.students.items() if who != student}
        book.db.execute(delete(_STUDENT).where(_STUDENT.c.id == student))
        book.db.commit()


def take_in(
    course: Course,
    register: Register,
    lesson: str,
    people: dict[str, Person],
    renamed: dict[str, str],
) -> list[Move]:
    """Records what a download or a roster has shown. Returns the work that could not be moved."""
    term = Term.load(course.records)
    term.rename(renamed)
    if groups := {student: person.group for student, person in people.items() if person.group}:
        term.groups[lesson] = groups
    if term != Term():
        term.save(course.records)
    with course.gradebook() as book:
        enrol(book, people)
        clashes = rename(course, book, register, renamed)
    register.save(course.records)
    return clashes


def hold_for_clash(course: Course, register: Register, clash: Move) -> str:
    """Returns the cause."""
    old, new, lesson = clash
    cause = f"{old} and {new} are one person, and each has a submission of {lesson}"
    filing = Filing(Recogniser(course, lesson), register, new)
    filing.ask(cause, *filing.other_attempts(), course.shown(course.submitted(old, lesson)))
    return cause


def _improves(person: Person, row: Any) -> bool:
    """A download's name may lack spaces, capitals or an apostrophe, and does not say its parts."""
    first, last = row.first_name, row.last_name
    if not (first or last) or (first, last) == ("", row.id):
        return True
    if first != "":
        return bool(person.parts) and person.name == f"{first or ''} {last or ''}".strip()
    new, old = ((" " in name, not name.islower(), len(name)) for name in (person.name, last or ""))
    return bool(person.parts) or (bool(person.name) and new > old)


def enrol(book: api.Gradebook, people: dict[str, Person]) -> None:
    """Fills in what is missing. A name that someone has entered stays."""
    enrolled = {row.id: row for row in book.db.execute(select(_STUDENT))}
    new, changed = [], []
    for student, person in people.items():
        # formgrader shows "None" for a part that is missing, and nothing for one that is empty.
        first, last = person.parts or ("", person.name or student)
        values: dict[str, str | None] = {"first_name": first, "last_name": last}
        if (row := enrolled.get(student)) and not _improves(person, row):
            values = {"first_name": row.first_name, "last_name": row.last_name}
        values["email"] = (row and row.email) or person.email or None
        if not row:
            new.append({"id": student, **values})
        elif any(getattr(row, name) != value for name, value in values.items()):
            changed.append({"student": student, **values})
    if new:
        book.db.execute(_STUDENT.insert(), new)
    if changed:
        book.db.execute(update(_STUDENT).where(_STUDENT.c.id == bindparam("student")), changed)
    book.db.commit()


def rename(
    course: Course, book: api.Gradebook, register: Register, renamed: dict[str, str]
) -> list[Move]:
    """Moves everything of theirs. Returns what stays, because the new id has work of its own."""
    if not renamed:
        return []
    lessons = course.lessons
    waiting = [
        (old, new, lesson)
        for old, new in renamed.items()
        for lesson in lessons
        if course.submitted(old, lesson).exists()
    ]
    free = {(new, lesson): (old, new, lesson) for old, new, lesson in waiting}
    moves = {
        move for (new, lesson), move in free.items() if not course.submitted(new, lesson).exists()
    }
    move_work(course, book, register, sorted(moves))

    register.students = {key: renamed.get(who, who) for key, who in register.students.items()}
    for decided in register.identified.values():
        decided |= {label: renamed.get(who, who) for label, who in decided.items()}
    for lesson, teams in register.teams.items():
        register.teams[lesson] = {renamed.get(a, a): renamed.get(b, b) for a, b in teams.items()}
    graded = set(book.db.scalars(select(_HANDED.c.student_id)))
    if unused := [{"student": old} for old in renamed if old not in graded]:
        book.db.execute(delete(_STUDENT).where(_STUDENT.c.id == bindparam("student")), unused)
        book.db.commit()
    return [move for move in waiting if move not in moves]


def move_work(course: Course, book: api.Gradebook, register: Register, moves: list[Move]) -> None:
    """With its marks, its records and the decisions about it."""
    enrol(book, {new: Person() for _, new, _ in moves})
    assignments = dict(book.db.execute(select(api.Assignment.name, api.Assignment.id)).all())
    marked = set(map(tuple, book.db.execute(select(_HANDED.c["student_id", "assignment_id"]))))
    rows = [
        {"old": old, "student_id": new, "lesson": assignments[lesson]}
        for old, new, lesson in moves
        if (old, assignments.get(lesson)) in marked and (new, assignments[lesson]) not in marked
    ]
    if rows:
        theirs = update(_HANDED).where(_HANDED.c.student_id == bindparam("old"))
        book.db.execute(theirs.where(_HANDED.c.assignment_id == bindparam("lesson")), rows)
        book.db.commit()
    for old, new, lesson in moves:
        for attempt in sorted(course.other_attempts(old, lesson).glob("*")):
            attempt.rename(course.place_for_attempt(new, lesson))
        for record in (decisions_path, marking_path):
            with suppress(FileNotFoundError):
                record(course.records, lesson, old).replace(record(course.records, lesson, new))
        for place in (course.autograded, course.feedback, course.submitted):
            if place(old, lesson).exists():
                shutil.rmtree(place(new, lesson), ignore_errors=True)
                place(new, lesson).parent.mkdir(parents=True, exist_ok=True)
                place(old, lesson).rename(place(new, lesson))
                with suppress(OSError):
                    place(old, lesson).parent.rmdir()
        if old in (receipts := register.receipts.get(lesson, {})):
            receipts[new] = receipts.pop(old)
        if old in (queries := register.queries.get(lesson, {})):
            queries[new] = queries.pop(old)
