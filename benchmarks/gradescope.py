"""The time and memory that Gradescope's `run_autograder` needs for one submission."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.classes import new_course
from benchmarks.harness import MINDTHEPAD, headings, measure, row


def main() -> None:
    os.environ["MINDTHEPAD_VENV"] = sys.prefix
    headings("lesson", "seconds", "peak MB")
    for lesson in ("02_padding", "11_transformer"):
        with tempfile.TemporaryDirectory() as name:
            root = Path(name)
            course = new_course(root / "course", lesson, 1)
            measure(course, *MINDTHEPAD, "gradescope", lesson)
            shutil.unpack_archive(course / f"{lesson}-autograder.zip", root / "source")
            shutil.copytree(course / "submitted" / "s0000" / lesson, root / "submission")
            cost = measure(root, "bash", "source/run_autograder", memory=True)
            row(lesson, cost.seconds, round(cost.megabytes))


if __name__ == "__main__":
    main()
