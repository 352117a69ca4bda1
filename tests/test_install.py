"""The package works away from the checkout, and run.py recovers from an interrupted set-up."""

import importlib.util
import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from unittest import mock

import pytest

from grader.base.course import SHIPPED, STARTERS, lessons_in
from tests.courses import Paper, scores

USE = """
import contextlib, os, shutil, sys
from unittest import mock
import grader
from grader.classroom.running import sandbox
from grader.cli.main import main
assert grader.__file__.startswith(sys.argv[1]), grader.__file__
with mock.patch("jupyterlab.labapp.LabApp.launch_instance"), contextlib.chdir("."):
    assert main(["start"]) == 0
assert main(["init", "course", "--lessons", "00"]) == 0
shutil.copytree("course/solutions", "course/submitted/ada")
os.chdir("course")
sys.exit(main(["grade", *["--no-sandbox"] * bool(sandbox.obstacle())]))
"""


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_installed_from_a_git_url_it_carries_the_lessons(tmp_path):
    """pip builds a wheel from the clone, so this tries the wheel too."""
    origin, site = tmp_path / "origin", tmp_path / "site packages"
    for folder in ("grader", "lessons", "solutions", "docs"):
        shutil.copytree(SHIPPED / folder, origin / folder)
    for name in ("pyproject.toml", "README.md", "LICENSE", "nbgrader_config.py", ".gitignore"):
        shutil.copy(SHIPPED / name, origin)
    git = ["git", "-C", origin, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *command], check=True)
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--quiet"]
    url = f"git+{origin.as_uri()}"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", site, url], check=True
    )

    environment = {**os.environ, "PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", USE, site], cwd=tmp_path, env=environment, check=True)
    assert lessons_in(tmp_path / "work") == lessons_in(STARTERS)
    assert (
        lessons_in(tmp_path / "course/solutions")
        == lessons_in(tmp_path / "course/lessons")
        == ["00_start"]
    )
    assert scores(tmp_path / "course", "00_start") == {"ada": Paper("00_start").points}


@pytest.fixture
def script(tmp_path):
    """A copy of run.py whose pip and venv only record what they are asked."""
    for name in ("run.py", "pyproject.toml", "tested-versions.txt"):
        shutil.copy(SHIPPED / name, tmp_path)
    spec = importlib.util.spec_from_file_location("run", tmp_path / "run.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

    def create(*_, **__):
        module.PYTHON.parent.mkdir(parents=True)
        module.PYTHON.touch()

    module.venv, module.pip_install = mock.Mock(create=create), mock.Mock()
    module.pip_settings = lambda: "" if module.PYTHON.exists() else None
    return module


def test_an_interrupted_set_up_starts_again_from_nothing(script):
    script.pip_install.side_effect = KeyboardInterrupt
    with pytest.raises(SystemExit, match="Run this again"):
        script.main([])
    (script.VENV / "half of torch").touch()

    script.pip_install = mock.Mock()
    script.set_up(with_tests=False)
    assert not (script.VENV / "half of torch").exists()
    assert script.pip_install.call_args_list[0].args[0] == "torch==2.13.0"


def test_set_up_runs_only_when_something_is_missing_or_stale(script):
    def installs(with_tests):
        script.pip_install.reset_mock()
        script.set_up(with_tests)
        return script.pip_install.called

    assert [installs(tests) for tests in (False, False, True, False, True)] == [
        True,
        False,
        True,
        False,
        False,
    ]
    (script.ROOT / "tested-versions.txt").write_text("numpy==1")
    assert installs(False)


@pytest.mark.parametrize(
    ("system", "settings", "gpu", "cpu_index"),
    [
        ("Linux", "", None, True),
        ("Linux", "", "smi", False),
        ("Linux", "global.index-url='x'", None, False),
        ("Darwin", "", None, False),
    ],
)
def test_where_torch_comes_from(script, system, settings, gpu, cpu_index):
    with (
        mock.patch("platform.system", return_value=system),
        mock.patch("shutil.which", return_value=gpu),
    ):
        assert (script.TORCH_CPU_INDEX in script.torch_source(settings)) == cpu_index


def test_a_platform_without_pytorch_is_explained(script):
    with mock.patch.multiple("platform", system=lambda: "Darwin", machine=lambda: "x86_64"):
        assert "Intel Macs" in script.platform_problem()


def test_audit_needs_no_package_but_torch(tmp_path):
    """As after `pip install torch` and `pip install --no-deps`, where even NumPy is missing."""
    wanted = (
        "torch",
        "functorch",
        "torchgen",
        "typing_extensions",
        "sympy",
        "mpmath",
        "networkx",
        "jinja2",
        "markupsafe",
        "filelock",
        "fsspec",
    )
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if path.name.removesuffix(".py") in wanted:
            (tmp_path / path.name).symlink_to(path)
    shutil.copytree(SHIPPED / "grader", tmp_path / "grader")
    script = "import grader, torch\nmodel = torch.nn.Embedding(10, 4)\n"
    script += (
        "print(grader.audit(model, [[3, 1, 4], [1, 5]], call=lambda m, x, n: m(x).mean(1)).cause)"
    )
    command = [sys.executable, "-S", "-W", "ignore", "-c", script]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == "mean"


def test_a_windows_path_that_is_too_long_is_explained(script, monkeypatch):
    with mock.patch.multiple("platform", system=lambda: "Windows", machine=lambda: "AMD64"):
        monkeypatch.setattr(script, "long_paths", lambda: False)
        monkeypatch.setattr(script, "ROOT", "x" * 67)
        assert script.platform_problem() is None
        monkeypatch.setattr(script, "ROOT", "x" * 68)
        assert "Move the folder" in script.platform_problem()
        monkeypatch.setattr(script, "long_paths", lambda: True)
        assert script.platform_problem() is None


def test_python_3_15_gets_a_pytorch_that_is_built_for_it():
    with mock.patch("sys.version_info", (3, 15, 0)):
        assert runpy.run_path(str(SHIPPED / "run.py"))["TORCH"] == "torch>=2.15"
