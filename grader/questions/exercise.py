"""A generated question as an exercise, which is then checked and explained like any other."""

from functools import partial

import torch
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Layout
from grader.questions.conventions import Convention, Given, Order
from grader.questions.inputs import EXAMPLE
from grader.questions.mistakes import mistakes_in
from grader.questions.question import Question

_AT_ONE_END = Layout((2, 5, 1, 3), width=6, hidden=2, classes=3)
_TO_A_MASK = {
    Given.LENGTHS: "First make a `(B, T)` mask that is True at the real steps, and print it.",
    Given.OFFSETS: "First get the lengths, and from those a `(B, T)` mask of the real steps.",
    Given.MASK: "The mask's sums give the lengths, and its `cumsum` numbers the real steps.",
    Given.PADDING_MASK: "Turn the mask round. Its sums are then the lengths.",
}


def as_exercise(question: Question, exercise_id: str) -> Exercise:
    return Exercise(
        exercise_id,
        case=question.case,
        reference=question.one_by_one,
        hints=(_about_convention(question.convention), question.function.hint),
        mistakes=tuple(mistakes_in(question)),
        axes=question.drawn_axes,
        layouts=(EXAMPLE, *LAYOUTS[1:]),
        extra_cases=tuple(partial(question.case, _AT_ONE_END, end) for end in (_low, _high)),
        no_loop=True,
        gradients=False,
        extremes=True,
        find_padding=question.real_slots,
    )


def _low(values: Tensor) -> Tensor:
    """So that 0, or any small number, is seen to be no filler for a maximum."""
    return values - 4 if values.is_floating_point() else torch.zeros_like(values)


def _high(values: Tensor) -> Tensor:
    return values + 4 if values.is_floating_point() else torch.full_like(values, 2)


def _about_convention(convention: Convention) -> str:
    if convention.is_packed:
        return (
            "From the lengths, make the mask of a padded batch. Assigning through that mask "
            "spreads the packed steps out, and selecting by it packs a result again."
        )
    is_turned = convention.order is not Order.BATCH_FIRST
    turn = " It may help to transpose the batch to batch-first, and any result back." * is_turned
    return _TO_A_MASK[convention.given] + turn
