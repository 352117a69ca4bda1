import itertools
import math

import torch
import torch.nn.functional as F
from torch import nn

from tests.answers import right, wrong


def wrong_ones(exercise, *pairs):
    for mistake, answer in pairs:
        wrong(exercise, mistake)(answer)


def real(x, n):
    return torch.arange(x.shape[1])[None] < n[:, None]


right("conv_lengths")(lambda n, k, s, p: ((n + 2 * p - (k - 1) - 1) / s + 1).floor().int())
right("conv_lengths")(lambda n, k, s, p: torch.ceil((n + 2 * p - k + 1) / s).long())
right("conv_lengths")(
    lambda n, k, s, p: torch.tensor([nn.Conv1d(1, 1, k, s, p)(torch.ones(1, m)).size(1) for m in n])
)
wrong_ones(
    "conv_lengths",
    ("lengths-not-updated", lambda n, k, s, p: n.clone()),
    ("lengths-by-stride-alone", lambda n, k, s, p: torch.ceil(n / s).long()),
    ("first-window-not-counted", lambda n, k, s, p: (n - k + 2 * p) // s),
    ("edge-zeros-miscounted", lambda n, k, s, p: (n + p - k) // s + 1),
    ("partial-window-counted", lambda n, k, s, p: torch.ceil((n + 2 * p - k) / s).long() + 1),
    ("first-window-divided", lambda n, k, s, p: (n + 2 * p - k + 1) // s),
    ("stride-ignored", lambda n, k, s, p: n + 2 * p - k // s + 1),
    ("not-divided-by-stride", lambda n, k, s, p: (n + 2 * p) // k),
    ("window-size-ignored", lambda n, k, s, p: (n + 2 * p) // s),
    ("window-count-not-whole", lambda n, k, s, p: (n + 2 * p - k) / s + 1),
    ("one-length-for-all-rows", lambda n, k, s, p: (max(n) + 2 * p - k) // s + 1),
    ("lengths-as-list", lambda n, k, s, p: [(m + 2 * p - k) // s + 1 for m in n.tolist()]),
    ("wrong-dtype", lambda n, k, s, p: torch.floor((n + 2 * p - k) / s) + 1),
)


def after(conv, n):
    return (n + 2 * conv.padding[0] - conv.kernel_size[0]) // conv.stride[0] + 1


def zeroed(x, n):
    return x * real(x, n).unsqueeze(-1)


def layer(conv, x):
    return torch.tanh(conv(x.permute(0, 2, 1))).permute(0, 2, 1)


def stack(clear=zeroed, apply=layer, update=after):
    def answer(convs, x, n):
        for conv in convs:
            x, n = apply(conv, clear(x, n)), update(conv, n)
        return x, n

    return answer


right("conv_stack")(stack())


@right("conv_stack")
def channels_first_and_zeroed_afterwards(convs, frames, lengths):
    x = zeroed(frames, lengths).transpose(1, 2)
    for conv in convs:
        x, lengths = conv(x), after(conv, lengths)
        x = torch.where(torch.arange(x.size(2)) < lengths[:, None, None], x, 0).tanh()
    return [x.transpose(1, 2), lengths]


@wrong("conv_stack", "zeroed-once-only")
def zeroes_before_the_loop(convs, frames, lengths):
    return stack(clear=lambda x, n: x)(convs, zeroed(frames, lengths), lengths)


@wrong("conv_stack", "input-padding-trusted")
def zeroes_each_output(convs, x, n):
    for conv in convs:
        n = after(conv, n)
        x = zeroed(layer(conv, x), n)
    return x, n


@wrong("conv_stack", "masked-by-old-lengths")
def keeps_the_first_mask(convs, x, lengths):
    return stack(clear=lambda x, n: zeroed(x, lengths))(convs, x, lengths)


@wrong("conv_stack", "mask-from-before-the-layer")
def makes_one_mask(convs, x, lengths):
    mask = real(x, lengths)[..., None]
    return stack(clear=lambda x, n: x * mask)(convs, x, lengths)


def up_to_the_longest(x, n):
    return x * (torch.arange(max(n)) < n[:, None])[..., None]


def filled(x, n):
    return x.masked_fill(~real(x, n)[..., None], -math.inf)


@wrong("conv_stack", "masked-by-new-lengths")
def updates_too_soon(convs, x, n):
    for conv in convs:
        n = after(conv, n)
        x = layer(conv, zeroed(x, n))
    return x, n


@wrong("conv_stack", "lengths-not-chained")
def always_from_the_first_lengths(convs, x, lengths):
    return stack(update=lambda conv, n: after(conv, lengths))(convs, x, lengths)


@wrong("conv_stack", "lengths-by-stride-alone")
def slices_the_mask(convs, x, n):
    mask = real(x, n)
    for conv in convs:
        x = layer(conv, x * mask[..., None])
        mask = F.pad(mask[:, :: conv.stride[0]], (0, 9))[:, : x.size(1)]
    return x, mask.sum(1)


@wrong("conv_stack", "lengths-after-padding")
def reads_the_lengths_off_the_shape(convs, x, n):
    x, _ = stack()(convs, x, n)
    return x, torch.tensor([len(row) for row in x])


@wrong("conv_stack", "view-instead-of-permute")
def reshapes(convs, x, n):
    def apply(conv, x):
        return conv(x.reshape(len(x), x.size(2), -1)).tanh().mT

    return stack(apply=apply)(convs, x, n)


@wrong("conv_stack", "outputs-left-channels-first")
def does_not_swap_back(convs, x, n):
    x, n = stack()(convs, x, n)
    return x.transpose(1, 2), n


wrong_ones(
    "conv_stack",
    ("window-filler-not-zero", stack(clear=filled)),
    ("width-ignored", stack(clear=up_to_the_longest)),
    ("no-window-protected", stack(clear=lambda x, n: x)),
    ("lengths-not-updated", stack(update=lambda conv, n: n)),
    ("lengths-by-stride-alone", stack(update=lambda conv, n: n // conv.stride[0])),
    ("first-window-not-counted", stack(update=lambda conv, n: after(conv, n) - 1)),
    ("edge-zeros-miscounted", stack(update=lambda c, n: after(c, n - c.padding[0]))),
    ("length-mask-off-by-one", stack(clear=lambda x, n: zeroed(x, n + 1))),
    ("last-real-step-masked", stack(clear=lambda x, n: zeroed(x, n - 1))),
    ("mask-inverted", stack(clear=lambda x, n: x.masked_fill(real(x, n)[..., None], 0))),
    ("conv-channels-misplaced", stack(apply=lambda conv, x: conv(x).tanh())),
    ("tanh-not-after-each-conv", stack(apply=lambda conv, x: conv(x.mT).mT)),
    ("first-conv-only", lambda convs, x, n: stack()([convs[0]], x, n)),
    ("conv-setting-is-a-tuple", stack(update=lambda c, n: (n - c.kernel_size) // c.stride + 1)),
    ("new-lengths-not-returned", lambda convs, x, n: stack()(convs, x, n)[0]),
)


def mean_of(x, n):
    return zeroed(x, n).sum(1, keepdim=True) / n.reshape(-1, 1, 1)


def deviation(variance):
    return torch.sqrt(variance + 1e-5)


def norm(mean=mean_of, spread=mean_of, root=deviation, clear=zeroed):
    def answer(x, n):
        centred = x - mean(x, n)
        return clear(centred / root(spread(centred**2, n)), n)

    return answer


right("normalise_frames")(norm())


@right("normalise_frames")
def by_the_mean_square(x, n):
    mean = mean_of(x, n)
    return zeroed((x - mean) * torch.rsqrt(mean_of(x * x, n) - mean * mean + 1e-5), n)


@right("normalise_frames")
def with_a_matrix_of_weights(x, n):
    weights = (real(x, n) / n[:, None]).unsqueeze(1)
    centred = x - weights @ x
    return torch.where(weights.mT > 0, centred / deviation(weights @ centred.pow(2)), 0)


def over_all(x, n):
    return x.mean(1, keepdim=True)


def over_rows(x, n):
    return x[real(x, n)].mean(0)


def over_channels(x, n):
    return x.mean(2, keepdim=True)


def over_width(x, n):
    return over_all(zeroed(x, n), n)


def unmasked(x, n):
    return x.sum(1, keepdim=True) / n[:, None, None]


@wrong("normalise_frames", "padding-found-by-value")
def looks_for_zero_frames(x, n):
    mask = x.abs().sum(2, keepdim=True) > 0

    def mean(x, n):
        return (x * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)

    return norm(mean, mean, clear=lambda x, n: x * mask)(x, n)


@wrong("normalise_frames", "width-ignored")
def masks_up_to_the_longest(x, n):
    def mean(x, n):
        return unmasked(up_to_the_longest(x, n), n)

    return norm(mean, mean, clear=up_to_the_longest)(x, n)


@wrong("normalise_frames", "mask-inverted")
def fills_the_real_frames(x, n):
    def clear(x, n):
        return x.masked_fill(real(x, n)[..., None], 0)

    def mean(x, n):
        return unmasked(clear(x, n), n)

    return norm(mean, mean, clear=clear)(x, n)


wrong_ones(
    "normalise_frames",
    ("mean-over-padding", norm(over_all, over_all)),
    ("sum-includes-padding", norm(mean=unmasked)),
    ("divided-by-width", norm(over_width, over_width)),
    ("padding-in-variance", norm(spread=unmasked)),
    ("padding-in-variance", lambda x, n: norm(spread=unmasked)(zeroed(x, n), n)),
    ("normalised-padding-not-zero", norm(clear=lambda x, n: x)),
    ("variance-by-length-less-one", norm(spread=lambda x, n: unmasked(zeroed(x, n), n - 1))),
    ("not-divided-by-deviation", norm(root=lambda variance: variance + 1e-5)),
    ("small-number-misplaced", norm(root=lambda variance: variance.sqrt() + 1e-5)),
    ("statistics-shared-by-rows", norm(over_rows, over_rows)),
    ("statistics-across-channels", norm(over_channels, over_channels)),
    ("length-mask-off-by-one", lambda x, n: norm()(x, (n + 1).clamp(max=x.size(1)))),
)


def pairs(ids):
    return ids.diff(dim=1) == 0


def inside(ids, n):
    return torch.arange(ids.size(1) - 1) < (n - 1)[:, None]


def repeats(ids, n):
    return (pairs(ids) * inside(ids, n)).sum(-1)


right("frames_needed")(lambda ids, n: n + repeats(ids, n))
right("frames_needed")(lambda ids, n: 2 * n - 1 - (~pairs(ids) & inside(ids, n)).sum(1))
right("frames_needed")(
    lambda ids, n: n + F.pad(pairs(ids).cumsum(1), (1, 0))[torch.arange(len(n)), n - 1]
)
wrong_ones(
    "frames_needed",
    ("no-room-for-blanks", lambda ids, n: n),
    ("blank-between-all-letters", lambda ids, n: 2 * n + 1),
    ("repeats-in-padding", lambda ids, n: n + pairs(ids).sum(1)),
    ("repeat-across-the-end", lambda ids, n: n + repeats(ids, n + 1)),
    ("last-repeat-missed", lambda ids, n: n + repeats(ids, n - 1)),
    ("repeat-wraps-round", lambda ids, n: n + ((ids.roll(1, 1) == ids) * real(ids, n)).sum(1)),
    (
        "distant-repeats-counted",
        lambda ids, n: 2 * n - (F.one_hot(ids) * real(ids, n)[..., None]).any(1).sum(1),
    ),
    ("repeats-miscounted", lambda ids, n: n + 2 * repeats(ids, n)),
    ("target-padding-by-value", lambda ids, n: n + (pairs(ids) & (ids[:, 1:] > 0)).sum(1)),
    ("filled-padding-repeats", lambda ids, n: n + pairs(ids.masked_fill(~real(ids, n), -7)).sum(1)),
    ("mask-inverted", lambda ids, n: n + pairs(ids).masked_fill(inside(ids, n), False).sum(1)),
)


def time_major_log_probs(logits):
    return F.log_softmax(logits.permute(1, 0, 2), dim=-1)


def ctc(prepare=time_major_log_probs, **changed):
    def answer(logits, n, ids, letters, blank):
        settings = {"blank": blank, "reduction": "none", "zero_infinity": True} | changed
        return nn.CTCLoss(**settings)(prepare(logits), ids, n, letters)

    return answer


right("ctc_losses")(ctc())
right("ctc_losses")(lambda x, n, ids, m, blank: ctc()(x, n.tolist(), ids, m.tolist(), blank))
right("ctc_losses")(ctc(lambda x: (x - x.logsumexp(2, keepdim=True)).transpose(0, 1)))
right("ctc_losses")(lambda x, n, ids, m, blank: ctc()(x, n, ids[real(ids, m)], m, blank))
right("ctc_losses")(lambda x, n, ids, m, b: ctc()(x, n, ids.masked_fill(~real(ids, m), -100), m, b))


@wrong("ctc_losses", "wrong-gradient")
def replaces_infinity_afterwards(*inputs):
    losses = ctc(zero_infinity=False)(*inputs)
    return torch.where(losses == math.inf, 0, losses)


def widths(x):
    return torch.full((len(x),), x.size(1))


wrong_ones(
    "ctc_losses",
    ("ctc-without-log-probabilities", ctc(lambda x: x.transpose(0, 1))),
    ("softmax-before-cross-entropy", ctc(lambda x: time_major_log_probs(x.softmax(-1)))),
    ("log-after-softmax", ctc(lambda x: torch.log(x.softmax(-1)).transpose(0, 1))),
    ("softmax-wrong-axis", ctc(lambda x: x.transpose(0, 1).log_softmax(1))),
    ("ctc-given-batch-first", ctc(lambda x: x.log_softmax(-1), zero_infinity=False)),
    ("view-instead-of-permute", ctc(lambda x: x.log_softmax(2).view(x.size(1), len(x), -1))),
    ("ctc-paths-cross-padding", lambda x, n, ids, m, b: ctc()(x, widths(x), ids, m, b)),
    ("ctc-spells-target-padding", lambda x, n, ids, m, b: ctc()(x, n, ids, widths(ids), b)),
    ("ctc-lengths-mixed-up", lambda x, n, ids, m, b: ctc()(x, m, ids, n, b)),
    ("ctc-blank-not-passed", ctc(blank=0)),
    ("ctc-losses-reduced", ctc(reduction="mean")),
    ("ctc-losses-divided", lambda x, n, ids, m, b: ctc()(x, n, ids, m, b) / m),
    ("ctc-infinity-kept", ctc(zero_infinity=False)),
    ("ctc-arguments-of-wrong-kind", lambda x, n, ids, m, b: ctc()(x, n.tolist(), ids, m, b)),
    ("ctc-target-not-a-class", lambda x, n, ids, m, b: ctc()(x, n, ids + x.size(2), m, b)),
)


def merged(path):
    return [symbol for symbol, _ in itertools.groupby(path)]


def without(blank, path):
    return [symbol for symbol in path if symbol != blank]


def reading(read):
    """`read` is given a row's whole path, its length and the blank."""
    return lambda x, n, blank: [
        read(path, length, blank) for path, length in zip(x.argmax(-1).tolist(), n, strict=True)
    ]


right("ctc_decode")(reading(lambda path, n, blank: without(blank, merged(path[:n]))))


@right("ctc_decode")
def with_blanks_in_the_padding(logits, lengths, blank):
    paths = logits.softmax(2).max(2).indices.masked_fill(~real(logits, lengths), blank)
    return [[i.item() for i in torch.unique_consecutive(path) if i != blank] for path in paths]


def first_of_each_run(path, before):
    return [now for last, now in itertools.pairwise([before, *path]) if now != last]


def last_of_each_run(path, n):
    return [path[t] for t in range(n) if t + 1 == len(path) or path[t] != path[t + 1]]


@wrong("ctc_decode", "first-row-only-decoded")
def returns_inside_the_loop(logits, lengths, blank):
    for row, length in zip(logits, lengths, strict=True):
        return [without(blank, merged(row[:length].argmax(1).tolist()))]


@wrong("ctc_decode", "path-from-wrong-axis")
def takes_the_least_likely(logits, lengths, blank):
    return with_blanks_in_the_padding(-logits, lengths, blank)


for mistake, read in (
    ("padded-frames-decoded", lambda p, n, b: without(b, merged(p))),
    ("cut-after-collapsing", lambda p, n, b: without(b, merged(p))[:n]),
    ("blanks-dropped-before-merging", lambda p, n, b: merged(without(b, p[:n]))),
    ("repeats-not-merged", lambda p, n, b: without(b, p[:n])),
    ("blanks-not-dropped", lambda p, n, b: merged(p[:n])),
    ("distant-repeats-merged", lambda p, n, b: without(b, dict.fromkeys(p[:n]))),
    ("decoded-with-fixed-blank", lambda p, n, b: without(0, merged(p[:n]))),
    ("first-frame-lost", lambda p, n, b: without(b, first_of_each_run(p[:n], p[-1]))),
    ("last-letter-lost-to-padding", lambda p, n, b: without(b, last_of_each_run(p, n))),
    ("blank-taken-for-the-end", lambda p, n, b: merged(itertools.takewhile(b.__ne__, p[:n]))),
    ("decoded-rows-not-lists", lambda p, n, b: torch.tensor(without(b, merged(p[:n]))).long()),
    ("decoded-ids-are-tensors", lambda p, n, b: without(b, merged(torch.tensor(p)[:n]))),
    ("length-mask-off-by-one", lambda p, n, b: without(b, merged(p[: n + 1]))),
    ("last-real-step-masked", lambda p, n, b: without(b, merged(p[: n - 1]))),
):
    wrong("ctc_decode", mistake)(reading(read))
