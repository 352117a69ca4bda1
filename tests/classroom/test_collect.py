import os
import unicodedata
import zipfile

import pytest

from grader.classroom.lms import archive
from tests.courses import (
    LESSON,
    collect,
    gradebook,
    hand_in,
    offered,
    roster,
    run,
    snapshot,
    solved,
    zipped,
)

NB = f"{LESSON}.ipynb"
MOODLE = "{}_{}_assignsubmission_file"


def filed(course, top="submitted"):
    found = snapshot(course / top).items()
    return {
        p.relative_to(course / top).as_posix().replace(f"/{LESSON}/", "/"): c.decode()
        for p, c in found
    }


DOWNLOADS = {
    "Canvas": (
        {
            f"doejane_12_901_{NB}": "a",
            "oneilsam_LATE_13_902_hw_1_2.ipynb": "b",
            "oneilsam_LATE_13_903_util.py": "c",
            "_14_904_x.ipynb": "d",
            "LATE_anon_aB3xY_905_x.ipynb": "e",
        },
        {
            f"doejane-12/{NB}": "a",
            "oneilsam-13/hw_1_2.ipynb": "b",
            "oneilsam-13/util.py": "c",
            "14/x.ipynb": "d",
            "anon-ab3xy/x.ipynb": "e",
        },
    ),
    "Moodle": (
        {
            f"{MOODLE.format('José Núñez', 7)}/{NB}": "a",
            f"{MOODLE.format('Sam O’Neil', 8)}_/{NB}": "b",
            f"{MOODLE.format('李 明', 9)}_my_work.ipynb": "c",
        },
        {f"jose-nunez/{NB}": "a", f"sam-oneil/{NB}": "b", "李-明/my_work.ipynb": "c"},
    ),
    "Blackboard": (
        {
            f"Lab_2_jdoe_attempt_2027-03-01-09-05-00_{NB}": "a",
            f"Lab_2_s_oneil_attempt_2027-03-02-10-00-00_{NB}": "b",
        },
        {
            f"jdoe/{NB}": "a",
            "jdoe/timestamp.txt": "2027-03-01 09:05:00",
            f"s_oneil/{NB}": "b",
            "s_oneil/timestamp.txt": "2027-03-02 10:00:00",
        },
    ),
    "Brightspace": (
        {
            f"11-500 - Jane Doe - Sep 24, 2024 926 PM/{NB}": "a",
            f"12-500 - Al Day-Lewis - Oct 1, 2024 1205 AM/{NB}": "b",
            "index.html": "",
        },
        {
            f"jane-doe/{NB}": "a",
            "jane-doe/timestamp.txt": "2024-09-24 21:26:00",
            f"al-day-lewis/{NB}": "b",
            "al-day-lewis/timestamp.txt": "2024-10-01 00:05:00",
        },
    ),
    "a plain folder": (
        {
            f"ada/{NB}": "a",
            f"bo/{LESSON}/{NB}": "b",
            "cy.ipynb": "c",
            f"di_{NB}": "d",
            "ed.zip": zipped({f"work/{NB}": "e"}),
        },
        {
            f"ada/{NB}": "a",
            f"bo/{NB}": "b",
            "cy/cy.ipynb": "c",
            f"di/di_{NB}": "d",
            f"ed/{NB}": "e",
        },
    ),
}


@pytest.mark.parametrize("form", ["zip", "folder", "zipped again on a Mac"])
@pytest.mark.parametrize("system", DOWNLOADS)
def test_each_download_is_filed(course, system, form):
    files, expected = DOWNLOADS[system]
    if "Mac" in form:
        files = {
            unicodedata.normalize("NFD", f"Week 2/{name}"): content
            for name, content in files.items()
        }
        files |= {
            "__MACOSX/Week 2/._x.ipynb": "",
            "Week 2/.DS_Store": "",
            f"Week 2/.ipynb_checkpoints/{NB}": "",
        }
    finished = collect(course, files, unpacked=form == "folder")
    assert (finished.status, filed(course)) == (0, expected), finished.said
    assert f"from {system}:" in finished.said
    assert " 0 filed" in collect(course, files).said


def test_one_students_download_is_not_mistaken_for_a_wrapper(course):
    collect(course, {f"ada/{NB}": "a"})
    collect(
        course,
        {f"{MOODLE.format('Bo Li', 1)}/a.ipynb": "b", f"{MOODLE.format('Bo Li', 1)}/b.ipynb": "c"},
    )
    assert filed(course) == {f"ada/{NB}": "a", "bo-li/a.ipynb": "b", "bo-li/b.ipynb": "c"}


