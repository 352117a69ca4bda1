from grader.classroom.config import configure

c = get_config()  # noqa: F821

c.CourseDirectory.course_id = "mind_the_pad"
c.CourseDirectory.source_directory = "solutions"
c.CourseDirectory.release_directory = "lessons"

# Makes starters, repairs damaged notebooks, and closes the ways round a check.
# Your own settings go below this line.
configure(c)
