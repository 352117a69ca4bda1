"""An LSTM's layouts, layers and directions; its state going in and coming out."""

from grader.exercises.lesson_04_lstm_shapes.initial_state import zero_state
from grader.exercises.lesson_04_lstm_shapes.questions import QUESTIONS
from grader.exercises.lesson_04_lstm_shapes.stepping import hold_ended_rows, lstm_step
from grader.exercises.lesson_04_lstm_shapes.summaries import (
    bidirectional_summary,
    top_layer_summary,
)
from grader.exercises.lesson_04_lstm_shapes.time_major import run_time_major

EXERCISES = [
    run_time_major,
    top_layer_summary,
    bidirectional_summary,
    zero_state,
    lstm_step,
    hold_ended_rows,
    *QUESTIONS,
]
