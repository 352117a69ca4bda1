"""What goes back to the LMS: a plain grade file, and a zip of feedback pages."""

import json
from collections.abc import Iterable

from grader.base.files import zipped
from grader.classroom.lms import canvas
from grader.classroom.lms.tables import Table, as_text
from grader.classroom.records.standing import Standing
from grader.classroom.reports.totals import Totals

HEADINGS = (  # noqa: SIM905
    "student name email lesson score max_score raw_score late_penalty late status notes"
).split()
_LATE = {True: "yes", False: "", None: "unknown"}


def plain_table(standings: Iterable[Standing]) -> Table:
    table = Table([HEADINGS])
    for standing in standings:
        score = raw = penalty = ""
        if standing.total is not None:
            score = table.number(standing.total)
            if standing.entered and not standing.override:
                raw, penalty = map(table.number, (standing.entered.raw, standing.entered.penalty))
        person, points = standing.person, table.number(standing.points)
        who = map(as_text, (person.student, person.name, person.email, standing.lesson))
        status = as_text(standing.why or ("overridden" if standing.override else "graded"))
        notes = "; ".join(standing.arrangements())
        table.rows.append([*who, score, points, raw, penalty, _LATE[standing.late], status, notes])
    return table


def totals_table(totals: Totals) -> Table:
    """A cell holds a number only if that number is in the total."""
    lessons = map(as_text, totals.lessons)
    table = Table([["student", "name", "email", *lessons, "total", "out_of", "percent", "notes"]])
    for row in totals.rows:
        who = map(as_text, (row.person.student, row.person.name, row.person.email))
        entries = row.entries.items()
        marks = (e.counts.value if e.mark is None else table.number(e.mark) for _, e in entries)
        summed = ["", "", ""]
        if row.total:
            earned, possible = row.total
            summed[:2] = map(table.number, row.total)
            summed[2] = table.number(100 * earned / possible) if possible else ""
        notes = " ".join(f"{name}: {'; '.join(e.remarks)}." for name, e in entries if e.remarks)
        table.rows.append([*who, *marks, *summed, as_text(notes)])
    return table


def feedback_file(standing: Standing, page: str) -> tuple[str, bytes]:
    """The page, under the name by which its LMS knows whose it is."""
    receipt, content = standing.receipt, page.encode(errors="replace")
    prefix = receipt["reply_prefix"] if receipt else ""
    name = f"{prefix or standing.student + '/'}{standing.lesson}-feedback"
    if not (receipt and receipt["system"] == canvas.SYSTEM):
        return f"{name}.html", content
    # Canvas gives a returned file the name of the one that was sent, so it must open as that.
    if receipt.get("reply_ending") == ".zip":
        return f"{name}.zip", zipped({f"{standing.lesson}-feedback.html": content})
    return f"{name}.ipynb", _as_notebook(page, standing).encode()


def _as_notebook(page: str, standing: Standing) -> str:
    """Jupyter shows a notebook's saved HTML, though without its style sheet."""
    body = page.partition("<body>")[2].rpartition("</body>")[0]
    summary = "No mark yet" if standing.excused is None else "Excused"
    if standing.total is not None:
        summary = f"{standing.total:g} of {standing.points:g} points"
    data = {
        "text/html": f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>',
        "text/plain": summary,
    }
    cell = {
        "id": "feedback",
        "cell_type": "code",
        "source": "# This is your feedback, and not your own notebook. There is nothing to run.",
        "execution_count": None,
        "metadata": {"editable": False},
        "outputs": [{"output_type": "display_data", "data": data, "metadata": {}}],
    }
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    notebook = {"cells": [cell], "metadata": {"kernelspec": kernel}}
    return json.dumps({**notebook, "nbformat": 4, "nbformat_minor": 5})
