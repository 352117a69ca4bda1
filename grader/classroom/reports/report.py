"""One page on how a class did, and on what to teach again."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean, median

from grader.classroom.records.standing import Placing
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
    def __init__(self, lesson: str, entries: list[Placing]) -> None:
        self.lesson = lesson
        self.points = max((entry.points for entry in entries), default=0)
        self.handed_in = sum(entry.handed_in for entry in entries)
        self.absent = [_label(entry) for entry in entries if not entry.handed_in]
        self.needing_a_person = [
            (_label(e), e.why_blank) for e in entries if e.handed_in and e.why_blank
        ]
        self.repaired = [
            (_label(e), e.result["notes"]) for e in entries if e.result and e.result["notes"]
        ]
        self.exercises: dict[str, ExerciseRow] = {}
        self._mistakes: dict[tuple[str, str], MistakeRow] = {}
        self.marks: list[float] = []
        self.diagnosed = False
        for entry in entries:
            if not entry.stale and not (entry.result and entry.result["problem"]):
                self._count(entry)

    def _count(self, entry: Placing) -> None:
        if entry.standing is None or all(s is None for s in entry.standing.scores.values()):
            return
        self.marks.append(entry.standing.raw)
        for mark in entry.result["marks"] if entry.result else ():
            self.diagnosed = True
            row = self.exercises.setdefault(
                mark["name"], ExerciseRow(mark["name"], mark["section"])
            )
            row.not_attempted += any(f["status"] == "not attempted" for f in mark["findings"])
            for finding in mark["findings"]:
                if name := finding["mistake"]:
                    new = MistakeRow(finding["exercise"], name, finding["what"], mark["section"])
                    self._mistakes.setdefault((new.exercise, name), new).students.append(
                        _label(entry)
                    )
        for name, score in entry.standing.scores.items():
            if score is not None and entry.standing.points[name]:
                row = self.exercises.setdefault(name, ExerciseRow(name))
                row.marked += 1
                row.passed += score >= entry.standing.points[name]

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


def _label(entry: Placing) -> str:
    return f"{entry.name} ({entry.student})" if entry.name else entry.student


def report_page(lessons: dict[str, list[Placing]]) -> str:
    return render("report", lessons=[LessonReport(*pair) for pair in lessons.items()])
