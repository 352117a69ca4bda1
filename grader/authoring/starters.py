"""Makes starters with nbgrader, away from any folder that could hold someone's work."""

import logging
import tempfile
from pathlib import Path

from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config, PyFileConfigLoader

from grader.course import CONFIG
from grader.errors import UserError


def load_config(root: Path) -> Config:
    if not (root / CONFIG).is_file():
        raise UserError(
            f"{root} is not a course folder: it has no {CONFIG}. "
            "Change to your course's folder, or make one with `mindthepad init DIR`."
        )
    try:
        config = PyFileConfigLoader(CONFIG, path=str(root)).load_config()
    except Exception as error:
        raise UserError(f"{root / CONFIG} does not run: {error!r}") from error
    config.CourseDirectory.root = str(root.resolve())
    return config


class _LastError(logging.Handler):
    """nbgrader logs the cause of a failure, and raises an exception that does not name it."""

    cause = ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith("Traceback") and not self.cause:
            self.cause = record.getMessage().strip().rpartition("\n")[2]


def generate(config: Config, lesson: str, *, database: bool = False) -> dict[str, bytes]:
    """The files that students get, by name. With `database`, the gradebook learns the cells too."""
    config = Config(config)
    log, errors = logging.Logger("generate"), _LastError()
    log.addHandler(errors)
    with tempfile.TemporaryDirectory() as scratch:
        folders = CourseDirectory(config=config, assignment_id=lesson, release_directory=scratch)
        config.SaveCells = Config({**config.SaveCells, "enabled": database})
        try:
            GenerateAssignment(folders, config=config, log=log, no_database=not database).start()
        except NbGraderException as error:
            cause = errors.cause or str(error)
            if "Cannot add or remove cells" in cause:
                cause = (
                    "it has graded submissions, so it must keep the same answer, test and "
                    "read-only cells. Undo that change. To drop an exercise, give it 0 points."
                )
            raise UserError(f"nbgrader cannot use {lesson}: {cause}") from None
        made = Path(scratch, lesson)
        files = (path for path in made.rglob("*") if path.is_file())
        return {path.relative_to(made).as_posix(): path.read_bytes() for path in files}
