"""Pack, run, unpack."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from grader.checking import general_mistakes
from grader.checking.exercise import Altered, Answer, Exercise, altered
from grader.exercises import catalogue
from grader.exercises.lesson_03_packing import common
from grader.exercises.shared.lstms import ANOTHER_LSTM, LSTM_LAYOUTS, on_the_given_lstm, pack
from grader.exercises.shared.steps import is_real, real_steps


def run_one_by_one(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    alone = [lstm(row.unsqueeze(0))[0][0] for row in real_steps(inputs, lengths)]
    return torch.stack([F.pad(row, (0, 0, 0, inputs.size(1) - len(row))) for row in alone])


def batched(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    packed = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
    outputs, _ = lstm(packed)
    return pad_packed_sequence(outputs, batch_first=True, total_length=inputs.size(1))[0]


def sorting(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    order = common.longest_first(lengths)
    outputs, _ = lstm(pack(inputs[order], lengths[order]))
    padded, _ = pad_packed_sequence(outputs, batch_first=True, total_length=inputs.size(1))
    return padded[order.argsort()]


def at_either_width(right: Answer, *changes: str) -> tuple[Altered, Altered]:
    """Whoever makes another mistake has often left out `total_length` too."""
    return altered(right, *changes), altered(right, *changes, "inputs.size(1)", "None")


run_packed = Exercise(
    "run_packed",
    case=common.lstm_and_batch,
    layouts=LSTM_LAYOUTS,
    extremes=True,
    probe=on_the_given_lstm,
    axes={"inputs": "B T E", "result": "B T D*H"},
    no_loop=True,
    reference=run_one_by_one,
    mistakes=(
        catalogue.RNN_RUN_OVER_PADDING.by(
            lambda lstm, x, lengths: lstm(x),
            lambda lstm, x, lengths: lstm(x)[0],
            lambda lstm, x, lengths: lstm(x)[0] * is_real(x, lengths),
            lambda lstm, x, lengths: lstm(x * is_real(x, lengths))[0] * is_real(x, lengths),
        ),
        catalogue.TOTAL_LENGTH_MISSING.by(altered(batched, "inputs.size(1)", "None")),
        catalogue.PAD_OUTPUT_TIME_MAJOR.by(
            *at_either_width(batched, "True, total", "False, total")
        ),
        catalogue.PACKED_AS_TIME_MAJOR.by(
            *at_either_width(batched, "True, enforce", "False, enforce"),
            *at_either_width(batched, "True, enforce", "False, enforce", "True", "False"),
            error=common.WRONG_BATCH_SIZE,
            site=common.DEFAULT_LAYOUT,
        ),
        catalogue.ORDER_NOT_RESTORED.by(*at_either_width(sorting, "[order.argsort()]", "")),
        catalogue.UNSORT_WITH_FORWARD_PERMUTATION.by(*at_either_width(sorting, ".argsort()", "")),
        common.RESTORED_TWICE.by(altered(sorting, "[order], lengths[order]", ", lengths")),
        common.LENGTHS_SORTED_ALONE.by(
            *at_either_width(sorting, "inputs[order]", "inputs", "[order.argsort()]", "")
        ),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            lambda lstm, x, n: batched(lstm, x, n).transpose(0, 1).reshape(*x.shape[:2], -1)
        ),
        general_mistakes.PACKED_USED_AS_TENSOR.by(
            lambda lstm, x, lengths: lstm(pack(x, lengths)),
            lambda lstm, x, lengths: lstm(pack(x, lengths))[0],
            lambda lstm, x, lengths: lstm(pack(x, lengths))[0].data,
        ),
        general_mistakes.PAIR_USED_AS_TENSOR.by(*at_either_width(batched, "[0]", "")),
        catalogue.LAST_POSITIONS_FOR_LENGTHS.by(altered(batched, "lengths,", "lengths - 1,")),
        common.UNPACKED_A_TENSOR,
        common.THREE_RESULTS,
        ANOTHER_LSTM,
    ),
    hints=(
        "There are three calls: pack, run the LSTM, unpack. The last two each return a pair.",
        "The lengths are in no order, and both packing functions assume time-major unless told.",
        "Unpacking stops at the longest length unless you ask for more. Read T from `inputs`.",
    ),
)
