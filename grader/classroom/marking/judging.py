"""Makes verdicts, outside the student's process, from what that process recorded."""

from dataclasses import dataclass, replace
from pathlib import Path

from grader.base.exams import ID_NAME, Exam
from grader.base.notebooks import course_answer
from grader.checking.cards import folded, verdict_card
from grader.checking.exercise import Exercise
from grader.checking.judge import judge
from grader.checking.observe import Record
from grader.checking.plain import from_json
from grader.checking.private.loading import importable
from grader.checking.quiz import Quiz
from grader.checking.verdict import Status, Verdict
from grader.classroom.marking.outcomes import Judged
from grader.classroom.records.results import Finding
from grader.exercises import find_task
from grader.explaining.view import explained
from grader.questions.papers import Paper, verdict_on_example


@dataclass(eq=False)
class Judge:
    folder: Path  # holds the lesson's files
    seeds: dict[str, int]
    hold_back: bool
    exam: Exam | None = None

    def __post_init__(self) -> None:
        drawn = self.exam.checks if self.exam else []
        self.tasks = {n: find_task(n, self.folder) for n in self.seeds if n not in drawn}

    def question(self, exercise_id: str) -> str:
        task = self.tasks.get(exercise_id)
        return task.statement() if isinstance(task, Quiz) else ""

    def judged(self, name: str, recorded: str, paper: str) -> Judged:
        record, is_quiz = Record.from_json(recorded), isinstance(self.tasks.get(name), Quiz)
        verdict = self._verdict(name, record, paper)
        error = next((outcome.error for outcome in record.outcomes if outcome.error), "")
        is_typed = isinstance(record.given, str | dict)
        judged = Judged(self._finding(verdict, paper), is_quiz, is_typed, error, paper=paper)
        if verdict.case is None or verdict.mistake:
            return judged
        return replace(judged, record=recorded, case=verdict.case)

    def explained(self, judged: Judged, explanation: str) -> Finding:
        """The explanation is the word of the student's process, and may be anything."""
        name, record = judged.finding["exercise"], Record.from_json(judged.record)
        verdict = self._verdict(name, record, judged.paper)
        try:
            return self._finding(explained(verdict, from_json(explanation)), judged.paper)
        except Exception:
            return judged.finding

    def _verdict(self, name: str, record: Record, paper: str) -> Verdict:
        if name in self.tasks or not self.exam:
            with importable(self.folder):  # a private reference may import as it runs
                return judge(self.tasks[name], record, self.seeds[name], hold_back=self.hold_back)
        if not paper:
            return Verdict(name, Status.NOT_ATTEMPTED, f"no id is written out as `{ID_NAME}`.")
        exercise = Paper(self.exam, paper).exercise(name)
        if self.hold_back:
            return verdict_on_example(exercise, record)
        return replace(judge(exercise, record, self.seeds[name]), has_hints=False)

    def _finding(self, verdict: Verdict, paper: str) -> Finding:
        name, cards = verdict.exercise, [verdict_card(verdict)]
        if self.exam and paper and name not in self.tasks:
            drawn = Paper(self.exam, paper)
            cards.append(folded("The question", drawn.question(drawn.place_of(name))))
        is_code = verdict.passed and isinstance(self.tasks.get(name), Exercise)
        return Finding(
            exercise=name,
            status=verdict.status.value,
            mistake=verdict.mistake,
            what=verdict.what,
            text="\n\n".join(card.text for card in cards),
            html="".join(card.draw() for card in cards),
            course_answer=course_answer(name) if is_code else None,
        )
