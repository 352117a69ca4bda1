import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from grader.checking.scripts import ScriptAnswer
from tests.answers import right, wrong


def script(source):
    return ScriptAnswer(source, {"torch": torch, "pad_sequence": pad_sequence})


def real(outputs, lengths):
    return (torch.arange(outputs.shape[1])[None] < lengths[:, None])[..., None]


def lens(sequences):
    return torch.tensor([len(s) for s in sequences])


PAD = "padded = pad_sequence([torch.tensor(s) for s in sequences], batch_first=True)\n"
IN_PLACE = """
longest = max(map(len, sequences))
for s in sequences:
    while len(s) < longest:
        s.append(0)
print(sequences)
"""
right("pad_and_peek")(
    script(PAD + "print(padded.tolist())\nprint('debug')\nprint([s[-1] for s in sequences])")
)
right("pad_and_peek")(script("last = [s[-1] for s in sequences]" + IN_PLACE + "print(last)"))
for mistake, source in (
    ("last-column-not-last-step", IN_PLACE + "print([s[-1] for s in sequences])"),
    ("last-column-not-last-step", PAD + "print(padded.tolist())\nprint(padded[:, -1].tolist())"),
    ("printed-a-tensor", PAD + "print(padded)\nprint([s[-1] for s in sequences])"),
    (None, PAD + "for row in padded: print(row.tolist())"),
    ("ignores-inputs", "print([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])\nprint([4, 5, 5])"),
    ("undefined-name", "print(paded)"),
    (None, PAD + "print(padded.tolist())"),
):
    wrong("pad_and_peek", mistake)(script(source))


@right("pad_batch")
def fill_a_buffer(sequences, pad_id):
    padded = torch.full((len(sequences), max(map(len, sequences))), pad_id)
    for row, sequence in enumerate(sequences):
        padded[row, : len(sequence)] = sequence
    return padded, torch.LongTensor([s.numel() for s in sequences])


@right("pad_batch")
def count_what_is_not_padding(seqs, pad):
    width = max(map(len, seqs))
    padded = torch.stack([F.pad(s, (0, width - len(s)), value=pad) for s in seqs])
    return [padded, padded.ne(pad).sum(1)]


@wrong("pad_batch", "float-token-ids")
def default_dtype_buffer(sequences, pad_id):
    padded = torch.ones(len(sequences), max(map(len, sequences))) * pad_id
    for row, sequence in enumerate(sequences):
        padded[row, : len(sequence)] = sequence
    return padded, lens(sequences)


@wrong("pad_batch", "real-zeros-replaced")
def pads_with_zero_and_replaces_it(sequences, pad_id):
    padded = pad_sequence(sequences, batch_first=True)
    padded[padded == 0] = pad_id
    return padded, lens(sequences)


@wrong("pad_batch", "changes-input")
def pads_the_callers_list(sequences, pad_id):
    lengths = lens(sequences)
    for i, s in enumerate(sequences):
        sequences[i] = F.pad(s, (0, lengths.max() - len(s)), value=pad_id)
    return torch.stack(sequences), lengths


for mistake, answer in (
    ("stack-without-padding", lambda s, p: (torch.stack(s), lens(s))),
    ("pad-id-assumed-zero", lambda s, p: (pad_sequence(s, batch_first=True), lens(s))),
    ("pad-output-time-major", lambda s, p: (pad_sequence(s, padding_value=p), lens(s))),
    ("lengths-after-padding", lambda s, p: (x := pad_sequence(s, True, p), lens(x))),
    (None, lambda s, p: (x := pad_sequence(s, True, p), (x != p).sum(0))),
    (None, lambda s, p: (pad_sequence(s, p), lens(s))),
    (None, lambda s, p: (pad_sequence(s, True, pad_id=p), lens(s))),
    ("results-swapped", lambda s, p: (lens(s), pad_sequence(s, True, p))),
    ("wrong-dtype", lambda s, p: (pad_sequence(s, True, p), lens(s).float())),
):
    wrong("pad_batch", mistake)(answer)

