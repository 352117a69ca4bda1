"""A collate function for sequences of floats, with a limit on their length."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Mistake
from grader.checking.layouts import Layout
from grader.exercises.lesson_02_padding import true_lengths
from grader.exercises.lesson_07_batches.shared import (
    LENGTHS_AFTER_PADDING,
    LENGTHS_AS_LIST,
    TIME_MAJOR,
    followed_by,
)

Signals = list[Tensor]


def signals_and_limit(layout: Layout) -> Inputs:
    signals = [layout.values(length, layout.hidden) + 0.25 for length in layout.lengths]
    signals[0][-1] = 0  # a real step that looks like padding
    longest = max(layout.lengths)
    cuts = layout.readable or layout.directions == 2
    return {"signals": signals, "max_length": max(longest - 1, 1) if cuts else longest + 2}


def silent_and_loud() -> Inputs:
    """One signal is all zeros, and one of large readings is exactly as long as the limit."""
    loud = torch.tensor([[-70000.5, 0.25], [90000.5, -0.25], [3.5, 1.5]])
    return {"signals": [torch.zeros(2, 2), loud], "max_length": 3}


def widened(signals: Signals, width: int = 0) -> tuple[Tensor, Tensor]:
    width = width or max(map(len, signals))
    rows = [F.pad(signal, (0, 0, 0, width - len(signal))) for signal in signals]
    return torch.stack(rows), true_lengths(signals)


def starts(signals: Signals, max_length: int) -> Signals:
    return [signal[:max_length] for signal in signals]


def cut_and_padded(signals: Signals, max_length: int) -> tuple[Tensor, Tensor]:
    return widened(starts(signals, max_length))


def measured_by(*ways: Callable[[Signals, Tensor], Tensor]) -> tuple[Answer, ...]:
    """Answers with the right batch, whose lengths come from the given signals and that batch."""

    def answer(measure: Callable[[Signals, Tensor], Tensor]) -> Answer:
        return lambda rows, limit: (x := cut_and_padded(rows, limit)[0], measure(rows, x))

    return tuple(map(answer, ways))


then = partial(followed_by, start=cut_and_padded)


collate_signals = Exercise(
    "collate_signals",
    case=signals_and_limit,
    extra_cases=(silent_and_loud,),
    extremes=True,
    reference=cut_and_padded,
    gradients=False,
    axes={"result[0]": "B T C", "result[1]": "B"},
    mistakes=(
        Mistake(
            "lengths-before-cutting",
            "a length is longer than what is left of its signal.",
            "It then points past the end of the batch, and a mean divides by too much. Measure "
            "after cutting and before padding.",
            measured_by(lambda signals, _: true_lengths(signals)),
        ),
        Mistake(*LENGTHS_AFTER_PADDING, measured_by(lambda _, x: torch.full((len(x),), x.size(1)))),
        Mistake(
            "pad-shares-real-id",
            "your lengths leave out real readings that are zero.",
            "This happens when lengths are found by looking for zeros. No value marks the padding "
            "of a signal, so measure the signals themselves.",
            measured_by(
                lambda _, x: (x != 0).any(2).sum(1),
                lambda _, x: (x != 0).all(2).sum(1),
                lambda _, x: (x[:, :, 0] != 0).sum(1),
                lambda _, x: (x != 0).sum(1),
            ),
        ),
        Mistake(
            "lengths-count-channels",
            "your lengths count the channels.",
            "A signal is `(length, C)`, and its length is its number of steps. Which axis is that?",
            measured_by(
                lambda _, x: torch.full((len(x),), x.size(2)),
                lambda signals, x: true_lengths(starts(signals, x.size(1))) * x.size(2),
            ),
        ),
        Mistake(
            "signals-not-cut",
            "your batch is not cut to `max_length` steps.",
            "One long signal makes the whole batch wide. Is the cut made on axis 0 of each "
            "signal, and is its result the thing that you pad?",
            (
                lambda signals, _: widened(signals),
                lambda rows, limit: (widened(rows)[0][:limit], true_lengths(starts(rows, limit))),
                lambda signals, limit: widened([signal[:, :limit] for signal in signals]),
                lambda rows, limit: (
                    widened([signal[:, :limit] for signal in rows])[0],
                    true_lengths(starts(rows, limit)),
                ),
                lambda signals, limit: (widened(signals)[0], true_lengths(starts(signals, limit))),
            ),
        ),
        Mistake(
            "padded-to-the-limit",
            "you pad to `max_length` even when no signal is that long.",
            "It is only a limit. The batch should be as wide as its longest signal after cutting.",
            lambda signals, limit: widened(starts(signals, limit), limit),
        ),
        Mistake(
            "kept-the-end",
            "you kept the last steps of a long signal.",
            "That suits some tasks, but this exercise keeps the first.",
            lambda signals, limit: widened([signal[-limit:] for signal in signals]),
        ),
        Mistake(
            "cut-to-the-shortest",
            "you cut every signal down to the shortest.",
            "What is left of a signal then depends on its neighbours. Cut only at `max_length`.",
            lambda signals, limit: cut_and_padded(signals, min(limit, *map(len, signals))),
        ),
        Mistake(
            "readings-made-integers",
            "your readings have lost their fractions.",
            "These are measurements, not ids. Did you copy them into a tensor of integers? "
            "`torch.full` with the value 0 makes one.",
            then(lambda padded, lengths: (padded.long(), lengths)),
        ),
        Mistake(
            "long-signals-dropped",
            "you left the long signals out.",
            "Then the rows no longer match their labels. Keep the start of each.",
            lambda signals, limit: widened([s for s in signals if len(s) <= limit]),
        ),
        Mistake(
            "lengths-not-returned",
            "you returned the padded batch alone.",
            "No value marks the padding of a signal, so the lengths must travel with it.",
            then(lambda padded, _: padded),
        ),
        Mistake(*TIME_MAJOR, then(lambda padded, lengths: (padded.transpose(0, 1), lengths))),
        Mistake(*LENGTHS_AS_LIST, then(lambda padded, lengths: (padded, lengths.tolist()))),
    ),
    hints=(
        "There are three jobs, and their order matters: cut, measure, pad.",
        "A slice that runs past the end stops there, so one slice suits long and short alike.",
        "`pad_sequence` pads along axis 0 of each tensor, and keeps any other axes as they are.",
    ),
)
