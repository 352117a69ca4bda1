"""The commands that run notebooks. Each starts its launcher first, to import while we do."""

import sys
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from grader.base.course import find_lesson, notebook_in
from grader.base.errors import UserError, unknown
from grader.checking.verdict import Status
from grader.classroom.running import sandbox
from grader.classroom.running.job import Confinement
from grader.classroom.running.launchers import new_launcher, usable_cores
from grader.classroom.running.runner import JobRunner
from grader.cli.console import say
from grader.student.workspace import folder_meant, lessons_for

if TYPE_CHECKING:
    from grader.classroom.marking.grading import LessonGrading
    from grader.classroom.marking.marker import Marked


def check(notebook: Path) -> int:
    if not notebook.is_file() and notebook.suffix != ".ipynb":
        folder = notebook.parent if notebook.is_dir() else folder_meant(None)
        notebook = notebook_in(folder, find_lesson(str(notebook), lessons_for(folder)))
    with new_launcher() as launcher:
        launcher.start_afresh(has_checks=True)
        from grader.classroom.marking.rehearsal import rehearse
        from grader.classroom.reports.accounts import account_of

        rehearsal = rehearse(notebook, JobRunner(launcher, Confinement(not sandbox.obstacle())))
    marked = rehearsal.alone
    for note in marked.notes:
        say(note)
    questions, right = rehearsal.exam.checks if rehearsal.exam else [], 0
    for mark in marked.marks:
        explained = account_of(mark)
        remark = " ".join([*(found["what"] for found in explained.findings), explained.why])
        if mark["name"] in questions:  # the verdict is held back only if the example is right
            right += (is_right := explained.result == Status.HELD_BACK)
            sign = "right" if is_right else "not right"
            say(f"{sign:>9}  Question {questions.index(mark['name']) + 1}: {remark}".rstrip(": "))
        elif mark["score"] is None or explained.result == Status.HELD_BACK:
            remark = "marked with your feedback" if mark["points"] else "optional"
            say(f"     ?  {mark['title']}: {remark}")
        elif mark["points"]:
            say(f"{mark['score']:g} of {mark['points']:g}  {mark['title']}: {remark}".rstrip(": "))
    earned, possible = _points(marked)
    for hold in marked.holds:
        say(f"Put this right, or your mark will wait for your instructor: {hold.cause}.")
    for name in rehearsal.edited:
        say(f"You have changed {name}. Grading uses your instructor's copy, so it may differ.")
    if rehearsal.with_own_files and (more := _points(rehearsal.with_own_files)[0]) > earned:
        say(
            f"The notebook needs files beside it ({', '.join(rehearsal.own_files[:5])}). Handed in "
            f"with them it would earn {more:g}. Or copy what it needs into the notebook."
        )
    if questions:
        say(f"\n{right} of {len(questions)} examples are right. Marking tries other batches too.")
        return 0 if right == len(questions) and earned == possible else 1
    say(f"\n{earned:g} of {possible:g} points.")
    return 0 if earned == possible else 1


def _points(marked: "Marked") -> tuple[float, float]:
    """Earned and possible, of those that a student can be told now."""
    told = [
        (mark["score"], mark["points"])
        for mark in marked.marks
        if mark["score"] is not None
        and all(f["status"] != Status.HELD_BACK for f in mark["findings"])
    ]
    return sum(score for score, _ in told), sum(points for _, points in told)


def grade(
    lessons: list[str], student: list[str] | None, force: bool, jobs: int | None, no_sandbox: bool
) -> int:
    if jobs is not None and jobs < 1:
        raise UserError("--jobs must be at least 1.")
    with new_launcher() as launcher:
        launcher.start_afresh(has_checks=_a_lesson_is_waiting())
        if not no_sandbox and (obstacle := sandbox.obstacle(Path.cwd(), Path.home())):
            raise UserError(
                f"Students' code cannot be confined here: {obstacle}. To run it with your own "
                "rights, as nbgrader does, add --no-sandbox."
            )
        from grader.classroom.folder import Course
        from grader.classroom.marking.grading import LessonGrading
        from grader.classroom.marking.settings import confinement_for, limits_for
        from grader.classroom.source import Source

        course = Course(Path.cwd())
        chosen = {lesson: course.students(lesson) for lesson in course.choose(lessons)}
        strays = [] if lessons or student else course.stray_folders()
        if not (chosen or strays):
            raise course.no_submissions()
        everyone = {name for names in chosen.values() for name in names}
        for name in set(student or ()) - everyone:
            raise unknown("submission from", name, everyone)
        confinement = confinement_for(course, sandbox=not no_sandbox)
        runner = JobRunner(launcher, confinement, limits_for(course))
        unmarked, refused = len(strays), 0
        with course.locked(), course.gradebook() as book:
            for lesson, names in chosen.items():
                names = [name for name in names if not student or name in student]
                try:
                    grading = LessonGrading(Source.read(course, lesson), book, runner)
                    grading.grade(names, force=force, jobs=jobs or usable_cores())
                except UserError as error:  # the other lessons are still graded
                    say(f"NO MARKS for {lesson}: {error}")
                    unmarked, refused = unmarked + len(names), refused + 1
                else:
                    unmarked += _summarise(grading)
    for folder in strays:
        say(f"NO MARK for {folder}: it is not a lesson's folder inside a student's.")
    if unmarked:
        advice = "" if refused or strays else " `mindthepad status` says how to settle each."
        print(f"Submissions with no mark: {unmarked}.{advice}", file=sys.stderr)
    return 2 if refused and refused == len(chosen) else 1 if unmarked else 0


def _a_lesson_is_waiting() -> bool:
    """A glance, before the config is read. It decides only whether torch is loaded early."""
    folders = Path("submitted").glob("*/[0-9][0-9]_*")
    return not all(
        Path(".mindthepad/results", p.name, f"{p.parent.name}.json").exists() for p in folders
    )


def _summarise(grading: "LessonGrading") -> int:
    """Returns how many are held for something other than a written answer."""
    from grader.classroom.records.holds import HoldKind

    standings = sorted([*grading.graded, *grading.unchanged], key=lambda s: s.student)
    held = [s for s in standings if any(hold.kind is not HoldKind.UNMARKED for hold in s.holds)]
    graded, unchanged = (
        sum(standing.entered is not None for standing in listed)
        for listed in (grading.graded, grading.unchanged)
    )
    totals = [standing.total for standing in standings if standing.total is not None]
    mean = f" Mean {fmean(totals):.1f} of {standings[0].points:g}." if totals else ""
    say(
        f"{grading.lesson}: {graded} graded, {unchanged} unchanged, {len(held)} with no mark.{mean}"
    )
    notes: dict[str, list[str]] = {}
    for standing in grading.graded:
        for note in standing.marking["notes"] if standing.marking else ():
            notes.setdefault(note, []).append(standing.student)
    for note, students in notes.items():
        say(f"  {', '.join(sorted(students))}: {note}")
    waiting = (s for s in standings if any(hold.kind is HoldKind.UNMARKED for hold in s.holds))
    if names := ", ".join(standing.student for standing in waiting):
        say(f"  Written answers to mark in formgrader: {names}.")
    for standing in held:
        heading = "HELD:" if standing.entered else "NO MARK for"
        say(f"  {heading} {standing.student}: {standing.why}.")
    return len(held)
