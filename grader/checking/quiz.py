"""Quiz questions: multiple choice, fill in the blank, and matching."""

import random
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from string import ascii_lowercase
from textwrap import shorten
from typing import Any

import torch
from torch import nn

from grader.checking.verdict import Status, Verdict


class Unreadable(ValueError):
    """An answer that is not in the form that its question asks for."""


class NoSuchName(ValueError):
    """A dotted name that is not in the module that it starts with."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Quiz(ABC):
    id: str
    question: str  # Markdown
    hints: tuple[str, ...] = ()

    @abstractmethod
    def statement(self) -> str:
        """The question as Markdown."""

    @abstractmethod
    def empty_answer(self) -> str:
        """The code that a student fills in."""

    @abstractmethod
    def right_answer(self) -> str:
        """The same code, filled in."""

    @abstractmethod
    def mark(self, given: Any) -> tuple[bool, str, str]:
        """Whether it is right, what to say, and why. Raises Unreadable."""

    def judge(self, given: Any, *, hold_back: bool = False) -> Verdict:
        entries = given.values() if isinstance(given, dict) else [given]
        if all(entry is None or not str(entry).strip() for entry in entries):
            why = "Type your answer between the quotes above, run that cell, then run this one."
            return Verdict(self.id, Status.NOT_ATTEMPTED, "not attempted yet.", why)
        try:
            right, what, why = self.mark(given)
        except Unreadable as problem:
            return Verdict(self.id, Status.WRONG, "this answer cannot be read.", str(problem))
        if hold_back:
            return Verdict(self.id, Status.HELD_BACK, "answered. Your feedback will mark it.")
        status = Status.PASSED if right else Status.WRONG
        return Verdict(self.id, status, what, why, has_hints=bool(self.hints))


def _letter_index(given: Any, count: int) -> int:
    letters = ascii_lowercase[:count]
    letter = given.strip(" \t\n().:*'\"").lower() if isinstance(given, str) else ""
    if len(letter) != 1 or letter not in letters:
        raise Unreadable(f'Give one letter from "a" to "{letters[-1]}", in quotes.')
    return letters.index(letter)


def _lettered(texts: list[str]) -> str:
    return "\n".join(f"- **{ascii_lowercase[i]})** {text}" for i, text in enumerate(texts))


@dataclass(frozen=True)
class Option:
    text: str
    why: str
    right: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Choice(Quiz):
    options: tuple[Option, ...]

    def statement(self) -> str:
        return f"{self.question}\n\n{_lettered([option.text for option in self.options])}"

    def empty_answer(self) -> str:
        return f'{self.id} = ""  # one letter, between the quotes'

    def right_answer(self) -> str:
        (index,) = (i for i, option in enumerate(self.options) if option.right)
        return f'{self.id} = "{ascii_lowercase[index]}"'

    def mark(self, given: Any) -> tuple[bool, str, str]:
        index = _letter_index(given, len(self.options))
        chosen, letter = self.options[index], ascii_lowercase[index]
        if not chosen.right:
            return False, f"it is not {letter}.", chosen.why
        others = (
            f"Not {ascii_lowercase[i]}: {option.why}"
            for i, option in enumerate(self.options)
            if not option.right
        )
        return True, f"{letter} is right.", "\n".join([chosen.why, "", *others])


# How the lessons and PyTorch's own manual write these modules.
_MODULES = {"torch": torch, "nn": nn, "F": nn.functional, "utils": nn.utils, "rnn": nn.utils.rnn}


def _last_name(dotted: str) -> str:
    """`torch.nn.utils.rnn.pad_sequence` is `pad_sequence`. `F.pad_sequence` is nothing."""
    first, *rest = dotted.split(".")
    if first in _MODULES:
        try:
            reduce(getattr, rest, _MODULES[first])
        except AttributeError:
            raise NoSuchName(f"PyTorch has no `{dotted}`.") from None
    return rest[-1] if rest else first


def _normal(given: Any, unit: str = "") -> Fraction | str:
    """One form for the many ways of typing a name, a number or a shape."""
    text = re.sub(r"\s+", " ", str(given)).strip(" `'\"").removesuffix(".").removesuffix("()")
    if re.fullmatch(r"\.?[A-Za-z_][\w.]*", text):
        return _last_name(text).casefold()
    text = re.sub(rf"(?<=[\d%]) ?({unit})$", "", text.casefold())
    text = re.sub(r"^(?:torch\.)?(?:size|tensor)\((.*)\)$", r"\1", text)
    if number := re.fullmatch(r"([-+]?[\d.]{1,20}(?: ?/ ?\d{1,20})?) ?(%?)", text):
        with suppress(ValueError, ZeroDivisionError):
            return Fraction(number[1].replace(" ", "")) / (100 if number[2] else 1)
    listed = re.sub(r"(?<=\d) ?[x× ] ?(?=\d)", ",", text.strip("()[] "))
    return listed.replace(" ", "").rstrip(",").replace("(", "[").replace(")", "]")


def _as_read(normal: Fraction | str) -> str:
    if isinstance(normal, Fraction):
        return f"the number {float(normal):g}"
    if re.fullmatch(r"-?\d+(,-?\d+)+", normal):
        return f"the {normal.count(',') + 1} numbers {normal.replace(',', ', ')}"
    return f"`{shorten(normal.replace('`', ''), 60, placeholder='...')}`"


@dataclass(frozen=True, eq=False, kw_only=True)
class Blank(Quiz):
    accepted: tuple[str, ...]
    why: str
    wrong: Mapping[str, str] = field(default_factory=dict)  # a likely answer, and why not
    unit: str = ""  # a regular expression for the words that may follow a number
    method: str = ""  # how to work it out, for an answer that `wrong` does not foresee

    def statement(self) -> str:
        return self.question

    def empty_answer(self) -> str:
        return f'{self.id} = ""  # what goes in the blank, between the quotes'

    def right_answer(self) -> str:
        return f'{self.id} = "{self.accepted[0]}"'

    def mark(self, given: Any) -> tuple[bool, str, str]:
        try:
            typed = _normal(given, self.unit)
        except NoSuchName as problem:
            return False, "that does not fill the blank.", str(problem)
        if typed in (_normal(answer, self.unit) for answer in self.accepted):
            return True, f"`{self.accepted[0]}` is right.", self.why
        reasons = {_normal(answer, self.unit): why for answer, why in self.wrong.items()}
        what = f"your answer was read as {_as_read(typed)}, which does not fill the blank."
        return False, what, reasons.get(typed, self.method)


@dataclass(frozen=True)
class Pair:
    term: str
    meaning: str
    why: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Matching(Quiz):
    pairs: tuple[Pair, ...]

    def __post_init__(self) -> None:
        for side in ("term", "meaning"):
            if not 2 <= len({getattr(pair, side) for pair in self.pairs}) == len(self.pairs) <= 26:
                raise ValueError(f"{self.id} needs 2 to 26 pairs, each with a {side} of its own.")

    @property
    def lettered(self) -> list[Pair]:
        """The pairs in the order of their letters. Saved answers rely on it never changing."""
        rng = random.Random(self.id)  # random() alone is the same in every Python version
        while True:
            order = sorted(self.pairs, key=lambda _: rng.random())
            if order != list(self.pairs):
                return order

    def statement(self) -> str:
        return f"{self.question}\n\n{_lettered([pair.meaning for pair in self.lettered])}"

    def _code(self, letters: list[str]) -> str:
        lines = (f'    "{p.term}": "{x}",\n' for p, x in zip(self.pairs, letters, strict=True))
        return f"{self.id} = {{\n{''.join(lines)}}}"

    def empty_answer(self) -> str:
        return "# One letter for each, between the quotes\n" + self._code([""] * len(self.pairs))

    def right_answer(self) -> str:
        return self._code([ascii_lowercase[self.lettered.index(pair)] for pair in self.pairs])

    def mark(self, given: Any) -> tuple[bool, str, str]:
        wrong = []
        for pair in self.pairs:
            try:
                letter = given.get(repr(pair.term)) if isinstance(given, dict) else None
                chosen = self.lettered[_letter_index(letter, len(self.pairs))]
            except Unreadable as problem:
                raise Unreadable(f'Look at the entry for "{pair.term}". {problem}') from None
            if chosen != pair:
                wrong.append(f'`{pair.term}` is not "{chosen.meaning}" Think of this: {pair.why}')
        if wrong:
            count = f"{len(self.pairs) - len(wrong)} of {len(self.pairs)} match."
            return False, count, "\n".join(wrong)
        return True, "all match.", "\n".join(f"`{p.term}`: {p.why}" for p in self.pairs)
