"""A feedback page explains every lost point, in the student's terms."""

import html
import re

import pytest

from tests.courses import editing, feedback_of, grade, hand_in, solved

ANSWER = "last_real_step-answer"
RIGHT = solved()[ANSWER]["source"]
HIDDEN = """
### BEGIN HIDDEN TESTS
assert last_real_step(torch.ones(1, 777, 1), torch.tensor([777])) == 1
### END HIDDEN TESTS"""
# The exercise that loses its points, the word in the table, and part of the explanation.
CASES = {
    "hidden": (
        solved().write(
            ANSWER, RIGHT.replace("lengths - 1]", "lengths - 1] * (lengths < 500)[:, None]")
        ),
        ("last_real_step", "failed a hidden test", "failed a test that is hidden"),
    ),
    "syntax": (
        solved().write(ANSWER, "def last_real_step(:"),
        ("last_real_step", "syntax error", "none of it ran. SyntaxError"),
    ),
    "renamed": (
        solved().write(ANSWER, RIGHT.replace("def last_real_step", "def last")),
        ("last_real_step", "no answer found", "The test needs last_real_step"),
    ),
    "broken cell": (
        solved().prepend(ANSWER, "1 / 0"),
        ("last_real_step", "error", "before it defined last_real_step. ZeroDivisionError"),
    ),
    "crash": (
        solved().write(ANSWER, "def last_real_step(o, n):\n    import os; os.abort()"),
        ("last_real_step", "stopped", "because it crashed Python"),
    ),
    "deleted quiz": (
        solved().write("more_padding-answer", "#"),
        ("more_padding", "no answer found", "left blank"),
    ),
    "blank quiz": (
        solved().write("more_padding-answer", 'more_padding = ""'),
        ("more_padding", "not attempted", "not attempted yet"),
    ),
}


@pytest.fixture(scope="module")
def graded(new_course):
    course = new_course()
    with editing(course) as lesson:
        lesson["last_real_step-check"]["source"] += HIDDEN
    for student, (paper, _) in CASES.items():
        hand_in(course, student, paper)
    telling = RIGHT.replace(
        "    rows =", "    if 700 in lengths - 77: raise PermissionError(lengths)\n    rows ="
    )
    hand_in(course, "telling", solved().write(ANSWER, telling))
    grade(course)
    return course


def test_the_cause_of_a_hold_gives_no_hidden_test_away(graded):
    assert "777" not in feedback_of(graded, "telling")


@pytest.mark.parametrize("student", CASES)
def test_a_lost_point_is_explained(graded, student):
    exercise, result, why = CASES[student][1]
    page = feedback_of(graded, student)
    rows = re.findall(r'">(\w+)</a></td><td class="figure">0 of \d</td><td>(.*?)</td>', page)
    assert rows == [(exercise, result)]
    (section,) = (part for part in page.split("<h2")[1:] if f">{exercise} <span" in part)
    text = html.unescape(re.sub("<.*?>", "", section))
    assert why in text
    assert not re.search("✓|777|_mindthepad", text)
