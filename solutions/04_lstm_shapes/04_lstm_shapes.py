# %% title [markdown]
# # 04 · LSTM shapes
#
# After this lesson you can:
#
# - give the shape of everything that goes into an LSTM or comes out, in either layout;
# - take one vector for each sequence from an LSTM with several layers and two directions;
# - run an LSTM a step at a time, and get the same answer as all at once.
#
# About an hour. Before: [03 · Packing](../03_packing/03_packing.ipynb).
# Next: [05 · Linear](../05_linear/05_linear.ipynb).

# %% setup
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import grader
from grader import pictures

# %% the-batch [markdown]
# We start from the last lesson's batch, in which each letter's vector is its id divided by 3. Our
# LSTMs again take their weights from a formula, but this time they keep PyTorch's other defaults.

# %% three-words
words = ["dog", "ox", "lynx"]
padded = torch.tensor([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])  # (B, T)
lengths = torch.tensor([3, 2, 4])  # (B,)
inputs = padded.unsqueeze(2) / 3  # (B, T, E)


def tiny_lstm(**options):
    """An LSTM with E = 1 and H = 2. Its weights are arbitrary, and need no gradient."""
    layer = nn.LSTM(input_size=1, hidden_size=2, **options)
    for number, weight in enumerate(layer.requires_grad_(False).parameters()):
        weight.copy_(torch.sin(20 * torch.arange(weight.numel()) + 17 * number).view_as(weight))
    return layer


pictures.grid(padded, lengths=lengths, rows=words, letters=True, title="padded")

# %% default-layout [markdown]
# ## Which axis is time?
#
# **Find the bug.** This runs, and the outputs are `(B, T, H)`. Then we change one letter, so that
# *dog* becomes *log*, and outline every output that moves.

# %% default-layout-bug
default_lstm = tiny_lstm()

with_log = inputs.clone()
with_log[0, 0] = 9 / 3  # l has the id 9

dog_outputs, _ = default_lstm(inputs)  # (B, T, H)
log_outputs, _ = default_lstm(with_log)


# %% default-layout-picture tags=["drawing"]
# Draws the outputs with dog and with log, and outlines those that move.
def show_changes(before, after):
    moved = (before - after).abs().gt(1e-6).any(dim=2).nonzero()
    return pictures.side_by_side(
        pictures.grid(before, lengths=lengths, rows=words, title="With dog"),
        pictures.grid(
            after, lengths=lengths, rows=["log", "ox", "lynx"], marked=moved, title="With log"
        ),
    )


show_changes(dog_outputs, log_outputs)

# %% time-major-default [markdown]
# The change ran down a column, into the other words. An LSTM is **time-major by default**: it took
# our `(3, 4, 1)` for three steps of four sequences, and read "dol", "oxy", "g_n" and "__x". It
# checks only the size of the last axis, so the wrong layout raises no error.
#
# One cure is to build the layer with `batch_first=True`. Now the change stays in its own row.

# %% batch-first-cure
cured_lstm = tiny_lstm(batch_first=True)

cured_dog_outputs, _ = cured_lstm(inputs)  # (B, T, H)
cured_log_outputs, _ = cured_lstm(with_log)

# %% batch-first-cure-picture tags=["drawing"]
# Draws the same comparison for this layer.
show_changes(cured_dog_outputs, cured_log_outputs)

# %% transposing [markdown]
# The other cure, for a layer that someone else built, is to move the data. `transpose(0, 1)`
# exchanges two axes. `permute` takes every axis, in its new order, so for three axes
# `permute(1, 0, 2)` does the same.
#
# **Predict, then run.** `reshape(4, 3)` also turns `(3, 4)` into `(4, 3)`. Does it put each word in
# a column of its own?

# %% transpose-or-reshape
transposed = padded.transpose(0, 1)  # (3, 4) -> (4, 3)
reshaped = padded.reshape(4, 3)  # (3, 4) -> (4, 3)

