"""start, progress, reset and init never destroy work."""

import re
import subprocess
import sys
from unittest import mock

import pytest

from grader.base.course import SOLUTIONS, STARTERS, lessons_in, notebook_in
from grader.student import workspace
from grader.student.lab import home_page
from tests.courses import LESSON, Paper, one_wrong, run, snapshot, solved


@pytest.fixture
def start(tmp_path):
    def started():
        with mock.patch("grader.student.lab.launch"):
            finished = run(tmp_path, "start", "my work", "--no-browser")
        assert finished.status == 0
        page = home_page(tmp_path / "my work", "/lab/tree")
        return finished.said + re.search(r'class="go".*', page)[0]

    return started


def test_start_copies_what_is_missing_and_offers_the_first_unfinished_lesson(tmp_path, start):
    work = tmp_path / "my work"
    said = start()
    assert "tree/00_start/00_start.ipynb" in said
    assert "update" not in said
    assert lessons_in(work) == lessons_in(STARTERS)

    Paper("00_start", SOLUTIONS).save(notebook_in(work, "00_start"))
    notebook_in(work, LESSON).write_text("damaged, but mine")
    notebook_in(work, "01_embedding").unlink()
    before = snapshot(work)
    said = start()
    assert "tree/01_embedding/" in said
    assert "mindthepad update" in said
    assert snapshot(work).items() > before.items()

    for folder, arguments in ((tmp_path, ["my work"]), (work, []), (work / LESSON, [])):
        said = run(folder, "progress", *arguments).said
        assert "done" in said.splitlines()[0]
        assert "cannot be read" in said.splitlines()[2]
        assert "01_embedding.ipynb" in said.splitlines()[-1]


def test_an_exercise_is_solved_while_the_saved_answer_is_the_one_that_passed(tmp_path):
    def solved_in(paper):
        paper.save(notebook_in(tmp_path, LESSON))
        return workspace.progress_in(LESSON, tmp_path).solved

    names = ["pad_and_peek", "padding_function", "masked_max"]
    ticked = solved()
    for name in names:
        ticked.showing_pass(name)
    assert solved_in(Paper().showing_pass("masked_mean")) == []  # a tick under a stub
    assert solved_in(ticked) == names
    assert solved_in(solved()) == names
    assert solved_in(solved().prepend("masked_max-answer", "# a comment")) == names
    for name in names:
        source = solved()[f"{name}-answer"]["source"]
        edited = source.replace("-1", "0").replace("pad_seq", "seq").replace("amax", "amin")
        paper = solved().write(f"{name}-answer", edited).showing_pass(name)
        assert solved_in(paper) == [other for other in names if other != name]
    assert solved_in(Paper()) == []


def test_every_lesson_states_its_time(tmp_path):
    assert all(workspace.progress_in(lesson, tmp_path).time for lesson in lessons_in(STARTERS))


def test_reset_keeps_every_old_notebook(tmp_path):
    attempts = [solved(), one_wrong()]
    for attempt in attempts:
        attempt.save(notebook_in(tmp_path / "work", LESSON))
        assert run(tmp_path, "reset", "2").status == 0
    found = [path.read_bytes() for path in sorted((tmp_path / "work" / LESSON).iterdir())]
    assert found == [notebook_in(STARTERS, LESSON).read_bytes(), *(a.bytes() for a in attempts)]


def test_work_done_in_lessons_is_not_handed_out_as_a_starter(tmp_path, monkeypatch):
    solved().save(notebook_in(tmp_path / "lessons", LESSON))
    monkeypatch.setattr(workspace, "STARTERS", tmp_path / "lessons")
    assert b"YOUR CODE HERE" in workspace.fresh_starter(LESSON, tmp_path / "work")


def test_init_again_writes_over_nothing(course):
    solved().save(notebook_in(course / "lessons", LESSON))
    Paper(folder=SOLUTIONS).write("title", "# Mine").save(notebook_in(course / "solutions", LESSON))
    before = {
        p: content for p, content in snapshot(course).items() if p.suffix in (".ipynb", ".py")
    }
    assert run(course, "init", ".", "--lessons", "01-02").status == 0
    assert snapshot(course).items() >= before.items()
    assert lessons_in(course / "lessons") == ["00_start", "01_embedding", LESSON]


def test_release_keeps_work_done_in_lessons(course):
    solved().save(notebook_in(course / "lessons", LESSON))
    assert run(course, "release", "--lessons", "02").status == 0
    assert list(snapshot(course / "kept").values()) == [solved().bytes()]


def test_release_refuses_to_hand_out_a_file_that_holds_solutions(course):
    (course / "solutions" / LESSON / "draft.py").write_text("### BEGIN SOLUTION")
    finished = run(course, "release", "--lessons", "02", "--ship", "draft.py")
    assert finished.status == 2
    assert "draft.py holds solutions" in finished.said
    assert not (course / "release.zip").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["reset", "paddin", "."], "Did you mean '02_padding'?"),
        (["progress", "nowhere"], "There is no folder"),
        (["init", "x", "--lessons", "06-01"], "runs backwards"),
        (["check", "none.ipynb"], "no such file"),
        (["release", "--points", "masked_meen=1"], "Did you mean 'masked_mean'?"),
        (["release", "--points", "masked_mean=nan"], "Points must be numbers"),
        (["collect", "02", "nbgrader_config.py"], "is not a zip"),
    ],
)
def test_bad_input_is_named(course, arguments, said):
    finished = run(course, *arguments)
    assert finished.status == 2
    assert said in finished.said


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "grader", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "grader.cli.main" in done.stderr
    assert "torch" not in done.stderr
