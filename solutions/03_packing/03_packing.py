# %% title [markdown]
# # 03 · Packing
#
# After this lesson you can:
#
# - say which results of an LSTM the padding spoils, and why indexing cannot repair them;
# - read a `PackedSequence`, field by field;
# - pack, run and unpack a batch, so that every row gets the answer that it gets alone.
#
# About an hour. Before: [02 · Padding](../02_padding/02_padding.ipynb).
# Next: [04 · LSTM shapes](../04_lstm_shapes/04_lstm_shapes.ipynb).

# %% setup
import time

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import grader
from grader import pictures

# %% the-batch [markdown]
# Here are the three words again, padded. To keep the numbers few, E is 1: each letter's vector is
# one number, its id divided by 3. The padding's vector is 0.

# %% three-words
words = ["dog", "ox", "lynx"]
padded = torch.tensor([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])  # (B, T)
lengths = torch.tensor([3, 2, 4])  # (B,)
inputs = padded.unsqueeze(2) / 3  # (B, T, E)

# %% three-words-picture tags=["drawing"]
# Draws the ids, and their vectors.
pictures.side_by_side(
    pictures.grid(padded, lengths=lengths, rows=words, letters=True, title="padded"),
    pictures.grid(inputs, axes=("B", "T", "E"), lengths=lengths, rows=words, title="inputs"),
)

# %% lstm-defined [markdown]
# ## An LSTM carries a pair
#
# `nn.RNN` rewrites its whole state at every step, so it soon forgets. An **LSTM** (long short-term
# memory) is a recurrent layer that can hold on to things. Its state is a pair of vectors,
# **`(h, c)`**, each of H numbers. `c`, the **cell state**, is its private memory. `h`, the
# **hidden state**, is the part that it shows. One step is:
#
# ```python
# c = keep * c + write * news
# h = show * tanh(c)
# ```
#
# `keep`, `write` and `show` are fractions between 0 and 1. The layer works them and `news` out from
# the input and the old `h`, with weights that it learns. We set the weights by a formula, so that
# your numbers match ours.


# %% lstm-build
def tiny_lstm(**options):
    """An LSTM with E = 1 and H = 2. Its weights are arbitrary, and need no gradient."""
    layer = nn.LSTM(input_size=1, hidden_size=2, batch_first=True, **options)
    for number, weight in enumerate(layer.requires_grad_(False).parameters()):
        weight.copy_(torch.sin(6 * torch.arange(weight.numel()) + 11 * number).view_as(weight))
    return layer


lstm = tiny_lstm()
outputs, (h_n, c_n) = lstm(inputs)  # (B, T, H), and a pair of (1, B, H)

# %% lstm-build-picture tags=["drawing"]
# Draws the three things that the layer returns.
by_word = {"axes": ("B", "H"), "rows": words}
pictures.side_by_side(
    pictures.grid(outputs, lengths=lengths, rows=words, title="outputs: h after every step"),
    pictures.grid(h_n[0], title="h_n[0]", **by_word),
    pictures.grid(c_n[0], title="c_n[0]", **by_word),
)

# %% final-state [markdown]
# The layer returns `outputs`, and then its **final state**, `(h_n, c_n)`. Each half of that has an
# extra first axis, of size 1 here, which the next lesson explains.
#
# `h_n` is the last column of `outputs`, so for a short word it comes after the padding. Compare
# each word run alone. As before, hatching over a colour marks a number that the padding has reached.

# %% final-state-damage
alone = [lstm(row[:length].unsqueeze(0))[1] for row, length in zip(inputs, lengths, strict=True)]
h_alone = torch.stack([h[0, 0] for h, c in alone])  # (B, H)
c_alone = torch.stack([c[0, 0] for h, c in alone])  # (B, H)


# %% final-state-damage-picture tags=["drawing"]
# Draws the final state of each word, alone and in the batch.
def in_the_batch(half, title):
    return pictures.follow(
        lambda x: lstm(x)[1][half][0], inputs, lengths=lengths, title=title, **by_word
    )


pictures.side_by_side(
    pictures.side_by_side(
        pictures.grid(h_alone, title="h, alone", **by_word), in_the_batch(0, "h, in the batch")
    ),
    pictures.side_by_side(
        pictures.grid(c_alone, title="c, alone", **by_word), in_the_batch(1, "c, in the batch")
    ),
)

