import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

from tests.answers import right, wrong

ce = F.cross_entropy


def flat(logits, targets):
    return logits.view(-1, logits.size(-1)), targets.view(-1)


def each(logits, targets):
    return ce(logits.permute(0, 2, 1), targets, reduction="none")


for answer in (
    ce,
    lambda x, y: (x - x.max()).exp().sum().log() - (x - x.max())[y],
    lambda x, y: -F.log_softmax(x, dim=-1)[y.item()],
    lambda x, y: -(F.one_hot(y, len(x)) * x.log_softmax(0)).sum(),
):
    right("one_token_loss")(answer)
for mistake, answer in (
    ("log-after-softmax", lambda x, y: -x.softmax(0)[y].log()),
    ("log-after-softmax", lambda x, y: -torch.log(torch.exp(x[y]) / torch.exp(x).sum())),
    ("log-after-softmax", lambda x, y: -(F.softmax(x, dim=-1)[y.item()] + 1e-9).log()),
    ("log-after-softmax", lambda x, y: -x.softmax(0)[y].clamp(min=1e-12).log()),
    ("log-after-softmax", lambda x, y: x.exp().sum().log() - x[y]),
    ("ignores-inputs", lambda x, y: -x[y].softmax(0).log()),
    (None, lambda x, y: -x.softmax(0)[y].log2()),
    ("loss-sign-flipped", lambda x, y: torch.log(x.softmax(0)[y])),
    ("softmax-before-cross-entropy", lambda x, y: ce(x.softmax(0), y)),
    ("logits-not-normalised", F.nll_loss),
    (None, lambda x, y: -x.softmax(0)[x.argmax()].log()),
    (None, lambda x, y: -x.softmax(1)[y].log()),
    ("wrong-type", lambda x, y: -math.log(x.double().softmax(0)[y])),
    ("axis-of-size-one", lambda x, y: ce(x[None], y[None], reduction="none")),
    ("log-missing", lambda x, y: 1 - F.softmax(x, dim=-1)[y]),
    ("exp-missing", lambda x, y: -torch.log(x[y] / x.sum())),
):
    wrong("one_token_loss", mistake)(answer)

for answer in (
    lambda x, y: ce(*flat(x, y), reduction="none").view_as(y),
    lambda x, y: -x.log_softmax(-1).gather(-1, y[..., None])[..., 0],
    lambda x, y: nn.CrossEntropyLoss(reduction="none")(x.log_softmax(2).mT, y),
):
    right("token_losses")(answer)
for mistake, answer in (
    ("class-dim-last", lambda x, y: ce(x, y)),
    (
        "view-instead-of-permute",
        lambda x, y: ce(x.view(len(x), -1, x.size(1)), y, reduction="none"),
    ),
    ("class-dim-last", lambda x, y: ce(x.flatten(0, 1), y)),
    ("class-dim-last", lambda x, y: ce(x.mT, y[:, 1:])),
    ("log-after-softmax", lambda x, y: F.nll_loss(x.softmax(2).log().mT, y, reduction="none")),
    ("losses-reduced", lambda x, y: ce(x.transpose(1, 2), y)),
    ("losses-reduced", lambda x, y: ce(*flat(x, y)).view(y.shape)),
    ("left-flattened", lambda x, y: ce(*flat(x, y), reduction="none")),
    (None, lambda x, y: ce(x.mT, y, reduction=None)),
    ("tensor-used-as-number", lambda x, y: nn.CrossEntropyLoss(x.mT, y, reduction="none")),
    (None, lambda x, y: ce(x.mT, y, reduction="none", ignore_index=0)),
    ("loops-over-batch", lambda x, y: torch.cat([each(x[[b]], y[[b]]) for b in range(len(x))])),
    ("softmax-before-cross-entropy", lambda x, y: each(F.softmax(x, dim=-1), y)),
    ("logits-not-normalised", lambda x, y: -x.gather(2, y[..., None])[..., 0]),
):
    wrong("token_losses", mistake)(answer)


@right("masked_loss")
def on_packed_data(logits, targets, pad_id):
    lengths = (targets != pad_id).sum(1)
    packed = (pack_padded_sequence(x, lengths, True, False).data for x in (logits, targets))
    return ce(*packed)


@wrong("masked_loss", "changes-input")
def relabels_the_callers_targets(logits, targets, pad_id):
    targets[targets == pad_id] = -100
    return ce(*flat(logits, targets))


for answer in (
    lambda x, y, p: nn.CrossEntropyLoss(ignore_index=p)(x.transpose(1, 2), y),
    lambda x, y, p: ce(x[y != p], y[y != p]),
    lambda x, y, p: ce(*flat(x.log_softmax(-1), y.masked_fill(y == p, -100))),
    lambda x, y, p: (each(x, y) * (y != p)).sum() / ((y != p).sum() + 1e-8),
    lambda x, y, p: -x.log_softmax(2).gather(2, y[..., None])[y != p].mean(),
    lambda x, y, p: ce(x.masked_fill((y == p)[..., None], -1e9).mT, y, ignore_index=p),
):
    right("masked_loss")(answer)
