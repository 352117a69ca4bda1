"""The commands that run notebooks. Each starts its launcher first, to import while we do."""

import sys
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from grader.classroom.running import sandbox
from grader.classroom.running.job import Confinement
from grader.classroom.running.launchers import new_launcher, usable_cores
from grader.classroom.running.runner import JobRunner
from grader.cli.console import say
from grader.errors import UserError

if TYPE_CHECKING:
    from grader.classroom.marking.grading import Summary


def check(notebook: Path) -> int:
    with new_launcher() as launcher:
        from grader.classroom.marking.rehearsal import rehearse

        marked = rehearse(notebook, JobRunner(launcher, Confinement(sandbox=False)))
    for note in marked.notes:
        say(note)
    earned = possible = 0.0
    for mark in marked.marks:
        statuses = {finding["status"] for finding in mark["findings"]}
        if mark["score"] is None or "held back" in statuses:
            remark = "marked with your feedback" if mark["points"] else "optional"
            say(f"     ?  {mark['name']}: {remark}")
        elif mark["points"]:
            earned, possible = earned + mark["score"], possible + mark["points"]
            said = [finding["what"] for finding in mark["findings"]]
            errors = [work["output"].rpartition("\n")[2] for work in mark["work"][-1:]]
            remark = " ".join(said or errors)
            say(f"{mark['score']:g} of {mark['points']:g}  {mark['name']}: {remark}".rstrip(": "))
    say(f"\n{earned:g} of {possible:g} points.")
    return 0 if earned == possible else 1


def grade(lessons: list[str], force: bool, jobs: int | None, no_sandbox: bool) -> int:
    if jobs is not None and jobs < 1:
        raise UserError("--jobs must be at least 1.")
    if not no_sandbox and (obstacle := sandbox.obstacle(Path.cwd(), Path.home())):
        raise UserError(
            f"Students' code cannot be confined here: {obstacle}. To run it with your own "
            "rights, as nbgrader does, add --no-sandbox."
        )
    unmarked = 0
    launcher = new_launcher()
    try:
        from grader.classroom.folder import Course
        from grader.classroom.marking.grading import LessonGrading

        course = Course(Path.cwd())
        if not (chosen := course.choose(lessons)):
            raise UserError(f"There are no submissions in {course.submitted}.")
        with course.locked():
            for lesson in chosen:
                if launcher.used:  # it holds the last lesson's cases
                    launcher.close()
                    launcher = new_launcher()
                runner = JobRunner(launcher, Confinement(sandbox=not no_sandbox))
                summary = LessonGrading(course, lesson, runner).grade(
                    force=force, jobs=jobs or usable_cores()
                )
                _summarise(lesson, summary)
                unmarked += len(summary.problems)
        strays = [] if lessons else course.stray_folders()
    finally:
        launcher.close()
    for folder in strays:
        say(f"NO MARK for {folder}: it is not a lesson's folder inside a student's.")
    if unmarked or strays:
        print(f"Submissions with no mark: {unmarked + len(strays)}.", file=sys.stderr)
    return 1 if unmarked or strays else 0


def _summarise(lesson: str, summary: "Summary") -> None:
    mean = f" Mean {fmean(summary.totals):.1f} of {summary.points:g}." if summary.totals else ""
    counts = f"{summary.graded} graded, {summary.unchanged} unchanged"
    say(f"{lesson}: {counts}, {len(summary.problems)} with no mark.{mean}")
    for note, students in summary.notes.items():
        say(f"  {', '.join(sorted(students))}: {note}")
    if summary.awaiting:
        say(f"  Written answers to mark in formgrader: {', '.join(sorted(summary.awaiting))}.")
    for student, cause in sorted(summary.problems.items()):
        say(f"  NO MARK for {student}: {cause}.")
