# %% title [markdown]
# # 16 · Speech
#
# After this lesson you can:
#
# - follow each row's length through convolutions that shorten it;
# - keep the padding out of a window, and out of a normalisation;
# - train and decode a small speech recogniser with CTC, in batches.
#
# About an hour. Before: [15 · Packed rows](../15_packed_rows/15_packed_rows.ipynb). This is the
# last lesson.

# %% setup
import re
import time

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence

import grader
from grader import pictures
from grader.data.signals import CHANNELS, SAMPLE_RATE, recording, waveform

# %% sounds [markdown]
# ## Three words, as sound
#
# A microphone gives thousands of numbers a second, called **samples**. A speech model usually turns
# them into a hundred **frames** a second, each of which says how strong each pitch is just then. So a
# recording is a signal `(length, C)`, as in lesson 07, with a **channel** for each pitch.
#
# Our speech is made up, so there is nothing to download. Each letter is a pause and then two tones
# at once, like a key of a telephone. The pace and the loudness vary, and there is noise.

# %% sounds-batch
words = ["dog", "ox", "lynx"]
recordings = [recording(word) for word in words]  # each (length, C)

sounds = pad_sequence(recordings, batch_first=True)  # (B, T, C)
sound_lengths = torch.tensor([len(frames) for frames in recordings])  # (B,)

# %% sounds-drawing tags=["drawing", "nbval-ignore-output"]
# Draws the three recordings.
pictures.spectrograms(sounds, lengths=sound_lengths, rows=words, title="The padded batch")

# %% small-signals [markdown]
# By the end, your model will read the letters back from such pictures. To follow values by eye, we
# start smaller: one channel, which holds the id of each letter for a frame or two.

# %% small-signals-batch
held = [[3, 3, 1, 4, 4], [1, 1, 5, 5], [9, 9, 2, 6, 6, 5, 5]]
signals = [torch.tensor(row).float().unsqueeze(1) for row in held]  # each (length, 1)

frames = pad_sequence(signals, batch_first=True)  # (B, T, C)
lengths = torch.tensor([5, 4, 7])  # (B,)

# %% small-signals-drawing tags=["drawing"]
# Draws the small batch.
pictures.grid(frames[:, :, 0], lengths=lengths, rows=words, letters=True, title="frames")

# %% convolution [markdown]
# ## A window that slides
#
# A **convolution** slides a window along the frames. At each stop it multiplies what it sees by its
# weights, adds that up with a bias, and writes one frame. `kernel_size` is the size of the window,
# and `stride` is how far it moves. With `padding=1` it first puts one zero at each end of its input.
# We call those **edge zeros**, to tell them from the batch's padding.
#
# `nn.Conv1d` wants the channels *before* time, `(B, C, T)`. This one's weights are all 1, so it adds
# up its window.


# %% convolution-build
def adder(kernel_size, stride=1, padding=0, bias=0.0):
    conv = nn.Conv1d(1, 1, kernel_size, stride, padding)  # one channel in, one out
    nn.init.ones_(conv.weight)
    nn.init.constant_(conv.bias, bias)
    return conv.requires_grad_(False)


def slide(conv, frames):
    return conv(frames.transpose(1, 2)).transpose(1, 2)  # (B, T, C) -> (B, C, T), and back


halve = adder(kernel_size=3, stride=2)

# %% windows-intro [markdown]
# **Move the sliders** to see where the window stops on *dog*. When is the last frame never read?


# %% windows-play tags=["drawing"]
# Draws every stop of the window on dog, and what it writes there.
def window_stops(kernel_size, stride, padding):
    written = slide(adder(kernel_size, stride, padding), signals[0][None]).flatten()
    row, stops = [0] * padding + held[0] + [0] * padding, range(len(written))
    owners = [None] * padding + [0] * len(held[0]) + [None] * padding
    return pictures.side_by_side(
        pictures.grid(
            [row for _ in stops],
            axes=("stops", "frames"),
            owners=[owners for _ in stops],
            columns=["edge"] * padding + [*range(len(held[0]))] + ["edge"] * padding,
            marked=[(stop, stop * stride + k) for stop in stops for k in range(kernel_size)],
            title="dog, with the window outlined",
        ),
        pictures.grid(written[None], rows=["dog"], axes=("B", "frames"), title="What it writes"),
    )


pictures.play(window_stops, kernel_size=(3, 4, 5), stride=(1, 2, 3), padding=(0, 1, 2))

# %% shorter-predict [markdown]
# The window stops only where all of it fits, so the last frames can be left over. A stride of 2
# writes about half as many frames as it is given. That is **subsampling**, and speech models do it
# early, since a letter lasts many frames. So lengths change *inside* the model.
#
# **Predict, then run.** `halve` has a window of 3 and a stride of 2. *Ox* is `[1, 1, 5, 5]`. How
# many frames does it get alone, and how many in the batch?

