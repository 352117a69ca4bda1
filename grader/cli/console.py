"""Printing what students and their files have named."""

import re


def say(line: str) -> None:
    """Control characters are shown and not obeyed, so that a name cannot rewrite the screen."""
    print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], line))
