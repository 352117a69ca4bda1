import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence as pack
from torch.nn.utils.rnn import pad_packed_sequence as unpack
from torch.nn.utils.rnn import pad_sequence

from tests.answers import right, wrong


def changed(base, **methods):
    return type(base.__name__, (base,), methods)


# frame_targets


def tensors(rows):
    return [torch.tensor(row) for row in rows]


@right("frame_targets")
def fill_a_buffer(rows, sos_id, eos_id, pad_id):
    out = torch.full((len(rows), max(map(len, rows)) + 2), pad_id)
    out[:, 0] = sos_id
    for b, row in enumerate(rows):
        out[b, 1 : len(row) + 1] = torch.tensor(row)
        out[b, len(row) + 1] = eos_id
    return out


@right("frame_targets")
def pad_then_place_eos(rows, sos, eos, pad):
    out = F.pad(F.pad(pad_sequence(tensors(rows), True, pad), (0, 1), value=pad), (1, 0), value=sos)
    return out.scatter(1, torch.tensor([[len(row) + 1] for row in rows]), eos)


@wrong("frame_targets", "changes-input")
def frames_the_callers_lists(rows, sos, eos, pad):
    for row in rows:
        row.insert(0, sos)
        row.append(eos)
    return pad_sequence(tensors(rows), True, pad)


@wrong("frame_targets", "eos-after-padding")
def columns_on_both_sides(rows, sos, eos, pad):
    out = pad_sequence(tensors(rows), True, pad)
    return F.pad(F.pad(out, (1, 0), value=sos), (0, 1), value=eos)


for mistake, answer in (
    ("stack-without-padding", lambda r, s, e, p: torch.tensor([[s, *x, e] for x in r])),
    ("pad-id-assumed-zero", lambda r, s, e, p: pad_sequence(tensors([s, *x, e] for x in r), True)),
    (None, lambda r, s, e, p: pad_sequence(tensors([s, *x] for x in r), True, p)),
    ("special-ids-fixed", lambda r, s, e, p: fill_a_buffer(r, 1, 2, p)),
    (
        "pad-shares-real-id",
        lambda r, s, e, p: pad_sequence(tensors([s, *x, e] for x in r), True, e),
    ),
    ("pad-output-time-major", lambda r, s, e, p: pad_sequence(tensors([s, *x, e] for x in r))),
    ("order-not-restored", lambda r, *ids: fill_a_buffer(sorted(r, key=lambda x: -len(x)), *ids)),
    ("float-token-ids", lambda r, *ids: fill_a_buffer(r, *ids) * torch.ones(1)),
):
    wrong("frame_targets", mistake)(answer)


# Encoder


def join(state):
    return state.unflatten(0, (-1, 2)).transpose(1, 2).flatten(2)