# %% shorter-run
alone = [slide(halve, signal.unsqueeze(0))[0] for signal in signals]
halved = slide(halve, frames)

print("alone:   ", alone[1].flatten().tolist())
print("in batch:", halved[1].flatten().tolist())

# %% shorter-drawing tags=["drawing"]
# Draws each word alone, beside the batch.
pictures.side_by_side(
    pictures.grid(
        [row[:, 0] for row in alone], axes=("B", "U"), rows=words, title="Each word alone"
    ),
    pictures.follow(
        lambda x: slide(halve, x)[:, :, 0],
        frames,
        lengths=lengths,
        axes=("B", "U"),
        rows=words,
        title="In the batch",
    ),
)

# %% shorter-explained [markdown]
# We call the new width **U**. In the batch *ox* gains two frames. The 10 comes from a window that
# lay partly on the padding, so it looks real. The old lengths, 5, 4 and 7, cannot tell us that it is
# not. We need the new ones: for each row, the number of stops that it would have alone.

# %% conv_lengths-statement [markdown]
# Work out how many frames a convolution writes for each row alone. It stops wherever its whole
# window fits, edge zeros included.
#
# | | | |
# |---|---|---|
# | in | `lengths` | a `long` tensor `(B,)`; every row fills at least one window |
# | in | `kernel_size`, `stride` | ints, at least 1 |
# | in | `padding` | an int: the number of edge zeros at each end |
# | out | | a `long` tensor `(B,)` |
#
# Leave `lengths` unchanged. `//` divides and rounds down, on tensors too.


# %% conv_lengths-answer
def conv_lengths(lengths, kernel_size, stride, padding):
    """(B,) -> (B,): each row's length after the convolution."""
    ### BEGIN SOLUTION
    room = lengths + 2 * padding - kernel_size  # how far the first window can move
    return room // stride + 1
    ### END SOLUTION


# %% conv_lengths-example
print(conv_lengths(torch.tensor([5, 4, 7]), kernel_size=3, stride=2, padding=0))
print(conv_lengths(torch.tensor([5, 4, 7]), kernel_size=3, stride=2, padding=1))

# %% conv_lengths-check
grader.check("conv_lengths", conv_lengths)

# %% frames_in_a_second-quiz

# %% sliced-mask [markdown]
# ## The mask after subsampling
#
# **Find the bug.** The window of `halve` starts at every second frame, but never at the last two. So
# this code keeps those columns of the mask. It runs, and has the right shape. Which words does it get
# wrong, and why?

# %% sliced-mask-bug
mask = torch.arange(frames.size(1)) < lengths.unsqueeze(1)  # (B, T)
sliced = mask[:, :-2:2]  # (B, U)

# %% sliced-mask-drawing tags=["drawing"]
# Draws the sliced mask, beside the right one.
true_mask = torch.arange(halved.size(1)) < torch.tensor([[len(row)] for row in alone])
as_mask = {"true_means": "real", "axes": ("B", "U"), "rows": words}
pictures.side_by_side(
    pictures.mask(sliced, marked=(sliced != true_mask).nonzero(), title="sliced", **as_mask),
    pictures.mask(true_mask, title="The frames that exist alone", **as_mask),
)

# %% sliced-mask-explained [markdown]
# The slice asks whether a window *starts* on a real frame, not whether all of it fits. It is right
# for a row with no padding, so a test on one word passes. Work out the new lengths, and make a new
# mask from them.
#
# ## Zeros do not stay zeros
#
# With edge zeros, even a real frame's window can reach past the row's end. Alone, it finds a zero
# there. In a batch it finds the padding, so that must be zero too.
#
# **Predict, then run.** Our padding *is* zero. This layer keeps the length, and has a bias of 1. We
# apply it twice. Is *ox* right after once? After twice?

# %% refilled-run
smooth = adder(kernel_size=3, padding=1, bias=1.0)

once = slide(smooth, frames)
twice = slide(smooth, once)
ox_once = slide(smooth, signals[1].unsqueeze(0))
ox_twice = slide(smooth, ox_once)

# %% refilled-drawing tags=["drawing"]
# Draws ox after each layer, alone and in the batch.
pictures.side_by_side(
    *(
        pictures.grid(
            [lone[0, :, 0], batch[1, :, 0]],
            axes=("ways", "T"),
            rows=["ox alone", "in the batch"],
            owners=[[1] * 4, [1] * 4 + [-1] * 3],
            marked=[(1, t) for t in range(4) if lone[0, t] != batch[1, t]],
            title=title,
        )
        for title, lone, batch in (("once", ox_once, once), ("twice", ox_twice, twice))
    )
)

# %% refilled-explained [markdown]
# The first layer gets *ox* right, but it writes in the padding too. Its bias puts 1 everywhere, and
# next to the word its window adds a real 5. The second layer reads that 6, and the last frame of
# *ox* becomes 30 where it should be 24. Each further layer would spread the damage inwards.
#
# So zero the padding before **every** convolution, with the lengths as they are at that layer.

