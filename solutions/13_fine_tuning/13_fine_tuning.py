# %% title [markdown]
# # 13 · Fine-tuning
#
# After this lesson you can:
#
# - write the attention of a language model, and say why it needs no padding mask here;
# - train it on answers alone, with the right labels, and score any answer that it might give;
# - split a training step into pieces, or between machines, without changing its gradient.
#
# A little over an hour. It needs lessons 00 to 02 and 05 to 07.
# Before: [12 · Bug hunt](../12_bug_hunt/12_bug_hunt.ipynb).
# Next: [14 · Generation](../14_generation/14_generation.ipynb).

# %% setup
import copy
import time

import torch
import torch.nn.functional as F
from torch import nn

import grader
from grader import pictures
from grader.data.pronunciations import load_pronunciations
from grader.data.vocabulary import EOS, PAD, SOS
from grader.training import train
from grader.training.completions import (
    bucketed_batches,
    complete_words,
    completion_errors,
    join_and_pad,
    queries_keys_values,
)
from grader.training.decoder import TOKENS, Decoder, completion_ids, examples, prompt_ids
from grader.training.pretrained import load_pretrained

# %% language-model [markdown]
# ## A model that goes on
#
# A **language model** reads tokens, and at every step gives logits for the next one. It first
# learns from plain text, which is called **pretraining**. **Fine-tuning** trains it further on
# examples of one task. Each is a **prompt**, which the model is given, and a **completion**, which
# it should write.
#
# Our task is to pronounce. The prompt is a word's letters, then SOS to ask for the answer. The
# completion is its sounds, called **phonemes**, then EOS. Both go in one row, so a row has two
# lengths.

# %% three-words
words = ["dog", "ox", "lynx"]
sounds = [["D", "AO", "G"], ["AA", "K", "S"], ["L", "IH", "NG", "K", "S"]]
three = [(prompt_ids(word), completion_ids(said)) for word, said in zip(words, sounds, strict=True)]

ids, prompt_lengths, lengths = join_and_pad(three)  # (B, T), (B,), (B,)
print("prompt_lengths", prompt_lengths)
print("lengths       ", lengths)


# %% three-words-drawing tags=["drawing"]
# Draws the three rows, with each id's token.
def draw_rows(batch, **options):
    names = [[TOKENS.tokens[i] if i >= 0 else " " for i in row] for row in batch.tolist()]
    return pictures.grid(batch, tags=names, **{"rows": words, "lengths": lengths, **options})


in_completion = [(b, t) for b in range(3) for t in range(prompt_lengths[b], lengths[b])]
draw_rows(
    ids,
    marked=in_completion,
    title="ids: a prompt, a completion, then padding",
    note="Outlined: the completions. Letters and phonemes share a new vocabulary, of 68 tokens.",
)

# %% attention [markdown]
# ## Attention, in a page
#
# To guess the next token, a step must look at other steps. In **attention**, each step makes three
# vectors of D numbers. Its **query** says what it is looking for, its **key** what it has, and its
# **value** what it passes on.
#
# A query gives every key a **score**: their dot product, divided by √D so that wide vectors do not
# give huge scores. A softmax turns the scores into **weights**, which add up to 1. The result is the
# mean of the values, with those weights. Here is one query, reading *dog*.

# %% one-query
query = torch.tensor([1.0, 1.0])  # (D,)
dog_keys = torch.tensor([[1.0, 0.0], [1.0, 2.0], [-1.0, 0.0]])  # (T, D)
dog_values = torch.tensor([3.0, 1.0, 4.0])  # (T,): one number each, so you can follow by eye

scores = dog_keys @ query / query.size(0) ** 0.5  # (T,)
weights = scores.softmax(dim=0)  # (T,)
print(f"result: {weights @ dog_values:.2f}")

# %% one-query-drawing tags=["drawing"]
# Draws the scores, the weights and the values.
of_dog = {"axes": ("keys",), "columns": "dog", "owners": [0, 0, 0]}
pictures.side_by_side(
    pictures.grid(scores, title="scores", **of_dog),
    pictures.grid(weights, title="weights", **of_dog),
    pictures.grid(dog_values, title="values", **of_dog),
)

# %% attention-predict [markdown]
# The key of *o* fits best, so the result is near its value, 1.
#
# Now let every step of a batch read its whole row. If all scores are equal, each result is the
# plain mean of the row's values. For values we take the letters' ids from lesson 02.
#
# **Predict, then run.** Alone, *ox* is `[1, 5]`, and both its results are 3. What are they in the
# batch?

