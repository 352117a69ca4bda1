"""Padding a list of sequences into a batch."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from grader.checking import general_mistakes
from grader.checking.exercise import Exercise, Inputs, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.shared.steps import pad_one_by_one


def large_ids() -> Inputs:
    """Past what 16 bits can hold, as in a large vocabulary."""
    return {"sequences": [torch.tensor([70_001]), torch.tensor([0, 50_257])], "pad_id": 70_002}


def batched(sequences: list[Tensor], pad_id: int) -> tuple[Tensor, Tensor]:
    padded = pad_sequence(sequences, batch_first=True, padding_value=pad_id)
    lengths = torch.tensor([len(row) for row in sequences])
    return padded, lengths


pad_batch = Exercise(
    "pad_batch",
    case=lambda layout: {"sequences": layout.sequences(), "pad_id": layout.pad_id},
    extra_cases=(large_ids,),
    extremes=True,
    axes={"result[0]": "B T", "result[1]": "B"},
    reference=pad_one_by_one,
    mistakes=(
        catalogue.PAD_ID_ASSUMED_ZERO.by(
            altered(batched, "=pad_id", "=0"),
            altered(batched, ", lengths", ", (padded != 0).sum(1)"),
        ),
        catalogue.PAD_OUTPUT_TIME_MAJOR.by(
            altered(batched, "True", "False"), altered(batched, "True", "False", "=pad_id", "=0")
        ),
        catalogue.LENGTHS_AFTER_PADDING.by(altered(batched, "in sequences", "in padded")),
        catalogue.LENGTHS_AS_LIST.by(altered(batched, "torch.tensor", "list")),
        general_mistakes.FLOAT_TOKEN_IDS.by(altered(batched, "padded,", "padded.float(),")),
        catalogue.PADDED_ON_THE_LEFT.by(altered(batched, "True", "True, padding_side='left'")),
        catalogue.ORDER_NOT_RESTORED.by(
            lambda rows, pad_id: batched(sorted(rows, key=len, reverse=True), pad_id),
            ask="Nothing here needs sorting.",
        ),
        Mistake(
            "real-zeros-replaced",
            "your real zeros have become padding.",
            "This happens when the rows are filled with 0 first, after which a real 0 looks like "
            "the rest. How can you fill with `pad_id` from the start?",
            altered(batched, "padded,", "padded.masked_fill(padded == 0, pad_id),"),
        ),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            altered(batched, "True", "False", "padded,", "padded.reshape(len(sequences), -1),")
        ),
        catalogue.LAST_POSITIONS_FOR_LENGTHS.by(altered(batched, "len(row)", "len(row) - 1")),
    ),
    hints=(
        "There are two separate jobs: measure the sequences, and pad them.",
        "`pad_sequence` pads. Two of its defaults are wrong for you: the layout and the value.",
        "`len` measures one sequence. Collect those numbers in a list, and make that a tensor.",
    ),
)
