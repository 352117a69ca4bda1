# %% title [markdown]
# # 10 · Attention and beam search
#
# After this lesson you can:
#
# - let a decoder look back at the source's letters, and never at its padding;
# - read an alignment plot, to see where your model looks;
# - follow several answers for every word of a batch at once, and get what each word gets alone.
#
# Two parts, of about 45 minutes each. There is a place to stop between them.
# Before: [09 · Seq2seq](../09_seq2seq/09_seq2seq.ipynb).
# Next: [11 · Transformer](../11_transformer/11_transformer.ipynb).

# %% setup
import time

import torch
import torch.nn.functional as F
from torch import nn

import grader
from grader import pictures
from grader.data.pronunciations import LETTERS, PHONEMES, WordError, clean_word, load_pronunciations
from grader.data.vocabulary import EOS, PAD, SOS
from grader.exercises.lesson_10_attention.scripted import TOY_OTHERWISE, TOY_SCRIPTS, ToyModel
from grader.training import encode_words, evaluate, train, transcribe, word_batches

# %% looking-back [markdown]
# ## Part 1: looking back at the word
#
# Lesson 09's decoder sees a word once, squeezed into one state. Yet the encoder also made a vector
# for every letter, and we threw those away. This time we keep them, and call them the **memory**.
#
# Here is a made-up memory for the three words, with H = 2. Like the real one, it holds zeros in
# the padding.

# %% three-words
words = ["dog", "ox", "lynx"]
source = torch.tensor([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])  # (B, S)
lengths = torch.tensor([3, 2, 4])  # (B,)

memory = torch.tensor(
    [
        [[2.0, 1], [1, 0], [0, 2], [0, 0]],
        [[1.0, 0], [1, 2], [0, 0], [0, 0]],
        [[1.0, 1], [2, 0], [0, 2], [1, 2]],
    ]
)  # (B, S, H)


# %% three-words-picture tags=["drawing"]
# Draws the memory, with each vector's letter.
letters = ["dog_", "ox__", "lynx"]
pictures.grid(
    memory, axes=("B", "S", "H"), lengths=lengths, rows=words, tags=letters, title="memory"
)

# %% one-query [markdown]
# To finish saying *ox*, the decoder needs the *x*. It asks with a vector of its own, the **query**,
# and gets an answer in three steps:
#
# 1. Each letter gets a **score**: its vector and the query, multiplied entry by entry and added up.
#    That is their dot product, which `@` computes.
# 2. Softmax turns the scores into **weights**. It takes `exp` of each, and divides by their total.
#    These are worked out afresh for every query, unlike the weights that a layer learns.
# 3. The letters' vectors are mixed in those proportions. The mix is the **context**.

# %% one-query-steps
ox = memory[1, :2]  # (2 letters, H)
query = torch.tensor([-1.0, 1.0])  # (H,)

ox_scores = ox @ query  # (2,)
ox_weights = ox_scores.softmax(dim=0)  # (2,)
ox_context = ox_weights @ ox  # (H,)


# %% one-query-picture tags=["drawing"]
# Draws the three steps.
def draw_step(step, **options):
    return pictures.follow(lambda batch: step(batch[1, :2]), memory, lengths=lengths, **options)


by_letter = {"axes": ("S",), "columns": "ox"}
pictures.side_by_side(
    draw_step(lambda ox: ox @ query, title="1. scores", **by_letter),
    draw_step(lambda ox: (ox @ query).softmax(dim=0), title="2. weights", **by_letter),
    draw_step(lambda ox: (ox @ query).softmax(dim=0) @ ox, title="3. context", axes=("H",)),
)

# %% attention-defined [markdown]
# The context is close to `[1, 2]`, the vector of *x*. This soft look-up is **attention**. The vectors
# that get scored are called **keys**, and those that get mixed are **values**. Here the memory is both.
#
# In a batch, each word has **Q** queries, one for each decoder step, and **K** keys, one for each slot
# of the source. They are lesson 09's T and S. `@` multiplies the last two axes, separately for each row of the batch.
#
# **Predict, then run.** The padded keys are all zeros. Does *ox* still get the weights 0.12 and 0.88?

# %% batched-scores
queries = query.expand(3, 1, 2)  # (B, Q, H): the same query for each word, and Q = 1
scores = queries @ memory.transpose(1, 2)  # (B, Q, H) @ (B, H, K) -> (B, Q, K)
plain_weights = scores.softmax(dim=2)  # (B, Q, K)

# %% batched-scores-picture tags=["drawing"]
# Draws the scores and the weights of each word's one query.
by_key = {"axes": ("B", "K"), "lengths": lengths, "rows": words, "tags": letters}
pictures.side_by_side(
    pictures.grid(scores[:, 0], title="scores", **by_key),
    pictures.grid(plain_weights[:, 0], title="plain_weights", **by_key),
)

# %% zero-is-a-score [markdown]
# No. A zero key scores 0, and 0 is a respectable score: it beats the −1 of *o*. The padding takes about 0.4
# of the weight, and a wider batch would take more. Packing kept the padding out of the encoder, and
# attention has let it back in.
#
# **Find the bug.** Here are three attempts at a repair. Each runs and has the right shape, and each has
# a different fault. Find all three before you run the cell.

# %% three-attempts
is_padding = (source == PAD).unsqueeze(1)  # (B, 1, K)

first = scores.masked_fill(is_padding, 0.0).softmax(dim=2)

second = scores.softmax(dim=2).masked_fill(is_padding, 0.0)

scores.masked_fill(is_padding, -100.0)
third = scores.softmax(dim=2)

