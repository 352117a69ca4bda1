"""Runs a trained pronunciation model on words, with the student's decoding function."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from grader.data.error_rates import ErrorRates, error_rates
from grader.data.pronunciations import PHONEMES, Lexicon, WordError, clean_word
from grader.training.batches import check_batch_size, encode_words

# decode(model, source, source_lengths) gives a row of phoneme ids for each word.
Decode = Callable[[Any, Tensor, Tensor], Iterable[Iterable[Any]]]


def transcribe(
    model: nn.Module, decode: Decode, words: Sequence[str], batch_size: int = 256
) -> list[list[str]]:
    """Each word's phonemes, in the order of `words`. Runs in eval mode, without gradients.

    A word that the models cannot read raises WordError.
    """
    check_batch_size(batch_size)
    words = [clean_word(word) for word in words]
    device = next(model.parameters()).device
    by_length = sorted(range(len(words)), key=lambda index: len(words[index]))
    phonemes: list[list[str]] = [[] for _ in words]
    was_training = model.training
    model.eval()
    try:
        for start in range(0, len(words), batch_size):
            indices = by_length[start : start + batch_size]
            source, lengths = encode_words([words[index] for index in indices])
            with torch.no_grad():
                rows = decode(model, source.to(device), lengths.to(device))
            rows = rows.tolist() if isinstance(rows, Tensor) else list(rows)
            if len(rows) != len(indices):
                raise ValueError(
                    f"Decoding {len(indices)} words gave {len(rows)} rows. Is the batch on axis 0?"
                )
            for index, row in zip(indices, rows, strict=True):
                phonemes[index] = PHONEMES.decode(row)
    finally:
        model.train(was_training)
    return phonemes


def evaluate(model: nn.Module, decode: Decode, lexicon: Lexicon) -> ErrorRates:
    """The phoneme and word error rates on the words of `lexicon`."""
    return error_rates(transcribe(model, decode, list(lexicon)), list(lexicon.values()))


def pronounce(model: nn.Module, decode: Decode, typed: str) -> str:
    """A typed word's phonemes as one line, or a sentence that says why it cannot be read."""
    try:
        (phonemes,) = transcribe(model, decode, [typed])
    except WordError as error:
        return str(error)
    return " ".join(phonemes) or f"The model ended {typed!r} without writing any phoneme."