right("length_mask")(lambda n, width: torch.ones(len(n), width).cumsum(1) <= n.view(-1, 1))
right("length_mask")(lambda n, width: torch.ones(width, width).tril().bool()[n - 1])
for mistake, answer in (
    ("length-mask-off-by-one", lambda n, width: torch.arange(width) <= n[:, None]),
    ("mask-inverted", lambda n, width: torch.arange(width) >= n[:, None]),
    ("width-ignored", lambda n, width: torch.arange(n.max()) < n[:, None]),
    ("wrong-dtype", lambda n, width: (torch.arange(width) < n[:, None]).float()),
    ("width-ignored", lambda n, width: torch.arange(len(n)) < n[:, None]),
    (None, lambda n, width: torch.arange(width) != n[:, None]),
    (None, lambda n, width: width < n[:, None]),
    ("axes-swapped", lambda n, width: torch.arange(width)[:, None] < n),
    ("axes-not-lined-up", lambda n, width: torch.arange(width) < n),
    ("axis-of-size-one", lambda n, width: (torch.arange(width) < n[:, None]).squeeze()),
):
    wrong("length_mask", mistake)(answer)


def gather_index(x, n):
    return (n - 1).view(-1, 1, 1).expand(-1, 1, x.size(2))


for answer in (
    lambda x, n: x.gather(1, gather_index(x, n)).squeeze(1),
    lambda x, n: torch.take_along_dim(x, (n - 1)[:, None, None], dim=1)[:, 0],
    lambda x, n: x[torch.arange(x.size(1)) == n[:, None] - 1],
    lambda x, n: x.view(-1, x.size(2))[torch.arange(len(x)) * x.size(1) + n - 1],
    lambda x, n: torch.einsum("bt,bth->bh", F.one_hot(n - 1, x.size(1)).float(), x),
    lambda x, n: x[range(len(x)), [length - 1 for length in n]],
    lambda x, n: x[:, n - 1].diagonal().T,
):
    right("last_real_step")(answer)


@wrong("last_real_step", "changes-input")
def subtracts_in_place(outputs, lengths):
    lengths -= 1
    return outputs[torch.arange(len(outputs)), lengths]


for mistake, answer in (
    ("last-column-not-last-step", lambda x, n: x[:, -1, :]),
    ("last-index-is-length", lambda x, n: x.gather(1, gather_index(x, n + 1)).squeeze(1)),
    ("axis-of-size-one", lambda x, n: x.gather(1, gather_index(x, n))),
    ("axis-of-size-one", lambda x, n: x.gather(1, gather_index(x, n)).squeeze()),
    ("gather-index-not-expanded", lambda x, n: x.gather(1, (n - 1).view(-1, 1, 1))),
    ("cuts-gradient", lambda x, n: x.detach()[torch.arange(len(x)), n - 1]),
    ("cuts-gradient", lambda x, n: torch.tensor(x.numpy()[range(len(x)), n - 1])),
    ("loops-over-batch", lambda x, n: torch.stack([r[k - 1] for r, k in zip(x, n, strict=True)])),
    ("padding-found-by-value", lambda x, n: x[range(len(x)), (x.abs().sum(2) > 0).sum(1) - 1]),
    ("row-numbers-not-from-batch", lambda x, n: x[torch.tensor([0, 1, 2]), n - 1]),
    ("row-numbers-not-from-batch", lambda x, n: x[torch.arange(x.size(2)), n - 1]),
    (None, lambda x, n: x[torch.arange(n), n - 1]),
    ("returns-none", lambda x, n: print(x[torch.arange(len(x)), n - 1])),
    (None, lambda x, n: 2 * x[torch.arange(len(x)), n - 1]),
):
    wrong("last_real_step", mistake)(answer)


@right("masked_mean")
def loop_over_time(outputs, lengths):
    total = sum(outputs[:, t] * (t < lengths)[:, None] for t in range(max(lengths)))
    return total / lengths[:, None]


@right("masked_mean")
def pack_and_unpack(outputs, lengths):
    packed = pack_padded_sequence(outputs, lengths, batch_first=True, enforce_sorted=False)
    return pad_packed_sequence(packed)[0].sum(0) / lengths[:, None]


@wrong("masked_mean", "width-ignored")
def assigns_through_a_narrow_mask(outputs, lengths):
    zeroed = outputs.clone()
    zeroed[torch.arange(lengths.max()) >= lengths[:, None]] = 0
    return zeroed.sum(1) / lengths[:, None]


