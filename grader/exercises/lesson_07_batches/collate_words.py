"""A collate function for labelled sequences of ids."""

import torch
from torch import Tensor

from grader.checking import general_mistakes
from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_07_batches.common import Examples, distinct_labels
from grader.exercises.shared.steps import pad_one_by_one, true_lengths


def examples_and_pad_id(layout: Layout) -> Inputs:
    examples = list(zip(layout.sequences(), distinct_labels(layout.batch), strict=True))
    return {"examples": examples, "pad_id": layout.pad_id}


def large_ids_and_equal_labels() -> Inputs:
    rows = [torch.tensor(ids) for ids in ([70001, 0], [300], [70001, 0], [5, 5, 5])]
    return {"examples": list(zip(rows, [0, 1000, 0, 0], strict=True)), "pad_id": 70002}


def collated(examples: Examples, pad_id: int) -> tuple[Tensor, Tensor, Tensor]:
    rows, labels = map(list, zip(*examples, strict=True))
    padded, _ = pad_one_by_one(rows, pad_id)
    return padded, true_lengths(rows), torch.tensor(labels)


collate_words = Exercise(
    "collate_words",
    case=examples_and_pad_id,
    extra_cases=(large_ids_and_equal_labels,),
    extremes=True,
    axes={"result[0]": "B T", "result[1]": "B", "result[2]": "B"},
    reference=collated,
    mistakes=(
        catalogue.LENGTHS_AFTER_PADDING.by(
            altered(collated, "(rows)", "(padded)"),
            altered(collated, "(rows)", "(padded)", "pad_id)", "0)"),
        ),
        Mistake(
            "labels-out-of-step",
            "you sorted the words, and left the labels as they were.",
            "Each word now trains towards another word's label. Does anything here need sorting?",
            (
                altered(collated, "padded, _", "rows.sort(key=len, reverse=True); padded, _"),
                altered(collated, "(rows,", "(sorted(rows, key=len, reverse=True),"),
            ),
        ),
        catalogue.ORDER_NOT_RESTORED.by(
            altered(collated, "*examples", "*sorted(examples, key=lambda pair: -len(pair[0]))"),
            altered(collated, "*examples", "*sorted(examples, key=lambda pair: len(pair[0]))"),
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(
            altered(collated, "pad_id)", "0)"),
            altered(collated, "true_lengths(rows)", "(padded != 0).sum(1)"),
            altered(collated, "true_lengths(rows)", "(padded != 0).sum(1)", "pad_id)", "0)"),
        ),
        catalogue.PAD_OUTPUT_TIME_MAJOR.by(
            altered(collated, "return padded", "return padded.T"),
            altered(collated, "return padded", "return padded.T", "pad_id)", "0)"),
            altered(collated, "return padded", "return padded.T", "(rows)", "(padded.T)"),
        ),
        catalogue.PADDED_ON_THE_LEFT.by(
            altered(collated, "(rows,", "([x.flip(0) for x in rows],", ", true", ".flip(1), true")
        ),
        catalogue.LENGTHS_AS_LIST.by(altered(collated, "(rows)", "(rows).tolist()")),
        general_mistakes.FLOAT_TOKEN_IDS.by(altered(collated, ", true", ".float(), true")),
    ),
    hints=(
        "First take the list of pairs apart, into the sequences and the labels.",
        "The sequences need what they needed in lesson 02: measure them, then pad them.",
        "The labels are plain ints, one for each row, so they make a tensor as they are.",
    ),
)
