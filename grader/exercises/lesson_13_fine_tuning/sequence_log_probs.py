"""The log-probability of each row's completion."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_13_fine_tuning import common


def sum_one_by_one(logits: Tensor, labels: Tensor) -> Tensor:
    rows = zip(logits, labels, strict=True)
    return torch.stack([common.scored_one_by_one(*row).sum() for row in rows])


def batched(logits: Tensor, labels: Tensor) -> Tensor:
    picked, scored = common.picked_log_probs(logits, labels)  # noqa: RUF059 - alterations use it
    return picked.sum(1)


sequence_log_probs = Exercise(
    "sequence_log_probs",
    case=common.logits_and_labels,
    extra_cases=(common.gaps_and_an_empty_row, common.confident_logits),
    extremes=True,
    axes={**common.LOSS_AXES, "result": "B"},
    no_loop=True,
    reference=sum_one_by_one,
    mistakes=(
        *common.scoring_mistakes(lambda picked, scored: picked.sum(1)),
        Mistake(
            "log-probabilities-averaged",
            "you took a mean for each row, where the sum is wanted.",
            "A completion's probability is the product of its tokens', so its logarithm is their "
            "sum. Nothing is divided.",
            tuple(
                altered(batched, ".sum(1)", mean)
                for mean in (
                    ".mean(1)",
                    ".sum(1) / scored.sum(1)",
                    ".sum(1) / scored.sum(1).clamp(min=1)",
                )
            ),
        ),
        Mistake(
            "one-score-for-the-batch",
            "you gave one number for the whole batch.",
            "Each row needs its own. `cross_entropy` and `sum` reduce everything unless they are "
            "told otherwise, and a bool index forgets the rows.",
            tuple(
                altered(batched, "picked.sum(1)", f"{sign}picked[scored].{reduction}()")
                for sign in ("", "-")
                for reduction in ("sum", "mean")
            ),
        ),
        Mistake(
            "log-probabilities-not-summed",
            "you gave a number for every token.",
            "Those are right. What makes one number of each row's?",
            altered(batched, ".sum(1)", ""),
        ),
        catalogue.POOLED_WRONG_AXIS.by(altered(batched, "sum(1)", "sum(0)")),
    ),
    hints=(
        "Begin with the shift: the last column of `logits` and the first of `labels` have no "
        "partner.",
        'A token\'s log-probability is minus its cross-entropy. With `reduction="none"`, '
        "`F.cross_entropy` gives 0 wherever the label is -100.",
        "It wants the classes on axis 1. Then add up along the time axis, and mind the sign.",
    ),
)
