"""`nn.Transformer`: its settings, positions, the six masks, and what True means in each API."""

from grader.exercises.lesson_11_transformer.additive import additive_mask
from grader.exercises.lesson_11_transformer.building import small_transformer
from grader.exercises.lesson_11_transformer.causal import causal_mask
from grader.exercises.lesson_11_transformer.pooling import encode_and_pool
from grader.exercises.lesson_11_transformer.positions import add_positions
from grader.exercises.lesson_11_transformer.questions import QUESTIONS
from grader.exercises.lesson_11_transformer.sdpa import attend_with_sdpa
from grader.exercises.lesson_11_transformer.whole_model import masked_transformer

EXERCISES = [
    small_transformer,
    encode_and_pool,
    add_positions,
    causal_mask,
    masked_transformer,
    attend_with_sdpa,
    additive_mask,
    *QUESTIONS,
]
