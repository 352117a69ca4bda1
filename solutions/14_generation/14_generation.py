# %% title [markdown]
# # 14 · Generation
#
# After this lesson you can:
#
# - generate from many prompts at once, and get for each what it gets alone;
# - keep a KV cache, with the mask and the positions that go with it;
# - let rows leave and join a running batch, as a server does.
#
# About an hour. Before: [13 · Fine-tuning](../13_fine_tuning/13_fine_tuning.ipynb).
# Next: [15 · Packed rows](../15_packed_rows/15_packed_rows.ipynb).

# %% setup
import time
from functools import partial
from itertools import compress

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

import grader
from grader import pictures
from grader.data.pronunciations import load_pronunciations
from grader.data.vocabulary import EOS, PAD
from grader.training.decoder import TOKENS, Decoder, prompt_ids
from grader.training.generating import as_text, score, token_grid, trained_decoder
from grader.training.pretrained import load_pretrained

# %% one-word [markdown]
# ## One word at a time
#
# Lesson 13's model reads a word's letters and SOS, and goes on with its phonemes. Here it comes
# already trained, and gets about nine phonemes in ten right.
#
# To **generate**, run the model on the prompt, and take the token with the largest logit in the
# last column. That is the **greedy** choice. Add it to the row, and repeat until the model writes
# EOS, or has written `MAX_NEW` tokens. This loop is our **specification**: slow, and plainly
# right.

# %% generate-alone
model = trained_decoder()
MAX_NEW = 24


@torch.no_grad()
def generate_alone(prompt):
    ids = prompt.unsqueeze(0)  # (1, T)
    for _ in range(MAX_NEW):
        token = model(ids)[:, -1].argmax(dim=1, keepdim=True)  # (1, T, V) -> (1, 1)
        ids = torch.cat([ids, token], dim=1)  # (1, T + 1)
        if token == EOS:
            break
    return ids[0, len(prompt) :].tolist()


words = ["dog", "ox", "lynx"]
prompts = [torch.tensor(prompt_ids(word)) for word in words]
for prompt in prompts:
    print(as_text(prompt), "->", as_text(generate_alone(prompt)))

# %% right-padded [markdown]
# ## Which side to pad
#
# In training we padded on the right, and the causal mask kept that padding from every real token.
# So pad the three prompts in the same way, and take five steps for all of them at once.
#
# **Predict, then run.** Which word is sure to get the phonemes that it got alone?


# %% right-padded-run
def pad_prompts(prompts, side="left"):
    ids = pad_sequence(prompts, batch_first=True, padding_value=PAD, padding_side=side)  # (B, T)
    return ids, ids != PAD


@torch.no_grad()
def five_more(ids):
    for _ in range(5):
        ids = torch.cat([ids, model(ids)[:, -1].argmax(dim=1, keepdim=True)], dim=1)
    return ids


right_ids, right_mask = pad_prompts(prompts, side="right")
on_the_right = five_more(right_ids)  # (B, T + 5)

# %% right-padded-picture tags=["drawing"]
# Draws the rows, and outlines each token that the word did not get alone.
alone = [generate_alone(prompt) for prompt in prompts]


def draw_five(batch, title):
    start = batch.size(1) - 5
    differs = [
        (row, start + step)
        for row, wanted in enumerate(alone)
        for step, (token, got) in enumerate(zip(wanted, batch[row, start:], strict=False))
        if token != got
    ]
    note = "Outlined: not the token that the word gets alone."
    return token_grid(batch, rows=words, marked=differs, title=title, note=note)


draw_five(on_the_right, "Padded on the right")

# %% left-padded [markdown]
# Only *lynx*, which has no padding. *dog* has lost its D: its first token was chosen in the last
# column, which is padding, and the model was never trained on its outputs there. *ox* was lucky.
#
# With the padding on the **left**, every prompt ends in the last column, and each new token follows
# its own prompt with no gap.
#
# **Move the sliders.** Is that the whole cure?


# %% play-side tags=["drawing"]
# Draws five steps, under padding that you choose.
def padded_five(side, more_padding):
    amounts = (more_padding, 0) if side == "left" else (0, more_padding)
    batch = F.pad(pad_prompts(prompts, side)[0], amounts, value=PAD)
    return draw_five(five_more(batch), f"Padded on the {side}")


pictures.play(padded_five, side=("left", "right"), more_padding=range(4))

# %% three-repairs [markdown]
# No. The padding now comes *before* the real tokens, so the causal mask lets them read it, and *ox*
# begins with the wrong sound. Left padding needs two more things, which the model takes as
# arguments: each token's position, and which tokens it may see.
#
# ## Positions
#
# Attention has no sense of order, so each token is given a **position**. By default that is its
# column. Alone, *ox* has the positions 0, 1 and 2. In the batch they are shifted by two.

# %% left-batch
ids, mask = pad_prompts(prompts)  # both (B, T)

token_grid(ids, rows=words, title="ids, padded on the left")

# %% two-kinds [markdown]
# Whether that matters depends on the model. With **learned** positions, as in GPT-2, a vector for
# each position is looked up and added to the token's. With **rotary** positions, as in Llama and
# our model, each query and key is turned through an angle that grows with its position. A score
# depends on the angle *between* the two, and so only on their distance.


