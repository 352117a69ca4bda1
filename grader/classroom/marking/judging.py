"""Makes verdicts, outside the student's process, from what that process recorded."""

from dataclasses import dataclass
from pathlib import Path

from grader.checking.cards import verdict_card
from grader.checking.judge import judge
from grader.checking.observe import Record
from grader.checking.quiz import Quiz
from grader.classroom.marking.outcomes import Judged
from grader.classroom.records.results import Finding
from grader.exercises import find_task
from grader.notebooks import course_answer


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
        task, record = self.tasks[name], Record.from_json(recorded)
        verdict = judge(task, record, self.seeds[name], hold_back=self.hold_back)
        card, is_quiz = verdict_card(verdict), isinstance(task, Quiz)
        finding = Finding(
            exercise=verdict.exercise,
            status=verdict.status.value,
            mistake=verdict.mistake,
            what=verdict.what,
            text=card.text,
            html=card.draw(),
            course_answer=course_answer(name) if verdict.passed and not is_quiz else None,
        )
        error = next((outcome.error for outcome in record.outcomes if outcome.error), "")
        return Judged(finding, is_quiz, isinstance(record.given, str | dict), error)
