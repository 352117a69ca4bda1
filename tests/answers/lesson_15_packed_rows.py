from itertools import accumulate, pairwise

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from tests.answers import right, wrong


def register(exercise, rights, wrongs):
    for answer in rights:
        right(exercise)(answer)
    for mistake, answer in wrongs:
        wrong(exercise, mistake)(answer)


def offsets(n):
    return torch.cat([n.new_zeros(1), n.cumsum(0)])


def owners(n):
    return torch.arange(len(n)).repeat_interleave(n)


def columns(n):
    return torch.arange(n.sum())


def late(n):
    return torch.searchsorted(n.cumsum(0), columns(n))


def positions(n):
    return torch.cat([torch.arange(length) for length in n])


def into_zeros(n):
    result = torch.zeros(len(n) + 1, dtype=torch.int32)
    result[1:] = n.cumsum(0)
    return result


register(
    "document_offsets",
    (offsets, into_zeros, lambda n: torch.tensor([0, *accumulate(n.tolist())])),
    (
        ("lengths-taken-for-offsets", lambda n: torch.diff(n)),
        ("pieces-stacked", lambda n: torch.stack([n.new_zeros(1), n.cumsum(0)])),
        ("offsets-lack-zero", lambda n: torch.cumsum(n, 0)),
        ("offsets-lack-end", lambda n: F.pad(n.cumsum(0)[:-1], (1, 0))),
        ("zero-not-in-front", lambda n: F.pad(n.cumsum(0), (0, 1))),
        ("offsets-at-last-tokens", lambda n: F.pad(n.cumsum(0) - 1, (1, 0))),
        ("lengths-not-added-up", lambda n: torch.tensor([0, *n])),
        ("documents-of-one-size", lambda n: torch.arange(0, (len(n) + 1) * n.max(), n.max())),
        ("zero-has-no-axis", lambda n: torch.cat([torch.tensor(0), n.cumsum(0)])),
        ("zero-has-no-axis", lambda n: torch.cat([0, n.cumsum(0)])),
        ("wrong-dtype", lambda n: torch.cat([torch.zeros(1), n.cumsum(0)])),
        ("wrong-type", lambda n: [0, *accumulate(n.tolist())]),
        ("changes-input", lambda n: F.pad(n.cumsum_(0), (1, 0))),
        (None, lambda n: offsets(n.sort().values)),
        (None, lambda n: offsets(n).to(torch.uint8)),
    ),
)


def zeros(x, n):
    return torch.zeros(len(n), x.shape[1])


def totals(x, n):
    return zeros(x, n).index_add_(0, owners(n), x)


def spread(x, n):
    return owners(n)[:, None].expand_as(x)


def by_running_total(x, n):
    return F.pad(x.cumsum(0), (0, 0, 1, 0))[offsets(n)].diff(dim=0) / n[:, None]


def plus_equals(x, n):
    total = zeros(x, n)
    total[owners(n)] += x
    return total / n[:, None]


def result_dropped(x, n):
    total = zeros(x, n)
    total.index_add(0, owners(n), x)
    return total / n[:, None]


