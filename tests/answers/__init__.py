"""Answers as students write them, apart from the checker's own, in one module a lesson."""

import pkgutil
from collections import defaultdict
from importlib import import_module

RIGHT = defaultdict(list)
WRONG = defaultdict(list)


def right(exercise_id):
    def register(answer):
        RIGHT[exercise_id].append(answer)
        return answer

    return register


def wrong(exercise_id, mistake):
    """`mistake` is the id that the verdict must name, or None where it must name none."""

    def register(answer):
        WRONG[exercise_id].append((answer, mistake))
        return answer

    return register


def load(lesson):
    name = f"lesson_{lesson}"
    assert name in [module.name for module in pkgutil.iter_modules(__path__)], f"no {name}.py"
    import_module(f"{__name__}.{name}")
