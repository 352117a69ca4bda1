# %% title [markdown]
# # 11 · The Transformer and its masks
#
# After this lesson you can:
#
# - build an `nn.Transformer`, and say what each of its arguments does;
# - give each of its six masks the right shape, dtype and meaning of True;
# - train one to pronounce words, and show that batching does not change what it says.
#
# A little over an hour. Before: [10 · Attention](../10_attention/10_attention.ipynb).
# Next: [12 · Bug hunt](../12_bug_hunt/12_bug_hunt.ipynb).

# %% setup
import time
import warnings

import torch
import torch.nn.functional as F
from torch import nn

import grader
from grader import pictures

# PyTorch comments on an optional speed-up, nested tensors. No answer depends on it.
warnings.filterwarnings("ignore", message=".*nested.tensor")

# %% self-attention [markdown]
# ## Every letter reads every letter
#
# In lesson 10, a query scored each key, a softmax turned the scores into weights, and the result
# was a weighted mean of the values. A **Transformer** drops the LSTM and keeps the attention. In
# **self-attention**, one sequence supplies the queries, the keys and the values, so all its slots
# read each other at once.
#
# `F.scaled_dot_product_attention(queries, keys, values)` does the arithmetic. With queries of
# zeros all keys score alike, so each output is the plain mean of the values. Here the
# values are the ids themselves.
#
# **Predict, then run.** Alone, *ox* is `[1, 5]` and both its outputs are 3. What are they in the
# batch?

# %% self-attention-damage
words = ["dog", "ox", "lynx"]
ids = torch.tensor([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])  # (B, S)
lengths = torch.tensor([3, 2, 4])  # (B,)

values = ids.float().unsqueeze(2)  # (B, S, 1)
means = F.scaled_dot_product_attention(torch.zeros_like(values), values, values)  # (B, S, 1)

# %% self-attention-picture tags=["drawing"]
# Draws the ids, and `means`.
by_word = {"axes": ("B", "S"), "rows": words, "lengths": lengths}
pictures.side_by_side(
    pictures.grid(ids, title="The ids", letters=True, **by_word),
    pictures.follow(
        lambda x: F.scaled_dot_product_attention(torch.zeros_like(x), x, x).squeeze(2),
        values,
        title="After self-attention",
        note="Hatched where the padding reaches.",
        **by_word,
    ),
)

# %% no-packing [markdown]
# They are 1.5: the padding took half the weight. A one-way LSTM at least left the real steps
# alone. Here every output of a short word is spoilt, and packing is no cure, because attention
# takes no `PackedSequence`. The cure is masks.
#
# ## Layers and heads
#
# An **encoder layer** has two blocks: self-attention, then a **feed-forward** block of two `Linear`
# layers, which works on each slot separately. Each block's result is added to its input. **Layer
# norm** rescales each slot's vector, by itself, to a standard size. So within a layer, slots meet
# only in attention, and only attention needs a mask.

# %% layer-picture tags=["drawing"]
# Draws one encoder layer.
pictures.flow(
    "vectors\n(B, S, E)",
    "add self-attention,\nthen layer norm",
    "slots mixed\n(B, S, E)",
    "add feed-forward,\nthen layer norm",
    "output\n(B, S, E)",
    title="One encoder layer",
    note="The shape never changes, so layers can be stacked.",
)

# %% heads [markdown]
# Every vector in the model has one width, E, which PyTorch calls `d_model`. Attention cuts it into
# equal pieces, called **heads**, and each head attends by itself. One head can watch the previous
# letter while another watches the next. The pieces must be equal, so E must be a multiple of
# their number.

# %% heads-picture
try:
    nn.Transformer(d_model=10, nhead=4)
except (AssertionError, ValueError):
    print("Refused: 10 numbers cannot be shared between 4 heads.")


# %% heads-drawn tags=["drawing"]
# Draws one slot, cut into heads.
pictures.grid(
    torch.arange(8).view(2, 4),
    axes=("heads", "features"),
    sequence_axis=None,
    title="The 8 features of one slot, shared between 2 heads",
)

# %% head_width-quiz

# %% whole-model [markdown]
# ## `nn.Transformer`
#
# `nn.Transformer` is an encoder and a decoder, each a stack of layers. The encoder's output, one
# vector for each source slot, is again the memory. A **decoder layer** has one more block:
# after self-attention comes **cross-attention**, where the target's slots are the queries and the
# memory gives the keys and values, as in lesson 10.
#
# It takes vectors and returns vectors. The embeddings before it and the `Linear` after it are
# yours to add.

# %% whole-model-picture tags=["drawing"]
# Draws what the two halves take and give.
pictures.show(pictures.flow("source\n(B, S, E)", "model.encoder", "memory\n(B, S, E)"))
pictures.flow("target (B, T, E)\nand the memory", "model.decoder", "output\n(B, T, E)")

