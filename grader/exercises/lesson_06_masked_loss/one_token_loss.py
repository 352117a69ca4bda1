"""The cross-entropy of one token."""

from dataclasses import replace

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake
from grader.exercises import catalogue
from grader.exercises.lesson_06_masked_loss.common import RAW_LOGITS, moderate_logits
from grader.exercises.shared.losses import FRAGILE_LOGS


def one_token(layout: Layout) -> Inputs:
    if layout.is_long:  # one token has no steps, so the long case has many classes
        layout = replace(layout, classes=layout.width)
    logits = moderate_logits(layout)
    # By rank, so that in every seed some targets are the model's choice and some are not.
    rank = layout.batch % layout.classes - 1
    return {"logits": logits, "target": logits.argsort(descending=True)[rank]}


def token_with(logits: list[float], target: int) -> Inputs:
    return {"logits": torch.tensor(logits), "target": torch.tensor(target)}


def loss_of_token(logits: Tensor, target: Tensor) -> Tensor:
    return logits.logsumexp(0) - logits[target]


one_token_loss = Exercise(
    "one_token_loss",
    case=one_token,
    extra_cases=(
        lambda: token_with([0.0, 0.0, 0.0], 2),
        lambda: token_with([1.0, -4.0, 120.0], 1),
        lambda: token_with([1.0, -4.0, 120.0], 2),
        lambda: token_with([-200.0, -203.0, -201.0], 2),
    ),
    extremes=True,
    reference=loss_of_token,
    mistakes=(
        catalogue.LOG_AFTER_SOFTMAX.by(
            *(lambda x, target, log=log: -log(x)[target] for log in FRAGILE_LOGS),
            ask="Adding a small constant only caps the loss.",
        ),
        Mistake(
            "loss-sign-flipped",
            "your loss has the wrong sign.",
            "A probability is at most 1, so its logarithm is at most 0. A loss must fall as the "
            "model gets better.",
            (
                lambda x, target: x.log_softmax(0)[target],
                *(lambda x, target, log=log: log(x)[target] for log in FRAGILE_LOGS),
            ),
        ),
        Mistake(
            "log-missing",
            "you used the target's probability without taking its logarithm.",
            "The logarithm is what makes a confident mistake cost so much. Where does it go?",
            (
                lambda x, target: x.softmax(0)[target],
                lambda x, target: -x.softmax(0)[target],
                lambda x, target: 1 - x.softmax(0)[target],
            ),
        ),
        RAW_LOGITS.by(lambda x, target: -x[target], lambda x, target: -x[target].log()),
        Mistake(
            "exp-missing",
            "you divided the logits by their own sum.",
            "Logits can be negative, so that gives no probabilities. What does softmax do first?",
            lambda x, target: -(x / x.sum())[target].log(),
        ),
        catalogue.SOFTMAX_BEFORE_CROSS_ENTROPY.by(lambda x, y: loss_of_token(x.softmax(0), y)),
    ),
    hints=(
        "Take the logarithm of every class's probability, pick the target's, and flip its sign.",
        "One method takes the softmax and its logarithm together, and so never meets log(0). A "
        "scalar tensor works as an index.",
    ),
)
