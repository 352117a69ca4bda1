"""A model whose every choice is known beforehand, for checking a decoding loop."""

import torch
from torch import Tensor, nn

from grader.checking.compare import describe
from grader.checking.exercise import Unusable
from grader.checking.plain import to_plain

State = tuple[Tensor, Tensor, Tensor]  # each (B,): which script, the position in it, astray or not

_MOST_STEPS = 300
NEVER_STOPS = f"Your loop was still running after {_MOST_STEPS} calls of `model.step`."


class ScriptedModel(nn.Module):
    """A source row whose first id is `i` writes `scripts[i]`, and then EOS for ever.

    Until its first EOS, a row must be fed SOS and then its own tokens. Otherwise it goes astray,
    and writes one of the top two ids: the highest if it takes this to be its first step.
    """

    def __init__(
        self,
        scripts: list[list[int]],
        lengths: tuple[int, ...],
        classes: int,
        sos_id: int,
        eos_id: int,
    ) -> None:
        super().__init__()
        self.scripts, self.lengths, self.classes = scripts, torch.tensor(lengths), classes
        self.width = 1 + max(map(len, scripts))
        rows = [[sos_id, *row] + [eos_id] * (self.width - len(row)) for row in scripts]
        self.table = torch.tensor(rows)
        self.ends = torch.tensor([row.index(eos_id) for row in rows])
        # A narrow lead, so that sampling cannot pass for argmax. Also a weight to ask for a device.
        self.lead = nn.Parameter(torch.tensor(0.5))
        self.steps_taken = 0

    def __repr__(self) -> str:
        rows = (f"row {i} writes {row}" for i, row in enumerate(self.scripts))
        astray = f"{self.classes - 2} or {self.classes - 1}"
        return "\n".join([*rows, f"a row writes {astray} once fed a wrong token or state"])

    def start(self, source: Tensor, source_lengths: Tensor) -> State:
        if source.dim() != 2 or source_lengths.shape != source.shape[:1]:
            raise Unusable("`model.start` takes `source`, (B, S), and `source_lengths`, (B,).")
        script = source[:, 0]
        if (source_lengths != self.lengths[script]).any():
            raise Unusable("`model.start` was not given each row's own length.")
        return script, torch.zeros_like(script), torch.zeros_like(script, dtype=torch.bool)

    def step(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        self.steps_taken += 1
        if self.steps_taken > _MOST_STEPS:
            raise Unusable(NEVER_STOPS)
        if not isinstance(state, tuple) or len(state) != 3:
            raise Unusable("`model.step` needs the state that `start` or `step` last returned.")
        script, position, astray = state
        if (
            not isinstance(tokens, Tensor)
            or tokens.shape != script.shape
            or tokens.dtype not in (torch.long, torch.int)
        ):
            raise Unusable(
                f"`model.step` was fed {describe(to_plain(tokens))}. "
                f"It takes one id for each row: {describe(to_plain(script))}."
            )
        astray = astray | (tokens != self.table[script, position]) & (position < self.ends[script])
        decoy = self.classes - 2 + (position == 0)
        chosen = torch.where(astray, decoy, self.table[script, position + 1])
        logits = self.lead * (torch.arange(self.classes) == chosen[:, None]) - 1
        return logits, (script, (position + 1).clamp(max=self.width - 1), astray)
