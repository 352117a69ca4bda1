"""The nbgrader settings that every course folder takes from the installed package."""

from traitlets.config import Config

from grader.authoring.steps import STARTER_STEPS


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
