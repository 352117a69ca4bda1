"""frame_targets: SOS, the tokens, EOS, and only then the padding."""

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.data.vocabulary import EOS, SOS
from grader.exercises.lesson_09_seq2seq.ids import fixing, ordinary_ids, special_ids

Rows = list[list[int]]


def rows_and_special_ids(layout: Layout) -> Inputs:
    return {"rows": [ordinary_ids(layout, n) for n in layout.lengths], **special_ids(layout)}


def padded(rows: Rows, pad_id: int) -> Tensor:
    width = max(map(len, rows))
    return torch.tensor([row + [pad_id] * (width - len(row)) for row in rows])


def frame_one_by_one(rows: Rows, sos_id: int, eos_id: int, pad_id: int) -> Tensor:
    return padded([[sos_id, *row, eos_id] for row in rows], pad_id)


frame_targets = Exercise(
    "frame_targets",
    case=rows_and_special_ids,
    reference=frame_one_by_one,
    axes={"result": "B T"},
    extremes=True,
    mistakes=(
        Mistake(
            "eos-after-padding",
            "your EOS comes after the padding.",
            "A short row then learns to write PAD where it should stop, and its EOS moves with "
            "the batch. Which has to come first, the framing or the padding?",
            lambda rows, sos, eos, pad: frame_one_by_one(padded(rows, pad).tolist(), sos, eos, pad),
        ),
        Mistake(
            "sos-missing",
            "your rows do not start with SOS.",
            "The decoder must be fed something before it has written anything.",
            (
                lambda rows, sos, eos, pad: padded([[*row, eos] for row in rows], pad),
                lambda rows, sos, eos, pad: padded(rows, pad),
            ),
        ),
        Mistake(
            "eos-missing",
            "your rows have no EOS.",
            "A decoder that never sees EOS in training never learns to stop.",
            (
                lambda rows, sos, eos, pad: padded([[sos, *row] for row in rows], pad),
                lambda rows, sos, eos, pad: padded([[sos, *row, pad] for row in rows], pad),
            ),
        ),
        Mistake(
            "eos-replaces-last-token",
            "your EOS has overwritten each row's last token.",
            "SOS moves every token one place to the right. Where does a row of length 2 end now?",
            (
                lambda rows, sos, eos, pad: padded([[sos, *r[:-1], eos, pad] for r in rows], pad),
                lambda rows, sos, eos, pad: padded([[sos, *r[:-1], eos] for r in rows], pad),
            ),
        ),
        Mistake(
            "sos-and-eos-swapped",
            "your rows start with EOS and end with SOS.",
            "SOS is the start of the sequence, and EOS its end.",
            lambda rows, sos, eos, pad: frame_one_by_one(rows, eos, sos, pad),
        ),
        Mistake(
            "pad-id-assumed-zero",
            "you padded with 0, whatever `pad_id` is.",
            "In other vocabularies 0 is a real token. Where does your code use `pad_id`?",
            fixing(frame_one_by_one, pad_id=0),
        ),
        Mistake(
            "special-ids-fixed",
            "you used 1 and 2 for SOS and EOS, whatever the arguments say.",
            "Those are this lesson's ids, and other vocabularies have their own.",
            (
                fixing(frame_one_by_one, sos_id=SOS, eos_id=EOS),
                fixing(frame_one_by_one, sos_id=SOS, eos_id=EOS, pad_id=0),
            ),
        ),
        Mistake(
            "pad-shares-real-id",
            "you padded with EOS.",
            "The loss has to score the one real EOS and skip the padding, so it must be able to "
            "tell them apart.",
            lambda rows, sos, eos, pad: frame_one_by_one(rows, sos, eos, eos),
        ),
        Mistake(
            "pad-output-time-major",
            "each of your sequences runs down a column.",
            "That is the default of `pad_sequence`. Which argument puts the batch first?",
            (
                lambda rows, sos, eos, pad: frame_one_by_one(rows, sos, eos, pad).T,
                lambda rows, sos, eos, pad: frame_one_by_one(rows, sos, eos, 0).T,
            ),
        ),
        Mistake(
            "order-not-restored",
            "your rows come out sorted by length.",
            "Row `b` of the target must stay beside row `b` of the source. Padding needs no order.",
            (
                lambda rows, *ids: frame_one_by_one(sorted(rows, key=len, reverse=True), *ids),
                lambda rows, *ids: frame_one_by_one(sorted(rows, key=len), *ids),
            ),
        ),
        Mistake(
            "float-token-ids",
            "your ids are floats.",
            "An embedding takes only integers. `torch.zeros`, `torch.ones` and `torch.Tensor` make "
            "floats.",
            lambda rows, sos, eos, pad: frame_one_by_one(rows, sos, eos, pad).float(),
        ),
    ),
    hints=(
        "EOS belongs to its row, so it goes where that row ends, not where the batch ends.",
        "Make a new list for each row, with both special ids in it. Only then pad.",
        "`pad_sequence` takes a list of tensors, and needs to be told the layout and the value.",
    ),
)
