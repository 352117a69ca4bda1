"""The proof of every exercise. A seed changes the values, and the sizes of the larger cases."""

import copy
import random
from dataclasses import replace

import pytest
import torch

from grader.base.course import SOLUTIONS, STARTERS
from grader.checking.cards import verdict_card
from grader.checking.cases import cases_of
from grader.checking.diagnose import known_outcome
from grader.checking.exercise import Exercise
from grader.checking.isolation import isolated
from grader.checking.layouts import random_layout
from grader.checking.verdict import Status
from grader.exercises import lesson_names, tasks_of
from tests import answers
from tests.lesson_code import cells_of, solution_of, stub_of, verdict_on

SEEDS = (0, 1, 2**40 + 7)

every_exercise = pytest.mark.parametrize(
    ("lesson", "exercise"),
    [
        pytest.param(lesson, task, id=f"{lesson}-{task.id}")
        for lesson in lesson_names()
        for task in tasks_of(lesson).values()
        if isinstance(task, Exercise)
    ],
)
every_seed = pytest.mark.parametrize(
    "seed", [SEEDS[0], *(pytest.param(seed, marks=pytest.mark.long) for seed in SEEDS[1:])]
)


def told(answer, verdict):
    code = getattr(answer, "__code__", None)
    where = f"{code.co_filename}:{code.co_firstlineno}" if code else repr(answer)
    return f"{where}\n{verdict_card(verdict).text}"


def assert_named(exercise, answer, mistake, seed):
    verdict = verdict_on(exercise, answer, seed)
    assert (verdict.status, verdict.mistake) == (Status.WRONG, mistake), told(answer, verdict)
    assert "<div" in verdict_card(verdict).draw()


@every_exercise
def test_the_stub_is_not_attempted(lesson, exercise):
    assert verdict_on(exercise, stub_of(lesson, exercise)).status is Status.NOT_ATTEMPTED


@every_exercise
def test_the_solution_and_other_right_answers_pass_at_many_sizes(lesson, exercise):
    answers.load(lesson)
    assert len(answers.RIGHT[exercise.id]) >= 2
    rng = random.Random(exercise.id)
    resized = replace(exercise, layouts=[random_layout(rng, 1 + i % 2) for i in range(8)])
    for answer in (solution_of(lesson, exercise), *answers.RIGHT[exercise.id]):
        for task, seed in (*((exercise, seed) for seed in SEEDS), (resized, 3)):
            verdict = verdict_on(task, answer, seed)
            assert verdict.passed, told(answer, verdict)


@every_seed
@every_exercise
def test_each_known_mistake_fails_under_its_own_name(lesson, exercise, seed):
    answers.load(lesson)
    ids = [mistake.id for mistake in exercise.mistakes]
    assert ids
    assert len(set(ids)) == len(ids)
    for mistake in exercise.mistakes:
        for wrong in mistake.implementations:
            assert_named(exercise, wrong, mistake.id, seed)
            # No linter sees the names in an alteration's new text.
            with isolated():
                numbers = range(len(cases_of(exercise, seed)))
                seen = [known_outcome(exercise, wrong, seed, number) for number in numbers]
            assert not any("NameError" in outcome.error for outcome in seen)
        if not mistake.implementations:
            assert mistake.id in [name for _, name in answers.WRONG[exercise.id]]


@every_seed
@every_exercise
def test_wrong_answers_as_students_write_them_get_the_right_name(lesson, exercise, seed):
    answers.load(lesson)
    assert len(answers.WRONG[exercise.id]) >= 3
    for answer, mistake in answers.WRONG[exercise.id]:
        assert_named(exercise, answer, mistake, seed)


@every_exercise
def test_typing_in_an_expected_result_fails(lesson, exercise):
    if exercise.script:
        statement = cells_of(STARTERS, lesson)[f"{exercise.id}-statement"]["source"]
        expected_output = statement.rpartition("```text\n")[2].removesuffix("\n```")
        assert verdict_on(exercise, lambda **_: print(expected_output)).mistake == "ignores-inputs"
        return
    first = exercise.probe(exercise.reference, **copy.deepcopy(cases_of(exercise, 0)[0]))
    # Past the probe, so that this holds for answers that are classes too.
    constant = replace(exercise, probe=lambda answer, **inputs: answer(inputs))
    constant = replace(
        constant, reference=lambda inputs: exercise.probe(exercise.reference, **inputs), mistakes=()
    )
    constant = replace(constant, gradients=False, no_loop=False)  # so that only the values can fail
    assert verdict_on(constant, constant.reference).passed
    verdict = verdict_on(constant, lambda _: first)
    assert (verdict.status, verdict.case > 0) == (Status.WRONG, True)


@every_exercise
def test_nonsense_gets_a_plain_verdict(lesson, exercise):
    def raises(*_, **__):
        raise KeyError("oops")

    for answer in (None, 3, raises, *(lambda *_, v=v, **__: v for v in (None, "a", torch.ones(9)))):
        verdict = verdict_on(exercise, answer)
        assert verdict.status is Status.WRONG
        assert "Traceback" not in verdict_card(verdict).text


@every_exercise
def test_the_statement_and_hints_fit_the_check(lesson, exercise):
    cells = cells_of(SOLUTIONS, lesson)
    statement = " ".join(cells[f"{exercise.id}-statement"]["source"].split())
    assert ("no loop over the batch" in statement) == exercise.no_loop
    assert 2 <= len(exercise.hints) <= 3
    code = cells[f"{exercise.id}-answer"]["source"].partition("BEGIN SOLUTION")[2]
    lines = [line.partition("#")[0].strip().removeprefix("return ") for line in code.splitlines()]
    advice = " ".join([*exercise.hints, *(mistake.why for mistake in exercise.mistakes)])
    assert [line for line in lines if len(line) > 25 and line in advice] == []
