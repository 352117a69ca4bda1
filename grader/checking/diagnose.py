"""Names the mistake behind wrong results, or names none: a wrong diagnosis is worse."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations

import numpy as np

from grader.checking import general_mistakes as general
from grader.checking.compare import Difference, Differs, difference, printed_difference
from grader.checking.exercise import Answer, Exercise, Mistake
from grader.checking.observe import Outcome, run_case
from grader.checking.plain import Foreign
from grader.checking.recorded import Recorded


@lru_cache(maxsize=16_384)
def known_outcome(exercise: Exercise, answer: Answer, seed: int, number: int) -> Outcome:
    """What the reference or a known mistake does on a case. For use inside `isolated`."""
    if isinstance(answer, Recorded):
        return answer.on(seed)[number]
    is_reference = answer is exercise.reference
    outcome = run_case(
        exercise, answer, seed, number, gradients=is_reference and exercise.gradients
    )
    if is_reference and outcome.error:
        raise RuntimeError(f"The reference of {exercise.id} fails case {number}: {outcome.error}")
    return outcome


def result_difference(
    exercise: Exercise, expected: Outcome, actual: Outcome, *, loose: bool = False
) -> Difference | None:
    if exercise.script:
        return printed_difference(expected.result, actual.result)
    return difference(expected.result, actual.result, loose=loose)


def diagnose(exercise: Exercise, seed: int, outcomes: list[Outcome], first: int) -> Mistake | None:
    """`first` is the number of the first case that failed."""
    for loose in (False, True):
        alike = [
            mistake
            for mistake in exercise.mistakes
            if any(
                _behaves_like(exercise, seed, outcomes, wrong, loose)
                for wrong in mistake.implementations
            )
        ]
        if alike:
            return alike[0] if len(alike) == 1 else None
    if error := outcomes[first].error:
        if "'NoneType'" in error and not outcomes[first].line:
            return general.RETURNS_NONE
        return _by_error((*exercise.mistakes, *general.KNOWN_BY_ERROR), outcomes[first])
    expected = [known_outcome(exercise, exercise.reference, seed, n) for n in range(len(outcomes))]
    return _by_form(exercise, expected, outcomes, first)


def _behaves_like(
    exercise: Exercise, seed: int, outcomes: list[Outcome], wrong: Answer, loose: bool
) -> bool:
    same_wrong_values = False
    same_errors = []
    for number, actual in enumerate(outcomes):
        known = known_outcome(exercise, wrong, seed, number)
        if bool(known.error) != bool(actual.error):
            return False
        if known.error:
            same_errors.append(known.error == actual.error)
        elif result_difference(exercise, known, actual, loose=loose):
            return False
        else:
            right = known_outcome(exercise, exercise.reference, seed, number)
            same_wrong_values |= bool(result_difference(exercise, right, known, loose=loose))
    # Any two answers can both raise, so that alone proves nothing unless the words agree.
    return same_wrong_values or (bool(same_errors) and all(same_errors))


def _by_error(mistakes: Iterable[Mistake], raised: Outcome) -> Mistake | None:
    alike = (m for m in mistakes if m.error and re.search(m.error, raised.error))
    return next((m for m in alike if re.search(m.site, raised.site)), None)


def _by_form(
    exercise: Exercise, expected: list[Outcome], outcomes: list[Outcome], first: int
) -> Mistake | None:
    found = result_difference(exercise, expected[first], outcomes[first])
    assert found is not None
    if found.actual is None:
        return general.RETURNS_NONE
    if not any(outcome.error for outcome in outcomes) and not isinstance(found.actual, Foreign):
        if not any(difference(outcomes[0].result, other.result) for other in outcomes[1:]):
            return general.IGNORES_INPUTS
        pairs = [(e.result, a.result) for e, a in zip(expected, outcomes, strict=True)]
        if not exercise.script and (mistake := _right_but_for_form(pairs, found)):
            return mistake
    return general.WRONG_TYPE if found.kind is Differs.TYPE else None


def _right_but_for_form(pairs: list[tuple[object, object]], found: Difference) -> Mistake | None:
    if not any(difference(want, got, loose=True) for want, got in pairs):
        if isinstance(found.expected, np.ndarray) and not isinstance(found.actual, np.ndarray):
            return None
        return general.WRONG_DTYPE if found.kind is Differs.DTYPE else general.AXIS_OF_ONE
    if all(
        isinstance(got, list) and len(got) == 2 and not difference(want, got[::-1])
        for want, got in pairs
    ):
        return general.RESULTS_SWAPPED
    for one, other in combinations(range(3), 2):
        if all(
            isinstance(got, np.ndarray)
            and got.ndim > other
            and not difference(want, got.swapaxes(one, other))
            for want, got in pairs
        ):
            return general.AXES_SWAPPED
    return None
