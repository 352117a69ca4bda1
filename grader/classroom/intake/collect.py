"""Takes in a download. Work whose sender is not known waits under kept/unplaced/."""

import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from grader.base.errors import UserError
from grader.classroom.folder import Course
from grader.classroom.intake import students
from grader.classroom.intake.attempts import Attempt, attempts_in
from grader.classroom.intake.downloads import Download, read_download
from grader.classroom.intake.filing import Filing, write_folder
from grader.classroom.intake.identity import NAMELESS, Identities, label_of
from grader.classroom.intake.recognition import Recogniser
from grader.classroom.intake.submission import Submission
from grader.classroom.lms import canvas, plain
from grader.classroom.lms.archive import DownloadedFile, open_download
from grader.classroom.lms.people import Person
from grader.classroom.lms.uploads import Known, Sender, Upload
from grader.classroom.records.register import Register, Unplaced
from grader.classroom.source import notebook_names

_SAMPLE = 25  # senders, by whose notebooks a download's lesson is told


@dataclass
class Collected:
    systems: set[str] = field(default_factory=set)
    new: int = 0
    unchanged: int = 0
    notes: list[str] = field(default_factory=list)
    unplaced: list[str] = field(default_factory=list)


def unplaced_folder(course: Course, lesson: str, label: str) -> Path:
    return course.kept / "unplaced" / lesson / label


def collect(
    course: Course, lesson: str, path: Path, roster: list[Person] | None, system: str | None
) -> Collected:
    with open_download(path) as entries, course.locked():
        collection = _Collection(course, lesson, roster)
        download = read_download(entries, collection.known, system)
        if not download.uploads and not download.strays:
            raise UserError(f"{path} holds no files.")
        collection.require_this_lesson(download, path)
        collection.take(download)
    return collection.outcome


class _Collection:
    def __init__(self, course: Course, lesson: str, roster: list[Person] | None) -> None:
        self.course, self.lesson, self.roster = course, lesson, roster
        self.register = Register.load(course.records)
        self.recogniser = Recogniser(course, lesson)
        self.outcome = Collected()
        keys = (key.split(" ", 1) for key in self.register.students)
        numbers = {number for system, number in keys if system == canvas.SYSTEM}
        self.known = Known(
            lesson,
            tuple(notebook_names(course, lesson)),
            frozenset(course.lessons) - {lesson},
            frozenset(numbers | {person.lms_id for person in roster or ()}),
        )

    def require_this_lesson(self, download: Download, path: Path) -> None:
        everyone = list(download.uploads.values())
        sample = (attempts_in(sent)[-1] for sent in everyone[:: len(everyone) // _SAMPLE + 1])
        found = Counter(name for a in sample for name in self.recogniser.lessons_in(a.submission))
        if found.total() > 2 * found[self.lesson]:
            other = next(name for name, _ in found.most_common() if name != self.lesson)
            if found[other] > found[self.lesson]:
                raise UserError(
                    f"{path} holds notebooks of {other}, not of {self.lesson}. Nothing was filed."
                )

    def take(self, download: Download) -> None:
        self.outcome.systems = {sender.system for sender in download.uploads}
        uploads = download.uploads | self._strays(download.strays)
        placed, clashes = self._identify(uploads)
        try:
            self._file(uploads, placed, clashes)
        finally:
            self.register.save(self.course.records)

    def _file(
        self,
        uploads: dict[Sender, list[Upload]],
        placed: dict[str, list[Sender]],
        clashes: list[students.Move],
    ) -> None:
        for student, senders in placed.items():
            if len(senders) > 1:
                cause = f"{' and '.join(s.number for s in senders)} would both be {student}"
                for sender in senders:
                    self._set_aside(sender, uploads[sender], cause)
                continue
            try:
                filing = Filing(self.recogniser, self.register, student)
                filing.file(attempts_in(uploads[senders[0]]))
            except OSError as error:
                self.outcome.unplaced.append(f"{student}: {error}")
                continue
            self.register.unplaced.get(self.lesson, {}).pop(label_of(senders[0]), None)
            self.outcome.new += filing.is_new
            self.outcome.unchanged += not (filing.is_new or filing.problem)
            self.outcome.notes += (f"{student}: {note}" for note in filing.notes)
            self.outcome.unplaced += [f"{student}: {filing.problem}"] * bool(filing.problem)
        for clash in clashes:
            self.outcome.unplaced.append(students.hold_for_clash(self.course, self.register, clash))

    def _strays(self, strays: list[DownloadedFile]) -> dict[Sender, list[Upload]]:
        """Each that may be someone's work gets a sender of its own, known by its bytes."""
        uploads = {}
        for entry in strays:
            if entry.may_hold_work and not plain.is_other_lessons(entry, self.known):
                file = entry.renamed(entry.parts[-1])
                (attempt,) = attempts_in([Upload(Sender(NAMELESS, ""), file)])
                content = attempt.submission.fingerprint[:8]
                sender = Sender(NAMELESS, content, entry.name)
                uploads[sender] = [Upload(sender, file)]
            else:
                self.outcome.unplaced.append(f"{entry.name}: its name does not say whose it is")
        return uploads

    def _identify(
        self, uploads: dict[Sender, list[Upload]]
    ) -> tuple[dict[str, list[Sender]], list[students.Move]]:
        course, register = self.course, self.register
        identities = Identities(
            register, self.lesson, uploads, self.roster, students.everyone(course)
        )
        placed, people = defaultdict(list), {}
        unknown = {}
        for sender in uploads:
            try:
                if found := identities.identify(sender):
                    placed[found[0]].append(sender)
                    people[found[0]] = found[1]
                    people |= identities.teammates(sender, found[0])
            except UserError as error:
                unknown[sender] = str(error)
        people |= identities.others(people, self.outcome.systems)
        identities.require_no_id_changes_hands()
        for sender, cause in unknown.items():
            self._set_aside(sender, uploads[sender], cause)
        people |= {person.student: person for person in self.roster or () if person.student}
        self.outcome.notes += (f"{old} is now {new}." for old, new in identities.renamed.items())
        return placed, students.take_in(course, register, self.lesson, people, identities.renamed)

    def _set_aside(self, sender: Sender, sent: list[Upload], cause: str) -> None:
        who = sender.name if sender.system == NAMELESS else f"{sender.name} ({sender.number})"
        who = sender.number if sender.system == plain.SYSTEM else who
        attempts = attempts_in(sent)
        problem = attempts[-1].submission.problem
        self.outcome.unplaced.append(f"{who}: {problem or cause}".strip())
        readable: list[Attempt] = [a for a in attempts if not a.submission.problem]
        folder = unplaced_folder(self.course, self.lesson, label_of(sender))
        waiting = self.register.unplaced.setdefault(self.lesson, {})
        earlier = waiting.get(label_of(sender), Unplaced(cause="", attempts=[]))["attempts"]
        for attempt in readable:
            places = (folder / str(number) for number in range(1, len(earlier) + 1))
            if all(Submission.read(place) != attempt.submission for place in places):
                shutil.rmtree(folder / str(len(earlier) + 1), ignore_errors=True)
                write_folder(self.course, attempt.submission, folder / str(len(earlier) + 1))
                earlier.append(attempt.delivery)
        if earlier:
            waiting[label_of(sender)] = Unplaced(cause=f"{who}: {cause}".strip(), attempts=earlier)
