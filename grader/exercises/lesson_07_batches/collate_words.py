"""A collate function for labelled sequences of ids."""

from functools import partial

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_02_padding import pad_one_by_one, true_lengths
from grader.exercises.lesson_07_batches.shared import (
    FLOAT_IDS,
    LENGTHS_AFTER_PADDING,
    LENGTHS_AS_LIST,
    TIME_MAJOR,
    distinct_labels,
    followed_by,
)

Examples = list[tuple[Tensor, int]]
Batch = tuple[Tensor, Tensor, Tensor]


def examples_and_pad_id(layout: Layout) -> Inputs:
    examples = list(zip(layout.sequences(), distinct_labels(layout.batch), strict=True))
    return {"examples": examples, "pad_id": layout.pad_id}


def large_ids_and_equal_labels() -> Inputs:
    rows = [torch.tensor(ids) for ids in ([70001, 0], [300], [70001, 0], [5, 5, 5])]
    return {"examples": list(zip(rows, [0, 1000, 0, 0], strict=True)), "pad_id": 70002}


def collated(examples: Examples, pad_id: int) -> Batch:
    padded, lengths = pad_one_by_one([ids for ids, _ in examples], pad_id)
    return padded, lengths, torch.tensor([label for _, label in examples])


def zero_filled(examples: Examples, pad_id: int) -> Batch:
    return collated(examples, 0)


def by_length(examples: Examples, pad_id: int, reverse: bool = True) -> Batch:
    return collated(sorted(examples, key=lambda pair: len(pair[0]), reverse=reverse), pad_id)


def labels_left_behind(examples: Examples, pad_id: int) -> Batch:
    return *by_length(examples, pad_id)[:2], collated(examples, pad_id)[2]


def cut_to_shortest(examples: Examples, pad_id: int) -> Batch:
    shortest = min(len(ids) for ids, _ in examples)
    return collated([(ids[:shortest], label) for ids, label in examples], pad_id)


def stacked_unpadded(examples: Examples, pad_id: int) -> Batch:
    return torch.stack([ids for ids, _ in examples]), *collated(examples, pad_id)[1:]


then = partial(followed_by, start=collated)


def measure_padded(padded: Tensor, lengths: Tensor, labels: Tensor) -> Batch:
    return padded, torch.full_like(lengths, padded.size(1)), labels


collate_words = Exercise(
    "collate_words",
    case=examples_and_pad_id,
    extra_cases=(large_ids_and_equal_labels,),
    extremes=True,
    reference=collated,
    axes={"result[0]": "B T", "result[1]": "B", "result[2]": "B"},
    mistakes=(
        Mistake(
            "stack-without-padding",
            "you joined sequences of different lengths without padding them.",
            "That is what the default collate function tries. A tensor is a rectangle, so which "
            "function from lesson 02 do you need?",
            stacked_unpadded,
        ),
        Mistake(
            *LENGTHS_AFTER_PADDING,
            tuple(
                followed_by(measure_padded, start)
                for start in (collated, zero_filled, by_length, labels_left_behind)
            ),
        ),
        Mistake(
            "labels-out-of-step",
            "you sorted the words, and left the labels as they were.",
            "Each word now trains towards another word's label. Does anything here need sorting?",
            (
                labels_left_behind,
                lambda examples, _: labels_left_behind(examples, 0),
                lambda examples, pad: (by_length(examples, pad)[0], *collated(examples, pad)[1:]),
            ),
        ),
        Mistake(
            "order-not-restored",
            "your rows are sorted by length.",
            "The labels moved with them, but a caller who matches rows to its own list of words "
            "would be misled. Keep the order given: packing can sort for itself.",
            (by_length, partial(by_length, reverse=False)),
        ),
        Mistake(
            "pad-id-assumed-zero",
            "you treated 0 as the padding, whatever `pad_id` is.",
            "In many vocabularies 0 is a real token. Where does your code use `pad_id`?",
            (
                zero_filled,
                then(lambda x, _, y: (x, (x != 0).sum(1), y)),
                then(lambda x, _, y: (x, (x != 0).sum(1), y), start=zero_filled),
            ),
        ),
        Mistake(
            *TIME_MAJOR,
            (
                *(
                    followed_by(lambda x, n, y: (x.T, n, y), start)
                    for start in (collated, zero_filled)
                ),
                then(lambda x, n, y: (x.T, true_lengths(list(x.T)), y)),
            ),
        ),
        Mistake(
            "pad-id-given-as-layout",
            "an int reached `pad_sequence` as its `batch_first`.",
            "That is its second argument. Did you pass `pad_id` without a name? Which argument "
            "sets the filler?",
            error=r"argument 'batch_first' .*must be bool, not int",
        ),
        Mistake(
            "padded-on-the-left",
            "you put the padding in front.",
            "This exercise pads on the right, so that every row starts in column 0.",
            lambda examples, pad_id: then(lambda x, n, y: (x.flip(1), n, y))(
                [(ids.flip(0), label) for ids, label in examples], pad_id
            ),
        ),
        Mistake(
            "cut-to-the-shortest",
            "you cut the long words down to fit the shortest.",
            "What is left of a word then depends on its neighbours. Fill the short ones instead.",
            cut_to_shortest,
        ),
        Mistake(
            "pairs-not-separated",
            "you gave tuples to a function that joins or pads tensors.",
            "`examples` is a list of B pairs. Did you pass it whole? Take it apart first, into "
            "the sequences and the labels.",
            error=r"expected Tensor as element 0 in argument 0, but got tuple",
        ),
        Mistake(
            "lengths-of-pairs",
            "every one of your lengths is 2.",
            "That is the length of a pair. Do you measure each `(ids, label)`, or its ids alone?",
            then(lambda x, n, y: (x, torch.full_like(n, 2), y)),
        ),
        Mistake(
            "labels-not-a-tensor",
            "some of your Python ints did not become a tensor.",
            "The labels arrive as ints, and `len` gives ints too. `torch.stack` does not take "
            "them. Which function makes a tensor from a list of numbers?",
            (
                then(lambda x, n, y: (x, n, y.tolist())),
                then(lambda x, n, y: (x, n.tolist(), y.tolist())),
            ),
            error=r"expected Tensor as element 0 in argument 0, but got int",
        ),
        Mistake(*LENGTHS_AS_LIST, then(lambda x, n, y: (x, n.tolist(), y))),
        Mistake(*FLOAT_IDS, then(lambda x, n, y: (x.float(), n, y))),
        Mistake(
            "batch-parts-wrong",
            "a part of the batch is missing or out of place.",
            "Return three tensors: the padded ids, the lengths and the labels, in that order.",
            (
                then(lambda x, n, y: (x, y, n)),
                then(lambda x, n, y: (x, y)),
                then(lambda x, n, y: (x, n)),
            ),
        ),
    ),
    hints=(
        "First take the list of pairs apart, into the sequences and the labels.",
        "The sequences need what they needed in lesson 02: measure them, then pad them.",
        "The labels are plain ints, one for each row, so they make a tensor as they are.",
    ),
)
