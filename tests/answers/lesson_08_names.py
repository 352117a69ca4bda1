import math
from string import ascii_lowercase

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import Dataset

from tests.answers import right, wrong

SPECIAL = ["<eos>", "<pad>"]


def number(tokens):
    return dict(zip(tokens, range(len(tokens)), strict=True))


def letters(names):
    return {letter for name in names for letter in name}


@right("name_vocabulary")
def one_at_a_time(names):
    vocabulary = {}
    for token in sorted("".join(names)) + SPECIAL:
        vocabulary.setdefault(token, len(vocabulary))
    return vocabulary


right("name_vocabulary")(lambda names: number(sorted(set().union(*names)) + SPECIAL))
for mistake, answer in (
    ("characters-not-sorted", lambda names: number(list(letters(names)) + SPECIAL)),
    ("special-tokens-not-last", lambda names: number(sorted(letters(names) | set(SPECIAL)))),
    (
        "pad-shares-real-id",
        lambda names: (v := number(sorted(letters(names)))) | dict.fromkeys(SPECIAL, len(v)),
    ),
    ("alphabet-assumed", lambda names: number(list(ascii_lowercase) + SPECIAL)),
    (None, lambda names: number(sorted(set(" ".join(names))) + SPECIAL)),
    (None, lambda names: number(sorted(set("".join(names).lower())) + SPECIAL)),
    (None, lambda names: number(sorted(set(names)) + SPECIAL)),
    ("wrong-type", lambda names: sorted(letters(names)) + SPECIAL),
):
    wrong("name_vocabulary", mistake)(answer)


def dataset(item, size=len):
    class Names(Dataset):
        def __init__(self, names, vocabulary):
            self.names, self.vocabulary = names, vocabulary

        def __len__(self):
            return size(self.names)

        def __getitem__(self, index):
            ids = torch.LongTensor([self.vocabulary[c] for c in self.names[index]])
            return item(ids, torch.tensor([self.vocabulary["<eos>"]]))

    return Names


def joined(ids, eos):
    return torch.cat([eos, ids]), torch.cat([ids, eos]), len(ids) + 1


def rolled(ids, eos):
    y = torch.cat([ids, eos])
    return [y.roll(1), y, torch.tensor(len(y))]


right("NameDataset")(dataset(joined))
right("NameDataset")(dataset(rolled))
for mistake, answer in (
    ("targets-not-shifted", dataset(lambda ids, eos: (ids, ids.clone(), len(ids)))),
    ("length-not-the-steps", dataset(lambda ids, eos: (*joined(ids, eos)[:2], len(ids)))),
    ("first-letter-not-predicted", dataset(lambda i, e: (i, torch.cat([i[1:], e]), len(i)))),
    ("end-not-predicted", dataset(lambda i, e: (torch.cat([e, i[:-1]]), i, len(i)))),
    (
        "notebook-vocabulary-used",
        lambda names, _: dataset(joined)(names, number([*ascii_lowercase, *SPECIAL])),
    ),
    (
        "ids-as-list",
        dataset(lambda i, e: ([e.item(), *i.tolist()], [*i.tolist(), e.item()], len(i) + 1)),
    ),
    ("float-token-ids", dataset(lambda ids, eos: joined(ids, torch.Tensor([eos.item()])))),
    ("eos-id-assumed", dataset(lambda ids, eos: joined(ids, torch.tensor([26])))),
    (
        None,
        dataset(lambda ids, eos: (torch.cat([eos, ids, eos]), *joined(ids, eos)[1:])),
    ),
    ("special-token-not-in-vocabulary", lambda names, vocabulary: vocabulary["<sos>"]),
    (None, dataset(joined, lambda names: len(set(names)))),
    (None, dataset(lambda ids, eos: joined(ids[:30], eos))),
    (None, dataset(joined, lambda names: len(names) - 1)),
    ("returns-none", dataset(lambda ids, eos: None)),
):
    wrong("NameDataset", mistake)(answer)


def parts(items, pad):
    xs, ys, lengths = zip(*items, strict=True)
    return pad(xs), pad(ys), torch.tensor(lengths)


@right("collate_names")
def fill_buffers(items, pad_id):
    lengths = torch.tensor([item[2] for item in items])
    x, y = torch.full((2, len(items), int(lengths.max())), pad_id)
    for row, (inputs, targets, length) in enumerate(items):
        x[row, :length], y[row, :length] = inputs, targets
    return [x, y, lengths]


