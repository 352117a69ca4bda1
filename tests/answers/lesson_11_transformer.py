import math

import torch
import torch.nn.functional as F
from torch import nn

from tests.answers import right, wrong


def padding(x, lengths):
    return torch.arange(x.shape[1])[None] >= lengths[:, None]


def future(x):
    return torch.triu(torch.ones(x.shape[1], x.shape[1]), diagonal=1).bool()


def additive(hidden):
    return torch.zeros(hidden.shape).masked_fill(hidden, float("-inf"))


SETTINGS = {"dropout": 0, "batch_first": True, "norm_first": True}
right("small_transformer")(lambda w, h, e, d: nn.Transformer(w, h, e, d, w * 3, **SETTINGS).eval())


@right("small_transformer")
def with_a_custom_encoder(width, heads, encoder_layers, decoder_layers):
    layer = nn.TransformerEncoderLayer(width, heads, 3 * width, **SETTINGS)
    encoder = nn.TransformerEncoder(layer, encoder_layers, nn.LayerNorm(width))
    return nn.Transformer(
        width, heads, 6, decoder_layers, 3 * width, custom_encoder=encoder, **SETTINGS
    )


for mistake, answer in (
    (
        "transformer-batch-first-missing",
        lambda w, h, e, d: nn.Transformer(w, h, e, d, 3 * w, 0.0, norm_first=True),
    ),
    (None, lambda w, h, e, d: nn.Transformer(d_model=w, num_heads=h)),
    ("returns-none", lambda w, h, e, d: None),
    (
        "transformer-default-kept",
        lambda w, h, e, d: nn.Transformer(w, h, e, d, 3 * w, 0, batch_first=True),
    ),
    (
        "transformer-default-kept",
        lambda w, h, e, d: nn.Transformer(w, h, e, d, 3 * w, batch_first=True, norm_first=True),
    ),
    ("transformer-default-kept", lambda w, h, e, d: nn.Transformer(w, h, e, d, **SETTINGS)),
    (None, lambda w, h, e, d: nn.TransformerEncoderLayer(w, h, 3 * w, **SETTINGS)),
):
    wrong("small_transformer", mistake)(answer)


def mean(outputs, lengths):
    return (outputs * ~padding(outputs, lengths)[..., None]).sum(1) / lengths[:, None]


right("encode_and_pool")(lambda enc, x, n: mean(enc(x, None, additive(padding(x, n))), n))


@right("encode_and_pool")
def trims_to_the_longest(encoder, vectors, lengths):
    vectors = vectors[:, : max(lengths)]
    outputs = encoder.eval()(vectors, src_key_padding_mask=padding(vectors, lengths))
    return outputs.cumsum(1)[range(len(vectors)), lengths - 1] / lengths.view(-1, 1)


@right("encode_and_pool")
def one_attention_mask_for_each_head(encoder, vectors, lengths):
    hidden = padding(vectors, lengths)[:, None].expand(-1, vectors.size(1), -1)
    heads = encoder.layers[0].self_attn.num_heads
    return mean(encoder(vectors, mask=hidden.repeat_interleave(heads, 0)), lengths)


for mistake, answer in (
    ("pad-outputs-trusted", lambda enc, x, n: enc(x, src_key_padding_mask=padding(x, n)).mean(1)),
    ("key-padding-mask-inverted", lambda enc, x, n: mean(enc(x, None, ~padding(x, n)), n)),
    ("float-zero-one-mask", lambda enc, x, n: mean(enc(x, None, padding(x, n).long()), n)),
    ("padding-mask-wrong-shape", lambda enc, x, n: mean(enc(x, mask=padding(x, n)), n)),
    ("padding-mask-wrong-shape", lambda enc, x, n: enc(x, None, padding(x, n)[..., None])),
    (None, lambda enc, x, n: mean(enc(x, key_padding_mask=padding(x, n)), n)),
    ("attention-ignores-padding", lambda enc, x, n: mean(enc(x), n)),
    (
        "mask-inverted",
        lambda enc, x, n: (enc(x, None, p := padding(x, n)) * p[..., None]).sum(1) / n[:, None],
    ),
    (
        "divided-by-width",
        lambda enc, x, n: enc(x, None, p := padding(x, n)).masked_fill(p[..., None], 0).mean(1),
    ),
    ("length-mask-off-by-one", lambda enc, x, n: mean(enc(x, None, padding(x, n + 1)), n)),
    ("width-ignored", lambda enc, x, n: mean(enc(x, None, torch.arange(max(n)) >= n[:, None]), n)),
    (
        None,
        lambda enc, x, n: mean(enc(x.permute(1, 0, 2), None, padding(x, n)).permute(1, 0, 2), n),
    ),
):
    wrong("encode_and_pool", mistake)(answer)

