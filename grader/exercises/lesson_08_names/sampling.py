"""Temperature, and the loop that samples a batch of names."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake, Unusable
from grader.checking.layouts import Layout

# with_temperature


def logits_and_temperature(layout: Layout) -> Inputs:
    classes = layout.width if layout.is_long else layout.classes  # no steps, so many classes
    return {
        "logits": replace(layout, readable=False).values(layout.batch, classes),
        "temperature": (2.0, 0.5, 0.8, 1.0)[(layout.batch + 2) % 4],
    }


def very_cold() -> Inputs:
    return {"logits": torch.tensor([[3.0, 1.0, 0.0], [-2.0, 2.0, 4.0]]), "temperature": 0.01}


def cold_and_close() -> Inputs:
    """However cold it is, a tie is shared, and a narrow lead does not take everything."""
    return {"logits": torch.tensor([[2.0, 2.0, -7.0], [0.0, 0.01, -9.0]]), "temperature": 0.01}


def far_from_zero() -> Inputs:
    logits = torch.tensor([[300.0, 298.0, -300.0], [-300.0, -301.0, -304.0]])
    return {"logits": logits, "temperature": 2.0}


def row_probabilities(logits: Tensor, temperature: float) -> Tensor:
    weights = [((row - row.max()) / temperature).exp() for row in logits]
    return torch.stack([row / row.sum() for row in weights])


def _summing_to_one(weights: Tensor) -> Tensor:
    return weights / weights.sum(1, keepdim=True)


with_temperature = Exercise(
    "with_temperature",
    case=logits_and_temperature,
    extra_cases=(very_cold, cold_and_close, far_from_zero),
    extremes=True,
    reference=row_probabilities,
    gradients=False,
    axes={"logits": "B V", "result": "B V"},
    mistakes=(
        Mistake(
            "temperature-multiplies",
            "you multiplied by the temperature.",
            "Then hot is cautious and cold is daring. Which way should a temperature of 2 move the "
            "gaps between logits?",
            lambda x, t: (x * t).softmax(1),
        ),
        Mistake(
            "temperature-after-softmax",
            "you divided the probabilities, not the logits.",
            "That scales every class alike. The temperature must act before the softmax.",
            (lambda x, t: x.softmax(1) / t, lambda x, t: (x.softmax(1) / t).softmax(1)),
        ),
        Mistake(
            "temperature-has-no-effect",
            "the temperature makes no difference to your result.",
            "This happens when it is not used, or when it scales the probabilities and is then "
            "divided out again. What should it divide?",
            lambda x, t: x.softmax(1),
        ),
        Mistake(
            "softmax-over-batch",
            "your probabilities add up to 1 across the batch.",
            "One name's choice then depends on the others. Which axis holds the classes?",
            (
                lambda x, t: (x / t).softmax(0),
                lambda x, t: (x / t).exp() / (x / t).exp().sum(),
            ),
        ),
        Mistake(
            "not-probabilities",
            "the temperature is right, but these are not probabilities.",
            "Each row must be positive and add up to 1. Which function sees to both?",
            (lambda x, t: x / t, lambda x, t: (x / t).log_softmax(1), lambda x, t: (x / t).exp()),
        ),
        Mistake(
            "exp-overflows",
            "your result holds NaN when the scaled logits are very large.",
            "This happens in a softmax written by hand: `exp(300)` is too large for a float, and "
            "inf / inf is NaN. PyTorch's softmax first subtracts each row's maximum, which "
            "changes nothing else.",
            lambda x, t: _summing_to_one((x / t).exp()),
        ),
    ),
    hints=(
        "There are two steps, one for each picture above.",
        "Scale the logits first. Then take the softmax along the axis that runs over classes.",
    ),
)


# sample_names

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


def draws(step: Answer, start: Tensor, count: int) -> Tensor:
    ids, state, columns = start, None, []
    for _ in range(count):
        ids, state = step(ids, state)
        columns.append(ids)
    return torch.stack(columns, dim=1)


def cut_each_row(step: Answer, start: Tensor, max_length: int, eos_id: int, pad_id: int) -> Tensor:
    rows = draws(step, start, max_length).tolist()
    kept = [row[: row.index(eos_id) + 1] if eos_id in row else row for row in rows]
    return torch.tensor([row + [pad_id] * (max_length - len(row)) for row in kept])


def _until(stops: Tensor, rows: Tensor) -> Tensor:
    """The columns up to and including the first at which `stops` is True."""
    return rows[:, : int(stops.long().argmax()) + 1] if stops.any() else rows


def _all_ended(rows: Tensor, eos_id: int) -> Tensor:
    return (rows == eos_id).cumsum(1).bool().all(0)


def from_draws(finish: Answer) -> Answer:
    """An answer that returns `finish(draws, eos_id, pad_id)`, with nothing yet cut or padded."""
    return lambda step, start, limit, eos, pad: finish(draws(step, start, limit), eos, pad)


def from_rows(finish: Answer, *, early: bool = False, extra_steps: int = 0) -> Answer:
    """An answer that returns `finish(rows, eos_id, pad_id)` of the right rows."""

    def answer(step: Answer, start: Tensor, limit: int, eos: int, pad: int) -> Tensor:
        rows = cut_each_row(step, start, limit + extra_steps, eos, pad)
        return finish(_until(_all_ended(rows, eos), rows) if early else rows, eos, pad)

    return answer


def either_stop(finish: Answer, extra_steps: int = 0) -> tuple[Answer, ...]:
    return tuple(from_rows(finish, early=early, extra_steps=extra_steps) for early in (False, True))


def _padded_for_one_step(rows: Tensor, eos_id: int, pad_id: int) -> Tensor:
    return rows.masked_fill(F.pad(rows == eos_id, (1, -1)), pad_id)


sample_names = Exercise(
    "sample_names",
    case=scripted_rows,
    extra_cases=(empty_name_and_second_eos,),
    extremes=True,
    reference=cut_each_row,
    probe=sampled,
    gradients=False,
    axes={"script": "B T", "result": "B T"},
    mistakes=(
        Mistake(
            "stop-on-first-eos",
            "you stop the whole batch as soon as one row ends.",
            "The longer names are cut short. Should the loop end when any row has ended, or all?",
            (
                from_draws(lambda rows, eos, pad: _until((rows == eos).any(0), rows)),
                from_draws(lambda rows, eos, pad: _until(rows[0] == eos, rows)),
            ),
        ),
        Mistake(
            "finished-rows-not-frozen",
            "a row gains more ids after its EOS.",
            "The model goes on drawing, so you must remember that the row has ended, for good, and "
            "store PAD in place of what it draws. Can your flag go back to False?",
            (
                from_draws(lambda rows, eos, pad: rows),
                from_draws(lambda rows, eos, pad: _until((rows == eos).all(0), rows)),
                from_draws(lambda rows, eos, pad: _until(_all_ended(rows, eos), rows)),
                from_draws(_padded_for_one_step),
                from_draws(lambda r, e, p: _until((r == e).all(0), _padded_for_one_step(r, e, p))),
            ),
        ),
        Mistake(
            "eos-dropped",
            "each row's EOS is replaced by PAD.",
            "Without it, a finished name looks like one that was cut off. Do you set the flag "
            "before or after you store this step's ids?",
            from_rows(lambda rows, eos, pad: rows.masked_fill(rows == eos, pad)),
        ),
        Mistake(
            "last-step-dropped",
            "the EOS of the last row to end is missing.",
            "This happens when the loop stops before it has stored that step. Which should come "
            "first?",
            from_rows(lambda rows, eos, pad: rows.masked_fill(_all_ended(rows, eos), pad)),
        ),
        Mistake(
            "start-counted-as-end",
            "your result holds no id other than PAD.",
            "This happens when every row counts as ended from the outset. `start` is all EOS, but "
            "no row drew it. What should the flags be at first, and which rows do they replace "
            "with PAD?",
            from_draws(lambda rows, eos, pad: torch.full_like(rows, pad)),
        ),
        Mistake(
            "start-in-result",
            "every row begins with an EOS that it did not draw.",
            "Is `start` in your result? It is fed in, not drawn. Collect only what `step` returns.",
            (
                *either_stop(lambda rows, eos, pad: F.pad(rows, (1, 0), value=eos)),
                from_rows(lambda rows, eos, pad: F.pad(rows, (1, -1), value=eos)),
            ),
        ),
        Mistake(
            "pad-id-not-used",
            "you fill the ended rows with 0 or with EOS.",
            "Here 0 is a letter, and a name has one EOS. Where does your code use `pad_id`?",
            (
                *either_stop(lambda rows, eos, pad: rows.masked_fill(rows == pad, 0)),
                *either_stop(lambda rows, eos, pad: rows.masked_fill(rows == pad, eos)),
            ),
        ),
        Mistake(
            "steps-joined-on-wrong-axis",
            "your result is not `(B, T)`.",
            "Each step gives a column, `(B,)`. `stack` makes a new axis, axis 0 unless you say "
            "otherwise, and `cat` makes none. Where should time go?",
            (
                *either_stop(lambda rows, eos, pad: rows.T),
                *either_stop(lambda rows, eos, pad: rows.T.flatten()),
            ),
        ),
        Mistake(
            "max-length-off-by-one",
            "a row that never ends gets one id too many or too few.",
            "It should have exactly `max_length` ids. How many steps does your loop take, and "
            "keep?",
            (
                *either_stop(lambda rows, eos, pad: rows, extra_steps=1),
                *either_stop(lambda rows, eos, pad: rows, extra_steps=-1),
                lambda *inputs: cut_each_row(*inputs)[:, :-1],
            ),
        ),
        Mistake(
            "max-length-ignored",
            "your loop does not stop at `max_length`.",
            "A row may never draw EOS. What else must end the loop?",
            error=r"^`step` was still being called",
        ),
        Mistake(
            "ids-not-fed-back",
            "`step` was not given the latest ids.",
            "The next letter must follow from the last. Do you pass `start` the first time, and "
            "after that what `step` has just drawn?",
            error=r"^Call \d+ of `step` was not given the latest ids",
        ),
        Mistake(
            "state-not-carried",
            "`step` was not given the latest state.",
            "The state is all that the model remembers of the name so far. It starts as `None`: "
            "where do you keep each new one?",
            error=r"^Call \d+ of `step` was not given the latest state",
        ),
        Mistake(
            "step-not-given-all-rows",
            "`step` was not given a long tensor with one id for each row.",
            "The state holds all B rows and all their history, so pass only the newest ids, for "
            "every row, ended or not.",
            error=r"^`step` takes a long tensor",
        ),
    ),
    hints=(
        "Keep a bool tensor `(B,)` that says which rows have ended. At first none has.",
        "At each step: draw, store the ids with PAD for the rows that had already ended, and only "
        "then update the flags.",
        "`|` keeps a flag set once it is set. Stack the stored columns along axis 1.",
    ),
)
