"""The class report in a browser, and the page of mistakes that names no one."""

import html
import re
import shutil

import pytest
from playwright.sync_api import expect

from grader.classroom.lms.people import Person
from grader.classroom.reports.anonymity import Anonymiser
from grader.classroom.running import sandbox
from grader.classroom.running.runner import JobRunner
from tests.courses import (
    FULL,
    LAST_COLUMN,
    LESSON,
    Paper,
    collect,
    grade,
    hand_in,
    one_wrong,
    roster,
    run,
    solved,
)

NB = f"{LESSON}.ipynb"
MARKUP = "</script><img src=x onerror=document.title='run'>"
ODD = "zoé #1 50%"
ESSAY = next(
    c
    for c in Paper().cells
    if c["cell_type"] == "markdown" and c["metadata"].get("nbgrader", {}).get("solution")
)
LONG = (
    "The network goes on stepping through the padding, so its state drifts away from the last word."
)
QUESTION = max((c["source"] for c in Paper().cells if c["cell_type"] == "markdown"), key=len)
SIGNED = '''def masked_mean(outputs, lengths):  # by Quentin
    """Quentin Okafor, 20270042"""
    quentins_mask = torch.arange(outputs.size(1)) <= lengths[:, None]
    assert len(lengths) < 20270042, "ask Okafor"
    total = (outputs * quentins_mask[:, :, None]).sum(dim=1)
    return total / lengths[:, None]'''
CLASS = f"""id,name,lms_id,group
ada,Ada Ames,1,Owls
al,Al Owl,2,Owls
{ODD},Zoé Núñez,3,
quo,Quentin Okafor,4,
bad,{MARKUP},5,
away,Away Person,6,
pair1,Pair One,7,Two
pair2,Pair Two,8,Two
""" + "".join(f"extra{n},Extra {n},,\n" for n in range(120))
EVERYONE = 133


def with_essay(paper, text):
    return paper.write(ESSAY["id"], text)


@pytest.fixture(scope="module")
def graded(new_course):
    course = new_course()
    collect(course, {f"owls_1_9_{NB}": solved()}, *roster(course, CLASS))
    shared = with_essay(one_wrong(), "Yes.")
    work = {
        ODD: with_essay(one_wrong(), f"{QUESTION}\n{LONG}"),
        "quo": with_essay(solved().write("masked_mean-answer", SIGNED), f" {LONG.upper()} "),
        "bad": {NB: "{"},
        "held": {NB: with_essay(one_wrong(), QUESTION), "b.ipynb": solved()},
        **dict.fromkeys(("pair1", "pair2"), with_essay(solved(), "Yes.")),
        **dict.fromkeys(("twin1", "twin2"), shared),
        **dict.fromkeys(("blank1", "blank2"), Paper()),
    }
    for student, paper in work.items():
        hand_in(course, student, paper)
    grade(course)
    assert run(course, "report", "--output", "../else where/my report.html").status == 0
    return course


@pytest.fixture
def page(graded, browser):
    page, failures = browser.new_page(), []
    page.on("pageerror", lambda error: failures.append(error))
    page.on("request", lambda sent: sent.url.startswith("file:") or failures.append(sent.url))
    page.goto((graded.parent / "else where/my report.html").as_uri())
    yield page
    page.close()
    assert not failures


def names(page):
    return page.locator("#marks tbody th a").all_inner_texts()


def row(page, table, text):
    return page.locator(f"table.{table} tr", has_text=text).inner_text()


def test_everyone_is_listed_and_can_be_searched_for(page):
    expect(page.locator("#count")).to_have_text(f"{EVERYONE} of {EVERYONE}")
    page.locator("#more").scroll_into_view_if_needed()
    expect(page.locator("#marks tbody tr")).to_have_count(EVERYONE)
    assert (page.title(), page.locator("img").count()) == ("Class report", 0)
    for typed, found in (("nunez zoe", ["Zoé Núñez"]), ("held", [MARKUP, "held"]), ("x y z", [])):
        page.fill("#search", typed)
        assert names(page) == found
    page.fill("#search", "away")
    assert row(page, "list", "Away Person").split()[-5:] == ["0", "of", str(FULL), "0%", "absent"]


def test_sorting_puts_those_with_no_mark_last(page):
    total = page.get_by_role("button", name="Total")
    total.click()
    assert names(page)[0] == "Away Person"
    total.click()
    assert set(names(page)[:4]) == {"Ada Ames", "Al Owl", "Pair One", "Pair Two"}
    page.locator("#more").scroll_into_view_if_needed()
    expect(page.locator("#marks tbody tr")).to_have_count(EVERYONE)
    assert set(names(page)[-2:]) == {MARKUP, "held"}


