"""Whether an exam was answered under its sender's own id."""

from collections.abc import Collection, Iterator, Mapping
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


def doubts_about_id(
    source: Source, student: str, people: Mapping[str, Person], handed_in: Collection[str]
) -> Iterator[Hold]:
    """Asked afresh each time, so that a later roster settles it."""
    if not source.exam:
        return
    typed = id_on_paper(source, student)

    def has_that_id(who: str) -> bool:
        return typed in map(plain_id, (who, people.get(who, Person()).email))

    if not typed:
        yield Hold(HoldKind.OTHER_ID, "no id is typed in it, so its questions are not known")
    elif not has_that_id(student):
        owner = min(filter(has_that_id, {*people, *handed_in}), default="")
        if not owner:
            whose = "which is no known student's, and may be a slip in typing"
        elif owner in handed_in:
            whose = "which belongs to another student, who has also handed in"
        else:
            whose = "which belongs to another student, who has handed nothing in"
        cause = f"it answers the paper of the id {typed[:100]!r}, {whose}"
        yield Hold(
            HoldKind.OTHER_ID, cause, typed[:100], may_belong_to=owner * (owner not in handed_in)
        )
