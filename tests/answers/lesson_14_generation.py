import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from tests.answers import right, wrong


def columns(mask):
    return torch.arange(mask.shape[1])


def all_wrong(exercise, *named):
    for mistake, answer in named:
        wrong(exercise, mistake)(answer)


@right("position_ids")
def position_ids(mask):
    return (mask.long().cumsum(-1) - 1) * mask


right("position_ids")(lambda m: torch.where(m, m.int().cumsum(1, dtype=torch.int) - 1, 0))
right("position_ids")(lambda m: (m.cumsum(1) * m - 1).clamp(min=0))
right("position_ids")(lambda m: (m[:, None] & (columns(m) < columns(m)[:, None])).sum(2) * m)
all_wrong(
    "position_ids",
    ("padding-side-mismatch", lambda m: columns(m) * m),
    ("padding-side-mismatch", lambda m: columns(m).repeat(len(m), 1)),
    ("positions-start-at-one", lambda m: m.cumsum(1) * m),
    ("padding-position-not-zero", lambda m: m.cumsum(-1) - 1),
    ("padding-position-not-zero", lambda m: (m.long().cumsum(-1) - 1).masked_fill(m == 0, 1)),
    ("count-kept-in-padding", lambda m: (m.cumsum(1) - 1).clamp(min=0)),
    ("count-kept-in-padding", lambda m: m.cumsum(1) - m.long()),
    ("all-padding-taken-as-left", lambda m: (columns(m) - (~m).sum(1)[:, None]).relu()),
    ("gap-counted", lambda m: (columns(m) - m.int().argmax(1)[:, None]) * m),
    ("count-runs-down-batch", lambda m: (m.cumsum(0) - 1) * m),
    ("mask-inverted", lambda m: (m.cumsum(1) - 1).masked_fill(m, 0)),
    ("wrong-dtype", lambda m: (m.float().cumsum(1) - 1) * m),
    ("loops-over-batch", lambda m: torch.stack([(row.cumsum(0) - 1) * row for row in m])),
)


def triangle(rows, width, diagonal=0):
    return torch.ones(rows, width, dtype=torch.bool).tril(diagonal)


def last_rows(mask, new, diagonal=0):
    return triangle(mask.shape[1], mask.shape[1], diagonal)[-new:]


@right("cache_mask")
def cache_mask(mask, new):
    return mask[:, None, :] & last_rows(mask, new)


right("cache_mask")(lambda m, n: m[:, None].expand(-1, n, -1).tril(m.size(1) - n))
right("cache_mask")(lambda m, n: torch.stack([m & (columns(m) <= q) for q in columns(m)[-n:]], 1))
all_wrong(
    "cache_mask",
    ("causal-from-top-left", lambda m, n: m[:, None] & triangle(n, m.size(1))),
    ("padding-is-visible", lambda m, n: last_rows(m, n).expand(len(m), -1, -1)),
    ("padding-is-visible", lambda m, n: last_rows(m, n) & m[:, -n:, None]),
    ("query-blind-to-itself", lambda m, n: m[:, None] & last_rows(m, n, -1)),
    ("allowed-means-hidden", lambda m, n: ~m[:, None] | ~last_rows(m, n)),
    ("later-keys-visible", lambda m, n: m.unsqueeze(1).repeat(1, n, 1)),
    ("later-keys-visible", lambda m, n: m[:, None] & last_rows(m, n, 1)),
    ("query-for-every-column", lambda m, n: cache_mask(m, m.size(1))),
    ("padded-query-special", lambda m, n: cache_mask(m, n) & m[:, -n:, None]),
    (
        "positions-for-columns",
        lambda m, n: m[:, None] & (columns(m) <= position_ids(m)[:, -n:, None]),
    ),
    ("axis-of-size-one", lambda m, n: cache_mask(m, n)[:, None]),
    ("wrong-dtype", lambda m, n: cache_mask(m, n).int()),
    ("axes-not-lined-up", lambda m, n: m & last_rows(m, n)),
)


def longer(mask, value=True):
    return F.pad(mask, (0, 1), value=value)


def stepping(
    grow=lambda mask, tokens: longer(mask),
    positions=lambda mask: position_ids(mask)[:, -1:],
    allowed=lambda mask: cache_mask(mask, 1),
):
    """The answer that reuses the first two, with one part replaced."""

    def cached_step(model, tokens, mask, cache):
        mask = grow(mask, tokens)
        logits, cache = model.step(tokens[:, None], positions(mask), allowed(mask), cache)
        return logits.squeeze(1), mask, cache

    return cached_step


