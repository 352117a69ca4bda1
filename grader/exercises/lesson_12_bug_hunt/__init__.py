"""Seven models to repair, each with one silent batching bug."""

from grader.exercises.lesson_12_bug_hunt.attention import repair_attender, repair_left_reader
from grader.exercises.lesson_12_bug_hunt.pooling import (
    repair_averager,
    repair_convolver,
    repair_weigher,
)
from grader.exercises.lesson_12_bug_hunt.questions import QUESTIONS
from grader.exercises.lesson_12_bug_hunt.recurrence import repair_sorter, repair_two_way

EXERCISES = [
    repair_averager,
    repair_two_way,
    repair_sorter,
    repair_convolver,
    repair_weigher,
    repair_attender,
    repair_left_reader,
    *QUESTIONS,
]
