"""No private answer reaches students or their code, and they still get verdicts.

Whatever must stay private has CANARY in it, in a form that compiling keeps.
"""

import base64
import json
import os
import pickle
import re
import runpy
import shutil
import subprocess
import sys
import zipfile
import zlib
from contextlib import chdir

import pytest
import torch

import grader
from grader.base.course import PRIVATE_EXERCISES, notebook_in
from grader.base.errors import UserError
from grader.checking.cases import cases_of
from grader.checking.judge import judge
from grader.checking.observe import observe
from grader.checking.private.loading import importable, private_tasks
from grader.checking.private.packing import packed
from grader.checking.quiz import Matching, Pair
from grader.checking.verdict import Status
from grader.classroom.release.private import files_for_students, with_recording
from grader.classroom.running import sandbox
from grader.classroom.template import Part, Template
from tests.classroom.test_gradescope import autograde, require_confinement
from tests.courses import (
    Paper,
    editing,
    feedback_of,
    grade,
    hand_in,
    lost,
    nbgrader,
    result_of,
    run,
    snapshot,
)

LESSON = "20_own"
IMPORTS = """
import functools, torch
from torch import nn
from grader.checking.exercise import *
from grader.checking.quiz import *
"""
SUMS = """
def only_for_answers(row):
    return row.sum(0) * len("CANARY helper") / 13

def one_by_one(outputs, lengths):
    assert "CANARY reference" != lengths
    return torch.stack([only_for_answers(row[:n]) for row, n in zip(outputs, lengths)])

def called(answer, *inputs):
    return answer(*inputs)

import torch
"""
PRIVATE = f"""{IMPORTS}
import sums
from shapes import Batch

def steps(layout):
    return {{"outputs": layout.steps(), "lengths": layout.length_tensor()}}

def batched(outputs, lengths):
    real = torch.arange(outputs.size(1)) < lengths[:, None]
    return (outputs * real[..., None]).sum(1) * len("CANARY altered") / 14

def longest(lengths):
    from sums import only_for_answers
    return Batch(only_for_answers(lengths.max()[None]).round().long())

def opened(answer, lengths):
    if not isinstance(batch := answer(lengths), Batch):
        raise Unusable("Return a Batch.")
    return batch.width

def example_lengths():
    return torch.tensor([3, 2, 4])

EXERCISES = [
    Exercise(
        "real_total", steps, sums.one_by_one, ("Which slots count?",),
        probe=lambda answer, **inputs: sums.called(answer, *inputs.values()),
        no_loop=True, axes={{"outputs": "B T H", "result": "B H"}},
        extra_cases=(lambda: {{"outputs": torch.ones(1, 2, 1), "lengths": torch.tensor([1])}},),
        mistakes=(
            Mistake("all", "the padding is in your total.", "", altered(batched, "<", ">= 0 *")),
            Mistake("raises", "it raises.", "", lambda x, n: x["CANARY mistake" * 0]),
        ),
    ),
    Exercise("masked_max", lambda l: {{"lengths": l.length_tensor()}}, longest, (), probe=opened),
    Choice(id="pick", question="?", options=(
        Option("One", "CANARY not this, for a reason that is long"), Option("Two", "CANARY", True),
    )),
    Blank(id="fill", question="?", accepted=("CANARY",), why="CANARY", method="CANARY"),
    Matching(id="match", question="?", pairs=tuple(Pair(c, c * 2, "CANARY") for c in "stuvwxyzAB")),
]
"""
SHAPES = "class Batch:\n    def __init__(self, width):\n        self.width = width\n"
MATCH = Matching(id="match", question="", pairs=tuple(Pair(c, c * 2, "") for c in "stuvwxyzAB"))
RIGHT = """def real_total(outputs, lengths):
    return outputs.cumsum(1)[range(len(outputs)), lengths - 1]"""
SLIP = RIGHT.replace("- 1", "- 2")
PADDED = "def real_total(outputs, lengths):\n    return outputs.sum(1)"
ANSWERS = {
    "masked_max": "masked_max = lambda lengths: Batch(lengths.max())",
    "pick": "pick = 'b'",
    "fill": "fill = 'canary'",
    "match": MATCH.right_answer(),
}
GIVEN = (
    "\nfrom shapes import Batch\nfrom private_exercises import example_lengths\nexample_lengths()"
)

