"""`status`, and the commands that it offers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grader.classroom.due_notice import due_date_of
from grader.classroom.folder import Course
from grader.classroom.records.register import Register
from grader.classroom.records.standing import Standings, State, by_lesson
from grader.classroom.reports.feedback import write_feedback
from grader.classroom.reports.status import outcome_lines, status_lines
from grader.classroom.settling import Settling
from grader.classroom.source import Source
from grader.cli.console import say


def status(lessons: list[str]) -> int:
    course = Course(Path.cwd())
    with course.locked():
        found = dict(by_lesson(course, lessons, upcoming=True))
        due = {lesson: due_date_of(course, lesson) for lesson in found}
        register = Register.load(course.records)
    for lesson, standings in found.items():
        for line in status_lines(lesson, due[lesson], standings, register):
            say(line)
    if not found:
        say("Nothing has been handed in yet.")
    states = {standing.state for standings in found.values() for standing in standings}
    is_open = states & {State.HELD, State.NOT_GRADED} or any(map(register.unplaced.get, found))
    return 1 if is_open else 0


@contextmanager
def _settling(lesson: str) -> Iterator[tuple[Settling, list[str]]]:
    """Afterwards, says where each student who was put in the list now stands."""
    course = Course(Path.cwd())
    source = Source.read(course, course.find(lesson))
    with course.locked(), course.gradebook() as book:
        decided: list[str] = []
        try:
            yield Settling(Standings(source, book)), decided
        finally:
            book.db.commit()
            standings = Standings(source, book)
            for standing in map(standings.of, decided):
                if standing.marking and standing.marking["grader"]:
                    write_feedback(course, standing, list(source.notebooks))
                say("\n".join(outcome_lines(standing)))


def accept(lesson: str, students: list[str]) -> None:
    with _settling(lesson) as (settling, decided):
        for student in students:
            decided.append(settling.accept(student))


def choose(lesson: str, student: str, choice: str) -> None:
    with _settling(lesson) as (settling, decided):
        decided.append(settling.choose(student, choice))


def mark(lesson: str, student: str, question: str, points: float, comment: str | None) -> None:
    with _settling(lesson) as (settling, decided):
        decided.append(settling.mark(student, question, points, comment))


def identify(lesson: str, label: str, student: str | None, nobody: bool) -> None:
    with _settling(lesson) as (settling, decided):
        known = settling.standings.everyone
        if student and settling.standings.called(student):
            student = settling.standings.find(student)
        settling.identify(label, student or "")
        if nobody or not student:
            say(f"{label} is nobody's, and stays under kept/unplaced/.")
        else:
            decided.append(student)
            if student not in known:
                say(f"{student} is a new student. If that was a slip, identify {student} again.")