register(
    "segment_mean",
    (
        by_running_total,
        lambda x, n: torch.segment_reduce(x, "mean", lengths=n),
        lambda x, n: zeros(x, n).scatter_reduce(0, spread(x, n), x, "mean", include_self=False),
        lambda x, n: (F.one_hot(owners(n)) / n).T @ x,
        lambda x, n: pad_sequence(x.split(n.tolist()), batch_first=True).sum(1) / n[:, None],
        lambda x, n: zeros(x, n).index_put((owners(n),), x, accumulate=True) / n.view(-1, 1),
    ),
    (
        ("mean-of-whole-row", lambda x, n: x.mean(dim=0)),
        ("document-totals-not-divided", totals),
        ("divisor-not-own-length", lambda x, n: totals(x, n) / n.sum()),
        ("divisor-not-own-length", lambda x, n: pad_sequence(x.split(n.tolist())).mean(0)),
        (
            "starting-zero-counted",
            lambda x, n: zeros(x, n).scatter_reduce(0, spread(x, n), x, "mean"),
        ),
        ("lengths-divide-features", lambda x, n: totals(x, n) / n),
        ("repeats-overwrite", plus_equals),
        ("totals-dropped", result_dropped),
        (
            "first-feature-only",
            lambda x, n: zeros(x, n).scatter_add_(0, owners(n).unsqueeze(1), x) / n[:, None],
        ),
        ("earlier-documents-in-total", lambda x, n: x.cumsum(0)[offsets(n)[1:] - 1] / n[:, None]),
        (
            "totals-are-integers",
            lambda x, n: n.new_zeros(len(n), x.size(1)).index_add(0, owners(n), x),
        ),
        (
            "running-total-misread",
            lambda x, n: (
                (x.cumsum(0)[offsets(n)[1:] - 1] - x.cumsum(0)[offsets(n)[:-1]]) / n[:, None]
            ),
        ),
        ("features-merged", lambda x, n: torch.stack([d.mean() for d in x.split(n.tolist())])),
        ("means-end-to-end", lambda x, n: torch.cat([d.mean(0) for d in x.split(n.tolist())])),
        ("values-looked-up-by-document", lambda x, n: x[owners(n)].mean(dim=0)),
        (
            "next-token-in-mean",
            lambda x, n: torch.stack([x[a : b + 1].mean(0) for a, b in pairwise(offsets(n))]),
        ),
        ("totals-averaged", lambda x, n: totals(x, n).mean(dim=1)),
        ("totals-of-wrong-shape", lambda x, n: torch.zeros(len(n)).index_add(0, owners(n), x)),
        ("totals-of-wrong-shape", lambda x, n: (0 * x).index_add(0, owners(n), x) / n[:, None]),
        ("scatter-index-lacks-axis", lambda x, n: zeros(x, n).scatter_add(0, owners(n), x)),
        ("all-start-at-zero", lambda x, n: torch.stack([x[:k].mean(0) for k in n])),
        (
            "lengths-not-added-up",
            lambda x, n: torch.stack(
                [x[s : s + k].mean(0) for s, k in zip([0, *n], n, strict=False)]
            ),
        ),
        ("boundary-one-late", lambda x, n: zeros(x, n).index_add(0, late(n), x) / n[:, None]),
        ("documents-of-one-size", lambda x, n: x.reshape(len(n), -1, x.shape[1]).mean(dim=1)),
        ("one-count-for-each", lambda x, n: torch.arange(len(x)).repeat_interleave(n)),
        ("repeat-not-interleave", lambda x, n: torch.arange(len(n)).repeat(n)),
        ("loops-over-batch", lambda x, n: torch.stack([d.mean(0) for d in x.split(n.tolist())])),
        ("cuts-gradient", lambda x, n: totals(x.detach(), n) / n[:, None]),
    ),
)


def rolled_and_cleared(ids, eos):
    starts = (ids == eos).roll(1, dims=1)
    starts[:, 0] = False
    return starts.cumsum(-1)


def moved_in_place(ids, eos):
    number = torch.cumsum(ids == eos, dim=1)
    number[:, 1:] = number[:, :-1]
    number[:, 0] = 0
    return number


