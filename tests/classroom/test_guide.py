"""Follows the instructor's guide from top to bottom, running every command that it shows."""

import csv
import getpass
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from grader.base.course import notebook_in
from grader.classroom.folder import Course
from grader.classroom.records.gradebook import LessonBook
from grader.classroom.running import sandbox
from tests.courses import (
    FULL,
    Paper,
    configure,
    feedback_of,
    grade,
    gradebook,
    nbgrader,
    result_of,
    run,
    run_as,
    scores,
    solved,
)

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the guide's commands are a POSIX shell's")
DOCS = Path(__file__).parents[2] / "docs"
GUIDE = "".join((DOCS / name).read_text("utf-8") for name in ("instructors.md", "adapting.md"))


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)


class Reader:
    def __init__(self, folder):
        self.folder, self.said = folder, ""
        self.remaining = [line for block in blocks("sh") for line in block.splitlines()]
        self.variables = {"STAFF": str(os.getgid()), "EXCHANGE": str(folder / "exchange")}

    def follow(self, until):
        """Runs commands up to and including the first that starts with those words."""
        while True:
            line = self.remaining.pop(0)
            program, *arguments = shlex.split(line)
            if program == "cd":
                self.folder /= arguments[0]
            elif program in ("mindthepad", "nbgrader"):
                if arguments[0] == "grade" and sandbox.obstacle():
                    arguments.append("--no-sandbox")
                finished = (run if program == "mindthepad" else nbgrader)(self.folder, *arguments)
                assert finished.status == 0, finished.said
                self.said = finished.said
            else:
                environment = os.environ | self.variables
                subprocess.run(line, shell=True, cwd=self.folder, env=environment, check=True)
            if line.startswith(until):
                return


def column(path, heading):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row[heading] for row in csv.DictReader(file)]


def add_private_exercise(course):
    _, module, answer, test = blocks("python")
    (course / "solutions/01_embedding/private_exercises.py").write_text(module)
    lesson = Paper("01_embedding", course / "solutions")
    lesson.add_graded("recap", "real_total", test, grade=True, locked=True, points=5)
    lesson.add_graded("recap", "real_total-answer", answer, solution=True)
    lesson.save(notebook_in(course / "solutions", "01_embedding"))
    return answer


def take_the_private_exercise(course, answer, home):
    """Release, solve, collect, grade and export, with quizzes held back and a written question."""
    with zipfile.ZipFile(course / "release.zip") as release:
        assert sorted(release.namelist()) == [
            f"01_embedding/{name}"
            for name in (".starter", "01_embedding.ipynb", "private_exercises.py")
        ]
        assert not any(
            re.search(rb"BEGIN SOL|HIDDEN|499", release.read(n)) for n in release.namelist()
        )
        release.extractall(home)
    right, wrong = solved("01_embedding", home), solved("01_embedding", home)
    for paper, code in ((right, answer), (wrong, "def real_total(o, n):\n    return o.sum(1)")):
        (cell,) = (cell for cell in paper.cells if cell["source"].startswith("def real_total"))
        cell["source"] = code
    (written,) = (cell for cell in right.cells if cell["id"].endswith("-written"))
    written["source"] = "My own words."

    checked = run(home, "check", wrong.save(notebook_in(home, "01_embedding"))).said
    assert "0 of 5  real_total: the padding is in your total." in checked
    assert "marked with your feedback" in checked
    assert "is right" not in checked

    right.save(home / "inbox/exampleada_101_9101_01_embedding.ipynb")
    wrong.save(home / "inbox/exemplezo_102_9102_01_embedding.ipynb")
    assert run(course, "collect", "01", home / "inbox").status == 0
    assert grade(course, "01").status == 0
    automatic = right.points - 3
    assert scores(course, "01_embedding") == {
        "aexample": automatic,
        "zexemple": automatic - 5,
    }
    marks = result_of(course, "zexemple", "01_embedding")["marks"]
    assert [f["mistake"] for m in marks for f in m["findings"] if f["mistake"]] == [
        "total-includes-padding"
    ]
    assert "is right" in feedback_of(course, "zexemple", "01_embedding")
    assert "a person has still to mark" in run(course, "export", "01").said
    assert [s for s in column(course / "grades.csv", "score") if s] == [f"{automatic - 5:g}"]


