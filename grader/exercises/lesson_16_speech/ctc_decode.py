"""Greedy CTC decoding of a batch."""

from itertools import groupby
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import Answer, Exercise, Inputs, Layout, Mistake, Unusable, altered
from grader.exercises import catalogue
from grader.exercises.shared.steps import real_steps

HOLDS_TENSORS = "The list for a row holds tensors."


def logits_for(paths: Tensor, classes: int) -> Tensor:
    """Each path wins narrowly, at a level that differs from frame to frame."""
    levels = torch.randint(-5, 3, (*paths.shape, 1))
    return F.one_hot(paths, classes) + levels + torch.randint(9, (*paths.shape, classes)) / 10


def any_paths(layout: Layout) -> Inputs:
    """Of the blank and two letters, so that repeats are common."""
    paths = (layout.pad_id + torch.randint(3, (layout.batch, layout.width))) % layout.classes
    logits = logits_for(paths, layout.classes)
    return {"logits": logits, "lengths": layout.length_tensor(), "blank": layout.pad_id}


def every_kind_of_path() -> Inputs:
    rows = (
        ([3, 1, 1, 2, 1, 3], 6),  # a double letter, and ends that are alike
        ([3, 0, 0, 0, 0, 1], 3),  # it starts as the last row ended, and runs on into the padding
        ([2, 2, 1, 3, 0, 3], 2),  # nothing but blanks
        ([2, 1, 2, 2, 0, 3], 5),
    )
    paths, lengths = map(torch.tensor, zip(*rows, strict=True))
    return {"logits": logits_for(paths, 4), "lengths": lengths, "blank": 2}


def with_plain_ids(answer: Answer, **inputs: Any) -> Any:
    """A tensor with no axes would compare as its number, but it is no use as an id."""
    result = answer(*inputs.values())
    for row in result if isinstance(result, list | tuple) else ():
        if isinstance(row, list | tuple) and any(isinstance(entry, Tensor) for entry in row):
            raise Unusable(HOLDS_TENSORS)
    return result


def decode_one_by_one(logits: Tensor, lengths: Tensor, blank: int) -> list[list[int]]:
    paths = (row.argmax(1).tolist() for row in real_steps(logits, lengths))
    return [[symbol for symbol, _ in groupby(path) if symbol != blank] for path in paths]


def stepwise(logits: Tensor, lengths: Tensor, blank: int) -> list[list[int]]:
    rows = []
    for path, length in zip(logits.argmax(2).tolist(), lengths.tolist(), strict=True):
        kept, previous = [], None
        for symbol in path[:length]:
            if symbol != previous and symbol != blank:
                kept.append(symbol)
            previous = symbol
        rows.append(kept)
    return rows


START, NEW = "kept, previous = [], None", "symbol != previous and"

