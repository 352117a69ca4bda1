"""Tells whether marks that came with no fingerprints still belong to a submission and a lesson.

Plain nbgrader keeps none, and format 1 kept none that outlasts an upgrade. But both leave the
notebook that they marked under autograded/, with its tests and its files.
"""

from pathlib import Path

from grader.base.errors import UserError
from grader.base.notebooks import (
    Notebook,
    grading,
    is_answer,
    is_graded,
    is_manual,
    name_of,
    parse_notebook,
)
from grader.classroom.intake.submission import TIMESTAMP, Submission
from grader.classroom.records.gradebook import Entered
from grader.classroom.records.manual_marks import SHOWS, shown_to_markers
from grader.classroom.records.results import CellMark, Work
from grader.classroom.source import Source
from grader.classroom.template import is_ignored


class Evidence:
    def __init__(self, source: Source, folder: Path) -> None:
        self.source, self.folder = source, folder
        found = ((name, shown_to_markers(folder, name)) for name in source.notebooks)
        self.notebooks = {name: notebook for name, notebook in found if notebook}
        self.students_files = source.students_files

    def is_of_this_lesson(self) -> bool:
        for name, notebook in self.notebooks.items():
            wanted, marked = _tests(self.source.notebooks[name]), _tests(notebook)
            removed = any(points for cell, (_, points) in marked.items() if cell not in wanted)
            if SHOWS in notebook["metadata"] or removed or not wanted.items() <= marked.items():
                return False
        given = self.source.files.items()
        files = {name: content for name, content in given if name not in self.students_files}
        return bool(self.notebooks) and self._holds(files)

    def is_of(self, submission: Submission) -> bool:
        if submission.notebooks() != sorted(f"{name}.ipynb" for name in self.notebooks):
            return False
        for name, notebook in self.notebooks.items():
            try:
                sent = _work(parse_notebook(submission.files[f"{name}.ipynb"]))
            except UserError:
                return False
            given = {cell["source"] for cell in self.source.notebooks[name]["cells"]}
            if [text for text in _work(notebook) if text in sent or text not in given] != sent:
                return False
        replaced = self.source.files.keys() - self.students_files
        kept = {
            name: content
            for name, content in submission.files.items()
            if name in (*submission.extras(), TIMESTAMP) and name not in replaced
            if not is_ignored(name, self.source.course.settings.ignore)
        }
        return self._holds(kept)

    def marks(self, entered: Entered) -> list[CellMark]:
        """No output is taken from the notebook, since it may quote a hidden test."""
        marks: list[CellMark] = []
        for name, solution in self.source.notebooks.items():
            work: list[Work] = []
            for cell in self.notebooks.get(name, solution)["cells"]:
                if name in self.notebooks and (is_answer(cell) or is_graded(cell)):
                    source = cell["source"] if is_answer(cell) else ""
                    is_code = cell["cell_type"] == "code"
                    work.append(
                        Work(
                            name=name_of(cell),
                            is_code=is_code,
                            source=source,
                            output="",
                            error="",
                            images=[],
                        )
                    )
                if is_graded(cell) and (score := entered.scores.get(f"{name}/{name_of(cell)}")):
                    marks.append(
                        CellMark(
                            notebook=name,
                            name=name_of(cell),
                            title=name_of(cell),
                            section="",
                            question="",
                            points=score.points,
                            score=score.automatic,
                            is_manual=is_manual(cell),
                            hidden=False,
                            findings=[],
                            work=work,
                        )
                    )
                    work = []
        return marks

    def _holds(self, files: dict[str, bytes]) -> bool:
        paths = {self.folder / name: content for name, content in files.items()}
        return all(path.is_file() and path.read_bytes() == data for path, data in paths.items())


def _tests(notebook: Notebook) -> dict[str, tuple[str, float]]:
    return {
        name_of(cell): (
            cell["source"] if cell["cell_type"] == "code" and not is_answer(cell) else "",
            float(grading(cell).get("points") or 0) if is_graded(cell) else 0,
        )
        for cell in notebook["cells"]
        if grading(cell).get("grade_id")
    }


def _work(notebook: Notebook) -> list[str]:
    free = (c for c in notebook["cells"] if is_answer(c) or not grading(c).get("grade_id"))
    return [cell["source"] for cell in free]
