"""Rows leave a batch, and take with them the columns that only they needed."""

from typing import Any

import torch
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises import catalogue
from grader.exercises.lesson_14_generation import common
from grader.training.decoder import Cache


def some_leave(layout: Layout, keep: tuple[bool, ...] = ()) -> Inputs:
    """Unless told otherwise, the longest rows leave, if any would be left."""
    mask, lengths = common.left_mask(layout), layout.length_tensor()
    shorter = (lengths < lengths.max()) | (lengths == lengths.min())
    return {
        "mask": mask,
        "cache": common.cache_for(mask, layout, layout.embedding),
        "keep": torch.tensor(keep) if keep else shorter,
    }


def keep_one_by_one(mask: Tensor, cache: Cache, keep: Tensor) -> tuple[Tensor, Cache]:
    staying = [row for row, stays in zip(common.rows_of(mask, cache), keep, strict=True) if stays]
    longest = max(int(real.sum()) for real, _ in staying)
    mask, cache = common.stacked(staying)
    return mask[:, -longest:], [(k[:, :, -longest:], v[:, :, -longest:]) for k, v in cache]


def batched(mask: Tensor, cache: Cache, keep: Tensor) -> Any:
    used = mask[keep].any(0)
    kept = [(k[keep][:, :, used], v[keep][:, :, used]) for k, v in cache]
    return mask[keep][:, used], kept


USED = "mask[keep].any(0)"
PAIR = "(k[keep][:, :, used], v[keep][:, :, used])"

keep_rows = Exercise(
    "keep_rows",
    case=some_leave,
    extra_cases=(
        lambda: some_leave(LAYOUTS[2], (False, True, True)),
        lambda: some_leave(LAYOUTS[7], (True, False, True, False, False, True)),
        lambda: some_leave(LAYOUTS[1], (True, True)),
    ),
    axes={"mask": "B K", "keep": "B"},
    no_loop=True,
    gradients=False,
    reference=keep_one_by_one,
    mistakes=(
        Mistake(
            "empty-columns-kept",
            "you keep columns that are padding in every row that stays.",
            "No answer changes, but every step adds a column, so a batch that never empties would "
            "grow without end. Which rows decide whether a column is needed?",
            (altered(batched, USED, "slice(None)"), altered(batched, USED, "mask.any(0)")),
        ),
        Mistake(
            "rows-not-removed",
            "the rows that should leave are still in your batch.",
            "Hiding a row with the mask does not free its place: the model still works on it.",
            (
                lambda mask, cache, keep: (mask & keep[:, None], cache),
                altered(
                    batched, "kept =", "mask, keep = mask & keep[:, None], keep | True; kept ="
                ),
                altered(
                    batched,
                    "used =",
                    "keep, stays = keep | True, keep; used =",
                    USED,
                    "mask[stays].any(0)",
                ),
            ),
        ),
        Mistake(
            "real-columns-cut",
            "you cut columns in which a row that stays has a real token.",
            "That row loses the start of its prompt. One real token is enough to keep a column.",
            (
                altered(batched, ".any(0)", ".all(0)"),
                altered(batched, USED, "mask[keep][0]"),
                altered(batched, USED, "slice(1 - int(mask[keep].sum(1).max()), None)"),
            ),
        ),
        catalogue.PADDING_SIDE_MISMATCH.by(
            altered(batched, USED, f"{USED}.flip(0)"), ask="Which end holds the empty columns?"
        ),
        Mistake(
            "cache-out-of-line",
            "your cache does not have the rows and columns of your mask.",
            "They describe the same slots, so whatever is cut from one must be cut from the keys "
            "and the values of every layer. Their columns are on axis 2.",
            (
                altered(batched, PAIR, "(k, v)"),
                altered(batched, PAIR, "(k[keep], v[keep])"),
                altered(batched, PAIR, "(k[:, :, used], v[:, :, used])"),
                altered(batched, "v[keep][:, :, used]", "v[keep]"),
                altered(batched, "k[keep][:, :, used]", "k[keep]"),
                altered(batched, "v[keep]", "v"),
                altered(batched, "mask[keep][:, used]", "mask[keep]"),
                altered(batched, "mask[keep][:, used]", "mask[:, used]"),
                altered(batched, "mask[keep][:, used]", "mask"),
                *(
                    altered(batched, PAIR, f"(k[keep]{cut}, v[keep]{cut})")
                    for cut in (
                        "[:, int((~used).sum()) :]",
                        "[..., int((~used).sum()) :]",
                        "[:, -int(used.sum()) :]",
                        "[..., -int(used.sum()) :]",
                        "[:, :, int(used.sum()) :]",
                        "[:, used]",
                        "[..., used]",
                    )
                ),
            ),
        ),
        Mistake(
            "mask-and-cache-cut-apart",
            "your mask and your cache are cut at different ends.",
            "Their shapes agree, but the mask now describes other columns than the cache holds. "
            "Which end holds the empty ones?",
            (
                altered(batched, PAIR, PAIR.replace("used", "used.flip(0)")),
                altered(batched, "mask[keep][:, used]", "mask[keep][:, used.flip(0)]"),
            ),
        ),
        Mistake(
            "rows-paired-with-columns",
            "you index the rows and the columns in one pair of brackets.",
            "Two tensors in one index are paired up, entry by entry, as in lesson 02. You want "
            "every kept column of every kept row, so select one axis at a time.",
            (
                altered(batched, PAIR, "(k[keep, :, used], v[keep, :, used])"),
                altered(
                    batched,
                    PAIR,
                    "(k[keep, :, used], v[keep, :, used])",
                    "[keep][:, used]",
                    "[keep, used]",
                ),
            ),
            error=r"indexing tensors could not be broadcast together",
        ),
        catalogue.MASK_INVERTED.by(
            altered(batched, "used =", "keep = ~keep; used ="), altered(batched, USED, f"~{USED}")
        ),
        common.KEYS_AND_VALUES_CONFUSED.by(
            altered(batched, "for k, v", "for v, k"), altered(batched, "v[keep]", "k[keep]")
        ),
        common.LAYERS_LOST.by(
            altered(batched, "in cache", "in cache[:1]"),
            altered(batched, "in cache", "in cache[-1:]"),
            altered(batched, "used], kept", "used], kept[-1]"),
            altered(batched, "used], kept", "used], [x for pair in kept for x in pair]"),
        ),
        common.CACHE_USED_AS_TENSOR.by(
            error=rf"{common.CACHE_USED_AS_TENSOR.error}|only integer tensors of a single element",
            site=r"<[\w ]*(list|tuple)>",
        ),
    ),
    hints=(
        "Take the rows first: a bool tensor `(B,)` as an index keeps those where it is True.",
        "Every row ends in the last column. So the longest row that stays tells you how many "
        "columns to keep, counted from the right.",
        "Build a new list, with a pair for each layer. The columns are axis 1 of the mask, and "
        "axis 2 of the keys and values.",
    ),
)
