"""Exports and the report, from one class graded once."""

import csv
import io
import shutil
import zipfile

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


def export(course, lesson, content, *options):
    (course / "theirs.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    (course / "grades.csv").unlink(missing_ok=True)
    finished = run(course, "export", lesson, "--into", "theirs.csv", *options)
    return finished, finished.status < 2 and (course / "grades.csv").read_bytes().decode()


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
    finished, written = export(graded, "02", CANVAS)
    assert written == FILLED
    assert "Canvas's own late policy applies the penalty" in finished.said
    assert "No submission, so left as they were: Away, Al." in finished.said


def test_a_gradebook_saved_by_excel_comes_back_in_its_form(graded):
    assert export(graded, "02", as_excel_saves(CANVAS))[1] == as_excel_saves(FILLED)


def test_ids_saved_as_decimals_and_headings_in_capitals_still_match(graded):
    def resaved(text):
        return text.replace(",1,007", ",1.0,007").replace("Student,ID", "STUDENT,id")

    assert export(graded, "02", resaved(CANVAS))[1] == resaved(FILLED)


def test_the_excused_stay_so_and_the_unmatched_are_listed(graded):
    finished, written = export(
        graded, "02", CANVAS.replace("EX,3.00", "EX,EX").replace(",hub,", ",x,")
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
        ("02", CANVAS.encode("cp1252"), "CSV UTF-8"),
        ("02", CANVAS.encode("utf-16"), "CSV UTF-8"),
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
    assert [name.removesuffix("-feedback.html") for name in names] == [
        "Kim Lee_71_assignsubmission_file/00_start",
        "Sam ONeil_72_assignsubmission_file_00_start",
        f"bad_3_13_{LESSON}",
        f"doe_1_11_{LESSON}",
        f"hub/{LESSON}",
        f"roe_LATE_2_12_{LESSON}",
    ]
    assert f"{FULL - 1.5} of {FULL}" in last


def test_a_mark_for_a_replaced_submission_is_not_exported(graded, tmp_path):
    course = shutil.copytree(graded, tmp_path / "course")
    hand_in(course, "doe-1", one_wrong())
    assert "doe-1, 02_padding: it has changed since it was graded" in run(course, "export").said


def test_the_report_in_a_browser(graded, browser):
    assert run(graded, "report", "02").status == 0
    page, requested = browser.new_page(), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((graded / "report.html").as_uri())

    def row(table, text):
        return page.locator(f"table.{table} tr", has_text=text).inner_text()

    assert (page.title(), len(requested), page.locator("img").count()) == ("Class report", 1, 0)
    assert row("spread", "full marks").split() == ["full", "marks", "1"]
    assert "33% (1 of 3)" in row("rates", "last_real_step")
    assert "cut short" in row("needing", "bad-3")
    mistake = row("mistakes", "last-column-not-last-step")
    assert mistake.startswith("2")
    assert "hub" in mistake
    assert MARKUP in mistake
    section = mistake.split("\t")[2]
    assert any(f"## {section}" in cell["source"].replace("`", "") for cell in Paper().cells)
