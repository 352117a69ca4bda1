"""Each limit stops only the exercise that broke it. Most are lowered here, to be quick."""

import os
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from grader.base.errors import UserError
from grader.classroom.intake.submission import Submission
from grader.classroom.marking.marker import Marker
from grader.classroom.repair.choice import candidates
from grader.classroom.running import sandbox
from grader.classroom.running.job import Confinement, Job, Setup, Step
from grader.classroom.running.launchers import Spawner, new_launcher
from grader.classroom.running.limits import MB, RunLimits
from grader.classroom.running.runner import JobRunner
from grader.classroom.template import Part, Template
from tests.courses import LESSON, Paper, one_wrong, solved

LOW = RunLimits(cell_seconds=2, check_seconds=1, memory_mb=900, written_mb=5, written_files=50)
NAME = f"{LESSON}.ipynb"
TEMPLATE = Template(LESSON, [Part(LESSON, Paper().notebook)])


@pytest.fixture(scope="module")
def runner():
    with new_launcher() as launcher:
        yield JobRunner(launcher, Confinement(sandbox=not sandbox.obstacle()), LOW)


def mark(runner, paper):
    marked = Marker(TEMPLATE, runner, lambda _: 7).mark(Submission({NAME: paper.bytes()}))
    missed = [mark["name"] for mark in marked.marks if mark["score"] < mark["points"]]
    return missed, " ".join(marked.notes), [hold.cause for hold in marked.holds]


def answering(*lines):
    body = "".join(
        f"\n    {line}" for line in ("import os, subprocess, sys, threading, time", *lines)
    )
    return solved().write("masked_mean-answer", f"def masked_mean(outputs, lengths):{body}")


SLEEPER = (
    "[sys.executable, '-S', '-c', 'import time; time.sleep(60)']"
    if os.name == "nt"
    else "['sleep', '60']"
)
BREACHES = {
    "loop": (["while True: pass"], "ran for more than"),
    "sleep": (["time.sleep(10**6)"], "ran for more than"),
    "deaf loop": (
        ["while True:", "    try: time.sleep(9)", "    except BaseException: pass"],
        "ran for",
    ),
    "printing loop": (["while True: print('x' * 1000)"], "ran for more than"),
    "memory": (
        ["kept = [torch.ones(10**7) for _ in range(30)]", "time.sleep(9)"],
        "900 MB of memory",
    ),
    "processes": (
        [f"[subprocess.Popen({SLEEPER}) for _ in range(40)]", "time.sleep(9)"],
        "32 processes",
    ),
    "threads": (
        [
            "[threading.Thread(target=time.sleep, args=(9,)).start() for _ in range(300)]",
            "time.sleep(9)",
        ],
        "256 threads",
    ),
    "bytes": (
        ["[open(f'{n}', 'wb').write(bytes(10**6)) for n in range(9)]", "time.sleep(9)"],
        "5 MB",
    ),
    "files": (["[open(f'{n}', 'w').close() for n in range(60)]", "time.sleep(9)"], "50 files"),
    "abort": (["os.abort()"], "crashed Python"),
}


@pytest.mark.parametrize("breach", BREACHES)
def test_a_breach_costs_one_exercise(runner, breach):
    lines, cause = BREACHES[breach]
    if "ran for" not in cause:
        runner = replace(runner, limits=replace(LOW, check_seconds=8))
    missed, notes, holds = mark(runner, answering(*lines))
    assert missed == ["masked_mean"]
    assert cause in notes
    assert [cause in hold for hold in holds] == ([] if breach == "abort" else [True])


def test_a_loop_outside_any_answer_costs_nothing(runner):
    missed, notes, holds = mark(runner, solved().prepend("masked_mean-answer", "while True: pass"))
    assert missed == holds == []
    assert "masked_mean-answer was stopped" in notes


def test_a_notebook_that_never_stops_crashing_is_left_to_a_person(runner):
    paper = solved().add("setup", "import os\n" + "os._exit(1)\n" * 5)
    with pytest.raises(UserError, match="again and again"):
        mark(replace(runner, limits=replace(LOW, stops=3)), paper)


@pytest.mark.skipif(sys.platform != "linux", reason="pins processes to a core")
def test_waiting_for_a_busy_core_is_not_counted(runner):
    """Three seconds pass on the clock, and the limit is two, but most are spent in the queue."""
    core = min(os.sched_getaffinity(0))
    crowd = f"import os; os.sched_setaffinity(0, [{core}])\nwhile True: pass"
    hogs = [
        subprocess.Popen([sys.executable, "-S", "-c", crowd], start_new_session=True)
        for _ in range(4)
    ]
    work = (
        f"import os, time; os.sched_setaffinity(0, [{core}]); start = time.time()\n"
        "while time.time() < start + 3: pass\nprint('done')"
    )
    try:
        unpinned = replace(runner, confinement=Confinement(sandbox=False))
        log = unpinned.run(Job(Setup(LESSON), [Step(0, work, 2)]))
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    assert log.stops == []
    assert log.steps[0].outputs == [("stdout", "done\n")]


@pytest.mark.parametrize("code", ["time.sleep(10**6)", "while True: time.sleep(0.5)"])
def test_a_sleeper_is_stopped_where_the_system_calls_it_running(runner, monkeypatch, code):
    """As psutil does on macOS and Windows."""
    monkeypatch.setattr(psutil.Process, "status", lambda _: psutil.STATUS_RUNNING)
    log = runner.run(Job(Setup(LESSON), [Step(0, f"import time\n{code}", 1)]))
    assert [stop.cause for stop in log.stops] == ["ran for more than 1 seconds"]


def test_marking_needs_no_fork():
    paper = (
        one_wrong().add("setup", "import os\nos._exit(1)").prepend("masked_max-answer", "input()")
    )
    with Spawner() as launcher:
        missed, notes, _ = mark(JobRunner(launcher, Confinement(sandbox=False)), paper)
    assert missed == ["last_real_step"]
    assert "crashed Python" in notes


def test_an_oversized_submission_is_refused_unread(tmp_path):
    with (tmp_path / "huge.ipynb").open("wb") as file:
        file.truncate(101 * MB)
    assert "limit of 100 MB" in Submission.read(tmp_path).problem


def test_an_oversized_notebook_is_refused_unparsed():
    with pytest.raises(UserError, match="limit of 50 MB"):
        candidates(Submission({"a.ipynb": bytes(51 * MB)}), TEMPLATE, [])


@pytest.mark.skipif(os.name == "nt", reason="links need privilege")
def test_a_link_is_never_followed(tmp_path):
    (tmp_path / f"{LESSON}.ipynb").symlink_to(__file__)
    read = Submission.read(tmp_path)
    assert read.files == {}
    assert "is a link" in read.problem
