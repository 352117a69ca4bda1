"""Runs the file of private exercises in a lesson's folder, whether written or recorded."""

import runpy
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from grader.base.course import PRIVATE_EXERCISES
from grader.base.errors import UserError
from grader.checking.exercise import Exercise
from grader.checking.quiz import Quiz

_siblings: dict[Path, dict[str, ModuleType]] = {}  # by folder, what was imported from it


def private_tasks(folder: Path) -> dict[str, Exercise | Quiz]:
    return _private(folder)[0]


def private_names(folder: Path) -> dict[str, Any]:
    """All that the file of private exercises defines."""
    return _private(folder)[1]


def _private(folder: Path) -> tuple[dict[str, Exercise | Quiz], dict[str, Any]]:
    path = folder.resolve() / PRIVATE_EXERCISES
    return load_private(path, path.stat().st_mtime_ns) if path.is_file() else ({}, {})


def _is_home(folder: Path) -> bool:
    """Whether its modules can be imported already, as they can in a notebook there."""
    return any(Path(place).resolve() == folder.resolve() for place in sys.path)


@contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Only meanwhile, since two lessons may each have a module of one name."""
    if _is_home(folder := folder.resolve()):
        yield
        return
    path, known = list(sys.path), set(sys.modules)
    sys.path.insert(0, str(folder))
    sys.modules.update(own := _siblings.setdefault(folder, {}))
    try:
        yield
    finally:
        new = {name: sys.modules[name] for name in sys.modules.keys() - known}
        own |= {name: module for name, module in new.items() if lies_in(module, [folder])}
        for name in own:
            sys.modules.pop(name, None)
        sys.path[:] = path
        sys.path_importer_cache.pop(str(folder), None)


def lies_in(module: ModuleType, places: Iterable[Path]) -> bool:
    spec = getattr(module, "__dict__", {}).get("__spec__")
    found = [spec.origin] if spec and spec.origin else spec and spec.submodule_search_locations
    return any(Path(file).is_relative_to(place) for place in places for file in found or ())


@lru_cache(maxsize=64)
def load_private(path: Path, _modified: int) -> tuple[dict[str, Exercise | Quiz], dict[str, Any]]:
    _siblings.pop(path.parent, None)
    try:
        with importable(path.parent):
            names = runpy.run_path(str(path))
        return {task.id: task for task in names["EXERCISES"]}, names
    except Exception as error:
        raise UserError(f"{path} does not give a list of EXERCISES: {error!r}") from error
