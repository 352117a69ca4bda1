"""Fills marks into a Canvas gradebook or a Moodle worksheet, and changes no other cell."""

import re
import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from grader.base.errors import UserError, unknown
from grader.classroom.lms import canvas, moodle
from grader.classroom.lms.people import Person, name_key
from grader.classroom.lms.tables import Table, cell, read_number
from grader.classroom.records.register import Register
from grader.classroom.records.standing import Standing, State

_WhoIs = Callable[[list[str], Person], str | None]


@dataclass
class Filling:
    table: Table
    register: Register
    heading: str | None  # of the column, if the instructor has named it
    out_of: float | None  # likewise its maximum
    remarks: list[str] = field(default_factory=list)
    has_left_out: bool = False
    people: dict[str, Person] = field(default_factory=dict)  # as the file names those matched

    def fill(self, lessons: dict[str, list[Standing]], in_course: list[str]) -> None:
        table = self.table
        self.is_canvas = canvas.is_gradebook(table)
        if not (self.is_canvas or moodle.is_worksheet(table)):
            raise UserError(
                "That is neither a Canvas gradebook, whose headings start with Student, ID and "
                'include Section, nor a Moodle worksheet, whose lines start like "Participant 12". '
                f"Its headings are: {', '.join(table.headings)}."
            )
        if len(lessons) > 1 and (self.heading or self.out_of or not self.is_canvas):
            raise UserError(f"Name the one lesson that this is for: {', '.join(lessons)}.")
        used: dict[int, str] = {}
        for lesson, standings in lessons.items():
            if self.heading:
                column, is_sure = self._named(self.heading), True
            elif self.is_canvas:
                others = [name for name in in_course if name != lesson]
                column, is_sure = canvas.column_for(
                    table, lesson, others, is_only_lesson=len(lessons) == 1
                )
            else:
                column, is_sure = moodle.grade_column(table), True
            if used.setdefault(column, lesson) != lesson:
                raise UserError(
                    f"{used[column]} and {lesson} both fit {table.headings[column]!r}. "
                    "Name one lesson, and give --column."
                )
            self.remarks.append(f"{lesson} is in the column {table.headings[column]!r}.")
            self._fill_column(lesson, standings, column, is_sure=is_sure)

    def _named(self, heading: str) -> int:
        titles = [re.sub(r" \(\d+\)$", "", title) for title in self.table.headings]
        for choices in (self.table.headings, titles):
            if choices.count(heading) == 1:
                return choices.index(heading)
        raise unknown("column", heading, self.table.headings)

    def _maximum(self, column: int, points: float) -> float:
        stated = (canvas if self.is_canvas else moodle).maximum(self.table, column)
        if not (top := self.out_of or read_number(stated)):
            found = f"gives {stated!r} as" if stated else "does not give"
            raise UserError(
                f"The file {found} the maximum of {self.table.headings[column]!r}, so marks cannot "
                f"be scaled to it. Say what it is, as in --out-of {points:g}."
            )
        if points and top != points:
            self.remarks.append(
                f"The column is out of {top:g} and the lesson out of {points:g}, "
                "so marks are scaled."
            )
        return top

    def _fill_column(
        self, lesson: str, standings: list[Standing], column: int, *, is_sure: bool
    ) -> None:
        table, system = self.table, canvas if self.is_canvas else moodle
        handed_in = {s.student: s for s in standings if s.state is not State.ABSENT}
        points = max((standing.points for standing in standings), default=0)
        who_is = self._canvas_matcher(standings) if self.is_canvas else _moodle_matcher(standings)
        lines = [(row, p, handed_in.get(who_is(row, p) or "")) for row, p in system.people(table)]
        matched = {standing.student for _, _, standing in lines if standing}
        # Someone who is only excused would be found in any assignment's file.
        senders = {student for student, s in handed_in.items() if s.submission} or set(handed_in)
        if senders and not senders & matched:
            raise UserError(_why_no_line_fits(list(handed_in.values())))
        is_occupied = any(cell(row, column) for row, _, _ in lines)
        # A group's number is not in the worksheet, so nothing shows that this is its assignment.
        is_sure &= bool(self.heading) or self.is_canvas or not any(p.group for _, p, _ in lines)
        if is_occupied and not is_sure:
            title = re.sub(r" \(\d+\)$", "", table.headings[column])
            raise UserError(
                f"The column {title!r} may be {lesson}'s, but it already holds marks. To write "
                f"over them, give --column {shlex.quote(title)}. Or name another with --column."
            )
        top = self._maximum(column, points)
        for row, person, standing in lines:
            if standing:
                self._put(row, column, standing, top)
            if standing and (self.is_canvas or not person.group):
                self.people[standing.student] = person
        absent = [person.name or cell(row, 0) for row, person, standing in lines if not standing]
        if absent:
            self.remarks.append(f"No submission, so left as they were: {'; '.join(absent)}.")
            self._look_for_groups(lesson, lines)
        folders = {student: s.filed_under or student for student, s in handed_in.items()}
        unsent = {student for student, s in handed_in.items() if s.earned and not s.submission}
        for student in sorted(set(folders.values()) - {folders[student] for student in matched}):
            did = f"is {handed_in[student].state}" if student in unsent else "handed in"
            self._leave_out(f"Unmatched: {student} {did}, and has no line in the file.")

    def _put(self, row: list[str], column: int, standing: Standing, top: float) -> None:
        student, held = standing.student, cell(row, column)
        if standing.state is State.EXCUSED and self.is_canvas:
            self.table.put(row, column, "EX")
        elif standing.state is State.EXCUSED:
            left = f", and the file's {held} is left there" if held else ""
            self.remarks.append(
                f"{student} is excused. A worksheet cannot say so{left}. "
                "Exclude the grade in Moodle."
            )
        elif held.upper() == "EX":
            self.remarks.append(f"{student} is excused in the file, and stays so.")
        elif standing.total is not None:
            mark = standing.total * top / standing.points if standing.points else standing.total
            if mark > top and not self.is_canvas:
                self.remarks.append(
                    f"{student} has extra credit, cut to {top:g} since Moodle skips more."
                )
                mark = top
            self.table.put(row, column, self.table.number(mark))
        elif held:
            self.remarks.append(f"{student} has no mark now, and the file's {held} is left there.")

    def _leave_out(self, remark: str) -> None:
        self.remarks.append(remark)
        self.has_left_out = True

    def _look_for_groups(
        self, lesson: str, lines: list[tuple[list[str], Person, Standing | None]]
    ) -> None:
        """Canvas names a group's file for the group, and its gradebook does not list groups."""
        in_teams = set(self.register.teams.get(lesson, {}).values())
        unlike = [
            standing.receipt["name"]
            for _, person, standing in lines
            if standing and standing.receipt and standing.receipt["system"] == canvas.SYSTEM
            if (standing.filed_under or standing.student) not in in_teams
            if standing.receipt["name"] and not _is_named_for(standing.receipt["name"], person)
        ]
        if unlike:
            self._leave_out(
                f"Some work is not named for its sender ({', '.join(unlike[:3])}). If it is a "
                "group's, the other members have no mark: collect again, with a --roster that has "
                "a `group` column."
            )

    def _canvas_matcher(self, standings: list[Standing]) -> _WhoIs:
        people = [standing.person for standing in standings]
        by_lms_id = {person.lms_id: person.student for person in people if person.lms_id}
        by_login = {person.email.casefold(): person.student for person in people if person.email}
        by_login |= {person.student.casefold(): person.student for person in people}
        other_id = self.table.column("SIS User ID")
        handed_in = {s.student for s in standings if s.state is not State.ABSENT}

        def who_is(row: list[str], person: Person) -> str | None:
            known = self.register.students.get(f"{canvas.SYSTEM} {person.lms_id}")
            logins = (
                by_login.get(text.casefold()) for text in (person.student, cell(row, other_id))
            )
            found = (known, by_lms_id.get(person.lms_id), *logins)
            return next((student for student in found if student in handed_in), None)

        return who_is


