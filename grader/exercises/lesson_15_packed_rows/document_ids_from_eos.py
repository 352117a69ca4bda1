"""Numbering the documents of packed rows by their end tokens."""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered

LESSONS_EOS_IDS = (2, 8)  # the decoder's, and that of the worked example


def rows_with_ends(layout: Layout) -> Inputs:
    """A row's length is that of its first document. Row 0 ends with EOS, and the others may."""
    ids = torch.stack([row[torch.randint(len(row), (layout.width,))] for row in layout.sequences()])
    ends = torch.rand(ids.shape) < 0.2
    ends[torch.arange(layout.batch), layout.length_tensor() - 1] = True
    ends[0, -1] = True
    return {"ids": ids.masked_fill(ends, layout.pad_id), "eos_id": layout.pad_id}


def three_words() -> Inputs:
    return {"ids": torch.tensor([[3, 1, 4, 8, 1, 5, 8], [9, 2, 6, 5, 8, 3, 1]]), "eos_id": 8}


def none_and_many() -> Inputs:
    return {"ids": torch.tensor([[7, 7, 0, 7, 7], [3, 0, 8, 2, 9], [1, 7, 7, 7, 1]]), "eos_id": 7}


def more_than_a_byte_counts() -> Inputs:
    return {"ids": torch.full((1, 260), 3), "eos_id": 3}


def number_one_by_one(ids: Tensor, eos_id: int) -> Tensor:
    rows = ids.tolist()
    return torch.tensor([[row[:t].count(eos_id) for t in range(len(row))] for row in rows])


def batched(ids: Tensor, eos_id: int) -> Tensor:
    ends = (ids == eos_id).long()
    return ends.cumsum(1) - ends


COUNT = "ends.cumsum(1) - ends"


def flags_moved_on(ids: Tensor, eos_id: int) -> Tensor:
    return pad((ids == eos_id).long(), (1, -1))


def moved_within_itself(ids: Tensor, eos_id: int) -> Tensor:
    counts = (ids == eos_id).cumsum(1)
    counts[:, 1:] = counts[:, :-1]
    return counts


