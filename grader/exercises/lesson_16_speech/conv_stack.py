"""Several convolutions over a padded batch, none of which reads the padding."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from grader.checking.exercise import (
    Altered,
    Answer,
    Exercise,
    Inputs,
    Layout,
    Mistake,
    Unusable,
    altered,
)
from grader.exercises import catalogue
from grader.exercises.lesson_16_speech import common
from grader.exercises.shared.steps import is_real, real_steps

# For each convolution: kernel_size, stride and padding. A layout's `layers` picks the stack.
STACKS = (
    ((3, 2, 1), (3, 1, 1)),
    ((2, 1, 0), (4, 3, 2), (3, 1, 1)),
    ((5, 2, 1), (3, 2, 1)),
    ((3, 2, 1),),
    ((2, 1, 2), (3, 2, 0), (2, 1, 1)),
)
LAYOUTS = (
    Layout((3, 2, 5), width=5, hidden=2, classes=3),
    Layout((1, 6, 4, 3), width=9, hidden=3, classes=3, layers=2),
    Layout((1, 3, 2), width=3, hidden=3, classes=3, embedding=3),  # B, T and C are equal
    Layout((3,), width=6, hidden=1, classes=3, embedding=1, layers=4),
    Layout((2, 7, 1, 4, 5), width=7, hidden=2, classes=3, layers=5),
    Layout((4, 9, 1, 6), width=9, hidden=2, classes=3, layers=3),
)


def convs_and_batch(layout: Layout) -> Inputs:
    stack = STACKS[layout.layers - 1]
    convs = nn.ModuleList(
        nn.Conv1d(layout.hidden if place else layout.embedding, layout.hidden, *window)
        for place, window in enumerate(stack)
    )
    shortest = 1  # that fills a window of every layer
    for kernel_size, stride, padding in reversed(stack):
        shortest = max((shortest - 1) * stride + kernel_size - 2 * padding, 1)
    frames = layout.values(layout.batch, layout.width + shortest - 1, layout.embedding)
    return {"convs": convs, "frames": frames, "lengths": layout.length_tensor() + shortest - 1}


def at_real_frames(answer: Answer, convs: Any, frames: Tensor, lengths: Tensor) -> Any:
    """The padding of the outputs may hold anything, so it is cleared."""
    ends, width = lengths.clone(), frames.size(1)
    for conv in convs:
        lost, stride = conv.kernel_size[0] - 2 * conv.padding[0], conv.stride[0]
        ends, width = (ends - lost) // stride + 1, (width - lost) // stride + 1
    result = answer(convs, frames, lengths)
    if isinstance(result, Tensor):
        raise Unusable(NO_PAIR)
    if not isinstance(result, tuple | list) or len(result) != 2:
        return result
    outputs, new_lengths = result
    if isinstance(outputs, Tensor) and outputs.shape[:-1] == (len(ends), width):
        outputs = outputs.masked_fill(~is_real(outputs, ends), 0)
    return outputs, new_lengths


def convolve_one_by_one(
    convs: nn.ModuleList, frames: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    def alone(row: Tensor) -> Tensor:
        for conv in convs:
            row = conv(row.T).T.tanh()
        return row

    rows = [alone(row) for row in real_steps(frames, lengths)]
    as_wide_as_the_batch = alone(frames[0])
    outputs = pad_sequence([*rows, as_wide_as_the_batch], batch_first=True)[:-1]
    return outputs, torch.tensor([len(row) for row in rows])


def batched(convs: Any, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    x, n = frames, lengths
    for conv in convs:
        size, stride, edge = conv.kernel_size[0], conv.stride[0], conv.padding[0]
        x = x.masked_fill(~is_real(x, n), 0)
        x = conv(x.mT).mT.tanh()
        n = (n + 2 * edge - size) // stride + 1
    return x, n


NO_PAIR = "Your function returned one tensor, and a pair is needed."
ZEROING = "x = x.masked_fill(~is_real(x, n), 0)"
UPDATE = "n = (n + 2 * edge - size) // stride + 1"
AFTERWARDS = (ZEROING, "pass", UPDATE, f"{UPDATE}; {ZEROING}")


def zeroing_first_or_last(*changes: str) -> tuple[Altered, Altered]:
    """To zero the input and then each layer's output is right too, until the lengths are wrong."""
    each_output = ("x, n = frames,", "x, n = frames * is_real(frames, lengths),", *AFTERWARDS)
    return altered(batched, *changes), altered(batched, *each_output, *changes)


