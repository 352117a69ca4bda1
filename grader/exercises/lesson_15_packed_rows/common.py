"""What the exercises on one packed row share."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from grader.checking.exercise import Inputs, Layout, Mistake


def only_lengths(layout: Layout) -> Inputs:
    return {"lengths": layout.length_tensor()}


def starts_of(lengths: Tensor) -> Tensor:
    return lengths.cumsum(0) - lengths


def columns_of(lengths: Tensor) -> Tensor:
    return torch.arange(int(lengths.sum()))


def documents_of(lengths: Tensor) -> Tensor:
    return torch.repeat_interleave(lengths)


def starts_not_added_up(lengths: Tensor) -> Tensor:
    """What `start = length` leaves in a loop, where `start += length` was meant."""
    return pad(lengths[:-1], (1, 0))


def documents_one_late(lengths: Tensor) -> Tensor:
    """As `bucketize` and `searchsorted` number them by default."""
    return torch.bucketize(columns_of(lengths), lengths.cumsum(0))


BOUNDARY_ONE_LATE = Mistake(
    "boundary-one-late",
    "the first token of each later document counts as part of the document before it.",
    "A running total of the lengths is the column where the next document starts, not the last "
    "column of this one. Which side of your comparison should that column fall on?",
)
BOUNDARY_ONE_EARLY = Mistake(
    "boundary-one-early",
    "the last token of a document counts as part of the next one.",
    "A document that starts at column 0 and has 3 tokens owns columns 0, 1 and 2. At which column "
    "does the next begin?",
)
LENGTHS_NOT_ADDED_UP = Mistake(
    "lengths-not-added-up",
    "a single length stands where the total of all the earlier lengths is needed.",
    "In a padded batch every sequence starts at column 0, so its length says where it ends. In a "
    "packed row a third document starts after both of the first two. How many tokens are those?",
)
ALL_START_AT_ZERO = Mistake(
    "all-start-at-zero",
    "you take every document to start at column 0.",
    "That is so in a padded batch, where each has a row of its own. Here they share one. What "
    "moves your start on from one document to the next?",
)
DOCUMENTS_OF_ONE_SIZE = Mistake(
    "documents-of-one-size",
    "you gave every document the same number of slots.",
    "That is how a padded batch lies. A packed row has no padding: each document starts right "
    "after the last token of the one before.",
)
PIECES_STACKED = Mistake(
    "pieces-stacked",
    "you tried to make a rectangle of pieces that differ in length.",
    "`torch.stack` and nested lists add an axis, which needs equal sizes. Which function lays "
    "tensors end to end?",
    error=r"stack expects each tensor to be equal size|expected sequence of length \d+ at dim",
)
ONE_COUNT_FOR_EACH = Mistake(
    "one-count-for-each",
    "`repeat_interleave` did not get one count for each entry that it repeats.",
    "With the lengths as the counts, it needs B entries, whatever B is. The offsets have one more, "
    "and the row has N. How many are you repeating?",
    error=r"repeats must have the same size as input",
)
REPEAT_NOT_INTERLEAVE = Mistake(
    "repeat-not-interleave",
    "`repeat` was given a tensor of counts.",
    "It lays copies of a whole tensor side by side. Which method repeats each entry its own number "
    "of times?",
    error=r"repeat\(\)(:| received).*Tensor",
)
