"""An exercise's inputs for a seed. The seed changes values and sizes, never the kinds of case."""

import random
from collections.abc import Callable
from enum import Enum
from functools import lru_cache

from grader.checking.exercise import Exercise, Inputs
from grader.checking.isolation import isolated, reseed
from grader.checking.layouts import (
    FEW_ROWS,
    MANY_ROWS,
    ONE_TOKEN,
    Layout,
    long_layout,
    random_layout,
)
from grader.checking.recorded import Recorded
from grader.tracing.batches import sizes_of

PUBLIC_SEED = 0
_Source = Layout | Callable[[], Inputs]


class Role(Enum):
    ORDINARY = "compared in every way"
    DRAWN = "the same, with sizes that are drawn from the seed and all differ"
    LONG = "compared without gradients, which would take most of a check's time"
    FEW = "its work is counted"
    MANY = "its work is counted, and compared with that of FEW"

    @property
    def rows(self) -> int:
        return {Role.FEW: FEW_ROWS.batch, Role.MANY: MANY_ROWS.batch}.get(self, 0)


@lru_cache(maxsize=256)
def _plan(exercise: Exercise, seed: int) -> list[tuple[Role, _Source]]:
    rng = random.Random(f"{exercise.id} {seed}")
    if exercise.extremes:
        larger = [(Role.ORDINARY, ONE_TOKEN), (Role.DRAWN, random_layout(rng, 2))]
        larger += [(Role.LONG, long_layout(rng))]
    else:
        larger = [(Role.DRAWN, random_layout(rng, directions)) for directions in (1, 2)]
    if exercise.no_loop:
        larger += [(Role.FEW, FEW_ROWS), (Role.MANY, MANY_ROWS)]
    smaller: list[_Source] = [*exercise.layouts, *exercise.extra_cases]
    return [*((Role.ORDINARY, source) for source in smaller), *larger]


@lru_cache(maxsize=256)
def roles_of(exercise: Exercise) -> tuple[Role, ...]:
    return tuple(role for role, _ in _plan(exercise, PUBLIC_SEED))


def contrasting_case(exercise: Exercise, number: int) -> int:
    """A case whose sizes differ from this one's, and from each other."""
    roles = roles_of(exercise)
    return 0 if roles[number] is Role.DRAWN else roles.index(Role.DRAWN)


def sizes_in(exercise: Exercise, seed: int, number: int) -> dict[str, int]:
    """By axis name: those of the inputs, then those that the case was made from."""
    sizes = sizes_of(cases_of(exercise, seed)[number], exercise.input_axes)
    if isinstance(layout := _plan(exercise, seed)[number][1], Layout):
        made_from = {"B": layout.batch, "T": layout.width, "H": layout.hidden}
        made_from |= {"E": layout.embedding, "V": layout.classes}
        named = {name for names in exercise.input_axes.values() for name in names}
        sizes |= {name: made_from[name] for name in made_from if name in named - sizes.keys()}
    return sizes


@lru_cache(maxsize=256)
def cases_of(exercise: Exercise, seed: int) -> tuple[Inputs, ...]:
    """Shared between calls, so copy before use."""
    if isinstance(exercise.case, Recorded):
        return exercise.case.on(seed)
    cases = []
    with isolated():
        for number, (_, made) in enumerate(_plan(exercise, seed)):
            reseed(exercise.id, seed, number)
            cases.append(exercise.case(made) if isinstance(made, Layout) else made())
    return tuple(cases)
