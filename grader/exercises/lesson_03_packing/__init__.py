"""What a PackedSequence holds; sorting; running an LSTM that never reads the padding."""

from grader.exercises.lesson_03_packing.by_hand import packed_data, rows_per_step
from grader.exercises.lesson_03_packing.empty_rows import summary_or_zeros
from grader.exercises.lesson_03_packing.outputs import run_packed
from grader.exercises.lesson_03_packing.questions import QUESTIONS
from grader.exercises.lesson_03_packing.sorting import restore_order
from grader.exercises.lesson_03_packing.states import last_h_and_c

EXERCISES = [
    rows_per_step,
    packed_data,
    restore_order,
    run_packed,
    last_h_and_c,
    summary_or_zeros,
    *QUESTIONS,
]
