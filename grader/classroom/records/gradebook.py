"""Reads and writes nbgrader's gradebook, through its own tables."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from nbformat import from_dict
from nbgrader import api
from nbgrader.preprocessors import AssignLatePenalties
from nbgrader.utils import compute_checksum
from sqlalchemy import select
from traitlets.config import Config

from grader.classroom.records.results import CellMark
from grader.classroom.repair.matching import is_answer, name_of
from grader.notebooks import Notebook, grading


@dataclass
class Standing:
    """One student's marks for one lesson, as the gradebook has them now."""

    scores: dict[str, float | None] = field(default_factory=dict)  # None awaits a person
    points: dict[str, float] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    penalty: float = 0
    timestamp: datetime | None = None
    seconds_late: float = 0

    @property
    def raw(self) -> float:
        return sum(score or 0 for score in self.scores.values())

    @property
    def total(self) -> float:
        return max(0, self.raw - self.penalty)

    @property
    def awaiting(self) -> list[str]:
        return [name for name, score in self.scores.items() if score is None and self.points[name]]


def standings(book: api.Gradebook, lesson: str) -> dict[str, Standing]:
    """By student, in three queries however large the class."""
    handed, notebook = api.SubmittedAssignment, api.SubmittedNotebook
    assignment = book.db.scalar(select(api.Assignment).filter_by(name=lesson))
    if assignment is None:
        return {}
    cells = {c.id: c for n in assignment.notebooks for c in (*n.grade_cells, *n.task_cells)}
    named = {c.id: c.name for n in assignment.notebooks for c in (*n.solution_cells, *n.task_cells)}
    graded = {key: (cell.name, cell.max_score) for key, cell in cells.items()}
    chosen = (
        select(handed.student_id)
        .join(handed.notebooks)
        .where(handed.assignment_id == assignment.id)
    )

    found: dict[str, Standing] = defaultdict(Standing)
    times = chosen.add_columns(handed.timestamp, handed.extension, notebook.late_submission_penalty)
    for who, timestamp, extension, penalty in book.db.execute(times):
        found[who].timestamp, found[who].penalty = timestamp, penalty or 0
        if timestamp and assignment.duedate:
            due = assignment.duedate + extension if extension else assignment.duedate
            found[who].seconds_late = max(0, (timestamp - due).total_seconds())
    grade = api.Grade
    grades = chosen.join(notebook.grades).add_columns(
        grade.cell_id, grade.score, grade.auto_score, grade.manual_score
    )
    for who, cell, score, automatic, manual in book.db.execute(grades):
        name, points = graded[cell]
        found[who].points[name] = points
        found[who].scores[name] = None if automatic is None and manual is None else score
    comments = chosen.join(notebook.comments).add_columns(
        api.Comment.cell_id, api.Comment.manual_comment
    )
    for who, cell, comment in book.db.execute(comments.where(api.Comment.manual_comment != "")):
        found[who].comments[named[cell]] = comment
    return dict(found)


class Recorder:
    """Writes one lesson's marks. Each submission is one transaction, so a kill leaves no half."""

    def __init__(self, book: api.Gradebook, lesson: str, config: Config) -> None:
        self.lesson, self.db = lesson, book.db()
        self.db.expire_on_commit = False
        self.notebook = book.find_notebook(lesson, lesson)
        tasks = self.notebook.task_cells
        self.graded = {cell.name: cell.id for cell in (*self.notebook.grade_cells, *tasks)}
        self.commented = {cell.name: cell.id for cell in (*self.notebook.solution_cells, *tasks)}
        self.lateness = AssignLatePenalties(
            config=config, log=logging.Logger("quiet", logging.ERROR)
        )
        self.lateness.init_plugin()

    def record(
        self, student: str, timestamp: datetime | None, notebook: Notebook, marks: list[CellMark]
    ) -> Standing:
        """Manual marks, extra credit, comments, flags and extensions stay as they are."""
        handed, submitted = self._rows(student)
        handed.timestamp = timestamp
        grades = {grade.cell_id: grade for grade in submitted.grades}
        standing = Standing(timestamp=timestamp)
        for mark in marks:
            grade = grades[self.graded[mark["name"]]]
            grade.auto_score = mark["score"]
            given = mark["score"] if grade.manual_score is None else grade.manual_score
            # As in nbgrader, a person's mark is kept, and flagged for a second look.
            unmarked = given is None and mark["points"] > 0
            grade.needs_manual_grade = unmarked or grade.manual_score is not None
            standing.points[mark["name"]] = mark["points"]
            score = None if given is None else given + (grade.extra_credit or 0)
            standing.scores[mark["name"]] = score
        comments = {comment.cell_id: comment for comment in submitted.comments}
        for cell in notebook["cells"]:
            if grading(cell) and (comment := comments.get(self.commented.get(name_of(cell)))):
                checksum = compute_checksum(from_dict(cell)) if is_answer(cell) else ""
                untouched = checksum == grading(cell).get("checksum")
                comment.auto_comment = "No response." if untouched else None
                if comment.manual_comment:
                    standing.comments[name_of(cell)] = comment.manual_comment
        self.db.flush()
        standing.seconds_late = handed.total_seconds_late
        submitted.late_submission_penalty = self._penalty(student, standing)
        standing.penalty = submitted.late_submission_penalty or 0
        self.db.commit()
        return standing

    def update_penalty(self, student: str, standing: Standing) -> None:
        """After a due date, an extension or a manual mark has changed."""
        penalty = self._penalty(student, standing)
        if (penalty or 0) != standing.penalty:
            self._rows(student)[1].late_submission_penalty = penalty
            standing.penalty = penalty or 0
            self.db.commit()

    def _penalty(self, student: str, standing: Standing) -> float | None:
        if not standing.seconds_late:
            return None
        plugin = self.lateness.plugin_inst
        penalty = plugin.late_submission_penalty(student, standing.raw, standing.seconds_late)
        return None if penalty is None else min(max(penalty, 0), standing.raw)

    def _rows(self, student: str) -> tuple[api.SubmittedAssignment, api.SubmittedNotebook]:
        keys = {"assignment_id": self.notebook.assignment_id, "student_id": student}
        if handed := self.db.scalar(select(api.SubmittedAssignment).filter_by(**keys)):
            return handed, handed.notebooks[0]
        if self.db.get(api.Student, student) is None:
            self.db.add(api.Student(id=student))
        submitted = api.SubmittedNotebook(
            notebook_id=self.notebook.id,
            grades=[api.Grade(cell_id=cell) for cell in self.graded.values()],
            comments=[api.Comment(cell_id=cell) for cell in self.commented.values()],
        )
        handed = api.SubmittedAssignment(notebooks=[submitted], **keys)
        self.db.add(handed)
        return handed, submitted
