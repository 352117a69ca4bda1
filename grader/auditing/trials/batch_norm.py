"""Batch normalisation in training mode. Mixing the rows is its job; counting padding is not."""

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from grader.auditing.trials.batches import Batch
from grader.auditing.trials.runner import ModelError, ModelRunner


def left_training(runner: ModelRunner) -> list[nn.Module]:
    return [module for module in runner.keeper.training if isinstance(module, _BatchNorm)]


def counting_padding(runner: ModelRunner, narrow: Batch, wide: Batch) -> nn.Module | None:
    """The first of those layers that gets more values when the batch gains only padding."""
    try:
        before, after = _input_sizes(runner, narrow), _input_sizes(runner, wide)
    except ModelError:
        return None
    return next((norm for norm, size in before.items() if after.get(norm, 0) > size), None)


def _input_sizes(runner: ModelRunner, batch: Batch) -> dict[nn.Module, int]:
    sizes: dict[nn.Module, int] = {}

    def count(module: nn.Module, args: tuple) -> None:
        sizes[module] = sizes.get(module, 0) + sum(tensor.numel() for tensor in args[:1])

    handles = [norm.register_forward_pre_hook(count) for norm in left_training(runner)]
    try:
        runner.run(batch)
    finally:
        for handle in handles:
            handle.remove()
    return sizes