# %% distances-picture tags=["drawing"]
# Draws the distances between the tokens of ox, for three sets of positions.
def distances(title, *positions):
    names = [f"{token} at {at}" for token, at in zip(("o", "x", "sos"), positions, strict=True)]
    apart = [[query - key for key in positions if key <= query] for query in positions]
    style = {"axes": ("query", "key"), "rows": names, "columns": positions, "owners": [[1] * 3] * 3}
    return pictures.grid(apart, title=title, **style)


pictures.side_by_side(
    distances("Distances: ox alone", 0, 1, 2),
    distances("Shifted", 2, 3, 4),
    distances("With a gap", 0, 1, 4),
)

# %% two-kinds-predict [markdown]
# Left padding makes a shift. Right padding makes a gap, between a prompt and what follows it.
#
# **Predict, then run.** We give *ox* both sets of positions, in our model and in an untrained one
# with learned positions. In which of the four cases are its logits unchanged?

# %% two-kinds-run
torch.manual_seed(0)
ox = prompts[1].unsqueeze(0)  # (1, 3)

for kind, decoder in {"rotary": model, "learned": Decoder(rotary=False)}.items():
    for change, positions in {"shifted": [2, 3, 4], "with a gap": [0, 1, 4]}.items():
        same = torch.allclose(decoder(ox, torch.tensor([positions])), decoder(ox), atol=1e-3)
        print(f"{kind}, {change}: {'the same' if same else 'changed'}")

# %% count-real [markdown]
# Rotary positions forgive a shift, and neither kind forgives a gap. Counting the real tokens is
# right for both. The tool is `cumsum`, a running total along an axis: it turns `[2, 0, 1, 3]` into
# `[2, 2, 3, 6]`. It counts True as 1.

# %% position_ids-statement [markdown]
# Number each row's real tokens from 0, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `mask` | bool `(B, T)`, True where real; padding may come before, after or between real tokens |
# | out | | a `long` tensor `(B, T)`: each real token's position, and 0 in all the padding |
#
# Leave `mask` unchanged.


# %% position_ids-answer
def position_ids(mask):
    """(B, T) -> (B, T): real tokens counted from 0, and 0 in the padding."""
    ### BEGIN SOLUTION
    return (mask.cumsum(dim=1) - 1).masked_fill(~mask, 0)
    ### END SOLUTION


# %% position_ids-example
print(position_ids(mask))
print(position_ids(right_mask))

# %% position_ids-check
grader.check("position_ids", position_ids)

# %% rotary_shift-quiz

# %% cache [markdown]
# ## The KV cache
#
# Our loop runs the whole row again for every new token. But no token can see a later one, so its
# key and value, in every layer, never change. The **KV cache** keeps them.
#
# The first pass, the **prefill**, reads the whole prompt and fills the cache. Each later step reads
# one token, whose query looks at the cached keys and at its own.


# %% cache-picture tags=["drawing"]
# Draws what each pass reads, with no cache and with one.
def passes(title, first_read):
    row = ["o", "x", "sos", "AA", "K", "S"]
    read = [[column >= first_read(step) for column in range(3 + step)] for step in range(4)]
    return pictures.grid(
        [row[: len(flags)] for flags in read],
        axes=("pass", "T"),
        rows=[f"chooses {token}" for token in ("AA", "K", "S", "eos")],
        owners=[[1 if flag else None for flag in flags] for flags in read],
        marked=[(r, c) for r, flags in enumerate(read) for c, flag in enumerate(flags) if flag],
        title=title,
        note=f"Outlined: the {sum(map(sum, read))} tokens that go through the model.",
    )


pictures.side_by_side(
    passes("No cache", lambda step: 0),
    passes("With a cache", lambda step: step and 2 + step),
)

# %% step-method [markdown]
# `model.step(ids, positions, allowed, cache)` takes only the new tokens. It returns their logits,
# and a longer cache. That is a list with a pair `(keys, values)` for each layer, both
# `(B, heads, K, D)`. **K** counts the columns so far. Each of the attention's heads has
# keys and values of its own, D numbers wide.
#
# A prefill and one step should equal the whole pass. *ox* is alone here, so the default positions
# and mask will do.

# %% step-equals-whole
first = torch.tensor([TOKENS.encode(["AA"])])  # (1, 1)

_, ox_cache = model.step(ox)
stepped, longer = model.step(first, cache=ox_cache)  # (1, 1, V)
whole = model(torch.cat([ox, first], dim=1))  # (1, 4, V)

print(len(ox_cache), "layers; keys", tuple(ox_cache[0][0].shape), "->", tuple(longer[0][0].shape))
print("The same logits:", torch.allclose(stepped[:, -1], whole[:, -1], atol=1e-4))

# %% tokens_with_cache-quiz

# %% triangle [markdown]
# ## What a new token may see
#
# In a batch we must say that ourselves. `allowed` is bool `(B, new, K)`: a row for each new token's
# query, a column for each key, old or new, and True where the query may see the key.
#
# **Find the bug.** A causal mask is a lower triangle, and `tril` makes one of any shape. This runs,
# and has the right shape for one query and four keys.

