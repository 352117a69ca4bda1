"""What passes between the grader and a student's process: JSON files in one folder."""

import struct
from dataclasses import dataclass, field
from typing import Literal

JOB, POSITION, RESULT, SCRATCH = "job.json", "position", "result.json", "scratch"
# The step that is running, and its top-level statement. Statement 0 is the step being parsed.
POSITION_FORMAT = struct.Struct("ii")
OUTSIDE_ANY_STEP = -1
# Stands in for `grader.check` in a test, so that a notebook's own `grader` plays no part.
OBSERVER = "_mindthepad_observe"


@dataclass(frozen=True)
class Step:
    cell: int
    source: str
    seconds: float
    test: bool = False
    # A check may be run a second time, once the whole notebook has run.
    repeat: Literal["", "always", "after NameError"] = ""


@dataclass(frozen=True)
class Job:
    lesson: str
    steps: list[Step]
    seeds: dict[str, int]
    files: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Confinement:
    sandbox: bool
    user: int | None = None  # root can run the code as this user id too


@dataclass(frozen=True)
class Ran:
    """What one step left behind. All of it is the student's word."""

    outputs: list[tuple[str, str]]  # stdout, stderr, display, result, png or error; and its text
    records: list[tuple[str, str]]  # an exercise's id, and its record as JSON


@dataclass(frozen=True)
class Stop:
    step: int
    statement: int
    cause: str  # finishes the sentence "This code was stopped because it ..."