right("cached_step")(stepping())
right("cached_step")(torch.no_grad()(stepping(positions=lambda m: m.sum(1)[:, None] - 1)))


@right("cached_step")
def by_keyword(model, tokens, mask, cache):
    grown = torch.cat((mask, torch.ones(len(mask), 1).bool()), -1)
    at = mask.int().sum(-1).view(-1, 1)
    out, cache = model.step(
        ids=tokens.view(-1, 1), cache=cache, positions=at, allowed=grown[:, None]
    )
    return [out[:, 0, :], grown, cache]


@wrong("cached_step", "cache-not-grown")
def old_cache(model, tokens, mask, cache):
    return *by_keyword(model, tokens, mask, cache)[:2], cache


@wrong("cached_step", "cache-not-passed")
def no_cache(model, tokens, mask, cache):
    return by_keyword(model, tokens, mask, None)


@wrong("cached_step", "mask-not-grown")
def old_mask(model, tokens, mask, cache):
    logits, _, cache = by_keyword(model, tokens, mask, cache)
    return logits, mask, cache


@wrong("cached_step", "cache-appended-twice")
def appends_again(model, tokens, mask, cache):
    logits, mask, new = by_keyword(model, tokens, mask, cache)
    layers = zip(cache, new, strict=True)
    return logits, mask, [(torch.cat([k, a], 2), torch.cat([v, b], 2)) for (k, v), (a, b) in layers]


@wrong("cached_step", "mask-and-cache-swapped")
def cache_first(model, tokens, mask, cache):
    logits, mask, cache = by_keyword(model, tokens, mask, cache)
    return logits, cache, mask


all_wrong(
    "cached_step",
    ("forward-for-step", lambda model, tokens, mask, cache: model(tokens[:, None], cache=cache)),
    ("last-column-taken-as-real", stepping(positions=lambda m: position_ids(m)[:, -2:-1] + 1)),
    ("last-column-taken-as-real", stepping(grow=lambda m, _: torch.cat([m, m[:, -1:]], 1))),
    ("float-zero-one-mask", stepping(lambda m, _: torch.cat([m, torch.ones(len(m), 1)], 1))),
    ("position-is-cache-width", stepping(positions=lambda m: None)),
    ("position-is-cache-width", stepping(positions=lambda m: columns(m)[None, -1:])),
    ("new-position-off-by-one", stepping(positions=lambda m: m.sum(1, keepdim=True))),
    ("new-position-zero", stepping(positions=lambda m: position_ids(m[:, -1:]))),
    ("padding-is-visible", stepping(allowed=lambda m: None)),
    ("causal-from-top-left", stepping(allowed=lambda m: m[:, None] & triangle(1, m.size(1)))),
    ("query-blind-to-itself", stepping(grow=lambda m, _: F.pad(m, (0, 1)))),
    ("allowed-means-hidden", stepping(allowed=lambda m: ~m[:, None])),
    ("pad-shares-real-id", stepping(grow=lambda m, t: torch.cat([m, t[:, None] != 0], 1))),
    ("mask-not-grown", stepping(grow=lambda m, _: m)),
    ("step-argument-shape", stepping(positions=position_ids)),
    ("step-argument-shape", stepping(positions=lambda m: m.sum(1) - 1)),
    ("step-argument-shape", stepping(allowed=lambda m: m)),
    ("step-argument-shape", stepping(allowed=lambda m: cache_mask(m, m.size(1)))),
    (
        "mask-grown-on-the-left",
        stepping(lambda m, _: F.pad(m, (1, 0), value=True), lambda m: m.sum(1)[:, None] - 1),
    ),
    (
        "float-zero-one-mask",
        stepping(
            lambda m, _: torch.cat([m, torch.ones(len(m), 1)], 1), allowed=lambda m: m[:, None]
        ),
    ),
    (
        "float-zero-one-mask",
        stepping(lambda m, t: torch.cat([m, torch.ones_like(t)[:, None]], 1)),
    ),
)