# %% conv_stack-statement [markdown]
# Run a batch through several convolutions, each followed by `tanh`, with **no loop over the batch**.
# (`x.tanh()` squeezes each number to between −1 and 1.) Each row's real frames must come out as they
# would alone.
#
# | | | |
# |---|---|---|
# | in | `convs` | one or more `nn.Conv1d` layers, to loop over in order; the last writes H channels |
# | in | `frames` | floats `(B, T, C)`, padded on the right; the padding may hold any numbers |
# | in | `lengths` | a `long` tensor `(B,)`, each at most T; every row fills a window of every layer |
# | out | `outputs` | floats `(B, U, H)`, as wide as the last layer makes them; the padding may hold any numbers |
# | out | `lengths` | a `long` tensor `(B,)`: the real frames of `outputs` |
#
# A layer keeps its settings in tuples: read `conv.kernel_size[0]`, `conv.stride[0]` and
# `conv.padding[0]`. T may be more than the longest length. Leave the inputs unchanged, and let
# gradients through. You may call `slide`, and your `conv_lengths`.


# %% conv_stack-answer
def conv_stack(convs, frames, lengths):
    """Return the pair (outputs, lengths) after every layer of convs."""
    ### BEGIN SOLUTION
    lengths = lengths.to(frames.device)
    for conv in convs:
        real = torch.arange(frames.size(1), device=frames.device) < lengths.unsqueeze(1)  # (B, T)
        frames = frames.masked_fill(~real.unsqueeze(2), 0.0)  # (B, T, C)
        frames = conv(frames.transpose(1, 2)).transpose(1, 2).tanh()  # (B, U, H)
        lengths = (lengths + 2 * conv.padding[0] - conv.kernel_size[0]) // conv.stride[0] + 1
    return frames, lengths
    ### END SOLUTION


# %% conv_stack-example
two_layers = [adder(3, padding=1, bias=0.1), adder(3, stride=2, padding=1)]
your_outputs, your_lengths = conv_stack(two_layers, frames / 100, lengths)
print(your_outputs.shape, your_lengths)
print("ox:", [round(value, 2) for value in your_outputs[1, :2, 0].tolist()])

# %% conv_stack-check
grader.check("conv_stack", conv_stack)

# %% normalising [markdown]
# ## Loud and quiet
#
# A word should mean the same at any loudness, so speech models **normalise** each channel of a
# recording. They subtract its mean over time. Then they divide by the root of its **variance**, the
# mean of the squared distances from that mean. A tiny number under the root keeps a constant channel
# from dividing by zero.


# %% normalising-one
def normalise(signal):
    """For one recording, (length, C), with no padding."""
    centred = signal - signal.mean(dim=0)  # (length, C)
    variance = centred.square().mean(dim=0)  # (C,)
    return centred / (variance + 1e-5).sqrt()


# %% normalising-move [markdown]
# *Ox* has a mean of 3 and a variance of 4, so it becomes −1, −1, 1, 1. **Move the sliders.** Loudness
# changes nothing, as we wished. What does padding change, although it is all zeros?


# %% normalising-play tags=["drawing"]
# Draws ox before and after normalising, at a loudness and a width that you choose.
def normalised_ox(loudness, width):
    row = F.pad(signals[1] * loudness, (0, 0, 0, width - 4))
    as_ox = {"axes": ("T",), "owners": [1] * 4 + [-1] * (width - 4)}
    reached = [width > 4] * width
    return pictures.side_by_side(
        pictures.grid(row[:, 0], title="ox", **as_ox),
        pictures.grid(normalise(row)[:, 0], reached=reached, title="normalise(ox)", **as_ox),
    )


pictures.play(normalised_ox, loudness=(1, 2, 10), width=range(4, 10))

# %% normalising-explained [markdown]
# Through a window, padding spoils the last few frames. Here it spoils them all, and zeroing is no
# cure: a zero still counts in a mean. Layers that normalise are called **norms**. PyTorch's
# `nn.InstanceNorm1d` and `nn.GroupNorm` average over time too, and so does `nn.BatchNorm1d` in
# training. None of them takes a mask.

# %% normalise_frames-statement [markdown]
# Normalise each channel of each row over that row's real frames, with **no loop over the batch**.
# For one row, the specification is `normalise(row[:length])`, with its `1e-5`.
#
# | | | |
# |---|---|---|
# | in | `frames` | floats `(B, T, C)`, padded on the right; the padding may hold any numbers |
# | in | `lengths` | a `long` tensor `(B,)`, each from 1 to T |
# | out | | floats `(B, T, C)`, with 0 in the padding |
#
# T may be more than the longest length. Leave the inputs unchanged, and let gradients through.
# `x.sum(dim=1, keepdim=True)` keeps axis 1, with size 1, so that the sum broadcasts against `x`.


