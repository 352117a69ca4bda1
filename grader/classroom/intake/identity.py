"""Decides which student a sender is, or says why it cannot. It never guesses."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, count

from grader.classroom.intake.downloads import BRIGHTSPACE, CANVAS, MOODLE, Sender
from grader.classroom.intake.roster import Person, id_problem, name_key
from grader.classroom.records.register import Register
from grader.errors import UserError

# Moodle's numbers change with the assignment, and what Brightspace's mean is not published.
_KNOWN_BY_NAME = (MOODLE, BRIGHTSPACE)


class Identities:
    def __init__(
        self,
        register: Register,
        lesson: str,
        senders: Iterable[Sender],
        roster: list[Person] | None,
        taken: Iterable[str],
    ) -> None:
        self.register, self.has_roster = register, roster is not None
        self.taken = {student.casefold() for student in (*taken, *register.students.values())}
        self.renamed: dict[str, str] = {}
        self.by_number = {person.lms_id: person for person in roster or () if person.lms_id}
        self.by_id = {p.student.casefold(): p for p in roster or () if p.student}
        self.by_name: dict[str, list[Person]] = defaultdict(list)
        for person in roster or ():
            self.by_name[name_key(person.name)].append(person)
        receipts = register.receipts.get(lesson, {}).items()
        self.earlier = {Sender(r["system"], r["number"], r["name"]): who for who, r in receipts}
        everyone = {*senders, *self.earlier}
        names = Counter(name_key(s.name) for s in everyone if s.system in _KNOWN_BY_NAME)
        shared = {name for name, times in names.items() if times > 1}
        for name, people in self.by_name.items():
            if name and len({person.student or person for person in people}) > 1:
                shared.add(name)
        self.shared = shared | set(register.shared_names)
        register.shared_names = sorted(self.shared)

    def identify(self, sender: Sender) -> tuple[str, Person]:
        """The student's id, and what the roster says of them."""
        person = self._on_roster(sender)
        keys = self._keys(sender, person)
        known = [self.register.students[key] for key in keys if key in self.register.students]
        if sender in self.earlier:
            known.insert(0, self.earlier[sender])
        if self.has_roster and not person and not known:
            raise UserError(
                "they are not on the roster, or more than one line of it has their name"
            )
        # Canvas runs a name's words together.
        person = person or Person(name="" if sender.system == CANVAS else sender.name)
        if not (keys or known or person.student):
            raise UserError(
                "another student has the same name. Give --roster with this assignment's Moodle "
                f"worksheet, or with a list whose lms_id column has {sender.number}"
            )
        student = person.student or (known[0] if known else self._new_id(sender, person))
        if problem := id_problem(student):
            raise UserError(problem)
        if known and known[0] != student:
            self.renamed[known[0]] = student
        self.register.students.update(dict.fromkeys(keys, student))
        self.taken.add(student.casefold())
        return student, person

    def _on_roster(self, sender: Sender) -> Person | None:
        name = name_key(sender.name)
        person = self.by_number.get(sender.number)
        if sender.system in _KNOWN_BY_NAME:
            # The number may be from another assignment's worksheet.
            if person and name_key(person.name) in ("", name):
                return person
            return self.by_name[name][0] if self.by_name[name] and name not in self.shared else None
        if person or sender.system == CANVAS:
            return person
        named = self.by_name[name_key(sender.number)]
        return self.by_id.get(sender.number.casefold()) or (named[0] if len(named) == 1 else None)

    def _keys(self, sender: Sender, person: Person | None) -> list[str]:
        """What will identify this student in any later download, the surest first."""
        keys = [f"email {person.email.casefold()}"] if person and person.email else []
        if sender.system not in _KNOWN_BY_NAME:
            return [f"{sender.system} {sender.number.casefold()}", *keys]
        name = name_key(sender.name)
        return keys if name in self.shared else [*keys, f"name {name}"]

    def _new_id(self, sender: Sender, person: Person) -> str:
        if sender.system == CANVAS:
            return _slug(f"{sender.name} {sender.number}")
        if sender.system not in _KNOWN_BY_NAME:
            return sender.number
        shared = name_key(sender.name) in self.shared
        base = _slug(person.email.partition("@")[0] if shared else sender.name) or "student"
        choices = chain([base], (f"{base}-{number}" for number in count(2)))
        return next(choice for choice in choices if choice not in self.taken)


def _slug(name: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    words = re.findall(r"[^\W_]+", re.sub("['’]", "", "".join(letters)))
    return unicodedata.normalize("NFC", "-".join(words)).casefold()[:80]