# %% arguments [markdown]
# These are all its arguments.
#
# | argument | default | what it sets |
# |---|---|---|
# | `d_model` | 512 | E, the width of every input and output vector |
# | `nhead` | 8 | the number of heads in each attention |
# | `num_encoder_layers` | 6 | the depth of the encoder |
# | `num_decoder_layers` | 6 | the depth of the decoder |
# | `dim_feedforward` | 2048 | the width between the feed-forward block's two `Linear` layers |
# | `dropout` | 0.1 | the share of values zeroed at random in training mode, as in lesson 08 |
# | `activation` | ReLU | the function between those two layers: `"relu"` (negatives become 0), `"gelu"` (a smooth version) or your own |
# | `custom_encoder` | `None` | a module to use in place of the encoder |
# | `custom_decoder` | `None` | a module to use in place of the decoder |
# | `layer_norm_eps` | 1e-5 | a small number that keeps layer norm from dividing by zero |
# | `batch_first` | `False` | `True` for `(B, T, E)`; `False` for `(T, B, E)` |
# | `norm_first` | `False` | `True` puts layer norm before each block, which often trains more steadily |
# | `bias` | `True` | whether the `Linear` layers and layer norms have a bias |
# | `device`, `dtype` | `None` | where the weights are made, and of what type |
#
# A module starts in **training mode**. `model.eval()` puts it in **eval mode**, which turns dropout
# off, and `model.train()` goes back. Compare outputs only when dropout is off.
#
# The default sizes are those of the first Transformer, from 2017. Here it is, on 16 sequences of
# 10 steps.

# %% full-size
if grader.ready():  # it is large, so it is skipped while your work is graded
    full_size = nn.Transformer(
        d_model=512, nhead=8, num_encoder_layers=6, num_decoder_layers=6, batch_first=True
    )
    with torch.no_grad():
        output = full_size(torch.randn(16, 10, 512), torch.randn(16, 10, 512))  # source, target
    print(output.shape)
    print(f"{sum(weight.numel() for weight in full_size.parameters()):,} weights")
    del full_size

# %% custom-parts [markdown]
# The two stacks can be built alone, from a layer and a depth, and handed in. That is how to give
# them different settings. A custom part keeps its own settings, but `nn.Transformer` draws its
# weight matrices afresh, so load any trained weights afterwards. We use this tiny model, and its
# two parts, for the rest of the lesson. Random vectors stand in for an embedded target.

# %% custom-parts-built
torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(8, nhead=2, dim_feedforward=16, dropout=0.0, batch_first=True)
encoder = nn.TransformerEncoder(layer, num_layers=2)

layer = nn.TransformerDecoderLayer(8, nhead=4, dim_feedforward=32, dropout=0.0, batch_first=True)
decoder = nn.TransformerDecoder(layer, num_layers=1)

tiny = nn.Transformer(8, custom_encoder=encoder, custom_decoder=decoder, batch_first=True)

embedding = nn.Embedding(10, 8).requires_grad_(False)
source = embedding(ids)  # (B, S, E)
target = torch.randn(3, 6, 8)  # (B, T, E)
print("memory", tiny.encoder(source).shape)
print("output", tiny(source, target).shape)

# %% batch-first-bug [markdown]
# Our main tool is an experiment: change one thing, and see which outputs move. `moved` finds
# them.
#
# **Find the bug.** `suspect` runs, and returns the right shape. We change the first letter of
# *lynx*, and nothing else. Which outputs ought to move, and which do?


# %% batch-first-damage
def moved(before, after):
    """Two outputs (B, T, E) -> (B, T): True at the slots where they differ."""
    return ~torch.isclose(before, after, atol=1e-5).all(dim=2)


suspect = nn.Transformer(8, 2, 1, 1, dim_feedforward=16, dropout=0.0)

with_aynx = source.clone()
with_aynx[2, 0] = embedding.weight[7]  # lynx becomes aynx

in_tiny = moved(tiny.encoder(source), tiny.encoder(with_aynx))  # (B, S)
in_suspect = moved(suspect.encoder(source), suspect.encoder(with_aynx))  # (B, S)


# %% batch-first-picture tags=["drawing"]
# Draws which slots moved, in each model.
def draw_moved(flags, **options):
    labels = [["moved" if flag else "same" for flag in row] for row in flags]
    marked = [(r, c) for r, row in enumerate(flags) for c, flag in enumerate(row) if flag]
    return pictures.grid(labels, marked=marked, **options)


pictures.side_by_side(
    draw_moved(in_tiny, title="tiny", **by_word), draw_moved(in_suspect, title="suspect", **by_word)
)

# %% batch-first-explained [markdown]
# In `suspect` the change runs down a column, into the other words. Like an LSTM, a Transformer is
# time-major unless told otherwise. It took our three words for three steps, and no shape gave it
# away.

# %% time_major_transformer-quiz

# %% small_transformer-statement [markdown]
# Build the Transformer that you will train at the end of this lesson.
#
# | | | |
# |---|---|---|
# | in | `width`, `heads` | E, and the number of heads |
# | in | `encoder_layers`, `decoder_layers` | the two depths |
# | out | | an `nn.Transformer` |
#
# It takes batches `(B, T, E)`. Its feed-forward blocks are three times as wide as E. It has no
# dropout, and its layer norm comes before each block.


# %% small_transformer-answer
def small_transformer(width, heads, encoder_layers, decoder_layers):
    """Return an nn.Transformer of these sizes."""
    ### BEGIN SOLUTION
    return nn.Transformer(
        d_model=width,
        nhead=heads,
        num_encoder_layers=encoder_layers,
        num_decoder_layers=decoder_layers,
        dim_feedforward=3 * width,
        dropout=0.0,
        batch_first=True,
        norm_first=True,
    )
    ### END SOLUTION


# %% small_transformer-example
yours = small_transformer(width=8, heads=2, encoder_layers=2, decoder_layers=1)
print(len(yours.encoder.layers), "+", len(yours.decoder.layers), "layers")
print(yours.encoder.layers[0].linear1)
print(yours(source, target).shape)

