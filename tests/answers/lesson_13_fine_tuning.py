import math

import torch
import torch.nn.functional as F
from torch import nn

from tests.answers import right, wrong

ce = F.cross_entropy
INF = float("inf")


def register(exercise, rights, wrongs):
    for answer in rights:
        right(exercise)(answer)
    for mistake, answer in wrongs:
        wrong(exercise, mistake)(answer)


def lower(x, diagonal=0):
    return torch.tril(torch.ones(x.shape[-1], x.shape[-1]), diagonal)


def dots(q, k):
    return torch.matmul(q, k.transpose(-2, -1)) / math.sqrt(q.shape[-1])


def attention(
    score=dots,
    hide=lambda s: s.masked_fill(lower(s) == 0, -INF),
    weigh=lambda s: F.softmax(s, dim=-1),
):
    def answer(queries, keys, values):
        weights = weigh(hide(score(queries, keys)))
        return torch.einsum("bhqk,bhkd->bhqd", weights, values), weights

    return answer


def scaled_late(q, k, v):
    return [x / math.sqrt(q.size(-1)) for x in attention(score=lambda q, k: q @ k.mT)(q, k, v)]


def with_sdpa(q, k, v):
    identity = torch.eye(q.size(2)).expand(*q.shape[:2], -1, -1)
    return [F.scaled_dot_product_attention(q, k, x, is_causal=True) for x in (v, identity)]


register(
    "causal_attention",
    (
        attention(),
        attention(hide=lambda s: s + torch.full(s.shape[2:], -INF).triu(1)),
        attention(hide=lambda s: torch.where(lower(s).bool(), s, -1e9)),
        attention(hide=lambda s: s - 1e4 * (1 - lower(s))),
        with_sdpa,
    ),
    (
        ("later-keys-read", attention(hide=lambda s: s)),
        ("next-key-read", attention(hide=lambda s: s.masked_fill(lower(s, 1) == 0, -INF))),
        (
            "causal-diagonal-hidden",
            attention(hide=lambda s: s.masked_fill(lower(s, -1) == 0, -INF)),
        ),
        ("earlier-keys-hidden", attention(hide=lambda s: s.masked_fill(lower(s).bool(), -INF))),
        ("earlier-keys-hidden", attention(hide=lambda s: s.masked_fill(lower(s).T == 0, -INF))),
        ("later-scores-still-count", attention(hide=torch.tril)),
        ("later-scores-still-count", attention(hide=lambda s: s + lower(s))),
        ("later-keys-in-softmax", attention(hide=lambda s: s.softmax(-1), weigh=torch.tril)),
        ("later-keys-can-win", attention(hide=lambda s: s.masked_fill(lower(s) == 0, -100))),
        ("zero-score-hidden", attention(hide=lambda s: s.masked_fill(s.tril() == 0, -INF))),
        ("scores-scaled-wrongly", attention(score=lambda q, k: q @ k.mT)),
        ("scores-scaled-wrongly", attention(score=lambda q, k: q @ k.mT / k.shape[-1])),
        ("scores-scaled-wrongly", attention(score=lambda q, k: q @ k.mT / math.sqrt(2))),
        ("scaled-after-softmax", scaled_late),
        (
            "softmax-by-hand-underflows",
            attention(hide=lambda s: s.exp() * lower(s), weigh=lambda e: e / e.sum(-1)[..., None]),
        ),
        ("weights-left-out", F.scaled_dot_product_attention),
        ("queries-and-keys-exchanged", attention(score=lambda q, k: dots(k, q))),
        ("scores-for-weights", lambda q, k, v: (attention()(q, k, v)[0], dots(q, k))),
        ("weights-left-out", lambda q, k, v: with_sdpa(q, k, v)[0]),
        ("softmax-wrong-axis", attention(weigh=lambda s: s.softmax(dim=2))),
        ("softmax-wrong-axis", attention(weigh=lambda s: s.softmax(dim=0))),
        ("infinity-times-zero", attention(hide=lambda s: s - INF * (1 - lower(s)))),
        (
            "view-instead-of-permute",
            attention(score=lambda q, k: dots(q, k.view(*k.shape[:2], -1, k.size(2)).mT)),
        ),
        ("results-swapped", lambda q, k, v: attention()(q, k, v)[::-1]),
        ("mask-not-bool", attention(hide=lambda s: s.masked_fill(1 - lower(s), -INF))),
    ),
)


