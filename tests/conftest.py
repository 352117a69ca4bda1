import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.courses import run

# Beside those marked `long`: what trains a model, downloads one, or waits for nbgrader or a limit.
LONG = (
    *(f"solutions/{number}_" for number in ("08", "09", "10", "11", "13", "14", "15", "16")),
    "tests/auditing/test_audit_hugging_face.py",
    *(f"tests/classroom/test_{name}.py" for name in ("every_lesson", "homework", "limits", "term")),
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """The long tests wait to be asked for: by `-m long`, or by any other choice of tests."""
    for item in items:
        if item.nodeid.startswith(LONG):
            item.add_marker("long")
    if config.args_source is pytest.Config.ArgsSource.TESTPATHS and not config.option.keyword:
        config.option.markexpr = config.option.markexpr or "not long"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI on Linux has everything, so a skip there hides a test. It need not run as root, though."""
    report = yield
    is_required = os.environ.get("CI") and sys.platform == "linux"
    if is_required and report.skipped and "needs root" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def pristine_course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine") / "course"
    assert run(folder.parent, "init", folder, "--lessons", "00,02").status == 0
    return folder


@pytest.fixture(scope="session")
def new_course(pristine_course, tmp_path_factory):
    def make():
        return shutil.copytree(pristine_course, tmp_path_factory.mktemp("class") / "my course é")

    return make


@pytest.fixture
def course(new_course):
    return new_course()


@pytest.fixture
def shared_folder():
    """One that other users can enter, as pytest's own are not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)
