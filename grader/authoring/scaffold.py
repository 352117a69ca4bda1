"""Writes a working exercise or lesson, in the checkout or in an instructor's course folder."""

import keyword
import re
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from string import Template

from grader.authoring.build import source_lessons
from grader.authoring.source import Role, cells_from, notebook_of
from grader.base.course import PRIVATE_EXERCISES, lessons_in, notebook_in
from grader.base.errors import UserError
from grader.base.files import write_whole
from grader.base.notebooks import name_of, notebook_text, read_notebook
from grader.exercises import lesson_names, private_tasks, tasks_of

Files = dict[Path, str]  # with what each one holds
_EXERCISE = "the cases, the reference, the mistakes and the hints"
_CELLS = "the statement, the model answer and the example"
_LONGEST_ID = 40  # a cell's id holds 64 characters
_RESERVED = ("common", "quizzes", "torch", "grader", "catalogue", "nn", "right", "wrong")


def _filled(template: str, exercise_id: str = "", **more: str) -> str:
    text = (Path(__file__).with_name("templates") / f"{template}.txt").read_text("utf-8")
    return Template(text).substitute(id=exercise_id, slug=exercise_id.replace("_", "-"), **more)


def _text_of(path: Path, otherwise: str) -> str:
    return path.read_text("utf-8-sig").rstrip() + "\n" if path.exists() else otherwise


@dataclass(frozen=True)
class Place(ABC):
    root: Path
    sources: Path  # a folder for each lesson

    @abstractmethod
    def lessons(self) -> list[str]: ...

    @abstractmethod
    def next_step(self, lesson: str) -> str: ...

    @abstractmethod
    def _write_lesson(self, lesson: str, source: str) -> None: ...

    @abstractmethod
    def _write_exercise(self, lesson: str, exercise_id: str) -> Files: ...

    def add_lesson(self, lesson: str, exercise_id: str) -> Files:
        if not (name := re.fullmatch(r"(\d\d)_([a-z][a-z0-9_]{0,29})", lesson)):
            raise UserError(
                f"{lesson!r} cannot name a lesson. Use two digits and a few words in lower case, "
                "such as 20_pooling."
            )
        if taken := [other for other in (*self.lessons(), *lesson_names()) if other[:2] == name[1]]:
            raise UserError(f"The number {name[1]} belongs to the lesson {taken[0]}.")
        if (self.sources / lesson).exists():
            raise UserError(f"There is already a folder {self.sources.name}/{lesson}.")
        self._require_free(lesson, exercise_id)
        title = f"{name[1]} · {name[2].replace('_', ' ').capitalize()}"
        self._write_lesson(lesson, _filled("lesson", title=title))
        return self._write_exercise(lesson, exercise_id)

    def add_exercise(self, lesson: str, exercise_id: str) -> Files:
        self._require_free(lesson, exercise_id)
        return self._write_exercise(lesson, exercise_id)

    def _require_free(self, lesson: str, exercise_id: str) -> None:
        is_name = re.fullmatch(rf"[A-Za-z]\w{{0,{_LONGEST_ID - 1}}}", exercise_id, re.ASCII)
        if not is_name or keyword.iskeyword(exercise_id) or exercise_id in _RESERVED:
            raise UserError(
                f"{exercise_id!r} cannot be an exercise's id. Use a name of your own for its "
                f"function, of at most {_LONGEST_ID} characters, such as real_total."
            )
        owners = {name: tasks_of(name) for name in lesson_names()}
        owners[f"your {lesson}"] = private_tasks(self.sources / lesson)
        for owner, tasks in owners.items():
            if exercise_id.casefold() in map(str.casefold, tasks):
                raise UserError(f"The id {exercise_id} is already used in {owner}.")


class Checkout(Place):
    def lessons(self) -> list[str]:
        return source_lessons(self.root)

    def next_step(self, lesson: str) -> str:
        return f"Then run `mindthepad build {lesson[:2]}`."

    def _source(self, lesson: str) -> Path:
        return notebook_in(self.sources, lesson).with_suffix(".py")

    def _package(self, lesson: str) -> Path:
        return self.root / "grader" / "exercises" / f"lesson_{lesson}"

    def _write_lesson(self, lesson: str, source: str) -> None:
        write_whole(self._source(lesson), source)
        write_whole(self._package(lesson) / "__init__.py", f'"""Lesson {lesson[:2]}."""\n')

    def _write_exercise(self, lesson: str, exercise_id: str) -> Files:
        module, source = self._package(lesson) / f"{exercise_id}.py", self._source(lesson)
        if module.exists():
            raise UserError(f"There is already a file {module.relative_to(self.root)}.")
        summary = '"""The sum of each row\'s real steps."""'
        write_whole(
            module, f"{summary}\n\n{_filled('imports')}\n\n{_filled('exercise', exercise_id)}"
        )
        before, recap, after = _text_of(source, "").partition("# %% recap")
        cells = _filled("cells", exercise_id)
        write_whole(source, f"{before.rstrip()}\n\n{cells}\n{recap}{after}".rstrip() + "\n")
        tests = self.root / "tests" / "answers" / f"lesson_{lesson}.py"
        earlier = _text_of(tests, "import torch\n\nfrom tests.answers import right, wrong\n")
        write_whole(tests, f"{earlier}\n\n{_filled('answers', exercise_id)}")
        return {module: _EXERCISE, source: _CELLS, tests: "right and wrong answers, as tests"}


class CourseFolder(Place):
    """The notebook is the source here, as in any nbgrader course."""

    def lessons(self) -> list[str]:
        return lessons_in(self.sources)

    def next_step(self, lesson: str) -> str:
        return f"Then run `mindthepad release --lessons {lesson}`."

    def _write_lesson(self, lesson: str, source: str) -> None:
        notebook = notebook_of(cells_from(source, {}, Counter()))
        write_whole(notebook_in(self.sources, lesson), notebook_text(notebook))

    def _write_exercise(self, lesson: str, exercise_id: str) -> Files:
        if any(self.root.glob(f"autograded/*/{lesson}")):
            raise UserError(
                f"{lesson} has graded submissions, so nbgrader will take no new exercise in it. "
                "Start a lesson with `mindthepad new lesson`."
            )
        path = notebook_in(self.sources, lesson)
        notebook, module = read_notebook(path), path.with_name(PRIVATE_EXERCISES)
        cells = notebook["cells"]
        if exercise_id in map(name_of, cells):
            raise UserError(f"{path.name} already has a cell named {exercise_id}.")
        earlier = _text_of(module, "")
        imports = [
            line
            for line in _filled("imports").splitlines(True)
            if line not in earlier.splitlines(True) or not earlier
        ]
        listed = f"EXERCISES = [{'*EXERCISES, ' * bool(earlier)}{exercise_id}]\n"
        parts = (earlier, "".join(imports), _filled("exercise", exercise_id), listed)
        write_whole(module, "\n\n".join(filter(str.strip, parts)))

        count = sum(cell["source"].startswith("### Exercise") for cell in cells)
        numbers: Counter[str] = Counter({Role.STATEMENT: count})
        place = next((n for n, cell in enumerate(cells) if cell.get("id") == "recap"), len(cells))
        cells[place:place] = cells_from(
            _filled("cells", exercise_id), private_tasks(path.parent), numbers
        )
        write_whole(path, notebook_text(notebook))
        return {module: _EXERCISE, path: _CELLS}
