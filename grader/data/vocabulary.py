"""Tokens to ids and back, for the pronunciation lessons."""

from collections.abc import Iterable

PAD, SOS, EOS = 0, 1, 2


class Vocabulary:
    """Numbers the three special tokens, then `tokens` in the order given."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = ["<pad>", "<sos>", "<eos>", *tokens]
        self.ids = {token: index for index, token in enumerate(self.tokens)}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        """The id of each token. Adds no special token."""
        return [self.ids[token] for token in tokens]

    def decode(self, ids: Iterable[int]) -> list[str]:
        """The tokens before the first EOS, without PAD or SOS. Takes a list or a 1-D tensor."""
        tokens = []
        for index in map(int, ids):
            if index == EOS:
                break
            if index not in (PAD, SOS):
                tokens.append(self.tokens[index])
        return tokens