# %% small_transformer-check
grader.check("small_transformer", small_transformer)

# %% key-padding [markdown]
# ## Hiding the padding
#
# A **key padding mask** has a row for each sequence and a column for each key: `(B, S)`, even for
# a time-major model. It names the keys that no query may see, so **True means hidden**. That is the
# opposite of lesson 02's masks, where True meant real.

# %% key-padding-picture
padding = ids == 0  # (B, S)

pictures.mask(padding, true_means="hidden", axes=("B", "S"), rows=words, title="ids == 0")

# %% key-padding-test [markdown]
# The test is the course's rule: does *ox* get the same memory in the batch as alone? We try four
# masks, and none of them raises an error.

# %% key-padding-trials
ox_alone = encoder(source[1:2, :2])[0]  # (2, E)

trials = {
    "no mask": None,
    "True on the letters": ~padding,
    "1.0 on the padding": padding.float(),
    "True on the padding": padding,
}
for name, mask in trials.items():
    memory = encoder(source, src_key_padding_mask=mask)  # (B, S, E)
    print(f"{name:20} same as alone: {torch.allclose(memory[1, :2], ox_alone, atol=1e-5)}")

# %% pad-outputs [markdown]
# Only the last is right. We come back to the float mask near the end.
#
# The mask hides a padded slot as a key. It is still a query, so it still has an output. In eval
# mode without gradients, PyTorch may take a **fast path** that skips those slots.
#
# **Predict, then run.** Are the outputs in the padding zero?

# %% pad-outputs-paths
usual = encoder.train()(source, src_key_padding_mask=padding)
with torch.no_grad():
    fast = encoder.eval()(source, src_key_padding_mask=padding)
encoder.train()

print("zero in the padding, in training:     ", bool((usual[padding] == 0).all()))
print("zero in the padding, on the fast path:", bool((fast[padding] == 0).all()))

# %% pad-outputs-picture tags=["drawing"]
# Draws which slots differ between the two paths.
draw_moved(moved(usual, fast), title="From training to the fast path", **by_word)

# %% pad-outputs-warning [markdown]
# It depends on the path. So code that counts on those zeros can pass a test under `no_grad` and be
# wrong in training. Treat every output in the padding as junk.

# %% encode_and_pool-statement [markdown]
# Summarise each word in one vector, as a classifier would: run the encoder, and take the mean of the
# word's outputs. Use **no loop over the batch**. For one row, the specification is
# `encoder(row[:length].unsqueeze(0)).mean(dim=1)`.
#
# | | | |
# |---|---|---|
# | in | `encoder` | a batch-first `nn.TransformerEncoder` |
# | in | `vectors` | floats `(B, S, E)`, padded on the right; the padding may hold any numbers |
# | in | `lengths` | an integer tensor `(B,)`, each from 1 to S |
# | out | | floats `(B, E)` |
#
# S may be more than the longest length. Leave the inputs unchanged, and let gradients through.


# %% encode_and_pool-answer
def encode_and_pool(encoder, vectors, lengths):
    """(B, S, E) -> (B, E): the mean of the encoder's outputs for each row's real slots."""
    ### BEGIN SOLUTION
    lengths = lengths.to(vectors.device).unsqueeze(1)  # (B, 1)
    padding = torch.arange(vectors.size(1), device=vectors.device) >= lengths  # (B, S)
    outputs = encoder(vectors, src_key_padding_mask=padding)  # (B, S, E)
    return outputs.masked_fill(padding.unsqueeze(2), 0.0).sum(dim=1) / lengths  # (B, E)
    ### END SOLUTION


# %% encode_and_pool-example
summaries = encode_and_pool(encoder, source, lengths)
print(summaries.shape)
print("ox is the same as alone:", torch.allclose(summaries[1], ox_alone.mean(dim=0), atol=1e-5))

# %% encode_and_pool-check
grader.check("encode_and_pool", encode_and_pool)

# %% order [markdown]
# ## Positions
#
# An LSTM knows the order of the letters because it reads them in order.
#
# **Predict, then run.** *dog* and *god* have the same letters. Does the encoder give their *d* the
# same vector?

# %% order-damage
dog_and_god = embedding(torch.tensor([[3, 1, 4], [4, 1, 3]]))  # (2, 3, E)

dog, god = encoder(dog_and_god)
print("the same d:", torch.allclose(dog[0], god[2], atol=1e-5))

# %% position-table [markdown]
# It does: a weighted mean takes no notice of order. So we add to each token's embedding a
# **position vector**, a row from a table with one row for each position. The table can be learnt,
# as an `nn.Embedding`. Ours is fixed, and made of waves of different speeds, so it can be made
# for any length. Fast waves tell neighbours apart, and slow ones tell the start from the end.


# %% position-table-picture
def position_table(size, width):
    """(size, width): sines and cosines of each position, from fast to slow."""
    # The usual base is 10,000, which suits long texts. Words are short.
    speeds = 10.0 ** -(torch.arange(0, width, 2) / width)  # (E / 2,)
    angles = torch.arange(size).unsqueeze(1) * speeds  # (size, E / 2)
    return torch.cat([angles.sin(), angles.cos()], dim=1)  # (size, E)


dog, god = encoder(dog_and_god + position_table(3, 8))
print("the same d:", torch.allclose(dog[0], god[2], atol=1e-5))


