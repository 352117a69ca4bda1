"""The fraction of an epoch's slots that hold padding."""

import random
from numbers import Real
from statistics import fmean

from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_07_batches.common import Batches, cut_up


def lengths_in_batches(layout: Layout) -> Inputs:
    lengths = [*layout.lengths, random.randint(5, 9), random.randint(1, 4)]
    indices = random.sample(range(len(lengths)), len(lengths))
    return {"lengths": lengths, "batches": cut_up(indices, layout.hidden + 1)}


def uneven_batches() -> Inputs:
    """Batches that differ in size, width and waste, and do not end on their longest row."""
    return {"lengths": [3, 2, 4, 1, random.choice((6, 9))], "batches": [[0, 2, 3], [4, 1]]}


def as_float(answer: Answer, lengths: list[int], batches: Batches) -> object:
    """A `Fraction` is a number too."""
    result = answer(lengths, batches)
    return float(result) if isinstance(result, Real) else result


def waste(lengths: list[int], batches: Batches) -> float:
    slots = real = 0
    for batch in batches:
        rows = [lengths[index] for index in batch]
        slots += len(rows) * max(rows)
        real += sum(rows)
    return (slots - real) / slots


padding_waste = Exercise(
    "padding_waste",
    case=lengths_in_batches,
    extra_cases=(
        uneven_batches,
        lambda: {"lengths": [4, 2, 4], "batches": [[1], [2, 0]]},
        lambda: {"lengths": [1], "batches": [[0]]},
    ),
    extremes=True,
    reference=waste,
    probe=as_float,
    mistakes=(
        catalogue.MEAN_OF_BATCH_MEANS.by(
            lambda n, batches: fmean(waste(n, [b]) for b in batches),
            lambda n, batches: fmean([waste(n, [b]) for b in batches], [len(b) for b in batches]),
            ask="Here that means every slot, and a wide batch has more of them.",
        ),
        Mistake(
            "padded-to-longest-of-all",
            "you padded every batch to the longest example in the data set.",
            "A batch is only as wide as its own longest example.",
            altered(waste, "max(rows)", "max(lengths)"),
        ),
        Mistake(
            "every-batch-assumed-full",
            "you gave every batch as many rows as the first.",
            "Batches can differ in size, and the last one usually does.",
            altered(waste, "len(rows)", "len(batches[0])"),
        ),
        catalogue.WIDTH_NOT_THE_LONGEST.by(
            altered(waste, "max(rows)", "lengths[max(batch)]"),
            altered(waste, "max(rows)", "rows[0]"),
            altered(waste, "max(rows)", "rows[-1]"),
        ),
    ),
    hints=(
        "A batch is a rectangle. How many slots has it, and how many of them are real?",
        "Its height is its number of indices, and its width is the largest of their lengths.",
        "Keep two totals over all the batches, slots and real steps. Divide only at the end.",
    ),
)
