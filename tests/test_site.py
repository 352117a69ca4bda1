"""The website shows every lesson's pictures, gives away no answer, and reads on a phone."""

import html
import re

import pytest
from playwright.sync_api import expect

from grader.base.course import SOLUTIONS, STARTERS, lessons_in
from grader.base.notebooks import is_answer
from tests.courses import run
from tests.lesson_code import cells_of


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    finished = run(folder, "site")
    assert finished.status == 0, finished.said
    return folder / "site"


def squeezed(text):
    return re.sub(r"\s+", "", text)


@pytest.mark.parametrize("lesson", lessons_in(STARTERS))
def test_a_lesson_has_its_pictures_and_none_of_its_answers(site, lesson):
    page = (site / "lessons" / f"{lesson}.html").read_text("utf-8")
    text = squeezed(html.unescape(re.sub(r"<[^>]+>", "", page)))
    assert 'role="img"' in page
    assert "✓" not in text.replace("✓auditpassed", "")
    starter = squeezed("".join(cell["source"] for cell in cells_of(STARTERS, lesson).values()))
    answers = [cell["source"] for cell in cells_of(SOLUTIONS, lesson).values() if is_answer(cell)]
    lines = {
        squeezed(line.partition("  #")[0]) for source in answers for line in source.splitlines()
    }
    secret = [line for line in lines if len(line) > 20 and line not in starter]
    assert secret
    assert [line for line in secret if line in text] == []


def test_it_fits_a_phone_in_both_themes_and_its_sliders_and_search_work(site, browser):
    backgrounds = set()
    for scheme in ("light", "dark"):
        page = browser.new_page(viewport={"width": 375, "height": 700}, color_scheme=scheme)
        for name in ("syllabus", "docs/instructors", "lessons/02_padding"):
            page.goto((site / f"{name}.html").as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= 375
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    page.get_by_label("width").fill("3")
    expect(page.get_by_text("T = 7 →").locator("visible=true")).to_have_count(1)
    page.goto(f"{(site / 'search.html').as_uri()}?q=PackedSequence")
    expect(page.locator("#search-results")).to_contain_text("03 · ", timeout=30_000)


def test_a_folder_of_other_files_is_not_written_into(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert run(tmp_path, "site", "--output", ".").status == 2
    assert (tmp_path / "index.html").read_text() == "mine"
