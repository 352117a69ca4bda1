import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tests.answers import right, wrong
from tests.lesson_code import starter_namespace

notebook = starter_namespace("12_bug_hunt")
real_mask = notebook["real_mask"]
ORIGINALS = {
    "repair_averager": notebook["Averager"],
    "repair_two_way": notebook["TwoWay"],
    "repair_sorter": notebook["Sorter"],
    "repair_convolver": notebook["Convolver"],
    "repair_weigher": notebook["Weigher"],
    "repair_attender": notebook["Attender"],
    "repair_left_reader": notebook["LeftReader"],
}


def subclass(exercise, forward):
    return type(forward.__name__, (ORIGINALS[exercise],), {"forward": forward})


def passes(exercise):
    return lambda forward: right(exercise)(subclass(exercise, forward))


def fails(exercise, mistake):
    return lambda forward: wrong(exercise, mistake)(subclass(exercise, forward))


def pack(x, lengths):
    return pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)


def looping(original):
    def forward(self, ids, lengths):
        rows = zip(ids, lengths, strict=True)
        return torch.cat([original.forward(self, row[row > 0][None], n[None]) for row, n in rows])

    return forward


for (exercise, original), bug in zip(
    ORIGINALS.items(),
    (
        "divided-by-width",
        "rnn-run-over-padding",
        "unsort-with-forward-permutation",
        "second-window-reads-padding",
        "scores-masked-to-zero",
        "float-zero-one-mask",
        "positions-count-padding",
    ),
    strict=True,
):
    wrong(exercise, bug)(original)
    fails(exercise, "loops-over-batch")(looping(original))


# repair_averager


@passes("repair_averager")
def packs_and_sums(self, ids, lengths):
    outputs, _ = pad_packed_sequence(self.gru(pack(self.embedding(ids), lengths))[0])
    return self.head(outputs.sum(0) / lengths[:, None])


@passes("repair_averager")
def averages_the_logits(self, ids, lengths):
    weights = (ids != 0) / (ids != 0).sum(1, keepdim=True)
    return torch.einsum("bt,btv->bv", weights, self.head(self.gru(self.embedding(ids))[0]))


@fails("repair_averager", "divided-by-width")
def packs_and_takes_the_mean(self, ids, lengths):
    outputs, _ = pad_packed_sequence(self.gru(pack(self.embedding(ids), lengths))[0], True)
    return self.head(outputs.mean(1))


@fails("repair_averager", "lengths-divide-features")
def no_column(self, ids, lengths):
    outputs = self.gru(self.embedding(ids))[0] * real_mask(ids, lengths)[..., None]
    return self.head(outputs.sum(1) / lengths)


@fails("repair_averager", "model-changed")
def final_state(self, ids, lengths):
    return self.head(self.gru(pack(self.embedding(ids), lengths))[1][-1])


@fails("repair_averager", "wrong-gradient")
def detached_summary(self, ids, lengths):
    outputs = self.gru(self.embedding(ids))[0] * real_mask(ids, lengths)[..., None]
    return self.head(outputs.sum(1).detach() / lengths[:, None])


@wrong("repair_averager", None)
class AddsALayer(notebook["Averager"]):
    def __init__(self, vocab_size, hidden, classes):
        super().__init__(vocab_size, hidden, classes)
        self.norm = nn.LayerNorm(hidden)


def averaging(pool):
    def forward(self, ids, lengths):
        outputs, _ = self.gru(self.embedding(ids))
        return self.head(pool(outputs, real_mask(ids, lengths)[..., None], lengths[:, None]))

    return forward


for mistake, pool in (
    ("mean-over-padding", lambda x, real, n: x.mean(dim=1)),
    ("sum-includes-padding", lambda x, real, n: x.sum(1) / n),
    ("sum-not-divided", lambda x, real, n: (x * real).sum(1)),
    ("divided-by-batch-total", lambda x, real, n: (x * real).sum(1) / real.sum()),
    (None, lambda x, real, n: (x * real).mean(1) / n),
    (
        "length-mask-off-by-one",
        lambda x, real, n: (x * (torch.arange(x.size(1)) <= n)[..., None]).sum(1) / n,
    ),
):
    fails("repair_averager", mistake)(averaging(pool))


@fails("repair_averager", None)
def divides_the_logits(self, ids, lengths):
    outputs = self.gru(self.embedding(ids))[0] * real_mask(ids, lengths)[..., None]
    return self.head(outputs.sum(1)) / lengths.unsqueeze(1)


# repair_two_way