# %% transpose-or-reshape-picture tags=["drawing"]
# Draws both results, with each letter in the colour of its word.
time_major = {"lengths": lengths, "axes": ("T", "B"), "letters": True}
pictures.side_by_side(
    pictures.follow(
        lambda x: x.transpose(0, 1), padded, title="padded.transpose(0, 1)", **time_major
    ),
    pictures.follow(lambda x: x.reshape(4, 3), padded, title="padded.reshape(4, 3)", **time_major),
)

# %% reshape-warning [markdown]
# No. `reshape`, like its relative `view`, keeps the values in reading order and moves only the line
# breaks. It can merge or split neighbouring axes, but it cannot exchange them. Lesson 05 looks at
# this closely.

# %% run_time_major-statement [markdown]
# Run a time-major LSTM on batch-first data, with **no loop over the batch**. There is no padding in
# this exercise: treat every slot as real.
#
# | | | |
# |---|---|---|
# | in | `lstm` | an `nn.LSTM` with the default layout, one-way or bidirectional |
# | in | `inputs` | floats `(B, T, E)` |
# | out | | its outputs, floats `(B, T, D*H)` |
#
# Leave `inputs` and `lstm` unchanged, so do not set `lstm.batch_first`. Let gradients through. The
# example prints the row of *dog*.


# %% run_time_major-answer
def run_time_major(lstm, inputs):
    """(B, T, E) -> (B, T, D*H), through an LSTM that expects (T, B, E)."""
    ### BEGIN SOLUTION
    outputs, _ = lstm(inputs.transpose(0, 1))  # (T, B, E) -> (T, B, D*H)
    return outputs.transpose(0, 1)  # (B, T, D*H)
    ### END SOLUTION


# %% run_time_major-example
your_outputs = run_time_major(default_lstm, inputs)
print(your_outputs.shape)
print(your_outputs[0].round(decimals=2))

# %% run_time_major-check
grader.check("run_time_major", run_time_major)

# %% layout_test-quiz

# %% layers [markdown]
# ## Layers, and what `h_n` holds
#
# `num_layers=2` stacks two LSTMs inside one `nn.LSTM`, and PyTorch calls each of them a **layer**.
# The bottom one reads the inputs, and the top one reads the bottom one's outputs. Each layer has
# its own state, and so does each of its directions.

# %% layers-picture tags=["drawing"]
# Draws the way through two layers.
pictures.flow(
    "inputs\n(B, T, E)",
    "bottom layer",
    "not returned\n(B, T, D*H)",
    "top layer",
    "outputs\n(B, T, D*H)",
    note="Each layer also leaves D final states, which go into h_n and c_n.",
)

# %% shapes-predict [markdown]
# **Predict, then run.** Below, B is 3, T is 4 and H is 5. Each LSTM gets the batch in its own
# layout. Which shapes does `batch_first` change? Which does `num_layers` change?

# %% shapes-table
print("batch_first  layers  D   outputs      h_n        c_n")
for batch_first, layers, directions in [(False, 1, 1), (True, 1, 1), (True, 2, 1), (True, 3, 2)]:
    layer = nn.LSTM(1, 5, layers, batch_first=batch_first, bidirectional=directions == 2)
    output, (h, c) = layer(inputs if batch_first else inputs.transpose(0, 1))
    print(
        f"{batch_first!s:12} {layers:<7} {directions}   {tuple(output.shape)!s:12}",
        f"{tuple(h.shape)}  {tuple(c.shape)}",
    )

# %% h-n-defined [markdown]
# `outputs` holds **every step of the top layer**, and follows the layout. `h_n` and `c_n` hold
# **the final state of every layer**. They are `(layers*D, B, H)` whatever the layout: `batch_first`
# does not touch them. Their first axis goes from the bottom layer up, with forward before backward.
#
# Here is `h_n` for two layers and two directions, from a packed run. Each word is now a column.

# %% h-n-picture
deep_lstm = tiny_lstm(num_layers=2, bidirectional=True, batch_first=True)

packed = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
packed_outputs, (h_n, c_n) = deep_lstm(packed)  # h_n is (layers*D, B, H)

