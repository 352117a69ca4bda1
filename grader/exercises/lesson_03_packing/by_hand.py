"""Two fields of a PackedSequence, worked out by hand: `batch_sizes` and `data`."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_02_padding import MASK_OFF_BY_ONE, mask_one_by_one
from grader.exercises.lesson_03_packing.lstms import pack

# rows_per_step


def count_one_by_one(lengths: Tensor) -> Tensor:
    counts = torch.zeros(int(lengths.max()), dtype=torch.long)
    for length in lengths:
        counts[:length] += 1
    return counts


def longest_mask(lengths: Tensor) -> Tensor:
    return mask_one_by_one(lengths, int(lengths.max()))


rows_per_step = Exercise(
    "rows_per_step",
    case=lambda layout: {"lengths": layout.length_tensor()},
    extremes=True,
    reference=count_one_by_one,
    axes={"result": "T"},
    mistakes=(
        Mistake(
            *MASK_OFF_BY_ONE,
            (
                lambda lengths: count_one_by_one(lengths + 1)[:-1],
                lambda lengths: count_one_by_one(lengths + 1),
            ),
        ),
        Mistake(
            "last-real-step-masked",
            "each row stops counting one step early.",
            "Steps count from 0, and every row is real at step 0. Where do yours start?",
            (
                lambda lengths: mask_one_by_one(lengths - 1, int(lengths.max())).sum(0),
                lambda lengths: count_one_by_one(lengths - 1),
            ),
        ),
        Mistake(
            "wrong-number-of-steps",
            "your counts are right as far as they go, but there are too many or too few.",
            "There is one count for each step of the longest row, so none of them is 0. "
            "Where does your number of steps come from?",
            (
                lambda lengths: mask_one_by_one(lengths, int(lengths.max()) + 1).sum(0),
                lambda lengths: count_one_by_one(lengths)[:-1],
                lambda lengths: mask_one_by_one(lengths, len(lengths)).sum(0),
                lambda lengths: mask_one_by_one(lengths, int(lengths[0])).sum(0),
                lambda lengths: mask_one_by_one(lengths, int(lengths[-1])).sum(0),
                lambda lengths: mask_one_by_one(lengths, 4).sum(0),
            ),
        ),
        Mistake(
            "counted-along-rows",
            "you gave a count for each row: its length.",
            "`batch_sizes` has a count for each step. In a `(B, T)` mask, which axis must go?",
            (
                lambda lengths: lengths,
                lambda lengths: lengths.sort(descending=True).values,
            ),
        ),
        Mistake(
            "mask-inverted",
            "you counted rows that have already ended.",
            "The counts start at B and fall. Which way does your comparison point?",
            (
                lambda lengths: (~longest_mask(lengths)).sum(0),
                lambda lengths: (~longest_mask(lengths + 1)).sum(0)[:-1],
            ),
        ),
        Mistake(
            "counted-endings",
            "you counted how many rows have each length.",
            "A row of length 3 is real at steps 0, 1 and 2, so it belongs in three counts.",
            (lambda lengths: lengths.bincount(), lambda lengths: lengths.bincount()[1:]),
        ),
        Mistake(
            "counts-as-list",
            "your counts are a Python list.",
            "The values are right. `batch_sizes` is a tensor.",
            (
                lambda lengths: count_one_by_one(lengths).tolist(),
                lambda lengths: list(count_one_by_one(lengths)),
            ),
        ),
    ),
    hints=(
        "A row is still real at step `t` when its length is more than `t`.",
        "Lesson 02's mask says that for every row and step. Make it as wide as the longest row.",
        "Adding up bools counts the True ones. Add along the axis that runs over the rows.",
    ),
)


# packed_data


def sorted_ids(layout: Layout) -> Inputs:
    """No two ids are equal, so that each has one right place. 0 is real and the padding is junk."""
    ids = torch.randperm(layout.batch * layout.width).view(layout.batch, layout.width) + 1
    ids[0, 0] = 0
    return {"padded": ids, "lengths": layout.length_tensor().sort(descending=True).values}


def repeated_ids() -> Inputs:
    """Real ids equal each other, and those in the padding."""
    return {"padded": torch.tensor([[7, 7, 0], [7, 0, 7]]), "lengths": torch.tensor([3, 1])}


def list_step_by_step(padded: Tensor, lengths: Tensor) -> Tensor:
    steps, rows = range(padded.size(1)), list(zip(padded.tolist(), lengths.tolist(), strict=True))
    return torch.tensor([row[t] for t in steps for row, length in rows if t < length])


def is_real(padded: Tensor, lengths: Tensor) -> Tensor:
    return mask_one_by_one(lengths, padded.size(1))


packed_data = Exercise(
    "packed_data",
    case=sorted_ids,
    extra_cases=(repeated_ids,),
    extremes=True,
    reference=list_step_by_step,
    axes={"padded": "B T", "result": "N"},
    mistakes=(
        Mistake(
            "packed-row-by-row",
            "you listed one whole row after another.",
            "A mask picks values in reading order, along each row. Packing goes down each column: "
            "every row's step 0, then every row's step 1. How can columns become rows?",
            lambda padded, lengths: padded[is_real(padded, lengths)],
        ),
        Mistake(
            "padding-kept",
            "the padding is still in your result.",
            "Packed data has as many values as the lengths add up to. Where do you use `lengths`?",
            (
                lambda padded, lengths: padded.T.flatten(),
                lambda padded, lengths: padded.flatten(),
                lambda padded, lengths: (padded * is_real(padded, lengths)).T.flatten(),
                lambda padded, lengths: padded.T.flatten()[: lengths.sum()],
            ),
        ),
        Mistake(
            "pad-id-assumed-zero",
            "you took 0 to be the padding.",
            "Here the padding may hold any ids, and 0 may be a real token. "
            "Only the lengths say what is real.",
            (
                lambda padded, lengths: padded.T[padded.T != 0],
                lambda padded, lengths: padded[padded != 0],
            ),
        ),
        Mistake(*MASK_OFF_BY_ONE, lambda padded, lengths: list_step_by_step(padded, lengths + 1)),
        Mistake(
            "mask-inverted",
            "you kept the padding and dropped the real ids.",
            "Indexing with a mask keeps the places where it is True. What does True mean in yours?",
            lambda padded, lengths: padded.T[~is_real(padded, lengths).T],
        ),
        Mistake(
            "mask-not-transposed",
            "the batch and the mask have different layouts.",
            "One is `(B, T)` and the other `(T, B)`. That is an error, or silently wrong when B "
            "equals T. Whatever you do to one, do to both.",
            (
                lambda padded, lengths: padded.T[is_real(padded, lengths)],
                lambda padded, lengths: padded[is_real(padded, lengths).T],
            ),
        ),
        Mistake(
            "view-instead-of-permute",
            "you reshaped the batch to `(T, B)`, where you needed to transpose it.",
            "`view` and `reshape` keep the values in the same reading order, and only move the "
            "line breaks. Which operation turns columns into rows?",
            lambda padded, lengths: padded.view(-1, len(padded))[is_real(padded, lengths).T],
        ),
        Mistake(
            "mask-ignores-width",
            "your mask stops at the longest length.",
            "A batch can be padded wider than its longest row, and a mask must have the shape of "
            "what it indexes. Where else can you read T?",
            lambda padded, lengths: padded.T[longest_mask(lengths).T],
        ),
        Mistake(
            "packed-used-as-tensor",
            "you returned a whole `PackedSequence`.",
            "That is a tuple of four fields. Only one of them is wanted here.",
            pack,
        ),
    ),
    hints=(
        "Picking with a mask reads along the rows. You want to read down the columns.",
        "In the time-major layout, `(T, B)`, each step is a row. `.T` transposes a 2-D tensor.",
        "Make the mask from the lengths. Transpose both it and the batch, then index.",
    ),
)
