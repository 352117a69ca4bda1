"""What a kernel can learn from, and add to, the record of passes beside its notebook."""

from pathlib import Path

from grader.base.course import notebook_in
from grader.base.notebooks import Cell, checked_ids
from grader.student.kernel import being_graded, cells_run
from grader.student.passes import add_to_record, fingerprint, read_record
from grader.student.workspace import lessons_for, progress_in, starter_of


def _starter_here() -> list[Cell]:
    """Empty unless this is a kernel in a student's lesson folder."""
    folder, lesson = Path.cwd().parent, Path.cwd().name
    is_lesson = cells_run() and not being_graded() and notebook_in(folder, lesson).is_file()
    is_students = is_lesson and folder.name != "solutions" and lesson in lessons_for(folder)
    return starter_of(lesson, folder)["cells"] if is_students else []


def remember_pass(exercise_id: str) -> None:
    if starter := _starter_here():
        *_, check = cells = cells_run()
        add_to_record(Path.cwd(), {exercise_id: fingerprint(exercise_id, check, cells, starter)})


def has_passed_as_saved(exercise_id: str) -> bool:
    here = Path.cwd()
    return bool(_starter_here()) and exercise_id in progress_in(here.name, here.parent).solved


def has_passed_as_defined(exercise_id: str) -> bool:
    """Whether the answer that this kernel holds has passed before, in any kernel."""
    starter, passes = _starter_here(), read_record(Path.cwd()).get(exercise_id, [])
    checks = (cell["source"] for cell in starter if exercise_id in checked_ids(cell))
    return any(fingerprint(exercise_id, check, cells_run(), starter) in passes for check in checks)