right("collate_names")(lambda items, p: parts(items, lambda r: pad_sequence(r, padding_value=p).T))
for mistake, answer in (
    ("pad-id-assumed-zero", lambda items, p: parts(items, lambda r: pad_sequence(r, True))),
    ("pad-output-time-major", lambda items, p: parts(items, pad_sequence)),
    ("stack-without-padding", lambda items, p: parts(items, torch.stack)),
    (
        "lengths-after-padding",
        lambda items, p: (
            *(b := fill_buffers(items, p))[:2],
            torch.tensor([len(row) for row in b[0]]),
        ),
    ),
    ("targets-not-shifted", lambda items, p: fill_buffers([(x, x, n) for x, _, n in items], p)),
    ("float-token-ids", lambda items, p: fill_buffers(items, float(p))),
    (
        "order-not-restored",
        lambda items, p: fill_buffers(sorted(items, key=lambda i: i[2], reverse=True), p),
    ),
    ("pad-id-not-used", lambda items, p: fill_buffers(items, 27)),
    ("lengths-as-list", lambda items, p: (*fill_buffers(items, p)[:2], [i[2] for i in items])),
):
    wrong("collate_names", mistake)(answer)


def batch_losses(model, batches, **options):
    return [
        F.cross_entropy(model(x, n).flatten(0, 1), y.flatten(), **options) for x, y, n in batches
    ]


def chances(model, batches, pad_id):
    return torch.cat(
        [model(x, n)[y != pad_id].softmax(1).gather(1, y[y != pad_id, None]) for x, y, n in batches]
    )


@right("name_perplexity")
def pooled_tokens(model, batches, pad_id):
    model.eval()
    logits = torch.cat([model(x, lengths)[y != pad_id] for x, y, lengths in batches])
    return F.cross_entropy(logits, torch.cat([y[y != pad_id] for _, y, _ in batches])).exp()


@right("name_perplexity")
def weighted_means_in_bits(model, batches, pad_id):
    counts = [int((y != pad_id).sum()) for _, y, _ in batches]
    means = batch_losses(model, batches, ignore_index=pad_id)
    nats = sum(mean.item() * count for mean, count in zip(means, counts, strict=True))
    return 2 ** (nats / sum(counts) / math.log(2))


def totals(model, batches, pad_id):
    return sum(batch_losses(model, batches, ignore_index=pad_id, reduction="sum"))


def tokens(batches):
    return sum(lengths.sum() for _, _, lengths in batches)


@wrong("name_perplexity", "batches-weighted-by-slots")
def means_times_slots(model, batches, pad_id):
    means = torch.stack(batch_losses(model, batches, ignore_index=pad_id))
    slots = torch.tensor([y.numel() for _, y, _ in batches])
    return ((means * slots).sum() / slots.sum()).exp()


@wrong("name_perplexity", "view-instead-of-permute")
def classes_moved_by_view(model, batches, pad_id):
    total = 0
    for x, y, lengths in batches:
        logits = model(x, lengths).view(len(x), -1, x.size(1))
        total += F.cross_entropy(logits, y, ignore_index=pad_id, reduction="sum")
    return (total / tokens(batches)).exp()


for mistake, answer in (
    ("mean-of-perplexities", lambda m, b, p: sum(pooled_tokens(m, [one], p) for one in b) / len(b)),
    (
        "loss-divided-by-all-positions",
        lambda m, b, p: (totals(m, b, p) / sum(y.numel() for _, y, _ in b)).exp(),
    ),
    (
        "loss-divided-twice",
        lambda m, b, p: (sum(batch_losses(m, b, ignore_index=p)) / tokens(b)).exp(),
    ),
    ("targets-not-shifted", lambda m, b, p: pooled_tokens(m, [(x, x, n) for x, _, n in b], p)),
    (
        "softmax-before-cross-entropy",
        lambda m, b, p: (totals(lambda x, n: m(x, n).softmax(-1), b, p) / tokens(b)).exp(),
    ),
    ("mean-of-batch-means", lambda m, b, p: (sum(batch_losses(m, b, ignore_index=p)) / 2).exp()),
    (None, lambda m, b, p: [m(x, y) for x, y, _ in b]),
    (None, lambda m, b, p: pooled_tokens(m, [b[i] for i in range(len(b))], p)),
    ("log-after-softmax", lambda m, b, p: (-chances(m, b, p).log().mean()).exp()),
    (None, lambda m, b, p: (each := chances(m, b, p)).prod() ** (-1 / len(each))),
    (
        "total-divided-wrongly",
        lambda m, b, p: math.exp(sum(batch_losses(m, b, ignore_index=p, reduction="sum")) / len(b)),
    ),
    (
        "total-divided-wrongly",
        lambda m, b, p: (sum(batch_losses(m, b, ignore_index=p, reduction="sum")) / len(b)).exp(),
    ),
    (None, lambda m, b, p: [m(x) for x, _, _ in b]),
    (None, lambda m, b, p: torch.exp(pooled_tokens(m, b, p).log().item())),
    (None, lambda m, b, p: pooled_tokens(m, b, p).log().item()),
    ("pad-id-looked-up", lambda m, b, p: sum(batch_losses(m, b))),
    ("pad-id-looked-up", lambda m, b, p: sum(batch_losses(m, b, ignore_index=27))),
    (
        "class-dim-last",
        lambda m, b, p: [F.cross_entropy(m(x, n), y, ignore_index=p) for x, y, n in b],
    ),
):
    wrong("name_perplexity", mistake)(answer)


