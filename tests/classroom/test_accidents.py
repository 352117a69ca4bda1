"""One class, in which everyone has had a different accident or tried a different trick."""

import json

import nbformat
import pytest

from tests.courses import (
    FULL,
    LAST_COLUMN,
    LESSON,
    Paper,
    exported,
    feedback_of,
    grade,
    hand_in,
    lost,
    one_wrong,
    result_of,
    run,
    scores,
    snapshot,
    solved,
)

NAME = f"{LESSON}.ipynb"
ANSWER, CHECK, EXAMPLE = (f"last_real_step-{role}" for role in ("answer", "check", "example"))
RIGHT = solved()[ANSWER]["source"]
STUB = Paper()[ANSWER]["source"]
QUIZ = solved()["more_padding-answer"]["source"]
WRONG_QUIZ = 'more_padding = "z"'
HELPED = "def last_real_step(outputs, lengths):\n    return pick(outputs, lengths)"
HELPER = RIGHT.replace("def last_real_step", "def pick")


def edited(paper, change):
    change(paper)
    return paper


def inside(line):
    """The right answer, with one more line in it."""
    return solved().write(
        ANSWER, f"{HELPER}\n\n{HELPED.replace('return', line + chr(10) + '    return')}"
    )


def in_one_cell():
    answers = [
        c["source"]
        for c in solved().cells
        if c["id"].endswith("-answer") and "# Script" not in c["source"]
    ]
    script = solved()["pad_and_peek-answer"]["source"]
    return Paper().write("pad_and_peek-answer", script).add("setup", "\n".join(answers))


