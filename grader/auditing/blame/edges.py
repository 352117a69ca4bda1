"""Records what goes into and comes out of every module during one run."""

from collections import defaultdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from grader.auditing.compare.outputs import Tree, plain_tensor, snapshot, tensors
from grader.auditing.trials.batches import Batch
from grader.tracing.flow import Flow, Node
from grader.tracing.nests import placed_in


class TraceMark(NamedTuple):
    """A tensor as it crossed the edge of a module."""

    time: int
    value: Tensor
    node: Node | None
    module: nn.Module
    caller: nn.Module | None
    is_input: bool


Visit = dict[tuple[Any, ...], TraceMark]  # one call of one module, by each tensor's place in it


class Trace:
    def __init__(self, roots: dict[nn.Module, nn.Module], batch: Batch, flow: Flow) -> None:
        self.roots, self.batch = roots, batch
        self.flow = flow
        self.visits: dict[nn.Module, list[Visit]] = defaultdict(list)
        self.output: Tree = None
        # TorchScript takes no hooks and shows no operations.
        self.has_script = any(isinstance(module, torch.jit.ScriptModule) for module in roots)
        self._stack: list[tuple[nn.Module, Visit]] = []
        self._copies: dict[Any, tuple[Any, Tensor]] = {}
        self._handles: list[Any] = []
        self._time = 0

    def __enter__(self) -> "Trace":
        for module in self.roots:
            if not isinstance(module, torch.jit.ScriptModule):
                self._handles += [
                    module.register_forward_pre_hook(self._enter, with_kwargs=True),
                    module.register_forward_hook(self._leave),
                ]
        return self

    def __exit__(self, *error: object) -> None:
        for handle in self._handles:
            handle.remove()
        self._copies.clear()

    def finish(self, output: Any) -> None:
        with self.flow:
            self.output = snapshot(output)

    def output_nodes(self, path: str = "output") -> list[Node]:
        prefix = path.partition("[row]")[0]
        return self.flow.nodes_of(
            [t for name, t in tensors(self.output) if name.startswith(prefix)]
        )

    def _is_helper(self, module: nn.Module) -> bool:
        """One that a model calls and has not registered has no name, and counts as its caller."""
        return bool(self._stack) and self.roots[self._stack[-1][0]] is not self.roots[module]

    def _enter(self, module: nn.Module, args: Any, kwargs: Any) -> None:
        if self._is_helper(module):
            return
        visit: Visit = {}
        self._mark(visit, module, (args, kwargs), is_input=True)
        self.visits[module].append(visit)
        self._stack.append((module, visit))

    def _leave(self, module: nn.Module, args: Any, output: Any) -> None:
        while self._stack and not self._is_helper(module):  # one that raised never left
            entered, visit = self._stack.pop()
            if entered is module:
                self._mark(visit, module, output, is_input=False)
                return

    def _mark(self, visit: Visit, module: nn.Module, value: Any, is_input: bool) -> None:
        self.flow.paused = True
        caller = self._stack[-1][0] if self._stack else None
        for place, item in placed_in(value, Tensor | PackedSequence, (is_input,)):
            if isinstance(item, Tensor) and item.is_nested:
                continue
            tensor = item.data if isinstance(item, PackedSequence) else item
            node = self.flow.node_of(tensor)
            if node is None and not is_input:  # made out of sight
                node = Node("unseen", [mark.node for mark in visit.values() if mark.node], True)
                self.flow.assign(tensor, node)
            self._time += 1
            visit[place] = TraceMark(
                self._time, self._copy(item, node), node, module, caller, is_input
            )
        self.flow.paused = False

    def _copy(self, item: Tensor | PackedSequence, node: Node | None) -> Tensor:
        """One module's output is the next one's input, so copy each state of a tensor once."""
        if isinstance(item, PackedSequence):
            return pad_packed_sequence(item, batch_first=True)[0]
        key = id(item), node or self._time
        if key not in self._copies:
            self._copies[key] = item, plain_tensor(item)
        return self._copies[key][1]
