# %% title [markdown]
# # 05 · Linear layers and reshaping
#
# After this lesson you can:
#
# - turn the state at every step into a score for each class, on padded or packed data;
# - choose between `view`, `reshape` and `transpose`, and say what each does to the values;
# - catch a reshape that gives the right shape and hands one sequence's results to another.
#
# About an hour. Before: [04 · LSTM shapes](../04_lstm_shapes/04_lstm_shapes.ipynb).
# Next: [06 · Masked loss](../06_masked_loss/06_masked_loss.ipynb).

# %% setup
import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

import grader
from grader import pictures

# %% scores [markdown]
# ## From a state to scores
#
# An LSTM gives H numbers at each step. We usually want a choice there instead: which letter comes
# next, or whether this word is a noun. The possible answers are called **classes**, and **V** is
# how many there are. When the choice is the next token, the classes are the vocabulary.
#
# `nn.Linear(H, V)` gives each class a score. It holds a `weight` with one row for each class, and a
# `bias` with one number for each. We set them by hand, with H = 2 and V = 3.

# %% linear-build
linear = nn.Linear(2, 3).requires_grad_(False)  # we will not train it
linear.weight.copy_(torch.tensor([[1.0, 0.0], [0.0, -1.0], [1.0, 1.0]]))  # (V, H)
linear.bias.copy_(torch.tensor([0.0, 0.0, 10.0]))  # (V,)

state = torch.tensor([4.0, 2.0])  # (H,)
scores = linear(state)  # (V,)

# %% linear-build-drawing tags=["drawing"]
# Draws the state, the layer's numbers and the scores.
pictures.side_by_side(
    pictures.grid(state, axes=("H",), sequence_axis=None, title="state"),
    pictures.grid(linear.weight, axes=("V", "H"), sequence_axis=None, title="weight"),
    pictures.grid(linear.bias, axes=("V",), sequence_axis=None, title="bias"),
    pictures.grid(scores, axes=("V",), sequence_axis=None, title="linear(state)"),
)

# %% logits-defined [markdown]
# Class 2 scores 1 × 4 + 1 × 2 + 10 = 16: its row of the weight times the state, added up, plus its
# bias. These scores are called **logits**, and the largest is the model's choice. They are not
# probabilities: one is negative, and they add up to 18. The next lesson turns them into
# probabilities.
#
# ## A whole batch at once
#
# Here is a stand-in for an LSTM's outputs that you can follow by eye. Each state is a letter's id
# and its position. The padding is zero, as it is after unpacking.

# %% three-words
words = ["dog", "ox", "lynx"]
ids = torch.tensor([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])  # (B, T)
lengths = torch.tensor([3, 2, 4])  # (B,)

positions = torch.arange(4) * (ids != 0)  # (B, T)
outputs = torch.stack([ids, positions], dim=2).float()  # (B, T, H)

pictures.grid(outputs, lengths=lengths, rows=words, title="outputs")

# %% any-axes-predict [markdown]
# **Predict, then run.** `outputs` is `(3, 4, 2)`, and the layer was built for a vector of 2. Does
# `linear(outputs)` raise an error? If not, what is its shape, and what is in the padding?

# %% any-axes
logits = linear(outputs)
print(logits.shape)

# %% any-axes-drawing tags=["drawing"]
# Draws the result.
pictures.grid(logits, axes=("B", "T", "V"), lengths=lengths, rows=words, title="linear(outputs)")

# %% last-axis [markdown]
# `Linear` acts on the **last axis**, and keeps however many axes come before it. Each step is
# scored alone, with the same weights, so padding cannot reach a real step. But the padded slots are
# no longer zero: they hold the bias.
#
# Our class 0 copies the id. We will use that to see where each step's logits end up.
#
# Underneath is the matrix product, `@`. It combines the last axis on its left with the first axis
# of a matrix on its right, and those two sizes must be equal. `.T` swaps a matrix's two axes.

# %% matrix-product
matrix = torch.ones(2, 7)

print((outputs @ matrix).shape)  # (3, 4, 2) @ (2, 7)
print(matrix.T.shape)

# %% linear_by_hand-statement [markdown]
# Work out what `nn.Linear` does, from its weight and bias. For one step and one class `v`, the
# specification is `(weight[v] * state).sum() + bias[v]`.
#
# | | | |
# |---|---|---|
# | in | `weight` | floats `(V, H)` |
# | in | `bias` | floats `(V,)` |
# | in | `outputs` | floats `(B, T, H)` |
# | out | | the logits of every slot, floats `(B, T, V)` |
#
# Leave the inputs unchanged, and let gradients through.


