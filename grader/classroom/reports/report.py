"""The class report, and the page of common mistakes that names no one."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from grader.classroom.folder import Course
from grader.classroom.records.register import Register
from grader.classroom.records.results import key_of
from grader.classroom.records.standing import Standing
from grader.classroom.reports.accounts import account_of
from grader.classroom.reports.anonymity import Anonymiser
from grader.classroom.reports.examples import Examples, Locate
from grader.classroom.reports.feedback import refresh_feedback
from grader.classroom.reports.lesson import LessonReport
from grader.classroom.reports.pages import render, script
from grader.classroom.reports.totals import Row, Totals
from grader.classroom.source import Source


class _Numbered(dict[Any, int]):
    """Gives each different value a number, so that the page holds it once."""

    def __missing__(self, value: Any) -> int:
        return self.setdefault(value, len(self))


class Report:
    """For use while the course is locked."""

    def __init__(self, course: Course, path: Path) -> None:
        self.course, self.path = course, path
        self.mistakes_path = path.with_stem(f"{path.stem}-mistakes")
        self.register = Register.load(course.records)
        self.totals = Totals(self.register)
        self.lessons: list[LessonReport] = []
        self._details: dict[tuple[str, str], dict[str, Any]] = {}  # by student and lesson
        self._texts = _Numbered()
        self._folder = path.resolve().parent

    def add(self, source: Source, standings: list[Standing], locate: Locate) -> None:
        """It also brings the feedback pages up to date, since it links to them."""
        people = [standing.person for standing in standings]
        examples = Examples(source, Anonymiser(source.notebooks.values(), people), locate)
        self.lessons.append(LessonReport(source, standings, examples))
        self.totals.add(source.lesson, standings)
        for standing in standings:
            refresh_feedback(self.course, standing, list(source.notebooks))
            details = self._details_of(standing, list(source.notebooks))
            self._details[standing.student, source.lesson] = {k: v for k, v in details.items() if v}

    def _link(self, path: Path) -> str:
        """Relative, so that it lasts if the report and the course are moved together."""
        try:
            return quote(os.fsencode(os.path.relpath(path, self._folder).replace(os.sep, "/")))
        except ValueError:  # it is on another drive
            return path.as_uri()

    def _details_of(self, standing: Standing, notebooks: list[str]) -> dict[str, Any]:
        lesson, holder = standing.lesson, standing.filed_under or standing.student
        pages = (self.course.feedback(standing.student, lesson) / f"{n}.html" for n in notebooks)
        page = next(filter(Path.is_file, pages), None)
        folder = self.course.submitted(holder, lesson)
        # A browser would run any other kind of file that a student sent, such as a web page.
        sent = (name for name in standing.files if name.lower().endswith((".ipynb", ".ipynb.json")))
        links = [self._link(folder / name) for name in sent]
        notes = [f"Shares the work that is filed under {holder}."] * bool(standing.filed_under)
        notes += standing.marking["notes"] if standing.marking else ()
        return {
            "feedback": page and (standing.submission or standing.earned) and self._link(page),
            "notebooks": links or [self._link(folder) + "/"] * bool(standing.submission),
            "late": self._lateness(standing),
            "lost": [self._texts[loss] for loss in _losses(standing)],
            "notes": [self._texts[note] for note in notes],
            "arranged": bool(standing.arrangements()),
        }

    @staticmethod
    def _lateness(standing: Standing) -> str:
        if standing.late is None:
            return f"late in {standing.system}, which does not know of the extension"
        penalty = standing.entered.penalty if standing.entered and not standing.earned else 0
        return "late" * standing.late + f", with a penalty of {round(penalty, 2):g}" * bool(penalty)

    def _student(self, row: Row) -> dict[str, Any]:
        person, lessons = row.person, []
        for lesson, entry in row.entries.items():
            found = {"counts": entry.counts.value, **self._details[person.student, lesson]}
            found |= {} if entry.mark is None else {"mark": round(entry.mark, 2)}
            found |= {"remarks": [self._texts[r] for r in entry.remarks]} if entry.remarks else {}
            lessons.append(found)
        total = row.total and [round(number, 2) for number in row.total]
        who = {"id": person.student, "name": person.name or person.student, "email": person.email}
        return {**who, "total": total, "lessons": lessons}

    def page(self) -> str:
        rows = self.totals.rows
        students = list(map(self._student, rows))
        numbers = {row.person.student: number for number, row in enumerate(rows)}
        lists = _Numbered()  # filled as the page links to them, and read at its end

        def listed(title: str, who: list[str]) -> int:
            return lists[title, tuple(numbers[student] for student in who if student in numbers)]

        def data() -> dict[str, Any]:
            lessons = [{"name": name, "points": n} for name, n in self.totals.lessons.items()]
            return {
                "lessons": lessons,
                "students": students,
                "texts": [*self._texts],
                "lists": [*lists],
            }

        return render(
            "report",
            lessons=self.lessons,
            people={row.person.student: row.person for row in rows},
            unplaced=self.register.unplaced,
            mistakes_link=self._link(self._folder / self.mistakes_path.name),
            listed=listed,
            data=data,
            script=script("report"),
        )

    def mistakes_page(self) -> str:
        return render("mistakes", lessons=self.lessons)


def _losses(standing: Standing) -> list[str]:
    """A line for each question that has not earned its points."""
    if not (standing.marking and standing.entered):
        return []
    lines = []
    for mark in standing.marking["marks"]:
        score = standing.entered.scores[key_of(mark)]
        if score.points and (score.value or 0) < score.points:
            account = account_of(mark, score)
            named = [finding["what"] for finding in account.findings if finding["mistake"]]
            earned = "?" if score.value is None else f"{round(score.value, 2):g}"
            why = " ".join(named).replace("`", "") or account.result
            lines.append(f"{mark['title']}, {earned} of {score.points:g}: {why}")
    return lines
