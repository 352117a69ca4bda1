import math
import random
from fractions import Fraction
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import BatchSampler, DataLoader, Dataset, default_collate

from tests.answers import right, wrong

SOS, EOS, UNK = "<sos>", "<eos>", "<unk>"


def between(v, ids):
    return torch.tensor([v[SOS], *ids, v[EOS]])


right("encode_text")(lambda t, v: torch.LongTensor([v.get(c, v[UNK]) for c in [SOS, *t, EOS]]))
right("encode_text")(lambda t, v: between(v, [v[c if c in v else UNK] for c in t]).int())
for mistake, answer in (
    ("unknown-token-raises", lambda t, v: between(v, [v[c] for c in t])),
    ("unknown-token-raises", lambda t, v: between(v, [v.get(c) for c in t])),
    ("unknown-token-dropped", lambda t, v: between(v, [v[c] for c in t if c in v])),
    ("special-ids-assumed", lambda t, v: torch.tensor([10, *(v.get(c, 12) for c in t), 11])),
    ("float-token-ids", lambda t, v: torch.Tensor([v.get(c, v[UNK]) for c in [SOS, *t, EOS]])),
    ("ids-as-list", lambda t, v: [v[SOS]] + [v.get(c, v[UNK]) for c in t] + [v[EOS]]),
    ("pad-shares-real-id", lambda t, v: between(v, [v.get(c, 0) for c in t])),
    ("id-zero-taken-for-unknown", lambda t, v: between(v, [v.get(c) or v[UNK] for c in t])),
    (None, lambda t, v: between(v, [v.get(c, v["<UNK>"]) for c in t])),
    (None, lambda t, v: between(v, [v.get(c, UNK) for c in t])),
    (
        "special-token-spelt-out",
        lambda t, v: torch.tensor([v.get(c, v[UNK]) for c in SOS + t + EOS]),
    ),
    (None, lambda t, v: torch.tensor([v.get(c, v[UNK]) for c in t])),
    (None, lambda t, v: between(v, [[v.get(c, v[UNK]) for c in t]])),
    (None, lambda t, v: between(v, [v.get(c.lower(), v[UNK]) for c in t])),
    (
        "id-zero-taken-for-unknown",
        lambda t, v: torch.tensor([v.get(c) or v[UNK] for c in [SOS, *t, EOS]]),
    ),
    (None, lambda t, v: between(v, [v.get(c, v[UNK]) for c in t]).short()),
    (None, lambda t, v: between(v, [v.get(c, v[UNK]) for c in t[:100]])),
    (None, lambda t, v: between(v, [v.setdefault(c, len(v)) for c in t])),
):
    wrong("encode_text", mistake)(answer)


def dataset(**methods):
    def keep(self, words, labels, vocabulary):
        self.words, self.labels, self.vocabulary = words, labels, vocabulary

    usual = {"__init__": keep, "__len__": lambda self: len(self.labels), "__getitem__": item}
    present = {name: method for name, method in (usual | methods).items() if method}
    return type("WordDataset", (Dataset,), present)


def item(self, i):
    return torch.LongTensor([self.vocabulary[c] for c in self.words[i]]), self.labels[i]


@right("WordDataset")
class EncodedInAdvance(list):
    def __init__(self, words, labels, vocabulary):
        rows = [torch.tensor([vocabulary[c] for c in word]) for word in words]
        super().__init__(zip(rows, torch.tensor(labels), strict=True))


@wrong("WordDataset", "padded-in-the-dataset")
def padded_in_advance(words, labels, vocabulary):
    rows = [torch.tensor([vocabulary[c] for c in word]) for word in words]
    return torch.utils.data.TensorDataset(pad_sequence(rows, True), torch.tensor(labels))


def encoding(encode):
    return dataset(__getitem__=lambda s, i: (encode(s.words[i], s.vocabulary), s.labels[i]))


