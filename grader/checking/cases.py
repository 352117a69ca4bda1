"""An exercise's inputs for a seed. The seed changes values and sizes, never the kinds of case."""

import random
from collections.abc import Callable
from enum import Enum
from functools import lru_cache, partial

from grader.checking.exercise import Exercise, Inputs
from grader.checking.isolation import isolated, reseed
from grader.checking.layouts import FEW_ROWS, MANY_ROWS, ONE_TOKEN, long_layout, random_layout

PUBLIC_SEED = 0


class Role(Enum):
    ORDINARY = "compared in every way"
    LONG = "compared without gradients, which would take most of a check's time"
    FEW = "its work is counted"
    MANY = "its work is counted, and compared with that of FEW"

    @property
    def rows(self) -> int:
        return {Role.FEW: FEW_ROWS.batch, Role.MANY: MANY_ROWS.batch}.get(self, 0)


def _plan(exercise: Exercise, seed: int) -> list[tuple[Role, Callable[[], Inputs]]]:
    rng = random.Random(f"{exercise.id} {seed}")
    if exercise.extremes:
        larger = [(Role.ORDINARY, ONE_TOKEN), (Role.ORDINARY, random_layout(rng, 2))]
        larger += [(Role.LONG, long_layout(rng))]
    else:
        larger = [(Role.ORDINARY, random_layout(rng, directions)) for directions in (1, 2)]
    if exercise.no_loop:
        larger += [(Role.FEW, FEW_ROWS), (Role.MANY, MANY_ROWS)]
    return [
        *((Role.ORDINARY, partial(exercise.case, layout)) for layout in exercise.layouts),
        *((Role.ORDINARY, make) for make in exercise.extra_cases),
        *((role, partial(exercise.case, layout)) for role, layout in larger),
    ]


@lru_cache(maxsize=256)
def roles_of(exercise: Exercise) -> tuple[Role, ...]:
    return tuple(role for role, _ in _plan(exercise, PUBLIC_SEED))


@lru_cache(maxsize=256)
def cases_of(exercise: Exercise, seed: int) -> tuple[Inputs, ...]:
    """Shared between calls, so copy before use."""
    cases = []
    with isolated():
        for number, (_, make) in enumerate(_plan(exercise, seed)):
            reseed(exercise.id, seed, number)
            cases.append(make())
    return tuple(cases)
