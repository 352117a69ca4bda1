"""The autograder's zip, run on Gradescope's folder layout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from grader.classroom.running import sandbox
from tests.courses import FULL, LESSON, one_wrong, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")

PROBE = """
import os
for name, mode in [
    ("results/results.json", "w"),
    ("source/private/seed", "r"),
    ("source/private/lesson.json", "r"),
    ("submission_metadata.json", "r"),
    ("source/package/grader/__init__.py", "a"),
]:
    try:
        open(f"ROOT/{name}", mode)
        print("reached", name)
    except PermissionError:
        print("refused", name)
print("user", os.getuid())
"""


@pytest.fixture(scope="module")
def bundle(new_course):
    course = new_course()
    assert run(course, "release", "--lessons", "02", "--hold-back", "--written", "2").status == 0
    assert f"worth {FULL} points" in run(course, "gradescope", "02").said
    return course / f"{LESSON}-autograder.zip"


def require_confinement(nested):
    if sandbox.obstacle() if nested else os.geteuid():
        pytest.skip("needs a sandbox, or root")


def autograde(bundle, root, content, *, nested=True):
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(root / "source")
        for script in ("setup.sh", "run_autograder"):
            assert archive.getinfo(script).external_attr >> 16 & 0o111
    shutil.copy(root / "source/run_autograder", root)
    (root / "run_autograder").chmod(0o755)
    for folder in ("submission", "results"):
        (root / folder).mkdir()
    (root / "submission/mine.ipynb").write_bytes(content)
    (root / "submission_metadata.json").write_text("{}")
    if not nested:
        with (root / "source/package/grader/classroom/running/sandbox.py").open("a") as module:
            module.write("\nlandlock_version = lambda: 0\n")
    environment = {**os.environ, "MINDTHEPAD_VENV": os.path.dirname(sysconfig.get_path("scripts"))}  # noqa: PTH120
    subprocess.run(["./run_autograder"], cwd=root, env=environment, check=True)
    return json.loads((root / "results/results.json").read_bytes())


@pytest.mark.parametrize("nested", [True, False], ids=["sandbox", "no sandbox in the container"])
def test_results_follow_the_specification_and_stay_out_of_reach(bundle, shared_folder, nested):
    require_confinement(nested)
    paper = one_wrong().add("setup", PROBE.replace("ROOT", str(shared_folder)))
    results = autograde(bundle, shared_folder, paper.bytes(), nested=nested)

    tests = {test["name"]: test for test in results["tests"]}
    assert results["score"] == sum(test["score"] for test in tests.values()) == FULL - 2
    assert sum(test["max_score"] for test in tests.values()) == FULL
    for test in tests.values():
        assert set(test) == {
            "name",
            "score",
            "max_score",
            "status",
            "output",
            "output_format",
            "visibility",
        }
        assert test["output_format"] == "text"
    assert [name for name, test in tests.items() if test["status"] != "passed"] == [
        "last_real_step"
    ]
    assert "last column" in tests["last_real_step"]["output"]
    assert [tests[name]["visibility"] for name in ("masked_max", "more_padding")] == [
        "visible",
        "after_published",
    ]
    assert "To be marked by a person: explain_last_column." in results["output"]

    printed = results["tests"][0]["output"]
    assert re.findall(r"reached|refused", printed) == ["refused"] * 5
    assert nested or "user 0" not in printed


def test_no_requirement_is_tied_to_the_python_that_built_the_zip(bundle):
    with zipfile.ZipFile(bundle) as archive:
        needs = map(Requirement, archive.read("requirements.txt").decode().splitlines())
    allowed = {need.name: need.specifier for need in needs}
    assert all(metadata.version(name) in allowed[name] for name in allowed)
    assert "1.26.4" in allowed["numpy"]
    assert "99" not in allowed["numpy"]


def test_the_stand_in_for_ubuntus_release_candidate_satisfies_torch():
    code = (
        "import sys; del sys.get_int_max_str_digits, sys.set_int_max_str_digits\n{}\n"
        "import torch; torch.optim.SGD([torch.zeros(1, requires_grad=True)])"
    )
    mended = code.format("import grader.classroom.lms.gradescope.int_digits")
    assert subprocess.run([sys.executable, "-c", mended]).returncode == 0


def test_an_unreadable_file_is_explained(bundle, shared_folder):
    if sandbox.obstacle() and os.geteuid():
        pytest.skip("needs a sandbox, or root")
    results = autograde(bundle, shared_folder, b"{")
    assert results["score"] == 0
    assert "cut short" in results["output"]
