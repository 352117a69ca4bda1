"""Calls the model on a batch, with its dropout off."""

from collections.abc import Callable
from contextlib import ExitStack
from types import MethodType
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook

from grader.auditing.batches import Batch, Sequences
from grader.auditing.dropout import WithoutDropout
from grader.auditing.flow import Flow
from grader.auditing.outputs import Tree, snapshot
from grader.auditing.rounding import InFloat64
from grader.auditing.state import Keeper, WriteWatch, stand_in, torch_random_state
from grader.auditing.tracing import Trace

Call = Callable[[Any, Any, Any], Any]


class ModelError(Exception):
    """The model raised, as opposed to the audit."""

    def __init__(self, error: Exception) -> None:
        lines = str(error).strip().splitlines() or [""]
        super().__init__(f"{type(error).__name__}: {lines[0][:300]}".rstrip(": "))
        self.error = error


class ModelRunner:
    def __init__(self, model: Any, call: Call | None, sequences: Sequences, keeper: Keeper) -> None:
        self.sequences, self.keeper, self.call = sequences, keeper, call
        self.dropout: WithoutDropout | None = None
        self._has_run = False
        if isinstance(model, nn.Module):
            model = stand_in(model)
            keeper.keep(model)
        elif isinstance(model, MethodType) and isinstance(model.__self__, nn.Module):
            owner = stand_in(model.__self__)
            model = MethodType(model.__func__, owner)
            keeper.keep(owner)
        self.model = model

    def run(self, batch: Batch) -> Tree:
        if self._has_run:
            return snapshot(self._call(*self.sequences.tensors(batch), self.dropout))
        return self._run_first(batch)

    def trace(self, batch: Batch, *, in_float64: bool = False) -> Trace:
        """Run with every module's inputs and outputs recorded, and every operation."""
        padded, lengths = self.sequences.tensors(batch)
        with Trace(self.keeper.names, batch, Flow(padded, self.sequences.pads)) as trace:
            modes = (InFloat64() if in_float64 else None, self.dropout, trace.flow)
            output = self._call(padded, lengths, *modes)
        trace.finish(output)
        return trace

    def _run_first(self, batch: Batch) -> Tree:
        """The first run also finds modules outside `model`, writes to weights, and randomness."""
        before = torch_random_state()
        watch = WriteWatch(self.keeper) if self.keeper.uncopied or not self.keeper.names else None
        with register_module_forward_pre_hook(self._adopt):
            output = snapshot(self._call(*self.sequences.tensors(batch), watch))
        self._has_run = True
        if all(map(torch.equal, before, torch_random_state())):
            return output
        self.dropout = WithoutDropout()
        return self.run(batch)

    def _adopt(self, module: nn.Module, args: Any) -> None:
        if module not in self.keeper.names:
            self.keeper.keep(module)

    def _call(self, padded: Any, lengths: Any, *modes: Any) -> Any:
        if any(modes):
            with ExitStack() as stack:
                for mode in filter(None, modes):
                    stack.enter_context(mode)
                return self._call(padded, lengths)
        try:
            if self.call is None:
                return self.model(padded, lengths)
            return self.call(self.model, padded, lengths)
        except Exception as error:
            raise ModelError(error) from error