# %% three-attempts-picture tags=["drawing"]
# Draws the weights of ox: alone, and from each attempt.
pictures.side_by_side(
    draw_step(lambda ox: (ox @ query).softmax(dim=0), title="ox alone", axes=("K",), columns="ox"),
    pictures.follow(
        lambda attempts: attempts[1].T,
        torch.cat([first, second, third], dim=1).transpose(1, 2),
        lengths=lengths,
        axes=("attempts", "K"),
        rows=["first", "second", "third"],
        columns="ox__",
        title="ox in the batch",
    ),
)

# %% attempts-explained [markdown]
# The first sets the scores to 0, which they were already. The second is too late: the padding has taken
# its share, so the weights add up to only 0.6. The third has the right idea, but `masked_fill` returns
# a new tensor, and nobody kept it. Even kept, −100 would do only while the real scores are far above it.
#
# A key gets no weight when the `exp` of its score is 0.

# %% exp-of-scores tags=["drawing"]
# Draws five scores, and the `exp` of each.
trial = torch.tensor([1.0, 0.0, -1.0, -5.0, -torch.inf])

pictures.grid(
    [trial, trial.exp()],
    axes=("rows", "trials"),
    rows=["score", "exp(score)"],
    sequence_axis=None,
    digits=3,
)

# %% attention_weights-statement [markdown]
# Turn scores into weights, with **no loop over the batch**. For one row, the specification is
# `row[:, :length].softmax(dim=1)`, followed by zeros.
#
# | | | |
# |---|---|---|
# | in | `scores` | floats `(B, Q, K)`; the keys are padded on the right, where the scores are junk of ordinary size |
# | in | `lengths` | an integer tensor `(B,)`, in any order: each row's real keys, from 1 to K |
# | out | | floats `(B, Q, K)`: for each query, a softmax over the real keys, and 0 at the others |
#
# K may be more than the longest length. Leave the inputs unchanged, and let gradients through. Make new
# tensors on `scores.device`, here and in the later exercises, so that your code runs on a GPU too.


# %% attention_weights-answer
def attention_weights(scores, lengths):
    """(B, Q, K) -> (B, Q, K): softmax over each row's real keys."""
    ### BEGIN SOLUTION
    positions = torch.arange(scores.size(2), device=scores.device)  # (K,)
    padding = positions >= lengths.to(scores.device).view(-1, 1, 1)  # (B, 1, K)
    return scores.masked_fill(padding, -torch.inf).softmax(dim=2)  # (B, Q, K)
    ### END SOLUTION


# %% attention_weights-example
print(attention_weights(scores, lengths).round(decimals=2))

# %% attention_weights-check
grader.check("attention_weights", attention_weights)

# %% play [markdown]
# **Move the sliders.** They change only the padding: how many keys there are, and what the padded ones
# score. A plain softmax moves with both, and is hatched wherever the padding reaches it. Your weights
# should stay equal to each word's alone.


# %% play-padded-keys tags=["drawing"]
# Draws three sets of weights for the same words, under padding that you choose.
def three_weightings(keys, padding_scores):
    real_scores = [row[0, :length] for row, length in zip(scores, lengths, strict=True)]
    batch = torch.full((3, keys), float(padding_scores))
    for row, real in enumerate(real_scores):
        batch[row, : len(real)] = real

    def yours(batch):
        return attention_weights(batch.unsqueeze(1), lengths.clone())[:, 0]

    labels = {"axes": ("B", "K"), "rows": words, "lengths": lengths}
    return pictures.side_by_side(
        pictures.grid([row.softmax(0) for row in real_scores], title="Each word alone", **labels),
        pictures.follow(lambda batch: batch.softmax(1), batch, title="A plain softmax", **labels),
        pictures.follow(yours, batch, title="Yours", **labels),
    )


pictures.play(three_weightings, keys=range(4, 7), padding_scores=(0, 3, -3))

# %% pad_key_weight-quiz

# %% empty-rows [markdown]
# ## A row with no keys
#
# A word always has a letter. But attention is also used on things that can be empty, such as a
# customer's earlier orders. A row of length 0 has every key hidden.
#
# **Predict, then run.** What is the softmax of four minus infinities? Some people use −1e9, minus a
# billion, in their place. What does that give?

# %% empty-row-softmax
print("-inf:", torch.full((4,), -torch.inf).softmax(dim=0))
print("-1e9:", torch.full((4,), -1e9).softmax(dim=0))

# %% nan-explained [markdown]
# The first is 0 / 0, which is NaN, as in lesson 06. Any arithmetic with a NaN gives NaN, so one empty
# row spoils the whole batch's loss. The second looks healthy, and has put all its weight on padding.
#
# It is tempting to wipe the NaN away afterwards, with `nan_to_num`. Here the keys are hidden by adding
# minus infinity, as many libraries do it. Look at the gradient.

# %% nan-gradient
empty_row = torch.zeros(4, requires_grad=True)

wiped = (empty_row - torch.inf).softmax(dim=0).nan_to_num(0.0)
wiped.sum().backward()

print("weights: ", wiped.detach())
print("gradient:", empty_row.grad)

# %% weights_or_zeros-statement [markdown]
# One training step would carry that NaN into the model. So either make sure that every row has a key, or
# decide what an empty row gives. Zeros are a good choice: they make its context zero.
#
# Write `attention_weights` again, for lengths that may be 0, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `scores` | floats `(B, Q, K)`, as before |
# | in | `lengths` | an integer tensor `(B,)`, in any order, each from **0** to K |
# | out | | floats `(B, Q, K)`: as before, and all zeros for a row of length 0 |
#
# Leave the inputs unchanged, and let gradients through. They must hold no NaN either.


# %% weights_or_zeros-answer
def weights_or_zeros(scores, lengths):
    """(B, Q, K) -> (B, Q, K): softmax over each row's real keys, or zeros if it has none."""
    ### BEGIN SOLUTION
    positions = torch.arange(scores.size(2), device=scores.device)  # (K,)
    padding = positions >= lengths.to(scores.device).view(-1, 1, 1)  # (B, 1, K)
    lowest = torch.finfo(scores.dtype).min  # finite in any dtype, which -1e9 is not in float16
    return scores.masked_fill(padding, lowest).softmax(dim=2).masked_fill(padding, 0.0)
    ### END SOLUTION