@right("Encoder")
class Encoder(nn.Module):
    def __init__(self, vocab, width, hidden, layers, pad_id):
        super().__init__()
        self.lstm = nn.LSTM(width, hidden // 2, layers, bidirectional=True)
        self.dropout = nn.Dropout(0.2)
        self.embedding = nn.Embedding(vocab, width, pad_id)

    def forward(self, source, lengths):
        vectors = self.dropout(self.embedding(source.T))
        out, state = self.lstm(pack(vectors, lengths.tolist(), enforce_sorted=False))
        out = unpack(out)[0].transpose(0, 1)
        return F.pad(out, (0, 0, 0, source.size(1) - out.size(1))), [join(s) for s in state]


def sorted_by_hand(self, source, lengths, restore_state=True):
    lengths, order = lengths.sort(descending=True)
    out, (h, c) = self.lstm(pack(self.embedding(source[order]), lengths, True))
    back = order.argsort()
    h, c = (h[:, back], c[:, back]) if restore_state else (h, c)
    return unpack(out, True, total_length=source.size(1))[0][back], (join(h), join(c))


def encoder_that(vectors=lambda x: x, finish=lambda out, h, c: (out, (join(h), join(c))), **given):
    def forward(self, source, lengths):
        options = {"batch_first": True, "enforce_sorted": False, **given}
        out, (h, c) = self.lstm(pack(vectors(self.embedding(source)), lengths, **options))
        return finish(unpack(out, True, total_length=source.size(1))[0], h, c)

    return changed(Encoder, forward=forward)


def with_layer(base, name, make):
    def init(self, *sizes):
        base.__init__(self, *sizes)
        setattr(self, name, make(*sizes))

    return changed(base, __init__=init)


def never_packs(self, source, lengths):
    out, (h, c) = self.lstm(self.embedding(source.T))
    return out.transpose(0, 1), (join(h), join(c))


def word_by_word(self, source, lengths):
    rows = [Encoder.forward(self, s[None], n[None]) for s, n in zip(source, lengths, strict=True)]
    states = zip(*(state for _, state in rows), strict=True)
    return torch.cat([out for out, _ in rows]), [torch.cat(part, 1) for part in states]


def unpacking(unpacked):
    def forward(self, source, lengths):
        out, (h, c) = self.lstm(pack(self.embedding(source), lengths, True, False))
        return unpacked(out, source.size(1)), (join(h), join(c))

    return changed(Encoder, forward=forward)


def counts_what_is_not_zero(self, source, lengths):
    return Encoder.forward(self, source, source.count_nonzero(1))


def viewed(out, h, c):
    return out, tuple(s.view(len(s) // 2, len(out), -1) for s in (h, c))


right("Encoder")(changed(Encoder, forward=sorted_by_hand))
for mistake, answer in (
    ("rnn-run-over-padding", changed(Encoder, forward=never_packs)),
    ("loops-over-batch", changed(Encoder, forward=word_by_word)),
    ("order-not-restored", changed(Encoder, forward=lambda *x: sorted_by_hand(*x, False))),
    ("total-length-missing", unpacking(lambda out, width: unpack(out, True)[0])),
    ("pad-output-time-major", unpacking(lambda out, width: unpack(out, total_length=width)[0])),
    ("packed-used-as-tensor", unpacking(lambda out, width: out)),
    ("packed-as-time-major", encoder_that(batch_first=False)),
    ("directions-paired-wrongly", encoder_that(finish=lambda out, h, c: (out, (h, c)))),
    ("pad-id-assumed-zero", changed(Encoder, forward=counts_what_is_not_zero)),
    ("unsorted-lengths", encoder_that(enforce_sorted=True)),
    ("wrong-gradient", encoder_that(vectors=torch.detach)),
    ("h-n-viewed-without-transpose", encoder_that(finish=viewed)),
    ("state-not-a-pair", encoder_that(finish=lambda out, h, c: (out, join(h), join(c)))),
    (None, with_layer(Encoder, "lstm", lambda *_: None)),
    ("padding-idx-not-set", with_layer(Encoder, "embedding", lambda v, e, *_: nn.Embedding(v, e))),
    (None, with_layer(Encoder, "lstm", lambda v, e, h, n, _: nn.LSTM(e, h, n))),
    (
        "hidden-size-not-halved",
        with_layer(Encoder, "lstm", lambda v, e, h, n, _: nn.LSTM(e, h, n, bidirectional=True)),
    ),
    (
        None,
        with_layer(Encoder, "lstm", lambda v, e, h, *_: nn.LSTM(e, h // 2, bidirectional=True)),
    ),
    (None, with_layer(Encoder, "bridge", lambda v, e, h, *_: nn.Linear(h, h))),
):
    wrong("Encoder", mistake)(answer)


# Decoder


@right("Decoder")
class Decoder(nn.Module):
    def __init__(self, vocab, width, hidden, layers, pad_id):
        super().__init__()
        self.output = nn.Linear(hidden, vocab)
        self.embedding = nn.Embedding(vocab, width, padding_idx=pad_id)
        self.lstm = nn.LSTM(width, hidden, layers, batch_first=True)

    def forward(self, tokens, state):
        out, state = self.lstm(self.embedding(tokens), state)
        return self.output(out), state


def a_step_at_a_time(self, tokens, state):
    columns = []
    for column in tokens.split(1, dim=1):
        logits, state = Decoder.forward(self, column, state)
        columns.append(logits)
    return torch.cat(columns, 1), state


def reshape_bug(self, tokens, state):
    logits, state = Decoder.forward(self, tokens, state)
    return logits.transpose(0, 1).flatten(0, 1).view(*tokens.shape, -1), state


def state_transposed(self, tokens, state):
    return Decoder.forward(self, tokens, tuple(s.permute(1, 0, 2).contiguous() for s in state))


def finishing(finish):
    def forward(self, tokens, state):
        logits, state = Decoder.forward(self, tokens, state)
        return finish(logits), state

    return decoder_that(forward)


def decoder_that(forward):
    return changed(Decoder, forward=forward)


right("Decoder")(decoder_that(a_step_at_a_time))
for mistake, answer in (
    ("view-instead-of-permute", decoder_that(reshape_bug)),
    ("state-assumed-batch-first", decoder_that(state_transposed)),
    ("old-state-returned", decoder_that(lambda self, x, s: (Decoder.forward(self, x, s)[0], s))),
    ("softmax-before-cross-entropy", finishing(lambda logits: F.softmax(logits, dim=-1))),
    ("last-step-only", finishing(lambda logits: logits[:, -1])),
    ("state-not-handed-over", decoder_that(lambda self, x, _: Decoder.forward(self, x, None))),
    ("state-not-a-pair", decoder_that(lambda *x: Decoder.forward(*x)[0])),
    (
        "wrong-gradient",
        decoder_that(lambda self, x, s: Decoder.forward(self, x, (s[0].detach(), s[1].detach()))),
    ),
    (None, with_layer(Decoder, "output", lambda *_: None)),
    (
        "padding-idx-not-set",
        with_layer(Decoder, "embedding", lambda v, e, *_: nn.Embedding(v, e, padding_idx=0)),
    ),
    ("lstm-batch-first-missing", with_layer(Decoder, "lstm", lambda v, *s: nn.LSTM(*s[:3]))),
    (
        None,
        with_layer(Decoder, "lstm", lambda v, e, h, *_: nn.LSTM(e, h, batch_first=True)),
    ),
    (
        "decoder-reads-both-ways",
        with_layer(Decoder, "lstm", lambda v, *s: nn.LSTM(*s[:3], bidirectional=True)),
    ),
):
    wrong("Decoder", mistake)(answer)


# Seq2Seq


@right("Seq2Seq")
class Seq2Seq(nn.Module):
    def __init__(self, encoder, decoder):
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def start(self, source, lengths):
        _, (h, c) = self.encoder(source, lengths)
        return h.contiguous(), c.contiguous()

    def forward(self, source, lengths, target_in):
        return self.decoder(target_in, self.encoder(source, lengths)[1])[0]

    def step(self, tokens, state):
        logits, state = self.decoder(tokens.view(-1, 1), state)
        return logits[:, -1], state


def forward_by_steps(self, source, lengths, target_in):
    state, columns = self.start(source, lengths), []
    for tokens in target_in.T:
        logits, state = self.step(tokens, state)
        columns.append(logits)
    return torch.stack(columns, 1)


def squeezes_everything(self, tokens, state):
    logits, state = self.decoder(tokens[:, None], state)
    return logits.squeeze(), state


def top_layer_only(self, source, lengths):
    _, (h, c) = self.encoder(source, lengths)
    return h[-1].unsqueeze(0), c[-1].unsqueeze(0)


def forward_from_start(self, source, lengths, target_in):
    return self.decoder(target_in, self.start(source, lengths))[0]


def detached_start(self, source, lengths):
    return [part.detach() for part in self.encoder(source, lengths)[1]]


right("Seq2Seq")(changed(Seq2Seq, forward=forward_by_steps))
for mistake, methods in (
    ("state-not-handed-over", {"forward": lambda self, s, n, t: self.decoder(t, None)[0]}),
    ("state-not-a-pair", {"start": lambda self, s, n: self.encoder(s, n)}),
    (None, {"step": lambda self, x, state: self.decoder(x, state)}),
    ("state-not-a-pair", {"step": lambda *x: Seq2Seq.step(*x)[0]}),
    ("state-reworked", {"start": top_layer_only, "forward": forward_from_start}),
    ("target-cut-again", {"forward": lambda self, s, n, t: Seq2Seq.forward(self, s, n, t[:, :-1])}),
    ("step-as-one-sequence", {"step": lambda self, x, state: self.decoder(x.unsqueeze(0), state)}),
    ("old-state-returned", {"step": lambda self, x, s: (Seq2Seq.step(self, x, s)[0], s)}),
    ("axis-of-size-one", {"step": squeezes_everything}),
    ("reaches-into-the-model", {"step": lambda self, x, state: self.decoder.embedding(x)}),
    ("cuts-gradient", {"start": detached_start}),
):
    wrong("Seq2Seq", mistake)(changed(Seq2Seq, **methods))


# teacher_forced_loss


def loss_from(score):
    return lambda model, s, n, t, pad: score(model(s, n, t[:, :-1]), t[:, 1:], pad)


def token_losses(x, y):
    return -x.log_softmax(2).gather(2, y[..., None])[..., 0]


@right("teacher_forced_loss")
def feeds_it_all_and_drops_the_last_logits(model, source, lengths, target, pad_id):
    logits = model(source, lengths, target)[:, :-1]
    return nn.CrossEntropyLoss(ignore_index=pad_id)(logits.flatten(0, 1), target[:, 1:].flatten())


@wrong("teacher_forced_loss", "targets-not-shifted")
def scores_what_it_feeds(model, source, lengths, target, pad_id):
    logits = model(source, lengths, target)
    return F.cross_entropy(logits.flatten(0, 1), target.flatten(), ignore_index=pad_id)


@wrong("teacher_forced_loss", "source-lengths-for-target")
def masks_by_the_lengths_at_hand(model, source, lengths, target, pad_id):
    losses = token_losses(model(source, lengths, target[:, :-1]), target[:, 1:])
    return losses[torch.arange(losses.shape[1])[None] < lengths[:, None]].mean()


def mean_of_rows(x, y, p):
    return ((token_losses(x, y) * (y != p)).sum(1) / (y != p).sum(1)).mean()


def classes_by_reshape(x, y, p):
    return F.cross_entropy(x.reshape(len(x), -1, y.size(1)), y, ignore_index=p)


@wrong("teacher_forced_loss", "one-side-not-cut")
def cuts_the_target_only(model, source, lengths, target, pad_id):
    logits = model(source, lengths, target)
    return F.cross_entropy(logits.flatten(0, 1), target[:, 1:].flatten(), ignore_index=pad_id)


right("teacher_forced_loss")(loss_from(lambda x, y, p: F.cross_entropy(x[y != p], y[y != p])))
right("teacher_forced_loss")(loss_from(lambda x, y, p: token_losses(x, y)[y != p].mean()))
for mistake, score in (
    ("padding-counted-in-loss", lambda x, y, p: F.cross_entropy(x.mT, y)),
    ("loss-divided-by-all-positions", lambda x, y, p: (token_losses(x, y) * (y != p)).mean()),
    ("pad-id-assumed-zero", lambda x, y, p: F.cross_entropy(x.mT, y, ignore_index=0)),
    ("eos-not-scored", lambda x, y, p: token_losses(x, y)[(y != p) & (y != p + 2)].mean()),
    ("mean-of-batch-means", mean_of_rows),
    ("view-instead-of-permute", classes_by_reshape),
    ("softmax-before-cross-entropy", lambda x, y, p: token_losses(x.softmax(-1), y)[y != p].mean()),
    ("class-dim-last", lambda x, y, p: nn.CrossEntropyLoss(ignore_index=p)(x, y)),
    ("view-not-contiguous", lambda x, y, p: F.cross_entropy(x.flatten(0, 1), y.view(-1))),
    ("cuts-gradient", lambda x, y, p: token_losses(x, y)[y != p].mean().detach()),
):
    wrong("teacher_forced_loss", mistake)(loss_from(score))


# freeze_finished

right("freeze_finished")(lambda x, d, eos, pad: (torch.where(d, pad, x), d.logical_or(x == eos)))
right("freeze_finished")(lambda x, d, eos, pad: [x * ~d + pad * d, d + x.eq(eos)])


@wrong("freeze_finished", "changes-input")
def writes_into_its_inputs(chosen, done, eos_id, pad_id):
    chosen[done] = pad_id
    done |= chosen == eos_id
    return chosen, done


for mistake, answer in (
    ("finished-rows-not-frozen", lambda x, d, eos, pad: (x, d | (x == eos))),
    ("done-does-not-last", lambda x, d, eos, pad: (t := x.masked_fill(d, pad), t == eos)),
    ("eos-overwritten", lambda x, d, eos, pad: (x.masked_fill(d := d | (x == eos), pad), d)),
    ("pad-id-assumed-zero", lambda x, d, eos, pad: (x * ~d, d | (x == eos))),
    ("stop-on-first-eos", lambda x, d, eos, pad: (x.masked_fill(d, pad), d | (eos in x))),
    ("mask-inverted", lambda x, d, eos, pad: (torch.where(d, x, pad), d | (x == eos))),
    ("special-ids-fixed", lambda x, d, eos, pad: (x.masked_fill(d, pad), d | (x == 2))),
    ("pad-shares-real-id", lambda x, d, eos, pad: (t := x.masked_fill(d, eos), t == eos)),
    ("results-swapped", lambda x, d, eos, pad: (d | (x == eos), x.masked_fill(d, pad))),
    ("tensor-used-as-number", lambda x, d, eos, pad: (x.masked_fill(d, pad), d or x == eos)),
):
    wrong("freeze_finished", mistake)(answer)


# greedy_decode


def all_steps(model, source, lengths, steps, sos, pick=lambda logits: logits.argmax(-1)):
    state, columns = model.start(source, lengths), [source.new_full((len(source),), sos)]
    for _ in range(steps):
        logits, state = model.step(columns[-1], state)
        columns.append(pick(logits))
    return torch.stack(columns[1:], 1)


def tidied(out, eos, pad):
    after = (out == eos).cumsum(1) - (out == eos).long() > 0
    return out.masked_fill(after, pad)[:, : (~after).sum(1).max()]


@right("greedy_decode")
def tidies_up_afterwards(model, source, lengths, steps, sos, eos, pad):
    return tidied(all_steps(model, source, lengths, steps, sos), eos, pad)


@right("greedy_decode")
def python_lists(model, source, lengths, steps, sos, eos, pad):
    model.eval()
    state, rows = model.start(source, lengths), [[] for _ in source]
    tokens = torch.tensor([sos] * len(source), device=next(model.parameters()).device)
    while any(eos not in row and len(row) < steps for row in rows):
        logits, state = model.step(tokens, state)
        tokens = logits.softmax(1).topk(1).indices[:, 0]
        for row, token in zip(rows, tokens.tolist(), strict=True):
            if eos not in row:
                row.append(token)
    return pad_sequence(tensors(rows), True, pad)


def into_a_buffer(stop, freeze=True, limit=True, trim=True):
    def decode(model, source, lengths, steps, sos, eos, pad):
        steps = steps if limit else 1000
        out = torch.full((len(source), steps), pad)
        state, tokens = model.start(source, lengths), torch.full_like(lengths, sos)
        running = torch.ones(len(source), dtype=torch.bool)
        for t in range(steps):
            logits, state = model.step(tokens, state)
            tokens = logits.max(1).indices
            out[:, t] = torch.where(running, tokens, pad) if freeze else tokens
            running &= tokens != eos
            if stop(running, tokens == eos):
                break
        return out[:, : t + 1] if trim else out

    return decode


def none_running(running, ends):
    return not running.any()


def picking(pick):
    return lambda m, s, n, steps, sos, eos, pad: tidied(
        all_steps(m, s, n, steps, sos, pick), eos, pad
    )


def row_by_row(model, source, lengths, steps, sos, eos, pad):
    pairs = zip(source.split(1), lengths.split(1), strict=True)
    rows = [python_lists(model, s, n, steps, sos, eos, pad)[0] for s, n in pairs]
    return pad_sequence(rows, True, pad)


def keeps_the_first_state(model, source, lengths, steps, sos, eos, pad):
    state, columns = model.start(source, lengths), [torch.full_like(lengths, sos)]
    for _ in range(steps):
        columns.append(model.step(columns[-1], state)[0].argmax(1))
    return tidied(torch.stack(columns[1:], 1), eos, pad)


def feeds_sos_every_time(model, source, lengths, steps, sos, eos, pad):
    state, first, columns = model.start(source, lengths), torch.full_like(lengths, sos), []
    for _ in range(steps):
        logits, state = model.step(first, state)
        columns.append(logits.argmax(1))
    return tidied(torch.stack(columns, 1), eos, pad)


def replacing(change):
    return lambda *given: change(python_lists(*given), *given[-3:])


right("greedy_decode")(into_a_buffer(none_running))
for mistake, answer in (
    ("stop-on-first-eos", into_a_buffer(lambda running, ends: ends.any())),
    ("finished-rows-not-frozen", into_a_buffer(none_running, freeze=False)),
    ("finished-rows-not-frozen", into_a_buffer(lambda running, ends: ends.all(), freeze=False)),
    ("finished-rows-not-frozen", into_a_buffer(lambda running, ends: ends.all())),
    ("state-not-carried", keeps_the_first_state),
    ("token-not-fed-back", feeds_sos_every_time),
    ("eos-overwritten", replacing(lambda out, sos, eos, pad: out.masked_fill(out == eos, pad))),
    ("sos-in-result", replacing(lambda out, sos, eos, pad: F.pad(out, (1, 0), value=sos))),
    ("pad-id-assumed-zero", lambda *given: python_lists(*given[:-1], 0)),
    ("pad-shares-real-id", lambda *given: python_lists(*given[:-1], given[-2])),
    ("special-ids-fixed", lambda *given: python_lists(*given[:-3], 1, 2, 0)),
    ("never-stops-early", into_a_buffer(none_running, trim=False)),
    ("step-limit-not-kept", into_a_buffer(none_running, limit=False)),
    ("tensor-used-as-number", into_a_buffer(lambda running, ends: ends)),
    (None, picking(lambda logits: logits.argmax(1, keepdim=True))),
    (None, picking(lambda logits: logits.argmax(0))),
    ("reaches-into-the-model", lambda model, source, lengths, *_: model.encoder(source, lengths)),
    ("axes-swapped", lambda *given: python_lists(*given).T),
    ("loops-over-batch", row_by_row),
    (None, picking(lambda logits: logits.softmax(1).multinomial(1)[:, 0])),
):
    wrong("greedy_decode", mistake)(answer)


@wrong("greedy_decode", "last-step-dropped")
def breaks_before_keeping(model, source, lengths, steps, sos, eos, pad):
    state, tokens = model.start(source, lengths), torch.full((len(source),), sos)
    done, columns = tokens != sos, []
    for _ in range(steps):
        logits, state = model.step(tokens, state)
        tokens = logits.argmax(1).masked_fill(done, pad)
        done = done | (tokens == eos)
        if done.all():
            break
        columns.append(tokens)
    return torch.stack(columns, 1)


@wrong("freeze_finished", "done-does-not-last")
def no_brackets(chosen, done, eos, pad):
    return chosen.masked_fill(done, pad), done | chosen == eos


@wrong("teacher_forced_loss", "total-divided-wrongly")
def counts_the_whole_target(model, source, lengths, target, pad):
    logits = model(source, lengths, target[:, :-1]).transpose(1, 2)
    total = F.cross_entropy(logits, target[:, 1:], ignore_index=pad, reduction="sum")
    return total / (target != pad).sum()


@wrong("Encoder", "hidden-size-not-halved")
class HalvedWithOneSlash(nn.Module):
    def __init__(self, vocab_size, embedding_size, hidden_size, num_layers, pad_id):
        super().__init__()
        self.lstm = nn.LSTM(embedding_size, hidden_size / 2, num_layers, bidirectional=True)


wrong("teacher_forced_loss", "log-after-softmax")(
    loss_from(lambda x, y, p: -x.softmax(2).gather(2, y[..., None])[..., 0][y != p].log().mean())
)
wrong("teacher_forced_loss", None)(
    loss_from(lambda x, y, p: token_losses(x, y)[y != p].sum() / (y != p).sum().clamp(min=3))
)
right("teacher_forced_loss")(
    loss_from(lambda x, y, p: (token_losses(x, y) * (y != p)).sum() / ((y != p).sum() + 1e-8))
)
wrong("frame_targets", None)(lambda rows, *ids: fill_a_buffer([row[:100] for row in rows], *ids))
wrong("greedy_decode", None)(
    lambda model, source, n, steps, *ids: python_lists(model, source, n, min(steps, 30), *ids)
)
for not_lengths in (
    lambda source: source,
    lambda source: torch.full((len(source),), source.size(1)),
):
    wrong("greedy_decode", None)(
        lambda model, source, n, *rest, f=not_lengths: python_lists(model, source, f(source), *rest)
    )
