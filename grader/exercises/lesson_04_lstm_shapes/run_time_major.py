"""Giving batch-first data to an LSTM that is time-major."""

import torch
from torch import Tensor, nn

from grader.checking import general_mistakes
from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.shared import lstms


def default_lstm_and_inputs(layout: Layout) -> Inputs:
    return {
        "lstm": lstms.lstm_for(layout, batch_first=False),
        "inputs": lstms.small_values(layout, layout.batch, layout.width, layout.embedding),
    }


def run_one_by_one(lstm: nn.LSTM, inputs: Tensor) -> Tensor:
    return torch.stack([lstm(row.unsqueeze(1))[0][:, 0] for row in inputs])


def batched(lstm: nn.LSTM, inputs: Tensor) -> Tensor:
    steps = inputs.transpose(0, 1)
    outputs, _ = lstm(steps)
    return outputs.transpose(0, 1)


RESHAPED_IN = ("inputs.transpose(0, 1)", "inputs.reshape(inputs.size(1), len(inputs), -1)")
RESHAPED_OUT = ("outputs.transpose(0, 1)", "outputs.reshape(len(inputs), inputs.size(1), -1)")

run_time_major = Exercise(
    "run_time_major",
    case=default_lstm_and_inputs,
    layouts=lstms.LSTM_LAYOUTS,
    extremes=True,
    probe=lstms.on_the_given_lstm,
    axes={"inputs": "B T E", "result": "B T D*H"},
    no_loop=True,
    reference=run_one_by_one,
    mistakes=(
        catalogue.LSTM_BATCH_FIRST_MISSING.by(
            lambda lstm, inputs: lstm(inputs),
            lambda lstm, inputs: lstm(inputs)[0],
            altered(batched, "lstm(steps)", "lstm(inputs)"),
        ),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            altered(batched, *RESHAPED_IN),
            altered(batched, *RESHAPED_OUT),
            altered(batched, *RESHAPED_IN, *RESHAPED_OUT),
        ),
        general_mistakes.PAIR_USED_AS_TENSOR.by(
            altered(batched, "outputs.transpose(0, 1)", "lstm(steps)"),
            altered(batched, "outputs.transpose(0, 1)", "outputs.transpose(0, 1), _"),
        ),
        Mistake(
            "batch-first-in-the-call",
            "you gave `batch_first` to a call that does not take it.",
            "For an LSTM it is an argument of the constructor, and this one is already built. "
            "Change the data to suit it.",
            error=r"unexpected keyword argument 'batch_first'",
        ),
        lstms.ANOTHER_LSTM,
    ),
    hints=(
        "The LSTM wants `(T, B, E)` and gives `(T, B, D*H)`. You have, and owe, the other layout.",
        "Exchange axes 0 and 1 on the way in. Take the outputs from the pair, and exchange again.",
    ),
)
