"""The commands that start a course, release its lessons and take in the work."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from grader.base.course import SOLUTIONS, choose_lessons, lessons_in
from grader.base.errors import UserError
from grader.base.files import zipped
from grader.classroom.folder import Course, seed_for
from grader.classroom.intake import collect as collecting
from grader.classroom.intake.roster import read_roster
from grader.classroom.lms.gradescope.bundle import autograder_files
from grader.classroom.marking.marker import Marker
from grader.classroom.marking.settings import confinement_for, limits_for, require_markable
from grader.classroom.records.register import Register
from grader.classroom.release import publish as releasing
from grader.classroom.release.example import write_example
from grader.classroom.release.generate import load_template
from grader.classroom.release.proof import prove
from grader.classroom.running import sandbox
from grader.classroom.running.launchers import new_launcher
from grader.classroom.running.runner import JobRunner
from grader.classroom.source import Source, notebook_names
from grader.classroom.template import Template
from grader.cli.console import say
from grader.cli.outputs import write


def init(folder: Path, lessons: str | None, example: bool) -> None:
    for line in releasing.start_course(folder, choose_lessons(lessons, lessons_in(SOLUTIONS))):
        say(line)
    if example:
        write_example(folder / "example")
        say(f"A made-up class's work on 02_padding is in {folder / 'example'}.")
    say(f"{folder} is ready. Run the instructor's commands from inside it.")


def _proved(course: Course, lessons: list[str]) -> Iterator[tuple[Template, list[str]]]:
    """Each lesson as students will have it, and what the instructor should know of it."""
    confinement = confinement_for(course, sandbox=not sandbox.obstacle())
    with new_launcher() as launcher:
        for lesson in lessons:
            source = Source.read(course, lesson)
            require_markable(source)
            launcher.start_afresh(has_checks=source.is_course_lesson)
            template = releasing.as_released(source, load_template(source))
            remarks = [f"left out: {line}" for line in releasing.left_out(source, template)]
            runner = JobRunner(launcher, confinement, limits_for(course))
            remarks += prove(Marker(template, runner, partial(seed_for, course.secret())))
            yield template, remarks


def release(
    lessons: str | None,
    output: Path,
    points: list[str],
    written: float | None,
    hold_back: bool | None,
    ship: list[str],
) -> None:
    course = Course(Path.cwd())
    named = {course.find(part) for part in _single_names(lessons)}
    chosen = choose_lessons(lessons, course.lessons)
    if lessons is None:  # other homework goes out by nbgrader, unless it is asked for
        chosen = [name for name in chosen if name in notebook_names(course, name)] or chosen
    for exam in [name for name in chosen if name not in named and Source.read(course, name).exam]:
        say(f"{exam} is an exam, so it is left out. Release it with --lessons {exam}")
        chosen.remove(exam)
    if not chosen:
        raise UserError("There is nothing to release.")
    course.require_free_to_write(output)
    choices = releasing.Choices(releasing.read_points(points), written, hold_back, ship)
    files: dict[str, bytes] = {}
    with course.locked():
        with releasing.adjusted(course, chosen, choices):
            proved = list(_proved(course, chosen))
        for template, remarks in proved:
            shipped = releasing.released_files(template)
            files |= {f"{template.lesson}/{name}": content for name, content in shipped.items()}
            proof = "" if template.exam else " The model answers pass every test."
            say(f"{template.lesson}: {template.points:g} points.{proof}")
            say(f"  ships: {', '.join(sorted(shipped))}")
            for remark in (*remarks, *releasing.publish(course, template)):
                say(f"  {remark}")
        write(course, "release", output, zipped(files))
    say(f"Give {output} to your students.")


def _single_names(selection: str | None) -> list[str]:
    parts = (part.strip() for part in selection.split(",")) if selection else ()
    return [part for part in parts if not re.fullmatch(r"\d+\s*-\s*\d+", part)]


def collect(lesson: str, download: Path, roster: Path | None, system: str | None) -> int:
    course = Course(Path.cwd())
    lesson = course.find(lesson)
    people = read_roster(roster) if roster else None
    found = collecting.collect(course, lesson, download, people, system)
    source = f" from {' and '.join(sorted(found.systems))}" if found.systems else ""
    counts = f"{found.new} filed, {found.unchanged} unchanged, {len(found.unplaced)} not placed"
    say(f"{lesson}{source}: {counts}.")
    for note in found.notes:
        say(f"  {note}")
    for problem in found.unplaced:
        say(f"  NOT PLACED: {problem}.")
    register = Register.load(course.records)
    if found.unplaced and (register.unplaced.get(lesson) or register.queries.get(lesson)):
        say("`mindthepad status` gives the command that settles each.")
    return 1 if found.unplaced else 0


def gradescope(lesson: str, output: Path | None) -> None:
    course = Course(Path.cwd())
    lesson = course.find(lesson)
    output = output or Path(f"{lesson}-autograder.zip")
    course.require_free_to_write(output)
    with course.locked():
        source = Source.read(course, lesson)
        if source.exam:
            raise UserError(
                f"{lesson} is an exam. Gradescope could not hold work that is under another "
                "student's id, so download it and use `collect` and `grade`."
            )
        if source.is_course_lesson:
            list(_proved(course, [lesson]))
        else:
            require_markable(source)
        template = load_template(source)
        files = autograder_files(template, limits_for(course), course.secret())
        write(course, "gradescope", output, zipped(files))
    points = template.points - template.manual_points
    say(f"Upload {output} as the autograder, worth {points:g} points. Keep it from students.")
