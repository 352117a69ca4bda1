"""`mindthepad grade` against `nbgrader autograde` and `generate_feedback`, on the same class."""

import argparse
import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from nbgrader.api import Gradebook

from benchmarks.classes import new_course
from benchmarks.harness import MINDTHEPAD, NBGRADER, headings, measure, row
from benchmarks.homework import HOMEWORK
from grader.classroom.folder import Course
from grader.classroom.running.launchers import usable_cores


def marks_in(course: Path, lesson: str) -> dict[tuple[str, str], float]:
    with Gradebook(f"sqlite:///{course / 'gradebook.db'}") as book:
        notebooks = (n for sent in book.assignment_submissions(lesson) for n in sent.notebooks)
        return {(n.student.id, f"{n.name}/{g.name}"): g.score for n in notebooks for g in n.grades}


def with_nbgrader(
    course: Path, lesson: str, students: int, processes: int
) -> tuple[float, dict[tuple[str, str], float]]:
    """Seconds a submission, and the marks. Each process has its own copy of the course."""

    def work(copy: Path) -> None:
        for command in ("autograde", "generate_feedback"):
            measure(copy, *NBGRADER, command, lesson)

    copies = []
    for share in range(processes):
        copy = course.with_name(f"{course.name}-{share}-of-{processes}")
        copies.append(shutil.copytree(course, copy))
        with (copy / "nbgrader_config.py").open("a") as config:
            config.write("c.MindThePad.grades_lessons = False\n")  # or it would call `grade`
        for number, student in enumerate(Course(copy).students(lesson)):
            if number >= students or number % processes != share:
                shutil.rmtree(Course(copy).submitted(student, lesson))
    start = time.perf_counter()
    with ThreadPoolExecutor(processes) as pool:
        list(pool.map(work, copies))
    seconds = time.perf_counter() - start
    return seconds / students, {k: v for copy in copies for k, v in marks_in(copy, lesson).items()}


def compare(top: Path, lesson: str, students: int, sample: int, processes: int) -> None:
    make = HOMEWORK.get(lesson, new_course)
    course = make(top / f"{lesson}-{students}-{processes}", lesson, students)
    theirs, their_marks = with_nbgrader(course, lesson, sample, processes)
    copies = [shutil.copytree(course, top / f"{course.name}-again-{n}") for n in range(2)]
    ours = median(measure(c, *MINDTHEPAD, "grade").seconds for c in (course, *copies)) / students
    our_marks = marks_in(course, lesson)
    same = sum(our_marks[key] == mark for key, mark in their_marks.items())
    baseline = f"{theirs:.2f} ({processes} at a time, on {sample})"
    row(lesson, students, ours, baseline, theirs / ours, f"{same} of {len(their_marks)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=20, help="how many of the 200 nbgrader marks")
    sample = parser.parse_args().sample
    os.environ["OMP_NUM_THREADS"] = "1"  # nbgrader's best case
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        headings(
            "lesson",
            "submissions",
            "ours, s each",
            "nbgrader, s each",
            "times as fast",
            "same marks",
        )
        compare(top, "02_padding", 200, sample, 1)
        compare(top, "02_padding", 200, min(sample, 20), usable_cores())
        compare(top, "02_padding", 1, 1, 1)
        for lesson in ("09_seq2seq", *HOMEWORK):
            compare(top, lesson, 200, min(sample, 20), 1)

        headings("submissions", "s each", "peak MB", "s for a second run")
        for students in (200, 2000):
            course = new_course(top / f"scale-{students}", "02_padding", students)
            cost = measure(course, *MINDTHEPAD, "grade", memory=True)
            again = measure(course, *MINDTHEPAD, "grade").seconds
            row(students, cost.seconds / students, round(cost.megabytes), again)
            shutil.rmtree(course)


if __name__ == "__main__":
    main()
