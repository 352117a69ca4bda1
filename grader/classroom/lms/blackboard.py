"""Blackboard: ASSIGNMENT_USERNAME_attempt_TIME_FILENAME, and a receipt for each attempt."""

import re
from dataclasses import replace
from datetime import datetime

from grader.base.errors import UserError
from grader.classroom.lms.archive import DownloadedFile
from grader.classroom.lms.uploads import Known, Sender, Upload

SYSTEM = "Blackboard"
_RECEIPT = "blackboard-receipt.txt"


def read_names(entries: list[DownloadedFile], _: Known) -> list[Upload | None]:
    uploads = [_read(entry) for entry in entries]
    users = _users([upload for upload in uploads if upload])
    return [upload and replace(upload, sender=users[upload.sender.number]) for upload in uploads]


def _read(entry: DownloadedFile) -> Upload | None:
    found = re.fullmatch(r"(.+?)_attempt_(\d+(?:-\d+){3,})(?:_(.+)|\.txt)", entry.parts[0])
    if not found:
        return None
    try:
        time = datetime.strptime(found[2], "%Y-%m-%d-%H-%M-%S")
    except ValueError:
        raise UserError(f"{found[2]!r}, in the name {entry.name}, is no date and time.") from None
    # The assignment's title is still joined to the user name.
    file = entry.renamed(found[3] or _RECEIPT, *entry.parts[1:])
    return Upload(Sender(SYSTEM, found[1]), file).at(time)


def _users(uploads: list[Upload]) -> dict[str, Sender]:
    """Both a title and a user name may hold "_". The attempt's receipt says where they part."""
    users: dict[str, Sender] = {}
    for upload in uploads:
        if upload.file.name == _RECEIPT and upload.file.size < 10**6:
            text = upload.file.read().decode("utf-8-sig", "replace")
            found = re.match(r"[^:\n]+: *(.*) \((\S+)\)\s*\n", text)
            if found and upload.sender.number.endswith(f"_{found[2]}"):
                users[upload.sender.number] = Sender(SYSTEM, found[2], found[1])
    joined = {upload.sender.number for upload in uploads}
    titles = {name.removesuffix(sender.number) for name, sender in users.items()}
    shortest = min(joined, key=lambda name: name.count("_"), default="")
    title = titles.pop() if len(titles) == 1 else shortest[: shortest.rfind("_") + 1]
    for name in joined - users.keys():
        users[name] = Sender(SYSTEM, name.removeprefix(title) if name.startswith(title) else "")
    return users