for answer in (
    lambda x, real, table: x + F.embedding((real.long().cumsum(-1) - 1).clamp(min=0), table),
    lambda x, real, table: x + table[torch.arange(x.size(1)) - real.int().argmax(1)[:, None]],
    lambda x, real, table: (x + table[real.cumsum(1) - 1]) * real[..., None],
):
    right("add_positions")(answer)


@wrong("add_positions", "changes-input")
def adds_in_place(vectors, real, table):
    vectors += table[real.cumsum(1) - 1]
    return vectors


@wrong("add_positions", "changes-input")
def flips_the_callers_mask(vectors, real, table):
    return vectors + table[(~real.logical_not_()).cumsum(1) - 1]


for mistake, answer in (
    ("padding-side-mismatch", lambda x, real, table: x + table[: x.size(1)].unsqueeze(0)),
    ("positions-along-batch", lambda x, real, table: x + table.unsqueeze(1)[: x.size(0)]),
    ("positions-start-at-one", lambda x, real, table: x + table[real.cumsum(1) * real]),
    ("position-outside-table", lambda x, real, table: x + F.embedding(real.cumsum(1) - 1, table)),
    (None, lambda x, real, table: x + table[real.float().cumsum(1) - 1]),
    ("axes-not-lined-up", lambda x, real, table: x + table),
    (None, lambda x, real, table: x + table[(real == 0).cumsum(1) - 1]),
    (
        "one-side-for-all",
        lambda x, real, table: x + table[torch.arange(-x.size(1), 0) + real.sum(1, keepdim=True)],
    ),
):
    wrong("add_positions", mistake)(answer)

for answer in (
    lambda n: torch.arange(n)[None] > torch.arange(n)[:, None],
    lambda n: torch.tril(torch.ones(n, n)) == 0,
    lambda n: nn.Transformer.generate_square_subsequent_mask(n).isinf(),
):
    right("causal_mask")(answer)
for mistake, answer in (
    ("causal-mask-inverted", lambda n: torch.tril(torch.ones(n, n)).bool()),
    ("causal-mask-inverted", lambda n: torch.tril(torch.ones(n, n))),
    ("diagonal-hidden", lambda n: torch.triu(torch.ones(n, n, dtype=torch.bool))),
    ("axes-swapped", lambda n: torch.arange(n)[:, None] > torch.arange(n)),
    ("float-zero-one-mask", lambda n: torch.triu(torch.ones(n, n), diagonal=1)),
    ("additive-not-boolean", lambda n: torch.full((n, n), -math.inf).triu(1)),
    ("wrong-dtype", lambda n: torch.ones(n, n, dtype=torch.uint8).triu(1)),
    ("axis-of-size-one", lambda n: torch.ones(1, n, n).triu(1) == 1),
    ("ignores-inputs", lambda n: torch.ones(4, 4).triu(1).bool()),
):
    wrong("causal_mask", mistake)(answer)


@right("masked_transformer")
def all_four_masks_additive(model, src, s, tgt, t):
    causal = model.generate_square_subsequent_mask(tgt.size(1))
    src_pad, tgt_pad = additive(padding(src, s)), additive(padding(tgt, t))
    return model(src, tgt, None, causal, None, src_pad, tgt_pad, src_pad, tgt_is_causal=True)


