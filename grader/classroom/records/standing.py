"""Says where a student stands in a lesson. Every command and page asks here, and nowhere else."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from nbgrader import api
from sqlalchemy import select

from grader.base.errors import UserError
from grader.classroom.folder import Course
from grader.classroom.intake.submission import Submission
from grader.classroom.lms.people import Person
from grader.classroom.records import results
from grader.classroom.records.decisions import Decisions, load_decisions
from grader.classroom.records.evidence import Evidence
from grader.classroom.records.gradebook import Entered, LessonBook
from grader.classroom.records.holds import Hold, HoldKind, causes_of
from grader.classroom.records.manual_marks import awaits_marker
from grader.classroom.records.register import Receipt, Register
from grader.classroom.records.results import Basis, Marking
from grader.classroom.source import Source


class State(StrEnum):
    MARKED = "marked"
    HELD = "held"
    NOT_GRADED = "not graded yet"
    ABSENT = "nothing handed in"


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

    @property
    def student(self) -> str:
        return self.person.student

    @property
    def total(self) -> float | None:
        return self.entered.total if self.entered and self.state is State.MARKED else None

    def can_accept(self, hold: Hold) -> bool:
        """Whether there is an outcome that the instructor could let stand."""
        if hold.kind is HoldKind.WHICH_FILE:
            return self.entered is not None
        if hold.kind is HoldKind.POINTS_CHANGED and self.entered:
            score = self.entered.scores[hold.subject]
            return (score.manual or 0) <= score.points
        return hold.kind not in (HoldKind.UNMARKED, HoldKind.FAILED)

    @property
    def late(self) -> bool:
        flagged = self.receipt is not None and self.receipt["late"]
        return flagged or bool(self.entered and self.entered.seconds_late(self.entered.timestamp))


class Standings:
    """One lesson's. For use while the course is locked."""

    def __init__(self, source: Source, book: api.Gradebook) -> None:
        self.source, self.course, self.lesson = source, source.course, source.lesson
        self.register = Register.load(self.course.records)
        self.book = LessonBook(book, self.lesson, self.course.config)
        self.entered = self.book.read()
        self.handed_in = set(self.course.students(self.lesson))
        columns = api.Student.__table__.c["id", "first_name", "last_name", "email", "lms_user_id"]
        self.people = {
            who: Person(who, f"{first or ''} {last or ''}".strip(), email or "", lms_id or "")
            for who, first, last, email, lms_id in book.db.execute(select(columns))
        }

    def __iter__(self) -> Iterator[Standing]:
        everyone = self.handed_in | self.people.keys()
        return map(self.of, sorted(everyone - self.course.excluded))

    def basis(self, submission: Submission, decisions: Decisions) -> Basis:
        sent = submission.fingerprint
        lesson = self.source.fingerprint
        return Basis(submission=sent, lesson=lesson, decisions=decisions.steering(sent))

    def of(
        self, student: str, submission: Submission | None = None, marking: Marking | None = None
    ) -> Standing:
        """A caller that has the submission or its marking at hand saves their being read again."""
        course, lesson = self.course, self.lesson
        person = self.people.get(student) or Person(student)
        holder = self.register.teams.get(lesson, {}).get(student, student)
        if holder != student and student not in self.handed_in:
            return replace(self.of(holder), person=person, filed_under=holder)

        decisions, entered = load_decisions(course.records, lesson, student), None
        receipt = self.register.receipts.get(lesson, {}).get(student)
        standing = Standing(lesson, self.book.points, person, State.ABSENT, receipt=receipt)
        holds: list[Hold] = []
        if student in self.handed_in:
            submission = submission or Submission.read(course.submitted(student, lesson))
            standing = replace(standing, submission=submission.fingerprint)
            marking = marking or results.load_marking(course.records, lesson, student)
            found = self._that_belongs(student, marking, submission, decisions)
            if isinstance(found, str):
                return replace(standing, state=State.NOT_GRADED, why=found)
            marking, holds = found, results.holds_of(found)
            entered = self.entered[student] if marking["has_mark"] else None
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


def by_lesson(course: Course, names: list[str]) -> dict[str, list[Standing]]:
    """For the lessons of those names or, with none, for each in which anything was handed in."""
    register = Register.load(course.records)
    unfiled = (n for n in course.lessons if register.unplaced.get(n) or register.queries.get(n))
    lessons = sorted({*course.choose(names), *(() if names else unfiled)})
    with course.gradebook() as book:
        return {name: list(Standings(Source.read(course, name), book)) for name in lessons}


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
