import torch
import torch.nn.functional as F
from torch import nn

from tests.answers import right, wrong

INF = float("inf")


def real(x, n):
    return (torch.arange(x.shape[-1])[None] < n[:, None])[:, None]


def masked_softmax(x, n):
    return F.softmax(x.masked_fill(real(x, n) == 0, -1e10), dim=-1)


def renormalised(weights, epsilon=0.0):
    return weights / (weights.sum(-1, keepdim=True) + epsilon)


def additive(x, n):
    return x + torch.zeros_like(x).masked_fill(~real(x, n), -INF)


for answer in (
    masked_softmax,
    lambda x, n: torch.where(real(x, n), x, -1e4).softmax(-1),
    lambda x, n: renormalised(x.exp() * real(x, n)),
    lambda x, n: renormalised(x.softmax(-1) * real(x, n), 1e-13),
    lambda x, n: (x + real(x, n).float().log()).log_softmax(-1).exp(),
    lambda x, n: torch.stack([masked_softmax(q[:, None], n)[:, 0] for q in x.unbind(1)], 1),
):
    right("attention_weights")(answer)


@wrong("attention_weights", "attention-ignores-padding")
def masked_fill_discarded(scores, lengths):
    scores.masked_fill(~real(scores, lengths), -INF)
    return scores.softmax(-1)


for mistake, answer in (
    ("scores-masked-to-zero", lambda x, n: (x * real(x, n)).softmax(-1)),
    ("scores-masked-to-zero", lambda x, n: x.masked_fill(~real(x, n), 1e-9).softmax(-1)),
    ("masked-after-softmax", lambda x, n: x.softmax(-1).masked_fill(~real(x, n), 0)),
    ("mask-inverted", lambda x, n: x.masked_fill(real(x, n), -1e10).softmax(-1)),
    ("softmax-wrong-axis", lambda x, n: F.softmax(x.masked_fill(~real(x, n), -INF))),
    ("mask-lacks-query-axis", lambda x, n: x.masked_fill(~real(x, n)[:, 0], -INF).softmax(-1)),
    ("queries-masked", lambda x, n: x.masked_fill(~real(x, n)[:, 0, :, None], -INF).softmax(-1)),
    ("length-mask-off-by-one", lambda x, n: masked_softmax(x, n + 1)),
    ("width-ignored", lambda x, n: x.masked_fill(~real(x[..., : n.max()], n), -INF).softmax(-1)),
    ("float-zero-one-mask", lambda x, n: (x + real(x, n).float()).softmax(-1)),
    ("infinity-times-zero", lambda x, n: (x - INF * ~real(x, n)).softmax(-1)),
    ("padding-filled-with-infinity", lambda x, n: x.masked_fill(~real(x, n), INF).softmax(-1)),
    ("changes-input", lambda x, n: x.masked_fill_(~real(x, n), -INF).softmax(-1)),
    ("cuts-gradient", lambda x, n: masked_softmax(x.detach(), n)),
    (None, lambda x, n: masked_softmax(x / 2, n)),
):
    wrong("attention_weights", mistake)(answer)

for answer in (
    lambda x, n: masked_softmax(x, n) * real(x, n),
    lambda x, n: masked_softmax(x, n.clamp(min=1)) * (n > 0)[:, None, None],
    lambda x, n: renormalised(x.exp() * real(x, n), 1e-12),
    # masked_fill stops the NaN gradient, where adding minus infinity does not.
    lambda x, n: x.masked_fill(~real(x, n), -INF).softmax(-1).nan_to_num(),
):
    right("weights_or_zeros")(answer)
for mistake, answer in (
    ("all-masked-row-nan", lambda x, n: additive(x, n).softmax(-1)),
    ("all-masked-row-nan", lambda x, n: additive(x, n).softmax(-1) * real(x, n)),
    ("all-masked-row-nan", lambda x, n: additive(x, n).softmax(-1).nan_to_num()),
    ("all-masked-row-nan", lambda x, n: renormalised(x.exp() * real(x, n)).nan_to_num()),
    ("empty-row-attends-to-padding", masked_softmax),
    ("empty-row-attends-to-padding", lambda x, n: masked_softmax(x, n.clamp(min=1))),
    ("masked-after-softmax", lambda x, n: x.softmax(-1) * real(x, n)),
    ("whole-batch-zeroed", lambda x, n: x * 0 if 0 in n else masked_softmax(x, n)),
    ("attention-ignores-padding", lambda x, n: x.softmax(-1) * (n > 0)[:, None, None]),
    ("scores-masked-to-zero", lambda x, n: (x * real(x, n)).softmax(-1)),
    ("length-mask-off-by-one", lambda x, n: masked_softmax(x, n + 1) * real(x, n + 1)),
):
    wrong("weights_or_zeros", mistake)(answer)


