"""SOS, the tokens, EOS, and only then the padding."""

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from grader.checking import general_mistakes
from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_09_seq2seq.common import ordinary_ids, padded, special_ids


def rows_and_special_ids(layout: Layout) -> Inputs:
    return {"rows": [ordinary_ids(layout, n) for n in layout.lengths], **special_ids(layout)}


def frame_one_by_one(rows: list[list[int]], sos_id: int, eos_id: int, pad_id: int) -> Tensor:
    return padded([[sos_id, *row, eos_id] for row in rows], pad_id)


def batched(rows: list[list[int]], sos_id: int, eos_id: int, pad_id: int) -> Tensor:
    whole = [torch.tensor([sos_id, *row, eos_id]) for row in rows]
    return pad_sequence(whole, batch_first=True, padding_value=pad_id)


frame_targets = Exercise(
    "frame_targets",
    case=rows_and_special_ids,
    extremes=True,
    axes={"result": "B T"},
    reference=frame_one_by_one,
    mistakes=(
        Mistake(
            "eos-after-padding",
            "your EOS comes after the padding.",
            "A short row then learns to write PAD where it should stop, and its EOS moves with "
            "the batch. Which has to come first, the framing or the padding?",
            altered(batched, "in rows", "in padded(rows, pad_id).tolist()"),
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(altered(batched, "=pad_id", "=0")),
        catalogue.SPECIAL_IDS_FIXED.by(
            altered(batched, "sos_id, *row, eos_id", "1, *row, 2"),
            altered(batched, "sos_id, *row, eos_id", "1, *row, 2", "=pad_id", "=0"),
        ),
        catalogue.PAD_SHARES_REAL_ID.by(altered(batched, "=pad_id", "=eos_id"), ask="EOS is real."),
        catalogue.PAD_OUTPUT_TIME_MAJOR.by(
            altered(batched, "True", "False"), altered(batched, "True", "False", "=pad_id", "=0")
        ),
        catalogue.ORDER_NOT_RESTORED.by(
            altered(batched, "in rows", "in sorted(rows, key=len, reverse=True)"),
            altered(batched, "in rows", "in sorted(rows, key=len)"),
            ask="Padding alone needs no order.",
        ),
        general_mistakes.FLOAT_TOKEN_IDS.by(altered(batched, "torch.tensor", "torch.Tensor")),
    ),
    hints=(
        "EOS belongs to its row, so it goes where that row ends, not where the batch ends.",
        "Make a new list for each row, with both special ids in it. Only then pad.",
        "`pad_sequence` takes a list of tensors, and needs to be told the layout and the value.",
    ),
)