for mistake, answer in (
    (
        "log-after-softmax",
        lambda x, y, p: -x.softmax(2).gather(2, y[..., None]).log()[y != p].mean(),
    ),
    (None, lambda x, y, p: (kept := each(x, y) * (y != p)).sum() / kept.count_nonzero()),
    (None, lambda x, y, p: each(x, y)[y != p].sum() / (y != p).sum().clamp(min=2)),
    (None, lambda x, y, p: each(x, y)[:, :256][y[:, :256] != p].mean()),
    ("padding-counted-in-loss", lambda x, y, p: ce(*flat(x, y))),
    ("padding-counted-in-loss", lambda x, y, p: (ce(x.mT, y) * (y != p)).sum() / (y != p).sum()),
    ("mask-after-reduction", lambda x, y, p: (ce(x.mT, y) * (y != p)).mean()),
    ("loss-divided-by-all-positions", lambda x, y, p: (each(x, y) * (y != p)).mean()),
    ("class-dim-last", lambda x, y, p: nn.CrossEntropyLoss(ignore_index=p)(x, y)),
    ("class-dim-last", lambda x, y, p: ce(x, y)),
    (
        "view-instead-of-permute",
        lambda x, y, p: ce(x.view(len(x), -1, y.size(1)), y, None, None, p),
    ),
    ("softmax-before-cross-entropy", lambda x, y, p: ce(x[y != p].softmax(1), y[y != p])),
    ("pad-id-assumed-zero", lambda x, y, p: each(x, y)[y > 0].mean()),
    ("class-dim-last", lambda x, y, p: ce(x, y.view(-1), ignore_index=p)),
    ("logits-not-normalised", lambda x, y, p: F.nll_loss(*flat(x, y), ignore_index=p)),
    ("loss-divided-twice", lambda x, y, p: ce(*flat(x, y), ignore_index=p) / (y != p).sum()),
    (None, lambda x, y, p: ce(x.mT, y, reduction="avg")),
    ("tensor-used-as-number", lambda x, y, p: nn.CrossEntropyLoss(*flat(x, y), ignore_index=p)),
    ("pad-id-given-as-weight", lambda x, y, p: ce(x.mT, y, p)),
    ("pad-id-given-as-weight", lambda x, y, p: nn.CrossEntropyLoss(p)(x.mT, y)),
    ("pad-id-assumed-zero", lambda x, y, p: each(x, y)[y != p].sum() / y.count_nonzero()),
    ("real-ids-assumed-above-pad", lambda x, y, p: each(x, y)[y > p].mean()),
    (None, lambda x, y, p: ce(x.mT, y)[y != p].mean()),
    (None, lambda x, y, p: ce(*flat(x, y), reduction="none")[y != p].mean()),
    (None, lambda x, y, p: each(x, y)[y != p]),
    ("masked-by-prediction", lambda x, y, p: each(x, y)[x.argmax(-1) != p].mean()),
    ("wrong-type", lambda x, y, p: ce(*flat(x, y), ignore_index=p).item()),
    ("cuts-gradient", lambda x, y, p: torch.tensor(each(x, y)[y != p].tolist()).mean()),
    (None, lambda x, y, p: ce(*flat(x, y), ignore_index=p, label_smoothing=0.1)),
    ("sum-includes-padding", lambda x, y, p: ce(*flat(x, y), reduction="sum") / (y != p).sum()),
    ("total-divided-wrongly", lambda x, y, p: each(x, y)[y != p].sum() / len(y)),
    (
        "mean-of-batch-means",
        lambda x, y, p: ((each(x, y) * (y != p)).sum(1) / (y != p).sum(1)).mean(),
    ),
    ("targets-masked-not-losses", lambda x, y, p: ce(*flat(x, y.masked_fill(y == p, 0)))),
    ("logits-masked-not-losses", lambda x, y, p: ce(*flat(x * (y != p)[..., None], y))),
):
    wrong("masked_loss", mistake)(answer)


def hits(logits, targets):
    return logits.argmax(-1).eq(targets)


for answer in (
    lambda x, y, p: (hits(x, y) & (y != p)).sum() / (y != p).sum(),
    lambda x, y, p: np.mean((x.softmax(2).max(2).indices == y)[y != p].numpy()),
    lambda x, y, p: 1 - (x[y != p].argmax(1) != y[y != p]).sum().item() / y.ne(p).sum().item(),
):
    right("token_accuracy")(answer)