def decoder_with(run):
    class Decoder(nn.Module):
        def __init__(self, vocab, emb, hid, layers, pad):
            super().__init__()
            self.output = nn.Linear(hid, vocab)
            self.combine = nn.Linear(hid * 2, hid)
            self.embedding = nn.Embedding(vocab, emb, padding_idx=pad)
            self.lstm = nn.LSTM(emb, hid, layers, batch_first=True)

        forward = run

    return Decoder


def usual_decoder(
    weigh=masked_softmax,
    score=lambda q, m: torch.bmm(q, m.permute(0, 2, 1)),
    read=lambda lstm, x, state: lstm(x, state),
    join=lambda q, context: torch.cat((q, context), -1),
    finish=lambda logits: logits,
):
    def forward(self, tokens, state, memory, lengths):
        q, state = read(self.lstm, self.embedding(tokens), state)
        weights = weigh(score(q, memory), lengths)
        logits = self.output(self.combine(join(q, weights.bmm(memory))).tanh())
        return finish(logits), state, weights

    return decoder_with(forward)


@right("AttentionDecoder")
@decoder_with
def step_by_step(self, tokens, state, memory, lengths):
    logits, weights = [], []
    for column in tokens.split(1, dim=1):
        q, state = self.lstm(self.embedding(column), state)
        weights.append(masked_softmax((q * memory).sum(-1)[:, None], lengths))
        context = (weights[-1].mT * memory).sum(1, keepdim=True)
        logits.append(self.output(self.combine(torch.cat([q, context], -1)).tanh()))
    return torch.cat(logits, 1), list(state), torch.cat(weights, 1)


right("AttentionDecoder")(usual_decoder())
right("AttentionDecoder")(usual_decoder(score=lambda q, m: torch.einsum("bqh,bkh->bqk", q, m)))
for mistake, change in (
    ("attention-ignores-padding", {"weigh": lambda x, n: F.softmax(x, -1)}),
    ("scores-masked-to-zero", {"weigh": lambda x, n: F.softmax(x * real(x, n), -1)}),
    ("state-not-carried", {"read": lambda lstm, x, state: lstm(x)}),
    ("masked-after-softmax", {"weigh": lambda x, n: F.softmax(x, -1) * real(x, n)}),
    ("mask-inverted", {"weigh": lambda x, n: x.masked_fill(real(x, n), -INF).softmax(-1)}),
    ("length-mask-off-by-one", {"weigh": lambda x, n: masked_softmax(x, n + 1)}),
    ("softmax-wrong-axis", {"weigh": lambda x, n: x.where(real(x, n), -INF).softmax(1)}),
    (
        "mask-lacks-query-axis",
        {"weigh": lambda x, n: x.masked_fill(~real(x, n)[:, 0], -INF).softmax(-1)},
    ),
    ("scores-scaled", {"score": lambda q, m: q @ m.mT / q.size(-1) ** 0.5}),
    ("old-state-returned", {"read": lambda lstm, x, state: (lstm(x, state)[0], state)}),
    ("joined-in-wrong-order", {"join": lambda q, context: torch.cat([context, q], -1)}),
    ("softmax-before-cross-entropy", {"finish": lambda logits: F.log_softmax(logits, -1)}),
    ("state-does-not-fit", {"read": lambda lstm, x, state: lstm(x.transpose(0, 1), state)}),
    (None, {"score": lambda q, m: q @ m}),
    ("view-instead-of-permute", {"score": lambda q, m: q @ m.view(len(m), m.size(2), -1)}),
    (None, {"join": lambda q, context: q + context}),
    (None, {"join": lambda q, context: torch.cat([q, context], 1)}),
    ("wrong-gradient", {"score": lambda q, m: q @ m.detach().mT}),
):
    wrong("AttentionDecoder", mistake)(usual_decoder(**change))


def by_assignment(scores, logits, done, pad_id, never=-INF, costs=lambda x: F.log_softmax(x, -1)):
    log_probs = costs(logits)
    log_probs[done] = never
    log_probs[..., pad_id][done] = 0
    return log_probs + scores[..., None]


