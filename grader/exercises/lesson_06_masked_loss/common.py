"""The cases and the messages that several of these exercises share."""

from dataclasses import replace

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Inputs, Mistake
from grader.checking.layouts import Layout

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


def _log_after_adding(constant: float) -> Answer:
    return lambda x: (x.softmax(-1) + constant).log()


# Log-probabilities that are right for moderate logits only.
FRAGILE_LOGS: tuple[Answer, ...] = (
    lambda x: x.softmax(-1).log(),
    lambda x: (x.exp() / x.exp().sum(-1, keepdim=True)).log(),
    lambda x: x - x.exp().sum(-1, keepdim=True).log(),
    *(_log_after_adding(10.0**-power) for power in (6, 7, 8, 9, 10, 12, 15, 20, 30)),
)

LOG_OF_SOFTMAX = (
    "log-after-softmax",
    "your result is right for moderate logits, but not for very confident ones.",
    "This happens when the softmax and the logarithm are separate steps. A tiny probability is "
    "rounded to 0, whose logarithm is -inf, and `exp` of a large logit is inf. Adding a small "
    "constant only caps the loss. Which function does both steps in one?",
)
OUT_OF_RANGE = (
    "pad-id-looked-up",
    "a target or an index is out of range.",
    "This happens when a pad id that has no logit is looked up as a class. It must be left out "
    "before the look-up, not masked after. Does `pad_id` reach the loss itself, and are the "
    "classes on the axis where you look for them?",
)
SHAPES_DO_NOT_FIT = r"Expected input batch_size|Expected target size"
SOFTMAX_FIRST = (
    "softmax-before-cross-entropy",
    "the softmax is applied twice.",
    "`cross_entropy` does its own, so it takes any probabilities that it is given for logits. "
    "What should it get?",
)
SIGN_FLIPPED = (
    "loss-sign-flipped",
    "your loss has the wrong sign.",
    "A probability is at most 1, so its logarithm is at most 0. A loss must fall as the model "
    "gets better.",
)
RAW_LOGITS = (
    "logits-not-normalised",
    "you used the target's logit alone, not its probability.",
    "A logit means something only beside those of the other classes. `nll_loss` does not compare "
    "them for you. Which step does?",
)
CLASSES_LAST = (
    "class-dim-last",
    "your softmax runs over the steps, not over the classes.",
    "`cross_entropy` looks for the classes on axis 1. With `(B, T, V)` that is an error, or "
    "silently wrong when T equals V. Where are your classes, and where does the softmax look?",
)
VIEWED = (
    "view-instead-of-permute",
    "you reshaped the logits to put V before T.",
    "The shape is accepted, but each slot now holds other slots' logits. Which operation swaps "
    "two axes?",
)
ROWS_DIFFER = (
    "logits-and-targets-laid-out-differently",
    "the logits and the targets that reached the loss have shapes that do not fit.",
    "Logits `(N, V)` go with targets `(N,)`, and `(B, V, T)` with `(B, T)`. Are your classes on "
    "axis 1? If you flatten or select from one tensor, do you do the same to the other?",
)
MISCALLED = (
    Mistake(
        "reduction-misspelt",
        "`cross_entropy` does not know your `reduction`.",
        'It is one of three strings: "none", "sum" or "mean". Python\'s `None` is not among them.',
        error=r"is not a valid value for reduction",
    ),
    Mistake(
        "tensor-used-as-number",
        "a tensor of several values stands where one True or False is needed.",
        "`if` and `and` take a single value, not one for every slot. Or did you give tensors to "
        "`nn.CrossEntropyLoss` as its settings? One call builds that layer, and a second uses it.",
        error=r"Boolean value of Tensor with more than one value is ambiguous",
    ),
)
PAD_IS_ZERO = (
    "pad-id-assumed-zero",
    "you treated 0 as the padding, whatever `pad_id` is.",
    "In many vocabularies 0 is a real token. Where does your code use `pad_id`?",
)
ABOVE_PAD_ID = (
    "real-ids-assumed-above-pad",
    "you took only the ids above `pad_id` for real.",
    "The pad id can lie anywhere among the classes. Which comparison leaves out that id alone?",
)
MASK_INVERTED = (
    "mask-inverted",
    "you kept the padding and dropped the real tokens.",
    "A product and a bool index keep the places that are True; `masked_fill` overwrites them. "
    "What does True mean in your mask?",
)
MEAN_OF_ROWS = (
    "mean-of-row-means",
    "you averaged each row, and then the rows.",
    "That gives each sequence one vote, so a token in a short row counts for more. "
    "How can every real token count the same?",
)
MASKED_LATE = (
    "mask-after-reduction",
    "your result is a multiple of the mean over every slot, padding included.",
    "This happens when a mask is applied after the loss has been averaged. By then it is one "
    "number, with the padding already in it. Which `reduction` keeps a loss for every slot?",
)
ALL_SLOTS = (
    "loss-divided-by-all-positions",
    "you left the padding out of the sum, but not out of the count.",
    "A zero still counts towards a mean, so the loss shrinks as the padding grows. "
    "How many things did you really add up?",
)
PADDING_IN_SUM = (
    "sum-includes-padding",
    "you divide by the right count, but the padding is still in your sum.",
    "A padded slot has a loss like any other. How can you make it add nothing?",
)
NOT_DIVIDED = (
    "sum-not-divided",
    "you returned the total, not the mean.",
    "The padding is out of it. What is left to divide by?",
)
BY_ROWS = (
    "loss-divided-by-rows",
    "you divided by the number of rows.",
    "That is a loss for each sequence, which grows with their length. What should be counted?",
)
NOT_REDUCED = (
    "loss-not-reduced",
    "you returned the tokens' separate losses, not one number.",
    "`backward()` needs one number. How do they combine into a mean over the real ones?",
)