# %% triangle-bug
triangle = torch.ones(1, 1, 4, dtype=torch.bool).tril()  # (B, new, K)
with_triangle, _ = model.step(first, allowed=triangle, cache=ox_cache)

print("After AA, the whole pass chooses", as_text(whole[:, -1].argmax(dim=1)))
print("After AA, this step chooses", as_text(with_triangle[:, -1].argmax(dim=1)))

# %% triangle-picture tags=["drawing"]
# Draws the whole pass's mask beside the step's.
seen = ["o", "x", "sos", "AA"]
of_ox = {
    "true_means": "allowed",
    "axes": ("query", "key"),
    "columns": seen,
    "owners": [[1] * 4] * 4,
}
square = [[key <= query for key in range(4)] for query in range(4)]
pictures.side_by_side(
    pictures.mask(
        square, rows=seen, marked=[(3, k) for k in range(4)], title="The whole pass", **of_ox
    ),
    pictures.mask(triangle[0], rows=["AA"], title="triangle", **of_ox),
)

# %% triangle-explained [markdown]
# `tril` starts from the top left, so it gave AA the *first* row of the whole mask. New tokens need
# the *last* rows. `F.scaled_dot_product_attention` with `is_causal=True` has the same trap: one new
# query sees only the first key.
#
# The padding must be hidden too. A query in the left padding is then allowed no key at all. That
# does no harm here: PyTorch's attention gives it zeros, not NaN, and no real token reads them.

# %% cache_mask-statement [markdown]
# Make `allowed` for the newest tokens of a batch, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `mask` | bool `(B, K)`, True where real, for the cached columns and the new ones; padding may be anywhere |
# | in | `new` | an int from 1 to K: the last `new` columns are the queries |
# | out | | bool `(B, new, K)`, True where the key is real and its column is not after the query's |
#
# The same rule holds for a query that is itself padding. Leave `mask` unchanged.


# %% cache_mask-answer
def cache_mask(mask, new):
    """(B, K) -> (B, new, K): True where one of the last `new` columns may see a key."""
    ### BEGIN SOLUTION
    keys = torch.arange(mask.size(1), device=mask.device)  # (K,)
    queries = keys[-new:].unsqueeze(1)  # (new, 1)
    return mask.unsqueeze(1) & (keys <= queries)  # (B, new, K)
    ### END SOLUTION


# %% cache_mask-example
print(cache_mask(mask, new=2).int())  # 1 for True, which is easier to read

# %% cache_mask-check
grader.check("cache_mask", cache_mask)

# %% prefill [markdown]
# Your two functions make the prefill of a batch, in which every column is new. `grader.audit` runs
# each prompt alone and in several batches, and compares the logits. It says **leak** if the padding
# or another row has changed them.


# %% prefill-defined
@torch.no_grad()
def prefill(ids, mask):
    logits, cache = model.step(ids, position_ids(mask), cache_mask(mask, new=ids.size(1)))
    return logits[:, -1], mask, cache  # the logits are (B, V)


def unmasked(model, ids, lengths):
    return model(ids)[:, -1]


def prefilled(model, ids, lengths):
    return prefill(ids, ids != PAD)[0]


if grader.ready("position_ids", "cache_mask"):
    for call in (unmasked, prefilled):
        report = grader.audit(model, prompts, call=call, padding_side="left")
        print(f"{call.__name__}: {report.verdict}")

# %% mask-grows [markdown]
# ## The mask grows with the cache
#
# The padding has keys in the cache too, and they stay there. So the mask must be kept beside the
# cache, and gain a column at every step.
#
# **Move the slider.** The new tokens share a column. Do they share a position?


# %% play-steps tags=["drawing"]
# Draws the columns of the cache after each step, with each token's position under it.
def after(step):
    written = torch.tensor([row[:step] for row in alone], dtype=torch.long)
    batch = torch.cat([ids, written], dim=1)
    pads = [ids.size(1) - len(prompt) for prompt in prompts]
    tags = [[" "] * n + [f"at {p}" for p in range(batch.size(1) - n)] for n in pads]
    new = range(batch.size(1) - 1 if step else 0, batch.size(1))
    return token_grid(
        batch,
        axes=("B", "K"),
        rows=words,
        tags=tags,
        marked=[(row, column) for row in range(3) for column in new],
        title=f"Step {step}" if step else "The prefill",
        note="Outlined: what the model reads now. The rest is in the cache.",
    )


pictures.play(after, step=range(4))

# %% cached_step-statement [markdown]
# Feed each row one new token, with one call of `model.step` and **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `model` | has `step(ids, positions, allowed, cache)`, which here takes `(B, 1)`, `(B, 1)` and bool `(B, 1, K + 1)` |
# | in | `tokens` | ids `(B,)`; all count as real, whatever the id |
# | in | `mask` | bool `(B, K)`, True where a column of the cache is real; padding may be anywhere |
# | in | `cache` | K columns wide |
# | out | `logits` | floats `(B, V)`, what each row would get alone |
# | out | `mask` | bool `(B, K + 1)` |
# | out | `cache` | K + 1 columns wide |
#
# Leave the inputs unchanged. You may call your `position_ids` and `cache_mask`.