# %% h-n-drawing tags=["drawing"]
# Draws h_n, with a name for each entry of its first axis.
entries = ["0: bottom, forward", "1: bottom, backward", "2: top, forward", "3: top, backward"]
state_style = {"axes": ("layers*D", "B", "H"), "sequence_axis": 1, "columns": words}
pictures.grid(h_n, rows=entries, title="h_n", **state_style)

# %% h_n_shape-quiz

# %% summary-wanted [markdown]
# ## One vector for each sequence
#
# A **classifier**, a model that gives each word a label, wants one row for each word: the top
# layer's forward state, then its backward state, `(B, D*H)`. Much code takes `h_n[-1]`, which is
# only the backward one.
#
# **Find the bug.** This takes both, and has the right shape. Find the numbers of its first row in
# the picture above.

# %% summary-bug
summary = h_n[-2:].reshape(3, 4)  # (D, B, H) -> (B, D*H)


# %% summary-bug-picture tags=["drawing"]
# Draws the summary, with each number in the colour of the word that it came from.
def both_directions(state):
    return state[-2:].reshape(3, 4)


whose = both_directions(torch.arange(3).view(1, 3, 1).expand_as(h_n))
pictures.follow(
    both_directions,
    h_n,
    time_major=True,
    axes=("B", "D*H"),
    rows=words,
    tags=[[words[word] for word in row] for row in whose],
    title="h_n[-2:].reshape(3, 4)",
)

# %% joining [markdown]
# Half of the row for *dog* belongs to *ox*. In reading order, all the forward states come first, so
# `reshape` joins neighbouring words. With a batch of one it is right, which is how it gets past a
# quick test.
#
# There are two safe ways. Bring the batch axis to the front before you reshape. Or use `torch.cat`,
# which joins tensors end to end along the axis that you name.

# %% cat-picture
left, right = padded[:, :1], padded[:, 1:2]  # each (B, 1)
joined = torch.cat([left, right], dim=1)  # (B, 2)

# %% cat-drawing tags=["drawing"]
# Draws the two columns, apart and joined.
as_columns = {"axes": ("B", "columns"), "rows": words}
pictures.side_by_side(
    pictures.grid(left, title="left", **as_columns),
    pictures.grid(right, title="right", **as_columns),
    pictures.grid(joined, title="cat([left, right], dim=1)", **as_columns),
)

# %% top_layer_summary-statement [markdown]
# Return the top layer's final state, with one row for each sequence and **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `h_n` | floats `(layers*D, B, H)`, for any number of layers |
# | in | `num_directions` | D, an int: 1 or 2 |
# | out | | floats `(B, D*H)`: the forward state, then the backward one if there is one |
#
# Leave `h_n` unchanged, and let gradients through.


# %% top_layer_summary-answer
def top_layer_summary(h_n, num_directions):
    """(layers*D, B, H) -> (B, D*H): the top layer, forward first."""
    ### BEGIN SOLUTION
    top = h_n[-num_directions:]  # (D, B, H)
    return top.transpose(0, 1).reshape(h_n.size(1), -1)  # (B, D, H) -> (B, D*H)
    ### END SOLUTION


# %% top_layer_summary-example
print(top_layer_summary(h_n, num_directions=2).round(decimals=2))

# %% top_layer_summary-check
grader.check("top_layer_summary", top_layer_summary)

# %% play [markdown]
# **Move the sliders.** They set how many words are in the batch, and how many directions the LSTM
# has. Find the settings at which a bare `reshape` mixes the words, and those at which a test would
# miss it. Yours should always equal each word alone.


# %% play-summary tags=["drawing"]
# Draws three summaries, for a batch size and a number of directions that you choose.
def three_summaries(batch_size, directions):
    lstm = tiny_lstm(num_layers=2, bidirectional=directions == 2, batch_first=True)
    rows = [inputs[row, : lengths[row]] for row in range(batch_size)]
    one_at_a_time = torch.stack([lstm(row)[1][0][-directions:].flatten() for row in rows])
    _, (state, _) = lstm(nn.utils.rnn.pack_sequence(rows, enforce_sorted=False))
    style = {"axes": ("B", "D*H"), "rows": words[:batch_size]}
    return pictures.side_by_side(
        pictures.grid(one_at_a_time, title="Each word alone", **style),
        pictures.follow(
            lambda h: h[-directions:].reshape(batch_size, -1),
            state,
            time_major=True,
            title=f"h_n[-{directions}:].reshape({batch_size}, {2 * directions})",
            **style,
        ),
        pictures.follow(
            top_layer_summary, state, directions, time_major=True, axes=style["axes"], title="Yours"
        ),
    )