def test_a_student_leads_to_their_term_their_feedback_and_their_notebook(page, graded):
    page.fill("#search", "zoe")
    page.get_by_role("link", name="Zoé Núñez").click()
    expect(page.locator("#student")).to_contain_text("last_real_step, 0 of 2: you took the same")
    notebook = page.get_by_role("link", name=NB).evaluate("link => link.href")
    assert notebook == (graded / "submitted" / ODD / LESSON / NB).as_uri()
    page.get_by_role("link", name="Feedback").click()
    expect(page.locator("#total")).to_have_text(f"{FULL - 2} of {FULL} points")
    page.go_back()
    page.get_by_role("link", name="Students").click()
    page.fill("#search", "al owl")
    page.get_by_role("link", name=str(FULL), exact=True).click()
    expect(page.locator("h1")).to_contain_text("feedback for Al Owl")


def test_a_lesson_leaves_held_work_out_of_its_figures(page):
    page.get_by_role("link", name=f"of {FULL}").click()
    mean = (4 * FULL + 4 * (FULL - 2)) / 10
    expect(page.locator("section:visible")).to_contain_text(f"10 marked. Their mean is {mean:g} ")
    assert row(page, "spread", "full marks").split() == ["full", "marks", "4"]
    assert "50% (5 of 10)" in row(page, "rates", "last_real_step")
    assert "cut short" in row(page, "needing", MARKUP)
    count, _, section, who = row(page, "mistakes", "last-column-not-last-step").split("\t")
    assert (count, who) == ("3", f"twin1; twin2; Zoé Núñez ({ODD})")
    assert any(f"## {section}" in cell["source"].replace("`", "") for cell in Paper().cells)
    page.get_by_role("link", name="121 students").click()
    expect(page.locator("#count")).to_have_text(f"121 of {EVERYONE}")


def test_identical_work_is_listed_but_not_a_groups_a_starter_or_a_short_answer(page):
    listed = page.locator("table.identical tbody td:first-child").all_text_contents()
    assert [" ".join(who.split()) for who in listed] == [
        "Ada Ames (ada); held",
        "twin1; twin2",
        f"Quentin Okafor (quo); Zoé Núñez ({ODD})",
    ]


@pytest.mark.parametrize("view", ["students", "lessons", f"lesson/{LESSON}", "student/held"])
def test_it_fits_a_phone(page, view):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{page.url}#{view}")
    expect(page.locator("section:visible")).to_have_attribute("id", re.compile(f"^{view[:7]}"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.skipif(bool(sandbox.obstacle()), reason="there is no sandbox")
def test_a_mistake_is_shown_with_its_fault_underlined_and_no_names(page):
    page.get_by_role("link", name=f"of {FULL}").click()
    page.locator("tr", has_text="masked_mean").get_by_role("link", name="Show answers").click()
    shown = page.locator("section:target")
    expect(shown.locator("u")).to_have_text(["torch.arange(outputs.size(1)) <= lengths[:, None]"])
    expect(shown).to_contain_text("total = (outputs * name1[:, :, None]).sum(dim=1)")
    expect(shown.locator("em").first).to_contain_text("on padding")
    assert not re.search("(?i)quentin|okafor|2027|twin|zoé|ada", page.content())


def test_a_second_report_runs_no_code_and_nor_does_one_with_no_sandbox(
    graded, tmp_path, monkeypatch
):
    course = shutil.copytree(graded, tmp_path / "course")
    monkeypatch.delattr(JobRunner, "run")
    assert run(course, "report").status == 0
    first = (graded.parent / "else where/my report-mistakes.html").read_text("utf-8")
    assert (course / "report-mistakes.html").read_text("utf-8") == first
    shutil.rmtree(course / ".mindthepad/examples", ignore_errors=True)
    monkeypatch.setattr(sandbox, "obstacle", lambda *_: "this is not Linux")
    assert "this is not Linux" in run(course, "report").said
    shown = html.unescape((course / "report-mistakes.html").read_text("utf-8"))
    assert LAST_COLUMN.splitlines()[1] in shown
    assert not re.search("(?i)<u>|quentin|okafor|2027", shown)


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("x = outputs.max(1)  # Max Long", "x = outputs.max(1)  "),
        ("print(f'{x} by Bobby', r\"#\", '''a\nBobby''')", 'print("…", "…", "…")'),
        ("x = 'unclosed, Bobby", 'x = "…"'),
        ("bobbyMask = jd7 + 李明 + s123456", "name1 = name2 + name3 + name4"),
        ("self.bobby = f(bobby=1).priya()", "self.name1 = f(name1=1).name2()"),
        ("def bobby(x, nick=1): ...", "def name1(x, name2=1): ..."),
        ("x.nanmean(dim=1) * 1e-9 + 10000 + 20270042", "x.nanmean(dim=1) * 1e-9 + 10000 + …"),
        ("torch.einsum('bt,bth->bh', m, x) - float('-inf')", None),
        ("row_idx, seq_lens = f(x, reduction='mean')", None),
    ],
)
def test_code_keeps_only_what_cannot_name_its_author(code, shown):
    people = [Person("jd7", "Max Long"), Person("p", "Priya Rao")]
    pieces = Anonymiser([solved().notebook], people).pieces(code, set())
    assert "".join(piece.text for piece in pieces) == (shown or code)
