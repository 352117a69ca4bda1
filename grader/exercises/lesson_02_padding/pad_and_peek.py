"""Padding lists by hand, and printing how each one ends."""

import torch

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue


def listed_sequences(layout: Layout) -> Inputs:
    return {"sequences": [torch.randint(1, 10, (n,)).tolist() for n in layout.lengths]}


def script(sequences: list[list[int]]) -> None:
    width = max(map(len, sequences))
    padded = [row + [0] * (width - len(row)) for row in sequences]
    last = [len(row) - 1 for row in sequences]
    ends = [row[index] for row, index in zip(padded, last, strict=True)]
    print(padded, ends, sep="\n")


pad_and_peek = Exercise(
    "pad_and_peek",
    script=True,
    case=listed_sequences,
    extremes=True,
    reference=script,
    mistakes=(
        catalogue.LAST_COLUMN_NOT_LAST_STEP.by(
            altered(script, "row[index]", "row[-1]"),
            ask="Note that `append` and `+=` pad the original list too.",
        ),
        catalogue.PADDED_ON_THE_LEFT.by(
            altered(script, "print(padded", "print([[0] * (width - len(s)) + s for s in sequences]")
        ),
        catalogue.WIDTH_NOT_THE_LONGEST.by(
            altered(script, "max(map(len, sequences))", "4"),
            altered(script, "max(map(len, sequences))", "len(sequences)"),
            altered(script, "max(map(len, sequences))", "len(max(sequences))"),
        ),
        Mistake(
            "printed-a-tensor",
            "you printed a tensor, and the expected output shows plain lists.",
            "A tensor has a method that turns it into lists.",
            (
                altered(script, "(padded, ends", "(torch.tensor(padded), ends"),
                altered(script, "ends,", "torch.tensor(ends),"),
                altered(script, "ends,", "list(torch.tensor(ends)),"),
            ),
        ),
        Mistake(
            "batch-size-typed-in",
            "your script is right only for a batch of exactly three rows.",
            "Is the example's batch size typed in, as a 3 or as the row numbers 0, 1 and 2? "
            "How can your script find out how many rows there are?",
            (
                altered(script, "ends,", "[ends[b] for b in range(3)],"),
                altered(script, "ends,", "torch.tensor(padded)[[0, 1, 2], last].tolist(),"),
            ),
        ),
    ),
    hints=(
        "First find the width: the length of the longest row. How many zeros does each row lack?",
        "Adding two lists joins them into a new one. Multiplying a list by a number repeats it.",
        "Take the last elements from the rows as they were given, not from the padded ones.",
    ),
)
