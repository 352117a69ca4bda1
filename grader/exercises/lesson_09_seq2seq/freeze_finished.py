"""The bookkeeping of one decoding step."""

import random

import torch
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_09_seq2seq.common import EOS_OVERWRITTEN, ordinary_ids, special_ids

# (done already, chooses EOS)
KINDS = ((False, False), (False, True), (True, False), (True, True))


def step_of(layout: Layout, kinds: list[tuple[bool, bool]]) -> Inputs:
    ids = special_ids(layout)
    ordinary = ordinary_ids(layout, len(kinds))
    chosen = [ids["eos_id"] if ends else i for (_, ends), i in zip(kinds, ordinary, strict=True)]
    return {
        "chosen": torch.tensor(chosen),
        "done": torch.tensor([done for done, _ in kinds]),
        "eos_id": ids["eos_id"],
        "pad_id": ids["pad_id"],
    }


def every_kind_of_row(layout: Layout) -> Inputs:
    kinds = [*KINDS, *random.choices(KINDS, k=max(layout.batch - 4, 0))]
    random.shuffle(kinds)
    # The last ordinary id is 0 where 0 is a real token, so that row has to be a running one.
    return step_of(layout, [*kinds, KINDS[0]])


def freeze_one_by_one(
    chosen: Tensor, done: Tensor, eos_id: int, pad_id: int
) -> tuple[Tensor, Tensor]:
    rows = [
        (pad_id, True) if finished else (token, token == eos_id)
        for token, finished in zip(chosen.tolist(), done.tolist(), strict=True)
    ]
    return torch.tensor([token for token, _ in rows]), torch.tensor([flag for _, flag in rows])


def batched(chosen: Tensor, done: Tensor, eos_id: int, pad_id: int) -> tuple[Tensor, Tensor]:
    ends = chosen == eos_id
    return chosen.masked_fill(done, pad_id), done | ends


freeze_finished = Exercise(
    "freeze_finished",
    case=every_kind_of_row,
    extra_cases=(
        lambda: step_of(LAYOUTS[1], [KINDS[1]]),
        lambda: step_of(LAYOUTS[2], [KINDS[0]] * 3),
        lambda: step_of(LAYOUTS[3], [KINDS[2]] * 2),
    ),
    axes={"result[0]": "B", "result[1]": "B"},
    reference=freeze_one_by_one,
    mistakes=(
        catalogue.FINISHED_ROWS_NOT_FROZEN.by(
            altered(batched, ".masked_fill(done, pad_id)", ""),
            altered(batched, ".masked_fill(done, pad_id), done |", ","),
            ask="If you used `masked_fill`, did you keep its result?",
        ),
        Mistake(
            "done-does-not-last",
            "a row that was done is running again.",
            "Your new flags have to remember the old ones. If you meant them to, look at your "
            "brackets: Python reads `a | b == c` as `(a | b) == c`.",
            (
                altered(batched, "done | ends", "ends"),
                altered(batched, "done | ends", "~done & ends"),
                altered(batched, "done | ends", "done | chosen == eos_id"),
            ),
        ),
        EOS_OVERWRITTEN.by(
            altered(batched, "(done,", "(done | ends,"), altered(batched, "(done,", "(ends,")
        ),
        catalogue.STOP_ON_FIRST_EOS.by(altered(batched, "| ends", "| ends.any()")),
        catalogue.MASK_INVERTED.by(
            altered(batched, "(done,", "(~done,"),
            altered(batched, "(done,", "(~done,", "| ends", ""),
        ),
        catalogue.PAD_ID_ASSUMED_ZERO.by(altered(batched, "pad_id)", "0)")),
        catalogue.SPECIAL_IDS_FIXED.by(
            altered(batched, "== eos_id", "== 2"),
            altered(batched, "== eos_id", "== 2", "pad_id)", "0)"),
        ),
        catalogue.PAD_SHARES_REAL_ID.by(altered(batched, "pad_id)", "eos_id)"), ask="EOS is real."),
    ),
    hints=(
        "There are two results, and their order matters. The old flags decide the tokens.",
        "`masked_fill` puts a value wherever a mask is True.",
        "Comparing a tensor with `eos_id` gives a flag for each row. `|` is True where either of "
        "two bool tensors is.",
    ),
)
