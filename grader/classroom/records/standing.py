"""Says where a student stands in a lesson. Every command and page asks here, and nowhere else."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from nbgrader import api

from grader.base.errors import UserError, unknown
from grader.classroom.folder import Course
from grader.classroom.intake.submission import TIMESTAMP, Submission
from grader.classroom.lms import blackboard, brightspace, canvas
from grader.classroom.lms.people import Person, name_key, spellings
from grader.classroom.records import results
from grader.classroom.records.clock import Zone
from grader.classroom.records.decisions import Decisions, load_decisions
from grader.classroom.records.evidence import Evidence
from grader.classroom.records.exam_ids import doubts_about_id
from grader.classroom.records.gradebook import Entered, LessonBook, people_in
from grader.classroom.records.holds import Hold, HoldKind, causes_of
from grader.classroom.records.manual_marks import awaits_marker
from grader.classroom.records.register import Receipt, Register
from grader.classroom.records.results import Basis, Marking
from grader.classroom.records.term import EVERY_LESSON, Override, Term, extended_due
from grader.classroom.source import Source

ON_OWN_CLOCK = (blackboard.SYSTEM, brightspace.SYSTEM)  # their times name no zone
_NO_ZONE = re.compile(rb"[\d-]+ [\d:]+")


class State(StrEnum):
    MARKED = "marked"
    HELD = "held"
    NOT_GRADED = "not graded yet"
    ABSENT = "nothing handed in"
    EXCUSED = "excused"


@dataclass(frozen=True)
class Standing:
    lesson: str
    points: float
    person: Person
    state: State
    why: str = ""  # there is no mark
    holds: list[Hold] = field(default_factory=list)
    entered: Entered | None = None  # only if it belongs to this work; provisional while held
    marking: Marking | None = None  # likewise
    receipt: Receipt | None = None
    submission: str = ""  # its fingerprint
    filed_under: str = ""  # the teammate whose folder holds the group's work
    is_group: bool = False  # this is a group's own folder, and no person's
    group: str = ""  # as a roster names it
    files: dict[str, bytes] = field(default_factory=dict)  # those handed in, each by its digest
    due: datetime | None = None  # with their extension
    class_due: datetime | None = None
    zone: Zone = field(default_factory=Zone)  # in which to show times
    override: Override | None = None  # it is the mark only if the state is MARKED
    excused: str | None = None  # the reason, which may be empty
    earned: "Standing | None" = None  # with either of those, where their work alone would put them

    @property
    def student(self) -> str:
        return self.person.student

    @property
    def total(self) -> float | None:
        if self.state is not State.MARKED:
            return None
        if self.override:
            return self.override["points"]
        return self.entered.total if self.entered else None

    @property
    def is_extended(self) -> bool:
        return self.due != self.class_due

    @property
    def system(self) -> str:
        """By which the work came."""
        return self.receipt["system"] if self.receipt else ""

    def arrangements(self) -> list[str]:
        """What the instructor has arranged, in the words that every command and page uses."""
        said = []
        if self.excused is not None:
            said.append(f"excused: {self.excused}" if self.excused else "excused")
        elif given := self.override:
            work = self.earned.total if self.earned else None
            instead = (
                "" if work in (None, given["points"]) else f", in place of {round(work or 0, 2):g}"
            )
            said.append(f"overridden to {given['points']:g}{instead}: {given['reason']}")
        if self.is_extended and self.due:
            said.append(f"extended to {self.zone.shown(self.due)}")
        return said

    def can_accept(self, hold: Hold) -> bool:
        """Whether there is an outcome that the instructor could let stand."""
        if hold.kind is HoldKind.WHICH_FILE:
            return self.entered is not None
        if hold.kind is HoldKind.OLD_OVERRIDE:
            return False
        if hold.kind is HoldKind.POINTS_CHANGED and self.entered:
            score = self.entered.scores[hold.subject]
            return (score.manual or 0) <= score.points
        return hold.kind not in (HoldKind.UNMARKED, HoldKind.FAILED)

    @property
    def late(self) -> bool | None:
        """None if an LMS says so, with no time to compare with their extension."""
        if self.entered and self.entered.seconds_late(self.entered.timestamp):
            return True
        flagged = self.receipt is not None and self.receipt["late"]
        return None if flagged and self.is_extended else flagged


class Standings:
    """One lesson's. For use while the course is locked."""

    def __init__(self, source: Source, book: api.Gradebook) -> None:
        self.source, self.course, self.lesson = source, source.course, source.lesson
        self.register = Register.load(self.course.records)
        self.term = Term.load(self.course.records)
        self.zone = Zone(self.term.zones.get(self.lesson, "UTC"))
        self.book = LessonBook(book, self.lesson, self.course.config)
        self.entered = self.book.read()
        self.handed_in = set(self.course.students(self.lesson))
        self.people = people_in(book)
        self._members: dict[str, list[str]] = defaultdict(list)  # by the holder of their work
        for member in sorted(self.register.teams.get(self.lesson, ())):
            if (holder := self.holder_of(member)) != member:
                self._members[holder].append(member)

    @property
    def everyone(self) -> set[str]:
        return self.handed_in | self.people.keys() | self.term.concerned(self.lesson)

    def __iter__(self) -> Iterator[Standing]:
        return map(self.of, sorted(self.everyone - self.course.excluded))

    def called(self, typed: str) -> list[str]:
        """The students who have that id, or else that name or address."""
        if typed in self.everyone:
            return [typed]
        return [
            person.student
            for person in self.people.values()
            if typed.casefold() in (person.email.casefold(), person.student.casefold())
            or name_key(typed) == name_key(person.name)
            if name_key(typed)
        ]

    def find(self, typed: str) -> str:
        """A student's id, from that or from a name or an address that only they have."""
        found = self.called(typed)
        if len(found) > 1:
            raise UserError(f"{typed} could be {' or '.join(sorted(found))}. Give the id.")
        if not found:
            raise self.no_such_student(typed)
        return found[0]

    def no_such_student(self, typed: str) -> UserError:
        names = [person.name for person in self.people.values() if person.name]
        if alike := [name for name in names if spellings(name) & spellings(typed)]:
            return unknown("student", typed, alike)
        advice = "`mindthepad roster FILE` adds those who have handed nothing in."
        return unknown("student", typed, [*self.everyone, *names], advice)

    def holder_of(self, student: str) -> str:
        """Whose folder has their work."""
        teams = self.register.teams.get(self.lesson, {})
        return student if student in self.handed_in else teams.get(student, student)

    def team_of(self, student: str) -> list[str]:
        holder = self.holder_of(student)
        return [holder, *self._members.get(holder, ())]

    def granted(self, student: str) -> list[datetime | None]:
        """The due dates that `extend` has given to anyone who shares their work."""
        given, due = self.term.extensions.get(self.lesson, {}), self.book.due
        extensions = (given[member] for member in self.team_of(student) if member in given)
        return [due and extended_due(extension, due, self.zone) for extension in extensions]

    def work_sent(self, standing: Standing) -> str:
        """Changes whenever they send something new, even if that could not be filed."""
        queries = self.register.queries.get(self.lesson, {})
        query = queries.get(standing.filed_under or standing.student)
        is_open = query and query["present"] == standing.submission
        return standing.submission + (query["cause"] if query and is_open else "")

    def basis(self, submission: Submission, decisions: Decisions) -> Basis:
        sent = submission.fingerprint
        lesson = self.source.fingerprint
        return Basis(submission=sent, lesson=lesson, decisions=decisions.steering(sent))

    def of(
        self, student: str, submission: Submission | None = None, marking: Marking | None = None
    ) -> Standing:
        """A caller that has the submission or its marking at hand saves their being read again."""
        holder = self.holder_of(student)
        groups = self.term.groups
        standing = replace(
            self._of_work(holder, submission, marking),
            person=self.people.get(student) or Person(student),
            filed_under=holder if holder != student else "",
            group=groups.get(self.lesson, groups.get(EVERY_LESSON, {})).get(student, ""),
        )
        # Canvas files a group's work under one member. The others file it under the group.
        is_groups = holder in self._members and standing.system != canvas.SYSTEM
        standing = replace(standing, is_group=is_groups and holder == student)
        return self._as_arranged(standing, [student, holder] if is_groups else [student])

    def _as_arranged(self, work: Standing, names: list[str]) -> Standing:
        """By the first of those names for which there is an excusal or an override."""
        excused = self.term.excused.get(self.lesson, {})
        overrides = self.term.overrides.get(self.lesson, {})
        if not (name := next((n for n in names if n in excused or n in overrides), "")):
            return work
        if name in excused:
            state, why = State.EXCUSED, State.EXCUSED.value
            return replace(work, state=state, why=why, holds=[], excused=excused[name], earned=work)
        given = overrides[name]
        standing = replace(work, override=given, earned=work)
        was = f"the mark was overridden to {given['points']:g} of {given['out_of']:g}"
        if given["work"] != self.work_sent(work):
            if work.state is State.NOT_GRADED:
                return standing
            earns = "" if work.total is None else f", which earns {round(work.total, 2):g}"
            change = f"they have since sent other work{earns}"
            change = "that work is no longer theirs" if work.state is State.ABSENT else change
        else:
            change = f"the lesson is now worth {work.points:g}" * (given["out_of"] != work.points)
        if not change or work.total == given["points"]:
            return replace(standing, state=State.MARKED, why="", holds=[])
        hold = Hold(HoldKind.OLD_OVERRIDE, f"{was}, and {change}", name)
        return replace(standing, state=State.HELD, why=hold.cause, holds=[hold])

    def _due(self, student: str) -> datetime | None:
        """An extension reaches the gradebook as soon as that has their work."""
        due, entered = self.book.due, self.entered.get(student)
        if not (granted := self.granted(student)):
            return entered.due if entered else due
        theirs = max(filter(None, granted), default=None)
        if entered:
            self.book.set_extension(entered, (theirs - due or None) if theirs and due else None)
        return theirs

    def _of_work(
        self, student: str, submission: Submission | None, marking: Marking | None
    ) -> Standing:
        course, lesson, due = self.course, self.lesson, self._due(student)
        decisions, entered = load_decisions(course.records, lesson, student), None
        standing = Standing(
            lesson,
            self.book.points,
            Person(student),
            State.ABSENT,
            receipt=self.register.receipts.get(lesson, {}).get(student),
            due=due,
            class_due=self.book.due,
            zone=self.zone,
        )
        holds: list[Hold] = []
        if student in self.handed_in:
            submission = submission or Submission.read(course.submitted(student, lesson))
            standing = replace(
                standing, submission=submission.fingerprint, files=submission.digests
            )
            marking = marking or results.load_marking(course.records, lesson, student)
            found = self._that_belongs(student, marking, submission, decisions)
            if isinstance(found, str):
                return replace(standing, state=State.NOT_GRADED, why=found)
            marking, holds = found, results.holds_of(found)
            entered = self.entered[student] if marking["has_mark"] else None
            if entered:
                holds += doubts_about_id(self.source, student, self.people, self.handed_in)
            has_no_zone = _NO_ZONE.fullmatch(submission.files.get(TIMESTAMP, b""))
            if entered and has_no_zone and standing.system in ON_OWN_CLOCK:
                entered.clock = self.zone
        elif entered := self.entered.get(student):
            cause = f"its files are no longer in {course.shown(course.submitted(student, lesson))}"
            holds = [Hold(HoldKind.FILES_GONE, cause, self.source.fingerprint)]

        if entered:
            self.book.update_penalties(student, entered)
            holds += [*_for_markers(entered, decisions, marking), *self._late(student, decisions)]
        query = self.register.queries.get(lesson, {}).get(student)
        if query and query["present"] == standing.submission:
            holds.append(Hold(HoldKind.NOT_FILED, query["cause"], query["cause"], query["choices"]))
        accepted = decisions.accepted.get(standing.submission, ())
        holds = [hold for hold in holds if hold.key not in accepted]
        state = State.HELD if holds else State.MARKED if entered else State.ABSENT
        why = causes_of(holds) or ("" if entered else state.value)
        return replace(
            standing, state=state, why=why, holds=holds, entered=entered, marking=marking
        )

    def _that_belongs(
        self, student: str, marking: Marking | None, submission: Submission, decisions: Decisions
    ) -> Marking | str:
        """The marking of these very bytes on this very lesson, or why there is none."""
        wanted, entered = self.basis(submission, decisions), self.entered.get(student)
        same_work = marking is not None and marking["basis"]["submission"] == wanted["submission"]
        is_current = marking is not None and marking["basis"] == wanted
        if marking and is_current and _agrees(marking, entered):
            return marking
        if entered and not wanted["decisions"]:
            evidence = Evidence(self.source, self.course.autograded(student, self.lesson))
            if evidence.is_of_this_lesson():
                is_older = marking is not None and same_work and not marking["basis"]["lesson"]
                if marking and is_older and _agrees(marking, entered):
                    return marking
                by_hand = entered.comments or any(s.is_by_hand for s in entered.scores.values())
                # nbgrader keeps manual marks whatever becomes of their answers.
                if (same_work or not (marking and by_hand)) and evidence.is_of(submission):
                    basis = Basis(submission=wanted["submission"], lesson="", decisions="")
                    return results.new_marking(basis, "", [], [], evidence.marks(entered))
        if marking and is_current and not marking["has_mark"]:
            return marking
        if not marking:
            return (
                "it or the lesson has changed since it was graded" if entered else "not graded yet"
            )
        if not same_work:
            return "it has changed since it was graded"
        if marking["basis"]["decisions"] != wanted["decisions"]:
            return "it has not been graded since your decision"
        if marking["basis"]["lesson"] != wanted["lesson"]:
            return "the lesson has changed since it was graded"
        return "the gradebook has changed since it was graded"

    def _late(self, student: str, decisions: Decisions) -> Iterator[Hold]:
        """The latest attempt counts, unless that alone brings a penalty."""
        entered = self.entered[student]

        def cost(time: datetime | None) -> float:
            return self.book.penalty_for(student, self.book.points, entered.seconds_late(time))

        if not (penalty := cost(entered.timestamp)):
            return
        sooner = []
        for folder in sorted(self.course.other_attempts(student, self.lesson).glob("*")):
            with suppress(UserError):
                attempt = Submission.read(folder)
                if attempt.notebooks() and (time := attempt.timestamp()) and cost(time) < penalty:
                    sooner.append((time, self.course.shown(folder)))
        first = decisions.first_time and datetime.fromisoformat(decisions.first_time)
        if sooner or (first and cost(first) < penalty):
            cause = "their latest attempt has a late penalty that an earlier one would not have"
            yield Hold(HoldKind.LATE_ATTEMPT, cause, choices=[max(sooner)[1]] if sooner else [])