@right("masked_transformer")
def encoder_then_decoder(model, src, s, tgt, t):
    memory = model.encoder(src, src_key_padding_mask=padding(src, s))
    return model.decoder(tgt, memory, future(tgt), memory_key_padding_mask=padding(src, s))


def passing(**makers):
    def answer(model, src, s, tgt, t):
        made = {"src": padding(src, s), "tgt": padding(tgt, t), "future": future(tgt)}
        return model(src, tgt, **{name: made[which] for name, which in makers.items()})

    return answer


def making(source_mask=padding, causal=lambda n: torch.ones(n, n).triu(1).bool()):
    def answer(model, src, s, tgt, t):
        hidden = source_mask(src, s)
        return model(src, tgt, None, causal(tgt.size(1)), None, hidden, None, hidden)

    return answer


@wrong("masked_transformer", None)
def target_first(model, src, s, tgt, t):
    return model(tgt, src, None, future(tgt), None, padding(src, s), None, padding(src, s))


@wrong("masked_transformer", "source-masked-causally")
def both_causal(model, src, s, tgt, t):
    return model(src, tgt, future(src), future(tgt), None, padding(src, s), None, padding(src, s))


BOTH = {"src_key_padding_mask": "src", "memory_key_padding_mask": "src"}
for mistake, answer in (
    (
        "attention-ignores-padding",
        passing(tgt_mask="future", src_key_padding_mask="src", tgt_key_padding_mask="tgt"),
    ),
    ("causal-mask-missing", passing(**BOTH, tgt_key_padding_mask="tgt")),
    ("causal-mask-missing", lambda model, src, s, tgt, t: model(src, tgt, tgt_is_causal=True)),
    ("padding-mask-wrong-shape", passing(**BOTH, src_mask="future")),
    (None, passing(tgt_mask="future", mem_key_padding_mask="src")),
    ("attention-ignores-padding", passing(tgt_mask="future", memory_key_padding_mask="src")),
    (
        "memory-masked-by-target",
        passing(tgt_mask="future", src_key_padding_mask="src", memory_key_padding_mask="tgt"),
    ),
    ("padding-mask-wrong-shape", passing(tgt_mask="future", src_mask="src", memory_mask="src")),
    ("key-padding-mask-inverted", making(source_mask=lambda x, n: ~padding(x, n))),
    ("length-mask-off-by-one", making(source_mask=lambda x, n: padding(x, n + 1))),
    ("width-ignored", making(source_mask=lambda x, n: torch.arange(max(n)) >= n[:, None])),
    ("float-zero-one-mask", making(causal=lambda n: torch.ones(n, n).triu(1))),
    ("causal-mask-inverted", making(causal=lambda n: torch.ones(n, n).tril().bool())),
    ("diagonal-hidden", making(causal=lambda n: torch.ones(n, n).triu().bool())),
):
    wrong("masked_transformer", mistake)(answer)

sdpa = F.scaled_dot_product_attention


@right("attend_with_sdpa")
def softmax_by_hand(q, k, v, n):
    scores = q @ k.mT / q.size(-1) ** 0.5
    return scores.masked_fill(padding(k, n)[:, None], -1e9).softmax(-1) @ v


right("attend_with_sdpa")(lambda q, k, v, n: sdpa(q, k, v, additive(padding(k, n))[:, None]))
right("attend_with_sdpa")(
    lambda q, k, v, n: sdpa(q[:, None], k[:, None], v[:, None], ~padding(k, n)[:, None, None])[:, 0]
)
for mistake, answer in (
    ("sdpa-mask-inverted", lambda q, k, v, n: sdpa(q, k, v, attn_mask=padding(k, n).unsqueeze(1))),
    ("padding-mask-wrong-shape", lambda q, k, v, n: sdpa(q, k, v, attn_mask=~padding(k, n))),
    ("float-zero-one-mask", lambda q, k, v, n: sdpa(q, k, v, (~padding(k, n)).long()[:, None])),
    (None, lambda q, k, v, n: sdpa(q, k, v, key_padding_mask=padding(k, n))),
    ("length-mask-off-by-one", lambda q, k, v, n: sdpa(q, k, v, ~padding(k, n + 1)[:, None])),
    ("attention-ignores-padding", lambda q, k, v, n: sdpa(q, k, v)),
    ("width-ignored", lambda q, k, v, n: sdpa(q, k, v, torch.arange(max(n)) < n[:, None, None])),
    ("axes-not-lined-up", lambda q, k, v, n: sdpa(q, k, v, ~padding(q, n)[:, None])),
    ("causal-for-padding", lambda q, k, v, n: sdpa(q, k, v, is_causal=True)),
):
    wrong("attend_with_sdpa", mistake)(answer)

