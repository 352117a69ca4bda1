"""One vector a row, from the final state or from the outputs."""

from dataclasses import replace

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import LAYOUTS, Layout
from grader.exercises.lesson_02_padding import is_real, real_steps, step_at
from grader.exercises.lesson_02_padding.last_steps import NOT_ONE_FOR_EACH_ROW, UNPAIRED_INDICES
from grader.exercises.lesson_03_packing.lstms import is_long

BACKWARD_FIRST = (
    "directions-swapped",
    "the backward half comes first in your result.",
    "The two halves are right. Forward goes first, as it does in an LSTM's outputs.",
)
JOINED_WRONGLY = (
    "joined-on-wrong-axis",
    "the two directions are not side by side in one row.",
    "`torch.cat` joins along axis 0 unless told otherwise, and `torch.stack` adds a new axis. "
    "Which axis has to grow from H to 2H?",
)
ADDED_UP = (
    "directions-added",
    "you added or averaged the two directions.",
    "Some models do, but here each keeps its own H numbers. Join them end to end.",
)
NOT_JOINED = (
    "halves-not-joined",
    "you returned the two directions as separate tensors.",
    "The values are right. Which function joins tensors end to end?",
)
NO_SUCH_AXIS = Mistake(
    "no-such-axis",
    "you named an axis that the tensor does not have.",
    "Print the shapes on that line. One likely cause is an integer index, which removes its axis: "
    "what is left of three is two, axes 0 and 1.",
    error=r"Dimension out of range",
)
CAT_WITHOUT_LIST = Mistake(
    "cat-without-a-list",
    "you did not give `torch.cat` one list of tensors.",
    "Its first argument is one list or tuple that holds them all, and its second is the axis. "
    "A tensor is not such a list, however many entries it has.",
    error=r"cat\(\)(: argument 'tensors'.* not Tensor"
    r"| takes from 1 to 2| received an invalid combination.* got \(Tensor)",
)


# top_layer_summary


def final_state(layout: Layout) -> Inputs:
    layers = layout.width if is_long(layout) else layout.layers  # a state has no time axis
    h_n = layout.values(layers * layout.directions, layout.batch, layout.hidden)
    return {"h_n": h_n, "num_directions": layout.directions}


def top_one_by_one(h_n: Tensor, num_directions: int) -> Tensor:
    top = range(len(h_n) - num_directions, len(h_n))
    return torch.stack([torch.cat([h_n[slot, row] for slot in top]) for row in range(h_n.size(1))])


def joined(slots: Tensor) -> Tensor:
    return slots.transpose(0, 1).flatten(1)


