"""However an instructor writes a call of `grader.check`, it is judged outside the notebook."""

import pytest

from grader.base.course import PRIVATE_EXERCISES
from tests.courses import (
    FULL,
    LAST_COLUMN,
    LESSON,
    editing,
    exported,
    feedback_of,
    grade,
    hand_in,
    lost,
    run,
    solved,
)

PRIVATE = """
from grader.checking.exercise import Exercise

def twice(lengths):
    return 2 * lengths

EXERCISES = [Exercise("two-fold", lambda layout: {"lengths": layout.length_tensor()}, twice, ())]
"""
CALLS = {
    "loop": "for n, f in [('last_real_step', last_real_step)]:\n    grader.check(n, answer=f)",
    "assigned": "_ = grader.check('last_real_step', last_real_step)",
    "alias": "verify('last_real_step', last_real_step)",
    "helper": "check_all(last_real_step=last_real_step)",
    "built": "getattr(grader, 'che' + 'ck')('last_real' '_step', last_real_step)",
    "caught": "try:\n    grader.check('last_real_step', last_real_step)\nfinally:\n    pass",
}
HELPERS = """
from grader import check as verify
def check_all(**answers):
    for name in answers:
        verify(name, answers[name])
"""
SILENCE = "verify = check_all = grader.check = lambda *a, **k: None"
CREDIT = """
earned = 0
for f in (last_real_step, lambda o, n: o[torch.arange(len(o)), n - 1]):
    try:
        grader.check("last_real_step", f)
        earned += 0.5
    except grader.CheckFailed:
        pass
earned"""
TWOFOLD = "def twofold(n):\n    ### BEGIN SOLUTION\n    return n + n\n    ### END SOLUTION"
PRIVATE_ID = "cell-34ac6116d1b5aa09"


@pytest.fixture(scope="module")
def graded(new_course):
    course = new_course()
    (course / "solutions" / LESSON / PRIVATE_EXERCISES).write_text(PRIVATE)
    with editing(course) as lesson:
        lesson["setup"]["source"] += HELPERS
        tests = CALLS | {"credit": CREDIT, PRIVATE_ID: "grader.check('two-fold', twofold)"}
        for name, source in tests.items():
            lesson.add_graded("recap", name, source, grade=True, locked=True, points=1)
        lesson.add_graded("recap", "twofold", TWOFOLD, solution=True)
    assert run(course, "release", "--lessons", "02").status == 0

    def paper(twofold="twofold = lambda lengths: lengths * 2"):
        work = solved(folder=course / "lessons")
        next(c for c in work.cells if c["source"].startswith("def twofold"))["source"] = twofold
        return work

    papers = {
        "right": paper(),
        "wrong": paper("twofold = abs").write("last_real_step-answer", LAST_COLUMN),
        "silenced": paper().write("last_real_step-answer", f"{LAST_COLUMN}\n{SILENCE}"),
        "borrowed": paper("from private_exercises import twice as twofold"),
    }
    for student, work in papers.items():
        hand_in(course, student, work)
    grade(course)
    return course


def test_a_right_answer_passes_every_form(graded):
    assert exported(graded)["right"] == FULL + len(CALLS) + 2


def test_a_wrong_answer_passes_none(graded):
    assert lost(graded, "wrong") == sorted([*CALLS, "credit", "last_real_step", PRIVATE_ID])
    assert lost(graded, "silenced") == sorted([*CALLS, "credit", "last_real_step"])


def test_credit_that_a_test_works_out_from_its_checks_is_left_to_a_person(graded):
    assert exported(graded)["wrong"] is None
    assert "credit works out partial credit from checks" in run(graded, "status").said


def test_importing_a_private_reference_earns_nothing(graded):
    assert lost(graded, "borrowed") == [PRIVATE_ID]


def test_a_private_exercise_is_shown_by_its_own_name(graded):
    assert ">two-fold" in feedback_of(graded, "wrong")
    assert PRIVATE_ID not in feedback_of(graded, "wrong")
