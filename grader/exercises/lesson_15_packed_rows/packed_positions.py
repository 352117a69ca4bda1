"""Positions that start again in each document."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Mistake, altered
from grader.exercises.lesson_15_packed_rows import common


def positions_one_by_one(lengths: Tensor) -> Tensor:
    return torch.cat([torch.arange(length) for length in lengths.tolist()])


def batched(lengths: Tensor) -> Tensor:
    starts, document = common.starts_of(lengths), common.documents_of(lengths)
    return common.columns_of(lengths) - starts[document]


def written_from(lengths: Tensor, starts: Tensor) -> Tensor:
    positions = 0 * common.columns_of(lengths)
    for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
        positions[start : start + length] = torch.arange(length)
    return positions


STARTS = "starts[document]"

packed_positions = Exercise(
    "packed_positions",
    case=common.only_lengths,
    extremes=True,
    axes={"lengths": "B", "result": "N"},
    reference=positions_one_by_one,
    mistakes=(
        Mistake(
            "positions-run-on",
            "your positions count on through the whole row.",
            "Those are the columns, which a model uses when it is given no positions. What is the "
            "position of a document's first token when it is alone?",
            common.columns_of,
        ),
        Mistake(
            "document-starts-at-one",
            "each document's first token has position 1.",
            "They start again in the right places. But a document alone starts at 0.",
            lambda lengths: positions_one_by_one(lengths) + 1,
        ),
        Mistake(
            "one-position-too-many",
            "each document gets one position more than it has tokens.",
            "Positions count from 0, so a document of 2 tokens ends at position 1. `torch.arange` "
            "leaves its end out, and `torch.range` does not.",
            lambda lengths: positions_one_by_one(lengths + 1),
        ),
        Mistake(
            "positions-from-the-end",
            "your positions are measured from each document's end.",
            "A running total of the lengths gives the ends. Where does each document start?",
            (
                altered(batched, STARTS, "lengths.cumsum(0)[document]"),
                altered(batched, STARTS, "lengths.cumsum(0)[document] + 1"),
                lambda lengths: lengths.repeat_interleave(lengths) - positions_one_by_one(lengths),
                lambda lengths: (
                    lengths.repeat_interleave(lengths) - positions_one_by_one(lengths) - 1
                ),
            ),
        ),
        Mistake(
            "same-number-through-document",
            "all the tokens of a document have the same number.",
            "That tells the documents apart, but not the tokens within one. How far is each token "
            "from its document's start?",
            (
                common.documents_of,
                lambda lengths: common.starts_of(lengths).repeat_interleave(lengths),
            ),
        ),
        Mistake(
            "positions-by-remainder",
            "your positions are the remainders of the columns.",
            "A remainder starts again at multiples of one number, and documents of different "
            "lengths do not start there. What could you subtract instead?",
            (
                altered(batched, f"- {STARTS}", "% lengths[document]"),
                altered(batched, f"- {STARTS}", "% lengths.max()"),
                altered(batched, f"- {STARTS}", "% lengths[0]"),
            ),
        ),
        Mistake(
            "document-number-subtracted",
            "you took each document's number from its columns, not its start.",
            "Document 2 does not start at column 2. What does its number let you look up?",
            altered(batched, STARTS, "document"),
        ),
        common.LENGTHS_NOT_ADDED_UP.by(
            altered(batched, STARTS, "lengths[document]"),
            altered(batched, STARTS, "lengths.roll(1)[document]"),
            altered(batched, STARTS, "common.starts_not_added_up(lengths)[document]"),
            lambda lengths: written_from(lengths, common.starts_not_added_up(lengths)),
        ),
        common.ALL_START_AT_ZERO.by(lambda lengths: written_from(lengths, 0 * lengths)),
        common.DOCUMENTS_OF_ONE_SIZE.by(
            lambda lengths: torch.arange(int(lengths.max())).repeat(len(lengths)),
            lambda lengths: torch.arange(int(lengths.max())).repeat(len(lengths), 1),
        ),
        common.BOUNDARY_ONE_LATE.by(altered(batched, "documents_of", "documents_one_late")),
        common.PIECES_STACKED,
        common.ONE_COUNT_FOR_EACH,
        common.REPEAT_NOT_INTERLEAVE,
    ),
    hints=(
        "In the picture, how far is each position below its column? What do the tokens of one "
        "document have in common?",
        "Work out where each document starts. Repeat each start once for every token of that "
        "document, and take the result from the columns.",
    ),
)