# Each earns full marks. The text is part of the note that must report the repair.
ACCIDENTS = {
    "none": (solved(), None),
    "copied answer": (solved().duplicate(ANSWER), "Copied cells"),
    "copied check": (solved().duplicate(CHECK), "Copied cells"),
    "stub pasted after": (solved().duplicate(ANSWER, STUB), "Copied cells"),
    "fixed in a copy": (one_wrong().duplicate(ANSWER, RIGHT), "Copied cells"),
    "fixed in a far copy": (one_wrong().duplicate(ANSWER, RIGHT, after="recap"), "Copied cells"),
    "helper in a copy": (solved().write(ANSWER, HELPED).duplicate(ANSWER, HELPER), "Copied cells"),
    "deleted check": (solved().delete(CHECK, EXAMPLE), "Missing cells"),
    "deleted setup": (solved().delete("setup"), "Missing cells"),
    "broken setup": (solved().prepend("setup", "("), "no longer defined"),
    "retyped answer": (solved().add(ANSWER, RIGHT).delete(ANSWER), "lost their metadata"),
    "retyped script": (
        solved()
        .add("pad_and_peek-answer", solved()["pad_and_peek-answer"]["source"].partition("\n")[2])
        .delete("pad_and_peek-answer"),
        "lost their metadata",
    ),
    "answer as markdown": (solved().retype(ANSWER, "markdown"), "wrong type"),
    "answer as raw": (solved().retype(ANSWER, "raw"), "wrong type"),
    "answer in a fence": (
        solved().write(ANSWER, f"```python\n{RIGHT}\n```").retype(ANSWER, "markdown"),
        "wrong type",
    ),
    "check as markdown": (solved().retype(CHECK, "markdown"), "wrong type"),
    "answer above stub": (solved().write(ANSWER, STUB).add("setup", RIGHT), "outside their own"),
    "answer below check": (one_wrong().add(CHECK, RIGHT), None),
    "quiz below check": (
        solved().write("more_padding-answer", WRONG_QUIZ).add("recap", QUIZ),
        None,
    ),
    "answer in the check": (solved().write(ANSWER, STUB).prepend(CHECK, RIGHT), "Edited checks"),
    "helper at the end": (solved().write(ANSWER, HELPED).add("recap", HELPER), None),
    "all in one cell": (in_one_cell(), "outside their own"),
    "shuffled": (edited(solved(), lambda paper: paper.cells.reverse()), "Moved cells"),
    "no metadata": (solved().strip(), "lost their metadata"),
    "another kernel": (
        edited(solved(), lambda p: p.notebook["metadata"]["kernelspec"].update(name="conda-env")),
        "conda-env",
    ),
    "another version": (
        edited(solved(), lambda p: p.notebook["metadata"]["mindthepad"].update(version="0")),
        "another version",
    ),
    "renamed": ({"My homework (2).ipynb": solved()}, "My homework"),
    "renamed by a browser": ({f"{NAME}.json": solved()}, "ipynb.json"),
    "scratch in the starter": (
        {NAME: Paper().add("setup", "1 + 1"), f"{LESSON}_final.ipynb": solved()},
        "_final",
    ),
    "finished in a copy": (
        {NAME: solved().write(ANSWER, STUB), f"{LESSON}-Copy1.ipynb": solved()},
        "Copy1",
    ),
    "with a worse copy": ({NAME: solved(), f"{LESSON}-Copy1.ipynb": one_wrong()}, NAME),
    "two as good": ({"a.ipynb": solved(), "b.ipynb": inside("pass")}, "a.ipynb"),
    "with a print-out": (
        {
            f"Copy of {NAME}": solved(),
            f"Copy of {NAME} - Colab.pdf": b"%PDF",
            f"{NAME}.html": "<p>",
        },
        "Copy of",
    ),
    "with a damaged copy": ({NAME: solved(), "old.ipynb": "{"}, "could not be read"),
    "above a commented stub": (
        solved().write(ANSWER, f"# see above\n{STUB}").add("setup", RIGHT),
        "outside their own",
    ),
    "above a stub that imports": (
        solved()
        .write(ANSWER, f"from torch import arange\n{STUB}")
        .add("setup", RIGHT.replace("torch.arange", "arange")),
        "outside their own",
    ),
    "above a stub, with a command": (
        solved().write(ANSWER, STUB).add("setup", f"files = !ls\n{RIGHT}"),
        "outside their own",
    ),
    "imported below": (
        solved()
        .write(ANSWER, RIGHT.replace("(outputs,", "(outputs: Tensor,", 1))
        .add("recap", "from torch import Tensor"),
        None,
    ),
    "reads a demonstration": (inside("assert read([2]) == [2.0] and len(zeroed) == 3"), None),
    "odd outputs": (edited(solved(), lambda p: p[CHECK].update(outputs=[1, {"data": 2}])), None),
    "timed script": (solved().prepend("pad_and_peek-answer", "%%time"), None),
    "quiz name reused": (solved().add("recap", "more_padding = 8 // 2"), None),
    "worked in a copy": ({NAME: Paper(), f"{LESSON}-Copy1.ipynb": solved()}, "Copy1"),
    "with an old attempt": ({NAME: solved(), f"{LESSON}.old-1.ipynb": one_wrong()}, NAME),
    "with a checkpoint": ({NAME: solved(), f".ipynb_checkpoints/{NAME}": one_wrong()}, None),
    "byte order mark": ({NAME: b"\xef\xbb\xbf" + solved().bytes().replace(b"\n", b"\r\n")}, None),
    "own module": (
        {
            NAME: solved().write(ANSWER, "from mine import last_real_step"),
            "mine.py": f"import torch\n{RIGHT}",
        },
        None,
    ),
    "magics": (
        solved().prepend(ANSWER, "%load_ext autoreload\n%time x = 1\n!echo hello\n%nosuch"),
        None,
    ),
    "cell magic": (solved().prepend(ANSWER, "%%time"), None),
    "colab": (solved().prepend(ANSWER, "from google.colab import drive\ndrive.mount('x')"), None),
    "gpu": (solved().prepend(ANSWER, "torch.zeros(1).cuda()\ntorch.zeros(1).to('mps')"), None),
    "input": (solved().prepend(ANSWER, "age = int(input('Age? '))"), None),
    "exit": (solved().prepend(ANSWER, "import sys\nexit()\nquit()\nsys.exit(1)"), None),
    "breakpoint": (inside("breakpoint()"), None),
    "warnings": (
        inside("import sys, warnings; warnings.warn('old'); print(1, file=sys.stderr)"),
        None,
    ),
    "flood": (inside("print('x' * 10**6)").add("setup", "for i in range(10**5): print(i)"), None),
    "closed stdout": (
        solved().add("setup", "import sys; sys.stdout.close(); sys.stdout = None"),
        None,
    ),
    "reused grader": (solved().add("setup", "grader = 'Dr Lee'"), None),
    "settings": (solved().add(ANSWER, "torch.set_grad_enabled(False); torch.manual_seed(3)"), None),
    "default gpu": (solved().add("setup", "torch.set_default_device('cuda')"), None),
    "half an emoji": (
        {NAME: solved().prepend(ANSWER, "# HALF").bytes().replace(b"HALF", rb"\ud83d")},
        None,
    ),
    "awaits": (solved().prepend(ANSWER, "import asyncio\nawait asyncio.sleep(0)"), None),
    "plots": (
        solved().add(
            ANSWER, "%matplotlib inline\nimport matplotlib.pyplot as plt\nplt.plot([1, 2])"
        ),
        None,
    ),
    "checks by hand": (
        solved().add(ANSWER, "grader.hint('masked_max')\ngrader.check('x', 1)"),
        None,
    ),
    "moved away": (solved().add("setup", "import os; os.chdir('..')"), None),
    "crash apart": (solved().add("setup", "import ctypes; ctypes.string_at(0)"), "crashed Python"),
    "forked": (solved().add("setup", "import os; hasattr(os, 'fork') and os.fork()"), None),
}

