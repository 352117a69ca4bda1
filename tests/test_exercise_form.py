"""Every exercise is laid out in one way, and every mistake is said once."""

import re
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

from grader import exercises
from grader.checking import general_mistakes
from grader.checking.exercise import Exercise, Mistake, altered
from grader.exercises import catalogue, lesson_names, tasks_of
from tests import answers
from tests.test_exercises import every_exercise

SHARED = {
    value.id: value
    for module in (catalogue, general_mistakes)
    for value in vars(module).values()
    if isinstance(value, Mistake)
}


def mistakes_in(lesson):
    found = (task for task in tasks_of(lesson).values() if isinstance(task, Exercise))
    return [mistake for exercise in found for mistake in exercise.mistakes]


@pytest.mark.parametrize("lesson", lesson_names())
def test_an_exercise_has_a_file_of_its_name_and_quizzes_share_one(lesson):
    for task in tasks_of(lesson).values():
        file = task.id if isinstance(task, Exercise) else "quizzes"
        assert task in vars(import_module(f"grader.exercises.lesson_{lesson}.{file}")).values()
    for path in Path(exercises.__file__).with_name(f"lesson_{lesson}").glob("*.py"):
        assert set(re.findall(r"exercises\.lesson_(\w+)", path.read_text("utf-8"))) <= {lesson}


@pytest.mark.parametrize("lesson", lesson_names())
def test_a_mistake_has_one_wording(lesson):
    wordings = defaultdict(set)
    for mistake in (*SHARED.values(), *mistakes_in(lesson)):
        wordings[mistake.id].add((mistake.what, mistake.why))
    assert [name for name, words in wordings.items() if len(words) > 1] == []


def test_the_catalogue_holds_just_what_lessons_share():
    lessons = defaultdict(set)
    for lesson in lesson_names():
        for mistake in mistakes_in(lesson):
            lessons[mistake.id].add(lesson[:2])
    listed = {value.id for value in vars(catalogue).values() if isinstance(value, Mistake)}
    shared = {name for name, where in lessons.items() if len(where) > 1}
    assert shared - SHARED.keys() == set()
    assert listed - shared == set()
    assert {SHARED[name].lesson for name in listed} <= {name[:2] for name in lesson_names()}


@every_exercise
def test_each_mistake_has_an_answer_as_a_student_would_write_it(lesson, exercise):
    answers.load(lesson)
    tested = {mistake for _, mistake in answers.WRONG[exercise.id]}
    assert [mistake.id for mistake in exercise.mistakes if mistake.id not in tested] == []


def doubled(value):
    return value + value


def test_an_alteration_changes_a_copy_and_must_match_once():
    assert (altered(doubled, "value+value", "value * 3").build()(2), doubled(2)) == (6, 4)
    for old, count in (("value", 3), ("missing", 0)):
        with pytest.raises(ValueError, match=f"occurs {count} times"):
            altered(doubled, old, "x").build()
