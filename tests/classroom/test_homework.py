"""`grade` against `nbgrader autograde`, cell by cell, on homework that is not ours."""

import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import nbformat
import nbgrader as nbgrader_package
import pytest
from nbformat.v4 import new_code_cell
from nbgrader.api import Gradebook

from grader.classroom.running import sandbox
from tests import homework
from tests.courses import collect, configure, exported, grade, nbgrader, run
from tests.homework import NAME, answer, check, hand_in, make_course

pytestmark = pytest.mark.skipif(bool(sandbox.obstacle()), reason="compares confined grading")
GUIDE = Path(nbgrader_package.__file__).parent / "docs/source/user_guide"
FIRST = ["a basics"]


def cells_marks(course, assignment):
    with Gradebook(f"sqlite:///{course / 'gradebook.db'}") as book:
        return {
            (submission.student_id, notebook.name, grade.name): grade.auto_score
            for submission in book.assignment_submissions(assignment)
            for notebook in submission.notebooks
            for grade in notebook.grades
        } | {
            (submission.student_id, "penalty"): submission.late_submission_penalty
            for submission in book.assignment_submissions(assignment)
        }


def both_ways(ours, assignment):
    theirs = shutil.copytree(ours, ours.with_name("theirs"))
    with ThreadPoolExecutor(1) as pool:
        plain = pool.submit(nbgrader, theirs, "autograde", assignment)
        finished = run(ours, "grade")
    assert plain.result().status == 0, plain.result().said
    return theirs, finished


def test_nbgraders_own_example(tmp_path):
    assert nbgrader(tmp_path, "quickstart", "ours").status == 0
    ours = tmp_path / "ours"
    shutil.copytree(GUIDE / "submitted", ours / "submitted")
    assert nbgrader(ours, "generate_assignment", "ps1").status == 0
    theirs, finished = both_ways(ours, "ps1")
    assert finished.status == 0, finished.said
    marks = cells_marks(ours, "ps1")
    assert marks == cells_marks(theirs, "ps1")
    assert {0, 0.5, 1, None} <= set(marks.values())
    assert nbgrader(ours, "generate_feedback", "ps1", "--force").status == 0


def rearranged(cells):
    """They change a cell that is not locked, and keep a broken one that is tagged to be skipped."""
    cells[1].source = cells[1].source.replace("scale = 2", "factor = 2")
    skipped = new_code_cell("del np", metadata={"tags": ["skip-execution"]})
    return [*cells[:2], skipped, *cells[2:]]


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    ours = tmp_path_factory.mktemp("homework") / "ours"
    make_course(ours)
    assert nbgrader(ours, "generate_assignment", NAME).status == 0
    with Gradebook(f"sqlite:///{ours / 'gradebook.db'}") as book:
        book.update_or_create_assignment(NAME, duedate=datetime(2027, 3, 1))
    hand_in(ours, "right", files={"my.local": "", "tools.py": "square = None"})
    hand_in(
        ours,
        "slips",
        FIRST,
        files={"model.py": "def predict(x):\n    return x"},
        load="v = np.loadtxt('data/numbers.csv', delimiter=',')\nv = normalise(v)\nv = v / 10",
        scaled="def scaled(x):\n    return 2 * abs(x)",
        shell="import nosuchpackage\ncount = 4",
        script="name = input()\nopen('made.py', 'w').write('print(42)')",
        plot="",
        why="",
    )
    hand_in(
        ours,
        "late and loud",
        FIRST,
        files={"timestamp.txt": "2027-03-02 00:00:00 UTC"},
        scaled="def scaled(x):\n    print('debugging', file=sys.stderr)\n    return 2 * x",
        table="import sqlite3\nsys.exit()\ndb = sqlite3.connect('a.db')",
    )
    hand_in(ours, "rearranged", FIRST, edit=rearranged)
    return ours, *both_ways(ours, NAME)


