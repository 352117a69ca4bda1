"""Logits for a batch that stays packed."""

from typing import Any

from torch import Tensor, nn
from torch.nn.utils.rnn import (
    PackedSequence,
    pack_padded_sequence,
    pack_sequence,
    pad_packed_sequence,
    unpack_sequence,
)

from grader.checking import general_mistakes
from grader.checking.exercise import Answer, Exercise, Mistake, Unusable, altered
from grader.exercises import catalogue
from grader.exercises.lesson_05_linear.common import NEW_LAYER, fresh_copy, linear_for


def pack_call_unpack(answer: Answer, linear: nn.Linear, outputs: Tensor, lengths: Tensor) -> Any:
    packed = pack_padded_sequence(outputs, lengths, batch_first=True, enforce_sorted=False)
    result = answer(linear, packed)
    if isinstance(result, PackedSequence):
        return pad_packed_sequence(result, batch_first=True)[0]
    if result is None:
        return None
    if isinstance(result, Tensor):
        raise Unusable(f"You returned a tensor with {result.dim()} axes, not a PackedSequence.")
    raise Unusable(f"You returned a {type(result).__name__}, not a PackedSequence.")


def project_each_unpacked(linear: nn.Linear, packed: PackedSequence) -> PackedSequence:
    return pack_sequence([linear(row) for row in unpack_sequence(packed)], enforce_sorted=False)


def batched(linear: nn.Linear, packed: PackedSequence) -> PackedSequence:
    data, batch_sizes, order, inverse = packed
    return PackedSequence(linear(data), batch_sizes, order, inverse)


project_packed = Exercise(
    "project_packed",
    case=lambda layout: {
        "linear": linear_for(layout),
        "outputs": layout.steps(),
        "lengths": layout.length_tensor(),
    },
    extremes=True,
    probe=pack_call_unpack,
    axes={"outputs": "B T H", "result": "B T V"},
    reference=project_each_unpacked,
    mistakes=(
        general_mistakes.PACKED_USED_AS_TENSOR.by(lambda linear, packed: linear(packed)),
        Mistake(
            "result-not-packed",
            "your result is not a PackedSequence.",
            "The caller needs to know which sequence and step each row of logits belongs to. "
            "Which fields of `packed` say that, and how do you put them together with new data?",
            error=r"^You returned a (tensor with [23] axes|tuple), not",
        ),
        catalogue.ORDER_NOT_RESTORED.by(
            altered(batched, ", order, inverse)", ")"),
            ask="Two fields of `packed` record its sort: does your result have them?",
        ),
        catalogue.UNSORT_WITH_FORWARD_PERMUTATION.by(
            altered(batched, "order, inverse)", "inverse, order)"),
            ask="Have the two index fields changed places?",
        ),
        Mistake(
            "packed-field-assigned",
            "you assigned to a field that cannot be changed.",
            "Was it a field of `packed`? A PackedSequence is a tuple, so you must build a new one.",
            error=r"can't set attribute|'PackedSequence' object does not support item assignment",
        ),
        NEW_LAYER.by(lambda linear, packed: batched(fresh_copy(linear), packed)),
    ),
    hints=(
        "Of the four fields, only one holds states. The others say where each state belongs.",
        "Score that field. The number of rows and their order stay the same.",
        "Build a new PackedSequence from the logits and all three of the other fields.",
    ),
)
