"""The fraction of an epoch's slots that hold padding."""

import random
from functools import partial
from numbers import Real
from operator import itemgetter
from statistics import fmean

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout

Batches = list[list[int]]


def cut_up(indices: list[int], size: int) -> Batches:
    return [indices[start : start + size] for start in range(0, len(indices), size)]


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


def slots(lengths: list[int], batch: list[int]) -> int:
    return len(batch) * max(lengths[index] for index in batch)


def padding(lengths: list[int], batches: Batches) -> int:
    return sum(max(lengths[i] for i in batch) - lengths[i] for batch in batches for i in batch)


def waste(lengths: list[int], batches: Batches) -> float:
    return padding(lengths, batches) / sum(slots(lengths, batch) for batch in batches)


def total_width(lengths: list[int], batches: Batches) -> int:
    return sum(max(lengths[index] for index in batch) for batch in batches)


def every_batch_full(lengths: list[int], batches: Batches) -> float:
    return 1 - sum(lengths) / (len(batches[0]) * total_width(lengths, batches))


def as_wide_as(pick: Answer, lengths: list[int], batches: Batches) -> float:
    return 1 - sum(lengths) / sum(len(batch) * lengths[pick(batch)] for batch in batches)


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
        Mistake(
            "real-fraction",
            "you returned the fraction that is real.",
            "The waste is the rest.",
            lambda lengths, batches: 1 - waste(lengths, batches),
        ),
        Mistake(
            "mean-of-batch-means",
            "you averaged the batches' own fractions.",
            "A wide batch has more slots than a narrow one, so it should count for more. Add up "
            "over all the batches first, and divide once.",
            (
                lambda lengths, batches: fmean(waste(lengths, [batch]) for batch in batches),
                lambda lengths, batches: fmean(
                    [waste(lengths, [batch]) for batch in batches], [len(b) for b in batches]
                ),
            ),
        ),
        Mistake(
            "padded-to-longest-of-all",
            "you padded every batch to the longest example in the data set.",
            "A batch is only as wide as its own longest example.",
            lambda lengths, batches: waste(lengths, [list(range(len(lengths)))]),
        ),
        Mistake(
            "divided-by-real-steps",
            "you divided the padding by the number of real steps.",
            "That can be more than 1. The whole is every slot, real and padded together.",
            lambda lengths, batches: padding(lengths, batches) / sum(lengths),
        ),
        Mistake(
            "waste-not-a-fraction",
            "your result is a count or a percentage.",
            "Return the padded slots as a fraction of all the slots, between 0 and 1.",
            (padding, lambda lengths, batches: 100 * waste(lengths, batches)),
        ),
        Mistake(
            "waste-rounded",
            "your fraction is rounded.",
            "Leave rounding to whoever prints it.",
            lambda lengths, batches: round(waste(lengths, batches), 2),
        ),
        Mistake(
            "rows-not-counted",
            "you counted each batch's width, but not its rows.",
            "A batch is a rectangle, and every one of its rows is that wide.",
            lambda lengths, batches: 1 - sum(lengths) / total_width(lengths, batches),
        ),
        Mistake(
            "list-indexed-by-list",
            "you used a list as an index into a list.",
            "Was it a whole batch? A tensor allows that, but a list takes one index at a time.",
            error=r"list indices must be integers or slices, not list",
        ),
        Mistake(
            "every-batch-assumed-full",
            "you gave every batch as many rows as the first.",
            "Batches can differ in size, and the last one usually does.",
            every_batch_full,
        ),
        Mistake(
            "indices-used-as-lengths",
            "you took the numbers in a batch for lengths.",
            "They are indices: each says which entry of `lengths` to read.",
            (
                lambda _, batches: (
                    1 - sum(map(sum, batches)) / sum(len(b) * max(b) for b in batches)
                ),
                lambda lengths, batches: 1 - sum(lengths) / sum(len(b) * max(b) for b in batches),
            ),
        ),
        Mistake(
            "width-not-the-longest",
            "you took each batch's width from one particular example.",
            "Neither the place of an index in a batch nor its size says anything about length. "
            "Look all the lengths up first, and then take the largest.",
            tuple(partial(as_wide_as, pick) for pick in (max, itemgetter(0), itemgetter(-1))),
        ),
        Mistake(
            "one-batch-only",
            "you measured only one of the batches.",
            "Is the `return` inside your loop, or does the loop replace its totals instead of "
            "adding to them?",
            (
                lambda lengths, batches: waste(lengths, batches[:1]),
                lambda lengths, batches: waste(lengths, batches[-1:]),
            ),
        ),
    ),
    hints=(
        "A batch is a rectangle. How many slots has it, and how many of them are real?",
        "Its height is its number of indices, and its width is the largest of their lengths.",
        "Keep two totals over all the batches, slots and real steps. Divide only at the end.",
    ),
)
