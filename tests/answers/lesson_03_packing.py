import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.nn.utils.rnn import unpack_sequence as unpack_to_list

from tests.answers import right, wrong


def pack(x, n):
    return pack_padded_sequence(x, n, batch_first=True, enforce_sorted=False)


def unpack(packed, x):
    return pad_packed_sequence(packed, batch_first=True, total_length=x.shape[1])[0]


def real(x, n):
    return torch.arange(x.shape[1])[None] < n[:, None]


for answer in (
    lambda n: torch.tensor([(n > t).sum() for t in range(max(n))]),
    lambda n: torch.bincount(n).flip(0).cumsum(0).flip(0)[1:],
    lambda n: pack(torch.zeros(len(n), n.max()), n).batch_sizes,
):
    right("rows_per_step")(answer)
for mistake, answer in (
    ("length-mask-off-by-one", lambda n: torch.tensor([(n >= t).sum() for t in range(max(n))])),
    (None, lambda n: (torch.arange(n.max()) < n[:, None]).sum(1)),
    ("width-not-the-longest", lambda n: torch.tensor([(n > t).sum() for t in range(len(n))])),
    ("wrong-type", lambda n: [sum(k > t for k in n) for t in range(max(n))]),
    ("wrong-dtype", lambda n: (torch.arange(n.max()) < n[:, None]).float().sum(0)),
    ("axes-not-lined-up", lambda n: (torch.arange(n.max()) < n).sum(0)),
    ("last-real-step-masked", lambda n: torch.tensor([(n > t).sum() for t in range(1, max(n))])),
    ("counted-endings", lambda n: torch.tensor([(n == t + 1).sum() for t in range(max(n))])),
):
    wrong("rows_per_step", mistake)(answer)

for answer in (
    lambda x, n: torch.cat([x[: (n > t).sum(), t] for t in range(x.size(1))]),
    lambda x, n: x.t().masked_select(torch.arange(x.size(1))[:, None] < n),
    lambda x, n: pack_padded_sequence(x, n, batch_first=True).data,
):
    right("packed_data")(answer)
for mistake, answer in (
    ("packed-row-by-row", lambda x, n: torch.cat([r[:k] for r, k in zip(x, n, strict=True)])),
    ("pad-id-assumed-zero", lambda x, n: x.t()[x.t() > 0]),
    (None, lambda x, n: x.t()[real(x, n)]),
    ("width-ignored", lambda x, n: x.t()[torch.arange(n[0])[:, None] < n]),
    ("view-not-contiguous", lambda x, n: x.t().view(-1)[real(x, n).t().reshape(-1)]),
    ("packed-used-as-tensor", lambda x, n: pack_padded_sequence(x, n, batch_first=True)),
    ("length-mask-off-by-one", lambda x, n: x.t()[torch.arange(x.size(1))[:, None] <= n]),
    ("mask-inverted", lambda x, n: x.t()[torch.arange(x.size(1))[:, None] >= n]),
    ("view-instead-of-permute", lambda x, n: x.reshape(x.size(1), -1)[real(x, n).t()]),
):
    wrong("packed_data", mistake)(answer)


@right("restore_order")
def assigns(sorted_rows, order):
    rows = torch.empty_like(sorted_rows)
    rows[order] = sorted_rows
    return rows


@right("restore_order")
def assigns_in_a_loop(sorted_rows, order):
    rows = sorted_rows.clone()
    for i, place in enumerate(order):
        rows[place] = sorted_rows[i]
    return rows


@wrong("restore_order", "overwrites-while-reading")
def assigns_to_itself(sorted_rows, order):
    sorted_rows[order] = sorted_rows
    return sorted_rows


@wrong("restore_order", "changes-input")
def assigns_a_copy_to_itself(sorted_rows, order):
    sorted_rows[order] = sorted_rows.clone()
    return sorted_rows


@wrong("restore_order", "wrong-dtype")
def fills_a_float_buffer(sorted_rows, order):
    rows = torch.zeros(sorted_rows.shape)
    for i, place in enumerate(order):
        rows[place] = sorted_rows[i]
    return rows