right("masked_mean")(lambda x, n: (x * real(x, n)).sum(1) / (real(x, n).sum(1) + 1e-8))
right("masked_mean")(lambda x, n: x.cumsum(1)[range(len(x)), n - 1] / n[:, None])
right("masked_mean")(lambda x, n: x.masked_fill(~real(x, n), torch.nan).nanmean(1))
for mistake, answer in (
    ("mean-over-padding", lambda x, n: torch.mean(x, dim=1)),
    ("divided-by-width", lambda x, n: (x * real(x, n)).mean(1)),
    ("sum-includes-padding", lambda x, n: x.sum(1) / real(x, n).sum(1)),
    ("lengths-divide-features", lambda x, n: (x * real(x, n)).sum(1) / n.float()),
    ("changes-input", lambda x, n: x.masked_fill_(~real(x, n), 0).sum(1) / n[:, None]),
    ("axes-not-lined-up", lambda x, n: (x * real(x, n)[..., 0]).sum(1) / n[:, None]),
    ("width-ignored", lambda x, n: (real(x[:, : n.max()], n) * x).sum(1) / n[:, None]),
    ("padding-found-by-value", lambda x, n: (y := x * real(x, n)).sum(1) / y.count_nonzero(1)),
    ("rows-pooled-together", lambda x, n: x[real(x, n)[..., 0]].mean(0)),
    ("pooled-wrong-axis", lambda x, n: (x * real(x, n)).sum(0) / n[:, None]),
    ("tensor-used-as-number", lambda x, n: x[:, :n].mean(1)),
):
    wrong("masked_mean", mistake)(answer)

right("masked_max")(lambda x, n: torch.where(real(x, n), x, -1e9).max(dim=1).values)
right("masked_max")(lambda x, n: x.cummax(1).values[range(len(x)), n - 1])
right("masked_max")(lambda x, n: (x - 1e4 * ~real(x, n)).max(1)[0])
right("masked_max")(lambda x, n: x.masked_fill(~real(x, n), x.min().item() - 1).amax(1))
for mistake, answer in (
    ("max-over-padding", lambda x, n: x.max(dim=1).values),
    ("padding-filled-with-zero", lambda x, n: (x * real(x, n)).max(1)[0]),
    ("padding-filled-with-zero", lambda x, n: x.masked_fill(~real(x, n), 1e-9).amax(1)),
    ("padding-found-by-value", lambda x, n: x.masked_fill(x == 0, -1e9).amax(1)),
    ("width-ignored", lambda x, n: x.masked_fill(~real(x[:, : n.max()], n), -1e9).amax(1)),
    ("padding-filled-with-zero", lambda x, n: torch.where(real(x, n), x, -100).max(1)[0]),
    ("values-and-indices", lambda x, n: torch.max(x.masked_fill(~real(x, n), -1e9), dim=1)),
    ("mask-inverted", lambda x, n: x.masked_fill(real(x, n), float("-inf")).max(1).values),
):
    wrong("masked_max", mistake)(answer)

for answer in (
    lambda x, m: x[range(len(x)), m.size(1) - 1 - m.flip(1).int().argmax(1)],
    lambda x, m: x[range(len(x)), m.cumsum(1).argmax(1)],
    lambda x, m: x[m][m.sum(1).cumsum(0) - 1],
):
    right("last_step_either_side")(answer)
for mistake, answer in (
    ("padding-side-mismatch", lambda x, m: x[torch.arange(len(x)), m.long().sum(1) - 1]),
    ("rows-pooled-together", lambda x, m: x[m][-1]),
    (None, lambda x, m: x[torch.arange(len(x)), m.argmax(1)]),
    (None, lambda x, m: x[range(len(x)), m.float().flip(1).argmax(1)]),
):
    wrong("last_step_either_side", mistake)(answer)

LENGTHS = "lengths = torch.tensor([len(s) for s in sequences])\nprint(padded.tolist())\n"
for source in (
    "print(padded[torch.arange(3), lengths - 1].tolist())",
    "print(padded[[0, 1, 2], lengths - 1].tolist())",
    "print([sequences[i][-1] for i in range(3)])",
):
    wrong("pad_and_peek", "batch-size-typed-in")(script(PAD + LENGTHS + source))

wrong("pad_batch", "stack-without-padding")(lambda s, p: (torch.tensor(s), lens(s)))
wrong("length_mask", None)(lambda n, width: n != 0)
wrong("masked_max", "padding-filled-with-zero")(lambda x, n: x.where(real(x, n), -999).amax(1))


@wrong("last_step_either_side", "pair-used-as-tensor")
def indexes_with_values_and_indices(outputs, mask):
    last = (torch.arange(mask.size(1)) * mask).max(dim=1)
    return outputs[torch.arange(len(outputs)), last]


