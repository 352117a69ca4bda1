"""Finds which of a student's files hold each of the lesson's notebooks."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from grader.base.errors import UserError
from grader.base.notebooks import is_graded, name_of, parse_notebook
from grader.classroom.intake.submission import Submission
from grader.classroom.records.holds import Hold, HoldKind, NoMarkError
from grader.classroom.repair.answers import Answers
from grader.classroom.repair.rebuild import Repaired, likeness, repair
from grader.classroom.template import Part, Template

MOST_RIVALS = 5


@dataclass
class Candidates:
    # By the name of the lesson's notebook: the files that could count, the likeliest first.
    found: dict[str, list[Repaired]]
    damaged: list[str] = field(default_factory=list)  # why each unreadable notebook is so


def candidates(submission: Submission, template: Template, chosen: list[str]) -> Candidates:
    """`chosen` names the files that the instructor has said count."""
    outcome = Candidates({part.name: [] for part in template.parts})
    refusals = []
    for name in submission.notebooks():
        try:
            notebook = parse_notebook(submission.files[name])
        except UserError as error:
            outcome.damaged.append(f"{name}: {error}")
            continue
        part = template.parts[0]
        if len(template.parts) > 1:
            part = max(template.parts, key=lambda p: (likeness(p, notebook), _is_named(p, name)))
        try:
            repaired = repair(part, notebook, name, in_place=not template.is_course_lesson)
            outcome.found[part.name].append(repaired)
        except UserError as error:
            refusals.append(f"{name}: {error}")
    if not any(outcome.found.values()):
        cause = "; ".join([*outcome.damaged, *refusals]) or "there is no notebook in it"
        raise NoMarkError(Hold(HoldKind.UNREADABLE, cause))
    if not all(outcome.found.values()):  # one of these may be the notebook that is missing
        outcome.damaged += refusals
    for part in template.parts:
        found = outcome.found[part.name]
        left = [repaired for repaired in found if repaired.file in chosen] or _fullest(part, found)
        if len(left) > MOST_RIVALS:
            raise NoMarkError(between(left))
        for repaired in left:
            if len(found) > 1 or not _is_named(part, repaired.file):
                repaired.notes.insert(0, note_about(repaired.file))
        outcome.found[part.name] = left
    return outcome


def note_about(file: str) -> str:
    return f"The file that was marked is {file}."


def between(rivals: list[Repaired], earned: Sequence[float] = ()) -> Hold:
    files = [rival.file for rival in rivals]
    cause = f"it holds different notebooks of this lesson ({', '.join(files)})"
    if earned:
        cause += f", whose tests earn {' and '.join(f'{points:g}' for points in earned)}"
    return Hold(HoldKind.WHICH_FILE, cause, choices=files)


def _is_named(part: Part, file: str) -> bool:
    return file == f"{part.name}.ipynb"


def _fullest(part: Part, found: list[Repaired]) -> list[Repaired]:
    """Without any notebook whose every answer is also in another."""
    if len(found) < 2:
        return found
    graded = [name_of(cell) for cell in part.cells if is_graded(cell)]
    kept: list[tuple[Repaired, set[tuple[str, str]]]] = []
    for repaired in sorted(found, key=lambda repaired: not _is_named(part, repaired.file)):
        answers = Answers(part, repaired.cells, {})
        written = {(name, text) for name in graded if (text := answers.to(name).text)}
        if not any(written <= others for _, others in kept):
            kept = [pair for pair in kept if not pair[1] <= written] + [(repaired, written)]
    return [repaired for repaired, _ in kept]
