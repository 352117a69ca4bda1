"""Proves a lesson before students meet it: its own answers must pass every test."""

from collections.abc import Iterator

from grader.base.errors import UserError
from grader.base.notebooks import grading, is_test
from grader.classroom.marking.marker import Marker, failure
from grader.classroom.running.runner import NeverEndsError


def prove(marker: Marker) -> Iterator[str]:
    """Raises UserError if they do not. Yields a remark for each test that gives partial credit."""
    template = marker.template
    if template.exam:  # it has no model answers; the course's tests solve every question
        return
    for as_students_have_it in (False, True)[: 1 + bool(template.unreleased)]:
        try:
            ran = marker.model_pass(released_files_only=as_students_have_it)
        except NeverEndsError as error:
            raise UserError(
                f"{template.lesson}'s model answers cannot be marked: {error}."
            ) from None
        tests = [(p, test) for p in template.parts for test in ran[p.name] if is_test(test.cell)]
        titled = [(marker.titles[part.key(test.cell)], test) for part, test in tests]
        if failed := [f"\n  {title}: {how}" for title, test in titled if (how := failure(test))]:
            advice = "Put the answer or the test right."
            if as_students_have_it:
                files = ", ".join(template.unreleased)
                advice = f"They pass with {files} beside them. Name what students need with --ship."
            raise UserError(
                f"{template.lesson}'s model answers fail, so a right answer would lose points:"
                f"{''.join(failed)}\n{advice}"
            )
        for title, test in titled if not as_students_have_it else ():
            if test.lost:
                points = grading(test.cell)["points"]
                yield f"The model answers earn only {test.score:g} of {points:g} in {title}."
