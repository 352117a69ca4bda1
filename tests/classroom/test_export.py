"""Exports, from one class graded once."""

import csv
import io
import shutil
import zipfile

import nbformat
import pytest

from tests.courses import (
    FULL,
    LESSON,
    Paper,
    grade,
    gradebook,
    hand_in,
    one_wrong,
    run,
    snapshot,
    solved,
    zipped,
)

NB = f"{LESSON}.ipynb"
MARKUP = "<img src=x onerror=\"document.title='run'\">"
CANVAS = f"""\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz 1 (7),Lab 2: Padding (8),Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,5.00,{FULL}.00,(read only)
"Doe, Jané",1,007,jd,A,4.50,,90.00
"=1+1, Roe",2,,rr,A,EX,3.00,
"Bad, Bo",3,,bb,A,1.00,,
"Away, Al",4,,aa,A,,,
"Hub, Hu",5,,hub,A,,,
"""
EMPTY = CANVAS.replace("EX,3.00", "EX,")
MOODLE = """\
Identifier,Full name,Email address,Status,Grade,Maximum Grade,Last modified (grade),Feedback
Participant 71,Kim Lee,k@x.edu,Submitted,,{top},-,"good, really"
Participant 72,Sam O'Neil,s@x.edu,Submitted,,{top},-,
Participant 73,Al Away,a@x.edu,No submission,,{top},-,
"""


@pytest.fixture(scope="module")
def graded(new_course):
    course = new_course()
    canvas = {f"doe_1_11_{NB}": solved(), f"roe_LATE_2_12_{NB}": one_wrong(), f"bad_3_13_{NB}": "{"}
    moodle = {
        "Kim Lee_71_assignsubmission_file/a.ipynb": solved("00_start"),
        "Sam ONeil_72_assignsubmission_file_a.ipynb": Paper("00_start"),
    }
    for lesson, files in (("02", canvas), ("00", moodle)):
        (course / "download.zip").write_bytes(zipped(files))
        assert run(course, "collect", lesson, "download.zip").status == 0
    hand_in(course, "hub", one_wrong())
    with gradebook(course) as book:
        book.update_or_create_student("roe-2", first_name="=1+1", last_name=MARKUP)
    grade(course)
    with gradebook(course) as book:
        book.find_grade("last_real_step", LESSON, LESSON, "hub").manual_score = 0.5
        book.db.commit()
    return course


NAMED = ("--column", "Lab 2: Padding")


