"""For probes of answers that are classes, which must be compared at equal weights."""

import zlib

import torch
from torch import Tensor, nn

from grader.checking.exercise import Unusable


def set_weights(model: nn.Module, seed: int) -> nn.Module:
    """Fill each weight from its name and shape, so that the order of `__init__` cannot matter."""
    if not isinstance(model, nn.Module):
        raise Unusable("Your class must be a subclass of nn.Module.")
    with torch.no_grad():
        for name, weight in model.named_parameters():
            generator = torch.Generator().manual_seed(zlib.crc32(f"{seed} {name}".encode()))
            weight.uniform_(-1, 1, generator=generator)
    return model


def weight_gradients(loss: Tensor, model: nn.Module) -> dict[str, Tensor]:
    """The gradient of each named weight; zeros where the loss does not reach it."""
    if not isinstance(loss, Tensor) or not loss.requires_grad:
        raise Unusable("No gradient can flow back from your result.")
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    found = torch.autograd.grad(
        loss, list(weights.values()), materialize_grads=True, retain_graph=True
    )
    return dict(zip(weights, found, strict=True))
