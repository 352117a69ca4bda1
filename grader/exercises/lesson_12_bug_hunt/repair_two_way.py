"""A bidirectional LSTM, whose backward direction starts in the padding."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_packed_sequence

from grader.checking.exercise import altered
from grader.exercises import catalogue
from grader.exercises.lesson_12_bug_hunt import common
from grader.exercises.shared.lstms import pack
from grader.exercises.shared.steps import step_at


def read_one_word(layers: common.Layers, word: Tensor) -> Tensor:
    h_n = layers.lstm(layers.embedding(word))[1][0]
    return layers.head(torch.cat([h_n[0], h_n[1]]))


def batched(layers: common.Layers, ids: Tensor, lengths: Tensor) -> Tensor:
    x = layers.embedding(ids)
    run, _state = layers.lstm(pack(x, lengths))
    forwards, backwards = pad_packed_sequence(run, batch_first=True)[0].chunk(2, 2)
    ends = [step_at(forwards, lengths - 1), backwards[:, 0]]
    return layers.head(torch.cat(ends, 1))


NOT_PACKED = ("pack(x, lengths)", "x", "pad_packed_sequence(run, batch_first=True)[0]", "run")
LAST_COLUMN = ("step_at(forwards, lengths - 1)", "forwards[:, -1]")

repair_two_way = common.repair(
    "repair_two_way",
    middle=lambda hidden: {"lstm": nn.LSTM(hidden, hidden, batch_first=True, bidirectional=True)},
    directions=2,
    alone=read_one_word,
    mistakes=(
        catalogue.RNN_RUN_OVER_PADDING.by(
            altered(batched, *NOT_PACKED),
            altered(batched, *NOT_PACKED, "(x)", "(x * (ids != 0)[..., None])"),
            altered(batched, *NOT_PACKED, "cat(ends", "cat([*_state[0]]"),
            altered(batched, *NOT_PACKED, "(x)", "(x[:, : lengths.max()])"),
        ),
        catalogue.BIDIRECTIONAL_LAST_OUTPUT.by(
            altered(batched, "backwards[:, 0]", "step_at(backwards, lengths - 1)")
        ),
        catalogue.LAST_COLUMN_NOT_LAST_STEP.by(
            altered(batched, *LAST_COLUMN), altered(batched, *LAST_COLUMN, "[:, 0]", "[:, -1]")
        ),
        catalogue.PAD_OUTPUT_TIME_MAJOR.by(
            altered(batched, ", batch_first=True", ""),
            ask="Here it is the unpacked outputs that are time-major.",
        ),
        catalogue.H_N_VIEWED_WITHOUT_TRANSPOSE.by(
            altered(batched, "torch.cat(ends, 1)", "_state[0].view(len(ids), -1)")
        ),
        catalogue.DIRECTIONS_SWAPPED.by(altered(batched, "cat(ends", "cat(ends[::-1]")),
        catalogue.ORDER_NOT_RESTORED.by(
            altered(batched, "ends, 1)", "ends, 1)[(-lengths).argsort(stable=True)]")
        ),
    ),
    hints=(
        "For ox, which slots has the backward direction read by the time it reaches the x?",
        "No indexing afterwards can undo that. The LSTM must never be given the padding.",
        "Pack the embedded batch, as in lesson 03. Then unpack the outputs, or use `h_n`.",
    ),
)
