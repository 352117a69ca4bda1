"""An encoder and a decoder with the shapes of the real ones, at a fraction of an LSTM's cost."""

import torch
from torch import Tensor, nn

from grader.checking.exercise import Inputs, Layout
from grader.exercises.lesson_09_seq2seq import common
from grader.exercises.shared.lstms import State
from grader.exercises.shared.steps import is_real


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


class Joined(nn.Module):
    """The right `Seq2Seq`, and the model that a loss is given."""

    def __init__(self, encoder: nn.Module, decoder: nn.Module) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def start(self, source: Tensor, source_lengths: Tensor) -> State:
        _, (h, c) = self.encoder(source, source_lengths)
        return h, c

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        logits, state = self.decoder(tokens[:, None], state)
        return logits[:, 0], state

    def forward(self, source: Tensor, source_lengths: Tensor, target_in: Tensor) -> Tensor:
        return self.decoder(target_in, self.start(source, source_lengths))[0]


def working_parts(layout: Layout) -> tuple[StandInEncoder, StandInDecoder]:
    sizes, classes = (layout.layers, layout.hidden), common.target_classes(layout)
    return StandInEncoder(layout.classes, *sizes), StandInDecoder(classes, *sizes)


def word_pairs(layout: Layout, longest_target: int = 1000) -> Inputs:
    """The target's lengths are not the source's, and its longest row comes elsewhere."""
    sos_id, eos_id, pad_id = common.special_ids(layout).values()
    lengths = (*layout.lengths[1:], layout.lengths[0] + 1)
    rows = [[sos_id, *common.ordinary_ids(layout, min(n, longest_target)), eos_id] for n in lengths]
    target = common.padded(rows, pad_id)
    return {"source": layout.ids(), "source_lengths": layout.length_tensor(), "target": target}