def looping(
    write=lambda chosen, done, eos, pad: torch.where(done, pad, chosen),
    flags=lambda chosen, done, eos: done | (chosen == eos),
    stop=torch.all,
    limit=lambda max_new: max_new,
    feed=lambda step, written, mask, cache: step(written[:, -1], mask, cache),
):
    """A right loop, with one part replaced."""

    def write_completions(step, logits, mask, cache, max_new, eos_id, pad_id):
        done = torch.tensor([False] * len(mask))
        written = torch.empty(len(mask), 0, dtype=torch.long)
        for _ in range(limit(max_new)):
            chosen = logits.max(-1).indices
            written = torch.cat([written, write(chosen, done, eos_id, pad_id)[:, None]], 1)
            done = flags(chosen, done, eos_id)
            if stop(done):
                break
            logits, mask, cache = feed(step, written, mask, cache)
        return written

    return write_completions


right("write_completions")(looping())


@right("write_completions")
def tidied_afterwards(step, logits, mask, cache, max_new, eos_id, pad_id, stops=True):
    chosen = []
    for _ in range(max_new):
        chosen.append(logits.argmax(-1))
        logits, mask, cache = step(chosen[-1], mask, cache)
        if stops and (torch.stack(chosen) == eos_id).any(0).all():
            break
    chosen = torch.stack(chosen).T
    is_eos = (chosen == eos_id).long()
    after = is_eos.cumsum(1) > is_eos
    return chosen.masked_fill(after, pad_id)[:, ~after.all(0)]


@right("write_completions")
def in_a_buffer(step, logits, mask, cache, max_new, eos_id, pad_id):
    out = torch.full((len(logits), max_new), pad_id)
    live, taken = torch.ones(len(logits), dtype=torch.bool), 0
    while taken < max_new and live.any():
        if taken:
            logits, mask, cache = step(out[:, taken - 1], mask, cache)
        out[live, taken] = logits[live].argmax(1)
        live &= out[:, taken] != eos_id
        taken += 1
    return out[:, :taken]


@wrong("write_completions", "first-choice-dropped")
def steps_before_writing(step, logits, mask, cache, *rules):
    return in_a_buffer(step, *step(logits.argmax(1), mask, cache), *rules)


@wrong("write_completions", "last-step-dropped")
def tests_before_keeping(step, logits, mask, cache, max_new, eos_id, pad_id):
    done, kept = torch.zeros(len(mask)).bool(), []
    for _ in range(max_new):
        tokens = logits.argmax(1).masked_fill(done, pad_id)
        done |= tokens == eos_id
        if done.all():
            break
        kept.append(tokens)
        logits, mask, cache = step(tokens, mask, cache)
    return torch.stack(kept, 1)


@wrong("write_completions", "stops-a-step-late")
def waits_for_padding(step, logits, mask, cache, max_new, eos_id, pad_id):
    done, kept = torch.zeros(len(mask)).bool(), []
    while len(kept) < max_new and not (kept and kept[-1].eq(pad_id).all()):
        kept.append(logits.argmax(1).masked_fill(done, pad_id))
        done |= kept[-1] == eos_id
        logits, mask, cache = step(kept[-1], mask, cache)
    return torch.stack(kept, 1)


@wrong("write_completions", "first-eos-missed")
def first_token_apart(step, logits, mask, cache, max_new, eos_id, pad_id):
    done, kept = torch.zeros(len(mask)).bool(), [logits.argmax(1)]
    while len(kept) < max_new and not done.all():
        logits, mask, cache = step(kept[-1], mask, cache)
        kept.append(logits.argmax(1).masked_fill(done, pad_id))
        done |= kept[-1] == eos_id
    return torch.stack(kept, 1)


all_wrong(
    "write_completions",
    ("stop-on-first-eos", looping(stop=torch.any)),
    ("finished-rows-not-frozen", looping(write=lambda chosen, *_: chosen)),
    ("finished-rows-not-frozen", looping(flags=lambda chosen, done, eos: chosen == eos)),
    ("own-eos-padded", looping(lambda c, done, eos, pad: c.masked_fill(done | (c == eos), pad))),
    ("runs-to-the-limit", looping(stop=lambda done: False)),
    ("steps-after-the-end", lambda *inputs: tidied_afterwards(*inputs, stops=False)),
    ("max-new-not-kept", looping(limit=lambda n: n + 1)),
    ("max-new-not-kept", looping(limit=lambda n: 24)),
    ("step-results-dropped", looping(feed=lambda s, w, m, c: (s(w[:, -1], m, c)[0], m, c))),
    ("pad-id-assumed-zero", looping(lambda chosen, done, *_: chosen * ~done)),
    ("special-ids-fixed", looping(flags=lambda chosen, done, _: done | (chosen == 2))),
    ("pad-shares-real-id", looping(lambda chosen, done, eos, _: chosen.masked_fill(done, eos))),
    ("step-fed-wrong-shape", looping(feed=lambda step, *all_so_far: step(*all_so_far))),
    ("tensor-used-as-number", looping(stop=bool)),
)


