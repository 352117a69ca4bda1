"""Runs an answer on its cases and records what happened. It judges nothing."""

import copy
import dis
import inspect
from collections.abc import Iterator
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from grader.checking.cases import Role, cases_of, roles_of
from grader.checking.exercise import Answer, Exercise, Inputs, Unusable
from grader.checking.isolation import Printout, isolated, reseed
from grader.checking.loops import OperationCounter
from grader.checking.plain import from_json, to_json, to_plain
from grader.checking.quiz import Quiz
from grader.checking.sites import site_of
from grader.tracing.meter import Meter
from grader.tracing.nests import placed_in


@dataclass
class Outcome:
    """What an answer did on one case."""

    result: Any = None
    error: str = ""  # "Type: message"
    line: str = ""  # the student's own line, if it raised there
    site: str = ""  # the expression there, with kinds for its variables
    stub: bool = False
    callee: str = ""  # where it raised, if that is another of the student's functions
    changed: list[str] = field(default_factory=list)
    tracked: list[bool] = field(default_factory=list)  # for each float result: has it a gradient?
    gradients: dict[str, Any] = field(default_factory=dict)
    backward_error: str = ""
    operations: int = 0
    python_lines: int = 0  # counted only if data left torch


@dataclass
class Record:
    """Everything seen of an answer. With no outcomes, `given` is the answer itself."""

    outcomes: list[Outcome] = field(default_factory=list)
    given: Any = None
    notebook_names: list[str] = field(default_factory=list)

    def to_json(self) -> str:
        return to_json({**vars(self), "outcomes": [vars(outcome) for outcome in self.outcomes]})

    @classmethod
    def from_json(cls, text: str) -> "Record":
        fields = from_json(text)
        return cls(**{**fields, "outcomes": [Outcome(**entry) for entry in fields["outcomes"]]})


def observe(task: Exercise | Quiz, answer: Any, seed: int) -> Record:
    if isinstance(task, Quiz):
        # In a blank, `pad_sequence` without quotes means the same as with them.
        return Record(given=to_plain(getattr(answer, "__name__", answer)))
    if not callable(answer):
        return Record(given=to_plain(answer))
    outcomes = []
    with isolated():
        for number in range(len(cases_of(task, seed))):
            outcomes.append(run_case(task, answer, seed, number, gradients=task.gradients))
            if outcomes[-1].stub:
                break
    return Record(outcomes, notebook_names=_notebook_names(answer))


def run_case(
    exercise: Exercise, answer: Answer, seed: int, number: int, *, gradients: bool
) -> Outcome:
    """One call of the answer, on its own copy of the inputs. For use inside `isolated`."""
    case, role = cases_of(exercise, seed)[number], roles_of(exercise)[number]
    tracks = exercise.gradients and role is not Role.LONG
    leaves: dict[str, list[Tensor]] = {name: [] for name in case}
    inputs = {name: _fresh(value, leaves[name] if tracks else None) for name, value in case.items()}
    counter = OperationCounter(inputs, role.rows) if role.rows else None
    try:
        with counter or nullcontext():
            result = call(exercise, answer, inputs, seed, number)
        outcome = Outcome(to_plain(result), operations=counter.count if counter else 0)
        if counter and counter.exported:
            with Meter() as meter:
                call(exercise, answer, fresh_inputs(case), seed, number)
            outcome.python_lines = meter.lines
        if not exercise.script:
            outcome.changed = _changed(exercise, case, inputs)
        if gradients and tracks:
            _record_gradients(outcome, result, leaves)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return _raised(error)
    return outcome


def call(exercise: Exercise, answer: Answer, inputs: Inputs, seed: int, number: int) -> Any:
    """What the answer gives for these inputs. For a script, that is the lines that it prints."""
    printout = Printout()
    reseed(exercise.id, seed, number, "call")
    with torch.enable_grad(), redirect_stdout(printout):
        if not exercise.script:
            return exercise.probe(answer, **inputs)
        answer(**inputs)
    return [line.strip() for line in printout.getvalue().splitlines()]