right("WordDataset")(dataset())
for mistake, answer in (
    (None, dataset(__len__=None)),
    (None, dataset(__getitem__=None)),
    ("not-kept-on-self", dataset(__init__=lambda self, words, labels, vocabulary: None)),
    ("not-kept-on-self", dataset(__len__=lambda self: len(words))),  # noqa: F821
    ("special-tokens-added", encoding(lambda w, v: between(v, [v[c] for c in w]))),
    ("ids-as-list", encoding(lambda w, v: [v[c] for c in w])),
    ("float-token-ids", encoding(lambda w, v: torch.Tensor([v[c] for c in w]))),
    ("whole-word-looked-up", dataset(__getitem__=lambda s, i: s.vocabulary[s.words[i]])),
    ("wrong-type", dataset(__getitem__=lambda s, i: (s.words[i], s.labels[i]))),
    ("axis-of-size-one", dataset(__getitem__=lambda s, i: (item(s, i)[0][None], s.labels[i]))),
    (None, dataset(__getitem__=lambda s, i: item(s, 0))),
    (None, dataset(__getitem__=lambda s, i: (item(s, i)[0].short(), s.labels[i]))),
):
    wrong("WordDataset", mistake)(answer)


def ids(examples):
    return [pair[0] for pair in examples]


def labels(examples):
    return torch.tensor([pair[1] for pair in examples])


def lens(rows):
    return torch.tensor([len(row) for row in rows])


@right("collate_words")
def pad_then_default(examples, pad_id):
    width = max(len(x) for x, _ in examples)
    return default_collate(
        [(F.pad(x, (0, width - len(x)), value=pad_id), len(x), y) for x, y in examples]
    )


@wrong("collate_words", "order-not-restored")
def sorts_in_place(examples, pad_id):
    examples.sort(key=lambda pair: -len(pair[0]))
    return pad_then_default(examples, pad_id)


@wrong("collate_words", "labels-out-of-step")
def sorts_only_the_words(examples, pad_id):
    rows = sorted(ids(examples), key=len, reverse=True)
    return pad_sequence(rows, True, pad_id), lens(rows), labels(examples)


@wrong("collate_words", "padded-on-the-left")
def pads_in_front(examples, pad_id):
    rows = ids(examples)
    width = max(len(row) for row in rows)
    padded = [F.pad(row, (width - len(row), 0), value=pad_id) for row in rows]
    return torch.stack(padded), lens(rows), labels(examples)


@wrong("collate_words", "stack-without-padding")
def one_tensor_of_ragged_rows(examples, pad_id):
    rows = ids(examples)
    return torch.tensor(rows), lens(rows), labels(examples)


@wrong("collate_words", None)
def one_tensor_of_padded_rows(examples, pad_id):
    rows = list(pad_sequence(ids(examples), True, pad_id))
    return torch.tensor(rows), lens(ids(examples)), labels(examples)


@wrong("collate_words", None)
def unpacks_without_zip(examples, pad_id):
    sequences, answers = examples
    return pad_sequence(sequences, True, pad_id), lens(sequences), torch.tensor(answers)


right("collate_words")(lambda e, p: (x := pad_sequence(ids(e), True, p), x.ne(p).sum(1), labels(e)))
for mistake, answer in (
    ("stack-without-padding", lambda e, p: default_collate(e)),
    (None, lambda e, p: (pad_sequence(ids(e), True, p).short(), lens(ids(e)), labels(e))),
    (None, lambda e, p: (pad_sequence(ids(e), True, p), lens(ids(e)).to(torch.int8), labels(e))),
    (
        "lengths-after-padding",
        lambda e, p: (x := pad_sequence(ids(e), True, p), lens(x), labels(e)),
    ),
    ("pad-id-assumed-zero", lambda e, p: (pad_sequence(ids(e), True), lens(ids(e)), labels(e))),
    ("pad-output-time-major", lambda e, p: (pad_sequence(ids(e)), lens(ids(e)), labels(e))),
    (
        "lengths-as-list",
        lambda e, p: (pad_sequence(ids(e), True, p), [len(x) for x, _ in e], labels(e)),
    ),
    (
        "float-token-ids",
        lambda e, p: (
            pad_sequence([torch.Tensor(x.tolist()) for x, _ in e], True, p),
            lens(ids(e)),
            labels(e),
        ),
    ),
    (None, lambda e, p: (pad_sequence(ids(e), True, p), lens(e), labels(e))),
    (None, lambda e, p: pad_sequence(e, True, p)),
    (None, lambda e, p: (pad_sequence(ids(e), p), lens(ids(e)), labels(e))),
    (None, lambda e, p: torch.stack([y for _, y in e])),
    ("wrong-dtype", lambda e, p: (pad_sequence(ids(e), True, p), lens(ids(e)), labels(e).float())),
):
    wrong("collate_words", mistake)(answer)


