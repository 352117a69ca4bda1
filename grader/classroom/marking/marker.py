"""Marks one submission: runs it elsewhere, then judges here what came back."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property

from grader.base.notebooks import Cell, Notebook, grading, is_manual, is_test, name_of
from grader.classroom.due_notice import undated_submission, undated_template
from grader.classroom.intake.submission import Submission
from grader.classroom.marking.doubts import doubts
from grader.classroom.marking.marks import blank_marks, is_unanswered, marks_of
from grader.classroom.marking.outcomes import WROTE_TO_STDERR, RanCell
from grader.classroom.marking.passes import Pass, Passes, Staged, finish
from grader.classroom.records.holds import Hold, HoldKind, NoMarkError
from grader.classroom.records.results import CellMark, key_of
from grader.classroom.repair.answers import Answers
from grader.classroom.repair.choice import Candidates, between, candidates
from grader.classroom.repair.rebuild import Repaired, repair
from grader.classroom.running.runner import JobRunner, NeverEndsError
from grader.classroom.template import Part, Template, is_ignored

_NO_CREDIT = "it gave no credit"


@dataclass
class Marked:
    cells: dict[str, list[Cell]] = field(default_factory=dict)  # by notebook, for autograded/
    files: dict[str, str] = field(default_factory=dict)  # by notebook, the student's name for it
    marks: list[CellMark] = field(default_factory=list)
    unanswered: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)


class Marker:
    def __init__(
        self,
        template: Template,
        runner: JobRunner,
        seed_for: Callable[[str], int],
        *,
        hold_back: bool = False,
    ) -> None:
        template = undated_template(template)
        self.template, self.runner = template, runner
        self.passes = Passes(template, runner, seed_for, hold_back=hold_back)
        self.blanks = {part.name: blank_marks(part, self.passes) for part in template.parts}
        marks = (mark for blanks in self.blanks.values() for mark in blanks.values())
        self.titles = {key_of(mark): mark["title"] for mark in marks}

    def mark(self, submission: Submission) -> Marked:
        return finish(self.staged(submission), self.runner)

    def staged(
        self, submission: Submission, accepted: Collection[str] = (), chosen: Collection[str] = ()
    ) -> Staged[Marked]:
        """Raises NoMarkError, unless that hold is accepted, which makes the mark zero."""
        try:
            if submission.problem:
                raise NoMarkError(Hold(HoldKind.UNREADABLE, submission.problem))
            found = candidates(undated_submission(submission), self.template, list(chosen))
            extras = submission.extras().items()
            files = {n: data for n, data in extras if not is_ignored(n, self.template.ignored)}
            try:
                return (yield from self._marked(found, files))
            except NeverEndsError as error:
                raise NoMarkError(Hold(HoldKind.NEVER_ENDS, str(error))) from None
        except NoMarkError as refusal:
            if refusal.hold.kind is HoldKind.WHICH_FILE or refusal.hold.key not in accepted:
                raise
            marked = Marked(notes=[f"Nothing could be marked, because {refusal}."])
            for part in self.template.parts:
                self._add_absent(marked, part)
            return marked

    def model_pass(self, *, released_files_only: bool = False) -> Pass:
        """What the lesson's own answers do, when they are handed in."""
        template = self.template
        notebooks = {part.name: self._rebuilt(part, part.solved()) for part in template.parts}
        files = template.beside({}, hidden=False) if released_files_only else template.files
        return finish(
            self.passes.run(notebooks, files, hidden=not released_files_only), self.runner
        )

    def _rebuilt(self, part: Part, notebook: Notebook) -> list[Cell]:
        return repair(part, notebook, in_place=not self.template.is_course_lesson).cells

    def _how_model_fails(self, key: str) -> str:
        """The model answers run only once someone has lost a point."""
        return self._model_failures.get(key, "")

    @cached_property
    def _model_failures(self) -> dict[str, str]:
        """By test. Other homework need have no model answers, and may have failing tests."""
        parts = self.template.parts
        answers = (answer for part in parts for answer in part.model_answers.values())
        if self.template.exam or not any("BEGIN SOLUTION" in answer for answer in answers):
            return {}
        try:
            ran = self.model_pass()
        except NeverEndsError:
            return {}
        tests = ((part.key(test.cell), test) for part in parts for test in ran[part.name])
        failures = {key: failure(test) for key, test in tests if is_test(test.cell)}
        if self.template.is_course_lesson:
            return failures
        intended = ("AssertionError", "NotImplementedError", WROTE_TO_STDERR, _NO_CREDIT)
        return {key: how for key, how in failures.items() if not how.startswith(intended)}

    def _marked(self, found: Candidates, files: dict[str, bytes]) -> Staged[Marked]:
        chosen = {name: options[0] for name, options in found.found.items() if options}
        notebooks = {name: repaired.cells for name, repaired in chosen.items()}
        scored = yield from self.passes.run(notebooks, files, hidden=True)
        marked = Marked()
        for name, options in found.found.items():
            runs = [scored]
            for rival in options[1:]:
                swapped = notebooks | {name: rival.cells}
                runs.append((yield from self.passes.run(swapped, files, hidden=True)))
            marked.holds += _about_rivals(name, options, runs) if options[1:] else []

        has_lost = any(ran.lost for cells in scored.values() for ran in cells)
        shown = scored
        if self.template.unreleased or any(part.hidden for part in self.template.parts):
            # Hidden tests have a pass to themselves, so that nothing it prints can reach a student.
            if has_lost or self.template.is_course_lesson:
                shown = yield from self.passes.run(notebooks, files, hidden=False)
            else:  # other homework may take long, and there is nothing to explain
                shown = {name: list(map(RanCell, cells)) for name, cells in notebooks.items()}
        yield from self.passes.explain(shown, notebooks, files)
        for part in self.template.parts:
            if part.name in chosen:
                self._add(marked, chosen[part.name], scored[part.name], shown[part.name], files)
            else:
                marked.notes.append(f"{part.name}.ipynb was not handed in.")
                self._add_absent(marked, part)
        if found.damaged:
            cause = "; ".join(found.damaged)
            marked.notes.append(f"Another file could not be read: {cause}.")
            if any(mark["score"] != mark["points"] for mark in marked.marks if mark["points"]):
                cause = f"a notebook that may count cannot be read ({cause})"
                marked.holds.append(Hold(HoldKind.DAMAGED_FILE, cause))
        return marked

    def _add(
        self,
        marked: Marked,
        repaired: Repaired,
        scored: list[RanCell],
        shown: list[RanCell],
        files: dict[str, bytes],
    ) -> None:
        part = repaired.part
        answers = Answers(part, repaired.cells, files)
        marks = list(marks_of(self.blanks[part.name], scored, shown, answers))
        marked.marks += marks
        marked.files[part.name] = repaired.file
        # nbgrader's own feedback shows these. For our lessons it leaves out only hidden tests.
        marked.cells[part.name] = [
            seen.cell
            if self.template.is_course_lesson and part.whole(seen.cell) is seen.cell
            else whole.cell
            for whole, seen in zip(scored, shown, strict=True)
        ]
        waiting = {key_of(mark) for mark in marks if mark["score"] is None}
        untouched = {part.key(cell) for cell in repaired.cells if is_unanswered(cell, part)}
        marked.unanswered |= untouched - waiting
        stops = (
            f"Code in the cell {r.cell['id']} was stopped: it {r.stopped}."
            for r in shown
            if r.stopped
        )
        marked.notes += [*repaired.notes, *stops]
        marked.holds += doubts(repaired, scored, answers, self.titles, self._how_model_fails)

    def _add_absent(self, marked: Marked, part: Part) -> None:
        marked.cells[part.name] = [part.whole(cell) for cell in self._rebuilt(part, part.starter)]
        marked.marks += self.blanks[part.name].values()
        marked.unanswered |= {part.key(cell) for cell in part.cells if is_unanswered(cell, part)}


