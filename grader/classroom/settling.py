"""An instructor's decisions about held work. Each is stored, and lasts through later collects."""

import math
from pathlib import Path

from grader.base.errors import UserError, unknown
from grader.classroom.intake import students
from grader.classroom.intake.attempts import Attempt, attempts_in
from grader.classroom.intake.collect import unplaced_folder
from grader.classroom.intake.filing import Filing
from grader.classroom.intake.identity import label_of, sender_of
from grader.classroom.intake.recognition import Recogniser
from grader.classroom.intake.roster import id_problem
from grader.classroom.intake.submission import EXCHANGE_FILES, Submission
from grader.classroom.lms import canvas, plain
from grader.classroom.lms.archive import files_at
from grader.classroom.lms.people import Person
from grader.classroom.lms.uploads import Sender, Upload
from grader.classroom.records.decisions import load_decisions, save_decisions
from grader.classroom.records.holds import HoldKind
from grader.classroom.records.results import key_of
from grader.classroom.records.standing import Standing, Standings, State


class Settling:
    """For use while the course is locked. Each method returns the student whom it was about."""

    def __init__(self, standings: Standings) -> None:
        self.standings, self.register = standings, standings.register
        self.course, self.lesson = standings.course, standings.lesson

    def _standing(self, student: str) -> Standing:
        """That of the work, whatever has been arranged with any one who shares it."""
        standing = self.standings.of(self.standings.holder_of(self.standings.find(student)))
        return standing.earned or standing

    def accept(self, student: str) -> str:
        standing = self._standing(student)
        if standing.state is not State.HELD:
            if holds := self.standings.of(self.standings.find(student)).holds:
                raise UserError(f"{student}: {holds[0].cause}. `mindthepad override` settles that.")
            raise UserError(f"{student} is not held: {standing.why or 'they have their mark'}.")
        holds = [hold for hold in standing.holds if standing.can_accept(hold)]
        if not holds:
            raise UserError(f"{student} has no mark to accept: {standing.why}.")
        decisions = load_decisions(self.course.records, self.lesson, standing.student)
        for hold in holds:
            if hold.kind is HoldKind.ANSWER_CHANGED and standing.entered:
                standing.entered.scores[hold.subject].flagged = False
                self.standings.book.write_manual(standing.entered, [hold.subject])
                self.standings.book.commit()
            elif hold.kind is HoldKind.POINTS_CHANGED:
                del decisions.given_out_of[hold.subject]
            else:
                decisions.accept(standing.submission, hold.key)
        save_decisions(self.course.records, self.lesson, standing.student, decisions)
        return standing.student

    def mark(self, student: str, name: str, points: float, comment: str | None) -> str:
        standing = self._standing(student)
        if not (standing.entered and standing.marking):
            raise UserError(f"{student} has nothing to mark: {standing.why}.")
        marks = standing.marking["marks"]
        found = [m for m in marks if name in (m["name"], m["title"], key_of(m))]
        if len(found) != 1:
            names = [key_of(m) if found else m["title"] for m in found or marks]
            raise unknown("one question called" if found else "question", name, names)
        key, entered = key_of(found[0]), standing.entered
        score = entered.scores[key]
        if not (math.isfinite(points) and 0 <= points <= score.points):
            raise UserError(f"A mark for {name} must be from 0 to {score.points:g}.")
        score.manual, score.flagged = points, False
        keys = [key]
        if comment is not None:
            beside = (f"{found[0]['notebook']}/{work['name']}" for work in found[0]["work"][::-1])
            keys.append(next(filter(self.standings.book.takes_comment, beside), ""))
            if not keys[-1]:
                raise UserError(f"{name} has no answer cell of its own, to put a comment on.")
            entered.comments[keys[-1]] = comment
        self.standings.book.write_manual(entered, keys)
        self.standings.book.commit()
        decisions = load_decisions(self.course.records, self.lesson, standing.student)
        if decisions.given_out_of.pop(key, None):
            save_decisions(self.course.records, self.lesson, standing.student, decisions)
        return standing.student

    def choose(self, student: str, choice: str) -> str:
        student = self._standing(student).student
        filing = Filing(Recogniser(self.course, self.lesson), self.register, student)
        decisions = load_decisions(self.course.records, self.lesson, student)
        present = filing.present or Submission({})
        if choice in present.notebooks():
            held = (hold.choices for hold in self.standings.of(student).holds)
            rivals = next((choices for choices in held if choice in choices), present.notebooks())
            others = set(decisions.files.get(present.fingerprint, ())).difference(rivals)
            decisions.files[present.fingerprint] = sorted({*others, choice})
        elif Path(choice).exists():
            chosen = self._read(Path(choice), present)
            if chosen != present:
                filing.replace(chosen)
            decisions.accept(chosen.fingerprint, HoldKind.LATE_ATTEMPT)
            filing.queries.pop(student, None)
            self.standings.handed_in.add(student)
        else:
            raise UserError(
                f"{choice} is neither a file or folder here, nor one of {student}'s notebooks "
                f"({', '.join(present.notebooks()) or 'there is none'})."
            )
        save_decisions(self.course.records, self.lesson, student, decisions)
        self.register.save(self.course.records)
        return student

    def _read(self, path: Path, present: Submission) -> Submission:
        if path.resolve().is_relative_to(self.course.kept) and path.is_dir():
            chosen = Submission.read(path)  # as it was filed, so that decisions about it hold
        else:
            uploads = [Upload(Sender(plain.SYSTEM, ""), file) for file in files_at(path)]
            chosen = attempts_in(uploads)[0].submission if uploads else Submission({})
            # A mended file was handed in when the damaged one was.
            times = {name: present.files[name] for name in present.files.keys() & EXCHANGE_FILES}
            chosen = Submission(times | chosen.files, chosen.problem)
        lessons = Recogniser(self.course, self.lesson).lessons_in(chosen)
        if chosen.problem or self.lesson not in lessons:
            why = chosen.problem or f"it holds no notebook of {self.lesson}"
            raise UserError(f"{path} cannot count: {why}.")
        return chosen

    def identify(self, label: str, student: str) -> str:
        """With no student, the work is nobody's."""
        course, lesson, register = self.course, self.lesson, self.register
        if student and (problem := id_problem(student)):
            raise UserError(f"{problem}.")
        waiting = register.unplaced.get(lesson, {})
        if label in waiting:
            deliveries = waiting.pop(label)["attempts"]
            folder = unplaced_folder(course, lesson, label)
            numbered = enumerate(deliveries, 1)
            attempts = [Attempt(Submission.read(folder / str(n)), sent) for n, sent in numbered]
            if student:
                attempts.sort(key=lambda attempt: attempt.delivery["order"])
                Filing(Recogniser(course, lesson), register, student).file(attempts)
                with course.gradebook() as book:
                    students.enrol(book, {student: Person()})
                if deliveries[0]["system"] == canvas.SYSTEM:
                    register.students.setdefault(
                        f"{canvas.SYSTEM} {deliveries[0]['number']}", student
                    )
        elif label in self.standings.handed_in and student:
            if course.submitted(student, lesson).exists() or student in self.standings.entered:
                raise UserError(
                    f"{student} has a submission already. To have this one count in its place, "
                    f"use `mindthepad choose` with {course.shown(course.submitted(label, lesson))}."
                )
            if (entered := self.standings.entered.get(label)) and self.standings.granted(label):
                self.standings.book.set_extension(entered, None)  # it is the person's
            with course.gradebook() as book:
                students.move_work(course, book, register, [(label, student, lesson)])
                receipt = register.receipts.get(lesson, {}).get(student)
                sent_as = receipt["name"] if receipt else ""
                students.forget_if_spare(course, book, register, label, sent_as)
            label = label_of(sender_of(receipt)) if receipt else ""
        elif label in self.standings.handed_in:
            place = course.shown(course.submitted(label, lesson))
            raise UserError(f"That work is filed. To have it count for nobody, move {place} away.")
        else:
            raise unknown("unplaced work called", label, [*waiting, *self.standings.handed_in])
        if label:
            register.identified.setdefault(lesson, {})[label] = student
        register.save(course.records)
        return student
