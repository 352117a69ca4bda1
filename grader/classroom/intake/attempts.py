"""Sorts one sender's files into attempts, and unpacks each."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from grader.base.errors import UserError
from grader.classroom.intake.submission import (
    EXCHANGE_FILES,
    TIMESTAMP,
    Submission,
    require_within_limits,
)
from grader.classroom.lms import canvas, plain
from grader.classroom.lms.archive import DownloadedFile, shared_folder, unzipped
from grader.classroom.lms.uploads import Upload
from grader.classroom.records.register import Delivery

_MOST_ZIPS_DEEP = 3


@dataclass(frozen=True)
class Attempt:
    submission: Submission  # with a `problem`, if it cannot be unpacked
    delivery: Delivery


def attempts_in(uploads: list[Upload]) -> list[Attempt]:
    """Oldest first."""
    return [Attempt(_contents(files), _delivery(files)) for files in _by_attempt(uploads)]


def _by_attempt(uploads: list[Upload]) -> list[list[Upload]]:
    if uploads[0].sender.system == canvas.SYSTEM:
        # Canvas numbers each file, and adds "-1" to a name that it has seen before.
        def same_file(upload: Upload) -> str:
            return re.sub(r"-\d+(?=\.\w+$)", "", upload.file.name)

        in_order = sorted(uploads, key=lambda upload: upload.order)
        latest = list({same_file(upload): upload for upload in in_order}.values())
        return [*([upload] for upload in in_order if upload not in latest), latest]
    orders = sorted({upload.order for upload in uploads})
    return [[upload for upload in uploads if upload.order == order] for order in orders]


def _delivery(uploads: list[Upload]) -> Delivery:
    shown = max(uploads, key=lambda u: (u.file.name.endswith(".ipynb"), u.file.may_hold_work))
    return Delivery(
        system=shown.sender.system,
        number=shown.sender.number,
        name=shown.sender.name,
        order=max(upload.order for upload in uploads),
        late=any(upload.late for upload in uploads),
        reply_prefix=shown.reply_prefix,
        reply_ending=PurePosixPath(shown.file.name).suffix.lower(),
    )


def _contents(uploads: list[Upload]) -> Submission:
    files: dict[str, bytes] = {}
    entries = [upload.file for upload in uploads]
    try:
        _require_within_limits(entries)
        if uploads[0].sender.system == plain.SYSTEM:
            files = {entry.name: entry.read() for entry in entries if entry.name in EXCHANGE_FILES}
        for entry in _unpacked([entry for entry in entries if entry.name not in files]):
            name = entry.name
            # A student must not set their own time of submission.
            while name in files or name.casefold() in EXCHANGE_FILES:
                name = "/".join([*entry.parts[:-1], f"another-{name.rpartition('/')[2]}"])
            files[name] = entry.read()
    except (UserError, OSError) as error:
        return Submission({}, str(error))
    if time := uploads[0].time:
        files[TIMESTAMP] = str(time).encode()
    return Submission(files)


def _require_within_limits(entries: list[DownloadedFile]) -> None:
    require_within_limits(len(entries), sum(entry.size for entry in entries))


def _unpacked(entries: list[DownloadedFile]) -> list[DownloadedFile]:
    """A zip that came with a notebook, and holds no notebook or module, is data and stays a zip."""
    for _ in range(_MOST_ZIPS_DEEP):
        has_notebook = any(entry.name.lower().endswith(".ipynb") for entry in entries)
        opened: list[DownloadedFile] = []
        for entry in entries:
            inner = [entry]
            if entry.name.lower().endswith(".zip"):
                inner = unzipped(entry)
                has_code = any(e.may_hold_work or e.name.endswith(".py") for e in inner)
                inner = inner if has_code or not has_notebook else [entry]
            opened += inner
            _require_within_limits(opened)
        if opened == entries:
            break
        entries = opened
    while shared_folder(entries):  # a student who zips a folder means the files in it
        entries = [entry.renamed(*entry.parts[1:]) for entry in entries]
    return entries