ctc_decode = Exercise(
    "ctc_decode",
    case=any_paths,
    extra_cases=(every_kind_of_path,),
    extremes=True,
    axes={"logits": "B T V"},
    gradients=False,
    probe=with_plain_ids,
    reference=decode_one_by_one,
    mistakes=(
        Mistake(
            "padded-frames-decoded",
            "you decode the padded frames too.",
            "A model chooses a class at every frame, and nothing has taught it to choose the "
            "blank in the padding. Where does each path end?",
            altered(stepwise, "path[:length]", "path"),
        ),
        Mistake(
            "cut-after-collapsing",
            "you cut each row to its length after shortening it, so the padding gets in.",
            "A length counts frames, not letters. At which stage do you still have frames?",
            (
                altered(stepwise, "path[:length]", "path", "(kept)", "(kept[:length])"),
                altered(stepwise, "path[:length]", "[s for s, _ in groupby(path)][:length]"),
            ),
        ),
        Mistake(
            "blanks-dropped-before-merging",
            "a double letter comes out single, even with a blank between its halves.",
            "That blank is all that keeps them apart. When you compare a frame with the one "
            "before it, have the blanks already been dropped, or skipped?",
            altered(stepwise, "previous = symbol", "previous = kept[-1] if kept else None"),
        ),
        Mistake(
            "repeats-not-merged",
            "a letter that lasts several frames is written several times.",
            "Dropping the blanks is one step of two. What does the path `oox` spell?",
            (
                altered(stepwise, NEW, ""),
                altered(stepwise, f"{NEW} symbol != blank", "True"),
            ),
        ),
        Mistake(
            "blanks-not-dropped",
            "the blank is still in your result.",
            "It stands for no letter, so it goes once the repeats have been merged.",
            altered(stepwise, "and symbol != blank", ""),
        ),
        Mistake(
            "distant-repeats-merged",
            "each letter comes out once at most.",
            "`unique` and `set` merge equal values wherever they are, and may sort them. CTC "
            "merges neighbours only.",
            (
                altered(stepwise, NEW, "symbol not in kept and"),
                altered(stepwise, "(kept)", "(sorted(set(kept)))"),
            ),
        ),
        Mistake(
            "decoded-with-fixed-blank",
            "you drop a fixed class, whatever `blank` is.",
            "It is 0 in this lesson's model, but many models put it last, and then 0 is a letter.",
            (
                altered(stepwise, "!= blank", "!= 0"),
                altered(stepwise, "!= blank", "!= logits.size(2) - 1"),
                altered(stepwise, "!= blank", "not in (0, blank)"),
            ),
        ),
        Mistake(
            "first-frame-lost",
            "a letter in a row's first frame can go missing.",
            "That frame has nothing before it, so it is never a repeat. What do you compare it "
            "with?",
            (
                *(
                    altered(stepwise, "[], None", f"[], {before}")
                    for before in ("path[0]", "path[-1]", "path[length - 1]", "0")
                ),
                altered(stepwise, START, "kept = []", "rows = []", "rows, previous = [], None"),
            ),
        ),
        Mistake(
            "last-letter-lost-to-padding",
            "a row's last letter is lost when the padding goes on with the same class.",
            "This happens when each frame is compared with the next one, which may be padding. "
            "Which neighbour of a real frame is always real?",
            altered(
                stepwise,
                "path[:length]",
                "[s if s != t else blank for s, t in zip(path[:length], [*path[1:], None])]",
            ),
        ),
        Mistake(
            "blank-taken-for-the-end",
            "you stop at the first blank.",
            "A blank means no new letter at this frame. More letters may follow it.",
            altered(stepwise, "path[:length]", "path[:length][: [*path, blank].index(blank)]"),
        ),
        Mistake(
            "path-from-wrong-axis",
            "you do not take the likeliest class of each frame.",
            "`dim` names the axis whose entries compete, and that is the one with the V classes.",
            (
                altered(stepwise, "argmax(2)", "argmin(2)"),
                altered(stepwise, "argmax(2)", "argmax(1)"),
                altered(
                    stepwise,
                    *("logits.argmax(2).tolist()", "real_steps(logits, lengths)"),
                    *("path[:length]", "path.argmax(0).tolist()"),
                ),
            ),
        ),
        Mistake(
            "first-row-only-decoded",
            "your result holds the first row and no other.",
            "Is your `return` inside the loop?",
            altered(stepwise, "return rows", "return rows[:1]"),
        ),
        Mistake(
            "decoded-rows-not-lists",
            "the letters are right, but they are not in a Python list for each row.",
            "The rows differ in length, so the statement asks for a list of lists. `.tolist()` "
            "makes a list from a tensor.",
            (
                altered(stepwise, "append(kept)", "append(torch.tensor(kept, dtype=torch.long))"),
                altered(stepwise, "append(kept)", "extend(kept)"),
            ),
        ),
        Mistake(
            "decoded-ids-are-tensors",
            "your ids are tensors, not Python ints.",
            "Indexing a tensor, or looping over it, gives tensors. They print as `tensor(3)`, and "
            "a dict of letters does not find them. Which methods give plain numbers?",
            error=HOLDS_TENSORS,
        ),
        catalogue.LENGTH_MASK_OFF_BY_ONE.by(altered(stepwise, ":length]", ":length + 1]")),
        catalogue.LAST_REAL_STEP_MASKED.by(altered(stepwise, ":length]", ":length - 1]")),
    ),
    hints=(
        "`argmax` over the classes gives every row's path at once. Cut each path to its length "
        "before you shorten it in any other way.",
        "A frame writes a letter if its class is not the blank, and differs from the class of the "
        "frame before. The first frame has none before it.",
    ),
)