# %% backwards [markdown]
# Lesson 02's indexing can repair `h`: the right values are in `outputs`, at each row's last real
# step. It cannot repair `c`, which `outputs` does not hold.
#
# ## Reading backwards
#
# What a letter means often depends on the letters after it, so many models read each sequence from
# its end as well. Here is lesson 02's one-number reader, turned round. It also adds 1 at each step,
# as a layer's bias would.
#
# **Predict, then run.** Padded, *ox* is `[1, 5, 0, 0]`. Will the states under its two real letters
# be those that it gets alone?


# %% backwards-chains
def read_backwards(ids):
    state, states = 0.0, []
    for x in reversed(ids):
        state = 0.5 * state + x + 1
        states.insert(0, state)  # each state is stored at the position just read
    return states


states_alone = read_backwards([1, 5])
states_padded = read_backwards([1, 5, 0, 0])

# %% backwards-picture tags=["drawing"]
# Draws each step of both readings.
backwards = {"sequence": 1, "length": 2, "start": 0, "backward": True}
pictures.side_by_side(
    pictures.chain([1, 5], states_alone, title="ox, alone", **backwards),
    pictures.chain([1, 5, 0, 0], states_padded, title="ox, padded", **backwards),
)

# %% bidirectional [markdown]
# No. The reader starts in the padding, and meets *x* with a state of 1.5 in place of 0. The right
# states, 5.0 and 6.0, were never computed, so no indexing can find them.
#
# A **bidirectional** LSTM is two LSTMs with their own weights, one reading each way. We write **D**
# for the number of directions, 1 or 2. At each position the outputs hold both `h` vectors, forward
# then backward, so they are `(B, T, D*H)`.

# %% bidirectional-damage
two_way = tiny_lstm(bidirectional=True)

ox_alone = two_way(inputs[1:2, :2])[0][0]  # (2, D*H)
ox_in_batch = two_way(inputs)[0][1]  # (T, D*H)

# %% bidirectional-damage-picture tags=["drawing"]
# Draws the outputs of ox, and outlines the real steps' numbers that differ.
spoilt = (ox_in_batch[:2] - ox_alone).abs().gt(1e-6).nonzero()
halves = {"lengths": lengths, "axes": ("T", "D*H"), "columns": ["fwd", "fwd", "back", "back"]}
pictures.side_by_side(
    pictures.follow(
        lambda x: two_way(x[1:2, :2])[0][0], inputs, rows="ox", title="two_way: ox alone", **halves
    ),
    pictures.follow(
        lambda x: two_way(x)[0][1],
        inputs,
        rows="ox__",
        marked=spoilt,
        title="two_way: ox in the batch",
        **halves,
    ),
)

# %% spoilt_by_padding-quiz

# %% packing-idea [markdown]
# ## Leaving the padding out
#
# The cure is for the layer never to read the padding. It works through a batch one column at a
# time, so each row should drop out when it ends. That is easiest with the longest row on top: the
# rows still being read are then always the first few.

# %% sorted-batch
sorted_ids = torch.tensor([[9, 2, 6, 5], [3, 1, 4, 0], [1, 5, 0, 0]])  # (B, T): lynx, dog, ox
sorted_lengths = torch.tensor([4, 3, 2])  # (B,)


# %% sorted-batch-picture tags=["drawing"]
# Draws the batch with its longest word on top.
def show_sorted(function=lambda ids: ids, **options):
    """Draw a function of the sorted batch. Each word keeps the colour that it has in `padded`."""
    return pictures.follow(
        lambda ids: function(ids[[2, 0, 1]]), padded, lengths=lengths, letters=True, **options
    )


sorted_words = ["lynx", "dog", "ox"]
show_sorted(rows=sorted_words, title="Longest first", note="Real cells in each column: 3, 3, 2, 1.")

# %% packing-defined [markdown]
# Now list the real cells, column by column, and note how many each column gave. That is
# **packing**. `pack_padded_sequence` does it, and returns a **`PackedSequence`**: a tuple whose
# fields have names. The list is `data`, with **N** entries, and the counts are `batch_sizes`.
#
# **Predict, then run.** `data` starts 9, 3, 1. What are its other values?

