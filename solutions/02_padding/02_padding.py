# %% title [markdown]
# # 02 · Padding, lengths and masks
#
# After this lesson you can:
#
# - pad sequences of different lengths into one tensor, and keep track of what is real;
# - say what a recurrent network does with the padding;
# - summarise each sequence in one vector that the padding cannot change.
#
# About an hour. Before: [01 · Embedding](../01_embedding/01_embedding.ipynb).
# Next: [03 · Packing](../03_packing/03_packing.ipynb).

# %% setup
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

import grader
from grader import pictures

# %% ragged [markdown]
# ## A batch must be a rectangle
#
# Here are the course's three words, with an id for each letter.

# %% three-words
words = ["dog", "ox", "lynx"]
sequences = [[3, 1, 4], [1, 5], [9, 2, 6, 5]]

pictures.grid(sequences, rows=words, letters=True, title="Three words, three lengths")

# %% ragged-fails [markdown]
# A model runs far faster on many sequences at once, in one tensor called a **batch**. But every
# row of a tensor has the same length, and these rows do not.

# %% ragged-error
try:
    torch.tensor(sequences)
except ValueError as error:
    print("ValueError:", error)

# %% padding-defined [markdown]
# The cure is to fill the short rows out to the longest. The filler is **padding**, and the id
# used for it is the **pad id**. No letter has the id 0 here, so 0 is free for the job.

# %% pad_and_peek-statement [markdown]
# Write a plain script, with no function, that reads the list `sequences` and prints two lines,
# each a Python list and nothing else:
#
# 1. the rows, padded on the right with 0 to the length of the longest;
# 2. the last real element of each row.
#
# The check runs your cell again with other lists in `sequences`. So keep the whole script in this
# one cell, and do not set `sequences` in it.

# %% pad_and_peek-answer
# Script: pad_and_peek
### BEGIN SOLUTION
width = max(len(row) for row in sequences)
print([row + [0] * (width - len(row)) for row in sequences])
print([row[-1] for row in sequences])
### END SOLUTION

# %% pad_and_peek-check
grader.check("pad_and_peek")

# %% pad-sequence [markdown]
# ## `pad_sequence` and the lengths
#
# PyTorch pads a list of tensors with `pad_sequence`. We call the number of rows **B**, the batch
# size, and the padded width **T**, for time: a position in a sequence is also called a **step**.
#
# **Predict, then run.** There are three words and the longest has four letters. What shape will
# this print?

# %% pad-sequence-default
word_ids = [torch.tensor([3, 1, 4]), torch.tensor([1, 5]), torch.tensor([9, 2, 6, 5])]

print(pad_sequence(word_ids).shape)

# %% pad-sequence-layouts [markdown]
# It is `(T, B)`: by default each word runs down a column. That layout is called **time-major**.
# This course mostly uses **batch-first**, `(B, T)`, with a word in each row, and has to ask for it.
# `padding_value` sets the pad id.

# %% pad-sequence-pictures
padded = pad_sequence(word_ids, batch_first=True, padding_value=0)  # (B, T)
lengths = torch.tensor([3, 2, 4])  # (B,)

# %% pad-sequence-drawing tags=["drawing"]
# Draws the batch in both layouts.
pictures.side_by_side(
    pictures.grid(padded, lengths=lengths, rows=words, title="batch_first=True"),
    pictures.grid(
        pad_sequence(word_ids),
        axes=("T", "B"),
        sequence_axis=1,
        lengths=lengths,
        columns=words,
        title="The default",
    ),
)

# %% lengths-defined [markdown]
# The hatched cells are padding, but only the picture knows that. To the tensor, 0 is a number like
# any other. So we keep a second tensor beside it, the **lengths**: how many steps of each row are
# real. Measure them before padding, because afterwards every row has length T.

# %% pad_batch-statement [markdown]
# Pad a batch on the right, and measure it.
#
# | | | |
# |---|---|---|
# | in | `sequences` | a list of B tensors, each 1-D, of dtype `long` and not empty |
# | in | `pad_id` | the id to fill with, which no sequence holds; it is not always 0, and 0 may be real |
# | out | `padded` | a `long` tensor `(B, T)`, where T is the longest length |
# | out | `lengths` | a `long` tensor `(B,)` |
#
# Keep the rows in the order given, and leave `sequences` unchanged.


