"""For answers that return an embedding: how it is inspected, and the mistakes they share."""

from typing import Any

import torch
from torch import Tensor, nn

from grader.checking.exercise import Mistake, Unusable


def the_layer(layer: Any) -> nn.Embedding:
    if not isinstance(layer, nn.Embedding):
        given = "None" if layer is None else f"an object of type {type(layer).__name__}"
        raise Unusable(f"Return the nn.Embedding itself. You returned {given}.")
    return layer


def zero_rows(table: Tensor) -> list[int]:
    return [number for number, row in enumerate(table.tolist()) if not any(row)]


def table_and_fixed_rows(layer: nn.Embedding) -> tuple[Tensor, list[int]]:
    """What looking up every id gives, and the rows that get no gradient from it."""
    table = layer(torch.arange(len(layer.weight)))
    if not table.requires_grad:
        return table, list(range(len(table)))
    (gradient,) = torch.autograd.grad(table.sum(), layer.weight)
    return table.detach(), zero_rows(gradient.to_dense())


LAYER_NOT_RETURNED = Mistake(
    "layer-not-returned",
    "you did not return the layer.",
    "The caller needs the `nn.Embedding`, to look ids up in it and to train it. Its `weight` or "
    "its output will not do.",
    error=r"^Return the nn.Embedding itself",
)
PADDING_IDX_NOT_SET = (
    "padding-idx-not-set",
    "the layer does not know which row is padding.",
    "That row gets gradients like any other, so even if it starts at zero, training moves it. "
    "Which argument names the row?",
)
PAD_ID_ASSUMED_ZERO = ("pad-id-assumed-zero", "you treated row 0 as the padding.")
