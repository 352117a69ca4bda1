"""A made-up class of six, as Canvas would deliver it, on which to try the instructor's commands."""

import copy
from pathlib import Path

from grader.base.course import STARTERS, notebook_in
from grader.base.files import write_whole, write_zip
from grader.base.notebooks import Notebook, course_answer, notebook_text, read_notebook

LESSON = "02_padding"
_LAST_COLUMN = "def last_real_step(outputs, lengths):\n    return outputs[:, -1]"
_PLAIN_MEAN = "def masked_mean(outputs, lengths):\n    return outputs.mean(dim=1)"
_GRADEBOOK = """\
Student,ID,SIS User ID,SIS Login ID,Section,Padding (501)
    Points Possible,,,,,{points:.2f}
"Example, Ada",101,,aexample,Section 1,
"Exemple, Zoé",102,,zexemple,Section 1,
"O'Sample, Cian",103,,cosample,Section 1,
"Beispiel, Dirk",104,,dbeispiel,Section 1,
"Ejemplo, Eva",105,,eejemplo,Section 1,
"Esempio, Fabio",106,,fesempio,Section 1,
"""


def _answered(**own_answers: str) -> Notebook:
    notebook = read_notebook(notebook_in(STARTERS, LESSON))
    for cell in notebook["cells"]:
        if (name := cell["id"].removesuffix("-answer")) != cell["id"]:
            cell["source"] = own_answers.get(name) or course_answer(name)
    return notebook


def _with_copied_cell(notebook: Notebook) -> Notebook:
    cell = next(cell for cell in notebook["cells"] if cell["id"] == "masked_max-answer")
    notebook["cells"].append({**copy.deepcopy(cell), "id": "a-copy"})
    return notebook


def write_example(folder: Path) -> None:
    work = {
        f"exampleada_101_9001_{LESSON}.ipynb": _answered(),
        f"exemplezo_102_9002_{LESSON}-1.ipynb": _answered(last_real_step=_LAST_COLUMN),
        f"osamplecian_LATE_103_9003_{LESSON}.ipynb": _with_copied_cell(_answered()),
        "beispieldirk_104_9004_homework.ipynb": _answered(
            last_real_step=_LAST_COLUMN, masked_mean=_PLAIN_MEAN
        ),
        f"ejemploeva_105_9005_{LESSON}.ipynb": _answered(masked_mean=_PLAIN_MEAN, more_padding="#"),
    }
    files = {name: notebook_text(notebook).encode() for name, notebook in work.items()}
    points = sum(c["metadata"].get("nbgrader", {}).get("points", 0) for c in _answered()["cells"])
    if not (folder / "submissions.zip").exists():
        write_zip(folder / "submissions.zip", files)
    if not (folder / "canvas.csv").exists():
        write_whole(folder / "canvas.csv", _GRADEBOOK.format(points=points))
