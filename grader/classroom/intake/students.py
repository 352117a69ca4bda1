"""Keeps the gradebook's students, and their folders, in step with what a download has shown."""

from nbgrader import api
from sqlalchemy import select

from grader.classroom.folder import Course
from grader.classroom.intake.roster import Person
from grader.classroom.records.register import Register


def enrol(book: api.Gradebook, people: dict[str, Person]) -> None:
    """Fills in what is missing, and changes nothing that is there."""
    enrolled = {student.id: student for student in book.db.scalars(select(api.Student))}
    for student_id, person in people.items():
        student = enrolled.get(student_id) or api.Student(id=student_id)
        if person.name and not (student.first_name or student.last_name):
            student.first_name, _, student.last_name = person.name.rpartition(" ")
        student.email = student.email or person.email or None
        book.db.add(student)
    book.db.commit()


def rename(
    course: Course, book: api.Gradebook, register: Register, old: str, new: str
) -> list[str]:
    """Moves a student's work and marks to the id that a roster gives. Returns the lessons that
    stay under the old id, because the new one has a submission of its own."""
    enrol(book, {new: Person()})
    query = select(api.SubmittedAssignment).filter_by(student_id=old)
    marked = {submission.name: submission for submission in book.db.scalars(query)}
    staying = []
    for folder in sorted((course.submitted / old).glob("*")):
        lesson = folder.name
        if (course.submitted / new / lesson).exists():
            staying.append(lesson)
            continue
        if lesson in marked:
            marked[lesson].student_id = new
            book.db.commit()
        for step in (course.submitted, course.autograded, course.feedback):
            if (step / old / lesson).exists():
                (step / new).mkdir(exist_ok=True)
                (step / old / lesson).rename(step / new / lesson)
        if old in register.receipts.get(lesson, {}):
            register.receipts[lesson][new] = register.receipts[lesson].pop(old)
    register.students = {key: new if who == old else who for key, who in register.students.items()}
    student = book.db.get(api.Student, old)
    if student and not student.submissions:
        book.db.delete(student)
        book.db.commit()
    return staying