@passes("repair_two_way")
def unpacks(self, ids, lengths):
    outputs, _ = pad_packed_sequence(self.lstm(pack(self.embedding(ids), lengths))[0], True)
    forwards, backwards = outputs.chunk(2, dim=2)
    return self.head(torch.cat([forwards[range(len(ids)), lengths - 1], backwards[:, 0]], 1))


@right("repair_two_way")
class WrittenAfresh(nn.Module):
    def __init__(self, letters, size, sounds):
        super().__init__()
        self.head = nn.Linear(2 * size, sounds)
        self.lstm = nn.LSTM(size, size, bidirectional=True)
        self.embedding = nn.Embedding(letters, size, padding_idx=0)

    def forward(self, ids, lengths):
        packed = pack_padded_sequence(self.embedding(ids.T), lengths.tolist(), enforce_sorted=False)
        return self.head(self.lstm(packed)[1][0].transpose(0, 1).flatten(1))


@fails("repair_two_way", "h-n-viewed-without-transpose")
def views_the_state(self, ids, lengths):
    return self.head(self.lstm(pack(self.embedding(ids), lengths))[1][0].view(len(ids), -1))


@fails("repair_two_way", "unsorted-lengths")
def default_packing(self, ids, lengths):
    _, (h, _) = self.lstm(pack_padded_sequence(self.embedding(ids), lengths, batch_first=True))
    return self.head(torch.cat([h[0], h[1]], 1))


@fails("repair_two_way", "pad-output-time-major")
def unpacks_time_major(self, ids, lengths):
    outputs, _ = pad_packed_sequence(self.lstm(pack(self.embedding(ids), lengths))[0])
    forwards, backwards = outputs.chunk(2, dim=2)
    return self.head(torch.cat([forwards[torch.arange(len(ids)), lengths - 1], backwards[:, 0]], 1))


@fails("repair_two_way", "packed-used-as-tensor")
def never_unpacks(self, ids, lengths):
    outputs, _ = self.lstm(pack(self.embedding(ids), lengths))
    return outputs.chunk(2, dim=2)


def reading(read):
    def forward(self, ids, lengths):
        packed, (h_n, _) = self.lstm(pack(self.embedding(ids), lengths))
        return self.head(read(pad_packed_sequence(packed, True)[0], h_n, lengths))

    return forward


for mistake, read in (
    ("bidirectional-last-output", lambda x, h_n, n: x[torch.arange(len(x)), n - 1]),
    ("last-column-not-last-step", lambda x, h_n, n: x[:, -1]),
    ("directions-swapped", lambda x, h_n, n: torch.cat([h_n[-1], h_n[-2]], 1)),
):
    fails("repair_two_way", mistake)(reading(read))


@fails("repair_two_way", "order-not-restored")
def sorts_and_forgets(self, ids, lengths):
    lengths, order = lengths.sort(descending=True, stable=True)
    _, (h, _) = self.lstm(pack_padded_sequence(self.embedding(ids[order]), lengths, True))
    return self.head(torch.cat([h[0], h[1]], 1))


# repair_sorter


def sorted_states(self, ids, lengths):
    lengths, order = lengths.sort(descending=True)
    return self.gru(pack_padded_sequence(self.embedding(ids[order]), lengths, True))[1][0], order


@passes("repair_sorter")
def lets_packing_sort(self, ids, lengths):
    return self.head(self.gru(pack(self.embedding(ids), lengths))[1].squeeze(0))


@passes("repair_sorter")
def writes_rows_back(self, ids, lengths):
    states, order = sorted_states(self, ids, lengths)
    summary = torch.empty_like(states)
    summary[order] = states
    return self.head(summary)


@passes("repair_sorter")
def last_real_step(self, ids, lengths):
    return self.head(self.gru(self.embedding(ids))[0][torch.arange(len(ids)), lengths - 1])


@fails("repair_sorter", "order-not-restored")
def drops_the_unsort(self, ids, lengths):
    return self.head(sorted_states(self, ids, lengths)[0])


@fails("repair_sorter", "order-not-restored")
def keeps_the_index_after_packing_sorts(self, ids, lengths):
    order = lengths.argsort(descending=True)
    return self.head(self.gru(pack(self.embedding(ids), lengths))[1][0][order])


@fails("repair_sorter", "order-reversed")
def flips_the_order(self, ids, lengths):
    states, order = sorted_states(self, ids, lengths)
    return self.head(states[order.flip(0)])


@fails("repair_sorter", "order-reversed")
def sorts_the_lengths_upwards(self, ids, lengths):
    return self.head(sorted_states(self, ids, lengths)[0][lengths.argsort()])


@fails("repair_sorter", "state-assumed-batch-first")
def unsorts_the_layers(self, ids, lengths):
    states, order = sorted_states(self, ids, lengths)
    return self.head(states[None][order.argsort()])


