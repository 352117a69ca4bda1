"""What the course adds to plain `nbgrader autograde` and `generate_feedback`."""

from pathlib import Path
from typing import Any

import nbformat
from nbgrader import preprocessors
from nbgrader.converters import Autograde, GenerateFeedback
from nbgrader.coursedir import CourseDirectory

from grader.classroom.marking.scoring import error_output, settle
from grader.classroom.repair.rebuild import repair
from grader.notebooks import is_test, read_notebook


class Repair(preprocessors.NbGraderPreprocessor):
    """Rebuilds the notebook on its released starter, so that no check is missing or doubled."""

    def preprocess(self, nb: Any, resources: Any) -> tuple[Any, Any]:
        names, folders = resources["nbgrader"], CourseDirectory(config=self.config)
        released = folders.format_path(folders.release_directory, ".", names["assignment"])
        repaired = repair(read_notebook(Path(released, f"{names['notebook']}.ipynb")), nb)
        for note in repaired.notes:
            self.log.warning(note)
        return nbformat.from_dict(repaired.notebook), resources


class SettleTests(preprocessors.NbGraderPreprocessor):
    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> tuple[Any, Any]:
        if is_test(cell) and cell.cell_type == "code":
            settle(cell)
        return cell, resources


class HideTests(preprocessors.ClearHiddenTests):
    """Takes out hidden tests and their tracebacks, which quote them."""

    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> tuple[Any, Any]:
        if self._remove_hidden_test_region(cell) and cell.cell_type == "code":
            failed = any(output.output_type == "error" for output in cell.outputs)
            error = nbformat.from_dict(
                error_output("Failed", "This cell's tests did not all pass.")
            )
            cell.outputs = [error] if failed else []
        return cell, resources


def _autograde_steps() -> list[Any]:
    steps = Autograde.autograde_preprocessors.default()
    steps.insert(steps.index(preprocessors.Execute) + 1, SettleTests)
    return steps


SANITIZE_STEPS = [Repair, *Autograde.sanitize_preprocessors.default()]
AUTOGRADE_STEPS = _autograde_steps()
FEEDBACK_STEPS = [HideTests, *GenerateFeedback.preprocessors.default()]
