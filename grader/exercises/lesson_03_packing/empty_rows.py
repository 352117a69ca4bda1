"""A batch in which some sequences have no steps at all."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_02_padding import is_real, real_steps, step_at
from grader.exercises.lesson_03_packing import lstms
from grader.exercises.lesson_03_packing.states import packed_state


def with_empty_rows(layout: Layout) -> Inputs:
    case = lstms.plain_lstm_and_batch(layout)
    case["lengths"][0 if lstms.is_long(layout) else slice(1, None, 4)] = 0  # never the long row
    return case


def with_lengths(*lengths: int) -> Inputs:
    return lstms.plain_lstm_and_batch(replace(lstms.LSTM_LAYOUTS[0], lengths=lengths, width=5))


def summarise_one_by_one(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    nothing_read = torch.zeros(lstm.hidden_size)
    rows = real_steps(inputs, lengths)
    return torch.stack([lstm(row[None])[0][0, -1] if len(row) else nothing_read for row in rows])


def clamped(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    return packed_state(lstm, inputs, lengths.clamp(min=1))[0]


def zeroed(summary: Tensor, lengths: Tensor) -> Tensor:
    return summary * (lengths > 0).unsqueeze(1)


summary_or_zeros = Exercise(
    "summary_or_zeros",
    case=with_empty_rows,
    layouts=lstms.LSTM_LAYOUTS,
    extra_cases=(lambda: with_lengths(0, 1, 0, 4, 2), lambda: with_lengths(2, 1, 3)),
    extremes=True,
    reference=summarise_one_by_one,
    probe=lstms.on_the_given_lstm,
    axes={"inputs": "B T E", "result": "B H"},
    no_loop=True,
    mistakes=(
        Mistake(
            "zero-length-packed",
            "you packed with a length of 0 or less.",
            "Packing needs at least one step in every row. Leave the empty rows out, or give it "
            "other lengths. If you used `clamp`, did you keep the new tensor that it returns?",
            error=r"Length of all samples has to be greater than 0",
        ),
        Mistake(
            "empty-row-reads-padding",
            "an empty row's summary comes from its padding.",
            "A length raised to 1 reads one slot of padding, and an index of -1 reads the last. "
            "Overwrite those rows afterwards, and find them in the lengths as they were given.",
            (clamped, lambda lstm, inputs, lengths: step_at(lstm(inputs)[0], lengths - 1)),
        ),
        Mistake(
            "inputs-zeroed-not-summary",
            "you zeroed an empty row's input, and the LSTM still read it.",
            "Its biases move the state even when the input is zero. What else could you zero?",
            lambda lstm, x, lengths: clamped(lstm, x * is_real(x, lengths), lengths),
        ),
        Mistake(
            "empty-rows-dropped",
            "the empty rows are missing from your result.",
            "The rows after them have moved up, and no longer match their labels. "
            "Put the summaries back into a tensor with all B rows.",
            lambda lstm, inputs, lengths: clamped(lstm, inputs, lengths)[lengths > 0],
        ),
        Mistake(
            "empty-rows-moved-last",
            "your rows of zeros are at the end.",
            "Row `b` must stay sequence `b`, or it no longer matches its label. The mask that "
            "picked the real rows out can also put them back.",
            lambda lstm, x, n: zeroed(clamped(lstm, x, n), n)[(n == 0).argsort(stable=True)],
        ),
        Mistake(
            "rnn-run-over-padding",
            "the LSTM read the padding.",
            "A row that is short but not empty must still stop at its own end. "
            "What did you pass to `lstm`?",
            (
                lambda lstm, inputs, lengths: zeroed(lstm(inputs)[0][:, -1], lengths),
                lambda lstm, inputs, lengths: lstm(inputs)[0][:, -1],
            ),
        ),
        Mistake(
            "mask-inverted",
            "you zeroed the real rows and kept the empty ones.",
            "`masked_fill` changes the places where its mask is True, and a product keeps them. "
            "What does True mean in your mask?",
            lambda lstm, x, lengths: clamped(lstm, x, lengths) * (lengths == 0).unsqueeze(1),
        ),
        Mistake(
            "mask-lines-up-with-features",
            "your mask lines up with the H features, not with the B rows.",
            "Broadcasting lines shapes up from the right, so `(B, H)` with `(B,)` is an error, or "
            "silently wrong when B equals H. What shape should the mask have?",
            lambda lstm, inputs, lengths: clamped(lstm, inputs, lengths) * (lengths > 0),
        ),
        Mistake(
            "one-step-rows-zeroed",
            "you zeroed the rows of length 1 as well.",
            "This happens when the empty rows are found after clamping, when they look the same "
            "as rows of one step. Which lengths still tell them apart?",
            lambda lstm, inputs, lengths: zeroed(clamped(lstm, inputs, lengths), lengths - 1),
        ),
        Mistake(
            *lstms.PACKED_AS_TIME_MAJOR,
            lambda lstm, inputs, lengths: zeroed(
                packed_state(lstm, inputs, lengths.clamp(min=1), lstms.pack_as_time_major)[0],
                lengths,
            ),
        ),
        Mistake(
            "cell-state-returned",
            "you returned `c`, not `h`.",
            "The state is `(h_n, c_n)`, in that order.",
            lambda lstm, x, n: zeroed(packed_state(lstm, x, n.clamp(min=1))[1], n),
        ),
        lstms.ANOTHER_LSTM,
        Mistake(
            "state-assumed-batch-first",
            "you used a mask of the rows on an axis of size 1.",
            "This happens with `h_n`, which is `(1, B, H)` even for a `batch_first` LSTM. Which "
            "axis has to go first?",
            error=r"mask \[\d+\] at index 0 .* tensor \[1, \d+, ",
        ),
        lstms.THREE_RESULTS,
    ),
    hints=(
        "There are two jobs: get the batch past packing, then make the empty rows right.",
        "Pack with lengths of at least 1. The empty rows then read one slot of padding.",
        "Replace those rows with zeros. The mask comes from the original lengths, as `(B, 1)`.",
    ),
)
