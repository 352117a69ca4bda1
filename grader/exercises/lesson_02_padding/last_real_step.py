"""Each row's last real step, from its length."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, altered
from grader.exercises import catalogue
from grader.exercises.lesson_02_padding import common
from grader.exercises.shared.steps import is_real, real_steps


def last_one_by_one(outputs: Tensor, lengths: Tensor) -> Tensor:
    return torch.stack([row[-1] for row in real_steps(outputs, lengths)])


def batched(outputs: Tensor, lengths: Tensor) -> Tensor:
    rows = torch.arange(len(outputs))
    return outputs[rows, lengths - 1]


last_real_step = Exercise(
    "last_real_step",
    case=common.outputs_and_lengths,
    extra_cases=(common.padded_with_zeros,),
    extremes=True,
    axes=common.POOLING_AXES,
    no_loop=True,
    reference=last_one_by_one,
    mistakes=(
        catalogue.LAST_COLUMN_NOT_LAST_STEP.by(
            lambda outputs, lengths: outputs[:, -1],
            lambda outputs, lengths: outputs[:, lengths.max() - 1],
            lambda outputs, lengths: (outputs * is_real(outputs, lengths))[:, -1],
        ),
        catalogue.LAST_INDEX_IS_LENGTH.by(
            altered(batched, "- 1", ""), altered(batched, "- 1", ".clamp(max=outputs.size(1) - 1)")
        ),
        catalogue.EVERY_ROW_AT_EVERY_END.by(
            altered(batched, "rows,", ":,"), altered(batched, "rows,", ":,", "- 1", "")
        ),
        catalogue.GATHER_INDEX_NOT_EXPANDED.by(altered(batched, "- 1", "- 1, :1")),
        catalogue.ROW_NUMBERS_NOT_FROM_BATCH.by(
            altered(batched, "len(outputs)", "outputs.size(1)"),
            altered(batched, "len(outputs)", "3"),
            altered(batched, "rows,", "0,"),
            error=r"indexing tensors could not be broadcast together",
        ),
        catalogue.PADDING_FOUND_BY_VALUE.by(
            altered(batched, "lengths -", "(outputs != 0).any(2).sum(1) -"),
            altered(batched, "lengths -", "(outputs.sum(2) != 0).sum(1) -"),
            altered(batched, "lengths -", "(outputs[:, :, 0] != 0).sum(1) -"),
        ),
    ),
    hints=(
        "A row of length 3 ends at position 2. Work out that position for all rows at once.",
        "Indexing with two integer tensors pairs them up, entry by entry, as in the picture above.",
        "One tensor lists the rows, 0 to B - 1. The other lists each row's last real position.",
    ),
)