# %% weights_or_zeros-example
print(weights_or_zeros(scores, torch.tensor([3, 0, 4])).round(decimals=2))

# %% weights_or_zeros-check
grader.check("weights_or_zeros", weights_or_zeros)

# %% decoder [markdown]
# ## A decoder that attends
#
# The queries come from the decoder's LSTM. Its output at each step used to go straight to the last
# layer. Now it fetches a context first, and a new layer, `combine`, merges the two.
#
# No query depends on an earlier context, so teacher forcing still does all Q steps in one call. The
# target's padding needs no mask here: it makes queries too, but they affect no other step, and the loss
# skips their results.

# %% decoder-flow tags=["drawing"]
# Draws the shapes on the way through the decoder.
pictures.side_by_side(
    pictures.flow(
        "tokens\n(B, Q)",
        "embedding,\nlstm",
        "queries\n(B, Q, H)",
        "score\nthe memory",
        "scores\n(B, Q, K)",
        "mask,\nsoftmax",
        "weights\n(B, Q, K)",
        "mix\nthe memory",
        "context\n(B, Q, H)",
        title="Look back",
    ),
    pictures.flow(
        "queries, then context\n(B, Q, 2H)",
        "combine,\ntanh",
        "(B, Q, H)",
        "output",
        "logits\n(B, Q, V)",
        title="Then choose",
    ),
)

# %% attention_roles-quiz

# %% AttentionDecoder-statement [markdown]
# The layers are made for you, and this time the LSTM is batch-first. Write `forward`, with **no loop over
# the batch**:
#
# 1. Embed the tokens, and run the LSTM from `state`. Its outputs are the queries.
# 2. Score every key of `memory` against every query, by plain dot products.
# 3. Turn the scores into weights over the real keys. You may call your `attention_weights`.
# 4. Mix the memory by the weights, to get the context.
# 5. Join the queries and the context, in that order, on the last axis. Apply `combine`, `torch.tanh` and
#    `output`.
#
# | | | |
# |---|---|---|
# | in | `tokens` | ids `(B, Q)`; Q may be 1 |
# | in | `state` | the pair `(h, c)` to start from, each `(L, B, H)` |
# | in | `memory` | floats `(B, K, H)`, padded on the right; the padding may hold any numbers |
# | in | `lengths` | an integer tensor `(B,)`: each row's real keys, from 1 to K |
# | out | `logits` | floats `(B, Q, V)` |
# | out | `state` | the pair `(h, c)` after the last token |
# | out | `weights` | floats `(B, Q, K)` |
#
# Keep `__init__` as it is. Leave the inputs unchanged, and let gradients through.


# %% AttentionDecoder-answer
class AttentionDecoder(nn.Module):
    def __init__(self, vocab_size, embedding_size, hidden_size, num_layers, pad_id):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, embedding_size, padding_idx=pad_id)
        self.lstm = nn.LSTM(embedding_size, hidden_size, num_layers, batch_first=True)
        self.combine = nn.Linear(2 * hidden_size, hidden_size)
        self.output = nn.Linear(hidden_size, vocab_size)

    def forward(self, tokens, state, memory, lengths):
        """Return logits, state, weights."""
        ### BEGIN SOLUTION
        queries, state = self.lstm(self.embedding(tokens), state)  # (B, Q, H)
        scores = queries @ memory.transpose(1, 2)  # (B, Q, K)

        # attention_weights, written out
        positions = torch.arange(memory.size(1), device=memory.device)  # (K,)
        padding = positions >= lengths.to(memory.device).view(-1, 1, 1)  # (B, 1, K)
        weights = scores.masked_fill(padding, -torch.inf).softmax(dim=2)  # (B, Q, K)

        context = weights @ memory  # (B, Q, H)
        joined = torch.cat([queries, context], dim=2)  # (B, Q, 2H)
        return self.output(torch.tanh(self.combine(joined))), state, weights
        ### END SOLUTION


# %% AttentionDecoder-example
your_decoder = AttentionDecoder(42, embedding_size=3, hidden_size=2, num_layers=1, pad_id=PAD)
fed, zeros = torch.full((3, 5), SOS), torch.zeros(1, 3, 2)  # (B, Q) and (L, B, H)
your_logits, (your_h, _), your_weights = your_decoder(fed, (zeros, zeros), memory, lengths)
ox_logits, _, _ = your_decoder(fed[:1], (zeros[:, :1], zeros[:, :1]), ox.unsqueeze(0), lengths[1:2])

print(your_logits.shape, your_h.shape, your_weights.shape)
print("ox alone equals ox in the batch:", torch.allclose(ox_logits[0], your_logits[1], atol=1e-6))

# %% AttentionDecoder-check
grader.check("AttentionDecoder", AttentionDecoder)

# %% from-lesson-09 [markdown]
# ## Train it
#
# The encoder, the loss and greedy decoding are those that you wrote in lesson 09. We import the
# course's own, so that this lesson does not need that notebook.

# %% lesson-09-code
from grader.training.seq2seq import Encoder, greedy_decode, teacher_forced_loss

# %% joined [markdown]
# The joined model has the same three methods as before. Every step now needs the memory and its lengths,
# so they travel in the state, beside `h` and `c`.
#
# We store `h` and `c` with the batch on axis 0, like the other two parts. Then row `b` of every part
# belongs to word `b`, which part 2 relies on.