def labelled(keep, filler=-100):
    def answer(ids, prompt_lengths, lengths):
        t = torch.arange(ids.shape[1])[None]
        return torch.where(keep(t, prompt_lengths[:, None], lengths[:, None], ids), ids, filler)

    return answer


def between(t, p, n, ids):
    return (p <= t) & (t < n)


def assigned(ids, prompt_lengths, lengths, copy=torch.clone):
    labels, t = copy(ids), torch.arange(ids.size(1)).expand_as(ids)
    labels[t < prompt_lengths.view(-1, 1)] = -100
    labels[t >= lengths.view(-1, 1)] = -100
    return labels


def as_wide_as_the_longest(ids, prompt_lengths, lengths):
    t = torch.arange(int(max(lengths)))
    return torch.where(between(t, prompt_lengths[:, None], lengths[:, None], ids), ids, -100)


register(
    "completion_labels",
    (labelled(between), assigned, labelled(lambda t, p, n, ids: (t < p) ^ (t < n))),
    (
        ("prompt-labelled", labelled(lambda t, p, n, ids: t < n)),
        ("completion-starts-late", labelled(lambda t, p, n, ids: (p < t) & (t < n))),
        ("completion-starts-early", labelled(lambda t, p, n, ids: (p <= t + 1) & (t < n))),
        ("labels-shifted-early", lambda *inputs: assigned(*inputs)[:, 1:]),
        ("length-taken-for-completion", labelled(lambda t, p, n, ids: (p <= t) & (t - p < n))),
        ("ignored-label-wrong", labelled(between, 0)),
        ("nothing-ignored", labelled(lambda t, p, n, ids: (p <= t) | (t < n))),
        ("one-prompt-length-for-all", lambda ids, p, n: assigned(ids, p.max(), n)),
        ("mask-for-labels", lambda *inputs: assigned(*inputs) != -100),
        ("padding-counted-in-loss", labelled(lambda t, p, n, ids: p <= t)),
        ("pad-shares-real-id", labelled(lambda t, p, n, ids: (p <= t) & (ids != 2))),
        ("pad-shares-real-id", labelled(lambda t, p, n, ids: (p <= t) & (ids > 0))),
        ("length-mask-off-by-one", labelled(lambda t, p, n, ids: (p <= t) & (t <= n))),
        ("last-real-step-masked", lambda ids, p, n: assigned(ids, p, n - 1)),
        ("mask-inverted", labelled(lambda t, p, n, ids: (t < p) | (t >= n))),
        ("width-ignored", as_wide_as_the_longest),
        ("tensor-used-as-number", labelled(lambda t, p, n, ids: p <= t < n)),
        ("changes-input", lambda *inputs: assigned(*inputs, copy=lambda ids: ids)),
        (
            "loops-over-batch",
            lambda ids, p, n: torch.cat([assigned(ids[[b]], p[b], n[b]) for b in range(len(n))]),
        ),
    ),
)


def gathered(x, y, log=lambda x: F.log_softmax(x, dim=-1)):
    """Of tensors that are lined up already."""
    picked = torch.gather(log(x), -1, y.masked_fill(y == -100, 0).unsqueeze(-1)).squeeze(-1)
    return picked * (y != -100), y != -100


def shifted(x, y, **options):
    return gathered(x[:, :-1], y[:, 1:], **options)


def unshifted_mask(x, y):
    kept = y[:, :-1] != -100
    return shifted(x, y.clamp(min=0))[0] * kept, kept


def inverted_mask(x, y):
    kept = y[:, 1:] != -100
    return shifted(x, y.clamp(min=0))[0].masked_fill(kept, 0), kept


def viewed(x, y):
    x, y = x[:, :-1], y[:, 1:]
    return -ce(x.reshape(len(x), -1, x.size(1)), y, reduction="none"), y != -100