register(
    "document_ids_from_eos",
    (
        rolled_and_cleared,
        lambda ids, eos: F.pad((ids == eos).cumsum(1), (1, 0))[:, :-1],
        lambda ids, eos: (
            (ids == eos)[:, None] & torch.ones(2 * ids.shape[1:]).tril(-1).bool()
        ).sum(2),
    ),
    (
        ("eos-in-next-document", lambda ids, eos: (ids == eos).cumsum(dim=1)),
        ("eos-in-next-document", lambda ids, eos: (ids == eos).cumsum(dim=1) - 1),
        ("last-column-wraps-round", lambda ids, eos: (ids.roll(1, 1) == eos).cumsum(1)),
        (
            "documents-counted-across-rows",
            lambda ids, eos: (ids == eos).cumsum(0) - (ids == eos).int(),
        ),
        ("documents-count-from-one", lambda ids, eos: (ids == eos).cumsum(1) + (ids != eos)),
        ("boundaries-not-counted", lambda ids, eos: (ids == eos).long()),
        ("column-lost-in-shift", lambda ids, eos: (ids == eos).cumsum(1)[:, :-1]),
        ("packed-rows-lost", lambda ids, eos: rolled_and_cleared(ids[:1], eos)),
        ("eos-id-typed-in", lambda ids, eos: rolled_and_cleared(ids, 8)),
        ("bool-subtracted", lambda ids, eos: (ids == eos).cumsum(1) - (ids == eos)),
        (
            "loops-over-batch",
            lambda ids, eos: torch.cat([rolled_and_cleared(r[None], eos) for r in ids]),
        ),
        ("first-column-not-zero", lambda ids, eos: (F.pad(ids[:, :-1], (1, 0)) == eos).cumsum(1)),
        ("copied-over-itself", moved_in_place),
        ("count-runs-ahead", lambda ids, eos: (ids.roll(-1, 1) == eos).cumsum(1)),
        ("eos-in-no-document", lambda ids, eos: (ids == eos).cumsum(1) * (ids != eos)),
        (None, lambda ids, eos: rolled_and_cleared(ids, eos).clamp(max=2)),
    ),
)


def from_a_padded_grid(n):
    grid = torch.arange(n.max()).expand(len(n), -1)
    return grid[grid < n[:, None]]


def start_never_moves(n):
    result, start = torch.zeros(n.sum(), dtype=torch.long), 0
    for length in n:
        result[start : start + length] = torch.arange(length)
    return result


register(
    "packed_positions",
    (positions, from_a_padded_grid, lambda n: columns(n) - offsets(n)[owners(n)]),
    (
        ("all-start-at-zero", start_never_moves),
        ("pieces-stacked", lambda n: torch.stack([torch.arange(k) for k in n])),
        ("one-position-too-many", lambda n: torch.cat([torch.arange(k + 1) for k in n])),
        ("positions-run-on", columns),
        ("document-starts-at-one", lambda n: torch.cat([torch.arange(1, k + 1) for k in n])),
        ("positions-from-the-end", lambda n: columns(n) - offsets(n)[1:].repeat_interleave(n)),
        ("same-number-through-document", owners),
        ("positions-by-remainder", lambda n: columns(n) % n.repeat_interleave(n)),
        ("document-number-subtracted", lambda n: columns(n) - owners(n)),
        ("lengths-not-added-up", lambda n: columns(n) - n.repeat_interleave(n)),
        ("documents-of-one-size", lambda n: torch.arange(n.max()).expand(len(n), -1).flatten()),
        ("boundary-one-late", lambda n: columns(n) - offsets(n)[late(n)]),
        ("one-count-for-each", lambda n: columns(n) - offsets(n).repeat_interleave(n)),
        ("repeat-not-interleave", lambda n: columns(n) - offsets(n)[:-1].repeat(n)),
        ("axis-of-size-one", lambda n: positions(n)[None]),
        ("wrong-type", lambda n: [i for k in n for i in range(k)]),
    ),
)


def same(document):
    return document[:, None] == document[None, :]


def causal(n):
    return torch.ones(n.sum(), n.sum()).tril().bool()


def filled_in_blocks(n, firsts=None):
    allowed = torch.zeros(n.sum(), n.sum(), dtype=torch.bool)
    for start, length in zip(firsts or offsets(n), n, strict=False):
        allowed[start : start + length, start : start + length] = True
    return allowed.tril()


def by_distance(n):
    distance = columns(n)[:, None] - columns(n)
    return (distance >= 0) & (distance <= positions(n)[:, None])