def pack(model, x, lengths, **options):
    options = {"batch_first": True, "enforce_sorted": False, **options}
    return model.lstm(pack_padded_sequence(model.embedding(x), lengths, **options))[0]


def head(model, states):
    return model.output(model.dropout(states))


def unpadded(model, x, lengths):
    return head(model, model.lstm(model.embedding(x))[0])


def on_packed_data(model, x, lengths):
    packed = pack(model, x, lengths.tolist())
    logits = packed._replace(data=head(model, packed.data))
    return pad_packed_sequence(logits, batch_first=True, total_length=x.shape[1])[0]


def time_major(model, x, lengths):
    return head(model, pad_packed_sequence(pack(model, x, lengths), total_length=x.size(1))[0])


def sorted_by_hand(model, x, lengths):
    lengths, order = lengths.sort(descending=True, stable=True)
    return time_major(model, x[order], lengths).transpose(0, 1)


def model(forward=unpadded, **changed):
    class Model(nn.Module):
        def __init__(self, n, e, h, p):
            super().__init__()
            layers = {
                "output": lambda *_: nn.Linear(h, n - 1),
                "dropout": lambda *_: nn.Dropout(p),
                "lstm": lambda *_: nn.LSTM(e, h, batch_first=True),
                "embedding": lambda *_: nn.Embedding(n, e, padding_idx=-1),
            }
            for name, make in (layers | changed).items():
                setattr(self, name, make(n, e, h))

        def forward(self, x, lengths):
            return forward(self, x, lengths)

    return Model


right("NameModel")(model())
right("NameModel")(model(on_packed_data, lstm=lambda n, e, h: nn.LSTM(e, h)))
for mistake, answer in (
    ("pad-has-a-logit", model(output=lambda n, e, h: nn.Linear(h, n))),
    (None, model(output=lambda n, e, h: nn.Linear(h, n - 2))),
    (None, model(embedding=lambda n, e, h: nn.Embedding(n + 1, e, n))),
    ("embedding-table-too-small", model(embedding=lambda n, e, h: nn.Embedding(n - 1, e))),
    (None, model(embedding=lambda n, e, h: nn.Embedding(n, e, padding_idx=27))),
    ("padding-idx-not-set", model(embedding=lambda n, e, h: nn.Embedding(n, e))),
    ("pad-id-assumed-zero", model(embedding=lambda n, e, h: nn.Embedding(n, e, padding_idx=0))),
    ("reads-the-future", model(lstm=lambda n, e, h: nn.LSTM(e, h, bidirectional=True))),
    (None, model(dropout=lambda n, e, h: nn.Dropout())),
    (None, model(dropout=lambda n, e, h: 0.5)),
    ("lstm-batch-first-missing", model(lstm=lambda n, e, h: nn.LSTM(e, h))),
    ("packed-used-as-tensor", model(lambda m, x, n: m.output(pack(m, x, n)))),
    ("packed-used-as-tensor", model(lambda m, x, n: head(m, pack(m, x, n)))),
    (
        "unsorted-lengths",
        model(lambda m, x, n: on_packed_data(m, x, pack(m, x, n, enforce_sorted=True))),
    ),
    ("total-length-missing", model(lambda m, x, n: on_packed_data(m, x[:, : max(n)], n))),
    ("softmax-before-cross-entropy", model(lambda m, x, n: on_packed_data(m, x, n).softmax(-1))),
    (None, model(lambda m, x, n: m.output(m.lstm(m.embedding(x))[0]))),
    ("pad-output-time-major", model(time_major)),
    ("view-instead-of-permute", model(lambda m, x, n: time_major(m, x, n).view(*x.shape, -1))),
    ("order-not-restored", model(sorted_by_hand)),
    (
        "dropout-always-on",
        model(lambda m, x, n: m.output(nn.Dropout(m.dropout.p)(m.lstm(m.embedding(x))[0]))),
    ),
    ("last-step-only", model(lambda m, x, n: head(m, m.lstm(m.embedding(x))[1][0][-1]))),
    (None, model(lambda m, x, n: head(m, m.lstm(m.embedding(x).detach())[0]))),
):
    wrong("NameModel", mistake)(answer)