# %% joined-model
class AttentionSeq2Seq(nn.Module):
    def __init__(self, encoder, decoder):
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def forward(self, source, source_lengths, target_in):
        memory, state = self.encoder(source, source_lengths)
        logits, _, _ = self.decoder(target_in, state, memory, source_lengths)
        return logits  # (B, T, V)

    def start(self, source, source_lengths):
        memory, (h, c) = self.encoder(source, source_lengths)
        lengths = source_lengths.to(memory.device)
        return h.transpose(0, 1), c.transpose(0, 1), memory, lengths  # h and c: (B, L, H)

    def step(self, tokens, state):
        h, c, memory, lengths = state
        h, c = h.transpose(0, 1).contiguous(), c.transpose(0, 1).contiguous()  # (L, B, H)
        logits, (h, c), _ = self.decoder(tokens.unsqueeze(1), (h, c), memory, lengths)
        return logits[:, 0], (h.transpose(0, 1), c.transpose(0, 1), memory, lengths)


# %% training [markdown]
# The data is Carnegie Mellon University's dictionary again, with the same words held out. The state no
# longer has to hold the whole word, so a smaller one will do. This takes about a minute.

# %% train tags=["nbval-ignore-output"]
if grader.ready("AttentionDecoder"):
    training, held_out = load_pronunciations(final=True)
    thousand = list(held_out)[:2000:2]  # for the comparisons below

    torch.manual_seed(0)
    sizes = {"embedding_size": 32, "hidden_size": 128, "num_layers": 1, "pad_id": PAD}
    encoder, decoder = Encoder(len(LETTERS), **sizes), AttentionDecoder(len(PHONEMES), **sizes)
    model = AttentionSeq2Seq(encoder, decoder)

    batches = word_batches(training, batch_size=128)
    started = time.perf_counter()
    losses = train(model, teacher_forced_loss, batches, steps=1800, lr=0.015)
    results = {"training seconds": time.perf_counter() - started}
    device = next(model.parameters()).device

# %% train-curve tags=["drawing", "nbval-ignore-output"]
# Draws the loss during training.
if grader.ready(trained="model"):
    pictures.show(pictures.curve({"loss": losses}, smooth=True, title="Training loss"))

# %% score tags=["nbval-ignore-output"]
if grader.ready(trained="model"):
    greedy_rates = evaluate(model, greedy_decode, held_out)
    results["phoneme error rate"], results["word error rate"] = greedy_rates
    print(f"{len(held_out)} held-out words: {greedy_rates}\n")

    samples = list(held_out)[::300]
    print(f"{'word':15}{'yours':32}dictionary")
    for word, said in zip(samples, transcribe(model, greedy_decode, samples), strict=True):
        print(f"{word:15}{' '.join(said):32}{' '.join(held_out[word][0])}")

# %% target-met
if grader.ready(trained="model"):
    error_rate = evaluate(model, greedy_decode, held_out).phoneme
    print("Phoneme error rate at most 9.5%:", error_rate <= 0.095)

# %% alignment [markdown]
# Lesson 09's target, for about the same training time, was 13%.
#
# ## Where it looks
#
# One word's weights are a `(Q, K)` table, called its **alignment**: a row for each phoneme, showing
# which letters it drew on. Nobody told the model which letters make which sound. Below, the word is in a
# batch with a longer one, so it has padded keys, marked `_`. Try words of your own.


# %% alignment-plot tags=["nbval-ignore-output"]
@torch.no_grad()
def alignment(word):
    """The weights (Q, K), and what their rows and columns stand for."""
    ids, word_lengths = encode_words([word, word + "ish"])
    ids = ids.to(device)
    said = PHONEMES.decode(greedy_decode(model, ids, word_lengths)[0])

    # Feeding the model its own answer gives every step's weights in one call.
    fed = torch.tensor([[SOS, *PHONEMES.encode(said)]] * 2, device=device)  # (B, Q)
    memory, state = model.encoder(ids, word_lengths)
    _, _, weights = model.decoder(fed, state, memory, word_lengths)  # (B, Q, K)
    return weights[0], {"title": word, "rows": [*said, "EOS"], "columns": list(word + "___")}


your_word = "flashbacks"

if grader.ready(trained="model"):
    try:
        looked_at, labels = alignment(clean_word(your_word))
        pictures.show(pictures.heatmap(looked_at, y_label="phoneme", x_label="letter", **labels))
    except WordError as error:
        print(error)

# %% alignment-read [markdown]
# The weight moves from left to right, and the padded columns are blank. Where two letters make one sound,
# like *sh*, one of them may get nearly all the weight. The encoder reads both ways, so each key also knows
# its neighbours.
#
# What is the mask worth to a trained model? This copy tells its decoder that every key is real. Both
# models decode 1,000 words in a single batch.


# %% without-the-mask tags=["nbval-ignore-output"]
class Unmasked(AttentionSeq2Seq):
    def start(self, source, source_lengths):
        h, c, memory, lengths = super().start(source, source_lengths)
        return h, c, memory, torch.full_like(lengths, source.size(1))


if grader.ready(trained="model"):
    masked = transcribe(model, greedy_decode, thousand, batch_size=1000)
    careless = Unmasked(model.encoder, model.decoder).eval()
    unmasked = transcribe(careless, greedy_decode, thousand, batch_size=1000)
    changed = sum(right != wrong for right, wrong in zip(masked, unmasked, strict=True))
    print(f"Without the mask, {changed} of the 1,000 pronunciations change.")

# %% mask-read [markdown]
# Most answers survive, so a glance at a few would not reveal the bug. A better test compares the logits
# of a word alone and in a batch, as the example of `AttentionDecoder` did.
#
# **A place to stop.** Save the notebook. When you come back, click the next cell and choose
# "Run All Above Selected Cell" in the Run menu. That also trains the model again, in about a minute.

# %% greedy-is-short-sighted [markdown]
# ## Part 2: beam search
#
# Greedy decoding takes the likeliest next token and never reconsiders. To see what that can cost, here is a
# toy model that needs no training. It has `start` and `step`, and five ids: PAD, SOS, EOS, and two sounds,
# X = 3 and Y = 4. It reads its probabilities from a table.

