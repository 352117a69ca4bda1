"""Shows any function line by line, as a verdict does."""

import inspect
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from typing import Any

from torch import nn

from grader.base.errors import UserError
from grader.checking.cards import card, listing
from grader.checking.isolation import Printout
from grader.explaining.apart import unseen
from grader.explaining.quoting import blocks_of, first_spoilt, operands_of
from grader.explaining.reading import read_batch
from grader.explaining.study import Sample, Study
from grader.explaining.view import code_pictures, drawn_picture
from grader.pictures import Picture
from grader.tracing.batches import sizes_of
from grader.tracing.dependence import Inputs
from grader.tracing.program import Program, copy_of
from grader.tracing.randomness import random_state_kept

MOST_LINES = 40


def trace_card(function: Callable[..., Any], *inputs: Any, **options: Any) -> Picture:
    if not callable(function) or isinstance(function, type):
        raise UserError(
            "Give `trace` a function or a model first, with no brackets after it, and then its "
            "inputs, such as grader.trace(masked_mean, outputs, lengths)."
        )
    # Everything runs on copies, which the function is free to change.
    function = function if isinstance(function, partial) else copy_of(function, {})
    shown = _function_in(function)
    name = getattr(shown, "__qualname__", type(function).__name__).rpartition("<locals>.")[2]
    program, remark = Program(function, *inputs, *options.values(), shown=shown), ""
    run = function
    if not any(unit.holder is shown and unit.is_current for unit in program.units):
        program, run = Program(function, shown=call_whole), partial(call_whole, function)
        remark = f"Python does not have the source of {name} as it now runs, so it is one step."
    named = dict(zip(_names_of(function, name, inputs, options), inputs, strict=False)) | options
    named = {key: copy_of(value, {}) for key, value in named.items()}
    batch = read_batch(named)

    def call(given: Inputs) -> Any:
        fresh = {k: v if isinstance(v, nn.Module) else copy_of(v, {}) for k, v in given.items()}
        keywords = {key: fresh.pop(key) for key in options}
        with random_state_kept():  # so that every run draws the same numbers
            return run(*fresh.values(), **keywords)

    samples = [Sample(each, sizes_of(each, batch.axes)) for each in (named, *batch.larger(named))]
    units = [unit for unit in program.units if unit.is_current]
    with (
        program.variables_kept(),
        unseen(),
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(Printout()),
        redirect_stderr(Printout()),
    ):
        study = Study(units, call, samples, batch.axes, batch.real)
        code = code_pictures(blocks_of(study, []), operands_of(study), MOST_LINES)
        drawn = [drawn_picture(first) for first in first_spoilt(study)]
    error = listing("error", f"{type(study.error).__name__}: {study.error}") if study.error else ""
    finding = _finding(study) if batch.axes and not study.error else ""
    return card(
        f"{name}, line by line",
        *code,
        error,
        *drawn,
        " ".join(filter(None, (finding, batch.reading, remark))),
    )


def call_whole(function: Any, *inputs: Any, **options: Any) -> Any:
    return function(*inputs, **options)


def _function_in(value: Any) -> Any:
    """The plain function that runs first when this is called."""
    if isinstance(value, partial):
        return _function_in(value.func)
    if not inspect.isroutine(value):
        value = value.forward if isinstance(value, nn.Module) else type(value).__call__
    return inspect.unwrap(getattr(value, "__func__", value))


def _names_of(function: Any, name: str, inputs: tuple[Any, ...], options: Inputs) -> list[str]:
    try:
        signature = inspect.signature(getattr(function, "forward", function))
    except ValueError:  # it is written in C
        signature = inspect.signature(partial(call_whole, function))
    try:
        signature.bind(*inputs, **options)
    except TypeError as error:
        raise UserError(f"{name}{signature} cannot take these inputs: {error}.") from None
    names = [p.name for p in signature.parameters.values() if p.kind < p.VAR_POSITIONAL]
    return [*names, *(f"input {number}" for number in range(len(names), len(inputs)))]


def _finding(study: Study) -> str:
    at_the_end = [found for found in study.spoilt if study.is_result(found.place)]
    if study.padding_reaches_result:
        return "The padding reaches the result."
    measured = [key for key in study.dependences if study.is_result(key[0])]
    if (
        not measured
        and study.slots
        and any(key[0] == study.recording.last for key in study.recording.tensors())
    ):
        return "The result changes from run to run, so what it depends on cannot be measured."
    if at_the_end or not measured:
        return ""
    return "Changing the padding's values did not change any real value of the result."
