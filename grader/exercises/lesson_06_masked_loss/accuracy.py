"""The fraction of real tokens that a model gets right."""

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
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


def from_hits(combine: Answer) -> Answer:
    """An answer that marks every slot 1 or 0, then calls `combine(hits, real)`."""
    return lambda x, y, pad_id: combine((x.argmax(2) == y).float(), y != pad_id)


def among(kept: Tensor, logits: Tensor, targets: Tensor) -> Tensor:
    return (logits.argmax(2) == targets)[kept].float().mean()


token_accuracy = Exercise(
    "token_accuracy",
    case=partly_right,
    extra_cases=(every_kind_of_slot, pad_just_ahead, largest_logit_first, close_calls),
    extremes=True,
    reference=count_token_by_token,
    axes=common.LOSS_AXES,
    gradients=False,
    mistakes=(
        Mistake(
            "padding-counted-in-accuracy",
            "the padding counts in your accuracy.",
            "A model earns nothing by guessing padding, and loses nothing by missing it. "
            "Which slots belong in the fraction, above the line and below?",
            from_hits(lambda hits, real: hits.mean()),
        ),
        Mistake(
            "sum-includes-padding",
            "you divide by the real tokens, but count right guesses in the padding too.",
            "That can even pass 1. What two things must be true of a slot for it to score?",
            from_hits(lambda hits, real: hits.sum() / real.sum()),
        ),
        Mistake(
            "accuracy-divided-by-all-positions",
            "you count only real tokens as right, but divide by every slot.",
            "Each slot of padding then counts as a miss. How many tokens could have been right?",
            from_hits(lambda hits, real: (hits * real).mean()),
        ),
        Mistake(
            "masked-by-prediction",
            "you left out the slots where the model chose `pad_id`.",
            "Choosing it for a real token is a miss, and must count as one. "
            "Which tensor knows where the padding is?",
            (
                lambda x, y, p: among(x.argmax(2) != p, x, y),
                lambda x, y, p: among((x.argmax(2) != p) & (y != p), x, y),
            ),
        ),
        Mistake(
            *common.MEAN_OF_ROWS,
            from_hits(lambda hits, real: ((hits * real).sum(1) / real.sum(1)).mean()),
        ),
        Mistake(*common.MASK_INVERTED, from_hits(lambda hits, real: hits[~real].mean())),
        Mistake(*common.PAD_IS_ZERO, lambda x, y, p: among(y != 0, x, y)),
        Mistake(*common.ABOVE_PAD_ID, lambda x, y, p: among(y > p, x, y)),
        Mistake(
            "padding-made-to-match",
            "every slot of padding counts as right.",
            "This happens when the guesses and the targets are both zeroed there, which makes "
            "them equal. Apply the mask after the comparison, and to the count as well.",
            (
                from_hits(lambda hits, real: hits.masked_fill(~real, 1).mean()),
                from_hits(lambda hits, real: hits.masked_fill(~real, 1).sum() / real.sum()),
            ),
        ),
        Mistake(
            "pad-class-ruled-out",
            "where the model chooses `pad_id`, you score its second choice.",
            "The largest logit is the choice, whatever its class. Do you rule that class out?",
            lambda x, y, p: among(y != p, x.index_fill(2, torch.tensor(p), -torch.inf), y),
        ),
        Mistake(
            "error-rate-returned",
            "you returned the fraction that is wrong.",
            "Which comparison is True where the model is right?",
            lambda *inputs: 1 - count_token_by_token(*inputs),
        ),
        Mistake(
            "rows-scored-separately",
            "you scored each row, not each token.",
            "The result is one fraction for the whole batch, and every real token has one vote.",
            (
                from_hits(lambda hits, real: (hits * real).sum(1) / real.sum(1)),
                from_hits(lambda hits, real: hits.masked_fill(~real, 1).amin(1).mean()),
            ),
        ),
        Mistake(
            "accuracy-rounded",
            "your result is rounded, or is only ever 0 or 1.",
            "Leave rounding to whoever prints it. `//` rounds too, down to a whole number.",
            (
                lambda *inputs: round(count_token_by_token(*inputs), 2),
                lambda *inputs: int(count_token_by_token(*inputs)),
            ),
        ),
        Mistake(
            "largest-logit-for-its-class",
            "you compared the targets with the largest logits, where only their classes are "
            "needed.",
            "`amax` gives the value, and `max` along an axis gives a pair. Which method gives the "
            "place of the largest?",
            lambda x, y, p: (x.amax(2) == y)[y != p].float().mean(),
            error=r"'bool' object (is not subscriptable|has no attribute)",
            site=r"\.max\([^()]+\) ==|== <Tensor>\.max\([^()]+\)\)|<tuple> ==|== <tuple>",
        ),
        Mistake(
            "argmax-without-axis",
            "you took one `argmax` of the whole batch.",
            "With no axis it gives a single place among all the logits. Each slot needs a choice "
            "of its own: along which axis?",
            lambda x, y, p: (x.argmax() == y)[y != p].float().mean(),
        ),
        Mistake(
            "accuracy-not-a-fraction",
            "you returned a count or a percentage.",
            "The right tokens are counted correctly. What turns that into a number from 0 to 1?",
            (
                from_hits(lambda hits, real: hits[real].sum()),
                from_hits(lambda hits, real: 100 * hits[real].mean()),
            ),
        ),
        Mistake(
            "accuracy-divided-by-rows",
            "you divided by the number of rows.",
            "`len` of a batch is B. How many real tokens are there?",
            from_hits(lambda hits, real: hits[real].sum() / len(real)),
        ),
        Mistake(
            "argmax-over-steps",
            "you took the `argmax` along the time axis.",
            "That finds each class's best step. You want each step's best class: which axis of "
            "`(B, T, V)` should disappear?",
            (
                lambda x, y, p: (x.argmax(1) == y)[y != p].float().mean(),
                lambda x, y, p: ((x.argmax(1) == y) & (y != p)).sum() / (y != p).sum(),
            ),
        ),
        Mistake(
            "mean-of-bool",
            "you took the mean of a bool or integer tensor.",
            "`mean` needs floats. Convert first, or divide one sum by another.",
            error=r"mean\(\): could not infer output dtype",
        ),
    ),
    hints=(
        "Make two bool tensors `(B, T)`: where the model is right, and where the target is real.",
        "Count the slots where both are True, and divide by the number of real ones.",
    ),
)