def submit_through_the_exchange(reader, home):
    home.mkdir()
    options = [
        f"--Exchange.root={reader.variables['EXCHANGE']}",
        f"--Exchange.cache={home / 'cache'}",
        "--course=mind_the_pad",
    ]
    assert nbgrader(home, "fetch_assignment", "00_start", *options).status == 0
    solved("00_start", home).save(notebook_in(home, "00_start"))
    assert nbgrader(home, "submit", "00_start", *options).status == 0


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_a_term(tmp_path, umask):
    reader = Reader(tmp_path)
    reader.follow("mindthepad export")
    course = reader.folder
    marks = [f"{FULL}.00", *(str(FULL - lost) for lost in (0, 2, 0, 4, 3)), ""]
    assert column(course / "upload.csv", "Padding (501)") == marks
    assert "Late in Canvas: cosample" in reader.said
    with zipfile.ZipFile(course / "feedback.zip") as pages:
        assert "osamplecian_LATE_103_9003_02_padding-feedback.ipynb" in pages.namelist()

    reader.follow("mindthepad paper")
    assert reader.said.count("==== Question") == 6
    reader.follow("mindthepad export --totals")
    assert column(course / "term.csv", "02_padding") == ["18", "18", "15", "15", "excused", "16"]
    assert run(course, "override", "02", "dbeispiel", "--undo").status == 0  # its scale will change

    reader.follow("mindthepad release --lessons 01 --written")
    assert "last-column-not-last-step" in (course / "report.html").read_text("utf-8")
    assert "(4 points)" in Paper(folder=course / "lessons")["masked_mean-statement"]["source"]

    answer = add_private_exercise(course)
    reader.follow("mindthepad release --lessons 01")
    take_the_private_exercise(course, answer, tmp_path / "student")

    reader.follow("mindthepad grade 02")
    assert "another version" in reader.said
    assert scores(course)["aexample"] == FULL + 1
    assert scores(course)["eejemplo"] == FULL + 1 - 4

    ours = scores(course)
    reader.follow("nbgrader export")
    assert scores(course) == ours
    assert f"{FULL + 1}.0" in column(course / "nbgrader.csv", "score")

    (tmp_path / "exchange").mkdir()
    (tmp_path / "exchange").chmod(0o777)
    reader.follow("nbgrader release_assignment")
    submit_through_the_exchange(reader, tmp_path / "hub")
    reader.follow("nbgrader release_feedback")
    assert scores(course, "00_start") == {getpass.getuser(): solved("00_start").points}
    assert len(list(tmp_path.glob("exchange/*/feedback/*.html"))) == 1

    reader.follow("mindthepad gradescope")
    assert (course / "02_padding-autograder.zip").is_file()
    assert reader.remaining == []


def test_the_late_plugin_takes_a_tenth_for_each_day_begun(course):
    configure(course, blocks("python")[0])
    with gradebook(course) as book:
        lesson = LessonBook(book, "02_padding", Course(course).config)
        penalties = [lesson.penalty_for("ada", 20, late) for late in (0, 1, 86400, 86401, 10**7)]
    assert penalties == [0, 2, 2, 4, 20]


@pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="needs root, to be two users"
)
def test_two_assistants_share_a_gradebook(pristine_course, shared_folder):
    course = shutil.copytree(pristine_course, shared_folder / "course")
    (sharing,) = (block for block in blocks("sh") if "groupshared" in block)
    subprocess.run(sharing, shell=True, cwd=course, env=os.environ | {"STAFF": "64900"}, check=True)
    options = ["--no-sandbox"] if sandbox.obstacle() else []
    for assistant, paper in ((64901, Paper()), (64902, solved())):
        paper.save(shared_folder / "inbox/ada.ipynb")
        for command in (
            ["collect", "02", shared_folder / "inbox"],
            ["grade", *options],
            ["export"],
        ):
            done = run_as(assistant, course, *command, groups=[64900])
            assert done.returncode == 0, done.stdout + done.stderr
    assert scores(course) == {"ada": FULL}