def holds(logits, ids, mask):
    return (ids[..., None] == torch.arange(logits.shape[1])) & mask[..., None]


def marks(logits, ids, value=1.0):
    return torch.zeros_like(logits).scatter(1, ids, value)


right("penalise_repeats")(lambda x, i, m, p: torch.where(holds(x, i, m).any(1), x - p, x))


@right("penalise_repeats")
def with_a_spare_column(logits, ids, mask, penalty):
    spare = logits.size(1)
    return logits - marks(F.pad(logits, (0, 1)), ids.masked_fill(~mask, spare), penalty)[:, :spare]


@right("penalise_repeats")
def with_pairs_of_indices(logits, ids, mask, penalty):
    rows, steps = mask.nonzero(as_tuple=True)
    result = logits.clone()
    result[rows, ids[rows, steps]] -= penalty
    return result


@wrong("penalise_repeats", "other-rows-penalised")
def one_flat_list(logits, ids, mask, penalty):
    result = logits.clone()
    result[:, ids[mask]] -= penalty
    return result


@wrong("penalise_repeats", "changes-input")
def in_place(logits, ids, mask, penalty):
    logits[holds(logits, ids, mask).any(1)] -= penalty
    return logits


all_wrong(
    "penalise_repeats",
    ("filler-id-has-no-logit", lambda x, i, m, p: x - marks(x, i.masked_fill(~m, -100), p)),
    ("padding-penalised", lambda x, i, m, p: x - marks(x, torch.where(m, i, i[:, -1:]), p)),
    ("padding-penalised", lambda x, i, m, p: x.scatter(1, i, x.gather(1, i) - p)),
    ("padding-penalised", lambda x, i, m, p: x - p * marks(x, i.masked_fill(~m, 0))),
    ("penalised-each-time", lambda x, i, m, p: x.scatter_add(1, i, -p * m.float())),
    ("padding-unmarks-token", lambda x, i, m, p: x.scatter(1, i, x.gather(1, i) - p * m)),
    ("pad-id-assumed-zero", lambda x, i, m, p: x - p * holds(x, i, i != 0).any(1)),
    ("mask-inverted", lambda x, i, m, p: x - p * holds(x, i, ~m).any(1)),
    ("penalty-not-subtracted", lambda x, i, m, p: torch.where(holds(x, i, m).any(1), x / p, x)),
    ("penalty-not-subtracted", lambda x, i, m, p: x + p * holds(x, i, m).any(1)),
)


def each(change, cache):
    return [tuple(map(change, pair)) for pair in cache]


def keeping(used=lambda mask, keep: mask[keep].any(0), cut=lambda x, k, used: x[k][:, :, used]):
    def keep_rows(mask, cache, keep):
        wanted = used(mask, keep)
        return mask[keep][:, wanted], each(lambda x: cut(x, keep, wanted), cache)

    return keep_rows


right("keep_rows")(keeping())
right("keep_rows")(keeping(lambda m, k: slice(m[k].int().argmax(1).min(), None)))
right("keep_rows")(
    keeping(cut=lambda x, k, used: x.index_select(0, k.nonzero()[:, 0])[..., used, :])
)


@wrong("keep_rows", "tensor-used-as-number")
def a_start_for_each_row(mask, cache, keep):
    start = (~mask[keep]).sum(1)
    return mask[keep, start:], each(lambda x: x[keep, :, start:], cache)


