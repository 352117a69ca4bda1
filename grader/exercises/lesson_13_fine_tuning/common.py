"""The cases and the mistakes that several of these exercises share."""

import random
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.shared.losses import FRAGILE_LOGS, SHAPES_DO_NOT_FIT

IGNORED = -100
LOSS_AXES = {"logits": "B T V", "labels": "B T"}


def labels_for(layout: Layout) -> Tensor:
    """`(B, T + 1)`, so that every row has a token to score. Row 0 has no prompt, and scores a 0."""
    labels = torch.full((layout.batch, layout.width + 1), IGNORED)
    for row, length in enumerate(layout.lengths):
        start = random.randint(1, length) if row else 0
        labels[row, start : length + 1] = torch.randint(layout.classes, (length + 1 - start,))
    labels[0, 1] = 0
    return labels


def logits_and_labels(layout: Layout) -> Inputs:
    shape = (layout.batch, layout.width + 1, layout.classes)
    return {"logits": replace(layout, readable=False).values(*shape), "labels": labels_for(layout)}


def gaps_and_an_empty_row() -> Inputs:
    """Two turns of a conversation in row 0. After the shift, T equals V."""
    labels = torch.tensor([[-100, 2, -100, 0, 1], [-100] * 5, [3, -100, -100, 2, -100]])
    return {"logits": torch.randn(3, 5, 4), "labels": labels}


def confident_logits() -> Inputs:
    """Sure and right, sure and wrong, all far below 0, and sure where nothing is scored."""
    logits = torch.tensor(
        [
            [[120.0, 0.0, -5.0], [1.0, -4.0, 120.0], [-200.0, -203.0, -201.0], [0.0, 0.0, 0.0]],
            [[2.0, 0.0, 1.0], [-150.0, 150.0, 0.0], [150.0, -150.0, -150.0], [1.0, 2.0, 0.0]],
        ]
    )
    return {"logits": logits, "labels": torch.tensor([[-100, 0, 0, 2], [-100, 1, -100, -100]])}


def scored_one_by_one(logits: Tensor, labels: Tensor) -> Tensor:
    """For one row, `(T, V)` and `(T,)`: the log-probability of each token that is scored."""
    scored = labels[1:] != IGNORED
    return logits[:-1][scored].log_softmax(1).gather(1, labels[1:][scored, None])[:, 0]