def test_a_blackboard_receipt_tells_the_user_name_from_the_title(course):
    stem = "Lab_2_s_oneil_attempt_2027-03-02-10-00-00"
    collect(
        course,
        {f"{stem}_{NB}": "a", f"{stem}.txt": "Name: Sam O'Neil (s_oneil)\r\nAssignment: Lab 2"},
    )
    with gradebook(course) as book:
        assert [(s.id, s.last_name) for s in book.students] == [("s_oneil", "Sam O'Neil")]


def test_a_resubmission_replaces_and_keeps_the_earlier_one(course):
    first, second = {f"doe_1_10_{NB}": "first"}, {f"doe_LATE_1_11_{LESSON}-1.ipynb": "second"}
    collect(course, first)
    collect(course, second)
    assert "is an earlier one" in collect(course, first).said
    assert filed(course) == {f"doe-1/{LESSON}-1.ipynb": "second"}
    assert list(filed(course, "kept").values()) == ["first"]


def test_of_several_attempts_the_latest_with_a_notebook_counts(course):
    names = [
        f"Lab_jdoe_attempt_2027-03-0{day}-09-00-00_{file}"
        for day, file in ((2, NB), (1, NB), (3, "a.pdf"))
    ]
    for _ in range(2):
        collect(course, dict(zip(names, ["second", "first", "pdf"], strict=True)))
    assert filed(course)[f"jdoe/{NB}"] == "second"
    assert sorted(v for v in filed(course, "kept").values() if v[0] != "2") == ["first", "pdf"]


def test_a_later_submission_through_the_exchange_stays(course):
    hand_in(course, "jdoe", {NB: "hub", "timestamp.txt": "2027-03-05 10:00:00.1 UTC"})
    collect(course, {f"Lab_jdoe_attempt_2027-03-01-09-00-00_{NB}": "lms"})
    assert filed(course)[f"jdoe/{NB}"] == "hub"
    assert "lms" in filed(course, "kept").values()


def test_a_student_cannot_set_their_own_timestamp(course):
    collect(
        course,
        {
            "doe_1_2_w.zip": zipped({NB: "a", "timestamp.txt": "2000-01-01"}),
            "roe_3_4_timestamp.txt": "2000",
        },
    )
    assert not list(course.glob("submitted/*/*/timestamp.txt"))


def test_moodles_numbers_change_and_the_student_does_not(course):
    collect(course, {f"{MOODLE.format('Zoë Li', 7)}/a.ipynb": "a"})
    collect(
        course,
        {
            f"{MOODLE.format('Zoe Li', 7)}/c.ipynb": "c",
            f"{MOODLE.format('Zoë Li', 51)}/b.ipynb": "b",
        },
        lesson="00",
    )
    assert filed(course) == {
        "zoe-li/a.ipynb": "a",
        "zoe-li/00_start/b.ipynb": "b",
        "zoe-li-2/00_start/c.ipynb": "c",
    }


def test_namesakes_wait_for_a_roster_and_stay_apart(course):
    def worksheet(north, south):
        return roster(
            course,
            "Identifier,Full name,Email address,Grade\n"
            f"Participant {north},Kim Lee,north@x.edu,\n"
            f"Participant {south},Kim Lee,south@x.edu,\n",
        )

    both = {
        f"{MOODLE.format('Kim Lee', 1)}/n.ipynb": "n",
        f"{MOODLE.format('Kim Lee', 2)}/s.ipynb": "s",
    }
    finished = collect(course, both)
    assert (finished.status, filed(course)) == (1, {})
    assert finished.said.count("another student has the same name") == 2
    assert collect(course, both, *worksheet(1, 2)).status == 0

    alone = {f"{MOODLE.format('Kim Lee', 31)}/s.ipynb": "s0"}
    assert collect(course, alone, lesson="00").status == 1
    assert collect(course, alone, *worksheet(1, 2), lesson="00").status == 1
    assert collect(course, alone, *worksheet(32, 31), lesson="00").status == 0
    assert filed(course) == {
        "north/n.ipynb": "n",
        "south/s.ipynb": "s",
        "south/00_start/s.ipynb": "s0",
    }


