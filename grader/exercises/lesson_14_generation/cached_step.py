"""One more token for every row, with a mask that grows as the cache does."""

from typing import Any

import torch
from torch import Tensor

from grader.checking.compare import describe
from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, Unusable, altered
from grader.checking.plain import to_plain
from grader.exercises import catalogue
from grader.exercises.lesson_14_generation import common
from grader.training.decoder import Cache, Decoder

HEAD_SIZE = 4


class StrictDecoder(Decoder):
    """Says which argument has the wrong shape, where attention would broadcast it or raise."""

    def step(
        self, ids: Any, positions: Any = None, allowed: Any = None, cache: Any = None
    ) -> tuple[Tensor, Cache]:
        rows = len(cache[0][0]) if cache else len(ids)
        keys = 1 + (cache[0][0].size(2) if cache else 0)
        require("ids", ids, "(B, 1)", (rows, 1))
        if positions is not None:
            require("positions", positions, "(B, 1)", (rows, 1), (1, 1))
        if allowed is not None:
            require("allowed", allowed, "(B, 1, K + 1)", (rows, 1, keys), (1, 1, keys))
        return super().step(ids, positions, allowed, cache)


def require(name: str, given: Any, axes: str, *shapes: tuple[int, ...]) -> None:
    if not isinstance(given, Tensor) or given.shape not in shapes:
        raise Unusable(
            f"`model.step` needs `{name}` as {axes}, here {shapes[0]}. "
            f"It got {describe(to_plain(given))}."
        )


def batch_in_progress(layout: Layout, mask: Tensor | None = None) -> Inputs:
    mask = common.left_mask(layout) if mask is None else mask
    heads, layers = layout.directions, min(layout.layers, 2)
    return {
        "model": StrictDecoder(layout.classes, heads * HEAD_SIZE, heads, layers).eval(),
        "tokens": (torch.randint(layout.classes, ()) + torch.arange(len(mask))) % layout.classes,
        "mask": mask,
        "cache": common.cache_for(mask, layout, HEAD_SIZE)[:layers],
    }


def every_id() -> Inputs:
    """A new token is real whatever its id, and a row may have gaps."""
    return batch_in_progress(LAYOUTS[1], common.mask_with_gaps())


def step_one_by_one(model: Decoder, tokens: Tensor, mask: Tensor, cache: Cache) -> Any:
    logits, rows = [], []
    for token, (real, own) in zip(tokens, common.rows_of(mask, cache), strict=True):
        unpadded = [(keys[:, :, real[0]], values[:, :, real[0]]) for keys, values in own]
        scores, longer = model.step(token.view(1, 1), cache=unpadded)
        logits.append(scores[0, 0])
        grown = [
            (torch.cat([k, new_k[:, :, -1:]], dim=2), torch.cat([v, new_v[:, :, -1:]], dim=2))
            for (k, v), (new_k, new_v) in zip(own, longer, strict=True)
        ]
        rows.append((torch.tensor([[*real[0], True]]), grown))
    return torch.stack(logits), *common.stacked(rows)


def batched(model: Decoder, tokens: Tensor, mask: Tensor, cache: Cache) -> Any:
    ids = tokens[:, None]
    new = torch.ones_like(ids, dtype=torch.bool)
    grown = torch.cat([mask, new], dim=1)
    positions = mask.sum(1, keepdim=True)
    allowed = grown[:, None]
    logits, longer = model.step(ids, positions, allowed, cache)
    return logits[:, 0], grown, longer


POSITION = "mask.sum(1, keepdim=True)"
ALLOWED = "grown[:, None]"
NEW = "torch.ones_like(ids, dtype=torch.bool)"
APPENDED = "[tuple(torch.cat(x, 2) for x in zip(*pairs)) for pairs in zip(cache, longer)]"