top_layer_summary = Exercise(
    "top_layer_summary",
    case=final_state,
    layouts=(replace(LAYOUTS[0], layers=2, directions=2), *LAYOUTS),
    extremes=True,
    reference=top_one_by_one,
    axes={"h_n": "layers*D B H", "result": "B D*H"},
    no_loop=True,
    mistakes=(
        Mistake(
            "h-n-viewed-without-transpose",
            "you reshaped the state while the batch was still on axis 1.",
            "In reading order, row 0's forward state is followed by row 1's, so each of your rows "
            "joins different sequences. Which axis must come first before you reshape?",
            (
                lambda h_n, d: h_n[-d:].reshape(h_n.size(1), -1),
                lambda h_n, d: h_n.reshape(h_n.size(1), -1),
                lambda h_n, d: h_n.reshape(h_n.size(1), -1)[:, -d * h_n.size(2) :],
                lambda h_n, d: h_n.reshape(-1, d * h_n.size(2)),
                lambda h_n, d: h_n[-2:].reshape(h_n.size(1), -1),
                lambda h_n, d: h_n[-d:].reshape(3, 4),
            ),
        ),
        Mistake(
            "bottom-layer-taken",
            "you took entries from the start of `h_n`, where the bottom layer is.",
            "`h_n` lists the layers from the bottom up, so its first entries are the top layer "
            "only when there is just one. Where are the top layer's?",
            (
                lambda h_n, d: joined(h_n[:d]),
                lambda h_n, d: joined(h_n[:2]) if d == 2 else h_n[-1],
                lambda h_n, d: torch.cat([h_n[0], h_n[1]], 1),
            ),
        ),
        Mistake(
            "every-layer-kept",
            "you kept the lower layers too.",
            "`h_n` has `layers*D` entries, and only D of them belong to the top layer.",
            (
                lambda h_n, d: joined(h_n),
                lambda h_n, d: joined(h_n[-2:]) if d == 2 else h_n.squeeze(0),
            ),
        ),
        Mistake(
            "one-direction-only",
            "you took a single entry of `h_n`.",
            "With two directions the top layer has two entries, and `h_n[-1]` is only the "
            "backward one. Where does your code use `num_directions` to take both?",
            (
                lambda h_n, d: h_n[-1],
                lambda h_n, d: h_n[-d],
                lambda h_n, d: h_n[0],
                lambda h_n, d: h_n[-d].T,
            ),
        ),
        Mistake(
            "two-directions-assumed",
            "you always take two entries, whatever `num_directions` is.",
            "In a one-way LSTM the top layer has one entry, and the one before it is the layer "
            "below.",
            (
                lambda h_n, d: torch.cat([h_n[-2], h_n[-1]], 1),
                lambda h_n, d: joined(h_n[-2:]),
                lambda h_n, d: torch.cat([h_n[-d], h_n[-1]], 1),
            ),
        ),
        Mistake(
            "layers-and-directions-swapped",
            "your two halves come from different layers.",
            "`h_n` goes layer by layer, with each layer's directions next to each other: it "
            "splits as `(layers, D)`, not as `(D, layers)`.",
            (
                lambda h_n, d: joined(h_n.unflatten(0, (d, -1))[:, -1]),
                lambda h_n, d: joined(h_n[[0, -1]]) if d == 2 else h_n[-1],
            ),
        ),
        Mistake(
            "state-assumed-batch-first",
            "you indexed `h_n` as if the batch came first.",
            "It is `(layers*D, B, H)`, with or without `batch_first`. Which axis holds the layers?",
            (
                lambda h_n, d: h_n[:, -d:].flatten(1),
                lambda h_n, d: torch.cat([h_n[:, -2], h_n[:, -1]], 1) if d == 2 else h_n[:, -1],
            ),
        ),
        Mistake(
            "directions-interleaved",
            "your two directions alternate, number by number.",
            "Flattening `(B, H, D)` does that. In what order must the axes be, for all H of the "
            "forward state to come first?",
            lambda h_n, d: h_n[-d:].permute(1, 2, 0).flatten(1),
        ),
        Mistake(
            *BACKWARD_FIRST,
            (
                lambda h_n, d: joined(h_n[-d:].flip(0)),
                lambda h_n, d: torch.cat([h_n[-1], h_n[-2]], 1),
            ),
        ),
        Mistake(
            *JOINED_WRONGLY,
            (
                lambda h_n, d: h_n[-d:].flatten(0, 1),
                lambda h_n, d: torch.cat([h_n[-2], h_n[-1]]),
                lambda h_n, d: h_n[-d:],
                lambda h_n, d: h_n[-d:].transpose(0, 1),
            ),
        ),
        Mistake(*ADDED_UP, (lambda h_n, d: h_n[-d:].sum(0), lambda h_n, d: h_n[-d:].mean(0))),
        Mistake(
            "two-layers-assumed",
            "your indices find the top of two bidirectional layers, but not the top of every LSTM.",
            "There may be one layer, or three. From which end of `h_n` is the top layer always in "
            "the same place?",
            (
                lambda h_n, d: torch.cat([h_n[2], h_n[3]], 1),
                lambda h_n, d: torch.cat([h_n[2], h_n[3]], 1) if d == 2 else h_n[-1],
                lambda h_n, d: torch.cat([h_n[2], h_n[3]], 1) if d == 2 else h_n[1],
                lambda h_n, d: torch.cat(list(h_n[d:]), 1),
                lambda h_n, d: joined(h_n[d:]),
            ),
        ),
        Mistake(
            "reshape-sizes-do-not-fit",
            "the shape that you asked for does not hold the number of values that you have.",
            "B, H and the number of layers change from case to case, so read them from `h_n`. "
            "And is what you reshape the top layer alone?",
            error=r"shape '\[.*\]' is invalid for input of size",
        ),
        Mistake(*NOT_JOINED, lambda h_n, d: list(h_n[-2:]) if d == 2 else h_n[-1]),
        CAT_WITHOUT_LIST,
        Mistake(
            "top-layer-dropped",
            "you kept everything but the top layer.",
            "This happens with a slice that ends at `-D`, which leaves the last D entries out. On "
            "which side of the colon does it belong?",
            lambda h_n, d: joined(h_n[:-d]),
        ),
        NO_SUCH_AXIS,
    ),
    hints=(
        "The top layer is the last `num_directions` entries of axis 0: a `(D, B, H)` slice.",
        "Each row of the result needs its own D vectors, so they must be neighbours first.",
        "Move the batch axis to the front and merge the other two, or `torch.cat` the D entries.",
    ),
)


