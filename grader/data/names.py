"""The dinosaur names (see CREDITS.md), or any list of names with one on each line."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from grader.base.errors import UserError
from grader.data.split import is_held_out

DINOSAURS = Path(__file__).with_name("dinosaurs.txt")
HELD_OUT_PERCENT = 10

_SAVE_AS = 'Save it as plain text with the encoding UTF-8 (in a spreadsheet, "CSV UTF-8").'
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_EMPTY_CELLS = re.compile(r'^(""\t)+|(\t"")+$')
# Excel's note of the delimiter, a Markdown fence, and a comment
_NOT_A_NAME = re.compile(r'"?sep=."?|```\w*|# .*')
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and Indic scripts

Lines = dict[int, str]  # by their number in the file


class NamesError(UserError):
    """A list of names that cannot be used. The message names the cause and the cure."""


def load_names(path: str | Path | None = None) -> list[str]:
    """The names in a text file or a one-column CSV file, in order, repeats included.

    They come back in lower case, with accents composed, and without stray spaces, a CSV file's
    quotes, or invisible marks such as soft hyphens. Blank lines and `# comments` are skipped. A
    heading cannot be told from a name, and is read as one.
    """
    file = DINOSAURS if path is None else Path(path).expanduser()
    numbered = enumerate(map(_visible, _read(file).splitlines()), start=1)
    lines = {number: line for number, line in numbered if line.strip()}
    lines = {n: line for n, line in lines.items() if not _NOT_A_NAME.fullmatch(line.strip())}
    names = []
    for number, cell in _only_column(lines, file).items():
        if problem := _problem(cell.strip()):
            raise NamesError(f"Line {number} of {file}, {lines[number][:60]!r}, has {problem}")
        if name := unicodedata.normalize("NFC", " ".join(cell.lower().split())):
            names.append(name)
    if not names:
        raise NamesError(f"{file} has no names in it. Put one name on each line.")
    return names


def split_names(names: Sequence[str], *, final: bool = False) -> tuple[list[str], list[str]]:
    """Training names and about a tenth held out. Repeats of a name stay on one side.

    `final` holds out another tenth, on which no recipe was tuned, and trains on all the rest.
    """
    distinct = set(names)
    if len(distinct) < 2:
        raise NamesError(
            "The list needs two different names: one to train on, one to hold out. "
            "Put one name on each line."
        )
    kept_back = {name for name in distinct if is_held_out(name, HELD_OUT_PERCENT, final=final)}
    if not kept_back or kept_back == distinct:
        # A short list can hash to one side.
        kept_back = {max(distinct) if final else min(distinct)}
    training = [name for name in names if name not in kept_back]
    return training, [name for name in names if name in kept_back]


def _read(file: Path) -> str:
    from bs4 import UnicodeDammit  # slow to import, and most users of this package need none

    try:
        content = file.read_bytes()
    except OSError as error:
        raise NamesError(f"Cannot read {file.absolute()}: {error.strerror}.") from None
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text or text.startswith(("{\\rtf", "%PDF")):
        raise NamesError(f"{file} is not plain text. {_SAVE_AS}")
    return text


def _visible(line: str) -> str:
    return "".join(c for c in line if unicodedata.category(c) != "Cf" or c in _JOINERS)


def _only_column(lines: Lines, file: Path) -> Lines:
    """Each line's one cell. A spreadsheet may save empty columns beside it."""
    for gap, called in _DELIMITERS.items():
        if not _divides(gap, list(lines.values())):
            continue
        try:
            rows = {
                number: next(csv.reader([line], delimiter=gap, skipinitialspace=True))
                for number, line in lines.items()
            }
        except csv.Error as error:
            raise NamesError(f"{file} is not well-formed CSV: {error}.") from None
        filled = {number: list(filter(str.strip, row)) for number, row in rows.items()}
        for number, cells in filled.items():
            if len(cells) > 1:
                raise NamesError(
                    f"{file} is a table, with {called} between its columns: line {number}, "
                    f"{lines[number][:60]!r}, has {len(cells)}. Keep only the column of names. "
                    "If each line is one name, put it between double quotes."
                )
        if gap != "\t":
            return {number: "".join(cells) for number, cells in filled.items()}
        # These tabs may be stray spaces, around a line that another mark divides.
        lines = {number: _EMPTY_CELLS.sub("", line) for number, line in lines.items()}
    return {number: _unquoted(line.strip()) for number, line in lines.items()}


def _divides(gap: str, lines: list[str]) -> bool:
    """A delimiter is in most lines, or in nearly all if a space follows it, as in a name."""
    bare = [_QUOTED.sub("name", line).strip(" ") for line in lines]
    anywhere = sum(gap in line for line in bare)
    unspaced = sum(gap in line.replace(f"{gap} ", "") for line in bare)
    return anywhere > 1 and (unspaced > len(lines) / 2 or anywhere >= 0.9 * len(lines))


def _unquoted(line: str) -> str:
    found = _QUOTED.fullmatch(line)
    return found[1].replace('""', '"') if found else line


def _problem(name: str) -> str | None:
    if name.startswith('"') and name.count('"') % 2:
        return "a double quote that it does not close. Keep each name on one line."
    for character in name:
        if character == "\t":
            return "a tab, as between a table's columns. Keep only the name."
        if character == "\ufffd":
            return "a letter that was lost when it was saved in another encoding. Type it again."
        if unicodedata.category(character) == "Cc":
            return f"the control character U+{ord(character):04X}. Type that line again."
    return None