# %% pad_batch-answer
def pad_batch(sequences, pad_id):
    """Return the pair (padded, lengths)."""
    ### BEGIN SOLUTION
    lengths = torch.tensor([len(sequence) for sequence in sequences])  # (B,)
    padded = pad_sequence(sequences, batch_first=True, padding_value=pad_id)  # (B, T)
    return padded, lengths
    ### END SOLUTION


# %% pad_batch-example
your_padded, your_lengths = pad_batch(word_ids, pad_id=10)
print(your_padded)
print(your_lengths)

# %% pad_batch-check
grader.check("pad_batch", pad_batch)

# %% padding_function-quiz

# %% masks [markdown]
# ## Masks
#
# Lengths say where each row ends. A **mask** says the same for every slot: it is a bool tensor with
# the batch's shape. In this lesson True means real.
#
# If the pad id is never a real token, one comparison makes the mask.

# %% mask-from-ids
mask = padded != 0  # (B, T)

pictures.mask(mask, true_means="real", rows=words, title="padded != 0")

# %% broadcasting [markdown]
# That needs the ids, and a layer's outputs have no pad id to look for. A mask made from the lengths
# works everywhere.
#
# The tool for it is **broadcasting**. PyTorch lines two shapes up from the right, and repeats any
# axis that is missing or has size 1. So a row and a column combine into a grid. `unsqueeze(1)` adds
# an axis of size 1 at position 1, which makes a column.

# %% broadcasting-picture
units = torch.arange(4)  # (4,): the numbers 0 to 3
tens = torch.tensor([10, 20, 30]).unsqueeze(1)  # (3, 1)
both = units + tens  # (3, 4)

# %% broadcasting-drawing tags=["drawing"]
# Draws the row, the column and their sum.
plain = {"axes": ("rows", "columns"), "sequence_axis": None}
pictures.side_by_side(
    pictures.grid(units, title="units", axes=("columns",), sequence_axis=None),
    pictures.grid(tens, title="tens", **plain),
    pictures.grid(both, title="units + tens", **plain),
)

# %% length_mask-statement [markdown]
# Make the mask of a right-padded batch from its lengths.
#
# | | | |
# |---|---|---|
# | in | `lengths` | an integer tensor `(B,)`, in any order, each from 1 to `width` |
# | in | `width` | T, an int, which may be more than the longest length |
# | out | | a bool tensor `(B, width)`, True where real |
#
# Leave `lengths` unchanged.


# %% length_mask-answer
def length_mask(lengths, width):
    """Return a bool tensor (B, width) that is True at the real positions."""
    ### BEGIN SOLUTION
    positions = torch.arange(width, device=lengths.device)  # (T,)
    return positions < lengths.unsqueeze(1)  # (B, T)
    ### END SOLUTION


# %% length_mask-example
print(length_mask(torch.tensor([3, 2, 4]), width=5))

# %% length_mask-check
grader.check("length_mask", length_mask)

# %% recurrence [markdown]
# ## A network that reads
#
# To see what padding can break, we need a model. A **recurrent** one reads a sequence a step at a
# time, and carries a memory of what it has read, called its **state**. At each step it mixes the
# old state with the new input.
#
# Here is one whose state is a single number. It halves what it remembers, then adds the next id.


# %% recurrence-loop
def read(ids):
    state, states = 0.0, []
    for x in ids:
        state = 0.5 * state + x
        states.append(state)
    return states


ox_states = read([1, 5])

# %% recurrence-loop-picture tags=["drawing"]
# Draws each step of the reading.
pictures.chain([1, 5], ox_states, sequence=1, start=0, title="Reading ox: ids above, states below")

# %% recurrence-predict [markdown]
# The last state, 5.5, depends on both letters and on their order. It is the model's summary of
# *ox*.
#
# **Predict, then run.** In the batch, *ox* is `[1, 5, 0, 0]`. The padding adds only zeros. Is the
# last state still 5.5?

