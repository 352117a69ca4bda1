"""Reads who handed in what, and when, from the names that each LMS gives to files."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePosixPath

from grader.classroom.intake.archive import DownloadedFile
from grader.classroom.intake.submission import is_notebook

CANVAS, MOODLE, BLACKBOARD, BRIGHTSPACE = "Canvas", "Moodle", "Blackboard", "Brightspace"
PLAIN = "a plain folder"


@dataclass(frozen=True)
class Sender:
    """All that a download says of a student."""

    system: str
    number: str  # the system's own: a user id, a user name, or a number for this assignment
    name: str = field(default="", compare=False)


@dataclass(frozen=True)
class Upload:
    sender: Sender
    file: DownloadedFile  # under the name that the student gave it
    order: int = 0  # higher is later; 0 where the download does not say
    time: datetime | None = None
    late: bool = False
    reply_prefix: str = ""  # begins the name of a feedback file that the system can return


def _moodle(entry: DownloadedFile) -> Upload | None:
    first = entry.parts[0]
    if not (found := re.fullmatch(r"(.+?)_(\d+)_assignsubmission_[a-z]+(?:_(.*))?", first)):
        return None
    name, number, flat_name = found.groups()
    prefix = first.removesuffix(flat_name) if flat_name else f"{first}/"
    file = entry.renamed(flat_name, *entry.parts[1:])
    return Upload(Sender(MOODLE, number, name), file, reply_prefix=prefix)


def _blackboard(entry: DownloadedFile) -> Upload | None:
    pattern = r"(.+?)_attempt_(\d{4}(?:-\d\d){5})(?:_(.+)|\.txt)"
    if not (found := re.fullmatch(pattern, entry.parts[0])):
        return None
    time = datetime.strptime(found[2], "%Y-%m-%d-%H-%M-%S")
    file = entry.renamed(found[3] or "blackboard-receipt.txt", *entry.parts[1:])
    # The assignment's title is still joined to the user name.
    return _timed(Upload(Sender(BLACKBOARD, found[1]), file), time)


def _brightspace(entry: DownloadedFile) -> Upload | None:
    when = r"([A-Z][a-z]{2})[a-z]* (\d+), (\d{4}) (\d{1,2}?)[_:]?(\d\d)\s([AP]M)"
    if not (found := re.fullmatch(rf"(\d+)-\d+ - (.+?) - {when}(?: - (.+))?", entry.parts[0])):
        return None
    number, name, *stamp, flat_name = found.groups()
    time = datetime.strptime(" ".join(stamp), "%b %d %Y %I %M %p")
    prefix = entry.parts[0].removesuffix(flat_name) if flat_name else f"{entry.parts[0]}/"
    file = entry.renamed(flat_name, *entry.parts[1:])
    return _timed(Upload(Sender(BRIGHTSPACE, number, name), file, reply_prefix=prefix), time)


def _canvas(entry: DownloadedFile) -> Upload | None:
    anonymous = r"(?P<late>LATE_)?(?P<name>)(?P<user>anon_[A-Za-z0-9]+)"
    named = r"(?:(?P<name>.*?)_)??(?P<late>LATE_)?(?P<user>\d+)"
    for who in (anonymous, named):
        if found := re.fullmatch(rf"{who}_(?P<order>\d+)_(?P<file>.+)", entry.parts[0]):
            return Upload(
                Sender(CANVAS, found["user"], found["name"] or ""),
                entry.renamed(found["file"], *entry.parts[1:]),
                order=int(found["order"]),
                late=bool(found["late"]),
                reply_prefix=entry.parts[0].removesuffix(found["file"]),
            )
    return None


def _timed(upload: Upload, time: datetime) -> Upload:
    return replace(upload, time=time, order=int(f"{time:%Y%m%d%H%M%S}"))


_READERS: tuple[Callable[[DownloadedFile], Upload | None], ...] = (
    _moodle,
    _blackboard,
    _brightspace,
    _canvas,
)


def _from_lms(entry: DownloadedFile) -> Upload | None:
    try:
        upload = next(filter(None, (read(entry) for read in _READERS)), None)
    except ValueError:  # no such date
        return None
    return upload if upload and upload.file.parts else None


def _from_plain(entry: DownloadedFile, lesson: str) -> Upload | None:
    """STUDENT/..., STUDENT.ipynb, STUDENT.zip, or either with the lesson's name added."""
    first, *rest = entry.parts
    if rest:
        if rest[0] in _lessons_beside(rest, lesson):
            return None
        inner = rest[1:] if rest[0] == lesson and rest[1:] else rest
        return None if first == lesson else Upload(Sender(PLAIN, first), entry.renamed(*inner))
    if not (is_notebook(first) or first.lower().endswith(".zip")):
        return None
    who = re.sub(rf"[ _-]*{re.escape(lesson)}[ _-]*", "", PurePosixPath(first).stem)
    if not who or re.search(r"^Untitled|Copy\d+$|\(\d+\)$|^\d$|^\d\d_", who):
        return None
    return Upload(Sender(PLAIN, who), entry)