pictures.play(three_summaries, batch_size=(1, 2, 3), directions=(1, 2))

# %% two-ends [markdown]
# ## The two directions finish at opposite ends
#
# Sometimes you are handed only `outputs`. The same numbers are in there, since it is the top layer
# too. It is stored by position: at step `t`, the forward half has read the letters up to `t`, and
# the backward half those from the end down to `t`.
#
# **Predict, then run.** Lesson 02 took each row at its last real step. At the last step of *lynx*,
# how many letters has the backward half read?

# %% two-ends-chains tags=["drawing"]
# Draws what each direction has read at each step of lynx.
pictures.side_by_side(
    pictures.chain("lynx", ["l", "ly", "lyn", "lynx"], sequence=2, title="Forward has read"),
    pictures.chain(
        "lynx", ["xnyl", "xny", "xn", "x"], sequence=2, backward=True, title="Backward has read"
    ),
)

# %% two-ends-explained [markdown]
# One. The last step is where the backward direction *starts*, so it is a poor summary even with no
# padding. Here are the outputs of the packed run, split into their halves. The outlined cells are
# `h_n[2]` and `h_n[3]`.

# %% two-ends-picture
outputs, _ = pad_packed_sequence(packed_outputs, batch_first=True)  # (B, T, 2H)
forward_half, backward_half = outputs[:, :, :2], outputs[:, :, 2:]  # each (B, T, H)

# %% two-ends-drawing tags=["drawing"]
# Draws the two halves.
by_step = {"lengths": lengths, "rows": words}
pictures.side_by_side(
    pictures.grid(forward_half, marked=[(0, 2), (1, 1), (2, 3)], title="Forward half", **by_step),
    pictures.grid(backward_half, marked=[(0, 0), (1, 0), (2, 0)], title="Backward half", **by_step),
)

# %% bidirectional_summary-statement [markdown]
# Return each direction's output at the step where it has read the whole row, with **no loop over
# the batch**.
#
# | | | |
# |---|---|---|
# | in | `outputs` | floats `(B, T, 2H)` from a packed run: padded on the right, with zeros |
# | in | `lengths` | an integer tensor `(B,)`, in any order, each from 1 to T |
# | out | | floats `(B, 2H)`: forward, then backward |
#
# T may be more than the longest length. Leave the inputs unchanged, and let gradients through.


# %% bidirectional_summary-answer
def bidirectional_summary(outputs, lengths):
    """(B, T, 2H) -> (B, 2H): each direction where it finishes."""
    ### BEGIN SOLUTION
    hidden = outputs.size(2) // 2
    rows = torch.arange(len(outputs), device=outputs.device)  # (B,)
    forward = outputs[rows, lengths - 1, :hidden]  # (B, H)
    backward = outputs[:, 0, hidden:]  # (B, H)
    return torch.cat([forward, backward], dim=1)  # (B, 2H)
    ### END SOLUTION


# %% bidirectional_summary-example
print(bidirectional_summary(outputs, lengths).round(decimals=2))

# %% bidirectional_summary-check
grader.check("bidirectional_summary", bidirectional_summary)

# %% still-needs-packing [markdown]
# The right indices are not enough without packing. The backward direction then starts in the
# padding, as in the last lesson. With two layers it is worse: the top layer reads both halves of
# the bottom one, so its *forward* half is spoilt too. Compare *ox*.

# %% still-needs-packing-picture
padded_run, _ = deep_lstm(inputs)  # (B, T, 2H)

