"""Models with no weights, whose next token depends on the word and on every token so far."""

import math
import random
from abc import ABC, abstractmethod
from functools import lru_cache

import torch
from torch import Tensor, nn

from grader.checking.exercise import Unusable

Ids = tuple[int, ...]
# The logit of a token that no beam should ever choose.
NEVER = -30.0

# For dog, ox and lynx: after these tokens, the probabilities of EOS, X and Y.
TOY_SCRIPTS = {
    (3, 1, 4): {
        "": (0.1, 0.5, 0.4),
        "X": (0.25, 0.4, 0.35),
        "Y": (0.9, 0.06, 0.04),
        "XX": (0.8, 0.15, 0.05),
    },
    (1, 5): {
        "": (0.1, 0.2, 0.7),
        "Y": (0.1, 0.5, 0.4),
        "YX": (0.4, 0.35, 0.25),
        "YY": (0.9, 0.06, 0.04),
    },
    (9, 2, 6, 5): {
        "": (0.1, 0.6, 0.3),
        "X": (0.05, 0.15, 0.8),
        "XY": (0.1, 0.7, 0.2),
        "XYX": (0.3, 0.5, 0.2),
    },
}
TOY_OTHERWISE = (0.7, 0.2, 0.1)


class ScriptedModel(nn.Module, ABC):
    """Its state is the word and the tokens fed so far, so a row in the wrong slot shows."""

    def __init__(self) -> None:
        super().__init__()
        # For answers that find the device from the model's first parameter.
        self.unused = nn.Parameter(torch.zeros(1), requires_grad=False)

    @abstractmethod
    def logits_after(self, word: Ids, fed: Ids) -> list[float]: ...

    def start(self, source: Tensor, source_lengths: Tensor) -> tuple[Tensor, ...]:
        # A first column of filler, since a tensor with no elements cannot be reshaped with -1.
        return source.clone(), source_lengths.clone(), torch.full((len(source), 1), -1)

    def step(self, tokens: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, tuple[Tensor, ...]]:
        source, lengths, fed = _checked(tokens, tuple(state))
        fed = torch.cat([fed, tokens.unsqueeze(1)], dim=1)
        rows = zip(source.tolist(), lengths.tolist(), fed.tolist(), strict=True)
        logits = [self.logits_after(tuple(ids[:n]), tuple(past[1:])) for ids, n, past in rows]
        return torch.tensor(logits), (source, lengths, fed)


def _checked(tokens: Tensor, state: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    if tokens.dim() != 1:
        raise Unusable(f"`model.step` takes tokens with one axis, not {tuple(tokens.shape)}.")
    if tokens.is_floating_point():
        raise Unusable("`model.step` takes integer ids, and these tokens are floats.")
    if [(part.dim(), len(part)) for part in state] != [(n, len(tokens)) for n in (2, 1, 2)]:
        shapes = ", ".join(str(tuple(part.shape)) for part in state)
        raise Unusable(f"`model.step` got {len(tokens)} tokens, and a state of shapes {shapes}.")
    return state


class ToyModel(ScriptedModel):
    """The lesson's model: it knows the three words, and says EOS, X or Y."""

    def __init__(self, ids: Ids = (0, 1, 2, 3, 4)) -> None:
        """`ids` are those of PAD, SOS, EOS, X and Y."""
        super().__init__()
        self.ids = ids

    def logits_after(self, word: Ids, fed: Ids) -> list[float]:
        names = dict(zip(self.ids, "_^.XY", strict=True))
        said = "".join(names.get(token, "?") for token in fed).removeprefix("^")
        probabilities = TOY_SCRIPTS.get(word, {}).get(said, TOY_OTHERWISE)
        # Plus 1, so that logits used without `log_softmax` give other scores.
        logits = [NEVER, NEVER, *(math.log(p) + 1 for p in probabilities)]
        return [logit for _, logit in sorted(zip(self.ids, logits, strict=True))]

    def extra_repr(self) -> str:
        return f"the lesson's, with X = {self.ids[3]} and Y = {self.ids[4]}"


class RandomScriptModel(ScriptedModel):
    """Logits drawn from `salt`. Words of different lengths may first end at different steps."""

    def __init__(self, salt: int, classes: int, sos_id: int, eos_id: int, pad_id: int) -> None:
        super().__init__()
        self.salt, self.classes = salt, classes
        self.sos_id, self.eos_id, self.pad_id = sos_id, eos_id, pad_id

    def logits_after(self, word: Ids, fed: Ids) -> list[float]:
        logits = list(_draw(self.classes, (self.salt, word, fed)))
        logits[self.sos_id] = logits[self.pad_id] = NEVER
        may_end = len(fed) > (len(word) - 1) % 4
        logits[self.eos_id] += 1.5 if may_end else NEVER
        return logits

    def extra_repr(self) -> str:
        return "its logits depend on the word and on every token so far"


@lru_cache(maxsize=8192)
def _draw(count: int, key: object) -> tuple[float, ...]:
    rng = random.Random(repr(key))
    return tuple(4 * rng.random() - 2 for _ in range(count))
