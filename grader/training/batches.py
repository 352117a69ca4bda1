"""Padded batches of spellings and their pronunciations."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from grader.data.pronunciations import LETTERS, PHONEMES, Lexicon, Pronunciation
from grader.data.vocabulary import EOS, PAD, SOS


class WordBatch(NamedTuple):
    """Batch-first and padded on the right with PAD."""

    source: Tensor  # (B, S) letter ids
    source_lengths: Tensor  # (B,)
    target: Tensor  # (B, T + 1): SOS, phoneme ids, EOS


def encode_words(words: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Padded letter ids `(B, S)` and lengths `(B,)`."""
    return _pad([LETTERS.encode(word) for word in words]), torch.tensor([len(w) for w in words])


def make_batch(pairs: Sequence[tuple[str, Pronunciation]]) -> WordBatch:
    """One batch from `(word, phonemes)` pairs, in the order given."""
    source, lengths = encode_words([word for word, _ in pairs])
    target = _pad([[SOS, *PHONEMES.encode(phonemes), EOS] for _, phonemes in pairs])
    return WordBatch(source, lengths, target)


def word_batches(lexicon: Lexicon, batch_size: int, seed: int = 0) -> Iterator[WordBatch]:
    """Batches of words of similar length, in random order, epoch after epoch without end."""
    check_batch_size(batch_size)
    pairs = [(word, phonemes) for word, listed in lexicon.items() for phonemes in listed]
    if not pairs:
        raise ValueError("There are no words to make batches from.")
    shuffler = random.Random(seed)
    while True:
        # The sort is stable, so the shuffle decides which words of one length meet. It ignores
        # the target's length: batches that all end on one step teach the decoder less.
        shuffler.shuffle(pairs)
        pairs.sort(key=lambda pair: len(pair[0]))
        starts = list(range(0, len(pairs), batch_size))
        shuffler.shuffle(starts)
        for start in starts:
            yield make_batch(pairs[start : start + batch_size])


def check_batch_size(batch_size: int) -> None:
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}.")


def _pad(rows: list[list[int]]) -> Tensor:
    width = max(map(len, rows))
    return torch.tensor([row + [PAD] * (width - len(row)) for row in rows])