for answer in (
    lambda m: (1.0 - m) * -10000.0,
    lambda m: (1 - m.float()) * torch.finfo(torch.float32).min,
    lambda m: torch.where(m.bool(), 0.0, float("-inf")),
    lambda m: m.log(),
):
    right("additive_mask")(answer)
for mistake, answer in (
    ("zero-times-infinity", lambda m: (1 - m) * float("-inf")),
    ("float-zero-one-mask", lambda m: 1.0 - m),
    ("key-padding-mask-inverted", lambda m: m * -1e9),
    ("masked-fill-discarded", lambda m: (1 - m) * -1e-9),
    (None, lambda m: m.float().masked_fill(m == 0, -1e9)),
    (None, lambda m: (1 - m) * 1e9),
    ("mask-not-float", lambda m: torch.zeros_like(m).masked_fill(m == 0, float("-inf"))),
    ("mask-not-bool", lambda m: torch.zeros(m.shape).masked_fill(1 - m, float("-inf"))),
):
    wrong("additive_mask", mistake)(answer)
wrong("additive_mask", "mask-not-float")(lambda m: (1 - m) * -10000)

for mistake, answer in (
    (None, lambda n: torch.zeros(n, n).triu(1).bool()),
    (None, lambda n: torch.ones(n).triu(1).bool()),
    (None, lambda n: torch.arange(n) > torch.arange(n)),
):
    wrong("causal_mask", mistake)(answer)


@wrong("small_transformer", None)
def no_dropout_as_none(width, heads, encoder_layers, decoder_layers):
    return nn.Transformer(width, heads, encoder_layers, decoder_layers, 3 * width, dropout=None)


@wrong("masked_transformer", None)
def transposed_with_all_four_masks(model, source, source_lengths, target, target_lengths):
    hidden, unused = padding(source, source_lengths), padding(target, target_lengths)
    return model(source, target, None, future(target).T, None, hidden, unused, hidden)


@wrong("encode_and_pool", "changes-input")
def rescales_a_weight_afterwards(encoder, vectors, lengths):
    outputs = encoder(vectors, src_key_padding_mask=padding(vectors, lengths))
    encoder.layers[0].linear2.bias.data.mul_(2)
    return mean(outputs, lengths)


def with_filler(filler):
    def whole(model, src, s, tgt, t):
        hidden = padding(src, s) * filler
        return model(src, tgt, None, future(tgt) * filler, None, hidden, None, hidden)

    return {
        "encode_and_pool": lambda enc, x, n: mean(enc(x, None, padding(x, n) * filler), n),
        "attend_with_sdpa": lambda q, k, v, n: sdpa(q, k, v, padding(k, n)[:, None] * filler),
        "masked_transformer": whole,
    }


for filler in (-1e4, -1e9):
    for exercise, answer in with_filler(filler).items():
        right(exercise)(answer)
for filler in (-20.0, -100.0):
    for exercise, answer in with_filler(filler).items():
        wrong(exercise, "filler-too-high")(answer)


@wrong("attend_with_sdpa", None)
def zero_means_padding(q, k, v, n):
    scores = q @ k.mT / q.size(-1) ** 0.5 * ~padding(k, n)[:, None]
    return scores.masked_fill(scores == 0, -math.inf).softmax(-1) @ v


wrong("causal_mask", None)(lambda n: torch.ones(100, 100, dtype=torch.bool).triu(1)[:n, :n])
wrong("masked_transformer", None)(
    lambda model, src, s, tgt, t: model(src, tgt, tgt_mask=future(tgt), memory_is_causal=True)
)
