"""Nothing is lost, and nothing runs twice without a reason."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import datetime, timedelta

import psutil
import pytest

from grader.base.course import notebook_in
from grader.classroom.running import sandbox
from tests.courses import (
    FULL,
    LESSON,
    Paper,
    feedback_of,
    grade,
    gradebook,
    hand_in,
    lost,
    one_wrong,
    run,
    scores,
    solved,
)

COMMAND = [
    sys.executable,
    "-m",
    "grader",
    "grade",
    *(["--no-sandbox"] if sandbox.obstacle() else []),
]


def find_grade(book, name, student):
    return book.find_grade(name, LESSON, LESSON, student)


def test_only_what_changed_runs_again_and_a_persons_marks_survive(course):
    for student in ("ada", "bo"):
        hand_in(course, student, one_wrong())
    assert "2 graded, 0 unchanged" in grade(course).said
    with gradebook(course) as book:
        find_grade(book, "last_real_step", "ada").manual_score = 1
        find_grade(book, "masked_max", "ada").extra_credit = 0.5
        book.find_comment("last_real_step-answer", LESSON, LESSON, "ada").manual_comment = "a < b"
        book.db.commit()

    assert "0 graded, 2 unchanged" in grade(course).said
    assert f"{FULL - 0.5} of {FULL} points" in feedback_of(course, "ada")
    assert "a &lt; b" in feedback_of(course, "ada")

    hand_in(course, "bo", solved())
    assert "1 graded, 1 unchanged" in grade(course).said

    lesson = Paper(folder=course / "solutions")
    lesson["masked_mean-check"]["metadata"]["nbgrader"]["points"] = 5
    lesson.save(notebook_in(course / "solutions", LESSON))
    assert "2 graded, 0 unchanged" in grade(course).said
    assert scores(course) == {"ada": FULL + 2.5, "bo": FULL + 3}
    assert "a &lt; b" in feedback_of(course, "ada")

    hand_in(course, "bo", {f"{LESSON}.ipynb": b"{"})
    assert grade(course).status == 1
    run(course, "export")
    assert f"bo,,,{LESSON},,{FULL + 3},,,," in (course / "grades.csv").read_text("utf-8")


def test_late_penalties_follow_the_due_date_and_extensions(course):
    with (course / "nbgrader_config.py").open("a") as config:
        config.write('c.LateSubmissionPlugin.penalty_method = "zero"\n')
    for student, day in (("early", 1), ("late", 3)):
        hand_in(
            course,
            student,
            {f"{LESSON}.ipynb": solved(), "timestamp.txt": f"2027-03-0{day} 12:00:00.0 UTC"},
        )
    with gradebook(course) as book:
        book.update_or_create_assignment(LESSON, duedate=datetime(2027, 3, 2))

    def penalties():
        grade(course)
        with gradebook(course) as book:
            return [
                book.find_submission(LESSON, s).late_submission_penalty for s in ("early", "late")
            ]

    assert penalties() == [0, FULL]
    assert f"after a late penalty of {FULL}" in feedback_of(course, "late")
    with gradebook(course) as book:
        book.find_submission(LESSON, "late").extension = timedelta(days=2)
        book.db.commit()
    assert penalties() == [0, 0]
    assert "penalty" not in feedback_of(course, "late")


HIDDEN = """assert double(1) == 2
### BEGIN HIDDEN TESTS
assert double(314159) == 628318
### END HIDDEN TESTS"""
SNOOP = """
import sys
def double(n):
    if n > 1:
        print(n, sys._getframe(1).f_code.co_consts)
    return 2
"""


