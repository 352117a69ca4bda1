"""Explains why an answer failed its check."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import torch
from torch import nn

from grader.checking.cases import PUBLIC_SEED, Role, cases_of, contrasting_case, roles_of, sizes_in
from grader.checking.compare import differing
from grader.checking.diagnose import result_difference
from grader.checking.exercise import Answer, Exercise, Inputs
from grader.checking.isolation import isolated
from grader.checking.judge import expected_outcomes, is_right, loop_fault
from grader.checking.observe import Outcome, call, fresh_inputs, run_case
from grader.checking.plain import from_json, to_json, to_plain
from grader.explaining.apart import Attempts, apart, unseen
from grader.explaining.blame import cause_of_error, followed_back, loops_over_rows
from grader.explaining.edits import Edit
from grader.explaining.explanation import Drawn, Explanation
from grader.explaining.quoting import Pointer, blocks_of, drawn, first_spoilt, operands_of
from grader.explaining.search import cures
from grader.explaining.study import Sample, Study
from grader.tracing.program import Program
from grader.tracing.recording import Recorder

MOST_POINTERS = 3


@dataclass(frozen=True)
class Failure:
    seed: int
    case: int  # the one that the verdict shows
    settled: frozenset[str] = frozenset()  # other exercises, whose answers this one may call


@lru_cache(maxsize=256)
def public_outcomes(exercise: Exercise) -> list[Outcome]:
    """All that is needed of the reference, which a sandbox does not have. These are no secret."""
    with isolated():
        return expected_outcomes(exercise, PUBLIC_SEED)


def explain(
    exercise: Exercise, answer: Answer, failure: Failure, *, in_sandbox: bool = False
) -> Explanation | None:
    """None if the answer's source cannot be found, or is not what ran."""
    program = Program(answer)
    if not program.units or not all(unit.is_current for unit in program.units):
        return None

    def work(attempts: Attempts) -> str:
        with program.variables_kept():
            return to_json(_Inquiry(exercise, answer, failure, program).explanation(attempts))

    with isolated(), unseen():
        try:
            found: Explanation | None = from_json(
                (work(Attempts()) if in_sandbox else apart(work)) or "null"
            )
        except Exception:  # the verdict must reach the student, with an explanation or without
            return None
    return found


