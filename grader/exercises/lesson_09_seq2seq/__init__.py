"""Encoder, decoder and the two joined; teacher forcing; greedy decoding of a batch."""

from grader.exercises.lesson_09_seq2seq import (
    decoder,
    encoder,
    finished,
    greedy,
    joined,
    loss,
    quizzes,
    targets,
)

EXERCISES = [
    targets.frame_targets,
    encoder.encoder,
    decoder.decoder,
    joined.seq2seq,
    loss.teacher_forced_loss,
    finished.freeze_finished,
    greedy.greedy_decode,
    quizzes.hand_over_shape,
    quizzes.seq2seq_shapes,
    quizzes.why_teacher_forcing,
    quizzes.when_to_stop,
]