# %% toy-table
toy = ToyModel()
names = ["PAD", "SOS", "EOS", "X", "Y"]

# %% toy-table-picture tags=["drawing"]
# Draws the toy's table for each word.
tables = torch.tensor([[*script.values(), TOY_OTHERWISE] for script in TOY_SCRIPTS.values()])


def draw_script(word, script):
    return pictures.follow(
        lambda tables: tables[word],
        tables,
        axes=("said so far", "next"),
        rows=[" ".join(said) or "nothing" for said in script] + ["anything else"],
        columns=names[2:],
        title=words[word],
    )


pictures.side_by_side(*map(draw_script, range(3), TOY_SCRIPTS.values()))

# %% greedy-predict [markdown]
# The probability of a whole answer is the product of its tokens' probabilities.
#
# **Predict, then run.** Follow the table for *dog*, taking the largest number each time. What does greedy
# decoding say, and with what probability? Can you find a likelier answer?

# %% greedy-on-toy
print(*(names[i] for i in greedy_decode(toy, source[:1], lengths[:1])[0]))

# %% beam-defined [markdown]
# That has the probability 0.5 × 0.4 × 0.8 = 0.16. But `Y EOS`, which starts with the second-best token, has
# 0.4 × 0.9 = 0.36.
#
# **Beam search** allows for that by keeping the **W** best beginnings. Each is a **hypothesis**, together they are the **beam**, and W is its **width**.
#
# At each step, every hypothesis is extended by every token. Of these **candidates**, the best W survive.
# One that has said EOS is not extended, but it still competes.
#
# A long product of probabilities would round to 0. So a hypothesis's **score** is the sum of their logs,
# which `log_softmax` gives. It has nothing to do with attention's scores. This version, for one word, is our specification.


# %% beam-alone
@torch.no_grad()
def search_alone(model, ids, width, max_steps=30):
    """One word's beam: a list of (score, tokens), best first."""
    state = model.start(ids.unsqueeze(0), torch.tensor([len(ids)]))
    beam = [(0.0, [SOS], state)]
    for _ in range(max_steps):
        candidates = []
        for score, tokens, state in beam:
            if tokens[-1] == EOS:
                candidates.append((score, tokens, state))
                continue
            logits, new_state = model.step(ids.new_tensor(tokens[-1:]), state)  # (1, V)
            for token, log_prob in enumerate(logits[0].log_softmax(dim=0).tolist()):
                candidates.append((score + log_prob, [*tokens, token], new_state))
        beam = sorted(candidates, key=lambda candidate: candidate[0], reverse=True)[:width]
    return [(score, tokens[1:]) for score, tokens, _ in beam]


for score, tokens in search_alone(toy, source[0, :3], width=2):  # dog
    print(f"{score:.2f}", *(names[i] for i in tokens))


# %% beam-steps tags=["drawing"]
# Draws the beam of dog after each step.
def draw_beams(steps, slots, **options):
    """These rows of the B * W hypotheses, each searched alone."""
    beams = [search_alone(toy, row[:n], 2, steps) for row, n in zip(source, lengths, strict=True)]
    found = [hypothesis for beam in beams for hypothesis in beam]
    history = torch.tensor([said + [PAD] * (steps - len(said)) for _, said in found])
    return pictures.follow(
        lambda history: history.flatten(0, 1)[slots],
        history.view(3, 2, steps),
        rows=[f"{words[row // 2]} {score:.2f}" for row, (score, _) in enumerate(found)][slots],
        tags=[[names[i] for i in row] for row in history[slots]],
        padding=history[slots] == PAD,
        title=f"Scores and tokens, after {steps} step{'s' * (steps > 1)}",
        **options,
    )


pictures.side_by_side(*(draw_beams(steps, slice(2), axes=("W", "steps")) for steps in (1, 2, 3)))

# %% beam-read [markdown]
# Scores are negative, and closer to 0 is better: −1.02 is the log of 0.36. In the second step `Y EOS`
# overtakes, and in the third it waits while `X X` finishes.
#
# ## Every word's beam at once
#
# That code calls the model once for each hypothesis of each word. To call it once a step, we give each word
# W **slots**, one for each hypothesis, and lay all B × W of them out as the rows of one batch. There are two ways to copy rows.

# %% beam-layout
word_numbers = torch.arange(3)
interleaved, repeated = word_numbers.repeat_interleave(2), word_numbers.repeat(2)


# %% beam-layout-picture tags=["drawing"]
# Draws both.
def draw_rows(copy, copied, title):
    tags = [words[word] for word in copied]
    return pictures.follow(copy, word_numbers, axes=("B × W",), tags=tags, title=title)


pictures.side_by_side(
    draw_rows(lambda rows: rows.repeat_interleave(2), interleaved, "repeat_interleave(2)"),
    draw_rows(lambda rows: rows.repeat(2), repeated, "repeat(2)"),
)

# %% beam-plan [markdown]
# We use the first. It keeps a word's slots together, so `view(B, W)` gives each word a line of its own, and
# `flatten()` goes back to the model's rows.
#
# One step of the search has three parts. You will write each as a small function, and then the loop.

# %% beam-plan-flow tags=["drawing"]
# Draws the three parts of a step.
pictures.flow(
    "logits\n(B, W, V)",
    "1. score",
    "candidates\n(B, W, V)",
    "2. keep the\nbest W",
    "parents, tokens\neach (B, W)",
    "3. move\nthe state",
    "state\n(B × W, ...)",
)

# %% scoring [markdown]
# ### 1. Score the candidates
#
# A candidate's score is its hypothesis's score plus the new token's log-probability. But in a batch every
# row takes every step, finished or not. Here is the third step for *dog*, where `Y EOS` has ended.

