"""Maps a difference back onto the batch, and draws it."""

import math

import torch

from grader.auditing.compare.answers import Answers, Reading, RowDifference
from grader.auditing.findings import Damage
from grader.auditing.trials.batches import Batch
from grader.pictures import Picture, grid

_MOST_ROWS, _MOST_STEPS = 8, 10


def measure(
    difference: RowDifference, batch: Batch, limit: float, title: str, *, packed: bool
) -> Damage | None:
    part = difference.part
    if part is None:
        return None
    wrong = difference.distances.masked_fill(difference.distances <= limit * difference.scale, 0)
    shares = {i: share.view(part.alone[i].shape) for i, share in part.split(wrong).items()}
    rows = {index: row for row, index in enumerate(batch.order) if index in shares}
    totals = [shares[i].max().item() if shares[i].numel() else 0.0 for i in rows]
    stream, axis = _time_axis({rows[i]: tuple(share.shape) for i, share in shares.items()}, batch)

    def laid_out(values: list[float], blank: float) -> list[float]:
        padding = [] if packed else [blank] * (batch.widths[stream] - len(values))
        return padding + values if batch.left else values + padding

    real = [list(map(bool, laid_out([1] * batch.lengths[stream][row], 0))) for row in rows.values()]
    steps = None
    if axis is not None:
        by_step = [shares[i].movedim(axis, 0).unsqueeze(-1).flatten(1).amax(1) for i in rows]
        steps = [laid_out(row.tolist(), 0.0) for row in by_step]
    return Damage(title, tuple(rows), real, steps, totals)


def effect(path: str, answers: Answers, reading: Reading) -> str:
    """How much the leak matters, where the output allows a count."""
    if path not in reading.rows or path in reading.resized:
        return ""
    part = answers.parts[path]
    batched = part.split(reading.rows[path])
    if not part.dtype.is_floating_point:
        changed = int((reading.rows[path] != part.values).sum())
        if path not in reading.generated:
            return f"{changed} of the {len(part.values)} values change."
        new = len(part.values) - sum(len(answers.prompts[index]) for index in part.alone)
        return f"{changed} of the {new} generated tokens change."
    classes = {share.shape[-1] if share.ndim else 0 for share in part.alone.values()}
    if len(classes) > 1 or (size := classes.pop()) < 2 or "hidden" in path:
        return ""
    pairs = (
        (batched[i].view(-1, size), share.reshape(-1, size)) for i, share in part.alone.items()
    )
    flips = torch.cat([mine.argmax(1) != alone.argmax(1).to(mine.device) for mine, alone in pairs])
    count = f"{int(flips.sum())} of the {len(flips)} predictions change."
    return count if "logits" in path else f"If its last axis holds scores, {count}"


def _time_axis(shapes: dict[int, tuple[int, ...]], batch: Batch) -> tuple[int, int | None]:
    """The stream whose steps an axis follows, and that axis."""
    for stream, lengths in reversed(list(enumerate(batch.lengths))):
        for axis in range(min(map(len, shapes.values()))):
            if all(shape[axis] == lengths[row] for row, shape in shapes.items()):
                return stream, axis
    return 0, None


def amount(value: float) -> str:
    return "NaN" if math.isinf(value) else f"{value:.2g}" if value < 100 else f"{value:.0f}"


def draw(damage: Damage) -> Picture:
    """The batch with its padding hatched, and each change written where it shows."""
    worst_first = sorted(range(len(damage.order)), key=lambda row: -damage.totals[row])
    rows = sorted(worst_first[:_MOST_ROWS])
    columns, width = _window(damage, worst_first[0]), max(map(len, damage.real))
    shown = {row: [s for s in columns if s < len(damage.real[row])] for row in rows}

    def cell(row: int, step: int) -> str:
        if not damage.real[row][step]:
            return "pad"
        if damage.steps is None:
            return "·"
        return amount(damage.steps[row][step]) if damage.steps[row][step] else "="

    def label(row: int) -> str:
        change = f"off by {amount(damage.totals[row])}" if damage.totals[row] else "same"
        return f"row {damage.order[row]}: {change}"

    steps = damage.steps
    whole = len(rows) == len(damage.order) and len(columns) == width
    key = "A number is the change at that step; = is none." if steps else "Each · is a real step."
    return grid(
        [[cell(row, step) for step in shown[row]] for row in rows],
        title=damage.title,
        axes=("B", "T") if whole else ("rows shown", "steps shown"),
        owners=[[damage.order[r] if damage.real[r][s] else -1 for s in shown[r]] for r in rows],
        rows=[label(row) for row in rows],
        columns=columns,
        marked=[
            (down, across)
            for down, row in enumerate(rows)
            for across, step in enumerate(shown[row])
            if steps and steps[row][step]
        ],
        note=key,
    )


def _window(damage: Damage, row: int) -> range:
    """The steps around the place where this row meets its padding."""
    real, width = damage.real[row], max(map(len, damage.real))
    edge = next((step for step in range(1, len(real)) if real[step] != real[step - 1]), 0)
    start = max(0, min(edge - _MOST_STEPS // 2, width - _MOST_STEPS))
    return range(start, min(width, start + _MOST_STEPS))
