from collections import Counter, defaultdict

import torch
import torch.nn.functional as F
from torch import nn

from tests.answers import right, wrong

PAD = "<pad>"


@right("build_vocabulary")
def set_default(tokens):
    vocabulary = {PAD: 0}
    for token in tokens:
        vocabulary.setdefault(token, len(vocabulary))
    return vocabulary


@right("build_vocabulary")
def counting_default_dict(tokens):
    vocabulary = defaultdict(lambda: len(vocabulary))
    for token in (PAD, *tokens):
        vocabulary[token]
    return vocabulary


right("build_vocabulary")(lambda ts: {t: i + 1 for i, t in enumerate(Counter(ts))} | {PAD: 0})
right("build_vocabulary")(
    lambda ts: {t: i for i, t in enumerate([PAD, *sorted(set(ts), key=ts.index)])}
)


@wrong("build_vocabulary", "pad-shares-real-id")
def counter_starts_at_zero(tokens):
    vocabulary, next_id = {PAD: 0}, 0
    for token in tokens:
        if token not in vocabulary:
            vocabulary[token] = next_id
            next_id += 1
    return vocabulary


@wrong("build_vocabulary", "ids-are-positions")
def counter_moves_on_repeats(tokens):
    vocabulary = {PAD: 0}
    for position, token in enumerate(tokens, 1):
        vocabulary.setdefault(token, position)
    return vocabulary


@wrong("build_vocabulary", "changes-input")
def inserts_pad_into_the_list(tokens):
    tokens.insert(0, PAD)
    return {token: i for i, token in enumerate(dict.fromkeys(tokens))}


wrong("build_vocabulary", "not-in-order-of-appearance")(
    lambda ts: {PAD: 0} | {t: i + 1 for i, t in enumerate(list(set(ts)))}
)

right("encode_tokens")(lambda ts, v: torch.LongTensor([v[t] for t in ts]))
right("encode_tokens")(lambda ts, v: torch.Tensor(list(map(v.get, ts))).long())
right("encode_tokens")(lambda ts, v: torch.as_tensor([v[t] for t in ts], dtype=torch.int32))
for mistake, answer in (
    ("float-token-ids", lambda ts, v: torch.Tensor([v[t] for t in ts])),
    ("float-token-ids", lambda ts, v: torch.tensor([v[t] for t in ts])),
    ("nothing-to-stack", lambda ts, v: torch.stack([torch.tensor(v[t]) for t in ts])),
    ("nothing-to-stack", lambda ts, v: torch.cat([torch.tensor([v[t]]) for t in ts])),
    ("axis-of-size-one", lambda ts, v: torch.LongTensor([[v[t] for t in ts]])),
    (None, lambda ts, v: torch.tensor([v[t] for t in ts], dtype=torch.int16)),
    ("text-in-tensor", lambda ts, v: torch.tensor(ts)),
    ("text-in-tensor", lambda ts, v: torch.tensor(v[ts])),
    (None, lambda ts, v: torch.tensor(list(v.values()))),
    (None, lambda ts, v: torch.LongTensor([v[t] for t in ts if v[t]])),
):
    wrong("encode_tokens", mistake)(answer)

right("word_vector")(lambda e, v, w: e.weight[v[w]])
right("word_vector")(lambda e, v, w: e(torch.LongTensor([v[w]])).squeeze(0))
right("word_vector")(lambda e, v, w: torch.eye(len(v))[v[w]] @ e.weight)
for mistake, answer in (
    ("id-not-a-tensor", lambda e, v, w: e(v[w])),
    ("id-not-a-tensor", lambda e, v, w: e([v[w]])),
    ("text-in-tensor", lambda e, v, w: e(torch.tensor(w))),
    ("text-in-tensor", lambda e, v, w: e(torch.tensor([w]))),
    (None, lambda e, v, w: e[v[w]]),
    ("float-token-ids", lambda e, v, w: e(torch.Tensor([v[w]]))[0]),
    ("axis-of-size-one", lambda e, v, w: e(torch.tensor([v[w]]))),
    ("axis-of-size-one", lambda e, v, w: e(torch.tensor([v[w]])).squeeze()),
    ("cuts-gradient", lambda e, v, w: e.weight.data[v[w]]),
    ("wrong-type", lambda e, v, w: v[w]),
):
    wrong("word_vector", mistake)(answer)


