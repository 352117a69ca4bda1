"""What lesson 15 uses and does not teach: labelled documents, padded batches, and the loss."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from grader.data.pronunciations import Lexicon
from grader.data.vocabulary import PAD
from grader.training.decoder import examples

Document = tuple[list[int], list[int]]  # ids, and a label under each

_IGNORED = -100


def labelled_documents(lexicon: Lexicon) -> list[Document]:
    """Each prompt joined to its completion. Only the completion has labels, not shifted."""
    return [
        (prompt + completion, [_IGNORED] * len(prompt) + completion)
        for prompt, completion in examples(lexicon)
    ]


def pad_documents(documents: Sequence[Document]) -> tuple[Tensor, Tensor]:
    """Ids and labels `(B, T)`, with one document in each row, padded on the right."""
    width = max(len(ids) for ids, _ in documents)
    return (
        torch.tensor([ids + [PAD] * (width - len(ids)) for ids, _ in documents]),
        torch.tensor([labels + [_IGNORED] * (width - len(labels)) for _, labels in documents]),
    )


def token_losses(
    model: nn.Module,
    ids: Tensor,
    labels: Tensor,
    positions: Tensor | None = None,
    allowed: Tensor | None = None,
) -> Tensor:
    """For each label that is not -100, in reading order, its loss under the logits before it."""
    logits, targets = model(ids, positions, allowed)[:, :-1], labels[:, 1:]
    scored = targets != _IGNORED
    return F.cross_entropy(logits[scored], targets[scored], reduction="none")


def mean_loss(model: nn.Module, *batch: Tensor) -> Tensor:
    return token_losses(model, *batch).mean()