right("with_temperature")(lambda x, t: F.log_softmax(x * (1 / t), dim=-1).exp())
right("with_temperature")(lambda x, t: F.normalize(x.softmax(1) ** (1 / t), p=1, dim=1, eps=0))
for mistake, answer in (
    ("temperature-multiplies", lambda x, t: F.softmax(t * x, dim=-1)),
    (None, lambda x, t: F.normalize(x.softmax(1) / t, p=1, dim=1)),
    ("temperature-after-softmax", lambda x, t: F.softmax(x, dim=-1) / t),
    ("exp-overflows", lambda x, t: torch.exp(x / t) / torch.exp(x / t).sum(-1, keepdim=True)),
    (None, lambda x, t: torch.softmax(x / t, dim=0)),
    (None, lambda x, t: (x / max(t, 0.05)).softmax(1)),
    (None, lambda x, t: (x.clamp(-100, 100) / t).softmax(1)),
    ("changes-input", lambda x, t: x.div_(t).softmax(1)),
):
    wrong("with_temperature", mistake)(answer)


def loop(slip=None):
    def sample(step, start, max_length, eos_id, pad_id):
        out = torch.full((len(start), max_length), 0 if slip == "zeros" else pad_id)
        done = start == eos_id if slip == "start" else torch.zeros(len(start), dtype=torch.bool)
        ids, state = start, None
        for t in range(max_length):
            ids = start if slip == "ids" else ids[:, None] if slip == "column" else ids
            ids, state = step(ids, None if slip == "state" else state)
            if slip == "flag first":
                done |= ids == eos_id
            ids[done] = pad_id
            out[~done, t] = ids[~done]
            done = ids == eos_id if slip == "forgets" else done | (ids == eos_id)
            if done.any() if slip == "any" else done.all():
                break
        return out

    return sample


@right("sample_names")
def mask_afterwards(step, start, max_length, eos_id, pad_id):
    ids, state = step(start, None)
    out = ids.new_empty(len(ids), 0)
    for _ in range(max_length):
        out = torch.cat([out, ids[:, None]], dim=1)
        ids, state = step(ids, state)
    ends = (out == eos_id).long()
    return torch.where(ends.cumsum(1) - ends > 0, pad_id, out)


@wrong("sample_names", None)
def no_limit(step, start, max_length, eos_id, pad_id):
    return loop()(step, start, 1000, eos_id, pad_id)


@wrong("sample_names", None)
def counts_start_as_a_step(step, start, max_length, eos_id, pad_id):
    ids, state, columns = start, None, []
    ended = start != eos_id
    for _ in range(1, max_length):
        ids, state = step(ids, state)
        columns.append(ids.masked_fill(ended, pad_id))
        ended |= ids == eos_id
    return torch.stack(columns, dim=1)


@wrong("sample_names", "last-step-dropped")
def stops_before_storing(step, start, max_length, eos_id, pad_id):
    out, done = torch.full((len(start), max_length), pad_id), start != eos_id
    ids, state = start, None
    for t in range(max_length):
        ids, state = step(ids, state)
        if (done | (ids == eos_id)).all():
            break
        out[~done, t] = ids[~done]
        done |= ids == eos_id
    return out


@wrong("sample_names", "start-in-result")
def keeps_start(step, start, *rest):
    return torch.cat([start[:, None], mask_afterwards(step, start, *rest)], dim=1)


right("sample_names")(loop())
wrong("sample_names", None)(lambda step, start, n, *ids: loop()(step, start, min(n, 100), *ids))
for mistake, slip in (
    ("stop-on-first-eos", "any"),
    ("finished-rows-not-frozen", "forgets"),
    ("eos-dropped", "flag first"),
    ("start-counted-as-end", "start"),
    ("pad-id-not-used", "zeros"),
    ("token-not-fed-back", "ids"),
    ("state-not-carried", "state"),
    (None, "column"),
):
    wrong("sample_names", mistake)(loop(slip))
