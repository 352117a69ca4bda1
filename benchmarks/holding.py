"""How many of a made-up class of 200 are held. Its mishaps and their rates are assumptions."""

import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.classes import new_course, notebooks
from benchmarks.harness import headings, row
from grader.base.notebooks import course_answer, parse_notebook
from tests.courses import LESSON, Paper, collect, exported, grade

SIZE, NAME, ANSWER = 200, f"{LESSON}.ipynb", "masked_mean-answer"
Files = dict[str, Any]


def _passed_then_edited(paper: Paper, _: Files) -> None:
    paper.write(ANSWER, "def masked_mean(o, n):\n    return o.mean(1)").showing_pass("masked_mean")


def _out_of_order(paper: Paper, _: Files) -> None:
    paper["setup"]["execution_count"] = 99
    paper[ANSWER]["execution_count"] = 3


def _earlier_copy(paper: Paper, files: Files) -> None:
    files[f"{LESSON}-Copy1.ipynb"] = Paper().write(ANSWER, paper[ANSWER]["source"])


def _only_in_a_copy(_: Paper, files: Files) -> None:
    files["final.ipynb"], files[NAME] = files[NAME], Paper()


# What happens, to how many, and how.
MISHAPS: list[tuple[str, int, Callable[[Paper, Files], object]]] = [
    ("scratch cells", 100, lambda p, _: p.add(ANSWER, "x = torch.ones(2)\nprint(x, undefined)")),
    ("cells run out of order", 100, _out_of_order),
    ("notes of their own", 40, lambda p, _: p.add("masks", "Remember this.", "markdown")),
    ("a copied cell", 20, lambda p, _: p.duplicate(ANSWER)),
    ("a deleted check", 6, lambda p, _: p.delete("masked_max-check")),
    ("an answer in a new cell", 10, lambda p, _: p.add("setup", course_answer("length_mask"))),
    (
        "Colab's cells",
        20,
        lambda p, _: p.add("title", "from google.colab import drive\n!ls /content"),
    ),
    ("a file of their laptop's", 4, lambda p, _: p.add("setup", "open('/Users/me/a.txt')")),
    ("a syntax error", 6, lambda p, _: p.prepend("pad_batch-answer", "def (")),
    ("an edit after a pass", 10, _passed_then_edited),
    ("an earlier copy beside it", 6, _earlier_copy),
    ("a print-out beside it", 6, lambda _, files: files.update({f"{NAME} - Colab.pdf": b"%PDF"})),
    ("the work in a copy", 4, _only_in_a_copy),
    ("an endless answer", 1, lambda p, _: p.write(ANSWER, "def masked_mean(o, n):\n  while 1: 0")),
    ("a cut-off upload", 1, lambda p, files: files.update({NAME: p.bytes()[:9000]})),
]


def main() -> None:
    rng, papers = random.Random(0), []
    for text in notebooks(LESSON, SIZE):
        paper = Paper()
        paper.cells[:] = parse_notebook(text.encode())["cells"]
        for cell in paper.cells:  # only the course's own answers are known to have passed
            name = cell["id"].removesuffix("-check")
            if name != cell["id"] and paper[f"{name}-answer"]["source"] != course_answer(name):
                cell["outputs"] = []
        papers.append((paper, {NAME: paper}))
    struck = {name: rng.sample(range(SIZE), count) for name, count, _ in MISHAPS}
    for name, _, happen in MISHAPS:
        for number in struck[name]:
            happen(*papers[number])
    download = {
        f"s_{number + 1}_{1000 + 10 * number + order}_{name}": content
        for number, (_, files) in enumerate(papers)
        for order, (name, content) in enumerate(files.items())
    }
    with tempfile.TemporaryDirectory() as top:
        course = new_course(Path(top, "course"), LESSON)
        collect(course, download)
        said = grade(course).said
        marks = exported(course)
    headings("mishap", "students", "of them held")
    for name, numbers in struck.items():
        row(name, len(numbers), sum(marks[f"s-{number + 1}"] is None for number in numbers))
    row("any, or none", SIZE, sum(mark is None for mark in marks.values()))
    print(*(line for line in said.splitlines() if "HELD" in line or "NO MARK" in line), sep="\n")


if __name__ == "__main__":
    main()
