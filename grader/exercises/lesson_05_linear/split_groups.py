"""The features cut into groups, with the groups in front of the steps."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_05_linear.common import row_by_row


def grouped_outputs(layout: Layout) -> Inputs:
    groups = layout.embedding
    outputs = layout.values(layout.batch, layout.width, groups * layout.hidden)
    return {"outputs": outputs, "groups": groups}


def slice_each_group(outputs: Tensor, groups: int) -> Tensor:
    return row_by_row(lambda row: torch.stack(row.chunk(groups, dim=1)), outputs)


def batched(outputs: Tensor, groups: int) -> Tensor:
    return outputs.unflatten(2, (groups, -1)).transpose(1, 2)


split_groups = Exercise(
    "split_groups",
    case=grouped_outputs,
    extremes=True,
    axes={"outputs": "B T G×H"},
    reference=slice_each_group,
    mistakes=(
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            lambda x, groups: x.reshape(len(x), groups, x.size(1), -1),
            lambda x, groups: x.transpose(1, 2).reshape(len(x), groups, x.size(1), -1),
            lambda x, groups: x.reshape(len(x), groups, x.size(1), -1).transpose(1, 2),
            ask="A reshape can split the last axis only where it stands.",
        ),
        Mistake(
            "groups-interleaved",
            "you split the features as `(H, G)`, so each group takes every G-th one.",
            "In reading order the last axis moves fastest. A group is H neighbours, so which of "
            "the two sizes comes last?",
            altered(batched, "(groups, -1))", "(-1, groups)).transpose(2, 3)"),
        ),
        Mistake(
            "group-size-for-count",
            "you made groups of size G, not G groups.",
            "`groups` says how many there are. How many features does that leave for each?",
            altered(batched, "groups, -1", "-1, groups"),
        ),
    ),
    hints=(
        "It takes two moves. Only one of them is a reshape.",
        "First cut the last axis in two where it stands: G groups, of H features each.",
        "You now have `(B, T, G, H)`. Swap the two axes that are in the wrong order.",
    ),
)
