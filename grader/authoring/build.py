"""Brings solutions and starters up to date with their sources."""

from collections.abc import Iterator
from pathlib import Path

from grader.authoring.execute import execute
from grader.authoring.source import add_expected_outputs, read_source
from grader.base.course import notebook_in
from grader.base.errors import UserError
from grader.base.notebooks import (
    Notebook,
    is_untouched,
    parse_notebook,
    read_notebook,
    replace_generated,
    stamp,
)
from grader.student.starters import generate, load_config


def source_lessons(root: Path) -> list[str]:
    sources = (root / "solutions").glob("*/*.py")
    lessons = sorted(path.stem for path in sources if path.stem == path.parent.name)
    if not lessons:
        raise UserError(
            f"{root} has no lesson sources. `build` is for a checkout of the course; "
            "in your own course folder, use `mindthepad release`."
        )
    return lessons


def stale_files(root: Path, lesson: str) -> Iterator[Path]:
    """Found without running anything: whether saved outputs still hold is nbval's question."""
    solution, starter = _paths(root, lesson)
    if not _solution_is_current(solution):
        yield solution
    elif (
        not starter.is_file()
        or not is_untouched(starter)
        or read_notebook(starter) != _starter(root, lesson)
    ):
        yield starter


def build(root: Path, lesson: str, *, force: bool) -> Iterator[str]:
    """Yields a line for each thing done."""
    solution, starter = _paths(root, lesson)
    if force or not _solution_is_current(solution):
        executed = execute(read_source(solution.with_suffix(".py")), solution.parent)
        add_expected_outputs(executed, executed)
        stamp(executed, lesson)
        yield from _write(root, solution, executed)
    if starter in stale_files(root, lesson):
        yield from _write(root, starter, _starter(root, lesson))


def _paths(root: Path, lesson: str) -> tuple[Path, Path]:
    return notebook_in(root / "solutions", lesson), notebook_in(root / "lessons", lesson)


def _solution_is_current(path: Path) -> bool:
    if not is_untouched(path):
        return False
    saved, wanted = read_notebook(path), read_source(path.with_suffix(".py"))
    add_expected_outputs(wanted, saved)
    written, built = (
        [(c["id"], c["cell_type"], c["source"], c["metadata"]) for c in notebook["cells"]]
        for notebook in (wanted, saved)
    )
    return written == built


def _starter(root: Path, lesson: str) -> Notebook:
    return parse_notebook(generate(load_config(root), lesson)[f"{lesson}.ipynb"])


def _write(root: Path, path: Path, notebook: Notebook) -> Iterator[str]:
    name = path.relative_to(root)
    if kept := replace_generated(path, notebook, root / "kept" / name.parts[0]):
        yield f"{name} had been worked in. That copy is now {kept.relative_to(root)}."
    yield f"Built {name}"
