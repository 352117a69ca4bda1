"""The cases and the mistakes that several of these exercises share."""

from dataclasses import replace

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Inputs, Layout, Mistake
from grader.checking.general_mistakes import TENSOR_USED_AS_NUMBER
from grader.exercises import catalogue
from grader.exercises.shared.losses import FRAGILE_LOGS

LOSS_AXES = {"logits": "B T V", "targets": "B T", "result": "B T"}


def moderate_logits(layout: Layout, *front: int) -> Tensor:
    """Between -2 and 2, so that a small constant added before a logarithm does no harm."""
    return replace(layout, readable=False).values(*front, layout.classes)


def logits_and_targets(layout: Layout) -> Inputs:
    return {"logits": moderate_logits(layout, layout.batch, layout.width), "targets": layout.ids()}


def padded_batch(layout: Layout) -> Inputs:
    return {**logits_and_targets(layout), "pad_id": layout.pad_id}


def confident_batch() -> Inputs:
    """Sure and right, sure and wrong, all far below 0, all equal, and sure in the padding."""
    logits = torch.tensor(
        [
            [[120.0, 0.0, -5.0], [1.0, -4.0, 120.0], [-200.0, -203.0, -201.0], [0.0, 0.0, 0.0]],
            [[2.0, 0.0, 1.0], [150.0, -150.0, 0.0], [-150.0, 150.0, 0.0], [1.0, 2.0, 0.0]],
        ]
    )
    return {"logits": logits, "targets": torch.tensor([[0, 0, 2, 2], [2, 1, 1, 1]])}


def confident_padded_batch() -> Inputs:
    return {**confident_batch(), "pad_id": 1}


def _mean_from(log: Answer, mask: Answer) -> Answer:
    def answer(logits: Tensor, targets: Tensor, pad_id: int) -> Tensor:
        real = targets != pad_id
        index = targets.clamp(0, logits.size(2) - 1).unsqueeze(2)
        losses = -log(logits).gather(2, index).squeeze(2)
        return mask(losses, real).sum() / real.sum().clamp(min=1)

    return answer


# An infinite loss in the padding is gone after selecting, and NaN after multiplying.
FRAGILE_MEAN = catalogue.LOG_AFTER_SOFTMAX.by(
    *(_mean_from(log, mask) for log in FRAGILE_LOGS for mask in (torch.masked_select, torch.mul))
)
RAW_LOGITS = Mistake(
    "logits-not-normalised",
    "you used the target's logit alone, not its probability.",
    "A logit means something only beside those of the other classes. `nll_loss` does not compare "
    "them for you. Which step does?",
)
MASKED_LATE = Mistake(
    "mask-after-reduction",
    "your result is a multiple of the mean over every slot, padding included.",
    "This happens when a mask is applied after the loss has been averaged. By then it is one "
    "number, with the padding already in it. Which `reduction` keeps a loss for every slot?",
)
MASKED_BY_PREDICTION = Mistake(
    "masked-by-prediction",
    "you left out the slots where the model chose `pad_id`.",
    "Choosing it for a real token is a miss, and a model could escape every miss that way. Which "
    "tensor knows where the padding is?",
)
ABOVE_PAD_ID = Mistake(
    "real-ids-assumed-above-pad",
    "you took only the ids above `pad_id` for real.",
    "The pad id can lie anywhere among the classes. Which comparison leaves out that id alone?",
)
PAD_ID_AS_WEIGHT = Mistake(
    "pad-id-given-as-weight",
    "an int reached the loss as its `weight`.",
    "That is the third argument of `cross_entropy`, and the first of `nn.CrossEntropyLoss`. "
    "Did you pass `pad_id` without a name? Which argument did you mean?",
    error=r"argument 'weight' .*must be Tensor, not int|cannot assign 'int' object to buffer",
)
TENSORS_AS_SETTINGS = TENSOR_USED_AS_NUMBER.by(
    error=TENSOR_USED_AS_NUMBER.error,
    ask="Or did `nn.CrossEntropyLoss` get tensors? One call builds it, and a second uses it.",
)
