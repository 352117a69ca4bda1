"""People, as a roster or a gradebook lists them."""

import re
import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True)
class Person:
    student: str = ""  # their id in the gradebook, if the list gives one
    name: str = ""
    email: str = ""
    lms_id: str = ""
    group: str = ""


def name_key(name: str) -> str:
    """An LMS drops apostrophes and the like from file names. It keeps accents."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", name)).casefold()


def first_name_first(name: str) -> str:
    last, comma, first = name.partition(",")
    return f"{first.strip()} {last.strip()}" if comma else name
