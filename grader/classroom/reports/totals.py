"""Each student's term: what each lesson counts for, and a total unless that could be wrong."""

from dataclasses import dataclass, field
from enum import StrEnum

from grader.classroom.lms.people import Person
from grader.classroom.records.clock import now
from grader.classroom.records.register import Register
from grader.classroom.records.standing import Standing, State


class Counts(StrEnum):
    """Each value but the first is what stands in place of a mark."""

    MARK = "marked"
    ZERO = "absent"
    EXCUSED = "excused"
    NOT_DUE = "not due"
    NOT_COLLECTED = "not collected"
    HELD = "held"
    NOT_GRADED = "not graded"
    UNSURE = "not placed"


_LEAVES_NO_TOTAL = (Counts.HELD, Counts.NOT_GRADED, Counts.UNSURE)
_BY_STATE = {
    State.MARKED: Counts.MARK,
    State.EXCUSED: Counts.EXCUSED,
    State.HELD: Counts.HELD,
    State.NOT_GRADED: Counts.NOT_GRADED,
}
_WHY_ABSENT = {
    Counts.ZERO: "nothing handed in, which counts as 0",
    Counts.NOT_DUE: "nothing handed in, and not due yet",
    Counts.NOT_COLLECTED: "no one's work has been collected",
    Counts.UNSURE: "some work has no name yet, and may be theirs",
}


@dataclass(frozen=True)
class Entry:
    counts: Counts
    mark: float | None  # None if it is left out of the total, or leaves none
    points: float
    remarks: list[str]


@dataclass
class Row:
    person: Person
    entries: dict[str, Entry] = field(default_factory=dict)  # by lesson

    @property
    def waits_for(self) -> list[str]:
        return [name for name, entry in self.entries.items() if entry.counts in _LEAVES_NO_TOTAL]

    @property
    def total(self) -> tuple[float, float] | None:
        """Earned and possible. It is the sum of the marks as they are shown, to two places."""
        counted = [
            (round(e.mark, 2), e.points) for e in self.entries.values() if e.mark is not None
        ]
        if self.waits_for:
            return None
        return sum(mark for mark, _ in counted), sum(points for _, points in counted)


class Totals:
    """Takes a lesson at a time, since a term's markings would fill the memory."""

    def __init__(self, register: Register) -> None:
        self.register = register
        self.lessons: dict[str, float] = {}  # with their points
        self._rows: dict[str, Row] = {}
        self._groups: set[str] = set()
        self._anonymous = register.anonymous()

    def add(self, lesson: str, standings: list[Standing]) -> None:
        self.lessons[lesson] = max((standing.points for standing in standings), default=0)
        senders = {standing.student for standing in standings if standing.submission}
        is_unplaced = bool(self.register.unplaced.get(lesson) or senders & self._anonymous)
        for standing in standings:
            if standing.state is not State.ABSENT:
                counts = _BY_STATE[standing.state]
            elif is_unplaced or standing.student in self._anonymous:
                counts = Counts.UNSURE
            elif standing.due and standing.due > now():
                counts = Counts.NOT_DUE
            else:
                counts = Counts.ZERO if senders else Counts.NOT_COLLECTED
            why = _WHY_ABSENT.get(counts, "" if counts is Counts.EXCUSED else standing.why)
            remarks = [why] * bool(why) + standing.arrangements()
            mark = 0 if counts is Counts.ZERO else standing.total
            row = self._rows.setdefault(standing.student, Row(standing.person))
            row.entries[lesson] = Entry(counts, mark, standing.points, remarks)
            self._groups |= {standing.student} if standing.is_group else set()

    @property
    def rows(self) -> list[Row]:
        """A group that has a folder of its own is no student. Its members have its marks."""
        return [row for student, row in self._rows.items() if student not in self._groups]