# %% cached_step-answer
def cached_step(model, tokens, mask, cache):
    """Return (logits, mask, cache) after one more token in every row."""
    ### BEGIN SOLUTION
    positions = mask.sum(dim=1, keepdim=True)  # (B, 1): the real tokens before the new one
    mask = torch.cat([mask, mask.new_ones(len(mask), 1)], dim=1)  # (B, K + 1)
    logits, cache = model.step(tokens.unsqueeze(1), positions, mask.unsqueeze(1), cache)
    return logits[:, -1], mask, cache
    ### END SOLUTION


# %% cached_step-example
# The cache of ox, behind two columns of junk that the mask calls padding.
padded_cache = [tuple(x[:, :, [2, 2, 0, 1, 2]] for x in pair) for pair in ox_cache]

your_logits, your_mask, your_cache = cached_step(model, first[0], mask[1:2], padded_cache)
print("After AA:", as_text(your_logits.argmax(dim=1)))
print("As in the whole pass:", torch.allclose(your_logits, whole[:, -1], atol=1e-4))
print(your_mask)
print(your_cache[0][0].shape)

# %% cached_step-check
grader.check("cached_step", cached_step)

# %% rows-end [markdown]
# ## Rows that end
#
# Rows end on different steps, and a model does not stop at EOS: in our five steps, *dog* and *ox*
# went on after it. The batch has to run until its slowest row has ended. Until then, a flag for
# each row remembers whether it has, and such a row writes padding.

# %% rows-end-picture tags=["drawing"]
# Draws what the three words should write, with each row's flag after each step.
wanted = pad_sequence([torch.tensor(row) for row in alone], batch_first=True)
token_grid(
    wanted,
    axes=("B", "N"),
    rows=words,
    tags=[["ended" if token in (EOS, PAD) else " " for token in row] for row in wanted.tolist()],
    title="The completions",
)

# %% write_completions-statement [markdown]
# Write the greedy loop that follows a prefill, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `step` | `step(tokens, mask, cache)` takes ids `(B,)`, and returns the next `(logits, mask, cache)` |
# | in | `logits` | floats `(B, V)` from the prefill, which choose each row's first token |
# | in | `mask`, `cache` | from the prefill, to hand on to `step` |
# | in | `max_new` | the most tokens that a row may write, at least 1 |
# | in | `eos_id`, `pad_id` | two ints, which may be equal |
# | out | | a `long` tensor `(B, N)`: each row's tokens up to and including its first `eos_id`, then `pad_id` |
#
# Stop as soon as every row has ended, or after `max_new` tokens, so that N is the length of the
# longest completion. Until then `step` needs an id for every row; for one that has ended, any will
# do. Leave the inputs unchanged.


# %% write_completions-answer
def write_completions(step, logits, mask, cache, max_new, eos_id, pad_id):
    """Return the greedy completions (B, N), padded on the right."""
    ### BEGIN SOLUTION
    ended = torch.zeros(len(logits), dtype=torch.bool, device=logits.device)  # (B,)
    columns = []
    while True:
        tokens = logits.argmax(dim=1).masked_fill(ended, pad_id)  # (B,)
        columns.append(tokens)
        ended = ended | (tokens == eos_id)
        if ended.all() or len(columns) == max_new:
            return torch.stack(columns, dim=1)  # (B, N)
        logits, mask, cache = step(tokens, mask, cache)
    ### END SOLUTION


# %% write_completions-example
def count_down(tokens, mask, cache):  # stands in for a model: after 5 it chooses 4, and so on
    return F.one_hot((tokens - 1) % 10, 10).float(), mask, cache


starts = F.one_hot(torch.tensor([4, 3, 6]), 10).float()  # (B, V)
print(write_completions(count_down, starts, mask, [], max_new=8, eos_id=2, pad_id=0))

# %% write_completions-check
grader.check("write_completions", write_completions)

# %% together [markdown]
# ## All together
#
# Your four pieces make a generator. To see what the cache is worth, we also make one without it,
# which keeps the ids in the cache's place and does the prefill again at every step.


# %% generate-defined
def uncached_step(tokens, mask, ids):
    ids = torch.cat([ids, tokens.unsqueeze(1)], dim=1)
    logits, mask, _ = prefill(ids, ids != PAD)
    return logits, mask, ids


@torch.no_grad()
def generate(prompts, batch_size=100, side="left", use_cache=True):
    completions = []
    for start in range(0, len(prompts), batch_size):
        ids, mask = pad_prompts(prompts[start : start + batch_size], side)
        logits, mask, cache = prefill(ids, mask)
        step, kept = (partial(cached_step, model), cache) if use_cache else (uncached_step, ids)
        rows = write_completions(step, logits, mask, kept, MAX_NEW, EOS, PAD)
        completions += [[token for token in row if token != PAD] for row in rows.tolist()]
    return completions


pieces = ("position_ids", "cache_mask", "cached_step", "write_completions")
if grader.ready(*pieces):
    for word, completion in zip(words, generate(prompts), strict=True):
        print(word, "->", as_text(completion))

# %% measure [markdown]
# Now 1,000 words that the model was not trained on, in batches of 100. The **phoneme error rate**
# counts the phonemes that must be changed, added or removed to match the dictionary, as a share of
# the dictionary's. We try three right ways, and then your generator padded on the right, with its
# mask and positions kept. One word at a time is slow, so give it a moment.

