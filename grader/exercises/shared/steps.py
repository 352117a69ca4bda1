"""Padded batches and their real steps."""

import torch
from torch import Tensor

from grader.checking.exercise import Inputs, Layout


def real_steps(outputs: Tensor, lengths: Tensor) -> list[Tensor]:
    return [row[:length] for row, length in zip(outputs, lengths, strict=True)]


def is_real(outputs: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(outputs.size(1)).view(1, -1, 1) < lengths.view(-1, 1, 1)


def mask_one_by_one(lengths: Tensor, width: int) -> Tensor:
    return torch.tensor([[step < length for step in range(width)] for length in lengths.tolist()])


def mean_one_by_one(outputs: Tensor, lengths: Tensor) -> Tensor:
    return torch.stack([row.mean(0) for row in real_steps(outputs, lengths)])


def step_at(outputs: Tensor, index: Tensor) -> Tensor:
    return outputs[torch.arange(len(outputs)), index]


def padded_either_side(layout: Layout) -> Inputs:
    mask = mask_one_by_one(layout.length_tensor(), layout.width)
    mask[1::2] = mask[1::2].flip(1)
    return {"outputs": layout.steps(), "mask": mask}


def pad_one_by_one(sequences: list[Tensor], pad_id: int) -> tuple[Tensor, Tensor]:
    width = max(map(len, sequences))
    rows = [row.tolist() + [pad_id] * (width - len(row)) for row in sequences]
    return torch.tensor(rows), torch.tensor([len(row) for row in sequences])


def true_lengths(sequences: list[Tensor]) -> Tensor:
    return torch.tensor([len(row) for row in sequences])
