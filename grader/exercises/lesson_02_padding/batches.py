"""Padding a list of sequences into a batch."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout

Rows = list[list[int]]


# pad_and_peek


def listed_sequences(layout: Layout) -> Inputs:
    return {"sequences": [torch.randint(1, 10, (n,)).tolist() for n in layout.lengths]}


def padded_rows(sequences: Rows, width: int = 0) -> Rows:
    width = width or max(map(len, sequences))
    return [row + [0] * (width - len(row)) for row in sequences]


def ends(rows: Rows) -> list[int]:
    return [row[-1] for row in rows]


def print_each(*lines: object) -> None:
    print(*lines, sep="\n")


def peek_at_three_rows(sequences: Rows) -> None:
    padded, lengths = torch.tensor(padded_rows(sequences)), torch.tensor(list(map(len, sequences)))
    print_each(padded.tolist(), padded[torch.arange(3), lengths - 1].tolist())


def first_three(rows: Rows) -> Rows:
    return [rows[number] for number in range(3)]


pad_and_peek = Exercise(
    "pad_and_peek",
    script=True,
    case=listed_sequences,
    extremes=True,
    reference=lambda sequences: print_each(padded_rows(sequences), ends(sequences)),
    mistakes=(
        Mistake(
            "last-column-not-last-step",
            "you took the last element after padding.",
            "A short row ends in 0 once it is padded, and `append` or `+=` pads the original list "
            "too. Where can you still see how each row really ended?",
            lambda sequences: print_each(padded_rows(sequences), ends(padded_rows(sequences))),
        ),
        Mistake(
            "padded-on-the-left",
            "you put the zeros in front.",
            "This exercise pads on the right, so that every row starts in column 0.",
            lambda sequences: print_each(
                [row[::-1] for row in padded_rows([row[::-1] for row in sequences])],
                ends(sequences),
            ),
        ),
        Mistake(
            "width-not-the-longest",
            "you padded to a width that is not the longest row's length.",
            "Other batches need other widths. How can your script find the right one?",
            (
                lambda sequences: print_each(padded_rows(sequences, 4), ends(sequences)),
                lambda sequences: print_each(
                    padded_rows(sequences, len(sequences)), ends(sequences)
                ),
                lambda sequences: print_each(
                    padded_rows(sequences, len(max(sequences))), ends(sequences)
                ),
                lambda sequences: print_each(
                    padded_rows(sequences, len(sequences[-1])), ends(sequences)
                ),
            ),
        ),
        Mistake(
            "printed-a-tensor",
            "you printed a tensor, and the expected output shows plain lists.",
            "A tensor has a method that turns it into lists.",
            (
                lambda sequences: print(torch.tensor(padded_rows(sequences))),
                lambda sequences: print_each(padded_rows(sequences), torch.tensor(ends(sequences))),
                lambda sequences: print_each(
                    padded_rows(sequences), list(torch.tensor(ends(sequences)))
                ),
            ),
        ),
        Mistake(
            "lines-in-wrong-order",
            "the two lines are right, but in the wrong order.",
            "The padded rows come first.",
            lambda sequences: print_each(ends(sequences), padded_rows(sequences)),
        ),
        Mistake(
            "printed-row-by-row",
            "you printed each row on a line of its own.",
            "The rows are right. Collect them in one list, and print that after the loop.",
            lambda sequences: print_each(*padded_rows(sequences)),
        ),
        Mistake(
            "batch-size-typed-in",
            "your script is right only for a batch of exactly three rows.",
            "Is the example's batch size typed in, as a 3 or as the row numbers 0, 1 and 2? "
            "How can your script find out how many rows there are?",
            (
                peek_at_three_rows,
                lambda sequences: print_each(padded_rows(sequences), ends(first_three(sequences))),
                lambda sequences: print_each(
                    first_three(padded_rows(sequences)), ends(first_three(sequences))
                ),
            ),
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


def large_ids() -> Inputs:
    """Past what 16 bits can hold, as in a large vocabulary."""
    return {"sequences": [torch.tensor([70_001]), torch.tensor([0, 50_257])], "pad_id": 70_002}


def true_lengths(sequences: list[Tensor]) -> Tensor:
    return torch.tensor([len(row) for row in sequences])


def count_nonzero_ids(sequences: list[Tensor], pad_id: int) -> tuple[Tensor, Tensor]:
    padded, _ = pad_one_by_one(sequences, pad_id)
    return padded, (padded != 0).sum(1)


def zeros_replaced(sequences: list[Tensor], pad_id: int) -> tuple[Tensor, Tensor]:
    padded, lengths = pad_one_by_one(sequences, 0)
    return padded.masked_fill(padded == 0, pad_id), lengths


def measured_by(count: Callable[[Tensor], Tensor]) -> Answer:
    """The right batch, with lengths that `count` makes from its mask of real slots."""

    def answer(sequences: list[Tensor], pad_id: int) -> tuple[Tensor, Tensor]:
        padded, _ = pad_one_by_one(sequences, pad_id)
        return padded, count(padded != pad_id)

    return answer


pad_batch = Exercise(
    "pad_batch",
    case=lambda layout: {"sequences": layout.sequences(), "pad_id": layout.pad_id},
    extra_cases=(large_ids,),
    extremes=True,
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
        Mistake(
            "real-zeros-replaced",
            "your real zeros have become padding.",
            "This happens when the rows are filled with 0 first, after which a real 0 looks like "
            "the rest. How can you fill with `pad_id` from the start?",
            zeros_replaced,
        ),
        Mistake(
            "lengths-not-one-a-row",
            "your lengths count something other than each sequence's ids.",
            "There is one length for each sequence. `len(sequences)` counts the sequences, and a "
            "count along axis 0 gives one number for each column.",
            (
                measured_by(lambda real: real.sum(0)),
                measured_by(lambda real: real.sum()),
                measured_by(lambda real: torch.tensor(real.size(0))),
                measured_by(lambda real: torch.tensor(real.size(1))),
            ),
        ),
        Mistake(
            "view-instead-of-permute",
            "you reshaped a `(T, B)` batch to `(B, T)`, which mixes the sequences.",
            "Reshaping does not turn columns into rows. Which argument of `pad_sequence` gives "
            "each sequence a row?",
            lambda rows, pad_id: (
                pad_sequence(rows, False, pad_id).reshape(len(rows), -1),
                true_lengths(rows),
            ),
        ),
        Mistake(
            "pad-id-taken-for-layout",
            "`pad_sequence` was given an int for `batch_first`.",
            "That is its second argument, so this happens when the pad id comes second with no "
            "name. It takes only True or False.",
            error=r"argument 'batch_first'.* must be bool, not int",
        ),
        Mistake(
            "lengths-count-the-padding",
            "your lengths count the padded slots.",
            "A length says how many slots are real. Which way round is your comparison?",
            measured_by(lambda real: (~real).sum(1)),
        ),
        Mistake(
            "mask-for-lengths",
            "you returned a mask, with an entry for every slot, in place of the lengths.",
            "One number for each row is wanted: how many of its slots are real.",
            measured_by(lambda real: real),
        ),
        Mistake(
            "last-positions-for-lengths",
            "each of your lengths is one too small.",
            "A row of three ids ends at position 2, but its length is 3.",
            measured_by(lambda real: real.sum(1) - 1),
        ),
        Mistake(
            "pad-id-from-the-example",
            "you always pad with 10.",
            "That was only the example's pad id. Where does your code use `pad_id`?",
            lambda sequences, pad_id: pad_one_by_one(sequences, 10),
        ),
        Mistake(
            "width-not-the-longest",
            "you always pad to a width of 4.",
            "Other batches need other widths. How can you find the longest length?",
            lambda rows, pad_id: (
                torch.stack([F.pad(row, (0, 4 - len(row)), value=pad_id) for row in rows]),
                true_lengths(rows),
            ),
        ),
        Mistake(
            "no-such-argument",
            "you gave `pad_sequence` an argument that it does not have.",
            "It has its own names for the layout and the filler. The lesson shows both above.",
            error=r"pad_sequence\(\) got an unexpected keyword argument",
        ),
    ),
    hints=(
        "There are two separate jobs: measure the sequences, and pad them.",
        "`pad_sequence` pads. Two of its defaults are wrong for you: the layout and the value.",
        "`len` measures one sequence. Collect those numbers in a list, and make that a tensor.",
    ),
)