# %% linear_by_hand-answer
def linear_by_hand(weight, bias, outputs):
    """(B, T, H) -> (B, T, V), as nn.Linear would with this weight and bias."""
    ### BEGIN SOLUTION
    return outputs @ weight.T + bias  # (B, T, H) @ (H, V) -> (B, T, V)
    ### END SOLUTION


# %% linear_by_hand-example
your_logits = linear_by_hand(linear.weight, linear.bias, outputs)
print(your_logits.shape)
print(your_logits[0])  # dog

# %% linear_by_hand-check
grader.check("linear_by_hand", linear_by_hand)

# %% linear_shape-quiz

# %% flatten [markdown]
# ## Flatten and unflatten
#
# Much published code joins B and T into one axis before `Linear`. It does not need to. Some other
# functions do insist on a matrix, though, so the move is worth knowing.
#
# `flatten(0, 1)` joins axes 0 and 1 into one of size B × T. It goes in **reading order**: all of
# the first row, then all of the second. We show it on the ids.

# %% flatten-code
flat = ids.flatten(0, 1)  # (B, T) -> (B * T,)


# %% flatten-picture tags=["drawing"]
# Draws the ids before and after. Each keeps its letter and its word's colour.
def traced(move, title, axes):
    return pictures.follow(move, ids, lengths=lengths, letters=True, title=title, axes=axes)


pictures.side_by_side(
    traced(lambda x: x, "ids", ("B", "T")),
    traced(lambda x: x.flatten(0, 1), "flat", ("B × T",)),
)

# %% unflatten [markdown]
# `unflatten(0, sizes)` cuts axis 0 up again, in the same order. The flat tensor does not remember
# where it came from, so any sizes that multiply to 12 are accepted. Only the original ones put the
# words back.

# %% unflatten-code
restored = flat.unflatten(0, (3, 4))  # (B, T)
miscut = flat.unflatten(0, (4, 3))

# %% unflatten-picture tags=["drawing"]
# Draws both.
pictures.side_by_side(
    traced(lambda x: x.flatten().unflatten(0, (3, 4)), "restored", ("B", "T")),
    traced(lambda x: x.flatten().unflatten(0, (4, 3)), "miscut", ("rows", "columns")),
)

# %% memory [markdown]
# ## `view`, `reshape` and `transpose`
#
# That flat line is how the ids lie in memory. A tensor is such a line, plus a rule for walking it.
#
# `view(4, 3)` and `reshape(4, 3)` keep the reading order and cut it into new rows, as `unflatten`
# did. One size may be `-1`, which means "whatever is left". `transpose(0, 1)` swaps two axes, so
# rows become columns; `permute` does that for any number of axes at once.
#
# **Predict, then run.** Both of these are `(4, 3)`. In which can you still read *lynx* down a
# column?

# %% view-or-transpose-code
print(ids.view(4, 3).shape)
print(ids.transpose(0, 1).shape)

# %% view-or-transpose tags=["drawing"]
# Draws both.
pictures.side_by_side(
    traced(lambda x: x.view(4, 3), "ids.view(4, 3)", ("rows", "columns")),
    traced(lambda x: x.transpose(0, 1), "ids.transpose(0, 1)", ("T", "B")),
)

# %% strides [markdown]
# Only the transpose keeps the words whole. **Reshaping joins and splits neighbouring axes. It never
# swaps them.**
#
# Neither call moved any value in memory. The rule for walking it is the **stride**: how far to jump
# for one step along each axis. A transpose swaps the strides. A tensor whose reading order is its
# order in memory is called **contiguous**.

# %% strides-printed
swapped = ids.transpose(0, 1)  # (T, B)

print("ids      stride", ids.stride(), " contiguous:", ids.is_contiguous())
print("swapped  stride", swapped.stride(), " contiguous:", swapped.is_contiguous())

# %% view-refuses [markdown]
# `view` promises never to copy. To flatten `swapped`, it would need one stride that visits memory
# at 0, 4, 8, 1, 5, 9 and so on. There is none, so it refuses. `reshape` and `flatten` make a copy
# when they must, and `contiguous()` makes that copy on request.

# %% view-error
try:
    swapped.view(12)
except RuntimeError as error:
    print("RuntimeError:", str(error).partition(" (")[0])

