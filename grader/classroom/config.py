"""The nbgrader settings that every course folder takes from the installed package."""

from traitlets.config import Config

from grader.authoring.steps import STARTER_STEPS
from grader.classroom.marking.plain_nbgrader import AUTOGRADE_STEPS, FEEDBACK_STEPS, SANITIZE_STEPS


def configure(c: Config) -> None:
    # The last pattern is a lesson's source, which holds its solutions.
    c.CourseDirectory.ignore = [
        ".ipynb_checkpoints",
        "*.pyc",
        "__pycache__",
        "feedback",
        "[0-9][0-9]_*.py",
    ]
    c.GenerateAssignment.preprocessors = STARTER_STEPS
    c.ClearSolutions.text_stub = "*Double-click here to write your answer.*"
    c.Autograde.sanitize_preprocessors = SANITIZE_STEPS
    c.Autograde.autograde_preprocessors = AUTOGRADE_STEPS
    c.GenerateFeedback.preprocessors = FEEDBACK_STEPS
    # A skipped test has no output, which nbgrader takes for a pass.
    c.Execute.skip_cells_with_tag = ""