# %% still-needs-packing-drawing tags=["drawing"]
# Draws the real steps of ox, packed and not, and outlines what differs.
spoilt = (padded_run[1, :2] - outputs[1, :2]).abs().gt(1e-6).nonzero()
halves = {
    "lengths": lengths,
    "axes": ("T", "2H"),
    "rows": "ox",
    "columns": ["fwd", "fwd", "back", "back"],
}
pictures.side_by_side(
    pictures.follow(lambda x: x[1, :2], outputs, title="ox, packed", **halves),
    pictures.follow(
        lambda x: deep_lstm(x)[0][1, :2], inputs, marked=spoilt, title="ox, not packed", **halves
    ),
)

# %% h_n_entries-quiz

# %% initial-state [markdown]
# ## The initial state
#
# An LSTM starts from zeros, unless you pass an **initial state**, `(h_0, c_0)`, as its second
# argument. Each half has the shape of `h_n`. Here are two ways to get that wrong: a state with the
# batch first, and a state made once for three rows that then meets a smaller, last batch.

# %% initial-state-errors
one_way = tiny_lstm(num_layers=2, batch_first=True)

for batch, shape in [(inputs, (3, 2, 2)), (inputs[:1], (2, 3, 2))]:
    try:
        one_way(batch, (torch.zeros(shape), torch.zeros(shape)))
    except RuntimeError as error:
        print("RuntimeError:", error)

# %% initial-state-advice [markdown]
# The first error disappears when B happens to equal `layers*D`, and each row then starts from
# pieces of other rows' states. So test with sizes that all differ.
#
# If zeros are what you want, pass no state, or `None`. You build one when you have to work on it
# before the first step, as we shall below. `inputs.new_zeros(shape)` makes zeros with the device
# and dtype of `inputs`.

# %% zero_state-statement [markdown]
# Return the state of zeros that this LSTM would start from on these inputs.
#
# | | | |
# |---|---|---|
# | in | `lstm` | an `nn.LSTM`; see its `num_layers`, `hidden_size`, `bidirectional` and `batch_first` |
# | in | `inputs` | floats in that LSTM's own layout: `(B, T, E)` or `(T, B, E)` |
# | out | `h_0`, `c_0` | a pair of float tensors of zeros, which `lstm(inputs, (h_0, c_0))` accepts |
#
# Leave `lstm` and `inputs` unchanged.


# %% zero_state-answer
def zero_state(lstm, inputs):
    """Return the pair (h_0, c_0), all zeros."""
    ### BEGIN SOLUTION
    directions = 2 if lstm.bidirectional else 1
    batch = inputs.size(0 if lstm.batch_first else 1)
    shape = (lstm.num_layers * directions, batch, lstm.hidden_size)
    return inputs.new_zeros(shape), inputs.new_zeros(shape)
    ### END SOLUTION


# %% zero_state-example
for layer in (deep_lstm, default_lstm):  # the second takes (3, 4, 1) for T = 3 and B = 4
    h_0, c_0 = zero_state(layer, inputs)
    print(h_0.shape, c_0.shape)

# %% zero_state-check
grader.check("zero_state", zero_state)

# %% in-pieces [markdown]
# ## One step at a time
#
# The state is everything that an LSTM remembers. So you can stop part of the way along, and carry
# on later by passing one call's final state as the next call's initial state.
#
# **Predict, then run.** We read *lynx* as *ly* and then *nx*, once with the state handed over and
# once without. Which outputs will differ from reading it all at once?

# %% in-pieces-picture
lynx = inputs[2:]  # (1, T, E)
all_at_once, _ = one_way(lynx)

first_half, state = one_way(lynx[:, :2])
carried_on, _ = one_way(lynx[:, 2:], state)
started_again, _ = one_way(lynx[:, 2:])

handed_over = torch.cat([first_half, carried_on], dim=1)  # (1, T, H)
forgotten = torch.cat([first_half, started_again], dim=1)  # (1, T, H)


# %% in-pieces-drawing tags=["drawing"]
# Draws the outputs of all three readings.
def show_reading(reading, title):
    """Draw it as the last row of the batch, so that lynx keeps its colour."""
    differs = (reading - all_at_once).abs().gt(1e-6).any(dim=2).nonzero()
    return pictures.follow(
        lambda x: x[2:],
        reading.expand(3, -1, -1),
        rows=[""],
        columns="lynx",
        marked=differs,
        title=title,
    )


