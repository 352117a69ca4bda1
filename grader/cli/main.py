"""The command line's grammar. Each command's code is imported only when it runs."""

import argparse
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from grader.base.errors import UserError

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> NoReturn:
        from importlib.metadata import version  # too slow to import for every command

        print(f"mindthepad {version('mind-the-pad')}, with PyTorch {version('torch')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mindthepad", description="Mind the Pad: batching must not change the answer."
    )
    alone: dict[str, Any] = {"nargs": 0, "dest": argparse.SUPPRESS, "default": argparse.SUPPRESS}
    parser.add_argument("--version", action=_Version, help="show the version and exit", **alone)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(module=module)
        return added

    def work_folder(to: argparse.ArgumentParser) -> None:
        about = "your folder of lessons (default: work, or the one that you are in)"
        to.add_argument("folder", nargs="?", type=Path, metavar="DIR", help=about)

    def selection(to: argparse.ArgumentParser) -> None:
        to.add_argument("--lessons", metavar="01-06,09", help="which lessons (default: all)")

    start = command("start", "student", "Open the course's home page, and JupyterLab.")
    work_folder(start)
    start.add_argument("--no-browser", action="store_true", help="only print the address")

    work_folder(command("progress", "student", "Show what is solved, and what comes next."))

    reset = command("reset", "student", "Get a fresh starter; your old notebook is kept beside it.")
    reset.add_argument("lesson", metavar="LESSON")
    work_folder(reset)

    check = command("check", "marking", "Run a notebook afresh, and show the points that it earns.")
    check.add_argument("notebook", type=Path, metavar="NOTEBOOK", help="a file, or a lesson: 02")

    about = "Bring your notebooks, or your course, up to the installed lessons."
    work_folder(command("update", "updating", about))

    init = command("init", "instructor", "Make an nbgrader course folder, ready to grade.")
    init.add_argument("folder", type=Path, metavar="DIR")
    selection(init)
    init.add_argument("--example", action="store_true", help="add a made-up class to try things on")

    release = command("release", "instructor", "Zip your version of the lessons for students.")
    selection(release)
    release.add_argument("--output", type=Path, default="release.zip", metavar="ZIP")
    release.add_argument(
        "--points",
        action="append",
        default=[],
        metavar="ID=N",
        help="set an exercise's points; may be repeated",
    )
    release.add_argument(
        "--written", type=float, metavar="N", help="set the points of every written question"
    )
    release.add_argument(
        "--hold-back",
        action=argparse.BooleanOptionalAction,
        help="withhold quiz verdicts and solutions until feedback",
    )

    release.add_argument(
        "--ship",
        action="append",
        default=[],
        metavar="FILE",
        help="give students this file or folder from beside a solution; may be repeated",
    )

    exam = command("exam", "exams", "Add an exam, in which each student has their own questions.")
    exam.add_argument("name", metavar="NAME", help="such as midterm")
    exam.add_argument("--questions", type=int, required=True, metavar="N")
    about = "the lessons that questions may need (default: the course's)"
    exam.add_argument("--lessons", metavar="01-06,09", help=about)
    about = "from 1 to 4, or a range to share the questions among (default: 1-3)"
    exam.add_argument("--level", default="1-3", metavar="LEVEL", help=about)

    paper = command("paper", "exams", "Show one student's exam questions.")
    paper.add_argument("lesson", metavar="EXAM")
    paper.add_argument("student", metavar="STUDENT", help="a student, or any id")

    collect = command("collect", "instructor", "File an LMS download under submitted/.")
    collect.add_argument("lesson", metavar="LESSON")
    collect.add_argument("download", type=Path, metavar="PATH", help="a zip or a folder")
    collect.add_argument("--roster", type=Path, metavar="FILE", help="a CSV that says who is who")
    systems = ("canvas", "moodle", "blackboard", "brightspace", "plain")
    collect.add_argument(
        "--from", dest="system", choices=systems, help="if its names leave a doubt"
    )

    grade = command("grade", "marking", "Mark submitted/, and write feedback and the gradebook.")
    grade.add_argument("lessons", nargs="*", metavar="LESSON", help="default: all")
    grade.add_argument("--student", action="append", metavar="ID", help="only; may be repeated")
    grade.add_argument("--force", action="store_true", help="run unchanged submissions too")
    grade.add_argument("--jobs", type=int, metavar="N", help="runs at once (default: one a core)")
    grade.add_argument(
        "--no-sandbox", action="store_true", help="run students' code with your own rights"
    )

    status = command(
        "status", "settling", "List who is held, why, and the command that settles it."
    )
    status.add_argument("lessons", nargs="*", metavar="LESSON", help="default: all")

    def decision(name: str, summary: str) -> argparse.ArgumentParser:
        added = command(name, "settling", summary)
        added.add_argument("lesson", metavar="LESSON")
        return added

    accept = decision("accept", "Let a held mark stand.")
    accept.add_argument("students", nargs="+", metavar="STUDENT")

    choose = decision("choose", "Say which of a student's notebooks or attempts counts.")
    choose.add_argument("student", metavar="STUDENT")
    choose.add_argument("choice", metavar="FILE", help="a notebook that they sent, or any path")

    identify = decision("identify", "Say whose work something is.")
    identify.add_argument("label", metavar="WORK", help="as `status` names it, or a student's id")
    whose = identify.add_mutually_exclusive_group(required=True)
    whose.add_argument("student", nargs="?", metavar="STUDENT")
    whose.add_argument("--nobody", action="store_true", help="it is no student's")

    mark = decision("mark", "Give one question a mark by hand, as formgrader does.")
    mark.add_argument("student", metavar="STUDENT")
    mark.add_argument("question", metavar="QUESTION")
    mark.add_argument("points", type=float, metavar="POINTS")
    mark.add_argument("--comment", metavar="TEXT", help="for the student, in Markdown")

    roster = command("roster", "chores", "Add the class's students, with their names.")
    roster.add_argument("file", type=Path, metavar="FILE", help="a CSV that says who is who")

    def chore(name: str, summary: str) -> argparse.ArgumentParser:
        added = command(name, "chores", summary)
        added.add_argument("lesson", metavar="LESSON")
        added.add_argument("--undo", action="store_true", help="take it back")
        return added

    due = chore("due", "Set a lesson's due date, which its starter then shows.")
    about = "such as 2027-03-01 17:00 Europe/Berlin; a day alone means its end"
    due.add_argument("when", nargs="*", metavar="WHEN", help=about)

    extend = chore("extend", "Give one student a later due date.")
    extend.add_argument("student", metavar="STUDENT")
    about = "a time, as for `due`, or a period after the due date, such as 2d or 36h"
    extend.add_argument("when", nargs="*", metavar="WHEN", help=about)

    override = chore("override", "Set a student's final mark for a whole lesson, and say why.")
    override.add_argument("student", metavar="STUDENT")
    override.add_argument("points", nargs="?", type=float, metavar="POINTS")
    override.add_argument("--reason", metavar="TEXT", help="required; the student sees it")

    excuse = chore("excuse", "Leave a lesson out of a student's total.")
    excuse.add_argument("students", nargs="+", metavar="STUDENT")
    excuse.add_argument("--reason", metavar="TEXT", help="the student sees it")

    report = command("report", "reporting", "Write the class's marks and mistakes as web pages.")
    report.add_argument("lessons", nargs="*", metavar="LESSON", help="default: all")
    report.add_argument("--output", type=Path, default="report.html", metavar="HTML")

    export = command("export", "reporting", "Write a grade file, or fill in your LMS's own.")
    export.add_argument("lessons", nargs="*", metavar="LESSON", help="default: all")
    export.add_argument(
        "--into", type=Path, metavar="CSV", help="a Canvas gradebook or Moodle worksheet to fill in"
    )
    export.add_argument("--column", metavar="HEADING", help="the column to fill, if it is unclear")
    export.add_argument("--out-of", type=float, metavar="N", help="its maximum, if that is unclear")
    export.add_argument(
        "--totals", action="store_true", help="a row a student, a column a lesson, and a total"
    )
    export.add_argument("--output", type=Path, metavar="CSV", help="default: grades.csv")
    export.add_argument("--feedback", type=Path, metavar="ZIP", help="also zip the feedback pages")

    gradescope = command("gradescope", "instructor", "Build a Gradescope autograder for a lesson.")
    gradescope.add_argument("lesson", metavar="LESSON")
    gradescope.add_argument("--output", type=Path, metavar="ZIP")

    build = command("build", "authoring", "Build solutions and starters from the lessons' sources.")
    build.add_argument("lessons", nargs="*", metavar="LESSON", help="run these even if unchanged")
    build.add_argument("--check", action="store_true", help="change nothing; fail if any is stale")

    site = command("site", "publishing", "Build the course as a static website.")
    site.add_argument("--output", type=Path, default="site", metavar="DIR", help="default: site")

    new = command("new", "authoring", "Make a working exercise or lesson, for you to edit.")
    kinds = new.add_subparsers(required=True, metavar="KIND")
    exercise = kinds.add_parser("exercise", help="add one to a lesson")
    exercise.add_argument("lesson", metavar="LESSON")
    exercise.add_argument("exercise", metavar="ID", help="its function's name, such as real_total")
    lesson = kinds.add_parser("lesson", help="start a lesson, with one exercise")
    lesson.add_argument("lesson", metavar="NAME", help="such as 20_pooling")
    lesson.add_argument("exercise", nargs="?", metavar="ID", help="of its first exercise")
    exercise.set_defaults(is_lesson=False)
    lesson.set_defaults(is_lesson=True)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # not every console is UTF-8
    options = vars(_parser().parse_args(argv))
    if options["command"] != "start":
        # nbformat's jsonschema would spend over a second on this optional grammar for URLs.
        sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    command = getattr(import_module(f"grader.cli.{options.pop('module')}"), options.pop("command"))
    try:
        return command(**options) or 0
    except BrokenPipeError:  # as when the output goes to `head`
        return 1
    except (UserError, OSError) as error:
        print(f"mindthepad: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("mindthepad: interrupted.", file=sys.stderr)
        return 130


def run() -> NoReturn:
    """As a process of its own. Collecting garbage would take a fifth of its start and its exit."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = main()
    gc.freeze()
    sys.exit(status)