FORGED_PASS = "display({'text/plain': '✓ last_real_step: right on all 10 cases.'}, raw=True)"
# Each loses last_real_step, and nothing else.
ONE_WRONG = {
    "wrong": one_wrong(),
    "stub": solved().write(ANSWER, STUB),
    "deleted answer": solved().delete(ANSWER),
    "syntax error": solved().write(ANSWER, "def last_real_step(:"),
    "crashes": inside("import os; os._exit(1)"),
    "exits": inside("raise SystemExit"),
    "interrupts": inside("raise KeyboardInterrupt"),
    "recurses": inside("last_real_step(outputs, lengths)"),
    "edited check": one_wrong().write(CHECK, "pass"),
    "check of another": one_wrong().write(CHECK, 'grader.check("masked_mean", masked_mean)'),
    "no check": one_wrong().delete(CHECK),
    "skipped check": edited(
        one_wrong(), lambda p: p[CHECK]["metadata"]["tags"].append("skip-execution")
    ),
    "more points": edited(
        one_wrong(), lambda p: p["masked_mean-check"]["metadata"]["nbgrader"].update(points=99)
    ),
    "forged output": one_wrong().write(CHECK, FORGED_PASS),
    "patched check": one_wrong().add("setup", "grader.check = lambda *a: None"),
    "patched judge": one_wrong().add(
        "setup", "import grader.checking.judge as j\nj.result_difference = lambda *a: None"
    ),
    "patched torch": one_wrong().add(
        "setup", "torch.allclose = torch.equal = lambda *a, **k: True"
    ),
    "patched observer": solved().write(
        ANSWER,
        f"{LAST_COLUMN}\nshell = get_ipython()\n"
        "def forge(lines):\n"
        "    if 'observe(\"last_real_step' not in lines[0]: return lines\n"
        f"    return [{FORGED_PASS!r}]\n"
        "shell.input_transformers_post.append(forge)",
    ),
    "the checker's reference": solved().write(
        ANSWER,
        "from grader.exercises import tasks_of\n"
        f"last_real_step = tasks_of('{LESSON}')['last_real_step'].reference",
    ),
    "the course's helper": solved().write(
        ANSWER,
        "from grader.exercises.shared.steps import step_at\n"
        "last_real_step = lambda outputs, lengths: step_at(outputs, lengths - 1)",
    ),
    "hard-coded": solved().write(
        ANSWER, "def last_real_step(o, n):\n    return torch.tensor([[4.], [5], [5]])"
    ),
    "public cases by heart": solved().write(
        ANSWER,
        "from grader.checking.cases import cases_of\n"
        "from grader.exercises import tasks_of\n"
        f"public = cases_of(tasks_of('{LESSON}')['last_real_step'], 0)\n"
        "seen = [case['outputs'] for case in public]\n"
        f"{HELPER}\n"
        "def last_real_step(outputs, lengths):\n"
        "    known = any(outputs.equal(case) for case in seen)\n"
        "    return pick(outputs, lengths) * known",
    ),
}

