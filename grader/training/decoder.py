"""The decoder-only model of lessons 13 to 15, which reads letters and goes on with phonemes."""

import string
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from grader.data.pronunciations import PHONEMES, Lexicon
from grader.data.vocabulary import EOS, SOS, Vocabulary

TOKENS = Vocabulary([*string.ascii_lowercase, *PHONEMES.tokens[EOS + 1 :]])
MAX_POSITIONS = 128  # of a model with learned positions

# Each layer's keys and values, both (B, heads, K, E // heads).
Cache = list[tuple[Tensor, Tensor]]


def prompt_ids(word: str) -> list[int]:
    """The letters, then SOS, which tells the model to start its answer."""
    return [*TOKENS.encode(word), SOS]


def completion_ids(phonemes: Sequence[str]) -> list[int]:
    return [*TOKENS.encode(phonemes), EOS]


def examples(lexicon: Lexicon) -> list[tuple[list[int], list[int]]]:
    """A prompt and a completion for every listed pronunciation."""
    return [
        (prompt_ids(word), completion_ids(phonemes))
        for word, listed in lexicon.items()
        for phonemes in listed
    ]


def turns(positions: Tensor, size: int) -> Tensor:
    """For positions `(B, T)`, how far to turn each pair of a head's features: `(B, 1, T, size/2)`.

    A turn is a complex number of length 1.
    """
    speeds = 100.0 ** -(torch.arange(0, size, 2, device=positions.device) / size)
    angles = positions[:, None, :, None] * speeds
    return torch.polar(torch.ones_like(angles), angles)


def rotate(vectors: Tensor, turn: Tensor) -> Tensor:
    pairs = torch.view_as_complex(vectors.unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turn).flatten(-2)


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.before_attention = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(
        self, x: Tensor, turn: Tensor | None, allowed: Tensor, past: tuple[Tensor, Tensor] | None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        projected = self.project(self.before_attention(x)).unflatten(2, (3, self.heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)  # each (B, heads, T, E // heads)
        if turn is not None:
            queries, keys = rotate(queries, turn), rotate(keys, turn)
        if past is not None:
            keys, values = torch.cat([past[0], keys], dim=2), torch.cat([past[1], values], dim=2)
        seen = F.scaled_dot_product_attention(queries, keys, values, attn_mask=allowed)
        x = x + self.merge(seen.transpose(1, 2).flatten(2))
        return x + self.mix(x), (keys, values)


class Decoder(nn.Module):
    """It knows nothing of padding: the caller gives each token's position, and what it may see."""

    def __init__(
        self,
        vocab_size: int = len(TOKENS),
        width: int = 96,
        heads: int = 4,
        layers: int = 3,
        *,
        rotary: bool = True,
    ) -> None:
        super().__init__()
        self.head_size = width // heads
        self.embedding = nn.Embedding(vocab_size, width)
        self.learned_positions = None if rotary else nn.Embedding(MAX_POSITIONS, width)
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(layers))
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, vocab_size))

    def forward(
        self, ids: Tensor, positions: Tensor | None = None, allowed: Tensor | None = None
    ) -> Tensor:
        """Logits `(B, T, V)`, from `step` with no cache."""
        return self.step(ids, positions, allowed)[0]

    def step(
        self,
        ids: Tensor,
        positions: Tensor | None = None,
        allowed: Tensor | None = None,
        cache: Cache | None = None,
    ) -> tuple[Tensor, Cache]:
        """Logits `(B, T, V)` for the new `ids`, and a new cache with their keys and values added.

        `positions` is `(B, T)`. `allowed` is bool `(B, T, K)`, where K counts the cached columns
        and the new ones, and True lets a query see a key. Left out, they suit rows with no padding:
        a position is a column, and a query sees every key that is not after it.
        """
        cached = cache[0][0].size(2) if cache else 0
        columns = torch.arange(cached + ids.size(1), device=ids.device)
        if positions is None:
            positions = columns[None, cached:]
        if allowed is None:
            allowed = columns <= columns[None, cached:, None]
        x, turn = self.embedding(ids), None
        if self.learned_positions is None:
            turn = turns(positions, self.head_size)
        else:
            x = x + self.learned_positions(positions)
        grown = []
        for layer, block in enumerate(self.blocks):
            x, kept = block(x, turn, allowed.unsqueeze(1), cache[layer] if cache else None)
            grown.append(kept)
        return self.output(x), grown