@wrong("restore_order", None)
def assigns_into_a_float_buffer(sorted_rows, order):
    rows = torch.zeros(sorted_rows.shape)
    rows[order] = sorted_rows
    return rows


right("restore_order")(lambda x, o: x.index_select(0, o.sort()[1]))
right("restore_order")(lambda x, o: torch.zeros_like(x).index_copy(0, o, x))
right("restore_order")(
    lambda x, o: x.scatter(0, o.view(-1, *[1] * (x.dim() - 1)).expand_as(x), x),
)
for mistake, answer in (
    ("unsort-with-forward-permutation", lambda x, o: torch.stack([x[i] for i in o])),
    ("order-not-restored", lambda x, o: x[o.sort()[0]]),
    (None, lambda x, o: x[o.argsort(), :]),
    ("reversed-not-inverted", lambda x, o: x[o[::-1]]),
    (None, lambda x, o: x[torch.argsort(o, descending=True)]),
    ("gather-index-not-expanded", lambda x, o: x.gather(0, o.argsort())),
    ("cuts-gradient", lambda x, o: torch.tensor(x[o.argsort()].tolist())),
):
    wrong("restore_order", mistake)(answer)


def sorting_by_hand(finish):
    """`finish` gets the sorted run's results, the inputs and the order."""

    def answer(lstm, x, n):
        sorted_n, order = n.sort(descending=True)
        return finish(*lstm(pack_padded_sequence(x[order], sorted_n, batch_first=True)), x, order)

    return answer


@right("run_packed")
def ties_the_other_way_and_pads_afterwards(lstm, x, n):
    order = n.argsort().flip(0)
    packed = pack_padded_sequence(x[order].transpose(0, 1), n[order].tolist())
    outputs = pad_packed_sequence(lstm(packed)[0])[0].transpose(0, 1)[order.argsort()]
    return F.pad(outputs, (0, 0, 0, x.size(1) - outputs.size(1)))


@wrong("run_packed", "loops-over-batch")
def each_row_alone(lstm, x, n):
    rows = [lstm(row[:k])[0] for row, k in zip(x, n, strict=True)]
    return F.pad(pad_sequence(rows, batch_first=True), (0, 0, 0, x.size(1) - n.max()))


# A notebook's LSTM, whose E of 1 most cases do not share. PyTorch would run it, and corrupt memory.
two_way = nn.LSTM(1, 2, batch_first=True, bidirectional=True)

right("run_packed")(sorting_by_hand(lambda out, _, x, o: unpack(out, x)[o.argsort()]))
for mistake, answer in (
    ("unsorted-lengths", lambda f, x, n: unpack(f(pack_padded_sequence(x, n, True))[0], x)),
    ("packed-as-time-major", lambda f, x, n: unpack(f(pack_padded_sequence(x, n))[0], x)),
    ("order-not-restored", sorting_by_hand(lambda out, _, x, o: unpack(out, x))),
    ("unsort-with-forward-permutation", sorting_by_hand(lambda out, _, x, o: unpack(out, x)[o])),
    ("total-length-missing", lambda f, x, n: pad_sequence(unpack_to_list(f(pack(x, n))[0]), True)),
    ("pad-output-time-major", lambda f, x, n: pad_packed_sequence(f(pack(x, n))[0])[0]),
    ("rnn-run-over-padding", lambda f, x, n: f(x)[0].masked_fill(~real(x, n)[..., None], 0)),
    ("unpacked-a-tensor", lambda f, x, n: unpack(f(x)[0], x)),
    ("unpacked-a-tensor", lambda f, x, n: unpack(f(pack(x, n))[0].data, x)),
    ("rnn-run-over-padding", lambda f, x, n: unpack(f(pack(x, [len(r) for r in x]))[0], x)),
    ("packed-used-as-tensor", lambda f, x, n: f(pack(x, n))[0].view(len(x), x.size(1), -1)),
    ("pair-used-as-tensor", lambda f, x, n: unpack(f(pack(x, n)), x)),
    ("pair-used-as-tensor", lambda f, x, n: pad_packed_sequence(f(pack(x, n))[0], True)),
    ("cuts-gradient", lambda f, x, n: unpack(f(pack(x, n))[0], x).detach()),
    ("packed-used-as-tensor", lambda f, x, n: f(pack(x, n))[0]),
    ("another-lstm-used", lambda f, x, n: unpack(two_way(pack(x, n))[0], x)),
    (None, lambda f, x, n: unpack(f(pack(x[:, :, :1], n))[0], x)),
    (None, lambda f, x, n: unpack(f(pack(x, n))[0], x).flip(1)),
    (
        "order-restored-twice",
        lambda f, x, n: unpack(out := f(pack(x, n))[0], x)[out.unsorted_indices],
    ),
    ("lengths-sorted-alone", lambda f, x, n: unpack(f(pack(x, sorted(n, reverse=True)))[0], x)),
    (
        "view-instead-of-permute",
        lambda f, x, n: pad_packed_sequence(f(pack(x, n))[0], total_length=x.size(1))[0].view(
            len(x), x.size(1), -1
        ),
    ),
    ("last-positions-for-lengths", lambda f, x, n: unpack(f(pack(x, n - 1))[0], x)),
):
    wrong("run_packed", mistake)(answer)