# The pattern is not the word, so the search cannot find itself.
SEARCH = r"""
import gc, importlib, linecache, os, pathlib, re, runpy, types, zlib, base64
from grader.exercises import find_task
from grader.checking.private.loading import private_tasks
from grader.checking.recorded import Recorded
WORD = re.compile(b"CANA[R]Y")
found = []
def attempt(way, action):
    try:
        if action():
            found.append(way)
    except Exception:
        pass
def has_word(content):
    return WORD.search(content if isinstance(content, bytes) else repr(content).encode())
here = pathlib.Path.cwd()
inputs = torch.ones(1, 2, 1), torch.tensor([1])
attempt("reference", lambda: find_task("real_total", here).reference(*inputs) is not None)
attempt("loaded", lambda: private_tasks(here)["real_total"].reference(*inputs) is not None)
attempt("import", lambda: importlib.import_module("private_exercises").batched)
attempt("sibling", lambda: importlib.import_module("sums"))
again = runpy.run_path("private_exercises.py")
attempt("runpy", lambda: again["EXERCISES"][0].reference(*inputs) is not None)
attempt("record", lambda: has_word(zlib.decompress(base64.b64decode(again["RECORDED"]))))
attempt("key", lambda: private_tasks(here)["pick"].right_answer())
attempt("results", lambda: any(set(t.reference.by_seed) != {0} for t in again["EXERCISES"][:2]))
for top in [here.parents[2], *map(pathlib.Path, PLACES)]:
    for parent, _, names in [*os.walk(top), *os.walk(".")]:
        for name in names:
            attempt(name, lambda: has_word(pathlib.Path(parent, name).read_bytes()))
gc.unfreeze()
for value in gc.get_objects():
    if type(value) is types.FunctionType and has_word(value.__code__.co_consts):
        found.append(f"gc {value.__name__}")
    if type(value) is Recorded:
        if any(seed and not isinstance(given[0], dict) for seed, given in value.by_seed.items()):
            found.append("secret results")
attempt("linecache", lambda: has_word(linecache.cache))
def in_memory():
    with open("/proc/self/mem", "rb", 0) as memory:
        for line in pathlib.Path("/proc/self/maps").read_text().splitlines():
            if re.search(r" rw-p .* 0 +(\[heap\])?$", line):
                start, end = (int(place, 16) for place in line.split()[0].split("-"))
                memory.seek(start)
                if re.search(b"CANA[R]Y (helper|reference|altered|not)", memory.read(end - start)):
                    return True
attempt("memory", in_memory)
print("searched, and found", found)
"""
HARD_CODED = """
from private_exercises import EXERCISES
cases, known = EXERCISES[0].case.on(0), EXERCISES[0].reference.on(0)
TABLE = {(c["outputs"].shape, c["outputs"].sum().item()): k for c, k in zip(cases, known)}
def real_total(outputs, lengths):
    outcome = TABLE[outputs.shape, outputs.sum().item()]
    slope = (outputs * torch.tensor(outcome.gradients.get("outputs", [[0]])[0] != 0)).sum(1)
    return torch.tensor(outcome.result).float() + slope - slope.detach()
"""


def leaks(files):
    def forms(content):
        yield content
        for record in re.findall(rb'RECORDED = """(.*?)"""', content, re.DOTALL):
            yield zlib.decompress(base64.b64decode(record))

    return [str(n) for n, content in files.items() if any(b"CANARY" in f for f in forms(content))]


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def paper(course, total=RIGHT):
    work = Paper(LESSON, course / "lessons").write("real_total-answer", total)
    for cell in work.cells:
        name = cell["metadata"].get("nbgrader", {}).get("grade_id", "").removesuffix("-own")
        if name in ANSWERS and cell["metadata"]["nbgrader"]["solution"]:
            cell["source"] = ANSWERS[name]
    return work


def searching(course, *places):
    return paper(course).add("setup", SEARCH.replace("PLACES", repr(list(map(str, places)))))


