"""Made-up classes for nbgrader assignments that are not our lessons."""

import shutil
from pathlib import Path

import nbgrader

from benchmarks.harness import NBGRADER, measure
from tests import homework

_GUIDE = Path(nbgrader.__file__).parent / "docs/source/user_guide"


def nbgraders_example(folder: Path, assignment: str, students: int) -> Path:
    """Two notebooks of plain Python. Its two students' work is handed in by turns."""
    measure(folder.parent, *NBGRADER, "quickstart", folder.name)
    measure(folder, *NBGRADER, "generate_assignment", assignment)
    for number in range(students):
        work = _GUIDE / "submitted" / ("bitdiddle", "hacker")[number % 2]
        shutil.copytree(work, folder / "submitted" / f"s{number:04}")
    return folder


def plots_and_programs(folder: Path, assignment: str, students: int) -> Path:
    """NumPy, a plot, subprocesses and a hidden test. Every other student loses a point."""
    homework.make_course(folder, {"basics": homework.BASICS})
    measure(folder, *NBGRADER, "generate_assignment", assignment)
    for number in range(students):
        scaled = f"def scaled(x):\n    return {'2 * abs(x)' if number % 2 else '2 * x'}  # {number}"
        homework.hand_in(folder, f"s{number:04}", ["basics"], scaled=scaled)
    return folder


HOMEWORK = {"ps1": nbgraders_example, homework.NAME: plots_and_programs}
