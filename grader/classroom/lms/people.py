"""People, as a roster or a gradebook lists them."""

import re
import unicodedata
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Person:
    student: str = ""  # their id in the gradebook, if the list gives one
    name: str = ""
    email: str = ""
    lms_id: str = ""
    group: str = ""
    parts: tuple[str, str] | None = None  # the given name and the family's, if the list says which
    system: str = ""  # whose list it is, unless it is the instructor's own


def name_key(name: str) -> str:
    """An LMS drops apostrophes and the like from file names. It keeps accents."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", name)).casefold()


def spellings(name: str) -> set[str]:
    """With either end first, and with accents or, as in Canvas, accented letters left out."""
    words = unicodedata.normalize("NFC", name).casefold().split()
    orders = [name_key("".join(words[n:] + words[:n])) for n in range(len(words))]
    bare = {
        name_key(re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", o))) for o in orders
    }
    cut = {order.encode("ascii", "ignore").decode() for order in orders}
    return (bare | {key for key in cut if key.isalpha()}) - {""}


def parts_of(name: str) -> tuple[str, str] | None:
    """Only "Family, Given" says which part is which. No order of words does."""
    family, _, given = (part.strip() for part in name.partition(","))
    is_suffix = re.fullmatch(r"(Jr|Sr|II|III|IV|Ph\.?D)\.?", given)
    return (given, family) if given and family and "," not in given and not is_suffix else None


def named(person: Person, given: str = "", family: str = "") -> Person:
    """With the parts that a list has in columns of their own, or else that the name shows."""
    parts = (given, family) if given and family else parts_of(person.name)
    name = " ".join(parts) if parts else person.name or given or family
    return replace(person, name=name, parts=parts)
