"""Finds where a difference in the output begins.

Plenty differs inside a right model: the final state of an LSTM that nobody reads, for one. So the
search walks back from the wrong output and stops at each tensor that is right at real positions.
The earliest wrong tensor on the way is the origin.
"""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from torch import Tensor, nn

from grader.auditing import layouts
from grader.auditing.batches import Batch
from grader.auditing.flow import Node, ancestors
from grader.auditing.rounding import gap, limits, scale_of, widened
from grader.auditing.tracing import Mark, Trace, Visit

_MOST_PAIRINGS = 400


class Match(Enum):
    SAME = "the same as alone"
    MOVED = "the same as alone, in another row"
    WRONG = "different"


class Origin(NamedTuple):
    module: nn.Module | None  # whose own code is at fault; None for code outside every module
    before: nn.Module | None  # the module that first received the wrong values, if one did
    operations: list[Node]  # between the last right tensors and the first wrong one, latest first
    rows_moved: bool
    loops: bool  # those operations include steps that the sequence does not take alone


def locate(
    alone: Trace, batched: Trace, row: int, path: str, limit: float, order_matters: bool
) -> Origin:
    matches, unpaired = _match_marks(alone, batched, row, limit)
    right = {mark.node for mark, match in matches if match is not Match.WRONG}
    moved = right - {mark.node for mark, match in matches if match is Match.SAME}
    ends = batched.output_nodes(path)
    live = set(ancestors(ends, right.__contains__))
    # Values that pass through NumPy or TorchScript leave no trail. Then everything is a suspect.
    blind = not any(node.from_input for node in live)
    wrong = [
        mark
        for mark, match in matches
        if match is Match.WRONG
        and mark.node not in right
        and (blind or mark.node in live)
        and (not mark.is_input or _carries_data(mark))
    ]
    first = min(wrong, key=lambda mark: mark.time, default=None)
    behind = ancestors([first.node] if first and first.node else ends, right.__contains__)

    rows_moved = order_matters and not moved.isdisjoint(behind)
    if rows_moved:
        carriers = set(ancestors(moved.intersection(behind), (right - moved).__contains__))
        sorted_marks = [mark for mark, _ in matches if mark.node in moved & carriers]
        first = min(filter(_carries_data, sorted_marks), key=lambda mark: mark.time, default=first)
    operations = [node for node in behind if node not in right]
    loops = not unpaired.isdisjoint(operations)
    if first is None:
        return Origin(None, None, operations, rows_moved, loops)
    if first.is_input:
        return Origin(first.caller, first.module, operations, rows_moved, loops)
    return Origin(first.module, None, operations, rows_moved, loops)


def _carries_data(mark: Mark) -> bool:
    """Positions, masks and lengths are not data: the module that acts on them gets the blame."""
    if mark.node is None:
        return False
    return mark.node.from_input or (mark.node.learned and mark.value.is_floating_point())


def _match_marks(
    alone: Trace, batched: Trace, row: int, limit: float
) -> tuple[list[tuple[Mark, Match]], set[Node | None]]:
    known: dict[tuple[int, int], Match | None] = {}

    def match(mine: Mark, theirs: Mark) -> Match | None:
        key = id(mine.value), id(theirs.value)
        if key not in known:
            known[key] = _match(mine.value, theirs.value, batched.batch, row, limit)
        return known[key]

    matches: list[tuple[Mark, Match]] = []
    unpaired: set[Node | None] = set()
    for module, visits in batched.visits.items():
        own_visits = alone.visits.get(module, [])
        for index, visit in enumerate(own_visits):
            partners = _partners(index, len(own_visits), visits, batched.batch, row)
            for place, mine in visit.items():
                marks = [partner[place] for partner in partners if place in partner]
                found = [(mark, kind) for mark in marks if (kind := match(mine, mark))]
                matches += [pair for pair in found if pair[1] is not Match.WRONG] or found[:1]
        if len(visits) > len(own_visits) > 0 and len(visits) in batched.batch.widths:
            unpaired.update(mark.node for visit in visits for mark in visit.values())
    return matches, unpaired - {mark.node for mark, _ in matches}


def _partners(index: int, count: int, visits: list[Visit], batch: Batch, row: int) -> list[Visit]:
    """The batch's calls that may be this call alone, likeliest first.

    A loop over steps makes more calls in a batch, at either end. So does a loop over rows.
    """
    if len(visits) == count:
        return [visits[index]]
    places = [index, index + len(visits) - count]
    if batch.left:
        places.reverse()
    if len(visits) == count * len(batch.order):
        places.insert(0, row * count + index)
    if count * len(visits) <= _MOST_PAIRINGS:
        places += range(len(visits))
    return [visits[place] for place in dict.fromkeys(places) if 0 <= place < len(visits)]


def _match(alone: Tensor, batched: Tensor, batch: Batch, row: int, limit: float) -> Match | None:
    """How a tensor inside the model compares, or None if the two cannot be lined up."""
    if not alone.numel():
        return None
    expected = widened(alone).flatten()
    scale = scale_of(expected)
    limit = limit if alone.is_floating_point() else limits(alone.dtype).same
    result = None
    for match, share in _shares(batched, tuple(alone.shape), batch, row):
        if gap(widened(share).flatten().to(expected), expected, scale) <= limit:
            return match
        result = Match.WRONG
    return result


def _shares(
    tensor: Tensor, shape: layouts.Shape, batch: Batch, row: int
) -> Iterator[tuple[Match, Tensor]]:
    for shares in layouts.by_row(tensor, {row: shape}, batch, loose=True):
        yield Match.SAME, shares[row]
    if not layouts.has_batch_axis(tensor, {row: shape}, batch):
        for shares in layouts.shared(tensor, {row: shape}, batch, loose=True):
            yield Match.SAME, shares[row]
    for other in range(len(batch.order)):
        if other != row:
            for shares in layouts.by_row(tensor, {other: shape}, batch, loose=True):
                yield Match.MOVED, shares[other]
