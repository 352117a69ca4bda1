"""Due dates, extensions, overrides and excusals, and the totals that follow from them."""

import csv
import json
import shutil
import zipfile
from datetime import datetime, timedelta

import pytest

from grader.base.notebooks import is_untouched
from tests.courses import (
    Paper,
    collect,
    configure,
    editing,
    exported,
    feedback_of,
    grade,
    gradebook,
    hand_in,
    nbgrader,
    offered,
    result_of,
    roster,
    run,
    solved,
)

LESSON = "00_start"
NB = f"{LESSON}.ipynb"
RIGHT, WRONG = solved(LESSON), solved(LESSON).write("fair_score-answer", "fair_score = print")
CLASS = 'id,name,lms_id\nada,"Lovelace, Ada",1\nbo,Bo van Li,2\ncy,Cy Away,3\n'
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,00 start (8)
Points Possible,,,,,3
"Lovelace, Ada",1,,,A,{}
"van Li, Bo",2,,,A,{}
"Away, Cy",3,,,A,{}
"""


def sent(paper, time):
    return {NB: paper, "timestamp.txt": f"{time} UTC"}


@pytest.fixture(scope="module")
def graded(new_course):
    """Ada is right and a day late. Bo is on time and has 1 of 3. Cy is absent."""
    course = new_course()
    configure(course, "c.LateSubmissionPlugin.penalty_method = 'zero'")
    assert run(course, "roster", roster(course, CLASS)[1]).status == 0
    assert run(course, "due", "00", "2021-03-01 17:00 Europe/Berlin").status == 0
    hand_in(course, "ada", sent(RIGHT, "2021-03-02 15:30"), LESSON)
    hand_in(course, "bo", sent(WRONG, "2021-03-01 15:59"), LESSON)
    grade(course)
    assert exported(course, LESSON) == {"ada": 0, "bo": 1, "cy": None}
    return course


@pytest.fixture
def course(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "course")


def rows(course, *options):
    run(course, "export", *options)
    with (course / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def totals(course, *lessons):
    found = rows(course, *lessons, "--totals").items()
    return {who: (row[LESSON], row["total"], row["out_of"]) for who, row in found}


def filled(course, sheet=CANVAS):
    (course / "theirs.csv").write_text(sheet.format(*[""] * 4))
    run(course, "export", "00", "--into", "theirs.csv", "--feedback", "pages.zip")
    return (course / "grades.csv").read_text()


def shown_everywhere(course, student, words):
    run(course, "report")
    assert words in run(course, "status").said
    assert words in rows(course)[student]["notes"]
    assert words in rows(course, "--totals")[student]["notes"]
    assert words in feedback_of(course, student, LESSON)
    assert words in (course / "report.html").read_text("utf-8")


def in_gradebook(course, student):
    with gradebook(course) as book:
        found = book.find_submission(LESSON, student)
        return found.extension, found.late_submission_penalty


def test_a_due_date_is_echoed_stored_in_utc_and_moves_penalties(course):
    said = run(course, "due", "00", "2021-03-02", "17:00").said
    assert "due Tue 2 Mar 2021, 17:00 Europe/Berlin (UTC+01:00)" in said
    assert "changes the marks of ada" in said
    with gradebook(course) as book:
        assert book.find_assignment(LESSON).duedate == datetime(2021, 3, 2, 16)
    assert in_gradebook(course, "ada") == (None, 0)
    assert '"total">3 of 3' in feedback_of(course, "ada", LESSON)
    assert "Europe/Berlin" in run(course, "due", "02", "2021-04-01").said
    run(course, "due", "00", "2021-02-01")
    assert exported(course, LESSON) == {"ada": 0, "bo": 0, "cy": None}
    run(course, "due", "00", "--undo")
    assert exported(course, LESSON) == {"ada": 3, "bo": 1, "cy": None}


def test_the_starter_shows_the_date_and_moving_it_makes_no_new_version(course):
    starter = course / "lessons" / LESSON / NB
    assert "kept" not in run(course, "release", "--lessons", "00").said
    with zipfile.ZipFile(course / "release.zip") as released:
        notice = json.loads(released.read(f"{LESSON}/{NB}"))["cells"][1]["source"]
    assert notice == ["**Due:** Mon 1 Mar 2021, 17:00 Europe/Berlin (UTC+01:00)."]
    hand_in(course, "cy", solved(LESSON, course / "lessons"), LESSON)
    run(course, "due", "00", "2021-03-05")
    assert starter.read_text("utf-8").count("**Due:** Fri 5 Mar") == 1
    assert is_untouched(starter)
    assert "1 graded" in grade(course, "--student", "cy").said
    assert (
        result_of(course, "cy", LESSON)["notes"] == result_of(course, "ada", LESSON)["notes"] == []
    )
    assert "1 Mar" not in feedback_of(course, "cy", LESSON)
    run(course, "due", "00", "--undo")
    assert "**Due:**" not in starter.read_text("utf-8")
    assert is_untouched(starter)


def test_an_lms_clock_is_read_in_the_due_dates_zone(course):
    name = f"Lab_cy_attempt_2021-03-01-16-30-00_{NB}"  # 15:30 in UTC
    collect(course, {name: RIGHT}, lesson="00")
    grade(course, "--student", "cy")
    assert exported(course, LESSON)["cy"] == 3
    assert "Blackboard's times" in run(course, "due", "00", "2021-03-01 16:29").said
    assert exported(course, LESSON)["cy"] == 0


def test_an_extension_lifts_the_penalty_until_it_is_undone(course):
    assert "ada has 0 of 3" in run(course, "extend", "00", "ada", "23h").said
    assert "ada has 3 of 3" in run(course, "extend", "00", "Ada Lovelace", "1", "day").said
    assert in_gradebook(course, "ada") == (timedelta(days=1), 0)
    shown_everywhere(course, "ada", "Tue 2 Mar 2021, 17:00")
    assert rows(course)["ada"]["late"] == ""
    run(course, "extend", "00", "ada", "--undo")
    assert in_gradebook(course, "ada") == (None, 3)
    assert (rows(course)["ada"]["late"], exported(course, LESSON)["ada"]) == ("yes", 0)


def test_a_period_moves_with_the_due_date_and_a_time_does_not(course):
    run(course, "extend", "00", "ada", "2021-03-03 17:00")
    run(course, "extend", "00", "bo", "2d")
    run(course, "due", "00", "2021-03-02 17:00")
    assert [in_gradebook(course, who)[0].days for who in ("ada", "bo")] == [1, 2]
    run(course, "due", "00", "--undo")  # nbgrader cannot add an extension to no date
    assert [in_gradebook(course, who)[0] for who in ("ada", "bo")] == [None, None]


def test_what_is_arranged_in_advance_survives_nbgraders_autograde_and_a_new_id(course):
    run(course, "extend", "00", "cy", "1w")
    run(course, "override", "00", "bo", "2.5", "--reason", "Oral exam")
    run(course, "excuse", "00", "ada")
    run(course, "roster", roster(course, "id,lms_id\nada2,1\nbo2,2\ncy2,3\n")[1])
    hand_in(course, "cy2", sent(RIGHT, "2021-03-05 12:00"), LESSON)
    assert nbgrader(course, "autograde", LESSON, "--force").status == 0
    assert in_gradebook(course, "cy2") == (timedelta(weeks=1), 0)
    assert totals(course) == {
        "ada2": ("excused", "0", "0"),
        "bo2": ("2.5", "2.5", "3"),
        "cy2": ("3", "3", "3"),
    }


def test_an_override_is_the_final_mark_even_with_no_work(course):
    for student, points in (("ada", 2), ("cy", 1.5)):
        run(course, "override", "00", student, points, "--reason", "=Agreed in person")
        shown_everywhere(course, student, "=Agreed in person")
    assert filled(course) == CANVAS.format(2, 1, 1.5)
    for student in ("ada", "cy"):
        run(course, "override", "00", student, "--undo")
        assert "Agreed" not in feedback_of(course, student, LESSON)
    assert exported(course, LESSON) == {"ada": 0, "bo": 1, "cy": None}


@pytest.mark.parametrize(("way", "mark"), [(0, 2), (1, 3)])
def test_new_work_puts_an_override_in_doubt(course, way, mark):
    run(course, "override", "00", "bo", 2, "--reason=-it's fair")
    hand_in(course, "bo", sent(RIGHT, "2021-03-01 15:59"), LESSON)
    assert exported(course, LESSON)["bo"] is None
    grade(course, "--student", "bo")
    assert "since sent other work, which earns 3" in rows(course)["bo"]["status"]
    assert run(course, "accept", "00", "bo").status == 2
    assert run(course, *offered(course, "bo", "override")[way]).status == 0
    assert exported(course, LESSON)["bo"] == mark


def test_new_points_put_an_override_in_doubt(course):
    run(course, "override", "00", "cy", 3, "--reason", "Full marks")
    with editing(course, LESSON) as lesson:
        lesson["fair_score-check"]["metadata"]["nbgrader"]["points"] = 9
    grade(course, "--student", "bo")
    assert "the lesson is now worth 10" in rows(course)["cy"]["status"]


def test_an_excused_lesson_counts_for_nothing_and_canvas_is_told(course):
    assert run(course, "excuse", "00", "bo", "cy", "--reason", "Field trip").status == 0
    shown_everywhere(course, "cy", "Field trip")
    assert (
        "1 marked, 0 held, 0 not graded yet, 0 nothing handed in, 2 excused"
        in run(course, "status").said
    )
    assert filled(course) == CANVAS.format(0, "EX", "EX")
    run(course, "excuse", "00", "bo", "cy", "--undo")
    assert filled(course) == CANVAS.format(0, 1, "")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("due 00", "either WHEN or --undo"),
        ("due 02 --undo", "no due date"),
        ("extend 02 ada 2d", "no due date"),
        ("extend 00 ada 2021-02-01", "no later than"),
        ("extend 00 ada 2", "Or give a period"),
        ("due 07 2027-03-01", "mindthepad init . --lessons 07"),
        ("extend 00 adda 2d", "Did you mean 'ada'"),
        ("extend 00 ada --undo", "no extension"),
        ("override 00 ada 2", "needs a --reason"),
        ("override 00 ada 30 --reason x", "from 0 to 3"),
        ("override 00 ada nan --reason x", "from 0 to 3"),
        ("override 00 ada --undo", "no override"),
        ("excuse 00 ada nobody", "mindthepad roster"),
    ],
)
def test_a_slip_is_refused_and_changes_nothing(graded, command, cause):
    before = (graded / ".mindthepad/term.json").read_bytes()
    finished = run(graded, *command.split())
    assert (finished.status, (graded / ".mindthepad/term.json").read_bytes()) == (2, before)
    assert cause in finished.said


def test_a_total_is_right_or_blank(course):
    assert totals(course) == {"ada": ("0", "0", "3"), "bo": ("1", "1", "3"), "cy": ("0", "0", "3")}
    run(course, "excuse", "02", "ada")  # which must not give the others 0 for it
    assert totals(course)["bo"] == ("1", "1", "3")
    run(course, "extend", "00", "cy", "2999-01-01")
    assert totals(course)["cy"] == ("not due", "0", "0")
    hand_in(course, "bo", Paper(LESSON), LESSON)
    collect(course, {f"ada_1_5_{NB}": "{", "Untitled.ipynb": RIGHT}, lesson="00")
    found = totals(course)
    assert (found["bo"], found["cy"]) == (("not graded", "", ""), ("not placed", "", ""))
    assert run(course, "export", "--totals").status == 1


def test_anonymous_work_leaves_the_absent_without_a_total(course):
    collect(course, {f"anon_aB3xY_9001_{NB}": RIGHT}, lesson="00")
    assert totals(course)["cy"] == ("not placed", "", "")


def test_a_group_shares_an_extension_and_not_an_override(new_course):
    course = new_course()
    listed = roster(course, "id,name,lms_id,group\nada,Ada L,1,Owls\nbo,Bo L,2,Owls\ncy,Cy A,3,\n")
    collect(course, {f"owls_LATE_1_9_{NB}": RIGHT}, *listed, lesson="00")
    grade(course)
    run(course, "due", "00", "2021-03-01 UTC")
    assert "same change there" in run(course, "extend", "00", "bo", "2d").said
    assert in_gradebook(course, "ada")[0] == timedelta(days=2)
    assert rows(course)["ada"]["late"] == "unknown"
    run(course, "override", "00", "ada", 1, "--reason", "Did none of it")
    assert filled(course) == CANVAS.format(1, 3, "")
    assert '"total">3 of 3' in feedback_of(course, "bo", LESSON)
    with zipfile.ZipFile(course / "pages.zip") as pages:
        assert b"Did none" not in pages.read(*pages.namelist())


def test_a_moodle_group_is_no_student_and_each_member_has_their_own_line(new_course):
    course = new_course()
    sheet = (
        "Identifier,Full name,Email address,Group,Grade,Maximum Grade\n"
        "Participant 7,Al Ames,al@x.edu,Team A,{},3\nParticipant 8,Bo Bose,bo@x.edu,Team A,{},3\n"
        "Participant 9,Cy Cole,cy@x.edu,Team B,{},3\n"
    )
    listed = roster(course, sheet.format("", "", ""))
    collect(course, {f"Team A_1_assignsubmission_file/{NB}": RIGHT}, *listed, lesson="00")
    grade(course)
    run(course, "override", "00", "team-a", 2, "--reason", "Late")
    run(course, "override", "00", "bo@x.edu", 1, "--reason", "Away")
    run(course, "override", "00", "Cy Cole", 3, "--reason", "Oral")
    assert filled(course, sheet) == sheet.format(2, 1, 3)
    marks = {who: row[0] for who, row in totals(course).items()}
    assert marks == {"al-ames": "2", "bo-bose": "1", "cy-cole": "3"}


def names(course):
    with gradebook(course) as book:
        return {student.id: (student.first_name, student.last_name) for student in book.students}


def test_a_name_is_split_only_where_its_source_splits_it(course):
    assert names(course) == {
        "ada": ("Ada", "Lovelace"),
        "bo": ("", "Bo van Li"),
        "cy": ("", "Cy Away"),
    }
    collect(course, {f"doejane_4_9_{NB}": "a", f"awaycy_3_8_{NB}": "b"}, lesson="00")
    assert (names(course)["doejane-4"], names(course)["cy"]) == (("", "doejane"), ("", "Cy Away"))
    with gradebook(course) as book:
        book.update_or_create_student("ada", first_name="Augusta")
    filled(course, CANVAS + '"Doe, Jane",4,,,A,\n')
    found = names(course)
    assert [found[who] for who in ("ada", "bo", "doejane-4")] == [
        ("Augusta", "Lovelace"),
        ("Bo", "van Li"),
        ("Jane", "Doe"),
    ]
    run(course, "roster", roster(course, 'id,name\nml,"Martin King, Jr."\n')[1])
    assert names(course)["ml"] == ("", "Martin King, Jr.")


@pytest.mark.parametrize(
    ("listed", "file"),
    [
        (CANVAS.format("", "", ""), f"awaycy_3_8_{NB}"),
        (
            "Identifier,Full name,Email address\nParticipant 1,Al A,a@x.edu\n"
            "Participant 2,Bo B,b@x.edu\nParticipant 3,Cy Away,c@x.edu\n",
            f"Cy Away_93_assignsubmission_file/{NB}",
        ),
    ],
)
def test_someone_on_a_list_without_ids_is_the_same_student_when_they_hand_in(
    new_course, listed, file
):
    course = new_course()
    run(course, "roster", roster(course, listed)[1])
    before = names(course)
    collect(course, {file: "a"}, lesson="00")
    assert (len(before), names(course)) == (3, before)


def test_a_namesake_on_another_roster_is_another_student(course):
    run(course, "roster", roster(course, "id,name\nal2,Ada Lovelace\n")[1])
    assert exported(course, LESSON) == {"ada": 0, "al2": None, "bo": 1, "cy": None}
    assert "ada or al2" in run(course, "excuse", "00", "Ada Lovelace").said


def test_a_date_or_an_extension_in_advance_is_in_status_and_adds_nothing_to_export(course):
    run(course, "due", "02", "2999-01-01")
    run(course, "extend", "02", "bo", "1d")
    assert "  Due Tue 1 Jan 2999, 23:59:59 Europe/Berlin" in run(course, "status").said
    assert {row["lesson"] for row in rows(course).values()} == {LESSON}


@pytest.mark.parametrize(
    "command",
    ["export --output", "export --feedback", "report --output", "release --lessons 00 --output"],
)
def test_an_output_replaces_only_itself_and_any_other_file_is_kept(course, command):
    hand_in(course, "ada", {"a.ipynb": "not graded"})
    (course.parent / "mine.csv").write_text("mine")
    first, second = (run(course, *command.split(), "../mine.csv").said for _ in range(2))
    assert "kept/replaced/mine.old-1.csv" in first
    assert "kept/replaced" not in second
    assert [path.read_text() for path in course.glob("kept/replaced/*")] == ["mine"]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("LateSubmissionPlugin.penalty_method = '10%'", "any of ['none', 'zero']"),
        ("LateSubmissionPlugin.penalty_metod = 'zero'", "Did you mean 'penalty_method'"),
        ("AssignLatePenalties.plugin_class = 'no.Such'", "could not be imported"),
        ("ExecutePreprocessor.timeout = 'long'", "c.ExecutePreprocessor.timeout"),
        ("Autograde.exclude_overwriting = 5", "c.Autograde.exclude_overwriting"),
        ("CourseDirectory.source_directory = 5", "c.CourseDirectory.source_directory"),
        ("CourseDirectory.directory_structure = '{who}'", "directory_structure"),
        ("CourseDirectory.db_url = 'marks.db'", "db_url"),
    ],
)
def test_a_bad_setting_is_one_line_that_names_it(course, setting, cause):
    hand_in(course, "ada", {"a.ipynb": "not graded"})
    configure(course, f"c.{setting}")
    done = run(course, "status")
    assert (done.status, done.said.count("\n"), cause in done.said) == (2, 1, True), done.said