# Wrong only for long rows, large ids, real zeros or a batch with no full row.
for exercise, answer in (
    ("pad_batch", lambda s, p: (pad_sequence(s, True, p), lens(s).byte())),
    ("pad_batch", lambda s, p: (pad_sequence(s, True, p).short(), lens(s))),
    ("length_mask", lambda n, width: torch.arange(100)[:width] < n[:, None]),
    ("last_real_step", lambda x, n: x[range(len(x)), (n - 1).clamp(0, 100)]),
    ("masked_mean", lambda x, n: (x * real(x, n)).sum(1) / n.byte()[:, None]),
    ("last_step_either_side", lambda x, m: x[range(len(x)), m.cumsum(1).byte().argmax(1)]),
    ("last_step_either_side", lambda x, m: x[range(len(x)), (m & x.any(2)).cumsum(1).argmax(1)]),
    ("last_step_either_side", lambda x, m: x[range(len(x)), (torch.arange(m.size(1)) + m).amax(1)]),
):
    wrong(exercise, None)(answer)

ENDS = "\nprint([s[-1] for s in sequences])"
for mistake, source in (
    (
        "padded-on-the-left",
        PAD.replace("True", "True, padding_side='left'") + "print(padded.tolist())",
    ),
    (
        "width-not-the-longest",
        "print([s + [0] * (len(max(sequences)) - len(s)) for s in sequences])",
    ),
):
    wrong("pad_and_peek", mistake)(script(source + ENDS))


@wrong("pad_batch", "order-not-restored")
def sorts_as_if_for_packing(sequences, pad_id):
    ordered = sorted(sequences, key=lambda s: -len(s))
    return pad_sequence(ordered, True, pad_id), lens(ordered)


@wrong("last_step_either_side", "one-side-for-all")
def asks_which_side_the_batch_is_padded_on(outputs, mask):
    if mask[:, -1].sum() == len(mask):
        return outputs[:, -1]
    return outputs[torch.arange(len(outputs)), mask.sum(1) - 1]


for mistake, answer in (
    ("lengths-as-list", lambda s, p: (pad_sequence(s, True, p), list(map(len, s)))),
    ("padded-on-the-left", lambda s, p: (pad_sequence(s, True, p, "left"), lens(s))),
    ("view-instead-of-permute", lambda s, p: (pad_sequence(s, False, p).view(len(s), -1), lens(s))),
    ("last-positions-for-lengths", lambda s, p: (pad_sequence(s, True, p), lens(s) - 1)),
):
    wrong("pad_batch", mistake)(answer)
for mistake, answer in (
    ("last-real-step-masked", lambda n, width: torch.arange(width) < n[:, None] - 1),
    ("padded-on-the-left", lambda n, width: torch.arange(width) >= width - n[:, None]),
):
    wrong("length_mask", mistake)(answer)
wrong("last_real_step", "every-row-at-every-end")(lambda x, n: x[:, n - 1, :])
for mistake, answer in (
    ("divided-by-batch-total", lambda x, n: (x * real(x, n)).sum(1) / real(x, n).sum()),
    ("sum-not-divided", lambda x, n: x.masked_fill(~real(x, n), 0).sum(dim=1)),
    ("length-mask-off-by-one", lambda x, n: (x * real(x, n + 1)).sum(1) / n[:, None]),
    ("mask-inverted", lambda x, n: x.masked_fill(real(x, n), 0).sum(1) / n[:, None]),
    ("mean-divided-again", lambda x, n: (x * real(x, n)).mean(dim=1) / n[:, None]),
):
    wrong("masked_mean", mistake)(answer)
for mistake, answer in (
    ("padding-filled-with-infinity", lambda x, n: x.where(real(x, n), float("inf")).max(1)[0]),
    ("infinity-times-zero", lambda x, n: (x - float("inf") * ~real(x, n)).max(1)[0]),
    ("length-mask-off-by-one", lambda x, n: x.where(real(x, n + 1), -1e9).max(1)[0]),
    ("rows-pooled-together", lambda x, n: x[real(x, n)[..., 0]].max(0)[0]),
):
    wrong("masked_max", mistake)(answer)
for mistake, answer in (
    ("last-column-not-last-step", lambda x, m: x[:, -1, :]),
    ("first-real-step", lambda x, m: x[range(len(x)), m.float().argmax(dim=1)]),
    ("every-row-at-every-end", lambda x, m: x[:, (torch.arange(m.size(1)) * m).amax(1)]),
):
    wrong("last_step_either_side", mistake)(answer)
