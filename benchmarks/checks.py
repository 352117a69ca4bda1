"""How long `grader.check` takes to pass the tests' right answers, and what importing costs.

Failures are timed by `benchmarks.explanations`.
"""

import contextlib
import io
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import grader
from benchmarks.harness import MINDTHEPAD, headings, measure, row
from grader.checking.cases import cases_of
from grader.exercises import lesson_names
from tests import answers

IMPORTS = """
import time
start = time.perf_counter()
import torch
middle = time.perf_counter()
import grader
grader.check
print(middle - start, time.perf_counter() - middle)
"""


def milliseconds(exercise_id: str, answer: Any) -> float:
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        grader.check(exercise_id, answer)
    return 1000 * (time.perf_counter() - start)


def time_lesson(lesson: str) -> list[float]:
    answers.RIGHT.clear()
    answers.load(lesson)
    tried = [(name, answer) for name, listed in answers.RIGHT.items() for answer in listed]
    for pair in tried:
        milliseconds(*pair)
    warm = [milliseconds(*pair) for pair in tried]
    first = []
    for pair in tried:
        cases_of.cache_clear()
        first.append((milliseconds(*pair), pair[0]))
    worst, name = max(first)
    row(lesson, len(tried), statistics.median(warm), max(warm), f"{worst:.0f} ({name})")
    return warm


def main() -> None:
    headings("lesson", "answers", "warm median, ms", "warm worst", "worst with nothing remembered")
    warm = [each for lesson in lesson_names() for each in time_lesson(lesson)]
    row("all", len(warm), statistics.median(warm), max(warm), "")

    runs = [subprocess.check_output([sys.executable, "-c", IMPORTS]).split() for _ in range(7)]
    torch, ours = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    helping = statistics.median(
        measure(Path.cwd(), *MINDTHEPAD, "--help").seconds for _ in range(7)
    )
    headings("import torch, s", "then grader and its checker, s", "added", "mindthepad --help, s")
    row(torch, ours, f"{ours / torch:.1%}", helping)


if __name__ == "__main__":
    main()
