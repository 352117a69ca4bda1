"""Takes the place of `grader.check` in a student's process. It records, and judges nothing."""

import gc
import sys
from pathlib import Path
from typing import Any

import torch

import grader
from grader.base.errors import UserError
from grader.base.exams import Exam
from grader.base.notebooks import demonstrations
from grader.checking.exercise import Exercise
from grader.checking.observe import observe
from grader.checking.plain import to_json
from grader.checking.private.loading import load_private, private_names, private_tasks
from grader.classroom.running.job import Setup, Step
from grader.classroom.running.withholding import withhold_answers
from grader.exercises import Task, find_task
from grader.explaining.failure import Failure, explain, public_outcomes
from grader.questions.papers import Paper
from grader.student import kernel, session


class Observer:
    def __init__(self) -> None:
        self.setup = Setup("")
        self.tasks: dict[str, Task] = {}
        self.records: list[tuple[str, str]] = []
        self.errors: list[str] = []
        self.failures: dict[str, int] = {}
        self.paper = ""
        self._exam: Exam | None = None
        self._listening = self._may_share_modules = self._has_tried = False
        self._check = self.check  # one object, to be known by under any name
        self._names: dict[str, Any] = {"grader": grader}
        kernel.install()
        # None of these can change a mark, and each would cost time.
        quiet = dict.fromkeys(("hint", "solution", "trace"), lambda *_, **__: None)
        vars(session).update(quiet, ready=lambda *_, **__: False, check=self._check)
        # It worked on the student's GPU, and checks run on the CPU in any case.
        vars(torch)["set_default_device"] = lambda device: None

    def prepare(self, setup: Setup, folder: Path) -> None:
        self._exam = Exam(**setup.exam) if setup.exam else None
        if self._exam:
            Paper(self._exam, "").question(1)  # reads the pool, once for the whole class
        fixed = [name for name in setup.seeds if not (self._exam and name in self._exam.checks)]
        if fixed and not self.tasks:
            if self._has_tried:  # this folder holds a student's files, and nothing is confined yet
                raise UserError("the lesson's exercises could not be loaded")
            self._has_tried = True
            self.tasks = {name: find_task(name, folder) for name in fixed}
            # This draws the cases, before a notebook can change anything that they depend on.
            for name, task in self.tasks.items():
                if isinstance(task, Exercise):
                    observe(task, task.reference, setup.seeds[name])
                    public_outcomes(task)
                    if task.script:
                        demonstrations(name)  # while the lessons' files can still be read
            repr(torch.ones(1))  # for what printing imports
            gc.unfreeze()  # or the search for answers would miss some
            withhold_answers(self.tasks, setup.seeds, setup.modules, private_names(folder))
            self._may_share_modules = (
                bool(private_tasks(folder)) and len([*folder.rglob("*.py")]) > 1
            )
        self.setup = setup

    def share_modules(self) -> None:
        """A class from a module beside the notebook must be the same one to it and to a probe."""
        if self._may_share_modules:
            load_private.cache_clear()
            self.tasks |= private_tasks(Path.cwd())

    def begin(self, step: Step, namespace: dict[str, Any]) -> None:
        """A test finds the checker under each name that it ever had, whatever is there now."""
        self.records, self.errors, self._listening = [], [], step.test
        self._names |= {n: v for n, v in namespace.items() if v is grader or v is self._check}
        if step.test:
            namespace.update((n, v) for n, v in self._names.items() if n in step.source)
            vars(grader)["check"] = vars(session)["check"] = self._check
            sys.modules["grader"] = grader

    def check(self, exercise_id: str, answer: Any = None, paper: Any = None) -> None:
        if not self._listening:
            return
        if exercise_id not in self.setup.seeds:
            self.records.append((str(exercise_id), ""))
            return
        if self._exam and exercise_id not in self.tasks:
            self.tasks[exercise_id] = Paper(self._exam, self.paper).exercise(exercise_id)
        task = self.tasks[exercise_id]
        self._listening = False  # a check inside the answer is the student's own
        try:
            found = self._explanation if self.failures else self._record
            self.records.append((task.id, found(task, session.as_answer(task, answer))))
        finally:
            self._listening = True

    def _record(self, task: Task, answer: Any) -> str:
        record = observe(task, answer, self.setup.seeds[task.id])
        self.errors += [outcome.error for outcome in record.outcomes if outcome.error]
        return record.to_json()

    def _explanation(self, task: Task, answer: Any) -> str:
        if not isinstance(task, Exercise) or task.id not in self.failures:
            return ""
        failure = Failure(self.setup.seeds[task.id], self.failures[task.id], frozenset(self.tasks))
        return to_json(explain(task, answer, failure, in_sandbox=True))
