"""The command that brings a student's folder, or a course, up to the installed lessons."""

from pathlib import Path

from grader.base.course import CONFIG, SHIPPED, lessons_in
from grader.base.errors import UserError
from grader.cli.console import say
from grader.cli.student import existing_folder
from grader.student import workspace


def update(folder: Path | None) -> int:
    place = folder or Path()
    if (
        (place / CONFIG).is_file()
        and not (place / "grader").is_dir()
        and place.resolve() != SHIPPED
    ):
        from grader.classroom.folder import Course  # a student needs no nbgrader
        from grader.classroom.release.updating import update_course

        for line in update_course(Course(place)):
            say(line)
        return 0
    folder, status = existing_folder(folder), 0
    present = [name for name in workspace.lessons_for(folder) if name in lessons_in(folder)]
    if not present:
        raise UserError(f"{folder} holds none of the course's lessons.")
    for lesson in present:
        try:
            done = workspace.update_lesson(lesson, folder)
        except UserError as error:
            say(f"{lesson}: {error}")
            status = 1
            continue
        say(f"{lesson}: {'updated' if done else 'up to date'}.")
        if done:
            for line in (
                *done[0].lines(),
                *[f"Your old notebook is now {done[1]}."] * bool(done[1]),
            ):
                say(f"  {line}")
    for lesson in workspace.add_missing_lessons(folder):
        say(f"{lesson}: new.")
    return status