def test_a_roster_gives_hub_names_even_after_the_first_lesson(course):
    collect(course, {"doejane_12_1_a.ipynb": "a"})
    listed = roster(course, "id;name;lms_id\njd7;Doe, Jane;12\n")
    finished = collect(
        course, {"doejane_12_2_b.ipynb": "b", "who_99_3_c.ipynb": "c"}, *listed, lesson="00"
    )
    assert "who (99): they are not on the roster" in finished.said
    collect(course, {"smithjane_12_4_b.ipynb": "married"}, lesson="00")
    assert filed(course) == {"jd7/a.ipynb": "a", "jd7/00_start/b.ipynb": "married"}
    with gradebook(course) as book:
        assert [(s.id, s.first_name) for s in book.students] == [("jd7", "Jane")]


@pytest.mark.parametrize(
    ("files", "listed"),
    [
        ({"stray.ipynb": "x"}, "stray.ipynb: its name does not say whose it is"),
        ({"roe_3_text.html": "x"}, "roe_3_text.html"),
        ({"roe_3_4_essay.pdf": "x"}, "roe-3: there is no notebook"),
        ({"roe_3_4_work.zip": "x"}, "roe-3: work.zip is not a zip"),
        ({"roe_3_4_work.zip": zipped({"../../x.ipynb": "x"})}, "leads outside"),
        ({"roe_3_4_work.zip": zipped({"x.ipynb": bytes(101 * 10**6)})}, "limit of 100 MB"),
    ],
)
def test_what_cannot_be_placed_is_listed_and_the_rest_is_filed(course, files, listed):
    finished = collect(course, {f"doe_1_2_{NB}": "a", **files})
    assert finished.status == 1
    assert listed in finished.said
    assert filed(course)[f"doe-1/{NB}"] == "a"


@pytest.mark.parametrize("name", [NB, "Untitled.ipynb", "ada (1).ipynb"])
def test_a_file_name_that_is_no_ones_is_not_made_a_student(course, name):
    assert collect(course, {name: "x"}).status == 1
    assert filed(course) == {}


@pytest.mark.parametrize(
    "name", ["../x.ipynb", "/tmp/x.ipynb", "a/../../x.ipynb", "..\\x.ipynb", "C:/x.ipynb"]
)
def test_a_path_that_escapes_refuses_the_whole_download(course, name):
    finished = collect(course, {f"doe_1_2_{NB}": "a", name: "x"})
    assert (finished.status, filed(course)) == (2, {})
    assert "leads outside its folder" in finished.said


def test_an_oversized_download_is_refused_unread(course, tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as bomb:
        bomb.writestr(f"doe_1_2_{NB}", "a")
        bomb.filelist[0].file_size = archive.MOST_DOWNLOAD_BYTES + 1
    finished = run(course, "collect", "02", tmp_path / "bomb.zip")
    assert (finished.status, filed(course)) == (2, {})
    assert "limit of 5 GB" in finished.said


@pytest.mark.skipif(os.name == "nt", reason="links need privilege")
def test_a_link_in_a_folder_is_not_followed(course, tmp_path):
    (tmp_path / "ada.ipynb").symlink_to(course / "solutions" / LESSON / NB)
    assert "is a link" in run(course, "collect", "02", tmp_path).said
    assert filed(course) == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name\nAda\n", "no column `id`"),
        ("id\n../x\n", "cannot name a folder"),
        ("id,lms_id\na,1\nb,1\n", "two students"),
        ("", "line of headings"),
    ],
)
def test_a_bad_roster_is_refused_with_its_cause(course, text, cause):
    finished = collect(course, {f"doe_1_2_{NB}": "a"}, *roster(course, text))
    assert (finished.status, filed(course)) == (2, {})
    assert cause in finished.said


@pytest.mark.parametrize(
    ("names", "students"),
    [
        ([f"alice_2027_{NB}", f"carol_2027_{NB}"], ["alice_2027", "carol_2027"]),
        ([f"alice_2027_{NB}"], ["alice_2027"]),
        (["al_2027_1_hw.ipynb", "cy_2027_2_hw.ipynb"], ["al_2027_1_hw", "cy_2027_2_hw"]),
        (["al_11_2027_hw.ipynb", "cy_12_2027_hw.ipynb"], ["al_11_2027_hw", "cy_12_2027_hw"]),
        (["al.ipynb", "cy_2027_1_final.ipynb"], ["al", "cy_2027_1_final"]),
    ],
)
def test_names_that_only_look_like_canvass_are_students_of_their_own(course, names, students):
    finished = collect(course, {name: name for name in names}, unpacked=True)
    assert "from a plain folder" in finished.said
    assert filed(course) == {
        f"{who}/{name}": name for who, name in zip(students, names, strict=True)
    }