# %% position-table-drawn tags=["drawing"]
# Draws the table for four positions.
pictures.grid(
    position_table(4, 8), axes=("position", "E"), sequence_axis=None, title="position_table(4, 8)"
)

# %% left-positions [markdown]
# That code took each token's column in the batch for its position. With padding on the left, which
# is usual when generating text, the column depends on the other words, and no mask can repair that.
# A token's position must count only the real tokens before it.

# %% left-positions-picture
mixed = torch.tensor([[3, 1, 4, 0], [0, 0, 1, 5], [9, 2, 6, 5]])  # ox is padded on the left


# %% left-positions-drawn tags=["drawing"]
# Draws `mixed`, and two ways to number its tokens.
either_side = {"axes": ("B", "T"), "rows": words, "padding": mixed == 0}
pictures.side_by_side(
    pictures.grid(mixed, title="The ids", letters=True, **either_side),
    pictures.grid(
        [[0, 1, 2, 3]] * 3, marked=[(1, 2), (1, 3)], title="Numbered by column", **either_side
    ),
    pictures.grid(
        [[0, 1, 2, ""], ["", "", 0, 1], [0, 1, 2, 3]], title="As each word alone", **either_side
    ),
)

# %% add_positions-statement [markdown]
# Add to each real token the table's row for its position, whichever side its row is padded on,
# with **no loop over the batch**. A row's first real token has position 0. `cumsum(dim)`, which
# gives running totals along an axis, may help.
#
# | | | |
# |---|---|---|
# | in | `vectors` | floats `(B, T, E)` |
# | in | `real` | bool `(B, T)`, True where real; each row has at least one True |
# | in | `table` | floats `(P, E)`, a row for each position; P is at least T |
# | out | | floats `(B, T, E)`; the padded slots may hold any finite numbers |
#
# Leave the inputs unchanged, and let gradients through.


# %% add_positions-answer
def add_positions(vectors, real, table):
    """(B, T, E) -> (B, T, E): each real token plus the vector of its position in its word."""
    ### BEGIN SOLUTION
    positions = (real.cumsum(dim=1) - 1).clamp(min=0)  # (B, T)
    return vectors + table[positions]  # (B, T, E)
    ### END SOLUTION


# %% add_positions-example
# With E = 1 and a table of hundreds, you can read the position and the id in each sum.
hundreds = torch.tensor([[0.0], [100.0], [200.0], [300.0]])
placed = add_positions(mixed.float().unsqueeze(2), mixed != 0, hundreds)
for word, row, is_real in zip(words, placed.squeeze(2), mixed != 0, strict=True):
    print(word, row[is_real].tolist())

# %% add_positions-check
grader.check("add_positions", add_positions)

# %% future [markdown]
# ## Hiding the future
#
# With teacher forcing, the decoder is fed `<sos> D AO G` and must predict `D AO G <eos>`. Each
# position's answer is the next position's input. An LSTM cannot see that input yet, but
# self-attention sees every position at once.
#
# **Predict, then run.** We change the decoder's input at position 2. Which outputs move?

# %% future-damage
dog_target, dog_memory = target[:1, :4], encoder(source[:1, :3])  # (1, T, E), (1, S, E)

altered = dog_target.clone()
altered[0, 2] = torch.randn(8)

with_no_mask = moved(decoder(dog_target, dog_memory), decoder(altered, dog_memory))  # (1, T)

# %% future-picture tags=["drawing"]
# Draws which outputs moved.
dog_in = ["<sos>", "D", "AO", "G"]
one_word = {"rows": ["dog"], "columns": dog_in}
draw_moved(with_no_mask, title="No mask", **one_word)

# %% causal-defined [markdown]
# All of them, including position 1, whose job is to predict `AO`. It would learn to copy, and have
# nothing to copy when it decodes a new word.
#
# An **attention mask** has a row for each query and a column for each key, and is shared by the
# whole batch. The one that hides every later key is the **causal mask**. Here it is, typed out.

# %% causal-picture
future = torch.tensor([[0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1], [0, 0, 0, 0]]).bool()  # (T, T)

with_the_mask = moved(
    decoder(dog_target, dog_memory, tgt_mask=future), decoder(altered, dog_memory, tgt_mask=future)
)  # (1, T)

# %% causal-drawn tags=["drawing"]
# Draws the mask, and which outputs moved.
shared = {"true_means": "hidden", "axes": ("queries", "keys"), "sequence_axis": None}
pictures.side_by_side(
    pictures.mask(future, rows=dog_in, columns=dog_in, title="The causal mask", **shared),
    draw_moved(with_the_mask, title="The same change, with the mask", **one_word),
)

# %% causal_mask-statement [markdown]
# Make the causal mask of any size. A query may see itself and every earlier key.
#
# | | | |
# |---|---|---|
# | in | `size` | T, an int, at least 1 |
# | out | | a bool tensor `(size, size)`, queries by keys, True where hidden |


# %% causal_mask-answer
def causal_mask(size):
    """Return a bool tensor (size, size) that is True where the key comes after the query."""
    ### BEGIN SOLUTION
    return torch.ones(size, size, dtype=torch.bool).triu(diagonal=1)
    ### END SOLUTION


# %% causal_mask-example
print(causal_mask(3))

# %% causal_mask-check
grader.check("causal_mask", causal_mask)

