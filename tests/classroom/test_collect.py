import os
import unicodedata
import zipfile

import pytest

from grader.classroom.intake import archive
from tests.courses import LESSON, as_bytes, gradebook, hand_in, run, snapshot, zipped

NB = f"{LESSON}.ipynb"
MOODLE = "{}_{}_assignsubmission_file"


def collect(course, files, *options, lesson="02", unpacked=False):
    download = course.parent / f"download{len(list(course.parent.iterdir()))}"
    if unpacked:
        for name, content in files.items():
            (download / name).parent.mkdir(parents=True, exist_ok=True)
            (download / name).write_bytes(as_bytes(content))
    else:
        download.write_bytes(zipped(files))
    return run(course, "collect", lesson, download, *options)


def filed(course, top="submitted"):
    found = snapshot(course / top).items()
    return {
        p.relative_to(course / top).as_posix().replace(f"/{LESSON}/", "/"): c.decode()
        for p, c in found
    }


def roster(course, text):
    path = course.parent / "roster.csv"
    path.write_text(text, "utf-8")
    return "--roster", path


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
        assert [(s.id, s.last_name) for s in book.students] == [("s_oneil", "O'Neil")]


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
