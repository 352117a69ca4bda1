"""A manual mark or comment belongs to the one answer that it was given for."""

import shutil

import pytest

from grader.base.course import notebook_in
from tests.courses import (
    FULL,
    LAST_COLUMN,
    LESSON,
    Paper,
    editing,
    exported,
    feedback_of,
    grade,
    gradebook,
    hand_in,
    mark_by_hand,
    offered,
    run,
    solved,
)

ESSAY, QUESTION, ANSWER = (
    "explain_last_column",
    "explain_last_column-statement",
    "last_real_step-answer",
)
WRITTEN, FIRST, SECOND = f"{ESSAY}-written", "It has read the padding.", "It is the batch size."
HELPED = "def last_real_step(outputs, lengths):\n    return pick(outputs)"
PICK = "def pick(outputs):\n    return outputs[:, {}]"


def paper(essay=FIRST, column=-1):
    return solved().write(WRITTEN, essay).write(ANSWER, HELPED).add("setup", PICK.format(column))


UNTOUCHED = {
    "other answer": paper().write("masked_max-answer", ""),
    "scratch": paper().add(ANSWER, "outputs = 1 + 1").prepend("setup", "import math"),
    "renamed": {"final.ipynb": paper()},
}
ELSEWHERE = {
    "below": solved().add(WRITTEN, FIRST, "markdown"),
    "above": solved().add(QUESTION, FIRST, "markdown"),
    "at the end": solved().add("next", FIRST, "markdown"),
    "as comments": solved().add(WRITTEN, f"# {FIRST}"),
    "in the question": solved().write(QUESTION, f"{Paper()[QUESTION]['source']}\n\n{FIRST}"),
}


@pytest.fixture(scope="module")
def marked(new_course):
    """Everyone has 3 of 5 for the essay, and 1 of 2 by hand for a wrong answer."""
    course = new_course()
    assert run(course, "release", "--lessons", "02", "--written", "5").status == 0
    for student in ("both", "essay", "helper", *UNTOUCHED):
        hand_in(course, student, paper())
    for student, work in ELSEWHERE.items():
        hand_in(course, student, work)
    hand_in(course, "blank", solved().add("setup", "My own notes.", "markdown"))
    grade(course)
    for student in ("both", "essay", "helper", *UNTOUCHED):
        mark_by_hand(course, student, ESSAY, 3, "Name the **test** too.")
        mark_by_hand(course, student, "last_real_step", 1)
    return course


@pytest.fixture(scope="module")
def resubmitted(marked, tmp_path_factory):
    course = shutil.copytree(marked, tmp_path_factory.mktemp("again") / "course")
    changed = {"both": paper(SECOND, 0), "essay": paper(SECOND), "helper": paper(column=0)}
    for student, work in (changed | UNTOUCHED).items():
        shutil.rmtree(course / "submitted" / student)
        hand_in(course, student, work)
    grade(course)
    return course


@pytest.fixture
def copy_of(tmp_path):
    return lambda course: shutil.copytree(course, tmp_path / "course")


@pytest.mark.parametrize("student", ELSEWHERE)
def test_an_essay_outside_its_cell_waits_for_a_marker_who_sees_it(marked, student):
    assert exported(marked)[student] is None
    assert FIRST in feedback_of(marked, student)
    assert FIRST in notebook_in(marked / "autograded" / student, LESSON).read_text("utf-8")
    with gradebook(marked) as book:
        assert book.find_grade(ESSAY, LESSON, LESSON, student).needs_manual_grade


def test_a_blank_essay_needs_no_one(marked):
    assert exported(marked)["blank"] == FULL
    assert "No answer was written." in feedback_of(marked, "blank")


def test_marks_survive_a_resubmission_that_leaves_their_answers_alone(resubmitted):
    marks = exported(resubmitted)
    assert [marks[student] for student in UNTOUCHED] == [FULL, FULL + 2, FULL + 2]
    assert "Name the <strong>test</strong> too." in feedback_of(resubmitted, "scratch")


