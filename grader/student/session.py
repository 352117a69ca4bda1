"""What a student calls in a notebook: check, hint, solution, trace and ready."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from grader.base.errors import UserError
from grader.base.notebooks import course_answer, demonstrations
from grader.checking.cards import card, listing, verdict_card
from grader.checking.cases import PUBLIC_SEED
from grader.checking.exercise import Exercise
from grader.checking.judge import judge
from grader.checking.observe import observe
from grader.checking.scripts import ScriptAnswer
from grader.checking.verdict import CheckFailed, Status, Verdict
from grader.exercises import Task, find_task
from grader.pictures import show
from grader.questions.numbering import number_in
from grader.questions.papers import Paper, verdict_on_example
from grader.student import practising
from grader.student.kernel import being_graded, running_shell, script_source
from grader.student.memory import has_passed_as_defined, has_passed_as_saved, remember_pass
from grader.student.telling import tell
from grader.training.finished import is_trained

_passed: set[str] = set()
_hints_given: Counter[str] = Counter()
_holding_back = False


def as_answer(task: Task, answer: Any) -> Any:
    """A script is given as its source, or found among the cells that have run."""
    if not (isinstance(task, Exercise) and task.script) or callable(answer):
        return answer
    source = script_source(task.id, demonstrations(task.id)) if answer is None else answer
    if not isinstance(source, str):
        raise UserError(f"Run the cell with your script for {task.id} first, then this check.")
    if shell := running_shell():
        return ScriptAnswer(shell.transform_cell(source), shell.user_ns)
    return ScriptAnswer(source, {"torch": sys.modules["torch"]})


def check(exercise_id: str, answer: Any = None, paper: Paper | None = None) -> None:
    """Show a pass, or raise CheckFailed, whose `.mistake` is the mistake's id if it has one."""
    task = paper.exercise(exercise_id) if paper else find_task(exercise_id, Path.cwd())
    answer = as_answer(task, answer)
    record = observe(task, answer, PUBLIC_SEED)
    is_marking = os.environ.get("NBGRADER_EXECUTION") == "autograde"
    if paper and not is_marking:
        verdict = verdict_on_example(paper.exercise(exercise_id), record)
    else:
        verdict = judge(task, record, PUBLIC_SEED, hold_back=_holding_back and not is_marking)
    practising.remember(verdict)
    if isinstance(task, Exercise) and verdict.case is not None:
        verdict = _explained(task, answer, verdict, verdict.case)
    message = verdict_card(verdict)
    (_passed.add if verdict.passed else _passed.discard)(task.id)
    if verdict.status in (Status.PASSED, Status.HELD_BACK):
        remember_pass(task.id)
        tell(message)
        return
    summary = ""
    # nbgrader's reports quote the error alone, so there it carries the whole verdict.
    if running_shell() and not being_graded():
        show(message)
        summary = f"{task.id} has not passed yet."
    raise CheckFailed(message.text, verdict, summary)


def _explained(exercise: Exercise, answer: Any, verdict: Verdict, case: int) -> Verdict:
    # Only a failure pays for these imports.
    from grader.explaining.failure import Failure, explain
    from grader.explaining.view import explained

    failure = Failure(PUBLIC_SEED, case, frozenset(_passed))
    return explained(verdict, explain(exercise, answer, failure))


def trace(function: Callable[..., Any], *inputs: Any, **options: Any) -> None:
    """Show what each line of a function makes of these inputs, and what that depends on."""
    from grader.explaining.trace import trace_card

    tell(trace_card(function, *inputs, **options))


def hint(exercise_id: str) -> None:
    """Show the next hint, under those already given."""
    task = find_task(exercise_id, Path.cwd())
    if not task.hints:
        tell(card(f"{task.id} has no hints.", "The answer is in the lesson above it."))
        return
    given = _hints_given[task.id] = min(_hints_given[task.id] + 1, len(task.hints))
    steps = (f"{number}. {text}" for number, text in enumerate(task.hints[:given], 1))
    more = "Run this cell again for the next one." if given < len(task.hints) else ""
    tell(card(f"Hint {given} of {len(task.hints)} for {task.id}", *steps, more))


def solution(exercise_id: str) -> None:
    """Show the course's own answer, once the student's has passed."""
    task = find_task(exercise_id, Path.cwd())
    if number_in(task.id) is not None:
        tell(card("A practice question has no model answer, since exams use the same questions."))
    elif _holding_back:
        tell(card("Your instructor holds solutions back until you have your feedback."))
    elif task.id not in _passed and not has_passed_as_saved(task.id):
        advice = f'Run its check first. If you are stuck, try `grader.hint("{task.id}")`.'
        tell(card(f"The solution to {task.id} opens once your own answer has passed.", advice))
    elif source := course_answer(task.id):
        tell(card(f"The course's answer to {task.id}", listing("", source)))
    else:
        tell(card(f"{task.id} is your instructor's own, so the course has no solution to it."))


def ready(*exercise_ids: str, trained: str | None = None) -> bool:
    """Whether a long cell should run: these exercises have passed, and no one is grading.

    `trained` names a variable that must hold a model whose training has finished.
    """
    tasks = [find_task(exercise_id, Path.cwd()) for exercise_id in exercise_ids]
    if being_graded():
        return False
    unsolved = [t.id for t in tasks if t.id not in _passed and not has_passed_as_defined(t.id)]
    read_on = "Or read on without it: no exercise and no mark depends on this cell."
    if unsolved:
        names = ", ".join(f"`{name}`" for name in unsolved)
        advice = f"Run each answer's cell, and pass its check. Then run this cell again. {read_on}"
        tell(card(f"Skipped. This cell needs your {names}.", advice))
        return False
    if trained and not is_trained(sys._getframe(1).f_globals.get(trained)):
        advice = f"Run the training cell above to its end, and then this one again. {read_on}"
        tell(card(f"Skipped. This cell needs `{trained}` to be trained.", advice))
        return False
    return True


def hold_back() -> None:
    """For credit: withhold quiz verdicts and solutions in this notebook."""
    global _holding_back
    _holding_back = True
