"""Held-out splits that are the same on every machine and for any order of the data."""

import zlib


def is_held_out(word: str, percent: int, *, final: bool = False) -> bool:
    """Whether `word` is among the roughly `percent` in 100 kept back for testing.

    The lessons' recipes were tuned on the default share. `final` is the next share of the same
    size, which chose no recipe: report on it, and never tune on it.
    """
    first = percent if final else 0
    # The built-in hash() of a string changes from one process to the next.
    return first <= zlib.crc32(word.encode()) % 100 < first + percent
