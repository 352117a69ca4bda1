"""Finds a sequence's share of a batched tensor, given the shape that it has alone.

Shapes can fit in more than one way, as when B = T. Every way is offered, and values decide.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations

import torch
from torch import Tensor

from grader.auditing.trials.batches import Batch

Shape = tuple[int, ...]
Shapes = Mapping[int, Shape]  # by row of the batch
Shares = dict[int, Tensor]
Slabs = dict[int, tuple[Tensor, Shape]]  # each row with its padding, and the shape to crop it to
Crop = Callable[[Tensor, Shape, Batch, int], Tensor | None]


def by_row(
    tensor: Tensor, shapes: Shapes, batch: Batch, *, loose: bool = False
) -> Iterator[Shares]:
    """Each way to cut `tensor` into rows, likeliest first.

    `loose` is for a model's insides, where a sequence may also be reversed.
    """
    found = False
    for slabs in _on_own_axis(tensor, shapes, batch):
        found = True
        yield from _cropped(slabs, batch, loose)
    if loose or not found:
        for slabs in _on_merged_axis(tensor, shapes, batch):
            yield from _cropped(slabs, batch, loose)


def after_prompts(tensor: Tensor, alone: Shares, prompts: Shares, batch: Batch) -> Shares | None:
    """Generated ids: each row's prompt, then what follows the padded prompts, up to its own end.

    None if the output is nothing of the kind. A row of the wrong length ends in NaN.
    """
    width = batch.widths[0]
    if (
        tensor.is_floating_point()
        or tensor.shape[:-1] != (len(batch.order),)
        or tensor.size(1) < width
    ):
        return None
    whole = {row: share.flatten() for row, share in alone.items()}
    echoes = (
        p.ndim == 1 and whole[row][: len(p)].tolist() == p.tolist() for row, p in prompts.items()
    )
    if not all(echoes) or all(len(whole[row]) == len(p) for row, p in prompts.items()):
        return None
    shares = {}
    for row, prompt in prompts.items():
        start, end = (width - len(prompt)) * batch.left, width + len(whole[row]) - len(prompt)
        share = torch.cat([tensor[row, start : start + len(prompt)], tensor[row, width:end]])
        goes_on = len(tensor[row, end:].unique()) > 1  # a row that has ended gets one filler
        if len(share) < len(whole[row]) or (goes_on and torch.equal(share, whole[row])):
            share = share[: len(whole[row]) - 1].double()
            share = torch.cat([share, share.new_full((len(whole[row]) - len(share),), torch.nan)])
        shares[row] = share
    return shares


def shared(
    tensor: Tensor, shapes: Shapes, batch: Batch, *, loose: bool = False
) -> Iterator[Shares]:
    """Each way to read a tensor that serves all rows alike, such as a table of positions."""
    if all(_fits(shape, tensor.shape) for shape in shapes.values()):
        yield from _cropped({row: (tensor, shape) for row, shape in shapes.items()}, batch, loose)


def crop(slab: Tensor, shape: Shape, left: bool) -> Tensor | None:
    """One row without its padding, or None if it is too small to hold `shape`."""
    if not _fits(shape, slab.shape):
        return None
    for axis, (size, wanted) in enumerate(zip(slab.shape, shape, strict=True)):
        if size != wanted:
            slab = slab.narrow(axis, size - wanted if left else 0, wanted)
    return slab


def has_batch_axis(tensor: Tensor, shapes: Shapes, batch: Batch) -> bool:
    return any(
        size == len(batch.order)
        and all(len(shape) == tensor.ndim and shape[axis] == 1 for shape in shapes.values())
        for axis, size in enumerate(tensor.shape)
    )


def _fits(shape: Shape, room: Shape) -> bool:
    return len(shape) == len(room) and all(map(int.__le__, shape, room))


def _on_own_axis(tensor: Tensor, shapes: Shapes, batch: Batch) -> Iterator[Slabs]:
    sizes = tuple(tensor.shape)
    for axis, size in enumerate(sizes):
        if size != len(batch.order):
            continue
        room = (*sizes[:axis], 1, *sizes[axis + 1 :])
        rows = tensor.split_with_sizes([1] * size, axis)
        slabs = {}
        for row, shape in shapes.items():
            full = shape if _fits(shape, room) else _unsqueezed(shape, room)
            if full is None:
                break
            slabs[row] = rows[row], full
        else:
            yield slabs


def _unsqueezed(shape: Shape, room: Shape) -> Shape | None:
    """`shape` with the axes put back that `squeeze()` drops from a batch of one."""
    options = []
    for kept in combinations(range(len(room)), len(shape)):
        sizes = dict(zip(kept, shape, strict=True))
        options.append(tuple(sizes.get(axis, 1) for axis in range(len(room))))
    fitting = [option for option in options if _fits(option, room)]
    return max(fitting, key=lambda option: sum(map(int.__eq__, option, room)), default=None)


def _on_merged_axis(tensor: Tensor, shapes: Shapes, batch: Batch) -> Iterator[Slabs]:
    """Layouts such as (B*T, V), (T*B, V), (B*heads, T, T), and real steps only."""
    if not all(_fits(shape, tensor.shape) for shape in shapes.values()):
        return
    for axis, size in enumerate(tensor.shape):
        wanted = {row: shape[axis] for row, shape in shapes.items()}
        for places in _places(size, wanted, batch):
            slabs = {
                row: (_take(tensor, axis, places[row]), shape) for row, shape in shapes.items()
            }
            if all(_fits(shape, slab.shape) for slab, shape in slabs.values()):
                yield slabs


def _places(size: int, wanted: dict[int, int], batch: Batch) -> Iterator[list[list[int]]]:
    """For each way to merge the batch into an axis of this size, every row's indices on it."""
    rows = range(len(batch.order))
    each, spare = divmod(size, len(rows))
    if not spare and each > 1 and each >= max(wanted.values()):
        yield [list(range(row * each, (row + 1) * each)) for row in rows]
        yield [list(range(row, size, len(rows))) for row in rows]

    row, count = next(iter(wanted.items()))
    options = [[length + count - lengths[row] for length in lengths] for lengths in batch.lengths]
    options = [counts for counts in options if min(counts) > 0]
    if len(wanted) == len(rows):
        options = [[wanted[row] for row in rows]]
    for counts in options:
        if sum(counts) == size:
            yield [list(range(sum(counts[:row]), sum(counts[: row + 1]))) for row in rows]
            yield _step_by_step(counts, list(rows))
            yield _step_by_step(counts, torch.tensor(counts).argsort(descending=True).tolist())


