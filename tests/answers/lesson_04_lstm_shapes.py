import copy

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tests.answers import right, wrong


@right("run_time_major")
def packs_at_full_length(lstm, x):
    packed = pack_padded_sequence(x, [x.size(1)] * len(x), batch_first=True)
    return pad_packed_sequence(lstm(packed)[0], batch_first=True)[0]


@right("run_time_major")
def sets_the_layout_of_a_twin(lstm, x):
    twin = copy.copy(lstm)
    twin.batch_first = True
    return twin(x)[0]


@wrong("run_time_major", "changes-input")
def sets_the_layout(lstm, x):
    lstm.batch_first = True
    return lstm(x)[0]


@wrong("run_time_major", "view-instead-of-permute")
def views(lstm, x):
    b, t, e = x.shape
    return lstm(x.view(t, b, e))[0].view(b, t, -1)


right("run_time_major")(lambda f, x: f(x.permute(1, 0, 2).contiguous())[0].movedim(1, 0))
for mistake, answer in (
    ("lstm-batch-first-missing", lambda f, x: f(x)[0]),
    (
        "another-lstm-used",
        lambda f, x: nn.LSTM(f.input_size, f.hidden_size, batch_first=True)(x)[0],
    ),
    ("axes-swapped", lambda f, x: f(x.permute(1, 0, 2))[0]),
    ("pair-used-as-tensor", lambda f, x: f(x.transpose(0, 1)).transpose(0, 1)),
    (None, lambda f, x: f(x.mT)[0]),
    (None, lambda f, x: f(x.permute(1, 0))[0]),
    (None, lambda f, x: f(x.transpose(1, 0, 2))[0]),
    ("batch-first-in-the-call", lambda f, x: f(x, batch_first=True)[0]),
):
    wrong("run_time_major", mistake)(answer)

for answer in (
    lambda h, d: torch.cat((h[-2], h[-1]), dim=-1) if d == 2 else h[-1],
    lambda h, d: torch.hstack(h.view(-1, d, *h.shape[1:])[-1].unbind()),
    lambda h, d: h.permute(1, 0, 2).flatten(1)[:, -d * h.size(2) :],
):
    right("top_layer_summary")(answer)
for mistake, answer in (
    ("h-n-viewed-without-transpose", lambda h, d: h.view(-1, h.size(1), d * h.size(2))[-1]),
    ("bottom-layer-taken", lambda h, d: torch.cat([h[i] for i in range(d)], 1)),
    ("two-directions-assumed", lambda h, d: torch.cat((h[-2, :, :], h[-1, :, :]), dim=1)),
    ("directions-swapped", lambda h, d: torch.cat([h[-1], h[-2]], 1) if d == 2 else h[-1]),
    (None, lambda h, d: torch.cat([h[-2], h[-1]]) if d == 2 else h[-1]),
    (None, lambda h, d: torch.stack([h[-2], h[-1]], 1) if d == 2 else h[-1]),
    (None, lambda h, d: torch.cat((h[2], h[3]), dim=-1)),
    (None, lambda h, d: torch.cat(h[-d:], dim=1)),
    (None, lambda h, d: torch.cat(h[-2], h[-1], 1)),
    (None, lambda h, d: h[-d:].transpose(0, 1).reshape(3, 4)),
    (None, lambda h, d: torch.cat([h[-2], h[-1]], dim=2)),
    ("view-not-contiguous", lambda h, d: h[-d:].transpose(0, 1).view(h.size(1), -1)),
    ("axis-of-size-one", lambda h, d: torch.cat(list(h[-d:]), 1).squeeze()),
    ("every-layer-kept", lambda h, d: torch.cat(list(h), dim=1)),
    ("one-direction-only", lambda h, d: h[-1, :, :]),
    (
        "layers-and-directions-swapped",
        lambda h, d: torch.cat(list(h.view(d, -1, *h.shape[1:])[:, -1]), 1),
    ),
    ("state-assumed-batch-first", lambda h, d: h[:, -d:, :].reshape(len(h), -1)),
):
    wrong("top_layer_summary", mistake)(answer)


