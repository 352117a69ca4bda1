"""What lesson 13 uses and does not teach: batches of joined rows, and greedy scoring."""

import random
from collections.abc import Iterator, Sequence
from itertools import groupby

import torch
from torch import Tensor, nn

from grader.data.error_rates import ErrorRates, error_rates
from grader.data.pronunciations import Lexicon, clean_word
from grader.data.vocabulary import EOS, PAD
from grader.training.batches import check_batch_size
from grader.training.decoder import TOKENS, Block, prompt_ids, rotate, turns

Example = tuple[list[int], list[int]]  # a prompt and its completion
Batch = tuple[Tensor, Tensor, Tensor]  # ids (B, T), prompt lengths (B,) and whole lengths (B,)

_MOST_TOKENS = 32  # of a completion, for a model that never writes EOS


def queries_keys_values(block: Block, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What a block makes of `(B, T, E)`: each `(B, heads, T, D)`, with a column as the position."""
    projected = block.project(block.before_attention(x)).unflatten(2, (3, block.heads, -1))
    queries, keys, values = projected.permute(2, 0, 3, 1, 4)
    turn = turns(torch.arange(x.size(1), device=x.device)[None], queries.size(3))
    return rotate(queries, turn), rotate(keys, turn), values


def join_and_pad(examples: Sequence[Example], pad_id: int = PAD) -> Batch:
    """Each prompt and its completion in one row, padded on the right."""
    rows = [prompt + completion for prompt, completion in examples]
    lengths = [len(row) for row in rows]
    width = max(lengths)
    ids = torch.tensor([row + [pad_id] * (width - len(row)) for row in rows])
    return ids, torch.tensor([len(prompt) for prompt, _ in examples]), torch.tensor(lengths)


def bucketed_batches(examples: Sequence[Example], batch_size: int) -> Iterator[Batch]:
    """Batches of rows of similar length, in a seeded order, epoch after epoch without end."""
    check_batch_size(batch_size)
    if not examples:
        raise ValueError("There are no examples to make batches from.")
    shuffler, ordered = random.Random(0), list(examples)
    while True:
        shuffler.shuffle(ordered)
        ordered.sort(key=lambda example: len(example[0]) + len(example[1]))
        starts = range(0, len(ordered), batch_size)
        for start in shuffler.sample(starts, len(starts)):
            yield join_and_pad(ordered[start : start + batch_size])


@torch.no_grad()
def complete_words(model: nn.Module, words: Sequence[str]) -> list[list[str]]:
    """What the model writes after each word, always choosing its likeliest token.

    Words of one length go together, so nothing is padded. A word that the model cannot read raises
    WordError.
    """
    words = [clean_word(word) for word in words]
    device = next(model.parameters()).device
    written: dict[str, list[int]] = {}
    for length, alike in groupby(sorted(words, key=len), key=len):
        group = list(alike)
        ids = torch.tensor([prompt_ids(word) for word in group], device=device)
        for _ in range(_MOST_TOKENS):
            going = ids[:, -1] != EOS
            if not going.any():
                break
            chosen = torch.full_like(ids[:, -1], EOS)
            chosen[going] = model(ids[going])[:, -1].argmax(dim=1)
            ids = torch.cat([ids, chosen[:, None]], dim=1)
        written |= dict(zip(group, ids[:, length + 1 :].tolist(), strict=True))
    return [TOKENS.decode(written[word]) for word in words]


def completion_errors(model: nn.Module, lexicon: Lexicon) -> ErrorRates:
    """The phoneme and word error rates on the words of `lexicon`."""
    return error_rates(complete_words(model, list(lexicon)), list(lexicon.values()))
