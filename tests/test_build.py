"""The build keeps work, and nbval really compares what it built."""

import ast
import shutil
import subprocess
import sys

import pytest

from grader.base.course import CONFIG, SHIPPED, notebook_in
from tests.courses import Paper, run, snapshot, solved

LESSON = "00_start"


@pytest.fixture
def checkout(tmp_path):
    shutil.copy(SHIPPED / CONFIG, tmp_path)
    for folder in ("solutions", "lessons"):
        shutil.copytree(SHIPPED / folder / LESSON, tmp_path / folder / LESSON)
    return tmp_path


def test_a_changed_source_is_stale_until_it_is_built_and_work_is_kept(checkout):
    assert run(checkout, "build", "--check").status == 0
    solved(LESSON).save(notebook_in(checkout / "lessons", LESSON))
    with (checkout / "solutions" / LESSON / f"{LESSON}.py").open("a", encoding="utf-8") as source:
        source.write("\n# %% added\nprint(6 * 7)\n")
    before = snapshot(checkout)
    assert run(checkout, "build", "--check").status == 1
    assert snapshot(checkout) == before

    assert "had been worked in" in run(checkout, "build").said
    assert list(snapshot(checkout / "kept").values()) == [solved(LESSON).bytes()]
    assert Paper(LESSON, checkout / "solutions")["added"]["outputs"][0]["text"] == "42\n"
    assert run(checkout, "build", "--check").status == 0


def test_nbval_fails_when_one_expected_output_changes(checkout):
    paper = Paper(LESSON, checkout / "solutions")
    example = next(cell for cell in paper.cells if cell["id"].endswith("-example"))
    example["outputs"][0]["text"] = "something else\n"
    path = paper.save(notebook_in(checkout / "solutions", LESSON))
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-q", path]
    done = subprocess.run(
        command, cwd=checkout, capture_output=True, encoding="utf-8", errors="replace"
    )
    assert done.stdout.splitlines()[-1].startswith("1 failed, ")
    assert "something else" in done.stdout


def test_the_set_up_cell_is_imports_and_says_how_to_get_the_package():
    body = ast.parse(source := Paper(LESSON)["setup"]["source"]).body
    assert all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in body)
    assert "import grader  # not found? Start with `python run.py`" in source


def test_the_committed_notebooks_are_what_their_sources_build():
    finished = run(SHIPPED, "build", "--check")
    assert finished.status == 0, finished.said
