"""Grades one lesson for a class: decides what must run, keeps the cores busy, and records it."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from tqdm import tqdm

from grader.classroom.folder import Course, seed_for
from grader.classroom.intake.submission import EXCHANGE_FILES, Submission
from grader.classroom.marking.marker import Attempt, Marker
from grader.classroom.records import results
from grader.classroom.records.gradebook import Recorder, Standing, standings
from grader.classroom.repair.rebuild import Repaired
from grader.classroom.reports.feedback import refresh_feedback, write_feedback
from grader.classroom.running.runner import JobRunner, RunLog
from grader.classroom.template import load_template
from grader.course import CONFIG, notebook_in
from grader.errors import UserError
from grader.files import write_whole


@dataclass
class Summary:
    graded: int = 0
    unchanged: int = 0
    totals: list[float] = field(default_factory=list)
    points: float = 0
    awaiting: list[str] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=dict)  # each note, and whom it is about
    problems: dict[str, str] = field(default_factory=dict)

    def count(self, student: str, standing: Standing) -> None:
        self.totals.append(standing.total)
        self.points = sum(standing.points.values())
        if standing.awaiting:
            self.awaiting.append(student)


@dataclass(frozen=True)
class _Started:
    student: str
    submission: Submission
    timestamp: datetime | None
    repaired: Repaired
    attempts: list[Attempt]


@cache
def _grader_fingerprint() -> bytes:
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


class LessonGrading:
    def __init__(self, course: Course, lesson: str, runner: JobRunner) -> None:
        self.course, self.lesson, self.runner = course, lesson, runner
        self.summary = Summary()
        self._secret = course.secret()
        files = sorted(p for p in (course.solutions / lesson).rglob("*") if p.is_file())
        visible = (p for p in files if not {".ipynb_checkpoints", "__pycache__"} & set(p.parts))
        summed = hashlib.sha256(self._secret + _grader_fingerprint())
        for path in (course.root / CONFIG, *visible):
            summed.update(path.read_bytes())
        self._lesson_fingerprint = summed.hexdigest()

    def grade(self, *, force: bool, jobs: int) -> Summary:
        students = self.course.students(self.lesson)
        changed = students if force else self._refresh_unchanged(students)
        if not changed:
            return self.summary
        template = load_template(self.course, self.lesson)
        marker = Marker(template, self.runner, partial(seed_for, self._secret))
        pool = ThreadPoolExecutor(jobs)
        bar = tqdm(total=len(changed), desc=self.lesson, unit=" notebooks", leave=False)
        try:
            with self.course.gradebook() as book, bar:
                recorder = Recorder(book, self.lesson, self.course.config)
                # A few are kept waiting, and no more, so that memory does not grow with the class.
                for started, run in self._runs(changed, marker, pool, 2 * jobs):
                    try:
                        self._finish(started, run, marker, recorder)
                    except Exception as error:
                        book.db.rollback()
                        self._leave_unmarked(started.student, error)
                    bar.update(self.summary.graded + len(self.summary.problems) - bar.n)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return self.summary

    def _folder(self, student: str) -> Path:
        return self.course.submitted / student / self.lesson

    def _refresh_unchanged(self, students: list[str]) -> list[str]:
        """Brings late penalties and feedback up to date with the gradebook. Returns the others."""
        course, lesson, changed = self.course, self.lesson, []
        with course.gradebook() as book:
            recorded = standings(book, lesson)
            recorder = Recorder(book, lesson, course.config) if recorded else None
            for student in students:
                result = results.load_result(course.records, lesson, student)
                if not (
                    recorder and student in recorded and result and self._holds(student, result)
                ):
                    changed.append(student)
                    continue
                refresh_feedback(course, recorder, student, result, recorded[student])
                self.summary.unchanged += 1
                self.summary.count(student, recorded[student])
        return changed

    def _holds(self, student: str, result: results.Marking) -> bool:
        try:
            fingerprint = (
                Submission.read(self._folder(student)).fingerprint(),
                self._lesson_fingerprint,
            )
        except UserError:
            return False
        autograded = notebook_in(self.course.autograded / student, self.lesson)
        return (
            result["of_submission"],
            result["of_lesson"],
        ) == fingerprint and autograded.is_file()

    def _runs(
        self, students: list[str], marker: Marker, pool: ThreadPoolExecutor, most_waiting: int
    ) -> Iterator[tuple[_Started, Future[list[RunLog]]]]:
        running: dict[Future[list[RunLog]], _Started] = {}
        for number, student in enumerate(students, 1):
            try:
                submission = Submission.read(self._folder(student))
                repaired = submission.repaired(marker.template)
                attempts = marker.plan(repaired, submission.extras())
                started = _Started(student, submission, submission.timestamp(), repaired, attempts)
                running[pool.submit(marker.run, attempts)] = started
            except Exception as error:
                self._leave_unmarked(student, error)
            while running and (len(running) >= most_waiting or number == len(students)):
                for run in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(run), run

    def _finish(
        self, started: _Started, run: Future[list[RunLog]], marker: Marker, recorder: Recorder
    ) -> None:
        course, lesson, student = self.course, self.lesson, started.student
        marked = marker.judge(started.repaired, started.attempts, run.result())
        # The real result is written last, so a kill before then means a regrade.
        results.save_result(
            course.records, lesson, student, results.no_mark("grading was interrupted")
        )
        autograded = notebook_in(course.autograded / student, lesson)
        shutil.rmtree(autograded.parent, ignore_errors=True)
        write_whole(autograded, json.dumps(marked.notebook))  # indenting would cost 10 ms
        for name, content in (started.submission.extras() | marker.template.files).items():
            write_whole(autograded.parent / name, content)
        for name in started.submission.files.keys() & EXCHANGE_FILES:
            for folder in (autograded.parent, course.feedback / student / lesson):
                write_whole(folder / name, started.submission.files[name])
        standing = recorder.record(student, started.timestamp, marked.notebook, marked.marks)
        fingerprints = started.submission.fingerprint(), self._lesson_fingerprint
        result = results.new_result(*fingerprints, marked.notes, marked.marks)
        write_feedback(course, lesson, student, result, standing)
        self.summary.graded += 1
        self.summary.count(student, standing)
        for note in marked.notes:
            self.summary.notes.setdefault(note, []).append(student)

    def _leave_unmarked(self, student: str, error: Exception) -> None:
        """Whatever goes wrong with one submission, the others are still graded."""
        cause = str(error) if isinstance(error, UserError) else f"marking it failed: {error!r}"
        self.summary.problems[student] = cause
        write_feedback(self.course, self.lesson, student, results.no_mark(cause), Standing())
