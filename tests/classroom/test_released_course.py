"""A course folder in format 1 opens whole.

released/course-format-1.zip was made by the commands of commit 993483e. Lesson 01 has the guide's
private exercise. In lesson 02, ada-1 has an essay marked 2.5 with a comment, bo-2 has an override,
cy-3 sent a damaged file, and di was marked by `nbgrader autograde` and has an override.
"""

import zipfile
from pathlib import Path

import pytest

from tests.courses import (
    LESSON,
    collect,
    editing,
    exported,
    feedback_of,
    grade,
    hand_in,
    run,
    solved,
)

PADDING = {"ada-1": 22.5, "bo-2": 19, "cy-3": None, "di": 18.5}
EMBEDDING = {"ada-1": 21, "bo-2": 16, "cy-3": None, "di": None}


@pytest.fixture
def course(tmp_path):
    with zipfile.ZipFile(Path(__file__).parent / "released/course-format-1.zip") as archive:
        archive.extractall(tmp_path / "course")
    return tmp_path / "course"


def test_its_marks_are_the_same_before_and_after_grading_again(course):
    for _ in range(2):
        assert (exported(course), exported(course, "01_embedding")) == (PADDING, EMBEDDING)
        assert "Name the test too." in feedback_of(course, "ada-1")
        assert "padding is in your total" in feedback_of(course, "bo-2", "01_embedding")
        assert run(course, "report").status == 0
        grade(course)
    assert "private_exercises.py" in run(course, "release").said


def test_its_marks_do_not_outlast_a_change(course):
    hand_in(course, "di", solved())
    assert exported(course) == PADDING | {"di": None}
    with editing(course) as lesson:
        lesson["masked_max-check"]["metadata"]["nbgrader"]["points"] = 0
    assert exported(course) == dict.fromkeys(PADDING)


def test_its_register_and_its_manual_marks_meet_a_resubmission(course):
    essay = solved().write("explain_last_column-written", "Something else.")
    collect(course, {f"ada_1_10_{LESSON}.ipynb": solved()})
    assert exported(course) == PADDING, "an earlier attempt"
    collect(course, {f"ada_1_30_{LESSON}.ipynb": essay})
    hand_in(course, "di", {"notes.txt": "Nothing new."})
    grade(course, "02")
    assert exported(course) == PADDING | {"ada-1": None}
    shown = (course / "autograded/ada-1" / LESSON / f"{LESSON}.ipynb").read_text("utf-8")
    assert "The last column has read the padding." in shown
