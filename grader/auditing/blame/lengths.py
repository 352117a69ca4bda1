"""Finds a layer whose lengths or mask are wrong, by putting them right and running again."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from grader.auditing.blame.edges import Trace, Visit
from grader.auditing.compare import layouts
from grader.tracing.nests import tensors_in

_MOST_TRIES = 4


def maker_of_wrong_lengths(
    alone: Trace, batched: Trace, row: int, user: nn.Module | None, is_cured: Callable[[], bool]
) -> nn.Module | None:
    """`user` is where the values first go wrong. `is_cured` runs the batch again."""
    repairs = list(_repairs(alone, batched, row, user))
    for _, module, shape, right in sorted(repairs, key=lambda repair: repair[0])[:_MOST_TRIES]:

        def put_right(
            _: nn.Module, __: Any, output: Any, shape: Any = shape, right: Tensor = right
        ) -> None:
            for tensor in tensors_in(output):
                if tensor.shape == shape and not tensor.is_floating_point():
                    tensor.data = tensor.data.clone()
                    tensor[row] = right

        with module.register_forward_hook(put_right):
            if is_cured():
                return module
    return None


def _repairs(
    alone: Trace, batched: Trace, row: int, user: nn.Module | None
) -> Iterator[tuple[int, nn.Module, torch.Size, Tensor]]:
    rows, left = len(batched.batch.order), batched.batch.left
    for module in batched.visits.keys() & alone.visits.keys():
        mine, theirs = alone.visits[module][0], batched.visits[module][0]
        for place in mine.keys() & theirs.keys():
            mark, own = theirs[place], mine[place].value
            if mark.is_input or own.is_floating_point() or mark.value.shape[:1] != (rows,):
                continue
            options = []
            if own.shape == (1,) and own.dtype is not torch.bool:
                # Alone there is no padding, so a row's true length is the size of its time axis.
                steps = _steps(mine, theirs, rows, is_input=False)
                if not steps and user in alone.visits and user in batched.visits:
                    steps = _steps(
                        alone.visits[user][0], batched.visits[user][0], rows, is_input=True
                    )
                options = [own.new_tensor(size) for size in steps] or [own[0]]
            elif own.ndim == mark.value.ndim > 1 and own.unique().tolist() in ([0], [1]):
                right = torch.full_like(mark.value[row], not own.flatten()[0])
                if (real := layouts.crop(right, own.shape[1:], left)) is not None:
                    real.copy_(own[0])
                    options = [right]
            for right in (right for right in options if not torch.equal(right, mark.value[row])):
                yield mark.time, module, mark.value.shape, right


def _steps(mine: Visit, theirs: Visit, rows: int, *, is_input: bool) -> set[int]:
    floats = (p for p in mine.keys() & theirs.keys() if mine[p].value.is_floating_point())
    shapes = (
        (mine[p].value.shape, theirs[p].value.shape) for p in floats if mine[p].is_input == is_input
    )
    sizes = (
        pair
        for own, other in shapes
        if len(own) == len(other)
        for pair in zip(own, other, strict=True)
    )
    return {own for own, other in sizes if own < other and (own, other) != (1, rows)}