@right("one_hot_lookup")
def scatter_ones(table, ids):
    one_hot = torch.zeros(*ids.shape, len(table)).scatter_(2, ids.unsqueeze(2), 1)
    return one_hot, torch.einsum("btv,ve->bte", one_hot, table)


right("one_hot_lookup")(lambda t, i: (h := torch.eye(len(t))[i], torch.matmul(h, t)))
right("one_hot_lookup")(
    lambda t, i: [h := (i[..., None] == torch.arange(len(t))).float(), (h[..., None] * t).sum(2)]
)
for mistake, answer in (
    ("one-hot-sized-by-batch", lambda t, i: (h := F.one_hot(i).float(), h @ t)),
    ("one-hot-sized-by-batch", lambda t, i: (h := torch.eye(i.max() + 1)[i], h.matmul(t))),
    ("one-hot-not-float", lambda t, i: (h := F.one_hot(i, len(t)), h @ t)),
    ("one-hot-not-float", lambda t, i: (h := F.one_hot(i), h @ t)),
    ("one-hot-not-float", lambda t, i: (h := F.one_hot(i, len(t)), h.float() @ t)),
    ("product-of-two-axes-only", lambda t, i: (h := F.one_hot(i, len(t)).float(), h.mm(t))),
    ("product-of-two-axes-only", lambda t, i: (h := F.one_hot(i, len(t)).float(), h.bmm(t))),
    ("results-swapped", lambda t, i: (t[i], F.one_hot(i, len(t)).float())),
    ("cuts-gradient", lambda t, i: (h := F.one_hot(i, len(t)).float(), h @ t.detach())),
):
    wrong("one_hot_lookup", mistake)(answer)


@right("make_embedding")
def own_initialisation(vocabulary, size):
    layer = nn.Embedding(len(vocabulary), size, vocabulary[PAD])
    nn.init.xavier_uniform_(layer.weight)
    layer.weight.data[vocabulary[PAD]].zero_()
    return layer


@wrong("make_embedding", None)
def every_token_alike(vocabulary, size):
    layer = own_initialisation(vocabulary, size)
    layer.weight.data.ne_(0)
    return layer


right("make_embedding")(lambda v, e: nn.Embedding(max(v.values()) + 1, e, padding_idx=v[PAD]))
right("make_embedding")(lambda v, e: nn.Embedding(len(v), e, v[PAD] - len(v), sparse=True))
for mistake, answer in (
    ("embedding-table-too-small", lambda v, e: nn.Embedding(max(v.values()), e, v[PAD])),
    ("embedding-table-too-large", lambda v, e: nn.Embedding(len(v) + 1, e, v[PAD])),
    ("padding-idx-not-set", lambda v, e: nn.Embedding(len(v), e)),
    ("pad-id-assumed-zero", lambda v, e: nn.Embedding(len(v), e, padding_idx=0)),
    (None, lambda v, e: nn.Embedding(len(v), e, padding_idx=len(v) - 1)),
    (None, lambda v, e: nn.Embedding(v, e, padding_idx=None)),
    (None, lambda v, e: nn.Embedding(len(v), e, padding_idx=PAD)),
    (None, lambda v, e: nn.Embedding(len(v), e, v[PAD]).weight),
):
    wrong("make_embedding", mistake)(answer)

load = nn.Embedding.from_pretrained


def cleared(layer, row):
    with torch.no_grad():
        layer.weight[row] = 0
    return layer


def copied_in(vectors, pad_id):
    layer = nn.Embedding(*vectors.shape, padding_idx=pad_id)
    layer.weight.data.copy_(vectors)
    return layer