# %% measure-run tags=["nbval-ignore-output"]
if grader.ready(*pieces):
    _, held_out = load_pronunciations(final=True)
    sample = list(held_out)[::2][:1000]
    many = [torch.tensor(prompt_ids(word)) for word in sample]
    ways = {
        "one at a time": lambda: [generate_alone(prompt) for prompt in many],
        "no cache": lambda: generate(many, use_cache=False),
        "cache": lambda: generate(many),
        "padded on the right": lambda: generate(many, side="right"),
    }
    written, seconds, errors, results = {}, {}, {}, {}
    for name, way in ways.items():
        started = time.perf_counter()
        written[name] = way()
        seconds[name] = results[f"{name}, seconds"] = time.perf_counter() - started
        errors[name] = results[f"{name}, error rate"] = score(written[name], sample, held_out)
        print(f"{name:20} {seconds[name]:5.2f} seconds   phoneme error rate {errors[name]:.1%}")

# %% measure-picture tags=["drawing", "nbval-ignore-output"]
# Draws the times of the three right ways.
if grader.ready(*pieces):
    times = {name: seconds[name] for name in ("one at a time", "no cache", "cache")}
    gains = [times[name] / times["cache"] for name in ("no cache", "one at a time")]
    title = "The cache: {:.1f} times as fast as none, {:.0f} times one at a time".format(*gains)
    pictures.show(pictures.bars(times, title=title, unit="seconds for 1,000 words"))

# %% measure-same
if grader.ready(*pieces):
    for name in ("no cache", "cache", "padded on the right"):
        print(f"{name}, all 1,000 as alone:", written[name] == written["one at a time"])
    print("Phoneme error rate at most 11%:", errors["cache"] <= 0.11)
    print(
        "On the right, at least twice that:", errors["padded on the right"] >= 2 * errors["cache"]
    )

# %% penalty [markdown]
# ## Other ways to choose
#
# Batching must not change what is done to the logits, either. A greedy model tends to repeat
# itself, so a **penalty** often lowers the logits of the tokens that a row already holds.
#
# Here are the three words with lesson 02's small ids, and a vocabulary of ten, whose logits are all
# 0. As often happens, the pad id is also EOS. Here both are 0.
#
# **Find the bug.** What will this penalty do to the short rows?

# %% penalty-bug
small_ids = torch.tensor([[0, 3, 1, 4], [0, 0, 1, 5], [9, 2, 6, 5]])  # (B, T)
penalised = torch.zeros(3, 10)  # (B, V)

for row, tokens in zip(penalised, small_ids, strict=True):
    row[tokens.unique()] -= 2.0

# %% penalty-picture tags=["drawing"]
# Draws the ids and the penalised logits.
pictures.side_by_side(
    pictures.grid(small_ids, padding=small_ids == 0, rows=words, letters=True, title="small_ids"),
    pictures.grid(
        penalised,
        axes=("B", "V"),
        rows=words,
        columns=["EOS", *range(1, 10)],
        marked=[(0, 0), (1, 0)],
        title="penalised",
        note="Outlined: alone, these are 0.",
    ),
)

# %% penalty-explained [markdown]
# They are penalised for their padding, which is EOS. So a prompt becomes less likely to end,
# because a longer one shares its batch.
#
# The cure needs to know which ids each row holds. Lesson 01's `F.one_hot(ids, V)` says that for
# each slot, as `(B, T, V)`. And `any(dim=...)` says whether anything along an axis is True.

# %% penalise_repeats-statement [markdown]
# Subtract `penalty` from the logit of each id that is among the row's own real tokens, once however
# often it occurs. Use **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `logits` | floats `(B, V)` |
# | in | `ids` | `(B, T)`, each from 0 to V − 1; the padding may hold any of these, even one that is also real |
# | in | `mask` | bool `(B, T)`, True where real; padding may be anywhere |
# | in | `penalty` | a positive number |
# | out | | floats `(B, V)` |
#
# Leave the inputs unchanged.


# %% penalise_repeats-answer
def penalise_repeats(logits, ids, mask, penalty):
    """Return the logits (B, V), lower by `penalty` for the ids that each row really holds."""
    ### BEGIN SOLUTION
    # Each slot adds to the count of its id: 1 if it is real, and 0 if it is padding.
    counts = ids.new_zeros(logits.shape).scatter_add(1, ids, mask.long())  # (B, V)
    return logits - penalty * (counts > 0)
    ### END SOLUTION


# %% penalise_repeats-example
print(penalise_repeats(torch.zeros(3, 10), small_ids, small_ids != 0, penalty=2.0))

# %% penalise_repeats-check
grader.check("penalise_repeats", penalise_repeats)

# %% draws [markdown]
# For variety, a model can **sample**: `torch.multinomial` draws each token at random, by its
# probability. A **seed** makes the draws repeat. But one seed gives one stream of numbers, which
# the rows share out, so a row's luck depends on the others. A `torch.Generator` is a stream that
# you can give to one prompt alone.
#
# Here every token is equally likely. *ox* draws ten, alone and as row 1 of three.


# %% draws-run
def with_one_stream(probabilities, seed):
    torch.manual_seed(seed)
    return torch.cat([torch.multinomial(probabilities, 1) for _ in range(10)], dim=1)  # (B, 10)


