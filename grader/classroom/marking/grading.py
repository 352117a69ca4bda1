"""Grades one lesson for a class: decides what must run, keeps the cores busy, and records it."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from nbgrader.api import Gradebook
from tqdm import tqdm

from grader.base.errors import UserError
from grader.classroom.folder import seed_for
from grader.classroom.intake.submission import Submission
from grader.classroom.lms.people import name_key
from grader.classroom.marking.marker import Marker
from grader.classroom.marking.passes import Staged
from grader.classroom.marking.settings import require_markable
from grader.classroom.records import results
from grader.classroom.records.decisions import load_decisions
from grader.classroom.records.holds import Hold, HoldKind, NoMarkError
from grader.classroom.records.recording import Recording
from grader.classroom.records.standing import Standing, Standings
from grader.classroom.release.generate import load_template
from grader.classroom.repair.choice import note_about
from grader.classroom.reports.feedback import write_feedback
from grader.classroom.running.job import RunLog
from grader.classroom.running.runner import JobRunner
from grader.classroom.source import Source


@cache
def _grader_fingerprint() -> str:
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class LessonGrading:
    """For use while the course is locked."""

    def __init__(self, source: Source, book: Gradebook, runner: JobRunner) -> None:
        self.source, self.book, self.runner = source, book, runner
        self.course, self.lesson = source.course, source.lesson
        self.unchanged: list[Standing] = []
        self.graded: list[Standing] = []

    def grade(self, students: list[str], *, force: bool, jobs: int) -> None:
        self.standings = Standings(self.source, self.book)
        if not (changed := students if force else list(self._changed(students))):
            return
        require_markable(self.source)
        self.runner.launcher.start_afresh(has_checks=self.source.is_course_lesson)
        self.book.db.commit()  # nbgrader is about to write through a connection of its own
        template = load_template(self.source)
        self.standings = Standings(self.source, self.book)
        marker = Marker(template, self.runner, partial(seed_for, self.course.secret()))
        with tqdm(total=len(changed), desc=self.lesson, leave=False, disable=None) as bar:
            for standing in self._interleave((self._one(s, marker) for s in changed), jobs):
                write_feedback(self.course, standing, list(self.source.notebooks))
                self.graded.append(_without_pages(standing))
                bar.update()

    def _changed(self, students: list[str]) -> Iterator[str]:
        """On the way, brings the others' penalties and feedback up to date with the gradebook."""
        for student in students:
            standing = self.standings.of(student)
            if self._is_fresh(standing):
                write_feedback(self.course, standing, list(self.source.notebooks))
                self.unchanged.append(_without_pages(standing))
            else:
                yield student

    def _is_fresh(self, standing: Standing) -> bool:
        marking, folder = standing.marking, self.course.autograded(standing.student, self.lesson)
        if not marking or marking["grader"] != _grader_fingerprint():
            return False
        if marking["has_mark"]:
            return all((folder / f"{name}.ipynb").is_file() for name in self.source.notebooks)
        return all(hold.kind is not HoldKind.FAILED for hold in results.holds_of(marking))

    def _interleave(self, waiting: Iterator[Staged[Standing]], jobs: int) -> Iterator[Standing]:
        running: dict[Future[RunLog], Staged[Standing]] = {}
        pool = ThreadPoolExecutor(jobs)

        def advance(staged: Staged[Standing], run: Future[RunLog] | None) -> Iterator[Standing]:
            try:
                if run and (error := run.exception()):
                    job = staged.throw(error)
                else:
                    job = staged.send(run.result()) if run else next(staged)
                running[pool.submit(self.runner.run, job)] = staged
            except StopIteration as end:
                yield end.value

        try:
            while True:
                # A few are kept waiting, and no more, so that memory does not grow with the class.
                while len(running) < 2 * jobs and (staged := next(waiting, None)):
                    yield from advance(staged, None)
                if not running:
                    return
                for run in wait(running, return_when=FIRST_COMPLETED).done:
                    yield from advance(running.pop(run), run)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _one(self, student: str, marker: Marker) -> Staged[Standing]:
        """Whatever goes wrong with one submission, the others are still graded."""
        course, lesson, standings = self.course, self.lesson, self.standings
        submission = Submission.read(course.submitted(student, lesson))
        decisions = load_decisions(course.records, lesson, student)
        sent, basis = submission.fingerprint, standings.basis(submission, decisions)
        accepted = decisions.accepted.get(sent, [])
        try:
            time = _time_of(submission, accepted)
            marked = yield from marker.staged(submission, accepted, decisions.files.get(sent, []))
            recording = Recording(course, marker.template, standings.book, student, submission)
            standings.entered[student] = recording.store(marked, time, decisions)
            needless = [note_about(file) for file in self._named_for(student, submission)]
            notes = [note for note in marked.notes if note not in needless]
            marking = results.new_marking(
                basis, _grader_fingerprint(), marked.holds, notes, marked.marks
            )
        except Exception as error:
            self.book.db.rollback()
            cause = str(error) if isinstance(error, UserError) else f"marking it failed: {error!r}"
            hold = error.hold if isinstance(error, NoMarkError) else Hold(HoldKind.FAILED, cause)
            marking = results.new_marking(basis, _grader_fingerprint(), [hold], [], None)
        results.save_marking(course.records, lesson, student, marking)  # last, so a kill regrades
        return standings.of(student, submission, marking)

    def _named_for(self, student: str, submission: Submission) -> list[str]:
        """Their only notebook, if it is STUDENT.ipynb. That is a layout, and no accident."""
        receipt = self.standings.register.receipts.get(self.lesson, {}).get(student)
        theirs = {name_key(student), name_key(receipt["number"] if receipt else student)}
        files = submission.notebooks()
        stems = {name_key(file.removesuffix(".ipynb").replace(self.lesson, "")) for file in files}
        return files if len(files) == 1 and stems <= theirs else []


def _time_of(submission: Submission, accepted: list[str]) -> datetime | None:
    try:
        return submission.timestamp()
    except UserError as error:
        if HoldKind.BAD_TIME in accepted:
            return None
        raise NoMarkError(Hold(HoldKind.BAD_TIME, str(error))) from None


def _without_pages(standing: Standing) -> Standing:
    """Only as much as a summary needs, since a class's feedback would fill the memory."""
    return replace(standing, marking=standing.marking and {**standing.marking, "marks": []})
