"""`mindthepad update`, from notebooks as the first release made them."""

import zipfile
from pathlib import Path

import nbformat
import pytest

from grader.base.course import SOLUTIONS, notebook_in
from grader.base.notebooks import HOLD_BACK, course_answer, grading, parse_notebook, read_notebook
from tests.courses import LESSON, Paper, grade, run, scores, snapshot

RELEASED = Path(__file__).parent / "classroom/released/course-format-1.zip"


@pytest.fixture
def old_course(tmp_path):
    zipfile.ZipFile(RELEASED).extractall(tmp_path / "old")
    return next((tmp_path / "old").rglob("nbgrader_config.py")).parent


@pytest.fixture
def old_paper():
    paper = Paper(LESSON)
    paper.notebook = parse_notebook(
        Path(__file__).with_name("released_02_padding.json").read_bytes()
    )
    paper.cells = paper.notebook["cells"]
    return paper


def sources(notebook):
    return {cell["id"]: cell["source"] for cell in notebook["cells"]}


@pytest.mark.parametrize("ids_lost", [False, True])
def test_a_students_answers_cells_edits_and_progress_are_kept(tmp_path, old_paper, ids_lost):
    answer = course_answer("masked_max") + "  # mine"
    old_paper.write("masked_max-answer", answer).showing_pass("masked_max")
    old_paper.add("masked_max-check", "my_own = 1").prepend("last-column-bug", "# edited by both")
    old_paper.prepend("ragged", "My note.").delete("ragged-fails")
    for number, cell in enumerate(old_paper.cells * ids_lost):
        if "My note" not in cell["source"] and "by both" not in cell["source"]:
            cell["id"] = f"x{number}"
    path = old_paper.save(notebook_in(tmp_path / "work", LESSON))
    before = path.read_bytes()

    said = run(tmp_path, "update").said
    assert "just below the new one: last-column-bug" in said
    assert path.with_name(f"{LESSON}.old-1.ipynb").read_bytes() == before
    nbformat.validate(nbformat.read(path, 4))
    now, new = sources(read_notebook(path)), sources(Paper(LESSON).notebook)
    differing = {name for name in now.keys() | new.keys() if now.get(name) != new.get(name)}
    (own,) = (name for name in now if now[name] == "my_own = 1")
    assert differing == {
        "masked_max-answer",
        "ragged",
        "ragged-fails",
        "last-column-bug-yours",
        own,
    }
    assert now["masked_max-answer"] == answer
    assert list(now)[list(now).index(own) - 1] == "masked_max-check"
    assert f"{LESSON}         1 of" in run(tmp_path, "progress").said

    settled = snapshot(tmp_path)
    assert "updated" not in run(tmp_path, "update").said
    assert snapshot(tmp_path) == settled


def test_a_damaged_notebook_is_left_and_the_others_are_updated(tmp_path, old_paper):
    old_paper.save(notebook_in(tmp_path / "work", LESSON))
    (damaged := notebook_in(tmp_path / "work", "00_start")).parent.mkdir()
    damaged.write_text("{")
    finished = run(tmp_path, "update")
    assert (finished.status, damaged.read_text()) == (1, "{")
    assert f"{LESSON}: updated" in finished.said


def test_a_course_keeps_its_points_its_settings_and_its_marks(old_course):
    assert grade(old_course).status in (0, 1)
    marks = scores(old_course)
    assert run(old_course, "release", "--lessons", "02", "--hold-back").status == 0
    path = notebook_in(old_course / "solutions", LESSON)
    before = read_notebook(path)["cells"]
    assert "Its marks wait" in run(old_course, "update").said
    after = read_notebook(path)["cells"]

    def marking(cells):
        return {grading(c)["grade_id"]: grading(c).get("points") for c in cells if grading(c)}

    assert marking(after) == marking(before)
    assert sum(HOLD_BACK in cell["source"] for cell in after) == 1
    assert {c["id"] for c in after} >= {c["id"] for c in Paper(LESSON, SOLUTIONS).cells}
    assert run(old_course, "release", "--lessons", "02").status == 0
    assert grade(old_course).status in (0, 1)
    assert scores(old_course) == marks
