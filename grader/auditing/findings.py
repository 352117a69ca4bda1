"""What an audit found, as plain data."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Judgement(StrEnum):
    FINE = "fine"
    LEAK = "leak"
    UNJUDGED = "unjudged"


class TrialOutcome(NamedTuple):
    """One trial, against the run that differs from it in that one respect."""

    name: str
    changed: bool | None  # None if it was not judged
    largest: float = 0.0  # the largest absolute difference
    rows: tuple[int, ...] = ()  # indices into the caller's sequences
    remark: str = ""


class Damage(NamedTuple):
    """Where one output is wrong, laid out like the batch."""

    title: str
    order: tuple[int, ...]
    real: list[list[bool]]  # by row, then by step
    steps: list[list[float]] | None  # the difference at each step, or 0; None without a time axis
    totals: list[float]  # each row's largest difference, or 0


@dataclass
class Findings:
    verdict: Judgement = Judgement.FINE
    outcomes: list[TrialOutcome] = field(default_factory=list)
    culprit: str | None = None
    place: str = ""  # in words, and also when no submodule is to blame
    line: str = ""
    cause: str | None = None
    explanation: str = ""
    fix: str = ""
    damage: Damage | None = None
    effect: str = ""  # how many predictions or tokens change
    only: list[str] = field(default_factory=list)  # the parts that change, if others do not
    reduction: str | None = None
    uncovered: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: Exception | None = None

    @property
    def ok(self) -> bool:
        return self.verdict is Judgement.FINE