# %% normalise_frames-answer
def normalise_frames(frames, lengths):
    """(B, T, C) -> (B, T, C): mean 0 and variance 1 over each row's real frames."""
    ### BEGIN SOLUTION
    counts = lengths.to(frames.device).view(-1, 1, 1)  # (B, 1, 1)
    padding = torch.arange(frames.size(1), device=frames.device).unsqueeze(1) >= counts  # (B, T, 1)
    mean = frames.masked_fill(padding, 0.0).sum(dim=1, keepdim=True) / counts  # (B, 1, C)
    centred = (frames - mean).masked_fill(padding, 0.0)  # (B, T, C)
    variance = centred.square().sum(dim=1, keepdim=True) / counts  # (B, 1, C)
    return centred / (variance + 1e-5).sqrt()
    ### END SOLUTION


# %% normalise_frames-example
print(normalise_frames(frames, lengths)[:, :, 0].round(decimals=2) + 0.0)  # so -0.0 prints as 0.0

# %% normalise_frames-check
grader.check("normalise_frames", normalise_frames)

# %% needs_no_mask-quiz

# %% ctc [markdown]
# ## More frames than letters
#
# Our model will score the letters at every frame. But the target is only *ox*: nobody has marked
# which frames are the *o*. **CTC**, connectionist temporal classification, gets by without that.
#
# It adds one class, the **blank**, which means "no letter here" and is written `-`. A choice of one
# class for each frame is a **path**. To read a path, first merge equal neighbours, and then drop the
# blanks.

# %% ctc-reading-drawing tags=["drawing"]
# Draws how two paths are read.
pictures.side_by_side(
    pictures.flow("dd-oo-g", "merge", "d-o-g", "drop blanks", "dog", title="A path for dog"),
    pictures.flow("goo-odd", "merge", "go-od", "drop blanks", "good", title="A double letter"),
)

# %% ctc-paths [markdown]
# Many paths spell one word, and CTC accepts them all. A path's probability is the product of its
# frames' probabilities. The word's probability is the sum over its paths, and the loss is minus the
# logarithm of that, as in lesson 06.
#
# Take three frames and three classes, all equally likely. There are 27 paths, and five spell *ox*.

# %% ctc-paths-drawing tags=["drawing"]
# Draws the five paths.
ox_paths = [list(path) for path in ("oox", "oxx", "-ox", "o-x", "ox-")]
pictures.grid(
    ox_paths, axes=("paths", "frames"), owners=[[1] * 3] * 5, title="Every path of 3 frames for ox"
)

# %% ctc-one [markdown]
# So the loss should be −log(5 / 27), which is 1.69. `F.ctc_loss` adds up the paths without listing
# them. Here it is for one recording.
#
# **Predict, then run.** The second case gives *ox* two more frames, as padding would. Is the loss the
# same? The last case asks for *oo* in two frames. Which paths spell that?


# %% ctc-one-run
def loss_when_unsure(target, frame_count):
    log_probs = torch.zeros(frame_count, 3).log_softmax(dim=1)  # (T, V): 0 is the blank
    ids = torch.tensor(["-ox".index(letter) for letter in target])  # an id for each letter
    return F.ctc_loss(log_probs, ids, [frame_count], [len(ids)], reduction="sum")


for target, frame_count in [("ox", 3), ("ox", 5), ("oo", 3), ("oo", 2)]:
    print(f"{target} in {frame_count} frames: {loss_when_unsure(target, frame_count):.2f}")

# %% ctc-one-explained [markdown]
# Extra frames make other paths, and so another loss: CTC must be told where each row ends.
#
# And no path of two frames spells *oo*, which needs `o-o`. Its probability is 0, so its loss is
# infinite. The target **does not fit**. This happens to fast speech in a model that subsamples too
# much, so test your data for it before you train.

# %% path_spelling-quiz

# %% frames_needed-statement [markdown]
# Return the number of frames in the shortest path that spells each target, with **no loop over the
# batch**. **S** is the padded width of the targets.
#
# | | | |
# |---|---|---|
# | in | `target` | `long` `(B, S)`, padded on the right; any id may be a letter, and the padding may hold any ids |
# | in | `target_lengths` | a `long` tensor `(B,)`, each from 1 to S |
# | out | | a `long` tensor `(B,)` |
#
# S may be more than the longest length. Leave the inputs unchanged.


# %% frames_needed-answer
def frames_needed(target, target_lengths):
    """(B, S) -> (B,): the fewest frames in which CTC can write each target."""
    ### BEGIN SOLUTION
    target_lengths = target_lengths.to(target.device)
    real = torch.arange(target.size(1), device=target.device) < target_lengths.unsqueeze(1)
    repeats = (target[:, 1:] == target[:, :-1]) & real[:, 1:]  # (B, S - 1)
    return target_lengths + repeats.sum(dim=1)
    ### END SOLUTION


# %% frames_needed-example
dog_ox_good = torch.tensor([[3, 1, 4, 0], [1, 5, 0, 0], [4, 1, 1, 3]])
print(frames_needed(dog_ox_good, torch.tensor([3, 2, 4])))