# %% scoring-damage
before = torch.tensor([[0.36], [0.2]]).log()  # (W, 1): the scores of Y EOS and X X
after = before + torch.tensor([[0, 0, 0.7, 0.2, 0.1], [0, 0, 0.8, 0.15, 0.05]]).log()  # (W, V)


# %% scoring-damage-picture tags=["drawing"]
# Draws those candidates, beside the ones that we want.
def draw_dog(values, **options):
    """Dog's values, as row 0 of a batch."""
    return pictures.follow(lambda batch: batch[0], values.unsqueeze(0), **options)


wanted = torch.tensor([[before[0].item()] + [-torch.inf] * 4, after[1].tolist()])
beam_of_dog = {"axes": ("W", "V"), "rows": ["Y EOS", "X X"], "columns": names}
pictures.side_by_side(
    draw_dog(after, marked=[(0, 2)], title="Extending every row", **beam_of_dog),
    draw_dog(wanted, marked=[(0, 0)], title="What we want", **beam_of_dog),
)

# %% score_candidates-statement [markdown]
# Extended, `Y EOS` says a second EOS, and its score falls from −1.02 to −1.38. It would go on falling for
# as long as any other word kept the loop running. So a finished hypothesis gets exactly one way on: PAD, at
# no cost. It gets only one, because several free copies would crowd the others out of the beam.
#
# Score every candidate, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `scores` | floats `(B, W)`: each hypothesis's score so far, which may be minus infinity |
# | in | `logits` | floats `(B, W, V)`, straight from the model |
# | in | `done` | bool `(B, W)`: True where the hypothesis has already said EOS |
# | in | `pad_id` | an int; it is not always 0 |
# | out | | floats `(B, W, V)`: the score plus each token's log-probability; but where `done`, the unchanged score at `pad_id` and minus infinity at every other token |
#
# Leave the inputs unchanged. `torch.where(condition, a, b)` takes from `a` where the condition is True and
# from `b` elsewhere, and it broadcasts all three.


# %% score_candidates-answer
def score_candidates(scores, logits, done, pad_id):
    """Return the score (B, W, V) of every hypothesis followed by every token."""
    ### BEGIN SOLUTION
    only_pad = logits.new_full((logits.size(2),), -torch.inf)  # (V,)
    only_pad[pad_id] = 0.0
    added = torch.where(done.unsqueeze(2), only_pad, logits.log_softmax(dim=2))  # (B, W, V)
    return scores.unsqueeze(2) + added
    ### END SOLUTION


# %% score_candidates-example
# One word. Its first hypothesis has ended, and its second finds all four tokens equally likely.
so_far, ended = torch.tensor([[-1.0, -2.0]]), torch.tensor([[True, False]])
print(score_candidates(so_far, torch.zeros(1, 2, 4), ended, pad_id=0).round(decimals=2))

# %% score_candidates-check
grader.check("score_candidates", score_candidates)

# %% choosing [markdown]
# ### 2. Keep the best
#
# All W × V candidates of a word compete, so we lay them out in one line. `topk(2)` returns a pair: the two
# largest values along the last axis, best first, and their positions. The hypothesis that a winner grew
# from is its **parent**. Here is the second step for *dog*.

# %% choosing-picture
line = torch.tensor([0, 0, 0.125, 0.2, 0.175, 0, 0, 0.36, 0.024, 0.016]).log()  # (W * V,)
values, positions = line.topk(2)
print("positions:", positions.tolist())


# %% choosing-drawn tags=["drawing"]
# Draws the line, with the two winners outlined.
draw_dog(
    line,
    axes=("W × V",),
    tags=[f"{parent} {name}" for parent in "XY" for name in names],
    marked=[(0, position) for position in positions],
    title="The candidates of dog: five from slot 0, then five from slot 1",
)

# %% best_candidates-statement [markdown]
# Position 7 is one whole run of V = 5, and 2 more: the parent in slot 1, with token 2. Position 3 is the
# parent in slot 0, with token 3.
#
# Choose each word's W best candidates, best first, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `candidates` | floats `(B, W, V)`; a word's best W have no ties |
# | out | `scores` | floats `(B, W)`: the winners' scores |
# | out | `parents` | a `long` tensor `(B, W)`: the slot that each grew from, 0 to W − 1 |
# | out | `tokens` | a `long` tensor `(B, W)`: the id that each adds |
#
# Leave `candidates` unchanged. `//` and `%` work on tensors.


# %% best_candidates-answer
def best_candidates(candidates):
    """Return scores, parents, tokens, each (B, W)."""
    ### BEGIN SOLUTION
    _, width, vocab_size = candidates.shape
    scores, positions = candidates.flatten(1).topk(width, dim=1)  # (B, W * V) -> (B, W)
    return scores, positions // vocab_size, positions % vocab_size
    ### END SOLUTION


# %% best_candidates-example
two_words = -torch.tensor([[[9.0, 4, 2], [1, 8, 7]], [[3.0, 9, 5], [6, 8, 7]]])  # (B, W, V)
your_scores, your_parents, your_tokens = best_candidates(two_words)
print("scores ", your_scores.tolist())
print("parents", your_parents.tolist())
print("tokens ", your_tokens.tolist())

# %% best_candidates-check
grader.check("best_candidates", best_candidates)

# %% moving [markdown]
# ### 3. Move the state
#
# The two hypotheses of *dog* have just swapped slots, and both winners for *ox* come from its slot 0. The
# model's state is still in the old order. Left there, each hypothesis would go on from another's past, and
# nothing would raise an error. So each slot must fetch its parent's row.
#
# **Find the bug.** This fetches a row for every slot, and has the right shape.

# %% moving-damage
parents = torch.tensor([[1, 0], [0, 0], [0, 1]])  # (B, W)
part = torch.arange(6)  # (B * W,): a stand-in for a part of the state, holding its row number

