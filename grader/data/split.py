"""A held-out split that is the same on every machine and for any order of the data."""

import zlib


def is_held_out(word: str, percent: int) -> bool:
    """Whether `word` is among the roughly `percent` in 100 kept back for testing."""
    # The built-in hash() of a string changes from one process to the next.
    return zlib.crc32(word.encode()) % 100 < percent
