"""What the course adds to nbgrader's `generate_assignment`."""

import re
from typing import Any

from nbgrader import preprocessors
from nbgrader.converters import GenerateAssignment

from grader.base.notebooks import grading, stamp, tags


class ClearSolutions(preprocessors.ClearSolutions):
    """A quiz keeps its empty quotes, and needs no stub that raises."""

    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> tuple[Any, Any]:
        if "quiz" not in tags(cell) or self.begin_solution_delimeter not in cell.source:
            return super().preprocess_cell(cell, resources, index)
        blank = cell.source.partition(self.begin_solution_delimeter)[0]
        cell.source = blank.rstrip("# \n")
        return cell, resources


class StatePoints(preprocessors.NbGraderPreprocessor):
    """Makes each statement's heading agree with the points that the instructor has set."""

    def preprocess(self, nb: Any, resources: Any) -> tuple[Any, Any]:
        points = {
            f"{grading(cell)['grade_id']}-statement": float(grading(cell)["points"])
            for cell in nb.cells
            if grading(cell).get("grade")
        }
        for cell in nb.cells:
            if (worth := points.get(cell.get("id"))) is not None:
                words = f"{worth:g} point{'' if worth == 1 else 's'}" if worth else "optional"
                cell.source = re.sub(
                    r"\A(#.*)\((?:[\d.]+ points?|optional)\)", rf"\1({words})", cell.source
                )
        return nb, resources


class Stamp(preprocessors.NbGraderPreprocessor):
    """Records the lesson and its version, by which a submission is recognised."""

    def preprocess(self, nb: Any, resources: Any) -> tuple[Any, Any]:
        nb.metadata.pop("jupytext", None)  # it would pair the student's notebook with a script
        stamp(nb, resources["nbgrader"]["assignment"])
        return nb, resources


STARTER_STEPS = [
    StatePoints,
    *(
        ClearSolutions if step is preprocessors.ClearSolutions else step
        for step in GenerateAssignment.preprocessors.default()
    ),
    Stamp,
]
