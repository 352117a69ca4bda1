"""A function that takes only a matrix, applied to every step."""

from typing import Any

from torch import Tensor, nn

from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, Unusable, altered
from grader.exercises import catalogue
from grader.exercises.lesson_05_linear.common import linear_for, row_by_row


def function_and_outputs(layout: Layout) -> Inputs:
    outputs = layout.steps()
    if layout.directions == 2:  # half the cases lie in memory as a batch-first LSTM's outputs do
        outputs = outputs.transpose(0, 1).contiguous().transpose(0, 1)
    return {"function": linear_for(layout), "outputs": outputs}


def on_matrices_only(answer: Answer, function: nn.Linear, outputs: Tensor) -> Any:
    def strict(matrix: Tensor) -> Tensor:
        if matrix.dim() != 2:
            raise Unusable(f"`function` takes two axes, and was given {tuple(matrix.shape)}.")
        if matrix.size(1) != function.in_features:
            raise Unusable(
                f"`function` takes rows of H = {function.in_features}, "
                f"and was given {tuple(matrix.shape)}."
            )
        return function(matrix)

    return answer(strict, outputs)


def batched(function: Answer, outputs: Tensor) -> Tensor:
    batch, steps, hidden = outputs.shape
    rows = outputs.reshape(-1, hidden)
    return function(rows).reshape(batch, steps, -1)


apply_to_steps = Exercise(
    "apply_to_steps",
    case=function_and_outputs,
    extremes=True,
    probe=on_matrices_only,
    axes={"outputs": "B T H", "result": "B T V"},
    no_loop=True,
    reference=row_by_row,
    mistakes=(
        catalogue.LEFT_FLATTENED.by(altered(batched, ".reshape(batch, steps, -1)", "")),
        Mistake(
            "unflattened-in-wrong-order",
            "you cut the rows up as `(T, B)`, but they were joined as `(B, T)`.",
            "Unflattening must use the sizes that were joined, in the same order. "
            "Which comes first in `outputs`?",
            (
                altered(batched, "(batch, steps, -1)", "(steps, batch, -1)"),
                altered(batched, "(batch, steps, -1)", "(steps, batch, -1).transpose(0, 1)"),
            ),
        ),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            altered(batched, "outputs.reshape", "outputs.transpose(0, 1).reshape"),
            ask="You joined the steps time-major: does this exercise need that swap?",
        ),
        Mistake(
            "unflattened-to-input-shape",
            "you asked for a result with H features, but `function` gives V.",
            "`function` changes the last size. How can you leave that one for PyTorch to work out?",
            (
                altered(batched, "steps, -1", "steps, hidden"),
                altered(batched, "steps, -1", "-1, hidden"),
            ),
        ),
    ),
    hints=(
        "There are three moves: make a matrix, call the function once, and undo the first move.",
        "Join B and T with a method that may copy, since `outputs` need not be contiguous.",
        "Cut axis 0 of the result back into B and T. Read both sizes from `outputs`.",
    ),
)
