"""Vocabularies, the embedding table, and the row that it keeps for padding."""

from grader.exercises.lesson_01_embedding import (
    build_vocabulary,
    encode_tokens,
    load_pretrained,
    make_embedding,
    one_hot_lookup,
    questions,
    word_vector,
)

EXERCISES = [
    build_vocabulary.build_vocabulary,
    encode_tokens.encode_tokens,
    word_vector.word_vector,
    one_hot_lookup.one_hot_lookup,
    make_embedding.make_embedding,
    load_pretrained.load_pretrained,
    questions.embedded_shape,
    questions.short_table,
    questions.rows_that_learn,
    questions.embedding_terms,
]