# Each gives every token's log-probability, and the mask of those that it counts.
WRONGLY_PICKED = (
    ("targets-not-shifted", gathered),
    ("targets-not-shifted", lambda x, y: gathered(x[:, 1:], y[:, 1:])),
    ("shifted-backwards", lambda x, y: gathered(x[:, 1:], y[:, :-1])),
    ("shifted-twice", lambda x, y: shifted(x[:, :-1], y[:, 1:])),
    ("shift-wraps-round", lambda x, y: gathered(x, torch.roll(y, -1, dims=1))),
    ("shifted-across-rows", lambda x, y: gathered(x[:-1], y[1:])),
    ("mask-inverted", inverted_mask),
    ("mask-not-shifted", unshifted_mask),
    ("ignored-label-scored", lambda x, y: shifted(x, y.clamp(min=0))),
    ("class-zero-ignored", lambda x, y: shifted(x, y.where(y > 0, -100))),
    ("not-log-probabilities", lambda x, y: shifted(x, y, log=lambda x: x)),
    ("not-log-probabilities", lambda x, y: shifted(x, y, log=nn.Softmax(-1))),
    ("loss-for-log-probability", lambda x, y: shifted(x, y, log=lambda x: -x.log_softmax(2))),
    ("ignored-label-looked-up", lambda x, y: (x[:, :-1].gather(2, y[:, 1:, None])[..., 0], y)),
    ("ignore-index-changed", lambda x, y: (-ce(x[:, :-1].mT, y[:, 1:], ignore_index=0), y)),
    ("softmax-wrong-axis", lambda x, y: shifted(x, y, log=nn.LogSoftmax(1))),
    ("softmax-wrong-axis", lambda x, y: shifted(x.log_softmax(1), y, log=lambda x: x)),
    ("softmax-before-cross-entropy", lambda x, y: shifted(x.softmax(-1), y)),
    ("log-after-softmax", lambda x, y: shifted(x, y, log=lambda x: x.softmax(2).log())),
    ("view-instead-of-permute", viewed),
    ("class-dim-last", lambda x, y: (-ce(x.mT, y[:, 1:], reduction="none"), y)),
)


def reduced(pick, reduce):
    return lambda logits, labels: reduce(*pick(logits, labels))


def row_sums(picked, scored):
    return picked.sum(-1)


def token_mean(picked, scored):
    return -picked.sum() / scored.sum()


def in_place(logits, labels):
    scored = labels[:, 1:] != -100
    labels[labels == -100] = 0
    return (shifted(logits, labels)[0] * scored).sum(1)


register(
    "sequence_log_probs",
    (
        reduced(shifted, row_sums),
        lambda x, y: -ce(x.mT, F.pad(y[:, 1:], (0, 1), value=-100), reduction="none").sum(1),
        lambda x, y: -F.nll_loss(x[:, :-1].log_softmax(2).mT, y[:, 1:], reduction="none").sum(1),
    ),
    (
        *((mistake, reduced(pick, row_sums)) for mistake, pick in WRONGLY_PICKED),
        ("log-probabilities-averaged", reduced(shifted, lambda p, m: p.sum(1) / m.sum(1))),
        ("one-score-for-the-batch", lambda x, y: -ce(x[:, :-1].mT, y[:, 1:], reduction="sum")),
        ("log-probabilities-not-summed", lambda x, y: shifted(x, y)[0]),
        ("pooled-wrong-axis", lambda x, y: shifted(x, y)[0].sum(dim=0)),
        ("changes-input", in_place),
        ("cuts-gradient", lambda x, y: shifted(x.detach(), y)[0].sum(1)),
    ),
)

register(
    "completion_loss",
    (
        reduced(shifted, token_mean),
        lambda x, y: nn.CrossEntropyLoss()(x[:, :-1].permute(0, 2, 1), y[:, 1:]),
        lambda x, y: ce(x[:, :-1][y[:, 1:] >= 0], y[:, 1:][y[:, 1:] >= 0]),
    ),
    (
        *((mistake, reduced(pick, token_mean)) for mistake, pick in WRONGLY_PICKED),
        ("first-column-counted", lambda x, y: -shifted(x, y)[0].sum() / y.ne(-100).sum()),
        ("loss-divided-by-all-positions", lambda x, y: -shifted(x, y)[0].mean()),
        ("total-divided-wrongly", lambda x, y: -shifted(x, y)[0].sum(1).mean()),
        ("sum-not-divided", lambda x, y: ce(x[:, :-1].mT, y[:, 1:], reduction="sum")),
        ("loss-divided-twice", lambda x, y: ce(x[:, :-1].mT, y[:, 1:]) / y[:, 1:].ge(0).sum()),
        ("mean-of-batch-means", reduced(shifted, lambda p, m: -(p.sum(1) / m.sum(1)).mean())),
        ("shifted-across-rows", lambda x, y: ce(x.flatten(0, 1)[:-1], y.flatten()[1:])),
        ("more-than-one-loss", lambda x, y: ce(x[:, :-1].mT, y[:, 1:], reduction="none")),
        ("more-than-one-loss", reduced(shifted, lambda p, m: -p.sum(1) / m.sum(1))),
        ("view-not-contiguous", lambda x, y: ce(x[:, :-1].view(-1, x.size(2)), y[:, 1:].view(-1))),
    ),
)


