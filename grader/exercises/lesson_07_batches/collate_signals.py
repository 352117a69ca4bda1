"""A collate function for sequences of floats, with a limit on their length."""

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.shared.steps import true_lengths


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


def collated(signals: list[Tensor], max_length: int) -> tuple[Tensor, Tensor]:
    kept = [signal[:max_length] for signal in signals]
    width = max(map(len, kept))
    padded = torch.stack([F.pad(row, (0, 0, 0, width - len(row))) for row in kept])
    return padded, true_lengths(kept)


collate_signals = Exercise(
    "collate_signals",
    case=signals_and_limit,
    extra_cases=(silent_and_loud,),
    extremes=True,
    axes={"result[0]": "B T C", "result[1]": "B"},
    gradients=False,
    reference=collated,
    mistakes=(
        Mistake(
            "lengths-before-cutting",
            "a length is longer than what is left of its signal.",
            "It then points past the end of the batch. Do you measure before or after you cut?",
            altered(collated, "(kept)", "(signals)"),
        ),
        catalogue.LENGTHS_AFTER_PADDING.by(altered(collated, "(kept)", "(padded)")),
        catalogue.PAD_SHARES_REAL_ID.by(
            altered(collated, "true_lengths(kept)", "(padded != 0).any(2).sum(1)"),
            altered(collated, "true_lengths(kept)", "(padded != 0).all(2).sum(1)"),
            altered(collated, "true_lengths(kept)", "(padded[:, :, 0] != 0).sum(1)"),
            ask="Do you find the lengths by looking for zeros?",
        ),
        Mistake(
            "padded-to-the-limit",
            "you pad to `max_length` even when no signal is that long.",
            "It is only a limit. The batch should be as wide as its longest signal after cutting.",
            altered(collated, "max(map(len, kept))", "max_length"),
        ),
        Mistake(
            "readings-made-integers",
            "your readings have lost their fractions.",
            "Did you copy them into a tensor of integers? `torch.full` with the value 0 makes one.",
            altered(collated, "padded,", "padded.long(),"),
        ),
        catalogue.PAD_OUTPUT_TIME_MAJOR.by(altered(collated, "padded,", "padded.transpose(0, 1),")),
        catalogue.LENGTHS_AS_LIST.by(altered(collated, "(kept)", "(kept).tolist()")),
    ),
    hints=(
        "There are three jobs, and their order matters: cut, measure, pad.",
        "A slice that runs past the end stops there, so one slice suits long and short alike.",
        "`pad_sequence` pads along axis 0 of each tensor, and keeps any other axes as they are.",
    ),
)
