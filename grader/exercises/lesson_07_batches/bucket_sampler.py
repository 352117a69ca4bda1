"""A sampler that batches examples of similar length.

Many different epochs are right, so the probe tests what they share, and reports the first property
that fails. Each mistake is known by the opening words of that report.
"""

import math
import operator
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import LAYOUTS, Layout
from grader.exercises.lesson_07_batches.padding_waste import Batches, cut_up
from grader.exercises.lesson_07_batches.shared import NOT_KEPT_ON_SELF

# A fair shuffle of two things gives one order this many times running once in 5 * 10^11 tries.
EPOCHS = 40

NOT_BATCHES = "A batch must be a list of indices"
ENDLESS = "One epoch gave more batches than there are examples"
LENGTHS_GIVEN = "The batches hold lengths"
USED_UP = "A later epoch gave no batches"
REMAINDER_LOST = "The smaller batch is missing"
NOT_ONCE_EACH = "An epoch must hold each index once"
WRONG_SIZES = "All batches but one must be full"
NEIGHBOURS = "Each batch is a run of neighbouring indices"
MIXED = "The batches overlap in length"
FIXED_ORDER = f"In {EPOCHS} epochs the batches always came in one order"
FIXED_PARTNERS = f"In {EPOCHS} epochs the same examples always shared a batch"


def lengths_with_ties(layout: Layout) -> Inputs:
    size = max(layout.hidden, 2)
    short, middle, long = sorted(random.sample(range(10, 30), 3))
    # Unsorted, with a smaller last batch, and with more of one length than a batch can hold.
    lengths = [long, short, *[middle] * (size + 1), short, long]
    if not layout.readable:
        lengths += random.choices(range(1, max(2 * layout.width, 30)), k=min(layout.width, 14))
    if len(lengths) % size == 0:
        lengths.append(long)
    return {"lengths": lengths, "batch_size": size}


def one_epoch(sampler: Any, count: int) -> Batches:
    batches = []
    for batch in islice(sampler, count + 1):
        try:
            batches.append([operator.index(index) for index in batch])
        except TypeError:
            raise Unusable(f"{NOT_BATCHES}, and your sampler gave {batch!r}.") from None
    if len(batches) > count:
        raise Unusable(f"{ENDLESS}.")
    return batches