@right("make_loader")
def explicit_samplers(dataset, collate, batch_size, pad_id, training):
    order = torch.utils.data.RandomSampler(dataset) if training else range(len(dataset))
    batches = BatchSampler(order, batch_size, drop_last=False)
    return DataLoader(dataset, batch_sampler=batches, collate_fn=lambda b: collate(b, pad_id))


@right("make_loader")
def own_generator(dataset, collate, batch_size, pad_id, training, **options):
    options |= {"generator": torch.Generator().manual_seed(0)}
    bound = partial(collate, pad_id=pad_id)
    return DataLoader(dataset, batch_size, training, collate_fn=bound, **options)


for mistake, answer in (
    ("stack-without-padding", lambda d, c, b, p, t: DataLoader(d, b, t)),
    ("pad-id-not-bound", lambda d, c, b, p, t: DataLoader(d, b, t, collate_fn=c)),
    ("pad-id-not-bound", lambda d, c, b, p, t: DataLoader(d, b, t, collate_fn=partial(c, p))),
    ("collate-called-too-soon", lambda d, c, b, p, t: DataLoader(d, b, t, collate_fn=c(d, p))),
    ("collate-called-too-soon", lambda d, c, b, p, t: DataLoader(d, b, collate_fn=c(pad_id=p))),
    (None, lambda d, c, b, p, t: own_generator(d, pad_then_default, b, p, t)),
    (
        "pad-id-assumed-zero",
        lambda d, c, b, p, t: DataLoader(d, b, t, collate_fn=lambda e: c(e, 0)),
    ),
    ("last-batch-dropped", lambda *given: own_generator(*given, drop_last=True)),
    ("workers-in-a-notebook", lambda *given: own_generator(*given, num_workers=1)),
    (None, lambda d, c, b, p, t: DataLoader(d, b, t, collate=c)),
    (None, lambda d, c, b, p, t: own_generator(d, c, 1, p, t)),
    (None, lambda *given: iter(own_generator(*given))),
):
    wrong("make_loader", mistake)(answer)


@right("padding_waste")
def count_in_real_batches(lengths, batches):
    masks = [pad_sequence([torch.ones(lengths[i]) for i in batch]).flatten() for batch in batches]
    return (torch.cat(masks) == 0).float().mean()


def all_slots(n, batches):
    return sum(np.array(n)[b].max() * len(b) for b in batches)


right("padding_waste")(lambda n, bs: (all_slots(n, bs) - sum(n)) / all_slots(n, bs))
right("padding_waste")(lambda n, bs: 1 - Fraction(sum(n), int(all_slots(n, bs))))
for mistake, answer in (
    ("width-not-the-longest", lambda n, bs: 1 - sum(n) / sum(len(b) * n[max(b)] for b in bs)),
    (
        "every-batch-assumed-full",
        lambda n, bs: 1 - sum(n) / sum(len(bs[0]) * max(n[i] for i in b) for b in bs),
    ),
    ("ignores-inputs", lambda n, bs: 0.0),
    (None, lambda n, bs: sum(n) / all_slots(n, bs)),
    (None, lambda n, bs: 1 - sum(n) / sum(len(b) * max(n[b]) for b in bs)),
    (None, lambda n, bs: all_slots(n, bs) / sum(n) - 1),
    ("padded-to-longest-of-all", lambda n, bs: 1 - sum(n) / (len(n) * max(n))),
    ("mean-of-batch-means", lambda n, bs: np.mean([count_in_real_batches(n, [b]) for b in bs])),
):
    wrong("padding_waste", mistake)(answer)


def mixed(items):
    return random.sample(list(items), len(items))


def slices(items, size):
    return [items[i : i + size] for i in range(0, len(items), size)]


def by_length(n):
    return sorted(mixed(range(len(n))), key=n.__getitem__)


def sampler(epoch, start=iter, count=lambda n, size: math.ceil(len(n) / size)):
    class BucketSampler:
        def __init__(self, lengths, batch_size):
            self.given = lengths, batch_size

        def __len__(self):
            return count(*self.given)

        def __iter__(self):
            return start(epoch(*self.given))

    return BucketSampler