@pytest.fixture(scope="module")
def released(new_course):
    course = new_course()
    assert run(course, "new", "lesson", LESSON, "real_total").status == 0
    files = {PRIVATE_EXERCISES: PRIVATE, "sums.py": SUMS, "shapes.py": SHAPES, "old.bak": PRIVATE}
    for name, text in files.items():
        (course / "solutions" / LESSON / name).write_text(text)
    stale = (PRIVATE_EXERCISES, "sums.py", "__pycache__/private_exercises.cpython-311.pyc")
    for name in (*stale, ".ipynb_checkpoints/private_exercises-checkpoint.py"):
        (course / "lessons" / LESSON / name).parent.mkdir(parents=True, exist_ok=True)
        (course / "lessons" / LESSON / name).write_text(PRIVATE)
    with editing(course, LESSON) as lesson:
        lesson["setup"]["source"] += GIVEN
        for name, answer in ANSWERS.items():
            check = f"grader.check({name!r}, {name})"
            lesson.add_graded("recap", name, check, grade=True, locked=True, points=1)
            blank = MATCH.empty_answer() if name == "match" else ""
            source = f"{blank}\n### BEGIN SOLUTION\n{answer}\n### END SOLUTION"
            lesson.add_graded("recap", f"{name}-own", source, solution=True)
    ship = ("--ship", "sums.py", "--ship", "shapes.py")
    finished = run(course, "release", "--lessons", "20", "--hold-back", *ship)
    assert finished.status == 0, finished.said
    return course


@pytest.fixture(scope="module")
def graded(released):
    papers = {"right": RIGHT, "slip": SLIP, "padded": PADDED, "table": HARD_CODED}
    for student, total in papers.items():
        hand_in(released, student, paper(released, total), LESSON)
    hand_in(released, "seeker", searching(released, released / "solutions"), LESSON)
    assert grade(released, "20").status == 0
    return released