def check_coverage(batches: Batches, lengths: list[int], size: int) -> None:
    given = sorted(index for batch in batches for index in batch)
    everything = range(len(lengths))
    if given == list(everything):
        odd = [len(batch) for batch in batches if len(batch) != size]
        if odd in ([], [len(lengths) % size]) and 0 not in odd:
            return
        fault = WRONG_SIZES
    elif given == sorted(lengths):
        fault = LENGTHS_GIVEN
    elif len(set(given) & set(everything)) == len(given) and (
        list(map(len, batches)) == [size] * (len(lengths) // size)
    ):
        fault = REMAINDER_LOST
    else:
        fault = NOT_ONCE_EACH
    raise Unusable(f"{fault}.\nYour batches: {batches}")


def spans(batches: Batches, lengths: list[int]) -> list[tuple[int, int]]:
    """The shortest and the longest length in each batch."""
    return [(min(lengths[i] for i in batch), max(lengths[i] for i in batch)) for batch in batches]


def gaps(batches: Batches, lengths: list[int]) -> list[int]:
    """From each batch to the next longer: below 0 they overlap, and at 0 they share a length."""
    return [after[0] - before[1] for before, after in pairwise(sorted(spans(batches, lengths)))]


def shown(batches: Batches, lengths: list[int]) -> str:
    return f"Your batches:  {batches}\nTheir lengths: {[[lengths[i] for i in b] for b in batches]}"


def check_grouping(epochs: list[Batches], lengths: list[int]) -> None:
    for batches in epochs:
        if min(gaps(batches, lengths), default=0) < 0:
            runs = all(max(b) - min(b) == len(b) - 1 for epoch in epochs for b in epoch)
            raise Unusable(f"{NEIGHBOURS if runs else MIXED}.\n{shown(batches, lengths)}")


def check_variety(epochs: list[Batches], lengths: list[int], size: int) -> None:
    first = epochs[0]
    order = spans(first, lengths)
    if len(set(order)) > 1 and all(spans(epoch, lengths) == order for epoch in epochs):
        raise Unusable(f"{FIXED_ORDER}.\n{shown(first, lengths)}")
    groupings = {frozenset(map(frozenset, epoch)) for epoch in epochs}
    if size > 1 and 0 in gaps(first, lengths) and len(groupings) == 1:
        raise Unusable(f"{FIXED_PARTNERS}.\n{shown(first, lengths)}")


def sample_epochs(answer: Answer, lengths: list[int], batch_size: int) -> dict[str, int]:
    original = list(lengths)
    sampler = answer(lengths, batch_size)
    promised = len(sampler)
    epochs: list[Batches] = []
    for _ in range(EPOCHS):
        batches = one_epoch(sampler, len(original))
        if epochs and not batches:
            raise Unusable(f"{USED_UP}.")
        check_coverage(batches, original, batch_size)
        epochs.append(batches)
    check_grouping(epochs, original)
    check_variety(epochs, original, batch_size)
    return {"len(sampler)": promised, "batches in an epoch": len(epochs[0])}


@dataclass
class Buckets:
    lengths: list[int]
    size: int
    claimed: int | None = None  # a wrong answer for len()

    def __len__(self) -> int:
        return math.ceil(len(self.lengths) / self.size) if self.claimed is None else self.claimed

    def __iter__(self) -> Iterator[list[int]]:
        keys = [length + random.random() for length in self.lengths]
        batches = cut_up(sorted(range(len(keys)), key=keys.__getitem__), self.size)
        return iter(random.sample(batches, len(batches)))


bucket_sampler = Exercise(
    "BucketSampler",
    case=lengths_with_ties,
    layouts=LAYOUTS[:2],
    extra_cases=(
        lambda: {"lengths": random.sample(range(10, 30), 6), "batch_size": 3},
        lambda: {"lengths": random.sample(range(10, 30), 3), "batch_size": 1},
        lambda: {"lengths": random.sample(range(10, 30), 2), "batch_size": 4},
        lambda: {"lengths": [1], "batch_size": 2},
        lambda: {"lengths": [5, 5, 5, 5], "batch_size": 2},
    ),
    extremes=True,
    reference=Buckets,
    probe=sample_epochs,
    mistakes=(
        Mistake(
            "not-batches-of-indices",
            "your sampler gives something other than one batch at a time.",
            "Each thing that it gives is one list of ints, the indices of one batch.",
            error=f"^{NOT_BATCHES}",
        ),
        Mistake(
            "lengths-in-place-of-indices",
            "your batches hold the lengths, not the indices.",
            "The loader uses each number to fetch an example. Sort the indices, and let the "
            "lengths be only the key.",
            error=f"^{LENGTHS_GIVEN}",
        ),
        Mistake(
            "last-batch-dropped",
            "an epoch holds only full batches, and the examples left over are lost.",
            "Taken from the end of a sorted list, those are always the longest or always the "
            "shortest, so the model would never see them. Where do your first and last slices "
            "start?",
            error=f"^{REMAINDER_LOST}",
        ),
        Mistake(
            "examples-lost-or-repeated",
            "an epoch leaves some examples out, or repeats some.",
            "Do your slices start `batch_size` apart, and is each `batch_size` long? Looking an "
            "index up by its length finds the same one for every tie.",
            error=f"^({NOT_ONCE_EACH}|{ENDLESS})",
        ),
        Mistake(
            "batch-sizes-uneven",
            "some of your batches have the wrong size.",
            "Cut the whole sorted list into slices of `batch_size`. A batch may hold more than "
            "one length, and only what is left over makes a smaller one.",
            error=f"^{WRONG_SIZES}",
        ),
        Mistake(
            "indices-not-sorted",
            "each of your batches is a run of neighbouring indices, whatever their lengths.",
            "This happens when nothing sorts them by length, or the result of `sorted` is "
            "dropped, or the lengths are sorted in their place. It is the indices that must move, "
            "by their lengths.",
            error=f"^{NEIGHBOURS}",
        ),
        Mistake(
            "lengths-mixed",
            "your batches are not slices of the examples sorted by length.",
            "The indices must be in order of length at the moment when you cut them up. Is the "
            "sort missing, or by another key, or undone by a shuffle after it?",
            error=f"^{MIXED}",
        ),
        Mistake(
            "batch-order-fixed",
            "your batches come in the same order of length in every epoch.",
            "Shuffle the list of batches after cutting, and do so in `__iter__`, which runs once "
            "for each epoch. `__init__` runs only once, and a fixed seed repeats itself.",
            error=f"^{FIXED_ORDER}",
        ),
        Mistake(
            "batch-partners-fixed",
            "examples of equal length always get the same partners.",
            "Sorting leaves ties in the order in which it found them. What could you do just "
            "before the sort, in every epoch?",
            error=f"^{FIXED_PARTNERS}",
        ),
        Mistake(
            "sampler-used-up",
            "your sampler gives no batches in a later epoch.",
            "This happens with an iterator, which can be read once, and with a list that you pop "
            "from. Make the batches afresh in `__iter__`.",
            error=f"^{USED_UP}",
        ),
        Mistake(
            "len-not-the-batches",
            "`len` of your sampler is not its number of batches.",
            "Seven examples in batches of two make four batches, and six make three. The count "
            "is an int, rounded up.",
            (
                lambda lengths, size: Buckets(lengths, size, len(lengths)),
                lambda lengths, size: Buckets(lengths, size, len(lengths) // size),
                lambda lengths, size: Buckets(lengths, size, len(lengths) // size + 1),
                lambda lengths, size: Buckets(lengths, size, round(len(lengths) / size)),
                lambda lengths, size: Buckets(lengths, size, size),
            ),
        ),
        Mistake(
            "len-not-an-int",
            "you used a float where Python needs an int.",
            "Did you divide with `/`? That always gives a float, and neither `len` nor `range` "
            "takes one. Round it up.",
            error=r"'(numpy\.)?float(64)?' object cannot be interpreted as an integer",
        ),
        Mistake(
            "iter-returns-a-list",
            "`__iter__` returns a list.",
            "It must give an iterator. Use `yield` for each batch, or pass the list to `iter`.",
            error=r"returned non-iterator of type 'list'|must return an iterator, not list",
        ),
        Mistake(
            "in-place-result-used",
            "you used None as if it were a list.",
            "`random.shuffle` and a list's `sort` change the list itself, and return None. "
            "Did you keep what one of them returned?",
            error=r"'NoneType' (object is not (iterable|subscriptable)|has no len)"
            r"|'NoneType' object has no attribute 'sort'",
        ),
        Mistake(
            "range-not-a-list",
            "you tried to reorder or change a `range`.",
            "A range cannot be changed. Make a list from it first.",
            error=r"'range' object (does not support item assignment|has no attribute 'sort')",
        ),
        NOT_KEPT_ON_SELF,
    ),
    hints=(
        "Work with the indices 0 to N - 1, and do all the work in `__iter__`, so that each epoch "
        "does it again.",
        "There are four steps: shuffle the indices, sort them by length, cut, shuffle the batches.",
        "Slices that start at 0, `batch_size`, twice that and so on do the cutting. A slice may "
        "run past the end. `math.ceil` rounds up.",
    ),
)
