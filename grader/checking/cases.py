"""An exercise's inputs for a seed. The seed changes values and sizes, never the kinds of case."""

import random
from collections.abc import Callable
from functools import lru_cache, partial

from grader.checking.exercise import Exercise, Inputs
from grader.checking.isolation import isolated, reseed
from grader.checking.layouts import FEW_ROWS, MANY_ROWS, random_layout

PUBLIC_SEED = 0


@lru_cache(maxsize=256)
def cases_of(exercise: Exercise, seed: int) -> tuple[Inputs, ...]:
    """Shared between calls, so copy before use. With `no_loop`, the last two differ only in B."""
    rng = random.Random(f"{exercise.id} {seed}")
    larger = [random_layout(rng, directions) for directions in (1, 2)]
    if exercise.no_loop:
        larger += [FEW_ROWS, MANY_ROWS]
    makers: list[Callable[[], Inputs]] = [
        *(partial(exercise.case, layout) for layout in exercise.layouts),
        *exercise.extra_cases,
        *(partial(exercise.case, layout) for layout in larger),
    ]
    cases = []
    with isolated():
        for number, make in enumerate(makers):
            reseed(exercise.id, seed, number)
            cases.append(make())
    return tuple(cases)
