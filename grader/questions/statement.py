"""A question in words, with its function, stub and example."""

import textwrap
from typing import Any

from torch import Tensor

from grader.checking.cards import card, listing
from grader.checking.evidence import tensor_picture
from grader.checking.exercise import Inputs
from grader.checking.plain import to_plain
from grader.pictures import Picture, side_by_side
from grader.questions.conventions import Given, Order
from grader.questions.inputs import EXAMPLE
from grader.questions.question import Question
from grader.tracing.batches import IGNORED

_ORDERS = {
    Order.BATCH_FIRST: "batch-first",
    Order.TIME_MAJOR: "time-major, so the steps' axis comes first",
    Order.CHANNELS_FIRST: "channels-first, so the steps' axis comes last",
}
_GIVEN = {
    Given.LENGTHS: "integers: each sequence's number of steps",
    Given.OFFSETS: "integers: 0, and then the running total of the lengths",
    Given.MASK: "bool: True at a real step, False in the padding",
    Given.PADDING_MASK: "bool: True in the padding, False at a real step",
    Given.OWNERS: "integers: which sequence each step is in, counted from 0",
}
_RULES = (
    "Use no loop over the batch: a loop may go round once for each step of the longest sequence, "
    "and not more often for more sequences. Leave the inputs unchanged. A sequence has from 1 to "
    "a few hundred steps."
)


def stub(question: Question, name: str) -> str:
    arguments = ", ".join(argument for argument in question.axes if argument != "result")
    return f"def {name}({arguments}):\n    raise NotImplementedError()"


def statement(question: Question, title: str, starting_code: str, last_words: str = "") -> Picture:
    example = question.case(EXAMPLE)
    result = question.one_by_one(*example.values())
    shown = [_value(question, example, name, name, value) for name, value in example.items()]
    return card(
        title,
        "This function takes one sequence, with its steps on axis 0 and no padding.",
        listing("For one sequence", question.function.source),
        f"Write it for a batch of B sequences. {_layout(question, example)}",
        listing("For a batch", _table(question, result)),
        f"{_about_result(question)} {_RULES}",
        listing("Start from", starting_code),
        side_by_side(*shown, _value(question, example, "result", "expected", result)),
        last_words,
    )


def _layout(question: Question, example: Inputs) -> str:
    convention = question.convention
    if convention.is_packed:
        return "They lie end to end in one packed row of N steps, with no padding."
    side = "left" if convention.is_left else "right"
    holds = "junk: any values that real steps could hold"
    if convention.is_poisoned:
        poisons = {"f": "NaN", "i": str(IGNORED), "b": "junk"}
        names = (name for name, kind in question.function.inputs.items() if kind.has_steps)
        holds = " and ".join(f"{poisons[_kind(example[name])]} in `{name}`" for name in names)
    return (
        f"The batch is {_ORDERS[convention.order]}. Each sequence is padded on the {side} to T "
        f"steps, which may be more than the longest has. The padding holds {holds}."
    )


def _kind(tensor: Tensor) -> str:
    return str(to_plain(tensor).dtype.kind)


def _about_result(question: Question) -> str:
    if not question.function.gives_steps:
        return "`result[b]` is what the function gives for sequence b."
    padding = "" if question.convention.is_packed else ", with 0 (or False) in the padding"
    return f"Each sequence's result lies where its steps lie{padding}."


def _table(question: Question, result: Tensor) -> str:
    given = question.convention.given
    about = {name: kind.about for name, kind in question.function.inputs.items()}
    kind = {"f": "floats", "i": "integers", "b": "bool"}[_kind(result)]
    about |= {given: _GIVEN[given], "result": kind}
    wide = max(map(len, question.axes))
    return "\n".join(
        f"{name:{wide}}  {_shape(axes):9}  {about[name]}" for name, axes in question.axes.items()
    )


def _shape(axes: str) -> str:
    names = axes.split()
    return f"({', '.join(names)}{',' * (len(names) == 1)})" if names else ""


def _value(question: Question, example: Inputs, key: str, label: str, value: Any) -> Picture:
    """Drawn as a grid. Its text is Python's own notation."""
    plain, axes = to_plain(value), question.drawn_axes[key].split()
    real = question.real_slots(example).get("T") if "T" in axes[:2] else None
    drawn = tensor_picture(label, plain, axes, None if real is None else real.numpy(), None)
    if isinstance(value, Tensor):
        value = (value.double().round(decimals=4) if value.is_floating_point() else value).tolist()
    return Picture(drawn.draw, textwrap.fill(f"{label} = {value}", 96, subsequent_indent="    "))
