"""Puts a student's attempt under submitted/. Any that does not count there goes to kept/."""

import shutil
from pathlib import Path

from grader.base.errors import UserError
from grader.classroom.folder import Course
from grader.classroom.intake.attempts import Attempt
from grader.classroom.intake.recognition import Recogniser
from grader.classroom.intake.submission import Submission
from grader.classroom.records.register import Query, Receipt, Register


def write_folder(course: Course, submission: Submission, folder: Path) -> None:
    """It appears whole, or not at all."""
    draft = course.records / "incoming"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    for name, content in submission.files.items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_bytes(content)
    folder.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(draft, folder)


class Filing:
    def __init__(self, recogniser: Recogniser, register: Register, student: str) -> None:
        self.course, self.lesson, self.student = recogniser.course, recogniser.lesson, student
        self.recogniser = recogniser
        self.receipts = register.receipts.setdefault(self.lesson, {})
        self.queries = register.queries.setdefault(self.lesson, {})
        self.folder = self.course.submitted(student, self.lesson)
        self.present = Submission.read(self.folder) if self.folder.exists() else None
        self.notes: list[str] = []
        self.problem = ""  # for the instructor to look into
        self.is_new = False

    def file(self, attempts: list[Attempt]) -> None:
        """The latest with this lesson's notebook counts, unless it has been seen before."""
        readable = [attempt for attempt in attempts if not attempt.submission.problem]
        if readable:
            self._file_readable(readable)
        if self.problem or not attempts[-1].submission.problem:
            return
        self.problem = attempts[-1].submission.problem
        receipt, order = self.receipts.get(self.student), attempts[-1].delivery["order"]
        if not (receipt and 0 < order < receipt["order"]):
            self.ask(f"what they sent could not be filed: {self.problem}")

    def ask(self, cause: str, *choices: str) -> None:
        """Holds the student until a person has looked, or other work of theirs is filed."""
        present = self.present.fingerprint if self.present else ""
        self.queries[self.student] = Query(cause=cause, present=present, choices=list(choices))

    def other_attempts(self) -> list[str]:
        places = self.course.other_attempts(self.student, self.lesson).glob("*")
        return sorted(map(self.course.shown, places))

    def _file_readable(self, attempts: list[Attempt]) -> None:
        fitting = [a for a in attempts if self._fits(a.submission)] if attempts[1:] else attempts
        latest = (fitting or attempts)[-1]
        sent, receipt = latest.submission, self.receipts.get(self.student)
        seen = list(receipt["seen"]) if receipt else []
        for other in (a.submission for a in attempts if a.submission.fingerprint not in seen):
            if other.fingerprint not in (
                sent.fingerprint,
                self.present and self.present.fingerprint,
            ):
                self._keep(other, "Another attempt")
                seen.append(other.fingerprint)

        if self.present and self.present.fingerprint == sent.fingerprint:
            counts = not receipt or latest.delivery["order"] >= receipt["order"]
        elif self.present and (why := self._reason_to_stay(self.present, latest, receipt)):
            place = self._keep(sent, "This download's attempt")
            self.notes.append(f"This download's attempt {why}, so the one already filed stays.")
            if not receipt:  # it came by the exchange, or by hand
                return
            counts = False
            self.notes[-1] += f" The other is in {self.course.shown(place)}."
        else:
            self.replace(sent)
            counts = True
            if not sent.notebooks():
                self.problem = "there is no notebook in what they sent"
        delivery = latest.delivery if counts or not receipt else receipt
        seen = list(dict.fromkeys([*seen, sent.fingerprint]))
        self.receipts[self.student] = {**delivery, "seen": seen}

    def _fits(self, submission: Submission) -> bool:
        return self.lesson in self.recogniser.lessons_in(submission)

    def _reason_to_stay(self, present: Submission, new: Attempt, receipt: Receipt | None) -> str:
        sent, order = new.submission, new.delivery["order"]
        if self._fits(sent) != self._fits(present):
            return "" if self._fits(sent) else "has no notebook of this lesson"
        is_seen = receipt is not None and sent.fingerprint in receipt["seen"]
        if receipt and order and receipt["order"] and receipt["system"] == new.delivery["system"]:
            is_earlier = order < receipt["order"]
            is_seen &= order <= receipt["order"]  # the same bytes may be sent anew
        else:
            is_earlier = False
        try:
            times = sent.timestamp(), present.timestamp()
        except UserError:
            times = None, None
        if times[0] and times[1]:
            is_earlier = times[0] < times[1]
        return "is an earlier one" if is_earlier else "was collected before" if is_seen else ""

    def replace(self, submission: Submission) -> None:
        if self.present:
            if self._kept_copy(self.present):
                shutil.rmtree(self.folder)
            else:
                shutil.move(self.folder, self._next_kept("Their earlier submission"))
        write_folder(self.course, submission, self.folder)
        self.queries.pop(self.student, None)
        self.present, self.is_new = submission, True

    def _keep(self, submission: Submission, what: str) -> Path:
        if not (place := self._kept_copy(submission)):
            write_folder(self.course, submission, place := self._next_kept(what))
        return place

    def _kept_copy(self, submission: Submission) -> Path | None:
        places = self.course.other_attempts(self.student, self.lesson).glob("*")
        same = (place for place in places if Submission.read(place) == submission)
        return None if submission.problem else next(same, None)

    def _next_kept(self, what: str) -> Path:
        place = self.course.place_for_attempt(self.student, self.lesson)
        self.notes.append(f"{what} is in {self.course.shown(place)}.")
        return place
