"""A student and an instructor, in real JupyterLab in real Chromium."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.courses import LESSON, grade, hand_in, one_wrong, run

PATIENCE = 180_000
SETTINGS = {"notebook-extension/tracker": {"windowingMode": "none"}}


@contextmanager
def server(folder, home, *command):
    """Yields the address that it prints."""
    for plugin, values in SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    offline = {
        "LabApp": {"extension_manager": "readonly"},
        "ServerApp": {"ip": "127.0.0.1", "port": 0, "allow_root": True},
    }
    (home / "config/jupyter_server_config.json").write_text(json.dumps(offline))
    places = {"JUPYTER_CONFIG_DIR": str(home / "config"), "JUPYTER_DATA_DIR": str(home / "data")}
    with subprocess.Popen(
        [sys.executable, "-m", *command, "--no-browser"],
        cwd=folder,
        env=os.environ | places,
        stderr=subprocess.PIPE,
        errors="replace",
    ) as process:
        try:
            addresses = (
                re.search(r"http://127\.0\.0\.1:\d+\S*\?token=\w+", line) for line in process.stderr
            )
            yield next(filter(None, addresses))[0]
        finally:
            process.terminate()
            process.communicate()


class Notebook:
    def __init__(self, page):
        self.page = page
        page.set_default_timeout(PATIENCE)
        page.get_by_text("| Idle").wait_for()

    def cell(self, text):
        editor = self.page.locator(".cm-content", has_text=text)
        return self.page.locator(".jp-CodeCell").filter(has=editor).first

    def run(self, text, replacement=None):
        self.cell(text).scroll_into_view_if_needed()
        self.cell(text).locator(".cm-content").click()
        if replacement:
            self.page.keyboard.press("ControlOrMeta+a")
            self.page.keyboard.insert_text(replacement)
        self.page.keyboard.press("Control+Enter")

    def shows(self, text, words):
        expect(self.cell(text).locator(".jp-OutputArea")).to_contain_text(words, timeout=PATIENCE)
        assert "Traceback" not in self.cell(text).inner_text()

    def menu(self, name, item, confirm=None):
        self.page.locator(".lm-MenuBar-itemLabel", has_text=re.compile(f"^{name}$")).click()
        self.page.locator(".lm-Menu-itemLabel", has_text=item).first.click()
        if confirm:
            self.page.locator(".jp-Dialog").get_by_role("button", name=confirm).click()

    def save(self):
        with self.page.expect_response(lambda r: r.request.method == "PUT" and "contents" in r.url):
            self.page.keyboard.press("ControlOrMeta+s")


ANSWER, CHECK = "def last_real_step(outputs, lengths):", 'grader.check("last_real_step"'


def test_a_students_day(tmp_path, browser):
    with server(tmp_path, tmp_path / "home", "grader", "start") as address:
        home = browser.new_context(viewport={"width": 1280, "height": 1000}).new_page()
        home.goto(address)
        expect(home.locator("a.go")).to_contain_text("Begin with 00")
        row = home.locator("tr", has_text="02 · ")

        def opened():
            with home.expect_popup() as popup:
                row.get_by_role("link").click()
            return Notebook(popup.value)

        book = opened()
        menus = book.page.locator(".lm-MenuBar-itemLabel").all_inner_texts()
        assert ("Course" in menus, "Nbgrader" in menus) == (True, False)
        expect(book.page.get_by_text(re.compile("Create Assignment|Jupyter news"))).to_have_count(0)

        # Before anything else has run.
        book.run(CHECK)
        book.shows(CHECK, "Run All Above Selected Cell")

        # An endless loop, under Run All.
        book.run(ANSWER, f"{ANSWER}\n    open('looping', 'w').close()\n    while True: pass")
        book.menu("Run", re.compile("^Run All Cells$"))
        while not (tmp_path / "work" / LESSON / "looping").exists():
            book.page.wait_for_timeout(200)
        book.menu("Kernel", "Interrupt Kernel")
        book.shows("print(last_real_step(", "line 3 in last_real_step: while True: pass")
        book.page.get_by_text("| Idle").wait_for()
        expect(book.cell(CHECK).locator(".jp-OutputArea-output")).to_have_count(0)

        book.run(ANSWER, f"{ANSWER}\n    return outputs[torch.arange(len(lengths)), lengths + 1]")
        book.run(CHECK)
        book.shows(CHECK, "One small change")
        expect(book.cell(CHECK).locator("u")).to_have_text("lengths + 1")
        book.run(ANSWER, f"{ANSWER}\n    return outputs[torch.arange(len(lengths)), lengths - 1]")
        book.run(CHECK)
        book.shows(CHECK, "✓ last_real_step")
        book.menu("Run", re.compile("^Run All Cells$"))
        book.page.get_by_label("width").fill("3")
        expect(book.page.get_by_text("T = 7 →").locator("visible=true")).to_have_count(1)
        book.shows('grader.check("last_step_either_side"', "not attempted")

        # A new kernel replaces the tick, and the exercise is still solved.
        book.menu("Kernel", re.compile("^Restart Kernel…$"), "Confirm Kernel Restart")
        book.page.get_by_text("| Idle").wait_for()
        book.run(CHECK)
        book.shows(CHECK, "has no value in this kernel")
        book.save()
        expect(row).to_contain_text("1 of", timeout=PATIENCE)
        assert "is open, so nothing was changed" in run(tmp_path, "reset", "02").said

        book.menu("File", "Close and Shut Down Notebook", "Ok")
        book.page.wait_for_function("!document.querySelector('.jp-Notebook')")
        book.page.close()
        book = opened()
        expect(book.page.get_by_text("model not found")).to_have_count(0)
        expect(book.page.get_by_text("mean(1)", exact=True).locator("visible=true")).to_have_count(
            1
        )
        book.run("print(last_real_step(", 'import grader; grader.solution("last_real_step")')
        book.shows("grader.solution", "The course's answer")
        book.save()
        book.menu("File", "Close and Shut Down Notebook", "Ok")
        while run(tmp_path, "reset", "02").status:
            book.page.wait_for_timeout(200)
        expect(row).to_contain_text("0 of", timeout=PATIENCE)
        home.context.close()


def test_formgrader_opens_what_grade_recorded(course, tmp_path, browser):
    hand_in(course, "ada", one_wrong())
    assert grade(course).status == 0
    with server(course, tmp_path, "jupyterlab") as address:
        page = browser.new_page()
        page.set_default_timeout(PATIENCE)
        page.goto(re.sub(r"/lab.*\?", "/formgrader/gradebook?", address))
        for link in (LESSON, LESSON, "Submission #1"):
            with page.expect_navigation():
                page.locator("#main-table").get_by_role("link", name=link).click()
        expect(page.get_by_text("you took the same last column")).to_be_visible(timeout=PATIENCE)
        expect(page.locator("input#masked_max")).to_have_attribute(
            "placeholder", "2", timeout=PATIENCE
        )
        page.close()
