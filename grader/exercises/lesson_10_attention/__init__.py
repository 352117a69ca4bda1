"""Attention over a padded source, and batched beam search."""

from grader.exercises.lesson_10_attention import questions
from grader.exercises.lesson_10_attention.beam_steps import (
    best_candidates,
    follow_parents,
    score_candidates,
)
from grader.exercises.lesson_10_attention.decoder import attention_decoder
from grader.exercises.lesson_10_attention.search import beam_search
from grader.exercises.lesson_10_attention.weights import attention_weights, weights_or_zeros

EXERCISES = [
    attention_weights,
    weights_or_zeros,
    attention_decoder,
    score_candidates,
    best_candidates,
    follow_parents,
    beam_search,
    questions.pad_key_weight,
    questions.attention_roles,
    questions.beam_row,
    questions.equal_start,
]
