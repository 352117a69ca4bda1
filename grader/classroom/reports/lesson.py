"""How a class did in one lesson, and what to teach again."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import fmean, median

from grader.base.cell_code import bound_names
from grader.checking.verdict import Status
from grader.classroom.due_notice import due_date_of
from grader.classroom.records.holds import HoldKind
from grader.classroom.records.results import CellMark, key_of
from grader.classroom.records.standing import Standing, State
from grader.classroom.reports.accounts import account_of
from grader.classroom.reports.exam_questions import level_of
from grader.classroom.reports.examples import MOST_MISTAKES, Answer, Example, Examples
from grader.classroom.reports.likeness import Likeness, Same
from grader.classroom.source import Source

_BANDS = 10
_Key = tuple[str, str]  # a mistake's exercise or, in an exam, its words; and its id


@dataclass
class ExerciseRow:
    name: str
    passed: int = 0
    not_attempted: int = 0
    marked: int = 0


@dataclass
class MistakeRow:
    exercise: str  # none in an exam, where a mistake is gathered from every question
    id: str
    what: str
    section: str
    students: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)

    @property
    def key(self) -> _Key:
        return self.exercise or self.what, self.id


class LessonReport:
    """It keeps no standing, since a term's would fill the memory. Students are kept by id."""

    def __init__(self, source: Source, standings: list[Standing], examples: Examples) -> None:
        likeness = Likeness(source, standings)
        self.same_answers = list(map(_by_id, likeness.answers()))
        self.same_files = list(map(_by_id, likeness.files()))
        self.lesson, self.due = source.lesson, due_date_of(source.course, source.lesson)
        self.points = max((standing.points for standing in standings), default=0)
        standings = [standing for standing in standings if not standing.is_group]
        self.handed_in = sum(bool(s.submission or s.holds) for s in standings)
        self.absent = [s.student for s in standings if s.state is State.ABSENT]
        self.marks = [standing.total for standing in standings if standing.total is not None]
        # Each of these three lists students under what is said of them.
        self.waiting: dict[str, list[str]] = defaultdict(list)
        self.arranged: dict[str, list[str]] = defaultdict(list)
        self.repaired: dict[str, list[str]] = defaultdict(list)
        self.exercises: dict[str, ExerciseRow] = {}
        self.diagnosed, self.is_exam = False, bool(source.exam)
        self.counted = 0  # the students whose answers are in the pass rates and the mistakes
        self._mistakes: dict[_Key, MistakeRow] = {}
        answers: dict[_Key, list[Answer]] = defaultdict(list)
        for standing in standings:
            if standing.state in (State.HELD, State.NOT_GRADED):
                self.waiting[standing.why].append(standing.student)
            for said in standing.arrangements():
                self.arranged[said].append(standing.student)
            for note in standing.marking["notes"] if standing.marking else ():
                self.repaired[note].append(standing.student)
            # What a test found is known even while a written answer waits for its marker.
            holds = (*standing.holds, *(standing.earned.holds if standing.earned else ()))
            if standing.excused is None and all(h.kind is HoldKind.UNMARKED for h in holds):
                self._count(source, standing, answers)
        for row in self.mistakes[:MOST_MISTAKES]:
            row.examples = examples.among(answers[row.key])
        examples.save()

    def _count(self, source: Source, standing: Standing, answers: dict[_Key, list[Answer]]) -> None:
        if not (standing.entered and standing.marking):
            return
        self.counted += 1
        self.diagnosed |= bool(standing.marking["grader"]) or any(
            mark["findings"] for mark in standing.marking["marks"]
        )
        for mark in standing.marking["marks"]:
            score = standing.entered.scores[key_of(mark)]
            level = level_of(source, mark["name"])
            if score.value is not None and score.points:
                new_row = ExerciseRow(f"Level {level}" if level else mark["title"])
                row = self.exercises.setdefault(new_row.name if level else key_of(mark), new_row)
                row.marked += 1
                row.passed += score.value >= score.points
                row.not_attempted += account_of(mark).result == Status.NOT_ATTEMPTED
            named = {(f["exercise"], f["mistake"]): f for f in mark["findings"] if f["mistake"]}
            for (exercise, name), finding in named.items():
                where, section = ("", "") if level else (exercise, mark["section"])
                new = MistakeRow(where, str(name), finding["what"], section)
                students = self._mistakes.setdefault(new.key, new).students
                students += [standing.student] * (standing.student not in students[-1:])
                work = standing.filed_under or standing.student
                answers[new.key].append(
                    Answer(work, standing.marking, key_of(mark), exercise, _code(mark, exercise))
                )

    @property
    def mistakes(self) -> list[MistakeRow]:
        return sorted(self._mistakes.values(), key=lambda row: -len(row.students))

    @property
    def middle(self) -> tuple[float, float]:
        return fmean(self.marks), median(self.marks)

    @property
    def spread(self) -> list[tuple[str, int]]:
        """Students in each tenth of the points, with full marks apart."""
        counts = Counter(
            min(_BANDS, int(_BANDS * mark / self.points)) if self.points else _BANDS
            for mark in self.marks
        )
        labels = [f"{10 * band}% to under {10 * band + 10}%" for band in range(_BANDS)]
        return [(label, counts[band]) for band, label in enumerate([*labels, "full marks"])][::-1]


def _by_id(same: Same) -> tuple[str, str, list[str]]:
    return same.title, same.text, [standing.student for standing in same.standings]


def _code(mark: CellMark, exercise: str) -> str:
    """The last cell that is, or defines, the answer."""
    cells = (work for work in mark["work"][::-1] if work["is_code"])
    found = (
        work["source"]
        for work in cells
        if work["name"] == f"{exercise}-answer" or exercise in bound_names(work["source"])
    )
    return next(found, "")