def by_excess(prompt, completion, limit):
    excess = max(0, len(prompt) + len(completion) - limit)
    prompt = prompt[min(excess, len(prompt) - 1) :]
    return prompt, completion[: limit - len(prompt)]


def popped(prompt, completion, limit, least=1, ends=(0, -1), copy=list):
    prompt, completion = copy(prompt), copy(completion)
    while len(prompt + completion) > limit and len(prompt) > least:
        prompt.pop(ends[0])
    while len(prompt + completion) > limit:
        completion.pop(ends[1])
    return [prompt, completion]


def negative_excess(prompt, completion, limit):
    prompt = prompt[min(len(prompt + completion) - limit, len(prompt) - 1) :]
    return prompt, completion[: limit - 1]


def with_ending(prompt, completion, limit):
    prompt, kept = by_excess(prompt, completion, limit)
    return prompt, [*kept[:-1], completion[-1]]


register(
    "fit_example",
    (by_excess, popped),
    (
        ("completion-cut-first", lambda p, c, n: (p[:n], (p + c)[len(p) : n])),
        ("prompt-cut-at-its-end", lambda p, c, n: popped(p, c, n, ends=(-1, -1))),
        ("prompt-emptied", lambda p, c, n: popped(p, c, n, least=0)),
        ("slice-of-no-room", lambda p, c, n: (p[-(n - len(c)) :], c)),
        ("completion-never-cut", lambda p, c, n: (p[-max(1, n - len(c)) :], c)),
        ("completion-never-cut", lambda p, c, n: (p[-max(1, n - len(c)) :], c[:n])),
        (
            "completion-emptied",
            lambda p, c, n: (by_excess(p, c, n)[0], c[: -max(len(c) + 1 - n, 0)]),
        ),
        ("completion-cut-at-its-start", lambda p, c, n: popped(p, c, n, ends=(0, 0))),
        ("ending-put-back", with_ending),
        ("short-example-cut", negative_excess),
        ("prompt-always-one-token", lambda p, c, n: ([p[-1]], c[: n - 1])),
        ("each-part-cut-alone", lambda p, c, n: (p[-n:], c[:n])),
        ("example-joined", lambda p, c, n: [i for part in popped(p, c, n) for i in part]),
        ("changes-input", lambda p, c, n: popped(p, c, n, copy=lambda ids: ids)),
    ),
)


def scored(labels):
    return int(labels[:, 1:].ne(-100).sum())


def loss_of(model, ids, labels, reduction="sum"):
    return ce(model(ids)[:, :-1].transpose(1, 2), labels[:, 1:], reduction=reduction)


def loop(share=lambda m, x, y, n, k: loss_of(m, x, y) / n, count=scored, report=sum, clear=False):
    def answer(model, micro_batches):
        total, shares = sum(count(labels) for _, labels in micro_batches), []
        for ids, labels in micro_batches:
            if clear:
                model.zero_grad()
            loss = share(model, ids, labels, total, len(micro_batches))
            loss.backward()
            shares.append(loss.detach())
        return report(shares)

    return answer


def divided_afterwards(model, micro_batches, scale_gradients=True):
    model.zero_grad()
    total = loop(lambda m, x, y, n, k: loss_of(m, x, y))(model, micro_batches)
    count = sum(scored(labels) for _, labels in micro_batches)
    for weight in model.parameters() if scale_gradients else ():
        weight.grad /= count
    return float(total) / count


def weighted_means(model, micro_batches):
    count, loss = sum(scored(labels) for _, labels in micro_batches), 0
    for ids, labels in micro_batches:
        mean = loss_of(model, ids, labels, "mean")
        if not mean.isnan():
            (mean * scored(labels) / count).backward()
            loss = loss + mean * scored(labels) / count
    return loss


def one_sum(model, micro_batches, backward=torch.autograd.backward):
    total = sum(loss_of(model, *pair) for pair in micro_batches)
    loss = total / sum(scored(labels) for _, labels in micro_batches)
    backward(loss)
    return loss