@right("last_h_and_c")
def steps_through_time(lstm, x, n):
    h = c = x.new_zeros(1, len(x), lstm.hidden_size)
    for t in range(x.size(1)):
        _, (new_h, new_c) = lstm(x[:, t : t + 1], (h, c))
        going = (t < n)[:, None]
        h, c = torch.where(going, new_h, h), torch.where(going, new_c, c)
    return h.squeeze(0), c.squeeze(0)


right("last_h_and_c")(sorting_by_hand(lambda _, s, x, o: [v[-1, o.argsort()] for v in s]))
for mistake, answer in (
    ("rnn-run-over-padding", lambda f, x, n: f(x)[1]),
    ("order-not-restored", sorting_by_hand(lambda _, s, x, o: [v[-1] for v in s])),
    ("unsort-with-forward-permutation", sorting_by_hand(lambda _, s, x, o: [v[0][o] for v in s])),
    ("unsorted-lengths", lambda f, x, n: f(pack_padded_sequence(x, n, True))[1]),
    ("axis-of-size-one", lambda f, x, n: f(pack(x, n))[1]),
    ("axis-of-size-one", lambda f, x, n: [v.squeeze() for v in f(pack(x, n))[1]]),
    ("state-assumed-batch-first", lambda f, x, n: [v[:, -1] for v in f(pack(x, n))[1]]),
    ("wrong-type", lambda f, x, n: f(pack(x, n))[0]),
    ("another-lstm-used", lambda f, x, n: [v[0] for v in two_way(pack(x, n))[1]]),
    ("unpacked-a-tensor", lambda f, x, n: [unpack(v, x) for v in f(pack(x, n))[1]]),
    ("results-swapped", lambda f, x, n: [v[0] for v in f(pack(x, n))[1]][::-1]),
    (
        "order-restored-twice",
        lambda f, x, n: [v[0, pack(x, n).unsorted_indices] for v in f(pack(x, n))[1]],
    ),
    (
        "lengths-sorted-alone",
        lambda f, x, n: [v[0] for v in f(pack(x, sorted(n, reverse=True)))[1]],
    ),
    (
        "packed-as-time-major",
        lambda f, x, n: f(pack_padded_sequence(x, n, enforce_sorted=False))[1],
    ),
    (
        "last-column-not-last-step",
        lambda f, x, n: (unpack((run := f(pack(x, n)))[0], x)[:, -1], run[1][1][0]),
    ),
    ("outputs-taken-for-state", lambda f, x, n: f(pack(x, n))),
    ("cell-state-dropped", lambda f, x, n: f(pack(x, n))[1][0].squeeze(0)),
    ("last-positions-for-lengths", lambda f, x, n: [v[0] for v in f(pack(x, n - 1))[1]]),
):
    wrong("last_h_and_c", mistake)(answer)


