"""Keeps each manual mark and comment with the answer that it was given for."""

import re
from collections.abc import Iterator
from pathlib import Path

from grader.base.errors import UserError
from grader.base.notebooks import Cell, Notebook, grading, name_of, read_notebook
from grader.classroom.intake.submission import Submission
from grader.classroom.records.decisions import Decisions, ManualMark
from grader.classroom.records.gradebook import Entered, Score
from grader.classroom.repair.answers import EARLIER, Answers
from grader.classroom.template import Part

# In the metadata of a notebook under autograded/: the submission and the file that it shows.
SHOWS = "mindthepad_shows"


def shown_to_markers(folder: Path, notebook: str) -> Notebook | None:
    try:
        return read_notebook(folder / f"{notebook}.ipynb")
    except UserError:
        return None


def awaits_marker(decisions: Decisions, key: str, score: Score) -> bool:
    """Until the marker gives a new mark, or takes the flag off to keep the automatic one."""
    earlier = decisions.returned.get(key)
    had_mark = earlier is not None and (earlier["score"] is not None or earlier["extra_credit"])
    return bool(had_mark) and score.flagged and not score.is_by_hand


class ManualMarks:
    """Those in one notebook, as a regrade finds them."""

    def __init__(self, part: Part, entered: Entered, decisions: Decisions) -> None:
        self.part, self.entered, self.decisions = part, entered, decisions
        by_hand = (key for key, score in entered.scores.items() if score.is_by_hand)
        keys = {*by_hand, *entered.comments, *decisions.set_aside, *decisions.returned}
        self.cells = {part.key(c): c for c in part.originals.values() if part.key(c) in keys}
        self.changed: dict[str, str] = {}  # the new answer, for each cell whose answer is new

    def note_points(self, before: Notebook | None) -> None:
        """A mark of 3 out of 3 is not a mark of 3 out of 5."""
        for cell in before["cells"] if before else ():
            key = self.part.key(cell)
            score = self.entered.scores.get(key) if grading(cell) else None
            noted = self.decisions.given_out_of.get(key, [None])[0]
            if score and score.manual and score.manual != noted:
                points = float(grading(cell).get("points", score.points))
                if points != score.points:
                    self.decisions.given_out_of[key] = [score.manual, points]

    def withdraw(self, before: Notebook | None, folder: Path, now: Answers) -> None:
        """Takes the marks off answers that have changed. `before` is None if they are not known."""
        old = before and Answers(self.part, before["cells"], Submission.read(folder).extras())
        for key, cell in self.cells.items():
            was, new = old.to(name_of(cell)).text if old else None, now.to(name_of(cell)).text
            if was != new:
                self.changed[key] = new
                self._set_aside(key, was)

    def _set_aside(self, key: str, answer: str | None) -> None:
        decisions, score = self.decisions, self.entered.scores.get(key, Score(0))
        noted, points = decisions.given_out_of.pop(key, [-1, 0])
        mark = ManualMark(
            answer=answer,
            score=score.manual,
            extra_credit=score.extra_credit,
            comment=self.entered.comments.pop(key, ""),
            points=points if noted == score.manual else score.points,
        )
        is_given = score.is_by_hand or bool(mark["comment"])
        others = [m for m in decisions.set_aside.get(key, ()) if m["answer"] != answer]
        decisions.set_aside[key] = [*others, mark] if is_given else others
        if not awaits_marker(decisions, key, score):
            decisions.returned.pop(key, None)
            decisions.returned |= {key: mark} if is_given else {}
        score.flagged |= score.is_by_hand
        score.manual = score.extra_credit = None

    def restore(self) -> None:
        """An answer that has come back gets the mark that it had."""
        for key, answer in self.changed.items():
            for mark in (m for m in self.decisions.set_aside[key] if m["answer"] == answer):
                score = self.entered.scores.get(key, Score(0))
                score.manual, score.extra_credit = mark["score"], mark["extra_credit"]
                score.flagged = False
                self.entered.comments |= {key: mark["comment"]} if mark["comment"] else {}
                self.decisions.returned.pop(key, None)
                if mark["score"] and mark["points"] != score.points:
                    self.decisions.given_out_of[key] = [mark["score"], mark["points"]]

    def with_earlier_answers(self, cells: list[Cell]) -> Iterator[Cell]:
        """For formgrader: under each cell that has gone back to the marker, what it replaced."""
        for number, cell in enumerate(cells):
            yield cell
            key = self.part.key(cell)
            earlier = self.decisions.returned.get(key) if grading(cell) else None
            is_back = any(
                mark["answer"] == self.changed.get(key, False)
                for mark in self.decisions.set_aside.get(key, ())
            )
            if earlier and not is_back and self._is_unseen(key, earlier):
                source = _described(earlier)
                yield {"id": f"{EARLIER}{number}", "cell_type": "markdown"} | {
                    "metadata": {},
                    "source": source,
                }

    def _is_unseen(self, key: str, earlier: ManualMark) -> bool:
        if earlier["score"] is None and not earlier["extra_credit"]:
            return key not in self.entered.comments
        return awaits_marker(self.decisions, key, self.entered.scores[key])


def _described(mark: ManualMark) -> str:
    def fenced(text: str) -> str:
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
        return f"{fence}text\n{text}\n{fence}"

    given = [f"{mark['score']:g} of {mark['points']:g}"] if mark["score"] is not None else []
    given += [f"{mark['extra_credit']:g} in extra credit"] if mark["extra_credit"] else []
    given += ["a comment"] if mark["comment"] else []
    heading = f"**The answer above has changed since a marker gave it {' and '.join(given)}.**"
    if mark["answer"] is None:
        answer = ["The earlier answer is no longer on file."]
    else:
        answer = ["The earlier answer:", fenced(mark["answer"] or "(nothing)")]
    comment = ["The earlier comment:", fenced(mark["comment"])] if mark["comment"] else []
    return "\n\n".join([heading, *answer, *comment])
