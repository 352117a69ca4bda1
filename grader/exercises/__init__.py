"""Every exercise and quiz question, in one module a lesson. Each module lists its EXERCISES."""

import pkgutil
import runpy
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path

from grader.checking.exercise import Exercise
from grader.checking.quiz import Quiz
from grader.course import PRIVATE_EXERCISES
from grader.errors import UserError, unknown

Task = Exercise | Quiz
_PREFIX = "lesson_"


def lesson_names() -> list[str]:
    modules = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name.removeprefix(_PREFIX) for name in modules if name.startswith(_PREFIX))


@cache
def tasks_of(lesson: str) -> dict[str, Task]:
    return {task.id: task for task in import_module(f"{__name__}.{_PREFIX}{lesson}").EXERCISES}


def private_tasks(folder: Path) -> dict[str, Task]:
    path = folder / PRIVATE_EXERCISES
    return _load(path.resolve(), path.stat().st_mtime_ns) if path.is_file() else {}


@lru_cache(maxsize=64)
def _load(path: Path, _modified: int) -> dict[str, Task]:
    try:
        return {task.id: task for task in runpy.run_path(str(path))["EXERCISES"]}
    except Exception as error:
        raise UserError(f"{path} does not give a list of EXERCISES: {error!r}") from error


def _catalogues(folder: Path) -> Iterator[dict[str, Task]]:
    yield private_tasks(folder)
    # A notebook's folder is named for its lesson, so that one module is usually all that loads.
    yield from map(tasks_of, sorted(lesson_names(), key=lambda name: name != folder.name))


def find_task(task_id: str, folder: Path) -> Task:
    """The exercise of that id, for a notebook in that folder."""
    if not isinstance(task_id, str):
        raise UserError('Give the exercise\'s id first, in quotes, such as "last_real_step".')
    for tasks in _catalogues(folder):
        if task_id in tasks:
            return tasks[task_id]
    raise unknown("exercise", task_id, (name for tasks in _catalogues(folder) for name in tasks))
