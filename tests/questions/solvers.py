"""A batched answer to every question, with no loop, written from the statements alone.

Each core takes batch-first tensors with zeros in the padding on the right, `real` and the lengths.
"""

import torch
import torch.nn.functional as F
from torch import inf

from grader.questions.conventions import Given, Order


def column(real):
    return torch.arange(real.size(1))


def earlier(real):
    """(B, T, T): the key is real, and not after the query."""
    return real[:, None] & (column(real) <= column(real)[:, None])


def pick(x, places):
    return x[torch.arange(len(x))[:, None], places.clamp(0, x.size(1) - 1)]


def mean_over(x, chosen):
    return chosen.float() @ x / chosen.sum(-1, keepdim=True)


def mean(x, chosen):
    return mean_over(x, chosen[:, None])[:, 0]


def hide(x, real, value):
    return x.where(real.reshape(*real.shape, *[1] * (x.ndim - 2)), value)


def losses(logits, targets):
    return F.cross_entropy(logits.transpose(1, 2), targets, reduction="none")


def latest(flags, otherwise):
    return column(flags).where(flags, otherwise).cummax(1).values


def run_starts(ids, real):
    return real & ((ids != ids.roll(1, 1)) | (column(real) == 0))


def same_span(flags, real):
    return real[:, None] & (flags.cumsum(1)[:, None] == flags.cumsum(1)[:, :, None])


def distance(real):
    """(T, T): how far the key is after the query."""
    return column(real) - column(real)[:, None]


def standardised(x, real, n):
    centred = x - mean(x, real)[:, None]
    return centred / (mean(centred**2, real)[:, None] + 0.1).sqrt()


def smoothed(x, real, n):
    weights = 0.75 ** distance(real).abs() * torch.where(column(real) == 0, 1, 0.25)
    return weights.tril() @ x


def collapsed(ids, real, n):
    kept = run_starts(ids, real)
    moved = ids.gather(1, (~kept).long().argsort(dim=1, stable=True))
    return moved.where(column(real) < kept.sum(1, keepdim=True), -1)