def running_total(model, micro_batches):
    count, loss = sum(scored(labels) for _, labels in micro_batches), 0
    for pair in micro_batches:
        loss = loss + loss_of(model, *pair) / count
        loss.backward()
    return loss


def returns_early(model, micro_batches):
    count = sum(scored(labels) for _, labels in micro_batches)
    for pair in micro_batches:
        (loss := loss_of(model, *pair) / count).backward()
        return loss


def running_count(model, micro_batches):
    count = total = 0
    for ids, labels in micro_batches:
        count += scored(labels)
        loss = loss_of(model, ids, labels) / count
        loss.backward()
        total += loss.item()
    return total


register(
    "accumulate_gradients",
    (loop(), divided_afterwards, weighted_means),
    (
        ("mean-of-batch-means", loop(lambda m, x, y, n, k: loss_of(m, x, y, "mean") / k)),
        ("micro-batch-means-added", loop(lambda m, x, y, n, k: loss_of(m, x, y, "mean"))),
        (
            "empty-micro-batch-nan",
            loop(lambda m, x, y, n, k: loss_of(m, x, y, "mean") * (scored(y) / n)),
        ),
        ("gradient-not-divided", lambda m, pairs: divided_afterwards(m, pairs, False)),
        ("gradients-cleared-each-time", loop(clear=True)),
        ("count-so-far", running_count),
        ("step-loss-misreported", loop(report=lambda shares: shares[-1])),
        ("step-loss-misreported", loop(report=lambda shares: torch.stack(shares).mean())),
        ("micro-batches-held", one_sum),
        ("micro-batches-held", lambda m, pairs: one_sum(m.forward, pairs)),
        (
            "micro-batches-joined",
            lambda m, pairs: loop()(m, [[*map(torch.cat, zip(*pairs, strict=True))]]),
        ),
        ("only-first-micro-batch", returns_early),
        ("no-gradient-left", lambda m, pairs: one_sum(m, pairs, lambda loss: None)),
        ("backward-through-running-total", running_total),
        ("first-column-counted", loop(count=lambda y: (y != -100).sum())),
        ("class-zero-ignored", loop(count=lambda y: (y[:, 1:] > 0).sum())),
        ("loss-divided-twice", loop(lambda m, x, y, n, k: loss_of(m, x, y, "mean") / n)),
        ("loss-divided-by-all-positions", loop(count=torch.numel)),
        ("total-divided-wrongly", loop(count=len)),
        ("targets-not-shifted", loop(lambda m, x, y, n, k: ce(m(x).mT, y, reduction="sum") / n)),
        ("loss-for-log-probability", loop(lambda m, x, y, n, k: shifted(m(x), y)[0].sum() / n)),
        ("class-dim-last", loop(lambda m, x, y, n, k: ce(m(x).mT, y[:, 1:]))),
        ("ignore-index-changed", loop(lambda m, x, y, n, k: ce(m(x).mT, y, ignore_index=0))),
        ("returns-none", loop(report=lambda shares: None)),
    ),
)

register(
    "worker_loss",
    (
        lambda loss, counts, rank: loss * (counts[rank] / counts.float().mean()),
        lambda loss, counts, rank: counts.numel() * counts[rank].item() / int(sum(counts)) * loss,
    ),
    (
        ("mean-of-batch-means", lambda loss, c, r: loss / c.shape[0]),
        ("averaging-not-undone", lambda loss, c, r: c[r] / sum(c) * loss),
        ("averaged-twice", lambda loss, c, r: loss * c[r] / (len(c) * c.sum())),
        ("always-two-workers", lambda loss, c, r: 2 * loss * c[r] / sum(c)),
        ("factor-without-loss", lambda loss, c, r: c[r] / c.float().mean()),
        ("mean-of-integers", lambda loss, c, r: loss * c[r] / c.mean()),
        ("weight-upside-down", lambda loss, c, r: loss * c.float().mean() / c[r]),
        ("weight-rounded-down", lambda loss, c, r: len(c) * c[r] // c.sum() * loss),
        ("loss-divided-twice", lambda loss, c, r: loss / c.float().mean()),
        ("sum-not-divided", lambda loss, c, r: c[r] * loss),
        ("cuts-gradient", lambda loss, c, r: loss.item() * c[r] * len(c) / c.sum()),
        (None, lambda loss, c, r: loss * c[r - 1] * len(c) / c.sum()),
    ),
)
