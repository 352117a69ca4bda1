"""Random terms. After every step, each exported mark is that of grading from scratch, or blank.

Set MINDTHEPAD_TERMS to a number of terms for a longer run.
"""

import functools
import itertools
import os
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.courses import (
    collect,
    editing,
    exported,
    feedback_of,
    grade,
    gradebook,
    hand_in,
    mark_by_hand,
    offered,
    roster,
    run,
    solved,
)

LESSON = "00_start"
EXERCISE, ESSAY = "fair_score", "essay"
RIGHT = solved(LESSON)[f"{EXERCISE}-answer"]["source"]
CODE = {
    "right": RIGHT,
    "wrong": f"def {EXERCISE}(*inputs):\n    return 0",
    "also wrong": f"def {EXERCISE}(*inputs):\n    return 1",
    "marked": f"{RIGHT}\n{EXERCISE}.is_marked = True",  # fails the hidden test, where there is one
}
ESSAYS = ("", "One thing.", "Another.")
HIDDEN = f"\n### BEGIN HIDDEN TESTS\nassert not vars({EXERCISE})\n### END HIDDEN TESTS"
WORK = st.tuples(st.sampled_from(list(CODE)), st.sampled_from(ESSAYS))
SENDERS = st.sampled_from([1, 2])
TOP = tempfile.TemporaryDirectory()
COURSES = itertools.count()


def set_lesson(course, points, has_hidden):
    with editing(course, LESSON) as lesson:
        test = lesson[f"{EXERCISE}-check"]
        test["metadata"]["nbgrader"]["points"] = points
        test["source"] = test["source"].replace(HIDDEN, "") + HIDDEN * has_hidden


@functools.cache
def pristine():
    course = Path(TOP.name, "pristine")
    run(Path(TOP.name), "init", course, "--lessons", "00")
    with editing(course, LESSON) as lesson:
        last = lesson.cells[-1]["id"]
        lesson.add_graded(last, ESSAY, "Because.", grade=True, solution=True, points=3)
        lesson.cells[-1]["id"] = ESSAY
        lesson.retype(ESSAY, "markdown")
    assert run(course, "release").status == 0
    return course


def new_course():
    return shutil.copytree(pristine(), Path(TOP.name, str(next(COURSES)), "course"))


def paper(code, essay, scratch=0):
    work = solved(LESSON, pristine() / "lessons").write(f"{EXERCISE}-answer", CODE[code])
    return work.write(ESSAY, essay or work[ESSAY]["source"]).add("setup", f"{scratch} + 1")


@functools.cache
def from_scratch(points, has_hidden):
    """The automatic scores of each answer, in a new course with that version of the lesson."""
    course = new_course()
    set_lesson(course, points, has_hidden)
    for code in CODE:
        hand_in(course, code, paper(code, ""), LESSON)
    grade(course)
    with gradebook(course) as book:
        notebooks = book.notebook_submissions(LESSON, LESSON)
        return {n.student.id: {g.name: g.auto_score for g in n.grades} for n in notebooks}


