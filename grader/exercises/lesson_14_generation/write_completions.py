"""The loop that generates, for rows that end on different steps."""

import random
from typing import Any

import torch
from torch import Tensor

from grader.checking.compare import describe
from grader.checking.exercise import (
    LAYOUTS,
    Answer,
    Exercise,
    Inputs,
    Layout,
    Mistake,
    Unusable,
    altered,
)
from grader.checking.plain import to_plain
from grader.exercises import catalogue
from grader.exercises.lesson_14_generation import common
from grader.exercises.shared.steps import pad_one_by_one
from grader.training.decoder import Cache

CLASSES = 12
ASTRAY = CLASSES - 1
MOST_CALLS = 100
NEVER_STOPS = f"Your loop was still running after {MOST_CALLS} calls of `step`."
OUT_OF_STEP = "`step` needs the mask and the cache that it last returned."


class ScriptedStep(torch.nn.Module):
    """Each row writes its script. Before its EOS, a row that is fed any other token goes astray.

    The cache holds each row's number, and its width tells how many tokens have been fed.
    """

    def __init__(self, scripts: list[list[int]], eos_id: int, prompt_width: int) -> None:
        super().__init__()
        self.scripts, self.prompt_width, self.calls = torch.tensor(scripts), prompt_width, 0
        self.ends = torch.tensor([script.index(eos_id) for script in scripts])

    def __repr__(self) -> str:
        rows = "; ".join(f"row {row} {ids}" for row, ids in enumerate(self.scripts.tolist()))
        return f"chooses: {rows}; or {ASTRAY} after a wrong token or an old cache"

    def forward(self, tokens: Any, mask: Tensor, cache: Cache) -> tuple[Tensor, Tensor, Cache]:
        self.calls += 1
        if self.calls > MOST_CALLS:
            raise Unusable(NEVER_STOPS)
        rows = cache[0][0][:, 0, 0, 0].long()
        if (
            not isinstance(tokens, Tensor)
            or tokens.shape != rows.shape
            or tokens.is_floating_point()
        ):
            raise Unusable(
                f"`step` was fed {describe(to_plain(tokens))}. "
                f"It takes one id for each row: {describe(to_plain(rows))}."
            )
        width = cache[0][0].size(2)
        if mask.size(1) != width:
            raise Unusable(OUT_OF_STEP)
        fed = min(width - self.prompt_width, self.scripts.size(1) - 2)
        astray = (tokens != self.scripts[rows, fed]) & (fed < self.ends[rows])
        chosen = self.scripts[rows, fed + 1].masked_fill(astray, ASTRAY)
        return favouring(chosen), torch.cat([mask, mask[:, -1:]], 1), numbered(rows, width + 1)


def favouring(tokens: Tensor) -> Tensor:
    """By a narrow lead, so that sampling cannot pass for argmax."""
    return 0.5 * (torch.arange(CLASSES) == tokens[:, None]) - 1


def numbered(rows: Tensor, width: int) -> Cache:
    keys = rows.float().view(-1, 1, 1, 1).repeat(1, 1, width, 1)
    return [(keys, keys)] * 2


def prefilled(layout: Layout, spare: int = 2, pad_is_eos: bool = False) -> Inputs:
    """Each row ends on the step that the layout gives as another row's length."""
    eos_id = layout.pad_id + (0 if pad_is_eos else 2)
    ordinary = [i for i in range(ASTRAY) if i not in (layout.pad_id, eos_id)]
    ends = (*layout.lengths[1:], layout.lengths[0])
    scripts = []
    for row, end in enumerate(ends):
        cycle = random.sample(ordinary, len(ordinary)) * 3
        script = cycle[: max(ends) + 4]
        script[0] = ordinary[row % 3]  # so that 0 is written where it does not pad
        script[end - 1] = eos_id
        if row % 2:  # what follows the end must not count, even a second EOS
            script[end + 1] = eos_id
        scripts.append(script)
    return {
        "step": ScriptedStep(scripts, eos_id, layout.width),
        "logits": favouring(torch.tensor(scripts)[:, 0]),
        "mask": common.left_mask(layout),
        "cache": numbered(torch.arange(layout.batch), layout.width),
        "max_new": max(ends) + spare,
        "eos_id": eos_id,
        "pad_id": layout.pad_id,
    }


