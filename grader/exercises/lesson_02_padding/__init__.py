"""Padding, lengths and masks; the last real step; pooling."""

from grader.exercises.lesson_02_padding.batches import (
    pad_and_peek,
    pad_batch,
    pad_one_by_one,
    true_lengths,
)
from grader.exercises.lesson_02_padding.last_steps import (
    last_real_step,
    last_step_either_side,
    padded_either_side,
    step_at,
)
from grader.exercises.lesson_02_padding.masks import length_mask, mask_one_by_one
from grader.exercises.lesson_02_padding.pooling import (
    masked_max,
    masked_mean,
    mean_one_by_one,
    real_sum,
)
from grader.exercises.lesson_02_padding.questions import QUESTIONS
from grader.exercises.lesson_02_padding.steps import MASK_OFF_BY_ONE, is_real, real_steps

# Later lessons build on these.
__all__ = [
    "MASK_OFF_BY_ONE",
    "is_real",
    "mask_one_by_one",
    "mean_one_by_one",
    "pad_one_by_one",
    "padded_either_side",
    "real_steps",
    "real_sum",
    "step_at",
    "true_lengths",
]

EXERCISES = [
    pad_and_peek,
    pad_batch,
    length_mask,
    last_real_step,
    masked_mean,
    masked_max,
    last_step_either_side,
    *QUESTIONS,
]
