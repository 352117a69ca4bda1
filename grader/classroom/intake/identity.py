"""Decides which student a sender is, or says why it cannot. It never guesses."""

import re
import unicodedata
from collections import Counter, defaultdict
from itertools import chain, count

from grader.base.errors import UserError
from grader.classroom.intake.enrolled import Enrolled
from grader.classroom.intake.roster import id_problem
from grader.classroom.lms import brightspace, canvas, moodle, plain
from grader.classroom.lms.people import Person, name_key
from grader.classroom.lms.uploads import Sender, Upload
from grader.classroom.records.register import Delivery, Register

NAMELESS = "no system"  # that of a file whose name does not say whose it is


def is_known_by_name(sender: Sender) -> bool:
    """Moodle's numbers change with the assignment, and what Brightspace's mean is not published."""
    return sender.system in (moodle.SYSTEM, brightspace.SYSTEM) and bool(sender.name)


def sender_of(delivery: Delivery) -> Sender:
    return Sender(delivery["system"], delivery["number"], delivery["name"])


def label_of(sender: Sender) -> str:
    """By which an instructor can name a sender who is not yet a student."""
    return f"{_slug(sender.name)[:40]}-{_slug(sender.number)}".strip("-") or "unnamed"


def _is_anonymous(sender: Sender) -> bool:
    return sender.system == canvas.SYSTEM and sender.number.startswith(canvas.ANONYMOUS)