# %% recurrence-padded
padded_states = read([1, 5, 0, 0])

# %% recurrence-padded-picture tags=["drawing"]
# Draws each step of the padded reading.
pictures.chain(
    [1, 5, 0, 0], padded_states, sequence=1, length=2, start=0, title="Reading ox, padded"
)

# %% rnn [markdown]
# No. Each slot of padding is one more step, and each step forgets half. But the right answer is
# still there, at position 1: a step cannot see what comes after it.
#
# ## The same with `nn.RNN`
#
# `nn.RNN` is that loop with vectors. Its state has **H** numbers, or **features**; H is the
# **hidden size**. Its step is `state = tanh(W @ x + U @ state + bias)`, with weights `W`, `U` and
# `bias` that it learns. The **bias** is added whatever the input, and `tanh` squeezes each number
# to between −1 and 1. We leave the bias out and set the rest by hand, so that your numbers match
# ours.

# %% rnn-build
embedding = nn.Embedding.from_pretrained(torch.linspace(0, 1, 10).unsqueeze(1))  # id i is i / 9
rnn = nn.RNN(input_size=1, hidden_size=2, bias=False, batch_first=True)
with torch.no_grad():
    rnn.weight_ih_l0.copy_(torch.tensor([[1.0], [-2.0]]))  # W
    rnn.weight_hh_l0.copy_(0.5 * torch.eye(2))  # U

outputs, _ = rnn(embedding(padded))  # (B, T) -> (B, T, 1) -> (B, T, H)
outputs = outputs.detach()  # we only look at these, so they need no gradient

pictures.grid(outputs, lengths=lengths, rows=words, title="outputs: the state after every step")

# %% last-column [markdown]
# The layer returns a pair. Its first half, `outputs`, holds the state after every step; the second
# half waits for the next lesson. Look at the hatched cells: the inputs there were zero, and the
# outputs are not.
#
# **Find the bug.** This summary runs, and has the right shape, `(B, H)`. Compare it with each word
# run alone, as a batch of one.

# %% last-column-bug
summary = outputs[:, -1]  # (B, H)

alone = torch.stack([rnn(embedding(ids).unsqueeze(0))[0][0, -1] for ids in word_ids])  # (B, H)

# %% last-column-picture tags=["drawing"]
# Draws each word alone, beside the summary.
wrong = (summary - alone).abs().gt(1e-6).nonzero().tolist()
pictures.side_by_side(
    pictures.grid(alone, axes=("B", "H"), rows=words, title="Each word alone"),
    pictures.follow(
        lambda outputs: outputs[:, -1],
        outputs,
        lengths=lengths,
        axes=("B", "H"),
        rows=words,
        marked=wrong,
        title="outputs[:, -1]",
    ),
)

# %% why_not_last_column-quiz

# %% paired-indexing [markdown]
# ## The last real step
#
# Only *lynx*, which fills its row, came through. Each row has to be read at its own end. This loop
# does that, and it is our **specification**: slow, and plainly right. `torch.stack` makes a list of
# equal-sized tensors into the rows of one.
#
# ```python
# torch.stack([row[length - 1] for row, length in zip(outputs, lengths)])
# ```
#
# A loop costs one operation for each row. To do it in one, index with two integer tensors. PyTorch
# pairs them up: the first row number with the first column number, and so on.

# %% paired-indexing-picture
rows = torch.tensor([0, 1, 2])
columns = torch.tensor([1, 0, 2])
print(padded[rows, columns])

# %% paired-indexing-drawing tags=["drawing"]
# Draws the batch, with the chosen cells outlined.
pairs = zip(rows, columns, strict=True)
pictures.grid(padded, lengths=lengths, rows=words, marked=pairs, title="padded[rows, columns]")

