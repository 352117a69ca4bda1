"""Batch-first logits from time-major states."""

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Layout
from grader.exercises import catalogue
from grader.exercises.lesson_05_linear import common


def linear_and_time_major(layout: Layout) -> Inputs:
    linear = common.linear_for(layout)
    return {"linear": linear, "outputs": layout.steps().transpose(0, 1).contiguous()}


def one_by_one(linear: nn.Linear, outputs: Tensor) -> Tensor:
    return torch.stack([linear(outputs[:, b]) for b in range(outputs.size(1))])


project_time_major = Exercise(
    "project_time_major",
    case=linear_and_time_major,
    extremes=True,
    axes={"outputs": "T B H", "result": "B T V"},
    reference=one_by_one,
    mistakes=(
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            lambda linear, x: linear(x).reshape(x.size(1), len(x), -1),
            lambda linear, x: one_by_one(linear, x).reshape(*x.shape[:2], -1),
            lambda linear, x: one_by_one(linear, x).reshape(*x.shape[:2], -1).transpose(0, 1),
        ),
        catalogue.LAST_STEP_ONLY.by(lambda linear, x: linear(x[-1])),
        common.SOFTMAX_APPLIED.by(
            lambda linear, x: one_by_one(linear, x).softmax(2),
            lambda linear, x: one_by_one(linear, x).log_softmax(2),
        ),
        common.NEW_LAYER.by(lambda linear, x: one_by_one(common.fresh_copy(linear), x)),
    ),
    hints=(
        "There are two separate jobs: turn H into V, and put the batch in front of time.",
        "`Linear` takes all three axes as they are, so nothing needs flattening.",
        "The second job swaps two axes. Which of this lesson's tools can do that?",
    ),
)