def test_a_changed_answer_goes_back_to_the_marker_with_the_old_one_beside_it(resubmitted):
    marks = exported(resubmitted)
    assert [marks[student] for student in ("both", "essay", "helper")] == [None] * 3
    with gradebook(resubmitted) as book:
        flagged = {
            student: sorted(
                grade.name
                for grade in book.find_submission_notebook(LESSON, LESSON, student).grades
                if grade.needs_manual_grade
            )
            for student in ("both", "essay", "helper")
        }
    assert flagged == {
        "both": [ESSAY, "last_real_step"],
        "essay": [ESSAY],
        "helper": ["last_real_step"],
    }
    cells = [cell["source"] for cell in Paper(folder=resubmitted / "autograded/both").cells]
    beside = cells[cells.index(SECOND) + 1]
    assert all(text in beside for text in (FIRST, "3 of 5", "Name the **test** too."))
    assert any("gave it 1 of 2" in text and "outputs[:, -1]" in text for text in cells)
    assert "Name the" not in feedback_of(resubmitted, "both")


def test_the_marker_settles_it_in_formgrader_or_by_the_listed_command(resubmitted, copy_of):
    course = copy_of(resubmitted)
    mark_by_hand(course, "essay", ESSAY, 4)
    mark_by_hand(course, "helper", "last_real_step", None)
    (accept,) = offered(course, "both", "accept")
    run(course, *accept)
    (mark,) = offered(course, "both", "mark")
    assert run(course, *mark[:-1], "6").status == 2
    assert "has 17 of 23" in run(course, *mark[:-1], "1", "--comment", "No.").said
    expected = {"essay": FULL + 3, "helper": FULL + 1, "both": FULL - 1}
    assert exported(course).items() >= expected.items()
    grade(course, "--force", "--student=both", "--student=helper")
    assert exported(course).items() >= expected.items()
    assert "<p>No.</p>" in feedback_of(course, "both")


def test_an_answer_that_comes_back_gets_its_mark_back(resubmitted, copy_of):
    course = copy_of(resubmitted)
    hand_in(course, "both", paper())
    grade(course)
    assert exported(course)["both"] == FULL + 2
    assert "Name the" in feedback_of(course, "both")
    assert "has changed since" not in notebook_in(course / "autograded/both", LESSON).read_text(
        "utf-8"
    )


def test_marks_survive_an_edit_of_the_lesson_but_not_a_change_of_their_scale(marked, copy_of):
    course = copy_of(marked)
    with editing(course) as lesson:
        lesson.write(QUESTION, "Explain it again.").prepend("last_real_step-check", "# Fixed")
    assert exported(course)["essay"] is None
    grade(course, "--student=essay")
    assert exported(course)["essay"] == FULL + 2

    run(course, "release", "--lessons", "02", "--written", "10")
    grade(course, "--student=essay")
    assert exported(course)["essay"] is None
    assert "marked 3 of 5, and is now worth 10" in run(course, "status").said
    run(course, *offered(course, "essay", "accept")[0])
    assert exported(course)["essay"] == FULL + 2


def test_a_mark_above_its_new_points_must_be_given_again(marked, copy_of):
    course = copy_of(marked)
    run(course, "release", "--lessons", "02", "--points", "last_real_step=0")
    grade(course, "--student=essay")
    assert run(course, "accept", "02", "essay").status == 2
    run(course, *offered(course, "essay", "mark")[0][:-1], 0)
    assert exported(course)["essay"] == FULL + 1


def test_an_override_is_shown_as_a_persons(marked):
    exported(marked)
    page = feedback_of(marked, "essay")
    assert "A marker changed this from 0 to 1." in page
    assert "A colleague" in page, "the written question"
    assert "<strong>a)</strong>" in page, "a quiz's options"
    assert LAST_COLUMN not in page
