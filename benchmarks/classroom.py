"""Every instructor's command on classes of 30, 300 and 3,000, beside `nbgrader export`."""

import sys
import tempfile
from pathlib import Path

from benchmarks.classes import notebooks
from benchmarks.harness import MINDTHEPAD, NBGRADER, headings, measure, row
from grader.base.files import write_zip

LESSON = "02_padding"
COMMANDS = (
    ("release",),
    ("collect", LESSON, "download.zip"),
    ("grade",),
    ("status",),
    ("report",),
    ("export",),
    ("export", "--totals"),
    ("export", "--into", "canvas.csv", "--feedback", "feedback.zip"),
    ("collect", LESSON, "download.zip", "--roster", "renaming.csv"),
    ("gradescope", LESSON),
    ("check", f"lessons/{LESSON}/{LESSON}.ipynb"),
)


def time_class(course: Path, size: int) -> list[float]:
    seconds = [measure(course.parent, *MINDTHEPAD, "init", course, "--lessons", LESSON).seconds]
    work = enumerate(notebooks(LESSON, size), 1)
    write_zip(
        course / "download.zip", {f"s_{n}_{n}_{LESSON}.ipynb": text.encode() for n, text in work}
    )
    lines = (f"S {number},{number},A,\n" for number in range(1, size + 1))
    (course / "canvas.csv").write_text(
        "Student,ID,Section,Padding (1)\nPoints Possible,,,18\n" + "".join(lines)
    )
    renamed = (f"id{number},{number}\n" for number in range(1, size + 1))
    (course / "renaming.csv").write_text("id,lms_id\n" + "".join(renamed))
    seconds += [measure(course, *MINDTHEPAD, *command).seconds for command in COMMANDS]
    return [*seconds, measure(course, *NBGRADER, "export").seconds]


def main() -> None:
    sizes = [int(size) for size in sys.argv[1:]] or [30, 300, 3000]
    with tempfile.TemporaryDirectory() as top:
        columns = [time_class(Path(top, str(size)), size) for size in sizes]
    headings("seconds", *(f"{size} students" for size in sizes))
    names = (
        " ".join(p for p in command if p == command[0] or p.startswith("--"))
        for command in COMMANDS
    )
    for name, *seconds in zip(["init", *names, "nbgrader export"], *columns, strict=True):
        row(name, *seconds)


if __name__ == "__main__":
    main()
