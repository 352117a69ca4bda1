"""The mean loss of the tokens that are scored."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_13_fine_tuning import common


def mean_over_scored_tokens(logits: Tensor, labels: Tensor) -> Tensor:
    rows = zip(logits, labels, strict=True)
    return -torch.cat([common.scored_one_by_one(*row) for row in rows]).mean()


def batched(logits: Tensor, labels: Tensor) -> Tensor:
    picked, scored = common.picked_log_probs(logits, labels)
    return -picked.sum() / scored.sum()


COUNT = "/ scored.sum()"
BOTH = f".sum() {COUNT}"

completion_loss = Exercise(
    "completion_loss",
    case=common.logits_and_labels,
    extra_cases=(common.gaps_and_an_empty_row, common.confident_logits),
    extremes=True,
    axes=common.LOSS_AXES,
    no_loop=True,
    reference=mean_over_scored_tokens,
    mistakes=(
        *common.scoring_mistakes(lambda picked, scored: -picked.sum() / scored.sum()),
        common.FIRST_COLUMN_COUNTED.by(altered(batched, COUNT, "/ (labels != -100).sum()")),
        catalogue.LOSS_DIVIDED_BY_ALL_POSITIONS.by(
            altered(batched, COUNT, "/ scored.numel()"),
            altered(batched, COUNT, "/ labels.numel()"),
            ask="The same goes for the prompt.",
        ),
        catalogue.TOTAL_DIVIDED_WRONGLY.by(altered(batched, COUNT, "/ len(labels)")),
        catalogue.SUM_NOT_DIVIDED.by(altered(batched, COUNT, "")),
        catalogue.LOSS_DIVIDED_TWICE.by(altered(batched, COUNT, f"{COUNT} ** 2")),
        catalogue.MEAN_OF_BATCH_MEANS.by(
            altered(batched, BOTH, ".sum(1).div(scored.sum(1)).mean()"),
            altered(batched, BOTH, ".sum(1).div(scored.sum(1)).nanmean()"),
            altered(batched, BOTH, ".sum(1).div(scored.sum(1).clamp(min=1)).mean()"),
        ),
        Mistake(
            "more-than-one-loss",
            "you gave a loss for each row, or for each token.",
            "`backward()` starts from one number, so all the rows' tokens go into a single mean.",
            (
                altered(batched, BOTH, ""),
                altered(batched, BOTH, ".sum(1) / scored.sum(1)"),
                altered(batched, BOTH, ".sum(1) / scored.sum()"),
                altered(batched, BOTH, ".sum(1)"),
            ),
        ),
    ),
    hints=(
        "It is lesson 06's masked loss, after the shift.",
        "`F.cross_entropy` leaves labels of -100 out of its sum and its count, without being told. "
        "Give it the classes on axis 1.",
    ),
)