# %% frames_needed-check
grader.check("frames_needed", frames_needed)

# %% ctc-batch [markdown]
# ## CTC on a batch
#
# A batch has two kinds of padding, in the frames and in the targets. So `F.ctc_loss` takes two kinds
# of length, and no mask. Its arguments, in order:
#
# | argument | what it takes | mind |
# |---|---|---|
# | `log_probs` | `(T, B, V)` | Time-major, always. Unlike `cross_entropy`, it does no `log_softmax` of its own. |
# | `targets` | `(B, S)` | Batch-first. No real letter may be the blank. |
# | `input_lengths` | `(B,)` | The real frames of `log_probs`: the lengths *after* subsampling. |
# | `target_lengths` | `(B,)` | The real letters. |
# | `blank=0` | the blank's class | A model learns to write it. It is not padding. |
# | `reduction="mean"` | or `"sum"`, or `"none"` | `"mean"` divides each row by its letters, and then averages the rows. |
# | `zero_infinity=False` | a bool | If True, a row that does not fit has no loss and no gradient. |
#
# To replace an infinite loss afterwards is too late: its gradient is still NaN.

# %% ctc_losses-statement [markdown]
# Return the CTC loss of each row, not divided by anything, with **no loop over the batch**.
#
# | | | |
# |---|---|---|
# | in | `logits` | floats `(B, T, V)`, padded on the right with any numbers; they may be very confident |
# | in | `logits_lengths` | a `long` tensor `(B,)`: the real frames of `logits` |
# | in | `target` | `long` `(B, S)`, padded on the right with any ids |
# | in | `target_lengths` | a `long` tensor `(B,)`: the real letters of `target` |
# | in | `blank` | an int: the blank's class, which is not always 0 |
# | out | | floats `(B,)` |
#
# A row whose target does not fit gets a loss of 0, and a gradient of 0. T and S may be more than the
# longest lengths. Leave the inputs unchanged, and let gradients through.


# %% ctc_losses-answer
def ctc_losses(logits, logits_lengths, target, target_lengths, blank):
    """(B, T, V) -> (B,): minus the log-probability of each row's target."""
    ### BEGIN SOLUTION
    log_probs = logits.log_softmax(dim=2).transpose(0, 1)  # (T, B, V)
    return F.ctc_loss(
        log_probs,
        target,
        logits_lengths,
        target_lengths,
        blank,
        reduction="none",
        zero_infinity=True,
    )
    ### END SOLUTION


# %% ctc_losses-example
# The four losses from above, as one batch: ox, ox, oo and oo.
unsure, frame_counts = torch.zeros(4, 5, 3), torch.tensor([3, 5, 3, 2])
ox_and_oo = torch.tensor([[1, 2], [1, 2], [1, 1], [1, 1]])
print(ctc_losses(unsure, frame_counts, ox_and_oo, torch.tensor([2, 2, 2, 2]), 0).round(decimals=2))

# %% ctc_losses-check
grader.check("ctc_losses", ctc_losses)

# %% decoding [markdown]
# ## Reading the answer
#
# **Greedy decoding** takes the likeliest class at each frame, and reads that one path. Generating
# text took a call of the model for each token. Here one call gives every frame's logits.
#
# But the loss never saw the padded frames, so nothing has taught the model to write blanks there.
# Here are paths that it might choose, with 0 for the blank. What would *ox* become, if you read its
# whole row?

# %% decoding-paths
paths = torch.tensor([[3, 3, 1, 0, 4, 4, 4], [1, 0, 5, 5, 0, 2, 2], [9, 9, 2, 6, 0, 5, 5]])

# %% decoding-drawing tags=["drawing"]
# Draws the three paths.
pictures.grid(paths, lengths=lengths, rows=words, letters=True, title="The likeliest classes")

# %% ctc_decode-statement [markdown]
# Decode a batch greedily. Read each row's real frames only, so that *ox* does not become *oxy*.
#
# | | | |
# |---|---|---|
# | in | `logits` | floats `(B, T, V)`, padded on the right with any numbers |
# | in | `lengths` | a `long` tensor `(B,)`, each from 1 to T |
# | in | `blank` | an int: the blank's class, which is not always 0 |
# | out | | a list of B lists of Python ints, not tensors: the ids that each row's path spells, if any |
#
# The results differ in length, so you may loop over the rows here. T may be more than the longest
# length. Leave the inputs unchanged.


# %% ctc_decode-answer
def ctc_decode(logits, lengths, blank):
    """Return a list of ids for each row: its likeliest path, merged and without blanks."""
    ### BEGIN SOLUTION
    best = logits.argmax(dim=2)  # (B, T)
    keep = torch.arange(best.size(1), device=best.device) < lengths.to(best.device).unsqueeze(1)
    keep &= best != blank
    keep[:, 1:] &= best[:, 1:] != best[:, :-1]  # the first frame of each run
    return [path[kept].tolist() for path, kept in zip(best, keep, strict=True)]
    ### END SOLUTION


