"""What copying earns in an exam, and how long generated questions take to show, check and grade."""

import argparse
import contextlib
import io
import random
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean, median

from torch import Tensor

import grader
from benchmarks.harness import MINDTHEPAD, headings, measure, row
from grader.base.course import SOLUTIONS, choose_lessons, lessons_in
from grader.checking.cases import cases_of
from grader.checking.compare import difference
from grader.checking.exercise import Answer, Exercise
from grader.checking.isolation import isolated
from grader.checking.judge import judge
from grader.checking.observe import fresh_inputs, observe
from grader.checking.plain import to_plain
from grader.classroom.release.exam import new_exam
from grader.exercises import lesson_names, tasks_of
from grader.questions.numbering import exercise_of, practice_id, question_of, questions
from grader.questions.papers import Paper
from tests.classroom.test_exams import EXAM, sat
from tests.courses import hand_in
from tests.lesson_code import solution_of
from tests.questions.solvers import solver

_QUESTIONS = 6


def passes(number: int, answer: Answer) -> bool:
    exercise = exercise_of(number, practice_id(number))
    example = cases_of(exercise, 0)[0]
    with isolated():
        try:  # most fail here, which is quicker
            result = to_plain(answer(*fresh_inputs(example).values()))
        except Exception:
            return False
        if difference(to_plain(exercise.reference(*example.values())), result):
            return False
    return judge(exercise, observe(exercise, answer, 0), 0).passed


def copying(lessons: str, pairs: int, public: list[Answer]) -> None:
    settings = new_exam("e", _QUESTIONS, "1-3", choose_lessons(lessons, lessons_in(SOLUTIONS)))
    exam = replace(settings, key="benchmark")
    in_place, anywhere, from_course = [], [], []
    for pair in range(pairs):
        theirs = [solver(question_of(n)) for n in Paper(exam, f"source{pair}").numbers]
        for place, number in enumerate(Paper(exam, f"copier{pair}").numbers):
            results = [passes(number, answer) for answer in theirs]
            in_place.append(results[place])
            anywhere.append(any(results))
            from_course.append(any(passes(number, answer) for answer in public))
    shares = (f"{fmean(found):.1%}" for found in (in_place, anywhere, from_course))
    row(lessons, len(in_place), *shares)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(grader.CheckFailed):
        work()
    return 1000 * (time.perf_counter() - start)


def practising(count: int) -> None:
    def guess(x: Tensor, where: Tensor, *_: object) -> Tensor:
        return x.sum(1) / where[:, None]

    numbers = random.Random(0).sample(range(len(questions())), 2 * count)
    check = grader.check
    times = {
        "showing": [timed(partial(grader.practice, n)) for n in numbers[:count]],
        "a pass": [
            timed(partial(check, practice_id(n), solver(question_of(n)))) for n in numbers[:count]
        ],
        "a failure": [timed(partial(check, practice_id(n), guess)) for n in numbers[count:]],
    }
    headings("a question not met before", "median, ms", "95th percentile, ms")
    for name, found in times.items():
        row(name, median(found), sorted(found)[int(0.95 * count)])


def grading(students: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        course = Path(scratch)
        measure(course, *MINDTHEPAD, "init", ".", "--lessons", "02,05,06")
        measure(course, *MINDTHEPAD, "exam", EXAM, "--questions", _QUESTIONS)
        measure(course, *MINDTHEPAD, "release", "--lessons", EXAM)
        for number in range(students):  # a quarter answer someone else's paper
            name = f"student{number}"
            hand_in(course, name, sat(course, name, name if number % 4 else "other"), EXAM)
        seconds = measure(course, *MINDTHEPAD, "grade").seconds
    headings("papers graded", "seconds each")
    row(students, seconds / students)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--students", type=int, default=100)
    options = parser.parse_args()
    practising(100)
    tasks = ((lesson, task) for lesson in lesson_names() for task in tasks_of(lesson).values())
    public = [
        solution_of(lesson, t) for lesson, t in tasks if isinstance(t, Exercise) and not t.script
    ]
    headings(
        *("lessons", "questions", "a classmate's answer in the same place passes"),
        *("any of their answers passes", f"any of the course's {len(public)} solutions passes"),
    )
    for lessons in ("00-02", "00-06", "00-16"):
        copying(lessons, options.pairs, public)
    grading(options.students)


if __name__ == "__main__":
    main()
