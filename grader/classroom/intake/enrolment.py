"""Takes in a roster by itself, so that students are known before they have handed anything in."""

from collections.abc import Iterator

from grader.classroom.folder import Course
from grader.classroom.intake import students
from grader.classroom.intake.identity import Identities
from grader.classroom.lms.people import Person
from grader.classroom.records.register import Register
from grader.classroom.records.term import EVERY_LESSON


def enrol_roster(course: Course, roster: list[Person]) -> Iterator[str]:
    """For use while the course is locked. Yields what was done."""
    register = Register.load(course.records)
    identities = Identities(register, EVERY_LESSON, {}, roster, students.everyone(course))
    used = {receipt["system"] for sent in register.receipts.values() for receipt in sent.values()}
    people = identities.others({}, used)
    identities.require_no_id_changes_hands()
    clashes = students.take_in(course, register, EVERY_LESSON, people, identities.renamed)
    yield f"Students on the roster: {len(people)}."
    yield from (f"  {old} is now {new}." for old, new in identities.renamed.items())
    for clash in clashes:
        yield f"  {students.hold_for_clash(course, register, clash)}."
    register.save(course.records)
    if unknown := len(set(roster)) - len(people):
        yield f"  Lines that repeat a student, or that nothing tells apart from another: {unknown}."
