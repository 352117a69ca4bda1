"""The commands that add an exam to a course, and show one student's paper."""

from pathlib import Path

from grader.base.course import SOLUTIONS, choose_lessons, lessons_in
from grader.base.errors import UserError
from grader.base.exams import plain_id
from grader.base.files import write_whole
from grader.base.notebooks import notebook_text
from grader.classroom.folder import Course
from grader.classroom.records.exam_ids import id_on_paper
from grader.classroom.records.standing import Standings
from grader.classroom.release.exam import exam_notebook, new_exam
from grader.classroom.release.generate import load_template
from grader.classroom.source import Source
from grader.cli.console import say
from grader.questions.numbering import question_of
from grader.questions.papers import Paper, require_enough


def exam(name: str, questions: int, lessons: str | None, level: str) -> None:
    course, ours = Course(Path.cwd()), lessons_in(SOLUTIONS)
    taught = [lesson for lesson in course.lessons if lesson in ours]
    settings = new_exam(
        name, questions, level, choose_lessons(lessons, ours) if lessons else taught
    )
    require_enough(settings)
    path = course.source(name) / f"{name}.ipynb"
    with course.locked():
        if name.casefold() in map(str.casefold, (*course.lessons, *ours)):
            raise UserError(f"There is an assignment called {name} already. Choose another name.")
        write_whole(path, notebook_text(exam_notebook(settings)))
        template = load_template(Source.read(course, name))
    say(
        f"{name}: {template.points:g} points. Every paper has questions of levels "
        f"{', '.join(map(str, settings.levels))}, for lessons {', '.join(settings.lessons)}."
    )
    say(f"See one with `mindthepad paper {name} ID`.")
    say(f"When the exam starts, hand it out with `mindthepad release --lessons {name}`.")


def paper(lesson: str, student: str) -> None:
    course = Course(Path.cwd())
    source = Source.read(course, course.find(lesson))
    if not source.exam:
        raise UserError(f"{source.lesson} is not an exam, so everyone has the same notebook.")
    with course.locked(), course.gradebook() as book:
        standings = Standings(source, book)
        known = standings.find(student) if standings.called(student) else ""
        typed = known and id_on_paper(source, known)
    if not known:  # any id has a paper
        say(str(standings.no_such_student(student)))
    drawn = Paper(source.exam, typed or plain_id(known or student))
    whose = f", which {student} typed in their graded notebook" if typed else ""
    say(f"The paper for the id {drawn.student}{whose}.")
    for place, number in enumerate(drawn.numbers, 1):
        say(f"\n==== Question {place}: level {question_of(number).level}, number {number}\n")
        print(drawn.question(place).text)
