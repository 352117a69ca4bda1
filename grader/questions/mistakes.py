"""The ways of misreading a batch. Each is the reference, with the sequences sought elsewhere."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from torch import Tensor

from grader.checking.exercise import Answer, Mistake
from grader.questions.conventions import Given
from grader.questions.question import Places, Question

PADDING_AS_STEPS = Mistake(
    "padding-as-steps",
    "the padding is treated as real steps.",
    "The function for one sequence never meets any padding. So no padded slot may feed a real "
    "one, or get a result of its own. Which slots of each row are its sequence's?",
)
NAN_SPREADS = Mistake(
    "nan-spreads",
    "the NaN in the padding reaches your result.",
    "A mask that multiplies does not remove it, since NaN times 0 is NaN. What replaces a value?",
)
ZEROS_AS_STEPS = Mistake(
    "zeros-as-steps",
    "the result is as if the padding were real steps of 0.",
    "A zero adds nothing to a sum. But it still counts in a mean's divisor, beats a negative "
    "value in a maximum, and gets weight from a softmax. What does this function need there?",
)
WRONG_SIDE = Mistake(
    "padding-side-mismatch",
    "you look for the padding on the wrong side.",
    "Read again where this question's padding is. In which column does a short sequence start?",
)
ONE_SLOT_TOO_MANY = Mistake(
    "length-mask-off-by-one",
    "one slot of padding counts as real.",
    "Columns count from 0. How many of a row's slots does your comparison let through?",
)
OFFSETS_AS_LENGTHS = Mistake(
    "offsets-as-lengths",
    "you take the offsets for lengths.",
    "An offset is the total of all lengths so far. How do two neighbours give one length?",
)
MASK_INVERTED = Mistake(
    "mask-inverted",
    "you use the padding, and leave out the real steps.",
    "Masks come both ways round. What does True mean in this one, and in the call that you use?",
)
ONE_LONG_SEQUENCE = Mistake(
    "boundaries-ignored",
    "the packed row is treated as one long sequence.",
    "Nothing may carry over from a sequence to the next. Where does each one start?",
)
CONVENTION_MISTAKES = {value.id for value in list(vars().values()) if isinstance(value, Mistake)}


def mistakes_in(question: Question) -> Iterator[Mistake]:
    convention, function = question.convention, question.function
    steps = [name for name, kind in function.inputs.items() if kind.has_steps]

    def finding(find: Callable[[list[int], int], Places]) -> Answer:
        return partial(question.one_by_one, find=find)

    def with_lengths(read: Callable[[list[int]], Iterator[int]]) -> Answer:
        return finding(
            lambda ns, width: convention.places([min(n, width) for n in read(ns)], width)
        )

    def zeroed(grid: Tensor, values: tuple[Any, ...]) -> Tensor:
        grid = convention.arranged(grid.clone())
        grid[~question.real_slots(question.by_name(values))["T"]] = 0
        return convention.arranged(grid)

    def either_way(wrong: Answer) -> list[Answer]:
        """With the result's own padding cleared, and not."""
        return [wrong, *[lambda *values: zeroed(wrong(*values), values)] * function.gives_steps]

    if convention.is_packed:
        if function.gives_steps:
            yield ONE_LONG_SEQUENCE.by(finding(lambda _, width: [(0, slice(width))]))
        return
    whole_rows = finding(lambda lengths, width: convention.places([width] * len(lengths), width))

    def on_zeros(*values: Any) -> Tensor:
        inputs = question.by_name(values).items()
        return whole_rows(*(zeroed(v, values) if name in steps else v for name, v in inputs))

    if any(function.inputs[name].is_float for name in steps):
        yield ZEROS_AS_STEPS.by(*either_way(on_zeros))
        if convention.is_poisoned:  # NaN spoils all that it touches, and hides any other mistake
            yield NAN_SPREADS.by(*either_way(whole_rows))
            return
    yield PADDING_AS_STEPS.by(*either_way(whole_rows))
    yield WRONG_SIDE.by(finding(replace(convention, is_left=not convention.is_left).places))
    if convention.given in (Given.MASK, Given.PADDING_MASK):
        yield MASK_INVERTED.by(finding(lambda *sizes: [*enumerate(~convention.real(*sizes))]))
    else:
        yield ONE_SLOT_TOO_MANY.by(with_lengths(lambda lengths: (n + 1 for n in lengths)))
    if convention.given is Given.OFFSETS:
        yield OFFSETS_AS_LENGTHS.by(with_lengths(accumulate))