def _lessons_beside(parts: list[str], lesson: str) -> list[str]:
    """Another course's submitted/ holds a folder for every lesson."""
    return [part for part in parts[:-1] if re.fullmatch(r"\d\d_\w+", part) and part != lesson]


def _unwrapped(entries: list[DownloadedFile], lesson: str) -> list[DownloadedFile]:
    """Without the folders that enclose the whole download."""
    while entries and all(len(e.parts) > 1 and e.parts[0] == entries[0].parts[0] for e in entries):
        inner = [entry.renamed(*entry.parts[1:]) for entry in entries]
        names = {e.parts[0] for e in inner if is_notebook(e.name) or e.name.endswith(".zip")}
        one_students = len(names) < 2 or any(name.startswith(lesson) for name in names)
        if _from_lms(entries[0]) or (one_students and not any(map(_from_lms, inner))):
            break
        entries = inner
    return entries


def _name_blackboard_users(uploads: list[Upload]) -> list[Upload]:
    """Both a title and a user name may hold "_". The attempt's receipt says where they part."""
    users: dict[str, Sender] = {}
    for upload in uploads:
        if upload.file.name == "blackboard-receipt.txt" and upload.file.size < 10**6:
            text = upload.file.read().decode("utf-8-sig", "replace")
            found = re.match(r"[^:\n]+: *(.*) \((\S+)\)\s*\n", text)
            if found and upload.sender.number.endswith(f"_{found[2]}"):
                users[upload.sender.number] = Sender(BLACKBOARD, found[2], found[1])
    joined = {upload.sender.number for upload in uploads}
    titles = {name.removesuffix(sender.number) for name, sender in users.items()}
    shortest = min(joined, key=lambda name: name.count("_"))
    title = titles.pop() if len(titles) == 1 else shortest[: shortest.rfind("_") + 1]
    for name in joined - users.keys():
        users[name] = Sender(BLACKBOARD, name.removeprefix(title) if name.startswith(title) else "")
    return [replace(upload, sender=users[upload.sender.number]) for upload in uploads]


def read_download(
    entries: list[DownloadedFile], lesson: str
) -> tuple[dict[Sender, list[Upload]], list[str]]:
    """Each sender's uploads, and the names of the files that belong to no one."""
    entries = _unwrapped(entries, lesson)
    found = [_from_lms(entry) for entry in entries]
    if not any(found):
        found = [_from_plain(entry, lesson) for entry in entries]
    uploads = [upload for upload in found if upload and upload.sender.system != BLACKBOARD]
    if joined := [upload for upload in found if upload and upload.sender.system == BLACKBOARD]:
        uploads += _name_blackboard_users(joined)
    by_sender = defaultdict(list)
    for upload in uploads:
        by_sender[upload.sender].append(upload)
    strays = [entry.name for entry, upload in zip(entries, found, strict=True) if not upload]
    # Brightspace adds a list of the submissions.
    return by_sender, [name for name in strays if name != "index.html"]