pictures.side_by_side(
    show_reading(all_at_once, "All at once"),
    show_reading(handed_over, "State handed over"),
    show_reading(forgotten, "State forgotten"),
)

# %% single-steps [markdown]
# With the state handed over, none differs. The pieces can even be one step long. A model that
# writes text has to run that way, because each input is the token that it has just chosen.
#
# One step of a batch is `(B, E)`, and an LSTM accepts that, but not as you mean it. It treats a
# tensor with two axes as a single sequence, `(T, E)`. Below, it reads the first letters of our
# three words as one word, "dol", and the batch axis is missing from its state.

# %% single-steps-trap
first_letters = inputs[:, 0]  # (B, E)
output, (h, c) = one_way(first_letters)

print("output:", output.shape, "looks like (B, H)")
print("h:     ", h.shape, "should be (layers, B, H)")

# %% lstm_step-statement [markdown]
# Take one step for a whole batch, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `lstm` | a one-way, **time-major** `nn.LSTM`, with any number of layers |
# | in | `x` | floats `(B, E)`: each row's input at this step |
# | in | `state` | the pair `(h, c)`, each `(layers, B, H)`; or `None`, at the first step |
# | out | `output` | floats `(B, H)`: the top layer's output |
# | out | `state` | the new pair `(h, c)`, each `(layers, B, H)` |
#
# Leave the inputs unchanged, and let gradients through. The example takes two steps, and prints the
# second one's output.


# %% lstm_step-answer
def lstm_step(lstm, x, state):
    """Return the pair (output, state) after one more step."""
    ### BEGIN SOLUTION
    outputs, state = lstm(x.unsqueeze(0), state)  # (1, B, E) -> (1, B, H)
    return outputs.squeeze(0), state  # (B, H)
    ### END SOLUTION


# %% lstm_step-example
stacked = tiny_lstm(num_layers=2)

_, your_state = lstm_step(stacked, inputs[:, 0], None)
your_output, your_state = lstm_step(stacked, inputs[:, 1], your_state)
print(your_output.round(decimals=2))
print(your_state[0].shape, your_state[1].shape)

# %% lstm_step-check
grader.check("lstm_step", lstm_step)

# %% stepping_two_way-quiz

# %% rows-that-end [markdown]
# ## Rows that end early
#
# A loop over the steps does not pack, so the padding is back. At step 2, *ox* has ended, and its
# state must stay as it is while the others move on.
#
# `torch.where(condition, a, b)` takes each value from `a` where the condition is True, and from `b`
# elsewhere. The three tensors broadcast together. Here it chooses between two columns of ids.

# %% where-picture
is_real = lengths > 2  # (B,): which rows have a real step 2
latest = torch.where(is_real, padded[:, 2], padded[:, 1])  # (B,)

# %% where-drawing tags=["drawing"]
# Draws the condition, the two choices and the result.
by_word = {"axes": ("B",), "columns": words}
pictures.side_by_side(
    pictures.grid(is_real, title="is_real", **by_word),
    pictures.grid(padded[:, 2], padding=~is_real, title="a: step 2", **by_word),
    pictures.grid(padded[:, 1], title="b: step 1", **by_word),
    pictures.grid(latest, title="where(is_real, a, b)", **by_word),
)

# %% hold_ended_rows-statement [markdown]
# Choose between the state before a step and the state after it, with **no loop over the batch**.
# The function handles one tensor, so a model calls it once for `h` and once for `c`.
#
# | | | |
# |---|---|---|
# | in | `old`, `new` | floats `(layers, B, H)`: before the step, and after it |
# | in | `is_real` | bool `(B,)`: True for the rows in which this step is real |
# | out | | floats `(layers, B, H)`: `new` for those rows, and `old` for the rest |
#
# Leave the inputs unchanged, and let gradients through.


