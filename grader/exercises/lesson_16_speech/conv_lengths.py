"""How many frames a convolution leaves in each row."""

import random
from functools import partial

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_16_speech import common


def lengths_and_window(
    lengths: tuple[int, ...], kernel_size: int, stride: int, padding: int
) -> Inputs:
    window = {"kernel_size": kernel_size, "stride": stride, "padding": padding}
    return {"lengths": torch.tensor(lengths), **window}


def any_window(layout: Layout) -> Inputs:
    lengths = tuple(length + 5 for length in layout.lengths)
    return lengths_and_window(
        lengths, random.randint(1, 6), random.randint(1, 4), random.randint(0, 3)
    )


def count_one_by_one(lengths: Tensor, kernel_size: int, stride: int, padding: int) -> Tensor:
    def windows(length: int) -> int:
        starts = range(-padding, length + padding, stride)
        return sum(start + kernel_size <= length + padding for start in starts)

    return torch.tensor([windows(length) for length in lengths.tolist()])


def batched(lengths: Tensor, kernel_size: int, stride: int, padding: int) -> Tensor:
    room = lengths + 2 * padding - kernel_size
    return room // stride + 1


COUNT = "room // stride + 1"

conv_lengths = Exercise(
    "conv_lengths",
    case=any_window,
    layouts=(),
    extra_cases=tuple(
        partial(lengths_and_window, *settings)
        for settings in (
            ((5, 4, 7), 3, 2, 0),
            ((5, 4, 7), 3, 1, 1),
            ((4, 1, 6, 2, 5, 3), 3, 2, 1),
            ((7, 4, 9, 5, 8, 6), 4, 3, 0),
            ((3, 1, 8, 2, 6, 5, 4), 5, 4, 2),
            ((2,), 2, 1, 0),
            ((4, 1, 2, 3), 1, 3, 0),  # it skips frames
            ((2, 1, 3), 2, 1, 3),  # it makes rows longer
            ((400, 48_000, 16_003), 10, 5, 0),
        )
    ),
    axes={"lengths": "B", "result": "B"},
    reference=count_one_by_one,
    mistakes=(
        common.LENGTHS_NOT_UPDATED.by(altered(batched, COUNT, "lengths")),
        common.LENGTHS_BY_STRIDE_ALONE.by(
            altered(batched, COUNT, "lengths // stride"),
            altered(batched, COUNT, "lengths // stride + 1"),
            altered(batched, COUNT, "(lengths - 1) // stride + 1"),
        ),
        common.FIRST_WINDOW_NOT_COUNTED.by(altered(batched, "+ 1", "")),
        common.EDGE_ZEROS_MISCOUNTED.by(
            altered(batched, "2 * padding", "padding"),
            altered(batched, "+ 2 * padding", ""),
            altered(batched, "+ 2 * padding", "- 2 * padding"),
            altered(batched, "+ 2 * padding", "", "+ 1", "+ 1 + 2 * padding"),
        ),
        Mistake(
            "partial-window-counted",
            "you count a last window that does not fit.",
            "A convolution drops the frames that are left over. Which way should the division "
            "round?",
            (
                altered(batched, "room //", "(room + stride - 1) //"),
                altered(batched, COUNT, "(room / stride).round().long() + 1"),
                altered(batched, COUNT, "(room / stride + 1).round().long()"),
                altered(batched, "room //", "(room + 1) //"),
            ),
        ),
        Mistake(
            "first-window-divided",
            "you sometimes count one window too few, when the stride is more than 1.",
            "The first window is there before any move, whatever the stride. Should it be counted "
            "before the division, or after?",
            altered(batched, COUNT, "(room + 1) // stride"),
        ),
        Mistake(
            "stride-ignored",
            "your lengths are right only for a stride of 1.",
            "A window that moves two frames at a time stops in about half as many places. What "
            "has to be divided by the stride?",
            (
                altered(batched, "// stride", ""),
                altered(batched, "// stride", "", "- kernel_size", "- kernel_size // stride"),
                altered(batched, "// stride", "* stride"),
            ),
        ),
        Mistake(
            "not-divided-by-stride",
            "you divide by something other than the stride.",
            "Windows may overlap, or leave gaps. Which setting says how far apart their starts "
            "are?",
            (
                altered(batched, "// stride + 1", "// (stride + 1)"),
                altered(batched, "// stride", "// kernel_size"),
            ),
        ),
        Mistake(
            "window-size-ignored",
            "you do not take the window's size off the room in which it moves.",
            "A window cannot start so late that it hangs over the end. Where does the last one "
            "start?",
            (
                altered(batched, "- kernel_size", ""),
                altered(batched, "- kernel_size", "", "+ 1", ""),
                altered(batched, "- kernel_size", "- 1"),
                altered(batched, "- kernel_size", "+ kernel_size"),
            ),
        ),
        Mistake(
            "window-count-not-whole",
            "some of your lengths are not whole numbers.",
            "`/` gives fractions, and there is no such thing as half a window. Which division "
            "rounds down?",
            altered(batched, "//", "/"),
        ),
        Mistake(
            "one-length-for-all-rows",
            "you worked from the longest row alone.",
            "That gives the width of the output. Each row has its own length within it.",
            (
                altered(batched, "= lengths +", "= lengths.max() +"),
                altered(batched, "= lengths +", "= lengths.max().expand_as(lengths) +"),
            ),
        ),
        catalogue.LENGTHS_AS_LIST.by(altered(batched, COUNT, f"({COUNT}).tolist()")),
    ),
    hints=(
        "Take one row. How long is it with its edge zeros, and how much of that does the first "
        "window cover?",
        "What is left is room to move in. Count the whole strides that fit in it, and remember the "
        "window that you began with.",
    ),
)