print(swapped.reshape(12))
print(swapped.contiguous().view(12))

# %% apply_to_steps-statement [markdown]
# `function` takes only a matrix, `(N, H)` for any N, and turns each row into V numbers. Apply it to
# every slot of a batch, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `function` | call it as `function(matrix)`: `(N, H)` → `(N, V)`; you are not told V |
# | in | `outputs` | floats `(B, T, H)`, which may not be contiguous, like a batch-first LSTM's |
# | out | | floats `(B, T, V)` |
#
# Leave the inputs unchanged, and let gradients through.


# %% apply_to_steps-answer
def apply_to_steps(function, outputs):
    """(B, T, H) -> (B, T, V), through a function that takes only (N, H)."""
    ### BEGIN SOLUTION
    rows = function(outputs.flatten(0, 1))  # (B * T, V)
    return rows.unflatten(0, outputs.shape[:2])  # (B, T, V)
    ### END SOLUTION


# %% apply_to_steps-example
your_logits = apply_to_steps(lambda matrix: torch.mm(matrix, linear.weight.T), outputs)
print(your_logits.shape)
print(your_logits[:, :, 0])  # class 0 copies the id

# %% apply_to_steps-check
grader.check("apply_to_steps", apply_to_steps)

# %% reshaping_tools-quiz

# %% reshape-bug [markdown]
# ## The reshape bug
#
# An LSTM is time-major by default, so its outputs are `(T, B, H)`. The rest of the program wants
# batch-first logits. Turning states into logits is often called a **projection**, and a widely
# copied model does it with these three lines.
#
# **Find the bug.** It runs, and the shape is right.


# %% reshape-bug-code
def copied_projection(linear, outputs):
    T, B, H = outputs.shape
    rows = linear(outputs.view(T * B, H))  # (T * B, V)
    return rows.view(B, T, -1)  # (B, T, V)


time_major = outputs.transpose(0, 1).contiguous()  # (T, B, H), as an LSTM would give it

print(copied_projection(linear, time_major).shape)

# %% reshape-bug-test [markdown]
# Put it to the course's test: *ox* should get the same logits alone as in the batch. Class 0 should
# read 1, 5.

# %% reshape-bug-alone
ox_alone = copied_projection(linear, time_major[:2, 1:2])  # (2, 1, H) -> (1, 2, V)
in_batch = copied_projection(linear, time_major)  # (B, T, V)

print("alone:       ", ox_alone[0, :, 0].tolist())
print("in the batch:", in_batch[1, :2, 0].tolist())

# %% reshape-bug-trace [markdown]
# In the batch, *ox* has been handed a logit from *lynx*. Follow the colours. In reading order, a
# time-major tensor lists every word's first letter, then every word's second. The last line cuts
# that list into rows of four, as if it listed one word after another.

# %% reshape-bug-picture tags=["drawing"]
# Draws where each letter goes in copied_projection.
pictures.side_by_side(
    traced(lambda x: x.T, "1. time-major", ("T", "B")),
    traced(lambda x: x.T.flatten(), "2. flattened", ("T × B",)),
    traced(lambda x: x.T.reshape(3, 4), "3. viewed as (B, T)", ("B", "T")),
)

# %% reshape-bug-size [markdown]
# **Predict, then run.** Take a batch of a more usual size, B = 8 and T = 20, and give each slot its
# own number. How many of the 160 end up in the right place?

# %% reshape-bug-count
slots = torch.arange(160).view(20, 8)  # (T, B)

in_place = slots.view(8, 20) == slots.transpose(0, 1)  # (B, T)
print(in_place.sum().item(), "of 160, at", in_place.nonzero().tolist())

# %% reshape-bug-cost [markdown]
# Only the first and the last. Nothing raises an error, so a model like this can be trained for
# days, with almost every step's logits judged against some other step's right answer.

# %% project_time_major-statement [markdown]
# Write the projection properly. For one sequence `b`, the specification is `linear(outputs[:, b])`.
#
# | | | |
# |---|---|---|
# | in | `linear` | an `nn.Linear(H, V)` |
# | in | `outputs` | floats `(T, B, H)`, time-major |
# | out | | the logits of every slot, floats `(B, T, V)`, batch-first |
#
# Leave the inputs unchanged, and let gradients through.


