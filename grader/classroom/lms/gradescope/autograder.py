"""Marks the one submission in Gradescope's container, and writes results.json."""

import json
import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from grader.base.errors import UserError
from grader.base.files import write_whole
from grader.classroom.folder import seed_for
from grader.classroom.intake.submission import Submission
from grader.classroom.lms.gradescope.bundle import PRIVATE, read_bundle
from grader.classroom.marking.marker import Marked, Marker
from grader.classroom.records.holds import causes_for_students
from grader.classroom.records.results import CellMark, key_of
from grader.classroom.reports.accounts import account_of
from grader.classroom.running import sandbox
from grader.classroom.running.job import Confinement
from grader.classroom.running.launchers import new_launcher
from grader.classroom.running.runner import JobRunner
from grader.classroom.template import Template

_UNUSED_USER_ID = 64123
# Two passes must fit in Gradescope's ten minutes, past which it gives 0.
_SHARE_OF_THE_TIME = 1 / 3


def confinement_for(root: Path) -> Confinement:
    """The sandbox where the container allows it. Elsewhere, a user who can read nothing private."""
    if not sandbox.obstacle(root):
        return Confinement(sandbox=True)
    if os.geteuid() != 0:
        sys.exit("This container has no sandbox, and only root can run code as another user.")
    for name in ("results", "submission", "submission_metadata.json", f"source/{PRIVATE}"):
        if (root / name).exists():
            (root / name).chmod(0o700)
    for folder in (root, root / "source"):
        folder.chmod(0o755)
    return Confinement(sandbox=False, user=_UNUSED_USER_ID)


def _test(mark: CellMark, *, is_withheld: bool) -> dict[str, Any]:
    explained = account_of(mark)
    printed = [work["output"] for work in mark["work"] if work["output"]]
    hidden = ["These points also depend on hidden tests."] if mark["hidden"] else []
    verdicts = (finding["text"] for finding in explained.findings)
    return {
        "name": mark["title"],
        "score": mark["score"],
        "max_score": mark["points"],
        "status": "passed" if mark["score"] == mark["points"] else "failed",
        "output": "\n\n".join(filter(None, [explained.why, *verdicts, *hidden, *printed])),
        "output_format": "text",
        "visibility": "after_published" if is_withheld else "visible",
    }


def _results(template: Template, marked: Marked) -> dict[str, Any]:
    automatic = [mark for mark in marked.marks if not mark["is_manual"]]
    by_hand = [mark["title"] for mark in marked.marks if mark["is_manual"] and mark["points"]]
    remarks = [f"To be marked by a person: {', '.join(by_hand)}."] if by_hand else []
    withheld = {
        key_of(m) for m in automatic if m["hidden"] or (template.holds_back and m["question"])
    }
    # Gradescope cannot hold a mark, but the student sees this at once and can submit again.
    if doubts := causes_for_students([h for h in marked.holds if h.subject not in withheld]):
        remarks.append(f"Put this right, or tell your instructor: {doubts}.")
    return {
        "score": sum(mark["score"] or 0 for mark in automatic),
        "output": "\n".join([*marked.notes, *remarks]),
        "tests": [_test(mark, is_withheld=key_of(mark) in withheld) for mark in automatic],
    }


def main(root: Path) -> None:
    (root / "results").mkdir(exist_ok=True)
    template, limits, secret = read_bundle(root / "source")
    limits = replace(limits, notebook_seconds=_SHARE_OF_THE_TIME * limits.notebook_seconds)
    with new_launcher() as launcher:
        runner = JobRunner(launcher, confinement_for(root), limits)
        try:
            submission = Submission.read(root / "submission")
            # Feedback shows a case at once, so a resubmission must meet new ones.
            seeds = partial(seed_for, secret + submission.fingerprint.encode())
            results = _results(template, Marker(template, runner, seeds).mark(submission))
        except UserError as error:
            # Gradescope has no way to say "no mark".
            advice = "Put that right and submit again, or tell your instructor."
            results = {"score": 0, "output": f"This could not be marked: {error}. {advice}"}
    results |= {"output_format": "text", "stdout_visibility": "hidden"}
    write_whole(root / "results" / "results.json", json.dumps(results, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
