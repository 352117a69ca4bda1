"""The fraction of real tokens that a model gets right."""

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_06_masked_loss import common


def choosing(guesses: Tensor, classes: int) -> Tensor:
    """Logits whose largest is at each guess, by a clear margin."""
    return torch.rand(*guesses.shape, classes) * 2 - 1 + 3 * F.one_hot(guesses, classes)


def partly_right(layout: Layout) -> Inputs:
    targets = layout.ids()
    missed = torch.rand(targets.shape) < 0.4
    missed[0, 0], missed[-1, -1] = False, True
    guesses = (targets + missed * torch.randint_like(targets, 1, layout.classes)) % layout.classes
    logits = choosing(guesses, layout.classes)
    return {"logits": logits, "targets": targets, "pad_id": layout.pad_id}


def every_kind_of_slot() -> Inputs:
    """Real and padded slots, each guessed right and wrong, and the pad id guessed for a token."""
    targets = torch.tensor([[0, 1, 0, 1, 3], [3, 2, 2, 2, 2], [1, 3, 2, 2, 2]])
    guesses = torch.tensor([[0, 2, 2, 3, 3], [3, 2, 2, 2, 2], [1, 3, 0, 2, 2]])
    return {"logits": choosing(guesses, 4), "targets": targets, "pad_id": 2}


def pad_just_ahead() -> Inputs:
    """At one real slot the model chooses the pad id, and the target is its second choice."""
    logits = torch.tensor([[[0.5, 1.5, 2.5], [2.5, 0.5, 1.5], [0.5, 2.5, 1.5], [1.5, 0.5, 2.5]]])
    return {"logits": logits, "targets": torch.tensor([[1, 0, 1, 2]]), "pad_id": 2}


def largest_logit_first() -> Inputs:
    """All is guessed right. A bare `argmax` gives 1, so it scores here, and `amax` does not."""
    targets = torch.tensor([[1, 2, 1], [2, 0, 0]])
    logits = choosing(targets, 3)
    logits[0, 0, 1] = 4.5
    return {"logits": logits, "targets": targets, "pad_id": 0}


def close_calls() -> Inputs:
    """Narrow wins, far below and far above 0. Twice the largest logit equals the target's id."""
    logits = torch.tensor(
        [
            [[-203.0, -200.0, -201.0], [200.0, 201.0, 203.0], [0.5, 0.51, 0.49], [0.0, -1.0, 1.0]],
            [[2.0, 0.0, 1.0], [-3.0, -2.0, -1.0], [1.0, 3.0, 0.0], [0.0, 1.0, 2.0]],
        ]
    )
    return {"logits": logits, "targets": torch.tensor([[1, 2, 1, 1], [2, 2, 1, 0]]), "pad_id": 0}


def count_token_by_token(logits: Tensor, targets: Tensor, pad_id: int) -> float:
    slots = zip(logits.flatten(0, 1).tolist(), targets.flatten().tolist(), strict=True)
    hits = [scores[target] == max(scores) for scores, target in slots if target != pad_id]
    return sum(hits) / len(hits)


def batched(logits: Tensor, targets: Tensor, pad_id: int) -> Tensor:
    guesses = logits.argmax(2)
    real = targets != pad_id
    hits = (guesses == targets) & real
    return hits.sum() / real.sum()


token_accuracy = Exercise(
    "token_accuracy",
    case=partly_right,
    extra_cases=(every_kind_of_slot, pad_just_ahead, largest_logit_first, close_calls),
    extremes=True,
    axes=common.LOSS_AXES,
    gradients=False,
    reference=count_token_by_token,
    mistakes=(
        Mistake(
            "padding-counted-in-accuracy",
            "the padding counts in your accuracy.",
            "A model earns nothing by guessing padding, and loses nothing by missing it. "
            "Which slots belong in the fraction, above the line and below?",
            altered(batched, "& real", "", "real.sum()", "real.numel()"),
        ),
        catalogue.SUM_INCLUDES_PADDING.by(
            altered(batched, "& real", ""), ask="Here, a right guess in the padding still scores."
        ),
        catalogue.LOSS_DIVIDED_BY_ALL_POSITIONS.by(altered(batched, "real.sum()", "real.numel()")),
        catalogue.TOTAL_DIVIDED_WRONGLY.by(altered(batched, "real.sum()", "len(real)")),
        catalogue.MEAN_OF_BATCH_MEANS.by(
            altered(batched, "hits.sum() / real.sum()", "(hits.sum(1) / real.sum(1)).mean()")
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(altered(batched, "!= pad_id", "!= 0")),
        common.ABOVE_PAD_ID.by(altered(batched, "!=", ">")),
        common.MASKED_BY_PREDICTION.by(
            altered(batched, "targets !=", "guesses !="),
            altered(batched, "targets != pad_id", "(targets != pad_id) & (guesses != pad_id)"),
        ),
        Mistake(
            "padding-made-to-match",
            "every slot of padding counts as right.",
            "This happens when the guesses and the targets are both zeroed there, which makes "
            "them equal. Apply the mask after the comparison, and to the count as well.",
            (
                altered(batched, "& real", "| ~real"),
                altered(batched, "& real", "| ~real", "real.sum()", "real.numel()"),
            ),
        ),
        Mistake(
            "largest-logit-for-its-class",
            "you compared the targets with the largest logits, where only their classes are "
            "needed.",
            "`amax` gives the value, and `max` along an axis gives a pair. Which method gives the "
            "place of the largest?",
            altered(batched, "argmax", "amax"),
            error=r"'bool' object (is not subscriptable|has no attribute)",
            site=r"\.max\([^()]+\) ==|== <Tensor>\.max\([^()]+\)\)|<tuple> ==|== <tuple>",
        ),
    ),
    hints=(
        "Make two bool tensors `(B, T)`: where the model is right, and where the target is real.",
        "Count the slots where both are True, and divide by the number of real ones.",
    ),
)
