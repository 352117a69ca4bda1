"""Models that are awkward to judge or to locate a fault in."""

import math

import torch
import torch.nn.functional as F
from audit_zoo import (
    LEFT,
    Case,
    H,
    Net,
    V,
    around,
    causal,
    conv,
    encoder,
    features,
    ids,
    lstm,
    mean,
    pack,
    pairs,
    real,
    unpack,
    with_embedding,
    zeroed,
)
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence


def last(x, n):
    return x[torch.arange(len(x)), n - 1]


def heads(hide):
    """Attention with its heads folded into the batch axis, all in one forward."""

    def run(m, x, n):
        b, t, _ = x.shape
        q, k, v = (
            p.reshape(b, t, 2, -1).transpose(1, 2).flatten(0, 1) for p in m.qkv(x).chunk(3, 2)
        )
        scores = (q @ k.mT).masked_fill(hide(~real(x, n))[:, None], -1e4)
        return m.out((scores.softmax(-1) @ v).view(b, 2, t, -1).transpose(1, 2).flatten(2))

    return around(run, qkv=nn.Linear(H, 3 * H), out=nn.Linear(H, H))


def attention_pooling(weigh):
    return around(
        lambda m, x, n: (weigh(m.score(x)[..., 0], real(x, n))[..., None] * x).sum(1),
        score=nn.Linear(H, 1),
    )


def renormalised(scores, mask):
    weights = scores.softmax(1) * mask
    return weights / weights.sum(1, keepdim=True)


def waves(places):
    return torch.sin(places[..., None] / torch.arange(1, H + 1))


