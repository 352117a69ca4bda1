"""Trains the model that lesson 14 generates with, and writes its weights into the package.

Run `python -m benchmarks.train_decoder`, and then `mindthepad build 14`. Another processor rounds
differently, and so arrives at other weights that are about as good.
"""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from grader.data.pronunciations import LETTERS, PHONEMES, load_pronunciations
from grader.data.vocabulary import EOS
from grader.training import WordBatch, train, word_batches
from grader.training.decoder import TOKENS, Decoder
from grader.training.generating import WEIGHTS

SEED = 0
STEPS = 7000
_IGNORED = -100


def as_rows(batch: WordBatch) -> tuple[Tensor, Tensor]:
    """Each word's prompt and completion in one row, and the labels of the completions."""
    # Letters keep their ids in the joint vocabulary, and the phonemes come after them.
    target = torch.where(
        batch.target > EOS, batch.target + len(TOKENS) - len(PHONEMES), batch.target
    )
    words = zip(batch.source, batch.source_lengths, target, strict=True)
    ids = pad_sequence([torch.cat([row[:n], said]) for row, n, said in words], batch_first=True)
    return ids, ids.masked_fill((ids != EOS) & (ids < len(LETTERS)), _IGNORED)


def completion_loss(model: Decoder, ids: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), labels[:, 1:].flatten())


def main() -> None:
    training, _ = load_pronunciations(final=True)
    torch.manual_seed(SEED)
    model = Decoder()
    batches = map(as_rows, word_batches(training, 64, SEED))
    train(model, completion_loss, batches, steps=STEPS, lr=7e-3)
    torch.save(model.half().cpu().state_dict(), WEIGHTS)


if __name__ == "__main__":
    main()
