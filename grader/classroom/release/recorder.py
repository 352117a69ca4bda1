"""Makes what students, and their code in the sandbox, get in place of the private exercises."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from grader.base.course import PRIVATE_EXERCISES
from grader.base.errors import UserError
from grader.checking.exercise import Exercise
from grader.checking.private.definitions import definition_of
from grader.checking.private.loading import importable, lies_in, private_names, private_tasks
from grader.checking.private.packing import packed
from grader.checking.private.reach import answers_of, reached
from grader.checking.private.recording import file_holding, is_recording, recorded, without_key
from grader.checking.quiz import Quiz
from grader.classroom.private_files import PrivateFiles
from grader.classroom.release.secrets import holds_any

_MODULE = Path(PRIVATE_EXERCISES).stem


@dataclass(eq=False)
class Recorder:
    folder: Path  # holds a copy of the lesson's files
    private: PrivateFiles
    is_secret: bool = True  # False if students have the instructor's file already

    def __post_init__(self) -> None:
        self.folder = self.folder.resolve()
        self.tasks, self._names = private_tasks(self.folder), private_names(self.folder)

    def for_students(self, hold_back: bool) -> bytes:
        if is_recording((self.folder / PRIVATE_EXERCISES).read_bytes()):
            raise UserError(
                f"{self.folder.name}'s {PRIVATE_EXERCISES} is the one made for students. "
                "Put back the one that you wrote."
            )
        return self._file(dict.fromkeys(self.tasks, ()), to_students=True, keys=not hold_back)

    def for_sandbox(self, seeds: dict[str, int]) -> bytes:
        """With the inputs for those seeds, and nothing that is expected of them."""
        if is_recording(content := (self.folder / PRIVATE_EXERCISES).read_bytes()):
            return content  # a student's own trial
        chosen = {name: (seed,) for name, seed in seeds.items() if name in self.tasks}
        return self._file(chosen, to_students=False, keys=False)

    def copies(self, keys: bool) -> list[str]:
        """Other files that hold an answer, as a backup does. With `keys`, a quiz's counts too."""
        with importable(self.folder):
            found = (definition_of(function) for _, function in self._answers)
            texts = [definition.written for definition in found if definition]
        quizzes = (task for task in self.tasks.values() if isinstance(task, Quiz) and keys)
        texts += ("\n".join(_reasons(quiz)) for quiz in quizzes)
        paths = (path for path in self.folder.rglob("*") if "__pycache__" not in path.parts)
        files = {p.relative_to(self.folder).as_posix(): p for p in paths if p.is_file()}
        others = files.keys() - set(self.private.withheld)
        public = self.private.lesson.starter
        return sorted(name for name in others if holds_any(files[name].read_bytes(), texts, public))

    @cached_property
    def _exercises(self) -> list[Exercise]:
        return [task for task in self.tasks.values() if isinstance(task, Exercise)]

    @cached_property
    def _answers(self) -> list[tuple[str, FunctionType]]:
        return [answer for exercise in self._exercises for answer in answers_of(exercise)]

    def _file(
        self, seeds: Mapping[str, tuple[int, ...]], *, to_students: bool, keys: bool
    ) -> bytes:
        code = self.private.lesson.solved if to_students else self.private.lesson.whole
        with importable(self.folder):
            tasks: list[Any] = []
            parts: dict[str, Any] = {}  # the same, by what an error calls them
            for name, task in ((name, self.tasks[name]) for name in seeds):
                if isinstance(task, Quiz):
                    tasks.append(task if keys else without_key(task))
                    parts[f"the quiz {name}"] = tasks[-1]
                    continue
                try:
                    kept = recorded(task, seeds[name], with_mistakes=to_students)
                except Exception as error:
                    raise UserError(f"The private exercise {name} does not run: {error}") from error
                tasks.append(kept)
                parts |= {f"the probe of {name}": task.probe, f"an input of {name}": kept}
            names = {name: self._names[name] for name in self._imported_by(code)}
            parts |= {f"{name}, which the lesson imports,": value for name, value in names.items()}
            if self.is_secret:
                self._require_no_answer(parts, keys=keys)
            given = set(self._modules(self.private.given))
            try:
                return file_holding(packed((tasks, names), self.folder, given))
            except Exception:
                for title, part in parts.items():
                    self._require_packable(title, part, given)
                raise

    def _require_packable(self, title: str, part: Any, given: set[str]) -> None:
        try:
            packed(part, self.folder, given)
        except Exception as error:
            raise UserError(
                f"{self.folder.name}: {title} cannot be recorded for students: {error}. "
                "Make that inside the function that uses it."
            ) from error

    def _modules(self, files: list[str]) -> dict[str, ModuleType]:
        places = [self.folder / name for name in files]
        return {name: one for name, one in list(sys.modules.items()) if lies_in(one, places)}

    def _imported_by(self, code: str) -> list[str]:
        wanted: set[str] = set()
        for listed in re.findall(rf"\bfrom {_MODULE} import *(\([^)]*|[^\n#;]*)", code):
            wanted |= set(re.findall(r"(?<!\bas )\b\w+", listed))
            wanted |= _unbound(self.private.lesson.solved) if "*" in listed else set()
        for alias in re.findall(rf"\bimport [\w., ]*\b{_MODULE}\b(?: as (\w+))?", code):
            wanted |= set(re.findall(rf"\b{alias or _MODULE}\.(\w+)", code))
        return sorted(wanted & self._names.keys() - {"EXERCISES"})

    def _require_no_answer(self, parts: dict[str, Any], *, keys: bool) -> None:
        secrets = {id(function.__code__): title for title, function in self._answers}
        quizzes = (task for task in self.tasks.values() if isinstance(task, Quiz) and not keys)
        secrets |= {id(quiz): f"the key of {quiz.id}" for quiz in quizzes}
        words = set(re.findall(r"\w+", self.private.lesson.whole))
        offered, shared = [], self._modules(self.private.shared)
        for name, module in shared.items():
            defined = {key: value for key, value in vars(module).items() if key[:2] != "__"}
            parts = parts | {f"the module {name}, which the lesson imports,": defined}
            offered += [value for key, value in defined.items() if key in words]
        for title, part in parts.items():
            if given_away := sorted(secrets[key] for key in reached([part]).keys() & secrets):
                self._refuse(f"{title} would give away {given_away[0]}")
        if not shared:
            return
        # Students get these modules whole, so each function in them must be of use to students.
        files = {str(self.folder / name): name for name in self.private.shared}
        public = [(e.probe, e.case, e.extra_cases) for e in self._exercises]
        useful = reached([*offered, *public])
        for title, function in self._answers:
            for key, code in reached([function]).items():
                if isinstance(code, CodeType) and code.co_filename in files and key not in useful:
                    file, name = files[code.co_filename], code.co_qualname.partition(".")[0]
                    self._refuse(f"the lesson imports {file}, where {name} serves only {title}")

    def _refuse(self, cause: str) -> None:
        raise UserError(
            f"{self.folder.name}: {cause}. Students get whatever a probe, an input or the lesson "
            f"uses, so keep that apart from the answers in {PRIVATE_EXERCISES}."
        )


def _unbound(code: str) -> set[str]:
    defined = re.findall(r"^(?:def |class )(\w+)|^(\w+) *=", code, re.MULTILINE)
    read = re.findall(r"(?<![\w.\"'])\w+", re.sub(r"#.*", "", code))
    return set(read) - {name for names in defined for name in names}


def _reasons(quiz: Quiz) -> Iterator[str]:
    for part in (quiz, *getattr(quiz, "options", ()), *getattr(quiz, "pairs", ())):
        yield getattr(part, "why", "")