class _Inquiry:
    def __init__(
        self, exercise: Exercise, answer: Answer, failure: Failure, program: Program
    ) -> None:
        self.exercise, self.answer, self.failure = exercise, answer, failure
        self.cases = cases_of(exercise, failure.seed)
        self._copies: dict[int, Any] = {}
        self._only_loops = False
        numbers = dict.fromkeys((failure.case, contrasting_case(exercise, failure.case)))
        samples = [Sample(self.cases[n], sizes_in(exercise, failure.seed, n)) for n in numbers]
        axes = exercise.input_axes
        self.study = Study(
            program.units, self._call, samples, axes, exercise.real_slots(samples[0].inputs)
        )

    def _call(self, inputs: Inputs, seed: int | None = None, number: int | None = None) -> Any:
        seed = self.failure.seed if seed is None else seed
        number = self.failure.case if number is None else number
        return call(self.exercise, self.answer, self._cheap_copy(inputs), seed, number)

    def _cheap_copy(self, inputs: Inputs) -> Inputs:
        """Copying a layer takes longer than running it, and torch's own keep no state here."""
        layers = {
            name: value
            for name, value in inputs.items()
            if isinstance(value, nn.Module) and type(value).__module__.startswith("torch.")
        }
        for layer in layers.values():
            if id(layer) not in self._copies:
                self._copies[id(layer)] = fresh_inputs({"": layer})[""]
        others = fresh_inputs({name: v for name, v in inputs.items() if name not in layers})
        return {
            name: self._copies[id(v)] if name in layers else others[name]
            for name, v in inputs.items()
        }

    def explanation(self, attempts: Attempts) -> Explanation:
        study = self.study
        edits = followed_back(study, self._cures(attempts))
        pointers, conclusion = self._pointers(edits)
        pictures = self._first_wrong_value(edits[0]) if len(edits) == 1 else first_spoilt(study)
        is_certain = len(pointers) == 1
        return Explanation(
            blocks=blocks_of(study, pointers),
            operands=operands_of(study),
            drawn=[] if study.error else pictures,
            conclusion=conclusion,
            line=pointers[0].line + study.units[pointers[0].unit].shift if is_certain else None,
            padding_reaches_result=study.padding_reaches_result,
        )

    def _pointers(self, edits: list[Edit]) -> tuple[list[Pointer], str]:
        study = self.study
        if self._only_loops:
            roles = roles_of(self.exercise)
            few, many = (
                study.record(self.cases[roles.index(r)], larger=True) for r in (Role.FEW, Role.MANY)
            )
            loops = loops_over_rows(study, few, many)[:MOST_POINTERS]
            return loops, "What is underlined goes round more often for more rows." * bool(loops)
        pointers = [Pointer(e.unit, e.shown, _line_of(study, e)) for e in edits]
        if len(pointers) == 1:
            return pointers, "One small change to the underlined part makes every case pass."
        blamed, reason = cause_of_error(study)
        if blamed and (not pointers or blamed[0].line in [pointer.line for pointer in pointers]):
            return blamed, reason
        if 1 < len(pointers) <= MOST_POINTERS:
            return pointers, (
                "The underlined parts do not fit together. One small change to any one of them "
                "makes every case pass."
            )
        return [], ""

    def _cures(self, attempts: Attempts) -> list[Edit]:
        exercise, expected = self.exercise, public_outcomes(self.exercise)
        public = cases_of(exercise, PUBLIC_SEED)

        def outcome(number: int) -> Outcome:
            return run_case(exercise, self.answer, PUBLIC_SEED, number, gradients=True)

        def has_right_result(number: int) -> bool:
            result = to_plain(self._call(public[number], PUBLIC_SEED, number))
            return not result_difference(exercise, expected[number], Outcome(result))

        def passes_every_case() -> bool:
            outcomes = []
            for number, want in enumerate(expected):
                outcomes.append(outcome(number))
                if not is_right(exercise, want, outcomes[-1]):
                    return False
            return not loop_fault(exercise, outcomes)

        def is_wholly_right(number: int) -> bool:
            return is_right(exercise, expected[number], outcome(number))

        seen = {}
        for number in dict.fromkeys((self.failure.case, *range(len(public)))):
            want, got = expected[number], outcome(number)
            seen[number] = got
            if not is_right(exercise, want, got):
                is_plain = got.error or result_difference(exercise, want, got)
                quick = partial(has_right_result if is_plain else is_wholly_right, number)
                settled = self.failure.settled - {exercise.id}
                return cures(self.study, quick, passes_every_case, attempts, settled)
        self._only_loops = bool(loop_fault(exercise, [seen[n] for n in sorted(seen)]))
        return []

    def _first_wrong_value(self, edit: Edit) -> list[Drawn]:
        """The first that the cure changes. The result is left out, since the verdict draws it."""
        study = self.study
        units = list(study.units)
        units[edit.unit] = replace(units[edit.unit], text=edit.applied_to(units[edit.unit].text))
        cured = study.record(study.inputs, Recorder(units)).tensors()
        for place, number, made in study.recording.in_order:
            right = cured.get((place, number, made.name))
            if place == study.recording.last or right is None or made.tensor is None:
                continue
            if right.shape != made.tensor.shape:
                return drawn(study, place, number, made, None, "")
            if (cells := differing(to_plain(right), to_plain(made.tensor))).any():
                return drawn(
                    study,
                    place,
                    number,
                    made,
                    torch.as_tensor(cells),
                    "The marked values are wrong.",
                )
        return []


def _line_of(study: Study, edit: Edit) -> int:
    """A missing argument belongs to the line on which its call begins."""
    is_added = edit.span.start == edit.span.end
    start = edit.shown.start if is_added else max(edit.span.start, edit.shown.start)
    return study.units[edit.unit].line_at(start)
