"""Inputs on which a filler that is not low enough shows."""

from typing import Any

import torch
from torch import Tensor

# A real score far below a filler of -100, and far above one of -1000.
LOW_SCORE = -300.0
FILLER_SHOWS = f"With the real scores near {LOW_SCORE:g}, the padding takes weight from them."


HIGH_FILLERS = (-20.0, -100.0)


@torch.no_grad()
def loud_key(attention: Any, token: Tensor) -> Tensor:
    """A vector to which `token` gives a score of about 300 in one head, and no more in any other.

    In the padding, it outweighs an additive mask of -100, and not one of -1000.
    """
    heads = (attention.num_heads, attention.head_dim)
    query = (attention.in_proj_weight @ token + attention.in_proj_bias).chunk(3)[0].view(heads)
    to_keys = attention.in_proj_weight.chunk(3)[1].unflatten(0, heads)
    slopes = torch.einsum("hd,hde->he", query, to_keys) / attention.head_dim**0.5
    steepest = slopes[slopes.norm(dim=1).argmax()]
    return 300 * steepest / steepest.square().sum()
