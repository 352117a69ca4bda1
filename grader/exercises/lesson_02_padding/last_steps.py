"""Each row's last real step, from its length or from its mask."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_02_padding.masks import mask_one_by_one
from grader.exercises.lesson_02_padding.steps import (
    EVERY_ROW_AT_EVERY_END,
    FOUND_BY_VALUE,
    POOLING_AXES,
    is_real,
    outputs_and_lengths,
    padded_with_zeros,
    real_steps,
)

NOT_ONE_FOR_EACH_ROW = (
    "row-numbers-not-from-batch",
    "your indices do not pair each row with one position.",
    "There must be B row numbers and B positions, whatever B is. Most often the row numbers are "
    "at fault. Which axis of `outputs` says how many there are?",
)
UNPAIRED_INDICES = r"indexing tensors could not be broadcast together"


# last_real_step


def step_at(outputs: Tensor, index: Tensor) -> Tensor:
    return outputs[torch.arange(len(outputs)), index]


last_real_step = Exercise(
    "last_real_step",
    case=outputs_and_lengths,
    extra_cases=(padded_with_zeros,),
    extremes=True,
    reference=lambda outputs, lengths: torch.stack(
        [row[-1] for row in real_steps(outputs, lengths)]
    ),
    axes=POOLING_AXES,
    no_loop=True,
    mistakes=(
        Mistake(
            "last-column-not-last-step",
            "you took the same last column for every row.",
            "For a row shorter than the batch, that column is padding. "
            "Where does a row of length 2 end?",
            (
                lambda outputs, lengths: outputs[:, -1],
                lambda outputs, lengths: outputs[:, lengths.max() - 1],
                lambda outputs, lengths: (outputs * is_real(outputs, lengths))[:, -1],
            ),
        ),
        Mistake(
            "last-index-is-length",
            "you used each length as the index.",
            "Positions count from 0, so that index is one past the end: padding, or outside the "
            "tensor. What is the last position of a row of length 2?",
            (
                step_at,
                lambda outputs, lengths: step_at(outputs, lengths.clamp(max=outputs.size(1) - 1)),
            ),
        ),
        Mistake(
            *EVERY_ROW_AT_EVERY_END,
            (
                lambda outputs, lengths: outputs[:, lengths - 1],
                lambda outputs, lengths: outputs[:, lengths],
            ),
        ),
        Mistake(
            "batch-and-time-swapped",
            "you used the last positions to choose rows.",
            "`outputs` is `(B, T, H)`: the first index picks a row and the second a step.",
            (
                lambda outputs, lengths: outputs[lengths - 1],
                lambda outputs, lengths: outputs[lengths - 1, torch.arange(len(outputs))],
            ),
        ),
        Mistake(
            "gather-index-not-expanded",
            "you picked only the first of the H features.",
            "A third index picks one feature. So does `gather`, unless its index is H wide: it "
            "returns one value for each entry, and does not broadcast. How can you keep all H?",
            lambda outputs, lengths: step_at(outputs, lengths - 1)[:, :1],
        ),
        Mistake(
            "one-length-for-all",
            "you read every row at one and the same position.",
            "Each row ends in its own place, so each needs its own index.",
            (
                lambda outputs, lengths: outputs[:, lengths[0] - 1],
                lambda outputs, lengths: outputs[:, lengths[-1] - 1],
                lambda outputs, lengths: outputs[:, lengths.min() - 1],
                lambda outputs, lengths: outputs[:, 0],
            ),
        ),
        Mistake(
            "last-feature-only",
            "you picked only the last of the H features.",
            "A row and a step are enough to pick a whole vector. Is there a third index?",
            lambda outputs, lengths: step_at(outputs, lengths - 1)[:, -1],
        ),
        Mistake(
            *NOT_ONE_FOR_EACH_ROW,
            (
                lambda outputs, lengths: outputs[torch.arange(outputs.size(1)), lengths - 1],
                lambda outputs, lengths: outputs[torch.arange(3), lengths - 1],
                lambda outputs, lengths: outputs[0, lengths - 1],
                lambda outputs, lengths: outputs[-1, lengths - 1],
            ),
            error=UNPAIRED_INDICES,
        ),
        Mistake(
            "counted-from-the-end",
            "you counted back from the end of the padded row.",
            "A negative index starts in the padding. The real steps start at position 0, so "
            "count from there.",
            (
                lambda outputs, lengths: step_at(outputs, -lengths),
                lambda outputs, lengths: step_at(outputs, outputs.size(1) - 1 - lengths),
            ),
        ),
        Mistake(
            *FOUND_BY_VALUE,
            (
                lambda x, lengths: step_at(x, (x != 0).any(2).sum(1) - 1),
                lambda x, lengths: step_at(x, (x.sum(2) != 0).sum(1) - 1),
                lambda x, lengths: step_at(x, (x[:, :, 0] != 0).sum(1) - 1),
            ),
        ),
        Mistake(
            "indices-broadcast-to-a-grid",
            "your two indices make a grid, not pairs.",
            "Indices broadcast as other tensors do, so a row and a column give every row at every "
            "position. What shape should both have?",
            lambda outputs, lengths: step_at(outputs, lengths[:, None] - 1),
        ),
    ),
    hints=(
        "A row of length 3 ends at position 2. Work out that position for all rows at once.",
        "Indexing with two integer tensors pairs them up, entry by entry, as in the picture above.",
        "One tensor lists the rows, 0 to B - 1. The other lists each row's last real position.",
    ),
)


# last_step_either_side


def padded_either_side(layout: Layout) -> Inputs:
    mask = mask_one_by_one(layout.length_tensor(), layout.width)
    mask[1::2] = mask[1::2].flip(1)
    return {"outputs": layout.steps(), "mask": mask}


def all_on_the_left() -> Inputs:
    mask = mask_one_by_one(torch.tensor([2, 1, 3]), 5).flip(1)
    return {"outputs": torch.randn(3, 5, 2), "mask": mask}


def all_on_the_right() -> Inputs:
    """No row reaches the last column, so a position that is too large raises no error."""
    outputs = torch.randn(3, 6, 2)
    outputs[0, 1] = 0  # a last real step that looks like padding
    return {"outputs": outputs, "mask": mask_one_by_one(torch.tensor([2, 1, 3]), 6)}


def last_true(mask: Tensor) -> Tensor:
    return mask.cumsum(1).argmax(1)


last_step_either_side = Exercise(
    "last_step_either_side",
    case=padded_either_side,
    extra_cases=(all_on_the_left, all_on_the_right),
    extremes=True,
    reference=lambda outputs, mask: torch.stack(
        [row[real][-1] for row, real in zip(outputs, mask, strict=True)]
    ),
    axes={**POOLING_AXES, "mask": "B T"},
    no_loop=True,
    mistakes=(
        Mistake(
            "padding-side-mismatch",
            "you read each row at its length minus one.",
            "That is where a row ends only if it starts in column 0. "
            "Which is the rightmost True in the mask?",
            lambda outputs, mask: step_at(outputs, mask.sum(1) - 1),
        ),
        Mistake(
            "last-column-not-last-step",
            "you took the last column.",
            "That is right for rows padded on the left, and some of these are padded on the right.",
            lambda outputs, mask: outputs[:, -1],
        ),
        Mistake(
            "first-real-step",
            "you found the first real step.",
            "This happens with `argmax`, which gives the first of several values that tie. How "
            "can you make later positions score higher?",
            lambda outputs, mask: step_at(outputs, mask.long().argmax(1)),
        ),
        Mistake(
            "argmax-of-bool",
            "you took the `argmax` of a bool tensor.",
            "It needs numbers. Which numbers would be largest at the last real position?",
            error=r"argmax.*(bool|Bool)",
        ),
        Mistake(
            "counted-from-the-end",
            "your position is counted from the right-hand end.",
            "Did you find it in a flipped mask? A position there is not a position in `outputs`. "
            "If it is 0 from the end, what is it from the start?",
            lambda outputs, mask: step_at(outputs, mask.flip(1).long().argmax(1)),
        ),
        Mistake(
            "one-side-for-all",
            "you chose one padding side for the whole batch.",
            "Each row may be padded on either side, so work out each row's position from its mask.",
            (
                lambda x, mask: step_at(x, mask.sum(1) - 1) if mask[:, 0].all() else x[:, -1],
                lambda x, mask: x[:, -1] if mask[:, -1].all() else step_at(x, mask.sum(1) - 1),
            ),
        ),
        Mistake(
            "last-position-off-by-one",
            "you read each row one step away from its last real one.",
            "A length needs 1 taken off to become a position, and a position does not. "
            "Which of the two have you worked out?",
            (
                lambda outputs, mask: step_at(outputs, last_true(mask) - 1),
                lambda outputs, mask: step_at(outputs, last_true(mask) + 1),
            ),
        ),
        Mistake(*EVERY_ROW_AT_EVERY_END, lambda outputs, mask: outputs[:, last_true(mask)]),
        Mistake(
            "last-row-only",
            "you returned the last real step of the last row only.",
            "This happens when a whole batch is indexed with its mask: that gives one long list, "
            "which has forgotten the rows. How can you find a position for each row?",
            lambda outputs, mask: outputs[mask][-1],
        ),
    ),
    hints=(
        "Forget the lengths. You want the largest position at which the mask is True.",
        "Number the positions 0 to T - 1, and let the mask turn the padded ones into 0.",
        "The largest number left in each row is its index. Then pair it with the row, as before.",
    ),
)
