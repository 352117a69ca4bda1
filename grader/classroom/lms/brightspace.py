"""Brightspace: N-N - FIRST LAST - TIME, as a folder or before a file's name."""

import re
from contextlib import suppress
from datetime import datetime

from grader.base.errors import UserError
from grader.classroom.lms.archive import DownloadedFile
from grader.classroom.lms.uploads import Known, Sender, Upload, split_prefix

SYSTEM = "Brightspace"
_NAME = re.compile(r"(\d+)-\d+ - (.+?) - ((?:(?! - ).)*\d(?:(?! - ).)*)(?: - (.+))?")
# Only forms that spell the month out, since 01-02-2024 can be read in two ways.
_DAY = r"(?:(?P<first>\d\d?) )?(?P<month>[A-Za-z]{3})[a-z]*\.?,? (?:(?P<second>\d\d?),? )?"
_TIME = re.compile(
    _DAY + r"(?P<year>\d{4}) (?P<hour>\d\d??)[_:]?(?P<minute>\d\d)\s?(?P<half>[AP]M)?"
)


def read_names(entries: list[DownloadedFile], _: Known) -> list[Upload | None]:
    return [_read(entry) for entry in entries]


def _read(entry: DownloadedFile) -> Upload | None:
    if not (found := _NAME.fullmatch(entry.parts[0])):
        return None
    number, name, when, flat_name = found.groups()
    file, prefix = split_prefix(entry, flat_name)
    return Upload(Sender(SYSTEM, number, name), file, reply_prefix=prefix).at(_time(when, entry))


def _time(text: str, entry: DownloadedFile) -> datetime:
    if (found := _TIME.fullmatch(text)) and bool(found["first"]) != bool(found["second"]):
        day, clock = found["first"] or found["second"], "%I %M %p" if found["half"] else "%H %M"
        fields = filter(None, (day, *found.group("month", "year", "hour", "minute", "half")))
        with suppress(ValueError):
            return datetime.strptime(" ".join(fields), f"%d %b %Y {clock}")
    raise UserError(
        f"{text!r}, in the name {entry.name}, is not a date that is known. Those are written "
        "as in 'Sep 24, 2024 926 PM' or '24 September, 2024 1426'. Set Brightspace to English, "
        "and download again."
    )