# %% project_time_major-answer
def project_time_major(linear, outputs):
    """Time-major outputs (T, B, H) -> batch-first logits (B, T, V)."""
    ### BEGIN SOLUTION
    return linear(outputs).transpose(0, 1)  # (T, B, V) -> (B, T, V)
    ### END SOLUTION


# %% project_time_major-example
your_logits = project_time_major(linear, time_major)
print(your_logits.shape)
print(your_logits[:, :, 0])  # class 0 copies the id

# %% project_time_major-check
grader.check("project_time_major", project_time_major)

# %% catch_the_reshape-quiz

# %% play [markdown]
# **Move the sliders.** They keep the first B words, and the first T steps of each. The pictures show
# class 0, which copies the id. Find the sizes at which the copied projection is right: a test of that
# size would miss the bug. Yours should match each word alone at every size.


# %% play-sizes tags=["drawing"]
# Draws both projections beside each word alone, at sizes that you choose.
def two_projections(B, T):
    kept = lengths[:B].clamp(max=T)
    alone = [linear(row[:length])[:, 0] for row, length in zip(outputs[:B], kept, strict=True)]

    def class_0(project, title):
        return pictures.follow(
            lambda x: project(linear, x.contiguous())[:, :, 0],
            time_major[:T, :B],
            lengths=kept,
            time_major=True,
            letters=True,
            title=title,
        )

    return pictures.side_by_side(
        pictures.grid(alone, letters=True, title="Each word alone"),
        class_0(copied_projection, "copied_projection"),
        class_0(project_time_major, "Yours"),
    )


pictures.play(two_projections, B=(3, 2, 1), T=(4, 3, 2, 1))

# %% split-then-swap [markdown]
# ## Split, then swap
#
# Some changes need both tools. The last axis often holds several groups of features side by side:
# the two directions of a bidirectional LSTM, or the parts that a Transformer will treat separately
# in lesson 11. Here are three steps of one sequence, with **G** = 2 groups of H = 2. Group 0 holds
# the small numbers, and group 1 the large ones.
#
# We want `(G, T, H)`: each group as a sequence of its own. `view` will give that shape.

# %% split-then-swap-picture
steps = torch.tensor([[1, 2, 10, 20], [3, 4, 30, 40], [5, 6, 50, 60]])  # (T, G * H)
wanted = torch.stack([steps[:, :2], steps[:, 2:]])  # (G, T, H)
viewed = steps.view(2, 3, 2)  # (G, T, H)

# %% split-then-swap-drawing tags=["drawing"]
# Draws all three, and outlines what view has misplaced.
misplaced = (viewed != wanted).any(dim=2).nonzero().tolist()
grouped = {"axes": ("G", "T", "H"), "sequence_axis": None}
pictures.side_by_side(
    pictures.grid(steps, axes=("T", "G × H"), sequence_axis=None, title="steps"),
    pictures.grid(wanted, title="What we want", **grouped),
    pictures.grid(viewed, marked=misplaced, title="steps.view(2, 3, 2)", **grouped),
)

# %% same-bug [markdown]
# It is the same bug: G began behind T and has to end in front of it, and no reshape can take it
# there.

# %% split_groups-statement [markdown]
# Split a batch into its groups. Group `g` is the slice `outputs[:, :, g * H : (g + 1) * H]`.
#
# | | | |
# |---|---|---|
# | in | `outputs` | floats `(B, T, G * H)` |
# | in | `groups` | G, an int |
# | out | | floats `(B, G, T, H)` |
#
# Leave `outputs` unchanged, and let gradients through.


# %% split_groups-answer
def split_groups(outputs, groups):
    """(B, T, G * H) -> (B, G, T, H)."""
    ### BEGIN SOLUTION
    split = outputs.unflatten(2, (groups, -1))  # (B, T, G, H)
    return split.transpose(1, 2)  # (B, G, T, H)
    ### END SOLUTION


# %% split_groups-example
your_groups = split_groups(steps.float().unsqueeze(0), groups=2)  # a batch of one
print(your_groups.shape)
print(your_groups.tolist())

# %% split_groups-check
grader.check("split_groups", split_groups)

# %% packed [markdown]
# ## `Linear` on packed data
#
# If you skipped lessons 03 and 04: an LSTM is a layer that reads one step at a time, and a
# `PackedSequence` holds a batch's real steps for it, without the padding. You need no more here.
#
# An LSTM that is given a `PackedSequence` returns one. `Linear` will not take it.

# %% packed-error
packed = pack_padded_sequence(outputs, lengths, batch_first=True, enforce_sorted=False)