@pytest.mark.parametrize(
    "names",
    [
        ["doe_1_2_x.ipynb", "roe_3_4_y.ipynb", "al.ipynb"],
        [f"doe_1_2_{NB}", f"{MOODLE.format('Bo Li', 1)}/{NB}"],
        [f"doe_1_2_{NB}", "al.ipynb", "bo.ipynb"],
    ],
)
def test_a_download_whose_names_disagree_is_refused_until_its_system_is_named(course, names):
    files = {name: name for name in names}
    finished = collect(course, files)
    assert (finished.status, filed(course)) == (2, {})
    assert "--from" in finished.said
    assert collect(course, files, "--from", "canvas").status == 1
    assert names[0] in filed(course).values()


@pytest.mark.parametrize("other", ["00_start", "03_packing"], ids=["in the course", "not in it"])
def test_another_lessons_download_is_refused(course, other):
    wrong = {f"doe_1_90_{other}.ipynb": solved(other), "roe_2_91_x.ipynb": solved(other)}
    finished = collect(course, wrong)
    assert (finished.status, filed(course)) == (2, {})
    assert f"notebooks of {other}, not of {LESSON}" in finished.said
    with gradebook(course) as book:
        assert book.students == []


def test_the_right_notebook_replaces_another_lessons_however_much_earlier(course):
    others = {f"roe_2_11_{NB}": solved(), f"poe_3_12_{NB}": solved()}
    wrong, right = {"doe_1_90_x.ipynb": solved("03_packing")}, {f"doe_1_10_{NB}": solved()}
    for files in (wrong, right, wrong):
        assert collect(course, others | files).status == 0
    assert [name for name in filed(course) if name.startswith("doe")] == [f"doe-1/{NB}"]


def test_the_same_bytes_sent_anew_are_the_latest_attempt(course):
    for number, text in enumerate(["a", "b", "a"], 10):
        collect(course, {f"doe_1_{number}_{NB}": text})
    collect(course, {f"doe_1_11_{NB}": "b"})
    assert filed(course) == {f"doe-1/{NB}": "a"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a_1_2_w.zip": zipped({"in.zip": zipped({f"w/{NB}": "a"})})}, {NB: "a"}),
        ({f"a_1_2_{NB}": "a", "a_1_3_m.zip": zipped({"m.py": "b"})}, {NB: "a", "m.py": "b"}),
    ],
)
def test_zips_are_opened_as_far_as_the_work(course, files, expected):
    assert collect(course, files).status == 0
    assert filed(course) == {f"a-1/{name}": text for name, text in expected.items()}


def test_a_zip_of_data_stays_a_zip(course):
    collect(course, {"a_1_2_w.zip": zipped({NB: "a", "data.zip": zipped({"x.csv": "1"})})})
    assert sorted(p.name for p in course.glob("submitted/a-1/*/*")) == [NB, "data.zip"]


def test_brightspace_with_the_day_first(course):
    names = (f"11-500 - Jane Doe - {day} September, 2024 1426/{NB}" for day in (24, 25))
    assert collect(course, dict(zip(names, "ab", strict=True))).status == 0
    assert filed(course) == {f"jane-doe/{NB}": "b", "jane-doe/timestamp.txt": "2024-09-25 14:26:00"}


@pytest.mark.parametrize(
    "name",
    [
        f"11-500 - Jane Doe - 24 septembre 2024 14h26/{NB}",
        f"11-500 - Jane Doe - 01-02-2024 926 PM/{NB}",
        f"11-500 - Jane Doe - Feb 31, 2024 926 PM/{NB}",
        f"Lab_jdoe_attempt_2027-13-01-09-05-00_{NB}",
    ],
)
def test_a_date_that_cannot_be_read_is_an_error_and_never_a_student(course, name):
    finished = collect(course, {name: "a"})
    assert (finished.status, filed(course)) == (2, {})
    assert "date" in finished.said


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("title", ["", "Class list, 2027\n\n", "Class list;;\n"])
def test_a_roster_as_excel_saves_it(course, encoding, title):
    listed = roster(course, f"{title}id;name;lms_id\nzo;Núñez, Zoé;12\n", encoding)
    assert collect(course, {f"nunez_12_1_{NB}": "a"}, *listed).status == 0
    with gradebook(course) as book:
        assert [(s.id, s.first_name, s.last_name) for s in book.students] == [
            ("zo", "Zoé", "Núñez")
        ]