def three_parts(x, real, n):
    third = torch.arange(3)[:, None] * n[:, None]
    return mean_over(
        x, (column(real) >= third // 3) & (column(real) < (third + n[:, None] + 2) // 3)
    )


def top_mean(scores, real, n, k):
    ordered = hide(hide(scores, real, -inf).sort(descending=True).values, real, 0)
    return ordered[:, :k].sum(1) / n[:, 0].clamp(max=k)


def first_flag(flags, real, n):
    return flags.long().argmax(1).where(flags.any(1), -1)


CORES = {
    "mean": lambda x, real, n: mean(x, real),
    "maximum": lambda x, real, n: hide(x, real, -inf).amax(1),
    "spread": lambda x, real, n: hide(x, real, -inf).amax(1) - hide(x, real, inf).amin(1),
    "last_step": lambda x, real, n: pick(x, n - 1)[:, 0],
    "drift": lambda x, real, n: pick(x, n - 1)[:, 0] - x[:, 0],
    "scaled_sum": lambda x, real, n: x.sum(1) / n.sqrt(),
    "loudness": lambda x, real, n: mean(x * x, real).sqrt(),
    "weighted_mean": lambda x, weights, real, n: mean(x, weights),
    "unknown_share": lambda ids, real, n: (real & (ids == 0)).sum(1) / n[:, 0],
    "best_step": lambda scores, real, n: hide(scores, real, -inf).argmax(1),
    "centred": lambda x, real, n: x - mean(x, real)[:, None],
    "running_total": lambda scores, real, n: scores.cumsum(1),
    "accuracy": lambda z, targets, real, n: (real & (z.argmax(2) == targets)).sum(1) / n[:, 0],
    "exact_match": lambda ids, labels, real, n: (ids == labels).all(1),
    "squared_error": lambda x, y, real, n: mean((x - y) ** 2, real).mean(1),
    "step_weights": lambda scores, real, n: hide(scores, real, -inf).softmax(1),
    "standardised": standardised,
    "decoder_input": lambda ids, real, n: F.pad(ids, (1, -1), value=9),
    "next_tokens": lambda ids, real, n: ids.roll(-1, 1).where(column(real) < n - 1, 7),
    "backwards": lambda x, real, n: pick(x, n - 1 - column(real)),
    "rotated": lambda x, real, n, k: pick(x, (column(real) - k) % n),
    "changes": lambda x, real, n: x.diff(dim=1, prepend=x[:, :1]),
    "running_mean": lambda x, real, n: x.cumsum(1) / (column(real)[:, None] + 1),
    "drawdown": lambda scores, real, n: scores.cummax(1).values - scores,
    "reward_to_go": lambda scores, real, n: scores.flip(1).cumsum(1).flip(1),
    "recent_mean": lambda x, real, n, k: mean(x, real & (column(real) >= n - k)),
    "answer_mean": lambda x, real, n, start: mean(x, real & (column(real) >= start[:, None])),
    "token_counts": lambda ids, real, n: hide(F.one_hot(ids, 3), real, 0).sum(1),
    "first_flag": first_flag,
    "median": lambda scores, real, n: hide(scores, real, torch.nan).nanmedian(1).values,
    "run_count": lambda ids, real, n: run_starts(ids, real).sum(1),
    "until_end": lambda ids, real, n: (ids == 2).cumsum(1) == (ids == 2),
    "attention_pool": lambda x, real, n, q: mean(
        x, hide((x * q[:, None]).sum(2), real, -inf).softmax(1)
    ),
    "mean_loss": lambda z, targets, real, n: (losses(z, targets) * real).sum(1) / n[:, 0],
    "next_token_loss": lambda z, targets, real, n: (
        losses(z, targets.roll(-1, 1)) * (column(real) < n - 1)
    ).sum(1),
    "moving_average": lambda x, real, n, k: mean_over(x, earlier(real) & (distance(real) > -k)),
    "local_peak": lambda scores, real, n, k: F.max_pool1d(
        hide(scores, real, -inf), 2 * k + 1, 1, k
    ),
    "ranks": lambda s, real, n: 1 + (real[:, None] & (s[:, None] > s[:, :, None])).sum(2),
    "top_mean": top_mean,
    "discounted_return": lambda scores, real, n: scores @ (0.5 ** distance(real).abs()).tril(),
    "smoothed": smoothed,
    "place_in_span": lambda flags, real, n: column(real) - latest(flags, 0),
    "forward_fill": lambda x, flags, real, n: hide(
        pick(x, latest(flags, 0)), flags.cumsum(1) > 0, 0
    ),
    "span_means": lambda x, flags, real, n: mean_over(x, same_span(flags, real)),
    "episode_total": lambda s, flags, real, n: (
        s[:, None] * (same_span(flags, real) & earlier(real))
    ).sum(2),
    "longest_run": lambda ids, real, n: (
        real * (column(real) + 1 - latest(run_starts(ids, real), 0))
    ).amax(1),
    "collapsed": collapsed,
    "times_seen": lambda ids, real, n: (
        F.one_hot(ids, 3).cumsum(1).gather(2, ids[..., None])[..., 0] - 1
    ),
    "three_parts": three_parts,
    "causal_attention": lambda x, real, n: F.scaled_dot_product_attention(
        x, x, x, is_causal=True, scale=1 / 16
    ),
}


def solver(question):
    """Like a student's answer, it relies on its own question's convention and on nothing else."""
    convention, function = question.convention, question.function
    count = sum(kind.has_steps for kind in function.inputs.values())

    def turned(tensor):
        if convention.order is Order.TIME_MAJOR:
            return tensor.transpose(0, 1)
        return tensor.transpose(1, -1) if convention.order is Order.CHANNELS_FIRST else tensor

    def answer(*inputs):
        grids, given = [turned(grid) for grid in inputs[:count]], inputs[count]
        width = grids[0].size(1)
        if convention.given in (Given.MASK, Given.PADDING_MASK):
            there = given if convention.given is Given.MASK else ~given
            n = there.sum(1, keepdim=True)
        else:
            measure = {Given.OFFSETS: torch.diff, Given.OWNERS: torch.bincount}
            n = measure.get(convention.given, torch.clone)(given)[:, None]
            there = (
                torch.arange(width) >= width - n if convention.is_left else torch.arange(width) < n
            )
            if convention.is_packed:
                there = torch.ones(1, width, dtype=torch.bool)
        real = torch.arange(n.max()) < n

        def moved(grid, source, target):
            blank = grid.new_zeros(*target.shape, *grid.shape[2:])
            blank[target] = grid[source]
            return blank

        grids = [moved(grid, there, real) for grid in grids]
        result = CORES[function.name](*grids, real, n, *inputs[count + 1 :])
        return turned(moved(result, real, there)) if function.gives_steps else result

    return answer