def buckets(n, size):
    return mixed(slices(by_length(n), size))


def with_noise_in_torch(n, size):
    batches = (torch.tensor(n) + torch.rand(len(n)) / 2).argsort().split(size)
    return [batches[i] for i in torch.randperm(len(batches))]


def longest_first_in_numpy(n, size):
    rng = np.random.default_rng()
    batches = slices(np.lexsort((rng.random(len(n)), -np.array(n))), size)
    return [batches[i] for i in rng.permutation(len(batches))]


@wrong("BucketSampler", "sampler-used-up")
class OneIterator:
    def __init__(self, lengths, batch_size):
        self.batches = buckets(lengths, batch_size)

    def __len__(self):
        return len(self.batches)

    def __iter__(self):
        while self.batches:
            yield self.batches.pop()


@wrong("BucketSampler", "not-kept-on-self")
class ForgetsSelf(OneIterator):
    def __len__(self):
        return len(lengths)  # noqa: F821


for epoch in (buckets, with_noise_in_torch, longest_first_in_numpy):
    right("BucketSampler")(sampler(epoch))
wrong("BucketSampler", "batch-order-fixed")(buckets)
wrong("BucketSampler", None)(sampler(buckets, count=lambda n, k: len(n) / k))
wrong("BucketSampler", None)(sampler(buckets, start=list))
wrong("BucketSampler", None)(sampler(buckets, count=lambda n, k: len(n) // k))
for mistake, epoch in (
    (None, lambda n, k: by_length(n)),
    (None, lambda n, k: [buckets(n, k)]),
    (None, lambda n, k: mixed(slices(sorted(n), k))),
    (None, lambda n, k: mixed(list(BatchSampler(by_length(n), k, True)))),
    (None, lambda n, k: slices([n.index(x) for x in sorted(n)], k)),
    (None, lambda n, k: [[i for i in range(len(n)) if n[i] == x] for x in set(n)]),
    (None, lambda n, k: mixed(slices(sorted(mixed(range(len(n)))), k))),
    (None, lambda n, k: slices(mixed(by_length(n)), k)),
    ("batch-order-fixed", lambda n, k: slices(by_length(n), k)),
    ("batch-partners-fixed", lambda n, k: mixed(slices(np.argsort(n).tolist(), k))),
    ("in-place-result-used", lambda n, k: slices(by_length(n).sort(), k)),
    (None, lambda n, k: range(len(n)).sort()),
):
    wrong("BucketSampler", mistake)(sampler(epoch))


def buffered(signals, limit, fill=0.0):
    lengths = lens(signals).clamp(max=limit)
    padded = torch.full((len(signals), max(lengths), signals[0].size(1)), fill)
    for row, signal, length in zip(padded, signals, lengths, strict=True):
        row[:length] = signal[:length]
    return padded, lengths


right("collate_signals")(buffered)
right("collate_signals")(lambda s, m: (pad_sequence(s, True)[:, :m], lens(s).clamp(max=m)))
for mistake, answer in (
    ("lengths-before-cutting", lambda s, m: (pad_sequence(s, True)[:, :m], lens(s))),
    ("lengths-after-padding", lambda s, m: (x := pad_sequence(s, True)[:, :m], lens(x))),
    ("pad-shares-real-id", lambda s, m: (x := buffered(s, m)[0], x.abs().sum(2).gt(0).sum(1))),
    (
        None,
        lambda s, m: (pad_sequence([x[:, :m] for x in s], True), lens(s).clamp(max=m)),
    ),
    (None, lambda s, m: (buffered(s, m)[0].clamp(-1e4, 1e4), buffered(s, m)[1])),
    (
        "padded-to-the-limit",
        lambda s, m: (
            torch.stack([F.pad(x, (0, 0, 0, m - len(x))) for x in s]),
            lens(s).clamp(max=m),
        ),
    ),
    ("lengths-as-list", lambda s, m: (pad_sequence(s, True)[:, :m], [min(len(x), m) for x in s])),
    ("readings-made-integers", partial(buffered, fill=0)),
    ("pad-output-time-major", lambda s, m: (pad_sequence(s)[:m], lens(s).clamp(max=m))),
    ("stack-without-padding", lambda s, m: (torch.stack([x[:m] for x in s]), lens(s))),
):
    wrong("collate_signals", mistake)(answer)
