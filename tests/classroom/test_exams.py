"""An exam releases, grades and exports like a lesson, with a paper for each student."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest

from grader.base.exams import Exam, exam_in, typed_id
from grader.questions import papers
from grader.questions.numbering import question_of
from tests.courses import (
    Paper,
    editing,
    exported,
    feedback_of,
    grade,
    hand_in,
    lost,
    offered,
    result_of,
    roster,
    run,
)

SOLVERS = Path(__file__).parents[1].joinpath("questions/solvers.py").read_text("utf-8")
EXAM = "mid-term"


def solving(number):
    return f"__import__('solvers').solver(grader.questions.numbering.question_of({number}))"


def sat(course, typed, answers_of=None, answer=solving):
    """The files of someone who types that id, and writes right answers to a paper."""
    notebook = Paper(EXAM, course / "lessons").write("id-answer", f"student_id = {typed!r}")
    drawn = papers.Paper(exam_in(notebook.cells), answers_of or str(typed))
    for place, number in enumerate(drawn.numbers, 1):
        notebook.write(f"{EXAM}_{place}-answer", f"answer_{place} = {answer(number)}")
    return {f"{EXAM}.ipynb": notebook, "solvers.py": SOLVERS}


@pytest.fixture(scope="module")
def marked(new_course):
    course = new_course()
    assert run(course, "exam", EXAM, "--questions", 3).status == 0
    with editing(course, EXAM) as notebook:  # the same papers on every run
        key = exam_in(notebook.cells).key
        notebook.write("paper", notebook["paper"]["source"].replace(key, "0" * 12))
    assert run(course, "release", "--lessons", EXAM).status == 0
    question = "grader.questions.numbering.question_of({})".format
    example = "{0}.one_by_one(*{0}.case(grader.questions.inputs.EXAMPLE).values())".format
    whole = "lambda lengths, width: [(row, slice(width)) for row in range(len(lengths))]"
    work = {
        "ada": sat(course, " Ada ", "ada"),
        "12345": sat(course, 12345),
        "copies-answers": sat(course, "copies-answers", "ada"),
        "copies-all": sat(course, "ada"),
        "loops": sat(course, "loops", answer=lambda n: f"{question(n)}.one_by_one"),
        "types-in": sat(course, "types-in", answer=lambda n: f"lambda *_: {example(question(n))}"),
        "pads": sat(
            course,
            "pads",
            answer=lambda n: f"lambda *given: {question(n)}.one_by_one(*given, find={whole})",
        ),
        "no-id": sat(course, "", "no-id"),
        "bo": sat(course, "Bo@Example.edu", "bo@example.edu"),
    }
    work["ada"]["ada.ipynb"] = work["ada"].pop(f"{EXAM}.ipynb")
    for student, files in work.items():
        hand_in(course, student, files, EXAM)
    assert grade(course).status == 1
    return course


def test_only_ones_own_batched_answers_earn_marks_and_another_id_is_held(marked):
    assert exported(marked, EXAM) == {
        "ada": 6,
        "12345": 6,
        "copies-answers": 0,
        "loops": 0,
        "types-in": 0,
        "pads": 0,
        "copies-all": None,
        "no-id": None,
        "bo": None,
    }
    assert lost(marked, "copies-all", EXAM) == []
    said = run(marked, "status").said
    assert "copies-all: it answers the paper of the id 'ada', which belongs to another" in said
    assert "bo: it answers the paper of the id 'bo@example.edu', which is no known" in said
    assert offered(marked, "copies-all", "identify") == []
    assert "no-id: no id is typed" in said


def test_a_file_that_is_named_for_its_student_needs_no_repair(marked):
    assert result_of(marked, "ada", EXAM)["notes"] == []


def test_status_offers_a_zero_or_the_ids_owner(marked, tmp_path):
    course = shutil.copytree(marked, tmp_path / "course")
    run(course, "roster", roster(course, "id,name,email\nrob,Rob Núñez,bo@example.edu")[1])
    assert "The paper for the id rob." in run(course, "paper", EXAM, "Rob Núñez").said
    for student, command in (("copies-all", "override"), ("bo", "identify")):
        assert run(course, *offered(course, student, command)[0]).status == 0
    marks = exported(course, EXAM)
    assert (marks["copies-all"], marks["rob"], "bo" in marks) == (0, 6, False)


def test_the_report_goes_by_level_and_shows_each_answers_question(marked):
    assert run(marked, "report", EXAM).status == 0
    page, mistakes = (
        (marked / "report.html").read_text("utf-8"),
        (marked / "report-mistakes.html").read_text("utf-8"),
    )
    assert all(f"<td>Level {level}</td>" in page for level in (1, 2, 3))
    assert "of the 6 students" in page
    assert mistakes.count("1 of the 6 students") == mistakes.count("<section") > 0
    numbers = papers.Paper(exam_in(Paper(EXAM, marked / "solutions").cells), "pads").numbers
    shown = re.findall(r'<pre class="asked">def (\w+)', mistakes)
    assert len(shown) == mistakes.count("<figure>") > mistakes.count("<section")
    assert set(shown) >= {question_of(number).function.name for number in numbers}


def test_a_roster_or_the_instructor_settles_an_id(marked):
    assert run(marked, "roster", roster(marked, "id,email\nbo,bo@example.edu")[1]).status == 0
    assert run(marked, *offered(marked, "no-id", "accept")[0]).status < 2
    marks = exported(marked, EXAM)
    assert (marks["bo"], marks["no-id"], marks["copies-all"]) == (6, 0, None)


def test_feedback_and_the_instructor_see_the_students_own_questions(marked):
    exam = exam_in(Paper(EXAM, marked / "solutions").cells)
    shown, page = run(marked, "paper", EXAM, "copies-all").said, feedback_of(marked, "ada", EXAM)
    for number in papers.Paper(exam, "ada").numbers:
        assert f"def {question_of(number).function.name}(" in shown
        assert f"def {question_of(number).function.name}(" in page
    assert "row by row" in feedback_of(marked, "loops", EXAM)
    stranger = run(marked, "paper", EXAM, "Newcomer").said
    assert "There is no student 'Newcomer'." in stranger
    assert "The paper for the id newcomer." in stranger
    assert run(marked, "paper", "02", "ada").status == 2


def test_before_marking_a_student_learns_only_about_the_example(marked, tmp_path):
    zipfile.ZipFile(marked / "release.zip").extractall(tmp_path)
    work = Paper(EXAM, marked / "submitted/types-in").write(f"{EXAM}_2-answer", "answer_2 = max")
    said = run(tmp_path, "check", work.save(tmp_path / EXAM / f"{EXAM}.ipynb")).said
    assert said.count("the example comes out as expected") == 2
    assert "not right  Question 2: the example does not come out as expected." in said
    assert "2 of 3 examples are right" in said
    assert "points" not in said


def test_an_exam_goes_out_only_when_it_is_named(marked, tmp_path):
    done = run(marked, "release", "--output", tmp_path / "week.zip")
    assert f"{EXAM} is an exam, so it is left out" in done.said
    assert not any(EXAM in name for name in zipfile.ZipFile(tmp_path / "week.zip").namelist())
    assert run(marked, "gradescope", EXAM).status == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([EXAM.upper(), "--questions", 3], "already"),
        (["../final", "--questions", 3], "cannot be called"),
        (["final", "--questions", 0], "from 1 to 30"),
        (["final", "--questions", 3, "--level", "3-1"], "--level takes"),
        (["final", "--questions", 3, "--level", 4], "needs lesson 15"),
        (["final", "--questions", 3, "--lessons", "00-01"], "needs lesson 02"),
        (["final", "--questions", 20, "--level", 1], "allow 12 different"),
    ],
)
def test_an_exam_that_cannot_be_set_is_refused(marked, arguments, cause):
    done = run(marked, "exam", *arguments)
    assert (done.status, cause in done.said) == (2, True), done.said
    assert not (marked / "solutions/final").exists()


def test_every_paper_has_the_same_levels_and_only_what_was_taught():
    exam = Exam("final", "key", (1, 1, 2, 2, 3, 3), ("02", "05"))
    drawn = [papers.Paper(exam, f"student{n}").numbers for n in range(60)]
    assert len({tuple(numbers) for numbers in drawn}) == len(drawn)
    for questions in (list(map(question_of, numbers)) for numbers in drawn):
        assert tuple(question.level for question in questions) == exam.levels
        assert len({question.function for question in questions}) == len(questions)
        assert all(question.needs <= {"02", "05"} for question in questions)


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("student_id = 'Ａｄａ\u00a0L'  # me", "adal"),
        ("%pip list\nstudent_id = 'a'\nstudent_id = 77", "77"),
        ("student_id = 'a'\nstudent_id = ''", "a"),
        ("student_id = input()", ""),
        ("student_id = ada", ""),
        ("student_id = 'a", ""),
    ],
)
def test_the_typed_id_is_read_without_running_anything(source, found):
    assert typed_id([{"cell_type": "code", "source": source}]) == found
