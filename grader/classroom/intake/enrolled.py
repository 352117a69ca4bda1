"""Finds a sender among the students whom the course already has, when no roster is given."""

from collections import defaultdict
from collections.abc import Iterable

from grader.base.errors import UserError
from grader.classroom.lms import canvas, plain
from grader.classroom.lms.people import Person, name_key, spellings
from grader.classroom.lms.uploads import Sender
from grader.classroom.records.register import Register


class Enrolled:
    def __init__(self, people: Iterable[Person], register: Register) -> None:
        self.by_id: dict[str, set[str]] = defaultdict(set)
        self.exactly: dict[str, set[str]] = defaultdict(set)
        self.nearly: dict[str, set[str]] = defaultdict(set)
        for person in people:
            self.by_id[person.student.casefold()].add(person.student)
            for key in filter(None, (name_key(person.name), person.email.casefold())):
                self.exactly[key].add(person.student)
            for text in (person.name, person.student, person.email.partition("@")[0]):
                for key in spellings(text):
                    self.nearly[key].add(person.student)
        # An LMS always knows a person in the same way, so a new sender is none of its old ones.
        self.seen_by: dict[str, set[str]] = defaultdict(set)
        for receipts in register.receipts.values():
            for student, receipt in receipts.items():
                self.seen_by[receipt["system"]].add(student)
        for key, student in register.students.items():
            self.seen_by[key.partition(" ")[0]].add(student)
        self.seen_by.pop(plain.SYSTEM, None)

    def find(self, sender: Sender, *, by_name: bool, earlier: set[str]) -> str:
        """Their id, or "" for a new student. `earlier` has whom `identify` said they were."""
        has_id = not by_name and sender.system != canvas.SYSTEM
        if has_id and (same := self.by_id.get(sender.number.casefold())):
            return sender.number if sender.number in same else min(same)
        # Beside an LMS's own id, a name alone is only a reason to ask.
        said = sender.name if by_name else sender.number * has_id
        others = self.seen_by[sender.system]
        found = (self.exactly[name_key(said)] | self.exactly[said.casefold()]) - others
        if len(found) == 1:
            return found.pop()
        near = {who for key in spellings(said) | spellings(sender.name) for who in self.nearly[key]}
        if doubts := found or (near - others) | earlier:
            raise UserError(f"they may be {' or '.join(sorted(doubts))}, or a new student")
        return ""
