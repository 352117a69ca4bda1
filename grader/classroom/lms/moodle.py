"""Moodle: NAME_NUMBER_assignsubmission_file, and the offline grading worksheet."""

import re
from dataclasses import replace

from grader.base.errors import UserError
from grader.classroom.lms.archive import DownloadedFile
from grader.classroom.lms.people import Person
from grader.classroom.lms.tables import Table, cell, read_number
from grader.classroom.lms.uploads import Known, Sender, Upload, split_prefix

SYSTEM = "Moodle"
_NAME = re.compile(r"(.+?)_(\d+)_assignsubmission_[a-z]+(?:_(.*))?")


def read_names(entries: list[DownloadedFile], _: Known) -> list[Upload | None]:
    uploads = [_read(entry) for entry in entries]
    senders = {upload.sender for upload in uploads if upload}
    names = {sender.name for sender in senders}
    # Under anonymous marking everyone is called "Participant", in the site's language.
    is_one_word = len(names) == 1 and " " not in "".join(names)
    if names == {"Participant"} or (is_one_word and len(senders) > 1):
        return [u and replace(u, sender=Sender(SYSTEM, u.sender.number)) for u in uploads]
    return uploads


def _read(entry: DownloadedFile) -> Upload | None:
    if not (found := _NAME.fullmatch(entry.parts[0])):
        return None
    name, number, flat_name = found.groups()
    file, prefix = split_prefix(entry, flat_name)
    return Upload(Sender(SYSTEM, number, name), file, reply_prefix=prefix)


def _participant(row: list[str]) -> str:
    """From a worksheet's first column: "Participant 123", in any language."""
    found = re.fullmatch(r"[^\d,@]+?(\d+)", cell(row, 0))
    return found[1] if found else ""


def _lines(table: Table) -> list[list[str]]:
    """Without any that was added in a spreadsheet, such as a total."""
    return [row for row in table.body if _participant(row)]


def is_worksheet(table: Table) -> bool:
    """In another language, its many columns tell it from a list of ids such as student1."""
    headed = table.column("Identifier") == 0 or len(table.headings) >= 6
    return headed and 2 * len(_lines(table)) > len(table.body)


def people(table: Table) -> list[tuple[list[str], Person]]:
    """An anonymous worksheet has no name, and so no address either."""
    group = table.column("Group", "Gruppe", "Groupe", "Grupo", "Gruppo", "Groep")
    listed = []
    for row in _lines(table):
        email = next(
            (c.strip() for c in row[1:] if re.fullmatch(r"[^@\s]+@[^@\s]+", c.strip())), ""
        )
        has_name = email or table.column("Full name") == 1
        name = cell(row, 1) if has_name and cell(row, 1) != email else ""
        person = Person("", name, email, _participant(row), cell(row, group), system=SYSTEM)
        listed.append((row, person))
    return listed


def grade_column(table: Table) -> int:
    """Headings are translated. The grade comes just before its maximum, which never varies."""
    if (column := table.column("Grade")) is not None:
        return column
    for column in reversed(range(2, len(table.headings))):
        values = {read_number(cell(row, column)) for row in _lines(table)}
        if len(values) == 1 and values.pop():
            return column - 1
    raise UserError(f"Give --column with the grade's heading, one of: {', '.join(table.headings)}.")


def maximum(table: Table, column: int) -> str:
    return cell(_lines(table)[0], column + 1)
