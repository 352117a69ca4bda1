"""Makes verdicts, outside the student's process, from what that process recorded."""

from dataclasses import dataclass, replace
from pathlib import Path

from grader.base.notebooks import course_answer
from grader.checking.cards import verdict_card
from grader.checking.judge import judge
from grader.checking.observe import Record
from grader.checking.plain import from_json
from grader.checking.private.loading import importable
from grader.checking.quiz import Quiz
from grader.checking.verdict import Verdict
from grader.classroom.marking.outcomes import Judged
from grader.classroom.records.results import Finding
from grader.exercises import find_task
from grader.explaining.view import explained


@dataclass(eq=False)
class Judge:
    folder: Path  # holds the lesson's files
    seeds: dict[str, int]
    hold_back: bool

    def __post_init__(self) -> None:
        self.tasks = {name: find_task(name, self.folder) for name in self.seeds}

    def question(self, exercise_id: str) -> str:
        task = self.tasks[exercise_id]
        return task.statement() if isinstance(task, Quiz) else ""

    def judged(self, name: str, recorded: str) -> Judged:
        record, is_quiz = Record.from_json(recorded), isinstance(self.tasks[name], Quiz)
        verdict = self._verdict(name, record)
        error = next((outcome.error for outcome in record.outcomes if outcome.error), "")
        judged = Judged(
            _finding(verdict, is_quiz), is_quiz, isinstance(record.given, str | dict), error
        )
        if verdict.case is None or verdict.mistake:
            return judged
        return replace(judged, record=recorded, case=verdict.case)

    def explained(self, judged: Judged, explanation: str) -> Finding:
        """The explanation is the word of the student's process, and may be anything."""
        verdict = self._verdict(judged.finding["exercise"], Record.from_json(judged.record))
        try:
            return _finding(explained(verdict, from_json(explanation)), is_quiz=False)
        except Exception:
            return judged.finding

    def _verdict(self, name: str, record: Record) -> Verdict:
        with importable(self.folder):  # a private reference may import as it runs
            return judge(self.tasks[name], record, self.seeds[name], hold_back=self.hold_back)


def _finding(verdict: Verdict, is_quiz: bool) -> Finding:
    card = verdict_card(verdict)
    return Finding(
        exercise=verdict.exercise,
        status=verdict.status.value,
        mistake=verdict.mistake,
        what=verdict.what,
        text=card.text,
        html=card.draw(),
        course_answer=course_answer(verdict.exercise) if verdict.passed and not is_quiz else None,
    )