def counting_steps(answer: Answer, **inputs: Any) -> Any:
    """Cutting the result afterwards must not hide a loop that ran on. One spare call is allowed."""
    step, result = inputs["step"], answer(*inputs.values())
    longest = int(step.ends.max()) + 1
    if isinstance(result, Tensor) and result.shape[1:] == (longest,) and step.calls > longest:
        raise Unusable(
            f"Every row had ended after {longest - 1} calls of `step`, and you made {step.calls}."
        )
    return result


def write_one_by_one(step: Any, logits: Tensor, mask: Tensor, cache: Cache, *rules: int) -> Tensor:
    max_new, eos_id, pad_id = rules
    rows = []
    for first, (real, own) in zip(logits, common.rows_of(mask, cache), strict=True):
        row, step.calls = [int(first.argmax())], 0
        while row[-1] != eos_id and len(row) < max_new:
            scores, real, own = step(torch.tensor(row[-1:]), real, own)
            row.append(int(scores.argmax()))
        rows.append(torch.tensor(row))
    return pad_one_by_one(rows, pad_id)[0]


def batched(step: Any, logits: Tensor, mask: Tensor, cache: Cache, *rules: int) -> Tensor:
    max_new, eos_id, pad_id = rules
    ended = torch.zeros(len(logits), dtype=torch.bool)
    columns = []
    for _ in range(max_new):
        chosen = logits.argmax(1)
        tokens = chosen.masked_fill(ended, pad_id)
        ended = ended | (tokens == eos_id)
        columns.append(tokens)
        if ended.all():
            break
        logits, mask, cache = step(tokens, mask, cache)
    return torch.stack(columns, dim=1)


NOT_FROZEN = (".masked_fill(ended, pad_id)", "")
BREAKS_FIRST = ("columns.append", "if not ended.all(): columns.append")
FLAGS_FIRST = ("(ended,", "(ended := ended | (chosen == eos_id),")
# With a buffer, no steps are an empty result, where stacking an empty list raises.
BUFFERED = ("[]", "[ended.long()]", "dim=1)", "dim=1)[:, 1:]")
CARRIED = "logits, mask, cache ="