def final_h(lstm, x, n):
    return lstm(pack(x, n))[1][0][0]


@right("summary_or_zeros")
def leaves_empty_rows_out(lstm, x, n):
    summary = x.new_zeros(len(x), lstm.hidden_size)
    summary[n > 0] = final_h(lstm, x[n > 0], n[n > 0])
    return summary


@right("summary_or_zeros")
def overwrites_in_place(lstm, x, n):
    summary = final_h(lstm, x, n.clamp(1))
    summary[n == 0] = 0
    return summary


@wrong("summary_or_zeros", "empty-row-reads-padding")
def finds_the_empty_rows_too_late(lstm, x, n):
    n[n == 0] = 1
    return final_h(lstm, x, n) * (n > 0)[:, None]


@wrong("summary_or_zeros", "changes-input")
def clamps_in_place(lstm, x, n):
    keep = (n > 0)[:, None]
    return final_h(lstm, x, n.clamp_(min=1)) * keep


right("summary_or_zeros")(lambda f, x, n: F.pad(f(x)[0], (0, 0, 1, 0))[range(len(x)), n])
for mistake, answer in (
    ("zero-length-packed", final_h),
    ("another-lstm-used", lambda f, x, n: final_h(two_way, x, n.clamp(1))),
    (
        "inputs-zeroed-not-summary",
        lambda f, x, n: final_h(f, x * (n > 0).view(-1, 1, 1), n.clamp(1)),
    ),
    ("empty-rows-dropped", lambda f, x, n: final_h(f, x[n > 0], n[n > 0])),
    ("mask-lines-up-with-features", lambda f, x, n: final_h(f, x, n.clamp(1)) * (n != 0).float()),
    ("rnn-run-over-padding", lambda f, x, n: f(x)[1][0][0] * (n > 0)[:, None]),
    ("unsorted-lengths", lambda f, x, n: f(pack_padded_sequence(x, n.clamp(1), True))[1][0][0]),
    ("mask-inverted", lambda f, x, n: final_h(f, x, n.clamp(1)).masked_fill(n[:, None] > 0, 0)),
    (
        "packed-as-time-major",
        lambda f, x, n: (
            f(pack_padded_sequence(x, n.clamp(1), enforce_sorted=False))[1][0][0] * (n > 0)[:, None]
        ),
    ),
):
    wrong("summary_or_zeros", mistake)(answer)


@wrong("summary_or_zeros", "state-assumed-batch-first")
def zeroes_before_removing_the_first_axis(lstm, x, n):
    _, (h, _) = lstm(pack(x, n.clamp(1)))
    h[n == 0] = 0
    return h[0]


@wrong("run_packed", "state-pair-flattened")
@wrong("last_h_and_c", "state-pair-flattened")
@wrong("summary_or_zeros", "state-pair-flattened")
def expects_three_results(lstm, x, n):
    outputs, h, c = lstm(pack(x, n.clamp(1)))
    return outputs, h, c


# Wrong only for long rows, a large batch or repeated ids.
for exercise, answer in (
    ("rows_per_step", lambda n: (torch.arange(100)[: n.max()] < n[:, None]).sum(0)),
    ("packed_data", lambda x, n: x.T[real(x, n).T].unique_consecutive()),
    ("restore_order", lambda x, o: x[o.byte().argsort()]),
    ("run_packed", lambda f, x, n: unpack(f(pack(x, n.clamp(max=100)))[0], x)),
    ("last_h_and_c", lambda f, x, n: [v[0] for v in f(pack(x, n.byte()))[1]]),
    ("summary_or_zeros", lambda f, x, n: final_h(f, x, n.clamp(1, 100)) * (n > 0)[:, None]),
):
    wrong(exercise, None)(answer)

# The error of a batch packed as time-major, from a call that has the right layout.
wrong("run_packed", None)(
    lambda f, x, n: unpack(f(pack_padded_sequence(x, [x.size(1)], batch_first=True))[0], x)
)
