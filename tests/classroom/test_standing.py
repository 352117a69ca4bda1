"""A mark is exported only while it belongs to the person, the bytes and the lesson."""

import os
import shutil
import subprocess
import sys
import zipfile
from datetime import datetime
from pathlib import Path

import pytest
from nbgrader.utils import notebook_hash

from grader.classroom.folder import Course
from grader.classroom.running import sandbox
from tests.courses import (
    FULL,
    LESSON,
    Paper,
    collect,
    configure,
    editing,
    exported,
    feedback_of,
    grade,
    gradebook,
    hand_in,
    mark_by_hand,
    nbgrader,
    offered,
    one_wrong,
    roster,
    run,
    solved,
    zipped,
)

NB, ANSWER = f"{LESSON}.ipynb", "last_real_step-answer"
RIGHT = solved()[ANSWER]["source"]


@pytest.fixture(scope="module")
def graded(new_course):
    course = new_course()
    collect(course, {f"doe_1_10_{NB}": solved(), f"roe_2_11_{NB}": one_wrong()})
    grade(course)
    assert exported(course) == {"doe-1": FULL, "roe-2": FULL - 2}
    return course


@pytest.fixture
def course(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "course")


def edit_a_test(course):
    with editing(course) as lesson:
        lesson.prepend("masked_max-check", "assert masked_max")


def overwrite_the_scores(course):
    with gradebook(course) as book:
        for student in ("doe-1", "roe-2"):
            book.find_grade("masked_max", LESSON, LESSON, student).auto_score = 0
        book.db.commit()