# %% first-pack
packed = pack_padded_sequence(sorted_ids, sorted_lengths, batch_first=True)


# %% first-pack-picture tags=["drawing"]
# Draws the two fields.
def show_data(**options):
    return show_sorted(
        lambda ids: pack_padded_sequence(ids, sorted_lengths, batch_first=True).data,
        axes=("N",),
        **options,
    )


pictures.side_by_side(
    show_data(title="packed.data"),
    pictures.grid(packed.batch_sizes, axes=("T",), sequence_axis=None, title="packed.batch_sizes"),
)

# %% stepping [markdown]
# No padding is left: N is 9, the sum of the lengths. `batch_sizes` says where to cut it into steps.
# At each step the layer takes the next few entries and updates that many rows of its state. The
# rows below keep the state that they ended with.
#
# **Move the slider.** The outlined column of the batch is the outlined stretch of `data`: watch
# *ox* drop out, and then *dog*. Then move it from right to left, as the backward direction reads:
# each word joins at its own last letter.


# %% stepping-slider tags=["drawing"]
# Draws what the layer reads at the step that you choose.
def one_step(step):
    start, size = int(packed.batch_sizes[:step].sum()), int(packed.batch_sizes[step])
    return pictures.side_by_side(
        show_sorted(
            rows=sorted_words,
            marked=[(row, step) for row in range(size)],
            title=f"Step {step}: batch_sizes[{step}] is {size}",
        ),
        show_data(
            marked=[(0, start + row) for row in range(size)], title=f"data[{start}:{start + size}]"
        ),
    )


pictures.play(one_step, step=range(len(packed.batch_sizes)))

# %% rows_per_step-statement [markdown]
# Work out `batch_sizes` yourself: how many rows are real at each step.
#
# | | | |
# |---|---|---|
# | in | `lengths` | an integer tensor `(B,)`, in any order, each at least 1 |
# | out | | an integer tensor with one count for each step of the longest row |
#
# Leave `lengths` unchanged. You will learn more if you do this exercise and the next without
# PyTorch's packing functions.


# %% rows_per_step-answer
def rows_per_step(lengths):
    """Return, for each step, the number of rows that have not yet ended."""
    ### BEGIN SOLUTION
    steps = torch.arange(int(lengths.max()), device=lengths.device)  # (T,)
    return (steps < lengths.unsqueeze(1)).sum(dim=0)  # (B, T) -> (T,)
    ### END SOLUTION


# %% rows_per_step-example
print(rows_per_step(lengths))

# %% rows_per_step-check
grader.check("rows_per_step", rows_per_step)

# %% mask-indexing [markdown]
# For `data` you need one more tool. Indexing with a bool mask of the same shape picks the values
# where the mask is True, and lists them in reading order: along row 0, then along row 1. You may
# also want `.T`, which **transposes** a tensor with two axes: its columns become its rows.

# %% mask-indexing-picture
real_ids = sorted_ids[sorted_ids != 0]  # (B, T) -> (N,)

# %% mask-indexing-drawing tags=["drawing"]
# Draws the ids that the mask picks.
show_sorted(
    lambda ids: ids[sorted_ids != 0],
    axes=("N",),
    title="sorted_ids[sorted_ids != 0]",
    note="The values of packed.data, but in another order.",
)

# %% packed_data-statement [markdown]
# Work out `data` yourself: the real ids of step 0 from top to bottom, then those of step 1, and so
# on.
#
# | | | |
# |---|---|---|
# | in | `padded` | ids `(B, T)`, padded on the right; the padding may hold any ids, and 0 may be real |
# | in | `lengths` | an integer tensor `(B,)`, already sorted longest first, each from 1 to T |
# | out | | an integer tensor `(N,)`, where N is the sum of the lengths |
#
# T may be more than the longest length. Leave the inputs unchanged.


# %% packed_data-answer
def packed_data(padded, lengths):
    """(B, T) -> (N,): the real ids, one step after another."""
    ### BEGIN SOLUTION
    steps = torch.arange(padded.size(1), device=padded.device)  # (T,)
    real = steps < lengths.to(padded.device).unsqueeze(1)  # (B, T)
    return padded.T[real.T]  # (N,)
    ### END SOLUTION