document_ids_from_eos = Exercise(
    "document_ids_from_eos",
    case=rows_with_ends,
    layouts=(),  # they follow the cases that are easier to read
    extra_cases=(
        three_words,
        none_and_many,
        *(partial(rows_with_ends, layout) for layout in LAYOUTS),
        more_than_a_byte_counts,
    ),
    axes={"ids": "R T", "result": "R T"},
    no_loop=True,
    reference=number_one_by_one,
    mistakes=(
        Mistake(
            "eos-in-next-document",
            "each EOS counts as the first token of the next document.",
            "A running total includes the slot that it stands on, so it rises at the EOS itself. "
            "It should rise one slot later.",
            (
                altered(batched, "- ends", ""),
                altered(batched, "- ends", "- 1"),
                altered(batched, "- ends", "+ ends"),
                altered(batched, "- ends", "- ends[:, :1]"),
                altered(batched, COUNT, "(ends.cumsum(1) - 1).clamp(min=0)"),
            ),
        ),
        Mistake(
            "last-column-wraps-round",
            "a row's last column changes the number in its first.",
            "`roll` carries what falls off the end round to the start. What should the first "
            "column hold, whatever the row ends with?",
            (
                altered(batched, COUNT, "ends.roll(1, 1).cumsum(1)"),
                altered(batched, COUNT, "ends.cumsum(1).roll(1, 1)"),
                altered(batched, COUNT, "ends.roll(1).cumsum(1)"),
            ),
        ),
        Mistake(
            "first-column-not-zero",
            "a row's first token is not always in document 0.",
            "When values move one column to the right, something must fill the first column. No "
            "document has ended before it, whatever the row holds and whatever `eos_id` is.",
            (
                altered(moved_within_itself, ":-1]", ":-1].clone()"),
                altered(batched, COUNT, "torch.cat([ends[:, :1], ends[:, :-1]], 1).cumsum(1)"),
                lambda ids, eos_id: (pad(ids, (1, -1)) == eos_id).cumsum(1),
            ),
        ),
        Mistake(
            "copied-over-itself",
            "you copied a tensor onto an overlapping part of itself.",
            "A slice shares its tensor's memory, so values are overwritten before they are read. "
            "Write into a new tensor.",
            (
                moved_within_itself,
                altered(moved_within_itself, "return", "counts[:, 0] = 0; return"),
            ),
            error=r"input tensor and the written-to tensor refer to a single memory location",
        ),
        Mistake(
            "count-runs-ahead",
            "a token's number depends on EOS tokens that come after it.",
            "It should count only those before it. Which way do your values move, and from which "
            "end do you count?",
            (
                altered(batched, COUNT, "pad(ends, (-1, 1)).cumsum(1)"),
                altered(batched, COUNT, "pad(ends.cumsum(1), (-1, 1))"),
                altered(batched, COUNT, "ends.roll(-1, 1).cumsum(1)"),
                altered(batched, COUNT, "ends.cumsum(1).roll(-1, 1)"),
                altered(batched, COUNT, "ends.flip(1).cumsum(1).flip(1)"),
            ),
        ),
        Mistake(
            "eos-in-no-document",
            "every EOS gets the same number, whichever document it ends.",
            "An EOS is a real token, and the last of its document. It needs the number that the "
            "rest of that document has.",
            tuple(
                altered(batched, "- ends", f".masked_fill(ends == 1, {number})")
                for number in (0, -1)
            ),
        ),
        Mistake(
            "documents-counted-across-rows",
            "a row's numbers depend on the rows above it.",
            "Each row is numbered by itself, from 0. Along which axis does your count run?",
            (
                altered(batched, "cumsum(1)", "cumsum(0)"),
                altered(batched, COUNT, "ends.cumsum(0)"),
                altered(batched, "cumsum(1)", "flatten().cumsum(0).view_as(ends)"),
                lambda ids, eos_id: flags_moved_on(ids, eos_id).cumsum(0),
            ),
        ),
        Mistake(
            "documents-count-from-one",
            "each row's first document has the number 1.",
            "The boundaries are right. A token's number is how many documents have ended before "
            "it. How many is that for the first?",
            altered(batched, "- ends", "- ends + 1"),
        ),
        Mistake(
            "boundaries-not-counted",
            "you marked the boundaries, but did not count them.",
            "Every token needs its document's number, and a third document needs a 2. Which "
            "operation keeps a running total?",
            (altered(batched, COUNT, "ends"), flags_moved_on),
        ),
        Mistake(
            "column-lost-in-shift",
            "your result is one column short.",
            "Moving the counts along by one slot drops a column, and leaves the first token with "
            "no number. Which document is it in?",
            (
                altered(batched, COUNT, "ends[:, :-1].cumsum(1)"),
                altered(batched, COUNT, "ends[:, 1:].cumsum(1)"),
                altered(batched, COUNT, "ends.cumsum(1)[:, 1:]"),
            ),
        ),
        Mistake(
            "packed-rows-lost",
            "your result does not have all R rows.",
            "The first index of a grid picks rows, and the second picks columns. Which did you "
            "mean to cut?",
            (
                altered(batched, COUNT, f"({COUNT})[0]"),
                altered(batched, COUNT, "ends.cumsum(1)[:-1]"),
                altered(batched, COUNT, "ends.cumsum(1)[1:]"),
            ),
        ),
        Mistake(
            "eos-id-typed-in",
            "you look for one fixed id, whatever `eos_id` is.",
            "Each vocabulary has its own EOS, which is why it is an argument.",
            tuple(altered(batched, "== eos_id", f"== {fixed}") for fixed in (0, *LESSONS_EOS_IDS)),
        ),
        Mistake(
            "bool-subtracted",
            "you subtracted with a bool tensor.",
            "`cumsum` turns True and False into 1 and 0 by itself, but `-` does not. Which method "
            "makes integers of them?",
            error=r"Subtraction, the `-` operator, with (a|two) bool tensor",
        ),
    ),
    hints=(
        "A token's number is how many EOS tokens come strictly before it in its row.",
        "A running total counts the slot itself too. Take that slot's own share away again, or "
        "move the totals one column to the right.",
    ),
)