def test_an_instructors_own_cells_follow_nbgraders_rules(course):
    lesson = Paper(folder=course / "solutions")
    solution = "def double(n):\n    ### BEGIN SOLUTION\n    return 2 * n\n    ### END SOLUTION"
    lesson.add_graded("recap", "essay", "# why?", grade=True, solution=True, points=4)
    lesson.add_graded(
        "recap", "partial", "min(double(1), 3) / 2", grade=True, locked=True, points=3
    )
    lesson.add_graded("recap", "hidden", HIDDEN, grade=True, locked=True, points=2)
    lesson.add_graded("recap", "double", solution, solution=True)
    lesson.save(notebook_in(course / "solutions", LESSON))
    assert run(course, "release").status == 0
    assert "314159" not in notebook_in(course / "lessons", LESSON).read_text("utf-8")

    def answering(code, essay=None):
        paper = solved(folder=course / "lessons")
        cells = {c["metadata"].get("nbgrader", {}).get("grade_id"): c for c in paper.cells}
        cells["double"]["source"] = code
        cells["essay"]["source"] = essay or cells["essay"]["source"]
        return paper

    hand_in(
        course,
        "right",
        answering("import warnings\ndef double(n):\n    warnings.warn('hm')\n    return n + n"),
    )
    hand_in(course, "snoop", answering(SNOOP, essay="# because"))
    finished = grade(course)

    assert scores(course) == {"right": FULL + 3, "snoop": FULL + 1}
    assert lost(course, "snoop") == ["essay", "hidden", "partial"]
    assert "to mark in formgrader: snoop." in finished.said
    with gradebook(course) as book:
        assert [find_grade(book, "essay", s).needs_manual_grade for s in ("right", "snoop")] == [
            False,
            True,
        ]
    assert "314159" not in feedback_of(course, "snoop")
    assert "assert double(1) == 2" in feedback_of(course, "snoop")
    assert "314159" in notebook_in(course / "autograded/snoop", LESSON).read_text("utf-8")


def fill_class(course, size):
    for number in range(size):
        hand_in(course, f"s{number:02}", one_wrong() if number % 2 else solved())
    return {f"s{number:02}": FULL - 2 * (number % 2) for number in range(size)}


def test_a_killed_run_leaves_a_sound_gradebook_and_the_next_finishes(course, tmp_path):
    expected = fill_class(course, 12)
    hand_in(course, "s03", one_wrong().add("setup", "import time; time.sleep(3)"))
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        COMMAND, cwd=course, env=environment, stderr=subprocess.DEVNULL
    ) as killed:
        while not list(course.glob("autograded/*/*/*.ipynb"))[2:]:
            assert killed.poll() is None
            time.sleep(0.005)
        children = psutil.Process(killed.pid).children(recursive=True)
        killed.kill()
    assert psutil.wait_procs(children, timeout=30)[1] == [] or all(
        c.status() == "zombie" for c in children if c.is_running()
    )
    with closing(sqlite3.connect(course / "gradebook.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    partial = scores(course)
    assert 0 < len(partial) < 12
    assert partial.items() <= expected.items()

    finished = grade(course)
    assert scores(course) == expected
    assert " 0 unchanged" not in finished.said
    if sys.platform == "linux":
        assert list(tmp_path.glob("mindthepad-*")) == []


def test_two_runs_at_once_share_the_work(course):
    expected = fill_class(course, 6)
    options = {"cwd": course, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    runs = [subprocess.Popen(COMMAND, **options) for _ in range(2)]
    said = sorted(process.communicate()[0].partition(", 0 with")[0] for process in runs)
    assert said == [f"{LESSON}: 0 graded, 6 unchanged", f"{LESSON}: 6 graded, 0 unchanged"]
    assert scores(course) == expected


def test_a_misfiled_submission_is_listed(course):
    solved().save(course / "submitted/ada" / f"{LESSON}.ipynb")
    hand_in(course, "bo", solved())
    finished = grade(course)
    assert finished.status == 1
    assert f"NO MARK for ada/{LESSON}.ipynb" in finished.said


@pytest.mark.parametrize(
    "command", [["grade", "--no-sandbox"], ["release"], ["export"], ["report"]]
)
def test_outside_a_course_folder_the_cause_is_named(tmp_path, command):
    finished = run(tmp_path, *command)
    assert finished.status == 2
    assert "not a course folder" in finished.said