fetched = part[parents.flatten()]  # (B * W,)


# %% moving-damage-picture tags=["drawing"]
# Draws `part` and `fetched`, in the colour of the word that each row came from.
def draw_state(rows, title):
    tags = [f"{words[row // 2]} {row % 2}" for row in rows]
    return pictures.follow(
        lambda part: part.flatten()[rows], part.view(3, 2), axes=("B × W",), tags=tags, title=title
    )


pictures.side_by_side(draw_state(part, "Before: word and slot"), draw_state(fetched, "Fetched"))

# %% moving-explained [markdown]
# Every word now has a state of *dog*. A parent is a slot within its own word, and we used it as a row of the
# whole batch. In a batch of one the two are the same, so a test on a single word would pass.

# %% beam_row-quiz

# %% follow_parents-statement [markdown]
# Give every slot its parent's row, in every part of the state, with **no loop over the batch**. A loop over
# the parts is fine.
#
# | | | |
# |---|---|---|
# | in | `state` | a tuple of one or more tensors, each with B × W rows on axis 0 and any axes after it |
# | in | `parents` | a `long` tensor `(B, W)` of slots, each from 0 to W − 1 |
# | out | | a tuple of tensors, of the same shapes |
#
# Leave the inputs unchanged.


# %% follow_parents-answer
def follow_parents(state, parents):
    """Return the state with each row replaced by its parent's."""
    ### BEGIN SOLUTION
    batch, width = parents.shape
    first_rows = width * torch.arange(batch, device=parents.device).unsqueeze(1)  # (B, 1)
    rows = (first_rows + parents).flatten()  # (B * W,)
    return tuple(part[rows] for part in state)
    ### END SOLUTION


# %% follow_parents-example
your_first, your_second = follow_parents((torch.arange(6), torch.arange(6) * 10), parents)
print(your_first)
print(your_second)

# %% follow_parents-check
grader.check("follow_parents", follow_parents)

# %% the-loop [markdown]
# ### The loop
#
# Two things remain. The search begins with one hypothesis, not W. So slot 0 starts with the score 0, and the
# spare slots with minus infinity, which lets none of their candidates win.
#
# And the tokens so far, the **history**, belong to a hypothesis just as its state does. They move to the
# new slot first, and then the new token is added.
#
# **Move the slider.** It goes through the whole search. Finished hypotheses wait with PAD, and in the
# fourth step one of *lynx*'s changes slot.

# %% search-slider tags=["drawing"]
# Draws every slot's score and history, after each step.
pictures.play(
    lambda steps: draw_beams(steps, slice(None), axes=("B × W", "steps")), steps=range(1, 6)
)

# %% equal_start-quiz

# %% beam_search-statement [markdown]
# Finish the search, with **no loop over the batch**. Each word must get what `search_alone` gives it. The
# start and the end are written, and what is missing is one step of the loop:
#
# 1. Call `model.step`, and view its logits as `(B, W, V)`.
# 2. Find the new `scores`, `parents` and `tokens`, with your `score_candidates` and `best_candidates`.
# 3. Move the new state with your `follow_parents`. Move `history` too, as a tuple of one, `(history,)`.
# 4. Add the tokens to `history`, as a new column.
# 5. Set `done`, `(B, W)`: True for each hypothesis with an EOS anywhere in its history.
#
# | | | |
# |---|---|---|
# | in | `model` | has `start` and `step`; its state is a tuple of tensors, each with the batch on axis 0 |
# | in | `source`, `source_lengths` | `(B, S)` and `(B,)` |
# | in | `width`, `max_steps` | W, and the most steps to take; a hypothesis that is cut off has no EOS |
# | in | `sos_id`, `eos_id`, `pad_id` | ints; they are not always 1, 2 and 0 |
# | out | `history` | a `long` tensor `(B, W, N)`, best first: no SOS; the tokens, EOS, then `pad_id` |
# | out | `scores` | floats `(B, W)` |
#
# N is the number of steps taken. Leave the inputs unchanged.


# %% beam_search-answer
@torch.no_grad()
def beam_search(
    model, source, source_lengths, width, max_steps=30, sos_id=SOS, eos_id=EOS, pad_id=PAD
):
    """Return every word's W hypotheses (B, W, N) and their scores (B, W), best first."""
    batch, device = len(source), source.device
    state = model.start(source, source_lengths)  # B rows in each part
    state = tuple(part.repeat_interleave(width, dim=0) for part in state)  # B * W rows
    scores = torch.full((batch, width), -torch.inf, device=device)  # (B, W)
    scores[:, 0] = 0.0
    tokens = torch.full((batch, width), sos_id, device=device)  # (B, W); step takes (B * W,)
    done = torch.zeros(batch, width, dtype=torch.bool, device=device)  # (B, W)
    history = tokens.view(-1, 1).clone()  # (B * W, 1): SOS, and then a column for each step

    for _ in range(max_steps):
        ### BEGIN SOLUTION
        # The three earlier functions are written out here, so that this answer stands alone.
        logits, state = model.step(tokens.flatten(), state)  # (B * W, V)
        logits = logits.view(batch, width, -1)  # (B, W, V)

        # score_candidates
        only_pad = torch.full_like(logits[0, 0], -torch.inf)  # (V,)
        only_pad[pad_id] = 0.0
        added = torch.where(done.unsqueeze(2), only_pad, logits.log_softmax(dim=2))
        candidates = scores.unsqueeze(2) + added  # (B, W, V)

        # best_candidates
        scores, positions = candidates.flatten(1).topk(width, dim=1)  # (B, W)
        parents, tokens = positions // logits.size(2), positions % logits.size(2)

        # follow_parents
        first_rows = width * torch.arange(batch, device=device).unsqueeze(1)  # (B, 1)
        rows = (first_rows + parents).flatten()  # (B * W,)
        state, history = tuple(part[rows] for part in state), history[rows]

        history = torch.cat([history, tokens.view(-1, 1)], dim=1)  # (B * W, 1 + steps)
        done = (history == eos_id).any(dim=1).view(batch, width)
        ### END SOLUTION
        if done.all():
            break

    return history[:, 1:].reshape(batch, width, -1), scores


