"""How far predicted pronunciations are from the dictionary's."""

from collections.abc import Sequence
from typing import NamedTuple


class ErrorRates(NamedTuple):
    """Two fractions: edits per listed phoneme, and words with any edit at all."""

    phoneme: float
    word: float

    def __str__(self) -> str:
        return f"phoneme error rate {self.phoneme:.1%}, word error rate {self.word:.1%}"


def edit_distance(first: Sequence[str], second: Sequence[str]) -> int:
    """The fewest insertions, deletions and substitutions that turn one into the other."""
    above = list(range(len(second) + 1))
    for i, token in enumerate(first, start=1):
        row = [i]
        for j, other in enumerate(second):
            row.append(min(above[j] + (token != other), above[j + 1] + 1, row[j] + 1))
        above = row
    return above[-1]


def error_rates(
    predicted: Sequence[Sequence[str]], listed: Sequence[Sequence[Sequence[str]]]
) -> ErrorRates:
    """Score each prediction against the closest of its word's listed pronunciations."""
    if not listed:
        raise ValueError("There are no words to score.")
    if len(predicted) != len(listed):
        raise ValueError(f"There are {len(predicted)} predictions for {len(listed)} words.")
    # A tie goes to the shorter pronunciation, which gives the higher rate.
    closest = [
        min((edit_distance(guess, option), len(option)) for option in options)
        for guess, options in zip(predicted, listed, strict=True)
    ]
    return ErrorRates(
        phoneme=sum(edits for edits, _ in closest) / sum(length for _, length in closest),
        word=sum(edits > 0 for edits, _ in closest) / len(closest),
    )
