"""Writes an exam's notebook, which is the same for every student."""

import re
import secrets

from grader.authoring.source import MAY_FAIL, check_cell, new_cell, notebook_of
from grader.base.errors import UserError
from grader.base.exams import ID_NAME, Exam
from grader.base.notebooks import Cell, Notebook, stamp

LEVELS = range(1, 5)
MOST_QUESTIONS = 30
_POINTS = 2

_INTRODUCTION = """# {name}

Each question gives a function of one sequence, which you write for a whole batch.

Your id chooses your questions. Type the one that your instructor asks for, then choose "Run All
Cells" in the Run menu. Leave it as it is afterwards: another id has other questions.

A check here says only whether the example comes out right. Marking also tries other lengths, sizes
and values, and an answer earns its points only if all are right. Save before you hand in."""
_SETUP = "import torch\nimport torch.nn.functional as F\n\nimport grader"
_ID = f"""{ID_NAME} = ""  # your id, between the quotes
### BEGIN SOLUTION
### END SOLUTION"""
_ANSWER = """def {name}(*inputs):  # replace *inputs with the arguments that the question shows
    ### BEGIN SOLUTION
    raise NotImplementedError()  # there is no model answer, since each paper is different
    ### END SOLUTION"""


def new_exam(name: str, count: int, levels: str, lessons: list[str]) -> Exam:
    """The questions are shared out among the levels, the lower ones first."""
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", name, re.ASCII) or name == "practice":
        raise UserError(
            f"An exam cannot be called {name!r}. Use up to 40 letters, digits, - and _, "
            "and not the word practice alone."
        )
    if not 1 <= count <= MOST_QUESTIONS:
        raise UserError(f"An exam has from 1 to {MOST_QUESTIONS} questions, not {count}.")
    found = re.fullmatch(r"\s*(\d)\s*(?:-\s*(\d)\s*)?", levels)
    span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
    if not span or span[0] not in LEVELS or span[-1] not in LEVELS:
        raise UserError(f"--level takes 1, 2, 3 or 4, or a range such as 1-3, not {levels!r}.")
    mix = sorted(span[place % len(span)] for place in range(count))
    numbers = sorted({lesson[:2] for lesson in lessons})
    return Exam(name, secrets.token_hex(6), tuple(mix), tuple(numbers))


def exam_notebook(exam: Exam) -> Notebook:
    about = _INTRODUCTION.format(name=exam.name)
    cells = [
        new_cell("title", "markdown", about, []),
        new_cell("setup", "code", _SETUP, []),
        new_cell("id-answer", "code", _ID, ["quiz"], solution=True),
        new_cell("paper", "code", f"{exam.code}\npaper", [], locked=True),
    ]
    for place, check_id in enumerate(exam.checks, 1):
        cells += _question_cells(place, check_id)
    notebook = notebook_of(cells)
    stamp(notebook, exam.name)
    return notebook


def _question_cells(place: int, check_id: str) -> list[Cell]:
    name, heading = f"answer_{place}", f"## Question {place} ({_POINTS} points)"
    return [
        new_cell(f"{check_id}-statement", "markdown", heading, []),
        new_cell(f"{check_id}-question", "code", f"paper.question({place})", []),
        new_cell(
            f"{check_id}-answer", "code", _ANSWER.format(name=name), [MAY_FAIL], solution=True
        ),
        new_cell(f"{check_id}-example", "code", f"{name}(*paper.example({place}))", [MAY_FAIL]),
        check_cell(check_id, f'grader.check("{check_id}", {name}, paper)', _POINTS),
    ]
