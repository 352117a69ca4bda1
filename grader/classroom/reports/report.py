"""One page on how a class did, and on what to teach again."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean, median

from grader.checking.verdict import Status
from grader.classroom.records.holds import HoldKind
from grader.classroom.records.register import Register
from grader.classroom.records.results import key_of
from grader.classroom.records.standing import Standing, State
from grader.classroom.reports.accounts import account_of
from grader.classroom.reports.pages import render

_BANDS = 10


@dataclass
class ExerciseRow:
    name: str
    section: str = ""
    passed: int = 0
    not_attempted: int = 0
    marked: int = 0


@dataclass
class MistakeRow:
    exercise: str
    id: str
    what: str
    section: str
    students: list[str] = field(default_factory=list)


class LessonReport:
    def __init__(self, lesson: str, standings: list[Standing], unplaced: list[str]) -> None:
        self.lesson = lesson
        self.points = max((standing.points for standing in standings), default=0)
        self.absent = [_label(s) for s in standings if s.state is State.ABSENT]
        self.handed_in = len(standings) - len(self.absent)
        waiting = (s for s in standings if s.state in (State.HELD, State.NOT_GRADED))
        self.needing_a_person = [(_label(standing), standing.why) for standing in waiting]
        self.needing_a_person += [("not known", cause) for cause in unplaced]
        noted = ((_label(s), s.marking["notes"]) for s in standings if s.marking)
        self.repaired = [(label, notes) for label, notes in noted if notes]
        self.exercises: dict[str, ExerciseRow] = {}
        self._mistakes: dict[tuple[str, str], MistakeRow] = {}
        self.marks: list[float] = []
        self.diagnosed = False
        for standing in standings:
            if standing.entered and standing.state is State.MARKED:
                self.marks.append(standing.entered.raw)
            # What a test found is known even while a written answer waits for its marker.
            if all(hold.kind is HoldKind.UNMARKED for hold in standing.holds):
                self._count(standing)

    def _count(self, standing: Standing) -> None:
        if not (standing.entered and standing.marking):
            return
        self.diagnosed |= bool(standing.marking["grader"]) or any(
            mark["findings"] for mark in standing.marking["marks"]
        )
        for mark in standing.marking["marks"]:
            score = standing.entered.scores[key_of(mark)]
            if score.value is not None and score.points:
                new_row = ExerciseRow(mark["title"], mark["section"])
                row = self.exercises.setdefault(key_of(mark), new_row)
                row.marked += 1
                row.passed += score.value >= score.points
                row.not_attempted += account_of(mark).result == Status.NOT_ATTEMPTED
            for finding in mark["findings"]:
                if name := finding["mistake"]:
                    new = MistakeRow(finding["exercise"], name, finding["what"], mark["section"])
                    listed = self._mistakes.setdefault((new.exercise, name), new)
                    listed.students.append(_label(standing))

    @property
    def mistakes(self) -> list[MistakeRow]:
        return sorted(self._mistakes.values(), key=lambda row: -len(row.students))

    @property
    def middle(self) -> tuple[float, float]:
        return fmean(self.marks), median(self.marks)

    @property
    def spread(self) -> list[tuple[str, int]]:
        """Students in each tenth of the points, with full marks apart."""
        counts: dict[int, int] = defaultdict(int)
        for mark in self.marks:
            counts[min(_BANDS, int(_BANDS * mark / self.points)) if self.points else _BANDS] += 1
        labels = [f"{10 * band}% to under {10 * band + 10}%" for band in range(_BANDS)]
        return [(label, counts[band]) for band, label in enumerate([*labels, "full marks"])][::-1]


def _label(standing: Standing) -> str:
    name = standing.person.name
    return f"{name} ({standing.student})" if name else standing.student


def report_page(lessons: dict[str, list[Standing]], register: Register) -> str:
    def unplaced(lesson: str) -> list[str]:
        return [work["cause"] for work in register.unplaced.get(lesson, {}).values()]

    reports = [LessonReport(name, listed, unplaced(name)) for name, listed in lessons.items()]
    return render("report", lessons=reports)