for mistake, answer in (
    ("padding-counted-in-accuracy", lambda x, y, p: hits(x, y).sum().item() / y.numel()),
    ("sum-includes-padding", lambda x, y, p: hits(x, y).sum() / (y != p).sum()),
    ("loss-divided-by-all-positions", lambda x, y, p: (hits(x, y) & (y != p)).float().mean()),
    (None, lambda x, y, p: int(hits(x, y)[y != p].sum())),
    ("axes-not-lined-up", lambda x, y, p: ((x.argmax(1) == y) & (y != p)).sum() / (y != p).sum()),
    (None, lambda x, y, p: (x.argmax() == y)[y != p].sum() / (y != p).sum()),
    ("largest-logit-for-its-class", lambda x, y, p: (x.max(2)[0] == y)[y != p].float().mean()),
    ("largest-logit-for-its-class", lambda x, y, p: (x.max(2) == y)[y != p].float().mean()),
    (None, lambda x, y, p: hits(x, y)[y != p].sum() // (y != p).sum()),
    (
        "padding-made-to-match",
        lambda x, y, p: (x.argmax(2) * (y != p) == y * (y != p)).float().mean(),
    ),
    (None, lambda x, y, p: hits(x.relu(), y)[y != p].float().mean()),
    (None, lambda x, y, p: (x.softmax(2).gather(2, y[..., None]) > 0.5)[y != p].float().mean()),
    ("ignores-inputs", lambda x, y, p: 0.0),
    (None, lambda x, y, p: hits(x, y)[y != p].mean()),
    ("total-divided-wrongly", lambda x, y, p: hits(x, y)[y != p].sum() / len(y)),
    (
        "mean-of-batch-means",
        lambda x, y, p: ((hits(x, y) & (y != p)).sum(1) / (y != p).sum(1)).mean(),
    ),
    ("pad-id-assumed-zero", lambda x, y, p: hits(x, y)[y != 0].float().mean()),
    ("real-ids-assumed-above-pad", lambda x, y, p: hits(x, y)[y > p].float().mean()),
    ("masked-by-prediction", lambda x, y, p: hits(x, y)[x.argmax(-1) != p].float().mean()),
):
    wrong("token_accuracy", mistake)(answer)


def real(x, lengths):
    return (torch.arange(x.size(1)) < lengths[:, None])[..., None]


for answer in (
    lambda x, y, n: ((x - y) ** 2 * real(x, n)).sum() / (n.sum() * x.size(2)),
    lambda x, y, n: (x - y.detach()).pow(2).masked_select(real(x, n)).mean(),
    lambda x, y, n: F.mse_loss(x, y, reduction="none").mean(2)[real(x, n)[..., 0]].mean(),
):
    right("masked_mse")(answer)
for mistake, answer in (
    ("padding-counted-in-loss", lambda x, y, n: F.mse_loss(x, y)),
    ("mask-after-reduction", lambda x, y, n: (F.mse_loss(x, y) * real(x, n)).mean()),
    ("loss-divided-by-all-positions", lambda x, y, n: F.mse_loss(x * real(x, n), y * real(x, n))),
    ("features-not-counted", lambda x, y, n: ((x - y) ** 2 * real(x, n)).sum() / real(x, n).sum()),
    (
        "width-ignored",
        lambda x, y, n: (x - y)[torch.arange(n.max()) < n[:, None]].pow(2).mean(),
    ),
    (None, lambda x, y, n: (kept := (x - y) ** 2 * real(x, n)).sum() / kept.count_nonzero()),
    ("one-side-masked", lambda x, y, n: F.mse_loss(x * real(x, n), y)),
    ("axes-not-lined-up", lambda x, y, n: ((x - y) ** 2 * real(x, n)[..., 0]).sum() / n.sum()),
    ("sum-includes-padding", lambda x, y, n: ((x - y) ** 2).sum() / (n.sum() * x.size(2))),
    (
        "mean-of-batch-means",
        lambda x, y, n: sum(F.mse_loss(x[b, :k], y[b, :k]) for b, k in enumerate(n)) / len(n),
    ),
    (
        "length-mask-off-by-one",
        lambda x, y, n: (x - y)[torch.arange(x.size(1)) <= n[:, None]].pow(2).mean(),
    ),
    ("cut-at-the-longest", lambda x, y, n: F.mse_loss(x[:, : max(n)], y[:, : max(n)])),
    ("pad-shares-real-id", lambda x, y, n: F.mse_loss(x[y != 0], y[y != 0])),
):
    wrong("masked_mse", mistake)(answer)


def counts(batches, pad_id):
    return [int(batch.ne(pad_id).sum()) for batch in batches]


@right("epoch_loss")
def running_totals(losses, batches, pad_id):
    total = tokens = 0
    for loss, targets in zip(losses, batches, strict=True):
        count = (targets != pad_id).sum()
        total += loss * count
        tokens += count
    return total / tokens


right("epoch_loss")(lambda losses, ys, p: np.average(losses, weights=counts(ys, p)))
for mistake, answer in (
    ("mean-of-batch-means", lambda losses, ys, p: sum(losses) / len(losses)),
    ("mean-of-batch-means", lambda ls, ys, p: np.average(ls, weights=[len(y != p) for y in ys])),
    ("weighted-by-all-positions", lambda ls, ys, p: np.average(ls, 0, [y.numel() for y in ys])),
    ("pad-id-assumed-zero", lambda losses, ys, p: np.average(losses, weights=counts(ys, 0))),
    ("loss-divided-twice", lambda losses, ys, p: sum(losses) / sum(counts(ys, p))),
    (None, lambda losses, ys, p: sum(losses) / (ys != p).sum()),
    ("stack-without-padding", lambda losses, ys, p: (torch.stack(ys) != p).sum()),
    (None, lambda ls, ys, p: np.average(ls, weights=np.multiply(counts(ys, p), np.sign(ls)))),
    ("total-divided-wrongly", lambda losses, ys, p: np.dot(losses, counts(ys, p)) / len(ys)),
):
    wrong("epoch_loss", mistake)(answer)


def total(logits, targets, pad_id):
    return ce(*flat(logits, targets), ignore_index=pad_id, reduction="sum")


def guarded(zero):
    return lambda x, y, p: ce(x[y != p], y[y != p]) if (y != p).any() else zero(x)


def by_hand(x, y, p):
    return (each(x, y.clamp(0, x.size(2) - 1)) * (y != p)).sum() / (y != p).sum()


for answer in (
    guarded(lambda x: x.sum() * 0),
    guarded(lambda x: torch.tensor(0.0, requires_grad=True)),
    lambda x, y, p: ce(x.mT, y, ignore_index=p).nan_to_num(),
    lambda x, y, p: total(x, y, p) / ((y != p).sum() + 1e-8),
    lambda x, y, p: total(x, y, p) / max(1, (y != p).sum().item()),
):
    right("safe_masked_loss")(answer)
for mistake, answer in (
    ("all-padding-nan", by_hand),
    ("all-padding-nan", lambda x, y, p: ce(x[y != p], y[y != p])),
    ("wrong-gradient", lambda x, y, p: by_hand(x, y, p).nan_to_num()),
    ("cuts-gradient", guarded(lambda x: torch.tensor(0.0))),
    ("wrong-type", guarded(lambda x: 0.0)),
    ("pad-id-looked-up", lambda x, y, p: each(x, y)[y != p].sum() / (y != p).sum().clamp(min=1)),
    ("pad-id-looked-up", lambda x, y, p: -x.log_softmax(2).gather(2, y[..., None])[y != p].mean()),
    (None, lambda x, y, p: ce(x.mT, y, ignore_index=p, reduction=sum)),
    ("pad-id-given-as-weight", lambda x, y, p: ce(x.mT, y, p, reduction="sum")),
    (None, lambda x, y, p: total(x, y, p)[y != p]),
    ("tensor-used-as-number", lambda x, y, p: total(x, y, p) if y != p else 0),
    (None, lambda x, y, p: total(x, y, p) / (y != p).sum().clamp(min=2)),
    (
        "log-after-softmax",
        lambda x, y, p: (
            F.nll_loss(x.softmax(2).log().mT, y, ignore_index=p, reduction="sum")
            / (y != p).sum().clamp(min=1)
        ),
    ),
    ("count-inflated", lambda x, y, p: total(x, y, p) / (1 + (y != p).sum())),
    ("class-dim-last", lambda x, y, p: ce(x, y, ignore_index=p).nan_to_num()),
    ("class-dim-last", lambda x, y, p: ce(x[y != p], y)),
    (
        "loss-divided-by-all-positions",
        lambda x, y, p: ce(x.mT, y, ignore_index=p, reduction="none").mean(),
    ),
    ("total-divided-wrongly", lambda x, y, p: total(x, y, p) / len(y)),
    ("loss-divided-twice", lambda x, y, p: ce(x.mT, y, ignore_index=p) / max(1, (y != p).sum())),
    ("pad-id-assumed-zero", lambda x, y, p: total(x, y, p) / max(1, y.count_nonzero())),
    (
        "view-instead-of-permute",
        lambda x, y, p: ce(x.view(len(x), -1, y.size(1)), y, ignore_index=p).nan_to_num(),
    ),
    (
        "softmax-before-cross-entropy",
        lambda x, y, p: total(x.softmax(-1), y, p) / max(1, (y != p).sum()),
    ),
):
    wrong("safe_masked_loss", mistake)(answer)
