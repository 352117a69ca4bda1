"""The nbgrader settings that every course folder takes from the installed package."""

from nbgrader.converters import GenerateFeedback
from traitlets.config import Config

from grader.authoring.steps import STARTER_STEPS
from grader.classroom.marking.plain_nbgrader import (
    HideTests,
    KeepFilesBack,
    ShuffleTerms,
    hand_lessons_to_grade,
)


def configure(c: Config) -> None:
    """Most settings are in each lesson's fingerprint, so changing one here unsettles old marks."""
    # The last pattern is a lesson's source, which holds its solutions.
    c.CourseDirectory.ignore = [
        ".ipynb_checkpoints",
        "*.pyc",
        "__pycache__",
        "feedback",
        "[0-9][0-9]_*.py",
    ]
    c.GenerateAssignment.preprocessors = [KeepFilesBack, ShuffleTerms, *STARTER_STEPS]
    c.ClearSolutions.text_stub = "*Double-click here to write your answer.*"
    c.GenerateFeedback.preprocessors = [HideTests, *GenerateFeedback.preprocessors.default()]
    # A skipped test has no output, which nbgrader takes for a pass.
    c.Execute.skip_cells_with_tag = ""
    c.MindThePad.grades_lessons = True
    hand_lessons_to_grade()
