"""Calls the model on a batch, with its dropout off."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

from grader.auditing.blame.edges import Trace
from grader.auditing.compare.outputs import Tree, snapshot
from grader.auditing.compare.rounding import InFloat64
from grader.auditing.trials.batches import Batch, Sequences
from grader.auditing.trials.dropout import WithoutDropout
from grader.auditing.trials.state import Keeper, WriteWatch, stand_in, torch_random_state
from grader.tracing.flow import Flow

Call = Callable[[Any, Any, Any], Any]


class ModelError(Exception):
    """The model raised, as opposed to the audit."""

    def __init__(self, error: Exception) -> None:
        lines = str(error).strip().splitlines() or [""]
        super().__init__(f"{type(error).__name__}: {lines[0][:300]}".rstrip(": "))
        self.error = error


def _uncompiled() -> AbstractContextManager[Any]:
    return (
        torch.compiler.set_stance("force_eager")
        if "torch._dynamo" in sys.modules
        else nullcontext()
    )


def _takes_by_name(model: Any, padded: Any) -> bool:
    if not isinstance(padded, dict):
        return False
    return not padded.keys().isdisjoint(
        inspect.signature(getattr(model, "forward", model)).parameters
    )


class ModelRunner:
    def __init__(self, model: Any, call: Call | None, sequences: Sequences, keeper: Keeper) -> None:
        self.sequences, self.keeper, self.call = sequences, keeper, call
        self.dropout: WithoutDropout | None = None
        self.needs_gradients = False  # the model, or `call`, takes gradients itself
        self._has_run = False
        if isinstance(model, nn.Module):
            model = stand_in(model)
            keeper.keep(model)
        elif isinstance(model, MethodType) and isinstance(model.__self__, nn.Module):
            owner = stand_in(model.__self__)
            model = MethodType(model.__func__, owner)
            keeper.keep(owner)
        self.model = model

    def run(self, batch: Batch, *, with_graph: bool = False) -> Tree:
        """As the model really runs. Copy what must outlast the next run."""
        if not self._has_run:
            output = self._run_first(batch)
            if not self.dropout and not self.keeper.may_be_compiled:
                return output
        inputs = self.sequences.tensors(batch)
        with self._fast_path(batch.fast_path):
            output = self._call(*inputs, self.dropout, with_graph=with_graph)
        with torch.set_grad_enabled(with_graph):
            return snapshot(output, copy=len(batch.order) == 1)

    def trace(self, batch: Batch, *, in_float64: bool = False, as_it_runs: bool = False) -> Trace:
        """Records every module's inputs and outputs and, unless `as_it_runs`, every operation."""
        padded, lengths = self.sequences.tensors(batch)
        flow = Flow(padded, self.sequences.pads, len(batch.order))
        modes = (
            (self.dropout,)
            if as_it_runs
            else (InFloat64() if in_float64 else None, self.dropout, flow)
        )
        with (
            Trace(self.keeper.roots, batch, flow) as trace,
            nullcontext() if as_it_runs else _uncompiled(),
        ):
            output = self._call(padded, lengths, *modes)
        trace.finish(output)
        return trace

    @contextmanager
    def _fast_path(self, wanted: bool) -> Iterator[None]:
        torch.backends.mha.set_fastpath_enabled(wanted)
        try:
            yield
        finally:
            torch.backends.mha.set_fastpath_enabled(False)

    def _run_first(self, batch: Batch) -> Tree:
        """The first run also finds modules outside `model`, writes to weights, and randomness."""
        before = torch_random_state()
        watch = WriteWatch(self.keeper) if self.keeper.uncopied or not self.keeper.names else None
        with register_module_forward_pre_hook(self._adopt), _uncompiled():
            try:
                output = self._call(*self.sequences.tensors(batch), watch)
            except ModelError as failure:
                if self.needs_gradients or "require grad" not in str(failure):
                    raise
                self.needs_gradients = True
                output = self._call(*self.sequences.tensors(batch), watch)
        self._has_run = True
        if not all(map(torch.equal, before, torch_random_state())):
            self.dropout = WithoutDropout()
        return snapshot(output)

    def _adopt(self, module: nn.Module, args: Any) -> None:
        if module not in self.keeper.names:
            self.keeper.keep(module)

    def _call(self, padded: Any, lengths: Any, *modes: Any, with_graph: bool = False) -> Any:
        with ExitStack() as stack:
            for mode in filter(None, modes):
                stack.enter_context(mode)
            stack.enter_context(torch.set_grad_enabled(with_graph or self.needs_gradients))
            try:
                if self.call:
                    output = self.call(self.model, padded, lengths)
                elif _takes_by_name(self.model, padded):
                    output = self.model(**padded)
                else:
                    output = self.model(padded, lengths)
            except Exception as error:
                raise ModelError(error) from error
        left_behind = self._take_gradients() if self.needs_gradients else {}
        return {"result": output, "gradient": left_behind} if left_behind else output

    def _take_gradients(self) -> dict[str, Tensor]:
        """What `backward()` has left in the weights is a part of the answer."""
        taken = {}
        for name, weight in self.keeper.weights().items():
            if weight.grad is not None:
                taken[name], weight.grad = weight.grad, None
        return taken
