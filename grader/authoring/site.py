"""The course as a static website: the starters, with the outputs of their worked examples."""

import io
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from html import escape
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

from grader.authoring.source import DRAWING, Role
from grader.base.course import SHIPPED, SOLUTIONS, STARTERS, lessons_in, notebook_in
from grader.base.errors import UserError
from grader.base.files import write_whole
from grader.base.notebooks import Cell, grading, is_answer, joined, read_notebook, tags
from grader.data.names import DINOSAURS
from grader.student.workspace import fresh_starter, heading_of, starter_of

_OURS = ".buildinfo"  # Sphinx leaves it in what it has built
_SETTINGS = {
    "project": "Mind the Pad",
    "html_title": "Mind the Pad",
    "extensions": ["myst_parser", "sphinx.ext.githubpages"],
    "html_theme": "furo",
    "html_copy_source": False,
    "html_show_copyright": False,
    "html_use_index": False,
    "html_static_path": [str(Path(__file__).with_name("static"))],
    "html_css_files": ["lessons.css"],
    "myst_heading_anchors": 4,
    "smartquotes": False,
    "suppress_warnings": ["myst.header"],
}


def build_site(output: Path) -> None:
    if (
        output.exists()
        and not (output / _OURS).exists()
        and (output.is_file() or any(output.iterdir()))
    ):
        raise UserError(f"{output} holds other files. Choose a new folder with --output.")
    with tempfile.TemporaryDirectory() as scratch:
        source, built, problems = Path(scratch, "source"), Path(scratch, "built"), io.StringIO()
        for name, content in _sources():
            write_whole(source / name, content)
        with docutils_namespace(), warnings.catch_warnings(action="ignore"):
            cache = Path(scratch, "cache")
            Sphinx(source, None, built, cache, "html", dict(_SETTINGS), None, problems).build()
        if problems.getvalue():
            raise UserError(f"The site has faults:\n{problems.getvalue()}")
        shutil.copytree(built, output, dirs_exist_ok=True)


def _sources() -> Iterator[tuple[str, str | bytes]]:
    lessons, manual = lessons_in(STARTERS), sorted((SHIPPED / "docs").glob("*.md"))
    for lesson in lessons:
        yield f"lessons/{lesson}.md", _lesson_page(lesson)
        yield f"lessons/{lesson}.ipynb", fresh_starter(lesson, SHIPPED)
    for path in (SHIPPED / "docs").iterdir():
        yield f"docs/{path.name}", _relinked(path) if path in manual else path.read_bytes()
    yield "credits.md", DINOSAURS.with_name("CREDITS.md").read_bytes()
    yield "licence.md", f"# Licence\n\n{(SHIPPED / 'LICENSE').read_text('utf-8')}"
    readme = _relinked(SHIPPED / "README.md")
    readme = readme.replace("](LICENSE)", "](licence.md)").replace("grader/data/CREDITS", "credits")
    order = [path.stem for path in sorted(manual, key=lambda path: readme.rfind(path.name))]
    yield "syllabus.md", _syllabus(lessons)
    yield (
        "index.md",
        "\n\n".join(
            [
                readme,
                _contents("Lessons", ["syllabus", *(f"lessons/{name}" for name in lessons)]),
                _contents("Manual", [*(f"docs/{name}" for name in order), "credits", "licence"]),
            ]
        ),
    )


def _relinked(page: Path) -> str:
    return re.sub(
        r"(lessons/\w+)/\w+\.ipynb(?=\)|$)", r"\1.md", page.read_text("utf-8"), flags=re.M
    )


def _contents(caption: str, pages: list[str]) -> str:
    return _fenced("{toctree}", "\n".join([":hidden:", f":caption: {caption}", "", *pages]))


def _fenced(kind: str, text: str) -> str:
    return f"``````{kind}\n{text}\n``````"


def _syllabus(lessons: list[str]) -> str:
    parts = ["# Syllabus"]
    for lesson in lessons:
        cells = starter_of(lesson, SHIPPED)["cells"]
        title, time = heading_of(cells, lesson)
        aims = re.search(r"^- .*?(?=\n\n)", cells[0]["source"], re.MULTILINE | re.DOTALL)
        parts += [
            f"## [{title}](lessons/{lesson}.md)",
            f"{time}. After it you can:",
            aims[0] if aims else "",
        ]
    return "\n\n".join(parts)


def _lesson_page(lesson: str) -> str:
    """Every word comes from the starter, and only outputs from the solution."""
    solved = {cell["id"]: cell for cell in read_notebook(notebook_in(SOLUTIONS, lesson))["cells"]}
    first, *rest = starter_of(lesson, SHIPPED)["cells"]
    offer = f"To do the exercises, {{download}}`download the notebook <{lesson}.ipynb>`."
    parts = [
        first["source"],
        f"{offer} The [student's guide](../docs/students.md) says how to run it.",
    ]
    for cell in rest:
        parts += _shown(cell, solved[cell["id"]])
    text = re.sub(r"\]\(\.\./(\w+)/\w+\.ipynb", r"](\1.md", "\n\n".join(parts))
    return text.replace("](../../docs/", "](../docs/")


def _shown(cell: Cell, solved: Cell) -> Iterator[str]:
    if cell["cell_type"] == "markdown":
        yield "" if is_answer(cell) else cell["source"]
    elif "quiz" in tags(cell):
        yield _fenced("python", cell["source"])
    elif not grading(cell).get("grade"):
        yield "" if DRAWING in tags(cell) else _fenced("python", cell["source"])
        is_worked = not is_answer(cell) and not cell["id"].endswith(f"-{Role.EXAMPLE}")
        if is_worked and "grader.solution(" not in cell["source"]:
            yield from (_fenced("{raw} html", _html_of(output)) for output in solved["outputs"])


def _html_of(output: Cell) -> str:
    data = output.get("data", {})
    if "text/html" in data:
        return f'<div class="output">{joined(data["text/html"])}</div>'
    text = joined(output.get("text") or data.get("text/plain"))
    final = re.sub(r"[^\n]*\r(?!\n)", "", text)  # a progress bar redraws its line
    return f'<pre class="output">{escape(final)}</pre>'
