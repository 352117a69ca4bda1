"""The fewest frames in which CTC can write each target."""

from itertools import groupby

import torch
from torch import Tensor

from grader.checking.exercise import Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.shared.steps import mask_one_by_one, real_steps


def targets_and_lengths(layout: Layout) -> Inputs:
    """Of three ids only, so that repeats are common, in the padding too."""
    targets = torch.randint(3, (layout.batch, layout.width))
    return {"target": targets, "target_lengths": layout.length_tensor()}


def every_kind_of_repeat() -> Inputs:
    rows = (
        ([4, 1, 1, 3, 0, 0], 4),
        ([2, 2, 2, 5, 5, 2], 6),  # three in a row, two runs, and ends that are alike
        ([1, 5, 1, 5, 5, 5], 4),  # the padding repeats the last letter
        ([0, 0, 3, 7, 7, 7], 3),  # 0 is a letter
    )
    targets, lengths = zip(*rows, strict=True)
    return {"target": torch.tensor(targets), "target_lengths": torch.tensor(lengths)}


def shortest_paths(targets: Tensor, target_lengths: Tensor) -> Tensor:
    def shortest_path(target: list[int]) -> str:
        return "".join("-".join("x" for _ in run) for _, run in groupby(target))

    rows = real_steps(targets, target_lengths)
    return torch.tensor([len(shortest_path(row.tolist())) for row in rows])


def batched(targets: Tensor, lengths: Tensor) -> Tensor:
    real = mask_one_by_one(lengths, targets.size(1))
    repeats = (targets[:, 1:] == targets[:, :-1]) & real[:, 1:]
    return lengths + repeats.sum(1)


def with_every_letter_seen_before(targets: Tensor, lengths: Tensor) -> Tensor:
    return 2 * lengths - torch.tensor([len(row.unique()) for row in real_steps(targets, lengths)])


BLANKS, REAL = "repeats.sum(1)", "& real[:, 1:]"

frames_needed = Exercise(
    "frames_needed",
    case=targets_and_lengths,
    extra_cases=(every_kind_of_repeat,),
    extremes=True,
    axes={"target": "B S", "result": "B"},
    no_loop=True,
    reference=shortest_paths,
    mistakes=(
        Mistake(
            "no-room-for-blanks",
            "you allow a frame for each letter, and none for a blank.",
            "What does the path `good` spell, once its repeats have been merged?",
            altered(batched, f"+ {BLANKS}", ""),
        ),
        Mistake(
            "blank-between-all-letters",
            "you allow a blank between letters that differ.",
            "A path may have one there, and need not: `dog` spells *dog*. Which neighbours would "
            "merge without one?",
            (
                *(altered(batched, BLANKS, f"lengths + {more}") for more in (-1, 0, 1)),
                altered(batched, "==", "!="),
            ),
        ),
        Mistake(
            "repeats-in-padding",
            "you count equal neighbours in the padding too.",
            "Padding is mostly one id, again and again. Which pairs lie inside the target?",
            altered(batched, REAL, ""),
        ),
        Mistake(
            "repeat-across-the-end",
            "you count a pair made of the last letter and the first slot of padding.",
            "A pair is real only if both of its slots are. Which of the two can be padding when "
            "the other is not?",
            altered(batched, REAL, "& real[:, :-1]"),
        ),
        Mistake(
            "last-repeat-missed",
            "you miss a repeat at the very end of a target.",
            "A target of 4 letters has 3 pairs of neighbours. How many does your mask keep?",
            altered(batched, "mask_one_by_one(lengths,", "mask_one_by_one(lengths - 1,"),
        ),
        Mistake(
            "repeat-wraps-round",
            "you compare the first slot of a row with the last.",
            "`roll` carries what falls off one end round to the other. Has the first letter a "
            "neighbour before it?",
            altered(
                batched,
                f"(targets[:, 1:] == targets[:, :-1]) {REAL}",
                "(targets == targets.roll(1, 1)) & real",
            ),
        ),
        Mistake(
            "distant-repeats-counted",
            "you count a letter that comes again, however far away.",
            "Only neighbours merge. Does *gag* need a blank?",
            with_every_letter_seen_before,
        ),
        Mistake(
            "repeats-miscounted",
            "you find the right repeats, but do not add one frame for each to the row's length.",
            "Every letter needs a frame, and every pair of equal neighbours needs one more, for "
            "the blank between them. Try *good* and *coffee* by hand. Does each get the count of "
            "its own pairs?",
            (
                altered(batched, "lengths +", ""),
                altered(batched, "lengths +", "lengths -"),
                altered(batched, "lengths +", "lengths + 2 *"),
                altered(batched, "lengths +", "lengths + 1 +"),
                altered(batched, "lengths +", "targets.size(1) +"),
                altered(batched, BLANKS, "repeats.any(1)"),
                altered(batched, BLANKS, "repeats.sum()"),
            ),
        ),
        Mistake(
            "target-padding-by-value",
            "you tell the padding from the letters by its id.",
            "Here the padding may hold any id, and any id may be a letter. Which input says where "
            "each target ends?",
            (
                altered(batched, REAL, "& (targets[:, 1:] != 0)"),
                altered(batched, REAL, f"{REAL} & (targets[:, 1:] != 0)"),
            ),
        ),
        Mistake(
            "filled-padding-repeats",
            "the padding counts as repeats of one filler.",
            "To fill the padding makes its slots equal to each other. Should you mask the ids, or "
            "the result of comparing them?",
            tuple(
                altered(batched, REAL, "", "repeats =", f"targets = {filled}; repeats =")
                for filled in ("targets * real", "targets.where(real, -1)")
            ),
        ),
        catalogue.MASK_INVERTED.by(altered(batched, "& real", "& ~real")),
    ),
    hints=(
        "Every letter needs a frame. When does a letter need a blank before it as well?",
        "Compare the targets without their first column with the targets without their last. That "
        "gives a `(B, S - 1)` grid of pairs.",
        "A pair counts if its second slot is real. Count those in each row.",
    ),
)