def _is_named_for(sent_as: str, person: Person) -> bool:
    return any(name_key(word) in name_key(sent_as) for word in person.name.split() if word[1:])


def _moodle_matcher(standings: list[Standing]) -> _WhoIs:
    own = (standing for standing in standings if not standing.filed_under)
    receipts = {
        s.student: s.receipt for s in own if s.receipt and s.receipt["system"] == moodle.SYSTEM
    }
    by_number = {receipt["number"]: student for student, receipt in receipts.items()}
    by_group = {name_key(receipt["name"]): student for student, receipt in receipts.items()}
    # Someone who came through Moodle is found by number alone, so another lesson's sheet fails.
    by_email = {
        s.person.email.casefold(): s.student for s in standings if s.student not in receipts
    }

    holders = {standing.student: standing.filed_under for standing in standings}
    # Someone with a mark or an excusal and no submission has no number.
    absent = [s for s in standings if not (s.submission or s.person.email)]
    by_name = {name_key(s.person.name): s.student for s in absent if s.person.name}
    names = Counter(name_key(standing.person.name) for standing in standings)

    def who_is(_: list[str], person: Person) -> str | None:
        if person.group and (group := by_group.get(name_key(person.group))):
            member = by_email.get(person.email.casefold()) if person.email else None
            return member if member and holders[member] == group else group
        if student := by_number.get(person.lms_id):
            # Under anonymous marking the file, the line or both have no name.
            sent_as, listed_as = name_key(receipts[student]["name"]), name_key(person.name)
            if not sent_as or sent_as.endswith(listed_as):
                return student
        named = by_name.get(name_key(person.name)) if names[name_key(person.name)] == 1 else None
        return (by_email.get(person.email.casefold()) if person.email else None) or named

    return who_is


def _why_no_line_fits(handed_in: list[Standing]) -> str:
    numbers = (standing.receipt["number"] for standing in handed_in if standing.receipt)
    if any(number.startswith(canvas.ANONYMOUS) for number in numbers):
        return (
            "That work was downloaded anonymously, and Canvas's gradebook does not say whose it "
            "is. Export without --into for the marks by anonymous id. Or, once Canvas shows the "
            "names, download and collect it again: the marks move to the students."
        )
    return (
        "No line of that file is a student who handed this lesson in. Is it from another "
        "course or, in Moodle, from another assignment?"
    )