def early(n):
    return (columns(n)[:, None] >= n.cumsum(0)[:-1] - 1).sum(1)


register(
    "document_mask",
    (filled_in_blocks, by_distance, lambda n: same(owners(n)) * causal(n)),
    (
        ("sees-earlier-documents", causal),
        ("sees-earlier-documents", lambda n: (owners(n) == owners(n)) & causal(n)),
        ("sees-own-future", lambda n: torch.block_diag(*(torch.ones(k, k) for k in n)).bool()),
        ("either-condition-enough", lambda n: same(owners(n)) + causal(n)),
        ("triangles-face-forward", lambda n: same(owners(n)).triu()),
        ("query-cannot-see-itself", lambda n: same(owners(n)).tril(-1)),
        ("sees-next-token", lambda n: torch.tril(same(owners(n)), diagonal=1)),
        ("document-mask-inverted", lambda n: ~same(owners(n)) | ~causal(n)),
        ("sees-only-other-documents", lambda n: ~same(owners(n)) & causal(n)),
        ("sees-every-later-token", lambda n: ~(~same(owners(n))).tril()),
        ("mask-over-documents", lambda n: same(torch.arange(len(n))).tril()),
        ("mask-from-positions", lambda n: positions(n)[:, None] >= positions(n)),
        ("equal-lengths-merged", lambda n: same(torch.repeat_interleave(n, n)).tril()),
        ("boundary-one-late", lambda n: same(late(n)).tril()),
        ("all-start-at-zero", lambda n: filled_in_blocks(n, [0] * len(n))),
        ("lengths-not-added-up", lambda n: filled_in_blocks(n, [0, *n])),
        ("boundary-one-early", lambda n: same(early(n)).tril()),
        ("float-zero-one-mask", lambda n: torch.block_diag(*(torch.ones(k, k).tril() for k in n))),
        ("document-mask-additive", lambda n: by_distance(n).float().log()),
        ("one-count-for-each", lambda n: same(columns(n).repeat_interleave(n))),
        ("repeat-not-interleave", lambda n: same(torch.arange(len(n)).repeat(n))),
        ("wrong-dtype", lambda n: by_distance(n).int()),
    ),
)


def put(labels, where, filler=-100):
    labels = labels.clone()
    labels[where] = filler
    return labels


def starts(n):
    return offsets(n)[:-1]


register(
    "boundary_labels",
    (
        lambda y, n: put(y, starts(n)),
        lambda y, n: y.masked_fill(positions(n) == 0, -100),
        lambda y, n: torch.where(F.pad(owners(n).diff(), (1, 0), value=1) == 0, y, -100),
    ),
    (
        ("boundaries-still-scored", lambda y, n: put(y, 0)),
        ("boundaries-still-scored", lambda y, n: y),
        ("last-label-ignored", lambda y, n: put(y, offsets(n)[1:] - 1)),
        ("row-start-still-labelled", lambda y, n: put(y, n.cumsum(0)[:-1])),
        ("last-start-missed", lambda y, n: put(y, offsets(n)[: len(n) - 1])),
        ("labels-compared-with-offsets", lambda y, n: put(y, torch.isin(y, offsets(n)))),
        ("packed-labels-shifted", lambda y, n: F.pad(put(y, starts(n))[1:], (0, 1), value=-100)),
        ("second-label-ignored", lambda y, n: put(y, starts(n) + 1)),
        ("boundary-filler-is-a-class", lambda y, n: y * (positions(n) > 0)),
        ("document-ids-as-starts", lambda y, n: y.masked_fill(owners(n) == 0, -100)),
        ("only-boundaries-labelled", lambda y, n: torch.where(positions(n) == 0, y, -100)),
        ("boundary-labels-removed", lambda y, n: y[positions(n) != 0]),
        ("last-offset-is-no-token", lambda y, n: put(y, offsets(n))),
        ("last-offset-is-no-token", lambda y, n: y.index_fill(0, n.cumsum(0), -100)),
        ("lengths-not-added-up", lambda y, n: put(y, [0, *n[:-1].tolist()])),
        ("changes-input", lambda y, n: y.index_fill_(0, starts(n), -100)),
        (None, lambda y, n: put(y.clamp(min=0), starts(n))),
        (None, lambda y, n: put(y, starts(n)).masked_fill(y == 0, -100)),
    ),
)


