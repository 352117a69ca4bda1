"""Who is held and why, each with the command that settles it."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from grader.classroom.records.holds import Hold, HoldKind, causes_of
from grader.classroom.records.register import Register
from grader.classroom.records.results import key_of
from grader.classroom.records.standing import Standing, State

_NEEDS_A_FILE = (HoldKind.UNREADABLE, HoldKind.NOT_FILED, HoldKind.NEVER_ENDS)
_FORMGRADER_TOO = "or mark it in formgrader"


def _command(name: str, *arguments: str, options: Sequence[str] = ()) -> str:
    guard = ["--"] if any(argument.startswith("-") for argument in arguments) else []
    return shlex.join(["mindthepad", name, *options, *guard, *arguments])


def remedies(standing: Standing, hold: Hold) -> list[tuple[str, str]]:
    """Each way to settle it: a command, and what that does."""
    whose = standing.lesson, standing.filed_under or standing.student
    found = [(_command("choose", *whose, choice), "that one counts") for choice in hold.choices]
    if hold.kind in _NEEDS_A_FILE and not hold.choices:
        found.append((f"{_command('choose', *whose)} FILE", "once you have the right file"))
    if standing.can_accept(hold):
        outcome = "the mark is 0" if standing.submission else "they handed nothing in"
        if hold.kind is HoldKind.BAD_TIME:
            outcome = "it is marked as on time"
        elif any(other.kind is HoldKind.UNMARKED for other in standing.holds):
            outcome = "the points that there are so far stand"
        elif standing.entered:
            outcome = f"{standing.entered.total:g} of {standing.points:g} stands"
        found.append((_command("accept", *whose), outcome))
    if hold.kind in (HoldKind.UNMARKED, HoldKind.ANSWER_CHANGED, HoldKind.POINTS_CHANGED):
        marks = standing.marking["marks"] if standing.marking else []
        names = [mark["name"] for mark in marks]
        name = next((m["name"] for m in marks if key_of(m) == hold.subject), "")
        question = name if names.count(name) == 1 else hold.subject
        found.append((f"{_command('mark', *whose, question)} POINTS", _FORMGRADER_TOO))
    if hold.kind is HoldKind.OTHER_ID and hold.subject:
        zero = _command(
            "override", standing.lesson, standing.student, "0", options=["--reason=REASON"]
        )
        found.append((zero, "it earns nothing, and they see your reason"))
    if other := hold.may_belong_to:
        found.append((_command("identify", *whose, other), f"it is {other}'s work"))
    if hold.kind is HoldKind.OLD_OVERRIDE and (given := standing.override):
        options = [f"--reason={given['reason']}"]
        again = _command("override", standing.lesson, hold.subject, options=options)
        fits = given["out_of"] == standing.points
        found.append(
            (f"{again} {given['points']:g}", "it stands")
            if fits
            else (f"{again} POINTS", "sets it anew")
        )
        undo = _command("override", standing.lesson, hold.subject, options=["--undo"])
        found.append((undo, "their work's own mark counts"))
    if hold.kind is HoldKind.FAILED:
        found.append((_command("grade", standing.lesson), "tries again, once that is put right"))
    return found


def held_lines(standing: Standing) -> Iterator[str]:
    """Holds that one command settles together are listed together."""
    causes: dict[tuple[tuple[str, str], ...], list[Hold]] = {}
    for hold in standing.holds:
        causes.setdefault(tuple(remedies(standing, hold)), []).append(hold)
    for ways, listed in causes.items():
        yield f"  {standing.student}: {causes_of(listed)}."
        yield from (f"      {command}  # {effect}" for command, effect in ways)


def outcome_lines(standing: Standing) -> Iterator[str]:
    """Where a student stands after a decision."""
    student, arranged = standing.student, "; ".join(standing.arrangements())
    if standing.state is State.MARKED:
        penalty = standing.entered.penalty if standing.entered and not standing.override else 0
        after = f", after a late penalty of {penalty:g}" if penalty else ""
        after += arranged and f", {arranged}"
        yield f"{student} has {standing.total:g} of {standing.points:g}{after}."
    elif standing.state is State.HELD:
        yield "Done, and still held:"
        yield from held_lines(standing)
    else:
        advice = " Now run `mindthepad grade`." * (standing.state is State.NOT_GRADED)
        why = arranged if standing.state is State.EXCUSED else standing.why
        yield f"Done. {student}: {why}.{advice}"


def some_of(students: list[str]) -> str:
    more = f" and {len(students) - 5} more" if len(students) > 6 else ""
    return ", ".join(students[:5] if more else students) + more


def unplaced_lines(register: Register, lesson: str) -> Iterator[str]:
    for label, work in register.unplaced.get(lesson, {}).items():
        command = _command("identify", lesson, label)
        yield f"  {work['cause']}."
        yield f"      {command} STUDENT  # or --nobody, in place of STUDENT"


def status_lines(
    lesson: str, due: str, standings: list[Standing], register: Register
) -> Iterator[str]:
    counts = Counter(standing.state for standing in standings)
    unplaced = len(register.unplaced.get(lesson, {}))
    parts = [f"{counts[s]} {s}" for s in State if counts[s] or s is not State.EXCUSED]
    parts += [f"{unplaced} not placed"] * bool(unplaced)
    yield f"{lesson}: {', '.join(parts)}."
    yield from [f"  Due {due}."] * bool(due)
    settled = set()  # a group's hold is listed once
    for standing in sorted(standings, key=lambda standing: bool(standing.filed_under)):
        if (
            work := (standing.filed_under or standing.student, *(h.key for h in standing.holds))
        ) not in settled:
            settled.add(work)
            yield from held_lines(standing)
    yield from unplaced_lines(register, lesson)
    waiting: dict[str, list[str]] = {}
    for standing in (s for s in standings if s.state is State.NOT_GRADED):
        waiting.setdefault(standing.why, []).append(standing.student)
    for why, who in waiting.items():
        yield f"  {some_of(who)}: {why}."
    if waiting:
        yield f"      {_command('grade', lesson)}"
    for standing in standings:
        yield from (f"  {standing.student}: {said}." for said in standing.arrangements())
