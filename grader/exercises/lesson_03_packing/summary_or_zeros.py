"""A batch in which some sequences have no steps at all."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_03_packing.common import THREE_RESULTS, plain_lstm_and_batch
from grader.exercises.shared.lstms import ANOTHER_LSTM, LSTM_LAYOUTS, on_the_given_lstm
from grader.exercises.shared.steps import real_steps, step_at


def with_empty_rows(layout: Layout) -> Inputs:
    case = plain_lstm_and_batch(layout)
    case["lengths"][0 if layout.is_long else slice(1, None, 4)] = 0  # never the long row
    return case


def with_lengths(*lengths: int) -> Inputs:
    return plain_lstm_and_batch(replace(LSTM_LAYOUTS[0], lengths=lengths, width=5))


def summarise_one_by_one(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    nothing_read = torch.zeros(lstm.hidden_size)
    rows = real_steps(inputs, lengths)
    return torch.stack([lstm(row[None])[0][0, -1] if len(row) else nothing_read for row in rows])


def batched(lstm: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    keep = (lengths > 0).unsqueeze(1)
    steps = lengths.clamp(min=1)
    _, (h_n, _) = lstm(pack_padded_sequence(inputs, steps, batch_first=True, enforce_sorted=False))
    return h_n[0] * keep


summary_or_zeros = Exercise(
    "summary_or_zeros",
    case=with_empty_rows,
    layouts=LSTM_LAYOUTS,
    extra_cases=(lambda: with_lengths(0, 1, 0, 4, 2), lambda: with_lengths(2, 1, 3)),
    extremes=True,
    probe=on_the_given_lstm,
    axes={"inputs": "B T E", "result": "B H"},
    no_loop=True,
    reference=summarise_one_by_one,
    mistakes=(
        Mistake(
            "empty-row-reads-padding",
            "an empty row's summary comes from its padding.",
            "A length raised to 1 reads one slot of padding, and an index of -1 reads the last. "
            "Overwrite those rows afterwards, and find them in the lengths as they were given.",
            (altered(batched, "* keep", ""), lambda lstm, x, n: step_at(lstm(x)[0], n - 1)),
        ),
        Mistake(
            "inputs-zeroed-not-summary",
            "you zeroed an empty row's input, and the LSTM still read it.",
            "Its biases move the state even when the input is zero. What else could you zero?",
            altered(batched, "* keep", "", "inputs,", "inputs * keep.unsqueeze(2),"),
        ),
        Mistake(
            "empty-rows-dropped",
            "the empty rows are missing from your result.",
            "The rows after them have moved up, and no longer match their labels. "
            "Put the summaries back into a tensor with all B rows.",
            altered(batched, "* keep", "[lengths > 0]"),
        ),
        catalogue.RNN_RUN_OVER_PADDING.by(
            altered(batched, "h_n[0]", "lstm(inputs)[0][:, -1]"),
            lambda lstm, inputs, lengths: lstm(inputs)[0][:, -1],
        ),
        catalogue.MASK_INVERTED.by(altered(batched, "* keep", "* ~keep")),
        catalogue.MASK_LINES_UP_WITH_FEATURES.by(altered(batched, ".unsqueeze(1)", "")),
        catalogue.PACKED_AS_TIME_MAJOR.by(altered(batched, "batch_first=True,", "")),
        catalogue.STATE_ASSUMED_BATCH_FIRST.by(
            error=r"mask \[\d+\] at index 0 .* tensor \[1, \d+, "
        ),
        THREE_RESULTS,
        ANOTHER_LSTM,
    ),
    hints=(
        "There are two jobs: get the batch past packing, then make the empty rows right.",
        "Pack with lengths of at least 1. The empty rows then read one slot of padding.",
        "Replace those rows with zeros. The mask comes from the original lengths, as `(B, 1)`.",
    ),
)