def picked_log_probs(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The log-probability of each label, with 0 where it is not scored, and where it is."""
    logits, labels = logits[:, :-1], labels[:, 1:]
    scored = labels != IGNORED
    picked = logits.log_softmax(2).gather(2, labels.clamp(min=0)[..., None])[..., 0]
    return picked.where(scored, 0.0), scored


SHIFT = "logits[:, :-1], labels[:, 1:]"
KEEP = "picked.where(scored, 0.0)"
SHIFTED_BACKWARDS = Mistake(
    "shifted-backwards",
    "you score each output on the token before it.",
    "The model has read that one already. Which tensor should lose its first column, and which "
    "its last?",
)
SHIFTED_TWICE = Mistake(
    "shifted-twice",
    "you score each output on the token after next.",
    "This happens when labels are shifted, and then given to something that shifts them again. "
    "How many times does that happen on your way to the result?",
)
SHIFT_WRAPS = Mistake(
    "shift-wraps-round",
    "the label in column 0 is scored under the output in the last column.",
    "`roll` brings what falls off one end back at the other. Nothing comes before column 0, so "
    "nothing predicts it.",
)
SHIFTED_ACROSS_ROWS = Mistake(
    "shifted-across-rows",
    "your shift scores one row's output on another row's label.",
    "This happens when it runs along the batch axis, or comes after flattening. Which axis counts "
    "the steps?",
)
MASK_NOT_SHIFTED = Mistake(
    "mask-not-shifted",
    "your labels are shifted, but your mask is not.",
    "So a completion loses its first token, and a slot after its end counts. Which labels did you "
    "compare with -100?",
)
IGNORED_SCORED = Mistake(
    "ignored-label-scored",
    "a label of -100 is scored as if it were class 0.",
    "A stand-in gets it through the look-up, and must be left out afterwards. Did you make your "
    "mask before the stand-in went in, and use it after?",
)
CLASS_ZERO_IGNORED = Mistake(
    "class-zero-ignored",
    "you left out the labels that are 0.",
    "0 is a class like any other here. Only -100 marks a slot that is not scored.",
)
NO_LOG_SOFTMAX = Mistake(
    "not-log-probabilities",
    "you used logits or plain probabilities where log-probabilities are needed.",
    "A logit means something only beside the other classes', and the probabilities of a "
    "sequence's tokens multiply. Which function gives numbers that add?",
)
SIGN_FLIPPED = Mistake(
    "loss-for-log-probability",
    "your result has the right size and the wrong sign.",
    "A log-probability is never above 0. A cross-entropy is minus a log-probability, so it is "
    "never below 0. Which is wanted here?",
)
FIRST_COLUMN_COUNTED = Mistake(
    "first-column-counted",
    "your count of tokens includes labels in column 0.",
    "No output predicts that column, so its label is in no total. Count the labels that are left "
    "after the shift.",
)
SHAPES_DIFFER = catalogue.CLASS_DIM_LAST.by(
    error=SHAPES_DO_NOT_FIT, ask="And did the shift take one column from each tensor?"
)
IGNORED_LOOKED_UP = Mistake(
    "ignored-label-looked-up",
    "an index is out of range.",
    "This happens when -100 is looked up as a class. `cross_entropy` skips it by default, but "
    "`gather`, `one_hot` and indexing do not. What could stand in for it during the look-up?",
    error=r"index -100 is out of bounds|Class values must be non-neg",
)
OTHER_INDEX_IGNORED = Mistake(
    "ignore-index-changed",
    "your loss takes -100 for a class.",
    "This happens when `ignore_index` is set to something else, such as the pad id. What marks "
    "the slots to skip in these labels?",
    error=r"Target -100 is out of bounds",
)


def scoring_mistakes(reduce: Answer) -> tuple[Mistake, ...]:
    """The ways to pick the wrong log-probabilities. `reduce` makes a result of them."""

    def by(*changes: str) -> Answer:
        wrong = cache(altered(picked_log_probs, *changes).build)
        return lambda logits, labels: reduce(*wrong()(logits, labels))

    fragile = (
        by("logits.log_softmax(2)", f"FRAGILE_LOGS[{number}](logits)", KEEP, keep)
        for number in range(len(FRAGILE_LOGS))
        for keep in (KEEP, "picked * scored")
    )
    return (
        catalogue.TARGETS_NOT_SHIFTED.by(
            by(SHIFT, "logits, labels"),
            by(SHIFT, "logits, labels", KEEP, f"-{KEEP}"),
            by(SHIFT, "logits[:, 1:], labels[:, 1:]"),
            by(SHIFT, "logits[:, :-1], labels[:, :-1]"),
        ),
        SHIFTED_BACKWARDS.by(by(SHIFT, "logits[:, 1:], labels[:, :-1]")),
        SHIFTED_TWICE.by(by(SHIFT, "logits[:, :-2], labels[:, 2:]")),
        SHIFT_WRAPS.by(by(SHIFT, "logits, labels.roll(-1, 1)")),
        SHIFTED_ACROSS_ROWS.by(
            by(SHIFT, "logits[:-1], labels[1:]"),
            by(
                SHIFT,
                "logits, torch.nn.functional.pad(labels.flatten(), (-1, 1), value=IGNORED)"
                ".view_as(labels)",
            ),
        ),
        catalogue.MASK_INVERTED.by(by("(scored,", "(~scored,")),
        MASK_NOT_SHIFTED.by(
            by("labels[:, 1:]", "(whole := labels)[:, 1:]", "labels !=", "whole[:, :-1] !=")
        ),
        IGNORED_SCORED.by(by("labels != IGNORED", "labels == labels"), by(KEEP, "picked")),
        CLASS_ZERO_IGNORED.by(by("!= IGNORED", "> 0")),
        NO_LOG_SOFTMAX.by(by(".log_softmax(2)", ""), by("log_softmax", "softmax")),
        SIGN_FLIPPED.by(by(KEEP, f"-{KEEP}")),
        IGNORED_LOOKED_UP,
        OTHER_INDEX_IGNORED,
        catalogue.SOFTMAX_WRONG_AXIS.by(
            by("log_softmax(2)", "log_softmax(1)"),
            by(
                "logits.log_softmax(2)", "logits", "logits[:, :-1]", "logits.log_softmax(1)[:, :-1]"
            ),
            by("log_softmax(2)", "log_softmax(0)"),
        ),
        catalogue.SOFTMAX_BEFORE_CROSS_ENTROPY.by(by("log_softmax", "softmax(2).log_softmax")),
        catalogue.LOG_AFTER_SOFTMAX.by(*fragile),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            by("logits.log_softmax", "logits.reshape(logits.mT.shape).mT.log_softmax")
        ),
        SHAPES_DIFFER,
    )