@fails("repair_sorter", "unsorted-twice")
def unsorts_after_packing_has(self, ids, lengths):
    order = lengths.argsort(descending=True, stable=True)
    return self.head(self.gru(pack(self.embedding(ids), lengths))[1][0][order.argsort()])


@fails("repair_sorter", None)
def sorts_only_the_lengths(self, ids, lengths):
    lengths, _ = lengths.sort(descending=True)
    return self.head(self.gru(pack_padded_sequence(self.embedding(ids), lengths, True))[1][0])


@fails("repair_sorter", "rnn-run-over-padding")
def gives_up_packing(self, ids, lengths):
    return self.head(self.gru(self.embedding(ids))[0][:, -1])


# repair_convolver


def convolving(between, finish=lambda x, real: x.masked_fill(~real, -1e9)):
    def forward(self, ids, lengths):
        real = (ids > 0)[:, None]
        x = self.first(self.embedding(ids).permute(0, 2, 1) * real)
        return self.head(finish(self.second(between(x, real)), real).max(2).values)

    return forward


passes("repair_convolver")(convolving(lambda x, real: (x * real).tanh()))
passes("repair_convolver")(convolving(lambda x, real: torch.where(real, x.tanh(), 0)))
for mistake, forward in (
    ("mask-inverted", convolving(lambda x, real: x.tanh() * ~real)),
    ("window-reads-infinity", convolving(lambda x, real: x.tanh().masked_fill(~real, -torch.inf))),
    ("padding-filled-with-zero", convolving(lambda x, real: x.tanh() * real, torch.mul)),
    ("model-changed", convolving(torch.mul)),
    ("max-over-padding", convolving(lambda x, real: x.tanh() * real, lambda x, real: x)),
    ("breaks-backward", convolving(lambda x, real: x.tanh().masked_fill_(~real, 0))),
):
    fails("repair_convolver", mistake)(forward)


@fails("repair_convolver", "first-window-reads-padding")
def moves_the_mask(self, ids, lengths):
    real = real_mask(ids, lengths)[:, None]
    x = self.second(self.first(self.embedding(ids).transpose(1, 2)).tanh() * real)
    return self.head(x.masked_fill(~real, -torch.inf).amax(2))


# repair_weigher


def weighing(weigh):
    def forward(self, ids, lengths):
        outputs, _ = self.gru(self.embedding(ids))
        weights = weigh(self.score(outputs)[..., 0], real_mask(ids, lengths))
        return self.head(torch.bmm(weights[:, None], outputs)[:, 0])

    return forward


passes("repair_weigher")(weighing(lambda s, real: (s - 1e4 * ~real).softmax(-1)))
passes("repair_weigher")(
    weighing(lambda s, real: s.exp() * real / (s.exp() * real).sum(1, keepdim=True))
)
for mistake, weigh in (
    ("scores-masked-to-zero", lambda s, real: s.masked_fill(~real, 1e-9).softmax(1)),
    ("weights-masked-after-softmax", lambda s, real: s.softmax(1).masked_fill(~real, 0)),
    ("mask-inverted", lambda s, real: s.masked_fill(real, float("-inf")).softmax(1)),
    ("infinity-times-zero", lambda s, real: (s - (1 - real.float()) * float("inf")).softmax(1)),
    ("padding-filled-with-infinity", lambda s, real: torch.where(real, s, torch.inf).softmax(1)),
    ("softmax-wrong-axis", lambda s, real: torch.where(real, s, -torch.inf).softmax(0)),
    (
        "length-mask-off-by-one",
        lambda s, real: s.masked_fill((~real).cumsum(1) > 1, -1e9).softmax(1),
    ),
    ("attention-ignores-padding", lambda s, real: s.softmax(1)),
):
    fails("repair_weigher", mistake)(weighing(weigh))


@fails("repair_weigher", "weights-masked-after-softmax")
def masks_the_outputs(self, ids, lengths):
    outputs = self.gru(self.embedding(ids))[0].masked_fill((ids == 0)[..., None], 0)
    return self.head((self.score(outputs).softmax(1) * outputs).sum(1))


# repair_attender


def attending(masks):
    def forward(self, ids, lengths):
        x = self.embedding(ids) + self.positions.weight[: ids.size(1)]
        x = x + self.attention(x, x, x, need_weights=False, **masks(real_mask(ids, lengths)))[0]
        return self.head(x[torch.arange(len(ids)), lengths - 1])

    return forward


def padding_mask(make):
    return attending(lambda real: {"key_padding_mask": make(real)})


