"""CSV files as an LMS writes them, or as a spreadsheet saves them again."""

import csv
import io
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from bs4 import UnicodeDammit

from grader.base.errors import UserError

MOST_TABLE_BYTES = 50_000_000
_BOM = "\ufeff"
_MOST_TITLE_ROWS = 20
_FIRST_HEADINGS = {"student", "lastname", "identifier", "id", "studentid", "username"}


@dataclass
class Table:
    rows: list[list[str]]
    delimiter: str = ","
    encoding: str = "utf-8"
    start: str = _BOM  # by which Excel knows the encoding
    written: list[str] = field(default_factory=list)  # each row as it is in the file

    def __post_init__(self) -> None:
        filled = [row for row in self.rows if any(cell.strip() for cell in row)]
        top = _heading_row(filled[:_MOST_TITLE_ROWS])
        self.headings = [heading.strip() for heading in filled[top]] if filled else []
        self.body = filled[top + 1 :]
        self._simple = [_simple(heading) for heading in self.headings]
        self._changed: dict[int, set[int]] = {}

    def column(self, *names: str) -> int | None:
        """The place of the first of these headings that the table has, however it is spaced."""
        simple = self._simple
        return next((simple.index(n) for n in map(_simple, names) if n in simple), None)

    @cached_property
    def decimal_mark(self) -> str:
        """The one that the file's own numbers have."""
        cells = (cell.strip() for row in self.body for cell in row)
        found = (re.fullmatch(r"\d[\d., ]*([.,])\d\d?", cell) for cell in cells)
        return next((mark[1] for mark in found if mark), "," if self.delimiter == ";" else ".")

    def number(self, value: float) -> str:
        return f"{value:.2f}".rstrip("0").rstrip(".").replace(".", self.decimal_mark)

    def put(self, row: list[str], column: int, text: str) -> None:
        row.extend([""] * (column + 1 - len(row)))
        row[column] = text
        self._changed.setdefault(id(row), set()).add(column)

    def content(self) -> bytes:
        """Every cell that was not `put` comes back byte for byte."""
        if self.written:
            text = "".join(map(self._rewritten, self.rows, self.written))
        else:
            fresh = io.StringIO()
            csv.writer(fresh, delimiter=self.delimiter).writerows(self.rows)
            text = fresh.getvalue()
        return (self.start + text).encode(self.encoding, "replace")

    def _rewritten(self, row: list[str], written: str) -> str:
        if id(row) not in self._changed:
            return written
        line, gap = written.rstrip("\r\n"), self.delimiter
        fields = re.findall(rf'("(?:[^"]|"")*"|[^{gap}]*){gap}', line + gap)
        fields += [""] * (len(row) - len(fields))
        for column in self._changed[id(row)]:
            is_quoted = gap in row[column] or fields[column].startswith('"')
            fields[column] = f'"{row[column]}"' if is_quoted else row[column]
        return gap.join(fields) + written[len(line) :]


def _simple(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading).casefold()


def _heading_row(rows: list[list[str]]) -> int:
    """A title above the headings fills fewer cells than they do."""

    def likeness(number: int) -> tuple[bool, int]:
        filled = [_simple(cell) for cell in rows[number] if cell.strip()]
        return bool(_FIRST_HEADINGS.intersection(filled)), len(filled)

    return max(range(len(rows)), key=likeness, default=0)


def cell(row: list[str], column: int | None) -> str:
    """Its text for comparing. An id that was saved again as 101.0 is 101."""
    text = " ".join(row[column].split()) if column is not None and column < len(row) else ""
    return unicodedata.normalize("NFC", re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", text))


def read_number(text: str) -> float | None:
    """None for 1,000 or 1.000, which are a thousand in some countries and one in others."""
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", text)
    if found := re.fullmatch(r"([1-9]\d{0,2}([.,])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", text):
        is_clear = found[3] or text.count(found[2]) > 1
        return float(f"{found[1].replace(found[2], '')}.{found[3] or 0}") if is_clear else None
    return float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", text) else None


def as_text(value: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless a quote comes first."""
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value


def read_table(path: Path) -> Table:
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    if path.stat().st_size > MOST_TABLE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MOST_TABLE_BYTES // 10**6} MB.")
    content = path.read_bytes()
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text:
        raise UserError(f'{path} is not a CSV file. In a spreadsheet, save it as "CSV UTF-8".')
    unquoted = re.sub(r'"[^"]*"', "", text[:100_000]).splitlines()[:_MOST_TITLE_ROWS]
    delimiter = max(",;\t", key=lambda gap: _how_regular(gap, unquoted))
    lines = list(io.StringIO(text, newline=""))
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    try:
        read = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        raise UserError(f"{path} is not well-formed CSV: {error}.") from None
    starts = [0, *(end for _, end in read)]
    written = ["".join(lines[start:end]) for start, end in pairwise(starts)]
    start = _BOM * content.startswith(_BOM.encode(encoding, "ignore") or b"\0")
    table = Table([row for row, _ in read], delimiter, encoding, start, written)
    if not table.body:
        raise UserError(f"{path} needs a line of headings, then a line for each student.")
    return table


def _how_regular(gap: str, lines: list[str]) -> tuple[int, int]:
    """A delimiter comes equally often in most lines, as a comma in a name or a number does not."""
    counts = Counter(filter(None, (line.count(gap) for line in lines)))
    return max(((times, count) for count, times in counts.items()), default=(0, 0))