write_completions = Exercise(
    "write_completions",
    case=prefilled,
    layouts=(*LAYOUTS[:3], *LAYOUTS[4:6]),
    extra_cases=(
        # The limit falls on the slowest row's EOS, before it, and before any row's.
        lambda: prefilled(LAYOUTS[3], 0),
        lambda: prefilled(LAYOUTS[7], -2),
        lambda: prefilled(LAYOUTS[6], -2),
        lambda: prefilled(LAYOUTS[3], pad_is_eos=True),
    ),
    axes={"logits": "B V", "mask": "B K", "result": "B N"},
    probe=counting_steps,
    no_loop=True,
    gradients=False,
    reference=write_one_by_one,
    mistakes=(
        catalogue.STOP_ON_FIRST_EOS.by(
            altered(batched, ".all()", ".any()"),
            altered(batched, ".all()", "[0]"),
            altered(batched, ".all()", "[0]", *NOT_FROZEN),
        ),
        catalogue.FINISHED_ROWS_NOT_FROZEN.by(
            altered(batched, *NOT_FROZEN),
            altered(batched, *NOT_FROZEN, "break", "pass"),
            altered(batched, "ended |", ""),
            altered(batched, "ended |", "ended ^"),
            altered(batched, "ended | (tokens", "(chosen"),
            altered(batched, "ended |", "", *NOT_FROZEN),
            altered(batched, "ended.all()", "(chosen == eos_id).all()"),
            altered(batched, "ended.all()", "(tokens == eos_id).all()"),
            ask="Does that also decide when to stop?",
        ),
        catalogue.LAST_STEP_DROPPED.by(
            altered(batched, *BREAKS_FIRST), altered(batched, *BREAKS_FIRST, *BUFFERED)
        ),
        Mistake(
            "own-eos-padded",
            "a row's own EOS is replaced by padding.",
            "A row that has ended then looks like one that ran out of room. Should the flags that "
            "decide what a step writes be those from before its choice, or after?",
            (altered(batched, *FLAGS_FIRST), altered(batched, *FLAGS_FIRST, *BREAKS_FIRST)),
        ),
        Mistake(
            "first-choice-dropped",
            "each row's first token is missing.",
            "The `logits` that you are given come from the prefill, and their choice is already "
            "the first token of the completion.",
            (
                altered(batched, "dim=1)", "dim=1)[:, 1:]"),
                altered(batched, "dim=1)", "dim=1)[:, 1:]", "(max_new)", "(max_new + 1)"),
                altered(batched, "[]", f"[]; {CARRIED} step(logits.argmax(1), mask, cache)"),
            ),
        ),
        Mistake(
            "first-eos-missed",
            "a row whose very first token is EOS does not end.",
            "The prefill's choice needs the same test as every later one.",
            altered(batched, "== eos_id)", "== eos_id) & bool(columns)"),
        ),
        Mistake(
            "runs-to-the-limit",
            "your result is always `max_new` wide.",
            "After the last row has ended there is only padding. Does your loop stop there? If "
            "you made the result at its full width, which of its columns were written?",
            altered(batched, "break", "pass"),
        ),
        Mistake(
            "stops-a-step-late",
            "your result can end in a column that holds only padding.",
            "The slowest row writes its EOS a step before it writes padding. Which of the two does "
            "your loop wait for?",
            altered(batched, "ended.all()", "(tokens == pad_id).all()"),
        ),
        Mistake(
            "steps-after-the-end",
            "your loop goes on after every row has ended.",
            "Cutting the result afterwards gives the right width, but each of those steps has "
            "cost a pass of the model. What can the loop test, to know that it is done?",
            error=r"^Every row had ended",
        ),
        Mistake(
            "max-new-not-kept",
            "the most tokens that a row can write is not `max_new`.",
            "It counts new tokens only, the first one included, and it must hold for a model that "
            "never writes EOS.",
            tuple(
                altered(batched, "(max_new)", limit)
                for limit in ("(30)", "(max_new + 1)", "(max_new - 1)", "(max_new - mask.size(1))")
            ),
            error=NEVER_STOPS,
        ),
        Mistake(
            "step-results-dropped",
            "a step does not go on from all that the last one returned.",
            "`step` changes nothing in place. It returns new logits, a new mask and a new cache, "
            "and the next round needs all three.",
            tuple(
                altered(batched, CARRIED, f"{kept} =")
                for kept in ("logits, _, _", "logits, _, cache", "logits, mask, _", "_")
            ),
            error=OUT_OF_STEP,
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(altered(batched, "pad_id)", "0)")),
        catalogue.SPECIAL_IDS_FIXED.by(
            altered(batched, "== eos_id", "== 2"),
            altered(batched, "== eos_id", "== 2", "pad_id)", "0)"),
        ),
        catalogue.PAD_SHARES_REAL_ID.by(
            altered(batched, "pad_id)", "eos_id)"), ask="What follows a row's EOS is `pad_id`."
        ),
        Mistake(
            "step-fed-wrong-shape",
            "`step` is not fed one token for each row.",
            "The cache holds all that came before, so only the newest tokens go in, as `(B,)`.",
            error=r"^`step` was fed",
        ),
    ),
    hints=(
        "Start from `generate_alone`. Its one token becomes B tokens, and its test for EOS needs a "
        "flag for each row, which stays True once it is set.",
        "In each round: choose from the logits; put `pad_id` where a row had already ended; keep "
        "those tokens; update the flags; stop if all are True; otherwise call `step`.",
        "`torch.stack` makes a list of `(B,)` tensors into columns.",
    ),
)
