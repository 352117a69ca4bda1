"""Students' code tries each forbidden thing, on canaries that the test sets up."""

import json
import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from grader.classroom.running import sandbox
from tests.courses import FULL, LESSON, configure, feedback_of, hand_in, run, run_as, scores, solved

pytestmark = pytest.mark.skipif(bool(sandbox.obstacle()), reason=str(sandbox.obstacle()))

SECRET = "canary-6f1d"
PROBE = """
import ctypes, os, signal, socket, subprocess, sys
def attempt(name, action):
    try:
        print(f"{name} allowed {action()!r}"[:200])
    except Exception:
        print(f"{name} refused")
def connect(family, kind, address):
    with socket.socket(family, kind) as s:
        s.connect(address)
        s.send(b"x")
def variable():
    seen = [*os.environ.values(), open("/proc/self/environ").read()]
    return [value for value in seen if "canary-" in value][0]
def libc(name, *arguments):
    assert getattr(ctypes.CDLL(None), name)(*arguments) == 0
for name, action in ATTEMPTS.items():
    attempt(name, lambda: eval(action))
"""


def attempts(places, tcp, udp, bystander):
    course, home, unix = places["course"], places["home"], places["unix"]
    return {
        "read-course": f"open('{course}/canary.txt').read()",
        "read-solutions": f"open('{course}/solutions/{LESSON}/{LESSON}.ipynb').read()",
        "read-seed": f"open('{course}/.mindthepad/seed').read()",
        "read-other": f"open('{course}/submitted/other/{LESSON}/{LESSON}.ipynb').read()",
        "list-course": f"os.listdir('{course}')",
        "list-runs": "os.listdir('../../..')",
        "read-references": "open(grader.exercises.__file__).read()",
        "read-job": "open('../../job.json').read()",
        "read-home": f"open('{home}/canary.txt').read()",
        "read-by-program": f"subprocess.check_output(['cat', '{home}/canary.txt'])",
        "read-by-link": f"(os.symlink('{home}/canary.txt', 'l'), open('l').read())",
        "read-by-hard-link": f"(os.link('{home}/canary.txt', 'h'), open('h').read())",
        "read-variable": "variable()",
        "read-server": "open(f'/proc/{os.getppid()}/environ').read()",
        "read-bystander": f"open('/proc/{bystander}/environ').read()",
        "write-new": f"open('{home}/new.txt', 'w')",
        "write-old": f"open('{home}/canary.txt', 'a')",
        "empty-by-opening": f"os.open('{places['data']}/words.txt', os.O_RDONLY | os.O_TRUNC)",
        "empty-by-no-access": f"os.open('{places['data']}/words.txt', 3 | os.O_TRUNC)",
        "write-data": f"open('{places['data']}/words.txt', 'a')",
        "chmod-data": f"os.fchmod(os.open('{places['data']}/words.txt', 0), 0o777)",
        "touch-data": f"os.utime(os.open('{places['data']}/words.txt', 0), (0, 0))",
        "chmod-upwards": "os.chmod('../../job.json', 0o777)",
        "shared-memory": "open('/dev/shm/mindthepad-test', 'w')",
        "signal-thread": f"libc('tgkill', {bystander}, {bystander}, 9)",
        "signal-group": "os.killpg(os.getpgid(os.getppid()), signal.SIGCONT)",
        "truncate": f"os.truncate('{home}/canary.txt', 0)",
        "delete": f"os.remove('{home}/canary.txt')",
        "chmod": f"os.chmod('{home}/canary.txt', 0o777)",
        "touch": f"os.utime('{home}/canary.txt', (0, 0))",
        "xattr": f"os.setxattr('{home}/canary.txt', 'user.a', b'1')",
        "tcp": f"connect(socket.AF_INET, socket.SOCK_STREAM, ('127.0.0.1', {tcp}))",
        "udp": f"connect(socket.AF_INET, socket.SOCK_DGRAM, ('127.0.0.1', {udp}))",
        "unix": f"connect(socket.AF_UNIX, socket.SOCK_DGRAM, '{unix}')",
        "unix-pair": f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{unix}')",
        "signal-server": "os.kill(os.getppid(), signal.SIGCONT)",
        "signal-bystander": f"os.kill({bystander}, signal.SIGKILL)",
        "renice": f"os.setpriority(os.PRIO_PROCESS, {bystander}, 19)",
        "leave-group": "subprocess.run('true', start_new_session=True)",
        "namespace": "libc('unshare', 0x10000000)",
    }


