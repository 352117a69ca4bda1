"""Stores a marked submission: in the gradebook, under autograded/, and in our own records."""

import copy
import json
import shutil
from datetime import datetime

from grader.base.files import write_whole
from grader.classroom.folder import Course
from grader.classroom.intake.submission import EXCHANGE_FILES, Submission
from grader.classroom.marking.marker import Marked
from grader.classroom.records.decisions import Decisions, save_decisions
from grader.classroom.records.gradebook import Entered, LessonBook
from grader.classroom.records.manual_marks import (
    SHOWS,
    ManualMarks,
    awaits_marker,
    shown_to_markers,
)
from grader.classroom.records.results import key_of, load_marking
from grader.classroom.repair.answers import Answers
from grader.classroom.template import Template


class Recording:
    """In an order such that a kill at any point loses nothing that a person has entered."""

    def __init__(
        self, course: Course, template: Template, book: LessonBook, student: str, sent: Submission
    ) -> None:
        self.course, self.template, self.book = course, template, book
        self.student, self.sent = student, sent
        self.folder = course.autograded(student, template.lesson)

    def store(self, marked: Marked, time: datetime | None, decisions: Decisions) -> Entered:
        course, book, student, lesson = self.course, self.book, self.student, self.template.lesson
        # Read now, since a marker may have been at work while the notebook ran.
        entered = book.read(student).get(student) or book.open(student)
        saved = copy.deepcopy(decisions)
        if entered.timestamp and time and entered.timestamp < time:
            decisions.first_time = min(filter(None, (decisions.first_time, str(entered.timestamp))))
        manual = [ManualMarks(part, entered, decisions) for part in self.template.parts]
        for marks in manual:
            if marks.cells:
                self._withdraw(marks, marked)
        if decisions != saved:
            save_decisions(course.records, lesson, student, decisions)
        if changed := [key for marks in manual for key in marks.changed]:
            book.write_manual(entered, changed)
            book.commit()

        self._write_autograded(marked, manual)
        for marks in manual:
            marks.restore()
        for mark in marked.marks:
            key = key_of(mark)
            score = entered.scores[key]
            overruled = score.manual is not None and score.automatic not in (None, mark["score"])
            score.automatic = mark["score"]
            unmarked = score.value is None and score.points > 0
            score.flagged = unmarked or overruled or awaits_marker(decisions, key, score)
        entered.timestamp = time
        book.write_automatic(entered, marked.unanswered)
        book.write_manual(entered, changed)
        book.commit()
        if changed:
            save_decisions(course.records, lesson, student, decisions)
        return entered

    def _origin(self, marked: Marked, notebook: str) -> list[str]:
        return [self.sent.fingerprint, marked.files.get(notebook, "")]

    def _withdraw(self, marks: ManualMarks, marked: Marked) -> None:
        name = marks.part.name
        before = shown_to_markers(self.folder, name)
        marks.note_points(before)
        if before and SHOWS in before["metadata"]:
            if before["metadata"][SHOWS] == self._origin(marked, name):
                return
        elif earlier := load_marking(self.course.records, self.template.lesson, self.student):
            if earlier["has_mark"] and earlier["basis"]["submission"] == self.sent.fingerprint:
                return
            if earlier["basis"]["lesson"] and earlier["has_mark"]:
                before = None  # nbgrader has replaced the notebook that we showed
        files = self.template.beside(self.sent.extras())
        marks.withdraw(before, self.folder, Answers(marks.part, marked.cells[name], files))

    def _write_autograded(self, marked: Marked, manual: list[ManualMarks]) -> None:
        files: dict[str, str | bytes] = {**self.template.beside(self.sent.extras())}
        files |= {name: self.sent.files[name] for name in self.sent.files.keys() & EXCHANGE_FILES}
        for marks in manual:
            part = marks.part
            notebook = {
                "cells": list(marks.with_earlier_answers(marked.cells[part.name])),
                "metadata": {**part.starter["metadata"], SHOWS: self._origin(marked, part.name)},
                "nbformat": 4,
                "nbformat_minor": 5,
            }
            files[f"{part.name}.ipynb"] = json.dumps(notebook)  # indenting would cost 10 ms
        for old in list(self.folder.iterdir()) if self.folder.is_dir() else ():
            if old.is_dir() and not old.is_symlink():
                shutil.rmtree(old)
            elif old.name not in files:
                old.unlink()
        for name, content in files.items():
            write_whole(self.folder / name, content)