# %% six-masks [markdown]
# ## The six masks
#
# The model has three attentions, and each takes both kinds of mask. A key is hidden if either mask
# hides it. PyTorch makes none of them for you.
#
# | attention | queries | keys | attention mask | key padding mask |
# |---|---|---|---|---|
# | the encoder's self-attention | source | source | `src_mask` `(S, S)` | `src_key_padding_mask` `(B, S)` |
# | the decoder's self-attention | target | target | `tgt_mask` `(T, T)` | `tgt_key_padding_mask` `(B, T)` |
# | cross-attention | target | memory | `memory_mask` `(T, S)` | `memory_key_padding_mask` `(B, S)` |
#
# Here are all six for our batch, where B = 3, S = 4 and T = 6.

# %% six-masks-pictures
target_lengths = torch.tensor([4, 4, 6])  # <sos> and then D AO G, AA K S, L IH NG K S
target_padding = torch.arange(6) >= target_lengths.unsqueeze(1)  # (B, T)

far = torch.tensor([[abs(key - query) > 1 for key in range(4)] for query in range(4)])  # (S, S)
later = torch.tensor([[key > query for key in range(6)] for query in range(6)])  # (T, T)
ahead = torch.tensor([[key > query + 1 for key in range(4)] for query in range(6)])  # (T, S)


# %% six-masks-drawn tags=["drawing"]
# Draws the six masks, a pair for each attention.
for name, attention_mask, job, padding_mask in [
    ("src", far, "Usually None. This one shows only neighbours.", padding),
    ("tgt", later, "The causal mask.", target_padding),
    ("memory", ahead, "Usually None. This one reveals letters in turn.", padding),
]:
    per_word = {"true_means": "hidden", "axes": ("B", "keys"), "rows": words}
    left = pictures.mask(attention_mask, title=f"{name}_mask", note=job, **shared)
    right = pictures.mask(padding_mask, title=f"{name}_key_padding_mask", **per_word)
    pictures.show(pictures.side_by_side(left, right))

# %% six_masks-quiz

# %% memory-bug [markdown]
# Two cautions. `tgt_is_causal=True` is only a hint that your `tgt_mask` is the causal one, and does
# not replace it. And leave every query at least one key: a softmax over nothing gives NaN on some
# paths.
#
# **Find the bug.** This call hides the source's padding and the target's future. We change what the
# source's padding holds, so no output should move.

# %% memory-bug-damage
other_padding = source.masked_fill(padding.unsqueeze(2), 1.0)  # (B, S, E)

by_the_padding = moved(
    tiny(source, target, src_key_padding_mask=padding, tgt_mask=later),
    tiny(other_padding, target, src_key_padding_mask=padding, tgt_mask=later),
)  # (B, T)

# %% memory-bug-picture tags=["drawing"]
# Draws which outputs moved.
draw_moved(by_the_padding, title="The decoder's outputs", rows=words, lengths=target_lengths)

# %% masked_transformer-statement [markdown]
# Only *lynx*, which has no padding, is safe: some attention still reads the source's padding.
#
# Write the call as it should be, with **no loop over the batch**. The output at each real target
# position must depend only on that row's real source slots, all of them, and on its target up to
# and including that position.
#
# | | | |
# |---|---|---|
# | in | `transformer` | a batch-first `nn.Transformer` |
# | in | `source`, `source_lengths` | floats `(B, S, E)`, and integers `(B,)` from 1 to S |
# | in | `target`, `target_lengths` | floats `(B, T, E)`, and integers `(B,)` from 1 to T |
# | out | | floats `(B, T, E)`; the padded slots may hold any finite numbers |
#
# Both batches are padded on the right, with any numbers, and may be wider than their longest row.
# Leave the inputs unchanged, and let gradients through. To train on a GPU, make your masks on
# `source.device`.


# %% masked_transformer-answer
def masked_transformer(transformer, source, source_lengths, target, target_lengths):
    """Run the Transformer so that it sees no padding and no future: (B, T, E)."""
    ### BEGIN SOLUTION
    device, steps = source.device, target.size(1)
    positions = torch.arange(source.size(1), device=device)  # (S,)
    padding = positions >= source_lengths.to(device).unsqueeze(1)  # (B, S)
    future = torch.ones(steps, steps, dtype=torch.bool, device=device).triu(diagonal=1)  # (T, T)
    # The target's padding is in every real token's future, so it needs no mask of its own.
    return transformer(
        source,
        target,
        tgt_mask=future,
        src_key_padding_mask=padding,
        memory_key_padding_mask=padding,
    )
    ### END SOLUTION


# %% masked_transformer-example
batched = masked_transformer(tiny, source, lengths, target, target_lengths)
alone = tiny(source[1:2, :2], target[1:2, :4], tgt_mask=future)
print(batched.shape)
print("ox is the same as alone:", torch.allclose(batched[1, :4], alone[0], atol=1e-5))

# %% masked_transformer-check
grader.check("masked_transformer", masked_transformer)

# %% play [markdown]
# **Move the slider.** It changes one slot in every row: first of the source, then of the target. A
# letter should move all its word's outputs, a padded slot none, and a target token only those from its
# own position on. Your batch should match each word alone.


# %% play-one-slot tags=["drawing"]
# Draws which real outputs move when one slot changes: for each word alone, and in your batch.
def each_alone(source, target):
    outputs = torch.zeros_like(target)
    for row, (s, t) in enumerate(zip(lengths, target_lengths, strict=True)):
        outputs[row, :t] = tiny(
            source[None, row, :s], target[None, row, :t], tgt_mask=later[:t, :t]
        )
    return outputs


