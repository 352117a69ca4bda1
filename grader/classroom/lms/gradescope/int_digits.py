"""For Python 3.11.0rc1, which has no limit on an integer's digits, and so no way to ask for it."""

import sys


def get_int_max_str_digits() -> int:
    return 0


def set_int_max_str_digits(maxdigits: int) -> None:
    """There is nothing to set."""


for function in (get_int_max_str_digits, set_int_max_str_digits):
    vars(sys).setdefault(function.__name__, function)