# %% beam_search-example
your_history, your_scores = beam_search(toy, source, lengths, width=2)
for word, beam, beam_scores in zip(words, your_history, your_scores, strict=True):
    for said, score in zip(beam, beam_scores, strict=True):
        print(f"{word:5}{score:.2f} ", *(names[i] for i in said if i != PAD))

# %% beam_search-check
grader.check("beam_search", beam_search)

# %% real-beam [markdown]
# ## The beam on real words
#
# Back to the model that you trained. A beam gives more than one answer, with the probability of each. Try
# words of your own here too.

# %% alternatives tags=["nbval-ignore-output"]
your_word = "read"

if grader.ready("beam_search", trained="model"):
    try:
        ids, word_lengths = encode_words([clean_word(your_word)])
    except WordError as error:
        print(error)
    else:
        beam, beam_scores = beam_search(model, ids.to(device), word_lengths, width=3)
        for said, score in zip(beam[0], beam_scores[0], strict=True):
            print(f"{score.exp():4.0%} ", *PHONEMES.decode(said))

# %% beam-scoring [markdown]
# To score it on the held-out words, take slot 0 of each beam.


# %% beam-rates tags=["nbval-ignore-output"]
def beam_decode(model, source, source_lengths):
    history, _ = beam_search(model, source, source_lengths, width=3)
    return history[:, 0]  # (B, N)


if grader.ready("beam_search", trained="model"):
    beam_rates = evaluate(model, beam_decode, held_out)
    results["beam phoneme error rate"], results["beam word error rate"] = beam_rates
    print("Greedy: ", evaluate(model, greedy_decode, held_out))
    print("Width 3:", beam_rates)

# %% race [markdown]
# The gain is small. Beam search looks for answers that the *model* thinks likelier, and where the model is
# wrong, searching harder cannot help. Also, every token lowers a score, so the search leans towards short
# answers. For long outputs, such as sentences, it is usual to divide each score by its length at the end.
#
# Last, the rule: batching must not change the answer. We decode 1,000 words in batches and one at a time, and put every tenth through
# `search_alone` as well.

# %% race-timing tags=["nbval-ignore-output"]
if grader.ready("beam_search", trained="model"):
    answers, seconds = {}, {}
    for way, batch_size in (("batched decoding", 125), ("one at a time", 1)):
        started = time.perf_counter()
        answers[way] = transcribe(model, beam_decode, thousand, batch_size)
        seconds[way] = results[f"{way} seconds"] = time.perf_counter() - started
        print(f"{way}: {seconds[way]:.2f} seconds")
    results["same alone"] = answers["batched decoding"] == answers["one at a time"]

# %% race-picture tags=["drawing", "nbval-ignore-output"]
# Draws the two times, once they have been measured.
if grader.ready(trained="model") and "same alone" in results:
    speed_up = seconds["one at a time"] / seconds["batched decoding"]
    title = f"Beam search on 1,000 words: {speed_up:.0f} times as fast in batches"
    pictures.show(pictures.bars(seconds, title=title, unit="seconds"))

# %% race-result
if grader.ready("beam_search", trained="model"):
    print("The same alone, for all 1,000 words:", results.get("same alone", "run the timing first"))

    specified = []
    for word in thousand[::10]:
        _, best = search_alone(model, torch.tensor(LETTERS.encode(word), device=device), width=3)[0]
        specified.append(PHONEMES.decode(best))

    batched = transcribe(model, beam_decode, thousand, batch_size=125)
    print("The same as search_alone, for 100 of them:", batched[::10] == specified)

# %% recap [markdown]
# ## Recap
#
# | to get | do this | not this |
# |---|---|---|
# | scores `(B, Q, K)` | queries times the transposed memory | `view` in place of the transpose |
# | weights `(B, Q, K)` | fill the padded keys' scores with minus infinity, then softmax over K | fill with 0, or mask after the softmax |
# | weights for a row with no keys | keep the scores finite, and zero the weights afterwards | a softmax of minus infinities |
# | the context `(B, Q, H)` | weights times the memory | scores times the memory |
# | a row for each slot `(B × W, ...)` | `repeat_interleave`, with only slot 0 alive | `repeat`, or W equal scores |
# | candidates `(B, W, V)` | add log-probabilities; after EOS, only PAD, at no cost | extend a finished hypothesis |
# | the new beam `(B, W)` | the top W of each word's W × V | the best of each slot, or of the whole batch |
# | its state and history | fetch row `b * W + parent` | leave them, or fetch row `parent` |

# %% explain_beam_offset-written [markdown]
# A colleague's beam search passes two tests: with width 1 it equals greedy decoding on one sentence, and with
# width 5 it equals a slow reference on one sentence. In batches, the first translation is good, and the others
# drift into words from the first. What is the likely bug? Why did both tests miss it, and what test
# would show it?
#
# ### BEGIN SOLUTION
# The state is reordered by the parents' slot numbers, with no offset for the sentence. Those run from 0 to
# W − 1, so every sentence fetches the first sentence's rows, memory included. Both tests used a batch of one,
# where the only offset is 0. A test that shows it: decode several different sentences in one batch, and compare
# each with its own search alone.
#
# Rubric, a third each: slots are used as rows, without `b * W`; in a batch of one the two are equal; the test
# compares a batch of different sentences with each alone.
# ### END SOLUTION

# %% next [markdown]
# Next: [11 · Transformer](../11_transformer/11_transformer.ipynb).
