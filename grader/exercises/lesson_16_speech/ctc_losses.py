"""The CTC loss of each row of a batch."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from grader.checking.exercise import Altered, Answer, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.shared.steps import mask_one_by_one, real_steps

NOT_A_CLASS = "a target given to ctc_loss is not one of its classes"


def ctc_inputs(
    logits: Tensor, lengths: Any, targets: Any, target_lengths: Any, blank: int
) -> Inputs:
    given = {"logits_lengths": lengths, "target": targets, "target_lengths": target_lengths}
    return {"logits": logits, **{k: torch.as_tensor(v) for k, v in given.items()}, "blank": blank}


def targets_that_fit(layout: Layout) -> Inputs:
    """Rows of 2n - 1 frames or more have room for any n letters."""
    lengths = layout.length_tensor()
    target_lengths = ((lengths + 1) // 2).clamp(max=4)
    width = int(target_lengths.max()) + layout.batch % 2
    shifts = torch.randint(1, layout.classes, (layout.batch, width))
    targets = (layout.pad_id + shifts) % layout.classes
    logits = torch.randn(layout.batch, layout.width, layout.classes)
    return ctc_inputs(logits, lengths, targets, target_lengths, layout.pad_id)


def targets_that_do_not_fit() -> Inputs:
    """One has too many letters, one no room for its blank, and two fit exactly."""
    targets = [[1, 2, 3], [2, 2, 0], [3, 1, 2], [1, 1, 0]]
    return ctc_inputs(torch.randn(4, 3, 4), [2, 2, 3, 3], targets, [3, 2, 3, 2], 0)


def sure_and_wrong() -> Inputs:
    logits = torch.tensor([[[0.0, 60.0, -60.0], [1.0, 2.0, 3.0]]])
    return ctc_inputs(logits, [1], [[2]], [1], 0)


class TargetsChecked(TorchFunctionMode):
    """`ctc_loss` does not check its targets, and its backward pass writes wherever they point."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is F.ctc_loss:
            log_probs, ids, _, lengths = args
            if ids.ndim == 2:
                ids = ids[mask_one_by_one(torch.as_tensor(lengths).flatten(), ids.size(1))]
            if ((ids < 0) | (ids >= log_probs.size(-1))).any():
                raise IndexError(f"{NOT_A_CLASS}, of which there are {log_probs.size(-1)}")
        return result


def with_targets_checked(answer: Answer, **inputs: Any) -> Any:
    with TargetsChecked():
        return answer(*inputs.values())


def losses_one_by_one(
    logits: Tensor, lengths: Tensor, targets: Tensor, target_lengths: Tensor, blank: int
) -> Tensor:
    rows = zip(real_steps(logits, lengths), real_steps(targets, target_lengths), strict=True)
    losses = []
    for row, target in rows:
        sizes = torch.tensor(len(row)), torch.tensor(len(target))
        loss = F.ctc_loss(row.log_softmax(1), target, *sizes, blank, "sum")
        losses.append(loss if loss.isfinite() else torch.zeros(()))
    return torch.stack(losses)


def batched(logits: Tensor, frames: Tensor, targets: Tensor, letters: Tensor, blank: int) -> Tensor:
    log_probs = logits.log_softmax(2).transpose(0, 1)
    losses = F.ctc_loss(log_probs, targets, frames, letters, blank, "none", True)
    return losses


def slip(*changes: str) -> tuple[Altered, Altered]:
    """Whoever makes it may not have come to `zero_infinity` yet."""
    return altered(batched, *changes), altered(batched, *changes, "True", "False")


LENGTHS = "frames, letters,"