# %% hold_ended_rows-answer
def hold_ended_rows(old, new, is_real):
    """Return a state (layers, B, H) in which only the real rows have moved on."""
    ### BEGIN SOLUTION
    return torch.where(is_real.view(1, -1, 1), new, old)  # the mask is (1, B, 1)
    ### END SOLUTION


# %% hold_ended_rows-example
print(hold_ended_rows(torch.ones(2, 3, 2), torch.full((2, 3, 2), 7.0), is_real))

# %% hold_ended_rows-check
grader.check("hold_ended_rows", hold_ended_rows)

# %% together [markdown]
# Your last three functions make a loop that gives what packing gives. Later lessons write text with
# loops of the same form: one step for the whole batch, and a mask for the rows that have ended.


# %% together-loop
def step_through(lstm, steps, lengths):
    """(T, B, E) -> the pair (h, c) after each row's last real step."""
    h, c = zero_state(lstm, steps)
    for t, x in enumerate(steps):
        _, (new_h, new_c) = lstm_step(lstm, x, (h, c))
        h, c = hold_ended_rows(h, new_h, t < lengths), hold_ended_rows(c, new_c, t < lengths)
    return h, c


time_major_lstm = tiny_lstm(num_layers=2)
_, (packed_h, _) = time_major_lstm(packed)  # a PackedSequence has no layout, so any LSTM reads it

# %% together-picture tags=["drawing"]
# Draws h from step_through, which runs your three functions, beside h from the packed run.
if grader.ready("zero_state", "lstm_step", "hold_ended_rows"):
    by_layer = {"rows": ["bottom", "top"], **state_style}
    your_loop = pictures.follow(
        lambda steps: step_through(time_major_lstm, steps, lengths)[0],
        inputs.transpose(0, 1),
        lengths=lengths,
        time_major=True,
        title="Your loop",
        **by_layer,
    )
    packed_run = pictures.grid(packed_h, title="A packed run", **by_layer)
    pictures.show(pictures.side_by_side(your_loop, packed_run))

# %% recap [markdown]
# ## Recap
#
# | | the default | `batch_first=True` | holds |
# |---|---|---|---|
# | inputs | `(T, B, E)` | `(B, T, E)` | |
# | one step's inputs | `(1, B, E)` | `(B, 1, E)` | |
# | `outputs` | `(T, B, D*H)` | `(B, T, D*H)` | every step of the top layer |
# | `h_n`, `c_n` | `(layers*D, B, H)` | the same | the final state of every layer |
# | `h_0`, `c_0` | `(layers*D, B, H)` | the same | zeros, unless you pass them |
#
# | to get | do this | not this |
# |---|---|---|
# | the other layout | `transpose` or `permute` | `view` or `reshape` |
# | a summary from `h_n` | the last D entries, joined row by row | `h_n[-1]` alone, or a bare `reshape` |
# | a summary from `outputs` | forward at the last real step, backward at step 0 | both at the last step |
# | the next step | pass the state on, and hold the rows that have ended | start again from zeros |

# %% explain_h_n_view-written [markdown]
# A colleague's classifier has a bidirectional LSTM with one layer, packs its input, and makes its
# summary with `h_n.view(B, 2 * H)`. It learns well with a batch size of 1, and hardly at all with
# 32. Explain both results, and say what row 0 of the summary holds when B is 32.
#
# ### BEGIN SOLUTION
# `h_n` is `(2, B, H)`, so in reading order it lists all B forward states and then all B backward
# states. `view` cuts that list into rows of 2H. With B = 1 the only row is that sequence's forward
# and backward states, which is right. With B = 32, row 0 holds the forward states of sequences 0
# and 1, and nearly every other row holds two sequences that have nothing to do with its label. They
# should bring the batch axis to the front first, or concatenate `h_n[0]` and `h_n[1]`.
#
# Rubric, a third each: `h_n` has the directions first and `view` keeps reading order; with B = 1
# the two orders are the same; row 0 is the forward states of sequences 0 and 1.
# ### END SOLUTION

# %% next [markdown]
# Next: [05 · Linear](../05_linear/05_linear.ipynb).
