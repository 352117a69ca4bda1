"""Has nbgrader make a lesson's starters, and tell the gradebook of its cells and points."""

from nbgrader.preprocessors import Execute, IgnorePattern
from traitlets.config import Config

from grader.base.course import PRIVATE_EXERCISES
from grader.base.errors import UserError
from grader.base.notebooks import Notebook, is_answer, name_of, parse_notebook, stamp_of
from grader.classroom.due_notice import with_due_date
from grader.classroom.release.secrets import without_secrets
from grader.classroom.source import Source
from grader.classroom.template import Part, Template
from grader.student.starters import generate


def load_template(source: Source) -> Template:
    course, lesson, config = source.course, source.lesson, source.course.config
    _require_one_notebook(source)
    with course.gradebook() as book:  # opened first, since only this can make a new one
        notebooks_only = Config(config, KeepFilesBack=Config(enabled=False))
        made = generate(notebooks_only, lesson, database=True)
        parts = []
        for name, solution in source.notebooks.items():
            saved = book.find_notebook(name, lesson).source_cells
            whole = {cell.name: (cell.source, cell.checksum) for cell in saved if cell.locked}
            parts.append(_part(name, parse_notebook(made[f"{name}.ipynb"]), solution, whole))
    files = without_secrets(parts, source.files) if source.is_course_lesson else source.files
    out = course.starter(lesson) / PRIVATE_EXERCISES
    harmless = IgnorePattern(config=config)
    template = Template(
        lesson,
        parts,
        files,
        is_course_lesson=source.is_course_lesson,
        unreleased=[name for name in source.unreleased if name in files],
        students_files=source.students_files,
        ignored=list(course.settings.ignore),
        harmless_stderr=harmless.pattern if harmless.enabled else "",
        skip_tag=Execute(config=config).skip_cells_with_tag,
        private_is_out=out.is_file() and out.read_bytes() == files.get(PRIVATE_EXERCISES),
    )
    return with_due_date(course, template)


def _require_one_notebook(source: Source) -> None:
    others = [name for name in source.notebooks if name != source.lesson]
    if (
        others
        and source.lesson in source.notebooks
        and "lesson" in stamp_of(source.notebooks[source.lesson])
    ):
        raise UserError(
            f"{source.course.source(source.lesson)} holds a second notebook, {others[0]}.ipynb. "
            "This lesson is one notebook, so move that one out of the folder."
        )


def _part(
    name: str, starter: Notebook, solution: Notebook, whole: dict[str, tuple[str, str]]
) -> Part:
    hidden = {
        name_of(cell): whole[name_of(cell)]
        for cell in starter["cells"]
        if name_of(cell) in whole and whole[name_of(cell)][0] != cell["source"]
    }
    answers = {name_of(cell): cell["source"] for cell in solution["cells"] if is_answer(cell)}
    return Part(name, starter, hidden, answers)
