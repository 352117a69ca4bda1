"""Every generated question can be solved, is decided by its statement, and never changes."""

import hashlib
import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

from grader.base.exams import Exam
from grader.checking.cases import cases_of
from grader.checking.compare import difference
from grader.checking.isolation import isolated
from grader.checking.judge import expected_outcomes, judge
from grader.checking.observe import observe
from grader.exercises import tasks_of
from grader.questions.inputs import EXAMPLE
from grader.questions.numbering import exercise_of, practice_id, question_of, questions
from grader.questions.papers import Paper
from grader.questions.statement import statement, stub
from tests.lesson_code import solution_of
from tests.questions.reading import Reading
from tests.questions.solvers import solver

NUMBERS = defaultdict(list)
for number, question in enumerate(questions()):
    NUMBERS[question.function.name].append(number)
every_function = pytest.mark.parametrize("name", sorted(NUMBERS))


def verdict(number, answer, seed=0):
    exercise = exercise_of(number, practice_id(number))
    return judge(exercise, observe(exercise, answer, seed), seed)


def text_of(question):
    return statement(question, "", stub(question, "answer")).text


def test_the_pool_is_large_and_each_convention_reads_differently():
    assert len(NUMBERS) >= 40
    assert len({question.key for question in questions()}) == len(questions()) > 2000
    levels = Counter(question_of(numbers[0]).function.level for numbers in NUMBERS.values())
    assert min(levels.values()) >= 15
    variants = NUMBERS["forward_fill"]
    assert len({text_of(question_of(number)) for number in variants}) == len(variants)


@every_function
@pytest.mark.parametrize(
    "shares", [[0], pytest.param(range(1, 8), marks=pytest.mark.long)], ids=str
)
def test_each_combination_is_solved_without_a_loop_and_decided_by_its_statement(name, shares):
    for number in (n for place, n in enumerate(NUMBERS[name]) if place % 8 in shares):
        question, seed = question_of(number), number
        assert verdict(number, solver(question), seed).passed, question.key
        exercise, reading = exercise_of(number, practice_id(number)), Reading(text_of(question))
        with isolated():
            expected = expected_outcomes(exercise, seed)
        for inputs, want in zip(cases_of(exercise, seed), expected, strict=True):
            assert list(inputs) == reading.arguments
            assert np.isfinite(want.result).all()
            assert not difference(want.result, reading.answer(inputs).numpy()), question.key
        shown = reading.example()
        assert list(shown) == [*reading.arguments, "expected"]
        assert not difference(expected[0].result, np.array(shown["expected"]))


@every_function
def test_the_slow_way_fails_and_so_does_each_known_mistake(name):
    plain = [n for n in NUMBERS[name] if not question_of(n).convention.is_poisoned]
    # With padding on the left, the last column really is the last step.
    plain = [n for n in plain if name != "last_step" or not question_of(n).convention.is_left]
    for number in plain[:2]:
        exercise = exercise_of(number, practice_id(number))
        assert verdict(number, exercise.reference).mistake == "loops-over-batch"
        for mistake in exercise.mistakes:
            if mistake.id == "zeros-as-steps":  # which is right wherever all is a sum
                continue
            found = verdict(number, mistake.implementations[0])
            assert not found.passed
            assert found.mistake in (mistake.id, None)  # two that give the same are not told apart


def test_no_paper_has_a_question_that_lesson_02_has_solved():
    exam = Exam("final", "key", (1,) * 12, ("02",))
    drawn = {number for student in range(30) for number in Paper(exam, str(student)).numbers}
    names = ("masked_mean", "masked_max", "last_real_step", "last_step_either_side")
    public = [solution_of("02_padding", tasks_of("02_padding")[name]) for name in names]
    assert verdict(1, public[0]).passed
    for number in drawn & {*NUMBERS["mean"], *NUMBERS["maximum"], *NUMBERS["last_step"]}:
        assert not any(verdict(number, answer).passed for answer in public)


def given_out():
    """What a student was told, less its wording."""

    def digest(parts):
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def facts(number):
        question = question_of(number)
        example = [np.asarray(value).tolist() for value in question.case(EXAMPLE).values()]
        return number, question.key, question.level, sorted(question.needs), question.axes, example

    exam = Exam("final", "0123456789ab", (1, 1, 2, 2, 3, 4), ("02", "05", "06", "15"))
    frozen = {"paper": Paper(exam, "ada").numbers}
    for name, numbers in sorted(NUMBERS.items()):
        frozen[name] = digest([question_of(numbers[0]).function.source, *map(facts, numbers)])
    return frozen


def test_a_question_that_was_given_out_stays_the_same():
    assert given_out() == json.loads(Path(__file__).with_name("given_out.json").read_text())
