"""Cross-entropy before any masking: one token, then every slot."""

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_06_masked_loss import common


def one_token(layout: Layout) -> Inputs:
    logits = common.moderate_logits(layout)
    # By rank, so that in every seed some targets are the model's choice and some are not.
    rank = layout.batch % layout.classes - 1
    return {"logits": logits, "target": logits.argsort(descending=True)[rank]}


def loss_of_token(logits: Tensor, target: Tensor) -> Tensor:
    return logits.logsumexp(0) - logits[target]


one_token_loss = Exercise(
    "one_token_loss",
    case=one_token,
    reference=loss_of_token,
    mistakes=(
        Mistake(*common.SIGN_FLIPPED, lambda x, target: -loss_of_token(x, target)),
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
        Mistake(
            *common.RAW_LOGITS,
            (
                lambda x, target: -x[target],
                lambda x, target: -x[target].log(),
                lambda x, target: -x[target].softmax(0).log(),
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
            (
                lambda x, target: -x.softmax(0)[target].log2(),
                lambda x, target: -x.softmax(0)[target].log10(),
            ),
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
            ),
        ),
        Mistake(
            "softmax-axis-missing",
            "you asked for an axis that these logits do not have.",
            "One token's logits are `(V,)`. What is the number of their only axis?",
            error=r"Dimension out of range",
        ),
    ),
    hints=(
        "There are three steps: probabilities, then the target's own, then minus its logarithm.",
        "A scalar tensor works as an index. Use the tensor's `log`, since `math.log` drops the "
        "gradient.",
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


token_losses = Exercise(
    "token_losses",
    case=common.logits_and_targets,
    reference=losses_one_by_one,
    axes=common.LOSS_AXES,
    no_loop=True,
    mistakes=(
        Mistake(
            *common.CLASSES_LAST,
            (
                lambda x, targets: F.cross_entropy(x, targets, reduction="none"),
                lambda x, targets: -picked(x.log_softmax(1), targets),
            ),
            error=r"Expected target size",
        ),
        Mistake(*common.VIEWED, lambda x, targets: losses_one_by_one(viewed(x), targets)),
        Mistake(*common.ROWS_DIFFER, error=r"Expected input batch_size"),
        *common.MISCALLED,
        Mistake(
            "losses-reduced",
            "you combined the losses into one number.",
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