def with_h(summarise):
    return lambda x, n: summarise(x, n, torch.arange(len(x)), x.size(-1) // 2)


@right("bidirectional_summary")
def one_gather(x, n):
    is_forward = torch.arange(x.size(2)) < x.size(2) // 2
    return x.gather(1, (n - 1).view(-1, 1, 1) * is_forward).squeeze(1)


@right("bidirectional_summary")
def overwrites_the_backward_half(x, n):
    summary = x[torch.arange(x.size(1)) == (n - 1)[:, None]]
    summary[:, x.size(2) // 2 :] = x[:, 0, x.size(2) // 2 :]
    return summary


for mistake, answer in (
    ("bidirectional-last-output", lambda x, n, b, h: x[b, n - 1]),
    ("last-column-not-last-step", lambda x, n, b, h: torch.cat([x[:, -1, :h], x[:, 0, h:]], 1)),
    ("last-index-is-length", lambda x, n, b, h: torch.cat([x[b, n, :h], x[:, 0, h:]], 1)),
    ("read-where-it-starts", lambda x, n, b, h: torch.cat([x[b, n - 1, h:], x[:, 0, :h]], 1)),
    ("every-row-at-every-end", lambda x, n, b, h: torch.cat([x[:, n - 1, :h], x[:, 0, h:]], -1)),
    (None, lambda x, n, b, h: torch.cat([x[b, n - 1, :h], x[:, 0, h:]])),
    ("wrong-type", lambda x, n, b, h: (x[b, n - 1, :h], x[:, 0, h:])),
    (None, lambda x, n, b, h: torch.cat(x[b, n - 1, :h], x[:, 0, h:], dim=1)),
    (None, lambda x, n, b, h: torch.cat([x[b, n - 1, :h], x[:, 0, h:]], 2)),
    (
        "row-numbers-not-from-batch",
        lambda x, n, b, h: torch.cat([x[[0, 1, 2], n - 1, :h], x[:, 0, h:]], 1),
    ),
    (None, lambda x, n, b, h: x[b, n - 1, : x.size(2) / 2]),
    (
        "loops-over-batch",
        lambda x, n, b, h: torch.stack([torch.cat([x[i, n[i] - 1, :h], x[i, 0, h:]]) for i in b]),
    ),
    ("backward-half-at-the-end", lambda x, n, b, h: torch.cat([x[b, n - 1, :h], x[:, -1, h:]], 1)),
    ("directions-swapped", lambda x, n, b, h: torch.cat([x[:, 0, h:], x[b, n - 1, :h]], 1)),
):
    wrong("bidirectional_summary", mistake)(with_h(answer))


def entries(lstm):
    return lstm.num_layers * (1 + lstm.bidirectional)


def batch(lstm, x):
    return x.shape[not lstm.batch_first]


def pair(*shape):
    return [torch.zeros(shape)] * 2


right("zero_state")(lambda f, x: pair(entries(f), batch(f, x), f.hidden_size))
right("zero_state")(lambda f, x: tuple(0 * half for half in f(x)[1]))
for mistake, answer in (
    ("state-assumed-batch-first", lambda f, x: pair(len(x), entries(f), f.hidden_size)),
    ("initial-state-fixed-batch", lambda f, x: pair(entries(f), 3, f.hidden_size)),
    ("batch-size-from-wrong-axis", lambda f, x: pair(entries(f), len(x), f.hidden_size)),
    ("directions-left-out", lambda f, x: pair(f.num_layers, batch(f, x), f.hidden_size)),
    (None, lambda f, x: pair(f.num_layers * f.num_directions)),
    (None, lambda f, x: f(x)[1]),
    ("layers-left-out", lambda f, x: pair(2 if f.bidirectional else 1, batch(f, x), f.hidden_size)),
    (
        "directions-counted-twice",
        lambda f, x: pair(entries(f), batch(f, x), f.hidden_size * (1 + f.bidirectional)),
    ),
    ("state-not-a-pair", lambda f, x: torch.zeros(entries(f), batch(f, x), f.hidden_size)),
):
    wrong("zero_state", mistake)(answer)


@right("lstm_step")
def reads_the_top_of_h(lstm, x, state):
    _, (h, c) = lstm(x[None]) if state is None else lstm(x[None], state)
    return h[-1], (h, c)


def stepping(before=lambda x: x.unsqueeze(0), given=lambda state: state, after=lambda y: y[-1]):
    def answer(lstm, x, state):
        outputs, state = lstm(before(x), given(state))
        return after(outputs), state

    return answer


right("lstm_step")(stepping(before=lambda x: x.view(1, len(x), -1)))
for mistake, answer in (
    ("step-without-time-axis", stepping(before=lambda x: x)),
    ("lstm-batch-first-missing", stepping(before=lambda x: x.unsqueeze(1))),
    ("state-assumed-batch-first", stepping(given=lambda s: [v.transpose(0, 1) for v in s])),
    ("another-lstm-used", lambda f, x, s: stepping()(nn.LSTM(1, 2, num_layers=2), x, s)),
    ("state-not-carried", stepping(given=lambda s: None)),
    ("no-state-not-handled", stepping(given=lambda s: (s[0], s[1]))),
    ("wrong-gradient", stepping(given=lambda s: s and (s[0].detach(), s[1].detach()))),
    (None, stepping(after=lambda y: y[:, 0])),
    ("axis-of-size-one", stepping(after=lambda y: y)),
    ("axis-of-size-one", stepping(after=lambda y: y.squeeze())),
    ("old-state-returned", lambda f, x, s: (f(x[None], s)[0][0], s)),
    ("cell-state-dropped", lambda f, x, s: [part[0] for part in f(x[None], s)]),
    ("state-pair-flattened", lambda f, x, s: ((run := f(x[None], s))[0][0], *run[1])),
    ("bottom-layer-taken", lambda f, x, s: ((new := f(x[None], s)[1])[0][0], new)),
    ("every-layer-kept", lambda f, x, s: ((new := f(x[None], s)[1])[0], new)),
):
    wrong("lstm_step", mistake)(answer)


@right("hold_ended_rows")
def assigns_into_a_copy(old, new, real):
    state = new.clone()
    state[:, ~real] = old[:, ~real]
    return state


@wrong("hold_ended_rows", "changes-input")
def assigns_into_old(old, new, real):
    old[:, real] = new[:, real]
    return old


right("hold_ended_rows")(lambda old, new, real: old + (new - old) * real[:, None])
for mistake, answer in (
    ("state-assumed-batch-first", lambda a, b, m: b * m[:, None, None] + a * ~m[:, None, None]),
    ("mask-lines-up-with-features", lambda a, b, m: torch.where(m, b, a)),
    ("mask-inverted", lambda a, b, m: torch.where(m.unsqueeze(1), a, b)),
    ("ended-rows-zeroed", lambda a, b, m: b.masked_fill(~m[:, None], 0)),
    (None, lambda a, b, m: b if all(m) else a),
    (None, lambda a, b, m: b * m[:, None] + a * (1 - m[:, None])),
    ("tensor-used-as-number", lambda a, b, m: b if m else a),
    ("rnn-run-over-padding", lambda a, b, m: b if any(m) else a),
):
    wrong("hold_ended_rows", mistake)(answer)

wrong("bidirectional_summary", "padding-found-by-value")(
    lambda x, n: one_gather(x, (x.abs().sum(2) > 0).sum(1))
)

# Wrong only for long rows, many layers, a large cell state or a state of zeros.
for exercise, answer in (
    ("run_time_major", lambda f, x: f(x.transpose(0, 1)[:100])[0].transpose(0, 1)),
    ("top_layer_summary", lambda h, d: torch.cat(list(h[: 3 * d][-d:]), 1)),
    ("bidirectional_summary", lambda x, n: one_gather(x, n.clamp(max=100))),
    ("lstm_step", lambda f, x, s: stepping()(f, x, s and (s[0], s[1].clamp(-5, 5)))),
    ("hold_ended_rows", lambda a, b, m: torch.where(b * m[:, None] != 0, b, a)),
):
    wrong(exercise, None)(answer)
