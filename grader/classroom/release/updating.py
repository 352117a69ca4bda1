"""Brings a course's sources up to the installed lessons, and keeps the instructor's changes."""

from collections.abc import Iterator

from grader.base.course import SOLUTIONS, lessons_in, notebook_in
from grader.base.files import unused_name, write_whole
from grader.base.notebooks import HOLD_BACK, notebook_text, read_notebook
from grader.classroom.folder import Course
from grader.classroom.release.publish import set_hold_back
from grader.student.updating import is_behind, updated
from grader.student.workspace import require_closed


def update_course(course: Course) -> Iterator[str]:
    """Yields what was done. Students see nothing of it until the next `release`."""
    paths = {name: course.source(name) / f"{name}.ipynb" for name in lessons_in(SOLUTIONS)}
    with course.locked():
        for lesson, path in ((name, path) for name, path in paths.items() if path.is_file()):
            notebook, newest = read_notebook(path), read_notebook(notebook_in(SOLUTIONS, lesson))
            if not is_behind(notebook, newest):
                yield f"{lesson}: up to date."
                continue
            require_closed(path)
            holds_back = any(HOLD_BACK in cell["source"] for cell in notebook["cells"])
            set_hold_back(notebook, wanted=False)
            update = updated(notebook, newest, lesson)
            set_hold_back(update.notebook, holds_back)
            kept = unused_name(course.kept / path.parent.parent.name, path)
            write_whole(kept, path.read_bytes())
            write_whole(path, notebook_text(update.notebook))
            yield f"{lesson}: updated. Run `mindthepad release` to give it to students."
            yield from (f"  {line}" for line in update.lines())
            yield f"  The old notebook is now {course.shown(kept)}."
            if any(course.root.glob(f"{course.settings.autograded_directory}/*/{lesson}")):
                yield "  Its marks wait until you run `mindthepad grade` again."
    if absent := [lesson for lesson, path in paths.items() if not path.is_file()]:
        yield f"Not in this course: {', '.join(absent)}. `mindthepad init . --lessons N` adds one."
