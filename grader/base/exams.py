"""What an exam's notebook says: how its papers are drawn, and whose paper this one is."""

import ast
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from grader.base.cell_code import statements
from grader.base.errors import UserError
from grader.base.notebooks import Cell

ID_NAME = "student_id"
_CALL = "grader.exam("


@dataclass(frozen=True)
class Exam:
    name: str
    key: str  # so that no paper can be worked out before the exam is handed out
    levels: tuple[int, ...]  # one for each question
    lessons: tuple[str, ...]  # by number

    @property
    def checks(self) -> list[str]:
        return [f"{self.name}_{number}" for number in range(1, len(self.levels) + 1)]

    @property
    def code(self) -> str:
        settings = "".join(f"    {name}={value!r},\n" for name, value in vars(self).items())
        return f"paper = {_CALL}\n    {ID_NAME},\n{settings})"


def exam_in(cells: Iterable[Cell]) -> Exam | None:
    """Read from the cell that students run, so that marking cannot draw other papers than they."""
    for call in _assigned("paper", (cell for cell in cells if _CALL in cell["source"])):
        settings = call.keywords if isinstance(call, ast.Call) else []
        try:
            return Exam(**{str(k.arg): ast.literal_eval(k.value) for k in settings})
        except (TypeError, ValueError):
            raise UserError(
                "The exam's `paper = grader.exam(...)` line has been changed. Put it back."
            ) from None
    return None


def typed_id(cells: Iterable[Cell]) -> str:
    """The last id that is written out in the notebook, or "" if there is none."""
    found = ""
    for value in _assigned(ID_NAME, cells):
        with suppress(ValueError):
            found = plain_id(ast.literal_eval(value)) or found
    return found


def plain_id(typed: object) -> str:
    """Capitals, spaces and a keyboard's full-width digits do not make another student."""
    text = str(typed) if isinstance(typed, str | int) else ""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def _assigned(name: str, cells: Iterable[Cell]) -> Iterator[ast.expr]:
    code = (cell["source"] for cell in cells if cell["cell_type"] == "code")
    for found in (s for source in code if name in source for s in statements(source)):
        with suppress(SyntaxError, ValueError):
            match ast.parse(found.text).body:
                case [ast.Assign(targets=[ast.Name(id=target)], value=value)] if target == name:
                    yield value
