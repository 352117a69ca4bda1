"""Tells which of a course's lessons a submission's notebooks are."""

from collections import Counter, defaultdict
from contextlib import suppress
from functools import cached_property

from grader.base.errors import UserError
from grader.base.notebooks import Notebook, grading, parse_notebook, stamp_of
from grader.classroom.folder import Course
from grader.classroom.intake.submission import Submission
from grader.classroom.source import Source


class Recogniser:
    def __init__(self, course: Course, lesson: str) -> None:
        self.course, self.lesson = course, lesson

    @cached_property
    def _lessons_with(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for lesson in self.course.lessons:
            with suppress(UserError):
                for notebook in Source.read(self.course, lesson).notebooks.values():
                    for feature in _features(notebook):
                        found[feature].add(lesson)
        return dict(found)

    def lessons_in(self, submission: Submission) -> set[str]:
        """A notebook that is no other lesson's, damaged or not, is taken for this one's."""
        return {self._lesson_of(submission.files[name]) for name in submission.notebooks()}

    def _lesson_of(self, content: bytes) -> str:
        try:
            notebook = parse_notebook(content)
        except UserError:
            return self.lesson
        features = _features(notebook)
        votes = Counter(name for found in features for name in self._lessons_with.get(found, ()))
        best = max(votes, key=lambda name: (votes[name], name == self.lesson), default=self.lesson)
        # The course may not have the lesson that it says it is.
        stamped = str(stamp_of(notebook).get("lesson", best))[:60]
        return best if 2 * votes[best] >= len(features) else stamped


def _features(notebook: Notebook) -> set[str]:
    texts = {cell["source"] for cell in notebook["cells"]}
    ids = {str(grading(cell).get("grade_id", "")) for cell in notebook["cells"]}
    return (texts | ids) - {""}
