"""Which models have been trained to the end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any
from weakref import WeakSet

from torch import nn

_trained: WeakSet[nn.Module] = WeakSet()


def is_trained(model: Any) -> bool:
    return isinstance(model, nn.Module) and model in _trained


@contextmanager
def whole_or_undone(model: nn.Module, place: Callable[[], str]) -> Iterator[None]:
    """A run that is stopped leaves the model as it was, and tells the notebook how far it came."""
    weights, was_training = deepcopy(model.state_dict()), model.training
    try:
        yield
    except BaseException as error:
        model.load_state_dict(weights)
        model.train(was_training)
        vars(error)["training_stopped_at"] = place()
        raise
    _trained.update(model.modules())