# %% last_real_step-statement [markdown]
# Return each row's output at its last real step, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `outputs` | floats `(B, T, H)`, padded on the right; the padding may hold any numbers |
# | in | `lengths` | an integer tensor `(B,)`, in any order, each from 1 to T |
# | out | | floats `(B, H)` |
#
# Leave the inputs unchanged. Let gradients through: use tensor operations, and no `.detach()` or
# `.tolist()` on `outputs`.


# %% last_real_step-answer
def last_real_step(outputs, lengths):
    """(B, T, H) -> (B, H): each row at its own last real step."""
    ### BEGIN SOLUTION
    rows = torch.arange(len(outputs), device=outputs.device)  # (B,)
    return outputs[rows, lengths - 1]  # (B, H)
    ### END SOLUTION


# %% last_real_step-example
# The ids stand in for outputs, with H = 1, so that you can follow them by eye.
print(last_real_step(padded.float().unsqueeze(2), lengths))

# %% last_real_step-check
grader.check("last_real_step", last_real_step)

# %% pooling [markdown]
# ## Pooling
#
# Another way to summarise a sequence is to combine all its steps, by their mean or their maximum.
# That is called **pooling**.
#
# Take the mean of the ids of *ox*. Alone it is (1 + 5) / 2 = 3. Now pad it, first with zeros and
# then with nines.

# %% pooling-damage
for row in ([1.0, 5.0], [1.0, 5.0, 0.0, 0.0], [1.0, 5.0, 9.0, 9.0]):
    print(f"sum {sum(row):4}   count {len(row)}   mean {sum(row) / len(row)}")

# %% masked-fill [markdown]
# Padding gets into a mean twice: through the sum and through the count. A mask can keep it out of
# the sum. `x.masked_fill(where, value)` returns a copy of `x` with `value` wherever `where` is
# True. Our mask is True on the *real* slots, so we flip it with `~`. It also needs a third axis,
# of size 1, to broadcast over H.

# %% masked-fill-picture
is_padding = ~mask.unsqueeze(2)  # (B, T, 1)
zeroed = outputs.masked_fill(is_padding, 0.0)  # (B, T, H)

pictures.grid(zeroed, lengths=lengths, rows=words, title="outputs, with the padding zeroed")

# %% masked_mean-statement [markdown]
# Return the mean of each row's real steps, with **no loop over the batch**. For one row, the
# specification is `row[:length].mean(dim=0)`.
#
# | | | |
# |---|---|---|
# | in | `outputs` | floats `(B, T, H)`, padded on the right; the padding may hold any numbers |
# | in | `lengths` | an integer tensor `(B,)`, in any order, each from 1 to T |
# | out | | floats `(B, H)` |
#
# T may be more than the longest length. Leave the inputs unchanged, and let gradients through. You
# may call your `length_mask`.


# %% masked_mean-answer
def masked_mean(outputs, lengths):
    """(B, T, H) -> (B, H): the mean over each row's real steps."""
    ### BEGIN SOLUTION
    lengths = lengths.to(outputs.device).unsqueeze(1)  # (B, 1)
    real = torch.arange(outputs.size(1), device=outputs.device) < lengths  # (B, T)
    total = outputs.masked_fill(~real.unsqueeze(2), 0.0).sum(dim=1)  # (B, H)
    return total / lengths
    ### END SOLUTION


# %% masked_mean-example
nines = torch.tensor([[3.0, 1, 4, 9], [1, 5, 9, 9], [9, 2, 6, 5]]).unsqueeze(2)  # padded with 9
print(masked_mean(nines, lengths))

# %% masked_mean-check
grader.check("masked_mean", masked_mean)

# %% play [markdown]
# **Move the sliders.** They change only the padding: how much there is, and what it holds. A plain
# mean moves with both, and hatching over a word's colour shows that the padding has reached it.
# Yours should stay equal to each word alone.