def your_batch(source, target):
    return masked_transformer(tiny, source, lengths.clone(), target, target_lengths.clone())


@torch.no_grad()
def what_moves(changed):
    side, slot = changed.split()
    inputs = {"source": source.clone(), "target": target.clone()}
    inputs[side][:, int(slot)] += torch.arange(8.0)

    def draw(run, title):
        try:
            flags = moved(run(source.clone(), target.clone()), run(**inputs))
            real = [row[:length] for row, length in zip(flags, target_lengths, strict=True)]
        except NotImplementedError:
            return pictures.remark(
                title, "Not written yet. Solve that exercise, and run this cell again."
            )
        except Exception as error:
            return pictures.remark(title, f"It cannot be drawn. {type(error).__name__}: {error}")
        return draw_moved(real, title=title, rows=words)

    is_source = side == "source"
    tokens = ["dog_", "ox__", "lynx"] if is_source else fed_tokens
    the_input = pictures.grid(
        [list(row) for row in tokens],
        axes=("B", "S" if is_source else "T"),
        rows=words,
        lengths=lengths if is_source else target_lengths,
        marked=[(row, int(slot)) for row in range(3)],
        title=f"The {side}, changed in slot {slot}",
    )
    outputs = pictures.side_by_side(draw(each_alone, "Each word alone"), draw(your_batch, "Yours"))
    return pictures.side_by_side(the_input, outputs)


fed_tokens = [f"<sos> {said}".split() for said in ("D AO G _ _", "AA K S _ _", "L IH NG K S")]
slots = [f"source {slot}" for slot in range(4)] + [f"target {slot}" for slot in range(6)]
pictures.play(what_moves, changed=slots)

# %% spare_mask-quiz

# %% sdpa [markdown]
# ## Where True means the opposite
#
# Many models skip `nn.Transformer` and call `F.scaled_dot_product_attention`, as we did at the
# start. It scores by dot product, divides by √E, and takes one mask, `attn_mask`, which is
# broadcast against the scores.
#
# **Predict, then run.** Here is *ox* again, padded with nines, and with the mask that has worked
# all lesson. The mean of its letters is 3.

# %% sdpa-damage
ox = torch.tensor([[1.0], [5.0], [9.0], [9.0]])  # (K, 1)
query = torch.zeros(1, 1)  # (Q, 1)
ox_padding = torch.tensor([[False, False, True, True]])  # (Q, K)

for name, mask in {"True on the padding": ox_padding, "True on the letters": ~ox_padding}.items():
    print(f"{name}: {F.scaled_dot_product_attention(query, ox, ox, attn_mask=mask).item():.1f}")

# %% attend_with_sdpa-statement [markdown]
# In this function **True means allowed**. The first mask read the padding and nothing else, with
# no error and no NaN.
#
# Use `F.scaled_dot_product_attention` to let every query attend to all its row's real keys, with
# **no loop over the batch**. The scores inside it are `(B, Q, K)`.
#
# | | | |
# |---|---|---|
# | in | `queries` | floats `(B, Q, E)` |
# | in | `keys`, `values` | floats `(B, K, E)`, padded on the right with any numbers |
# | in | `lengths` | an integer tensor `(B,)`: how many keys are real, from 1 to K |
# | out | | floats `(B, Q, E)` |
#
# K may be more than the longest length. Leave the inputs unchanged, and let gradients through.


# %% attend_with_sdpa-answer
def attend_with_sdpa(queries, keys, values, lengths):
    """(B, Q, E): each query's weighted mean of its row's real values."""
    ### BEGIN SOLUTION
    positions = torch.arange(keys.size(1), device=keys.device)  # (K,)
    real = positions < lengths.to(keys.device).view(-1, 1, 1)  # (B, 1, K)
    return F.scaled_dot_product_attention(queries, keys, values, attn_mask=real)
    ### END SOLUTION


# %% attend_with_sdpa-example
# The lesson's first example, repaired.
repaired = attend_with_sdpa(torch.zeros_like(values), values, values, lengths)
print(repaired.squeeze(2).round(decimals=2))

# %% attend_with_sdpa-check
grader.check("attend_with_sdpa", attend_with_sdpa)

# %% additive [markdown]
# ## Masks that are added
#
# `nn.Transformer` and this function also take a float mask, and here they agree. An **additive
# mask** is added to the scores before the softmax: 0 leaves a key alone, and minus infinity hides
# it. That is why our mask of 0.0 and 1.0 failed. Here are the weights that three masks give *ox*,
# starting from equal scores.

# %% additive-picture
added = torch.tensor([[0, 0, 1, 1], [1, 1, 0, 0], [0, 0, -torch.inf, -torch.inf]])
added_weights = added.softmax(dim=1)  # (masks, K)

# %% additive-drawn tags=["drawing"]
# Draws the three masks and their weights, hatched wherever the padding reaches.
of_ox = {"lengths": lengths, "axes": ("masks", "keys"), "columns": "ox__"}
of_ox["rows"] = ["1 on the padding", "1 on the letters", "-inf on the padding"]
equal = torch.zeros(3, 4)  # the scores of the batch, where ox is row 1
pictures.side_by_side(
    pictures.follow(lambda s: s[1] + added, equal, title="Added to the scores", **of_ox),
    pictures.follow(lambda s: (s[1] + added).softmax(dim=1), equal, title="The weights", **of_ox),
)

