"""Canvas: NAME_[LATE_]USER_ATTACHMENT_FILENAME, and the gradebook."""

import re
from collections import defaultdict

from grader.base.errors import UserError
from grader.classroom.lms.archive import DownloadedFile
from grader.classroom.lms.people import Person, named
from grader.classroom.lms.tables import Table, cell
from grader.classroom.lms.uploads import Known, Sender, Upload

SYSTEM = "Canvas"
ANONYMOUS = "anon_"
_AFTER_NAME = re.compile(
    rf"(?P<late>(?i:LATE_))?(?P<user>[1-9]\d*|{ANONYMOUS}[A-Za-z0-9]+)_(?P<order>[1-9]\d*)_(?P<file>.+)"
)


def read_names(entries: list[DownloadedFile], known: Known) -> list[Upload | None]:
    """A group's name may end in a number, so a name can have more than one reading."""
    readings = [_readings(entry, known) for entry in entries]
    # In group_1_101_9001_…, group_2_104_9002_…, the first reading gives everyone one name.
    users = defaultdict(set)
    for first, *_ in filter(None, readings):
        users[first.sender.name].add(first.sender.number)

    def likeliest(options: list[Upload]) -> Upload:
        is_numbered = len(users[options[0].sender.name]) > 1
        return max(
            options,
            key=lambda upload: (
                known.is_lessons(upload.file.name),
                upload.sender.number in known.numbers
                and options[0].sender.number not in known.numbers,
                is_numbered and upload in options[1:2],
            ),
        )

    uploads = [likeliest(options) if options else None for options in readings]
    return uploads if _agree([u for u in uploads if u], known) else [None] * len(entries)


def _readings(entry: DownloadedFile, known: Known) -> list[Upload]:
    whole, found = entry.parts[0], []
    for start in (0, *(gap.end() for gap in re.finditer("_", whole))):
        name, rest = whole[: max(0, start - 1)], _AFTER_NAME.fullmatch(whole, start)
        if not rest or re.search(r"[^\w]|(^|_)(?i:LATE)$", name):
            continue
        # In ada_2027_10_attention.ipynb, 10 is the lesson's number.
        if not known.is_lessons(f"{rest['order']}_{rest['file']}"):
            upload = Upload(
                Sender(SYSTEM, rest["user"], name),
                entry.renamed(rest["file"], *entry.parts[1:]),
                order=int(rest["order"]),
                late=bool(rest["late"]),
                reply_prefix=whole.removesuffix(rest["file"]),
            )
            found.append(upload)
    return found


def _agree(uploads: list[Upload], known: Known) -> bool:
    """In a real download, a user has one name and an attachment has one owner."""
    names, owners = defaultdict(set), defaultdict(set)
    for upload in uploads:
        names[upload.sender.number].add(upload.sender.name)
        if not known.is_lessons(upload.file.name):
            owners[upload.order].add(upload.sender.number)
    return all(len(values) == 1 for values in (*names.values(), *owners.values()))


def _id_column(table: Table) -> int | None:
    names = [table.column(name) for name in ("Student", "LastName", "FirstName")]
    column = {(0, None, None): 1, (None, 0, 1): 2}.get((names[0], names[1], names[2]))
    return column if table.column("ID") == column else None


def is_gradebook(table: Table) -> bool:
    return _id_column(table) is not None and table.column("Section") is not None


def people(table: Table) -> list[tuple[list[str], Person]]:
    number, login = _id_column(table), table.column("SIS Login ID")

    def person(row: list[str]) -> Person:
        name = cell(row, 0) if number == 1 else ""
        listed = Person(cell(row, login), name, lms_id=cell(row, number), system=SYSTEM)
        return named(listed) if number == 1 else named(listed, cell(row, 1), cell(row, 0))

    return [(row, person(row)) for row in table.body if cell(row, number)]


def maximum(table: Table, column: int) -> str:
    rows = (row for row in table.body if "Points Possible" in (cell(row, 0), cell(row, 1)))
    return cell(next(rows, []), column)


def column_for(
    table: Table, lesson: str, others: list[str], *, is_only_lesson: bool
) -> tuple[int, bool]:
    """The likeliest column, and whether its title is the lesson's very name."""

    def words(text: str) -> set[str]:
        return {word.lstrip("0") for word in re.findall(r"[^\W_]+", text.casefold())}

    found = (re.fullmatch(r"(.*) \(\d+\)", heading) for heading in table.headings)
    titles = {column: title[1] for column, title in enumerate(found) if title}
    if not titles:
        raise UserError("That gradebook has no assignment. Make it in Canvas, and export again.")
    whole = words(lesson)
    number = {word for word in whole if word.isdigit()}
    same = [column for column, title in titles.items() if words(title) == whole]
    named = [column for column, title in titles.items() if whole <= words(title)]
    topical = [column for column, title in titles.items() if whole - number <= words(title)]
    numbered = [column for column, title in titles.items() if number & words(title)]
    topics = ({word for word in words(other) if word.isalpha()} for other in others)
    is_anothers = any(topic and topic <= words(t) for topic in topics for t in titles.values())
    lone = list(titles) if is_only_lesson and not is_anothers else []
    fitting = same or named or ([*topical, *numbered] if topical else lone)
    if len(fitting) == 1:
        return fitting[0], bool(same)
    raise UserError(
        f"It is not clear which column is for {lesson}. Name the lesson, and give --column with "
        f"one of: {', '.join(map(repr, titles.values()))}."
    )