def test_work_with_no_name_waits_until_someone_says_whose_it_is(course):
    files = {f"doe_1_2_{NB}": "a", "Untitled.ipynb": "b"}
    assert collect(course, files).status == 1
    (command,) = offered(course, "Untitled.ipynb", "identify")
    assert run(course, *command[:-1], "bo").status == 0
    expected = {f"doe-1/{NB}": "a", "bo/Untitled.ipynb": "b"}
    assert filed(course) == expected
    assert collect(course, files).status == 0

    assert collect(course, files | {"Untitled.ipynb": "someone else's"}).status == 1
    (command,) = offered(course, "Untitled.ipynb", "identify")
    assert run(course, *command[:-1], "--nobody").status == 0
    assert collect(course, files | {"Untitled.ipynb": "someone else's"}).status == 0
    assert filed(course) == expected


def test_namesakes_can_be_told_apart_by_hand(course):
    both = {f"{MOODLE.format('Kim Lee', n)}/{NB}": str(n) for n in (1, 2)}
    collect(course, both)
    for number, student in ((1, "north"), (2, "south")):
        (command,) = offered(course, f"Kim Lee ({number})", "identify")
        run(course, *command[:-1], student)
    assert collect(course, both | {f"{MOODLE.format('Kim Lee', 2)}/{NB}": "new"}).status == 0
    assert filed(course) == {f"north/{NB}": "1", f"south/{NB}": "new"}


@pytest.mark.parametrize("changed", ["y,1\nx,2", "y,1\nz,2", "y,1", "x,1\ny,3"])
def test_a_roster_that_gives_one_students_id_to_another_is_refused(course, changed):
    files = {f"a_1_10_{NB}": "one", f"b_2_11_{NB}": "two"}
    collect(course, files, *roster(course, "id,lms_id\nx,1\ny,2\n"))
    before = snapshot(course)
    again = {f"a_1_12_{NB}": "new", f"c_3_13_{NB}": "three"} | (files if "2" in changed else {})
    finished = collect(course, again, *roster(course, f"id,lms_id\n{changed}\n"))
    assert finished.status == 2
    assert "another has it already" in finished.said
    assert snapshot(course) == before


CLASS = "id,name,email\njnunez,José Núñez,jose@uni.edu\nk1,Kim Lee,\nk2,Kim Lee,\nbo,,\n"


def enrolled(course):
    with gradebook(course) as book:
        return {student.id for student in book.students} - {"jnunez", "k1", "k2"}


@pytest.mark.parametrize("roster_first", [True, False])
@pytest.mark.parametrize("folder", ["José Núñez", "Jose@uni.edu", "JNunez"])
def test_a_known_students_name_or_address_makes_no_second_student(course, folder, roster_first):
    steps = [
        lambda: run(course, "roster", roster(course, CLASS)[1]),
        lambda: collect(course, {f"{folder}/{NB}": "a"}),
    ]
    assert [step().status for step in steps[:: 1 if roster_first else -1]] == [0, 0]
    assert (filed(course), enrolled(course)) == ({f"jnunez/{NB}": "a"}, {"bo"})


@pytest.mark.parametrize(
    ("name", "doubt"),
    [
        (f"Kim Lee/{NB}", "k1 or k2"),
        (f"Nunez Jose/{NB}", "jnunez"),
        (f"nezjos_12_901_{NB}", "jnunez"),
        (f"{MOODLE.format('Jose Nunez', 7)}/{NB}", "jnunez"),
    ],
)
def test_a_sender_who_may_be_a_known_student_waits(course, name, doubt):
    run(course, "roster", roster(course, CLASS)[1])
    finished = collect(course, {name: "a"})
    assert (finished.status, filed(course), enrolled(course)) == (1, {}, {"bo"})
    assert f"they may be {doubt}, or" in finished.said


def test_identify_removes_a_student_who_was_only_a_folders_name(course):
    run(course, "roster", roster(course, CLASS)[1])
    collect(course, {f"pepe/{NB}": "a", f"bo/{NB}": "b"})
    assert run(course, "identify", "02", "pepe", "José Núñez").status == 0
    assert run(course, "identify", "02", "bo", "k1").status == 0
    assert (filed(course), enrolled(course)) == ({f"jnunez/{NB}": "a", f"k1/{NB}": "b"}, {"bo"})
    assert "may be jnunez" in collect(course, {"pepe/a.ipynb": "c"}, lesson="00").said
    assert "Did you mean 'José Núñez'" in run(course, "excuse", "02", "jose nunez").said