# %% conventions [markdown]
# Only the last row hides anything. `nn.Transformer.generate_square_subsequent_mask(T)` gives the
# causal mask in this form. Keep the masks of one call in one form, or PyTorch may warn.
#
# ## Other libraries
#
# Hugging Face's `transformers` is a library of trained models, of which BART is one with an encoder
# and a decoder. Lucid is a small framework modelled on PyTorch. The same ideas go by other names
# there, so look up what True or 1 means every time.
#
# | | PyTorch's `nn.Transformer` | Hugging Face's BART | Lucid's `nn.Transformer` |
# |---|---|---|---|
# | layout | time-major by default | batch-first | batch-first |
# | in a padding mask | True is hidden | **1 is real**, 0 is padding | non-zero is ignored |
# | source padding | `src_key_padding_mask` | `attention_mask` | `src_key_padding_mask` |
# | target padding | `tgt_key_padding_mask` | `decoder_attention_mask` | `tgt_key_padding_mask` |
# | memory padding | `memory_key_padding_mask` | `attention_mask`, reused | `mem_key_padding_mask` |
# | the causal mask | `tgt_mask` | made for you | `tgt_mask` |
# | cross-attention mask | `memory_mask` | no argument | `mem_mask` |
# | heads | `nhead` | `encoder_attention_heads`, `decoder_attention_heads` | `num_heads` |

# %% hugging_face_mask-quiz

# %% additive_mask-statement [markdown]
# Turn a Hugging Face mask into an additive one.
#
# | | | |
# |---|---|---|
# | in | `attention_mask` | an integer tensor `(B, S)`: 1 where real, 0 in the padding, on either side |
# | out | | floats `(B, S)`: 0 where real, minus infinity in the padding |
#
# A number of −1000 or less will do for minus infinity. Leave the input unchanged.


# %% additive_mask-answer
def additive_mask(attention_mask):
    """Return the floats (B, S) that hide the padding when added to attention scores."""
    ### BEGIN SOLUTION
    return torch.where(attention_mask == 1, 0.0, -torch.inf)
    ### END SOLUTION


# %% additive_mask-example
scores = torch.zeros(3, 4) + additive_mask((mixed != 0).long())
print(scores.softmax(dim=1))

# %% additive_mask-check
grader.check("additive_mask", additive_mask)

# %% pronouncer [markdown]
# ## A Transformer that pronounces
#
# Your pieces now make a model, with the three methods of lesson 09's. In training, `forward` does
# all the target's positions at once. Decoding still goes a step at a time. There is no `(h, c)` to
# carry, so the state holds the tokens so far, and `step` runs the decoder over all of them and
# keeps the last column. That is costly, so it skips the rows that have ended. The others have no
# padding, so their last column is real.

# %% pronouncer-class
from grader.data.pronunciations import LETTERS, PHONEMES, load_pronunciations
from grader.data.vocabulary import EOS, PAD
from grader.training import evaluate, pronounce, train, transcribe, word_batches


class Pronouncer(nn.Module):
    def __init__(self, width, heads, layers):
        super().__init__()
        self.letters = nn.Embedding(len(LETTERS), width, padding_idx=PAD)
        self.neighbours = nn.Conv1d(width, width, kernel_size=3, padding=1)
        self.phonemes = nn.Embedding(len(PHONEMES), width, padding_idx=PAD)
        self.transformer = small_transformer(width, heads, layers, layers)
        self.output = nn.Linear(width, len(PHONEMES))

    def with_positions(self, vectors, ids):
        table = position_table(vectors.size(1), vectors.size(2)).to(vectors.device)  # (T, E)
        return add_positions(vectors, ids != PAD, table)  # (B, T, E)

    def embed_source(self, source):
        vectors = self.letters(source)  # (B, S, E)
        nearby = self.neighbours(vectors.transpose(1, 2)).transpose(1, 2)  # it takes (B, E, S)
        return self.with_positions(vectors + nearby, source)

    def embed_target(self, target):
        return self.with_positions(self.phonemes(target), target)

    def forward(self, source, source_lengths, target_in):
        target_lengths = (target_in != PAD).sum(dim=1)  # (B,)
        letters, phonemes = self.embed_source(source), self.embed_target(target_in)
        out = masked_transformer(
            self.transformer, letters, source_lengths, phonemes, target_lengths
        )
        return self.output(out)  # (B, T, V)

    def start(self, source, source_lengths):
        padding = source == PAD  # (B, S)
        memory = self.transformer.encoder(self.embed_source(source), src_key_padding_mask=padding)
        return memory, padding, source.new_empty(len(source), 0)  # no tokens so far

    def step(self, tokens, state):
        memory, padding, so_far = state
        so_far = torch.cat([so_far, tokens.unsqueeze(1)], dim=1)  # (B, steps so far)
        live = (so_far != EOS).all(dim=1)  # (B,)
        output = self.transformer.decoder(
            self.embed_target(so_far[live]),
            memory[live],
            tgt_mask=causal_mask(so_far.size(1)).to(tokens.device),
            memory_key_padding_mask=padding[live],
        )  # (live rows, steps so far, E)
        logits = memory.new_zeros(len(tokens), len(PHONEMES))  # (B, V)
        logits[live] = self.output(output[:, -1])
        return logits, (memory, padding, so_far)


# %% from-lesson-09 [markdown]
# `neighbours` is an extra, for so short a training run. An `nn.Conv1d` with a window of 3 mixes
# each letter with the two beside it, so attention need not discover pairs such as *th*. It has no
# mask. It keeps the rule only because it reads zeros past the end of a lone word, and `padding_idx`
# makes the padding zeros too.
#
# The loss and the greedy decoder are lesson 09's. Neither knows what kind of model it has.

