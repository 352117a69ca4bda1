"""The cases and the messages that several of these exercises share."""

from dataclasses import replace

from torch import Tensor

from grader.checking.exercise import Inputs, Mistake
from grader.checking.layouts import Layout

LOSS_AXES = {"logits": "B T V", "targets": "B T", "result": "B T"}


def moderate_logits(layout: Layout, *front: int) -> Tensor:
    """Between -2 and 2, so that a small constant added before a logarithm does no harm."""
    return replace(layout, readable=False).values(*front, layout.classes)


def logits_and_targets(layout: Layout) -> Inputs:
    return {"logits": moderate_logits(layout, layout.batch, layout.width), "targets": layout.ids()}


def padded_batch(layout: Layout) -> Inputs:
    return {**logits_and_targets(layout), "pad_id": layout.pad_id}


SOFTMAX_FIRST = (
    "softmax-before-cross-entropy",
    "the softmax is applied twice.",
    "`cross_entropy` does its own, so it took your probabilities for logits. What should it get?",
)
SIGN_FLIPPED = (
    "loss-sign-flipped",
    "your loss has the wrong sign.",
    "A probability is at most 1, so its logarithm is at most 0. A loss must fall as the model "
    "gets better.",
)
RAW_LOGITS = (
    "logits-not-normalised",
    "you took the target's logit, not the log of its probability.",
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
    "your logits and your targets have different numbers of rows.",
    "Logits `(N, V)` go with targets `(N,)`, and `(B, V, T)` with `(B, T)`. If you flatten or "
    "select from one, do the same to the other.",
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
    "you multiplied by the mask after the loss had been averaged.",
    "By then it is one number, with the padding already in it. Which `reduction` keeps a loss for "
    "every slot?",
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
    "you returned a loss for every slot.",
    "`backward()` needs one number. How do they combine into a mean over the real ones?",
)
