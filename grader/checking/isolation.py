"""Keeps a check and the notebook around it from affecting each other."""

import io
import random
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.nn.utils.rnn import PackedSequence

from grader.tracing.randomness import random_state_kept

PRINT_LIMIT = 1_000_000


class Printout(io.StringIO):
    """Keeps the start of what is printed, so that a flood costs no memory."""

    def write(self, text: str) -> int:
        if self.tell() < PRINT_LIMIT:
            super().write(text[:PRINT_LIMIT])
        return len(text)


def _check_packed_input(layer: nn.Module, arguments: tuple[object, ...]) -> None:
    """nn.LSTM does not check the size of packed data, and a mismatch can end the process."""
    if isinstance(layer, nn.RNNBase) and arguments and isinstance(arguments[0], PackedSequence):
        layer.check_input(arguments[0].data, arguments[0].batch_sizes)


@contextmanager
def isolated() -> Iterator[None]:
    """Run under fixed torch settings and in silence, then put back what was there."""
    with ExitStack() as stack:
        stack.enter_context(random_state_kept())
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        attention = torch.backends.mha
        stack.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())

        torch.set_default_dtype(torch.float32)
        torch.set_num_threads(1)  # tiny tensors only wait for threads
        attention.set_fastpath_enabled(False)  # the fast path forgives some wrong masks
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.autocast("cpu", enabled=False))
        stack.enter_context(torch.autograd.set_detect_anomaly(False))
        stack.enter_context(register_module_forward_pre_hook(_check_packed_input))

        # nbgrader gives a cell no marks if anything reaches stderr.
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(redirect_stdout(Printout()))
        stack.enter_context(redirect_stderr(Printout()))
        yield


def reseed(*parts: object) -> None:
    """Seed Python's and torch's CPU generators from these values. For use inside `isolated`."""
    seed = zlib.crc32(repr(parts).encode())
    random.seed(seed)
    torch.default_generator.manual_seed(seed)