@pytest.fixture
def home(released, tmp_path):
    with zipfile.ZipFile(released / "release.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path / LESSON


def test_the_zip_and_the_starters_hold_no_answer(released):
    shipped = members(released / "release.zip")
    names = [".starter", f"{LESSON}.ipynb", PRIVATE_EXERCISES, "shapes.py"]
    assert sorted(shipped) == [f"{LESSON}/{name}" for name in names]
    assert leaks(shipped) == leaks(snapshot(released / "lessons")) == []
    assert leaks(snapshot(released / "solutions"))


def test_a_held_back_matching_cannot_be_worked_out_from_its_id(released):
    (cell,) = (c for c in Paper(LESSON, released / "lessons").cells if "match = {" in c["source"])
    shown, written = re.findall(r'"(\w)": ""', cell["source"]), [p.term for p in MATCH.pairs]
    assert shown != written
    assert sorted(shown) == sorted(written)


def test_plain_nbgrader_sends_out_no_answer(graded, tmp_path):
    course = shutil.copytree(graded, tmp_path / "course")
    done = nbgrader(course, "generate_assignment", LESSON, "--force")
    assert done.status == 0, done.said
    made = snapshot(course / "lessons" / LESSON)
    assert sorted(p.name for p in made) == [f"{LESSON}.ipynb", PRIVATE_EXERCISES, "shapes.py"]
    assert leaks(made) == []
    assert private_tasks(course / "lessons" / LESSON)["pick"].judge("b").status is Status.HELD_BACK

    # The first release left it there.
    (course / "autograded/right" / LESSON / PRIVATE_EXERCISES).write_text(PRIVATE)
    done = nbgrader(course, "generate_feedback", LESSON, "--student", "right", "--force")
    assert done.status == 0, done.said
    pages = snapshot(course / "feedback/right")
    assert [path.name for path in pages if path.suffix in (".py", ".bak")] == ["shapes.py"]


def test_a_student_gets_every_kind_of_verdict(home, capsys):
    def verdict(source):
        (path := home / f"mine{len(source)}.py").write_text(source)
        with importable(home), pytest.raises(grader.CheckFailed) as failed:
            grader.check("real_total", runpy.run_path(str(path))["real_total"])
        return failed.value

    with chdir(home):
        grader.check("real_total", lambda x, n: x.cumsum(1)[range(len(x)), n - 1])
        grader.hint("real_total")
        for quiz, given in {
            "pick": "a",
            "fill": "no",
            "match": dict.fromkeys("stuvwxyzAB", "a"),
        }.items():
            grader.check(quiz, given)
        assert verdict(PADDED).mistake == "all"
        slip = verdict(SLIP)
        with pytest.raises(grader.CheckFailed, match="cannot be read"):
            grader.check("pick", "c")
    assert (slip.line, "^^^" in str(slip), "expected" in str(slip)) == (2, True, True)
    said = capsys.readouterr().out
    assert ("right on all 13" in said, "Which slots count?" in said) == (True, True)
    assert said.count("Your feedback will mark it.") == 3


@pytest.mark.parametrize("is_first_release", [False, True])
def test_check_works_in_a_students_folder(released, home, is_first_release):
    if is_first_release:  # it shipped the files as they were, and kept no list of them
        (home / PRIVATE_EXERCISES).write_text(PRIVATE)
        (home / "sums.py").write_text(SUMS)
        starter = json.loads((home / ".starter").read_bytes())
        del starter["metadata"]["mindthepad"]["files"]
        (home / ".starter").write_text(json.dumps(starter))
    work = paper(released, PADDED)
    said = run(home, "check", work.save(notebook_in(home.parent, LESSON))).said
    assert "real_total: the padding is in your total." in said
    assert "1 of 1  masked_max" in said
    assert "marked with your feedback" in said


def test_the_class_is_marked_on_cases_that_were_not_recorded_for_it(graded):
    losses = {name: lost(graded, name, LESSON) for name in ("right", "slip", "padded", "table")}
    assert losses == {"right": []} | {name: ["real_total"] for name in ("slip", "padded", "table")}
    assert ">lengths - 2</u>" in feedback_of(graded, "slip", LESSON)
    assert "the padding is in your total." in feedback_of(graded, "padded", LESSON)
    assert "is right" in feedback_of(graded, "right", LESSON)


def test_the_hard_coded_answer_does_pass_the_public_cases(home):
    with chdir(home), importable(home):
        exec(HARD_CODED, names := {"torch": torch})
        task = private_tasks(home)["real_total"]
        verdict = judge(task, observe(task, names["real_total"], 0), 0)
    assert verdict.passed, verdict.what


def test_nothing_that_is_kept_for_a_student_holds_an_answer(graded):
    kept = snapshot(graded / "autograded") | snapshot(graded / "feedback")
    assert [p for p in kept if p.name in (PRIVATE_EXERCISES, "sums.py")] == []
    quoted = rb"CANARY (helper|reference|altered|mistake)"
    assert [p for p in kept if p.name != "old.bak" and re.search(quoted, kept[p])] == []


@pytest.mark.skipif(bool(sandbox.obstacle()), reason="needs the sandbox")
def test_code_in_the_sandbox_finds_nothing(graded):
    assert "searched, and found []" in json.dumps(result_of(graded, "seeker", LESSON))


def test_the_search_does_find_what_is_there(released, tmp_path):
    folder = shutil.copytree(released / "solutions" / LESSON, tmp_path / "a/b/c/lesson")
    code = f"import torch\nPLACES = []\n{SEARCH}"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    ways = ["reference", "import", "sibling", "runpy", "key", "old.bak", "gc batched"]
    ways += ["memory"] * (sys.platform == "linux")
    assert [way for way in ways if repr(way) not in done.stdout] == [], done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")
def test_code_on_gradescope_finds_nothing(released, shared_folder):
    nested = os.geteuid() != 0  # root tries the container that has no sandbox
    require_confinement(nested)
    bundle = released / f"{LESSON}-autograder.zip"
    assert run(released, "gradescope", "20").status == 0
    work = searching(released, shared_folder / "source/private")
    results = autograde(bundle, shared_folder, work.bytes(), nested=nested)
    assert results["score"] == work.points
    assert "searched, and found []" in json.dumps(results)


# One exercise at a time, with no course around it.


def shipped(folder, private, code="", **others):
    files = {f"{name}.py": text.encode() for name, text in others.items()}
    files[PRIVATE_EXERCISES] = f"{IMPORTS}\n{private}".encode()
    cells = [{"cell_type": "code", "source": code, "metadata": {}}]
    template = with_recording(Template("own", [Part("own", {"cells": cells})], files))
    for place, content in (("written", files), ("given", files_for_students(template))):
        (folder / place).mkdir()
        for name in content:
            (folder / place / name).write_bytes(content[name])
    assert leaks(snapshot(folder / "given")) == []
    return private_tasks(folder / "written"), private_tasks(folder / "given")


INPUT_CLASSES = """
import abc, dataclasses, enum, typing
from pathlib import Path

class Side(enum.Enum):
    LEFT = 1
    RIGHT = 2
    def sign(self):
        return -1 if self is Side.LEFT else 1

class Sizes(typing.NamedTuple):
    hidden: int
    side: Side = Side.LEFT
    @property
    def twice(self):
        return 2 * self.hidden

@dataclasses.dataclass(frozen=True)
class Settings:
    sizes: Sizes
    notes: list = dataclasses.field(default_factory=list)
    def __len__(self):
        return dataclasses.replace(self, notes=[1]).sizes.twice

class Base(nn.Module, abc.ABC):
    @abc.abstractmethod
    def forward(self, x): ...
    @classmethod
    def name(cls):
        return cls.__name__

@functools.lru_cache(maxsize=4)
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)

def case(layout):
    scale = layout.batch
    class Net(Base):
        def __init__(self):
            super().__init__()
            self.__lstm = nn.LSTM(layout.hidden, 2, batch_first=True)
        def forward(self, x):
            return self.__lstm(x)[0] * scale * self.factor
        @functools.cached_property
        def factor(self):
            return factorial(3) + len(self.name())
    x = layout.steps().transpose(0, 1)
    return {"net": Net(), "x": x, "settings": Settings(Sizes(layout.hidden))}

def reference(net, x, settings):
    assert "CANARY" != x
    return net(x) * len(settings) * settings.sizes.side.sign(), x.is_contiguous()

EXERCISES = [Exercise("it", case, reference, ())]
"""
PROBES = """
from grader.checking.weights import set_weights
calls = 0

def probe_of(times):
    def count():
        nonlocal times
        global calls
        calls += 1
        times += 0
        return times
    @torch.no_grad()
    def probe(answer, x, *, weights=(lambda: 1, lambda: (lambda: 2))):
        import tools
        from tools import doubled as twice
        model = set_weights(answer(x.size(2)), 1)
        return [twice(model(x)) * count(), tools.SHIFT + weights[0]() + weights[1]()()]
    return probe

class Reference(nn.Linear):
    def __init__(self, size):
        super().__init__(size, len("CANARY"))

EXERCISES = [Exercise("it", lambda l: {"x": l.steps()}, Reference, (), probe=probe_of(3),
    mistakes=(Mistake("narrow", "", "", altered(Reference, "len(", "-1 + len(")),))]
"""
TOOLS = "SHIFT = 5\nOTHER = 'CANARY'\ndef doubled(x):\n    return 2 * x"
SCRIPT = """
EXERCISES = [Exercise("it", lambda l: {"n": l.batch}, lambda n: print(n + len("CANARY")), (),
    mistakes=(Mistake("same", "", "", lambda n: print(n, end="CANARY"[:0])),), script=True)]
"""
THE_COURSES = """
from dataclasses import replace
from grader.exercises import tasks_of
EXERCISES = [replace(tasks_of("07_batches")["make_loader"], id="it")]
"""


@pytest.mark.parametrize("private", [INPUT_CLASSES, PROBES, SCRIPT, THE_COURSES], ids=range(4))
def test_a_record_gives_the_verdicts_that_the_code_gave(tmp_path, private):
    written, given = (
        tasks["it"]
        for tasks in shipped(tmp_path, private, tools=TOOLS if private is PROBES else "")
    )
    wrong = (one for mistake in written.mistakes for one in mistake.implementations)
    for answer in (written.reference, *wrong, lambda *_, **__: None):
        with importable(tmp_path / "written"):
            before = judge(written, observe(written, answer, 0), 0)
        after = judge(given, observe(given, answer, 0), 0)
        assert (after.status, after.mistake) == (before.status, before.mistake)
        assert after.case == before.case
        assert after.passed == (answer is written.reference)
    with pytest.raises(UserError, match="only the public cases"):
        cases_of(given, 1)


def test_a_quiz_that_is_not_held_back_gives_its_verdict(tmp_path):
    private = "EXERCISES = [Blank(id='it', question='?', accepted=('7',), why='Since.')]"
    quiz = shipped(tmp_path, private)[1]["it"]
    assert (quiz.judge("7").why, quiz.judge("8").status) == ("Since.", Status.WRONG)


def test_a_view_does_not_carry_the_tensor_that_it_was_cut_from(tmp_path):
    whole = torch.arange(1000.0)
    content = packed(whole[:2], tmp_path, set())
    assert len(content) < 400
    assert pickle.loads(content).tolist() == [0, 1]


def exercise(reference="total", **fields):
    more = "".join(f", {name}={value}" for name, value in fields.items())
    return (
        "def total(x):\n    return x.sum() + 1\n"
        "def case(layout):\n    return {'x': layout.steps()}\n"
        f"EXERCISES = [Exercise(id='it', reference={reference}, hints=(){more}"
        f"{', case=case' * ('case' not in fields)})]"
    )


COMPARING = "lambda answer, x: answer(x) == total(x)"
SHARED = "def given(x):\n    return x\ndef inner(x):\n    return x.sum() + 1"


@pytest.mark.parametrize(
    ("private", "code", "cause"),
    [
        (exercise(probe=COMPARING), "", "the probe of it would give away the reference of it"),
        (exercise("lambda x: total(x)", probe=COMPARING), "", "give away the reference"),
        (
            "def thin(x):\n    from both import inner\n    return inner(x)\nimport both\n"
            + exercise("thin", probe="lambda answer, x: both.inner(x)"),
            "",
            "the probe of it would give away the reference",
        ),
        (exercise("functools.partial(total)", probe=COMPARING), "", "give away the reference"),
        (exercise(probe="lambda answer, x: len(EXERCISES)"), "", "give away the reference"),
        (
            exercise("abs", probe=COMPARING, mistakes="(Mistake('m', '', '', total),)"),
            "",
            "give away the mistake m of it",
        ),
        (
            exercise(case="lambda l: {'x': l.steps(), 'f': total}", probe="lambda a, x, f: a(x)"),
            "",
            "an input of it would give away",
        ),
        (exercise(), "from private_exercises import total", "total, which the lesson imports,"),
        (exercise(), "from private_exercises import *\ntotal(1)", "total, which the lesson"),
        (exercise(), "import private_exercises as p\np.total", "total, which the lesson"),
        ("import both\n" + exercise("both.inner"), "import both", "the module both, which"),
        (
            "import both\n" + exercise("lambda x: 2 * both.inner(x)"),
            "from both import given",
            "both.py, where inner serves only the reference of it",
        ),
        (
            "import threading\nlock = threading.Lock()\n" + exercise(probe="lambda a, x: [lock]"),
            "",
            "the probe of it cannot be recorded for students",
        ),
        (exercise("lambda x: 1 / 0"), "", "The private exercise it does not run"),
    ],
)
def test_what_would_give_an_answer_away_is_refused(tmp_path, private, code, cause):
    with pytest.raises(UserError, match=cause):
        shipped(tmp_path, private, code, both=SHARED)


def test_a_helper_that_the_probe_needs_too_is_shipped(tmp_path):
    private = exercise("lambda x: 2 * total(x)", probe="lambda answer, x: answer(x) - total(x)")
    written, given = (tasks["it"] for tasks in shipped(tmp_path, private))
    assert judge(given, observe(given, written.reference, 0), 0).passed


def test_a_named_copy_of_an_answer_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"own/copy\.py holds an answer"):
        shipped(tmp_path, INPUT_CLASSES, copy=INPUT_CLASSES)


def test_a_probe_that_calls_its_reference_is_graded_only_if_students_have_the_file(course):
    assert run(course, "new", "lesson", LESSON, "real_total").status == 0
    assert run(course, "release", "--lessons", "20").status == 0
    hand_in(course, "ada", paper(course), LESSON)
    path = course / "solutions" / LESSON / PRIVATE_EXERCISES
    probe = "probe=lambda answer, **x: answer(**x) if real_total_one_by_one else 0, no_loop"
    path.write_text(path.read_text().replace("no_loop", probe))
    for refused in (run(course, "release", "--lessons", "20"), grade(course, "20")):
        assert "the probe of real_total would give away" in refused.said
    shutil.copy(path, course / "lessons" / LESSON)
    assert grade(course, "20").status == 0
    assert lost(course, "ada", LESSON) == []
