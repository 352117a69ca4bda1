"""How often a failed check names the mistake or points at its line, and how long that takes.

The answers in `answers/` were written and labelled by a model that saw only the starters. Slips are
made in the right ones. `--own` makes them in the course's solutions, on which the search was tuned.
"""

import argparse
import contextlib
import io
import random
import statistics
import time
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import grader
from benchmarks.harness import headings, row
from grader.base.course import SOLUTIONS
from grader.checking.exercise import Exercise
from grader.checking.observe import observe
from grader.exercises import lesson_names, tasks_of
from grader.tracing.meter import Meter
from tests.lesson_code import answer_from, cells_of
from tests.slips import Slip, missing_lines, one_token_slips, two_slips

ONE_TOKEN = "one token"
_APART = ("missing step", "missing line", "two faults", "written blind")


@dataclass(frozen=True)
class Trial:
    slip: Slip
    is_named: bool
    line: int | None
    has_choice: bool  # several places are underlined
    seconds: float


def slips_in(source: str, rng: random.Random, count: int) -> Iterator[Slip]:
    singles = one_token_slips(source)
    for group, share in (
        ([slip for slip in singles if slip.kind not in _APART], count),
        ([slip for slip in singles if slip.kind in _APART], 1),
        (list(missing_lines(source)), 1),
        (list(two_slips(source, rng, 1)), 1),
    ):
        yield from rng.sample(group, min(share, len(group)))


def wrong_answers(lesson: str, options: argparse.Namespace) -> Iterator[tuple[str, Slip]]:
    rng = random.Random(f"{lesson} {options.seed}")
    answers = tomllib.loads((Path(__file__).with_name("answers") / f"{lesson}.toml").read_text())
    if options.own:
        names = (name for name, task in tasks_of(lesson).items() if isinstance(task, Exercise))
        cells = ((name, cells_of(SOLUTIONS, lesson)[f"{name}-answer"]) for name in names)
        answers["answer"] = [
            {"exercise": n, "kind": "right", "code": c["source"]} for n, c in cells
        ]
    for answer in answers["answer"]:
        name, source = answer["exercise"], answer["code"]
        if answer["kind"] == "right":
            yield from ((name, slip) for slip in slips_in(source, rng, options.slips))
        else:
            lines = (n for n, line in enumerate(source.splitlines(), 1) if "# fault" in line)
            yield name, Slip("written blind", source, frozenset(lines), "")


def trials_of(lesson: str, options: argparse.Namespace) -> Iterator[Trial]:
    for name, slip in wrong_answers(lesson, options):
        task = tasks_of(lesson)[name]
        answer = answer_from(slip.source, lesson, task, after_solving=True)
        with Meter(most_steps=3_000_000) as meter:
            observe(task, answer, 0)
        if meter.has_stopped:  # its check never ends
            continue
        start = time.perf_counter()
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                grader.check(name, answer)
        except grader.CheckFailed as failed:
            has_choice = "^" in str(failed) and "any one of them" in str(failed)
            seconds = time.perf_counter() - start
            yield Trial(slip, bool(failed.mistake), failed.line, has_choice, seconds)
            if options.show and failed.line not in slip.lines:
                print(
                    f"\n# {slip.kind} {sorted(slip.lines)} -> {failed.line}: {slip.label}\n{failed}"
                )
        else:
            if slip.kind == "written blind":
                print(f"A wrong answer to {name} passed.")


def report(kind: str, trials: list[Trial]) -> None:
    def share(count: int) -> str:
        return f"{count / len(trials):.1%}"

    right = [trial.line in trial.slip.lines for trial in trials]
    seconds = sorted(trial.seconds for trial in trials)
    row(
        kind,
        len(trials),
        share(sum(t.is_named or is_right for t, is_right in zip(trials, right, strict=True))),
        share(sum(right)),
        share(sum(trial.line is not None for trial in trials) - sum(right)),
        share(sum(trial.has_choice for trial in trials)),
        statistics.median(seconds),
        seconds[int(0.95 * len(seconds))],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*", help="such as 02")
    parser.add_argument("--slips", type=int, default=5, help="of one token, in each right answer")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--own", action="store_true")
    parser.add_argument("--show", action="store_true", help="print each that is not located")
    options = parser.parse_args()
    groups = defaultdict(list)
    for lesson in lesson_names():
        if lesson[:2] in (options.lessons or [lesson[:2]]):
            for trial in trials_of(lesson, options):
                groups[trial.slip.kind if trial.slip.kind in _APART else ONE_TOKEN].append(trial)
    headings(
        *("fault", "failures", "named or located", "right line", "wrong line"),
        *("several underlined", "median, s", "95th percentile, s"),
    )
    for kind in (ONE_TOKEN, *_APART):
        if groups[kind]:
            report(kind, groups[kind])


if __name__ == "__main__":
    main()