class Term(RuleBasedStateMachine):
    @initialize(first=WORK, second=WORK)
    def start(self, first, second):
        self.course, self.version = new_course(), (2, False)
        self.numbers = itertools.count(10)
        self.ids = {1: "s1-1", 2: "s2-2"}
        self.work, self.shown, self.downloads = {}, {}, []
        self.by_hand = defaultdict(dict)  # by sender, then by cell and the answer that was marked
        self.submit(1, first, renamed_file=False)
        self.submit(2, second, renamed_file=False)
        self.grade_all()

    @rule(sender=SENDERS, work=WORK, renamed_file=st.booleans())
    def submit(self, sender, work, renamed_file):
        number = next(self.numbers)
        name = f"s{sender}_{sender}_{number}_{'mine' if renamed_file else LESSON}.ipynb"
        self.downloads.append({name: paper(*work, scratch=number).bytes()})
        assert collect(self.course, self.downloads[-1], lesson="00").status == 0
        self.work[sender] = work

    @rule(sender=SENDERS, part=st.sampled_from([0, 1]), work=WORK)
    def change_one_answer(self, sender, part, work):
        kept = list(self.work[sender])
        kept[part] = work[part]
        self.submit(sender, tuple(kept), renamed_file=False)

    @rule(data=st.data())
    def collect_an_old_download(self, data):
        files = self.downloads[data.draw(st.integers(0, len(self.downloads) - 1))]
        assert collect(self.course, files, lesson="00").status == 0

    @rule(sender=SENDERS)
    def rename(self, sender):
        self.ids[sender] = f"id{next(self.numbers)}"
        files = next(d for d in reversed(self.downloads) if next(iter(d)).startswith(f"s{sender}"))
        listed = roster(self.course, f"id,lms_id\n{self.ids[sender]},{sender}\n")
        assert collect(self.course, files, *listed, lesson="00").status == 0

    @rule(points=st.sampled_from([2, 4]), has_hidden=st.booleans())
    def edit_the_lesson(self, points, has_hidden):
        self.version = points, has_hidden
        set_lesson(self.course, *self.version)

    @rule(points=st.sampled_from([2, 4]))
    def release(self, points):
        self.version = points, self.version[1]
        assert run(self.course, "release", "--points", f"{EXERCISE}={points}").status == 0

    @rule(sender=SENDERS, cell=st.sampled_from([EXERCISE, ESSAY]), score=st.sampled_from([0, 1, 2]))
    def mark_in_formgrader(self, sender, cell, score):
        """Which shows the answer that was last graded, whatever has been collected since."""
        mark_by_hand(self.course, self.ids[sender], cell, score, lesson=LESSON)
        self.by_hand[sender][cell, self.shown[sender][cell == ESSAY]] = score

    @rule()
    def grade_all(self):
        grade(self.course)
        self.shown = dict(self.work)
        said = run(self.course, "status").said
        assert " 0 not graded yet" in said
        for sender, student in self.ids.items():
            if not self.by_hand[sender] and not self.work[sender][1]:
                assert exported(self.course, LESSON)[student] is not None, said

    @rule(sender=SENDERS)
    def press_autograde(self, sender):
        from nbgrader.apps import NbGraderAPI

        from grader.classroom.folder import Course

        opened = Course(self.course)
        api = NbGraderAPI(opened.settings, config=opened.config)
        assert api.autograde(LESSON, self.ids[sender])["success"]
        self.shown[sender] = self.work[sender]

    @precondition(lambda self: self.shown == self.work)
    @rule(sender=SENDERS)
    def settle(self, sender):
        """With the listed commands, after which the mark must be there."""
        self.grade_all()
        student = self.ids[sender]
        if exported(self.course, LESSON)[student] is None:
            for command in offered(self.course, student, "accept"):
                assert run(self.course, *command).status == 0
        if exported(self.course, LESSON)[student] is None:
            (command,) = offered(self.course, student, "mark")
            assert run(self.course, *command[:-1], 3).status == 0
            self.by_hand[sender][ESSAY, self.work[sender][1]] = 3
        assert exported(self.course, LESSON)[student] is not None

    def expected(self, sender):
        code, essay = self.work[sender]
        scores = from_scratch(*self.version)[code] | {ESSAY: None if essay else 0}
        for cell, answer in ((EXERCISE, code), (ESSAY, essay)):
            scores[cell] = self.by_hand[sender].get((cell, answer), scores[cell])
        return None if None in scores.values() else sum(scores.values())

    @invariant()
    def each_mark_is_right_or_blank(self):
        marks = exported(self.course, LESSON)
        assert marks.keys() == set(self.ids.values())
        for sender, student in self.ids.items():
            page = feedback_of(self.course, student, LESSON)
            if marks[student] is None:
                assert "has no mark yet" in page
            else:
                assert marks[student] == self.expected(sender)
                assert f'"total">{marks[student]:g} of' in page

    def teardown(self):
        if hasattr(self, "course"):
            shutil.rmtree(self.course.parent)


TestTerm = seed(9)(Term).TestCase
TestTerm.settings = settings(
    max_examples=int(os.environ.get("MINDTHEPAD_TERMS", "2")),
    stateful_step_count=20,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
