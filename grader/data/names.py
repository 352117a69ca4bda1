"""The dinosaur names (see CREDITS.md), or any list of names with one on each line."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from grader.base.errors import UserError
from grader.data.split import is_held_out

DINOSAURS = Path(__file__).with_name("dinosaurs.txt")
HELD_OUT_PERCENT = 10

_SAVE_AS = 'Save it as plain text with the encoding UTF-8 (in a spreadsheet, "CSV UTF-8").'
_COLUMN_MARKS = {"\t": "a tab", ",": "a comma", ";": "a semicolon", '"': "a double quote"}
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and Indic scripts


class NamesError(UserError):
    """A list of names that cannot be used. The message names the cause and the cure."""


def load_names(path: str | Path | None = None) -> list[str]:
    """The name on each line of a UTF-8 file that is not blank, in order, repeats included.

    Names come back in lower case, with accents composed and stray spaces removed.
    """
    file = DINOSAURS if path is None else Path(path).expanduser()
    names = []
    for number, line in enumerate(_read(file).splitlines(), start=1):
        name = unicodedata.normalize("NFC", " ".join(line.lower().split()))
        if problem := _problem(line.strip()):
            raise NamesError(f"Line {number} of {file}, {line[:60]!r}, has {problem}")
        if name:
            names.append(name)
    if not names:
        raise NamesError(f"{file} has no names in it. Put one name on each line.")
    return names


def split_names(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Training names and about a tenth held out. Repeats of a name stay on one side."""
    distinct = set(names)
    if len(distinct) < 2:
        raise NamesError("The list needs two different names: one to train on, one to hold out.")
    kept_back = {name for name in distinct if is_held_out(name, HELD_OUT_PERCENT)}
    if not kept_back or kept_back == distinct:
        # A short list can hash to one side.
        kept_back = {min(distinct)}
    training = [name for name in names if name not in kept_back]
    return training, [name for name in names if name in kept_back]


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise NamesError(f"{file} is not UTF-8 text. {_SAVE_AS}") from None
    except OSError as error:
        raise NamesError(f"Cannot read {file.absolute()}: {error.strerror}.") from None


def _problem(line: str) -> str | None:
    for character in line:
        if character in _COLUMN_MARKS:
            return f"{_COLUMN_MARKS[character]}. Put one name on each line, and nothing else."
        if character in "\0\ufffd":
            return f"a character that comes from saving in another encoding. {_SAVE_AS}"
        if unicodedata.category(character) in ("Cc", "Cf") and character not in _JOINERS:
            return f"the invisible character U+{ord(character):04X}. Type that line again."
    return None
