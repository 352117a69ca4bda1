"""The commands for a term's chores. Each says what it understood, and what has followed."""

from collections.abc import Callable
from pathlib import Path

from grader.base.errors import UserError
from grader.classroom.chores import Chores
from grader.classroom.due_notice import redate_starters
from grader.classroom.folder import Course
from grader.classroom.intake.enrolment import enrol_roster
from grader.classroom.intake.roster import read_roster
from grader.classroom.lms import canvas, moodle
from grader.classroom.records.standing import ON_OWN_CLOCK, Standing, Standings
from grader.classroom.reports.feedback import refresh_feedback
from grader.classroom.reports.status import outcome_lines, some_of
from grader.classroom.source import Source
from grader.cli.console import say


def roster(file: Path) -> None:
    course, people = Course(Path.cwd()), read_roster(file)
    with course.locked():
        for line in enrol_roster(course, people):
            say(line)


def _source(lesson: str) -> Source:
    course = Course(Path.cwd())
    return Source.read(course, course.find(lesson))


def _require_one_of(given: object, name: str, undo: bool) -> None:
    if (given is None) != undo:
        raise UserError(f"Give either {name} or --undo.")


def due(lesson: str, when: list[str], undo: bool) -> None:
    _require_one_of(when or None, "WHEN", undo)
    source = _source(lesson)
    course, notebooks = source.course, list(source.notebooks)
    with course.locked(), course.gradebook() as book:
        standings = Standings(source, book)
        before = {standing.student: (standing.state, standing.total) for standing in standings}
        chores = Chores(standings)
        said = chores.clear_due() if undo else chores.set_due(" ".join(when))
        moved, systems = [], set()
        for standing in Standings(source, book):
            refresh_feedback(course, standing, notebooks)
            systems.add(standing.system)
            moved += [standing.student] * (
                before[standing.student] != (standing.state, standing.total)
            )
        say("\n".join(said))
        if starters := redate_starters(course, source.lesson, notebooks):
            say(f"{', '.join(starters)} is up to date. A zip that you made before is not.")
    if moved:
        say(f"This changes the marks of {some_of(moved)}. Export them again.")
    for system in sorted(systems) if not undo else ():
        if system in ON_OWN_CLOCK:
            say(f"{system}'s times name no zone. They are read in this due date's.")
        elif system in (canvas.SYSTEM, moodle.SYSTEM):
            say(f"{system}'s downloads give no times, so late penalties are for {system} to apply.")


def _arrange(
    lesson: str, students: list[str], chore: Callable[[Chores, str], list[str]]
) -> list[Standing]:
    """Afterwards, says where each student whom it bears on now stands."""
    source = _source(lesson)
    course, affected = source.course, []
    with course.locked(), course.gradebook() as book:
        standings = Standings(source, book)
        for student in dict.fromkeys([standings.find(name) for name in students]):
            team = standings.team_of(student)
            before = {member: standings.of(member) for member in team}
            say("\n".join(chore(Chores(standings), student)))
            standings = Standings(source, book)
            for standing in map(standings.of, team):
                was = before[standing.student]
                if standing.student == student or was.arrangements() != standing.arrangements():
                    refresh_feedback(course, standing, list(source.notebooks))
                    say("\n".join(outcome_lines(standing)))
                    affected.append(standing)
    return affected


def extend(lesson: str, student: str, when: list[str], undo: bool) -> None:
    _require_one_of(when or None, "WHEN", undo)

    def chore(chores: Chores, who: str) -> list[str]:
        return chores.undo_extension(who) if undo else chores.extend(who, " ".join(when))

    systems = {standing.system for standing in _arrange(lesson, [student], chore)}
    for system in systems & {canvas.SYSTEM, moodle.SYSTEM}:
        say(f"{system} applies late penalties itself, so make the same change there.")


def override(
    lesson: str, student: str, points: float | None, reason: str | None, undo: bool
) -> None:
    _require_one_of(points, "POINTS", undo)

    def chore(chores: Chores, who: str) -> list[str]:
        if points is None:
            return chores.undo_override(who)
        return chores.override(who, points, reason or "")

    _arrange(lesson, [student], chore)


def excuse(lesson: str, students: list[str], reason: str | None, undo: bool) -> None:
    def chore(chores: Chores, who: str) -> list[str]:
        return chores.undo_excusal(who) if undo else chores.excuse(who, reason or "")

    _arrange(lesson, students, chore)
