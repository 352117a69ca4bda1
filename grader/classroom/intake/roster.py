"""Who is in a class: from the instructor's own list, a Canvas gradebook or a Moodle worksheet."""

import re
from pathlib import Path

from grader.base.errors import UserError
from grader.classroom.lms import canvas, moodle
from grader.classroom.lms.people import Person, named
from grader.classroom.lms.tables import Table, cell, read_table


def id_problem(student: str) -> str | None:
    """An id becomes a folder's name, on any system."""
    if (
        not student
        or len(student) > 100
        or re.search(r'^\.|[. ]$|[\x00-\x1f/\\*?\[\]<>:"|]', student)
    ):
        return f"{student!r} cannot be a student's id, since it cannot name a folder"
    return None


def read_roster(path: Path) -> list[Person]:
    table = read_table(path)
    if canvas.is_gradebook(table):
        people = [person for _, person in canvas.people(table)]
    elif moodle.is_worksheet(table):
        people = [person for _, person in moodle.people(table)]
    else:
        people = _own_list(table, path)
    seen: dict[str, Person] = {}
    for person in people:
        if person.student and (problem := id_problem(person.student)):
            raise UserError(f"{path}: {problem}.")
        if person.lms_id and seen.setdefault(person.lms_id, person).student != person.student:
            raise UserError(f"{path} gives the number {person.lms_id} to two students.")
    return people


def _own_list(table: Table, path: Path) -> list[Person]:
    """Or Canvas's list of a group set, whose headings are among these."""
    student = table.column("student_id", "id", "username", "login_id")
    canvas_id = table.column("canvas_user_id")
    if student is None and canvas_id is None:
        raise UserError(
            f"{path} has no column `id`. A roster has the columns id, and any of name, "
            "first_name, last_name, email, lms_id and group; or it is a Canvas gradebook or a "
            f"Moodle worksheet. This one has: {', '.join(table.headings)}."
        )
    name, email = table.column("name", "full name"), table.column("email", "email address")
    first = table.column("first_name", "given name", "forename")
    last = table.column("last_name", "family name", "surname")
    lms_id = table.column("lms_id", "lms_user_id", "canvas_user_id", "participant", "identifier")
    group = table.column("group", "group_name")
    people = (
        named(
            Person(
                cell(row, student),
                cell(row, name),
                cell(row, email),
                cell(row, lms_id).removeprefix("Participant "),
                cell(row, group),
            ),
            cell(row, first),
            cell(row, last),
        )
        for row in table.body
    )
    listed = list(dict.fromkeys(people))
    if any(not (person.student or (canvas_id is not None and person.lms_id)) for person in listed):
        raise UserError(f"{path} has a line with no id.")
    return listed
