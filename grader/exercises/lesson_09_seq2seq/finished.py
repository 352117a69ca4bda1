"""freeze_finished: the bookkeeping of one decoding step."""

import random

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import LAYOUTS, Layout
from grader.data.vocabulary import EOS
from grader.exercises.lesson_09_seq2seq.ids import fixing, ordinary_ids, special_ids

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


def with_tokens(tokens: Answer) -> Answer:
    """Right flags beside these tokens."""
    return lambda *step: (tokens(*step), freeze_one_by_one(*step)[1])


def with_flags(flags: Answer) -> Answer:
    """Right tokens beside these flags."""
    return lambda *step: (freeze_one_by_one(*step)[0], flags(*step))


def inverted(chosen: Tensor, done: Tensor, eos_id: int, pad_id: int) -> tuple[Tensor, Tensor]:
    tokens = chosen.masked_fill(~done, pad_id)
    return tokens, done | (tokens == eos_id)


def flags_first(chosen: Tensor, done: Tensor, eos_id: int, pad_id: int) -> Tensor:
    return chosen.masked_fill(done | (chosen == eos_id), pad_id)


freeze_finished = Exercise(
    "freeze_finished",
    case=every_kind_of_row,
    extra_cases=(
        lambda: step_of(LAYOUTS[1], [KINDS[1]]),
        lambda: step_of(LAYOUTS[2], [KINDS[0]] * 3),
        lambda: step_of(LAYOUTS[3], [KINDS[2]] * 2),
    ),
    reference=freeze_one_by_one,
    axes={"result[0]": "B", "result[1]": "B"},
    mistakes=(
        Mistake(
            "finished-rows-not-frozen",
            "a row that is done still writes its token.",
            "What should follow a row's EOS? If you used `masked_fill`, did you keep its result?",
            with_tokens(lambda chosen, done, eos, pad: chosen),
        ),
        Mistake(
            "done-does-not-last",
            "a row that was done is running again.",
            "It chose EOS on an earlier step, and has chosen something else now. Your new flags "
            "have to remember the old ones. If you meant them to, look at your brackets: Python "
            "reads `a | b == c` as `(a | b) == c`.",
            (
                with_flags(lambda chosen, done, eos, pad: chosen == eos),
                with_flags(lambda chosen, done, eos, pad: ~done & (chosen == eos)),
                with_flags(lambda chosen, done, eos, pad: done ^ (chosen == eos)),
                with_flags(lambda chosen, done, eos, pad: (done | chosen) == eos),
                lambda chosen, done, eos, pad: (chosen, chosen == eos),
            ),
        ),
        Mistake(
            "done-never-set",
            "a row that chooses EOS is not marked as done.",
            "A row is done if it was done before, or ends now. What do you compare with `eos_id`, "
            "and which operator joins the two conditions?",
            (
                with_flags(lambda chosen, done, eos, pad: done),
                with_flags(lambda chosen, done, eos, pad: done & (chosen == eos)),
                with_flags(lambda chosen, done, eos, pad: torch.zeros_like(done)),
            ),
        ),
        Mistake(
            "eos-overwritten",
            "a row's own EOS is replaced by padding.",
            "That happens when the flags are updated first. Which flags should decide what is "
            "written on this step, the old or the new?",
            (
                with_tokens(flags_first),
                with_tokens(lambda chosen, done, eos, pad: chosen.masked_fill(chosen == eos, pad)),
            ),
        ),
        Mistake(
            "stop-on-first-eos",
            "one row's EOS marks every row as done.",
            "Each row ends on its own step, so each needs its own flag.",
            with_flags(lambda chosen, done, eos, pad: done | (chosen == eos).any()),
        ),
        Mistake(
            "mask-inverted",
            "you padded the rows that are still running.",
            "`masked_fill` changes the places where its mask is True, and `torch.where` takes its "
            "first choice there.",
            (inverted, with_tokens(lambda *step: inverted(*step)[0])),
        ),
        Mistake(
            "pad-id-assumed-zero",
            "your finished rows write 0, whatever `pad_id` is.",
            "Multiplying by a mask does that too. In other vocabularies 0 is a real token.",
            fixing(freeze_one_by_one, pad_id=0),
        ),
        Mistake(
            "special-ids-fixed",
            "you took EOS to be 2, whatever `eos_id` is.",
            "That is this lesson's id, and other vocabularies have their own.",
            (
                fixing(freeze_one_by_one, eos_id=EOS),
                fixing(freeze_one_by_one, eos_id=EOS, pad_id=0),
            ),
        ),
        Mistake(
            "pad-shares-real-id",
            "your finished rows go on writing EOS.",
            "A row has one EOS. What follows it is padding.",
            lambda chosen, done, eos, pad: freeze_one_by_one(chosen, done, eos, eos),
        ),
    ),
    hints=(
        "There are two results, and their order matters. The old flags decide the tokens.",
        "`masked_fill` puts a value wherever a mask is True.",
        "Comparing a tensor with `eos_id` gives a flag for each row. `|` is True where either of "
        "two bool tensors is.",
    ),
)