class Identities:
    def __init__(
        self,
        register: Register,
        lesson: str,
        uploads: dict[Sender, list[Upload]],
        roster: list[Person] | None,
        enrolled: list[Person],
    ) -> None:
        self.register, self.has_roster = register, roster is not None
        self.roster = roster or []
        self.known_before = dict(register.students)
        self.decided = register.identified.get(lesson, {})
        self.teams = register.teams.setdefault(lesson, {})
        self.enrolled = Enrolled(enrolled, register)
        taken = (person.student for person in enrolled)
        self.taken = {student.casefold() for student in (*taken, *register.students.values())}
        self.renamed: dict[str, str] = {}
        self.by_number = {person.lms_id: person for person in roster or () if person.lms_id}
        self.by_id = {p.student.casefold(): p for p in roster or () if p.student}
        self.by_name: dict[str, list[Person]] = defaultdict(list)
        self.by_email: dict[str, list[Person]] = defaultdict(list)
        self.groups: dict[str, list[Person]] = defaultdict(list)
        for person in roster or ():
            self.by_name[name_key(person.name)].append(person)
            self.by_email[person.email.casefold()].append(person)
            self.groups[name_key(person.group)] += [person] if person.group else []
        receipts = register.receipts.get(lesson, {}).items()
        self.earlier = {sender_of(receipt): who for who, receipt in receipts}
        # Once Canvas shows the names, its attachment numbers say who each anonymous sender was.
        unnamed = {r["order"]: who for who, r in receipts if _is_anonymous(sender_of(r))}
        self.was_anonymous = {
            sender: unnamed[upload.order]
            for sender, sent in uploads.items()
            for upload in sent
            if sender.system == canvas.SYSTEM and upload.order in unnamed
        }
        # Moodle's numbers do the same.
        nameless = {
            s: who for s, who in self.earlier.items() if s.system == moodle.SYSTEM and not s.name
        }
        for sender in (sender for sender in uploads if sender.name and sender in nameless):
            self.was_anonymous[sender] = self.earlier.pop(sender)
        self.shared = self._shared_names({*uploads, *self.earlier})
        register.shared_names = sorted(self.shared)

    def _shared_names(self, senders: set[Sender]) -> set[str]:
        names = Counter(name_key(sender.name) for sender in senders if is_known_by_name(sender))
        shared = {name for name, times in names.items() if times > 1}
        for name, people in self.by_name.items():
            if name and len({person.student or person for person in people}) > 1:
                shared.add(name)
        return shared | set(self.register.shared_names)

    def identify(self, sender: Sender) -> tuple[str, Person] | None:
        """The student's id, and what the roster says of them. None if the work is nobody's."""
        person = self._on_roster(sender)
        if (decided := self.decided.get(label_of(sender))) is not None:
            decided = self.renamed.get(decided, decided)
            return (decided, Person()) if decided else None
        if sender.system == NAMELESS:
            raise UserError("its name does not say whose it is")
        keys = self._keys(sender, person)
        known = [self.register.students[key] for key in keys if key in self.register.students]
        if sender in self.earlier:
            known.insert(0, self.earlier[sender])
        is_group = sender.system != canvas.SYSTEM and self.groups.get(name_key(sender.name))
        if self.has_roster and not (person or known or is_group or _is_anonymous(sender)):
            raise UserError(
                "they are not on the roster, or more than one line of it has their name"
            )
        person = person or Person(name=sender.name)
        if not (keys or known or person.student):
            raise UserError(
                "another student has the same name. Give --roster with this assignment's Moodle "
                f"worksheet, or with a list whose lms_id column has {sender.number}"
            )
        if not (self.has_roster or known) and (student := self._among_enrolled(sender)):
            return student, person  # and not remembered, since a namesake may yet join
        student = person.student or (known[0] if known else self._new_id(sender, person))
        if problem := id_problem(student):
            raise UserError(problem)
        for old in {*known[:1], self.was_anonymous.get(sender, student)} - {student}:
            self.renamed[old] = student
        self._remember(keys, student)
        return student, person

    def _among_enrolled(self, sender: Sender) -> str:
        by_name = is_known_by_name(sender)
        if sender in self.was_anonymous or (sender.system == moodle.SYSTEM and not by_name):
            return ""
        said = {decided.get(label_of(sender), "") for decided in self.register.identified.values()}
        return self.enrolled.find(sender, by_name=by_name, earlier=said - {""})

    def require_no_id_changes_hands(self) -> None:
        """A slip in a roster would otherwise give one student's marks to another."""
        is_user = re.compile(rf"{canvas.SYSTEM} \d+").fullmatch
        before = {key: who for key, who in self.known_before.items() if is_user(key)}
        now = (pair for pair in self.register.students.items() if is_user(pair[0]))
        given = {who for key, who in now if before.get(key) != who}
        taken = (given & set(before.values())) | (self.renamed.keys() & self.renamed.values())
        for student in sorted(taken):
            raise UserError(
                f"The roster gives the id {student} to one student, and another has it already. "
                "Nothing was filed. If that is meant, first give the other an id that no one has."
            )

    def teammates(self, sender: Sender, student: str) -> dict[str, Person]:
        """Those whom the roster puts in the group that this work is named for."""
        found = {}
        for person in self.groups.get(name_key(sender.name), ()) if sender.name else ():
            member = Sender(sender.system, person.lms_id, person.name)
            keys = self._keys(member, person) if person.lms_id else []
            known = (self.register.students[key] for key in keys if key in self.register.students)
            teammate = person.student or next(known, "") or self._new_id(member, person)
            self._remember(keys, teammate)
            found[teammate] = person
            if teammate != student:
                self.teams[teammate] = student
        return found

    def others(self, placed: dict[str, Person], systems: set[str]) -> dict[str, Person]:
        """The rest of the roster, each under the id that their work on those systems would get."""
        found, seen, students = {}, set(placed.values()), self.register.students
        named_for = self._folders_taken_for_students()
        for person in (person for person in self.roster if person not in seen):
            senders = self._as_senders(person, systems)
            self._note_namesake(person, senders)
            keys = [key for sender in senders for key in self._keys(sender, person)]
            known = [students[key] for key in keys if key in students]
            folders = named_for[person] if person.student else []
            if not (person.student or keys) or (known and known[0] in placed):
                continue
            student = person.student or (known[0] if known else self._new_id(senders[0], person))
            if student not in placed:
                self.renamed |= {old: student for old in known[:1] + folders if old != student}
                self._remember(keys, student)
                found[student] = person
        if self.has_roster:
            self.register.listed = sorted({*self.register.listed, *placed, *found})
        return found

    def _folders_taken_for_students(self) -> dict[Person, list[str]]:
        """Ids that came from a folder's name, which the roster shows to be a name or an address."""
        found = defaultdict(list)
        for key, student in self.known_before.items():
            if (
                key == f"{plain.SYSTEM} {student.casefold()}"
                and student not in self.register.listed
            ):
                person = self._on_roster(Sender(plain.SYSTEM, student))
                found[person or Person()].append(student)
        return found

    @staticmethod
    def _as_senders(person: Person, systems: set[str]) -> list[Sender]:
        """For the systems whose downloads do not simply give a student's id."""
        systems = {*systems, person.system} - {""} or {canvas.SYSTEM, moodle.SYSTEM}
        has_user = person.lms_id and person.system != moodle.SYSTEM
        senders = (Sender(system, person.lms_id, person.name) for system in sorted(systems))
        return [
            s for s in senders if is_known_by_name(s) or (has_user and s.system == canvas.SYSTEM)
        ]

    def _note_namesake(self, person: Person, senders: list[Sender]) -> None:
        """Two rosters that give one name different ids are of two people, unless more agrees."""
        name, students = name_key(person.name), self.register.students
        earlier = students.get(f"name {name}")
        if person.student and earlier not in (None, person.student, _slug(person.name)):
            keys = {key for sender in senders for key in self._keys(sender, person)}
            if not (keys - {f"name {name}"}) & students.keys():
                self.shared.add(name)
                self.register.shared_names = sorted(self.shared)

    def _remember(self, keys: list[str], student: str) -> None:
        self.register.students.update(dict.fromkeys(keys, student))
        self.taken.add(student.casefold())

    def _on_roster(self, sender: Sender) -> Person | None:
        name = name_key(sender.name)
        person = self.by_number.get(sender.number)
        if is_known_by_name(sender):
            # The number may be from another assignment's worksheet, or be a group's.
            if person and name_key(person.name) in ("", name) and not self.groups.get(name):
                return person
            return self.by_name[name][0] if self.by_name[name] and name not in self.shared else None
        if person or sender.system in (canvas.SYSTEM, moodle.SYSTEM):
            return person
        named = self.by_email[sender.number.casefold()] or self.by_name[name_key(sender.number)]
        return self.by_id.get(sender.number.casefold()) or (named[0] if len(named) == 1 else None)

    def _keys(self, sender: Sender, person: Person | None) -> list[str]:
        """What will identify this student in any later download, the surest first."""
        keys = [f"email {person.email.casefold()}"] if person and person.email else []
        if not is_known_by_name(sender):
            number = sender.number if _is_anonymous(sender) else sender.number.casefold()
            return [f"{sender.system} {number}", *keys]
        name = name_key(sender.name)
        return keys if name in self.shared else [*keys, f"name {name}"]

    def _new_id(self, sender: Sender, person: Person) -> str:
        if sender.system == canvas.SYSTEM:
            base = _slug(f"{sender.name} {sender.number}")
        elif is_known_by_name(sender):
            shared = name_key(sender.name) in self.shared
            base = _slug(person.email.partition("@")[0] if shared else sender.name) or "student"
        elif sender.system == moodle.SYSTEM:
            base = f"participant-{sender.number}"
        else:
            return sender.number
        if sender.system == canvas.SYSTEM and not _is_anonymous(sender):
            return base
        choices = chain([base], (f"{base}-{number}" for number in count(2)))
        return next(choice for choice in choices if choice not in self.taken)


def _slug(name: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    words = re.findall(r"[^\W_]+", re.sub("['’]", "", "".join(letters)))
    return unicodedata.normalize("NFC", "-".join(words)).casefold()[:80]
