"""Records which operation made each tensor, and from what."""

import linecache
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from grader.tracing.nests import tensors_in

_HERE = Path(__file__).parent
_FOLDERS = (Path(torch.__file__).parent, _HERE, _HERE.with_name("auditing"))
_NOT_THE_MODEL = tuple(f"{folder}{os.sep}" for folder in _FOLDERS)
# These read a tensor's shape or dtype, and none of its values.
_SHAPE_ONLY = {"zeros_like", "ones_like", "full_like", "empty_like", "new_zeros", "new_ones"}
_SHAPE_ONLY |= {"new_full", "new_empty", "new_tensor", "new"}
_FIRST_ONLY = {"to", "type_as", "expand_as", "view_as", "reshape_as"}
_INTO_PYTHON = {"tolist", "item", "numpy", "__array__", "__index__", "__int__", "__float__"}
_INTO_PYTHON |= {"__bool__", "__contains__", "equal"}
_SANITY_CHECKS = {"isnan", "isinf", "isfinite"}
_WRITING_OPERATORS = {"__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__"}
_VALUE_TESTS = {"count_nonzero", "nonzero", "sign", "nan_to_num", "nansum", "nanmean", "one_hot"}
_VALUE_TESTS |= {"embedding_bag", "argmin", "argmax", "bincount", "sgn"}
_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_CAPS = {"clamp", "clamp_max", "clip", "minimum"}  # ids capped at 1 are a mask


class Node:
    """One result of one operation."""

    def __init__(self, name: str, parents: list["Node"], learned: bool = False) -> None:
        self.name, self.parents = name, parents
        self.from_input: bool = any(parent.from_input for parent in parents)
        self.learned: bool = learned or any(parent.learned for parent in parents)
        self.shuffled: bool = any(parent.shuffled for parent in parents)  # its rows have moved
        self.tests_input = False  # it could tell the pad value from other values
        self.over_time = False  # it works along an axis as long as the batch is wide
        self.along_rows = False  # it reads, as its sequence, an axis as long as the batch has rows
        self.time = 0
        self.site: tuple[CodeType, int] | None = None
        self.kin: list[Node] = []  # all that this line makes with this operation, in order
        self._kept: tuple[Tensor, int] | None = None

    def keep(self, tensor: Tensor) -> None:
        self._kept = tensor, version_of(tensor)

    @property
    def value(self) -> Tensor | None:
        """The result, unless it has been overwritten since."""
        return self._kept[0] if self._kept and version_of(self._kept[0]) == self._kept[1] else None

    @property
    def is_raw_input(self) -> bool:
        return self.from_input and not self.learned

    def source(self) -> str:
        """The line of the caller's code that ran this operation, where Python still has it."""
        if self.site is None:
            return ""
        code, number = self.site
        line = linecache.getline(code.co_filename, number).strip()
        file = Path(code.co_filename)
        in_notebook = file.parent.name.startswith("ipykernel") or file.name.startswith("<")
        place = code.co_qualname if in_notebook else f"{file.name}:{number}"
        return f"{line}   ({place})" if line else ""


