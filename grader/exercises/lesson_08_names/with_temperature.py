"""Probabilities from logits, at a temperature."""

from dataclasses import replace

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered


def logits_and_temperature(layout: Layout) -> Inputs:
    classes = layout.width if layout.is_long else layout.classes  # no steps, so many classes
    return {
        "logits": replace(layout, readable=False).values(layout.batch, classes),
        "temperature": (2.0, 0.5, 0.8, 1.0)[(layout.batch + 2) % 4],
    }


def very_cold() -> Inputs:
    return {"logits": torch.tensor([[3.0, 1.0, 0.0], [-2.0, 2.0, 4.0]]), "temperature": 0.01}


def cold_and_close() -> Inputs:
    """However cold it is, a tie is shared, and a narrow lead does not take everything."""
    return {"logits": torch.tensor([[2.0, 2.0, -7.0], [0.0, 0.01, -9.0]]), "temperature": 0.01}


def far_from_zero() -> Inputs:
    logits = torch.tensor([[300.0, 298.0, -300.0], [-300.0, -301.0, -304.0]])
    return {"logits": logits, "temperature": 2.0}


def row_probabilities(logits: Tensor, temperature: float) -> Tensor:
    weights = [((row - row.max()) / temperature).exp() for row in logits]
    return torch.stack([row / row.sum() for row in weights])


with_temperature = Exercise(
    "with_temperature",
    case=logits_and_temperature,
    extra_cases=(very_cold, cold_and_close, far_from_zero),
    extremes=True,
    axes={"logits": "B V", "result": "B V"},
    gradients=False,
    reference=row_probabilities,
    mistakes=(
        Mistake(
            "temperature-multiplies",
            "you multiplied by the temperature.",
            "Then hot is cautious and cold is daring. Should heat widen the gaps between logits?",
            lambda x, t: (x * t).softmax(1),
        ),
        Mistake(
            "temperature-after-softmax",
            "you divided the probabilities, not the logits.",
            "That scales every class alike. The temperature must act before the softmax.",
            (lambda x, t: x.softmax(1) / t, lambda x, t: (x.softmax(1) / t).softmax(1)),
        ),
        Mistake(
            "exp-overflows",
            "your result holds NaN when the scaled logits are very large.",
            "This happens in a softmax written by hand: `exp(300)` is inf, and inf / inf is NaN. "
            "PyTorch's first subtracts each row's maximum, which changes nothing else.",
            altered(row_probabilities, "- row.max()", ""),
        ),
    ),
    hints=(
        "There are two steps, one for each picture above.",
        "Scale the logits first. Then take the softmax along the axis that runs over classes.",
    ),
)
