"""How long the class report takes to write, and to open and use in Chromium.

Give a class size and lessons, such as: 3000 01-03. Thirty different notebooks a lesson are graded,
and the rest of the class are copies of those, with their marks.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.classes import notebooks
from benchmarks.harness import MINDTHEPAD, headings, measure, row
from grader.base.course import notebook_in
from grader.base.files import write_whole
from grader.classroom.folder import Course
from grader.classroom.intake.students import enrol
from grader.classroom.lms.people import Person
from grader.classroom.records.gradebook import LessonBook
from grader.classroom.records.results import marking_path

GRADED, REPEATS = 30, 5
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def make_class(folder: Path, size: int, lessons: str) -> None:
    measure(folder.parent, *MINDTHEPAD, "init", folder, "--lessons", lessons)
    course, ids = Course(folder), [f"s{number:04}" for number in range(size)]
    for lesson in course.lessons:
        for student, text in zip(ids, notebooks(lesson, GRADED), strict=False):
            write_whole(notebook_in(folder / "submitted" / student, lesson), text)
    measure(folder, *MINDTHEPAD, "grade")
    with course.gradebook() as gradebook:
        enrol(gradebook, {student: Person(name=f"Student {student[::-1]}") for student in ids})
        for lesson in course.lessons:
            book = LessonBook(gradebook, lesson, course.config)
            graded = book.read()
            for number, student in enumerate(ids[GRADED:]):
                model = ids[number % GRADED]
                for place in (course.submitted, course.feedback):
                    paths = place(model, lesson), place(student, lesson)
                    shutil.copytree(*paths, copy_function=os.link)
                os.link(*(marking_path(course.records, lesson, who) for who in (model, student)))
                if model in graded:
                    entered = book.open(student)
                    entered.scores = graded[model].scores
                    book.write_automatic(entered, set())
            book.commit()


def time_page(report: Path) -> dict[str, float]:
    """Each until the next frame is painted, as the median of several, each in a new tab."""
    times: dict[str, list[float]] = {}
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        for _ in range(REPEATS):
            page = browser.new_page()
            actions: dict[str, Callable[..., object]] = {
                "open": lambda page: page.goto(report.as_uri()),
                "sort": lambda page: page.get_by_role("button", name="Total").click(),
                "search": lambda page: page.fill("#search", "student 1"),
            }
            for name, action in actions.items():
                start = time.perf_counter()
                action(page)
                page.evaluate(_PAINTED)
                times.setdefault(name, []).append(time.perf_counter() - start)
            page.close()
    return {name: median(seconds) for name, seconds in times.items()}


def main() -> None:
    size, lessons = int((sys.argv[1:] or ["3000"])[0]), (sys.argv[2:] or ["01-03"])[0]
    with tempfile.TemporaryDirectory() as top:
        make_class(folder := Path(top, "course"), size, lessons)
        headings(f"{size} students, lessons {lessons}", "seconds")
        row("first report", measure(folder, *MINDTHEPAD, "report").seconds)
        row("next report", measure(folder, *MINDTHEPAD, "report").seconds)
        for name, seconds in time_page(folder / "report.html").items():
            row(name, seconds)
        print(f"\nThe page is {(folder / 'report.html').stat().st_size / 10**6:.1f} MB.")


if __name__ == "__main__":
    main()
