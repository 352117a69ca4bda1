"""Files a download under submitted/. What a newer submission replaces goes to kept/."""

import re
import shutil
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from grader.classroom.folder import Course
from grader.classroom.intake import students
from grader.classroom.intake.archive import DownloadedFile, open_download, unzipped
from grader.classroom.intake.downloads import CANVAS, PLAIN, Sender, Upload, read_download
from grader.classroom.intake.identity import Identities
from grader.classroom.intake.roster import Person
from grader.classroom.intake.submission import (
    EXCHANGE_FILES,
    TIMESTAMP,
    Submission,
    is_notebook,
    require_within_limits,
)
from grader.classroom.records.register import Receipt, Register
from grader.errors import UserError


@dataclass
class Collected:
    systems: set[str] = field(default_factory=set)
    new: int = 0
    unchanged: int = 0
    notes: list[str] = field(default_factory=list)
    unplaced: list[str] = field(default_factory=list)


def collect(course: Course, lesson: str, download: Path, roster: list[Person] | None) -> Collected:
    with open_download(download) as entries, course.locked():
        uploads, strays = read_download(entries, lesson)
        if not uploads and not strays:
            raise UserError(f"{download} holds no files.")
        outcome = Collected({sender.system for sender in uploads})
        outcome.unplaced = [f"{name}: its name does not say whose it is" for name in strays]
        register = Register.load(course.records)
        placed = _identify(course, lesson, list(uploads), roster, register, outcome)
        try:
            for student, senders in placed.items():
                sent = [upload for sender in senders for upload in uploads[sender]]
                try:
                    if len(senders) > 1:
                        numbers = " and ".join(sender.number for sender in senders)
                        raise UserError(f"{numbers} would both be this student")
                    _Filing(course, lesson, student, register, outcome).file(sent)
                except (UserError, OSError) as error:
                    outcome.unplaced.append(f"{student}: {error}")
        finally:
            register.save(course.records)
    return outcome


def _identify(
    course: Course,
    lesson: str,
    senders: list[Sender],
    roster: list[Person] | None,
    register: Register,
    outcome: Collected,
) -> dict[str, list[Sender]]:
    taken = [path.name for path in course.submitted.glob("*")]
    identities = Identities(register, lesson, senders, roster, taken)
    placed, people = defaultdict(list), {p.student: p for p in roster or () if p.student}
    for sender in senders:
        try:
            student, people[student] = identities.identify(sender)
            placed[student].append(sender)
        except UserError as error:
            outcome.unplaced.append(f"{sender.name} ({sender.number}): {error}".strip())
    with course.gradebook() as book:
        for old, new in identities.renamed.items():
            outcome.notes.append(f"{old} is now {new}, as the roster says.")
            for clash in students.rename(course, book, register, old, new):
                outcome.unplaced.append(f"{old}: both they and {new} have a submission of {clash}")
        students.enrol(book, people)
    register.save(course.records)
    return placed


def _attempts(uploads: list[Upload]) -> list[list[Upload]]:
    """Oldest first."""
    if uploads[0].sender.system == CANVAS:
        # Canvas numbers each file, and adds "-1" to a name that it has seen before.
        def same_file(upload: Upload) -> str:
            return re.sub(r"-\d+(?=\.\w+$)", "", upload.file.name)

        in_order = sorted(uploads, key=lambda upload: upload.order)
        latest = list({same_file(upload): upload for upload in in_order}.values())
        return [*([upload] for upload in in_order if upload not in latest), latest]
    orders = sorted({upload.order for upload in uploads})
    return [[upload for upload in uploads if upload.order == order] for order in orders]


def _contents(attempt: list[Upload]) -> Submission:
    def check(entries: list[DownloadedFile]) -> list[DownloadedFile]:
        require_within_limits(len(entries), sum(entry.size for entry in entries))
        return entries

    files: dict[str, bytes] = {}
    entries: list[DownloadedFile] = []
    for entry in check([upload.file for upload in attempt]):
        if entry.name == TIMESTAMP and attempt[0].sender.system == PLAIN:
            files[TIMESTAMP] = entry.read()
        else:
            is_zip = entry.name.lower().endswith(".zip")
            entries = check(entries + (unzipped(entry) if is_zip else [entry]))
    # A student who zips a folder means the files in it.
    while entries and all(len(e.parts) > 1 and e.parts[0] == entries[0].parts[0] for e in entries):
        entries = [entry.renamed(*entry.parts[1:]) for entry in entries]
    for entry in entries:
        name = entry.name
        # A student must not set their own time of submission.
        while name in files or name.casefold() in EXCHANGE_FILES:
            name = "/".join([*entry.parts[:-1], f"another-{name.rpartition('/')[2]}"])
        files[name] = entry.read()
    if time := attempt[0].time:
        files[TIMESTAMP] = str(time).encode()
    return Submission(files)


