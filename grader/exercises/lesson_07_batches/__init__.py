"""From text to batches: special tokens, Dataset, collate functions, DataLoader and buckets."""

from grader.exercises.lesson_07_batches import (
    bucket_sampler,
    collate_signals,
    collate_words,
    encode_text,
    make_loader,
    padding_waste,
    questions,
    word_dataset,
)

EXERCISES = [
    encode_text.encode_text,
    word_dataset.word_dataset,
    collate_words.collate_words,
    make_loader.make_loader,
    padding_waste.padding_waste,
    bucket_sampler.bucket_sampler,
    collate_signals.collate_signals,
    questions.special_token_jobs,
    questions.workers_in_notebooks,
    questions.wasted_fraction,
    questions.what_buckets_change,
]
