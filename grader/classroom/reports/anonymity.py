"""Takes out of a student's code whatever could show who wrote it.

A list of names would miss nicknames, so only words that the course itself uses are let through.
"""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from grader.base.course import SOLUTIONS, lessons_in, notebook_in
from grader.base.notebooks import Notebook, read_notebook
from grader.classroom.lms.people import Person

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    |(?P<prefix>(?i:[rbfu]{0,2}))(?P<quote>'''|\"\"\"|'|")(?P<text>(?:\\.|.)*?)(?:(?P=quote)|\Z)
    |(?P<number>\d[\d_]*)
    |(?P<name>[^\W\d]\w*)
    |.""",
    re.VERBOSE | re.DOTALL,
)
_EINSUM = re.compile(r"[a-z.]{1,5}(, ?[a-z.]{1,5})* ?-> ?[a-z.]{0,5}")
_SHORTHAND = """acc arr avg bs cnt col cols cur curr denom dim dims feat feats idx idxs ind inds inf
len lens msk neg num numer out outs pos prev res ret rng seq seqs sz temp tmp tot val vals vec"""
_PYTHON = {*keyword.kwlist, *dir(builtins), "self"}
_LONGEST_NUMBER = 4  # digits; a longer one may be a student's number


@dataclass(frozen=True)
class Piece:
    text: str
    is_underlined: bool
    place: int = 0  # at which it began in the code


def _words(text: str) -> set[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain)
    return set(re.findall(r"[^\W\d_]+", spaced.casefold()))


def _identifiers(notebooks: Iterable[Notebook]) -> set[str]:
    """Not from strings or prose, where the lessons have people's names as data."""
    code = (c["source"] for book in notebooks for c in book["cells"] if c["cell_type"] == "code")
    return {token["name"] for source in code for token in _TOKEN.finditer(source) if token["name"]}


@cache
def _course_identifiers() -> frozenset[str]:
    paths = (notebook_in(SOLUTIONS, lesson) for lesson in lessons_in(SOLUTIONS))
    return frozenset(_identifiers(map(read_notebook, paths)))


class Anonymiser:
    def __init__(self, lesson: Iterable[Notebook], people: list[Person]) -> None:
        self.lessons_own = _identifiers(lesson) | _PYTHON
        told = (f"{p.name} {p.student} {p.email.partition('@')[0]}" for p in people)
        self.names = {word for word in _words(" ".join(told)) if word[1:]}
        self.names -= _words(" ".join(self.lessons_own))  # a student called Max hides no `max`
        known = " ".join([*self.lessons_own, *_course_identifiers(), _SHORTHAND])
        self.ordinary = _words(known) - self.names
        self.ordinary |= {f"{word}s" for word in self.ordinary} - self.names
        self.ids = {person.student.casefold() for person in people}

    def pieces(self, code: str, underlined: set[int]) -> Iterator[Piece]:
        """`underlined` holds places in the code. A piece keeps that through any change to it."""
        tokens = list(_TOKEN.finditer(code))
        own = (token["name"] for token in tokens if token["name"] and self._is_telling(token))
        renamed = {name: f"name{number}" for number, name in enumerate(dict.fromkeys(own), 1)}
        for token in tokens:
            text = token[0]
            if token["comment"]:
                continue
            if token["quote"] and not self._is_plain_string(token["text"]):
                text = '"…"'
            elif token["number"] and (len(text) > _LONGEST_NUMBER or text in self.ids):
                text = text if re.fullmatch(r"1?[0_]+|9+", text) else "…"
            elif token["name"]:
                text = renamed.get(text, text)
            elif not (token["quote"] or text.isascii()):
                text = "…"
            yield Piece(text, not underlined.isdisjoint(range(*token.span())), token.start())

    def _is_ordinary(self, text: str) -> bool:
        is_id = text.casefold() in self.ids or re.search(r"\d{3}", text)
        return not is_id and all(word in self.ordinary or not word[1:] for word in _words(text))

    def _is_plain_string(self, text: str) -> bool:
        """One word, such as "mean" or "-inf"."""
        is_word = re.fullmatch(r"[-<]?[a-z_]*>?", text) and self._is_ordinary(text)
        return bool(is_word or _EINSUM.fullmatch(text)) and not _words(text) & self.names

    def _is_telling(self, token: re.Match[str]) -> bool:
        name, before, after = token[0], token.string[: token.start()], token.string[token.end() :]
        if name in self.lessons_own or self._is_ordinary(name):
            return False
        # A library's method or argument, which the course need not have used.
        is_method = before.endswith(".") and not before.endswith("self.") and after.startswith("(")
        is_library = is_method or before.endswith(("torch.", "F.", "nn."))
        is_argument = re.search(r"[(,] *$", before) and re.match(r"=(?!=)", after)
        is_defined = re.match(r"\s*(def|lambda|import|from) ", before.rpartition("\n")[2])
        return not (is_library or is_argument) or bool(is_defined or _words(name) & self.names)