def with_own_streams(probabilities, seeds):
    streams = [torch.Generator(probabilities.device).manual_seed(seed) for seed in seeds]
    rows = list(zip(probabilities, streams, strict=True))
    steps = [
        torch.stack([torch.multinomial(p, 1, generator=g) for p, g in rows]) for _ in range(10)
    ]
    return torch.cat(steps, dim=1)  # (B, 10)


even = torch.full((3, 10), 0.1)  # (B, V)
shared = with_one_stream(even[1:2], 7)[0], with_one_stream(even, 7)[1]
own = with_own_streams(even[1:2], [7])[0], with_own_streams(even, [3, 7, 5])[1]
print("One stream, the same as alone:", torch.equal(*shared))
print("Its own stream, the same as alone:", torch.equal(*own))


# %% draws-picture tags=["drawing"]
# Draws who gets which number of a stream, over three steps.
def dealt(title, number_of):
    numbers = [[f"#{number_of(row, step)}" for step in range(3)] for row in range(3)]
    note = "Alone, ox gets the draws #1, #2 and #3."
    return pictures.grid(numbers, axes=("B", "step"), rows=words, title=title, note=note)


pictures.side_by_side(
    dealt("One stream for the batch", lambda row, step: 3 * step + row + 1),
    dealt("A stream for each prompt", lambda row, step: step + 1),
)

# %% seeded_requests-quiz

# %% continuous [markdown]
# ## Continuous batching
#
# A server has a queue of prompts, called **requests**, and only so many **places** for rows. In our
# batches, a row that has ended keeps its place until the slowest is done. In **continuous
# batching** it leaves at once, and the next request takes its place.
#
# **Move the slider.** The queue is *dog*, *ox*, *lynx*, *bee*, *caterpillar* and *yak*. In each
# **round**, every row writes one token, shown by its word's initial.


# %% play-timetable tags=["drawing"]
# Draws which request each place in the batch works on, in each round.
queue = [*words, "bee", "caterpillar", "yak"]
queued = [torch.tensor(prompt_ids(word)) for word in queue]
needs = [len(generate_alone(prompt)) for prompt in queued]


def timetable(title, places, waits):
    lanes = [[] for _ in range(places)]

    def level():
        width = max(map(len, lanes))
        for lane in lanes:
            lane += [-1] * (width - len(lane))

    for request, tokens in enumerate(needs):
        if waits and request % places == 0:
            level()
        min(lanes, key=len).extend([request] * tokens)
    level()
    cells = [[queue[request][0] if request >= 0 else " " for request in lane] for lane in lanes]
    return pictures.grid(cells, owners=lanes, axes=("places", "rounds"), title=title)


def both_timetables(places):
    return pictures.side_by_side(
        timetable("Batch after batch", places, waits=True),
        timetable("Continuous", places, waits=False),
    )


pictures.play(both_timetables, places=(2, 3, 4))

# %% leaving [markdown]
# A row that leaves must leave the mask and every tensor of the cache. And since each step adds a
# column, a batch that never empties would grow for ever. So we also cut the columns that no
# remaining row uses. That moves tokens to other columns, which is safe because your positions come
# from the mask.

# %% leaving-picture tags=["drawing"]
# Draws the batch before and after lynx leaves.
pictures.side_by_side(
    token_grid(ids, axes=("B", "K"), rows=words, title="The columns of the cache"),
    token_grid(ids[:2, 1:], axes=("B", "K"), rows=words[:2], title="After lynx has left"),
)

# %% keep_rows-statement [markdown]
# Keep some rows of a batch, in their order, and drop each column that is padding in all of those.
# Use **no loop over the batch**; a loop over the layers is fine.
#
# | | | |
# |---|---|---|
# | in | `mask` | bool `(B, K)`, True where real, padded on the left |
# | in | `cache` | a list with a pair `(keys, values)` for each layer, both `(B, heads, K, D)` |
# | in | `keep` | bool `(B,)`, True for a row that stays; at least one does |
# | out | `mask`, `cache` | in the same forms, with the rows and columns that are left |
#
# Leave the inputs unchanged, the list too.


# %% keep_rows-answer
def keep_rows(mask, cache, keep):
    """Return (mask, cache) for the rows that stay, with no empty column."""
    ### BEGIN SOLUTION
    mask = mask[keep]  # (rows that stay, K)
    width = int(mask.sum(dim=1).max())  # every row ends in the last column
    cache = [(keys[keep, :, -width:], values[keep, :, -width:]) for keys, values in cache]
    return mask[:, -width:], cache
    ### END SOLUTION


# %% keep_rows-example
# The ids stand in for keys, with one layer, one head and D = 1, so that you can follow them by eye.
small_keys = small_ids.float()[:, None, :, None]  # (B, 1, K, 1)
small_cache = [(small_keys, -small_keys)]

your_mask, your_cache = keep_rows(small_ids != 0, small_cache, torch.tensor([True, True, False]))
print(your_mask)
print(your_cache[0][0][:, 0, :, 0])

# %% keep_rows-check
grader.check("keep_rows", keep_rows)