def test_every_cell_gets_nbgraders_mark(compared):
    ours, theirs, finished = compared
    marks = cells_marks(ours, NAME)
    assert marks == cells_marks(theirs, NAME)
    assert finished.status == 0, finished.said
    tests = (c for cells in homework.NOTEBOOKS.values() for c in cells if c.cell_type == "code")
    points = sum(cell.metadata.get("nbgrader", {}).get("points", 0) for cell in tests)
    assert sum(mark or 0 for key, mark in marks.items() if key[0] == "right") == points
    assert marks["slips", "a basics", "partial"] == 2.25
    assert marks["slips", "a basics", "counted"] == marks["slips", "a basics", "loaded"] == 0


def test_a_marker_sees_the_plots_and_a_student_no_hidden_test(compared):
    ours = compared[0]
    assert "image/png" in (ours / "autograded/right" / NAME / "a basics.ipynb").read_text()
    page = (ours / "feedback/slips" / NAME / "a basics.html").read_text()
    assert "1e-9" not in page
    assert "passed the check" not in page
    assert (
        "written to stderr"
        in (ours / "feedback/late and loud" / NAME / "a basics.html").read_text()
    )
    assert "b_workers.ipynb was not handed in" in page


def test_nbgraders_marks_are_exported_only_for_what_it_marked(compared, tmp_path):
    theirs = shutil.copytree(compared[1], tmp_path / "course")
    with Gradebook(f"sqlite:///{theirs / 'gradebook.db'}") as book:
        for student in ("right", "slips"):
            for name in ("why", "tidy"):
                book.find_grade(name, "a basics", NAME, student).manual_score = 1
        book.db.commit()
        totals = {s.student_id: s.score for s in book.assignment_submissions(NAME)}
    assert exported(theirs, NAME).items() >= {s: totals[s] for s in ("right", "slips")}.items()
    run(theirs, "export", "--feedback", "pages.zip")
    with zipfile.ZipFile(theirs / "pages.zip") as pages:
        assert f"{totals['slips']:g} of " in pages.read(f"slips/{NAME}-feedback.html").decode()

    (theirs / "inbox/slips" / NAME / "model.py").write_text("predict = lambda x: x + 1")
    assert exported(theirs, NAME).items() >= {"right": totals["right"], "slips": None}.items()
    (theirs / "masters" / NAME / "data/numbers.csv").write_text("1")
    assert exported(theirs, NAME)["right"] is None


@pytest.fixture(scope="module")
def small_course(tmp_path_factory):
    course = tmp_path_factory.mktemp("small") / "course"
    make_course(course, {"one": [answer("value", "x = 1"), check("is-one", "assert x == 1")]})
    assert nbgrader(course, "generate_assignment", NAME).status == 0
    hand_in(course, "right", ["one"])
    return course


@pytest.fixture
def small(small_course, tmp_path):
    return shutil.copytree(small_course, tmp_path / "course")


def test_training_that_outlasts_the_default_timeout(small):
    configure(small, "c.ExecutePreprocessor.timeout = 300")
    training = "import time\nx = 0\nfor epoch in range(32):\n    time.sleep(1)\n    x += 1 / 32"
    hand_in(small, "right", ["one"], value=training)
    theirs, _ = both_ways(small, NAME)
    assert cells_marks(small, NAME) == cells_marks(theirs, NAME)
    assert exported(small, NAME) == {"right": 1}


