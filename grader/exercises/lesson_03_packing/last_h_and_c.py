"""The final state of a packed run."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from grader.checking.exercise import Exercise, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_03_packing import common
from grader.exercises.shared.lstms import ANOTHER_LSTM, LSTM_LAYOUTS, State, on_the_given_lstm, pack
from grader.exercises.shared.steps import real_steps, step_at


def states_one_by_one(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> State:
    alone = [lstm(row.unsqueeze(0))[1] for row in real_steps(inputs, lengths)]
    return torch.stack([h[0, 0] for h, _ in alone]), torch.stack([c[0, 0] for _, c in alone])


def batched(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> State:
    packed = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
    _, (h_n, c_n) = lstm(packed)
    return h_n[0], c_n[0]


def sorting(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> State:
    order = common.longest_first(lengths)
    outputs, (_, c_n) = lstm(pack(inputs[order], lengths[order]))
    padded, ends = pad_packed_sequence(outputs, batch_first=True)
    back = order.argsort()
    return step_at(padded, ends - 1)[back], c_n[0][back]


last_h_and_c = Exercise(
    "last_h_and_c",
    case=common.plain_lstm_and_batch,
    layouts=LSTM_LAYOUTS,
    extremes=True,
    probe=on_the_given_lstm,
    axes={"inputs": "B T E", "result[0]": "B H", "result[1]": "B H"},
    no_loop=True,
    reference=states_one_by_one,
    mistakes=(
        catalogue.RNN_RUN_OVER_PADDING.by(
            altered(batched, "lstm(packed)", "lstm(inputs)"),
            lambda lstm, x, lengths: (step_at(lstm(x)[0], lengths - 1), lstm(x)[1][1][0]),
            ask="You can find the right `h` in the outputs, but not the right `c`.",
        ),
        catalogue.ORDER_NOT_RESTORED.by(altered(sorting, "order.argsort()", "...")),
        catalogue.UNSORT_WITH_FORWARD_PERMUTATION.by(altered(sorting, ".argsort()", "")),
        common.RESTORED_TWICE.by(altered(sorting, "[order], lengths[order]", ", lengths")),
        common.LENGTHS_SORTED_ALONE.by(altered(batched, "lengths,", "lengths.sort(0, True)[0],")),
        catalogue.PACKED_AS_TIME_MAJOR.by(
            altered(batched, "batch_first=True,", ""),
            error=common.WRONG_BATCH_SIZE,
            site=common.DEFAULT_LAYOUT,
        ),
        catalogue.STATE_ASSUMED_BATCH_FIRST.by(
            altered(batched, "h_n[0], c_n[0]", "h_n[:, 0], c_n[:, 0]"),
            altered(batched, "h_n[0], c_n[0]", "h_n[:, -1], c_n[:, -1]"),
        ),
        catalogue.LAST_COLUMN_NOT_LAST_STEP.by(
            altered(sorting, "ends - 1", "-1"),
            altered(sorting, "ends - 1", "-1", "True", "True, total_length=inputs.size(1)"),
        ),
        Mistake(
            "outputs-taken-for-state",
            "you returned the outputs and a state, where `h` and `c` are wanted.",
            "An LSTM returns `outputs, (h_n, c_n)`: the state is a pair inside a pair.",
            (
                altered(batched, "h_n[0], c_n[0]", "lstm(packed)"),
                altered(batched, "_, (h_n, c_n)", "h_n, c_n"),
            ),
        ),
        catalogue.CELL_STATE_DROPPED.by(
            altered(batched, ", c_n[0]", ""), altered(batched, "c_n[0]", "h_n[0]")
        ),
        catalogue.LAST_POSITIONS_FOR_LENGTHS.by(altered(batched, "lengths,", "lengths - 1,")),
        common.UNPACKED_A_TENSOR,
        common.THREE_RESULTS,
        ANOTHER_LSTM,
    ),
    hints=(
        "`outputs` never holds `c`, so the LSTM itself has to stop at the end of each row.",
        "Pack, and let the packing do the sorting. You need no unpacking: the state is not packed.",
        "`h_n` and `c_n` are `(1, B, H)`. Index away the first axis of each, and no other.",
    ),
)
