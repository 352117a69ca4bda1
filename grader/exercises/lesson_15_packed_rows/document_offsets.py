"""Where each document starts, and where the last one ends."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from grader.checking.exercise import Exercise, Mistake
from grader.exercises.lesson_15_packed_rows import common


def offsets_one_by_one(lengths: Tensor) -> Tensor:
    offsets = [0]
    for length in lengths.tolist():
        offsets.append(offsets[-1] + length)
    return torch.tensor(offsets)


document_offsets = Exercise(
    "document_offsets",
    case=common.only_lengths,
    extremes=True,
    axes={"lengths": "B"},
    reference=offsets_one_by_one,
    mistakes=(
        Mistake(
            "offsets-lack-zero",
            "you have where each document ends, but not where the first one starts.",
            "A running total begins with the first length. B documents have B + 1 boundaries. "
            "Which is the first?",
            lambda lengths: lengths.cumsum(0),
        ),
        Mistake(
            "offsets-lack-end",
            "you have where each document starts, but not where the last one ends.",
            "Each document lies between two neighbouring offsets, and so must the last. What "
            "closes it?",
            (
                common.starts_of,
                lambda lengths: pad(common.starts_of(lengths), (1, 0)),
                lambda lengths: pad(common.starts_of(lengths), (0, 1)),
                lambda lengths: torch.cat([common.starts_of(lengths), lengths[-1:]]),
            ),
        ),
        Mistake(
            "zero-not-in-front",
            "your running totals are right, but they do not follow a single 0.",
            "For `F.pad`, the first number of the pair is how many to add in front, and the second "
            "how many behind. Where does the first document start?",
            (
                lambda lengths: pad(lengths.cumsum(0), (0, 1)),
                lambda lengths: pad(lengths.cumsum(0), (1, 1)),
                lambda lengths: pad(lengths.cumsum(0), (2, 0)),
                lambda lengths: pad(lengths.cumsum(0), (2, 1)),
                lambda lengths: pad(lengths.cumsum(0), (1, 0), value=1),
                lambda lengths: pad(lengths, (0, 1)).cumsum(0),
            ),
        ),
        Mistake(
            "offsets-at-last-tokens",
            "your offsets point at each document's last token.",
            "A slice stops before its end, so an offset is one past the last token. That is also "
            "where the next document starts.",
            (
                lambda lengths: pad(lengths.cumsum(0) - 1, (1, 0)),
                lambda lengths: offsets_one_by_one(lengths) - 1,
                lambda lengths: lengths.cumsum(0) - 1,
            ),
        ),
        common.LENGTHS_NOT_ADDED_UP.by(
            lambda lengths: lengths,
            lambda lengths: pad(lengths, (1, 0)),
            lambda lengths: pad(lengths, (1, 1)),
            lambda lengths: torch.cat([common.starts_not_added_up(lengths), lengths.sum()[None]]),
        ),
        common.DOCUMENTS_OF_ONE_SIZE.by(
            lambda lengths: torch.arange(len(lengths) + 1) * lengths.max()
        ),
        Mistake(
            "lengths-taken-for-offsets",
            "you took the gaps between the lengths.",
            "Gaps lead from offsets back to lengths. What goes the other way?",
            (lambda lengths: lengths.diff(), lambda lengths: pad(lengths.diff(), (1, 0))),
        ),
        common.PIECES_STACKED,
        Mistake(
            "zero-has-no-axis",
            "you joined something that is not a tensor with an axis.",
            "`torch.cat` joins tensors along an axis that they already have. A number has none, "
            "nor has `torch.tensor(0)`, and a list is no tensor. What shape should your 0 have?",
            error=r"zero-dimensional tensor .* cannot be concatenated"
            r"|expected Tensor as element \d+ in argument 0, but got (int|list)",
        ),
    ),
    hints=(
        "A document starts at the number of tokens that come before it.",
        "A running total of the lengths gives every offset but one. Which is missing, and where "
        "does it go?",
    ),
)
