"""Plain nbgrader, with the shipped config."""

import csv

import pytest

from grader.base.course import notebook_in
from tests.courses import (
    FULL,
    LESSON,
    Paper,
    feedback_of,
    hand_in,
    lost,
    nbgrader,
    one_wrong,
    solved,
)

NOISE = "import sys, warnings; warnings.warn('old'); print('debug', file=sys.stderr); print(1)"
HIDDEN = """### BEGIN HIDDEN TESTS
assert last_real_step(torch.ones(1, 2, 1).cumsum(1), torch.tensor([1])) != 2, 271828
### END HIDDEN TESTS"""


@pytest.fixture(scope="module")
def graded(new_course):
    course = new_course()
    lesson = Paper(folder=course / "solutions")
    lesson.add_graded("recap", "hidden", HIDDEN, grade=True, locked=True, points=0)
    lesson.save(notebook_in(course / "solutions", LESSON))
    assert nbgrader(course, "generate_assignment", LESSON, "--force").status == 0

    noisy = solved()["masked_max-answer"]["source"].replace('"""\n', f'"""\n    {NOISE}\n', 1)
    assert NOISE in noisy
    skipped = one_wrong().delete("masked_mean-check")
    skipped["last_real_step-check"]["metadata"]["tags"].append("skip-execution")
    papers = {
        "solved": solved().write("masked_max-answer", noisy).duplicate("masked_mean-answer"),
        "untouched": Paper(),
        "wrong": skipped,
        "misprinted": solved().write(
            "pad_and_peek-answer",
            "print([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])\nprint([0, 0, 5])",
        ),
        "silenced": one_wrong().add("setup", "grader.check = lambda *arguments: None"),
    }
    for student, paper in papers.items():
        hand_in(course, student, paper)
    for command in (["autograde", "*"], ["generate_feedback", LESSON], ["export"]):
        finished = nbgrader(course, *command)
        assert finished.status == 0, finished.said
    return course


def test_marks(graded):
    with (graded / "grades.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["assignment"] == LESSON]
    expected = {
        "solved": FULL,
        "untouched": 0,
        "wrong": FULL - 2,
        "misprinted": FULL - 2,
        "silenced": FULL - 2,
    }
    assert {row["student_id"]: float(row["score"]) for row in rows} == expected
    assert lost(graded, "wrong") == ["last_real_step"]
    assert lost(graded, "misprinted") == ["pad_and_peek"]


def test_feedback_has_the_diagnosis_and_no_hidden_test(graded):
    assert "271828" in notebook_in(graded / "autograded/wrong", LESSON).read_text("utf-8")
    assert "last column for every row" in feedback_of(graded, "wrong")
    assert "271828" not in feedback_of(graded, "wrong")


def test_validate(graded):
    paths = [solved().save(graded / "right.ipynb"), one_wrong().save(graded / "wrong.ipynb")]
    passed, _, failed = nbgrader(graded, "validate", *paths).said.partition(
        "VALIDATION FAILED ON 1 CELL"
    )
    assert "Success!" in passed
    assert "last_real_step" in failed
