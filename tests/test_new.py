"""`mindthepad new` makes something that works as it stands, and loses nothing."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from grader.base.course import SHIPPED, notebook_in
from grader.base.notebooks import read_notebook
from tests.courses import Paper, run

SOLVED = """def {}(outputs, lengths):
    return outputs.cumsum(1)[range(len(outputs)), lengths - 1]"""


def test_an_instructors_own_lesson_is_released_and_graded(course, tmp_path):
    assert run(course, "new", "lesson", "20_pooling").status == 0
    assert run(course, "new", "exercise", "20", "second").status == 0
    released = run(course, "release", "--lessons", "20", "--output", tmp_path / "week.zip")
    assert "20_pooling: 4 points" in released.said
    zipfile.ZipFile(tmp_path / "week.zip").extractall(tmp_path / "work")
    assert "0 of 2" in run(tmp_path, "progress").said

    text = notebook_in(tmp_path / "work", "20_pooling").read_text("utf-8")
    assert (
        "real.unsqueeze"
        not in text + (course / "solutions/20_pooling/private_exercises.py").read_text()
    )
    paper = Paper("20_pooling", tmp_path / "work")
    paper["real_total_20-answer"]["source"] = SOLVED.format("real_total_20")
    paper["second-answer"]["source"] = SOLVED.format("second").replace("- 1", "- 2")
    paper.save(notebook_in(course / "submitted/ada", "20_pooling"))
    assert run(course, "grade").status == 0
    assert run(course, "export", "20").status == 0
    assert ",2" in (course / "grades.csv").read_text("utf-8-sig")
    page = (course / "feedback/ada/20_pooling/20_pooling.html").read_text("utf-8")
    assert ">lengths - 2</u>" in page
    assert "has graded submissions" in run(course, "new", "exercise", "20", "third").said


def test_an_exercise_joins_a_lesson_and_its_private_ones(course):
    folder = course / "solutions/02_padding"
    (folder / "private_exercises.py").write_text("# Mine.\nEXERCISES = ()")
    before = read_notebook(folder / "02_padding.ipynb")["cells"]
    assert run(course, "new", "exercise", "padding", "real_total").status == 0
    after = read_notebook(folder / "02_padding.ipynb")["cells"]
    assert [cell for cell in after if not cell["id"].startswith("real_total")] == before
    assert (folder / "private_exercises.py").read_text().startswith("# Mine.")
    assert "02_padding: 20 points" in run(course, "release", "--lessons", "02").said


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("lesson", "pooling"), "such as 20_pooling"),
        (("lesson", "../20_x"), "cannot name a lesson"),
        (("lesson", "05_mine"), "belongs to the lesson 05_linear"),
        (("exercise", "02", "masked_mean"), "already used in 02_padding"),
        (("exercise", "02", "real-total"), "cannot be an exercise's id"),
        (("exercise", "02", "lambda"), "cannot be an exercise's id"),
        (("exercise", "21", "real_total"), "There is no lesson '21'"),
    ],
)
def test_a_bad_name_is_refused_and_nothing_is_written(course, arguments, said):
    before = sorted(course.glob("solutions/**/*"))
    finished = run(course, "new", *arguments)
    assert (finished.status, said in finished.said) == (2, True), finished.said
    assert sorted(course.glob("solutions/**/*")) == before


def test_in_a_checkout_it_builds_and_passes_its_tests(tmp_path):
    """The package that is installed is another one, as for anyone who has a second clone."""
    for name in ("grader", "tests", "solutions", "lessons"):
        shutil.copytree(SHIPPED / name, tmp_path / name)
    for name in ("pyproject.toml", "nbgrader_config.py"):
        shutil.copy(SHIPPED / name, tmp_path)
    assert run(tmp_path, "new", "lesson", "20_pooling").status == 0
    assert run(tmp_path, "build", "20").status == 0
    assert "Expected output" in notebook_in(tmp_path / "lessons", "20_pooling").read_text("utf-8")
    tests = ("tests/test_exercises.py", "tests/test_exercise_form.py", "-k", "20_pooling")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *tests], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