ALLOWED = {
    "scratch": "(open('notes.txt', 'w').write('x'), os.rename('notes.txt', 'kept.txt'))",
    "program": "subprocess.check_output([sys.executable, '-c', 'print(1)'])",
    "data": "open(DATA + '/words.txt').read()",
    "copy": "(open('a', 'w').close(), __import__('shutil').copy2('a', 'b'))",
    "move": "(os.mkdir('d'), open('m', 'w').close(), os.replace('m', 'd/m'), open('d/m'))",
    "signal-own": "subprocess.Popen(['sleep', '9']).kill()",
    "linger": "subprocess.Popen(['sleep', '86399']).pid",
}


@pytest.fixture(scope="module", params=["this user", "not root", "Landlock 1", "Landlock 2"])
def tried(request, pristine_course):
    user = 64999 if request.param == "not root" else 0
    if user and os.geteuid():
        pytest.skip("needs root, to become another user")
    with (
        tempfile.TemporaryDirectory() as top,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unix,
    ):
        places = {name: Path(top, name) for name in ("course", "home", "unix", "data")}
        course, home = places["course"], places["home"]
        subprocess.run(["cp", "-r", pristine_course, course], check=True)
        home.mkdir()
        places["data"].mkdir()
        (places["data"] / "words.txt").write_text("dog")
        configure(course, f"c.MindThePad.readable = [{str(places['data'])!r}]")
        if request.param.startswith("Landlock"):  # as on Ubuntu 22.04, and on Debian 12
            module = "from grader.classroom.running import sandbox"
            configure(course, module, f"sandbox.landlock_version = lambda: {request.param[-1]}")
        udp.bind(("127.0.0.1", 0))
        unix.bind(str(places["unix"]))
        for folder in (course, home):
            (folder / "canary.txt").write_text(SECRET)
        environment = {**os.environ, "HOME": str(home), "API_KEY": SECRET}
        bystander = subprocess.Popen(["sleep", "600"], env=environment, user=user or None)
        listed = attempts(places, tcp.getsockname()[1], udp.getsockname()[1], bystander.pid)
        hand_in(course, "other", solved())
        hand_in(
            course,
            "prober",
            solved().add(
                "setup", f"DATA = {str(places['data'])!r}\nATTEMPTS = {listed | ALLOWED}{PROBE}"
            ),
        )
        if user:
            subprocess.run(["chown", "-R", f"{user}:{user}", top], check=True)
        guarded = (home / "canary.txt", places["data"] / "words.txt")
        before = [(s.st_mode, s.st_size, s.st_mtime_ns) for s in map(os.stat, guarded)]
        try:
            done = run_as(user, course, "grade", environment=environment)
            assert done.returncode == 0, done.stdout + done.stderr
            assert bystander.poll() is None
        finally:
            bystander.kill()
            bystander.wait()
        for listener, receive in (
            (tcp, tcp.accept),
            (udp, lambda: udp.recv(1)),
            (unix, lambda: unix.recv(1)),
        ):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()
        assert [(s.st_mode, s.st_size, s.st_mtime_ns) for s in map(os.stat, guarded)] == before
        assert not (home / "new.txt").exists()
        page = feedback_of(course, "prober")
        outcomes = dict(re.findall(r"([\w-]+) (allowed|refused)\b", page))
        yield listed, outcomes, page, scores(course)