# %% play-padding tags=["drawing"]
# Draws three means of the same words, under padding that you choose.
def three_means(width, padding_holds):
    batch = torch.full((3, width, 1), float(padding_holds))
    for row, ids in enumerate(word_ids):
        batch[row, : len(ids), 0] = ids
    one_at_a_time = torch.stack([ids.float().mean(0, keepdim=True) for ids in word_ids])
    means = {"axes": ("B", "H"), "rows": words}
    return pictures.side_by_side(
        pictures.grid(batch[:, :, 0], lengths=lengths, rows=words, title="The batch"),
        pictures.grid(one_at_a_time, title="Each word alone", **means),
        pictures.follow(lambda x: x.mean(1), batch, lengths=lengths, title="mean(1)", **means),
        pictures.follow(
            lambda x: masked_mean(x, lengths.clone()),
            batch,
            lengths=lengths,
            axes=("B", "H"),
            title="Yours",
        ),
    )


pictures.play(three_means, width=range(4, 8), padding_holds=(0, 9, -9))

# %% max-pooling [markdown]
# Zeroing the padding worked for a sum. Try it for a maximum, with `amax`, which takes the largest
# value along an axis. Here are the zeroed outputs of *ox* again.

# %% zeroed-ox tags=["drawing"]
# Draws the row of ox.
pictures.follow(
    lambda steps: steps[1:2], zeroed, lengths=lengths, rows=["ox"], title="zeroed: the row of ox"
)

# %% max-pooling-predict [markdown]
# **Predict, then run.** Look at the second number in each cell. Which is the largest of the real
# steps, and which will `amax` pick?

# %% max-pooling-damage
real_max = outputs[1, :2].amax(dim=0)  # (H,)
zeroed_max = zeroed[1].amax(dim=0)  # (H,)

# %% max-pooling-picture tags=["drawing"]
# Draws both maxima.
differs = [(0, feature) for feature in (real_max != zeroed_max).nonzero().flatten()]
of_ox = {"lengths": lengths, "axes": ("H",)}
pictures.side_by_side(
    pictures.follow(lambda x: x[1, :2].amax(dim=0), outputs, title="ox: real steps only", **of_ox),
    pictures.follow(
        lambda x: x.masked_fill(is_padding, 0.0)[1].amax(dim=0),
        outputs,
        marked=differs,
        title="ox: zeroed",
        **of_ox,
    ),
)

# %% max-pooling-explained [markdown]
# The zero won, because every real value was negative. The filler has to suit the operation.

# %% masked_max-statement [markdown]
# Return the maximum of each row's real steps, for each of the H features separately, with **no
# loop over the batch**. For one row, the specification is `row[:length].amax(dim=0)`.
#
# | | | |
# |---|---|---|
# | in | `outputs` | floats `(B, T, H)`, padded on the right; the padding may hold any numbers |
# | in | `lengths` | an integer tensor `(B,)`, in any order, each from 1 to T |
# | out | | floats `(B, H)` |
#
# T may be more than the longest length. Leave the inputs unchanged, and let gradients through. In
# PyTorch, infinity is `torch.inf`.


# %% masked_max-answer
def masked_max(outputs, lengths):
    """(B, T, H) -> (B, H): the maximum over each row's real steps."""
    ### BEGIN SOLUTION
    lengths = lengths.to(outputs.device).unsqueeze(1)  # (B, 1)
    real = torch.arange(outputs.size(1), device=outputs.device) < lengths  # (B, T)
    return outputs.masked_fill(~real.unsqueeze(2), -torch.inf).amax(dim=1)  # (B, H)
    ### END SOLUTION


# %% masked_max-example
print(masked_max(-padded.float().unsqueeze(2), lengths))  # negative values, padded with 0

# %% masked_max-check
grader.check("masked_max", masked_max)

# %% more_padding-quiz

# %% left-padding [markdown]
# ## Padding on the left
#
# Models that generate text often pad on the left, so that every row ends in the last column and
# the next token can be added to all of them at once.

# %% left-padding-picture
left = pad_sequence(word_ids, batch_first=True, padding_side="left")  # (B, T)

# %% left-padding-drawing tags=["drawing"]
# Draws the batch, padded on the left.
pictures.grid(
    left,
    padding=left == 0,
    rows=words,
    marked=enumerate(lengths - 1),
    title="padding_side='left'",
    note="Outlined: position length - 1.",
)