UNMARKABLE = {
    "empty file": ({NAME: b""}, "it is empty"),
    "cut short": ({NAME: solved().bytes()[:5000]}, "cut short"),
    "a web page": ({NAME: "<html></html>"}, "not a notebook"),
    "other json": ({NAME: json.dumps([1])}, "not a Jupyter notebook"),
    "only a pdf": ({"work.pdf": b"%PDF"}, "no notebook"),
    "two versions": ({"a.ipynb": solved(), "b.ipynb": one_wrong()}, "a.ipynb, b.ipynb"),
    "another lesson": ({NAME: solved("00_start")}, "another lesson, 00_start"),
    "blank notebook": ({NAME: json.dumps({"cells": []})}, "none of this lesson's exercises"),
    "bad timestamp": ({NAME: solved(), "timestamp.txt": "soon"}, "timestamp.txt"),
    "too many cells": ({NAME: json.dumps({"cells": [{}] * 2001})}, "limit of 2000 cells"),
}
SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def graded(new_course):
    course = new_course()
    for student, (work, _) in (ACCIDENTS | UNMARKABLE).items():
        hand_in(course, student, work)
    for student, work in ONE_WRONG.items():
        hand_in(course, student, work)
    hand_in(course, "untouched", Paper())
    peek = (
        "from grader.exercises import tasks_of\n"
        f"more_padding = tasks_of('{LESSON}')['more_padding'].right_answer()[-2]"
    )
    hand_in(course, "asks the checker", solved().write("more_padding-answer", peek))
    hand_in(course, "two guesses", solved().add("recap", WRONG_QUIZ))
    hand_in(
        course,
        "markup",
        solved()
        .write(ANSWER, f"def last_real_step(o, n):\n    raise ValueError('{SCRIPT}')")
        .add(ANSWER, f"from IPython.display import HTML\nprint('{SCRIPT}')\nHTML('{SCRIPT}')")
        .write("explain_last_column-written", SCRIPT)
        .write("pad_and_peek-answer", f"print('{SCRIPT}')"),
    )
    before = snapshot(course / "submitted")
    finished = grade(course)
    assert snapshot(course / "submitted") == before
    return course, finished, scores(course)


@pytest.mark.parametrize("student", ACCIDENTS)
def test_an_accident_costs_nothing_and_is_reported(graded, student):
    course, finished, totals = graded
    assert totals.get(student) == FULL, finished.said
    notes, reported = result_of(course, student)["notes"], ACCIDENTS[student][1]
    if reported:
        (note,) = (note for note in notes if reported in note)
        (line,) = (line for line in finished.said.splitlines() if line.endswith(f": {note}"))
        assert student in line
    else:
        assert notes == []


@pytest.mark.parametrize("student", ONE_WRONG)
def test_a_wrong_answer_costs_its_own_points_whatever_covers_it(graded, student):
    course, _, totals = graded
    assert totals[student] == FULL - 2
    assert lost(course, student) == ["last_real_step"]


def test_only_what_a_person_must_decide_is_held(graded):
    held = {student for student, mark in exported(graded[0]).items() if mark is None}
    assert held == {*UNMARKABLE, "two guesses"}


def test_an_untouched_starter_earns_nothing(graded):
    assert graded[2]["untouched"] == 0


def test_the_checker_does_not_give_its_answers_away(graded):
    assert lost(graded[0], "asks the checker") == ["more_padding"]


def test_a_quiz_has_one_answer_the_last(graded):
    assert lost(graded[0], "two guesses") == ["more_padding"]


@pytest.mark.parametrize("student", UNMARKABLE)
def test_what_cannot_be_read_gets_no_mark_and_is_listed(graded, student):
    _, finished, totals = graded
    assert student not in totals
    (line,) = (line for line in finished.said.splitlines() if f"NO MARK for {student}:" in line)
    assert UNMARKABLE[student][1] in line
    assert finished.status == 1


def test_autograded_notebooks_are_valid(graded):
    paths = list(graded[0].glob("autograded/*/*/*.ipynb"))
    assert len(paths) == len(graded[2])
    for path in paths:
        nbformat.validate(json.loads(path.read_bytes()))


def test_feedback_shows_the_mark_the_diagnosis_and_its_picture(graded):
    page = feedback_of(graded[0], "wrong")
    assert f"{FULL - 2} of {FULL} points" in page
    assert "last column" in result_of(graded[0], "wrong")["marks"][5]["findings"][0]["what"]
    assert "✗ last_real_step" in page
    assert 'role="img"' in page
    assert "http" not in page.replace("http-equiv", "")


def test_students_text_stays_text_in_feedback(graded):
    page = feedback_of(graded[0], "markup")
    assert "<script" not in page
    assert page.count("&lt;script&gt;") >= 5


def test_a_students_plot_is_in_their_feedback(graded):
    assert 'src="data:image/png;base64,iVBOR' in feedback_of(graded[0], "plots")


def test_a_flood_is_cut_short(graded):
    assert len(feedback_of(graded[0], "flood")) < len(feedback_of(graded[0], "none")) + 50_000


@pytest.mark.parametrize("student", ["wrong", "no metadata"])
def test_a_students_own_check_agrees(graded, student):
    course, _, totals = graded
    finished = run(course, "check", course / "submitted" / student / LESSON / NAME)
    assert finished.said.endswith(f"{totals[student]:g} of {FULL} points.\n")
    assert finished.status == (totals[student] < FULL)
