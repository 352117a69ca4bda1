"""Fills marks into a Canvas gradebook or a Moodle worksheet, and changes no other cell."""

import re
from collections.abc import Callable, Iterator

from grader.classroom.intake.downloads import CANVAS, MOODLE
from grader.classroom.intake.roster import is_canvas, is_moodle, moodle_person, name_key
from grader.classroom.lms.tables import Table, cell, read_number
from grader.classroom.records.register import Register
from grader.classroom.records.standing import Placing
from grader.errors import UserError, unknown

_WhoIs = Callable[[list[str]], str | None]


def fill(
    table: Table, lessons: dict[str, list[Placing]], register: Register, heading: str | None
) -> Iterator[str]:
    """Yields what the instructor should know. Those who are left out begin with "Unmatched"."""
    if len(lessons) > 1 and (heading or not is_canvas(table)):
        raise UserError(f"Name the one lesson that this is for: {', '.join(lessons)}.")
    if not (is_canvas(table) or is_moodle(table)):
        raise UserError(
            "That is neither a Canvas gradebook, whose headings start with Student, ID and "
            'include Section, nor a Moodle worksheet, whose lines start like "Participant 12". '
            f"Its headings are: {', '.join(table.headings)}."
        )
    for lesson, entries in lessons.items():
        if is_canvas(table):
            column = (
                _named(table, heading) if heading else _canvas_column(table, lesson, len(lessons))
            )
            rows = [row for row in table.body if cell(row, 1)]
            tops = (row for row in table.body if cell(row, 0) == "Points Possible")
            top = read_number(cell(next(tops, []), column))
            who_is = _canvas_matcher(table, entries, register)
        else:
            column = _named(table, heading) if heading else _moodle_column(table)
            rows, top = table.body, read_number(cell(table.body[0], column + 1))
            who_is = _moodle_matcher(entries)
        yield f"{lesson} is in the column {table.headings[column]!r}."
        yield from _fill_column(table, rows, column, top, who_is, entries)


def _fill_column(
    table: Table,
    rows: list[list[str]],
    column: int,
    top: float | None,
    who_is: _WhoIs,
    entries: list[Placing],
) -> Iterator[str]:
    handed_in = {entry.student: entry for entry in entries if entry.handed_in}
    points = max((entry.points for entry in entries), default=0)
    if top and points and top != points:
        yield f"The column is out of {top:g} and the lesson out of {points:g}, so marks are scaled."
    students = [who_is(row) for row in rows]
    if handed_in and not handed_in.keys() & set(students):
        raise UserError(
            "No line of that file is a student who handed this lesson in. Is it from another "
            "course or, in Moodle, from another assignment?"
        )
    absent = []
    for row, student in zip(rows, students, strict=True):
        entry = handed_in.pop(student or "", None)
        if entry is None:
            absent.append(cell(row, 0 if is_canvas(table) else 1))
        elif cell(row, column).upper() == "EX":
            yield f"{entry.student} is excused, and stays so."
        elif entry.total is not None:
            mark = entry.total * top / points if top and points else entry.total
            if top and mark > top and not is_canvas(table):
                yield f"{entry.student} has extra credit, cut to {top:g} since Moodle skips more."
                mark = top
            row.extend([""] * (column + 1 - len(row)))
            row[column] = table.number(mark)
    if absent:
        yield f"No submission, so left as they were: {'; '.join(absent)}."
    for student in handed_in:
        yield f"Unmatched: {student} handed in, and has no line in the file."


def _named(table: Table, heading: str) -> int:
    titles = [re.sub(r" \(\d+\)$", "", title) for title in table.headings]
    for choices in (table.headings, titles):
        if choices.count(heading) == 1:
            return choices.index(heading)
    raise unknown("column", heading, table.headings)


def _canvas_column(table: Table, lesson: str, lessons: int) -> int:
    def words(text: str) -> set[str]:
        return {word.lstrip("0") for word in re.findall(r"[^\W_]+", text.casefold())}

    found = (re.fullmatch(r"(.*) \(\d+\)", heading) for heading in table.headings)
    titles = {column: title[1] for column, title in enumerate(found) if title}
    topic = words(lesson.partition("_")[2]) or words(lesson)
    for wanted in (words(lesson), topic):
        fitting = [column for column, title in titles.items() if wanted <= words(title)]
        if len(fitting) == 1:
            return fitting[0]
    if len(titles) == 1 and lessons == 1 and not _has_marks(table, *titles):
        return next(iter(titles))
    if not titles:
        raise UserError("That gradebook has no assignment. Make it in Canvas, and export again.")
    raise UserError(
        f"It is not clear which column is for {lesson}. Name the lesson, and give --column with "
        f"one of: {', '.join(map(repr, titles.values()))}."
    )


def _has_marks(table: Table, column: int) -> bool:
    return any(read_number(cell(row, column)) is not None for row in table.body if cell(row, 1))


def _moodle_column(table: Table) -> int:
    """Headings are translated. The grade comes just before its maximum, which never varies."""
    if (column := table.column("Grade")) is not None:
        return column
    for column in reversed(range(3, len(table.headings))):
        values = {read_number(cell(row, column)) for row in table.body}
        if len(values) == 1 and values.pop():
            return column - 1
    raise UserError(f"Give --column with the grade's heading, one of: {', '.join(table.headings)}.")


def _canvas_matcher(table: Table, entries: list[Placing], register: Register) -> _WhoIs:
    by_lms_id = {entry.lms_id: entry.student for entry in entries if entry.lms_id}
    by_login = {e.email.casefold(): e.student for e in entries if e.email}
    by_login |= {entry.student.casefold(): entry.student for entry in entries}
    logins = [table.column("SIS Login ID"), table.column("SIS User ID")]

    def who_is(row: list[str]) -> str | None:
        known = register.students.get(f"{CANVAS} {cell(row, 1)}") or by_lms_id.get(cell(row, 1))
        others = (by_login.get(cell(row, column).casefold()) for column in logins)
        return known or next(filter(None, others), None)

    return who_is


def _moodle_matcher(entries: list[Placing]) -> _WhoIs:
    receipts = {
        e.student: e.receipt for e in entries if e.receipt and e.receipt["system"] == MOODLE
    }
    by_number = {receipt["number"]: student for student, receipt in receipts.items()}
    # Someone who came through Moodle is found by number alone, so another lesson's sheet fails.
    by_email = {e.email.casefold(): e.student for e in entries if e.student not in receipts}

    def who_is(row: list[str]) -> str | None:
        person = moodle_person(row)
        if student := by_number.get(person.lms_id):
            sent_as = name_key(receipts[student]["name"])
            # With groups, the file's name starts with the group's; with blind marking, it has none.
            fits = sent_as.endswith(name_key(person.name)) or name_key(cell(row, 0)).startswith(
                sent_as
            )
            return student if fits else None
        return by_email.get(person.email.casefold()) if person.email else None

    return who_is
