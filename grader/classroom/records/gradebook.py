"""Reads and writes one lesson in nbgrader's gradebook, through its own tables."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from nbgrader import api
from nbgrader.preprocessors import AssignLatePenalties
from sqlalchemy import bindparam, insert, select, update
from traitlets.config import Config

from grader.classroom.lms.people import Person
from grader.classroom.records.clock import Zone
from grader.classroom.validation import bad_setting

_HANDED, _NOTEBOOK, _GRADE, _COMMENT, _STUDENT = (
    model.__table__
    for model in (
        api.SubmittedAssignment,
        api.SubmittedNotebook,
        api.Grade,
        api.Comment,
        api.Student,
    )
)


@dataclass
class Score:
    points: float
    automatic: float | None = None
    manual: float | None = None
    extra_credit: float | None = None
    flagged: bool = False  # formgrader's "needs manual grade"

    @property
    def value(self) -> float | None:
        """None awaits a person."""
        given = self.automatic if self.manual is None else self.manual
        return None if given is None else given + (self.extra_credit or 0)

    @property
    def is_by_hand(self) -> bool:
        return self.manual is not None or bool(self.extra_credit)


@dataclass
class Entered:
    """One student's rows for one lesson. A cell's key is NOTEBOOK/GRADE_ID."""

    scores: dict[str, Score] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    penalties: dict[str, float] = field(default_factory=dict)  # by notebook
    timestamp: datetime | None = None
    clock: Zone | None = None  # the one that their times were read from, if not UTC
    due: datetime | None = None  # with their extension
    extension: timedelta | None = None
    row: str = ""
    notebook_rows: dict[str, str] = field(default_factory=dict)

    def raw_in(self, notebook: str) -> float:
        scores = self.scores.items()
        return sum(score.value or 0 for key, score in scores if key.startswith(f"{notebook}/"))

    @property
    def raw(self) -> float:
        return sum(score.value or 0 for score in self.scores.values())

    @property
    def penalty(self) -> float:
        return sum(self.penalties.values())

    @property
    def total(self) -> float:
        return max(0, self.raw - self.penalty)

    def seconds_late(self, time: datetime | None) -> float:
        if not (time and self.due):
            return 0
        return max(
            0, ((self.clock.to_utc(time) if self.clock else time) - self.due).total_seconds()
        )


def people_in(book: api.Gradebook) -> dict[str, Person]:
    columns = _STUDENT.c["id", "first_name", "last_name", "email", "lms_user_id"]
    return {
        who: Person(who, _name(who, first, last), email or "", lms_id or "")
        for who, first, last, email, lms_id in book.db.execute(select(columns))
    }


def _name(student: str, first: str | None, last: str | None) -> str:
    """Where none is known the gradebook has the id, since formgrader would show "None, None"."""
    return "" if (first, last) == ("", student) else f"{first or ''} {last or ''}".strip()


class LessonBook:
    """A change is kept only by `commit`, so a kill leaves no half of a submission."""

    def __init__(self, book: api.Gradebook, lesson: str, config: Config) -> None:
        self.db = book.db()
        self.db.expire_all()
        assignment = self.db.scalar(select(api.Assignment).filter_by(name=lesson))
        notebooks = assignment.notebooks if assignment else []
        self._book, self._lesson, self._assignment = book, lesson, assignment and assignment.id
        self.due: datetime | None = assignment and assignment.duedate
        self._notebooks = {notebook.id: notebook.name for notebook in notebooks}
        self._graded: dict[str, tuple[str, float]] = {}
        self._commented: dict[str, str] = {}
        for notebook in notebooks:
            for cell in (*notebook.grade_cells, *notebook.task_cells):
                self._graded[cell.id] = f"{notebook.name}/{cell.name}", cell.max_score
            for cell in (*notebook.solution_cells, *notebook.task_cells):
                self._commented[cell.id] = f"{notebook.name}/{cell.name}"
        self.points: float = sum(points for _, points in self._graded.values())
        self._lateness = AssignLatePenalties(config=config, log=logging.Logger("", logging.ERROR))
        with _blaming_the_plugin():
            self._lateness.init_plugin()

    def takes_comment(self, key: str) -> bool:
        return key in self._commented.values()

    def commit(self) -> None:
        self.db.commit()

    def set_due(self, due: datetime | None) -> None:
        self._book.update_or_create_assignment(self._lesson, duedate=due)
        self.due = due

    def set_extension(self, entered: Entered, extension: timedelta | None) -> None:
        if extension != entered.extension:
            theirs = update(_HANDED).where(_HANDED.c.id == entered.row)
            self.db.execute(theirs, {"extension": extension})
            self.commit()
            self._note_extension(entered, extension)

    def _note_extension(self, entered: Entered, extension: timedelta | None) -> None:
        entered.extension = extension
        entered.due = self.due + extension if self.due and extension else self.due

    def read(self, student: str | None = None) -> dict[str, Entered]:
        """By student, in three queries however large the class."""
        found: dict[str, Entered] = defaultdict(Entered)
        by_row: dict[str, Entered] = {}
        query = (
            select(_HANDED, _NOTEBOOK.c["id", "notebook_id", "late_submission_penalty"])
            .join_from(_HANDED, _NOTEBOOK)
            .where(_HANDED.c.assignment_id == self._assignment)
            .where(_NOTEBOOK.c.notebook_id.in_(self._notebooks))
        )
        one = student is not None
        for row in self.db.execute(query.where(_HANDED.c.student_id == student) if one else query):
            *_, notebook_row, notebook, penalty = row
            entered = by_row[notebook_row] = found[row.student_id]
            entered.row, entered.timestamp = row[0], row.timestamp
            self._note_extension(entered, row.extension)
            entered.notebook_rows[self._notebooks[notebook]] = notebook_row
            entered.penalties[self._notebooks[notebook]] = penalty or 0

        def rows(table: Any, cells: dict[str, Any], *columns: str) -> Any:
            query = select(table.c["notebook_id", "cell_id", *columns])
            query = query.where(table.c.cell_id.in_(cells))
            chosen = self.db.execute(query.where(table.c.notebook_id.in_(by_row)) if one else query)
            return ((by_row[at], cells[cell], rest) for at, cell, *rest in chosen if at in by_row)

        if by_row:
            columns = "auto_score", "manual_score", "extra_credit", "needs_manual_grade"
            for entered, (key, points), values in rows(_GRADE, self._graded, *columns):
                entered.scores[key] = Score(points, *values)
            for entered, key, (comment,) in rows(_COMMENT, self._commented, "manual_comment"):
                entered.comments |= {key: comment} if comment else {}
        return dict(found)

    def open(self, student: str) -> Entered:
        """Makes the rows of a student who has none for this lesson."""
        if not self.db.scalar(select(_STUDENT.c.id).where(_STUDENT.c.id == student)):
            self.db.execute(
                insert(_STUDENT), {"id": student, "first_name": "", "last_name": student}
            )
        entered = Entered(due=self.due, row=api.new_uuid())
        handed = {"id": entered.row, "assignment_id": self._assignment, "student_id": student}
        self.db.execute(insert(_HANDED), handed)
        for notebook, name in self._notebooks.items():
            row = entered.notebook_rows[name] = api.new_uuid()
            made = {"id": row, "assignment_id": entered.row, "notebook_id": notebook}
            self.db.execute(insert(_NOTEBOOK), made)
        entered.scores = {key: Score(points) for key, points in self._graded.values()}
        graded = {cell: key for cell, (key, _) in self._graded.items()}
        for table, cells in ((_GRADE, graded), (_COMMENT, self._commented)):
            rows = [{"cell_id": c, "notebook_id": _row(entered, key)} for c, key in cells.items()]
            if rows:
                self.db.execute(insert(table), rows)
        return entered

    def write_automatic(self, entered: Entered, unanswered: set[str]) -> None:
        when = update(_HANDED).where(_HANDED.c.id == entered.row)
        self.db.execute(when, {"timestamp": entered.timestamp})
        scores = {
            key: {"auto_score": score.automatic, "needs_manual_grade": score.flagged}
            for key, score in entered.scores.items()
        }
        remarks = {
            key: {"auto_comment": "No response." if key in unanswered else None}
            for key in self._commented.values()
        }
        self._write(entered, scores, remarks)

    def write_manual(self, entered: Entered, keys: list[str]) -> None:
        scores = {
            key: {
                "manual_score": score.manual,
                "extra_credit": score.extra_credit,
                "needs_manual_grade": score.flagged,
            }
            for key in keys
            if (score := entered.scores.get(key))
        }
        self._write(entered, scores, {k: {"manual_comment": entered.comments.get(k)} for k in keys})

    def _write(self, entered: Entered, scores: dict[str, Any], comments: dict[str, Any]) -> None:
        graded = {cell: key for cell, (key, _) in self._graded.items()}
        for table, cells, values in (
            (_GRADE, graded, scores),
            (_COMMENT, self._commented, comments),
        ):
            rows = [
                {"cell": cell, "notebook": _row(entered, key), **values[key]}
                for cell, key in cells.items()
                if key in values
            ]
            if rows:
                same_cell = update(table).where(table.c.cell_id == bindparam("cell"))
                self.db.execute(same_cell.where(table.c.notebook_id == bindparam("notebook")), rows)

    def penalty_for(self, student: str, score: float, seconds_late: float) -> float:
        plugin = self._lateness.plugin_inst
        with _blaming_the_plugin():
            penalty = seconds_late and plugin.late_submission_penalty(student, score, seconds_late)
            if math.isnan(penalty or 0):
                raise ValueError("the penalty is NaN")
        return min(max(penalty or 0, 0), score)

    def update_penalties(self, student: str, entered: Entered) -> None:
        """Due dates, extensions and manual marks change without anything being run again."""
        late = entered.seconds_late(entered.timestamp)
        for notebook, row in entered.notebook_rows.items():
            penalty = self.penalty_for(student, entered.raw_in(notebook), late)
            if penalty != entered.penalties.get(notebook, 0):
                entered.penalties[notebook] = penalty
                changed = update(_NOTEBOOK).where(_NOTEBOOK.c.id == row)
                self.db.execute(changed, {"late_submission_penalty": penalty or None})
                self.commit()


@contextmanager
def _blaming_the_plugin() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = f"the plugin failed with {error!r}."
        raise bad_setting("c.AssignLatePenalties.plugin_class", cause) from None


def _row(entered: Entered, key: str) -> str:
    return entered.notebook_rows[key.partition("/")[0]]
