"""The final state of a packed run."""

from functools import partial

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Mistake
from grader.exercises.lesson_02_padding import real_steps, step_at
from grader.exercises.lesson_03_packing import lstms
from grader.exercises.lesson_03_packing.outputs import unpacked

State = tuple[Tensor, Tensor]


def states_one_by_one(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> State:
    alone = [lstm(row.unsqueeze(0))[1] for row in real_steps(inputs, lengths)]
    return torch.stack([h[0, 0] for h, _ in alone]), torch.stack([c[0, 0] for _, c in alone])


def packed_state(
    lstm: nn.LSTM, inputs: Tensor, lengths: Tensor, pack: lstms.Packer = lstms.pack
) -> State:
    _, (h_n, c_n) = lstm(pack(inputs, lengths))
    return h_n[0], c_n[0]


def padded_state(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> State:
    _, (h_n, c_n) = lstm(inputs)
    return h_n[0], c_n[0]


def only_h_repaired(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> State:
    outputs, (_, c_n) = lstm(inputs)
    return step_at(outputs, lengths - 1), c_n[0]


def only_h_restored(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> State:
    h, c = packed_state(lstm, inputs, lengths)
    return h, c[lstms.longest_first(lengths)]


def sorted_again(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> State:
    h, c = packed_state(lstm, inputs, lengths, lstms.pack_sorted_by_hand)
    return h[lstms.longest_first(lengths)], c[lstms.longest_first(lengths)]


def restored_twice(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> State:
    h, c = packed_state(lstm, inputs, lengths)
    inverse = lstms.longest_first(lengths).argsort()
    return h[inverse], c[inverse]


def one_row(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor, row: int) -> State:
    h, c = packed_state(lstm, inputs, lengths)
    return h[None, row], c[None, row]


def last_column(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor, width_axis: int | None) -> State:
    outputs = unpacked(lstm, inputs, lengths, width_axis=width_axis)
    return outputs[:, -1], packed_state(lstm, inputs, lengths)[1]


last_h_and_c = Exercise(
    "last_h_and_c",
    case=lstms.plain_lstm_and_batch,
    layouts=lstms.LSTM_LAYOUTS,
    extremes=True,
    reference=states_one_by_one,
    probe=lstms.on_the_given_lstm,
    axes={"inputs": "B T E", "result[0]": "B H", "result[1]": "B H"},
    no_loop=True,
    mistakes=(
        Mistake(
            "rnn-run-over-padding",
            "the state comes from a run that read the padding.",
            "On a padded tensor, `h_n` and `c_n` are the state after column T - 1. You can find "
            "the right `h` in the outputs, but not the right `c`. What did you pass to `lstm`?",
            (padded_state, only_h_repaired),
        ),
        Mistake(*lstms.ORDER_NOT_RESTORED, partial(packed_state, pack=lstms.pack_sorted_by_hand)),
        Mistake(
            "cell-state-not-restored",
            "`h` is back in the batch's order, but `c` is still longest first.",
            "They are two halves of one state, so whatever reorders one must reorder the other.",
            only_h_restored,
        ),
        Mistake(*lstms.SORTED_AGAIN, sorted_again),
        Mistake(*lstms.RESTORED_TWICE, restored_twice),
        Mistake(
            *lstms.LENGTHS_SORTED_ALONE,
            partial(packed_state, pack=lstms.pack_with_lengths_sorted_alone),
        ),
        Mistake(
            *lstms.PACKED_AS_TIME_MAJOR,
            partial(packed_state, pack=lstms.pack_as_time_major),
            error=lstms.WRONG_BATCH_SIZE,
            site=lstms.DEFAULT_LAYOUT,
        ),
        Mistake(
            "state-assumed-batch-first",
            "you kept one row of the state, and dropped the others.",
            "`h_n` is `(1, B, H)`, even for a `batch_first` LSTM. Which axis has size 1?",
            (partial(one_row, row=0), partial(one_row, row=-1)),
        ),
        Mistake(
            "last-column-not-last-step",
            "your `h` is all zeros for the short rows.",
            "This happens when it is taken from the last column of the unpacked outputs. For a "
            "short row, that column is padding, which unpacking fills with zeros. What else does "
            "the LSTM return?",
            (partial(last_column, width_axis=1), partial(last_column, width_axis=None)),
        ),
        Mistake(
            "outputs-taken-for-state",
            "you returned the outputs and a state, where `h` and `c` are wanted.",
            "An LSTM returns `outputs, (h_n, c_n)`: the state is a pair inside a pair.",
            (
                lambda lstm, inputs, lengths: lstm(lstms.pack(inputs, lengths)),
                lambda lstm, x, lengths: [half[0] for half in lstm(lstms.pack(x, lengths))],
            ),
        ),
        lstms.ANOTHER_LSTM,
        Mistake(
            "unpacked-a-tensor",
            "you used an ordinary tensor where a `PackedSequence` is needed.",
            "Did you try to unpack the state? Only the outputs of a packed run are packed. `h_n` "
            "and `c_n` are tensors already.",
            error=r"'Tensor' object has no attribute 'batch_sizes'",
        ),
        Mistake(
            "cell-state-dropped",
            "you returned `h` without `c`.",
            "The state has two halves, and both are wanted.",
            (
                lambda lstm, inputs, lengths: packed_state(lstm, inputs, lengths)[0],
                lambda lstm, inputs, lengths: [packed_state(lstm, inputs, lengths)[0]] * 2,
            ),
        ),
        Mistake(*lstms.LENGTHS_SHIFTED, lambda lstm, x, n: packed_state(lstm, x, n - 1)),
        lstms.THREE_RESULTS,
    ),
    hints=(
        "`outputs` never holds `c`, so the LSTM itself has to stop at the end of each row.",
        "Pack, and let the packing do the sorting. You need no unpacking: the state is not packed.",
        "`h_n` and `c_n` are `(1, B, H)`. Index away the first axis of each, and no other.",
    ),
)