def _step_by_step(counts: list[int], order: list[int]) -> list[list[int]]:
    """The order of packed data: every row's first step, then every second step, and so on."""
    owners = [row for step in range(max(counts)) for row in order if step < counts[row]]
    places: list[list[int]] = [[] for _ in counts]
    for place, row in enumerate(owners):
        places[row].append(place)
    return places


def _take(tensor: Tensor, axis: int, places: list[int]) -> Tensor:
    return tensor.index_select(axis, torch.tensor(places, dtype=torch.long, device=tensor.device))


def _cropped(slabs: Slabs, batch: Batch, loose: bool) -> Iterator[Shares]:
    crops: list[Crop] = [_padded_side]
    if any(slab.shape != shape for slab, shape in slabs.values()):
        # A model may well turn left padding into right padding, but not the reverse.
        crops += [_other_side, _around_padding] if loose or batch.left else [_around_padding]
    for cut in crops:
        shares = {}
        for row, (slab, shape) in slabs.items():
            share = cut(slab, shape, batch, row)
            if share is None:
                break
            shares[row] = share
        else:
            yield shares


def _padded_side(slab: Tensor, shape: Shape, batch: Batch, row: int) -> Tensor | None:
    return crop(slab, shape, batch.left)


def _other_side(slab: Tensor, shape: Shape, batch: Batch, row: int) -> Tensor | None:
    return crop(slab, shape, not batch.left)


def _around_padding(slab: Tensor, shape: Shape, batch: Batch, row: int) -> Tensor | None:
    """For padding in the middle of an axis: a token added beyond it, or two streams joined."""
    spans = [
        (lengths[row], width) for lengths, width in zip(batch.lengths, batch.widths, strict=True)
    ]
    for axis, (size, wanted) in enumerate(zip(slab.shape, shape, strict=True)):
        if size == wanted:
            continue
        for joined in [[span] for span in spans] + [spans]:
            added = wanted - sum(length for length, _ in joined)
            if added >= 0 and size == added + sum(width for _, width in joined):
                slab = _take(slab, axis, _real_places(joined, added, batch.left))
                break
        else:
            return None
    return slab


def _real_places(spans: list[tuple[int, int]], added: int, left: bool) -> list[int]:
    real = [
        step >= width - length if left else step < length
        for length, width in spans
        for step in range(width)
    ]
    real = [True] * added + real if left else real + [True] * added
    return [place for place, is_real in enumerate(real) if is_real]