# %% packed_data-example
print(packed_data(sorted_ids, sorted_lengths))

# %% packed_data-check
grader.check("packed_data", packed_data)

# %% batch_sizes_of-quiz

# %% sorting [markdown]
# ## Sorting, and undoing it
#
# We put *lynx* on top by hand. A real batch comes in any order, and by default packing refuses it.

# %% unsorted-error
try:
    pack_padded_sequence(padded, lengths, batch_first=True)
except RuntimeError as error:
    print("RuntimeError:", str(error).split(". ")[0])

# %% sort-by-hand [markdown]
# Much existing code sorts the batch itself. `argsort` gives the row numbers in sorted order: a
# **permutation**, which names every row once. Indexing with it moves the rows. Afterwards they have
# to be moved back, or each result is scored against another word's **label**, the answer that the
# model should give for it.
#
# **Find the bug.** The last step here is meant to undo the sort. It runs, and the shape is right.

# %% unsort-bug
order = lengths.argsort(descending=True)  # (B,)
print("order:", order)

sorted_rows = padded[order]  # (B, T)
moved_back = sorted_rows[order]  # (B, T)


# %% unsort-bug-picture tags=["drawing"]
# Draws the rows at each of the three stages.
def show_rows(rows, title):
    spelt = [padded.tolist().index(row) for row in rows.tolist()]
    names = [words[word] for word in spelt]
    return pictures.follow(lambda ids: ids[spelt], padded, lengths=lengths, rows=names, title=title)


pictures.side_by_side(
    show_rows(padded, "padded"),
    show_rows(sorted_rows, "sorted_rows"),
    show_rows(moved_back, "moved_back"),
)

# %% inverse [markdown]
# `order[0]` is 2, which says that sorted row 0 *came from* place 2. Indexing with `order` again
# fetches from place 2 once more, when that row should be *sent* there. The permutation that undoes
# another is called its **inverse**.
#
# This bug survives small tests. With two rows, or with rising lengths, the sort is its own inverse.

# %% restore_order-statement [markdown]
# Someone has computed `sorted_rows = rows[order]`. Give back `rows`.
#
# | | | |
# |---|---|---|
# | in | `sorted_rows` | floats or integers with the batch on axis 0: `(B,)`, `(B, H)` or `(B, T, H)` |
# | in | `order` | a `long` tensor `(B,)` that holds each of 0 to B − 1 once |
# | out | `rows` | a tensor with the shape and dtype of `sorted_rows` |
#
# Leave the inputs unchanged, and let gradients through.


# %% restore_order-answer
def restore_order(sorted_rows, order):
    """Return the rows for which rows[order] equals sorted_rows."""
    ### BEGIN SOLUTION
    inverse = order.argsort()  # (B,): where each row stands after the sort
    return sorted_rows[inverse]
    ### END SOLUTION


# %% restore_order-example
print(restore_order(sorted_ids, order=torch.tensor([2, 0, 1])))

# %% restore_order-check
grader.check("restore_order", restore_order)

# %% enforce-sorted [markdown]
# In new code, pass `enforce_sorted=False`. Packing then sorts the batch for you, and keeps the
# permutation and its inverse in the other two fields of the `PackedSequence`, so that the sort can
# be undone for you too.

# %% four-fields
packed_ids = pack_padded_sequence(padded, lengths, batch_first=True, enforce_sorted=False)

for name, field in packed_ids._asdict().items():
    print(f"{name:17}", field.tolist())

# %% lengths-on-cpu [markdown]
# A tensor lives on a **device**: the CPU, or a GPU, a processor built for large tensors. **The
# lengths stay on the CPU**, even when the batch is on a GPU: they decide how many steps to run, and
# the CPU makes that decision. If a training loop moves every tensor with `.to(device)`, packing
# fails with `'lengths' argument should be a 1D CPU int64 tensor`. Pass `lengths.cpu()`, which costs
# nothing when they are there already. The checks run on the CPU, so they cannot catch this one for
# you.
#
# ## Through the LSTM and back
#
# Vectors pack as ids do, with one vector for each entry of `data`. Give an LSTM a `PackedSequence`,
# and its outputs are one too.