def failure(test: RanCell) -> str:
    """How a test failed outright, if it did. Partial credit is no failure."""
    if failed := [judged.finding for judged in test.judged if not judged.passed]:
        return f"{failed[0]['exercise']}: {failed[0]['what']}".removesuffix(".")
    if test.error or test.unjudged:
        return test.error or f"{test.unjudged[0]} was not checked"
    return _NO_CREDIT if test.lost and not test.score else ""


def _about_rivals(notebook: str, options: list[Repaired], runs: list[Pass]) -> list[Hold]:
    """The file with the lesson's name counts unless another does better. Others must all agree."""
    first, *rivals = zip(options, runs, strict=True)
    is_beaten = any(_does_better(*rival, *first) for rival in rivals)
    earned = [sum(ran.score or 0 for ran in run[notebook]) for run in runs]
    if options[0].file == f"{notebook}.ipynb":
        return [between(options, earned)] if is_beaten else []
    if is_beaten or any(_does_better(*first, *rival) for rival in rivals):
        raise NoMarkError(between(options, earned))
    return []


def _does_better(one: Repaired, its: Pass, other: Repaired, others: Pass) -> bool:
    """Whether the first earns more on some test, or holds an answer that a marker has not seen."""

    def scores(ran: Pass) -> dict[tuple[str, str], float]:
        cells = ((name, cell) for name, cells in ran.items() for cell in cells)
        return {(name, name_of(c.cell)): c.score for name, c in cells if c.score is not None}

    part, theirs = one.part, scores(others)
    if any(score > theirs[key] for key, score in scores(its).items()):
        return True
    mine, rival = (Answers(part, repaired.cells, {}) for repaired in (one, other))
    written = (name_of(cell) for cell in part.cells if is_manual(cell) and grading(cell)["points"])
    return any(mine.to(name).text not in ("", rival.to(name).text) for name in written)
