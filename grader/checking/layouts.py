"""The shapes of batch that every answer meets, chosen so that each common mistake shows."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Layout:
    """The sizes of one case. An exercise takes those that it needs and draws the values."""

    lengths: tuple[int, ...]
    width: int  # T
    hidden: int  # H
    classes: int  # V
    pad_id: int = 0
    embedding: int = 2  # E
    layers: int = 1
    directions: int = 1  # D
    readable: bool = False  # whole numbers, so that a student can follow a failure by eye

    @property
    def batch(self) -> int:
        return len(self.lengths)

    @property
    def is_long(self) -> bool:
        """For a case that must shrink its other sizes to stay quick."""
        return self.width > 256

    def length_tensor(self) -> Tensor:
        return torch.tensor(self.lengths)

    def values(self, *shape: int) -> Tensor:
        """Moderate floats of both signs, no two equal, so that a maximum has one place."""
        count = torch.Size(shape).numel()
        spread = torch.randperm(count).reshape(shape).float()
        if self.readable and count <= 48:
            return spread - count // 3
        return (spread + torch.rand(shape) / 2) * (4 / max(count, 1)) - 2

    def steps(self) -> Tensor:
        """Floats `(B, T, H)`, with junk in the padding."""
        return self.values(self.batch, self.width, self.hidden)

    def sequences(self) -> list[Tensor]:
        """A row of ids for each length. None is `pad_id`; 0 is among them unless it pads."""
        real_ids = torch.tensor([i for i in range(self.classes) if i != self.pad_id])
        rows = [real_ids[torch.randint(len(real_ids), (length,))] for length in self.lengths]
        rows[0][-1] = real_ids[0]
        return rows

    def ids(self) -> Tensor:
        """Such rows padded on the right with `pad_id`, `(B, T)`."""
        padded = torch.full((self.batch, self.width), self.pad_id)
        for row, sequence in zip(padded, self.sequences(), strict=True):
            row[: len(sequence)] = sequence
        return padded


# Smallest first, since a verdict shows the first that fails.
LAYOUTS = (
    # The lengths of the course's three words.
    Layout((3, 2, 4), width=4, hidden=2, classes=5, embedding=3, readable=True),
    # No row fills the width, one has a single step, and 0 is a real token.
    Layout((1, 3), width=5, hidden=3, classes=4, pad_id=3, directions=2, readable=True),
    # All sizes equal, so that swapped axes raise no error; its sort is not its own inverse.
    Layout((1, 3, 2), width=3, hidden=3, classes=3, pad_id=1, embedding=3, layers=3),
    Layout((2, 4, 1, 3), 4, hidden=4, classes=4, pad_id=2, embedding=4, layers=2, directions=2),
    # A batch of one, and axes of size one, which squeeze() would remove.
    Layout((2,), width=3, hidden=4, classes=5, pad_id=4, layers=2, directions=2),
    Layout((1, 1), width=1, hidden=1, classes=3, embedding=1),
    # No padding at all.
    Layout((3, 3), width=3, hidden=4, classes=6, pad_id=5, layers=2),
    # Tied lengths, and more rows than steps.
    Layout((2, 5, 3, 5, 1, 2), width=5, hidden=3, classes=7, pad_id=6, layers=3, directions=2),
)


def random_layout(rng: random.Random, directions: int) -> Layout:
    """A ragged, unsorted batch of unequal sizes, which no table of known answers could foresee."""
    batch, hidden, classes, embedding = rng.sample(range(3, 8), 4)
    width = rng.randint(8, 14)
    lengths = rng.sample(range(1, width + 1), batch)
    while lengths in (sorted(lengths), sorted(lengths, reverse=True)):
        rng.shuffle(lengths)
    pad_id = rng.randrange(1, classes)
    return Layout(
        tuple(lengths), width, hidden, classes, pad_id, embedding, rng.randint(1, 2), directions
    )


def long_layout(rng: random.Random) -> Layout:
    """Past any size that is typed in as "large enough", and past what a byte can count."""
    longest = rng.randint(300, 320)
    return Layout((rng.randint(2, 9), longest), longest + 1, hidden=3, classes=5, pad_id=4)


ONE_TOKEN = Layout((1,), width=3, hidden=2, classes=4, pad_id=1, embedding=4)
# The same lengths in a small and a large batch: only a loop over rows does more for the second.
FEW_ROWS = Layout((3, 1, 4, 2), width=5, hidden=3, classes=6, pad_id=5, directions=2)
MANY_ROWS = Layout((3, 1, 4, 2) * 3, width=5, hidden=3, classes=6, pad_id=5, directions=2)
