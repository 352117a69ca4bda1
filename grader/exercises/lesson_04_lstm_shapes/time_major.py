"""Giving batch-first data to an LSTM that is time-major."""

import torch
from torch import Tensor, nn

from grader.checking.exercise import Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_03_packing.lstms import (
    ANOTHER_LSTM,
    LSTM_LAYOUTS,
    lstm_for,
    on_the_given_lstm,
    small_values,
)


def default_lstm_and_inputs(layout: Layout) -> Inputs:
    return {
        "lstm": lstm_for(layout, batch_first=False),
        "inputs": small_values(layout, layout.batch, layout.width, layout.embedding),
    }


def run_one_by_one(lstm: nn.LSTM, inputs: Tensor) -> Tensor:
    return torch.stack([lstm(row.unsqueeze(1))[0][:, 0] for row in inputs])


def swapped(steps: Tensor) -> Tensor:
    return steps.transpose(0, 1)


def reshaped(steps: Tensor) -> Tensor:
    return steps.reshape(steps.size(1), steps.size(0), -1)


def with_state(lstm: nn.LSTM, inputs: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    outputs, state = lstm(swapped(inputs))
    return swapped(outputs), state


run_time_major = Exercise(
    "run_time_major",
    case=default_lstm_and_inputs,
    layouts=LSTM_LAYOUTS,
    extremes=True,
    reference=run_one_by_one,
    probe=on_the_given_lstm,
    axes={"inputs": "B T E", "result": "B T D*H"},
    no_loop=True,
    mistakes=(
        Mistake(
            "lstm-batch-first-missing",
            "the LSTM read down the batch, from one sequence into the next.",
            "It takes axis 0 to be time, and yours held the rows. No error is raised, since any "
            "two sizes will do. What must happen to `inputs` before the call?",
            (
                lambda lstm, inputs: lstm(inputs)[0],
                lambda lstm, inputs: swapped(lstm(inputs)[0]),
                lambda lstm, inputs: lstm(inputs),
            ),
        ),
        Mistake(
            "view-instead-of-permute",
            "you changed a shape, where two axes had to be exchanged.",
            "`view` and `reshape` give the right shape, but leave the values in the same reading "
            "order, so the sequences are cut up and mixed. Which methods really exchange axes?",
            (
                lambda lstm, inputs: reshaped(lstm(reshaped(inputs))[0]),
                lambda lstm, inputs: swapped(lstm(reshaped(inputs))[0]),
                lambda lstm, inputs: reshaped(lstm(swapped(inputs))[0]),
                lambda lstm, inputs: lstm(reshaped(inputs))[0],
            ),
        ),
        Mistake(
            "outputs-left-time-major",
            "your outputs are still `(T, B, D*H)`.",
            "The values are right. Outputs have the layout of the inputs that the LSTM saw, so "
            "the swap is needed on the way out too.",
            lambda lstm, inputs: lstm(swapped(inputs))[0],
        ),
        Mistake(
            "pair-used-as-tensor",
            "you returned the final state as well as the outputs.",
            "An LSTM returns a pair. Only its first half is wanted.",
            (with_state, lambda lstm, inputs: lstm(swapped(inputs))),
        ),
        Mistake(
            "feature-axis-moved",
            "the last axis does not hold the features, on the way into the LSTM or out of it.",
            "They are last in both layouts, and only B and T change places. Did you move axis 2? "
            "`.T` does: it reverses every axis.",
            (
                lambda lstm, inputs: lstm(inputs.permute(2, 1, 0))[0].permute(2, 1, 0),
                lambda lstm, inputs: lstm(inputs.transpose(1, 2))[0].transpose(1, 2),
                lambda lstm, inputs: lstm(swapped(inputs))[0].permute(2, 1, 0),
            ),
            error=r"input\.size\(-1\) must be equal to input_size",
        ),
        Mistake(
            "permute-needs-every-axis",
            "the axes that you named do not suit the method that you called.",
            "`permute` takes all three, in their new order. `transpose` takes the two that change "
            "places, and `.t()` is only for tensors with two axes.",
            error=r"does not match the length of the desired ordering|t\(\) expects a tensor with"
            r"|transpose\(\) (received an invalid combination|takes 2 positional)",
        ),
        Mistake(
            "batch-first-in-the-call",
            "you gave `batch_first` to a call that does not take it.",
            "For an LSTM it is an argument of the constructor, and this one is already built. "
            "Change the data to suit it.",
            error=r"unexpected keyword argument 'batch_first'",
        ),
        ANOTHER_LSTM,
    ),
    hints=(
        "The LSTM wants `(T, B, E)` and gives `(T, B, D*H)`. You have, and owe, the other layout.",
        "Exchange axes 0 and 1 on the way in. Take the outputs from the pair, and exchange again.",
    ),
)
