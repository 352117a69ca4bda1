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


def test_a_wrong_answer_a_hint_and_a_right_answer(tmp_path, browser):
    with server(tmp_path, tmp_path / "home", "grader", "start") as address:
        page = browser.new_page(viewport={"width": 1200, "height": 1000})
        page.set_default_timeout(PATIENCE)
        page.goto(address)
        expect(page.locator(".jp-RenderedMarkdown h1")).to_contain_text("00", timeout=PATIENCE)
        page.goto(re.sub(r"/lab.*\?", f"/doc/tree/{LESSON}/{LESSON}.ipynb?", address))
        page.get_by_text("| Idle").wait_for()

        def cell(text):
            return (
                page.locator(".jp-CodeCell")
                .filter(has=page.locator(".cm-content", has_text=text))
                .first
            )

        def execute(text, replacement=None):
            editor = cell(text).locator(".cm-content")
            cell_place = page.locator(".jp-CodeCell", has_text=text)
            cell_place.first.scroll_into_view_if_needed()
            editor.click()
            if replacement:
                page.keyboard.press("ControlOrMeta+a")
                page.keyboard.insert_text(replacement)
            page.keyboard.press("Control+Enter")

        def shows(text, words):
            expect(cell(text).locator(".jp-OutputArea")).to_contain_text(words, timeout=PATIENCE)

        answer, check = "def last_real_step(outputs, lengths):", 'grader.check("last_real_step"'
        execute("import grader")
        execute(answer, f"{answer}\n    return outputs[:, -1]")
        execute(check)
        shows(check, "you took the same last column")
        expect(cell(check).locator("[role=img]").first).to_be_visible()
        assert "Traceback" not in cell(check).inner_text()

        page.keyboard.press("b")
        page.keyboard.press("Enter")
        page.keyboard.type('grader.hint("last_real_step")')
        page.keyboard.press("Control+Enter")
        shows("grader.hint", "Hint 1 of")

        execute(answer, f"{answer}\n    return outputs[torch.arange(len(lengths)), lengths - 1]")
        execute(check)
        shows(check, "✓ last_real_step")
        with page.expect_response(
            lambda response: response.request.method == "PUT" and "contents" in response.url
        ):
            page.keyboard.press("ControlOrMeta+s")
        page.close()
    assert re.search(rf"{LESSON} +1 of", run(tmp_path, "progress").said)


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
