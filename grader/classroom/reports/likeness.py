"""Written answers and files that are the same for several students. It draws no conclusion."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from grader.base.errors import UserError
from grader.base.notebooks import is_answer, is_untouched, read_notebook
from grader.classroom.intake.submission import EXCHANGE_FILES
from grader.classroom.records.standing import Standing
from grader.classroom.source import Source

SHORTEST = 60  # characters of a student's own; people may well write less in the same way
_OWN_CODE = (".ipynb", ".py")  # data and pictures are often rightly the same


@dataclass(frozen=True)
class Same:
    title: str  # of the question, or the file's names
    text: str  # empty for a file
    standings: list[Standing]


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


class Likeness:
    def __init__(self, source: Source, standings: list[Standing]) -> None:
        self.source, self.course = source, source.course
        self.senders = [s for s in standings if s.submission and not s.filed_under]
        notebooks = source.notebooks.values()
        given = [c["source"] for book in notebooks for c in book["cells"] if not is_answer(c)]
        for name in source.notebooks:
            with suppress(UserError):
                starter = read_notebook(self.course.starter(source.lesson) / f"{name}.ipynb")
                given += (cell["source"] for cell in starter["cells"])
        given += (
            data.decode(errors="replace") for n, data in source.files.items() if n.endswith(".py")
        )
        self.given = {_plain(line) for text in given for line in text.splitlines()}

    def _own(self, text: str) -> str:
        """What is left without the lesson's lines, capitals and spacing, unless that is short."""
        lines = dict.fromkeys(map(_plain, text.splitlines()))
        own = " ".join(line for line in lines if line and line not in self.given)
        return own if len(own) >= SHORTEST else ""

    def answers(self) -> list[Same]:
        found: dict[tuple[str, str], dict[str, Standing]] = defaultdict(dict)
        as_typed: dict[str, str] = {}
        for standing in self.senders:
            for mark in standing.marking["marks"] if standing.marking else ():
                for work in mark["work"] if mark["is_manual"] else ():
                    is_written = work["name"] == mark["name"] or not work["is_code"]
                    if is_written and (own := self._own(work["source"])):
                        found[mark["title"], own][standing.student] = standing
                        as_typed.setdefault(own, work["source"])
        same = (Same(title, as_typed[own], [*who.values()]) for (title, own), who in found.items())
        return sorted(filter(_crosses_groups, same), key=lambda each: -len(each.standings))

    def files(self) -> Iterator[Same]:
        found: dict[bytes, dict[str, tuple[Standing, str]]] = defaultdict(dict)
        for standing in self.senders:
            for name, digest in standing.files.items():
                if name not in EXCHANGE_FILES and (name.endswith(_OWN_CODE) or ".ipynb" in name):
                    found[digest][standing.student] = standing, name
        for copies in found.values():
            names = ", ".join(sorted({name for _, name in copies.values()})[:3])
            same = Same(names, "", [standing for standing, _ in copies.values()])
            if _crosses_groups(same) and self._holds_work(*next(iter(copies.values()))):
                yield same

    def _holds_work(self, standing: Standing, name: str) -> bool:
        path = self.course.submitted(standing.student, standing.lesson) / name
        if name.endswith(".py"):
            return bool(self._own(path.read_text("utf-8", "replace")))
        try:
            cells = read_notebook(path)["cells"]
        except UserError:
            return False
        return not is_untouched(path) and bool(self._own("\n".join(c["source"] for c in cells)))


def _crosses_groups(same: Same) -> bool:
    return len({(s.group, "") if s.group else ("", s.student) for s in same.standings}) > 1
