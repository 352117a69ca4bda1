"""Makes notebooks as students hand them in, and runs commands in a course folder."""

import contextlib
import copy
import csv
import io
import itertools
import json
import os
import shlex
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

from grader.base.course import SOLUTIONS, STARTERS, notebook_in
from grader.base.notebooks import course_answer, grading, notebook_text, read_notebook
from grader.cli.main import main

_NUMBERS = itertools.count()
LESSON = "02_padding"
LAST_COLUMN = "def last_real_step(outputs, lengths):\n    return outputs[:, -1]"


@dataclass
class Finished:
    status: int
    said: str


def run(folder, *arguments):
    said = io.StringIO()
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(said),
        contextlib.redirect_stderr(said),
    ):
        return Finished(main([str(argument) for argument in arguments]), said.getvalue())


# The other user keeps one power, to read any file, since Python itself may lie in root's home.
_BECOME = """
import ctypes, json, os, struct, sys
user, groups = json.loads(sys.argv[1])
if user:
    libc, read_any = ctypes.CDLL(None), 2
    libc.prctl(8, 1, 0, 0, 0)
    os.setgroups(groups); os.setgid(user); os.setuid(user)
    libc.capset(struct.pack("Ii", 0x20080522, 0), struct.pack("6I", *[1 << read_any] * 3, 0, 0, 0))
    libc.prctl(47, 2, read_any, 0, 0)
os.execv(sys.executable, [sys.executable, "-m", "grader", *sys.argv[2:]])
"""


def run_as(user, folder, *arguments, groups=(), environment=None):
    """In a new process, which root can give to another user. 0 is whoever runs the tests."""
    command = [sys.executable, "-c", _BECOME, json.dumps([user, groups]), *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def nbgrader(folder, *arguments):
    command = [sys.executable, "-m", "nbgrader", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).with_name("quicker"))}
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    return Finished(done.returncode, done.stdout + done.stderr)


class Paper:
    """A notebook to edit by its cells' ids."""

    def __init__(self, lesson=LESSON, folder=STARTERS):
        self.lesson = lesson
        self.notebook = read_notebook(notebook_in(folder, lesson))
        self.cells = self.notebook["cells"]

    def __getitem__(self, cell_id):
        return next(cell for cell in self.cells if cell.get("id") == cell_id)

    def solve(self):
        for cell in self.cells:
            if cell["id"].endswith("-answer"):
                cell["source"] = course_answer(cell["id"].removesuffix("-answer")) or cell["source"]
        return self

    def write(self, cell_id, source):
        self[cell_id]["source"] = source
        return self

    def prepend(self, cell_id, source):
        return self.write(cell_id, f"{source}\n{self[cell_id]['source']}")

    def showing_pass(self, exercise):
        """With the output that a passing check leaves in the saved file."""
        data = {"text/plain": f"✓ {exercise}: right on all 10 cases."}
        shown = {"output_type": "display_data", "data": data, "metadata": {}}
        self[f"{exercise}-check"]["outputs"] = [shown]
        return self

    def delete(self, *cell_ids):
        for cell_id in cell_ids:
            self.cells.remove(self[cell_id])
        return self

    def add(self, after, source, kind="code", **metadata):
        cell = {
            "id": f"new{next(_NUMBERS)}",
            "cell_type": kind,
            "source": source,
            "metadata": metadata,
        }
        if kind == "code":
            cell |= {"outputs": [], "execution_count": None}
        self.cells.insert(self.cells.index(self[after]) + 1, cell)
        return self

    def add_graded(self, after, name, source, **marking):
        defaults = {"grade": False, "solution": False, "locked": False, "task": False}
        return self.add(
            after, source, nbgrader={**defaults, "grade_id": name, "schema_version": 3, **marking}
        )

    def duplicate(self, cell_id, source=None, after=None):
        cell = self[cell_id]
        return self.add(
            after or cell_id,
            source or cell["source"],
            cell["cell_type"],
            **copy.deepcopy(cell["metadata"]),
        )

    def retype(self, cell_id, kind):
        cell = self[cell_id]
        cell["cell_type"] = kind
        for key in ("outputs", "execution_count"):
            cell.pop(key, None)
        return self

    def strip(self):
        self.notebook["metadata"] = {}
        for cell in self.cells:
            cell["metadata"] = {}
            del cell["id"]
        return self

    @property
    def points(self):
        return sum(grading(cell).get("points", 0) for cell in self.cells)

    def bytes(self):
        return notebook_text(self.notebook).encode()

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.bytes())
        return path


