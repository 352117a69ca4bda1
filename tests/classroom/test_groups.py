"""Group and anonymous assignments, from the download to the grade file."""

import pytest

from tests.courses import Paper, collect, exported, grade, roster, run, solved

LESSON = "00_start"
NB = f"{LESSON}.ipynb"
RIGHT, BLANK = solved(LESSON), Paper(LESSON)
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Start (8)
Points Possible,,,,,3
"Ames, Al",101,,al,A,{}
"Bose, Bo",102,,bo,A,{}
"Cole, Cy",103,,cy,A,{}
"Dunn, Di",104,,di,A,{}
"""
GROUP_SET = """\
name,canvas_user_id,user_id,login_id,sections,group_name,canvas_group_id,group_id
"Ames, Al",101,,al,A,Group_1,7,
"Bose, Bo",102,,bo,A,Group_1,7,
"Cole, Cy",103,,cy,A,The Owls,8,
"Dunn, Di",104,,di,A,The Owls,8,
"""
IN_GROUPS = """\
Identifier,Full name,Email address,Status,Group,Grade,Maximum Grade,Last modified (grade)
Participant 7,Al Ames,al@x.edu,Submitted,Team B,{},3.00,-
Participant 8,Bo Bose,bo@x.edu,Submitted,Team A,{},3.00,-
Participant 9,Cy Cole,cy@x.edu,Submitted,Team A,{},3.00,-
Participant 10,Di Dunn,di@x.edu,No submission,Team C,,3.00,-
"""
ANONYMOUS = """\
Identifier,Status,Grade,Maximum Grade,Grade can be changed,Last modified (grade)
Participant 71,Submitted for grading,{},3.00,Yes,-
Participant 72,Submitted for grading,{},3.00,Yes,-
"""


def fill(course, sheet):
    (course / "theirs.csv").write_text(sheet.format(*[""] * 4))
    finished = run(course, "export", "00", "--into", "theirs.csv", "--feedback", "pages.zip")
    return finished, finished.status < 2 and (course / "grades.csv").read_text()


def test_a_canvas_groups_mark_reaches_every_member(course):
    files = {f"group_1_101_9001_{NB}": RIGHT, "theowls_104_9002_ours.ipynb": BLANK}
    collect(course, files, lesson="00")
    grade(course)
    finished, written = fill(course, CANVAS)
    assert (finished.status, written) == (1, CANVAS.format(3, "", "", 0))
    assert "--roster that has a `group` column" in finished.said

    assert collect(course, files, *roster(course, GROUP_SET), lesson="00").status == 0
    finished, written = fill(course, CANVAS)
    assert (finished.status, written) == (0, CANVAS.format(3, 3, 0, 0))
    assert exported(course, LESSON) == {"al": 3, "bo": 3, "cy": 0, "di": 0}


@pytest.mark.parametrize(
    ("names", "students"),
    [
        (["group_1_101_9001_a.ipynb", "group_2_104_9002_b.ipynb"], ["group-1-101", "group-2-104"]),
        (["doe_12_901_2027_a.ipynb", "roe_13_902_2027_b.ipynb"], ["doe-12", "roe-13"]),
        (["group_1_LATE_101_9001_a.ipynb"], ["group-1-101"]),
    ],
)
def test_a_number_at_the_end_of_a_groups_name_is_not_a_user(course, names, students):
    collect(course, dict.fromkeys(names, "x"), lesson="00")
    assert sorted(path.name for path in (course / "submitted").iterdir()) == students


def test_anonymous_canvas_marks_move_to_the_students_once_the_names_are_shown(course):
    collect(
        course, {f"anon_aB3xY_9001_{NB}": RIGHT, f"LATE_anon_Ab3Xy_9002_{NB}": BLANK}, lesson="00"
    )
    grade(course)
    assert exported(course, LESSON) == {"anon-ab3xy": 3, "anon-ab3xy-2": 0}
    assert "downloaded anonymously" in fill(course, CANVAS)[0].said

    named = {f"amesal_101_9001_{NB}": RIGHT, f"bosebo_LATE_102_9002_{NB}": BLANK}
    assert collect(course, named, lesson="00").status == 0
    assert fill(course, CANVAS)[1] == CANVAS.format(3, 0, "", "")


@pytest.mark.parametrize("with_roster", [False, True])
def test_a_moodle_groups_mark_reaches_every_member(course, with_roster):
    """Team A's number is that of a participant in Team B."""
    files = {
        f"Team A_7_assignsubmission_file/{NB}": RIGHT,
        f"Team B_8_assignsubmission_file/{NB}": BLANK,
    }
    listed = roster(course, IN_GROUPS.format("", "", "")) if with_roster else ()
    assert collect(course, files, *listed, lesson="00").status == 0
    grade(course)
    finished, written = fill(course, IN_GROUPS)
    assert (finished.status, written) == (0, IN_GROUPS.format(0, 3, 3))


@pytest.mark.parametrize("word", ["Participant", "Teilnehmerin"])
def test_an_anonymous_moodle_assignment(course, word):
    files = {f"{word}_{n}_assignsubmission_file/{NB}": w for n, w in ((71, RIGHT), (72, BLANK))}
    listed = roster(course, ANONYMOUS.format("", "")) if word == "Participant" else ()
    assert collect(course, files, *listed, lesson="00").status == 0
    grade(course)
    finished, written = fill(course, ANONYMOUS)
    assert (finished.status, written) == (0, ANONYMOUS.format(3, 0))


def test_anonymous_moodle_work_joins_its_students_once_the_names_are_shown(course):
    collect(course, {"Al Ames_5_assignsubmission_file/a.ipynb": "lesson 02"})
    for name in ("Participant", "Al Ames"):
        collect(course, {f"{name}_71_assignsubmission_file/{NB}": RIGHT}, lesson="00")
    assert sorted(p.parent.name for p in course.glob("submitted/*/*")) == ["al-ames"] * 2