# %% packed-through-lstm
packed_inputs = pack_padded_sequence(inputs[order], lengths[order], batch_first=True)
packed_outputs, _ = two_way(packed_inputs)

print("in: ", packed_inputs.data.shape)  # (N, E)
print("out:", packed_outputs.data.shape)  # (N, D*H)

try:
    torch.tanh(packed_outputs)
except TypeError as error:
    print("TypeError:", error)

# %% unpacking [markdown]
# A `PackedSequence` is not a tensor, and only recurrent layers accept one. For the rest of a model
# we **unpack** it, with `pad_packed_sequence`. That returns a pair: a padded batch, with zeros in
# the padding, and the lengths.
#
# **Predict, then run.** This batch is padded wider than its longest word, to `(3, 6)`. What shape
# does it have after packing and unpacking?

# %% round-trip
wide = nn.functional.pad(padded, (0, 2))  # (3, 6): two more columns on the right
packed_wide = pack_padded_sequence(wide, lengths, batch_first=True, enforce_sorted=False)

back, back_lengths = pad_packed_sequence(packed_wide)
print(back.shape, back_lengths)

# %% total-length [markdown]
# The words are back in order, but none of the four fields records the layout or the width. So the
# result is time-major, and stops at the longest length. It would no longer line up with a mask of
# width 6. Ask for both again, with `batch_first` and `total_length`.

# %% total-length-picture
whole, _ = pad_packed_sequence(packed_wide, batch_first=True, total_length=6)  # (B, T)

# %% total-length-drawing tags=["drawing"]
# Draws both unpacked batches.
pictures.side_by_side(
    pictures.grid(
        back, axes=("T", "B"), sequence_axis=1, lengths=lengths, columns=words, title="The defaults"
    ),
    pictures.grid(whole, lengths=lengths, rows=words, title="batch_first=True, total_length=6"),
)

# %% run_packed-statement [markdown]
# Run an LSTM on a padded batch, so that each row's real steps get the outputs that they get alone.
# Use **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `lstm` | an `nn.LSTM` with `batch_first=True`, one-way or bidirectional |
# | in | `inputs` | floats `(B, T, E)`, padded on the right; the padding may hold any numbers |
# | in | `lengths` | an integer tensor `(B,)`, in any order, each from 1 to T |
# | out | | floats `(B, T, D*H)`, in the rows' given order, with zeros in the padding |
#
# T stays as given, even if it is more than the longest length. Leave the inputs unchanged, and let
# gradients through. The example prints *ox*: compare it with the picture "two_way: ox alone",
# further up.


# %% run_packed-answer
def run_packed(lstm, inputs, lengths):
    """(B, T, E) -> (B, T, D*H): the LSTM's outputs, with no padding read."""
    ### BEGIN SOLUTION
    packed = pack_padded_sequence(inputs, lengths.cpu(), batch_first=True, enforce_sorted=False)
    packed_outputs, _ = lstm(packed)
    outputs, _ = pad_packed_sequence(packed_outputs, batch_first=True, total_length=inputs.size(1))
    return outputs  # (B, T, D*H)
    ### END SOLUTION


# %% run_packed-example
your_outputs = run_packed(two_way, inputs, lengths)
print(your_outputs.shape)
print(your_outputs[1].round(decimals=2))

# %% run_packed-check
grader.check("run_packed", run_packed)

# %% packing_terms-quiz

# %% packed-state [markdown]
# ## The final state of a packed run
#
# A row that has dropped out keeps the state that it ended with. So after a packed, one-way run,
# `h_n` and `c_n` hold each row's state at its **last real step**. They are ordinary tensors, and
# need no unpacking.
#
# **Find the bug.** This cell uses `packed_inputs`, from above. All the right numbers appear. What
# would still go wrong in training?

# %% packed-state-bug
_, (packed_h, packed_c) = lstm(packed_inputs)
summary = packed_h[0]  # (B, H)


# %% packed-state-bug-picture tags=["drawing"]
# Draws each word alone, beside the summary.
def summary_of(x):
    return lstm(pack_padded_sequence(x[order], lengths[order], batch_first=True))[1][0][0]


pictures.side_by_side(
    pictures.grid(h_alone, title="h, alone", **by_word),
    pictures.follow(summary_of, inputs, lengths=lengths, axes=("B", "H"), title="packed_h[0]"),
)