@wrong("load_pretrained", "weight-changed-while-recording")
def clears_with_gradients_on(vectors, pad_id):
    layer = load(vectors.clone(), freeze=False, padding_idx=pad_id)
    layer.weight[pad_id] = 0
    return layer


@wrong("load_pretrained", None)
def assigns_the_tensor(vectors, pad_id):
    layer = nn.Embedding(*vectors.shape, padding_idx=pad_id)
    layer.weight = vectors
    return layer


right("load_pretrained")(lambda v, p: cleared(copied_in(v, p), p))
right("load_pretrained")(lambda v, p: load(v * (torch.arange(len(v)) != p)[:, None], False, p))
right("load_pretrained")(
    lambda v, p: cleared(load(v.clone(), padding_idx=p), p).requires_grad_(True)
)
for mistake, answer in (
    ("pad-row-overwritten", copied_in),
    ("pad-row-overwritten", lambda v, p: load(v, padding_idx=p)),
    ("padding-idx-not-set", lambda v, p: cleared(load(v.clone(), freeze=False), p)),
    ("pad-id-assumed-zero", lambda v, p: cleared(load(v.clone(), False, p), 0)),
    ("table-frozen", lambda v, p: cleared(load(v.clone(), padding_idx=p), p)),
    ("changes-input", lambda v, p: cleared(load(v.detach(), False, p), p)),
    (None, lambda v, p: v.index_fill(0, torch.tensor(p), 0)),
):
    wrong("load_pretrained", mistake)(answer)

# Wrong only for capitals, punctuation, the pad token, a large vocabulary or large values.
for exercise, answer in (
    ("build_vocabulary", lambda ts: set_default([t.lower() for t in ts])),
    ("build_vocabulary", lambda ts: set_default([t for t in ts if t.isalnum()])),
    ("build_vocabulary", lambda ts: dict(zip(set_default(ts), range(100), strict=False))),
    ("encode_tokens", lambda ts, v: torch.LongTensor([v[t.lower()] for t in ts])),
    ("encode_tokens", lambda ts, v: torch.LongTensor([v[t] for t in ts if t != PAD])),
    ("encode_tokens", lambda ts, v: torch.LongTensor([v[t] for t in ts]).byte().long()),
    ("word_vector", lambda e, v, w: e.weight[v[w.lower()]]),
    ("load_pretrained", lambda v, p: load(v * (v != v[p]).any(1, keepdim=True), False, p)),
):
    wrong(exercise, None)(answer)

# Their errors resemble those of common mistakes, and have other causes.
wrong("one_hot_lookup", None)(lambda t, i: (h := F.one_hot(i, len(t)).double(), h @ t))
wrong("make_embedding", None)(lambda v, e: nn.Embedding(sum(t > 0 for t in v), e))
wrong("make_embedding", None)(lambda v, e: load(torch.empty(v, e)))


@wrong("make_embedding", "pad-row-overwritten")
def initialises_the_whole_table(vocabulary, size):
    layer = nn.Embedding(len(vocabulary), size, padding_idx=vocabulary[PAD])
    nn.init.xavier_uniform_(layer.weight)
    return layer


@wrong("load_pretrained", "vectors-not-loaded")
def drops_the_loaded_layer(vectors, pad_id):
    layer = nn.Embedding(*vectors.shape, padding_idx=pad_id)
    layer.from_pretrained(vectors, freeze=False)
    return layer


wrong("build_vocabulary", "pad-token-missing")(
    lambda ts: {t: i + 1 for i, t in enumerate(Counter(ts))}
)
wrong("encode_tokens", "ids-as-list")(lambda ts, v: list(map(v.get, ts)))
wrong("word_vector", "new-table-made")(
    lambda e, v, w: nn.Embedding(len(v), e.embedding_dim)(torch.tensor(v[w]))
)
wrong("one_hot_lookup", "elementwise-product")(
    lambda t, i: (h := torch.eye(len(t))[i], torch.mul(h, t))
)
