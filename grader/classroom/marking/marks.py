"""From a notebook that has run to its marks, each with the work that a student is shown for it."""

import re
from collections.abc import Iterator

from grader.base.cell_code import bound_names
from grader.base.notebooks import (
    Cell,
    grading,
    is_answer,
    is_example,
    is_graded,
    is_manual,
    is_test,
    name_of,
)
from grader.classroom.marking.outcomes import CHECK_FAILED, RanCell
from grader.classroom.marking.passes import Passes
from grader.classroom.records.results import CellMark, Work
from grader.classroom.repair.answers import Answers
from grader.classroom.repair.rebuild import OWN
from grader.classroom.template import Part

_MADE_UP_ID = re.compile(r"cell-[0-9a-f]{8,}")


def blank_marks(part: Part, passes: Passes) -> dict[str, CellMark]:
    """By grade id: what is the same in every student's marks."""
    marks: dict[str, CellMark] = {}
    section, prose, defined = "", "", frozenset[str]()
    for cell in part.cells:
        name = name_of(cell)
        if cell["cell_type"] == "markdown" and not is_answer(cell):
            prose = cell["source"]
            section = [section, *re.findall(r"^## +(.+)", prose, re.MULTILINE)][-1]
        elif is_answer(cell):
            defined = bound_names(cell["source"]) if cell["cell_type"] == "code" else frozenset()
        if not is_graded(cell):
            continue
        checks = list(dict.fromkeys(passes.checks.get(part.key(cell), ())))
        title = name
        if _MADE_UP_ID.fullmatch(name):
            title = ", ".join(checks or sorted(defined)[:3]) or f"question {len(marks) + 1}"
            if any(mark["title"] == title for mark in marks.values()):
                title = f"{title} (question {len(marks) + 1})"
        quizzes = map(passes.judge.question, checks) if passes.judge else ()
        marks[name] = CellMark(
            notebook=part.name,
            name=name,
            title=title,
            section=section,
            question=prose if is_manual(cell) else "\n\n".join(filter(None, quizzes)),
            points=float(grading(cell)["points"]),
            score=0,
            is_manual=is_manual(cell),
            hidden=is_test(cell) and name in part.hidden,
            findings=[],
            work=[],
        )
    return marks


def marks_of(
    blanks: dict[str, CellMark], scored: list[RanCell], shown: list[RanCell], answers: Answers
) -> Iterator[CellMark]:
    """`shown` is the pass that the student may see."""
    graded = [n for n, ran in enumerate(shown) if is_graded(ran.cell)]
    beside = {n: answers.written_beside(n) for n in graded if is_manual(shown[n].cell)}
    owners = {place: n for n, places in beside.items() for place in places}
    work: dict[int, list[Work]] = {n: [] for n in graded}
    for place, ran in enumerate(shown):
        if graded and _is_for_feedback(ran, answers.part):
            owner = owners.get(place, next((n for n in graded if n >= place), graded[-1]))
            work[owner].append(_work(ran, answers.part))
    for n in graded:
        cell, score = shown[n].cell, scored[n].score
        if is_manual(cell):
            score = 0 if is_unanswered(cell, answers.part) and not beside[n] else None
        findings = [judged.finding for judged in shown[n].judged]
        yield {**blanks[name_of(cell)], "score": score, "findings": findings, "work": work[n]}


def is_unanswered(cell: Cell, part: Part) -> bool:
    return is_answer(cell) and cell["source"] == part.originals[name_of(cell)]["source"]


def _is_for_feedback(ran: RanCell, part: Part) -> bool:
    cell = ran.cell
    edited = cell["cell_type"] == "code" and cell["source"] not in part.given
    if is_graded(cell) or is_answer(cell) or edited or cell["id"].startswith(OWN):
        return True
    if is_example(cell):  # of an answer that is not there, it shows nothing
        return not ran.error.startswith("NameError")
    return bool(ran.error)


def _work(ran: RanCell, part: Part) -> Work:
    cell, texts, images = ran.cell, [], []
    for output in cell.get("outputs", ()):
        data = output.get("data", {})
        if "image/png" in data:
            images.append(data["image/png"])
        elif "text/html" not in data and output.get("ename") != CHECK_FAILED:  # not a verdict
            lines = output.get("traceback") or [output.get("text") or data.get("text/plain", "")]
            texts.append("\n".join(lines).rstrip("\n"))
    # A bare check says nothing that its verdict does not, and a task is shown as the question.
    is_bare = (ran.judged or ran.unjudged) and "\n" not in cell["source"].strip()
    is_prompt = cell["cell_type"] != "code" and is_unanswered(cell, part)
    return Work(
        name=name_of(cell),
        is_code=cell["cell_type"] == "code",
        source="" if is_bare or grading(cell).get("task") or is_prompt else cell["source"],
        output="" if is_bare and ran.error else "\n".join(texts),
        error=ran.error,
        images=images,
    )
