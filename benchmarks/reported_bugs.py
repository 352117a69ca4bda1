"""Scores `audit` on twenty public bug reports, each rewritten with its fixed form."""

import sys

import grader
from benchmarks.harness import headings, row
from tests.auditing.reported_bugs import CASES


def main() -> None:
    scores = []
    for make in CASES:
        case, fixed = make(False), make(True)
        wrong, right = (grader.audit(c.model, c.sequences, **c.options) for c in (case, fixed))
        culprits = case.culprit if isinstance(case.culprit, tuple) else (case.culprit,)
        found = wrong.verdict == "leak"
        scores.append(
            (found, right.ok, found and wrong.culprit in culprits, wrong.cause in case.causes)
        )
        if not all(scores[-1]):
            print(
                f"{make.__name__}: wanted {culprits} and {case.causes}; got {wrong.verdict},",
                end=" ",
            )
            print(f"{wrong.culprit} and {wrong.cause}. Fixed, it is {right.verdict}.")
            if "--show" in sys.argv:
                print(wrong, "" if right.ok else right, sep="\n")
    headings("reports", "leaks found", "fixed forms passed", "right culprit", "right cause")
    row(len(scores), *map(sum, zip(*scores, strict=True)))


if __name__ == "__main__":
    main()
