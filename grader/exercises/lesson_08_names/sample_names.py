"""The loop that samples a batch of names."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, Unusable, altered
from grader.exercises import catalogue
from grader.exercises.lesson_08_names.common import PAD_ID_NOT_USED

_SPARE_STEPS = 20  # a loop may look a step ahead, but one with no limit has to be stopped
_LONGEST_NAME = 130  # every step is a turn of a Python loop, so the long case is kept shorter


def scripted_rows(layout: Layout) -> Inputs:
    """A row draws EOS after its length, then letters again. One that fills the width never ends."""
    lengths = tuple(min(length, _LONGEST_NAME) for length in layout.lengths)
    layout = replace(layout, lengths=lengths, width=min(layout.width, _LONGEST_NAME + 1))
    eos_id = layout.classes
    script = torch.randint(eos_id, (layout.batch, layout.width))
    script[torch.arange(layout.width) == layout.length_tensor()[:, None]] = eos_id
    return {"script": script, "max_length": layout.width, "eos_id": eos_id, "pad_id": eos_id + 1}


def empty_name_and_second_eos() -> Inputs:
    script = torch.tensor([[4, 1, 4, 2, 4, 3], [0, 2, 3, 1, 4, 0], [1, 0, 4, 3, 4, 2]])
    return {"script": script, "max_length": 6, "eos_id": 4, "pad_id": 5}


class ScriptedStep:
    """Plays a script back, and objects to any call that would mislead a real model."""

    def __init__(self, script: Tensor, eos_id: int) -> None:
        self.columns = F.pad(script, (0, _SPARE_STEPS)).T.tolist()
        self.eos_id = eos_id
        self.calls = 0
        self.state: int | None = None
        self.rows = len(script)
        self.latest = dict.fromkeys(range(self.rows), eos_id)  # of each row that has not ended

    def __call__(self, ids: Any, state: Any) -> tuple[Tensor, Any]:
        if self.calls == len(self.columns):
            raise Unusable("`step` was still being called long after `max_length`.")
        if not isinstance(ids, Tensor) or ids.shape != (self.rows,) or ids.is_floating_point():
            raise Unusable("`step` takes a long tensor (B,), with an id for every row.")
        given = ids.tolist()
        if any(given[row] != latest for row, latest in self.latest.items()):
            raise Unusable(f"Call {self.calls + 1} of `step` was not given the latest ids.")
        if not isinstance(state, int | None) or state != self.state:
            raise Unusable(f"Call {self.calls + 1} of `step` was not given the latest state.")
        drawn = self.columns[self.calls]
        self.latest = {row: drawn[row] for row in self.latest if drawn[row] != self.eos_id}
        self.calls += 1
        self.state = self.calls
        return torch.tensor(drawn), self.state


def sampled(answer: Answer, script: Tensor, max_length: int, eos_id: int, pad_id: int) -> Any:
    start = torch.full((len(script),), eos_id)
    rows = answer(ScriptedStep(script, eos_id), start, max_length, eos_id, pad_id)
    if isinstance(rows, Tensor) and rows.dim() == 2 and len(rows) == len(script):
        # Stopping early and running on to the limit are both right.
        return F.pad(rows, (0, max(max_length - rows.size(1), 0)), value=pad_id)
    return rows


def cut_each_row(step: Answer, start: Tensor, max_length: int, eos_id: int, pad_id: int) -> Tensor:
    ids, state, columns = start, None, []
    for _ in range(max_length):
        ids, state = step(ids, state)
        columns.append(ids)
    rows = torch.stack(columns, dim=1).tolist()
    kept = [row[: row.index(eos_id) + 1] if eos_id in row else row for row in rows]
    return torch.tensor([row + [pad_id] * (max_length - len(row)) for row in kept])


def batched(step: Answer, start: Tensor, max_length: int, eos_id: int, pad_id: int) -> Tensor:
    ids, state, columns = start, None, []
    ended = torch.zeros(len(start), dtype=torch.bool)
    for _ in range(max_length):
        ids, state = step(ids, state)
        columns.append(ids.masked_fill(ended, pad_id))
        ended |= ids == eos_id
        if ended.all():
            break
    return torch.stack(columns, dim=1)


sample_names = Exercise(
    "sample_names",
    case=scripted_rows,
    extra_cases=(empty_name_and_second_eos,),
    extremes=True,
    axes={"script": "B T", "result": "B T"},
    gradients=False,
    reference=cut_each_row,
    probe=sampled,
    mistakes=(
        catalogue.STOP_ON_FIRST_EOS.by(
            altered(batched, ".all()", ".any()"),
            altered(batched, ".all()", "[0]", ".masked_fill(ended, pad_id)", ""),
        ),
        catalogue.FINISHED_ROWS_NOT_FROZEN.by(
            altered(batched, "|=", "="),
            altered(batched, ".masked_fill(ended, pad_id)", ""),
            altered(batched, ".masked_fill(ended, pad_id)", "", "|=", "="),
            altered(batched, ".masked_fill(ended, pad_id)", "", "break", "pass"),
        ),
        Mistake(
            "eos-dropped",
            "each row's EOS is replaced by PAD.",
            "Without it, a finished name looks like one that was cut off. Do you set the flag "
            "before or after you store this step's ids?",
            altered(batched, "(ended,", "(ended | (ids == eos_id),"),
        ),
        catalogue.LAST_STEP_DROPPED.by(altered(batched, "break", "columns.pop(); break")),
        Mistake(
            "start-counted-as-end",
            "your result holds no id other than PAD.",
            "This happens when every row counts as ended from the outset. `start` is all EOS, but "
            "no row drew it. What should the flags be at first?",
            altered(batched, "torch.zeros(len(start), dtype=torch.bool)", "start == eos_id"),
        ),
        Mistake(
            "start-in-result",
            "every row begins with an EOS that it did not draw.",
            "Is `start` in your result? It is fed in, not drawn. Collect only what `step` returns.",
            (
                altered(batched, "[]", "[start]"),
                altered(batched, "[]", "[start]", "break", "pass"),
                altered(batched, "[]", "[start]", "break", "pass", "range(", "range(1, "),
            ),
        ),
        PAD_ID_NOT_USED.by(
            altered(batched, "pad_id)", "0)"),
            altered(batched, "pad_id)", "0)", "break", "pass"),
            altered(batched, "pad_id)", "eos_id)"),
        ),
        catalogue.TOKEN_NOT_FED_BACK.by(error=r"^Call (?!1 )\d+ of .* the latest ids"),
        catalogue.STATE_NOT_CARRIED.by(error=r"^Call \d+ of `step` was not given the latest state"),
    ),
    hints=(
        "Keep a bool tensor `(B,)` that says which rows have ended. At first none has.",
        "At each step: draw, store the ids with PAD for the rows that had already ended, and only "
        "then update the flags.",
        "`|` keeps a flag set once it is set. Stack the stored columns along axis 1.",
    ),
)
