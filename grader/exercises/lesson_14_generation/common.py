"""Masks and caches for the cases, and the mistakes that several exercises share."""

import torch
from torch import Tensor

from grader.checking.exercise import Layout, Mistake
from grader.exercises.shared.steps import mask_one_by_one
from grader.training.decoder import Cache

# Rows 0 and 2 were padded on the right, and have been written to since.
WITH_GAPS = ((1, 1, 0, 0, 1, 1), (0, 0, 1, 1, 1, 1), (1, 0, 1, 0, 1, 0), (0, 1, 1, 1, 0, 0))


def left_mask(layout: Layout) -> Tensor:
    return mask_one_by_one(layout.length_tensor(), layout.width).flip(1)


def mask_with_gaps() -> Tensor:
    return torch.tensor(WITH_GAPS, dtype=torch.bool)


def cache_for(mask: Tensor, layout: Layout, head_size: int) -> Cache:
    """With junk in the padding. There is a head for each of the layout's directions."""
    shape = (len(mask), layout.directions, mask.size(1), head_size)
    return [(layout.values(*shape), layout.values(*shape)) for _ in range(layout.layers)]


def rows_of(mask: Tensor, cache: Cache) -> list[tuple[Tensor, Cache]]:
    """Each row as a batch of one."""
    return [
        (real[None], [(keys[row, None], values[row, None]) for keys, values in cache])
        for row, real in enumerate(mask)
    ]


def stacked(rows: list[tuple[Tensor, Cache]]) -> tuple[Tensor, Cache]:
    """One batch from batches of one width."""
    masks, caches = zip(*rows, strict=True)
    layers = (zip(*layer, strict=True) for layer in zip(*caches, strict=True))
    return torch.cat(masks), [(torch.cat(keys), torch.cat(values)) for keys, values in layers]


PADDING_IS_VISIBLE = Mistake(
    "padding-is-visible",
    "a query may see the padding.",
    "With padding on the right, the causal rule hides it from every real token. On the left it "
    "comes first, so only the mask can.",
)
CAUSAL_FROM_TOP_LEFT = Mistake(
    "causal-from-top-left",
    "your first query sees no further than the first key.",
    "That is a triangle drawn from the top left, as `tril()` and `is_causal=True` draw it. The "
    "cached keys come before every query. In which column does the first query stand?",
)
OWN_KEY_HIDDEN = Mistake(
    "query-blind-to-itself",
    "a query may not see its own key.",
    "A token's own key is not after it, and the model was trained to see it.",
)
SDPA_MASK_BACKWARDS = Mistake(
    "allowed-means-hidden",
    "your mask is True on keys that must be hidden.",
    "Some PyTorch layers hide a key where the mask is True. This model, like "
    "`scaled_dot_product_attention`, sees it.",
)
KEYS_AND_VALUES_CONFUSED = Mistake(
    "keys-and-values-confused",
    "in your cache, keys stand where values belong, or values where keys do.",
    "The two have one shape, so no error tells them apart. Each layer's pair is keys, then values.",
)
LAYERS_LOST = Mistake(
    "layers-lost",
    "your cache does not have each layer's own pair.",
    "A cache is a list, with a pair of keys and values for every layer. Does your loop keep them "
    "all?",
)
CACHE_USED_AS_TENSOR = Mistake(
    "cache-used-as-tensor",
    "you used a list, or a pair, as if it were one tensor.",
    "A cache is a list over the layers, and each entry is a pair. Only the keys and the values "
    "inside have a batch axis.",
    error=r"list indices must be integers|'list' object has no attribute '(size|shape)'"
    r"|expected Tensor as element \d+ in argument 0, but got (list|tuple)",
)
