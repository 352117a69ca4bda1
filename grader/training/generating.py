"""What lesson 14 needs and does not teach: a trained model, and showing and scoring its tokens."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from grader import data, pictures
from grader.data.error_rates import error_rates
from grader.data.pronunciations import Lexicon
from grader.data.vocabulary import PAD
from grader.training.decoder import TOKENS, Decoder

WEIGHTS = Path(data.__file__).with_name("decoder.pt")


def trained_decoder() -> Decoder:
    """The model that `benchmarks.train_decoder` trained: on the CPU, in float32 and eval mode."""
    model = Decoder()
    model.load_state_dict(torch.load(WEIGHTS, weights_only=True))
    return model.eval()


def as_text(ids: Iterable[Any]) -> str:
    """Every token of a row, the special ones too."""
    return " ".join(TOKENS.tokens[int(index)] for index in ids)


def token_grid(ids: Tensor, **options: Any) -> pictures.Picture:
    """A batch drawn as its tokens. The options are those of `pictures.grid`."""
    names = [[TOKENS.tokens[index].strip("<>") for index in row] for row in ids.tolist()]
    return pictures.grid(names, padding=ids == PAD, **options)


def score(completions: Sequence[Sequence[int]], words: Sequence[str], lexicon: Lexicon) -> float:
    """The phoneme error rate of these words' completions."""
    said = [TOKENS.decode(completion) for completion in completions]
    return error_rates(said, [lexicon[word] for word in words]).phoneme
