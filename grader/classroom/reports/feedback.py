"""A student's feedback page."""

import hashlib
from pathlib import Path

from grader.classroom.folder import Course
from grader.classroom.records.gradebook import Recorder, Standing
from grader.classroom.records.results import Marking, save_result
from grader.classroom.reports.pages import render
from grader.files import write_whole


def page_path(feedback: Path, lesson: str, student: str) -> Path:
    return feedback / student / lesson / f"{lesson}.html"


def write_feedback(
    course: Course, lesson: str, student: str, result: Marking, standing: Standing
) -> None:
    """Writes the page, then the result, which records what the page shows."""
    page = render("feedback", lesson=lesson, student=student, standing=standing, **result)
    write_whole(page_path(course.feedback, lesson, student), page)
    save_result(course.records, lesson, student, {**result, "feedback_of": _fingerprint(standing)})


def refresh_feedback(
    course: Course, recorder: Recorder, student: str, result: Marking, standing: Standing
) -> None:
    """Catches up with manual marks, comments, due dates and extensions. Runs no code."""
    recorder.update_penalty(student, standing)
    has_page = page_path(course.feedback, recorder.lesson, student).is_file()
    if not result["problem"] and not (has_page and result["feedback_of"] == _fingerprint(standing)):
        write_feedback(course, recorder.lesson, student, result, standing)


def _fingerprint(standing: Standing) -> str:
    scores = {
        name: score if score is None else float(score) for name, score in standing.scores.items()
    }
    shown = [sorted(scores.items()), sorted(standing.comments.items()), float(standing.penalty)]
    return hashlib.sha256(ascii(shown).encode()).hexdigest()