def export(course, lesson, content, *options, encoding="utf-8"):
    (course / "theirs.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    (course / "grades.csv").unlink(missing_ok=True)
    finished = run(course, "export", lesson, "--into", "theirs.csv", *options)
    return finished, finished.status < 2 and (course / "grades.csv").read_bytes().decode(encoding)


def as_excel_saves(text):
    written = io.StringIO()
    rows = (
        [c.replace(".", ",") if c[:1].isdigit() else c for c in row]
        for row in csv.reader(io.StringIO(text))
    )
    csv.writer(written, delimiter=";").writerows(rows)
    return "\ufeff" + written.getvalue()


FILLED = (
    CANVAS.replace("4.50,,", f"4.50,{FULL},")
    .replace("EX,3.00", f"EX,{FULL - 2}")
    .replace("hub,A,,", f"hub,A,,{FULL - 1.5}")
)


def test_plain_csv_leaves_the_ungraded_blank_and_formulas_as_text(graded):
    finished = run(graded, "export", "02")
    with (graded / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["student"]: row for row in csv.DictReader(file)}
    marks = {"doe-1": f"{FULL}", "roe-2": f"{FULL - 2}", "hub": f"{FULL - 1.5}"}
    assert {who: row["score"] for who, row in rows.items()} == marks | dict.fromkeys(
        ["bad-3", "kim-lee", "sam-oneil"], ""
    )
    assert (rows["roe-2"]["name"], rows["roe-2"]["late"]) == (f"'=1+1 {MARKUP}", "yes")
    assert finished.status == 1
    assert "Left blank: bad-3" in finished.said


def test_a_canvas_gradebook_changes_only_in_its_column(graded):
    finished, written = export(graded, "02", CANVAS, *NAMED)
    assert written == FILLED
    assert "Canvas's own late policy applies the penalty" in finished.said
    assert "No submission, so left as they were: Al Away." in finished.said


def test_a_gradebook_saved_by_excel_comes_back_in_its_form(graded):
    assert export(graded, "02", as_excel_saves(CANVAS), *NAMED)[1] == as_excel_saves(FILLED)


def test_ids_saved_as_decimals_and_headings_in_capitals_still_match(graded):
    def resaved(text):
        return text.replace(",1,007", ",1.0,007").replace("Student,ID", "STUDENT,id")

    assert export(graded, "02", resaved(CANVAS), *NAMED)[1] == resaved(FILLED)


def test_the_excused_stay_so_and_the_unmatched_are_listed(graded):
    finished, written = export(
        graded, "02", CANVAS.replace("EX,3.00", "EX,EX").replace(",hub,", ",x,"), *NAMED
    )
    assert "EX,EX" in written
    assert "Unmatched: hub" in finished.said


@pytest.mark.parametrize(
    "headings",
    [None, "ID,Vollständiger Name,E-Mail,Status,Bewertung,Bestwertung,Zuletzt geändert,Kommentar"],
)
def test_a_moodle_worksheet_is_filled_in_any_language_and_scaled(graded, headings):
    sheet = MOODLE.format(top="100.00")
    if headings:
        sheet = sheet.replace(sheet.partition("\n")[0], headings).replace(
            "Participant ", "Teilnehmer/in"
        )
    finished, written = export(graded, "00", sheet)
    assert written == sheet.replace("k@x.edu,Submitted,", "k@x.edu,Submitted,100").replace(
        "s@x.edu,Submitted,", "s@x.edu,Submitted,0"
    )
    assert "marks are scaled" in finished.said


@pytest.mark.parametrize(
    ("lesson", "content", "cause"),
    [
        ("02", CANVAS, "already holds marks"),
        (
            "02",
            EMPTY.replace("Lab 2: Padding", "Padding quiz").replace("Quiz 1", "Lab 2"),
            "not clear",
        ),
        ("02", EMPTY.replace(f"{FULL}.00", ""), "--out-of 18"),
        ("02", EMPTY.replace(f"{FULL}.00", '"1,000"'), "gives '1,000' as the maximum"),
        ("02", EMPTY.replace(EMPTY.splitlines(True)[2], ""), "does not give the maximum"),
        ("00", MOODLE.format(top=""), "--out-of"),
        ("02", zipped({"xl/workbook.xml": "x"}), "CSV UTF-8"),
        ("02", "a,b\n1,2\n", "neither a Canvas gradebook"),
        ("02", CANVAS.replace("Lab 2: Padding", "Lab"), "give --column"),
        (
            "00",
            MOODLE.format(top=3).replace("Participant 7", "Participant 9"),
            "another assignment",
        ),
    ],
)
def test_a_file_that_cannot_be_filled_is_refused_with_its_cause(graded, lesson, content, cause):
    finished, _ = export(graded, lesson, content)
    assert finished.status == 2
    assert cause in finished.said
    assert not (graded / "grades.csv").exists()


@pytest.mark.parametrize("title", ["Lab 2: Padding", "Padding", "02_padding"])
def test_an_empty_column_is_found_by_its_title(graded, title):
    sheet, filled = (text.replace("Lab 2: Padding", title) for text in (EMPTY, FILLED))
    assert export(graded, "02", sheet)[1] == filled


def test_a_column_with_the_lessons_very_name_is_written_over(graded):
    sheet, filled = (text.replace("Lab 2: Padding", "02 Padding") for text in (CANVAS, FILLED))
    assert export(graded, "02", sheet)[1] == filled


def test_a_midterm_is_not_overwritten_for_its_title(graded):
    sheet = (
        "Student,ID,Section,Padding and masks midterm (1),Homework 2 (2)\n"
        "Points Possible,,,100,18\nDoe,1,A,93,\n"
    )
    for text in (sheet, sheet.replace("Homework 2", "Homework")):
        finished, written = export(graded, "02", text)
        assert (finished.status, written) == (2, False)
        assert "--column" in finished.said
    assert "Doe,1,A,93,18\n" in export(graded, "02", sheet, "--column", "Homework 2")[1]


@pytest.mark.parametrize(
    ("top", "options", "mark"),
    [('"1,000.00"', [], "888.89"), ("1 000", [], "888.89"), ("", ["--out-of", "9"], "8")],
)
def test_marks_are_scaled_to_the_columns_maximum(graded, top, options, mark):
    written = export(graded, "02", EMPTY.replace(f"{FULL}.00", top), *options)[1]
    assert f"EX,{mark}," in written


@pytest.mark.parametrize(
    ("encoding", "change"),
    [
        ("cp1252", lambda text: text),
        ("utf-16", lambda text: text),
        ("utf-8", lambda text: f"Grades, spring term\n\n{text}"),
        ("utf-8", lambda text: f"sep=,\r\n{text}".replace(",007,", ',"007",').rstrip()),
        ("utf-8", lambda text: text.replace(",,,,,,Manual", '"two\nlines",,,,,,Manual')),
    ],
    ids=["Windows-1252", "UTF-16", "title", "quotes", "line break"],
)
def test_a_file_as_a_spreadsheet_saves_it_comes_back_byte_for_byte(graded, encoding, change):
    export(graded, "02", change(EMPTY).encode(encoding), encoding=encoding)
    assert (graded / "grades.csv").read_bytes() == change(FILLED).encode(encoding)


def test_canvas_with_split_names(graded):
    sheet = "LastName,FirstName,ID,Section,Padding (8)\n    Points Possible,,,,18\nDoe,Jané,1,A,\n"
    assert export(graded, "02", sheet)[1] == sheet.replace("1,A,", "1,A,18")


def test_canvas_feedback_opens_under_the_name_of_the_file_that_was_sent(graded):
    run(graded, "export", "02", "--feedback", "pages.zip")
    with zipfile.ZipFile(graded / "pages.zip") as pages:
        notebook = nbformat.reads(pages.read(f"roe_LATE_2_12_{LESSON}-feedback.ipynb").decode(), 4)
    nbformat.validate(notebook)
    assert f"{FULL - 2} of {FULL} points" in notebook.cells[0].outputs[0].data["text/html"]


def test_a_lone_column_that_is_named_for_another_lesson_is_not_filled(graded):
    sheet = "Student,ID,Section,{} (8)\nPoints Possible,,,18\nDoe,1,A,\n"
    assert export(graded, "02", sheet.format("Week 3"))[1].endswith("Doe,1,A,18\n")
    assert "not clear" in export(graded, "02", sheet.format("Start here"))[0].said


@pytest.mark.parametrize(
    "command",
    [
        ["export", "02", "--output", "gradebook.db"],
        ["export", "02", "--output", "a.csv", "--feedback", "a.csv"],
        ["export", "02", "--output", "lessons"],
        ["report", "--output", "nbgrader_config.py"],
        ["release", "--output", f"solutions/{LESSON}/{NB}"],
        ["gradescope", "02", "--output", ".mindthepad/seed"],
    ],
)
def test_no_output_is_written_over_the_course(graded, command):
    before = snapshot(graded)
    assert run(graded, *command).status == 2
    assert snapshot(graded) == before


def test_a_column_can_be_named(graded):
    assert export(graded, "02", CANVAS.replace("Lab 2: Padding", "Lab"), "--column", "Lab")[
        1
    ] == FILLED.replace("Lab 2: Padding", "Lab")


def test_feedback_is_bundled_under_the_names_that_each_lms_gave(graded):
    names = []
    for lesson in ("00", "02"):
        run(graded, "export", lesson, "--feedback", "pages.zip")
        with zipfile.ZipFile(graded / "pages.zip") as pages:
            names += pages.namelist()
            last = pages.read(names[-2]).decode()
    assert [name.replace("-feedback", "") for name in names] == [
        "Kim Lee_71_assignsubmission_file/00_start.html",
        "Sam ONeil_72_assignsubmission_file_00_start.html",
        f"bad_3_13_{NB}",
        f"doe_1_11_{NB}",
        f"hub/{LESSON}.html",
        f"roe_LATE_2_12_{NB}",
    ]
    assert f"{FULL - 1.5} of {FULL}" in last


def test_a_mark_for_a_replaced_submission_is_not_exported(graded, tmp_path):
    course = shutil.copytree(graded, tmp_path / "course")
    hand_in(course, "doe-1", one_wrong())
    assert "doe-1, 02_padding: it has changed since it was graded" in run(course, "export").said