# %% packed-state-explained [markdown]
# Row 0 is *lynx*, and would be scored against the label of *dog*. We sorted that batch by hand, so
# the LSTM knew of no sort to undo. When packing does the sorting, the LSTM puts the state back in
# order itself.

# %% last_h_and_c-statement [markdown]
# Return each row's state after its last real step, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `lstm` | a one-way `nn.LSTM` with `batch_first=True`, whose `h_n` is `(1, B, H)` |
# | in | `inputs` | floats `(B, T, E)`, padded on the right; the padding may hold any numbers |
# | in | `lengths` | an integer tensor `(B,)`, in any order, each from 1 to T |
# | out | `h`, `c` | a pair of float tensors, each `(B, H)`, in the rows' given order |
#
# Leave the inputs unchanged, and let gradients through.


# %% last_h_and_c-answer
def last_h_and_c(lstm, inputs, lengths):
    """Return the pair (h, c), each (B, H), after each row's last real step."""
    ### BEGIN SOLUTION
    packed = pack_padded_sequence(inputs, lengths.cpu(), batch_first=True, enforce_sorted=False)
    _, (h_n, c_n) = lstm(packed)  # each (1, B, H)
    return h_n[0], c_n[0]
    ### END SOLUTION


# %% last_h_and_c-example
your_h, your_c = last_h_and_c(lstm, inputs, lengths)
print(your_h.round(decimals=2))
print(your_c.round(decimals=2))

# %% last_h_and_c-check
grader.check("last_h_and_c", last_h_and_c)

# %% empty [markdown]
# ## Empty sequences
#
# Real data has blank lines, and reviews with no text. Suppose that the second word is missing.

# %% empty-error
with_a_blank = torch.tensor([3, 0, 4])  # (B,)

try:
    pack_padded_sequence(inputs, with_a_blank, batch_first=True, enforce_sorted=False)
except RuntimeError as error:
    print("RuntimeError:", str(error).split(",")[0])

# %% empty-cures [markdown]
# If you can, drop such rows when you load the data. If every row needs an answer, the usual patch
# is `lengths.clamp(min=1)`, which raises each 0 to 1. That stops the error, and breaks our rule.
# The empty row now reads one slot of padding, so its `h` depends on what that slot holds.

# %% empty-damage
one_slot = torch.tensor([0.0, 3.0]).view(2, 1, 1)  # (B, T, E): two empty rows, clamped to one step
empty_h = lstm(one_slot)[0][:, 0]  # (B, H)

# %% empty-damage-picture tags=["drawing"]
# Draws the summary of each empty row.
pictures.grid(
    empty_h,
    axes=("B", "H"),
    rows=["padding holds 0", "padding holds 3"],
    sequence_axis=None,
    title="Two summaries of nothing",
)

# %% summary_or_zeros-statement [markdown]
# An LSTM starts from a state of zeros, so that is the right summary of a row with nothing to read.
#
# Return each row's `h` after its last real step, and zeros for an empty row, with **no loop over
# the batch**.
#
# | | | |
# |---|---|---|
# | in | `lstm` | a one-way `nn.LSTM` with `batch_first=True`, whose `h_n` is `(1, B, H)` |
# | in | `inputs` | floats `(B, T, E)`, padded on the right; the padding may hold any numbers |
# | in | `lengths` | an integer tensor `(B,)`, in any order, each from **0** to T, and not all 0 |
# | out | | floats `(B, H)`, in the rows' given order |
#
# Leave the inputs unchanged, and let gradients through.


# %% summary_or_zeros-answer
def summary_or_zeros(lstm, inputs, lengths):
    """(B, T, E) -> (B, H): each row's final h, or zeros if the row is empty."""
    ### BEGIN SOLUTION
    at_least_one = lengths.clamp(min=1).cpu()  # (B,)
    packed = pack_padded_sequence(inputs, at_least_one, batch_first=True, enforce_sorted=False)
    _, (h_n, _) = lstm(packed)  # (1, B, H)
    is_empty = (lengths == 0).to(inputs.device).unsqueeze(1)  # (B, 1)
    return h_n[0].masked_fill(is_empty, 0.0)  # (B, H)
    ### END SOLUTION


