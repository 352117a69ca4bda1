"""What every lesson holds, and that its quizzes mark rightly."""

import re
from collections import Counter
from itertools import permutations
from string import ascii_lowercase

import pytest

from grader.base.course import SOLUTIONS, STARTERS, lessons_in, notebook_in
from grader.base.notebooks import grading
from grader.checking.exercise import Exercise
from grader.checking.quiz import Blank, Choice, Matching, Quiz
from grader.checking.verdict import Status
from grader.exercises import lesson_names, tasks_of
from tests.lesson_code import cells_of, solution_of, stub_of, verdict_on
from tests.page_code import lines_of

every_lesson = pytest.mark.parametrize("lesson", lesson_names())
every_quiz = pytest.mark.parametrize(
    ("lesson", "quiz"),
    [
        pytest.param(lesson, task, id=f"{lesson}-{task.id}")
        for lesson in lesson_names()
        for task in tasks_of(lesson).values()
        if isinstance(task, Quiz)
    ],
)


@every_quiz
def test_a_quiz_passes_its_right_answer_and_no_other(lesson, quiz):
    assert verdict_on(quiz, stub_of(lesson, quiz)).status is Status.NOT_ATTEMPTED
    assert verdict_on(quiz, solution_of(lesson, quiz)).passed
    if isinstance(quiz, Choice):
        guesses = list(ascii_lowercase[: len(quiz.options) + 1])
        assert all(option.why for option in quiz.options)
    elif isinstance(quiz, Matching):
        terms = [pair.term for pair in quiz.pairs]
        orders = permutations(ascii_lowercase[: len(terms)])
        guesses = [dict(zip(terms, order, strict=True)) for order in orders]
    else:
        assert isinstance(quiz, Blank)
        guesses = [quiz.accepted[0], *quiz.wrong, "something else"]
    assert sum(verdict_on(quiz, guess).passed for guess in guesses) == 1


@every_lesson
def test_a_lesson_has_the_parts_of_one(lesson):
    cells = cells_of(SOLUTIONS, lesson)
    exercises = [task for task in tasks_of(lesson).values() if isinstance(task, Exercise)]
    prose = "\n".join(c["source"] for c in cells.values() if c["cell_type"] == "markdown")
    assert not re.search(r"\bsimply\b", prose, re.IGNORECASE)
    if lesson == "00_start":
        return
    assert len(exercises) >= 4
    assert len(tasks_of(lesson)) - len(exercises) >= 3
    for part in ("**Predict, then run.**", "**Find the bug.**", "## Recap", "Written question"):
        assert part in prose


@every_lesson
def test_a_starter_holds_no_solution(lesson):
    starter = notebook_in(STARTERS, lesson).read_text(encoding="utf-8")
    assert not re.search(r"BEGIN SOLUTION|HIDDEN TESTS|Rubric|jupytext", starter)
    assert [path.name for path in (STARTERS / lesson).glob("*.py")] == []
    for name, cell in cells_of(STARTERS, lesson).items():
        assert not cell.get("outputs")
        if grading(cell).get("solution"):
            assert cell["source"] != cells_of(SOLUTIONS, lesson)[name]["source"]


@every_lesson
def test_every_cell_of_a_solution_has_run_so_that_nbval_compares_it(lesson):
    for cell in cells_of(SOLUTIONS, lesson).values():
        assert cell["cell_type"] != "code" or cell["execution_count"]
        if cell["id"].endswith(("-example", "-check")):
            assert cell["outputs"]
            assert "nbval-ignore-output" not in cell["metadata"]["tags"]


def test_the_whole_course_hangs_together():
    lessons = lesson_names()
    assert lessons == lessons_in(SOLUTIONS) == lessons_in(STARTERS)
    ids = Counter(name for lesson in lessons for name in tasks_of(lesson))
    assert [name for name, times in ids.items() if times > 1] == []
    for place, lesson in enumerate(lessons):
        text = "\n".join(cell["source"] for cell in cells_of(STARTERS, lesson).values())
        links = set(re.findall(r"\]\((\.\./[^)#]+)", text))
        assert all((STARTERS / lesson / link).is_file() for link in links), lesson
        neighbours = {*lessons[max(place - 1, 0) : place + 2]} - {lesson}
        assert {f"../{name}/{name}.ipynb" for name in neighbours} <= links, lesson


@every_lesson
def test_the_code_on_the_page_is_the_code_to_learn_and_there_is_something_to_move(lesson):
    drawing, shown = lines_of(lesson)
    assert drawing / shown < 0.1
    saved = notebook_in(SOLUTIONS, lesson).read_text(encoding="utf-8")
    assert ("oninput" in saved) == (lesson != "00_start")
