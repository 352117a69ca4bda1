"""Pack, run, unpack."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_packed_sequence

from grader.checking.exercise import Answer, Exercise, Mistake
from grader.exercises.lesson_02_padding import is_real, real_steps
from grader.exercises.lesson_03_packing import lstms


def run_one_by_one(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    alone = [lstm(row.unsqueeze(0))[0][0] for row in real_steps(inputs, lengths)]
    return torch.stack([F.pad(row, (0, 0, 0, inputs.size(1) - len(row))) for row in alone])


def unpacked(
    lstm: nn.LSTM,
    inputs: Tensor,
    lengths: Tensor,
    *,
    pack: lstms.Packer = lstms.pack,
    batch_first: bool = True,
    width_axis: int | None = 1,
) -> Tensor:
    width = None if width_axis is None else inputs.size(width_axis)
    return pad_packed_sequence(lstm(pack(inputs, lengths))[0], batch_first, total_length=width)[0]


def unpacked_to(width: int, lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    return pad_packed_sequence(lstm(lstms.pack(inputs, lengths))[0], True, total_length=width)[0]


def at_either_width(wrong: Answer) -> tuple[Answer, Answer]:
    """Whoever makes another mistake has often left out `total_length` too."""
    return wrong, partial(wrong, width_axis=None)


def sorted_again(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor, width_axis: int = 1) -> Tensor:
    outputs = unpacked(lstm, inputs, lengths, pack=lstms.pack_sorted_by_hand, width_axis=width_axis)
    return outputs[lstms.longest_first(lengths)]


def with_lengths(
    lstm: nn.LSTM, inputs: Tensor, lengths: Tensor, width_axis: int = 1
) -> tuple[Tensor, Tensor]:
    return unpacked(lstm, inputs, lengths, width_axis=width_axis), lengths


run_packed = Exercise(
    "run_packed",
    case=lstms.lstm_and_batch,
    layouts=lstms.LSTM_LAYOUTS,
    extremes=True,
    reference=run_one_by_one,
    probe=lstms.on_the_given_lstm,
    axes={"inputs": "B T E", "result": "B T D*H"},
    no_loop=True,
    mistakes=(
        Mistake(
            "rnn-run-over-padding",
            "the LSTM read the padding.",
            "This happens when it is given the padded tensor, or lengths that all equal T. "
            "Zeroing its outputs afterwards cannot help a backward direction, which starts in the "
            "padding. What did you pass to `lstm`?",
            (
                lambda lstm, inputs, lengths: lstm(inputs)[0],
                lambda lstm, inputs, lengths: lstm(inputs),
                lambda lstm, inputs, lengths: lstm(inputs)[0] * is_real(inputs, lengths),
                lambda lstm, x, n: lstm(x * is_real(x, n))[0] * is_real(x, n),
            ),
        ),
        Mistake(
            "unpacked-a-tensor",
            "you used an ordinary tensor where a `PackedSequence` is needed.",
            "`pad_packed_sequence` needs the whole `PackedSequence`. Was the LSTM given the "
            "padded batch, so that it returned a tensor? Or did you take only `.data` from its "
            "outputs?",
            error=r"'Tensor' object has no attribute 'batch_sizes'",
        ),
        Mistake(
            "total-length-missing",
            "your result stops at the longest length.",
            "Packing forgets the padded width, so unpacking cannot know that T was larger. "
            "Which argument tells it?",
            partial(unpacked, width_axis=None),
        ),
        Mistake(
            "total-length-not-width",
            "the width that you unpack to is not T, or is less than a length that you packed.",
            "T changes from batch to batch, and `len(inputs)` is B. Which axis of `inputs` holds "
            "the width? Did you pack with the lengths as they were given?",
            (
                partial(unpacked, width_axis=0),
                partial(unpacked, width_axis=2),
                partial(unpacked_to, 4),
                partial(unpacked_to, 6),
            ),
            error=r"Expected total_length to be at least",
        ),
        Mistake(
            "width-taken-for-padding-value",
            "your padding is filled with T.",
            "The third argument of `pad_packed_sequence` is `padding_value`. Did you pass the "
            "width there, with no name?",
            lambda lstm, x, n: pad_packed_sequence(lstm(lstms.pack(x, n))[0], True, x.size(1))[0],
        ),
        Mistake(
            "pad-output-time-major",
            "your result is time-major: the steps come first, then the rows.",
            "A `PackedSequence` has no layout, so `pad_packed_sequence` uses its default, "
            "time-major, whatever you packed. It has to be told too.",
            at_either_width(partial(unpacked, batch_first=False)),
        ),
        Mistake(
            *lstms.PACKED_AS_TIME_MAJOR,
            (
                *at_either_width(partial(unpacked, pack=lstms.pack_as_time_major)),
                *at_either_width(
                    partial(unpacked, pack=lstms.pack_as_time_major, batch_first=False)
                ),
            ),
            error=lstms.WRONG_BATCH_SIZE,
            site=lstms.DEFAULT_LAYOUT,
        ),
        Mistake(
            *lstms.ORDER_NOT_RESTORED,
            at_either_width(partial(unpacked, pack=lstms.pack_sorted_by_hand)),
        ),
        Mistake(*lstms.SORTED_AGAIN, at_either_width(sorted_again)),
        Mistake(
            *lstms.RESTORED_TWICE,
            lambda lstm, x, n: unpacked(lstm, x, n)[lstms.longest_first(n).argsort()],
        ),
        Mistake(
            "view-instead-of-permute",
            "your result is a time-major one, reshaped to `(B, T, D*H)`.",
            "`view` and `reshape` keep the values in the same reading order, so the rows are mixed "
            "up. Which argument unpacks straight to batch-first?",
            lambda f, x, n: unpacked(f, x, n, batch_first=False).reshape(*x.shape[:2], -1),
        ),
        Mistake(
            "lstm-not-run",
            "your result holds the inputs, not the LSTM's outputs.",
            "The LSTM leaves its input as it was, and returns a new `PackedSequence`. "
            "Which one did you unpack?",
            lambda lstm, inputs, lengths: inputs * is_real(inputs, lengths),
        ),
        Mistake(
            "state-returned",
            "you returned `h_n`, not the outputs.",
            "An LSTM returns `outputs, (h_n, c_n)`. Only the first has a vector for every step.",
            lambda lstm, inputs, lengths: lstm(lstms.pack(inputs, lengths))[1][0],
        ),
        Mistake(
            *lstms.LENGTHS_SORTED_ALONE,
            at_either_width(partial(unpacked, pack=lstms.pack_with_lengths_sorted_alone)),
        ),
        Mistake(
            "packed-used-as-tensor",
            "your result is still packed.",
            "Given a `PackedSequence`, an LSTM returns one. That is not a tensor, and its `.data` "
            "has no batch axis. Which function turns it back into a padded batch?",
            (
                lambda lstm, inputs, lengths: lstm(lstms.pack(inputs, lengths))[0],
                lambda lstm, inputs, lengths: lstm(lstms.pack(inputs, lengths))[0].data,
                lambda lstm, inputs, lengths: lstm(lstms.pack(inputs, lengths)),
            ),
        ),
        Mistake(
            "pair-used-as-tensor",
            "you returned both the outputs and their lengths.",
            "`pad_packed_sequence` gives a pair. Only its first half is wanted.",
            at_either_width(with_lengths),
        ),
        lstms.ANOTHER_LSTM,
        Mistake(*lstms.LENGTHS_SHIFTED, lambda lstm, x, lengths: unpacked(lstm, x, lengths - 1)),
        lstms.THREE_RESULTS,
    ),
    hints=(
        "There are three calls: pack, run the LSTM, unpack. The last two each return a pair.",
        "The lengths are in no order, and both packing functions assume time-major unless told.",
        "Unpacking stops at the longest length unless you ask for more. Read T from `inputs`.",
    ),
)