# %% joining [markdown]
# A new request gets a prefill of its own, so its cache has another width. To join the two, pad the
# narrower on the left.
#
# `F.pad(x, (2, 0))` puts two zeros at the start of the last axis, and none at its end. For a bool
# tensor, zero is False. Each further pair of numbers is for the axis before.

# %% joining-picture tags=["drawing"]
# Draws lynx under way, ox after its prefill, and the two joined.
lynx_so_far = torch.tensor([[*prompts[2], *alone[2][:1]]])
joined = pad_prompts([lynx_so_far[0], prompts[1]])[0]
pictures.side_by_side(
    token_grid(lynx_so_far, axes=("B", "K"), rows=["lynx"], owners=[[2] * 6], title="Running"),
    token_grid(ox, axes=("B2", "K2"), rows=["ox"], owners=[[1] * 3], title="New"),
    token_grid(
        joined, axes=("B + B2", "K"), rows=["lynx", "ox"], owners=[[2] * 6, [1] * 6], title="Joined"
    ),
)

# %% join_rows-statement [markdown]
# Put new rows under those of a running batch, with **no loop over the batch**. Either may be the
# wider. Widen the other on the left, with False in its mask and zeros in its keys and values.
#
# | | | |
# |---|---|---|
# | in | `mask`, `cache` | bool `(B, K)`, and for each layer a pair of `(B, heads, K, D)` |
# | in | `new_mask`, `new_cache` | the same, with B2 rows and K2 columns |
# | out | `mask`, `cache` | the same, with B + B2 rows, and as many columns as the wider has |
#
# Leave the inputs unchanged, the lists too.


# %% join_rows-answer
def join_rows(mask, cache, new_mask, new_cache):
    """Return (mask, cache) for the old rows and then the new ones, padded on the left."""
    ### BEGIN SOLUTION
    width = max(mask.size(1), new_mask.size(1))

    def join(*parts):  # each (rows, heads, columns, D)
        return torch.cat([F.pad(part, (0, 0, width - part.size(2), 0)) for part in parts])

    masks = [F.pad(part, (width - part.size(1), 0)) for part in (mask, new_mask)]
    layers = zip(cache, new_cache, strict=True)
    return torch.cat(masks), [(join(k, new_k), join(v, new_v)) for (k, v), (new_k, new_v) in layers]
    ### END SOLUTION


# %% join_rows-example
new_keys = torch.tensor([7.0, 8.0]).view(1, 1, 2, 1)  # one row of two tokens
new_mask = torch.tensor([[True, True]])

your_mask, your_cache = join_rows(small_ids != 0, small_cache, new_mask, [(new_keys, -new_keys)])
print(your_mask)
print(your_cache[0][0][:, 0, :, 0])

# %% join_rows-check
grader.check("join_rows", join_rows)

# %% server [markdown]
# Here is the server. In each round, requests join, every row writes a token, and the rows that have
# ended leave. A request's row number keeps changing, so `running` says which request is in which
# row.


# %% serve-defined
@torch.no_grad()
def serve(prompts, places=100):
    completions = [[] for _ in prompts]
    waiting, running, rounds = list(range(len(prompts))), [], 0
    while waiting or running:
        free = places - len(running)
        joining, waiting = waiting[:free], waiting[free:]
        if joining:
            new_logits, *newcomers = prefill(*pad_prompts([prompts[i] for i in joining]))
            if not running:
                logits, (mask, cache) = new_logits, newcomers
            else:
                logits = torch.cat([logits, new_logits])
                mask, cache = join_rows(mask, cache, *newcomers)
            running += joining

        tokens, rounds = logits.argmax(dim=1), rounds + 1  # (rows,)
        for request, token in zip(running, tokens.tolist(), strict=True):
            completions[request].append(token)

        stays = [completions[i][-1] != EOS and len(completions[i]) < MAX_NEW for i in running]
        running = list(compress(running, stays))  # those for which `stays` is True
        if running:
            keep = torch.tensor(stays, device=tokens.device)  # (rows,)
            logits, mask, cache = cached_step(model, tokens[keep], *keep_rows(mask, cache, keep))
    return completions, rounds


# %% serve-run tags=["nbval-ignore-output"]
if grader.ready(*pieces, "keep_rows", "join_rows"):
    started = time.perf_counter()
    served, rounds = serve(many)
    results["continuous, seconds"] = time.perf_counter() - started

    lengths = [len(completion) for completion in served]
    batch_rounds = sum(max(lengths[start : start + 100]) for start in range(0, 1000, 100))
    results |= {"cache, rounds": batch_rounds, "continuous, rounds": rounds}
    for name, way in {"batch after batch": "cache", "continuous": "continuous"}.items():
        taken, spent = results[f"{way}, rounds"], results[f"{way}, seconds"]
        busy = sum(lengths) / (100 * taken)
        print(f"{name:18} {taken:3} rounds   {busy:.0%} of places busy   {spent:.2f} seconds")

# %% serve-same
if grader.ready(*pieces, "keep_rows", "join_rows"):
    print("All 1,000 as alone:", served == written["one at a time"])
    print("At most two thirds of the rounds:", rounds <= batch_rounds * 2 / 3)

