"""Finds where a difference in the output begins.

Plenty differs inside a right model: the final state of an LSTM that nobody reads, for one. So the
search walks back from the wrong output and stops at each tensor that is right at real positions.
The earliest wrong tensor on the way is the origin.
"""

from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cache
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor, nn

from grader.auditing.blame.edges import Trace, TraceMark, Visit
from grader.auditing.blame.evidence import Leak
from grader.auditing.compare import layouts
from grader.auditing.compare.rounding import gap, limits, scale_of, widened
from grader.auditing.trials.batches import Batch
from grader.tracing.flow import Node, ancestors

_MOST_PAIRINGS = 400
# Their own results can be right while they set up the mistake that the next operation makes.
_PREPARING = ("flip", "sum")


class Match(Enum):
    SAME = "the same as alone"
    MOVED = "the same as alone, in another row"
    WRONG = "different"


class Origin(NamedTuple):
    module: nn.Module | None  # whose own code is at fault; None for code outside every module
    before: nn.Module | None = None  # the module that first received the wrong values, if one did
    operations: Sequence[Node] = ()  # from the last right tensors to the first wrong module edge
    earliest: Sequence[Node] = ()  # those of them that lead to the first result seen to be wrong
    rows_moved: bool = False
    loops: bool = False  # the operations include steps that the sequence does not take alone
    repeats: bool = False  # one of them runs once for each step, padded ones too


def locate(leak: Leak, order_matters: bool, other_padding: Trace | None) -> Origin:
    """Given the batch with other padding, a tensor is also right if that does not move its row."""
    alone, batched, row, limit = leak.alone, leak.batched, leak.row, leak.inner_limit
    matches, unpaired = _match_marks(alone, batched, row, limit)
    right = {mark.node for mark, match in matches if mark.node and match is not Match.WRONG}
    moved = right - {mark.node for mark, match in matches if match is Match.SAME}
    ends = batched.output_nodes(leak.difference.path)

    @cache
    def is_unmoved(node: Node) -> bool:
        twins = (trace and trace.flow.twin_of(node) for trace in (alone, other_padding))
        own, other = (twin.value if twin else None for twin in twins)
        if node.value is None or own is None or other is None:
            return False
        shapes, batch = {row: tuple(own.shape)}, batched.batch
        if not layouts.has_batch_axis(node.value, shapes, batch):
            return False
        one, two = (next(layouts.by_row(t, shapes, batch), {}) for t in (node.value, other))
        return bool(one and two) and torch.equal(one[row], two[row])

    padding_reaches_row = other_padding is not None and not any(map(is_unmoved, ends))

    def is_steady(node: Node) -> bool:
        return padding_reaches_row and is_unmoved(node)

    right |= {mark.node for mark, _ in matches if mark.node and is_steady(mark.node)}

    @cache
    def match_of(node: Node) -> Match | None:
        twin = alone.flow.twin_of(node)
        if twin is None or twin.value is None or node.value is None or node.name in _PREPARING:
            return None
        return _match(twin.value, node.value, node, batched.batch, row, limit)

    order_matters |= any(match_of(node) is Match.MOVED for node in ends)
    harmless = (Match.SAME,) if order_matters else (Match.SAME, Match.MOVED)

    def is_right(node: Node) -> bool:
        return node in right or match_of(node) in harmless or is_steady(node)

    def first_wrong(nodes: list[Node]) -> Node | None:
        on_data = (n for n in sorted(nodes, key=_time) if _carries_data(n, n.value))
        return next((node for node in on_data if match_of(node) and not is_right(node)), None)

    live = set(ancestors(ends, right.__contains__))
    # Values that pass through NumPy or TorchScript leave no trail. Then everything is a suspect.
    blind = not any(node.from_input for node in ancestors(ends))
    wrong = [
        mark
        for mark, match in matches
        if match is Match.WRONG
        and mark.node not in right
        and (blind or mark.node in live)
        and (
            not mark.is_input
            or _carries_data(mark.node, mark.value)
            or (blind and mark.value.is_floating_point())
        )
    ]
    first = min(wrong, key=_time, default=None)
    behind = ancestors([first.node] if first and first.node else ends, is_right)
    operations = [node for node in behind if not is_right(node)]
    start = first_wrong(operations)
    earliest = [n for n in ancestors([start], is_right) if not is_right(n)] if start else []

    rows_moved = order_matters and not moved.isdisjoint(behind)
    if rows_moved:
        carriers = set(ancestors(moved.intersection(behind), (right - moved).__contains__))
        marks = [mark for mark, _ in matches if mark.node in moved and mark.node in carriers]
        first = min((m for m in marks if _carries_data(m.node, m.value)), key=_time, default=first)
        earliest = sorted((node for node in carriers if node.shuffled), key=_time)[:1]
    module, before = None, None
    if first:
        module, before = (first.caller, first.module) if first.is_input else (first.module, None)
    extra = max(batched.batch.widths) - max(alone.batch.widths)
    more = (len(n.kin) - len(alone.flow.by_site.get((n.site, n.name), ())) for n in operations)
    loops, repeats = not unpaired.isdisjoint(operations), extra > 0 and extra in more
    return Origin(module, before, operations, earliest, rows_moved, loops, repeats)


def _time(event: Node | TraceMark) -> int:
    return event.time


def _carries_data(node: Node | None, value: Tensor | None) -> bool:
    """Positions, masks and lengths are not data: whatever acts on them gets the blame."""
    if node is None or value is None:
        return False
    return node.from_input or (node.learned and value.is_floating_point())


def _match_marks(
    alone: Trace, batched: Trace, row: int, limit: float
) -> tuple[list[tuple[TraceMark, Match]], set[Node | None]]:
    known: dict[tuple[int, int], Match | None] = {}

    def match(mine: TraceMark, theirs: TraceMark) -> Match | None:
        key = id(mine.value), id(theirs.value)
        if key not in known:
            known[key] = _match(mine.value, theirs.value, theirs.node, batched.batch, row, limit)
        return known[key]

    matches: list[tuple[TraceMark, Match]] = []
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


def _match(
    alone: Tensor, batched: Tensor, node: Node | None, batch: Batch, row: int, limit: float
) -> Match | None:
    """How a tensor inside the model compares, or None if the two cannot be lined up."""
    if not alone.numel():
        return None
    expected = widened(alone).flatten()
    scale = scale_of(expected)
    limit = limit if alone.is_floating_point() else limits(alone.dtype).same
    result = None
    shares = _shares(batched, tuple(alone.shape), batch, row, bool(node and node.shuffled))
    # A model may move its data to the other side. Positions that are off to one side are wrong.
    is_table = batch.left and not (node and node.from_input)
    for match, share in islice(shares, 1 if is_table else None):
        if gap(widened(share).flatten().to(expected), expected, scale) <= limit:
            return match
        result = Match.WRONG
    return result


def _shares(
    tensor: Tensor, shape: layouts.Shape, batch: Batch, row: int, shuffled: bool
) -> Iterator[tuple[Match, Tensor]]:
    for shares in layouts.by_row(tensor, {row: shape}, batch, loose=True):
        yield Match.SAME, shares[row]
    if not layouts.has_batch_axis(tensor, {row: shape}, batch):
        for shares in layouts.shared(tensor, {row: shape}, batch, loose=True):
            yield Match.SAME, shares[row]
    for other in range(len(batch.order)):
        if shuffled and other != row:
            for shares in layouts.by_row(tensor, {other: shape}, batch, loose=True):
                yield Match.MOVED, shares[other]