def test_a_limit_or_a_refusal_holds_the_mark_until_the_config_allows_it(small, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/x.txt").write_text("1")
    hand_in(small, "slow", ["one"], value="import time\ntime.sleep(1.5)\nx = 1")
    hand_in(
        small, "large", ["one"], value="import time\nb = b'1' * 10**8 * 3\ntime.sleep(.4)\nx = 1"
    )
    hand_in(small, "reads", ["one"], value=f"import glob\nx = len(glob.glob('{tmp_path}/data/*'))")
    hand_in(small, "climbs", ["one"], value="x = int(open('../../../../data/x.txt').read())")
    hand_in(small, "wrong", ["one"], value="x = int(open('/no/such/file').read())")
    configure(small, "c.ExecutePreprocessor.timeout = 1", "c.MindThePad.memory_mb = 250")
    said = grade(small).said
    assert exported(small, NAME) == {"right": 1, "wrong": 0} | dict.fromkeys(
        ["slow", "large", "reads", "climbs"]
    )
    for cause in ("more than 1 seconds", "250 MB", f"refused access to {tmp_path}/data"):
        assert cause in said

    configure(small, "c.Execute.timeout = None", "c.MindThePad.memory_mb = 2000")
    configure(small, f"c.MindThePad.readable = ['{tmp_path}/data']")
    grade(small)
    assert exported(small, NAME).items() >= dict.fromkeys(["slow", "large", "reads"], 1).items()


def test_what_the_sandbox_withholds_from_the_model_answer_too_is_held(small, monkeypatch):
    monkeypatch.setenv("COURSE_NUMBER", "1")
    code = "import os\nx = int(os.environ['COURSE_NUMBER'])"
    homework.save(
        small / "masters" / NAME / "one.ipynb",
        [answer("value", code), check("is-one", "assert x == 1")],
    )
    hand_in(small, "right", ["one"])
    assert "the model answers fail is-one too" in grade(small).said
    assert exported(small, NAME) == {"right": None}


def with_kernel(**kernel):
    def change(course):
        path = course / "masters" / NAME / "one.ipynb"
        notebook = nbformat.read(path, 4)
        notebook.metadata.kernelspec.update(kernel)
        nbformat.write(notebook, path)

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (with_kernel(name="ir", language="R"), "its kernel is ir"),
        (with_kernel(name="no-such-environment"), "is not installed"),
        (lambda c: configure(c, "c.Autograde.pre_convert_hook = print"), "pre_convert_hook"),
        (
            lambda c: configure(c, "c.Autograde.sanitize_preprocessors = []"),
            "sanitize_preprocessors",
        ),
    ],
)
def test_what_it_cannot_do_as_nbgrader_would_gets_no_mark(small, change, cause):
    change(small)
    finished = grade(small)
    assert finished.status == 2
    assert cause in finished.said
    assert exported(small, NAME) == {"right": None}


def test_one_assignment_that_cannot_be_graded_stops_no_other(small):
    for top in ("masters", "inbox/right"):
        shutil.copytree(small / top / NAME, small / top / "hw2")
    with_kernel(name="ir", language="R")(small)
    assert grade(small).status == 1
    assert exported(small, "hw2") == {"right": 1}


def test_what_is_arranged_holds_for_marks_that_nbgrader_gives(small):
    configure(small, "c.LateSubmissionPlugin.penalty_method = 'zero'")
    (small / "inbox/right" / NAME / "timestamp.txt").write_text("2027-03-02 00:00:00 UTC")
    run(small, "due", NAME, "2027-03-01 12:00 UTC")
    run(small, "extend", NAME, "right", "1d")
    assert nbgrader(small, "autograde", NAME).status == 0
    assert exported(small, NAME) == {"right": 1}
    page = small / "feedback/right" / NAME / "one.html"
    run(small, "override", NAME, "right", 0.5, "--reason", "Agreed")
    assert '"total">0.5 of 1' in page.read_text("utf-8")
    run(small, "override", NAME, "right", "--undo")
    assert '"total">1 of 1' in page.read_text("utf-8")


def test_another_directory_structure(small):
    configure(
        small,
        "c.CourseDirectory.directory_structure = '{assignment_id}/{nbgrader_step}/{student_id}'",
    )
    (small / NAME).mkdir()
    (small / "masters" / NAME).rename(small / NAME / "masters")
    work = (small / "inbox/right" / NAME / "one.ipynb").read_bytes()
    assert collect(small, {"doe_1_2_one.ipynb": work}, lesson=NAME).status == 0
    grade(small, NAME)
    assert exported(small, NAME) == {"doe-1": 1}
    assert (small / NAME / "autograded/doe-1/one.ipynb").is_file()


def test_a_module_of_the_homeworks_called_grader(small):
    (small / "masters" / NAME / "grader.py").write_text("def check(x):\n    assert x == 1")
    cells = [answer("value", "x = 1"), check("is-one", "import grader\ngrader.check(x)")]
    homework.save(small / "masters" / NAME / "one.ipynb", cells)
    hand_in(small, "wrong", ["one"], value="x = 2")
    grade(small)
    assert exported(small, NAME) == {"right": 1, "wrong": 0}