ctc_losses = Exercise(
    "ctc_losses",
    case=targets_that_fit,
    extra_cases=(targets_that_do_not_fit, sure_and_wrong),
    axes={"logits": "B T V", "target": "B S", "result": "B"},
    no_loop=True,
    probe=with_targets_checked,
    reference=losses_one_by_one,
    mistakes=(
        Mistake(
            "ctc-without-log-probabilities",
            "what you give the loss is not log-probabilities.",
            "`cross_entropy` makes its own, but `ctc_loss` takes what it gets, and may then come "
            "out negative. Which function turns logits into log-probabilities?",
            (
                *slip(".log_softmax(2)", ""),
                *slip("log_softmax", "softmax"),
                *slip("_softmax(2)", "()"),
            ),
        ),
        catalogue.SOFTMAX_BEFORE_CROSS_ENTROPY.by(*slip("logits.log", "logits.softmax(2).log")),
        catalogue.LOG_AFTER_SOFTMAX.by(*slip("log_softmax(2)", "softmax(2).log()")),
        catalogue.SOFTMAX_WRONG_AXIS.by(*slip("(2)", "(1)"), *slip("(2)", "(0)")),
        Mistake(
            "ctc-given-batch-first",
            "the loss does not get the batch on axis 1.",
            "`ctc_loss` has no `batch_first`. It always reads `(T, B, V)`, and is silently wrong "
            "when B equals T.",
            (*slip(".transpose(0, 1)", ""), *slip("(0, 1)", "(1, 2)"), *slip("(0, 1)", "(0, 2)")),
        ),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            *slip(".transpose(0, 1)", ".reshape(logits.transpose(0, 1).shape)")
        ),
        Mistake(
            "ctc-paths-cross-padding",
            "every row's paths run through all T frames, padding included.",
            "Examples often pass the width as every row's length, since their rows are all full. "
            "Which input says how many frames are real?",
            slip(LENGTHS, "torch.full_like(frames, logits.size(1)), letters,"),
        ),
        Mistake(
            "ctc-spells-target-padding",
            "the padding of the targets counts as letters.",
            "`ctc_loss` has no `ignore_index`, and the padding may hold any id. What tells it "
            "where a target ends?",
            (
                *slip(LENGTHS, "frames, torch.full_like(letters, targets.size(1)),"),
                *slip(LENGTHS, "frames, (targets != blank).sum(1),"),
                *slip(LENGTHS, "frames, (targets != 0).sum(1),"),
            ),
        ),
        Mistake(
            "ctc-lengths-mixed-up",
            "the two kinds of length are not each in their place.",
            "The first counts the frames of the logits, and the second the letters of the target.",
            (*slip(LENGTHS, "letters, frames,"), *slip(LENGTHS, "letters, letters,")),
        ),
        Mistake(
            "ctc-blank-not-passed",
            "the loss takes a fixed class for the blank, whatever `blank` is.",
            "PyTorch assumes 0, and other libraries the last class. Then a letter is treated as "
            "the blank, and no error is raised.",
            (*slip('blank, "none"', '0, "none"'), *slip('blank, "n', 'logits.size(2) - 1, "n')),
        ),
        Mistake(
            "ctc-losses-reduced",
            "you return one number for the batch, not one for each row.",
            "`ctc_loss` averages unless it is told otherwise, as `cross_entropy` does. Which "
            "`reduction` keeps the rows apart?",
            (
                *slip('"none"', '"mean"'),
                *slip('blank, "none"', '0, "mean"'),
                *slip('"none"', '"sum"'),
                *slip("return losses", "return losses.mean()"),
            ),
        ),
        Mistake(
            "ctc-losses-divided",
            "each row's loss is divided by a length.",
            "The default reduction does that on its way to a mean. Here the caller decides what "
            "to divide by.",
            (
                *slip("return losses", "return losses / letters"),
                *slip("return losses", "return losses / frames"),
            ),
        ),
        Mistake(
            "ctc-infinity-kept",
            "a target that does not fit gets an infinite or a huge loss.",
            "No path spells it, so its probability is 0. One such row ruins a training step. "
            "Which argument of `ctc_loss` is for this?",
            (
                altered(batched, "True", "False"),
                altered(batched, "True", "False", "return losses", "return losses.nan_to_num()"),
                altered(
                    batched, "True", "False", "return losses", "return losses * (frames >= letters)"
                ),
                altered(
                    batched,
                    *("True", "False"),
                    *("return losses", "return losses.where(frames >= letters, 0)"),
                ),
            ),
        ),
        Mistake(
            "ctc-arguments-of-wrong-kind",
            "`ctc_loss` does not accept the kinds of argument that it was given.",
            "Its two lengths must both be tensors, or both be lists, with an entry for each row. "
            "`blank` is an int, and `reduction` is a string. Are they in the order of the table?",
            error=r"ctc_loss\(\) received an invalid combination|not a valid value for reduction",
        ),
        Mistake(
            "ctc-target-not-a-class",
            "a target is not among the classes that the loss was given.",
            "`ctc_loss` reads the classes from the last axis, and the ids need no shifting. "
            "Outside this check it would read stray memory, and raise no error.",
            error=NOT_A_CLASS,
        ),
    ),
    hints=(
        "One call of `F.ctc_loss` does it all. Go down the table of its arguments: which of your "
        "inputs is not yet in the form that it wants?",
        "The logits need two changes, one to their values and one to their layout. All three of "
        "the optional arguments need setting.",
    ),
)