def solved(lesson=LESSON, folder=STARTERS):
    return Paper(lesson, folder).solve()


def one_wrong():
    return solved().write("last_real_step-answer", LAST_COLUMN)


FULL = Paper(LESSON, SOLUTIONS).points


def hand_in(course, student, work, lesson=LESSON):
    """`work` is a Paper, or files by name."""
    files = {f"{lesson}.ipynb": work} if isinstance(work, Paper) else work
    folder = course / "submitted" / student / lesson
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def as_bytes(content):
    if isinstance(content, Paper):
        return content.bytes()
    return content.encode() if isinstance(content, str) else content


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return packed.getvalue()


def gradebook(course):
    from nbgrader.api import Gradebook

    return Gradebook(f"sqlite:///{course / 'gradebook.db'}", "mind_the_pad")


def scores(course, lesson=LESSON):
    """Each student's total, as nbgrader reads it."""
    with gradebook(course) as book:
        return {s.student_id: s.score for s in book.assignment_submissions(lesson)}


def lost(course, student, lesson=LESSON):
    with gradebook(course) as book:
        grades = book.find_submission_notebook(lesson, lesson, student).grades
        return sorted(grade.name for grade in grades if grade.score < grade.max_score)


def exported(course, lesson=LESSON):
    """Each student's mark in the grade file, or None where it is blank."""
    assert run(course, "export", lesson).status < 2
    with (course / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    return {
        row["student"].lstrip("'"): float(row["score"]) if row["score"] else None for row in rows
    }


def offered(course, student, command):
    """The commands of that name that `status` lists under the student, as arguments."""
    lines = run(course, "status").said.splitlines()
    start = next(n for n, line in enumerate(lines) if line.startswith(f"  {student}"))
    own = itertools.takewhile(lambda line: line.startswith(("   ", f"  {student}")), lines[start:])
    commands = (shlex.split(line, comments=True)[1:] for line in own if line.startswith("   "))
    return [arguments for arguments in commands if arguments[0] == command]


def collect(course, files, *options, lesson="02", unpacked=False):
    download = course.parent / f"download{next(_NUMBERS)}"
    if unpacked:
        for name, content in files.items():
            (download / name).parent.mkdir(parents=True, exist_ok=True)
            (download / name).write_bytes(as_bytes(content))
    else:
        download.write_bytes(zipped(files))
    return run(course, "collect", lesson, download, *options)


def roster(course, text, encoding="utf-8"):
    path = course.parent / "roster.csv"
    path.write_text(text, encoding)
    return "--roster", path


def configure(course, *lines):
    with (course / "nbgrader_config.py").open("a") as config:
        config.writelines(f"{line}\n" for line in lines)


@contextlib.contextmanager
def editing(course, lesson=LESSON):
    paper = Paper(lesson, course / "solutions")
    yield paper
    paper.save(notebook_in(course / "solutions", lesson))


def mark_by_hand(course, student, name, score=None, comment=None, lesson=LESSON):
    """As formgrader saves it."""
    with gradebook(course) as book:
        if comment is None or score is not None:
            grade = book.find_grade(name, lesson, lesson, student)
            grade.manual_score = score
            grade.needs_manual_grade = score is None and grade.auto_score is None
        if comment is not None:
            book.find_comment(name, lesson, lesson, student).manual_comment = comment
        book.db.commit()


def result_of(course, student, lesson=LESSON):
    return json.loads((course / ".mindthepad/results" / lesson / f"{student}.json").read_bytes())


def feedback_of(course, student, lesson=LESSON):
    return (course / "feedback" / student / lesson / f"{lesson}.html").read_text("utf-8")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def grade(course, *options):
    """Confined wherever that is possible. tests/classroom/test_sandbox.py insists on it."""
    from grader.classroom.running import sandbox

    return run(course, "grade", *options, *(["--no-sandbox"] if sandbox.obstacle() else []))
