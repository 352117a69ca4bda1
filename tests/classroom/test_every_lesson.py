"""Every lesson is released and graded, and leaving out its demonstrations changes nothing."""

import shutil

import pytest

from grader.base.course import STARTERS, lessons_in
from grader.classroom.marking.shortcuts import Shortcuts
from tests.courses import Paper, grade, hand_in, result_of, run, scores, solved

LESSONS = lessons_in(STARTERS)


@pytest.fixture(scope="module")
def courses(tmp_path_factory):
    course = tmp_path_factory.mktemp("every") / "course"
    assert run(course.parent, "init", course).status == 0
    released = run(course, "release")
    assert released.status == 0, released.said
    for lesson in LESSONS:
        hand_in(course, "solved", solved(lesson), lesson)
    whole = shutil.copytree(course, course.with_name("whole"))
    for lesson in LESSONS:
        hand_in(course, "untouched", Paper(lesson), lesson)
    scratch = solved("11_transformer").add("recap", "head_width = 512 // 16")
    hand_in(course, "scratch", scratch, "11_transformer")
    finished = grade(course)
    assert finished.status == 0, finished.said
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Shortcuts, "for_notebook", lambda *_: {})
        grade(whole)
    return course, whole


@pytest.mark.parametrize("lesson", LESSONS)
def test_solved_earns_everything_and_untouched_nothing(courses, lesson):
    totals, points = scores(courses[0], lesson), Paper(lesson).points
    assert totals.pop("scratch", points) == points, "a later cell reuses a quiz's name"
    assert totals == {"solved": points, "untouched": 0}
    assert result_of(courses[0], "solved", lesson)["notes"] == []


@pytest.mark.parametrize("lesson", LESSONS)
def test_marks_and_feedback_are_the_same_with_every_demonstration_run(courses, lesson):
    short, whole = (result_of(course, "solved", lesson)["marks"] for course in courses)
    assert short == whole