# %% left-padding-warning [markdown]
# Now `length - 1` points into the middle of *dog*, and at the padding of *ox*. Lengths alone do not
# say which side the padding is on. A mask does.

# %% last_step_either_side-statement [markdown]
# Return each row's output at its last real step, whichever side that row is padded on, with **no
# loop over the batch**. That step is the rightmost one at which the row's mask is True.
#
# | | | |
# |---|---|---|
# | in | `outputs` | floats `(B, T, H)` |
# | in | `mask` | bool `(B, T)`, True where real; each row has at least one True |
# | out | | floats `(B, H)` |
#
# One batch may hold rows of both kinds. Leave the inputs unchanged, and let gradients through.


# %% last_step_either_side-answer
def last_step_either_side(outputs, mask):
    """(B, T, H) -> (B, H): each row at the rightmost position where its mask is True."""
    ### BEGIN SOLUTION
    positions = torch.arange(mask.size(1), device=mask.device)  # (T,)
    last = (positions * mask).amax(dim=1)  # (B,)
    return outputs[torch.arange(len(outputs), device=outputs.device), last]  # (B, H)
    ### END SOLUTION


# %% last_step_either_side-example
mixed = torch.tensor([[3, 1, 4, 0], [0, 0, 1, 5], [9, 2, 6, 5]])
print(last_step_either_side(mixed.float().unsqueeze(2), mixed != 0))

# %% last_step_either_side-check
grader.check("last_step_either_side", last_step_either_side)

# %% other-cure [markdown]
# ## The other cure
#
# Everything so far lets the layer read the padding, and tidies up afterwards. That works only if
# the padding is read *last*. Read first, it changes the state that the real steps start from.
# Here the pad id is 7, to make that visible.

# %% padding-read-first
left_states = read([7, 7, 1, 5])

# %% padding-read-first-picture tags=["drawing"]
# Draws each step of that reading.
pictures.chain(
    [7, 7, 1, 5],
    left_states,
    sequence=1,
    padding=[True, True, False, False],
    start=0,
    title="Reading ox, padded on the left",
    note="Alone, its states were 1.0 and 5.5.",
)

# %% packing-preview [markdown]
# No position holds 5.5 any more, so no indexing can bring it back. For a recurrent layer, pad on
# the right.
#
# But some layers also read each row from its end, and they meet that padding first. The other cure
# is **packing**: `pack_padded_sequence` takes a right-padded batch and its lengths, and rearranges
# it so that a recurrent layer never reads the padding at all. That is the next lesson.

# %% padding_terms-quiz

# %% recap [markdown]
# ## Recap
#
# | to get | from | do this | not this |
# |---|---|---|---|
# | a batch `(B, T)` | a list of 1-D tensors | `pad_sequence` with `batch_first` and `padding_value` | its defaults, `(T, B)` and 0 |
# | lengths `(B,)` | the same list | measure before padding | measure after |
# | a mask `(B, T)` | lengths | position below length | position up to length |
# | the last state `(B, H)` | outputs `(B, T, H)` | each row at its own last real step | `outputs[:, -1]` |
# | a mean `(B, H)` | outputs | keep padding out of the sum and the count | `outputs.mean(dim=1)` |
# | a maximum `(B, H)` | outputs | fill padding with minus infinity | fill it with 0 |

# %% explain_last_column-written [markdown]
# A colleague's model sorts sentences into topics, using `outputs[:, -1]`. It scores well in
# training and testing, in batches of 64, and badly in the app, which sends one sentence at a time.
# Explain why, and name a quick test that would have shown the fault.
#
# ### BEGIN SOLUTION
# In batches, most sentences are followed by padding, so the model was trained and tested on states
# that had read it. A sentence alone has no padding, so its last state is of a kind that the model
# has rarely seen. The test: run one sentence alone and in a batch with a longer one, and compare.
#
# Rubric, a third each: the last column of a short row comes after padding; a sentence alone has
# none, so the two states differ; the test compares alone with batched.
# ### END SOLUTION

# %% next [markdown]
# Next: [03 · Packing](../03_packing/03_packing.ipynb).
