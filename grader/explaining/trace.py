"""Shows any function line by line, as a verdict does."""

import inspect
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import nn

from grader.base.errors import UserError
from grader.checking.cards import card, listing
from grader.checking.isolation import Printout
from grader.explaining.apart import unseen
from grader.explaining.quoting import blocks_of, first_spoilt, operands_of
from grader.explaining.reading import BatchReading, read_batch
from grader.explaining.study import Sample, Study
from grader.explaining.view import code_pictures, drawn_picture
from grader.pictures import Picture
from grader.tracing.batches import sizes_of
from grader.tracing.dependence import Inputs
from grader.tracing.nests import tensors_in
from grader.tracing.program import Program, copy_of
from grader.tracing.randomness import random_state_kept
from grader.tracing.recording import MOST_PASSES

MOST_LINES = 40
_ABOUT_PADDING = ("lengths", "mask", "padding_mask", "pad_id")


def trace_card(function: Callable[..., Any], *inputs: Any, **options: Any) -> Picture:
    if isinstance(function, type):
        raise UserError(
            f"{function.__name__} is a class. Give `trace` a model that is built from it."
        )
    if not callable(function):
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
    signature = _signature_of(function)
    # A model that takes only ids can still be told where the padding is.
    told = {
        key: options.pop(key)
        for key in _ABOUT_PADDING
        if key in options and key not in signature.parameters
    }
    told |= function.keywords if isinstance(function, partial) else {}
    names = _names_of(signature, name, inputs, options)
    named = told | dict(zip(names, inputs, strict=False)) | options
    named = {key: copy_of(value, {}) for key, value in named.items()}
    batch = read_batch(named)
    passed_by_name = [*options, *(function.keywords if isinstance(function, partial) else ())]

    def call(given: Inputs) -> Any:
        fresh = {k: v if isinstance(v, nn.Module) else copy_of(v, {}) for k, v in given.items()}
        keywords = {key: fresh[key] for key in passed_by_name}
        with random_state_kept():  # so that every run draws the same numbers
            result = run(*(fresh[key] for key in names[: len(inputs)]), **keywords)
            return list(islice(result, MOST_PASSES)) if inspect.isgenerator(result) else result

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
        finding = _finding(study, batch) if batch.axes and not study.error else ""
        drawn = [drawn_picture(first) for first in first_spoilt(study)]
    error = listing("error", f"{type(study.error).__name__}: {study.error}") if study.error else ""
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


def _signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(getattr(function, "forward", function))
    except ValueError:  # it is written in C
        return inspect.signature(partial(call_whole, function))


def _names_of(signature: inspect.Signature, name: str, inputs: Any, options: Inputs) -> list[str]:
    try:
        signature.bind(*inputs, **options)
    except TypeError as error:
        raise UserError(f"{name}{signature} cannot take these inputs: {error}.") from None
    names = [p.name for p in signature.parameters.values() if p.kind < p.VAR_POSITIONAL]
    return [*names, *(f"input {number}" for number in range(len(names), len(inputs)))]


def _finding(study: Study, batch: BatchReading) -> str:
    """Only what was measured."""
    if study.padding_reaches_result:
        return "The padding reaches the result."
    before = tensors_in(study.result)
    if not before or any(study.is_result(found.place) for found in study.spoilt):
        return ""
    if not all(map(torch.equal, before, tensors_in(study.call(study.inputs)))):
        return "The result changes from run to run, so what it depends on cannot be measured."
    was_varied = any(
        not s.marks_padding and s.real is not None and not s.real.all()
        for s in study.slots.values()
    )
    tried = ["other values in the padding"] * was_varied
    with suppress(Exception):  # it may need the width that it was given
        after = tensors_in(study.call(batch.with_more_padding(study.inputs)))
        if [tensor.shape for tensor in after] == [tensor.shape for tensor in before]:
            pairs = zip(before, after, strict=True)
            if not all(
                torch.allclose(a, b, 1e-2 if a.element_size() < 4 else 1e-4, 1e-5) for a, b in pairs
            ):
                return "The result changes when the batch has more padding."
            tried.append("more padding")
    return (
        f"The result's real values stayed the same with {', and with '.join(tried)}."
        if tried
        else ""
    )
