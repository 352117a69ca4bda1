"""Padding, lengths and masks; the last real step; pooling."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.checking.quiz import Blank, Choice, Matching, Option, Pair

Rows = list[list[int]]
POOLING_AXES = {"outputs": "B T H", "result": "B H"}


def outputs_and_lengths(layout: Layout) -> Inputs:
    return {"outputs": layout.steps(), "lengths": layout.length_tensor()}


def real_steps(outputs: Tensor, lengths: Tensor) -> list[Tensor]:
    return [row[:length] for row, length in zip(outputs, lengths, strict=True)]


def is_real(outputs: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(outputs.size(1)).view(1, -1, 1) < lengths.view(-1, 1, 1)


MASK_OFF_BY_ONE = (
    "length-mask-off-by-one",
    "the first slot of padding counts as real.",
    "Positions count from 0, so a row of length 2 has positions 0 and 1. Is position 2 real?",
)


# pad_and_peek


def listed_sequences(layout: Layout) -> Inputs:
    return {"sequences": [torch.randint(1, 10, (n,)).tolist() for n in layout.lengths]}


def padded_rows(sequences: Rows, width: int = 0) -> Rows:
    width = width or max(map(len, sequences))
    return [row + [0] * (width - len(row)) for row in sequences]


def print_both(padded: object, last: object) -> None:
    print(padded)
    print(last)


def ends(rows: Rows) -> list[int]:
    return [row[-1] for row in rows]


pad_and_peek = Exercise(
    "pad_and_peek",
    script=True,
    case=listed_sequences,
    reference=lambda sequences: print_both(padded_rows(sequences), ends(sequences)),
    mistakes=(
        Mistake(
            "last-column-not-last-step",
            "you took the last element after padding.",
            "A short row ends in 0 once it is padded, and `append` or `+=` pads the original list "
            "too. Where can you still see how each row really ended?",
            lambda sequences: print_both(padded_rows(sequences), ends(padded_rows(sequences))),
        ),
        Mistake(
            "padded-on-the-left",
            "you put the zeros in front.",
            "This exercise pads on the right, so that every row starts in column 0.",
            lambda sequences: print_both(
                [row[::-1] for row in padded_rows([row[::-1] for row in sequences])],
                ends(sequences),
            ),
        ),
        Mistake(
            "width-not-the-longest",
            "you padded to a width that is not the longest row's length.",
            "Other batches need other widths. How can your script find the right one?",
            (
                lambda sequences: print_both(padded_rows(sequences, 4), ends(sequences)),
                lambda sequences: print_both(
                    padded_rows(sequences, len(sequences)), ends(sequences)
                ),
                lambda sequences: print_both(
                    padded_rows(sequences, len(max(sequences))), ends(sequences)
                ),
                lambda sequences: print_both(
                    padded_rows(sequences, len(sequences[-1])), ends(sequences)
                ),
            ),
        ),
        Mistake(
            "printed-a-tensor",
            "you printed tensors, and the expected output shows plain lists.",
            "The numbers are right. A tensor has a method that turns it into lists.",
            (
                lambda sequences: print(torch.tensor(padded_rows(sequences))),
                lambda sequences: print_both(padded_rows(sequences), torch.tensor(ends(sequences))),
                lambda sequences: print_both(
                    padded_rows(sequences), list(torch.tensor(ends(sequences)))
                ),
            ),
        ),
        Mistake(
            "lines-in-wrong-order",
            "the two lines are right, but in the wrong order.",
            "The padded rows come first.",
            lambda sequences: print_both(ends(sequences), padded_rows(sequences)),
        ),
    ),
    hints=(
        "First find the width: the length of the longest row. How many zeros does each row lack?",
        "Adding two lists joins them into a new one. Multiplying a list by a number repeats it.",
        "Take the last elements from the rows as they were given, not from the padded ones.",
    ),
)


# pad_batch


def pad_one_by_one(sequences: list[Tensor], pad_id: int) -> tuple[Tensor, Tensor]:
    width = max(map(len, sequences))
    rows = [row.tolist() + [pad_id] * (width - len(row)) for row in sequences]
    return torch.tensor(rows), torch.tensor([len(row) for row in sequences])


def true_lengths(sequences: list[Tensor]) -> Tensor:
    return torch.tensor([len(row) for row in sequences])


def count_nonzero_ids(sequences: list[Tensor], pad_id: int) -> tuple[Tensor, Tensor]:
    padded, _ = pad_one_by_one(sequences, pad_id)
    return padded, (padded != 0).sum(1)


pad_batch = Exercise(
    "pad_batch",
    case=lambda layout: {"sequences": layout.sequences(), "pad_id": layout.pad_id},
    reference=pad_one_by_one,
    axes={"result[0]": "B T", "result[1]": "B"},
    mistakes=(
        Mistake(
            "pad-id-assumed-zero",
            "you treated 0 as the padding, whatever `pad_id` is.",
            "In many vocabularies 0 is a real token. Where does your code use `pad_id`?",
            (lambda sequences, pad_id: pad_one_by_one(sequences, 0), count_nonzero_ids),
        ),
        Mistake(
            "pad-output-time-major",
            "your batch is `(T, B)`: each sequence runs down a column.",
            "That is the default of `pad_sequence`. Which argument puts the batch first?",
            (
                lambda rows, pad_id: (pad_sequence(rows, False, pad_id), true_lengths(rows)),
                lambda rows, pad_id: (pad_sequence(rows), true_lengths(rows)),
            ),
        ),
        Mistake(
            "lengths-after-padding",
            "every length is the padded width.",
            "Once padded, all rows are equally long. When can you still measure them?",
            lambda rows, pad_id: (
                pad_sequence(rows, True, pad_id),
                torch.full((len(rows),), max(map(len, rows))),
            ),
        ),
        Mistake(
            "lengths-as-list",
            "your lengths are a Python list.",
            "The values are right. Later steps compare and index with them, which needs a tensor.",
            lambda rows, pad_id: (pad_sequence(rows, True, pad_id), [len(row) for row in rows]),
        ),
        Mistake(
            "lengths-not-returned",
            "you returned the padded batch alone.",
            "Padding hides where each row ended, so the lengths must travel with it. Return both.",
            lambda rows, pad_id: pad_sequence(rows, True, pad_id),
        ),
        Mistake(
            "float-token-ids",
            "your padded ids are floats.",
            "An embedding takes only integers. `torch.zeros`, `torch.ones` and `torch.empty` make "
            "floats unless they are given a dtype.",
            lambda rows, pad_id: (pad_sequence(rows, True, pad_id).float(), true_lengths(rows)),
        ),
        Mistake(
            "padded-on-the-left",
            "you put the padding in front.",
            "This exercise pads on the right, so that every row starts in column 0.",
            lambda rows, pad_id: (pad_sequence(rows, True, pad_id, "left"), true_lengths(rows)),
        ),
        Mistake(
            "order-not-restored",
            "your rows are sorted by length.",
            "Row `b` must stay sequence `b`, or it no longer matches its label. Nothing here "
            "needs sorting.",
            lambda rows, pad_id: pad_one_by_one(sorted(rows, key=len, reverse=True), pad_id),
        ),
    ),
    hints=(
        "There are two separate jobs: measure the sequences, and pad them.",
        "`pad_sequence` pads. Two of its defaults are wrong for you: the layout and the value.",
        "`len` measures one sequence. Collect those numbers in a list, and make that a tensor.",
    ),
)


# length_mask


def mask_one_by_one(lengths: Tensor, width: int) -> Tensor:
    return torch.tensor([[step < length for step in range(width)] for length in lengths.tolist()])


length_mask = Exercise(
    "length_mask",
    case=lambda layout: {"lengths": layout.length_tensor(), "width": layout.width},
    reference=mask_one_by_one,
    axes={"result": "B T"},
    mistakes=(
        Mistake(*MASK_OFF_BY_ONE, lambda lengths, width: mask_one_by_one(lengths + 1, width)),
        Mistake(
            "last-real-step-masked",
            "the last real position of each row counts as padding.",
            "A row of length 2 has two real positions, 0 and 1. How many does yours have?",
            lambda lengths, width: mask_one_by_one(lengths - 1, width),
        ),
        Mistake(
            "mask-inverted",
            "your mask is True on the padding.",
            "Some functions do want that, but here True means real. Which way does your "
            "comparison point?",
            (
                lambda lengths, width: ~mask_one_by_one(lengths, width),
                lambda lengths, width: ~mask_one_by_one(lengths + 1, width),
            ),
        ),
        Mistake(
            "width-ignored",
            "your mask stops at the longest length.",
            "A batch can be padded wider than its longest row, and the mask must fit the batch. "
            "Where does your code use `width`?",
            lambda lengths, width: mask_one_by_one(lengths, int(lengths.max())),
        ),
        Mistake(
            "padded-on-the-left",
            "your mask has the real positions at the end.",
            "The padding is on the right here, so the real positions start at column 0.",
            lambda lengths, width: mask_one_by_one(lengths, width).flip(1),
        ),
    ),
    hints=(
        "Position `t` of row `b` is real when `t` is below that row's length.",
        "`torch.arange` gives all the positions at once, as a row.",
        "Turn the lengths into a column, `(B, 1)`. Comparing a row with a column gives a grid.",
    ),
)


# last_real_step


def step_at(outputs: Tensor, index: Tensor) -> Tensor:
    return outputs[torch.arange(len(outputs)), index]


last_real_step = Exercise(
    "last_real_step",
    case=outputs_and_lengths,
    reference=lambda outputs, lengths: torch.stack(
        [row[-1] for row in real_steps(outputs, lengths)]
    ),
    axes=POOLING_AXES,
    no_loop=True,
    mistakes=(
        Mistake(
            "last-column-not-last-step",
            "you took the same last column for every row.",
            "For a row shorter than the batch, that column is padding. "
            "Where does a row of length 2 end?",
            (
                lambda outputs, lengths: outputs[:, -1],
                lambda outputs, lengths: outputs[:, lengths.max() - 1],
                lambda outputs, lengths: (outputs * is_real(outputs, lengths))[:, -1],
            ),
        ),
        Mistake(
            "last-index-is-length",
            "you used each length as the index.",
            "Positions count from 0, so that index is one past the end: padding, or outside the "
            "tensor. What is the last position of a row of length 2?",
            (
                step_at,
                lambda outputs, lengths: step_at(outputs, lengths.clamp(max=outputs.size(1) - 1)),
            ),
        ),
        Mistake(
            "every-row-at-every-end",
            "you took every row at every row's last position.",
            "A `:` on the batch axis means all rows, for each index in turn. You need pairs: row "
            "0 with its own position, row 1 with its own. What could stand in place of the `:`?",
            lambda outputs, lengths: outputs[:, lengths - 1],
        ),
        Mistake(
            "batch-and-time-swapped",
            "you used the last positions to choose rows.",
            "`outputs` is `(B, T, H)`: the first index picks a row and the second a step.",
            (
                lambda outputs, lengths: outputs[lengths - 1],
                lambda outputs, lengths: outputs[lengths - 1, torch.arange(len(outputs))],
            ),
        ),
        Mistake(
            "gather-index-not-expanded",
            "you picked only the first of the H features.",
            "`gather` returns one value for each entry of its index, and does not broadcast. "
            "What shape must the index have to pick all H?",
            lambda outputs, lengths: step_at(outputs, lengths - 1)[:, :1],
        ),
        Mistake(
            "one-length-for-all",
            "you read every row at one and the same position.",
            "Each row ends in its own place, so each needs its own index.",
            (
                lambda outputs, lengths: outputs[:, lengths[0] - 1],
                lambda outputs, lengths: outputs[:, lengths[-1] - 1],
                lambda outputs, lengths: outputs[:, lengths.min() - 1],
                lambda outputs, lengths: outputs[:, 0],
            ),
        ),
    ),
    hints=(
        "A row of length 3 ends at position 2. Work out that position for all rows at once.",
        "Indexing with two integer tensors pairs them up, entry by entry, as in the picture above.",
        "One tensor lists the rows, 0 to B - 1. The other lists each row's last real position.",
    ),
)


# masked_mean


def mean_one_by_one(outputs: Tensor, lengths: Tensor) -> Tensor:
    return torch.stack([row.mean(0) for row in real_steps(outputs, lengths)])


def real_sum(outputs: Tensor, lengths: Tensor) -> Tensor:
    return (outputs * is_real(outputs, lengths)).sum(1)


masked_mean = Exercise(
    "masked_mean",
    case=outputs_and_lengths,
    reference=mean_one_by_one,
    axes=POOLING_AXES,
    no_loop=True,
    mistakes=(
        Mistake(
            "mean-over-padding",
            "you averaged over all T slots, padding included.",
            "The padding is in your sum and in your count. If you did mask, was the masked tensor "
            "kept and used? What should a row of length 2 add up, and divide by?",
            lambda outputs, lengths: outputs.mean(1),
        ),
        Mistake(
            "sum-includes-padding",
            "you divide by the right lengths, but the padding is still in your sum.",
            "A layer's output at a padded slot is not zero. How can you make it add nothing?",
            lambda outputs, lengths: outputs.sum(1) / lengths[:, None],
        ),
        Mistake(
            "divided-by-width",
            "you left the padding out of the sum, but not out of the count.",
            "A zero still counts towards a mean, so short rows come out too small. "
            "How many steps did each row really add up?",
            (
                lambda outputs, lengths: real_sum(outputs, lengths) / outputs.size(1),
                lambda outputs, lengths: real_sum(outputs, lengths) / lengths.max(),
            ),
        ),
        Mistake(
            "divided-by-batch-total",
            "you divided by a count that is not the row's own length.",
            "Each row is averaged alone, over its steps. Along which axes did you count?",
            (
                lambda outputs, lengths: real_sum(outputs, lengths) / lengths.sum(),
                lambda outputs, lengths: mean_one_by_one(outputs, lengths) / outputs.size(2),
            ),
        ),
        Mistake(
            "sum-not-divided",
            "you returned the sum of the real steps.",
            "The masking is right. One step is left to make it a mean.",
            real_sum,
        ),
        Mistake(
            "lengths-divide-features",
            "your lengths line up with the H features, not with the B rows.",
            "Broadcasting lines shapes up from the right, so `(B, H) / (B,)` is an error, or "
            "silently wrong when B equals H. What shape should the divisor have?",
            lambda outputs, lengths: real_sum(outputs, lengths) / lengths,
        ),
        Mistake(
            *MASK_OFF_BY_ONE,
            (
                lambda outputs, lengths: real_sum(outputs, lengths + 1) / lengths[:, None],
                lambda outputs, lengths: mean_one_by_one(outputs, lengths + 1),
            ),
        ),
        Mistake(
            "mask-inverted",
            "you kept the padding and dropped the real steps.",
            "`masked_fill` changes the places where its mask is True, and a product keeps them. "
            "What does True mean in your mask?",
            lambda outputs, lengths: (
                (outputs.sum(1) - real_sum(outputs, lengths)) / lengths[:, None]
            ),
        ),
        Mistake(
            "pooled-wrong-axis",
            "you added up along the wrong axis.",
            "Pooling removes the time axis, axis 1, and keeps the rows and the features.",
            lambda outputs, lengths: (
                (outputs * is_real(outputs, lengths)).sum(2) / lengths[:, None]
            ),
        ),
    ),
    hints=(
        "A mean is a sum divided by a count. The padding must stay out of both.",
        "Build the `(B, T)` mask and give it a third axis of size 1, so that it covers all H.",
        "Zero the padding, add up along time, and divide by the lengths as a `(B, 1)` column.",
    ),
)


# masked_max


def max_one_by_one(outputs: Tensor, lengths: Tensor) -> Tensor:
    return torch.stack([row.amax(0) for row in real_steps(outputs, lengths)])


def filled(outputs: Tensor, lengths: Tensor, filler: float = -torch.inf) -> Tensor:
    return outputs.masked_fill(~is_real(outputs, lengths), filler)


def all_negative() -> Inputs:
    return {"outputs": -5 - torch.rand(2, 3, 4) * 20, "lengths": torch.tensor([2, 3])}


masked_max = Exercise(
    "masked_max",
    case=outputs_and_lengths,
    extra_cases=(all_negative,),
    reference=max_one_by_one,
    axes=POOLING_AXES,
    no_loop=True,
    mistakes=(
        Mistake(
            "max-over-padding",
            "the padding can still win your maximum.",
            "Either nothing masks it, or the result of `masked_fill` was dropped: that method "
            "returns a new tensor and leaves the old one as it was.",
            lambda outputs, lengths: outputs.amax(1),
        ),
        Mistake(
            "padding-filled-with-zero",
            "your filler beats negative values.",
            "Zero adds nothing to a sum, but it wins a maximum whenever the real values are "
            "below it. Which value can never win?",
            (
                lambda outputs, lengths: filled(outputs, lengths, 0).amax(1),
                lambda outputs, lengths: filled(outputs, lengths, -1).amax(1),
            ),
        ),
        Mistake(
            "padding-filled-with-infinity",
            "your filler wins every maximum.",
            "You need the value that always loses. Check its sign.",
            (
                lambda outputs, lengths: filled(outputs, lengths, torch.inf).amax(1),
                lambda outputs, lengths: filled(outputs, lengths, 1e9).amax(1),
            ),
        ),
        Mistake(
            "infinity-times-zero",
            "you multiplied a mask by infinity.",
            "`0 * inf` is NaN, not 0, so the real steps are spoilt too. Which method replaces "
            "values without any arithmetic?",
            lambda outputs, lengths: (outputs + ~is_real(outputs, lengths) * -torch.inf).amax(1),
        ),
        Mistake(
            "mask-inverted",
            "you hid the real steps and kept the padding.",
            "`masked_fill` changes the places where its mask is True. "
            "What does True mean in your mask?",
            (
                lambda x, lengths: x.masked_fill(is_real(x, lengths), -torch.inf).amax(1),
                lambda x, lengths: x.masked_fill(is_real(x, lengths), -1e9).amax(1),
            ),
        ),
        Mistake(
            "values-and-indices",
            "you returned the positions of the maxima, or the pair that holds them.",
            "`max` along an axis gives a pair, `values` and `indices`. Only the values are wanted.",
            (
                lambda outputs, lengths: filled(outputs, lengths).max(1),
                lambda outputs, lengths: filled(outputs, lengths).argmax(1),
            ),
        ),
        Mistake(*MASK_OFF_BY_ONE, lambda outputs, lengths: max_one_by_one(outputs, lengths + 1)),
        Mistake(
            "pooled-wrong-axis",
            "you took the maximum along the wrong axis.",
            "Pooling removes the time axis, axis 1, and keeps the rows and the features.",
            (
                lambda outputs, lengths: filled(outputs, lengths).amax(2),
                lambda outputs, lengths: filled(outputs, lengths).amax(0),
            ),
        ),
    ),
    hints=(
        "Do not remove the padding. Replace it with something that cannot be the largest.",
        "`masked_fill` replaces where its mask is True, so it needs the opposite of your mask.",
        "Fill the padding with minus infinity, then take the maximum along the time axis.",
    ),
)


# last_step_either_side


def padded_either_side(layout: Layout) -> Inputs:
    mask = mask_one_by_one(layout.length_tensor(), layout.width)
    mask[1::2] = mask[1::2].flip(1)
    return {"outputs": layout.steps(), "mask": mask}


def all_on_the_left() -> Inputs:
    mask = mask_one_by_one(torch.tensor([2, 1, 3]), 5).flip(1)
    return {"outputs": torch.randn(3, 5, 2), "mask": mask}


last_step_either_side = Exercise(
    "last_step_either_side",
    case=padded_either_side,
    extra_cases=(all_on_the_left,),
    reference=lambda outputs, mask: torch.stack(
        [row[real][-1] for row, real in zip(outputs, mask, strict=True)]
    ),
    axes={**POOLING_AXES, "mask": "B T"},
    no_loop=True,
    mistakes=(
        Mistake(
            "padding-side-mismatch",
            "you read each row at its length minus one.",
            "That is where a row ends only if it starts in column 0. "
            "Which is the rightmost True in the mask?",
            lambda outputs, mask: step_at(outputs, mask.sum(1) - 1),
        ),
        Mistake(
            "last-column-not-last-step",
            "you took the last column.",
            "That is right for rows padded on the left, and some of these are padded on the right.",
            lambda outputs, mask: outputs[:, -1],
        ),
        Mistake(
            "first-real-step",
            "you found the first real step.",
            "When several values tie, `argmax` gives the first of them. "
            "How can you make later positions score higher?",
            lambda outputs, mask: step_at(outputs, mask.long().argmax(1)),
        ),
        Mistake(
            "argmax-of-bool",
            "you took the `argmax` of a bool tensor.",
            "It needs numbers. Which numbers would be largest at the last real position?",
            error=r"argmax.*(bool|Bool)",
        ),
        Mistake(
            "counted-from-the-end",
            "your position is counted from the right-hand end.",
            "A position in the flipped mask is not a position in `outputs`. "
            "If it is 0 from the end, what is it from the start?",
            lambda outputs, mask: step_at(outputs, mask.flip(1).long().argmax(1)),
        ),
        Mistake(
            "one-side-for-all",
            "you chose one padding side for the whole batch.",
            "Each row may be padded on either side, so work out each row's position from its mask.",
            (
                lambda x, mask: step_at(x, mask.sum(1) - 1) if mask[:, 0].all() else x[:, -1],
                lambda x, mask: x[:, -1] if mask[:, -1].all() else step_at(x, mask.sum(1) - 1),
            ),
        ),
    ),
    hints=(
        "Forget the lengths. You want the largest position at which the mask is True.",
        "Number the positions 0 to T - 1, and let the mask turn the padded ones into 0.",
        "The largest number left in each row is its index. Then pair it with the row, as before.",
    ),
)


# Questions

why_not_last_column = Choice(
    id="why_not_last_column",
    question="Why is `outputs[:, -1]` the wrong summary of a right-padded batch?",
    options=(
        Option(
            "It is the last row of the batch, not the last step.",
            "The `:` keeps every row. The `-1` is on axis 1, which is time.",
        ),
        Option(
            "For a short row it is all zeros, because the padding is zero.",
            "The ids there are 0, but the layer's outputs are not: it keeps computing.",
        ),
        Option(
            "For a short row it is the state after reading padding too.",
            "The layer takes a step for every slot, so the state moves on after the word ends.",
            right=True,
        ),
        Option(
            "Padding has changed the outputs at every step of a short row.",
            "A step sees only what came before it, so the real steps are untouched.",
        ),
    ),
)

padding_function = Blank(
    id="padding_function",
    question=(
        "Fill in the function that turns a list of 1-D tensors into one padded tensor.\n\n"
        "```python\npadded = ______(sequences, batch_first=True, padding_value=pad_id)\n```"
    ),
    accepted=("pad_sequence",),
    why="It finds the longest sequence, and fills the others out to that length.",
    wrong={
        "stack": "`torch.stack` needs tensors that already have one length.",
        "pad": "`F.pad` widens one tensor by a given amount. It does not take a list.",
        "pad_sequences": "Close: PyTorch's name is singular.",
        "pad_batch": "That is your own function, with no `batch_first`. What does it call?",
        "pack_padded_sequence": "That one takes a batch that is already padded.",
    },
)

padding_terms = Matching(
    id="padding_terms",
    question="Match each name in the cell below to its meaning.",
    pairs=(
        Pair(
            "pad_sequence",
            "Makes one rectangular tensor from sequences of different lengths.",
            "it adds filler to the short ones.",
        ),
        Pair(
            "lengths",
            "Says how many positions of each row are real.",
            "measured before padding, and kept beside the batch.",
        ),
        Pair(
            "pack_padded_sequence",
            "Rearranges a padded batch so that a recurrent layer never reads the filler.",
            "it needs the lengths to know what to leave out.",
        ),
        Pair(
            "padding_value",
            "Chooses the number that fills the empty slots.",
            "it is 0 unless you say otherwise.",
        ),
    ),
)

more_padding = Choice(
    id="more_padding",
    question=(
        "A longer word joins the batch, so every other row gains three more slots of padding on "
        "the right. Which of these stays the same for *ox*?"
    ),
    options=(
        Option("`outputs[1, -1]`", "That state has now read three more slots of padding."),
        Option(
            "`outputs[1, :2]`",
            "These are its two real steps, and both come before any padding.",
            right=True,
        ),
        Option("`outputs[1].mean(dim=0)`", "The mean now takes in three more padded slots."),
        Option("`outputs[1].sum(dim=0) / 2`", "The count is right, but the sum has grown."),
    ),
)

EXERCISES = [
    pad_and_peek,
    pad_batch,
    length_mask,
    last_real_step,
    masked_mean,
    masked_max,
    last_step_either_side,
    why_not_last_column,
    padding_function,
    padding_terms,
    more_padding,
]
