"""Cross-entropy before any masking: one token, then every slot."""

import math
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_06_masked_loss import common


def one_token(layout: Layout) -> Inputs:
    if layout.is_long:  # one token has no steps, so the long case has many classes
        layout = replace(layout, classes=layout.width)
    logits = common.moderate_logits(layout)
    # By rank, so that in every seed some targets are the model's choice and some are not.
    rank = layout.batch % layout.classes - 1
    return {"logits": logits, "target": logits.argsort(descending=True)[rank]}


def token_with(logits: list[float], target: int) -> Inputs:
    return {"logits": torch.tensor(logits), "target": torch.tensor(target)}


def loss_of_token(logits: Tensor, target: Tensor) -> Tensor:
    return logits.logsumexp(0) - logits[target]


def scaled(factor: float, log_softmax: Answer) -> Answer:
    """An answer that returns `factor` times the target's log-probability."""
    return lambda x, target: factor * log_softmax(x)[target]


_EVERY_LOG: tuple[Answer, ...] = (lambda x: x.log_softmax(0), *common.FRAGILE_LOGS)

one_token_loss = Exercise(
    "one_token_loss",
    case=one_token,
    extra_cases=(
        partial(token_with, [0.0, 0.0, 0.0], 2),
        partial(token_with, [1.0, -4.0, 120.0], 1),
        partial(token_with, [1.0, -4.0, 120.0], 2),
        partial(token_with, [-200.0, -203.0, -201.0], 2),
    ),
    extremes=True,
    reference=loss_of_token,
    mistakes=(
        Mistake(*common.LOG_OF_SOFTMAX, tuple(scaled(-1, log) for log in common.FRAGILE_LOGS)),
        Mistake(*common.SIGN_FLIPPED, tuple(scaled(1, log) for log in _EVERY_LOG)),
        Mistake(
            "log-missing",
            "you used the target's probability without taking its logarithm.",
            "The logarithm is what makes a confident mistake cost so much. Where does it go?",
            (
                lambda x, target: x.softmax(0)[target],
                lambda x, target: -x.softmax(0)[target],
                lambda x, target: 1 - x.softmax(0)[target],
                lambda x, target: x.exp()[target] / x.exp().sum(),
                lambda x, target: -x.exp()[target] / x.exp().sum(),
            ),
        ),
        Mistake(
            *common.RAW_LOGITS,
            (
                lambda x, target: -x[target],
                lambda x, target: -x[target].log(),
            ),
        ),
        Mistake(
            "exp-missing",
            "you divided the logits by their own sum.",
            "Logits can be negative, so that gives no probabilities. What does softmax do first?",
            lambda x, target: -(x / x.sum())[target].log(),
        ),
        Mistake(*common.SOFTMAX_FIRST, lambda x, target: loss_of_token(x.softmax(0), target)),
        Mistake(
            "log-in-another-base",
            "your logarithm is not the natural one.",
            "Base 2 gives bits. PyTorch's losses are in nats, with base e.",
            tuple(scaled(-1 / math.log(base), log) for base in (2, 10) for log in _EVERY_LOG[:3]),
        ),
        Mistake(
            "target-not-used",
            "your loss does not depend on the target.",
            "Only one of the V probabilities matters, and it need not be the largest. Which?",
            (
                lambda x, target: -x.log_softmax(0),
                lambda x, target: -x.log_softmax(0).max(),
                lambda x, target: -x.log_softmax(0).mean(),
                lambda x, target: -x.log_softmax(0).sum(),
                lambda x, target: -x.softmax(0).log(),
                lambda x, target: -x.softmax(0).log().mean(),
                lambda x, target: -x.softmax(0).log().sum(),
            ),
        ),
        Mistake(
            "softmax-axis-missing",
            "you asked for an axis that a tensor does not have.",
            "One token's logits are `(V,)`, and a single logit has no axes. What is the number of "
            "the logits' only axis?",
            error=r"Dimension out of range",
        ),
    ),
    hints=(
        "Take the logarithm of every class's probability, pick the target's, and flip its sign.",
        "One method takes the softmax and its logarithm together, and so never meets log(0). A "
        "scalar tensor works as an index.",
    ),
)


def losses_one_by_one(logits: Tensor, targets: Tensor) -> Tensor:
    rows = zip(logits, targets, strict=True)
    return torch.stack([F.cross_entropy(*row, reduction="none") for row in rows])


def picked(values: Tensor, targets: Tensor) -> Tensor:
    return values.gather(2, targets.unsqueeze(2)).squeeze(2)


def viewed(logits: Tensor) -> Tensor:
    """As `(B, T, V)`, the logits that cross-entropy sees after a reshape to `(B, V, T)`."""
    return logits.reshape(len(logits), logits.size(2), -1).transpose(1, 2)


def losses_from(log_softmax: Answer) -> Answer:
    return lambda x, targets: -picked(log_softmax(x), targets)


token_losses = Exercise(
    "token_losses",
    case=common.logits_and_targets,
    extra_cases=(common.confident_batch,),
    extremes=True,
    reference=losses_one_by_one,
    axes=common.LOSS_AXES,
    no_loop=True,
    mistakes=(
        Mistake(
            *common.CLASSES_LAST,
            (
                lambda x, targets: F.cross_entropy(x, targets, reduction="none"),
                lambda x, targets: F.cross_entropy(x, targets),
                lambda x, targets: -picked(x.log_softmax(1), targets),
            ),
        ),
        Mistake(*common.LOG_OF_SOFTMAX, tuple(map(losses_from, common.FRAGILE_LOGS))),
        Mistake(*common.VIEWED, lambda x, targets: losses_one_by_one(viewed(x), targets)),
        Mistake(*common.ROWS_DIFFER, error=common.SHAPES_DO_NOT_FIT),
        *common.MISCALLED,
        Mistake(
            "losses-reduced",
            "you have one number where a loss for each slot is needed.",
            "`cross_entropy` takes their mean unless it is told not to. Which argument tells it?",
            (
                lambda x, targets: losses_one_by_one(x, targets).mean(),
                lambda x, targets: losses_one_by_one(x, targets).sum(),
            ),
            error=r"shape '.*' is invalid for input of size 1$",
        ),
        Mistake(
            "left-flattened",
            "your losses are still in one line of B × T.",
            "The values are right. Which sizes did you join, and in what order?",
            lambda x, targets: losses_one_by_one(x, targets).flatten(),
        ),
        Mistake(*common.SOFTMAX_FIRST, lambda x, y: losses_one_by_one(x.softmax(2), y)),
        Mistake(*common.SIGN_FLIPPED, lambda x, targets: -losses_one_by_one(x, targets)),
        Mistake(*common.RAW_LOGITS, lambda x, targets: -picked(x, targets)),
        Mistake(
            "masked-too-soon",
            "you left out the slots whose target is 0.",
            "This function is given no pad id, and 0 may be a real class. Score every slot.",
            lambda x, targets: losses_one_by_one(x, targets) * (targets != 0),
        ),
    ),
    hints=(
        "Get the logits into one of the layouts in the table, and keep every slot's loss.",
        "Either swap the last two axes, or join B and T in both tensors and split them afterwards.",
    ),
)
