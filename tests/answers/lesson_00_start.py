import torch

from tests.answers import right, wrong

for answer in (
    lambda batch, lengths: batch.mean(-1) * batch.shape[1] / lengths,
    lambda batch, lengths: torch.tensor([batch[i, :n].mean() for i, n in enumerate(lengths)]),
):
    right("fair_score")(answer)

for mistake, answer in (
    ("mean-over-padding", lambda batch, lengths: batch.sum(dim=1) / batch.shape[1]),
    ("pad-shares-real-id", lambda batch, lengths: batch.sum(1) / batch.count_nonzero(1)),
    (None, lambda batch, lengths: batch.sum(1) / lengths.unsqueeze(1)),
    ("divided-by-batch-total", lambda batch, lengths: batch.sum(dim=1) / len(batch)),
    ("ignores-inputs", lambda batch, lengths: torch.tensor([2.6667, 3.0, 5.5])),
    ("wrong-type", lambda batch, lengths: list(batch.sum(1) / lengths)),
):
    wrong("fair_score", mistake)(answer)

right("fair_score")(lambda batch, lengths: batch.sum(1) / (lengths + 1e-8))
for mistake, answer in (
    ("pad-shares-real-id", lambda batch, lengths: batch.sum(1) / (batch > 0).sum(1)),
    (None, lambda batch, lengths: (batch.sum(1) / lengths).long()),
    (None, lambda batch, lengths: batch.long().sum(1) / lengths),
    (None, lambda batch, lengths: (batch * (batch > 0)).sum(1) / lengths),
    (None, lambda batch, lengths: batch[:, :100].sum(1) / lengths),
):
    wrong("fair_score", mistake)(answer)

for mistake, answer in (
    ("sum-not-divided", lambda batch, lengths: torch.sum(batch, dim=-1)),
    ("score-divided-twice", lambda batch, lengths: torch.mean(batch, dim=1) / lengths),
    ("pooled-wrong-axis", lambda batch, lengths: sum(batch) / lengths),
):
    wrong("fair_score", mistake)(answer)