def by_lesson(
    course: Course, names: list[str], *, upcoming: bool = False
) -> Iterator[tuple[str, list[Standing]]]:
    """For the lessons of those names or, with none, for each that has work, a mark or an excusal.

    `upcoming` adds those that have only a due date or an extension.
    """
    register, term = Register.load(course.records), Term.load(course.records)
    kinds: list[Mapping[str, object]] = [
        register.unplaced,
        register.queries,
        term.overrides,
        term.excused,
    ]
    kinds += [term.zones, term.extensions] if upcoming else []
    others = (name for name in course.lessons if any(kind.get(name) for kind in kinds))
    lessons = sorted({*course.choose(names), *(() if names else others)})
    known = {who for name in lessons for who in (*course.students(name), *term.concerned(name))}
    with course.gradebook() as book:
        for name in lessons:
            standings = Standings(Source.read(course, name), book)
            everyone = sorted((known | standings.everyone) - course.excluded)
            yield name, list(map(standings.of, everyone))


def _agrees(marking: Marking, entered: Entered | None) -> bool:
    """Whether the gradebook still has what that marking put there."""
    if not marking["has_mark"]:
        return False
    made = {results.key_of(mark): (mark["score"], mark["points"]) for mark in marking["marks"]}
    return entered is not None and made == {
        key: (score.automatic, score.points) for key, score in entered.scores.items()
    }


def _for_markers(entered: Entered, decisions: Decisions, marking: Marking | None) -> Iterator[Hold]:
    titles = {results.key_of(mark): mark["title"] for mark in (marking["marks"] if marking else ())}
    for key, score in entered.scores.items():
        title = titles.get(key, key)
        given, out_of = decisions.given_out_of.get(key, (None, score.points))
        if awaits_marker(decisions, key, score) and (score.points or score.automatic is not None):
            kind = HoldKind.UNMARKED if score.value is None else HoldKind.ANSWER_CHANGED
            yield Hold(kind, f"the answer to {title} has changed since a person marked it", key)
        elif score.value is None and score.points:
            yield Hold(HoldKind.UNMARKED, f"a person has still to mark {title}", key)
        elif given == score.manual and out_of != score.points:
            cause = f"{title} was marked {given:g} of {out_of:g}, and is now worth {score.points:g}"
            yield Hold(HoldKind.POINTS_CHANGED, cause, key)