# %% attention-damage
letters = torch.tensor([[3.0, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])  # (B, T)
letter_counts = torch.tensor([3, 2, 4])  # (B,)


def read_everything(values):
    width = values.size(1)
    return values @ torch.zeros(width, width).softmax(dim=0)  # (B, T)


# %% attention-damage-drawing tags=["drawing"]
# Draws the values, and what attention makes of them.
by_word = {"rows": words, "lengths": letter_counts}
pictures.side_by_side(
    pictures.grid(letters, letters=True, title="The values", **by_word),
    pictures.follow(
        read_everything,
        letters,
        title="read_everything",
        note="Hatched where the padding reaches.",
        **by_word,
    ),
)

# %% causal [markdown]
# They are 1.5: the padding took half the weight. There is a second fault. The first step of *ox*
# has read the *x*, which is the token that it is meant to guess.
#
# One rule cures both: a query sees only its own key and earlier ones. That is **causal**
# attention. A later key gets a score of minus infinity, which the softmax turns into a weight of 0.

# %% causal-drawing tags=["drawing"]
# Draws which keys each query of ox may see, and the weights that equal scores then give.
sees = [[key <= asker for key in range(4)] for asker in range(4)]
of_ox = {"axes": ("queries", "keys"), "rows": ["o", "x", "pad", "pad"], "owners": [[1] * 4] * 4}
of_ox["columns"] = of_ox["rows"]
pictures.side_by_side(
    pictures.mask(sees, true_means="allowed", title="The causal mask, for ox", **of_ox),
    pictures.grid(
        [[seen / sum(row) for seen in row] for row in sees],
        padding=[[not seen for seen in row] for row in sees],
        title="The weights, from equal scores",
        note="Neither o nor x gives the padding any weight.",
        **of_ox,
    ),
)

# %% heads [markdown]
# A model runs several attentions side by side, called **heads**, so that each can look for
# something else. They take one more axis, after the batch's. `@` multiplies the last two axes of
# its operands, and repeats that over all the axes before them.

# %% causal_attention-statement [markdown]
# Write causal attention, with **no loop over the batch**. The query in column `t` scores the keys in
# columns 0 to `t` of its own row and head, each with a dot product divided by √D.
#
# | | | |
# |---|---|---|
# | in | `queries`, `keys`, `values` | floats `(B, heads, T, D)`; a score can be 0, or hundreds below it |
# | out | `mixed` | floats `(B, heads, T, D)`: each query's weighted mean of the values |
# | out | `weights` | floats `(B, heads, T, T)`: queries down, keys across, and 0 for a later key |
#
# In PyTorch, infinity is `torch.inf`. Leave the inputs unchanged, and let gradients through.
#
# A tensor lives on a **device**, the CPU or a GPU. The checks use the CPU, but training uses a GPU
# if you have one. So give `device=keys.device` to any new tensor, such as a `torch.arange`.


# %% causal_attention-answer
def causal_attention(queries, keys, values):
    """Return the pair (mixed, weights)."""
    ### BEGIN SOLUTION
    scores = queries @ keys.transpose(2, 3) / queries.size(3) ** 0.5  # (B, heads, T, T)
    columns = torch.arange(keys.size(2), device=keys.device)  # (T,)
    later = columns > columns.unsqueeze(1)  # (T, T)
    weights = scores.masked_fill(later, -torch.inf).softmax(dim=3)  # (B, heads, T, T)
    return weights @ values, weights
    ### END SOLUTION


# %% causal_attention-example
# One head, D = 1 and equal scores: each result is the mean of the values so far.
one_head = letters.view(3, 1, 4, 1)
mixed, _ = causal_attention(torch.zeros_like(one_head), one_head, one_head)
print(mixed.view(3, 4).round(decimals=2))

# %% causal_attention-check
grader.check("causal_attention", causal_attention)

# %% play [markdown]
# **Move the sliders.** They change only the padding. In yours, the real steps should never move,
# and only the padded slots should be hatched.


# %% play-padding tags=["drawing"]
# Draws both kinds of attention, under padding that you choose.
def two_attentions(width, padding_holds):
    batch = F.pad(letters, (0, width - 4))
    batch = batch.masked_fill(batch == 0, padding_holds)

    def yours(values):
        values = values.view(3, 1, width, 1)
        return causal_attention(0 * values, values, values)[0].reshape(3, width)

    return pictures.side_by_side(
        pictures.grid(batch, title="The values", **by_word),
        pictures.follow(read_everything, batch, title="read_everything", digits=1, **by_word),
        pictures.follow(yours, batch, title="Yours", digits=1, **by_word),
    )


pictures.play(two_attentions, width=range(4, 7), padding_holds=(0, 9, -9))

# %% decoder [markdown]
# ## Your attention, in a model
#
# A **decoder-only** model is an embedding, a stack of **blocks**, and a `Linear` that gives the
# logits. A block adds two things to each step's vector: the result of attention, and then that of
# a small network, `mix`, which works on each step separately. So steps meet only in attention.
#
# The course's `Decoder` is such a model, with E = 96 features, 4 heads and 3 blocks. We keep its
# layers, and write its `forward` around your function. `queries_keys_values` makes the three
# vectors, D = 24 wide in each head. It also marks the queries and keys with their positions, as
# lesson 14 explains. `merge` is a `Linear` over the heads' results.

# %% decoder-drawing tags=["drawing"]
# Draws the model.
pictures.flow(
    "ids\n(B, T)",
    "embedding",
    "vectors\n(B, T, E)",
    "3 blocks: add attention,\nthen add mix",
    "vectors\n(B, T, E)",
    "output",
    "logits\n(B, T, V)",
    title="A decoder-only model",
)


# %% your-decoder
class YourDecoder(Decoder):
    def forward(self, ids):
        x = self.embedding(ids)  # (B, T, E)
        for block in self.blocks:
            mixed, _ = causal_attention(*queries_keys_values(block, x))  # (B, heads, T, D)
            x = x + block.merge(mixed.transpose(1, 2).flatten(2))  # heads joined: (B, T, E)
            x = x + block.mix(x)
        return self.output(x)  # (B, T, V)


if grader.ready("causal_attention"):
    ours, yours = Decoder(), YourDecoder()
    yours.load_state_dict(ours.state_dict())  # copies what `ours` has in its layers
    print("The same logits as Decoder:", torch.allclose(yours(ids), ours(ids), atol=1e-4))

# %% audit [markdown]
# `Decoder` uses PyTorch's own attention, `F.scaled_dot_product_attention`. Yours agrees with it.
#
# The course's rule is that batching must not change the answer. `grader.audit` tests that on any
# model: it runs some unpadded sequences alone, then in batches padded in several ways, and compares
# the real steps. `call` says how to run the model on a batch and its lengths. With `causal=True`,
# no step may depend on a later one either.

# %% audit-run
if grader.ready("causal_attention"):
    rows = [prompt + completion for prompt, completion in three]
    print(grader.audit(YourDecoder().eval(), rows, call=lambda m, ids, _: m(ids), causal=True))

# %% why_no_padding_mask-quiz

# %% shift [markdown]
# ## The shift by one
#
# A language model needs no separate targets. The row is its own: the output in column `t` is scored
# on the token in column `t + 1`. So the last output has nothing to predict, and nothing predicts
# the first token. Lining the two up is called the **shift**.

# %% shift-drawing tags=["drawing"]
# Draws what each step of ox reads, above what it is scored on.
draw_rows(
    torch.stack([ids[1, :6], ids[1, 1:7]]),
    axes=("rows", "steps"),
    rows=["reads row[:-1]", "scored on row[1:]"],
    lengths=None,
    owners=[[1] * 6] * 2,
    title="The row of ox, shifted",
)

# %% toy [markdown]
# To follow a loss by eye we use `toy`, a table that gives each token's logits for the next. It
# knows nothing of spelling, so a prompt's token costs it 4.22. After SOS it always guesses *D*.
# From there it knows our three words, and their padding. A right guess costs 0.15, and a wrong one
# 6.15.
#
# **Predict, then run.** We score *ox* on its whole row, first alone and then padded. Which loss is
# lower, and has the model said *ox* any better?

# %% toy-table
table = torch.zeros(len(TOKENS), len(TOKENS))  # (V, V)
for known in ("<sos> D AO G <eos> <pad> <pad>", "AA K S <eos>", "L IH NG K"):
    run = TOKENS.encode(known.split())
    table[run[:-1], run[1:]] = 6.0  # after each of these tokens, guess the next
toy = nn.Embedding.from_pretrained(table, freeze=False)
logits = toy(ids).detach()  # (B, T, V)

for name, width in {"alone": 7, "padded": 11}.items():
    print(f"{name:6} {F.cross_entropy(logits[1, : width - 1], ids[1, 1:width]):.2f}")

# %% whole-row-drawing tags=["drawing"]
# Draws the loss of each token, in that token's column.
costs = [F.cross_entropy(logits[b, :-1], ids[b, 1:], reduction="none").tolist() for b in range(3)]
pictures.grid(
    [["-", *row] for row in costs],
    tags=[[TOKENS.tokens[i] for i in row] for row in ids.tolist()],
    rows=words,
    lengths=lengths,
    marked=in_completion,
    title="The loss of each token",
    note="Outlined: the completions.",
)

# %% labels [markdown]
# The padding flatters the model, as in lesson 06. And most of the loss comes from the prompts,
# which the model will always be given, and never has to write.
#
# ## Labels
#
# We keep a second tensor, the **labels**: a copy of `ids`, with −100 wherever a token is not to
# be scored. That is the default `ignore_index` of `F.cross_entropy`. The model still reads the
# whole of `ids`. By custom, labels are **not shifted**. The loss does that, exactly once.

# %% labels-typed
labels = torch.full_like(ids, -100)  # (B, T)
labels[0, 4:8], labels[1, 3:7], labels[2, 5:] = ids[0, 4:8], ids[1, 3:7], ids[2, 5:]

# %% labels-drawing tags=["drawing"]
# Draws the labels that we want.
draw_rows(
    labels,
    marked=in_completion,
    title="labels: each stays in its token's column",
    note="Outlined: what is scored. The prompts and the padding both hold -100.",
)

# %% eos-find [markdown]
# **Find the bug.** Many pretrained models have no pad token, so people pad with EOS. These labels
# are meant to leave out only the padding. What else is gone?

# %% eos-bug
pad_id = EOS
eos_padded, _, _ = join_and_pad(three, pad_id)  # (B, T)

suspect = eos_padded.masked_fill(eos_padded == pad_id, -100)  # (B, T)

# %% eos-bug-drawing tags=["drawing"]
# Draws the ids and those labels.
pictures.show(draw_rows(eos_padded, title="eos_padded"))
draw_rows(suspect, title="suspect")

# %% eos-bug-explained [markdown]
# The real EOS of each row. A model trained on these labels is never taught to stop. Its loss looks
# healthy, and it is the same alone as in a batch, so an audit passes it. Find the padding from the
# lengths, never from the ids.

# %% completion_labels-statement [markdown]
# Make labels that keep only the completions, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `ids` | a `long` tensor `(B, T)`, padded on the right; the padding may hold any ids |
# | in | `prompt_lengths` | an integer tensor `(B,)`, each from 0 to its row's length |
# | in | `lengths` | an integer tensor `(B,)`: prompt and completion together, each from 1 to T |
# | out | | a `long` tensor `(B, T)`: the id where `prompt_length <= t < length`, and −100 elsewhere |
#
# Do not shift them. T may be more than the longest length. Leave the inputs unchanged. To train on
# a GPU, make new tensors on `ids.device`.


# %% completion_labels-answer
def completion_labels(ids, prompt_lengths, lengths):
    """(B, T): the ids of each completion, and -100 on the prompt and the padding."""
    ### BEGIN SOLUTION
    columns = torch.arange(ids.size(1), device=ids.device)  # (T,)
    in_prompt = columns < prompt_lengths.to(ids.device).unsqueeze(1)  # (B, T)
    in_padding = columns >= lengths.to(ids.device).unsqueeze(1)  # (B, T)
    return ids.masked_fill(in_prompt | in_padding, -100)
    ### END SOLUTION


# %% completion_labels-example
print(completion_labels(eos_padded, prompt_lengths, lengths))

# %% completion_labels-check
grader.check("completion_labels", completion_labels)

# %% first_scored_column-quiz

# %% scoring [markdown]
# ## Scoring a completion
#
# How likely does the model find a whole completion? That is the product of its tokens'
# probabilities. A product of many small numbers is soon rounded to 0, so we add their logarithms
# instead. The sum is the completion's **log-probability**: 0 if it is certain, and lower the less
# likely it is.
#
# A multiple-choice evaluation scores each option this way, and picks the highest. **Preference
# training** raises the score of a good answer against a bad one's. Here is the specification, for
# *ox*.

# %% scoring-one-row
log_probs = logits[1].log_softmax(dim=1)  # (T, V)
terms = [log_probs[t, label].item() for t, label in enumerate(labels[1, 1:]) if label != -100]
print(f"log-probability of ox: {sum(terms):.2f}")

# %% scoring-drawing tags=["drawing"]
# Draws the four terms.
pictures.grid(
    terms,
    axes=("scored tokens",),
    columns=[f"logits[1, {t}]" for t in range(2, 6)],
    tags=[*sounds[1], "<eos>"],
    owners=[1] * 4,
    title="terms: each comes from the column before its token",
)

# %% sequence_log_probs-statement [markdown]
# For each row, add up the log-probability of `labels[t + 1]` under `logits[t]`, skipping labels of
# −100. Use **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `logits` | floats `(B, T, V)`, which may be very confident; T is at least 2 |
# | in | `labels` | a `long` tensor `(B, T)`, not shifted: a class, or −100 in any slot |
# | out | | floats `(B,)`; 0 for a row with nothing to score |
#
# Leave the inputs unchanged, and let gradients through.


# %% sequence_log_probs-answer
def sequence_log_probs(logits, labels):
    """(B, T, V) and (B, T) -> (B,): the log-probability of each row's labelled tokens."""
    ### BEGIN SOLUTION
    classes_second = logits[:, :-1].transpose(1, 2)  # (B, V, T - 1)
    losses = F.cross_entropy(classes_second, labels[:, 1:], reduction="none")  # 0 where ignored
    return -losses.sum(dim=1)  # (B,)
    ### END SOLUTION


# %% sequence_log_probs-example
print(sequence_log_probs(logits, labels).round(decimals=2))

# %% sequence_log_probs-check
grader.check("sequence_log_probs", sequence_log_probs)

# %% sum-or-mean [markdown]
# *ox* and *lynx* each have one wrong guess, and *lynx* scores lower only because it is longer. A
# sum favours short completions, so some evaluations divide it by the length.
#
# For training we want one number for the batch. As in lesson 06, every scored token gets one vote.

# %% completion_loss-statement [markdown]
# Return the mean cross-entropy over all the scored tokens of a batch, with **no loop over the
# batch**.
#
# | | | |
# |---|---|---|
# | in | `logits` | floats `(B, T, V)`, which may be very confident |
# | in | `labels` | a `long` tensor `(B, T)`, not shifted: a class, or −100 in any slot |
# | out | | a scalar float tensor |
#
# At least one token is scored, though not in every row. Nothing predicts column 0, so a label there
# does not count. Leave the inputs unchanged, and let gradients through.


# %% completion_loss-answer
def completion_loss(logits, labels):
    """The mean loss of labels[t + 1] under logits[t], skipping -100."""
    ### BEGIN SOLUTION
    return F.cross_entropy(logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten())
    ### END SOLUTION


# %% completion_loss-example
print(f"the batch: {completion_loss(logits, labels):.2f}")
print(f"ox alone:  {completion_loss(logits[1:2, :7], labels[1:2, :7]):.2f}")
print(f"ox padded: {completion_loss(logits[1:2], labels[1:2]):.2f}")

# %% completion_loss-check
grader.check("completion_loss", completion_loss)

# %% truncation [markdown]
# ## Rows that are too long
#
# Memory puts a limit on T, and cutting a row to fit is called **truncation**. The limit counts
# tokens, not words. Large models use **subword** tokens: to GPT-2, *dog* and *ox* are one token
# each, and *lynx* is two, *lyn* and *x*. So measure every length after tokenising.
#
# The quick way to truncate is `ids[:, :max_length]`. **Move the slider**, and count what is left to
# learn. What does a row lose first? What is the loss of *lynx* at 5?


# %% play-truncation tags=["drawing"]
# Draws the rows, cut on the right, and what is left of each completion.
def cut_rows(max_length):
    kept = [(b, t) for b, t in in_completion if t < max_length]
    left = [[b for b, _ in kept].count(row) for row in range(3)]
    means = [sum(costs[b][t - 1] for b, t in kept if b == row) for row in range(3)]
    summary = [
        [n, "yes" if length <= max_length else "no", total / n if n else "NaN"]
        for n, total, length in zip(left, means, lengths, strict=True)
    ]
    return pictures.side_by_side(
        draw_rows(ids[:, :max_length], marked=kept, title="ids[:, :max_length]"),
        pictures.grid(
            summary,
            axes=("B", "figures"),
            rows=words,
            columns=["scored", "has EOS", "loss"],
            title="What is left",
        ),
    )


pictures.play(cut_rows, max_length=range(9, 3, -1))

# %% truncation-explained [markdown]
# A row loses its EOS first, and then the rest of its completion. With nothing scored its loss is
# 0 / 0, and a batch of such rows gives NaN.
#
# You can drop the long examples. Or you can cut the start of the prompt, which in a long
# conversation is the oldest part.

# %% fit_example-statement [markdown]
# Shorten one example until it fits, and no further.
#
# 1. Drop tokens from the **start of the prompt**, but always keep its last one, whose output
#    predicts the first of the completion.
# 2. If it is still too long, drop tokens from the **end of the completion**. Do not put EOS back,
#    which would teach the model to stop halfway.
#
# | | | |
# |---|---|---|
# | in | `prompt`, `completion` | lists of ids, neither empty |
# | in | `max_length` | an int, at least 2: the most tokens that the two may have together |
# | out | | the pair `(prompt, completion)`, as lists |
#
# Leave the inputs unchanged.


# %% fit_example-answer
def fit_example(prompt, completion, max_length):
    """Return (prompt, completion), with at most max_length tokens between them."""
    ### BEGIN SOLUTION
    completion = completion[: max_length - 1]
    room = max_length - len(completion)  # at least 1
    return prompt[-room:], completion
    ### END SOLUTION


# %% fit_example-example
for max_length in (12, 9, 5):
    parts = fit_example(*three[2], max_length)  # lynx
    print(f"{max_length:2}", *([TOKENS.tokens[i] for i in part] for part in parts))

# %% fit_example-check
grader.check("fit_example", fit_example)

# %% tuning_symptoms-quiz

# %% pretraining [markdown]
# ## Pretrain, then fine-tune
#
# Your pieces now train a model, on the CMU Pronouncing Dictionary. Some words are **held out**: it
# never trains on them, so they can test it.
#
# First come a few seconds of pretraining. The plain text is spellings and pronunciations, each in
# a row of its own, never side by side. With an empty prompt, every token but the first is
# scored. So the two stages share one loss, and differ in their data.


# %% two-stages
def batch_loss(model, ids, prompt_lengths, lengths):
    return completion_loss(model(ids), completion_labels(ids, prompt_lengths, lengths))


def plain_text(pairs):
    spellings = [([], [*prompt[:-1], EOS]) for prompt, _ in pairs]
    return spellings + [([], [SOS, *completion]) for _, completion in pairs]


# %% training [markdown]
# From here on, *weights* are the numbers in a model's layers. `train` calls `backward()` on a
# batch's loss, and moves each weight a little against its gradient. That is one **training step**,
# and `lr`, the **learning rate**, sets how far. The batches come from length buckets.
#
# The test is the **phoneme error rate**: the phonemes that must be changed, added or removed to
# mend the model's answers, as a share of the right ones. The **word error rate** is the share of
# words with any fault. This takes a minute or more on a CPU.

# %% training-run tags=["nbval-ignore-output"]
if grader.ready("causal_attention", "completion_labels", "completion_loss", "fit_example"):
    training, held_out = load_pronunciations(final=True)
    pairs = [fit_example(*pair, max_length=40) for pair in examples(training)]
    torch.manual_seed(0)

    started = time.perf_counter()
    base = YourDecoder()
    train(base, batch_loss, bucketed_batches(plain_text(pairs), 64), steps=200, lr=2e-3)
    model = copy.deepcopy(base)
    losses = train(model, batch_loss, bucketed_batches(pairs, 64), steps=2100, lr=5e-3)
    results = {"training seconds": time.perf_counter() - started}

    rates = completion_errors(model, held_out)
    results |= {"phoneme error rate": rates.phoneme, "word error rate": rates.word}
    print(f"On {len(held_out):,} held-out words")
    print(f"pretrained: {completion_errors(base, held_out)}\nfine-tuned: {rates}\n")
    sample = list(held_out)[100::500]
    for word, said in zip(sample, complete_words(model, sample), strict=True):
        print(f"{word:14} {' '.join(said):30} listed: {' '.join(held_out[word][0])}")

# %% training-curve tags=["drawing", "nbval-ignore-output"]
# Draws the loss during fine-tuning.
if grader.ready(trained="model"):
    pictures.show(pictures.curve({"loss": losses}, smooth=True, title="Loss on the completions"))

# %% training-target
if grader.ready(trained="model"):
    print("Phoneme error rate at most 12.5%:", results["phoneme error rate"] <= 0.125)

# %% what-was-gained [markdown]
# The pretrained model had never seen phonemes follow letters. Fine-tuning taught it the task.
#
# This is the procedure in miniature, without its pay-off. Real pretraining is nearly all of the
# work, and then few examples are needed. Ours is brief, and with so many examples, starting from
# random weights does about as well. Nor did we find a gain from leaving the prompts out of the
# loss. Here they are about half of a row; a real prompt may be pages long.

# %% your-word tags=["nbval-ignore-output"]
if grader.ready(trained="model"):
    print(*complete_words(model, ["padding"])[0])  # type a word of your own

# %% judge [markdown]
# The model can also judge answers. We put three candidates after the prompt *lynx*, and score them
# with your `sequence_log_probs`: in one padded batch, and then each alone.

# %% candidates tags=["nbval-ignore-output"]
word, candidates = "lynx", ["L IH NG K S", "L AY N Z", "AA K S"]


@torch.no_grad()
def score(model, word, candidates):
    batch = join_and_pad([(prompt_ids(word), completion_ids(said.split())) for said in candidates])
    ids, prompt_lengths, lengths = (part.to(model.embedding.weight.device) for part in batch)
    return sequence_log_probs(model(ids), completion_labels(ids, prompt_lengths, lengths))


if grader.ready("sequence_log_probs", trained="model"):
    for candidate, batched in zip(candidates, score(model, word, candidates), strict=True):
        alone = score(model, word, [candidate]).item()
        print(f"{candidate:14} in the batch {batched:7.2f}   alone {alone:7.2f}")

# %% accumulation [markdown]
# ## One step, in pieces
#
# With a large model, a batch may not fit in memory. Then it is cut into **micro-batches**.
# `backward()` frees what one of them has computed, and *adds* to each weight's `.grad`. So we can
# run them in turn, and move the weights once at the end. That is **gradient accumulation**. By the
# course's rule, the gradient must be the big batch's.
#
# **Predict, then run.** Many loops divide each micro-batch's mean loss by the number of
# micro-batches. We put *dog* in one, and *ox* and *lynx* in the other. Is the gradient the same?


# %% accumulation-damage
def mean_loss_by_hand(model, ids, labels):
    """The specification of a batch's loss: slow, a token at a time."""
    log_probs = model(ids).log_softmax(dim=2)  # (B, T, V)
    scored = [(b, t) for b, t in (labels != -100).nonzero().tolist() if t > 0]
    return -torch.stack([log_probs[b, t - 1, labels[b, t]] for b, t in scored]).mean()


def usual_loop(model, micro_batches):
    for ids, labels in micro_batches:
        (mean_loss_by_hand(model, ids, labels) / len(micro_batches)).backward()


def gradient(loop, model, micro_batches):
    """What the loop leaves in a copy of the model, as one long vector."""
    model = copy.deepcopy(model)
    model.zero_grad()
    loop(model, micro_batches)
    return torch.cat([weight.grad.flatten() for weight in model.parameters()])


micro_batches = [(ids[:1, :8], labels[:1, :8]), (ids[1:], labels[1:])]
big = gradient(usual_loop, toy, [(ids, labels)])
in_pieces = gradient(usual_loop, toy, micro_batches)
print(f"off by {(in_pieces - big).norm() / big.norm():.0%} of the big batch's gradient")


# %% accumulation-explained [markdown]
# No. Each micro-batch gets half the say, so *dog*'s 4 tokens count as much as the other 10. It is
# lesson 06's mean of means, and now it changes what the model learns.
#
# **Move the slider** to regroup the words. The data stays the same.


# %% play-grouping tags=["drawing"]
# Draws what each scored token's loss is multiplied by.
def token_shares(micro_batches):
    groups = [group.split() for group in micro_batches.split(" | ")]
    count = dict(zip(words, (lengths - prompt_lengths).tolist(), strict=True))
    divisor = {w: len(groups) * sum(map(count.get, group)) for group in groups for w in group}
    options = {"axes": ("B", "scored tokens"), "rows": words}
    options["tags"] = [[*said, "<eos>"] for said in sounds]
    return pictures.side_by_side(
        pictures.grid([["1/14"] * count[w] for w in words], title="The big batch", **options),
        pictures.grid(
            [[f"1/{divisor[w]}"] * count[w] for w in words],
            title="usual_loop",
            note="Each token's share of the loss.",
            **options,
        ),
    )


groupings = ("dog | ox lynx", "ox | dog lynx", "dog ox | lynx", "dog | ox | lynx", "dog ox lynx")
pictures.play(token_shares, micro_batches=groupings)

# %% what_splitting_changes-quiz

# %% accumulate_gradients-statement [markdown]
# Leave in the model's weights the gradient of the big batch's loss: the mean over the scored tokens
# of **the whole step**. Return that loss.
#
# | | | |
# |---|---|---|
# | in | `model` | `model(ids)` gives logits `(B, T, V)`; its gradients have been cleared |
# | in | `micro_batches` | a list of pairs `(ids, labels)`, as for `completion_loss`; B and T vary |
# | out | | a number: a Python float or a scalar tensor |
#
# To save memory, call `backward()` for each micro-batch before the model reads the next. One of
# them may have nothing to score, but the step has something. A label in column 0 does not count.
# Leave the micro-batches and the weights themselves unchanged.


# %% accumulate_gradients-answer
def accumulate_gradients(model, micro_batches):
    """Add the whole step's gradient to each weight's .grad, and return the step's loss."""
    ### BEGIN SOLUTION
    count = sum((labels[:, 1:] != -100).sum() for _, labels in micro_batches)
    step_loss = 0.0
    for ids, labels in micro_batches:
        logits = model(ids)[:, :-1].flatten(0, 1)  # (B * (T - 1), V)
        share = F.cross_entropy(logits, labels[:, 1:].flatten(), reduction="sum") / count
        share.backward()
        step_loss += share.item()
    return step_loss
    ### END SOLUTION


# %% accumulate_gradients-example
print(f"loss: {accumulate_gradients(copy.deepcopy(toy), micro_batches):.2f}")
accumulated = gradient(accumulate_gradients, toy, micro_batches)
print("the big batch's gradient:", torch.allclose(accumulated, big, atol=1e-5))

# %% accumulate_gradients-check
grader.check("accumulate_gradients", accumulate_gradients)

# %% workers [markdown]
# ## One step, on many machines
#
# In **data-parallel** training, W **workers** each hold a copy of the model, and run a micro-batch
# at the same time. A worker's number is its **rank**. PyTorch's `DistributedDataParallel` then gives
# every copy the **mean** of their gradients.
#
# If each worker uses its own mean loss, that is `usual_loop` again. So the workers first tell each
# other how many tokens they score, and each scales its loss before it calls `backward()`.

# %% workers-drawing tags=["drawing"]
# Draws what two workers do.
pictures.flow(
    "rank 0: dog, 4 tokens\nrank 1: ox and lynx, 10",
    "share\nthe counts",
    "both know\n[4, 10]",
    "scale the loss,\nthen backward()",
    "W gradients",
    "add, and\ndivide by W",
    "one gradient",
    title="A data-parallel step, with W = 2",
)

# %% worker_loss-statement [markdown]
# Scale one worker's loss, so that the **mean** of all the workers' results is the big batch's
# loss. Then the mean of their gradients is the big batch's too.
#
# | | | |
# |---|---|---|
# | in | `mean_loss` | a scalar float tensor: the mean over this worker's scored tokens |
# | in | `counts` | an integer tensor `(W,)`: how many tokens each worker scores; none is 0 |
# | in | `rank` | this worker's number, an int from 0 to W − 1 |
# | out | | a scalar float tensor: `mean_loss`, times a factor that depends on `counts` and `rank` |
#
# Leave the inputs unchanged, and let gradients through.


# %% worker_loss-answer
def worker_loss(mean_loss, counts, rank):
    """The loss on which this worker calls backward()."""
    ### BEGIN SOLUTION
    return mean_loss * counts[rank] / counts.sum() * len(counts)
    ### END SOLUTION


# %% worker_loss-example
for rank in range(2):
    print(f"rank {rank}: {worker_loss(torch.tensor(1.0), torch.tensor([4, 10]), rank):.2f}")

# %% worker_loss-check
grader.check("worker_loss", worker_loss)

# %% three-ways [markdown]
# Here is the rule once more, on every weight of a whole decoder. Copies of the model stand in for
# the workers.


# %% three-ways-run
def data_parallel(model, micro_batches):
    # Every row starts with a prompt, so column 0 adds nothing to a count.
    counts = torch.tensor([(labels != -100).sum() for _, labels in micro_batches])  # (W,)
    workers = [copy.deepcopy(model) for _ in micro_batches]
    for rank, (ids, labels) in enumerate(micro_batches):
        worker_loss(mean_loss_by_hand(workers[rank], ids, labels), counts, rank).backward()
    for weight, *copies in zip(*(m.parameters() for m in (model, *workers)), strict=True):
        weight.grad = torch.stack([each.grad for each in copies]).mean(dim=0)


if grader.ready("causal_attention", "accumulate_gradients", "worker_loss"):
    decoder = YourDecoder()
    wanted = gradient(usual_loop, decoder, [(ids, labels)])
    for loop in (usual_loop, accumulate_gradients, data_parallel):
        same = torch.allclose(gradient(loop, decoder, micro_batches), wanted, atol=1e-5)
        print(f"{loop.__name__:21} gives the big batch's gradient: {same}")

# %% recap [markdown]
# ## Recap
#
# | to get | do this | not this |
# |---|---|---|
# | causal weights `(B, heads, T, T)` | minus infinity for later keys, then the softmax | a score of 0, or a mask after the softmax |
# | rows for training | prompt, completion, EOS, then padding | padding on the left, with only a causal mask |
# | labels `(B, T)` | −100 on the prompt and the padding, found from the lengths | −100 wherever the id is the pad id |
# | the shift | once, in the loss: `logits[t]` predicts `labels[t + 1]` | in the labels as well |
# | a completion's score `(B,)` | the sum of its tokens' log-probabilities | a sum that takes in the padding |
# | a row that fits | cut the start of the prompt, or drop the example | cut the row on the right |
# | an accumulated gradient | divide each total by the tokens of the whole step | the mean of the micro-batches' means |
# | a data-parallel gradient | the same, and make up for the averaging | each worker's own mean |

# %% explain_accumulation-written [markdown]
# A colleague fine-tunes with batches of 32. On a smaller GPU they use 32 micro-batches of one
# example, and divide each mean loss by 32. The data and the seed are the same, but the new model is
# worse at long answers. They say that batching cannot be the cause, as there is no padding at all.
# What has changed, how would you repair it, and what test would show that you had?
#
# ### BEGIN SOLUTION
# Each example now has the same say, where each token had before. So a token of a long answer counts
# for less than a token of a short one. The repair is to count the scored tokens of all 32
# micro-batches first, and to divide each one's summed loss by that count. The test: with dropout
# off, take examples whose completions differ in length, and compare the gradients of one big batch
# with the accumulated ones.
#
# Rubric, a third each: a mean of means gives long answers less weight a token; divide by the tokens
# of the whole step; compare gradients, on completions of unequal length.
# ### END SOLUTION

# %% pretrained [markdown]
# ## The same on a pretrained model (optional)
#
# **This section downloads about 350 MB**, once, and needs Hugging Face's `transformers` package.
# Without that or a connection it says so, and skips. Nothing here is graded.
#
# DistilGPT2 is a decoder-only model of 82 million weights, which others have trained on English
# text. Its **tokeniser** cuts text into subwords. In these tokens, `Ġ` stands for a space.

# %% pretrained-load
gpt = tokenizer = None
if grader.ready("completion_labels"):
    gpt, tokenizer = load_pretrained("distilbert/distilgpt2", "AutoModelForCausalLM")
if gpt:
    for text in ("A wild cat: ", "A wild cat: lynx"):
        print(f"{text!r:19}", tokenizer.tokenize(text))
    print("pad token:", tokenizer.pad_token)

# %% pretrained-lengths [markdown]
# Four words make six tokens. The prompt's last space is a token when it stands alone, but joins
# *lyn* in the whole text. With a prompt length of 5, *lyn* would not be scored. So we tokenise the
# two parts separately, give the space to the completion, and join the ids. We add EOS ourselves,
# and pad with it too.
#
# Given `labels`, the model returns a loss. **Who shifts?** Compare it with the specification.

# %% pretrained-shift
riddles = {"It barks:": " dog", "It pulls the heavy cart:": " ox", "A wild cat:": " lynx"}

if gpt:
    eos = tokenizer.eos_token_id
    encoded = [(tokenizer.encode(q), [*tokenizer.encode(a), eos]) for q, a in riddles.items()]
    gpt_ids, starts, ends = join_and_pad(encoded, pad_id=eos)
    gpt_labels = completion_labels(gpt_ids, starts, ends)

    with torch.no_grad():
        theirs = gpt(gpt_ids, labels=gpt_labels).loss
        by_hand = mean_loss_by_hand(lambda ids: gpt(ids).logits, gpt_ids, gpt_labels)
    print("The model shifts the labels itself:", torch.allclose(theirs, by_hand, atol=1e-3))

# %% pretrained-audit [markdown]
# It does, so never shift them for it. That loss is a mean, which invites the usual loop. `audit` can
# judge a loss too: `reduction="tokens"` demands one vote for each token. Here every row is a
# micro-batch. We only add up their shares; a training loop would call `backward()` on each.


# %% pretrained-audit-run
def usual_step(model, batch, lengths):
    pieces = list(zip(batch["ids"].split(1), batch["labels"].split(1), strict=True))
    return sum(model(ids, labels=labels).loss / len(pieces) for ids, labels in pieces)


if gpt:
    unpadded = [{"ids": gpt_ids[b, :n], "labels": gpt_labels[b, :n]} for b, n in enumerate(ends)]
    checks = {"reduction": "tokens", "skip": ["far more padding"]}  # that trial is slow
    print(grader.audit(gpt, unpadded, call=usual_step, **checks))

# %% pretrained-cure [markdown]
# The cure is an argument, `num_items_in_batch`. Despite its name, it is the number of scored tokens
# in the whole step, and the model divides its total by that. The library's `Trainer` counts and
# passes it for you. In a loop of your own, it is your job.


# %% pretrained-cure-run
def cured_step(model, batch, lengths):
    tokens = (batch["labels"] != -100).sum()  # every row starts with a prompt
    pieces = zip(batch["ids"].split(1), batch["labels"].split(1), strict=True)
    return sum(model(ids, labels=labels, num_items_in_batch=tokens).loss for ids, labels in pieces)


if gpt:
    print(grader.audit(gpt, unpadded, call=cured_step, **checks))

# %% pretrained-eos [markdown]
# Last, some real fine-tuning: six steps on our three riddles, moving only the last block. We do it
# twice from the same weights. The first labels lose every pad id, as those of the library's
# `DataCollatorForLanguageModeling` do. The second are yours.
#
# **Predict, then run.** Both models will learn the three animals. Which will then stop?


# %% pretrained-eos-run
def fine_tuned(labels):
    tuned = copy.deepcopy(gpt).requires_grad_(False)
    last_block = tuned.transformer.h[-1].requires_grad_(True)
    optimizer = torch.optim.AdamW(last_block.parameters(), lr=1e-3)
    for _ in range(6):
        optimizer.zero_grad()
        tuned(gpt_ids, labels=labels).loss.backward()
        optimizer.step()
    return tuned


if gpt:
    without_eos = gpt_labels.masked_fill(gpt_ids == eos, -100)
    for name, chosen in {"pad id masked": without_eos, "your labels": gpt_labels}.items():
        guesses = fine_tuned(chosen)(gpt_ids).logits.argmax(dim=2)  # (B, T)
        answers = [tokenizer.decode(guesses[b, starts[b] - 1 : ends[b] - 2]) for b in range(3)]
        stops = guesses[torch.arange(3), ends - 2] == eos  # (B,)
        print(f"{name:14} {answers}   then EOS: {stops.tolist()}")

# %% next [markdown]
# Only the model that was scored on EOS has learnt to write it.
#
# Next: [14 · Generation](../14_generation/14_generation.ipynb).
