"""Every exercise and quiz, found in the files of each lesson's folder."""

import pkgutil
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from grader.base.course import PRIVATE_EXERCISES
from grader.base.errors import UserError, unknown
from grader.checking.exercise import Exercise
from grader.checking.private.loading import private_tasks
from grader.checking.quiz import Quiz
from grader.questions.numbering import exercise_of, number_in

Task = Exercise | Quiz
_PREFIX = "lesson_"


def lesson_names() -> list[str]:
    modules = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name.removeprefix(_PREFIX) for name in modules if name.startswith(_PREFIX))


@cache
def tasks_of(lesson: str) -> dict[str, Task]:
    package = import_module(f"{__name__}.{_PREFIX}{lesson}")
    files = pkgutil.iter_modules(getattr(package, "__path__", []), f"{package.__name__}.")
    modules = [package, *(import_module(file.name) for file in files)]
    return _by_id(value for module in modules for value in vars(module).values())


def _by_id(values: Iterable[Any]) -> dict[str, Task]:
    return {value.id: value for value in values if isinstance(value, Exercise | Quiz)}


def _catalogues(folder: Path) -> Iterator[dict[str, Task]]:
    yield private_tasks(folder)
    # A notebook's folder is named for its lesson, so that one lesson is usually all that loads.
    yield from map(tasks_of, sorted(lesson_names(), key=lambda name: name != folder.name))


def find_task(task_id: str, folder: Path) -> Task:
    """The exercise of that id, for a notebook in that folder."""
    if not isinstance(task_id, str):
        raise UserError('Give the exercise\'s id first, in quotes, such as "last_real_step".')
    if (number := number_in(task_id)) is not None and task_id not in private_tasks(folder):
        return exercise_of(number, task_id)
    for tasks in _catalogues(folder):
        if task_id in tasks:
            return tasks[task_id]
    known = (name for tasks in _catalogues(folder) for name in tasks)
    private = f"An instructor's own must be listed in {PRIVATE_EXERCISES}, beside the notebook."
    raise unknown("exercise", task_id, known, otherwise=private)
