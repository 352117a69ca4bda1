"""Made-up speech: each letter is a low tone and a high one, like a key of a telephone."""

import math
import random
import zlib
from string import ascii_lowercase

import torch
from torch import Tensor

from grader.data.pronunciations import clean_word

SAMPLE_RATE = 16_000
CHANNELS = 11
_FRAME = 160  # samples, so 10 ms
_LETTER_FRAMES, _PAUSE_FRAMES = (5, 9), (3, 6)  # the fewest and the most
_LOUDNESS = (0.02, 0.1)

# A whole number of waves fits a frame, so frames join without a click: 300 to 2,300 Hz.
_WAVES = torch.arange(3, 3 + 2 * CHANNELS, 2)
_TONES = torch.sin(2 * math.pi * _WAVES[:, None] * torch.arange(_FRAME) / _FRAME)
_CHORDS = (_TONES[:5, None] + _TONES[5:]).flatten(0, 1)
_SOUNDS = torch.cat([_CHORDS, torch.zeros(1, _FRAME)])  # a frame of each letter, then of silence
_SILENCE = len(_CHORDS)


def waveform(word: str) -> Tensor:
    """The sound of a word, `(samples,)`. Its pace, loudness and noise are seeded by the word."""
    word = clean_word(word)
    seed = zlib.crc32(word.encode())
    rng = random.Random(seed)
    sounds: list[int] = []
    for letter in word:
        sounds += [_SILENCE] * rng.randint(*_PAUSE_FRAMES)
        sounds += [ascii_lowercase.index(letter)] * rng.randint(*_LETTER_FRAMES)
    clean = _SOUNDS[torch.tensor(sounds)].flatten()
    noise = torch.randn(len(clean), generator=torch.Generator().manual_seed(seed))
    return (clean + noise) * rng.uniform(*_LOUDNESS)


def recording(word: str) -> Tensor:
    """The word's frames, `(length, CHANNELS)`: how strong each pitch is in each 10 ms."""
    return torch.fft.rfft(waveform(word).view(-1, _FRAME))[:, _WAVES].abs()
