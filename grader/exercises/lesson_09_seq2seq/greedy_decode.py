"""A whole batch at once, though its rows end on different steps."""

from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_09_seq2seq import common
from grader.exercises.lesson_09_seq2seq.common import ordinary_ids, special_ids, target_classes
from grader.exercises.lesson_09_seq2seq.scripted import NEVER_STOPS, ScriptedModel

# Past the default `max_steps`. Every step costs time, so only the source is ever longer.
MOST_TOKENS = 32


def scripted_batch(layout: Layout, spare_steps: int = 2) -> Inputs:
    """Each row ends on the step that the layout gives as another row's length."""
    ids = special_ids(layout)
    ends = [min(end, MOST_TOKENS) for end in (*layout.lengths[1:], layout.lengths[0])]
    scripts = [[*ordinary_ids(layout, end - 1), ids["eos_id"]] for end in ends]
    for row, script in enumerate(scripts):
        # What follows the end must not count, and in every other row it holds a second EOS.
        script += ordinary_ids(layout, 1) + [ids["eos_id"]] * (row % 2)
        script += ordinary_ids(layout, max(ends) + 3 - len(script))
    source = layout.ids()
    source[:, 0] = torch.arange(layout.batch)
    return {
        "model": ScriptedModel(
            scripts, layout.lengths, target_classes(layout), ids["sos_id"], ids["eos_id"]
        ),
        "source": source,
        "source_lengths": layout.length_tensor(),
        "max_steps": max(ends) + spare_steps,
        **ids,
    }


def greedy_one_by_one(model: Any, source: Tensor, lengths: Tensor, limit: int, *ids: int) -> Tensor:
    sos_id, eos_id, pad_id = ids
    rows = []
    for letters, length in zip(source, lengths, strict=True):
        state = model.start(letters[None, :length], length[None])
        row = [sos_id]
        while row[-1] != eos_id and len(row) <= limit:
            logits, state = model.step(torch.tensor(row[-1:], device=source.device), state)
            row.append(int(logits.argmax()))
        rows.append(row[1:])
    return common.padded(rows, pad_id)


def batched(model: Any, source: Tensor, lengths: Tensor, limit: int, *ids: int) -> Tensor:
    sos_id, eos_id, pad_id = ids
    state = model.start(source, lengths)
    tokens = torch.full((len(source),), sos_id)
    done = torch.zeros(len(source), dtype=torch.bool)
    columns = []
    for _ in range(limit):
        logits, state = model.step(tokens, state)
        chosen = logits.argmax(1)
        tokens = chosen.masked_fill(done, pad_id)
        done = done | (tokens == eos_id)
        columns.append(tokens)
        if done.all():
            break
    return torch.stack(columns, dim=1)


NOT_FROZEN = (".masked_fill(done, pad_id)", "")
BREAKS_FIRST = ("columns.append", "if not done.all(): columns.append")
FLAGS_FIRST = ("(done,", "(done := done | (chosen == eos_id),")
# With a buffer, no steps are an empty result, where stacking an empty list raises.
BUFFERED = ("[]", "[tokens]", "dim=1)", "dim=1)[:, 1:]")

greedy_decode = Exercise(
    "greedy_decode",
    case=scripted_batch,
    layouts=(*LAYOUTS[:3], *LAYOUTS[4:6]),
    extra_cases=(
        # The limit falls on the slowest row's EOS, before it, and before any row's.
        lambda: scripted_batch(LAYOUTS[3], 0),
        lambda: scripted_batch(LAYOUTS[7], -2),
        lambda: scripted_batch(LAYOUTS[6], -1),
    ),
    extremes=True,
    axes={"source": "B S", "result": "B T"},
    no_loop=True,
    gradients=False,
    reference=greedy_one_by_one,
    mistakes=(
        catalogue.STOP_ON_FIRST_EOS.by(
            altered(batched, ".all()", ".any()"),
            altered(batched, "all", "any", "columns.append", "if not done.any(): columns.append"),
            altered(batched, ".all()", "[0]"),
            altered(batched, ".all()", "[0]", *NOT_FROZEN),
        ),
        catalogue.FINISHED_ROWS_NOT_FROZEN.by(
            altered(batched, *NOT_FROZEN),
            altered(batched, *NOT_FROZEN, "break", "pass"),
            altered(batched, "done |", ""),
            altered(batched, "done | (tokens", "(chosen"),
            altered(batched, "done |", "", *NOT_FROZEN),
            altered(batched, "done.all()", "(chosen == eos_id).all()"),
            altered(batched, "done.all()", "(tokens == eos_id).all()"),
            ask="Does that also decide when to stop?",
        ),
        common.EOS_OVERWRITTEN.by(
            altered(batched, *FLAGS_FIRST), altered(batched, *FLAGS_FIRST, *BREAKS_FIRST)
        ),
        catalogue.LAST_STEP_DROPPED.by(
            altered(batched, *BREAKS_FIRST), altered(batched, *BREAKS_FIRST, *BUFFERED)
        ),
        catalogue.SOS_IN_RESULT.by(
            altered(batched, "[]", "[tokens]"),
            altered(batched, "[]", "[tokens]", "(limit)", "(limit - 1)"),
        ),
        Mistake(
            "never-stops-early",
            "your result is always `max_steps` wide.",
            "Once every row is done, further steps add only padding. Return only the steps taken.",
            altered(batched, "break", "pass"),
        ),
        Mistake(
            "step-limit-not-kept",
            "your loop's limit on its steps is not `max_steps`.",
            "A model may never write EOS, so the limit has to hold by itself.",
            tuple(
                altered(batched, "(limit)", n)
                for n in ("(30)", "(1000)", "(limit + 1)", "(limit - 1)")
            ),
            error=NEVER_STOPS,
        ),
        catalogue.STATE_NOT_CARRIED.by(altered(batched, "logits, state", "logits, _")),
        catalogue.TOKEN_NOT_FED_BACK.by(
            altered(batched, "step(tokens", "step(0 * tokens + sos_id")
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(altered(batched, "pad_id)", "0)")),
        catalogue.SPECIAL_IDS_FIXED.by(
            altered(batched, "= ids", "= 1, ids[1], ids[2]"),
            altered(batched, "= ids", "= ids[0], 2, ids[2]"),
            altered(batched, "= ids", "= 1, 2, ids[2]"),
            altered(batched, "= ids", "= 1, 2, 0"),
        ),
        catalogue.PAD_SHARES_REAL_ID.by(altered(batched, "pad_id)", "eos_id)"), ask="EOS is real."),
        common.REACHES_INTO_THE_MODEL.by(error=r"'ScriptedModel' object has no|Model\] is missing"),
    ),
    hints=(
        "Start from the loop for one word. Its `token` becomes B tokens, and its `break` needs a "
        "flag for each row.",
        "Before the loop, make the state, B copies of `sos_id` and B flags that are False. Each "
        "step is then `step`, `argmax` and the work of `freeze_finished`.",
        "Keep each step's tokens in a list, and only then ask whether all the flags are True. "
        "`torch.stack` makes the list into columns.",
    ),
)