passes("repair_attender")(padding_mask(lambda real: (1 - real.float()) * -1e9))
passes("repair_attender")(padding_mask(lambda real: real.float().log()))
# The last real step sees every real key and no padded one.
passes("repair_attender")(
    attending(lambda real: {"attn_mask": torch.ones(2 * real.shape[1:]).triu(1).bool()})
)
for mistake, forward in (
    ("float-zero-one-mask", padding_mask(lambda real: real.float() - 1)),
    ("float-zero-one-mask", padding_mask(lambda real: 1 - real.long())),
    (None, padding_mask(lambda real: 1 - real)),
    ("key-padding-mask-inverted", padding_mask(lambda real: real)),
    ("attention-ignores-padding", attending(lambda real: {})),
    ("infinity-times-zero", padding_mask(lambda real: (1 - real.float()) * float("-inf"))),
    (
        "length-mask-off-by-one",
        padding_mask(lambda real: torch.arange(real.size(1)) > real.sum(1, keepdim=True)),
    ),
    ("padding-mask-wrong-shape", attending(lambda real: {"attn_mask": ~real})),
):
    fails("repair_attender", mistake)(forward)


@fails("repair_attender", "model-changed")
def keeps_only_the_attention(self, ids, lengths):
    x = self.embedding(ids) + self.positions.weight[: ids.size(1)]
    x, _ = self.attention(x, x, x, key_padding_mask=ids == 0)
    return self.head(x[torch.arange(len(ids)), lengths - 1])


@fails("repair_attender", "last-column-not-last-step")
def reads_the_last_column(self, ids, lengths):
    x = self.embedding(ids) + self.positions.weight[: ids.size(1)]
    return self.head((x + self.attention(x, x, x, key_padding_mask=ids == 0)[0])[:, -1])


# repair_left_reader


def placing(places, hidden=lambda ids, lengths: ids == 0):
    def forward(self, ids, lengths):
        x = self.embedding(ids) + self.positions(places(ids != 0, lengths))
        return self.head(x[:, -1] + self.attention(x[:, -1:], x, x, hidden(ids, lengths))[0][:, 0])

    return forward


def shifted(real, lengths):
    return torch.arange(real.size(1)) - (real.size(1) - lengths[:, None])


passes("repair_left_reader")(placing(lambda real, n: shifted(real, n).abs()))
passes("repair_left_reader")(placing(lambda real, n: (real.cumsum(1) - 1).masked_fill(~real, 1)))
for mistake, places in (
    ("position-outside-table", shifted),
    ("position-outside-table", lambda real, n: real.cumsum(1) - 1),
    (
        "width-from-longest",
        lambda real, n: (torch.arange(real.size(1)) - (n.max() - n)[:, None]).relu(),
    ),
    ("positions-start-at-one", lambda real, n: real.long().cumsum(-1)),
    ("model-changed", lambda real, n: torch.arange(real.size(1) - 1, -1, -1)),
    ("padding-sides-mixed", lambda real, n: real_mask(real, n).cumsum(1) - 1),
    ("positions-count-padding", lambda real, n: torch.arange(real.size(1)) * real),
):
    fails("repair_left_reader", mistake)(placing(places))
for mistake, hidden in (
    ("key-padding-mask-inverted", lambda ids, n: ids != 0),
    ("attention-ignores-padding", lambda ids, n: None),
):
    fails("repair_left_reader", mistake)(placing(lambda real, n: shifted(real, n).relu(), hidden))
fails("repair_left_reader", "padding-side-mismatch")(padding_mask(lambda real: ~real))


# Fillers that are low enough, and those that are not

for filler in (-1e4, -1e9):
    passes("repair_weigher")(weighing(lambda s, r, x=filler: s.masked_fill(~r, x).softmax(1)))
    passes("repair_attender")(padding_mask(lambda real, x=filler: ~real * x))
passes("repair_weigher")(
    weighing(lambda s, real: (w := s.softmax(1) * real) / (w.sum(1, keepdim=True) + 1e-8))
)
for filler in (-20.0, -100.0):
    for weigh in (
        lambda s, real, x=filler: s.masked_fill(~real, x).softmax(1),
        lambda s, real, x=filler: s.masked_fill(~real, x).softmax(1) * real,
        lambda s, real, x=filler: (s + x * ~real).softmax(1),
    ):
        fails("repair_weigher", "filler-too-high")(weighing(weigh))
    fails("repair_attender", "filler-too-high")(padding_mask(lambda real, x=filler: ~real * x))
    fails("repair_convolver", "filler-too-high")(
        convolving(lambda x, r: x.tanh() * r, lambda x, r, low=filler: x.masked_fill(~r, low))
    )
fails("repair_weigher", "padding-found-by-value")(
    weighing(lambda s, real: s.masked_fill(s * real == 0, -torch.inf).softmax(1))
)
