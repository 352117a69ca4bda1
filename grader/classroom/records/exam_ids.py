"""Whether an exam was answered under its sender's own id."""

from collections.abc import Iterator
from contextlib import suppress

from grader.base.errors import UserError
from grader.base.exams import plain_id, typed_id
from grader.base.notebooks import read_notebook
from grader.classroom.lms.people import Person
from grader.classroom.records.holds import Hold, HoldKind
from grader.classroom.source import Source


def id_on_paper(source: Source, student: str) -> str:
    """In the notebook as it was marked."""
    folder, cells = source.course.autograded(student, source.lesson), []
    for name in source.notebooks:
        with suppress(UserError):
            cells += read_notebook(folder / f"{name}.ipynb")["cells"]
    return typed_id(cells)


def doubts_about_id(source: Source, sender: Person) -> Iterator[Hold]:
    """Asked afresh each time, so that a later roster settles it."""
    if not source.exam:
        return
    typed = id_on_paper(source, sender.student)
    if not typed:
        yield Hold(HoldKind.OTHER_ID, "no id is typed in it, so its questions are not known")
    elif typed not in map(plain_id, (sender.student, sender.email)):
        cause = f"it answers the paper of the id {typed[:100]!r}, which is not known to be theirs"
        yield Hold(HoldKind.OTHER_ID, cause, typed[:100])