@right("score_candidates")
def overwrite_the_totals(scores, logits, done, pad_id):
    totals = (logits.softmax(-1).log() + scores[:, :, None]).masked_fill(done[:, :, None], -INF)
    totals[:, :, pad_id] = torch.where(done, scores, totals[:, :, pad_id])
    return totals


@wrong("score_candidates", "pad-free-for-all")
def frees_the_whole_column(scores, logits, done, pad_id):
    log_probs = logits.log_softmax(-1).masked_fill(done[..., None], -INF)
    log_probs[:, :, pad_id] = 0
    return scores[..., None] + log_probs


@wrong("score_candidates", "finished-beam-dropped")
def writes_to_a_copy(scores, logits, done, pad_id):
    log_probs = logits.log_softmax(-1).masked_fill(done[..., None], -1e9)
    log_probs[done][:, pad_id] = 0
    return scores[..., None] + log_probs


@wrong("score_candidates", "finished-score-changes")
def zeroes_the_total(scores, logits, done, pad_id):
    totals = (scores[..., None] + logits.log_softmax(-1)).masked_fill(done[..., None], -INF)
    totals[..., pad_id][done] = 0
    return totals


right("score_candidates")(by_assignment)
right("score_candidates")(lambda *inputs: by_assignment(*inputs, never=-1e9))
for mistake, answer in (
    ("beam-extends-finished", lambda s, x, done, pad: s[..., None] + x.log_softmax(-1)),
    ("finished-beam-copied", lambda s, x, d, pad: s[..., None] + x.log_softmax(2) * ~d[..., None]),
    ("pad-id-assumed-zero", lambda s, x, done, pad: by_assignment(s, x, done, 0)),
    ("logits-added-to-scores", lambda *given: by_assignment(*given, costs=torch.clone)),
    ("probabilities-added", lambda *given: by_assignment(*given, costs=nn.Softmax(-1))),
    ("softmax-wrong-axis", lambda *given: by_assignment(*given, costs=nn.LogSoftmax(1))),
    ("axes-not-lined-up", lambda s, x, done, pad: s + x.log_softmax(-1)),
):
    wrong("score_candidates", mistake)(answer)


@right("best_candidates")
def sort_and_unravel(candidates):
    scores, order = candidates.reshape(len(candidates), -1).sort(descending=True)
    width = candidates.size(1)
    return scores[:, :width], *torch.unravel_index(order[:, :width], candidates.shape[1:])


def top_then(split):
    def answer(candidates):
        B, W, V = candidates.shape
        scores, index = torch.topk(candidates.view(B, W * V), k=W)
        return scores, *split(index, W, V)

    return answer


@wrong("best_candidates", "best-of-each-hypothesis")
def each_keeps_its_best_token(candidates):
    scores, tokens = candidates.max(dim=-1)
    return scores, torch.arange(scores.size(1)).repeat(len(scores), 1), tokens


@wrong("best_candidates", "words-compete")
def flattens_the_batch_too(candidates):
    _, W, V = candidates.shape
    scores, index = candidates.view(-1).topk(W)
    return scores, index // V, index % V