class _Filing:
    def __init__(
        self, course: Course, lesson: str, student: str, register: Register, outcome: Collected
    ) -> None:
        self.student, self.outcome = student, outcome
        self.receipts = register.receipts.setdefault(lesson, {})
        self.folder = course.submitted / student / lesson
        self.kept = course.root / "kept" / "submitted" / student / lesson
        self.draft = course.records / "incoming"

    def file(self, uploads: list[Upload]) -> None:
        attempts = [(attempt, _contents(attempt)) for attempt in _attempts(uploads)]
        with_notebook = [pair for pair in attempts if any(map(is_notebook, pair[1].files))]
        attempt, latest = (with_notebook or attempts)[-1]
        receipt = self.receipts.get(self.student)
        seen = receipt["seen"] if receipt else []
        for _, other in attempts:
            if other is not latest and other.fingerprint() not in seen:
                self._keep(other, "Another attempt")
                seen.append(other.fingerprint())

        order, fingerprint = max(upload.order for upload in attempt), latest.fingerprint()
        present = Submission.read(self.folder) if self.folder.exists() else None
        if present and present.fingerprint() == fingerprint:
            self.outcome.unchanged += 1
        elif present and (not with_notebook or self._is_older(latest, order, present, receipt)):
            if fingerprint not in seen:
                self._keep(latest, "This download's attempt")
                seen.append(fingerprint)
            why = "is an earlier one" if with_notebook else "has no notebook"
            self._note(f"This download's attempt {why}, so the one already filed stays.")
            return
        else:
            self._replace(latest)
        if not with_notebook:
            self.outcome.unplaced.append(f"{self.student}: there is no notebook in what they sent")
        sender, shown = attempt[0].sender, max(attempt, key=lambda u: is_notebook(u.file.name))
        self.receipts[self.student] = Receipt(
            system=sender.system,
            number=sender.number,
            name=sender.name,
            order=order,
            late=any(upload.late for upload in attempt),
            reply_prefix=shown.reply_prefix,
            seen=list(dict.fromkeys([*seen, fingerprint])),
        )

    @staticmethod
    def _is_older(
        sent: Submission, order: int, present: Submission, receipt: Receipt | None
    ) -> bool:
        sent_at, present_at = sent.timestamp(), present.timestamp()
        if sent_at and present_at:
            return sent_at < present_at
        if receipt and order and receipt["order"]:
            return order < receipt["order"]
        return bool(receipt and sent.fingerprint() in receipt["seen"][:-1])

    def _note(self, text: str) -> None:
        self.outcome.notes.append(f"{self.student}: {text}")

    def _next_kept(self, what: str) -> Path:
        self.kept.mkdir(parents=True, exist_ok=True)
        place = next(p for p in (self.kept / str(n) for n in count(1)) if not p.exists())
        self._note(f"{what} is in {'/'.join(place.parts[-5:])}.")
        return place

    def _keep(self, submission: Submission, what: str) -> None:
        self._write_draft(submission).rename(self._next_kept(what))

    def _replace(self, submission: Submission) -> None:
        draft = self._write_draft(submission)
        if self.folder.exists():
            shutil.move(self.folder, self._next_kept("Their earlier submission"))
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, self.folder)
        self.outcome.new += 1

    def _write_draft(self, submission: Submission) -> Path:
        """A submission appears whole, or not at all."""
        shutil.rmtree(self.draft, ignore_errors=True)
        self.draft.mkdir()
        for name, content in submission.files.items():
            (self.draft / name).parent.mkdir(parents=True, exist_ok=True)
            (self.draft / name).write_bytes(content)
        return self.draft
