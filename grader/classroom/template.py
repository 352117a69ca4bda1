"""A lesson as it is marked: the starter, with the instructor's hidden tests put back."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from grader.authoring.starters import generate
from grader.classroom.folder import Course
from grader.errors import UserError
from grader.files import write_whole
from grader.notebooks import (
    CHECK_CALL,
    HOLD_BACK,
    Cell,
    Notebook,
    grading,
    is_test,
    parse_notebook,
)


@dataclass(frozen=True)
class Template:
    lesson: str
    notebook: Notebook
    files: dict[str, bytes] = field(default_factory=dict)  # those that go beside the notebook
    # By grade id, for each cell that has hidden parts: the whole source, and its checksum.
    hidden: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def cells(self) -> list[Cell]:
        return self.notebook["cells"]

    @property
    def exercise_ids(self) -> list[str]:
        tests = [cell["source"] for cell in self.cells if is_test(cell)]
        code = "\n".join([*tests, *(source for source, _ in self.hidden.values())])
        return list(dict.fromkeys(call["id"] for call in CHECK_CALL.finditer(code)))

    @property
    def points(self) -> float:
        return sum(float(grading(cell).get("points") or 0) for cell in self.cells)

    @property
    def manual_points(self) -> dict[str, float]:
        """By grade id, for the cells that a person marks."""
        graded = [
            cell for cell in self.cells if grading(cell).get("grade") or grading(cell).get("task")
        ]
        manual = (grading(c) for c in graded if not (is_test(c) and c["cell_type"] == "code"))
        return {marking["grade_id"]: float(marking["points"]) for marking in manual}

    @property
    def holds_back(self) -> bool:
        return any(HOLD_BACK in cell["source"] for cell in self.cells)

    @property
    def modules(self) -> list[str]:
        """What the lesson imports whenever it runs."""
        code = "\n".join(cell["source"] for cell in self.cells if cell["cell_type"] == "code")
        if "key_padding_mask" in code:  # torch's attention then imports this, and sympy with it
            code += "\nimport torch.fx.experimental.symbolic_shapes"
        return sorted(set(re.findall(r"^(?:import|from) (\w[\w.]*)", code, re.MULTILINE)))

    def require_known_exercises(self, folder: Path) -> None:
        """Before students meet a check that cannot work."""
        from grader.exercises import find_task  # imports torch, which the rest does not need

        for exercise_id in self.exercise_ids:
            find_task(exercise_id, folder)

    def write_files(self, folder: Path) -> Path:
        """Returns the folder in which to look for the lesson's exercises."""
        for name, content in self.files.items():
            write_whole(folder / self.lesson / name, content)
        return folder / self.lesson


def load_template(course: Course, lesson: str) -> Template:
    """Also brings the gradebook's cells and points up to date with solutions/."""
    files = generate(course.config, lesson, database=True)
    notebook = parse_notebook(files.pop(f"{lesson}.ipynb"))
    if others := [name for name in files if name.endswith(".ipynb")]:
        raise UserError(
            f"{course.solutions / lesson} holds a second notebook, {others[0]}. "
            "A lesson is one notebook, so move that one out of the folder."
        )
    for name, content in files.items():
        if re.search(rb"BEGIN (SOLUTION|HIDDEN TESTS)", content):
            raise UserError(
                f"{course.solutions / lesson / name} holds solutions or hidden tests, and every "
                "file in a lesson's folder goes to students. Move it out."
            )
    with course.gradebook() as book:
        saved = {cell.name: cell for cell in book.find_notebook(lesson, lesson).source_cells}
        hidden = {
            whole.name: (whole.source, whole.checksum)
            for cell in notebook["cells"]
            if (whole := saved.get(grading(cell).get("grade_id")))
            and whole.source != cell["source"]
        }
    return Template(lesson, notebook, files, hidden)