try:
    linear(packed)
except TypeError as error:
    print("TypeError:", error)

# %% packed-data [markdown]
# You can unpack first. Or look inside: `packed.data` is an ordinary tensor `(N, H)`, with a row for
# each of the N real steps. `Linear` scores each row alone, so their order does not matter, and no
# work is spent on padding.

# %% packed-data-code
real_logits = linear(packed.data)  # (N, H) -> (N, V)


# %% packed-data-picture tags=["drawing"]
# Draws the packed states and their logits, each row in its word's colour.
def data_of(batch):
    return pack_padded_sequence(batch, lengths, batch_first=True, enforce_sorted=False).data


pictures.side_by_side(
    pictures.follow(data_of, outputs, lengths=lengths, axes=("N", "H"), title="packed.data"),
    pictures.follow(
        lambda x: linear(data_of(x)), outputs, lengths=lengths, axes=("N", "V"), title="real_logits"
    ),
)

# %% packed-fields [markdown]
# On its own, that matrix no longer says which row is which word's. The other three fields say so,
# and they are as true of the logits as of the states. A `PackedSequence` cannot be changed, but you
# can build another by giving `PackedSequence(...)` four fields in this order.

# %% packed-fields-printed
print(PackedSequence._fields)
print(packed.batch_sizes, packed.sorted_indices, packed.unsorted_indices)

# %% project_packed-statement [markdown]
# Apply `linear` to every real step of a packed batch, and keep the result packed.
#
# | | | |
# |---|---|---|
# | in | `linear` | an `nn.Linear(H, V)` |
# | in | `packed` | a `PackedSequence` with data `(N, H)`, made from rows in any order |
# | out | | a `PackedSequence` with data `(N, V)` |
#
# The check unpacks your result, and the rows must come back in their original order. Leave `linear`
# unchanged, and let gradients through.


# %% project_packed-answer
def project_packed(linear, packed):
    """Packed states -> packed logits."""
    ### BEGIN SOLUTION
    logits = linear(packed.data)  # (N, V)
    return PackedSequence(
        logits, packed.batch_sizes, packed.sorted_indices, packed.unsorted_indices
    )
    ### END SOLUTION


# %% project_packed-example
your_logits, _ = pad_packed_sequence(project_packed(linear, packed), batch_first=True)
print(your_logits[:, :, 0])  # class 0 copies the id
print(your_logits[1])  # ox

# %% project_packed-check
grader.check("project_packed", project_packed)

# %% logits_in_padding-quiz

# %% recap [markdown]
# ## Recap
#
# | to get | from | do this | not this |
# |---|---|---|---|
# | logits `(B, T, V)` | outputs `(B, T, H)` | `linear(outputs)`; it acts on the last axis | read them as probabilities |
# | rows `(B * T, H)` | `(B, T, H)` | `flatten` or `reshape` | `view`, unless it is contiguous |
# | `(B, T, V)` | rows `(B * T, V)` | unflatten to the sizes that you joined, in their order | any other sizes that fit |
# | `(B, T, V)` | time-major `(T, B, V)` | `transpose` or `permute` | `view` or `reshape` |
# | `(B, G, T, H)` | `(B, T, G * H)` | split the last axis, then swap | one `view` |
# | packed logits | packed outputs | score `.data`, and keep the other three fields | `linear(packed)` |
#
# The right shape is no proof. To test a reshape, give every slot a different value, use at least
# two sequences of at least two steps, and compare one of them with itself alone.

# %% explain_reshape-written [markdown]
# A colleague wants `(B, T, V)` from time-major logits `(T, B, V)`. Their test checks the shape of
# `logits.reshape(B, T, V)`, and its values on a batch of one. Both pass. Explain what is wrong, why
# each test misses it, and what to write instead.
#
# ### BEGIN SOLUTION
# `reshape` keeps the reading order, which goes through every sequence at step 0, then every
# sequence at step 1. Cutting that into rows of T puts steps of different sequences in one row. The
# shape is the one asked for, so the first test cannot fail. With B = 1 there is no other sequence
# to mix in, and both layouts have the same reading order. They need `logits.transpose(0, 1)`.
#
# Rubric, a third each: reshaping keeps the order and so mixes sequences; why the shape and a batch
# of one both hide it; a transpose or a permute.
# ### END SOLUTION

# %% next [markdown]
# Next: [06 · Masked loss](../06_masked_loss/06_masked_loss.ipynb).
