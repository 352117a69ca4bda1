"""New rows join a batch whose cache is wider or narrower than theirs."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises.lesson_14_generation import common
from grader.training.decoder import Cache


def two_batches(layout: Layout, new_width: int = 0) -> Inputs:
    """Unless told otherwise, the newcomers are narrower when `pad_id` is even, and else wider."""
    new_width = new_width or (layout.width + 2 if layout.pad_id % 2 else max(layout.width - 2, 1))
    lengths = tuple(max(new_width - row, 1) for row in range(1 + layout.batch // 2))
    mask = common.left_mask(layout)
    new_mask = common.left_mask(replace(layout, lengths=lengths, width=new_width))
    return {
        "mask": mask,
        "cache": common.cache_for(mask, layout, layout.embedding),
        "new_mask": new_mask,
        "new_cache": common.cache_for(new_mask, layout, layout.embedding),
    }


def join_one_by_one(mask: Tensor, cache: Cache, new_mask: Tensor, new_cache: Cache) -> Any:
    width = max(mask.size(1), new_mask.size(1))

    def at_right_edge(row: Tensor, axis: int) -> Tensor:
        wide = row.new_zeros(*row.shape[:axis], width, *row.shape[axis + 1 :])
        wide.narrow(axis, width - row.size(axis), row.size(axis)).copy_(row)
        return wide

    return common.stacked(
        [
            (at_right_edge(real, 1), [(at_right_edge(k, 2), at_right_edge(v, 2)) for k, v in own])
            for real, own in (*common.rows_of(mask, cache), *common.rows_of(new_mask, new_cache))
        ]
    )


def batched(mask: Tensor, cache: Cache, new_mask: Tensor, new_cache: Cache) -> Any:
    width = max(mask.size(1), new_mask.size(1))

    def join(*parts: Tensor) -> Tensor:
        return torch.cat([F.pad(x, (0, 0, width - x.size(2), 0)) for x in parts])

    masks = [F.pad(m, (width - m.size(1), 0)) for m in (mask, new_mask)]
    layers = zip(cache, new_cache, strict=True)
    return torch.cat(masks), [(join(k, new_k), join(v, new_v)) for (k, v), (new_k, new_v) in layers]


WIDTH = "max(mask.size(1), new_mask.size(1))"
JOINED = "[(join(k, new_k), join(v, new_v)) for (k, v), (new_k, new_v) in layers]"
CACHE_PADS = "(0, 0, width - x.size(2), 0)"
MASK_PADS = "(width - m.size(1), 0)"
CACHE_ON_RIGHT = (CACHE_PADS, "(0, 0, 0, width - x.size(2))")
MASK_ON_RIGHT = (MASK_PADS, "(0, width - m.size(1))")
CACHE_REVERSED = ("in parts", "in parts[::-1]")
MASK_REVERSED = ("cat(masks)", "cat(masks[::-1])")

join_rows = Exercise(
    "join_rows",
    case=two_batches,
    extra_cases=(lambda: two_batches(LAYOUTS[3], new_width=4),),
    axes={"mask": "B K", "new_mask": "B2 K2"},
    no_loop=True,
    gradients=False,
    reference=join_one_by_one,
    mistakes=(
        Mistake(
            "joined-on-the-right",
            "you widen the narrower batch on the right.",
            "Its next tokens would then come after a gap, in columns that other rows still need. "
            "Every row should end in the last column.",
            altered(batched, *CACHE_ON_RIGHT, *MASK_ON_RIGHT),
        ),
        Mistake(
            "mask-and-cache-padded-apart",
            "your mask and your cache are widened on different sides.",
            "The mask then hides real keys, and shows the filler. The two must line up column by "
            "column.",
            (altered(batched, *CACHE_ON_RIGHT), altered(batched, *MASK_ON_RIGHT)),
        ),
        Mistake(
            "filler-marked-real",
            "the columns that you add to the mask are True.",
            "A key of zeros still scores 0, and so takes a share of the attention. Only the mask "
            "can hide it.",
            altered(batched, MASK_PADS, f"{MASK_PADS}, value=True"),
        ),
        Mistake(
            "cache-filler-not-zero",
            "the columns that you add to the cache do not hold zeros.",
            "Infinity suits a score, but these are keys and values. Hiding is the mask's job, and "
            "it needs them to be ordinary numbers.",
            tuple(
                altered(batched, CACHE_PADS, f"{CACHE_PADS}, value={filler}")
                for filler in ("1", "-torch.inf", "-1e9")
            ),
        ),
        Mistake(
            "one-batch-taken-as-wider",
            "your answer is right only when a particular one of the two batches is the wider.",
            "A long prompt can join short rows, and a short one can join long rows. Given a "
            "negative amount, `F.pad` cuts columns off, with no error.",
            tuple(
                altered(batched, WIDTH, width)
                for width in (
                    "mask.size(1)",
                    "new_mask.size(1)",
                    "min(mask.size(1), new_mask.size(1))",
                )
            ),
        ),
        Mistake(
            "negative-filler-width",
            "you asked for a tensor with a negative size.",
            "The difference of the two widths can have either sign. How many columns does the "
            "wider batch need to gain?",
            error=r"negative dimension|Dimension size must be non-negative",
        ),
        Mistake(
            "joined-sizes-differ",
            "the keys or the masks that you join do not agree in size.",
            "To go one under the other, they must agree on every axis but the batch. The columns "
            "are axis 2 of the keys and values, and `F.pad` counts its pairs from the last axis.",
            error=r"Sizes of tensors must match except in dimension",
        ),
        Mistake(
            "caches-end-to-end",
            "your cache has the layers of one batch, and then those of the other.",
            "The list runs over layers, not rows, so `+` makes a deeper model's cache. The rows "
            "are on axis 0 of each tensor inside.",
            (
                altered(batched, JOINED, "[(join(k), join(v)) for k, v in cache + new_cache]"),
                altered(batched, JOINED, "cache + new_cache"),
            ),
        ),
        Mistake(
            "newcomers-first",
            "the new rows come before the old ones, in your mask or your cache.",
            "The caller keeps a list of which request is in which row, and adds to its end.",
            (
                altered(batched, *CACHE_REVERSED, *MASK_REVERSED),
                altered(batched, *CACHE_REVERSED),
                altered(batched, *MASK_REVERSED),
            ),
        ),
        common.KEYS_AND_VALUES_CONFUSED.by(
            altered(batched, "(k, v), (new_k, new_v)", "(v, k), (new_v, new_k)"),
            altered(batched, "join(v, new_v)", "join(v, new_k)"),
            altered(batched, "join(v, new_v)", "join(k, new_k)"),
        ),
        common.LAYERS_LOST.by(
            altered(batched, "in layers]", "in layers][:1]"),
            altered(batched, "in layers]", "in layers][-1:]"),
            altered(batched, "in layers]", "in layers][-1]"),
        ),
        common.CACHE_USED_AS_TENSOR,
    ),
    hints=(
        "Find the wider of the two widths. Widen both batches to it; one of them gains nothing.",
        "`F.pad` takes a pair, before and after, for the last axis, then a pair for the axis "
        "before it. The mask's columns are its last axis. Those of the keys are not.",
        "`zip` walks through the layers of both caches together, and `torch.cat` puts one batch "
        "under the other.",
    ),
)
