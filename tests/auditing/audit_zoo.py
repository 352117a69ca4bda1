"""Small models for the audit's tests. Each is written the right way and in wrong ways."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

V, H = 20, 8


def ids(*lengths):
    generator = torch.Generator().manual_seed(sum(lengths))
    return [torch.randint(1, V, (length,), generator=generator) for length in lengths]


def features(*lengths):
    generator = torch.Generator().manual_seed(sum(lengths))
    return [torch.randn(length, H, generator=generator) for length in lengths]


def real(x, lengths, left=False):
    mask = torch.arange(x.shape[1]) < lengths[:, None]
    return mask.flip(1) if left else mask


def zeroed(x, lengths):
    return x.masked_fill(~real(x, lengths)[..., None], 0)


def mean(x, lengths):
    return zeroed(x, lengths).sum(1) / lengths[:, None]


def pack(x, lengths):
    return pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)


def unpack(packed, width=None):
    return pad_packed_sequence(packed, batch_first=True, total_length=width)[0]


class Net(nn.Module):
    """A module made of a function and named parts."""

    def __init__(self, run, **parts):
        super().__init__()
        self.run = run
        for name, part in parts.items():
            self.add_module(name, part)

    def forward(self, *args):
        return self.run(self, *args)


def around(run, **parts):
    """An embedding, then `run` as the submodule `body`, then a linear layer."""
    return Net(
        lambda m, x, n: m.head(m.body(m.embed(x), n)),
        embed=nn.Embedding(V, H),
        body=Net(run, **parts),
        head=nn.Linear(H, 3),
    )


def lstm(two_way=False, **options):
    options = {"batch_first": True, **options}
    return nn.LSTM(H, H // 2 if two_way else H, bidirectional=two_way, **options)


def encoder(batch_first=True):
    layer = nn.TransformerEncoderLayer(H, 2, 16, batch_first=batch_first)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=batch_first)


def conv(layer, x):
    return layer(x.transpose(1, 2)).transpose(1, 2)


def causal(width):
    return torch.ones(width, width, dtype=torch.bool).triu(1)


def sorted_rnn(restore):
    def run(m, x, n):
        n, order = n.sort(descending=True)
        h = m.rnn(pack_padded_sequence(x[order], n, batch_first=True))[1][0][-1]
        return restore(h, order)

    return around(run, rnn=lstm())


def cell_loop(keep, backwards=False):
    def run(m, x, n):
        h = x.new_zeros(len(x), H)
        for t in range(x.shape[1])[:: -1 if backwards else 1]:
            new = m.cell(x[:, t], h)
            h = torch.where((t < n)[:, None], new, h) if keep else new
        return h

    return around(run, cell=nn.GRUCell(H, H))


def attention(hide):
    def run(m, x, n):
        scores = m.query(x) @ m.key(x).transpose(1, 2) / math.sqrt(H)
        return m.out(m.softmax(hide(scores, ~real(x, n)[:, None])) @ x)

    linears = {name: nn.Linear(H, H) for name in ("query", "key", "out")}
    return around(run, softmax=nn.Softmax(-1), **linears)


def two_convs(between):
    return around(
        lambda m, x, n: conv(m.second, between(m.act(conv(m.first, zeroed(x, n))), n)),
        first=nn.Conv1d(H, H, 3, padding=1),
        act=nn.LeakyReLU(inplace=True),
        second=nn.Conv1d(H, H, 3, padding=1),
    )


def language_model(count_real):
    def run(m, x, n):
        mask = real(x, n, left=True)
        places = (mask.cumsum(1) - 1).clamp(min=0) if count_real else torch.arange(x.shape[1])[None]
        h = m.embed(x) + m.positions(places)
        allowed = ~causal(x.shape[1]) & mask[:, None] | torch.eye(x.shape[1], dtype=torch.bool)
        return m.head(F.scaled_dot_product_attention(h, h, h, attn_mask=allowed))

    return Net(run, embed=nn.Embedding(V, H), positions=nn.Embedding(99, H), head=nn.Linear(H, V))


def translator(mask_memory):
    def run(m, pair, lengths):
        hidden = ~real(pair[0], lengths[0])
        return m.core(
            m.embed(pair[0]),
            m.embed(pair[1]),
            tgt_mask=causal(pair[1].shape[1]),
            src_key_padding_mask=hidden,
            memory_key_padding_mask=hidden if mask_memory else None,
        )

    return Net(run, embed=nn.Embedding(V, H), core=nn.Transformer(H, 2, 1, 2, 16, batch_first=True))


def with_embedding(run, **parts):
    return Net(lambda m, x, n: run(m, m.embed(x), n), embed=nn.Embedding(V, H), **parts)


def with_loss(**options):
    def run(m, x, n):
        logits = m.head(m.embed(x))
        return {"logits": logits, "loss": F.cross_entropy(logits.transpose(1, 2), x, **options)}

    return Net(run, embed=nn.Embedding(V, H), head=nn.Linear(H, V))


def time_major_projection(finish):
    def run(m, x, n):
        states = m.rnn(x.transpose(0, 1))[0]
        return finish(m.linear(states.flatten(0, 1)), *x.shape[:2])

    return around(run, rnn=lstm(batch_first=False), linear=nn.Linear(H, H))


def packed_linear(m, x, n):
    packed = m.rnn(pack(x, n))[0]
    return unpack(PackedSequence(m.linear(packed.data), *packed[1:]))


@dataclass
class Case:
    build: Any
    culprit: str | None = None
    cause: str | None = None
    data: Any = ids
    options: dict = field(default_factory=dict)


def pairs(*lengths):
    return list(zip(ids(*lengths), ids(*(n + 1 for n in reversed(lengths))), strict=True))


LEFT = {"padding_side": "left"}

RIGHT = {
    "masked mean": Case(lambda: around(lambda m, x, n: mean(x, n))),
    "masked max": Case(
        lambda: around(lambda m, x, n: x.masked_fill(~real(x, n)[..., None], -math.inf).amax(1))
    ),
    "one-way steps": Case(lambda: around(lambda m, x, n: m.rnn(x)[0], rnn=lstm())),
    "trimmed output": Case(
        lambda: around(lambda m, x, n: unpack(m.rnn(pack(x, n))[0]), rnn=lstm(True))
    ),
    "packed output and layered states": Case(
        lambda: with_embedding(lambda m, x, n: m.rnn(pack(x, n)), rnn=lstm(True, num_layers=2))
    ),
    "time-major output": Case(
        lambda: with_embedding(
            lambda m, x, n: m.rnn(x.transpose(0, 1))[0], rnn=lstm(batch_first=False)
        )
    ),
    "linear on packed data": Case(
        lambda: around(packed_linear, rnn=lstm(True), linear=nn.Linear(H, H))
    ),
    "sorted by hand": Case(lambda: sorted_rnn(lambda h, order: h[order.argsort()])),
    "loop": Case(lambda: cell_loop(keep=True)),
    "backward loop": Case(lambda: cell_loop(keep=True, backwards=True)),
    "attention": Case(lambda: attention(lambda scores, pad: scores.masked_fill(pad, -1e4))),
    "encoder": Case(
        lambda: around(
            lambda m, x, n: mean(m.stack(x, src_key_padding_mask=~real(x, n)), n), stack=encoder()
        )
    ),
    "attention weights": Case(
        lambda: with_embedding(
            lambda m, x, n: m.attend(x, x, x, ~real(x, n), average_attn_weights=False),
            attend=nn.MultiheadAttention(H, 2, batch_first=True, add_bias_kv=True),
        )
    ),
    "two convolutions": Case(lambda: two_convs(zeroed)),
    "strided convolution": Case(
        lambda: around(
            lambda m, x, n: conv(m.down, zeroed(x, n)), down=nn.Conv1d(H, H, 3, 2, padding=1)
        )
    ),
    "channels first": Case(lambda: with_embedding(lambda m, x, n: x.transpose(1, 2))),
    "flattened": Case(lambda: with_embedding(lambda m, x, n: x.flatten(0, 1))),
    "flattened time-major": Case(
        lambda: with_embedding(lambda m, x, n: x.transpose(0, 1).flatten(0, 1))
    ),
    "real steps only": Case(lambda: with_embedding(lambda m, x, n: x[real(x, n)])),
    "packed data": Case(lambda: with_embedding(lambda m, x, n: pack(x, n).data)),
    "squeezed": Case(lambda: with_embedding(lambda m, x, n: x[..., :1].squeeze())),
    "one number a row": Case(lambda: with_embedding(lambda m, x, n: mean(x, n)[:, 0].squeeze())),
    "a tensor for each row": Case(
        lambda: with_embedding(lambda m, x, n: [row[:k] for row, k in zip(x, n, strict=True)])
    ),
    "a tensor for each step": Case(lambda: with_embedding(lambda m, x, n: list(x.unbind(1)))),
    "lists of numbers": Case(lambda: with_embedding(lambda m, x, n: x.tolist())),
    "scores with -inf": Case(
        lambda: with_embedding(
            lambda m, x, n: (x @ x.mT).masked_fill(causal(x.shape[1]), -math.inf)
        )
    ),
    "NaN in the padding": Case(
        lambda: with_embedding(lambda m, x, n: x.masked_fill(~real(x, n)[..., None], math.nan))
    ),
    "with its masks": Case(
        lambda: with_embedding(lambda m, x, n: (x, real(x, n), causal(x.shape[1]), n, None))
    ),
    "with a loss": Case(lambda: with_loss(ignore_index=0)),
    "projection": Case(
        lambda: time_major_projection(lambda y, b, t: y.view(t, b, H).transpose(0, 1))
    ),
    "masks by pad id": Case(
        lambda: Net(
            lambda m, x, n: mean(m.embed(x), (x != V).sum(1)), embed=nn.Embedding(V + 1, H)
        ),
        options={"pad_value": V},
    ),
    "zero row": Case(
        lambda: Net(lambda m, x, n: m.embed(x).sum(1), embed=nn.Embedding(V, H, padding_idx=0))
    ),
    "ids capped at one": Case(
        lambda: Net(
            lambda m, x, n: (m.embed(x) * x.clamp(max=1).unsqueeze(2)).sum(1),
            embed=nn.Embedding(V, H),
        )
    ),
    "bag": Case(lambda: Net(lambda m, x, n: m.bag(x), bag=nn.EmbeddingBag(V, H, padding_idx=0))),
    "features": Case(lambda: Net(lambda m, x, n: mean(m.rnn(x)[0], n), rnn=lstm()), data=features),
    "masks by zero frames": Case(
        lambda: Net(lambda m, x, n: mean(x, (x != 0).any(-1).sum(1))), data=features
    ),
    "left padding": Case(lambda: language_model(count_real=True), options=LEFT),
    "left padding behind a class token": Case(
        lambda: with_embedding(lambda m, x, n: F.pad(x, (0, 0, 1, 0), value=1)), options=LEFT
    ),
    "pairs": Case(lambda: translator(mask_memory=True), data=pairs),
}

WRONG = {
    "plain mean": Case(lambda: around(lambda m, x, n: x.mean(1)), "body", "mean"),
    "divides by the width": Case(
        lambda: around(lambda m, x, n: zeroed(x, n).sum(1) / x.shape[1]), "body", "mean"
    ),
    "mean in the model's own code": Case(
        lambda: with_embedding(lambda m, x, n: m.head(x.mean(1)), head=nn.Linear(H, 3)),
        None,
        "mean",
    ),
    "mean after an unused final state": Case(
        lambda: around(lambda m, x, n: m.rnn(x)[0].mean(1), rnn=lstm()), "body", "mean"
    ),
    "mean after packed data": Case(
        lambda: around(
            lambda m, x, n: packed_linear(m, x, n).mean(1), rnn=lstm(True), linear=nn.Linear(H, H)
        ),
        "body",
        "mean",
    ),
    "max": Case(lambda: around(lambda m, x, n: zeroed(x - 2, n).amax(1)), "body", "max"),
    "last column": Case(
        lambda: around(lambda m, x, n: m.rnn(x)[0][:, -1], rnn=lstm()), "body", "last-step"
    ),
    "last column after unpacking": Case(
        lambda: around(lambda m, x, n: unpack(m.rnn(pack(x, n))[0])[:, -1], rnn=lstm()),
        "body",
        "last-step",
    ),
    "final state": Case(
        lambda: around(lambda m, x, n: m.rnn(x)[1][0][-1], rnn=lstm()), "body.rnn", "recurrence"
    ),
    "two-way": Case(
        lambda: around(lambda m, x, n: m.rnn(x)[0], rnn=lstm(True)), "body.rnn", "recurrence"
    ),
    "time-major LSTM": Case(
        lambda: around(lambda m, x, n: m.rnn(x)[0], rnn=lstm(batch_first=False)),
        "body.rnn",
        "layout",
    ),
    "states viewed": Case(
        lambda: around(lambda m, x, n: m.rnn(pack(x, n))[1][0].view(len(x), H), rnn=lstm(True)),
        "body",
        "reshape",
    ),
    "reshaped projection": Case(
        lambda: time_major_projection(lambda y, b, t: y.view(b, t, H)), "body", "reshape"
    ),
    "left sorted": Case(lambda: sorted_rnn(lambda h, order: h), "body", "order"),
    "sorted twice": Case(lambda: sorted_rnn(lambda h, order: h[order]), "body", "order"),
    "loop": Case(lambda: cell_loop(keep=False), "body", "recurrence"),
    "no mask": Case(lambda: attention(lambda scores, pad: scores), "body.softmax", "attention"),
    "faint mask": Case(
        lambda: attention(lambda scores, pad: scores - 7 * pad), "body.softmax", "attention"
    ),
    "encoder without a mask": Case(
        lambda: around(lambda m, x, n: m.stack(x), stack=encoder()),
        "body.stack.layers.0.self_attn",
        "attention",
    ),
    "float mask": Case(
        lambda: around(
            lambda m, x, n: m.stack(x, src_key_padding_mask=(~real(x, n)).to(x.dtype)),
            stack=encoder(),
        ),
        "body.stack.layers.0.self_attn",
        "attention",
    ),
    "padded outputs trusted": Case(
        lambda: around(
            lambda m, x, n: m.stack(x, src_key_padding_mask=~real(x, n)).sum(1), stack=encoder()
        ),
        "body",
        "mean",
    ),
    "time-major encoder": Case(
        lambda: around(lambda m, x, n: m.stack(x), stack=encoder(batch_first=False)),
        "body.stack.layers.0.self_attn",
        "layout",
    ),
    "second convolution": Case(lambda: two_convs(lambda x, n: x), "body.second", "window"),
    "shared layer, second call": Case(
        lambda: around(
            lambda m, x, n: conv(m.layer, conv(m.layer, zeroed(x, n))),
            layer=nn.Conv1d(H, H, 3, padding=1),
        ),
        "body.layer",
        "window",
    ),
    "group norm": Case(
        lambda: around(lambda m, x, n: conv(m.norm, x), norm=nn.GroupNorm(2, H)),
        "body.norm",
        "time-norm",
    ),
    "centred on the batch": Case(
        lambda: around(lambda m, x, n: mean(x, n) - mean(x, n).mean(0) / 2), "body", "mixing"
    ),
    "flipped": Case(lambda: around(lambda m, x, n: x.flip(1).cumsum(1)), "body", "flip"),
    "NaN times zero": Case(
        lambda: around(lambda m, x, n: (x / real(x, n)[..., None] * real(x, n)[..., None]).sum(1)),
        "body",
        "nan",
    ),
    "cut to the shortest": Case(lambda: around(lambda m, x, n: x[:, : n.min()]), None, "size"),
    "hidden behind -1e9": Case(
        lambda: with_embedding(lambda m, x, n: F.pad(x.float().mean(1), (0, 1), value=-1e9)),
        None,
        "mean",
    ),
    "loss over padding": Case(with_loss, None, "loss"),
    "counts on zeros": Case(
        lambda: Net(lambda m, x, n: m.pool(x), pool=Net(lambda m, x: x.sum(1))),
        "pool",
        "pad-values",
        features,
    ),
    "positions": Case(
        lambda: language_model(count_real=False), "positions", "positions", options=LEFT
    ),
    "packs left padding": Case(
        lambda: around(lambda m, x, n: m.rnn(pack(x, n))[1][0][-1], rnn=lstm()),
        "body",
        "side",
        options=LEFT,
    ),
    "memory not masked": Case(
        lambda: translator(mask_memory=False),
        "core.decoder.layers.0.multihead_attn",
        "attention",
        pairs,
    ),
}
