"""No one-token slip in a model answer passes, unless it is shown to change nothing.

`survivors/LESSON.toml` gives, for each exercise, every slip that passes and why it is equivalent.
Each must also agree with the reference on sizes that no check uses.
"""

import os
import random
import tomllib
from dataclasses import replace
from pathlib import Path

from grader.base.course import SOLUTIONS
from grader.checking.cases import cases_of
from grader.checking.diagnose import known_outcome, result_difference
from grader.checking.isolation import isolated
from grader.checking.layouts import random_layout
from grader.checking.observe import run_case
from grader.tracing.meter import Meter
from tests.lesson_code import answer_from, cells_of, verdict_on
from tests.slips import one_token_slips
from tests.test_exercises import every_exercise

SAMPLE = int(os.environ.get("MINDTHEPAD_MUTANTS", "25"))


def mutants_of(lesson, exercise):
    source = cells_of(SOLUTIONS, lesson)[f"{exercise.id}-answer"]["source"]
    lines = list(enumerate(source.splitlines(), 1))
    begins = [number for number, line in lines if "BEGIN SOLUTION" in line]
    ends = [number for number, line in lines if "END SOLUTION" in line]
    written = {n for begin, end in zip(begins, ends, strict=True) for n in range(begin, end)}
    return [slip for slip in one_token_slips(source) if slip.lines <= written]


def passes(exercise, answer):
    with isolated():
        for number in range(len(cases_of(exercise, 0))):
            expected = known_outcome(exercise, exercise.reference, 0, number)
            with Meter(most_steps=200_000):
                outcome = run_case(exercise, answer, 0, number, gradients=False)
            if outcome.error or result_difference(exercise, expected, outcome):
                return False
    return verdict_on(exercise, answer).passed


@every_exercise
def test_each_survivor_is_equivalent(lesson, exercise):
    listed = Path(__file__).with_name("survivors") / f"{lesson}.toml"
    reasons = tomllib.loads(listed.read_text("utf-8") if listed.exists() else "").get(
        exercise.id, {}
    )
    rng, mutants = random.Random(exercise.id), mutants_of(lesson, exercise)
    assert reasons.keys() <= {slip.label for slip in mutants}
    resized = replace(exercise, layouts=[random_layout(rng, 1 + i % 2) for i in range(4)])
    unexplained = []
    for slip in rng.sample(mutants, min(SAMPLE, len(mutants))):
        answer = answer_from(slip.source, lesson, exercise)
        if passes(exercise, answer):
            if not reasons.get(slip.label):
                unexplained.append(slip.label)
            assert verdict_on(resized, answer, seed=5).passed, slip.label
    assert unexplained == []