def longest_first(n):
    return torch.tensor(n).argsort(descending=True, stable=True).tolist()


def place(n, order, fits, choose=lambda rows: rows[:1]):
    rows = []
    for i in order:
        chosen = choose([row for row in rows if fits(sum(n[j] for j in row), n[i])])
        for row in chosen:
            row.append(i)
        if not chosen:
            rows.append([i])
    return rows


def within(width):
    return lambda used, length: used + length <= width


def first_fit(n, width):
    return place(n, longest_first(n), within(width))


def row_by_row(n, width):
    """Filling one row at a time from what is left makes the same choices."""
    waiting, rows = longest_first(n), []
    while waiting:
        row = []
        for i in list(waiting):
            if sum(n[j] for j in row) + n[i] <= width:
                row.append(i)
                waiting.remove(i)
        rows.append(tuple(row))
    return rows


def next_fit(n, width):
    rows, row = [], []
    for i in longest_first(n):
        if sum(n[j] for j in row) + n[i] > width:
            rows.append(row)
            row = []
        row.append(i)
    return [*rows, row]


def best_fit(n, width):
    def fullest(rows):
        return [max(rows, key=lambda row: sum(n[j] for j in row))] if rows else []

    return place(n, longest_first(n), within(width), fullest)


def pairs_downwards(n, width):
    pairs = sorted(((length, i) for i, length in enumerate(n)), reverse=True)
    return place(n, [i for _, i in pairs], within(width))


def ties_mixed_in_long_lists(n, width):
    """As `argsort` may do, but the same on every processor."""
    order = sorted(range(len(n)), key=lambda i: (-n[i], i % 16))
    return place(n, order, within(width))


register(
    "fill_rows",
    (first_fit, row_by_row),
    (
        ("not-longest-first", lambda n, w: place(n, range(len(n)), within(w))),
        ("ties-taken-backwards", pairs_downwards),
        ("ties-taken-backwards", ties_mixed_in_long_lists),
        ("only-newest-row-tried", next_fit),
        ("only-newest-row-tried", lambda n, w: next_fit(n, w)[:-1]),
        ("not-the-first-that-fits", best_fit),
        ("exact-fit-refused", lambda n, w: place(n, longest_first(n), within(w - 1))),
        ("document-placed-twice", lambda n, w: place(n, longest_first(n), within(w), list)),
        ("room-miscounted", lambda n, w: place(n, longest_first(n), lambda used, _: used < w)),
        ("rows-hold-lengths", lambda n, w: [[n[i] for i in row] for row in first_fit(n, w)]),
        ("indices-after-sorting", lambda n, w: first_fit(sorted(n)[::-1], w)),
        (
            "index-found-by-length",
            lambda n, w: place(n, [n.index(k) for k in sorted(n, reverse=True)], within(w)),
        ),
        ("filled-rows-reordered", lambda n, w: [sorted(row) for row in first_fit(n, w)]),
        ("room-miscounted", lambda n, w: first_fit(n, 64)),
        ("document-left-out", lambda n, w: first_fit(n, w)[:1]),
        ("row-is-a-number", lambda n, w: longest_first(n)[0].append(0)),
        ("empty-row", lambda n, w: [[], *first_fit(n, w)]),
        ("rows-not-lists-of-indices", lambda n, w: longest_first(n)),
        ("rows-not-lists-of-indices", lambda n, w: [[i + 1 for i in r] for r in first_fit(n, w)]),
        ("returns-none", lambda n, w: None),
        (None, lambda n, w: [[i] for i in longest_first(n)]),
    ),
)
