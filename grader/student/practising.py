"""`grader.practice`, and its memory of how each question went."""

import json
import operator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from grader.base.errors import UserError
from grader.base.files import unused_name, write_whole
from grader.checking.verdict import Status, Verdict
from grader.questions.choosing import Attempt, next_question
from grader.questions.inputs import EXAMPLE
from grader.questions.numbering import number_in, practice_id, question_of
from grader.questions.statement import statement, stub
from grader.student.kernel import being_graded, running_shell
from grader.student.telling import tell
from grader.student.workspace import lessons_for, progress_in

HISTORY = Path(".practice.json")  # beside the notebook, once it has asked for a next question
_FORMAT = 1


@dataclass(frozen=True)
class Practice:
    id: str
    level: int
    lessons: list[str]
    statement: str = field(repr=False)
    example: dict[str, Any] = field(repr=False)  # the inputs, by name


def practice(number: int | None = None, *, skip: bool = False) -> Practice:
    """Show generated question `number` or, with none, the one that suits you next.

    That stays the same until it is solved, unless you `skip` it.
    """
    is_new, why = False, ""
    if number is None:
        number, is_new, why = _offer(skip)
    try:
        number = operator.index(number)
    except TypeError:
        number = -1
    if number < 0:
        raise UserError("A question's number is a whole number, as in grader.practice(17).")
    question, check_id = question_of(number), practice_id(number)
    name, lessons = f"batched_{question.function.name}", sorted(question.needs)
    code = f'{stub(question, name)}\n\n\ngrader.check("{check_id}", {name})'
    needs = f"lesson{'s' * (len(lessons) > 1)} {', '.join(lessons)}"
    shown = statement(
        question, f"Question {number}: level {question.level}, after {needs}", code, why
    )
    tell(shown)
    if is_new and running_shell():
        running_shell().set_next_input(code)
    return Practice(check_id, question.level, lessons, shown.text, question.case(EXAMPLE))


def _offer(skip: bool) -> tuple[int, bool, str]:
    history = _read()
    if history and not history[-1].is_solved and not skip:
        why = "This one is still open. To leave it, run `grader.practice(skip=True)`."
        return history[-1].number, False, why
    number, why = next_question(history, _lessons_worked_on())
    _write([*history, Attempt(number)])
    return number, True, why


def remember(verdict: Verdict) -> None:
    """Only until a question is first solved, so that running the notebook again changes nothing."""
    number = number_in(verdict.exercise)
    if number is None or being_graded() or not HISTORY.exists():
        return
    history = _read()
    attempt = next((a for a in reversed(history) if a.number == number), None)
    if attempt is None:  # they chose it themselves, so the open question stays the last
        is_open = bool(history) and not history[-1].is_solved
        history.insert(len(history) - is_open, attempt := Attempt(number))
    if not attempt.is_solved and verdict.status is not Status.NOT_ATTEMPTED:
        attempt.is_solved = verdict.passed
        attempt.failures += not verdict.passed
        attempt.mistake = verdict.mistake or attempt.mistake
        _write(history)


def _lessons_worked_on() -> set[str]:
    """By number, those of which half is solved. The notebook lies among them, or in one."""
    here = Path.cwd()
    folder = here.parent if here.name in lessons_for(here.parent) else here
    states = (progress_in(name, folder) for name in lessons_for(folder) if (folder / name).is_dir())
    return {state.lesson[:2] for state in states if len(state.solved) >= len(state.unsolved)}


def _read() -> list[Attempt]:
    if not HISTORY.exists():
        return []
    try:
        return [Attempt(**fields) for fields in json.loads(HISTORY.read_bytes())["attempts"]]
    except (ValueError, LookupError, TypeError):
        kept = HISTORY.rename(unused_name(HISTORY.parent, HISTORY))
        print(f"{HISTORY} could not be read, so practice starts afresh. It is now {kept}.")
        return []


def _write(history: list[Attempt]) -> None:
    with suppress(OSError):  # a folder that cannot be written to still gets its question
        write_whole(HISTORY, json.dumps({"format": _FORMAT, "attempts": [*map(vars, history)]}))