CHANGES = {
    "points": lambda course: run(course, "release", "--lessons", "02", "--points", "masked_mean=0"),
    "a test": edit_a_test,
    "a file": lambda course: (course / "solutions" / LESSON / "data.csv").write_text("1"),
    "a setting": lambda course: configure(course, "c.Execute.timeout = 5"),
    "the seed": lambda course: (course / ".mindthepad/seed").write_text("00"),
    "the scores": overwrite_the_scores,
    "our records": lambda course: shutil.rmtree(course / ".mindthepad/results"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_nothing_is_exported_after_a_change(course, change):
    CHANGES[change](course)
    assert exported(course) == {"doe-1": None, "roe-2": None}
    finished = run(course, "status")
    assert finished.status == 1
    assert f"mindthepad grade {LESSON}" in finished.said
    run(course, "report")
    assert "2 handed in, and 0 marked" in (course / "report.html").read_text("utf-8")
    assert "points</strong>" not in feedback_of(course, "doe-1") or change == "our records"


def test_what_bears_on_no_mark_changes_nothing(course):
    configure(
        course, "c.Exchange.root = '/srv/exchange'  # new", "c.CourseDirectory.groupshared = False"
    )
    with editing(course) as lesson:
        lesson["setup"]["execution_count"] = 99
    assert run(course, "release", "--lessons", "02").status == 0
    assert exported(course) == {"doe-1": FULL, "roe-2": FULL - 2}


def test_a_renamed_student_keeps_their_mark_but_not_for_new_work(course):
    mark_by_hand(course, "roe-2", "last_real_step", 1)
    files = {f"doe_1_12_{NB}": one_wrong(), f"roe_2_11_{NB}": one_wrong()}
    collect(course, files, *roster(course, "id,lms_id\njd,1\nrr,2\n"))
    assert exported(course) == {"jd": None, "rr": FULL - 1}


def test_a_mark_does_not_outlast_its_files(course):
    shutil.move(course / "submitted/doe-1", course / "submitted/someone")
    assert exported(course) == {"doe-1": None, "someone": None, "roe-2": FULL - 2}
    run(course, *offered(course, "doe-1", "accept")[0])
    assert exported(course)["doe-1"] == FULL


def test_work_can_be_moved_to_the_student_whose_it_is(course):
    assert run(course, "identify", "02", "doe-1", "roe-2").status == 2
    assert "is a new student" in run(course, "identify", "02", "doe-1", "cy").said
    collect(course, {f"doe_1_10_{NB}": solved()})
    assert exported(course) == {"cy": FULL, "roe-2": FULL - 2}


def test_two_ids_of_one_person_are_not_merged_by_guessing(course):
    hand_in(course, "jd", one_wrong())
    assert (
        collect(course, {f"doe_1_10_{NB}": solved()}, *roster(course, "id,lms_id\njd,1\n")).status
        == 1
    )
    grade(course)
    assert exported(course)["jd"] is None


def test_a_resubmission_that_cannot_be_filed_holds_the_earlier_mark(course):
    huge = zipped({"x.ipynb": bytes(101 * 10**6)})
    assert collect(course, {"doe_1_20_w.zip": huge, "poe_3_21_w.zip": huge}).status == 1
    assert exported(course) == {"doe-1": None, "poe-3": None, "roe-2": FULL - 2}
    assert "nothing handed in" not in (course / "grades.csv").read_text("utf-8")
    assert run(course, "status").said.count("limit of 100 MB") == 2
    run(course, *offered(course, "doe-1", "accept")[0])
    collect(course, {"doe_1_20_w.zip": huge})
    assert exported(course)["doe-1"] == FULL


def test_a_late_resubmission_is_held_and_the_choice_lasts(new_course):
    course = new_course()
    configure(course, 'c.LateSubmissionPlugin.penalty_method = "zero"')
    with gradebook(course) as book:
        book.update_or_create_assignment(LESSON, duedate=datetime(2027, 3, 1, 17))
    on_time, late, later = (
        f"Lab_{{}}_attempt_2027-03-01-{t}-00_{NB}" for t in ("16-00", "17-05", "18-00")
    )
    files = {on_time.format(who): one_wrong() for who in ("ada", "bo")}
    files |= {late.format(who): solved() for who in ("ada", "bo", "cy", "di")}
    files |= {later.format("di"): solved()}
    collect(course, files)
    grade(course)
    assert exported(course) == {"ada": None, "bo": None, "cy": 0, "di": 0}

    run(course, *offered(course, "ada", "choose")[0])
    run(course, *offered(course, "bo", "accept")[0])
    assert collect(course, files).status == 0
    assert grade(course).status == 0
    assert exported(course) == {"ada": FULL - 2, "bo": 0, "cy": 0, "di": 0}


HELD = {
    "better copy": ({NB: one_wrong(), "final.ipynb": solved()}, "different notebooks"),
    "two versions": ({"a.ipynb": one_wrong(), "b.ipynb": solved()}, "different notebooks"),
    "damaged copy": ({NB: one_wrong(), "final.ipynb": "{"}, "final.ipynb: it is not a notebook"),
    "unreadable": ({NB: "{"}, "cut short"),
    "bad time": ({NB: solved(), "timestamp.txt": "soon"}, "timestamp.txt"),
    "ran another": (
        one_wrong().add("setup", RIGHT).showing_pass("last_real_step"),
        "passed in their own kernel",
    ),
    "forgot a module": (
        solved().write(ANSWER, "from helpers import last_real_step").showing_pass("last_real_step"),
        "passed in their own kernel",
    ),
    "-reads a file": (
        solved().write(
            ANSWER,
            f"import glob\nif glob.glob({str(Path(__file__).parent)!r} + '/*'):\n"
            + "".join(f"    {line}\n" for line in RIGHT.splitlines()),
        ),
        "the sandbox refused access to",
    ),
}
MARKED = {
    "edited since it passed": one_wrong().showing_pass("last_real_step"),
    "broken since it passed": solved().prepend(ANSWER, "def (").showing_pass("last_real_step"),
    "deleted since it passed": solved().delete(ANSWER).showing_pass("last_real_step"),
    "refused elsewhere": one_wrong().add("setup", f"open({__file__!r})"),
    "stopped elsewhere": one_wrong().add("setup", "import os; os.abort()"),
}


@pytest.fixture(scope="module")
def doubtful(new_course):
    course = new_course()
    for student, work in ({who: pair[0] for who, pair in HELD.items()} | MARKED).items():
        hand_in(course, student, work)
    assert grade(course).status == 1
    return course


@pytest.mark.parametrize("student", HELD)
def test_a_doubt_that_could_change_a_mark_is_held_with_its_cause(doubtful, student):
    if "sandbox" in HELD[student][1] and sandbox.obstacle():
        pytest.skip("needs the sandbox")
    assert exported(doubtful)[student] is None
    (line,) = (
        x for x in run(doubtful, "status").said.splitlines() if x.startswith(f"  {student}:")
    )
    assert HELD[student][1] in line
    assert "has no mark yet" in feedback_of(doubtful, student)


def test_a_doubt_that_cannot_is_not(doubtful):
    marks = exported(doubtful)
    assert [marks[student] for student in MARKED] == [FULL - 2] * len(MARKED)


def test_each_listed_command_settles_its_hold(doubtful, tmp_path):
    course = shutil.copytree(doubtful, tmp_path / "course")
    assert offered(course, "two versions", "accept") == []
    run(course, *offered(course, "better copy", "choose")[1])
    run(course, *offered(course, "two versions", "choose")[0])
    for student, mark in exported(course).items():
        if mark is None and student not in ("better copy", "two versions"):
            assert run(course, *offered(course, student, "accept")[0]).status == 0
    assert grade(course).status == run(course, "status").status == 0
    marks = exported(course)
    assert [marks[student] for student in list(HELD)[:6]] == [
        FULL,
        FULL - 2,
        FULL - 2,
        0,
        FULL,
        FULL - 2,
    ]

    # A decision is about those bytes.
    hand_in(course, "unreadable", {NB: "{{"})
    grade(course)
    assert exported(course)["unreadable"] is None
    (command,) = offered(course, "unreadable", "choose")
    assert run(course, *command[:-1], solved("00_start").save(tmp_path / "a.ipynb")).status == 2
    assert run(course, *command[:-1], solved().save(tmp_path / "mended.ipynb")).status == 0
    grade(course)
    assert exported(course)["unreadable"] == FULL


def test_a_test_that_the_model_answers_fail_costs_no_one_in_silence(course):
    with editing(course) as lesson:
        lesson["masked_max-check"]["source"] += "\nassert masked_max is None"
    assert "the model answers fail masked_max too" in grade(course).said
    assert exported(course) == {"doe-1": None, "roe-2": None}


def test_formgraders_buttons_give_the_same_marks_and_a_true_page(course):
    from nbgrader.apps import NbGraderAPI

    helper = solved().write(
        ANSWER, "import pandas_or_the_like\nlast_real_step = lambda *a: pick(*a)"
    )
    work = {
        "copy": {NB: Paper(), f"{LESSON}-Copy1.ipynb": solved()},
        "renamed": {
            f"{LESSON}-1.ipynb": helper.add("recap", RIGHT.replace("last_real_step", "pick"))
        },
    }
    opened = Course(course)
    api = NbGraderAPI(opened.settings, config=opened.config)
    for student, files in work.items():
        hand_in(course, student, files)
        assert api.autograde(LESSON, student)["success"]
    assert exported(course).items() >= dict.fromkeys(work, FULL).items()

    assert api.generate_feedback(LESSON, "copy")["success"]
    mark_by_hand(course, "copy", "masked_max", 0)
    run(course, "export", "02", "--feedback", "pages.zip")
    with zipfile.ZipFile(course / "pages.zip") as pages:
        page = pages.read(f"copy/{LESSON}-feedback.html").decode()
    assert f"{FULL - 2} of {FULL} points" in page
    assert page == feedback_of(course, "copy")


def test_the_exchange_can_release_feedback_beside_collected_work(course, tmp_path):
    (tmp_path / "exchange").mkdir()
    sent = {"timestamp.txt": "2027-03-01 10:00:00.0 UTC", "submission_secret.txt": "secret"}
    hand_in(course, "hub", {NB: solved(), **sent})
    grade(course)
    root = f"--Exchange.root={tmp_path / 'exchange'}"
    assert nbgrader(course, "release_feedback", LESSON, root).status == 0
    (page,) = tmp_path.glob(
        f"exchange/*/feedback/{notebook_hash(secret='secret', notebook_id=LESSON)}.html"
    )
    assert "feedback for hub" in page.read_text("utf-8")


def test_nbgrader_with_another_gradebook_leaves_the_lesson_for_grade(course):
    finished = nbgrader(course, "autograde", LESSON, "--db", "sqlite:///other.db")
    assert finished.status == 1
    assert "nbgrader_config.py alone" in finished.said


def test_opening_a_course_leaves_the_process_as_it_was(tmp_path):
    before = os.environ["PATH"], os.umask(0o022)
    try:
        assert run(tmp_path, "init", ".", "--lessons", "00").status == 0
        configure(tmp_path, "c.CourseDirectory.groupshared = True")
        assert run(tmp_path, "status").status == 0
        assert (os.environ["PATH"], os.umask(0o022)) == (before[0], 0o022)
    finally:
        os.umask(before[1])


def test_with_nothing_to_do_grade_does_not_import_torch(course, tmp_path):
    (tmp_path / "torch.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w')")
    options = ["--no-sandbox"] * bool(sandbox.obstacle())
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-m", "grader", "grade", *options]
    subprocess.run(command, cwd=course, env=environment, check=True)
    assert not (tmp_path / "imported").exists()


def test_a_students_check_is_of_the_file_that_they_will_hand_in(tmp_path):
    path = solved().write(ANSWER, "from helpers import last_real_step").save(tmp_path / LESSON / NB)
    path.with_name("helpers.py").write_text(f"import torch\n{RIGHT}")
    finished = run(tmp_path, "check", path)
    assert finished.status == 1
    assert finished.said.endswith(f"{FULL - 2} of {FULL} points.\n")
    assert f"(helpers.py). Handed in with them it would earn {FULL}." in finished.said
