"""The training loop."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn

from grader.training.finished import whole_or_undone
from grader.training.progress import ProgressBar

_WARM_UP = 0.1  # of the steps
_SHOWN_LOSSES = 50


def train(
    model: nn.Module,
    loss_fn: Callable[..., Tensor],
    batches: Iterable[Iterable[Any]],
    *,
    steps: int,
    lr: float,
    weight_decay: float = 0.01,
) -> list[float]:
    """Take `steps` steps of AdamW on `loss_fn(model, *batch)`, and return each step's loss.

    The learning rate climbs to `lr` over the first tenth of the steps, then falls to zero.
    Gradients are clipped to norm 1. A list or DataLoader is gone through again when it ends.
    The model and every tensor of a batch, lengths included, move to a CUDA GPU if there is one.
    The model is left there, in eval mode. If training is stopped, its weights are put back.
    """
    if steps < 1:
        raise ValueError(f"steps must be at least 1, not {steps}.")
    losses: list[float] = []
    with whole_or_undone(model, lambda: f"step {len(losses)} of {steps}"):
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        model.to(device).train()
        optimizer = torch.optim.AdamW(
            model.parameters(), lr=lr, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, partial(_lr_factor, steps=steps))
        bar = ProgressBar(steps)
        for step, batch in enumerate(islice(_epochs(batches), steps), start=1):
            loss = loss_fn(model, *(x.to(device) if isinstance(x, Tensor) else x for x in batch))
            losses.append(loss.item())
            if not math.isfinite(losses[-1]):
                raise FloatingPointError(
                    f"The loss is {losses[-1]} at step {step}. Look for a row that is masked "
                    "everywhere or a batch of padding alone, or lower the learning rate."
                )
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            bar.update(step, fmean(losses[-_SHOWN_LOSSES:]))
    model.eval()
    return losses


def _lr_factor(step: int, steps: int) -> float:
    rising = (step + 1) / (_WARM_UP * steps)
    falling = (steps - step) / ((1 - _WARM_UP) * steps)
    return min(rising, falling, 1.0)


def _epochs(batches: Iterable[Iterable[Any]]) -> Iterator[Iterable[Any]]:
    while True:
        empty = True
        for batch in batches:
            empty = False
            yield batch
        if empty:
            raise ValueError(
                "The batches ran out before the last step. Pass a list or a DataLoader that is "
                "not empty: a generator can be read only once."
            )
