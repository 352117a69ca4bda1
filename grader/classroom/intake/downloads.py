"""Works out which system a download is from, and so who sent each file in it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from grader.base.errors import UserError
from grader.classroom.lms import blackboard, brightspace, canvas, moodle, plain
from grader.classroom.lms.archive import DownloadedFile, shared_folder
from grader.classroom.lms.uploads import Known, Sender, Upload

# Canvas's names are the least distinctive, so it has the last claim on each.
SYSTEMS: dict[str, Any] = {
    "moodle": moodle,
    "blackboard": blackboard,
    "brightspace": brightspace,
    "canvas": canvas,
}


@dataclass(frozen=True)
class Download:
    uploads: dict[Sender, list[Upload]]
    strays: list[DownloadedFile]  # their names do not say whose they are


def read_download(entries: list[DownloadedFile], known: Known, system: str | None) -> Download:
    entries = _unwrapped(entries, known)
    if system:
        found = {**SYSTEMS, "plain": plain}[system].read_names(entries, known)
    else:
        found = _from_lms(entries, known) or plain.read_names(entries, known)
    uploads, strays = defaultdict(list), []
    for entry, upload in zip(entries, found, strict=True):
        if upload and upload.file.parts:
            uploads[upload.sender].append(upload)
        elif entry.name != "index.html":  # Brightspace adds a list of the submissions
            strays.append(entry)
    return Download(dict(uploads), strays)


def _claims(entries: list[DownloadedFile], known: Known) -> dict[str, list[Upload | None]]:
    claims: dict[str, list[Upload | None]] = {}
    free = entries
    for name, system in SYSTEMS.items():
        read = dict(zip(map(id, free), system.read_names(free, known), strict=True))
        if any(read.values()):
            claims[name] = [read.get(id(entry)) for entry in entries]
            free = [entry for entry in free if not read[id(entry)]]
    return claims


def _from_lms(entries: list[DownloadedFile], known: Known) -> list[Upload | None] | None:
    """None if the names are no LMS's. It refuses a download whose names disagree."""
    if not (claims := _claims(entries, known)):
        return None
    found = next(iter(claims.values()))
    pairs = list(zip(entries, found, strict=True))
    others = {entry.parts[0] for entry, upload in pairs if not upload and entry.may_hold_work}
    senders = {upload.sender for upload in found if upload}
    if not others:
        return found
    # Work that was added by hand leaves no doubt about names that are exactly an LMS's own.
    notebooks = [upload.file.name for upload in found if upload and upload.file.may_hold_work]
    is_canvas = "canvas" in claims
    is_certain = not is_canvas or 2 * sum(map(known.is_lessons, notebooks)) > len(notebooks)
    if len(claims) == 1 and len(senders) >= len(others) and is_certain:
        return found
    if list(claims) == ["canvas"] and len(senders) <= len(others) and not is_certain:
        return None
    fitting = next(entry.parts[0] for entry, upload in pairs if upload)
    raise UserError(
        f"It is not clear where this download is from. {fitting} is named as "
        f"{next(iter(senders)).system} names files, and {min(others)} is not. "
        f"Say which it is, with --from {next(iter(claims))} or --from plain."
    )


def _unwrapped(entries: list[DownloadedFile], known: Known) -> list[DownloadedFile]:
    """Without the folders that enclose the whole download."""
    while shared_folder(entries):
        inner = [entry.renamed(*entry.parts[1:]) for entry in entries]
        names = {entry.parts[0] for entry in inner if entry.may_hold_work}
        is_one_students = len(names) < 2 or any(map(known.is_lessons, names))
        if _claims(entries[:1], known) or (is_one_students and not _claims(inner, known)):
            break
        entries = inner
    return entries
