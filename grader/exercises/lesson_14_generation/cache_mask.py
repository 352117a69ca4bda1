"""What new queries may see, when cached keys come before them."""

import torch
from torch import Tensor

from grader.checking.exercise import LAYOUTS, Exercise, Inputs, Layout, Mistake, altered
from grader.exercises.lesson_14_generation import common


def last_columns(layout: Layout, new: int = 0) -> Inputs:
    mask = common.left_mask(layout)
    return {"mask": mask, "new": new or min(layout.width, 2 + layout.pad_id % 3)}


def allowed_one_by_one(mask: Tensor, new: int) -> Tensor:
    columns = range(mask.size(1))
    return torch.tensor(
        [
            [[real[key] and key <= query for key in columns] for query in columns[-new:]]
            for real in mask.tolist()
        ]
    )


def count(mask: Tensor) -> Tensor:
    return (mask.cumsum(1) - 1) * mask


def batched(mask: Tensor, new: int) -> Tensor:
    keys = torch.arange(mask.size(1))
    queries = keys[-new:, None]
    allowed = mask[:, None] & (keys <= queries)
    return allowed.expand(len(mask), len(queries), -1)


REAL_KEYS = "mask[:, None] &"
CAUSAL = "(keys <= queries)"
REAL_QUERIES = "mask[:, -new:, None] &"
TOP_LEFT = ("[-new:,", "[:new,")
NOT_EXPANDED = (".expand(len(mask), len(queries), -1)", "")

cache_mask = Exercise(
    "cache_mask",
    case=last_columns,
    extra_cases=(
        lambda: last_columns(LAYOUTS[0], new=1),
        lambda: last_columns(LAYOUTS[7], new=5),
        lambda: {"mask": common.mask_with_gaps(), "new": 3},
        lambda: {"mask": common.mask_with_gaps(), "new": 1},
    ),
    extremes=True,
    axes={"mask": "B K", "result": "B new K"},
    no_loop=True,
    reference=allowed_one_by_one,
    mistakes=(
        common.CAUSAL_FROM_TOP_LEFT.by(
            altered(batched, *TOP_LEFT), altered(batched, *TOP_LEFT, REAL_KEYS, "")
        ),
        common.PADDING_IS_VISIBLE.by(
            altered(batched, REAL_KEYS, ""),
            altered(batched, REAL_KEYS, "", *NOT_EXPANDED),
            altered(batched, REAL_KEYS, REAL_QUERIES),
            altered(batched, "&", "|"),
            ask="Which axis of your result counts the keys?",
        ),
        common.OWN_KEY_HIDDEN.by(altered(batched, "<=", "<")),
        common.SDPA_MASK_BACKWARDS.by(
            altered(batched, "return allowed", "return ~allowed"),
            altered(batched, REAL_KEYS, "~mask[:, None] &"),
            altered(batched, "<=", ">"),
            altered(batched, "<=", ">="),
        ),
        Mistake(
            "later-keys-visible",
            "a query may see a key that comes after it.",
            "One new token has nothing after it, so this shows only with several, as in a "
            "prefill. Which is the last key that each query may see?",
            (
                altered(batched, CAUSAL, "True"),
                altered(batched, CAUSAL, "True", *NOT_EXPANDED),
                altered(batched, CAUSAL, "(keys <= queries + 1)"),
            ),
        ),
        Mistake(
            "query-for-every-column",
            "you have a row for each of the K columns, not for the new ones alone.",
            "The cached tokens are keys only: they asked their questions at earlier steps.",
            altered(batched, "[-new:,", "[:,"),
        ),
        Mistake(
            "padded-query-special",
            "you treat a query in the padding differently from a real one.",
            "Nothing reads its output, so real code does this in several ways. Here one rule "
            "holds for every query: it sees the real keys that are not after it.",
            (
                altered(batched, REAL_KEYS, f"{REAL_QUERIES} {REAL_KEYS}"),
                altered(batched, CAUSAL, f"{CAUSAL} | (keys == queries)"),
            ),
        ),
        Mistake(
            "positions-for-columns",
            "you compare counts of real tokens, where the statement compares columns.",
            "With padding, a token's position is not its column. The queries are the last `new` "
            "columns of every row.",
            (
                altered(batched, CAUSAL, "(keys <= (mask.cumsum(1) - 1)[:, -new:, None])"),
                altered(batched, CAUSAL, "(keys <= count(mask)[:, -new:, None])"),
                altered(batched, CAUSAL, "(count(mask)[:, None] <= count(mask)[:, -new:, None])"),
            ),
        ),
    ),
    hints=(
        "Two conditions must both hold: the key is real, and it is not after the query.",
        "The second is the same for every row, a grid `(new, K)`. Number the K columns. Which of "
        "those numbers belong to the queries?",
        "The first is the same for every query. Give `mask` an axis of size 1 for them, and join "
        "the two with `&`.",
    ),
)