def with_update(*new_lengths: str) -> tuple[Altered, ...]:
    return tuple(altered(batched, UPDATE, f"n = {new}") for new in new_lengths)


conv_stack = Exercise(
    "conv_stack",
    case=convs_and_batch,
    layouts=LAYOUTS,
    axes={"frames": "B T C", "result[0]": "B U H", "result[1]": "B"},
    no_loop=True,
    probe=at_real_frames,
    reference=convolve_one_by_one,
    mistakes=(
        Mistake(
            "no-window-protected",
            "every convolution reads the padding as it finds it.",
            "Either nothing zeroes it until the end, or the result of `masked_fill` was dropped. "
            "What does a window find past the end of a row alone?",
            altered(batched, ZEROING, "pass"),
        ),
        Mistake(
            "zeroed-once-only",
            "the first convolution reads zeros in the padding, but the later ones do not.",
            "A layer writes to every frame: its bias, and whatever its window reached. How often "
            "must the padding be cleared?",
            altered(batched, ZEROING, f"{ZEROING} if conv is convs[0] else x"),
        ),
        Mistake(
            "input-padding-trusted",
            "the first convolution reads the padding of `frames`.",
            "Zeroing each layer's output protects the next layer. The padding that you are given "
            "may hold any numbers too.",
            altered(batched, *AFTERWARDS),
        ),
        common.LENGTHS_NOT_UPDATED.by(
            altered(batched, UPDATE, "pass"), altered(batched, "return x, n", "return x, lengths")
        ),
        Mistake(
            "masked-by-old-lengths",
            "a later layer's mask comes from the lengths that you were first given.",
            "Each convolution moves the end of every row. Which lengths describe this layer's "
            "input?",
            altered(batched, "is_real(x, n)", "is_real(x, lengths)"),
        ),
        Mistake(
            "mask-from-before-the-layer",
            "a mask that was made before a convolution is used after it.",
            "A convolution changes the width and the lengths, so its output needs a new mask. "
            "Which tensor gives yours its width, and when?",
            tuple(
                altered(batched, *changes)
                for form in ("x = x * {}", "x = x.masked_fill(~{}, 0)")
                for changes in (
                    (ZEROING, form.format("is_real(frames, lengths)")),
                    (ZEROING, "old = is_real(x, n)", UPDATE, f"{UPDATE}; {form.format('old')}"),
                )
            ),
        ),
        Mistake(
            "window-filler-not-zero",
            "your windows find a huge or infinite number in the padding.",
            "Such a filler suits a maximum or a softmax, but a window adds it into a real frame. "
            "What does a window find past the end of a row alone?",
            tuple(altered(batched, "n), 0)", f"n), {filler})") for filler in ("-torch.inf", -1e9)),
        ),
        catalogue.WIDTH_IGNORED.by(
            altered(batched, ZEROING, "x = x * is_real(x[:, : n.max()], n)"),
            altered(batched, "is_real(x, n)", "is_real(x[:, : n.max()], n)"),
        ),
        Mistake(
            "masked-by-new-lengths",
            "you mask a layer's input with the lengths of its output.",
            "Those are for the next layer. In which order should a layer's mask be made, and its "
            "lengths be worked out?",
            altered(batched, UPDATE, "pass", ZEROING, f"{UPDATE}; {ZEROING}"),
        ),
        Mistake(
            "lengths-not-chained",
            "each layer's lengths are worked out from those that you were first given.",
            "A layer reads what the one before it wrote. Which lengths go into the second?",
            zeroing_first_or_last("(n + 2", "(lengths + 2"),
        ),
        common.LENGTHS_BY_STRIDE_ALONE.by(
            *with_update(
                "n // stride",
                "(n - 1) // stride + 1",
                "((n - 1) // stride + 1).clamp(max=x.size(1))",
            )
        ),
        common.FIRST_WINDOW_NOT_COUNTED.by(*zeroing_first_or_last("+ 1", "")),
        common.EDGE_ZEROS_MISCOUNTED.by(
            *zeroing_first_or_last("2 * edge", "edge"), *zeroing_first_or_last("+ 2 * edge", "")
        ),
        catalogue.LENGTHS_AFTER_PADDING.by(
            *with_update("torch.full_like(n, x.size(1))"),
            altered(batched, "return x, n", "return x, torch.full_like(n, x.size(1))"),
            ask="The output's shape gives its width. Each row's length has to be worked out.",
        ),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(batched, "(x, n)", "(x, n + 1)")),
        catalogue.LAST_REAL_STEP_MASKED.by(altered(batched, "(x, n)", "(x, n - 1)")),
        catalogue.MASK_INVERTED.by(altered(batched, "~", "")),
        catalogue.VIEW_INSTEAD_OF_PERMUTE.by(
            altered(batched, "conv(x.mT)", "conv(x.reshape(x.mT.shape))"),
            altered(batched, "conv(x.mT).mT", "(y := conv(x.mT)).reshape(y.mT.shape)"),
            altered(
                batched, "conv(x.mT).mT", "(y := conv(x.reshape(x.mT.shape))).reshape(y.mT.shape)"
            ),
        ),
        Mistake(
            "conv-channels-misplaced",
            "a convolution does not find its channels on axis 1.",
            "`nn.Conv1d` takes `(B, C, T)`, and returns that layout too. Which layout has your "
            "tensor at the start of each layer?",
            error=r"expected input\[.*\] to have \d+ channels",
        ),
        Mistake(
            "outputs-left-channels-first",
            "your outputs are `(B, H, U)`, as the convolution made them.",
            "The caller wants the frames on axis 1, as they came in.",
            zeroing_first_or_last("return x,", "return x.mT,"),
        ),
        Mistake(
            "tanh-not-after-each-conv",
            "your layers are not each followed by `tanh`.",
            "The statement puts one after every convolution, the last included.",
            (
                altered(batched, ".tanh()", ""),
                altered(batched, ".tanh()", ".relu()"),
                altered(batched, ".tanh()", "", "return x,", "return x.tanh(),"),
                altered(batched, ".tanh()", "; x = x if conv is convs[-1] else x.tanh()"),
            ),
        ),
        Mistake(
            "first-conv-only",
            "only the first convolution is run.",
            "Is your `return` inside the loop?",
            altered(batched, "in convs:", "in convs[:1]:"),
        ),
        Mistake(
            "conv-setting-is-a-tuple",
            "you did arithmetic with a tuple.",
            "A convolution keeps each of its settings as a tuple, with one number for each axis "
            "that it slides along. Which entry do you need?",
            error=r"unsupported operand type.*'tuple'|can only concatenate tuple",
        ),
        Mistake(
            "new-lengths-not-returned",
            "the new lengths are missing from your result.",
            "The caller cannot tell from the outputs where each row now ends.",
            error=NO_PAIR,
        ),
    ),
    hints=(
        "Loop over the layers, and carry two things from one to the next: the frames and their "
        "lengths.",
        "At the start of each turn, make a mask from the current lengths and the current width.",
        "Zero the padding. Swap the last two axes, convolve, swap them back and apply `tanh`. Only "
        "then work out the new lengths.",
    ),
)