def version_of(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def writes_in_place(name: str) -> bool:
    return name in _WRITING_OPERATORS or (name.endswith("_") and not name.endswith("__"))


def ancestors(starts: Iterable[Node], stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """These nodes and all that they were made from, nearest first, going no further than `stop`."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:
        if stop is None or not stop(node):
            fresh = [parent for parent in dict.fromkeys(node.parents) if parent not in seen]
            seen.update(fresh)
            found += fresh
    return found


class Flow(TorchFunctionMode):
    def __init__(self, padded: Any, pads: list[Any], rows: int) -> None:
        super().__init__()
        self._pads = pads
        self.paused = False
        self.dtypes: set[torch.dtype] = set()
        self.input_reached_python = False
        self._widths = {tensor.shape[1] for tensor in tensors_in(padded) if tensor.ndim > 1}
        self._rows = list(range(rows))
        self._time = 0
        self._nodes: dict[int, tuple[Tensor, Node]] = {}  # holding a tensor keeps its id its own
        self.by_site: dict[Any, list[Node]] = defaultdict(list)
        for tensor in tensors_in(padded):
            node = Node("input", [])
            node.from_input = True
            self.assign(tensor, node)

    def node_of(self, tensor: Tensor) -> Node | None:
        entry = self._nodes.get(id(tensor))
        return entry[1] if entry else None

    def nodes_of(self, value: Any) -> list[Node]:
        return [node for node in map(self.node_of, tensors_in(value)) if node]

    def assign(self, tensor: Tensor, node: Node) -> None:
        self._nodes[id(tensor)] = tensor, node

    def twin_of(self, node: Node) -> Node | None:
        """This run's counterpart of another run's node, if the line ran as often in both."""
        kin = self.by_site.get((node.site, node.name), [])
        return kin[node.kin.index(node)] if kin and len(kin) == len(node.kin) else None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if not self.paused:
            name = getattr(func, "__name__", "")
            made = tensors_in(args[0] if name == "__setitem__" else result)
            if made:
                self._record(name, args, kwargs or {}, made)
            elif name in _INTO_PYTHON:
                raw = [node for node in self.nodes_of(args) if node.is_raw_input]
                # A check for NaN is no search for the padding.
                self.input_reached_python |= any(
                    _SANITY_CHECKS.isdisjoint(step.name for step in ancestors([node]))
                    for node in raw
                )
        return result

    def _record(self, name: str, args: Any, kwargs: dict[str, Any], made: list[Tensor]) -> None:
        used = [] if name in _SHAPE_ONLY else tensors_in((args, kwargs))
        used = used[:1] if name in _FIRST_ONLY else used
        parents = self.nodes_of(used)
        learned = any(isinstance(tensor, nn.Parameter) for tensor in used)
        site, label = _site(), _label(name, args)
        tests_input = any(parent.is_raw_input for parent in parents) and (
            made[0].dtype == torch.bool
            or name in _VALUE_TESTS
            or (name in _CAPS and not made[0].is_floating_point())
            or kwargs.get("ignore_index") in self._pads
            or _has_blank_row(name, args)
        )
        over_time = bool(used) and self._works_over_time(name, args, kwargs, used[0], made[0])
        shuffles = name in ("__getitem__", "index_select") and self._is_shuffle(args[-1])
        self._time += 1
        for tensor in made:  # a node each: an LSTM's output can be right while its state is wrong
            node = Node(label, parents, learned)
            node.site, node.time = site, self._time
            node.tests_input, node.over_time = tests_input, over_time
            node.along_rows = _sequence_length(name, args) == len(self._rows)
            node.shuffled |= shuffles
            node.kin = self.by_site[site, label]
            node.kin.append(node)
            if tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_complex()):
                node.keep(tensor)
            self.assign(tensor, node)
            self.dtypes.add(tensor.dtype)
            if writes_in_place(name) and tensor._base is not None:
                self.assign(tensor._base, Node("write", [node, *self.nodes_of(tensor._base)]))

    def _is_shuffle(self, index: Any) -> bool:
        """Whether this index lists every row of the batch, in another order."""
        for entry in index if isinstance(index, tuple) else (index,):
            if isinstance(entry, Tensor) and entry.shape == (len(self._rows),):
                entry = entry.tolist()
            if isinstance(entry, list) and all(isinstance(row, int) for row in entry):
                return entry != self._rows and sorted(entry) == self._rows
        return False

    def _works_over_time(
        self, name: str, args: Any, kwargs: dict[str, Any], before: Tensor, after: Tensor
    ) -> bool:
        if before.is_nested or after.is_nested or not before.ndim:
            return False
        if name.endswith("softmax"):
            axis = args[1] if len(args) > 1 else kwargs.get("dim")
            return isinstance(axis, int) and before.shape[axis] in self._widths
        return any(before.shape.count(width) > after.shape.count(width) for width in self._widths)


def _label(name: str, args: Any) -> str:
    """The operation's name, or a finer one where its arguments tell two mistakes apart."""
    if name == "__getitem__":
        index = args[1] if isinstance(args[1], tuple) else (args[1],)
        if any(_is_last(entry) for entry in index):
            return "last"
        if any(isinstance(entry, int) and entry == 0 for entry in index[1:]):
            return "first"
        return "gather" if any(isinstance(entry, Tensor) for entry in index) else "slice"
    if name in _RECURRENT and args[0].ndim == 2:
        return "packed_rnn"
    if name == "layer_norm" and len(args[1]) > 1:
        return "group_norm"
    return name.strip("_")


def _sequence_length(name: str, args: Any) -> int | None:
    """As a recurrence or an attention understands its input."""
    if name in _RECURRENT and args[0].ndim == 3:
        return int(args[0].size(1 if args[-1] else 0))
    axis = {"multi_head_attention_forward": 0, "scaled_dot_product_attention": -2}.get(name)
    return None if axis is None or not args else int(args[0].size(axis))


def _is_last(entry: Any) -> bool:
    parts = [entry.start, entry.stop] if isinstance(entry, slice) else entry
    plain = all(
        not isinstance(part, Tensor) for part in (parts if type(parts) is list else [parts])
    )
    return plain and type(parts) in (int, list) and parts in (-1, [-1], [-1, None])


def _has_blank_row(name: str, args: Any) -> bool:
    """Whether this looks ids up in a table with a row of zeros: one way to mask by pad id."""
    if name not in ("embedding", "__getitem__", "index_select") or len(args) < 2:
        return False
    table = next((t for t in tensors_in(args) if t.is_floating_point() and t.ndim == 2), None)
    has_ids = any(not t.is_floating_point() for t in tensors_in(args))
    return has_ids and table is not None and not table.any(1).all()


def _site() -> tuple[CodeType, int] | None:
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_code.co_filename.startswith(_NOT_THE_MODEL):
        frame = frame.f_back
    return (frame.f_code, frame.f_lineno) if frame else None