# bidirectional_summary


def two_way_outputs(layout: Layout) -> Inputs:
    """Zeros in the padding, as unpacking leaves them."""
    outputs = layout.values(layout.batch, layout.width, 2 * layout.hidden)
    lengths = layout.length_tensor()
    return {"outputs": outputs.masked_fill(~is_real(outputs, lengths), 0), "lengths": lengths}


def with_a_real_step_of_zeros() -> Inputs:
    case = two_way_outputs(LAYOUTS[0])
    case["outputs"][0, 1] = 0
    return case


def ends_one_by_one(outputs: Tensor, lengths: Tensor) -> Tensor:
    hidden = outputs.size(2) // 2
    rows = real_steps(outputs, lengths)
    return torch.stack([torch.cat([row[-1, :hidden], row[0, hidden:]]) for row in rows])


def halves(outputs: Tensor, forward_at: Tensor | int, backward_at: Tensor | int) -> Tensor:
    """Each direction at the given steps, `(2, B, H)`."""
    rows = torch.arange(len(outputs))
    forward, backward = outputs.chunk(2, dim=2)
    return torch.stack([forward[rows, forward_at], backward[rows, backward_at]])


def split_at(outputs: Tensor, lengths: Tensor, hidden: int) -> Tensor:
    return torch.cat([step_at(outputs, lengths - 1)[:, :hidden], outputs[:, 0, hidden:]], 1)


def as_time_major(outputs: Tensor, lengths: Tensor) -> Tensor:
    forward, backward = outputs.chunk(2, dim=2)
    return torch.cat([forward[lengths - 1, torch.arange(len(outputs))], backward[0]], 1)


