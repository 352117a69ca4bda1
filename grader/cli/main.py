"""The command line's grammar. Each command's code is imported only when it runs."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from grader.errors import UserError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mindthepad", description="Mind the Pad: batching must not change the answer."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(module=module)
        return added

    build = command("build", "authoring", "Build solutions and starters from the lessons' sources.")
    build.add_argument("lessons", nargs="*", metavar="LESSON", help="run these even if unchanged")
    build.add_argument("--check", action="store_true", help="change nothing; fail if any is stale")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # not every console is UTF-8
    options = vars(_parser().parse_args(argv))
    run = getattr(import_module(f"grader.cli.{options.pop('module')}"), options.pop("command"))
    try:
        return run(**options) or 0
    except (UserError, OSError) as error:
        print(f"mindthepad: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("mindthepad: interrupted.", file=sys.stderr)
        return 130
