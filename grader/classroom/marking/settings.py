"""The course's settings for running students' code: nbgrader's that bear on a mark, and ours."""

import math
import sys
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from nbgrader.converters import Autograde
from nbgrader.preprocessors import Execute

from grader.base.errors import UserError, unknown
from grader.classroom.folder import Course
from grader.classroom.running.job import Confinement
from grader.classroom.running.limits import RunLimits
from grader.classroom.source import Source

_LIMITS = ("notebook_seconds", "memory_mb", "processes", "threads", "written_mb", "written_files")
_OTHERS = ("readable", "grades_lessons")
_NO_LIMIT = 1e9  # seconds


def limits_for(course: Course) -> RunLimits:
    ours = course.config.MindThePad
    for name in ours.keys() - {*_LIMITS, *_OTHERS}:
        raise unknown("setting of c.MindThePad called", name, (*_LIMITS, "readable"))
    chosen = {name: ours[name] for name in _LIMITS if name in ours}
    for name, value in chosen.items():
        if not (isinstance(value, int | float) and math.isfinite(value) and value >= 1):
            raise UserError(f"c.MindThePad.{name} must be a number, 1 or more, not {value!r}.")
    timeout, usual = Execute(config=course.config).timeout, RunLimits()
    scale = (timeout if timeout and timeout > 0 else _NO_LIMIT) / usual.cell_seconds
    times = {
        "cell_seconds": usual.cell_seconds * scale,
        "check_seconds": min(usual.check_seconds * max(scale, 1), usual.cell_seconds * scale),
        "notebook_seconds": usual.notebook_seconds * max(scale, 1),
    }
    return RunLimits(**times | {name: int(value) for name, value in chosen.items()})  # type: ignore[arg-type]


def confinement_for(course: Course, *, sandbox: bool) -> Confinement:
    named = course.config.MindThePad.get("readable", [])
    if not (isinstance(named, list | tuple) and all(isinstance(n, str | Path) for n in named)):
        raise UserError('c.MindThePad.readable must be a list of folders, such as ["/srv/data"].')
    root, private = course.root, course.private_places()
    readable, links = [], {}
    for name in named:
        path = root / Path(name).expanduser()
        folder = path.resolve()
        if not folder.exists():
            raise UserError(f"c.MindThePad.readable names {name}, which does not exist.")
        for secret in private:
            if secret.is_relative_to(folder) or folder.is_relative_to(secret):
                raise UserError(
                    f"c.MindThePad.readable names {name}, which would open {secret} to students."
                )
        readable.append(str(folder))
        if path.is_relative_to(root) and ".." not in path.parts:
            links[str(path.relative_to(root))] = str(folder)
    return Confinement(sandbox, readable=readable, links=links)


def require_markable(source: Source) -> None:
    """Raises UserError where nbgrader would do something that `grade` cannot."""
    config = source.course.config
    execute = Execute(config=config)
    reasons = [
        _about_kernel(notebook["metadata"].get("kernelspec", {}), execute.kernel_name, source)
        for notebook in source.notebooks.values()
    ]
    if not source.is_course_lesson:
        autograde = Autograde(source.course.settings, config=config)
        for name in ("sanitize_preprocessors", "autograde_preprocessors"):
            if _names(getattr(autograde, name)) != _names(getattr(Autograde, name).default()):
                reasons.append(f"the config changes Autograde.{name}")
        for owner, names in (
            (autograde, ("pre_convert_hook", "post_convert_hook")),
            (execute, ("timeout_func", "extra_arguments")),
        ):
            changed = (name for name in names if getattr(owner, name))
            reasons += (f"the config sets {type(owner).__name__}.{name}" for name in changed)
        reasons.append("" if execute.enabled else "the config switches Execute off")
    if reason := next(filter(None, reasons), ""):
        raise UserError(f"{reason}. Use `nbgrader autograde {source.lesson}`.")


def _names(steps: list[object]) -> list[str]:
    return [str(getattr(step, "__name__", step)).rpartition(".")[2] for step in steps]


def _about_kernel(saved: dict[str, str], configured: str, source: Source) -> str:
    name = configured or saved.get("name") or "python3"
    if saved.get("language", "python").lower() != "python":
        return f"its kernel is {name}, and `grade` runs only Python"
    if source.is_course_lesson:  # an editor writes its own kernel's name into what it saves
        return ""
    try:
        program = (
            KernelSpecManager().get_kernel_spec("python3" if name == "python" else name).argv[0]
        )
    except NoSuchKernel:
        return f"its kernel, {name}, is not installed"
    is_bare = program in ("python", "python3", f"python3.{sys.version_info.minor}")
    if is_bare or Path(program).parent.resolve() == Path(sys.executable).parent.resolve():
        return ""
    return f"its kernel, {name}, runs {program}, and `grade` runs only its own Python"