def fresh_inputs(case: Inputs) -> Inputs:
    return {name: _fresh(value, None) for name, value in case.items()}


def _fresh(value: Any, leaves: list[Tensor] | None) -> Any:
    """A copy of an input. What a gradient could reach in it is added to `leaves`."""
    if isinstance(value, Tensor):
        if leaves is None or not value.is_floating_point():
            return value.detach().clone()
        leaves.append(value.detach().requires_grad_())
        # Not the leaf itself, where an in-place change would raise and not be seen as a change.
        return leaves[-1].clone()
    if isinstance(value, PackedSequence):
        return PackedSequence(*(_fresh(part, leaves) for part in value))
    if type(value) in (list, tuple):
        return type(value)(_fresh(entry, leaves) for entry in value)
    if type(value) is dict:
        return {key: _fresh(entry, leaves) for key, entry in value.items()}
    copied = copy.deepcopy(value)
    if leaves is not None and isinstance(copied, nn.Module):
        leaves.extend(weight for weight in copied.parameters() if weight.requires_grad)
    return copied


def _changed(exercise: Exercise, before: Inputs, after: Inputs) -> list[str]:
    def content(value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.shape, value.dtype, value.numpy(force=True).tobytes()
        if isinstance(value, nn.Module):
            return content(list(value.parameters())), getattr(value, "batch_first", None)
        if isinstance(value, list | tuple):
            return [content(entry) for entry in value]
        if isinstance(value, dict):
            return {key: content(entry) for key, entry in value.items()}
        return value if isinstance(value, str | int | float) else None

    kept = (name for name in before if name not in exercise.may_change)
    return [name for name in kept if content(before[name]) != content(after[name])]


def _record_gradients(outcome: Outcome, result: Any, leaves: dict[str, list[Tensor]]) -> None:
    in_key_order = sorted(placed_in(result), key=lambda found: repr(found[0]))
    floats = [tensor for _, tensor in in_key_order if tensor.is_floating_point()]
    outcome.tracked = [tensor.requires_grad for tensor in floats]
    every_leaf = [leaf for group in leaves.values() for leaf in group]
    if not any(outcome.tracked) or not every_leaf:
        return
    try:
        totals = [
            (tensor.flatten() * _uneven_weights(tensor.numel(), place)).sum()
            for place, tensor in enumerate(floats)
            if tensor.requires_grad
        ]
        found = iter(torch.autograd.grad(totals, every_leaf, materialize_grads=True))
    except RuntimeError as error:
        outcome.backward_error = str(error)
        return
    for name, group in leaves.items():
        outcome.gradients[name] = [to_plain(next(found).to_dense()) for _ in group]


@lru_cache(maxsize=1024)
def _uneven_weights(count: int, place: int) -> Tensor:
    """So that gradients sent to the wrong place cannot cancel out."""
    return (torch.arange(count) * 1.7 + place).cos()


def _raised(error: BaseException) -> Outcome:
    site = site_of(error)
    # torch raises NotImplementedError too, for an operation on the wrong dtype.
    stub = type(error) is NotImplementedError and (not error.args or site.line.startswith("raise"))
    kind = "" if isinstance(error, Unusable) else f"{type(error).__name__}: "
    said = f"{kind}{error}"[:600]
    return Outcome(error=said, line=site.line, site=site.typed, stub=stub, callee=site.callee)


def _notebook_names(answer: Answer) -> list[str]:
    """The data that a function takes from the notebook around it, and not from its arguments."""

    def is_data(name: str) -> bool:
        return isinstance(answer.__globals__.get(name), Tensor | nn.Module | int | list | dict)

    def global_names(code: CodeType) -> Iterator[str]:
        steps = dis.get_instructions(code) if any(map(is_data, code.co_names)) else ()
        yield from (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from global_names(constant)

    if not inspect.isfunction(answer):
        return []
    return sorted(filter(is_data, set(global_names(answer.__code__))))
