"""Every lesson gets the same marks from `mindthepad grade` and from plain nbgrader."""

import shutil

import pytest

from grader.course import STARTERS, lessons_in
from tests.courses import Paper, grade, hand_in, nbgrader, result_of, run, scores, solved

LESSONS = lessons_in(STARTERS)


@pytest.fixture(scope="module")
def courses(tmp_path_factory):
    ours = tmp_path_factory.mktemp("every") / "ours"
    assert run(ours.parent, "init", ours).status == 0
    for lesson in LESSONS:
        hand_in(ours, "solved", solved(lesson), lesson)
    theirs = shutil.copytree(ours, ours.with_name("theirs"))
    for lesson in LESSONS:
        hand_in(ours, "untouched", Paper(lesson), lesson)
    for finished in (grade(ours), nbgrader(theirs, "autograde", "*")):
        assert finished.status == 0, finished.said
    return ours, theirs


@pytest.mark.parametrize("lesson", LESSONS)
def test_solved_earns_everything_and_untouched_nothing(courses, lesson):
    ours, theirs = courses
    points = Paper(lesson).points
    assert scores(ours, lesson) == {"solved": points, "untouched": 0}
    assert scores(theirs, lesson) == {"solved": points}
    assert result_of(ours, "solved", lesson)["notes"] == []
