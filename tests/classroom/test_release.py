"""`release` proves a lesson, and ships only what the instructor has named."""

import html
import io
import tarfile
import zipfile

import pytest

from grader.base.course import notebook_in
from grader.base.notebooks import course_answer
from tests.courses import (
    FULL,
    LESSON,
    editing,
    exported,
    feedback_of,
    grade,
    hand_in,
    nbgrader,
    run,
    snapshot,
    solved,
    zipped,
)

ANSWER = course_answer("masked_mean")


def release(course, *options):
    (course / "release.zip").unlink(missing_ok=True)
    finished = run(course, "release", "--lessons", "02", *options)
    if finished.status:
        assert not (course / "release.zip").exists()
        return finished, None
    with zipfile.ZipFile(course / "release.zip") as archive:
        return finished, sorted(name.partition("/")[2] for name in archive.namelist())


def hide(course, line):
    with editing(course) as lesson:
        lesson["masked_max-check"]["source"] += (
            f"\n### BEGIN HIDDEN TESTS\n{line}\n### END HIDDEN TESTS"
        )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda course: hide(course, "assert 1 == 2"), "masked_max: AssertionError"),
        (lambda course: hide(course, "grader.check('masked_mean', masked_max)"), "masked_mean: "),
        (lambda course: hide(course, "grader.check('masked_maen', 1)"), "Did you mean"),
    ],
)
def test_a_lesson_whose_model_answers_fail_is_refused_and_nothing_changes(course, edit, cause):
    edit(course)
    before = snapshot(course / "solutions") | snapshot(course / "lessons")
    finished, _ = release(course, "--points", "masked_mean=9")
    assert finished.status == 2
    assert cause in finished.said
    assert snapshot(course / "solutions") | snapshot(course / "lessons") == before


def tarred(content):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        member = tarfile.TarInfo("a.py")
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


COPIES = {
    "backup.zip": lambda solution: zipped({"inner.zip": zipped({"a.ipynb": solution})}),
    "old.ipynb.bak": lambda solution: solution,
    "answers.py": lambda _: ANSWER.encode(),
    "wide.txt": lambda _: ANSWER.encode("utf-16"),
    "answers.tgz": lambda _: tarred(ANSWER.encode()),
    "page.html": lambda _: f"<pre><span class='k'>{html.escape(ANSWER)}</span></pre>".encode(),
}


def test_only_named_files_are_shipped_and_never_a_solution(course):
    folder = course / "solutions" / LESSON
    for name, content in COPIES.items():
        (folder / name).write_bytes(content(notebook_in(course / "solutions", LESSON).read_bytes()))
    (folder / "marking-notes.md").write_text("Be kind.")
    (folder / "data").mkdir()
    (folder / "data/words.txt").write_text("dog")
    (course / "lessons" / LESSON / "marking-notes.md").write_text("From an earlier release.")

    finished, shipped = release(course)
    assert shipped == [".starter", f"{LESSON}.ipynb"]
    assert "--ship marking-notes.md" in finished.said
    assert all(f"{name} holds solutions" in finished.said for name in COPIES)
    assert [path.name for path in (course / "lessons" / LESSON).iterdir()] == [f"{LESSON}.ipynb"]
    assert b"From an earlier release." in snapshot(course / "kept").values()

    assert "cannot go to students" in release(course, "--ship", "backup.zip")[0].said
    assert (
        "ships: .starter, 02_padding.ipynb, data/words.txt"
        in release(course, "--ship", "data")[0].said
    )
    assert release(course)[1] == [".starter", f"{LESSON}.ipynb", "data/words.txt"]

    assert nbgrader(course, "generate_assignment", LESSON, "--force").status == 0
    assert sorted(path.name for path in snapshot(course / "lessons" / LESSON)) == [
        f"{LESSON}.ipynb",
        "words.txt",
    ]


def test_a_file_that_students_need_must_be_named(course):
    (course / "solutions" / LESSON / "words.txt").write_text("dog")
    with editing(course) as lesson:
        lesson.prepend("masked_max-check", "assert open('words.txt').read()")
    assert "They pass with words.txt beside them" in release(course)[0].said
    assert "words.txt" in release(course, "--ship", f"solutions/{LESSON}/words.txt")[1]


def test_a_file_for_hidden_tests_is_not_shown_to_students_code(course):
    (course / "solutions" / LESSON / "key.txt").write_text("canary-71")
    hide(course, "assert open('key.txt').read()")
    assert "key.txt" not in release(course)[1]
    hand_in(course, "ada", solved().add("setup", "print(open('key.txt').read())"))
    grade(course)
    assert exported(course) == {"ada": FULL}
    assert "canary" not in feedback_of(course, "ada")
