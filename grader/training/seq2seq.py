"""Lesson 09's parts, for the lessons that build on them and must not show its answers."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from grader.data.vocabulary import EOS, PAD, SOS


class Encoder(nn.Module):
    """Gives the outputs `(B, S, H)` and the state `(h, c)`, each `(L, B, H)`."""

    def __init__(
        self, vocab_size: int, embedding_size: int, hidden_size: int, num_layers: int, pad_id: int
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, embedding_size, padding_idx=pad_id)
        self.lstm = nn.LSTM(
            embedding_size, hidden_size // 2, num_layers, batch_first=True, bidirectional=True
        )

    def forward(self, source: Tensor, lengths: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        packed = pack_padded_sequence(
            self.embedding(source), lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        outputs, state = self.lstm(packed)
        outputs, _ = pad_packed_sequence(outputs, batch_first=True, total_length=source.size(1))
        return outputs, tuple(torch.cat([part[0::2], part[1::2]], dim=2) for part in state)


def teacher_forced_loss(
    model: nn.Module, source: Tensor, source_lengths: Tensor, target: Tensor
) -> Tensor:
    logits = model(source, source_lengths, target[:, :-1])
    return F.cross_entropy(logits.transpose(1, 2), target[:, 1:], ignore_index=PAD)


@torch.no_grad()
def greedy_decode(
    model: Any, source: Tensor, source_lengths: Tensor, max_steps: int = 30
) -> Tensor:
    """Token ids `(B, steps taken)`, with PAD after each row's EOS. Uses `start` and `step`."""
    state = model.start(source, source_lengths)
    tokens = torch.full((len(source),), SOS, device=source.device)
    done = torch.zeros_like(tokens, dtype=torch.bool)
    columns: list[Tensor] = []
    while len(columns) < max_steps and not done.all():
        logits, state = model.step(tokens, state)
        tokens = logits.argmax(dim=1).masked_fill(done, PAD)
        done = done | (tokens == EOS)
        columns.append(tokens)
    return torch.stack(columns, dim=1)