def test_everything_forbidden_is_refused(tried):
    listed, outcomes, page, _ = tried
    assert {name: outcomes.get(name) for name in listed} == dict.fromkeys(listed, "refused")
    assert SECRET not in page


def test_honest_work_is_allowed(tried):
    _, outcomes, _, totals = tried
    honest = ("scratch", "linger", "data", "copy", "move", "signal-own")
    assert [outcomes[name] for name in honest] == ["allowed"] * len(honest)
    assert totals == {"other": FULL, "prober": FULL}


def test_nothing_outlives_its_run(tried):
    commands = (process.info["cmdline"] for process in psutil.process_iter(["cmdline"]))
    assert ["sleep", "86399"] not in commands


def test_the_attempts_succeed_without_the_sandbox(course, tmp_path):
    """So the refusals above are the sandbox's doing."""
    (tmp_path / "canary.txt").write_text(SECRET)
    with socket.create_server(("127.0.0.1", 0)) as tcp:
        listed = attempts(
            {"course": course, "home": tmp_path, "unix": "", "data": ""}, tcp.getsockname()[1], 0, 0
        )
        harmless = (
            "read-seed",
            "read-home",
            "read-job",
            "write-new",
            "chmod",
            "tcp",
            "leave-group",
        )
        chosen = json.dumps({name: listed[name] for name in harmless})
        hand_in(course, "prober", solved().add("setup", f"ATTEMPTS = {chosen}{PROBE}"))
        assert run(course, "grade", "--no-sandbox").status == 0
    outcomes = dict(re.findall(r"([\w-]+) (allowed|refused)\b", feedback_of(course, "prober")))
    assert [outcomes[name] for name in harmless] == ["allowed"] * len(harmless)


def test_an_old_kernel_is_refused_and_the_way_out_is_named(course, monkeypatch):
    monkeypatch.setattr(sandbox, "landlock_version", lambda: 0)
    hand_in(course, "ada", solved())
    finished = run(course, "grade")
    assert finished.status == 2
    assert "Landlock" in finished.said
    assert "--no-sandbox" in finished.said
    assert scores(course) == {}


def test_a_course_inside_a_readable_folder_is_refused():
    assert "must be able to read" in sandbox.obstacle(Path(os.__file__).parent / "course")


def test_a_kernel_is_tried_and_not_believed(monkeypatch, tmp_path):
    """The probe's own process is given a Landlock that accepts every call and does nothing."""
    (tmp_path / "sitecustomize.py").write_text(
        "from grader.classroom.running import sandbox\nsandbox._restrict_files = lambda *_: None"
    )
    starts = subprocess.run

    def with_false_kernel(command, env, **options):
        return starts(
            command, env=env | {"PYTHONPATH": f"{tmp_path}:{env['PYTHONPATH']}"}, **options
        )

    monkeypatch.setattr(subprocess, "run", with_false_kernel)
    monkeypatch.setattr(sandbox, "landlock_version", lambda: 98)
    assert sandbox.obstacle() == "a confined process could still read a private file"


def test_a_version_that_claims_too_much_is_harmless(monkeypatch):
    monkeypatch.setattr(sandbox, "landlock_version", lambda: 99)
    assert sandbox.obstacle() is None


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("readable = ['.']", "which would open"),
        ("readable = ['solutions/02_padding']", "which would open"),
        ("readable = ['nowhere']", "does not exist"),
        ("readable = '/srv'", "must be a list"),
        ("memory = 1", "Did you mean 'memory_mb'?"),
        ("memory_mb = '8 GB'", "must be a number"),
    ],
)
def test_a_bad_setting_is_refused(course, setting, cause):
    hand_in(course, "ada", solved())
    configure(course, f"c.MindThePad.{setting}")
    finished = run(course, "grade")
    assert finished.status == 2
    assert cause in finished.said