bidirectional_summary = Exercise(
    "bidirectional_summary",
    case=two_way_outputs,
    extra_cases=(with_a_real_step_of_zeros,),
    extremes=True,
    reference=ends_one_by_one,
    axes={"outputs": "B T 2H", "result": "B 2H"},
    no_loop=True,
    mistakes=(
        Mistake(
            "bidirectional-last-output",
            "you took both halves at the last real step.",
            "That is where the backward direction starts, so it has read one token. "
            "At which step has it read them all? If you did take that step, check your H: it is "
            "half of the last axis.",
            lambda outputs, lengths: step_at(outputs, lengths - 1),
        ),
        Mistake(
            "last-column-not-last-step",
            "your forward half is all zeros for the short rows.",
            "This happens when they are read in their padding: in the last column, or at the "
            "position equal to their length. Where does each row's forward direction finish, and "
            "where does its backward one?",
            (
                lambda outputs, lengths: joined(halves(outputs, -1, 0)),
                lambda outputs, lengths: joined(halves(outputs, lengths.max() - 1, 0)),
                lambda outputs, lengths: outputs[:, -1],
            ),
        ),
        Mistake(
            "last-index-is-length",
            "you used each length as the index.",
            "Positions count from 0, so that is one past the end: padding, or outside the tensor.",
            lambda outputs, lengths: joined(halves(outputs, lengths, 0)),
        ),
        Mistake(
            "read-where-it-starts",
            "you took the forward half at step 0, where it has read one token.",
            "The first H numbers are the forward direction, and the last H the backward one. "
            "Take each where it finishes.",
            (
                lambda outputs, lengths: joined(halves(outputs, 0, lengths - 1)),
                lambda outputs, lengths: joined(halves(outputs, 0, lengths - 1).flip(0)),
                lambda outputs, lengths: joined(halves(outputs, 0, -1)),
                lambda outputs, lengths: outputs[:, 0],
            ),
        ),
        Mistake(
            "backward-half-at-the-end",
            "you took the backward half from the last column.",
            "Outputs are stored by position, not in the order that they were computed. "
            "At which position does the backward direction finish?",
            lambda outputs, lengths: joined(halves(outputs, lengths - 1, -1)),
        ),
        Mistake(
            "halves-not-split",
            "you kept both directions from each of the two steps.",
            "The steps are right. From each, only one half has read the whole row.",
            lambda x, lengths: torch.cat([step_at(x, lengths - 1), x[:, 0]], 1),
        ),
        Mistake(
            "same-half-twice",
            "both of your halves come from one direction.",
            "The first H numbers of a step are forward, and the last H are backward. "
            "Compare your two slices.",
            (
                lambda x, n: torch.cat([halves(x, n - 1, 0)[0], halves(x, 0, 0)[0]], 1),
                lambda x, n: torch.cat([halves(x, 0, n - 1)[1], halves(x, 0, 0)[1]], 1),
            ),
        ),
        Mistake(
            "split-in-wrong-place",
            "you did not split the last axis in its middle.",
            "That axis has 2H numbers: H forward, then H backward. Work H out from its size.",
            (
                lambda outputs, lengths: split_at(outputs, lengths, 2),
                lambda outputs, lengths: split_at(outputs, lengths, outputs.size(1) // 2),
                lambda x, n: torch.cat([step_at(x, n - 1)[:, ::2], x[:, 0, 1::2]], 1),
            ),
        ),
        Mistake(
            "batch-and-time-swapped",
            "you used the steps to choose rows.",
            "`outputs` is `(B, T, 2H)`: the first index picks a row and the second a step.",
            (
                as_time_major,
                lambda x, n: torch.cat([halves(x, n - 1, 0)[0], x.chunk(2, 2)[1][0]], 1),
            ),
        ),
        Mistake(
            "hidden-size-is-float",
            "the end of a slice is not an integer.",
            "Did it come from `/`, which always gives a float? Which division gives an int?",
            error=r"slice indices must be integers",
        ),
        Mistake(
            "every-row-at-every-end",
            "you joined a tensor with three axes to one with two.",
            "Each half should be `(B, H)`. One likely cause is a `:` on the batch axis, which "
            "takes all rows for each index in turn. You need pairs, as in lesson 02: row 0 with "
            "its own position, row 1 with its own.",
            lambda x, n: torch.cat([x.chunk(2, 2)[0][:, n - 1], x.chunk(2, 2)[1][:, 0]], 1),
        ),
        Mistake(*BACKWARD_FIRST, lambda x, lengths: joined(halves(x, lengths - 1, 0).flip(0))),
        Mistake(
            *JOINED_WRONGLY,
            (
                lambda outputs, lengths: halves(outputs, lengths - 1, 0).flatten(0, 1),
                lambda outputs, lengths: halves(outputs, lengths - 1, 0),
                lambda outputs, lengths: halves(outputs, lengths - 1, 0).transpose(0, 1),
            ),
        ),
        Mistake(
            *ADDED_UP,
            (
                lambda outputs, lengths: halves(outputs, lengths - 1, 0).sum(0),
                lambda outputs, lengths: halves(outputs, lengths - 1, 0).mean(0),
            ),
        ),
        Mistake(*NOT_JOINED, lambda outputs, lengths: list(halves(outputs, lengths - 1, 0))),
        CAT_WITHOUT_LIST,
        Mistake(
            "padding-found-by-value",
            "you took a real step of zeros for padding.",
            "A layer can give 0 at a real step too. Which argument says for certain where each row "
            "ends?",
            lambda x, lengths: ends_one_by_one(x, (x != 0).any(2).sum(1)),
        ),
        Mistake(*NOT_ONE_FOR_EACH_ROW, error=UNPAIRED_INDICES),
        NO_SUCH_AXIS,
    ),
    hints=(
        "The two directions finish at opposite ends of a row. Treat each half separately.",
        "H is half the last axis. One half needs a different step in each row, as in lesson 02.",
        "Pair each row with its last real step for the first H; take step 0 for the rest; join.",
    ),
)
