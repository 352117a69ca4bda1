"""A term's chores: due dates, extensions, overrides and excusals. Each can be taken back."""

import math

from grader.base.errors import UserError
from grader.classroom.records.clock import Zone, now, read_period, read_when
from grader.classroom.records.standing import Standings
from grader.classroom.records.term import Extension, Override, extended_due


class Chores:
    """For use while the course is locked. Each method returns what it understood and did."""

    def __init__(self, standings: Standings) -> None:
        self.standings, self.term, self.book = standings, standings.term, standings.book
        self.course, self.lesson = standings.course, standings.lesson

    def _usual_zone(self) -> tuple[Zone, str]:
        """That of a time which names none, and where it comes from."""
        if self.lesson in self.term.zones:
            return self.standings.zone, "that of this lesson's due date"
        if self.term.zone:
            return Zone(self.term.zone), "the last that you named"
        if configured := self.course.config.NbGraderAPI.get("timezone"):
            return Zone.named(str(configured)), "c.NbGraderAPI.timezone"
        return Zone.of_this_computer(), "this computer's"

    def set_due(self, when: str) -> list[str]:
        usual, origin = self._usual_zone()
        due, zone = read_when(when, usual)
        self.term.zones[self.lesson] = zone.name
        if zone is not usual and "/" in zone.name:
            self.term.zone = zone.name
        before = self.book.due
        self.term.save(self.course.records)
        self.book.set_due(due)
        said = [f"{self.lesson} is due {zone.shown(due)}."]
        if zone != Zone():
            said.append(f"The gradebook has that as {Zone().shown(due)}.")
        if zone is usual:
            said.append(
                f"You named no time zone, so it is {origin}. To name one, add it at the end."
            )
        if before and before != due:
            said.append(f"It was due {zone.shown(before)}.")
        return said + ["That time has passed."] * (due < now())

    def clear_due(self) -> list[str]:
        if not (before := self.book.due):
            raise UserError(f"{self.lesson} has no due date.")
        self.book.set_due(None)
        self.term.zones.pop(self.lesson, None)
        self.term.save(self.course.records)
        return [f"{self.lesson} has no due date now. It was {self.standings.zone.shown(before)}."]

    def extend(self, student: str, when: str) -> list[str]:
        due, zone = self.book.due, self.standings.zone
        if not due:
            raise UserError(
                f"{self.lesson} has no due date. Set one with `mindthepad due {self.lesson} WHEN`."
            )
        if (period := read_period(when)) is not None:
            extension = Extension(until="", seconds=period.total_seconds())
        else:
            try:
                extension = Extension(until=str(read_when(when, zone)[0]), seconds=0)
            except UserError as error:
                raise UserError(f"{error} Or give a period, such as 2d or 36h.") from None
        if (until := extended_due(extension, due, zone)) <= due:
            raise UserError(f"That is no later than the class's due date, {zone.shown(due)}.")
        self.term.extensions.setdefault(self.lesson, {})[student] = extension
        self.term.save(self.course.records)
        return [
            f"For {student}, {self.lesson} is due {zone.shown(until)}.",
            f"For the class it is due {zone.shown(due)}.",
        ]

    def undo_extension(self, student: str) -> list[str]:
        was_ours = self.term.extensions.get(self.lesson, {}).pop(student, None)
        entered = self.standings.entered.get(self.standings.holder_of(student))
        if not (
            was_ours or (entered and entered.extension and not self.standings.granted(student))
        ):
            raise UserError(f"{student} has no extension of their own for {self.lesson}.")
        if entered:  # first, so that after a kill the extension is still whole
            self.book.set_extension(entered, None)
        self.term.save(self.course.records)
        return [f"{student}'s extension for {self.lesson} is taken back."]

    def override(self, student: str, points: float, reason: str) -> list[str]:
        standing = self.standings.of(student)
        if standing.excused is not None:
            raise UserError(
                f"{student} is excused from {self.lesson}. Take that back first, with "
                "`mindthepad excuse --undo`."
            )
        if not reason.strip():
            raise UserError("An override needs a --reason, which the student will see.")
        earned = (standing.earned or standing).entered
        most = max(standing.points, earned.raw if earned else 0)
        if not (math.isfinite(points) and 0 <= points <= most):
            raise UserError(f"A mark for {self.lesson} must be from 0 to {most:g}.")
        work = self.standings.work_sent(standing)
        given = Override(points=points, out_of=standing.points, reason=reason.strip(), work=work)
        self.term.overrides.setdefault(self.lesson, {})[student] = given
        self.term.save(self.course.records)
        return ["This is the final mark, with no late penalty. Their feedback gives your reason."]

    def undo_override(self, student: str) -> list[str]:
        if not (given := self.term.overrides.get(self.lesson, {}).pop(student, None)):
            raise UserError(f"{student} has no override of their own for {self.lesson}.")
        self.term.save(self.course.records)
        return [f"The override of {given['points']:g} ({given['reason']}) is taken back."]

    def excuse(self, student: str, reason: str) -> list[str]:
        self.term.excused.setdefault(self.lesson, {})[student] = reason.strip()
        self.term.save(self.course.records)
        return [f"{self.lesson} counts neither for nor against {student}."]

    def undo_excusal(self, student: str) -> list[str]:
        if self.term.excused.get(self.lesson, {}).pop(student, None) is None:
            raise UserError(f"{student} has no excusal of their own for {self.lesson}.")
        self.term.save(self.course.records)
        return [f"{self.lesson} counts for {student} again."]