def rotary(x):
    angles = torch.arange(x.shape[1])[:, None] / torch.arange(1, H // 2 + 1)
    cos, sin = angles.to(x).cos(), angles.to(x).sin()
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def rotary_attention(m, x, n):
    q = m.turn(x)
    return F.scaled_dot_product_attention(q, q, x, attn_mask=real(x, n, left=True)[:, None])


def blocks(unmasked):
    def block(masked):
        return Net(
            lambda m, x, pad: m.norm(x + m.attend(x, x, x, pad if masked else None)[0]),
            attend=nn.MultiheadAttention(H, 2, dropout=0.3, batch_first=True),
            norm=nn.LayerNorm(H),
        )

    def run(m, x, n):
        for layer in m.layers:
            x = layer(x, ~real(x, n))
        return x[:, 0]

    return around(run, layers=nn.ModuleList(block(i != unmasked) for i in range(4)))


def recurrent_translator(packed=True, masked=True):
    def attend(m, query, memory, mask):
        scores = (query[:, None] * memory).sum(2)
        scores = scores.masked_fill(~mask, -math.inf) if masked else scores
        return (scores.softmax(1)[..., None] * memory).sum(1)

    def run(m, pair, lengths):
        source = m.embed(pair[0])
        memory, h = m.encoder(pack(source, lengths[0]) if packed else source)
        memory, h, steps = unpack(memory, source.shape[1]) if packed else memory, h[0], []
        for token in pair[1].unbind(1):
            h = m.cell(m.embed(token) + m.attend(h, memory, real(source, lengths[0])), h)
            steps.append(m.head(h))
        return torch.stack(steps, 1)

    return Net(
        run,
        embed=nn.Embedding(V, H),
        encoder=nn.GRU(H, H, batch_first=True),
        attend=Net(attend),
        cell=nn.GRUCell(H, H),
        head=nn.Linear(H, V),
    )


def sorted_encoder(m, pair, lengths):
    return m.decoder(m.embed(pair[1]), m.encoder(m.embed(pair[0]), lengths[0]))[0]


def sort_and_encode(m, x, n):
    n, order = n.sort(descending=True)
    return m.rnn(pack_padded_sequence(x[order], n, batch_first=True))[1]


def greedy(m, x, n):
    h, token, tokens = mean(x, n), torch.ones(len(x), dtype=torch.long), []
    for _ in range(4):
        h = m.cell(m.embed(token), h)
        token = (h @ m.embed.weight.T).argmax(1)
        tokens.append(token)
    return torch.stack(tokens, 1), h


def to_the_right(x, n):
    places = (torch.arange(x.shape[1]) + x.shape[1] - n[:, None]) % x.shape[1]
    return x.take_along_dim(places[..., None], 1)


def masked_norm(m, x, n):
    mask, normed = real(x, n), torch.zeros_like(x)
    normed[mask] = m.norm(x[mask])
    return normed


def subsampled(halve):
    def run(m, x, n):
        x = conv(m.down, zeroed(x, n))
        return m.pool(x, halve(n))

    return around(run, down=nn.Conv1d(H, H, 3, 2, 1), pool=Net(lambda m, x, n: mean(x, n)))


def by_pad_id(pool):
    def run(m, x, n):
        return m.pool(m.stack(m.embed(x), src_key_padding_mask=x == 0), x != 0)

    return Net(run, embed=nn.Embedding(V, H, padding_idx=0), stack=encoder(), pool=Net(pool))


def lucky_max(finish):
    """Every real step but id 1 beats the zero row, and each sequence opens with id 1."""
    table = torch.rand(V, H) + 1
    table[0], table[1] = 0, -1
    embed = nn.Embedding.from_pretrained(table, padding_idx=0)
    return Net(lambda m, x, n: m.pool(m.embed(x)), embed=embed, pool=Net(lambda m, x: finish(x)))


def opening_with_one(*lengths):
    return [F.pad(row.clamp(min=2), (1, 1), value=1) for row in ids(*lengths)]


def skips_a_full_mask(m, x, n):
    mask = x != 0
    return m.embed(x).mean(1) if mask.all() else mean(m.embed(x), mask.sum(1))


def in_numpy(m, x, n):
    return torch.from_numpy(x.double().numpy().mean(1)).to(x.dtype)


def steps_of(*layers):
    return around(lambda m, x, n: conv(m.layers, x), layers=nn.Sequential(*layers))


RIGHT = {
    "folded heads": Case(lambda: heads(lambda pad: pad.repeat_interleave(2, 0))),
    "renormalised weights": Case(lambda: attention_pooling(renormalised)),
    "four blocks": Case(lambda: blocks(None)),
    "rotary positions": Case(
        lambda: around(rotary_attention, turn=Net(lambda m, x: rotary(x))), options=LEFT
    ),
    "recurrent translator": Case(recurrent_translator, data=pairs),
    "greedy decoding": Case(lambda: with_embedding(greedy, cell=nn.GRUCell(H, H))),
    "moved to the right": Case(
        lambda: around(lambda m, x, n: m.rnn(to_the_right(x, n))[0], rnn=lstm()), options=LEFT
    ),
    "last column of left padding": Case(lambda: around(lambda m, x, n: x[:, -1]), options=LEFT),
    "batch norm of real steps": Case(lambda: around(masked_norm, norm=nn.BatchNorm1d(H))),
    "batch norm with stored statistics": Case(lambda: steps_of(nn.BatchNorm1d(H))),
    "causal convolutions": Case(
        lambda: steps_of(nn.ConstantPad1d((4, 0), 0), nn.Conv1d(H, H, 3), nn.Conv1d(H, H, 3))
    ),
    "subsampled": Case(lambda: subsampled(lambda n: (n + 1) // 2)),
    "upsampled": Case(lambda: steps_of(nn.Upsample(scale_factor=2))),
    "causal encoder with no padding mask": Case(
        lambda: around(lambda m, x, n: last(m.stack(x, causal(x.shape[1])), n), stack=encoder())
    ),
    "encoder masked by pad id": Case(lambda: by_pad_id(lambda m, x, mask: mean(x, mask.sum(1)))),
    "lengths counted in Python": Case(
        lambda: Net(
            lambda m, x, n: mean(
                m.embed(x), torch.tensor([len(r) - r.count(0) for r in x.tolist()])
            ),
            embed=nn.Embedding(V, H),
        )
    ),
    "zero row and one convolution": Case(
        lambda: Net(
            lambda m, x, n: conv(m.layer, m.embed(x)),
            embed=nn.Embedding(V, H, padding_idx=0),
            layer=nn.Conv1d(H, H, 3, padding=1),
        )
    ),
    "row by row": Case(
        lambda: around(
            lambda m, x, n: torch.cat(
                [m.rnn(row[None, :k])[0].mean(1) for row, k in zip(x, n, strict=True)]
            ),
            rnn=lstm(True),
        )
    ),
    "zero row under a ReLU": Case(
        lambda: lucky_max(lambda x: x.relu().amax(1)), data=opening_with_one
    ),
    "skips a mask that hides nothing": Case(
        lambda: Net(skips_a_full_mask, embed=nn.Embedding(V, H))
    ),
    "huge values": Case(lambda: with_embedding(lambda m, x, n: 3e3 * mean(x, n))),
    "dropout that eval does not reach": Case(
        lambda: around(lambda m, x, n: mean(F.dropout(x, 0.5), n))
    ),
    "writes to its input": Case(
        lambda: Net(lambda m, x, n: x.masked_fill_(~real(x, n)[..., None], 0).mul_(2).sum(1)),
        data=features,
    ),
}

WRONG = {
    "mask tiled over heads": Case(lambda: heads(lambda pad: pad.repeat(2, 1)), "body", "mixing"),
    "weights masked after the softmax": Case(
        lambda: attention_pooling(lambda scores, mask: scores.softmax(1) * mask),
        "body",
        "attention",
    ),
    "scores masked to zero": Case(
        lambda: attention_pooling(lambda scores, mask: (scores * mask).softmax(1)),
        "body",
        "attention",
    ),
    "softmax down the batch": Case(
        lambda: attention_pooling(lambda scores, mask: scores.softmax(0) * mask), "body", "mixing"
    ),
    "third block unmasked": Case(lambda: blocks(2), "body.layers.2.attend", "attention"),
    "right mean beside a wrong max": Case(
        lambda: around(lambda m, x, n: mean(x, n) + (x - 9 * real(x, n)[..., None]).amax(1)),
        "body",
        "max",
    ),
    "right branch before a wrong one": Case(
        lambda: around(
            lambda m, x, n: last(m.rnn(x)[0], n) + m.pool(x.mT)[..., 0],
            rnn=lstm(),
            pool=nn.AdaptiveAvgPool1d(1),
        ),
        "body.pool",
        "mean",
    ),
    "mask off by one": Case(lambda: around(lambda m, x, n: mean(x, n + 1)), "body", "mean"),
    "index is the length": Case(
        lambda: around(lambda m, x, n: last(x, (n + 1).clamp(max=x.shape[1]))), "body", "index"
    ),
    "length minus one on the left": Case(
        lambda: around(lambda m, x, n: last(x, n)), "body", "side", options=LEFT
    ),
    "first column on the left": Case(
        lambda: around(lambda m, x, n: x[:, 0]), "body", "side", options=LEFT
    ),
    "LSTM reads left padding": Case(
        lambda: around(lambda m, x, n: m.rnn(x)[0][:, -1], rnn=lstm()),
        "body.rnn",
        "recurrence",
        options=LEFT,
    ),
    "waves in a module": Case(
        lambda: around(
            lambda m, x, n: m.place(x),
            place=Net(lambda m, x: x + waves(torch.arange(x.shape[1])).to(x)),
        ),
        "body.place",
        "positions",
        options=LEFT,
    ),
    "waves before attention in one forward": Case(
        lambda: around(
            lambda m, x, n: rotary_attention(m, x + waves(torch.arange(x.shape[1])).to(x), n),
            turn=nn.Identity(),
        ),
        "body",
        "positions",
        options=LEFT,
    ),
    "rotary positions and no mask": Case(
        lambda: around(
            lambda m, x, n: F.scaled_dot_product_attention(m.turn(x), m.turn(x), x),
            turn=Net(lambda m, x: rotary(x)),
        ),
        "body",
        "attention",
        options=LEFT,
    ),
    "positions along the batch": Case(
        lambda: around(
            lambda m, x, n: m.place(x),
            place=Net(lambda m, x: x + waves(torch.arange(len(x))).to(x)[:, None]),
        ),
        "body.place",
        "mixing",
    ),
    "positions as a fraction of the width": Case(
        lambda: around(lambda m, x, n: x + torch.linspace(0, 1, x.shape[1])[:, None].to(x)),
        "body",
        "unknown",
    ),
    "encoder not packed": Case(
        lambda: recurrent_translator(packed=False), "encoder", "recurrence", pairs
    ),
    "decoder attends to padding": Case(
        lambda: recurrent_translator(masked=False), "attend", "attention", pairs
    ),
    "encoder left sorted": Case(
        lambda: Net(
            sorted_encoder,
            embed=nn.Embedding(V, H),
            encoder=Net(sort_and_encode, rnn=lstm()),
            decoder=lstm(),
        ),
        "encoder",
        "order",
        pairs,
    ),
    "lengths not subsampled": Case(lambda: subsampled(lambda n: n), "body.pool", "mean"),
    "batch statistics always": Case(
        lambda: around(
            lambda m, x, n: conv(m.norm, F.pad(x, (0, 0, 1, 0))),
            norm=nn.BatchNorm1d(H, track_running_stats=False),
        ),
        "body.norm",
        "batch-norm",
    ),
    "pooling window": Case(
        lambda: steps_of(nn.Conv1d(H, H, 1), nn.ReLU(True), nn.AvgPool1d(3, 1, 1)),
        "body.layers.2",
        "window",
    ),
    "standardised over time": Case(
        lambda: Net(
            lambda m, x, n: m.rnn(m.scale(x))[0],
            scale=Net(lambda m, x: x / (1 + x.std(1, keepdim=True, correction=0))),
            rnn=lstm(),
        ),
        "scale",
        "time-norm",
        features,
    ),
    "masks by pad id, then forgets": Case(
        lambda: by_pad_id(lambda m, x, mask: x.mean(1)), "pool", "mean"
    ),
    "zero row that loses a max by luck": Case(
        lambda: lucky_max(lambda x: x.amax(1)), "pool", "max", opening_with_one
    ),
    "mean in NumPy": Case(lambda: around(in_numpy), "body", "unknown"),
    "NumPy before an innocent layer": Case(
        lambda: with_embedding(lambda m, x, n: m.head(in_numpy(m, x, n)), head=nn.Linear(H, 3)),
        None,
        "unknown",
    ),
    "tiny values": Case(lambda: with_embedding(lambda m, x, n: x.mean(1) / 1e3), None, "mean"),
    "leak behind dropout": Case(
        lambda: around(lambda m, x, n: F.dropout(x, 0.5).mean(1)), "body", "mean"
    ),
}
