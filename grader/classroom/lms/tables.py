"""CSV files as an LMS writes them, or as a spreadsheet saves them again."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from grader.errors import UserError

MOST_TABLE_BYTES = 50_000_000
_BOM = "\ufeff"
_SAVE_AS = 'In a spreadsheet, save it as "CSV UTF-8".'


@dataclass
class Table:
    rows: list[list[str]]  # the first that is not blank holds the headings
    delimiter: str = ","
    newline: str = "\r\n"
    start: str = _BOM  # by which Excel knows UTF-8
    filled: list[list[str]] = field(init=False)

    def __post_init__(self) -> None:
        self.filled = [row for row in self.rows if any(cell.strip() for cell in row)]

    @property
    def headings(self) -> list[str]:
        return [heading.strip() for heading in self.filled[0]]

    @property
    def body(self) -> list[list[str]]:
        return self.filled[1:]

    def column(self, *names: str) -> int | None:
        """The place of the first of these headings that the table has, however it is spaced."""
        simple = [_simple(heading) for heading in self.headings]
        return next((simple.index(_simple(n)) for n in names if _simple(n) in simple), None)

    @cached_property
    def decimal_mark(self) -> str:
        """The one that the file's own numbers have."""
        cells = (cell.strip() for row in self.body for cell in row)
        marks = (found[1] for cell in cells if (found := re.fullmatch(r"\d+([.,])\d\d?", cell)))
        return next(marks, "," if self.delimiter == ";" else ".")

    def number(self, value: float) -> str:
        return f"{round(value, 2):g}".replace(".", self.decimal_mark)

    def text(self) -> str:
        written = io.StringIO()
        csv.writer(written, delimiter=self.delimiter, lineterminator=self.newline).writerows(
            self.rows
        )
        return self.start + written.getvalue()


def _simple(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading).casefold()


def cell(row: list[str], column: int | None) -> str:
    """Its text for comparing. An id that was saved again as 101.0 is 101."""
    text = row[column].strip() if column is not None and column < len(row) else ""
    return unicodedata.normalize("NFC", re.sub(r"^(\d+)[.,]0+$", r"\1", text))


def read_number(text: str) -> float | None:
    return float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", text) else None


def as_text(value: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless a quote comes first."""
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value


def read_table(path: Path) -> Table:
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    if path.stat().st_size > MOST_TABLE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MOST_TABLE_BYTES // 10**6} MB.")
    try:
        whole = path.read_bytes().decode("utf-8")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not a CSV file in UTF-8. {_SAVE_AS}") from None
    text = whole.lstrip(_BOM)
    if "\0" in text:
        raise UserError(f"{path} is not a CSV file in UTF-8. {_SAVE_AS}")
    headings = re.sub(r'"[^"]*"', "", text.strip()).partition("\n")[0]
    delimiter = max(",;\t", key=headings.count)
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))
    except csv.Error as error:
        raise UserError(f"{path} is not well-formed CSV: {error}.") from None
    table = Table(rows, delimiter, "\r\n" if "\r" in text else "\n", _BOM * whole.startswith(_BOM))
    if not table.filled or not table.body:
        raise UserError(f"{path} needs a line of headings, then a line for each student.")
    return table
