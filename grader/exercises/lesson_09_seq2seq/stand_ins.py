"""An encoder and a decoder with the shapes of the real ones, at a fraction of an LSTM's cost."""

import torch
from torch import Tensor, nn

from grader.exercises.lesson_02_padding import is_real
from grader.exercises.lesson_09_seq2seq.modules import State


class StandInEncoder(nn.Module):
    """Adds up a vector for each real token."""

    def __init__(self, classes: int, layers: int, hidden: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.rand(classes, layers, hidden) * 2 - 1)

    def extra_repr(self) -> str:
        return "vocabulary={}, L={}, H={}".format(*self.table.shape)

    def forward(self, source: Tensor, lengths: Tensor) -> tuple[Tensor, State]:
        vectors = self.table[source] * is_real(source, lengths)[..., None]  # (B, S, L, H)
        total = vectors.sum(1).transpose(0, 1)
        return vectors[:, :, -1], (total.sin(), total.cos())


class StandInDecoder(nn.Module):
    """Its state is a running sum, so that step by step equals all at once."""

    def __init__(self, classes: int, layers: int, hidden: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.rand(layers, classes, hidden) * 2 - 1)
        self.bias = torch.zeros(classes)

    def extra_repr(self) -> str:
        return "vocabulary={1}, L={0}, H={2}".format(*self.table.shape)

    def forward(self, tokens: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        if tokens.dim() != 2:
            raise ValueError(f"The decoder takes tokens (B, T), not {tuple(tokens.shape)}.")
        shape = (len(self.table), len(tokens), self.table.size(2))
        h, c = (torch.zeros(shape), torch.zeros(shape)) if state is None else state
        if h.shape != shape or c.shape != shape:
            raise ValueError(
                f"For tokens {tuple(tokens.shape)} the decoder needs h and c of shape {shape}."
            )
        read = self.table[:, tokens].cumsum(2)  # (L, B, T, H)
        h, c = h[:, :, None] + read, c[:, :, None] - read / 2
        logits = (h.sin() + c.cos()).transpose(0, 1) @ self.table.mT  # (B, L, T, V)
        return logits.mean(1) + self.bias, (h[:, :, -1], c[:, :, -1])
