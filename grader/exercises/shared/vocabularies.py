"""Tokens and their ids."""

from collections.abc import Iterable

import torch
from torch import Tensor

Vocabulary = dict[str, int]
PAD, SOS, EOS, UNK = "<pad>", "<sos>", "<eos>", "<unk>"


def numbered(tokens: Iterable[str], start: int = 0) -> Vocabulary:
    return {token: number for number, token in enumerate(tokens, start)}


def encoded(tokens: Iterable[str], vocabulary: Vocabulary) -> Tensor:
    return torch.tensor([vocabulary[token] for token in tokens], dtype=torch.long)
