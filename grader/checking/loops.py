"""Measures how much work an answer does, to see whether that grows with the batch."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from grader.checking.exercise import Inputs
from grader.tracing.nests import tensors_in

_EXPORTS = (Tensor.tolist, Tensor.numpy, Tensor.__array__)


class OperationCounter(TorchFunctionMode):
    """Counts operations on the batch's data. Work on one integer a row, such as lengths, is free.

    Data is every float, each input that is a grid of ids or flags, and what is made from these.
    `exported` says that data left torch in one piece, after which a loop takes no operations.
    """

    def __init__(self, inputs: Inputs, rows: int) -> None:
        super().__init__()
        self.count, self.exported, self._rows = 0, False, rows
        self._data = {id(t): t for t in tensors_in(inputs) if t.ndim > 1}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        made = tensors_in(result)
        # Reading a shape or a device is no work on the data.
        if made or func is Tensor.__setitem__ or func in _EXPORTS:
            used = [*tensors_in((args, kwargs)), *made]
            if any(t.is_floating_point() or id(t) in self._data for t in used):
                self.count += 1
                self.exported |= func in _EXPORTS
                self._data.update((id(t), t) for t in made if not self._is_one_a_row(t))
        return result

    def _is_one_a_row(self, tensor: Tensor) -> bool:
        return tensor.numel() == self._rows and self._rows in tensor.shape