all_wrong(
    "keep_rows",
    ("rows-not-removed", lambda m, c, k: (m.masked_fill(~k[:, None], False), c)),
    ("rows-not-removed", lambda m, c, k: keeping()(m & k[:, None], c, torch.ones_like(k))),
    ("empty-columns-kept", lambda m, c, k: (m[k], each(lambda x: x[k], c))),
    ("empty-columns-kept", keeping(lambda m, k: m.any(0))),
    ("real-columns-cut", keeping(lambda m, k: slice(-m[k].sum(1).min(), None))),
    ("padding-side-mismatch", keeping(lambda m, k: slice(m[k].sum(1).max()))),
    ("cache-out-of-line", keeping(cut=lambda x, k, used: x[k])),
    ("cache-out-of-line", keeping(cut=lambda x, k, used: x[k][..., -used.sum() :])),
    ("cache-out-of-line", keeping(cut=lambda x, k, used: x[k][:, used])),
    ("mask-and-cache-cut-apart", keeping(cut=lambda x, k, used: x[k, :, : used.sum()])),
    ("rows-paired-with-columns", keeping(cut=lambda x, k, used: x[k, :, used, :])),
    ("mask-inverted", lambda m, c, k: keeping()(m, c, ~k)),
    ("keys-and-values-confused", lambda m, c, k: keeping()(m, [(v, key) for key, v in c], k)),
    ("layers-lost", lambda m, c, k: keeping()(m, c[-1:], k)),
    ("cache-used-as-tensor", lambda m, c, k: (m[k], c[k])),
    ("cache-used-as-tensor", lambda m, c, k: (m[k], c[k, :, :])),
)


def joining(
    masks=lambda m, n: F.pad(m, (n, 0), value=False),
    keys=lambda x, n: F.pad(x, (0, 0, n, 0)),
    choose=max,
):
    def join_rows(mask, cache, new_mask, new_cache):
        width = choose(mask.shape[1], new_mask.shape[1])
        old, new = width - mask.shape[1], width - new_mask.shape[1]
        joined = [
            [torch.cat([keys(a, old), keys(b, new)]) for a, b in zip(one, other, strict=True)]
            for one, other in zip(cache, new_cache, strict=True)
        ]
        return torch.vstack([masks(mask, old), masks(new_mask, new)]), joined

    return join_rows


def behind_zeros(x, count):
    return torch.cat([x.new_zeros(*x.shape[:2], count, x.shape[3]), x], dim=2)


def on_the_right(x, count):
    return F.pad(x, (0, 0, 0, count) if x.ndim == 4 else (0, count))


right("join_rows")(joining())
right("join_rows")(joining(keys=behind_zeros))


@right("join_rows")
def into_new_tensors(mask, cache, new_mask, new_cache):
    def join(old, new):
        out = old.new_zeros(
            len(old) + len(new), old.size(1), max(old.size(2), new.size(2)), old.size(3)
        )
        out[: len(old), :, -old.size(2) :], out[len(old) :, :, -new.size(2) :] = old, new
        return out

    layers = [tuple(map(join, *pairs)) for pairs in zip(cache, new_cache, strict=True)]
    return join(mask[:, None, :, None], new_mask[:, None, :, None])[:, 0, :, 0], layers


@wrong("join_rows", "loops-over-batch")
def mask_row_by_row(mask, cache, new_mask, new_cache):
    rows = [row.clone() for row in (*mask, *new_mask)]
    joined = pad_sequence(rows, batch_first=True, padding_side="left")
    return joined, joining()(mask, cache, new_mask, new_cache)[1]


all_wrong(
    "join_rows",
    ("caches-end-to-end", lambda m, c, *new: (joining()(m, c, *new)[0], c + new[1])),
    ("joined-on-the-right", joining(on_the_right, on_the_right)),
    ("mask-and-cache-padded-apart", joining(keys=on_the_right)),
    ("filler-marked-real", joining(lambda m, n: F.pad(m, (n, 0), value=True))),
    ("cache-filler-not-zero", joining(keys=lambda x, n: F.pad(x, (0, 0, n, 0), value=-torch.inf))),
    ("one-batch-taken-as-wider", joining(choose=lambda old, new: old)),
    ("negative-filler-width", joining(keys=behind_zeros, choose=lambda old, new: old)),
    ("joined-sizes-differ", joining(keys=lambda x, n: F.pad(x, (n, 0)))),
    ("joined-sizes-differ", joining(keys=lambda x, n: x)),
    ("newcomers-first", lambda m, c, new_m, new_c: joining()(new_m, new_c, m, c)),
    (
        "newcomers-first",
        lambda m, c, *new: (joining()(m, c, *new)[0], joining()(*new, m, c)[1]),
    ),
    ("layers-lost", lambda m, c, new_m, new_c: joining()(m, c[:1], new_m, new_c[:1])),
    (
        "keys-and-values-confused",
        lambda m, c, new_m, new_c: joining()(m, c, new_m, [(k, k) for k, _ in new_c]),
    ),
    ("cache-used-as-tensor", lambda m, c, new_m, new_c: (m, torch.cat([c, new_c]))),
    ("wrong-dtype", joining(lambda m, n: torch.cat([torch.zeros(len(m), n), m], 1))),
)
