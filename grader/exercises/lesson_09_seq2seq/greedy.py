"""greedy_decode: a whole batch at once, though its rows end on different steps."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import LAYOUTS, Layout
from grader.data.vocabulary import EOS, PAD, SOS
from grader.exercises.lesson_09_seq2seq.finished import flags_first, freeze_one_by_one
from grader.exercises.lesson_09_seq2seq.ids import fixing, ordinary_ids, special_ids, target_classes
from grader.exercises.lesson_09_seq2seq.scripted import NEVER_STOPS, ScriptedModel
from grader.exercises.lesson_09_seq2seq.targets import padded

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


def greedy_one_by_one(
    model: Any,
    source: Tensor,
    source_lengths: Tensor,
    max_steps: int,
    sos_id: int,
    eos_id: int,
    pad_id: int,
) -> Tensor:
    rows = []
    for letters, length in zip(source, source_lengths, strict=True):
        state = model.start(letters[None, :length], length[None])
        row = [sos_id]
        while row[-1] != eos_id and len(row) <= max_steps:
            logits, state = model.step(torch.tensor(row[-1:], device=source.device), state)
            row.append(int(logits.argmax()))
        rows.append(row[1:])
    return padded(rows, pad_id)


def all_done(done: Tensor, chose_eos: Tensor, wrote_eos: Tensor) -> Tensor:
    return done.all()


def loop(
    model: Any,
    source: Tensor,
    source_lengths: Tensor,
    max_steps: int,
    sos_id: int,
    eos_id: int,
    pad_id: int,
    *,
    freeze: Answer = freeze_one_by_one,
    stop: Answer = all_done,
    new_state: bool = True,
    feed_back: bool = True,
    keep_last: bool = True,
) -> Tensor:
    """Each option is one thing to get wrong."""
    state = model.start(source, source_lengths)
    columns = [torch.full((len(source),), sos_id)]
    done = torch.zeros(len(source), dtype=torch.bool)
    for _ in range(max_steps):
        logits, after = model.step(columns[-1 if feed_back else 0], state)
        state = after if new_state else state
        chosen = logits.argmax(1)
        tokens, done = freeze(chosen, done, eos_id, pad_id)
        stopping = stop(done, chosen == eos_id, tokens == eos_id)
        if keep_last or not stopping:
            columns.append(tokens)
        if stopping:
            break
    return torch.stack(columns, dim=1)[:, 1:]


def with_extra_steps(extra: int) -> Answer:
    return lambda model, ids, lengths, steps, *rest: loop(model, ids, lengths, steps + extra, *rest)


def leaving_early(**options: Any) -> tuple[Answer, Answer]:
    """Loops that drop the last step. If it was the only one, stacking an empty list raises."""
    decode = partial(loop, keep_last=False, **options)
    return decode, lambda *given: torch.stack(decode(*given).unbind(1), dim=1)


def with_sos(decode: Answer) -> Answer:
    def wrong(model: Any, source: Tensor, lengths: Tensor, steps: int, *ids: int) -> Tensor:
        rows = decode(model, source, lengths, steps, *ids)
        return torch.cat([torch.full((len(rows), 1), ids[0]), rows], dim=1)

    return wrong


def never(*flags: Tensor) -> bool:
    return False


def keeps_writing(chosen: Tensor, done: Tensor, eos_id: int, pad_id: int) -> tuple[Tensor, Tensor]:
    return chosen, done | (chosen == eos_id)


def no_flags(chosen: Tensor, done: Tensor, eos_id: int, pad_id: int) -> tuple[Tensor, Tensor]:
    return chosen, chosen == eos_id


def forgets(chosen: Tensor, done: Tensor, eos_id: int, pad_id: int) -> tuple[Tensor, Tensor]:
    return no_flags(chosen.masked_fill(done, pad_id), done, eos_id, pad_id)


def forgets_later(chosen: Tensor, done: Tensor, eos_id: int, pad_id: int) -> tuple[Tensor, Tensor]:
    return chosen.masked_fill(done, pad_id), chosen == eos_id


def hides_eos(chosen: Tensor, done: Tensor, eos_id: int, pad_id: int) -> tuple[Tensor, Tensor]:
    return flags_first(chosen, done, eos_id, pad_id), done | (chosen == eos_id)


def repeats_eos(chosen: Tensor, done: Tensor, eos_id: int, pad_id: int) -> tuple[Tensor, Tensor]:
    return freeze_one_by_one(chosen, done, eos_id, eos_id)


greedy_decode = Exercise(
    "greedy_decode",
    case=scripted_batch,
    layouts=(*LAYOUTS[:3], *LAYOUTS[4:6]),
    extra_cases=(
        # The limit falls on the slowest row's EOS, before it, and before any row's.
        partial(scripted_batch, LAYOUTS[3], 0),
        partial(scripted_batch, LAYOUTS[7], -2),
        partial(scripted_batch, LAYOUTS[6], -1),
    ),
    reference=greedy_one_by_one,
    axes={"source": "B S", "result": "B T"},
    no_loop=True,
    gradients=False,
    extremes=True,
    mistakes=(
        Mistake(
            "stop-on-first-eos",
            "you stop the whole batch when one row has ended, though others have not.",
            "The slower rows are cut short, so a word's answer depends on its neighbours. When is "
            "there nothing left to write?",
            (
                partial(loop, stop=lambda done, *_: done.any()),
                *leaving_early(stop=lambda done, *_: done.any()),
                partial(loop, stop=lambda done, *_: done[0]),
                partial(loop, stop=lambda done, *_: done[0], freeze=no_flags),
            ),
        ),
        Mistake(
            "finished-rows-not-frozen",
            "your loop goes on as if a row that has ended were still running.",
            "The row then goes on writing, or the loop waits for all rows to choose EOS on the "
            "same step. Each row needs a flag that stays True after its EOS. Do those flags "
            "decide both what is written and when to stop?",
            (
                *(partial(loop, freeze=f) for f in (keeps_writing, no_flags)),
                *(partial(loop, freeze=f) for f in (forgets, forgets_later)),
                partial(loop, freeze=no_flags, stop=never),
                partial(loop, stop=lambda done, chose_eos, wrote_eos: chose_eos.all()),
                partial(loop, stop=lambda done, chose_eos, wrote_eos: wrote_eos.all()),
            ),
        ),
        Mistake(
            "eos-overwritten",
            "each row's own EOS is replaced by padding.",
            "That happens when the flags are updated before the tokens are frozen. Without its "
            "EOS, a row that ended looks like one that was cut off.",
            (partial(loop, freeze=hides_eos), *leaving_early(freeze=hides_eos)),
        ),
        Mistake(
            "last-step-dropped",
            "the last step is missing, and with it the slowest row's EOS.",
            "Do you leave the loop before you have kept that step's tokens?",
            leaving_early(),
        ),
        Mistake(
            "sos-in-result",
            "your result begins with SOS.",
            "SOS is fed to the model. The result holds only what the model wrote.",
            (with_sos(loop), with_sos(with_extra_steps(-1))),
        ),
        Mistake(
            "steps-joined-end-to-end",
            "your steps are joined into one long row.",
            "The tokens are right. This happens with `torch.cat`, which joins along an axis that "
            "is already there, and each step's tokens have only the batch's. Which function makes "
            "a new axis?",
            lambda *given: loop(*given).T.flatten(),
        ),
        Mistake(
            "never-stops-early",
            "your result is always `max_steps` wide.",
            "The tokens are right. Once every row is done, further steps add only padding, so "
            "stop there, and return only the steps taken.",
            partial(loop, stop=never),
        ),
        Mistake(
            "step-limit-not-kept",
            "your loop's limit on its steps is not `max_steps`.",
            "A model may never write EOS, so the limit has to hold by itself. How many steps can "
            "your loop take at most?",
            (
                *(fixing(loop, max_steps=n) for n in (30, 1000)),
                with_extra_steps(1),
                with_extra_steps(-1),
            ),
            error=NEVER_STOPS,
        ),
        Mistake(
            "state-not-carried",
            "every step starts from the first state.",
            "The model then forgets all that it has written. What does `step` return beside the "
            "logits?",
            partial(loop, new_state=False),
        ),
        Mistake(
            "token-not-fed-back",
            "after the first step, the model is not fed the tokens that it chose.",
            "Each step's input is the token that the step before it chose. Are you still feeding "
            "SOS?",
            partial(loop, feed_back=False),
        ),
        Mistake(
            "pad-id-assumed-zero",
            "your finished rows write 0, whatever `pad_id` is.",
            "In other vocabularies 0 is a real token. Where does your code use `pad_id`?",
            fixing(loop, pad_id=PAD),
        ),
        Mistake(
            "special-ids-fixed",
            "your result is right only when SOS and EOS have this lesson's ids.",
            "Other vocabularies have their own. Is there an `SOS`, an `EOS`, a 1 or a 2 in your "
            "code?",
            (
                fixing(loop, sos_id=SOS),
                fixing(loop, eos_id=EOS),
                fixing(loop, sos_id=SOS, eos_id=EOS),
                fixing(loop, sos_id=SOS, eos_id=EOS, pad_id=PAD),
            ),
        ),
        Mistake(
            "pad-shares-real-id",
            "your finished rows go on writing EOS.",
            "A row has one EOS. What follows it is padding.",
            partial(loop, freeze=repeats_eos),
        ),
        Mistake(
            "step-fed-wrongly",
            "you did not feed `step` one integer id for each row.",
            "It takes `(B,)`. Along which axis of the `(B, V)` logits did you choose, and did you "
            "add an axis or change the dtype?",
            error=r"^`model.step` was fed",
        ),
        Mistake(
            "reaches-into-the-model",
            "you asked the model for something other than `start` and `step`.",
            "Later lessons give this function models with other parts inside. If you meant one of "
            "those two, check its spelling.",
            error=r"'ScriptedModel' object has no attribute|\[ScriptedModel\] is missing",
        ),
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
