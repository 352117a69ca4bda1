"""A penalty that counts a row's own real tokens, and nothing else."""

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_14_generation import common


def rows_so_far(layout: Layout) -> Inputs:
    return {
        "logits": layout.values(layout.batch, layout.classes),
        "ids": layout.ids().flip(1),
        "mask": common.left_mask(layout),
        "penalty": 0.5 + layout.pad_id,
    }


def padding_like_any_token() -> Inputs:
    """The padding's id is real before it, after it, or nowhere, and the padding holds several."""
    ids = [[3, 1, 3, 3, 1, 1], [3, 3, 3, 0, 0, 2], [0, 4, 2, 0, 2, 2], [3, 4, 4, 1, 4, 0]]
    logits = LAYOUTS[0].values(4, 5)
    return {
        "logits": logits,
        "ids": torch.tensor(ids),
        "mask": common.mask_with_gaps(),
        "penalty": 2,
    }


def penalise_one_by_one(logits: Tensor, ids: Tensor, mask: Tensor, penalty: float) -> Tensor:
    result = logits.clone()
    for scores, row, real in zip(result, ids, mask, strict=True):
        for token in set(row[real].tolist()):
            scores[token] -= penalty
    return result


def batched(logits: Tensor, ids: Tensor, mask: Tensor, penalty: float) -> Tensor:
    counts = (F.one_hot(ids, logits.size(1)) * mask[:, :, None]).sum(1)
    seen = counts > 0
    return logits - penalty * seen


REAL = "mask[:, :, None]"
SEEN = "counts > 0"
LOWERED = "logits - penalty * seen"

penalise_repeats = Exercise(
    "penalise_repeats",
    case=rows_so_far,
    extra_cases=(padding_like_any_token,),
    extremes=True,
    axes={"logits": "B V", "ids": "B T", "mask": "B T", "result": "B V"},
    no_loop=True,
    gradients=False,
    reference=penalise_one_by_one,
    mistakes=(
        Mistake(
            "padding-penalised",
            "an id is penalised for being in the padding.",
            "Then a row is scored differently as soon as a longer one joins its batch. Overwriting "
            "the padding with another id only moves the penalty there.",
            (
                altered(batched, REAL, "1"),
                altered(batched, REAL, "1", SEEN, "counts"),
                altered(batched, REAL, "1", "(ids,", "(ids.where(mask, ids[:, -1:]),"),
                altered(batched, REAL, "1", "(ids,", "(ids * mask,"),
                altered(
                    batched, REAL, "1", "(ids,", "(ids.masked_fill(~mask, logits.size(1) - 1),"
                ),
            ),
        ),
        Mistake(
            "filler-id-has-no-logit",
            "you use an id that has no logit.",
            "A filler such as -1 or -100 keeps the padding out only if there is a column for it to "
            "go to. Can each padded slot keep its id, and count for nothing?",
            error=r"index -\d+ is out of bounds|Class values must be non-negative",
        ),
        Mistake(
            "other-rows-penalised",
            "a row is penalised for tokens of the other rows.",
            "Selecting with a mask makes one flat list, which no longer says whose each token was. "
            "And a `:` on the batch axis means every row.",
            (
                altered(batched, SEEN, "counts.any(0)"),
                altered(batched, SEEN, "counts.any(0)", REAL, "1"),
            ),
        ),
        Mistake(
            "penalised-each-time",
            "a token is penalised once for each time that it occurs.",
            "That is another rule, the frequency penalty. Here it matters only whether it occurs.",
            altered(batched, SEEN, "counts"),
        ),
        Mistake(
            "padding-unmarks-token",
            "a real token escapes its penalty when the padding holds the same id.",
            "When two slots write to one place, as `scatter` and indexing let them, only one write "
            "is kept, and it may be the padding's. Can you add them up, or leave the padding out?",
            (
                altered(batched, SEEN, "torch.zeros_like(logits).scatter(1, ids, mask.float())"),
                altered(
                    batched, SEEN, "torch.zeros_like(logits).scatter(1, ids * mask, mask.float())"
                ),
            ),
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(
            altered(batched, REAL, "(ids != 0)[:, :, None]"),
            altered(batched, REAL, "(ids * mask != 0)[:, :, None]"),
            ask="Here only the mask says what is real.",
        ),
        catalogue.MASK_INVERTED.by(altered(batched, REAL, f"~{REAL}")),
        Mistake(
            "penalty-not-subtracted",
            "you found the right tokens, but did not subtract the penalty from their logits.",
            "Adding rewards a repeat, and so does dividing a logit that is negative. Each of those "
            "logits should end up lower by exactly `penalty`.",
            tuple(
                altered(batched, LOWERED, f"torch.where(seen, {changed}, logits)")
                for changed in (
                    "logits + penalty",
                    "logits / penalty",
                    "logits * penalty",
                    "torch.where(logits < 0, logits * penalty, logits / penalty)",
                    "-penalty",
                    "-torch.inf",
                    "logits - 1",
                )
            ),
        ),
    ),
    hints=(
        "First make a bool tensor `(B, V)`: has this row a real token with this id?",
        "Comparing `ids`, with a new last axis, against the numbers 0 to V - 1 gives `(B, T, V)`: "
        "which id each slot holds. Switch off the padded slots there.",
        "`any` along the time axis then gives `(B, V)`. In a product, True counts as 1.",
    ),
)
