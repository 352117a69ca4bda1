"""What marking found that the gradebook has no place for. Kept as JSON under .mindthepad/."""

import json
from pathlib import Path
from typing import TypedDict

from grader.files import write_whole

FORMAT = 1


class Finding(TypedDict):
    """A check's verdict."""

    exercise: str
    status: str
    mistake: str | None
    what: str
    text: str
    html: str
    course_answer: str | None  # shown for code that has passed


class Work(TypedDict):
    """A cell as the student sees it in their feedback."""

    name: str
    source: str
    output: str
    images: list[str]  # PNG, in base64


class CellMark(TypedDict):
    name: str
    section: str
    points: float
    score: float | None  # None until a person gives it
    hidden: bool
    findings: list[Finding]
    work: list[Work]


class Marking(TypedDict):
    format: int
    of_submission: str  # fingerprints of everything that the marks depend on
    of_lesson: str
    problem: str  # why there is no mark, if there is none
    notes: list[str]
    marks: list[CellMark]
    feedback_of: str  # a fingerprint of the gradebook's part of the feedback page


def new_result(
    of_submission: str, of_lesson: str, notes: list[str], marks: list[CellMark]
) -> Marking:
    return Marking(
        format=FORMAT,
        of_submission=of_submission,
        of_lesson=of_lesson,
        problem="",
        notes=notes,
        marks=marks,
        feedback_of="",
    )


def no_mark(problem: str) -> Marking:
    return {**new_result("", "", [], []), "problem": problem}


def _path(records: Path, lesson: str, student: str) -> Path:
    return records / "results" / lesson / f"{student}.json"


def load_result(records: Path, lesson: str, student: str) -> Marking | None:
    """None means that the submission must be marked again, which makes a new one."""
    try:
        result: Marking = json.loads(_path(records, lesson, student).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return result if result.get("format") == FORMAT else None


def save_result(records: Path, lesson: str, student: str, result: Marking) -> None:
    write_whole(_path(records, lesson, student), json.dumps(result))