cached_step = Exercise(
    "cached_step",
    case=batch_in_progress,
    layouts=(*LAYOUTS[:3], *LAYOUTS[4:6]),
    extra_cases=(every_id,),
    axes={"tokens": "B", "mask": "B K", "result[0]": "B V"},
    no_loop=True,
    gradients=False,
    reference=step_one_by_one,
    mistakes=(
        Mistake(
            "position-is-cache-width",
            "every row's new token has the same position, the width of the cache.",
            "That is the model's default, and it is right only for a row with no padding. How "
            "many real tokens come before the new one in each row?",
            (
                altered(batched, POSITION, "None"),
                altered(batched, POSITION, "None", ALLOWED, "None"),
            ),
        ),
        Mistake(
            "new-position-off-by-one",
            "each new token's position is one out.",
            "Positions count from 0, so after 3 real tokens comes position 3. Did you count "
            "before the mask grew, or after?",
            (
                altered(batched, POSITION, f"{POSITION} + 1"),
                altered(batched, POSITION, f"{POSITION} - 1"),
            ),
        ),
        Mistake(
            "new-position-zero",
            "every new token is at position 0.",
            "It is the first token of this call, but not of its row. The cache holds the others.",
            altered(batched, POSITION, "0 * ids"),
        ),
        common.PADDING_IS_VISIBLE.by(
            altered(batched, ALLOWED, "None"), ask="The padding has keys in the cache too."
        ),
        Mistake(
            "last-column-taken-as-real",
            "your answer is right only when each row's last column is real.",
            "That holds for left padding, but here the padding may be anywhere. What does the "
            "whole of a row's mask tell you?",
            (
                altered(batched, POSITION, f"({POSITION} - 1) * mask[:, -1:] + 1"),
                altered(batched, NEW, "mask[:, -1:]"),
                altered(batched, NEW, "mask[:, -1:]", POSITION, f"{POSITION} * new"),
                altered(batched, NEW, "mask[:, -1:]", POSITION, "grown.sum(1, keepdim=True) - 1"),
            ),
        ),
        common.CAUSAL_FROM_TOP_LEFT.by(
            altered(batched, ALLOWED, f"{ALLOWED}.tril()"),
            altered(batched, ALLOWED, f"torch.ones_like({ALLOWED}).tril()"),
        ),
        common.OWN_KEY_HIDDEN.by(
            altered(batched, "ones_like", "zeros_like"),
            altered(batched, ALLOWED, "torch.cat([mask, ~new], dim=1)[:, None]"),
            altered(batched, "ones_like", "zeros_like", POSITION, f"{POSITION} - 1"),
            altered(batched, "ones_like", "zeros_like", POSITION, "0 * ids"),
            ask="What does the mask's new column hold?",
        ),
        common.SDPA_MASK_BACKWARDS.by(altered(batched, ALLOWED, f"~{ALLOWED}")),
        catalogue.FLOAT_ZERO_ONE_MASK.by(
            altered(batched, "torch.bool", "torch.float"),
            error=r"Expected attn_mask dtype to be bool or float|bitwise_and\w*. not implemented",
            ask="`torch.cat` of bools and numbers gives numbers.",
        ),
        catalogue.PAD_SHARES_REAL_ID.by(
            altered(batched, NEW, "ids != 0"),
            altered(
                batched,
                NEW,
                "ids != 0",
                POSITION,
                f"{POSITION} * new",
            ),
            ask="Every new token is real.",
        ),
        Mistake(
            "mask-grown-on-the-left",
            "your mask's new column is its first.",
            "The padding is on the left, but the cache grows on the right, and the two must line "
            "up column by column.",
            altered(batched, "[mask, new]", "[new, mask]"),
        ),
        Mistake(
            "mask-not-grown",
            "your mask has no column for the new token.",
            "The cache gains a column at every step. The new token needs it now, to see its own "
            "key, and so does the next step.",
            (
                altered(batched, ALLOWED, "mask[:, None]"),
                altered(batched, "grown, longer", "mask, longer"),
            ),
        ),
        Mistake(
            "cache-not-grown",
            "you returned the cache that you were given.",
            "`model.step` leaves that one as it was, and returns a longer one.",
            altered(batched, "grown, longer", "grown, cache"),
        ),
        Mistake(
            "cache-appended-twice",
            "your cache holds the old columns twice.",
            "What `model.step` returns is the whole cache, with the new column already added.",
            altered(batched, "grown, longer", f"grown, {APPENDED}"),
        ),
        Mistake(
            "mask-and-cache-swapped",
            "your results are right, but the cache comes before the mask.",
            "The next step takes them in the order that the statement gives.",
            altered(batched, "grown, longer", "longer, grown"),
        ),
        Mistake(
            "forward-for-step",
            "you gave a cache to the model's `forward`.",
            "Calling the model gives logits alone. Which of its methods takes a cache, and returns "
            "one?",
            error=r"forward\(\) (takes from|got an unexpected keyword argument 'cache')",
        ),
        Mistake(
            "cache-not-passed",
            "the model is not given the cache.",
            "It remembers nothing between calls, so the new token has only itself to look at.",
            (
                altered(batched, "allowed, cache)", "allowed)"),
                altered(batched, "positions, allowed, cache)", "positions)"),
            ),
        ),
        Mistake(
            "step-argument-shape",
            "an argument of `model.step` has the wrong shape.",
            "The model takes T new tokens a row, and here T is 1. That axis must be there in the "
            "ids, the positions and `allowed`, and only the new token belongs on it.",
            error=r"^`model.step` needs",
        ),
    ),
    hints=(
        "`model.step` takes rows of new tokens. Here each row has one, so the ids and the "
        "positions are `(B, 1)`.",
        "Add a column of True to the mask with `torch.cat`. One new query has no key after it, so "
        "that mask, with an axis for the query, is all that `allowed` needs.",
        "A new token's position is the number of real tokens that its row had before.",
    ),
)
