"""Who is in a class: from the instructor's own list, a Canvas gradebook or a Moodle worksheet."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from grader.classroom.lms.tables import Table, cell, read_number, read_table
from grader.errors import UserError


@dataclass(frozen=True)
class Person:
    student: str = ""  # their id in the gradebook, if the list gives one
    name: str = ""
    email: str = ""
    lms_id: str = ""


def is_canvas(table: Table) -> bool:
    return (table.column("Student"), table.column("ID")) == (0, 1) and bool(table.column("Section"))


def participant_number(row: list[str]) -> str:
    """From a Moodle worksheet's first column: "Participant 123", in any language."""
    found = re.fullmatch(r"[^\d,@]+?(\d+)", cell(row, 0))
    return found[1] if found else ""


def is_moodle(table: Table) -> bool:
    """In another language, its many columns tell it from a list of ids such as student1."""
    headed = table.column("Identifier") == 0 or len(table.headings) >= 7
    return headed and all(map(participant_number, table.body))


def moodle_person(row: list[str]) -> Person:
    email = next((c.strip() for c in row[1:] if re.fullmatch(r"[^@\s]+@[^@\s]+", c.strip())), "")
    name = cell(row, 1) if read_number(cell(row, 1)) is None else ""
    return Person(name=name, email=email, lms_id=participant_number(row))


def name_key(name: str) -> str:
    """An LMS drops apostrophes and the like from file names. It keeps accents."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", name)).casefold()


def id_problem(student: str) -> str | None:
    """An id becomes a folder's name, on any system."""
    if (
        not student
        or len(student) > 100
        or re.search(r'^\.|[. ]$|[\x00-\x1f/\\*?\[\]<>:"|]', student)
    ):
        return f"{student!r} cannot be a student's id, since it cannot name a folder"
    return None


def _first_name_first(name: str) -> str:
    last, comma, first = name.partition(",")
    return f"{first.strip()} {last.strip()}" if comma else name


def read_roster(path: Path) -> list[Person]:
    table = read_table(path)
    if is_canvas(table):
        login = table.column("SIS Login ID")
        people = (
            Person(cell(row, login), _first_name_first(cell(row, 0)), lms_id=cell(row, 1))
            for row in table.body
        )
        return _checked(path, [person for person in people if person.lms_id])
    if is_moodle(table):
        return _checked(path, [moodle_person(row) for row in table.body])
    student = table.column("student_id", "id", "username")
    if student is None:
        raise UserError(
            f"{path} has no column `id`. A roster has the columns id, and any of name, "
            "first_name, last_name, email and lms_id; or it is a Canvas gradebook or a Moodle "
            f"worksheet. This one has: {', '.join(table.headings)}."
        )
    name, email = table.column("name", "full name"), table.column("email", "email address")
    first, last = table.column("first_name"), table.column("last_name")
    lms_id = table.column("lms_id", "lms_user_id", "participant", "identifier")
    people = (
        Person(
            cell(row, student),
            _first_name_first(cell(row, name)) or f"{cell(row, first)} {cell(row, last)}".strip(),
            cell(row, email),
            cell(row, lms_id).removeprefix("Participant "),
        )
        for row in table.body
    )
    listed = list(dict.fromkeys(people))
    if any(not person.student for person in listed):
        raise UserError(f"{path} has a line with no id.")
    return _checked(path, listed)


def _checked(path: Path, people: list[Person]) -> list[Person]:
    seen: dict[str, Person] = {}
    for person in people:
        if person.student and (problem := id_problem(person.student)):
            raise UserError(f"{path}: {problem}.")
        if person.lms_id and seen.setdefault(person.lms_id, person).student != person.student:
            raise UserError(f"{path} gives the number {person.lms_id} to two students.")
    return people
