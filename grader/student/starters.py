"""Makes starters with nbgrader, away from any folder that could hold someone's work."""

import logging
import tempfile
from pathlib import Path

from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config, PyFileConfigLoader

from grader.base.course import CONFIG
from grader.base.errors import UserError


def read_config(folder: Path) -> Config:
    try:
        return PyFileConfigLoader(CONFIG, path=str(folder)).load_config()
    except Exception as error:
        raise UserError(f"{folder / CONFIG} does not run: {error!r}") from error


def load_config(root: Path) -> Config:
    """That folder's alone, so that the course's own starters are the same for everyone."""
    config = read_config(root)
    config.CourseDirectory.root = str(root.resolve())
    return config


class _LastError(logging.Handler):
    """nbgrader logs the cause of a failure, and raises an exception that does not name it."""

    cause = ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith("Traceback") and not self.cause:
            self.cause = record.getMessage().strip().rpartition("\n")[2]


def generate(config: Config, lesson: str, *, database: bool = False) -> dict[str, bytes]:
    """The starters, by file name. With `database`, the gradebook learns the cells too."""
    config = Config(config)
    log, errors = logging.Logger("generate"), _LastError()
    log.addHandler(errors)
    with tempfile.TemporaryDirectory() as scratch:
        chosen = {"assignment_id": lesson, "notebook_id": "*", "release_directory": scratch}
        config.CourseDirectory = Config({**config.CourseDirectory, **chosen})
        folders = CourseDirectory(config=config)
        config.SaveCells = Config({**config.SaveCells, "enabled": database})
        try:
            options = {"no_database": not database, "force": True}
            GenerateAssignment(folders, config=config, log=log, **options).start()
        except NbGraderException as error:
            cause = errors.cause or str(error)
            if "Cannot add or remove cells" in cause:
                cause = (
                    "it has graded submissions, so it must keep the same answer, test and "
                    "read-only cells. Undo that change. To drop an exercise, give it 0 points."
                )
            raise UserError(f"nbgrader cannot use {lesson}: {cause}") from None
        made = Path(folders.format_path(scratch, ".", lesson))
        return {path.name: path.read_bytes() for path in made.glob("*.ipynb")}