# %% loss-and-decoding
from grader.training.seq2seq import greedy_decode, teacher_forced_loss

# %% training [markdown]
# Train it on the CMU Pronouncing Dictionary, 64 wide, with 4 heads and 2 + 2 layers. The same words
# are held out as in lessons 09 and 10. It takes about a minute, and uses a GPU if there is one.

# %% training-run tags=["nbval-ignore-output"]
needed = ("small_transformer", "add_positions", "causal_mask", "masked_transformer")
if grader.ready(*needed):
    training, held_out = load_pronunciations(final=True)
    torch.manual_seed(0)
    model = Pronouncer(width=64, heads=4, layers=2)

    started = time.perf_counter()
    losses = train(model, teacher_forced_loss, word_batches(training, 64), steps=2000, lr=7e-3)
    results = {"training seconds": time.perf_counter() - started}

    rates = evaluate(model, greedy_decode, held_out)
    results |= {"phoneme error rate": rates.phoneme, "word error rate": rates.word}
    print(f"On {len(held_out):,} held-out words: {rates}\n")
    for word in list(held_out)[100::400]:
        said = pronounce(model, greedy_decode, word)
        print(f"{word:14} {said:30} listed: {' '.join(held_out[word][0])}")

# %% training-curve tags=["drawing", "nbval-ignore-output"]
# Draws the loss during training.
if grader.ready(trained="model"):
    pictures.show(pictures.curve({"loss": losses}, smooth=True, title="Training loss"))

# %% training-target
if grader.ready(trained="model"):
    error_rate = evaluate(model, greedy_decode, held_out).phoneme
    print("Phoneme error rate at most 12%:", error_rate <= 0.12)

# %% batched-and-alone [markdown]
# Compare that with your result in lesson 10. On words this short, and in a minute, do not expect to
# beat it: order is built into an LSTM, and a Transformer has to learn what the positions mean.
#
# Now the course's rule, on the trained model. We decode 1,000 words in batches, and then one at a
# time.

# %% batched-and-alone-run tags=["nbval-ignore-output"]
if grader.ready(trained="model"):
    sample, decoded, seconds = list(held_out)[:1000], {}, {}
    for name, batch_size in {"batched decoding": 250, "one at a time": 1}.items():
        started = time.perf_counter()
        decoded[name] = transcribe(model, greedy_decode, sample, batch_size)
        seconds[name] = results[f"{name} seconds"] = time.perf_counter() - started
        print(f"{name}: {seconds[name]:.2f} seconds")
    results["same alone"] = decoded["batched decoding"] == decoded["one at a time"]

# %% batched-and-alone-picture tags=["drawing", "nbval-ignore-output"]
# Draws the two times, once they have been measured.
if grader.ready(trained="model") and "same alone" in results:
    speed_up = seconds["one at a time"] / seconds["batched decoding"]
    title = f"1,000 words: {speed_up:.0f} times as fast in batches"
    pictures.show(pictures.bars(seconds, title=title, unit="seconds"))

# %% batched-and-alone-same
if grader.ready(trained="model"):
    print("The same for all 1,000 words:", results.get("same alone", "run the timing cell first"))

# %% your-word [markdown]
# Type a word of your own.

# %% your-word-run tags=["nbval-ignore-output"]
if grader.ready(trained="model"):
    print(pronounce(model, greedy_decode, "transformer"))

# %% recap [markdown]
# ## Recap
#
# | to hide | pass | shape | True means |
# |---|---|---|---|
# | the source's padding from the encoder | `src_key_padding_mask` | `(B, S)` | hidden |
# | the source's padding from the decoder | `memory_key_padding_mask` | `(B, S)` | hidden |
# | the target's future | `tgt_mask` | `(T, T)` | hidden |
# | the target's padding, if it is on the left | `tgt_key_padding_mask` | `(B, T)` | hidden |
# | chosen letters from letters, or from phonemes | `src_mask`, `memory_mask` | `(S, S)`, `(T, S)` | hidden |
# | padding in `F.scaled_dot_product_attention` | `attn_mask` | `(B, 1, K)`; with heads, `(B, 1, 1, K)` | **allowed** |
#
# - Set `batch_first=True`, or the sequences attend to each other.
# - A float mask is added to the scores: 0 and minus infinity, never 0 and 1.
# - Outputs in the padding are junk. Mask them in all that follows.
# - Positions count real tokens, not columns.

# %% explain_copying-written [markdown]
# A colleague's Transformer reaches a loss near zero within seconds, on training and held-out words
# alike. Its greedy decoding is nonsense. Name the likely fault, explain both symptoms, and give a
# test that needs no training.
#
# ### BEGIN SOLUTION
# The causal mask is missing. With teacher forcing, each position's answer is the next position's
# input, so the decoder learns to copy it, and that works as well on held-out words. In greedy
# decoding the next token does not exist yet, so there is nothing to copy. The test: with dropout
# off, change the last target token of an untrained model and see whether earlier outputs move.
#
# Rubric, a third each: no causal mask; copying explains the low loss and fails in decoding; the
# test changes a later token and watches earlier outputs.
# ### END SOLUTION

# %% next [markdown]
# Next: [12 · Bug hunt](../12_bug_hunt/12_bug_hunt.ipynb).
