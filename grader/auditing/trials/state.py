"""Remembers a model and the random state, and puts them back."""

import copy
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode

from grader.tracing.flow import writes_in_place
from grader.tracing.randomness import random_state_kept

# Copying every large weight would double the memory. Those are copied only before a write.
_LARGE = 1 << 14
_MOST_COMPILATIONS = 128


class Keeper:
    """Holds modules in evaluation mode until `restore`."""

    def __init__(self) -> None:
        self.names: dict[nn.Module, str] = {}
        self.roots: dict[nn.Module, nn.Module] = {}  # the module from which each has its name
        self._gradients: list[tuple[Tensor, Tensor | None]] = []
        self.training: list[nn.Module] = []
        self.uncopied: dict[int, list[Tensor]] = {}  # by the address of their storage
        self._tables: list[tuple[dict[str, Any], dict[str, Any]]] = []
        self._tensors: list[tuple[Tensor, Tensor]] = []
        self._copies: list[tuple[Tensor, Tensor]] = []

    def keep(self, root: nn.Module) -> None:
        for name, module in root.named_modules():
            if module in self.names:
                continue
            self.names[module], self.roots[module] = name, root
            if not _has_lazy_weights(module):
                self._remember(module)
            # Not eval(): a module may override that, for instance to merge weights.
            if module.training:
                self.training.append(module)
                module.training = False

    def weights(self) -> dict[str, Tensor]:
        """Those that learn, each once."""
        owned = (
            module.named_parameters(name, recurse=False) for module, name in self.names.items()
        )
        names = {weight: name for pairs in owned for name, weight in pairs if weight.requires_grad}
        return {name: weight for weight, name in names.items()}

    def owner_of(self, name: str) -> nn.Module:
        weight = self.weights()[name]
        return next(m for m in self.names if any(w is weight for w in m.parameters(recurse=False)))

    @property
    def has_fast_path(self) -> bool:
        return any(isinstance(m, nn.MultiheadAttention) and m.batch_first for m in self.names)

    @property
    def may_be_compiled(self) -> bool:
        return "torch._dynamo" in sys.modules

    def _remember(self, module: nn.Module) -> None:
        # Attributes go back with the buffers, since a cache and its recorded size must agree.
        for table in (vars(module), module._parameters, module._buffers, module._modules):
            if isinstance(table, dict):
                self._tables.append((table, table.copy()))
        for table, is_buffer in ((module._parameters, False), (module._buffers, True)):
            for _, tensor in table.items():
                if tensor is not None and tensor.layout == torch.strided and not tensor.is_meta:
                    self._remember_tensor(tensor, is_buffer)

    def _remember_tensor(self, tensor: Tensor, is_buffer: bool) -> None:
        data = tensor.data
        self._tensors.append((tensor, data))
        if tensor.is_leaf and tensor.requires_grad:
            self._gradients.append((tensor, tensor.grad))
            tensor.grad = None
        if is_buffer or data.numel() <= _LARGE:
            self._copies.append((data, data.clone()))
        else:
            self.uncopied.setdefault(data.untyped_storage().data_ptr(), []).append(data)

    def copy_before_write(self, target: Any) -> None:
        if isinstance(target, Tensor) and target.layout == torch.strided and not target.is_nested:
            for data in self.uncopied.pop(target.untyped_storage().data_ptr(), []):
                self._copies.append((data, data.clone()))

    def restore(self) -> None:
        for table, before in self._tables:
            table.clear()
            table.update(before)
        for module in self.training:
            if not module.training:
                module.training = True
        for tensor, data in self._tensors:
            if tensor.data_ptr() != data.data_ptr():
                tensor.data = data
        for tensor, gradient in self._gradients:
            tensor.grad = gradient
        for data, values in reversed(self._copies):
            if not torch.equal(data, values):
                data.copy_(values)


class WriteWatch(TorchFunctionMode):
    """Has the keeper copy a large weight just before the model writes to it."""

    def __init__(self, keeper: Keeper) -> None:
        super().__init__()
        self.keeper = keeper

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if args and writes_in_place(name):
            self.keeper.copy_before_write(args[0])
        elif kwargs.get("max_norm") is not None and len(args) > 1:
            self.keeper.copy_before_write(args[1])  # a look-up that rescales its table
        elif "out" in kwargs or "tensor" in kwargs:  # torch.nn.init passes `tensor`
            self.keeper.copy_before_write(kwargs.get("out", kwargs.get("tensor")))
        return func(*args, **kwargs)


def _has_lazy_weights(module: nn.Module) -> bool:
    return isinstance(module, nn.modules.lazy.LazyModuleMixin) and module.has_uninitialized_params()


def stand_in(model: nn.Module) -> nn.Module:
    """The model itself, or a copy if running it would initialise its lazy modules for good."""
    if not any(map(_has_lazy_weights, model.modules())):
        return model
    memo: dict[int, Any] = {}
    for tensor in (*model.parameters(), *model.buffers()):
        fresh: Any = type(tensor)
        memo[id(tensor)] = (
            fresh(tensor.requires_grad, tensor.device, tensor.dtype) if is_lazy(tensor) else tensor
        )
    return copy.deepcopy(model, memo)


def torch_random_state() -> list[Tensor]:
    on_gpu = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return [torch.get_rng_state(), *on_gpu]


@contextmanager
def settings_kept() -> Iterator[None]:
    """No gradients and no fast path inside. Outside, the random state has not moved."""
    attention = torch.backends.mha
    with ExitStack() as stack:
        stack.enter_context(random_state_kept())
        stack.enter_context(torch.no_grad())
        # The Transformer's fast path zeroes padded outputs, hiding bugs that training would have.
        stack.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
        attention.set_fastpath_enabled(False)
        if "torch._dynamo" in sys.modules:
            # Past its limit, compiled code would run uncompiled, and pass without being tried.
            stack.enter_context(torch._dynamo.config.patch(recompile_limit=_MOST_COMPILATIONS))
        yield


@contextmanager
def lookups_checked(tables: Iterable[nn.Embedding]) -> Iterator[None]:
    """On a GPU, a position past the end of its table would break the device for good."""

    def check(table: nn.Embedding, args: tuple[Any, ...]) -> None:
        if args and isinstance(args[0], Tensor) and args[0].max() >= table.num_embeddings:
            raise IndexError("index out of range in an embedding")

    with ExitStack() as stack:
        for table in tables:
            stack.enter_context(table.register_forward_pre_hook(check))
        yield