# %% summary_or_zeros-example
print(summary_or_zeros(lstm, inputs, with_a_blank).round(decimals=2))

# %% summary_or_zeros-check
grader.check("summary_or_zeros", summary_or_zeros)

# %% speed [markdown]
# ## Is packing faster?
#
# Tutorials often say so, since it skips the padding. Measure it. The next cell times the work of a
# training step, which is a run and then `backward()`, on a batch that is about half padding. It
# uses your `run_packed`, and keeps the best of several tries, because other programs can only add
# time.
#
# **Predict, then run.** Packing halves the arithmetic here. What does it do to the time?


# %% speed-experiment tags=["nbval-ignore-output"]
def best_milliseconds(run, tries=5):
    times = []
    for _ in range(tries):
        began = time.perf_counter()
        run().sum().backward()
        times.append(time.perf_counter() - began)
    return 1000 * min(times)


def time_packing(batch, width, hidden):
    layer = nn.LSTM(input_size=32, hidden_size=hidden, batch_first=True)
    vectors = torch.randn(batch, width, 32)  # (B, T, E)
    spread = torch.linspace(1, width, batch).long()  # (B,): lengths from 1 to T
    plain = best_milliseconds(lambda: layer(vectors)[0])
    with_packing = best_milliseconds(lambda: run_packed(layer, vectors, spread))
    print(
        f"B = {batch}, T = {width}, H = {hidden:3}:  padded {plain:5.1f} ms,  "
        f"packed {with_packing:5.1f} ms,  {with_packing / plain:.1f} times as long"
    )


if grader.ready("run_packed"):
    time_packing(batch=32, width=50, hidden=32)
    time_packing(batch=32, width=50, hidden=128)
    time_packing(batch=32, width=50, hidden=256)

# %% speed-explained [markdown]
# On our CPU, packing made the smallest LSTM several times slower. PyTorch can hand a plain
# rectangle to one heavily tuned routine, while a packed batch goes a step at a time, through many
# small operations. The gap narrows as H grows and the arithmetic counts for more. Your figures will
# differ, so try other sizes. A GPU uses other routines, and we have not measured one.
#
# Pack because it makes the answer right. For speed, put sequences of similar length in the same
# batch, so that there is little padding to begin with. Lesson 07 does that.

# %% why_pack-quiz

# %% recap [markdown]
# ## Recap
#
# | for a short row, in this lesson's LSTMs | without packing | packed |
# |---|---|---|
# | forward outputs at real steps | right | right |
# | backward outputs at real steps | wrong | right |
# | outputs in the padding | junk | zeros, once unpacked |
# | `h_n` and `c_n` | wrong | right |
#
# | step | gives | remember |
# |---|---|---|
# | `pack_padded_sequence` | `data` `(N, E)`, `batch_sizes`, and the sort | `batch_first`, `enforce_sorted=False`; lengths on the CPU, and at least 1 |
# | `lstm(packed)` | packed outputs, and `(h_n, c_n)` | packed outputs are not a tensor |
# | `pad_packed_sequence` | outputs `(B, T, D*H)`, and the lengths | `batch_first` again, and `total_length` |
# | sorting by hand | `rows[order]` | undo it with the inverse, for outputs and for states |

# %% explain_packing-written [markdown]
# A colleague's one-way LSTM gives a label to every word of a sentence. It never packs, it ignores
# the outputs in the padding, and it gives the same labels alone and in a batch. They set
# `bidirectional=True`, and now the labels depend on the batch. Explain both results. Would it help
# to make the padding's vectors zero?
#
# ### BEGIN SOLUTION
# Reading forwards, every real step comes before the padding, so its output cannot depend on it. The
# backward direction starts at column T - 1, and reads all of a short row's padding before its last
# word. The amount of padding depends on the longest sentence in the batch, and so do the backward
# outputs at the real steps. Zero vectors do not help: the biases move the state even when the input
# is zero. They should pack.
#
# Rubric, a third each: forwards, the padding comes after the real steps; backwards, it comes first,
# and its amount depends on the batch; zero inputs still change the state.
# ### END SOLUTION

# %% next [markdown]
# Next: [04 · LSTM shapes](../04_lstm_shapes/04_lstm_shapes.ipynb).
