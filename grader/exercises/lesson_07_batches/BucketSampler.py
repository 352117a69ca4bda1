"""A sampler that batches examples of similar length.

Many different epochs are right, so the probe tests what they share, and reports the first property
that fails. A mistake is known by the words of that report.
"""

import math
import operator
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NoReturn

from grader.checking.exercise import LAYOUTS, Answer, Exercise, Inputs, Layout, Mistake, Unusable
from grader.exercises.lesson_07_batches.common import NOT_KEPT_ON_SELF, Batches, cut_up

# A fair shuffle of two things gives one order this many times running once in 5 * 10^11 tries.
EPOCHS = 40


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
            fault = f"A batch must be a list of indices, and your sampler gave {batch!r}."
            raise Unusable(fault) from None
    if len(batches) > count:
        raise Unusable("One epoch gave more batches than there are examples.")
    return batches


def check_coverage(batches: Batches, lengths: list[int], size: int) -> None:
    given = sorted(index for batch in batches for index in batch)
    everything = range(len(lengths))
    if given == list(everything):
        odd = [len(batch) for batch in batches if len(batch) != size]
        if odd in ([], [len(lengths) % size]) and 0 not in odd:
            return
        fault = "All batches but one must be full"
    elif given == sorted(lengths):
        fault = "The batches hold lengths"
    elif len(set(given) & set(everything)) == len(given) and (
        list(map(len, batches)) == [size] * (len(lengths) // size)
    ):
        fault = "The smaller batch is missing"
    else:
        fault = "An epoch must hold each index once"
    raise Unusable(f"{fault}.\nYour batches: {batches}")


def spans(batches: Batches, lengths: list[int]) -> list[tuple[int, int]]:
    """The shortest and the longest length in each batch."""
    return [(min(lengths[i] for i in batch), max(lengths[i] for i in batch)) for batch in batches]


def gaps(batches: Batches, lengths: list[int]) -> list[int]:
    """From each batch to the next longer: below 0 they overlap, and at 0 they share a length."""
    return [after[0] - before[1] for before, after in pairwise(sorted(spans(batches, lengths)))]


def refuse(fault: str, batches: Batches, lengths: list[int]) -> NoReturn:
    theirs = [[lengths[i] for i in batch] for batch in batches]
    raise Unusable(f"{fault}.\nYour batches:  {batches}\nTheir lengths: {theirs}")


def check_grouping(epochs: list[Batches], lengths: list[int], size: int) -> None:
    for batches in epochs:
        if min(gaps(batches, lengths), default=0) < 0:
            if all(max(b) - min(b) == len(b) - 1 for epoch in epochs for b in epoch):
                refuse("Each batch is a run of neighbouring indices", batches, lengths)
            refuse("The batches overlap in length", batches, lengths)
    first = epochs[0]
    order = spans(first, lengths)
    if len(set(order)) > 1 and all(spans(epoch, lengths) == order for epoch in epochs):
        refuse(f"In {EPOCHS} epochs the batches always came in one order", first, lengths)
    groupings = {frozenset(map(frozenset, epoch)) for epoch in epochs}
    if size > 1 and 0 in gaps(first, lengths) and len(groupings) == 1:
        refuse(f"In {EPOCHS} epochs the same examples always shared a batch", first, lengths)


def sample_epochs(answer: Answer, lengths: list[int], batch_size: int) -> dict[str, int]:
    original = list(lengths)
    sampler = answer(lengths, batch_size)
    promised = len(sampler)
    epochs: list[Batches] = []
    for _ in range(EPOCHS):
        batches = one_epoch(sampler, len(original))
        if epochs and not batches:
            raise Unusable("A later epoch gave no batches.")
        check_coverage(batches, original, batch_size)
        epochs.append(batches)
    check_grouping(epochs, original, batch_size)
    return {"len(sampler)": promised, "batches in an epoch": len(epochs[0])}


@dataclass
class Buckets:
    lengths: list[int]
    size: int

    def __len__(self) -> int:
        return math.ceil(len(self.lengths) / self.size)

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
            "batch-order-fixed",
            "your batches come in the same order of length in every epoch.",
            "Shuffle the list of batches after cutting, and do so in `__iter__`, which runs once "
            "for each epoch. `__init__` runs only once, and a fixed seed repeats itself.",
            error="always came in one order",
        ),
        Mistake(
            "batch-partners-fixed",
            "examples of equal length always get the same partners.",
            "Sorting leaves ties in the order in which it found them. What could you do just "
            "before the sort, in every epoch?",
            error="always shared a batch",
        ),
        Mistake(
            "sampler-used-up",
            "your sampler gives no batches in a later epoch.",
            "This happens with an iterator, which can be read once, and with a list that you pop "
            "from. Make the batches afresh in `__iter__`.",
            error="^A later epoch gave no batches",
        ),
        Mistake(
            "in-place-result-used",
            "you used None as if it were a list.",
            "`random.shuffle` and a list's `sort` change the list itself, and return None. "
            "Did you keep what one of them returned?",
            error=r"'NoneType' (object is not (iterable|subscriptable)|has no len)"
            r"|'NoneType' object has no attribute 'sort'",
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
