"""What marking found that the gradebook has no place for. Kept as JSON under .mindthepad/."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypedDict

from grader.base.files import write_whole
from grader.classroom.records.holds import Hold, HoldKind

FORMAT = 2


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
    is_code: bool
    source: str
    output: str
    error: str  # the line that names it
    images: list[str]  # PNG, in base64


class CellMark(TypedDict):
    notebook: str
    name: str  # its grade id
    title: str
    section: str
    question: str  # in Markdown, for a quiz or a written answer
    points: float
    score: float | None  # None until a person gives it
    is_manual: bool
    hidden: bool
    findings: list[Finding]
    work: list[Work]  # empty if the notebook was not handed in


class Basis(TypedDict):
    """Fingerprints of everything that a mark depends on."""

    submission: str
    lesson: str  # empty if the mark was not made by this format's `grade`
    decisions: str


class Marking(TypedDict):
    format: int
    basis: Basis
    grader: str  # a newer one runs the submission again, and till then the mark stands
    has_mark: bool
    holds: list[dict[str, Any]]
    notes: list[str]
    marks: list[CellMark]


def new_marking(
    basis: Basis, grader: str, holds: list[Hold], notes: list[str], marks: list[CellMark] | None
) -> Marking:
    return Marking(
        format=FORMAT,
        basis=basis,
        grader=grader,
        has_mark=marks is not None,
        holds=[asdict(hold) for hold in holds],
        notes=notes,
        marks=marks or [],
    )


def holds_of(marking: Marking) -> list[Hold]:
    return [Hold(**{**hold, "kind": HoldKind(hold["kind"])}) for hold in marking["holds"]]


def key_of(mark: CellMark) -> str:
    return f"{mark['notebook']}/{mark['name']}"


def marking_path(records: Path, lesson: str, student: str) -> Path:
    return records / "results" / lesson / f"{student}.json"


def load_marking(records: Path, lesson: str, student: str) -> Marking | None:
    """None means that the submission must be marked again, which makes a new one."""
    try:
        saved = json.loads(marking_path(records, lesson, student).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    if saved.get("format") == 1:
        return _from_format_1(saved, lesson)
    return saved if saved.get("format") == FORMAT else None


def save_marking(records: Path, lesson: str, student: str, marking: Marking) -> None:
    write_whole(marking_path(records, lesson, student), json.dumps(marking))


def _from_format_1(saved: dict[str, Any], lesson: str) -> Marking | None:
    def upgraded(work: dict[str, Any]) -> dict[str, Any]:
        error = re.search(r"^(\w+Error|Stopped)\b.*", work["output"], re.MULTILINE)
        return {**work, "is_code": True, "error": error[0] if error else ""}

    if saved["problem"]:
        return None
    marks: list[Any] = [
        {
            **mark,
            "notebook": lesson,
            "title": mark["findings"][0]["exercise"] if mark["findings"] else mark["name"],
            "question": "",
            "is_manual": mark["score"] is None or "Double-click here" in mark["work"][-1]["source"],
            "work": [upgraded(work) for work in mark["work"]],
        }
        for mark in saved["marks"]
    ]
    basis = Basis(submission=saved["of_submission"], lesson="", decisions="")
    return new_marking(basis, "", [], saved["notes"], marks)