right("best_candidates")(top_then(lambda i, W, V: ((i / V).long(), i.fmod(V))))
for mistake, answer in (
    ("split-by-width", top_then(lambda i, W, V: (i // W, i % W))),
    ("parents-are-fractions", top_then(lambda i, W, V: (torch.div(i, V), i % V))),
    (None, top_then(lambda i, W, V: (i % V, i // V))),
):
    wrong("best_candidates", mistake)(answer)


@right("follow_parents")
def index_word_and_slot(state, parents):
    B, W = parents.shape
    words = torch.arange(B)[:, None]
    return [part.view(B, W, *part.shape[1:])[words, parents].flatten(0, 1) for part in state]


@right("follow_parents")
def select_rows(state, parents):
    rows = parents.view(-1) + torch.arange(parents.numel()) // parents.size(1) * parents.size(1)
    return tuple(part.index_select(0, rows) for part in state)


@wrong("follow_parents", "beam-state-not-reordered")
def rebinds_the_loop_variable(state, parents):
    for part in state:
        (part,) = select_rows((part,), parents)
    return state


@wrong("follow_parents", "offset-along-slots")
def offsets_in_a_row(state, parents):
    rows = parents + torch.arange(len(parents)) * parents.size(1)
    return tuple(part[rows.view(-1)] for part in state)


@wrong("follow_parents", "two-parts-assumed")
def h_and_c(state, parents):
    h, c = state
    return select_rows((h, c), parents)


@wrong("follow_parents", "changes-input")
def offsets_in_place(state, parents):
    parents += torch.arange(len(parents))[:, None] * parents.size(1)
    return tuple(part[parents.flatten()] for part in state)


for mistake, answer in (
    ("parents-without-offset", lambda state, p: tuple(part[p.view(-1)] for part in state)),
    ("state-is-a-tuple", lambda state, p: state[p.flatten()]),
):
    wrong("follow_parents", mistake)(answer)


def search_with(
    score=by_assignment,
    move_state=select_rows,
    move_history=select_rows,
    ended=lambda history, eos: (history == eos).any(1),
    stop=lambda done: done.all(),
    feed=torch.flatten,
    spread=lambda x, W: x.repeat_interleave(W, 0),
    spare=-1e9,
):
    def search(model, source, lengths, W, max_steps, sos, eos, pad):
        B = len(source)
        state = model.eval().start(spread(source, W), spread(lengths, W))
        scores = torch.tensor([0.0] + [spare] * (W - 1)).repeat(B, 1)
        tokens, done = torch.full((B, W), sos), torch.zeros(B, W, dtype=torch.bool)
        history = torch.empty(B * W, 0, dtype=torch.long)
        for _ in range(max_steps):
            logits, state = model.step(feed(tokens), state)
            totals = score(scores, logits.view(B, W, -1), done, pad)
            scores, parents, tokens = sort_and_unravel(totals)
            state = move_state(state, parents)
            history = torch.cat([*move_history((history,), parents), tokens.reshape(-1, 1)], 1)
            done = ended(history, eos).view(B, W)
            if stop(done):
                break
        return history.view(B, W, -1), scores

    return search


def never_pad(scores, logits, done, pad_id):
    banned = logits.index_fill(2, torch.tensor(pad_id), -INF)
    return by_assignment(scores, banned, done, pad_id)


right("beam_search")(search_with())
right("beam_search")(search_with(stop=lambda done: False, move_state=index_word_and_slot))
right("beam_search")(search_with(score=never_pad))
for mistake, change in (
    ("beam-state-not-reordered", {"move_state": lambda state, parents: state}),
    ("beam-history-not-reordered", {"move_history": lambda state, parents: state}),
    ("beam-extends-finished", {"score": lambda s, x, done, pad: s[..., None] + x.log_softmax(-1)}),
    ("finished-rows-not-frozen", {"ended": lambda history, eos: history[:, -1] == eos}),
    ("stop-on-first-eos", {"stop": lambda done: done.any()}),
    ("stops-with-beams-unfinished", {"stop": lambda done: done[:, 0].all()}),
    ("parents-without-offset", {"move_state": lambda state, p: [x[p.view(-1)] for x in state]}),
    ("beams-start-equal", {"spare": 0.0}),
    ("repeat-not-interleaved", {"spread": lambda x, W: x.repeat(W, *[1] * (x.dim() - 1))}),
    ("logits-added-to-scores", {"score": lambda *given: by_assignment(*given, costs=torch.clone)}),
    ("pad-id-assumed-zero", {"score": lambda s, x, done, pad: by_assignment(s, x, done, 0)}),
    ("rows-do-not-fit-model", {"feed": lambda tokens: tokens}),
):
    wrong("beam_search", mistake)(search_with(**change))
wrong("beam_search", "history-is-a-tuple")(
    search_with(move_history=lambda state, parents: [select_rows(state, parents)])
)


def search_with_topk(new_state=True, new_tokens=True, move_done=True, first_column=1):
    def search(model, source, lengths, W, max_steps, sos, eos, pad):
        B = len(source)
        state = [part.repeat_interleave(W, 0) for part in model.start(source, lengths)]
        scores = torch.tensor([0.0] + [-INF] * (W - 1)).repeat(B, 1)
        fed, done = torch.full((B * W,), sos), torch.zeros(B, W, dtype=torch.bool)
        history = fed[:, None]
        for _ in range(max_steps):
            logits, after = model.step(fed, state)
            totals = by_assignment(scores, logits.view(B, W, -1), done, pad)
            scores, parents, tokens = top_then(lambda i, W, V: (i // V, i % V))(totals)
            state = select_rows(after if new_state else state, parents)
            history = torch.cat([*select_rows([history], parents), tokens.view(-1, 1)], 1)
            done = (done.gather(1, parents) if move_done else done) | (tokens == eos)
            fed = tokens.flatten() if new_tokens else fed
            if done.all():
                break
        return history[:, first_column:].view(B, W, -1), scores

    return search


right("beam_search")(search_with_topk())
wrong("beam_search", "state-not-carried")(search_with_topk(new_state=False))
wrong("beam_search", "token-not-fed-back")(search_with_topk(new_tokens=False))
wrong("beam_search", "beam-done-not-reordered")(search_with_topk(move_done=False))
wrong("beam_search", "sos-in-result")(search_with_topk(first_column=0))


@wrong("beam_search", "loops-over-batch")
def one_word_at_a_time(model, source, lengths, *options):
    search = search_with(stop=lambda done: False)
    words = zip(source.split(1), lengths.split(1), strict=True)
    found = [search(model, word, length, *options) for word, length in words]
    return tuple(map(torch.cat, zip(*found, strict=True)))


for mistake, answer in (
    ("masked-after-softmax", lambda x, n: x.softmax(-1).masked_fill(~real(x, n), -INF)),
    ("padding-found-by-value", lambda x, n: x.masked_fill(x == 0, -INF).softmax(-1)),
    ("scores-scaled", lambda x, n: masked_softmax(x / x.size(-1) ** 0.5, n)),
):
    wrong("attention_weights", mistake)(answer)

wrong("beam_search", "special-ids-fixed")(
    search_with(ended=lambda history, eos: (history == 2).any(1))
)
wrong("beam_search", None)(search_with(ended=lambda history, eos: (history == eos).any(2)))


def filled(filler):
    return lambda x, n: x.masked_fill(~real(x, n), filler).softmax(-1)


def lowered(filler):
    return lambda x, n: (x + filler * ~real(x, n)).softmax(-1)


def cleared(weigh):
    return lambda x, n: weigh(x, n) * real(x, n)


def zero_means_padding(x, n):
    return x.masked_fill(x * real(x, n) == 0, -1e9).softmax(-1)


for weigh in (filled(-20), filled(-100), lowered(-100)):
    wrong("attention_weights", "filler-too-high")(weigh)
    wrong("AttentionDecoder", "filler-too-high")(usual_decoder(weigh))
for weigh in (filled(-20), filled(-100)):
    wrong("weights_or_zeros", "filler-too-high")(cleared(weigh))
wrong("attention_weights", None)(zero_means_padding)
wrong("weights_or_zeros", None)(cleared(zero_means_padding))
wrong("AttentionDecoder", None)(usual_decoder(zero_means_padding))
for weigh in (filled(-1e4), lowered(-1e4), lambda x, n: renormalised(x.exp() * real(x, n), 1e-8)):
    right("attention_weights")(weigh)
    right("weights_or_zeros")(cleared(weigh))
    right("AttentionDecoder")(usual_decoder(weigh))


@wrong("score_candidates", "loops-over-batch")
def scores_in_lists(scores, logits, done, pad_id):
    totals = (scores[..., None] + logits.log_softmax(-1)).tolist()
    for word, (kept, flags) in enumerate(zip(scores.tolist(), done.tolist(), strict=True)):
        for slot, has_ended in enumerate(flags):
            if has_ended:
                totals[word][slot] = [-INF] * logits.size(2)
                totals[word][slot][pad_id] = kept[slot]
    return torch.tensor(totals)


@wrong("best_candidates", "loops-over-batch")
def ranks_in_lists(candidates):
    _, W, V = candidates.shape
    scores, places = [], []
    for row in candidates.flatten(1).tolist():
        places.append(sorted(range(W * V), key=row.__getitem__, reverse=True)[:W])
        scores.append([row[place] for place in places[-1]])
    return torch.tensor(scores), torch.tensor(places) // V, torch.tensor(places) % V


@wrong("follow_parents", "loops-over-batch")
def rows_in_a_list(state, parents):
    rows = [b * len(slots) + slot for b, slots in enumerate(parents.tolist()) for slot in slots]
    return tuple(part[rows] for part in state)


@wrong("follow_parents", "tensor-used-as-number")
def slices_at_the_rows(state, parents):
    rows = parents.flatten()
    return tuple(part[:rows] for part in state)


wrong("score_candidates", None)(lambda s, *rest: by_assignment(s.clamp(min=-100), *rest))
