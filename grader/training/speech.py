"""What lesson 16 needs and does not teach: batches of recorded words, and scoring."""

import random
from collections.abc import Iterable, Sequence
from string import ascii_lowercase
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from grader.data.error_rates import error_rates
from grader.data.pronunciations import clean_word
from grader.data.signals import recording
from grader.training.batches import check_batch_size

SYMBOLS = f"-{ascii_lowercase}"
BLANK = 0


class SoundBatch(NamedTuple):
    """Batch-first and padded on the right with zeros."""

    frames: Tensor  # (B, T, C)
    lengths: Tensor  # (B,)
    targets: Tensor  # (B, S) places in SYMBOLS
    target_lengths: Tensor  # (B,)


def some_words(words: Iterable[str], count: int) -> list[str]:
    """A sample in random order, the same on every call."""
    return random.Random(0).sample(list(words), count)


def sound_batch(words: Sequence[str]) -> SoundBatch:
    """One batch, in the order given."""
    if not words:
        raise ValueError("There are no words to make a batch from.")
    spellings = [torch.tensor([SYMBOLS.index(letter) for letter in clean_word(w)]) for w in words]
    return SoundBatch(*_padded([recording(word) for word in words]), *_padded(spellings))


def sound_batches(words: Sequence[str], batch_size: int) -> list[SoundBatch]:
    """Batches of words of similar length, in random order."""
    check_batch_size(batch_size)
    by_length = sorted(words, key=len)
    starts = list(range(0, len(words), batch_size))
    random.Random(0).shuffle(starts)
    return [sound_batch(by_length[start : start + batch_size]) for start in starts]


def spell(ids: Iterable[int]) -> str:
    return "".join(SYMBOLS[index] for index in ids)


def letter_error_rate(heard: Sequence[str], words: Sequence[str]) -> float:
    """The insertions, deletions and substitutions that would mend `heard`, for each letter."""
    return error_rates(heard, [[word] for word in words]).phoneme


def _padded(rows: list[Tensor]) -> tuple[Tensor, Tensor]:
    return pad_sequence(rows, batch_first=True), torch.tensor([len(row) for row in rows])
