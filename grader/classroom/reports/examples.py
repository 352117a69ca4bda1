"""A few real answers for each common mistake, with the fault underlined and no names."""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypedDict

from grader.base.files import write_whole
from grader.classroom.records.results import Marking
from grader.classroom.reports.anonymity import Anonymiser, Piece
from grader.classroom.reports.exam_questions import Asked, asked
from grader.classroom.source import Source
from grader.classroom.template import digest_of

FORMAT = 1
MOST_MISTAKES = 8  # of a lesson
SHOWN, MOST_TRIED = 3, 4  # of the answers with one mistake
_MOST_LINES = 30
# A note comes from the student's process, so only these words of it are shown.
_NOTE = re.compile(
    r"the error is raised here|holds? NaN"
    r"|(?:rows? (?:\d\d?|, | and )+ )?depends? on (?:padding|(?:an)?other rows?)"
)


class Quoted(TypedDict):
    """A line of an answer."""

    code: str
    underline: list[int]  # two columns, or none
    note: str  # such as "row 1 depends on padding"


@dataclass(frozen=True)
class Answer:
    student: str  # whose folder has it
    marking: Marking
    test: str  # the key of the cell that checks it
    exercise: str
    code: str


@dataclass(frozen=True)
class Example:
    lines: list[tuple[list[Piece], str]]  # each with its note
    asked: Asked | None = None  # in an exam

    @property
    def is_underlined(self) -> bool:
        return any(piece.is_underlined for line, _ in self.lines for piece in line)

    @property
    def text(self) -> str:
        return "".join("".join(piece.text for line, _ in self.lines for piece in line).split())


# Gives None if the answer cannot be run now, and no lines if the run showed nothing.
Locate = Callable[[Answer], list[Quoted] | None]


class Examples:
    """One lesson's. What a run has found is kept, so the next report runs nothing."""

    def __init__(self, source: Source, anonymiser: Anonymiser, locate: Locate) -> None:
        self.source, self.anonymiser, self.locate = source, anonymiser, locate
        self.path = source.course.records / "examples" / f"{source.lesson}.json"
        self.kept: dict[str, list[Quoted]] = {}
        self.used: dict[str, list[Quoted]] = {}
        with suppress(FileNotFoundError, ValueError, KeyError):
            saved = json.loads(self.path.read_bytes())
            self.kept = saved["found"] if saved["format"] == FORMAT else {}

    def save(self) -> None:
        if self.used != self.kept:
            write_whole(self.path, json.dumps({"format": FORMAT, "found": self.used}))

    def among(self, answers: list[Answer]) -> list[Example]:
        """The commonest ways of writing it, and then the shortest."""
        counts = Counter(answer.code for answer in answers)
        one_each = {answer.code: answer for answer in reversed(answers)}
        tried, found = set[str](), dict[str, Example]()
        for code in sorted(counts, key=lambda code: (-counts[code], len(code), code)):
            as_typed = [Quoted(code=x, underline=[], note="") for x in code.splitlines()]
            plain = self._example(as_typed)
            if plain.text in tried:
                continue
            tried.add(plain.text)
            lines = self._located(answer := one_each[code])
            if 0 < len((example := self._example(lines) if lines else plain).lines) <= _MOST_LINES:
                question = asked(self.source, answer.student, answer.exercise)
                found.setdefault(example.text, replace(example, asked=question))
            if len(tried) == MOST_TRIED or sum(e.is_underlined for e in found.values()) == SHOWN:
                break
        return sorted(found.values(), key=lambda example: not example.is_underlined)[:SHOWN]

    def _located(self, answer: Answer) -> list[Quoted]:
        about = answer.marking["basis"], answer.marking["grader"], answer.test, answer.exercise
        key = digest_of(repr(about).encode())
        lines = self.kept[key] if key in self.kept else self.locate(answer)
        self.used |= {} if lines is None else {key: lines}
        return lines or []

    def _example(self, quoted: list[Quoted]) -> Example:
        code, underlined, notes = "", set[int](), {}
        for line in quoted:
            start, end = line["underline"] or (0, 0)
            underlined.update(range(len(code) + start, len(code) + end))
            code += line["code"] + "\n"
            notes[len(code) - 1] = "; ".join(_NOTE.findall(line["note"])[:2])
        lines, pieces = [], list[Piece]()
        for piece in self.anonymiser.pieces(code, underlined):
            if piece.text != "\n":
                pieces.append(piece)
                continue
            if _says_anything(pieces):
                lines.append((_merged(pieces), notes.get(piece.place, "")))
            pieces = []
        return Example(lines)


def _merged(line: list[Piece]) -> list[Piece]:
    runs = groupby(line, lambda piece: piece.is_underlined)
    return [Piece("".join(piece.text for piece in run), is_under) for is_under, run in runs]


def _says_anything(line: list[Piece]) -> bool:
    return "".join(piece.text for piece in line).strip() not in ("", '"…"')
