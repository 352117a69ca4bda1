"""The cross-entropy of every slot, before any masking."""

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Exercise, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_06_masked_loss import common
from grader.exercises.shared.losses import FRAGILE_LOGS, SHAPES_DO_NOT_FIT


def losses_one_by_one(logits: Tensor, targets: Tensor) -> Tensor:
    rows = zip(logits, targets, strict=True)
    return torch.stack([F.cross_entropy(*row, reduction="none") for row in rows])


def batched(logits: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits.mT, targets, reduction="none")


token_losses = Exercise(
    "token_losses",
    case=common.logits_and_targets,
    extra_cases=(common.confident_batch,),
    extremes=True,
    axes=common.LOSS_AXES,
    no_loop=True,
    reference=losses_one_by_one,
    mistakes=(
        catalogue.CLASS_DIM_LAST.by(
            altered(batched, ".mT", ""), F.cross_entropy, error=SHAPES_DO_NOT_FIT
        ),
        catalogue.LOG_AFTER_SOFTMAX.by(
            *(lambda x, y, f=f: F.nll_loss(f(x).mT, y, reduction="none") for f in FRAGILE_LOGS)
        ),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(altered(batched, ".mT", ".reshape(logits.mT.shape)")),
        Mistake(
            "losses-reduced",
            "you have one number where a loss for each slot is needed.",
            "`cross_entropy` takes their mean unless it is told not to. Which argument tells it?",
            (altered(batched, "none", "mean"), altered(batched, "none", "sum")),
            error=r"shape '.*' is invalid for input of size 1$",
        ),
        catalogue.LEFT_FLATTENED.by(lambda logits, targets: batched(logits, targets).flatten()),
        catalogue.SOFTMAX_BEFORE_CROSS_ENTROPY.by(altered(batched, ".mT", ".softmax(2).mT")),
        common.RAW_LOGITS.by(altered(batched, "cross_entropy", "nll_loss")),
        common.TENSORS_AS_SETTINGS,
    ),
    hints=(
        "Get the logits into one of the layouts in the table, and keep every slot's loss.",
        "Either swap the last two axes, or join B and T in both tensors and split them afterwards.",
    ),
)