# %% rounding [markdown]
# Far fewer rounds, but expect about the same time. Our words are short, so most rounds also pay for
# a prefill, and for copying the cache. The gain grows when one completion has ten tokens and the
# next a thousand: no request waits for a slower one, and no row works on padding for long.
#
# ## Rounding
#
# One difference is left, which no mask removes. A computer rounds after every addition, so a sum
# depends on its order, and PyTorch may choose another order for a batch of another shape.
#
# **Predict, then run.** Token 0 has the logit 8, and token 1 has 8 + 0.03 + 0.03. Which wins, in
# `bfloat16`, a 16-bit type that large models often use?

# %% rounding-run
large, small = torch.tensor([8.0, 0.03], dtype=torch.bfloat16)

for total in ((large + small) + small, large + (small + small)):
    two_logits = torch.stack([large, total])
    print(two_logits.tolist(), "-> token", two_logits.argmax().item())

# %% rounding-explained [markdown]
# In a near tie, rounding chooses the token, and all that follows is built on it. So when a
# completion differs in a batch, compare the logits at the first token that differs. Rounding moves
# only their last digits. Run both again in `float64`: rounding all but vanishes, and a leak stays
# as large as it was. `grader.audit` makes that test for you, when you give it logits.

# %% generation_symptoms-quiz

# %% recap [markdown]
# ## Recap
#
# | for | do this | not this |
# |---|---|---|
# | prompts `(B, T)` | pad on the left, and hide the padding | pad on the right |
# | positions `(B, T)` | count the real tokens | number the columns |
# | `allowed`, `(B, new, K)` | real keys, in the last rows of the triangle | `tril` or `is_causal` on fewer queries than keys |
# | the mask `(B, K)` | add a column at every step | drop it after the prefill |
# | a row that has ended | flag it and pad it, or let it leave | stop at the first EOS |
# | a penalty or a draw | the row's own real tokens; its own generator | the padded row; one seed for the batch |
# | a cache `(B, heads, K, D)` | cut and pad it just as its mask | change one without the other |

# %% explain_busy_server-written [markdown]
# A colleague's server generates greedily, in `float32`. Its answers are good at night, when
# requests come one at a time. By day, short prompts often get a poor answer, and the longest prompt
# of a batch never does. The colleague blames rounding. Say why that is unlikely, name two faults
# that fit, and describe a test that tells a fault from rounding.
#
# ### BEGIN SOLUTION
# Rounding flips only near ties, so it is rare, gives an answer that is about as good, and would not
# spare the longest prompt. That prompt is the one with no padding, so the padding is leaking. The
# prompts may be padded on the right, or the mask may be missing, or dropped after the prefill.
# Positions may be column numbers, or a penalty may count the padding. The test: run a short prompt
# alone and beside a long one, and compare the logits at each step. Rounding changes only their last
# digits, and nearly vanishes in `float64`.
#
# Rubric, a third each: the pattern follows the padding, which rounding would not; two faults that
# touch only padded rows; the test compares logits, alone and batched, and judges the size.
# ### END SOLUTION

# %% pretrained [markdown]
# ## Optional: the same in `transformers`
#
# This section downloads DistilGPT2, about 350 MB, once. It is not graded, and it waits until your
# `position_ids` has passed.
#
# The library's `generate` keeps the cache, the mask and the positions for you. But the tokenizer
# chooses the side, and this one pads on the right unless it is told.

# %% pretrained-sides
gpt2 = None
if grader.ready("position_ids"):
    gpt2, tokenizer = load_pretrained("distilbert/distilgpt2", "AutoModelForCausalLM")

if gpt2:
    tokenizer.pad_token = tokenizer.eos_token  # it has no pad token of its own
    texts = ["The dog barked at the", "An ox is", "The lynx is a wild cat that lives in the"]
    for side in ("right", "left"):
        batch = tokenizer(texts, padding=True, padding_side=side, return_tensors="pt")
        generated = gpt2.generate(**batch, max_new_tokens=4, do_sample=False)  # (B, T + 4)
        print(f"{side:5}", tokenizer.batch_decode(generated[:, batch["input_ids"].size(1) :]))

# %% pretrained-forward [markdown]
# So pass `padding_side="left"`. Now suppose that you give that batch to the model itself, to score
# it. A plain forward pass does not make positions from the mask, and GPT-2's are learned. The cure
# is your own function. `grader.audit` tries all four ways.


# %% pretrained-audit
def next_token(gpt2, batch, lengths):
    return gpt2.generate(**batch, max_new_tokens=1, do_sample=False)[:, -1]


def forward(gpt2, batch, lengths):
    return gpt2(**batch).logits


def with_positions(gpt2, batch, lengths):
    return gpt2(**batch, position_ids=position_ids(batch["attention_mask"].bool())).logits


if gpt2:
    rows = [dict(tokenizer(text)) for text in texts]  # input_ids and attention_mask, unpadded
    tries = (next_token, "right"), (next_token, "left"), (forward, "left"), (with_positions, "left")
    for call, side in tries:
        report = grader.audit(gpt2, rows, call=call, padding_side=side, skip=["far more padding"])
        found = report.verdict if report.ok else f"{report.verdict}, cause {report.cause}"
        print(f"{call.__name__}, padded on the {side}: {found}")

# %% next [markdown]
# Next: [15 · Packed rows](../15_packed_rows/15_packed_rows.ipynb).
