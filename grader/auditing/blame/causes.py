"""Names the likely cause, from the operations at the origin and from which trials failed."""

from collections.abc import Sequence
from typing import NamedTuple

from grader.auditing.blame.locating import Origin
from grader.tracing.flow import Node


class Cause(NamedTuple):
    id: str
    what: str
    fix: str


class Symptoms(NamedTuple):
    order_matters: bool
    rows_mix: bool  # a row changed that has no padding of its own
    reads_padding: bool  # its values matter, or that is not known
    only_junk: bool
    nan: bool
    resized: bool
    left: bool
    pooled: bool  # what changed belongs to no single row
    packed: bool
    future: bool
    steps: int  # real ones, in the whole batch


ORDER = Cause(
    "order",
    "The rows are sorted and not put back, so each gets another's answer.",
    "Undo the sort with order.argsort(), or pack with enforce_sorted=False.",
)
LAYOUT = Cause(
    "layout",
    "A layer takes the batch axis for the time axis, so the rows read each other.",
    "Give it batch_first=True, or transpose its input.",
)
RESHAPE = Cause(
    "reshape",
    "A view or reshape deals one row's values out to other rows.",
    "Move axes with transpose or permute, and reshape only axes that are already side by side.",
)
MIXING = Cause(
    "mixing",
    "Something is computed across the rows of the batch.",
    "Check the dim of each sum, softmax and index, and any size taken from the whole batch.",
)
BATCH_NORM = Cause(
    "batch-norm",
    "Batch normalisation takes its statistics from the whole batch, padding included.",
    "Normalise the real steps only, x[mask], or use LayerNorm over the features.",
)
TIME_NORM = Cause(
    "time-norm",
    "A normalisation takes its statistics over time, padding included.",
    "Compute the mean and variance over real steps, or normalise each step by itself.",
)
RECURRENCE = Cause(
    "recurrence",
    "The recurrence runs through the padding, which spoils a final state and whatever comes after "
    "the padding: with right padding, the backward direction.",
    "Pack the input with its lengths. In a loop of your own, keep the old state on padded steps.",
)
ATTENTION = Cause(
    "attention",
    "Attention gives weight to padded keys.",
    "Mask them with -inf before the softmax. True hides a key in nn.MultiheadAttention, but keeps "
    "it in scaled_dot_product_attention, as does 1 in Hugging Face's attention_mask. "
    "PyTorch adds a float mask to the scores, so 0 and 1 hide nothing.",
)
WINDOW = Cause(
    "window",
    "A convolution or pooling window reaches into the padding.",
    "Zero the padded steps before every such layer (use -inf before a max).",
)
MAXIMUM = Cause(
    "max",
    "A maximum or minimum over time can pick a padded step.",
    "Fill the padded steps with -inf (inf for a minimum) first.",
)
AVERAGE = Cause(
    "mean",
    "A sum or mean over time counts the padding, or divides by the padded width.",
    "Zero the padded steps, sum, and divide by each row's own length.",
)
LAST_STEP = Cause(
    "last-step",
    "The last column is read, and in a short row that is padding.",
    "Read each row at its length minus one. To generate, pad on the left.",
)
INDEX = Cause(
    "index",
    "An index or a length points into the padding.",
    "A row's last real step is its length minus one, with lengths measured before padding.",
)
SIDE = Cause(
    "side",
    "This code expects the padding on the right, and it is on the left.",
    "Pad on the right, or find the real steps from a mask.",
)
POSITIONS = Cause(
    "positions",
    "Positions are counted from the edge of the batch, so padding shifts them.",
    "Count real steps only: (mask.cumsum(1) - 1).clamp(min=0). Hugging Face calls it position_ids.",
)
REVERSAL = Cause(
    "flip",
    "Reversing the padded batch moves the padding to the other side.",
    "Reverse each row within its own length.",
)
LOSS = Cause(
    "loss",
    "The loss counts padded targets.",
    "Pass ignore_index, or mask the losses and divide by the number of real targets.",
)
NOT_A_NUMBER = Cause(
    "nan",
    "The padding makes NaN or infinity: often a softmax with every key masked, or 0 * inf.",
    "Leave each query at least one key, and clear padded steps with masked_fill, not a product.",
)
PAD_VALUES = Cause(
    "pad-values",
    "The model reads the padding, and is right only while that holds pad_value.",
    "Mask by the lengths before anything that looks across time.",
)
RESIZED = Cause(
    "size",
    "A row's output has another length in a batch than alone.",
    "Cut, or stop decoding, row by row and not for the whole batch at once.",
)
PACKING = Cause(
    "packing",
    "Sequences that lie end to end in one row reach each other, or count their positions as one.",
    "Mask attention by document, restart positions and states at each one, and let no token "
    "predict the next document's first.",
)
LENGTHS = Cause(
    "lengths",
    "This layer returns lengths or a mask that do not fit its output. Putting them right cures it.",
    "Work out the new lengths by the layer's own formula, and make the mask from those.",
)
FUTURE = Cause(
    "future",
    "A step depends on later steps.",
    "Pass a causal mask, pad a convolution on the left only, and take no statistics over all time.",
)
GRADIENT = Cause(
    "gradient",
    "The outputs agree in evaluation mode, but the gradients in training mode do not.",
    "Look for NaN or infinity in slots that are masked afterwards, and for code that only "
    "training runs.",
)
WRONG_REDUCTION = LOSS._replace(
    fix="Add up the real targets' losses over the whole step, and divide once, by their number."
)
UNKNOWN = Cause(
    "unknown",
    "Something here depends on the padding or on the width of the batch.",
    "Look for a step that uses padded.shape[1], or works across time without the lengths.",
)

