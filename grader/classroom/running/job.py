"""What passes between the grader and a student's process: JSON files in one folder."""

import struct
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from grader.classroom.running import sandbox

JOB, POSITION, RESULT, SCRATCH = "job.json", "position", "result.json", "scratch"
# The step that is running, and its top-level statement. Statement 0 is the step being parsed.
POSITION_FORMAT = struct.Struct("ii")
OUTSIDE_ANY_STEP = -1


class When(StrEnum):
    """A cell may be run a second time, once the whole notebook has run."""

    IN_TURN = "in turn"
    AGAIN = "again"
    AGAIN_AFTER_NAME_ERROR = "again after NameError"


class Output(StrEnum):
    STDOUT = "stdout"
    STDERR = "stderr"
    WARNING = "warning"
    DISPLAY = "display"
    RESULT = "result"
    PNG = "png"
    ERROR = "error"


@dataclass(frozen=True)
class Step:
    cell: int
    source: str
    seconds: float
    test: bool = False
    when: When = When.IN_TURN


@dataclass(frozen=True)
class Setup:
    """What every run of one lesson shares, and a server can therefore do once."""

    lesson: str
    has_checks: bool = False
    seeds: dict[str, int] = field(default_factory=dict)  # any other check is noted, and not run
    modules: list[str] = field(default_factory=list)
    exam: dict[str, Any] = field(default_factory=dict)  # its settings, if the lesson is one


@dataclass(frozen=True)
class Job:
    setup: Setup
    steps: list[Step]
    files: dict[str, bytes] = field(default_factory=dict)
    forgiving: bool = False  # a cell goes on after a line that fails only because it is graded
    keeps_files: bool = False  # for the next notebook to find
    # By exercise, the failing case. If there are any, a check records an explanation instead.
    failures: dict[str, int] = field(default_factory=dict)
    paper: str = ""  # in an exam, the id that is typed in the notebook


@dataclass(frozen=True)
class Confinement:
    sandbox: bool
    user: int | None = None  # root can run the code as this user id too
    readable: list[str] = field(default_factory=list)  # folders that the instructor has named
    links: dict[str, str] = field(default_factory=dict)  # to those of them inside the course
    landlock: int = field(default_factory=lambda: sandbox.landlock_version())


@dataclass(frozen=True)
class Ran:
    """What one step left behind. All of it is the student's word."""

    outputs: list[tuple[str, str]]  # the kind of Output, and its text
    records: list[tuple[str, str]]  # an exercise's id, and its record or explanation as JSON
    refused: str = ""  # what the sandbox did not allow
    forgiven: bool = False  # a line failed, and the cell went on


@dataclass(frozen=True)
class Stop:
    step: int
    statement: int
    cause: str  # finishes the sentence "This code was stopped because it ..."


@dataclass(frozen=True)
class RunLog:
    steps: list[Ran | None]  # None for a repeat that was not needed
    stops: list[Stop]
    files: dict[str, bytes]