# %% ctc_decode-example
print(ctc_decode(F.one_hot(paths).float(), lengths, blank=0))

# %% ctc_decode-check
grader.check("ctc_decode", ctc_decode)

# %% listener [markdown]
# ## A model that listens
#
# Your answers now make a speech recogniser. It normalises, runs three convolutions, of which two
# halve the frames, and scores 27 classes: the blank, and *a* to *z*. `nn.ModuleList` is a list whose
# layers get trained. The model returns the new lengths with its logits, because its caller cannot
# know them.

# %% listener-class
from grader.data.pronunciations import load_pronunciations
from grader.training import speech, train


class Listener(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.convs = nn.ModuleList(
            [
                nn.Conv1d(CHANNELS, hidden, kernel_size=5, stride=2, padding=1),
                nn.Conv1d(hidden, hidden, kernel_size=5, stride=2, padding=1),
                nn.Conv1d(hidden, hidden, kernel_size=3, padding=1),
            ]
        )
        self.output = nn.Linear(hidden, len(speech.SYMBOLS))

    def forward(self, frames, lengths):
        features, lengths = conv_stack(self.convs, normalise_frames(frames, lengths), lengths)
        return self.output(features), lengths  # (B, U, V) and (B,)


def loss_per_letter(model, frames, lengths, targets, target_lengths):
    logits, lengths = model(frames, lengths)
    losses = ctc_losses(logits, lengths, targets, target_lengths, speech.BLANK)  # (B,)
    return losses.sum() / target_lengths.sum()


def read_out(logits, lengths):
    return [speech.spell(ids) for ids in ctc_decode(logits, lengths, speech.BLANK)]


# %% fitting [markdown]
# Why halve only twice? With `zero_infinity`, a word that does not fit raises no error. It teaches
# nothing, and makes the loss look lower. So count such words first.

# %% fitting-run
if grader.ready("conv_lengths", "frames_needed"):
    trial = speech.sound_batch(speech.some_words(load_pronunciations(final=True)[0], 500))
    left, needed = trial.lengths, frames_needed(trial.targets, trial.target_lengths)
    for halvings in (1, 2, 3):
        left = conv_lengths(left, kernel_size=5, stride=2, padding=1)
        print(f"halvings: {halvings}   words that do not fit: {(left < needed).sum()} of 500")

# %% training [markdown]
# Train on recordings of 4,000 dictionary words, in length buckets. It takes some seconds. The score
# is the **letter error rate** on 1,000 other words: the letters that must be added, removed or
# changed, as a share of the true letters.

# %% training-run tags=["nbval-ignore-output"]
if grader.ready("conv_stack", "normalise_frames", "ctc_losses", "ctc_decode"):
    training, held_out = load_pronunciations(final=True)
    batches = speech.sound_batches(speech.some_words(training, 4000), batch_size=32)
    torch.manual_seed(0)
    model = Listener(hidden=64)

    started = time.perf_counter()
    losses = train(model, loss_per_letter, batches, steps=600, lr=1e-2)
    results = {"training seconds": time.perf_counter() - started}

    device = model.output.weight.device
    test_words = sorted(speech.some_words(held_out, 1000), key=len)
    test_frames, test_lengths = (part.to(device) for part in speech.sound_batch(test_words)[:2])
    with torch.no_grad():
        heard = read_out(*model(test_frames, test_lengths))
    results["letter error rate"] = speech.letter_error_rate(heard, test_words)
    print(f"Letter error rate on 1,000 held-out words: {results['letter error rate']:.1%}")

# %% training-target
if grader.ready(trained="model"):
    print("Letter error rate at most 2%:", results["letter error rate"] <= 0.02)

# %% your-words [markdown]
# Here are the paths that it chooses. Add a word of your own.

# %% your-words-run tags=["nbval-ignore-output"]
if grader.ready(trained="model"):
    spoken = speech.sound_batch(["dog", "ox", "lynx", "good"])
    with torch.no_grad():
        logits, new_lengths = model(spoken.frames.to(device), spoken.lengths.to(device))
    print("heard:", read_out(logits, new_lengths))

# %% your-words-drawing tags=["drawing", "nbval-ignore-output"]
# Draws the likeliest class at each frame.
if grader.ready(trained="model") and "new_lengths" in globals():
    chosen = [list(speech.spell(path)) for path in logits.argmax(dim=2).tolist()]
    said = [speech.spell(ids).rstrip("-") for ids in spoken.targets.tolist()]
    pictures.show(
        pictures.grid(chosen, axes=("B", "U"), lengths=new_lengths, rows=said, title="The paths")
    )

# %% same-alone [markdown]
# ## The rule, one last time
#
# `listen_alone` is the model for one recording, with no padding, no mask and none of your functions.
# It is slow, and plainly right. We give it the 1,000 words one by one, and then run your batched
# model on them, in length buckets of 100.


# %% same-alone-run tags=["nbval-ignore-output"]
def listen_alone(model, signal):
    features = normalise(signal).unsqueeze(0)  # (1, length, C)
    for conv in model.convs:
        features = slide(conv, features).tanh()
    path = speech.spell(model.output(features[0]).argmax(dim=1).tolist())  # such as "o--xx"
    return re.sub(r"(.)\1+", r"\1", path).replace("-", "")  # merge, then drop blanks


@torch.no_grad()
def one_at_a_time():
    rows = zip(test_frames, test_lengths.tolist(), strict=True)
    return [listen_alone(model, row[:length]) for row, length in rows]


@torch.no_grad()
def in_batches():
    parts = zip(test_frames.split(100), test_lengths.split(100), strict=True)
    return [word for x, n in parts for word in read_out(*model(x[:, : n.max()], n))]


if grader.ready(trained="model"):
    transcripts, seconds = {}, {}
    for name, listen in {"one at a time": one_at_a_time, "in batches": in_batches}.items():
        started = time.perf_counter()
        transcripts[name] = listen()
        seconds[name] = results[f"{name} seconds"] = time.perf_counter() - started
    results["same alone"] = transcripts["one at a time"] == transcripts["in batches"]

# %% same-alone-drawing tags=["drawing", "nbval-ignore-output"]
# Draws the two times, once they have been measured.
if grader.ready(trained="model") and "same alone" in results:
    speed_up = seconds["one at a time"] / seconds["in batches"]
    title = f"1,000 words: {speed_up:.1f} times as fast in batches"
    pictures.show(pictures.bars(seconds, title=title, unit="seconds"))

# %% same-alone-verdict
if grader.ready(trained="model"):
    print("The same for all 1,000 words:", results.get("same alone", "run the timing cell first"))

# %% without-cures [markdown]
# Now take the cures away, one at a time, with all 1,000 words in one batch. Each time, one stage gets
# the wrong lengths: the batch's width, or those of a sliced mask.
#
# **Predict, then run.** Which fault will change the most words, and which the fewest?

# %% without-cures-run tags=["nbval-ignore-output"]
if grader.ready(trained="model"):
    full = torch.full_like(test_lengths, test_frames.size(1))  # (B,): as if there were no padding

    @torch.no_grad()
    def logits_with(norm_lengths, window_lengths):
        normalised = normalise_frames(test_frames, norm_lengths)
        features, new_lengths = conv_stack(model.convs, normalised, window_lengths)
        return model.output(features), new_lengths

    right_logits, right_lengths = logits_with(test_lengths, test_lengths)
    unzeroed_logits, all_frames = logits_with(test_lengths, full)
    test_mask = torch.arange(test_frames.size(1), device=device) < test_lengths.unsqueeze(1)
    sliced_lengths = test_mask[:, :-2:2][:, :-2:2].sum(dim=1)
    faults = {
        "no fault": read_out(right_logits, right_lengths),
        "padding in the norm": read_out(logits_with(full, test_lengths)[0], right_lengths),
        "padding not zeroed": read_out(unzeroed_logits, right_lengths),
        "a sliced mask": read_out(right_logits, sliced_lengths),
        "padding decoded": read_out(right_logits, all_frames),
    }
    print(f"{'':20} words changed   letter error rate")
    for fault, spelt in faults.items():
        changed = sum(new != old for new, old in zip(spelt, heard, strict=True))
        rate = speech.letter_error_rate(spelt, test_words)
        results |= {f"words changed, {fault}": changed, f"letter error rate, {fault}": rate}
        print(f"{fault:20} {changed:13} {rate:19.1%}")

# %% without-cures-explained [markdown]
# None of these faults raises an error. Padding in the norm reaches every frame, and changes many
# words. The last two faults are alike: both read frames past a word's end, where the model may write
# one more letter. Unzeroed padding reaches only a word's last frames, so it changes few words, and
# the error rate would hardly tell you. Comparing with each word alone does.

# %% speech_symptoms-quiz

# %% pretrained [markdown]
# ## Optional: the same bug in wav2vec 2.0
#
# **This section downloads about 380 MB**, once, and needs the `transformers` package. No mark depends
# on it.
#
# `facebook/wav2vec2-base-960h` is a CTC model for English. It reads raw samples, shortens them with
# seven convolutions, and runs attention over the frames. Our tones are not English, but the rule
# holds for any input.
#
# Its `extractor` normalises the samples. Asked to pad a batch, by default it counts the padding as it
# does so. So we give it one recording at a time.

# %% pretrained-load
from grader.training.pretrained import load_pretrained

wav2vec = None
if grader.ready("normalise_frames"):
    wav2vec, extractor = load_pretrained(
        "facebook/wav2vec2-base-960h", "Wav2Vec2ForCTC", "AutoFeatureExtractor"
    )
if wav2vec is not None:
    waves = [
        extractor(waveform(word), sampling_rate=SAMPLE_RATE, return_tensors="pt").input_values[0]
        for word in words
    ]
    print("samples:", [len(wave) for wave in waves])

# %% pretrained-audit [markdown]
# `grader.audit` runs each recording alone and in batches, and compares. We give the model an
# `attention_mask`, which says which samples are real.
#
# **Predict, then run.** Is that enough here?


# %% pretrained-audit-run
def with_a_mask(model, samples, lengths):
    real = torch.arange(samples.size(1)) < lengths.unsqueeze(1)  # (B, T)
    return model(samples, attention_mask=real.to(samples.device)).logits  # (B, U, V)


if wav2vec is not None:
    report = grader.audit(wav2vec, waves, call=with_a_mask)
    print("ok:", report.ok, "  cause:", report.cause)
    print("first in:", report.culprit)
    print("which is a", type(wav2vec.get_submodule(report.culprit)).__name__)

# %% pretrained-cure [markdown]
# No. The layer is named `layer_norm`, but it is a `GroupNorm` with a group for each channel: our
# `normalise`, over the whole padded row. It follows the first convolution, long before the mask is
# used.
#
# The cure that leaves the model as it is: run the convolutions on each recording alone, pad their
# *frames*, and batch the rest with a mask. If you can choose the model, take one with
# `feat_extract_norm="layer"` in its config. That normalises each frame by itself, so a mask is enough.


# %% pretrained-cure-run
def convolutions_alone(model, samples, lengths):
    body = model.wav2vec2
    rows = [
        body.feature_extractor(row[:length].unsqueeze(0))[0].T  # (new length, C)
        for row, length in zip(samples, lengths, strict=True)
    ]
    features, _ = body.feature_projection(pad_sequence(rows, batch_first=True))  # (B, U, H)
    new_lengths = torch.tensor([len(row) for row in rows], device=samples.device)  # (B,)
    real = torch.arange(features.size(1), device=samples.device) < new_lengths.unsqueeze(1)
    return model.lm_head(body.encoder(features, attention_mask=real).last_hidden_state), new_lengths


if wav2vec is not None:
    print("ok:", grader.audit(wav2vec, waves, call=convolutions_alone).ok)

    with torch.no_grad():
        wave_lengths = torch.tensor([len(wave) for wave in waves])
        cured, ends = convolutions_alone(
            wav2vec, pad_sequence(waves, batch_first=True), wave_lengths
        )
        ox_alone = wav2vec(waves[1].unsqueeze(0)).logits[0]
    print("frames:", ends.tolist())
    print(
        "ox as the model gives it alone:", torch.allclose(cured[1, : ends[1]], ox_alone, atol=1e-2)
    )

# %% recap [markdown]
# ## Recap
#
# | to get | do this | not this |
# |---|---|---|
# | lengths after a convolution `(B,)` | count the stops where a whole window fits | divide by the stride |
# | the mask after it `(B, U)` | make it from the new lengths | slice the old mask |
# | a window that reads no junk | zero the padding before every convolution | zero it once |
# | a normalised row `(B, T, C)` | take the mean and the variance over real frames | zero the padding, and take them over T |
# | a CTC loss | log-probabilities `(T, B, V)`, the new lengths, the target lengths and the blank | logits `(B, T, V)`, or the width for a length |
# | targets that fit | allow a frame for each letter, and one between equal neighbours | trust `zero_infinity`, and count nothing |
# | a transcript | cut to the length, merge, and then drop blanks | drop blanks first, or read the padding |

# %% explain_long_company-written [markdown]
# A colleague's speech model transcribes a short clip well alone, and badly in a batch with a long
# recording. The mistakes run all through the clip, not only at its end, and grow with the other
# recording's length. The padding is zeroed before every convolution, and attention has its mask. Name
# the likely fault, say why those two cures miss it, and give a test that needs no labels.
#
# ### BEGIN SOLUTION
# Some layer, or the preparation of the input, normalises over time and counts the padding. Its mean
# and variance are shared by all the clip's frames, so all of them change, and more padding moves them
# further. Zeros still count in a mean, and the attention mask acts only inside attention. The test:
# run the clip alone and with more and more padding, and compare the real frames layer by layer, or
# let `grader.audit` do it.
#
# Rubric, a third each: statistics over time include the padding; neither zeroing nor an attention
# mask keeps it out of them; the test compares alone with padded.
# ### END SOLUTION

# %% the-end [markdown]
# ## The end of the course
#
# *Ox* has been padded, masked, packed, prompted and now heard, and each time the question was the
# same: does it get the answer that it would get alone? You can ask that of a layer that you have
# never met.
#
# 1. Write down what one sequence should get, with no padding.
# 2. Find each place where steps meet: a sum, a window, a norm, attention, a loss.
# 3. Give each place the lengths, as they are at that place.
# 4. Compare alone with batched, and keep the comparison as a test.
#
# `grader.audit` does the last step for any model, so try it next on one of your own. **Batching must
# not change the answer.**