_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_ATTENDING = ("scaled_dot_product_attention", "multi_head_attention_forward")
_ALWAYS = {
    **dict.fromkeys(_RECURRENT, RECURRENCE),
    **dict.fromkeys(_ATTENDING, ATTENTION),
    **dict.fromkeys(("group_norm", "instance_norm"), TIME_NORM),
    **dict.fromkeys(("conv1d", "conv2d", "conv_transpose1d", "unfold"), WINDOW),
    **dict.fromkeys(("max_pool1d", "max_pool2d", "avg_pool1d", "avg_pool2d"), WINDOW),
    **dict.fromkeys(("cross_entropy", "nll_loss", "mse_loss"), LOSS),
    **dict.fromkeys(("adaptive_avg_pool1d", "embedding_bag"), AVERAGE),
    "adaptive_max_pool1d": MAXIMUM,
    "batch_norm": BATCH_NORM,
    "flip": REVERSAL,
}
_OVER_TIME = {
    **dict.fromkeys(("softmax", "log_softmax"), ATTENTION),
    **dict.fromkeys(("max", "amax", "min", "amin", "topk"), MAXIMUM),
    **dict.fromkeys(("sum", "mean", "logsumexp"), AVERAGE),
    **dict.fromkeys(("std", "var", "std_mean", "var_mean"), TIME_NORM),
    **dict.fromkeys(("gather", "take_along_dim", "pack_padded_sequence", "first"), INDEX),
    "last": LAST_STEP,
}
_ACROSS_ROWS = [
    (("batch_norm",), BATCH_NORM),
    (("sort", "argsort"), ORDER),
    (("view", "reshape", "unflatten"), RESHAPE),
]


def likely_cause(origin: Origin, symptoms: Symptoms) -> tuple[Cause, Node | None]:
    """The cause, and the operation that points to it if one does."""
    first = next(iter(origin.earliest), None)
    if symptoms.future:
        return FUTURE, first
    if origin.rows_moved:
        return ORDER, next(iter(origin.earliest), None)
    if symptoms.resized:
        return RESIZED, None
    if symptoms.nan:
        return NOT_A_NUMBER, None
    if symptoms.packed or (symptoms.order_matters and _lies_end_to_end(origin, symptoms.steps)):
        return PACKING, first
    if symptoms.rows_mix or symptoms.order_matters:
        if misread := [node for node in origin.earliest or origin.operations if node.along_rows]:
            return LAYOUT, misread[0] if len(misread) == 1 else None
        if symptoms.pooled and (
            first is None or (first.value is not None and not first.value.ndim)
        ):
            return WRONG_REDUCTION._replace(
                what="The loss depends on how the rows are grouped."
            ), first
        for names, cause in _ACROSS_ROWS:
            suspects = [node for node in origin.earliest or origin.operations if node.name in names]
            # Sorting and reshaping are common in right code, and harm only by moving rows.
            if suspects and (symptoms.order_matters or cause is BATCH_NORM):
                return cause, suspects[0] if len(suspects) == 1 else None
        return MIXING, first
    if origin.loops:
        return RECURRENCE, None

    found = _first_suspect(origin.earliest)
    if not found and symptoms.left and not all(node.from_input for node in origin.earliest):
        return POSITIONS, origin.earliest[0]
    found = found or _first_suspect(origin.operations)
    if origin.repeats and (not found or found[0] is AVERAGE):
        return RECURRENCE, None
    # A maximum or a loss that came out right with pad_value did so by luck.
    if symptoms.only_junk and not (found and found[0] in (MAXIMUM, LOSS)):
        return PAD_VALUES, found[1] if found else None
    if found:
        return (SIDE if symptoms.left and found[0] is INDEX else found[0]), found[1]
    return POSITIONS if symptoms.left and not symptoms.reads_padding and first else UNKNOWN, first


def _lies_end_to_end(origin: Origin, steps: int) -> bool:
    """Whether the wrong tensor is one row as long as all the sequences together."""
    values = (node.value for node in origin.earliest[:1])
    return any(v is not None and v.shape[:1] == (1,) and steps in v.shape[1:] for v in values)


def _first_suspect(operations: Sequence[Node]) -> tuple[Cause, Node] | None:
    on_data = [node for node in operations if node.from_input or node.learned]
    # Sums are everywhere in right code, so they come last.
    steps = sorted(on_data, key=lambda node: (node.name == "sum", node.time))
    for node in steps:
        if node.name in _ALWAYS:
            return _ALWAYS[node.name], node
        if node.over_time and node.name in _OVER_TIME:
            return _OVER_TIME[node.name], node
    # A strided layer may have changed the width, so that the time axis goes unrecognised.
    return next(((_OVER_TIME[n.name], n) for n in steps if n.name in _OVER_TIME), None)
