"""The layer that answers are tried on, and shared mistakes."""

import torch
from torch import Tensor, nn

from grader.checking.exercise import Answer, Layout, Mistake

SOFTMAX_APPLIED = Mistake(
    "logits-made-probabilities",
    "you put the logits through a softmax.",
    "Logits are the raw scores, and the loss in the next lesson needs them raw.",
)
NEW_LAYER = Mistake(
    "new-linear-layer",
    "you made a new `nn.Linear`, which has random weights.",
    "What a model has learnt is in the weights that you were given. Where do you use them?",
)


def linear_for(layout: Layout) -> nn.Linear:
    linear = nn.Linear(layout.hidden, layout.classes)
    weight = layout.values(layout.classes, layout.hidden)
    linear.load_state_dict({"weight": weight, "bias": layout.values(layout.classes)})
    return linear


def row_by_row(function: Answer, outputs: Tensor) -> Tensor:
    return torch.stack([function(row) for row in outputs])


def fresh_copy(linear: nn.Linear) -> nn.Linear:
    return nn.Linear(linear.in_features, linear.out_features)
