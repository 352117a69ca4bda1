# %% title [markdown]
# # 09 · Seq2seq: from spelling to sound
#
# After this lesson you can:
#
# - build an encoder and a decoder, and hand one's state to the other;
# - train them on padded batches, where the input and the output have different lengths;
# - decode a whole batch at once, though its rows end on different steps.
#
# At the end, your model pronounces any word that you type.
#
# About an hour and a quarter. Before: [08 · Names](../08_names/08_names.ipynb).
# Next: [10 · Attention](../10_attention/10_attention.ipynb).

# %% setup
import time

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

import grader
from grader import pictures
from grader.data.pronunciations import LETTERS, PHONEMES, load_pronunciations
from grader.data.vocabulary import EOS, PAD, SOS
from grader.training import evaluate, make_batch, pronounce, train, transcribe, word_batches

# %% task [markdown]
# ## Two sequences, two lengths
#
# Here are the three words, and how they are said. Each symbol on the right is a **phoneme**, one
# sound of the language: `AO` is the vowel of *dog*, and `NG` is the last sound of *sing*.

# %% three-words
words = ["dog", "ox", "lynx"]
spellings = [[3, 1, 4], [1, 5], [9, 2, 6, 5]]
sounds = [["D", "AO", "G"], ["AA", "K", "S"], ["L", "IH", "NG", "K", "S"]]
sound_ids = [PHONEMES.encode(row) for row in sounds]

# %% three-words-picture tags=["drawing"]
# Draws the ids of the letters, and of the phonemes.
pictures.side_by_side(
    pictures.grid(spellings, axes=("B", "S"), rows=words, letters=True, title="Source: letters"),
    pictures.grid(sound_ids, rows=words, tags=sounds, title="Target: phonemes"),
)

# %% two-vocabularies [markdown]
# What goes in is the **source**, padded to a width **S**. What comes out is the **target**, of
# width T. Each has its own vocabulary and its own lengths: the *x* of *ox* makes two sounds. So one
# output for each letter will not do.
#
# A **sequence-to-sequence** model, or seq2seq, has two halves. The **encoder** reads the whole source
# into a state. The **decoder** starts from that state, and writes the target a token at a time.

# %% overview tags=["drawing"]
# Draws the two halves.
pictures.flow(
    "source\n(B, S)",
    "encoder",
    "state (h, c)\neach (L, B, H)",
    "decoder",
    "logits\n(B, T, V)",
    note="L is the number of layers, and V the size of the target's vocabulary.",
)

# %% special-tokens [markdown]
# ## Start and end
#
# The decoder needs an input for its first step, and a way to say that it has finished. So each
# target begins with SOS and ends with EOS, two of lesson 07's special tokens. In the phoneme
# vocabulary PAD is 0, SOS is 1 and EOS is 2. The source needs neither: it is read, never written.
#
# **Find the bug.** This adds both, and the shape is right. Would *dog* get the same row alone?


# %% eos-after-padding
middle = pad_sequence([torch.tensor(row) for row in sound_ids], batch_first=True)  # (B, 5)
framed = torch.cat([torch.full((3, 1), SOS), middle, torch.full((3, 1), EOS)], dim=1)  # (B, 7)


# %% eos-after-padding-picture tags=["drawing"]
# Draws `framed`, with each id's token.
def draw_tokens(ids, rows=words, **options):
    ids = [torch.as_tensor(row).tolist() for row in ids]
    names = [[PHONEMES.tokens[i].strip("<>").upper() for i in row] for row in ids]
    padding = [[i == PAD for i in row] for row in ids]
    return pictures.grid(ids, tags=names, padding=padding, rows=rows, **options)


draw_tokens(framed, title="framed")

# %% frame_targets-statement [markdown]
# Alone, *dog* would have EOS straight after `G`. Here it comes two slots later, because *lynx* is in
# the batch. This row no longer teaches the model to stop after `G`.
#
# Make the batch properly. Each row is SOS, its ids, EOS, and then any padding.
#
# | | | |
# |---|---|---|
# | in | `rows` | a list of B lists of ids, none of them empty |
# | in | `sos_id`, `eos_id`, `pad_id` | ints; they are not always 1, 2 and 0 |
# | out | | a `long` tensor `(B, longest + 2)` |
#
# Keep the rows in the order given, and leave `rows` unchanged.


# %% frame_targets-answer
def frame_targets(rows, sos_id, eos_id, pad_id):
    """Return the rows as one tensor, each between SOS and EOS, padded on the right."""
    ### BEGIN SOLUTION
    whole = [torch.tensor([sos_id, *row, eos_id]) for row in rows]
    return pad_sequence(whole, batch_first=True, padding_value=pad_id)  # (B, longest + 2)
    ### END SOLUTION


# %% frame_targets-example
print(frame_targets(sound_ids, SOS, EOS, PAD))

# %% frame_targets-check
grader.check("frame_targets", frame_targets)

# %% encoder [markdown]
# ## The encoder
#
# The encoder's last state is all that the decoder will know of the word, so the padding must not
# touch it. Here a small two-way LSTM reads the padded batch as it is, and then each word alone.

# %% encoder-damage
source = torch.tensor([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])  # (B, S)
source_lengths = torch.tensor([3, 2, 4])  # (B,)

torch.manual_seed(0)
embedding = nn.Embedding(10, 5, padding_idx=0)
two_way = nn.LSTM(5, 4, num_layers=2, batch_first=True, bidirectional=True)

_, (h, c) = two_way(embedding(source))
for row, ids in enumerate(spellings):
    _, (h_alone, _) = two_way(embedding(torch.tensor([ids])))
    same = torch.allclose(h[:, row], h_alone[:, 0], atol=1e-6)
    print(f"{words[row]:4} has the same state alone and in the batch: {same}")

# %% hand-over [markdown]
# So the encoder must pack, as in lesson 03.
#
# Giving its state to the decoder is the **hand-over**. The encoder can read both ways, because the
# whole spelling is there. The decoder cannot, because the rest of the target is not yet written.
#
# **Predict, then run.** This decoder has 2 layers, like the encoder. Its hidden size is 8, which is
# the encoder's two directions of 4. Will it accept the encoder's state?

# %% hand-over-fails
one_way = nn.LSTM(5, 8, num_layers=2)
one_step = torch.zeros(1, 3, 5)  # (1, B, E)

try:
    one_way(one_step, (h, c))
except RuntimeError:
    print("RuntimeError: it needs a state of shape (2, 3, 8), and got", tuple(h.shape))

# %% join-directions [markdown]
# The encoder's state has a slice for each layer and direction. The decoder wants one for each layer.
# So put each layer's two directions side by side: the even slices are forward, and the odd ones
# backward. `c` needs the same treatment as `h`.


# %% join-directions-picture
def join_directions(state):
    """(2L, B, H/2) -> (L, B, H): each layer's forward half, then its backward half."""
    return torch.cat([state[0::2], state[1::2]], dim=2)


numbered = torch.arange(12).view(4, 3, 1)  # a stand-in for h, with H/2 = 1
joined = join_directions(numbered)  # (L, B, H)

# %% join-directions-drawn tags=["drawing"]
# Draws the state before and after.
slices = ["layer 0 forward", "layer 0 backward", "layer 1 forward", "layer 1 backward"]
by_word = {"sequence_axis": 1, "columns": words}
pictures.side_by_side(
    pictures.grid(numbered, axes=("2L", "B", "H/2"), rows=slices, title="Encoder's", **by_word),
    pictures.grid(
        joined,
        axes=("L", "B", "H"),
        rows=["layer 0", "layer 1"],
        title="Decoder's",
        **by_word,
    ),
)

# %% no-reshape [markdown]
# Every number has stayed in its word's column. `numbered.view(2, 3, 2)` has the same shape, but
# would give *dog* the numbers 0 and 1, and 1 belongs to *ox*.

# %% hand_over_shape-quiz

# %% Encoder-statement [markdown]
# Write the encoder, with **no loop over the batch**. `__init__` makes two parts, under these names:
#
# - `self.embedding`: an `nn.Embedding` whose padding row is `pad_id`;
# - `self.lstm`: a bidirectional `nn.LSTM` of `num_layers` layers. Its two directions *together* have
#   `hidden_size` numbers, H, which is even.
#
# `forward` gives each word the results that it would get alone:
#
# | | | |
# |---|---|---|
# | in | `source` | ids `(B, S)`, padded on the right; S may be more than the longest length |
# | in | `lengths` | an integer tensor `(B,)`, in any order, each from 1 to S |
# | out | `outputs` | floats `(B, S, H)`, with zeros in the padding |
# | out | `(h, c)` | the last state, with its directions joined: each `(L, B, H)` |
#
# In training `lengths` may be on a GPU, and packing needs them on the CPU. The check cannot test that.
#
# Use `join_directions`, and add no other weights. Leave the inputs unchanged, and let gradients
# through. This lesson needs only the state, and the next one needs the outputs.


# %% Encoder-answer
class Encoder(nn.Module):
    def __init__(self, vocab_size, embedding_size, hidden_size, num_layers, pad_id):
        super().__init__()
        ### BEGIN SOLUTION
        self.embedding = nn.Embedding(vocab_size, embedding_size, padding_idx=pad_id)
        self.lstm = nn.LSTM(
            embedding_size, hidden_size // 2, num_layers, batch_first=True, bidirectional=True
        )
        ### END SOLUTION

    def forward(self, source, lengths):
        """Return outputs, (h, c)."""
        ### BEGIN SOLUTION
        vectors = self.embedding(source)  # (B, S, E)
        packed = pack_padded_sequence(
            vectors, lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        outputs, (h, c) = self.lstm(packed)  # h and c: (2L, B, H/2)
        outputs, _ = pad_packed_sequence(outputs, batch_first=True, total_length=source.size(1))
        return outputs, (join_directions(h), join_directions(c))  # (B, S, H) and (L, B, H)
        ### END SOLUTION


# %% Encoder-example
your_encoder = Encoder(vocab_size=10, embedding_size=5, hidden_size=8, num_layers=2, pad_id=0)
your_outputs, (your_h, your_c) = your_encoder(source, source_lengths)
_, (ox_h, _) = your_encoder(torch.tensor([[1, 5]]), torch.tensor([2]))

print(your_outputs.shape, your_h.shape, your_c.shape)
print("ox alone equals ox in the batch:", torch.allclose(ox_h[:, 0], your_h[:, 1], atol=1e-6))

# %% Encoder-check
grader.check("Encoder", Encoder)

# %% decoder [markdown]
# ## The decoder
#
# The decoder is much like lesson 08's name model, but it starts from the encoder's state, not from
# zeros.
#
# It will be used in two ways, on a whole target at once and on one token at a time. Our `one_way`
# LSTM is time-major, the default, so a whole target is `(T, B, E)` and one step is `(1, B, E)`. The
# two ways agree, as long as each call starts from the state that the last one returned.

# %% step-by-step
handed_over = (join_directions(h), join_directions(c))  # each (L, B, H)
vectors = torch.randn(6, 3, 5)  # (T, B, E)

at_once, _ = one_way(vectors, handed_over)  # (T, B, H)

state, pieces = handed_over, []
for vector in vectors:  # (B, E)
    piece, state = one_way(vector.unsqueeze(0), state)  # (1, B, E) -> (1, B, H)
    pieces.append(piece)

print("Step by step equals all at once:", torch.allclose(torch.cat(pieces), at_once, atol=1e-6))

# %% decoder-shapes [markdown]
# The decoder need not pack. It reads one way, so the padding comes after every real step and cannot
# change their outputs. The loss will skip the rest. Only the last *state* of a padded row is spoilt,
# and training never uses that.
#
# Our batches are batch-first, so the axes are swapped on the way in and on the way out. As lesson 05
# showed, `reshape` would give the right shape with the wrong words in it.

# %% decoder-flow tags=["drawing"]
# Draws the shapes on the way through the decoder.
pictures.flow(
    "tokens\n(B, T)",
    "embed,\nswap axes",
    "(T, B, E)",
    "LSTM, from\nthe state",
    "(T, B, H)",
    "swap axes,\nLinear",
    "logits\n(B, T, V)",
)

# %% Decoder-statement [markdown]
# Write the decoder. `__init__` makes three parts, under these names:
#
# - `self.embedding`: an `nn.Embedding` whose padding row is `pad_id`;
# - `self.lstm`: a one-way `nn.LSTM` of `num_layers` layers and `hidden_size` numbers;
# - `self.output`: an `nn.Linear` that gives a logit for each token of the vocabulary.
#
# `forward` reads every position, padding included:
#
# | | | |
# |---|---|---|
# | in | `tokens` | ids `(B, T)`; T may be 1 |
# | in | `state` | the pair `(h, c)` to start from, each `(L, B, H)` |
# | out | `logits` | floats `(B, T, V)`, with no softmax |
# | out | `state` | the pair `(h, c)` after the last position |
#
# You may set `batch_first` in place of swapping axes. Add no other weights, leave the inputs
# unchanged, and let gradients through.


# %% Decoder-answer
class Decoder(nn.Module):
    def __init__(self, vocab_size, embedding_size, hidden_size, num_layers, pad_id):
        super().__init__()
        ### BEGIN SOLUTION
        self.embedding = nn.Embedding(vocab_size, embedding_size, padding_idx=pad_id)
        self.lstm = nn.LSTM(embedding_size, hidden_size, num_layers)
        self.output = nn.Linear(hidden_size, vocab_size)
        ### END SOLUTION

    def forward(self, tokens, state):
        """Return logits, state."""
        ### BEGIN SOLUTION
        vectors = self.embedding(tokens).transpose(0, 1)  # (T, B, E)
        outputs, state = self.lstm(vectors, state)  # (T, B, H)
        return self.output(outputs.transpose(0, 1)), state  # (B, T, V)
        ### END SOLUTION


# %% Decoder-example
your_decoder = Decoder(vocab_size=42, embedding_size=5, hidden_size=8, num_layers=2, pad_id=PAD)
your_logits, (your_h, your_c) = your_decoder(middle, handed_over)

print(your_logits.shape, your_h.shape, your_c.shape)

# %% Decoder-check
grader.check("Decoder", Decoder)

# %% joined [markdown]
# ## The two joined
#
# The joined model offers both ways of using the decoder. `forward` runs a whole target, for training.
# `start` and `step` go a token at a time, for a word whose target is not known.
#
# So that you can follow the state by eye, here are stand-ins for the two halves. They take and give
# what yours do, but their state only counts the tokens that each row has read.


# %% stand-ins
class CountingEncoder(nn.Module):
    def forward(self, source, lengths):
        count = lengths.view(1, -1, 1)  # (L, B, H), with L = H = 1
        return torch.zeros(*source.shape, 1), (count, count)


class CountingDecoder(nn.Module):
    def forward(self, tokens, state):
        count = state[0] + tokens.size(1)
        return torch.zeros(*tokens.shape, len(PHONEMES)), (count, count)


# %% two-ways-picture tags=["drawing"]
# Draws what `forward` and `step` do.
pictures.side_by_side(
    pictures.flow(
        "source",
        "start",
        "state",
        "decoder, on all\nof target_in",
        "logits\n(B, T, V)",
        title="forward",
    ),
    pictures.flow(
        "tokens (B,)\nstate", "decoder,\nwith T = 1", "logits (B, V)\nnew state", title="step"
    ),
)

# %% Seq2Seq-statement [markdown]
# Write the three methods, by calling `self.encoder` and `self.decoder`. The check supplies
# stand-ins of its own, so do not reach inside them.
#
# | method | in | out |
# |---|---|---|
# | `start` | `source` `(B, S)`, `source_lengths` `(B,)` | the state `(h, c)` that the decoder starts from |
# | `forward` | the same, and `target_in` `(B, T)`, the tokens to feed the decoder | logits `(B, T, V)`, for every position of `target_in` |
# | `step` | `tokens` `(B,)`, one id for each row, and a `state` | logits `(B, V)`, and the new state |
#
# Leave the inputs unchanged, and let gradients through: the encoder learns only by way of the state.


# %% Seq2Seq-answer
class Seq2Seq(nn.Module):
    def __init__(self, encoder, decoder):
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder

    def start(self, source, source_lengths):
        """Return the decoder's first state."""
        ### BEGIN SOLUTION
        _, state = self.encoder(source, source_lengths)
        return state
        ### END SOLUTION

    def forward(self, source, source_lengths, target_in):
        """Return logits (B, T, V)."""
        ### BEGIN SOLUTION
        logits, _ = self.decoder(target_in, self.start(source, source_lengths))
        return logits
        ### END SOLUTION

    def step(self, tokens, state):
        """Return logits (B, V), state."""
        ### BEGIN SOLUTION
        logits, state = self.decoder(tokens.unsqueeze(1), state)  # (B, 1) -> (B, 1, V)
        return logits.squeeze(1), state
        ### END SOLUTION


# %% Seq2Seq-example
counter = Seq2Seq(CountingEncoder(), CountingDecoder())
print("forward:", counter(source, source_lengths, middle).shape)

your_state = counter.start(source, source_lengths)
print("start:  ", your_state[0].flatten())

your_logits, your_state = counter.step(torch.full((3,), SOS), your_state)
print("step:   ", your_state[0].flatten(), your_logits.shape)

# %% Seq2Seq-check
grader.check("Seq2Seq", Seq2Seq)

# %% full-size [markdown]
# Nothing in these classes is about spelling. Here they are at the size of a small translator, with
# 1000 source words and 1200 target words. The halves may differ in vocabulary and in E, and S need
# not be T. They must agree in H and L, because the state passes between them.
#
# **Predict, then run.** The source is 8 sentences padded to 15 words, and the decoder is fed 20 for
# each. What shape are the logits?

# %% full-size-shapes
if grader.ready("Encoder", "Decoder", "Seq2Seq"):
    sizes = {"embedding_size": 256, "hidden_size": 512, "num_layers": 2, "pad_id": PAD}
    translator = Seq2Seq(Encoder(1000, **sizes), Decoder(1200, **sizes))

    sentence_lengths = torch.tensor([15, 13, 10, 8, 15, 12, 9, 14])
    unpadded = [torch.randint(3, 1000, (length,)) for length in sentence_lengths]
    sentences = pad_sequence(unpadded, batch_first=True)
    translations = torch.randint(3, 1200, (8, 20))

    print(sentences.shape, "->", translator(sentences, sentence_lengths, translations).shape)

# %% seq2seq_shapes-quiz

# %% teacher-forcing [markdown]
# ## Teacher forcing
#
# An untrained decoder writes nonsense. Fed its own nonsense, it would learn little from the later
# steps. So in training it is fed the *true* tokens, whatever it would have chosen. That is
# **teacher forcing**. All the inputs are then known beforehand, and one call does every step.
#
# **Find the bug.** `copycat` never looks at the source: it gives a high logit to whichever token it
# was just fed. Guessing evenly among the 42 tokens would have a loss of 3.74.


# %% copycat
def copycat(source, source_lengths, target_in):
    return 10.0 * F.one_hot(target_in, len(PHONEMES))  # (B, T, V)


target = make_batch(list(zip(words, sounds, strict=True))).target  # framed, as in exercise 1

logits = copycat(source, source_lengths, target)
print(f"loss {F.cross_entropy(logits.transpose(1, 2), target, ignore_index=PAD):.2f}")

# %% shift [markdown]
# A perfect score, for a model that knows nothing. Each step was scored against the token that it had
# just been fed. A real decoder soon learns the same trick, and then writes SOS for ever.
#
# Each step has to be scored against the *next* token. Read these two grids cell for cell: fed SOS,
# the decoder should give `D`, and fed `G`, it should give EOS.

# %% shift-picture tags=["drawing"]
# Draws what is fed, beside what is scored.
pictures.side_by_side(
    draw_tokens(target[:, :6], title="What is fed", marked=[(0, 4), (1, 4)]),
    draw_tokens(target[:, -6:], title="What it should give", marked=[(0, 4), (1, 4)]),
)

# %% teacher_forced_loss-statement [markdown]
# The short rows are still fed their EOS, in the outlined cells. That does no harm, because the cell
# to be scored there is padding.
#
# Return the mean cross-entropy over all the real tokens that the model should give, EOS included.
#
# | | | |
# |---|---|---|
# | in | `model` | `model(source, source_lengths, target_in)` gives logits `(B, T, V)` |
# | in | `source`, `source_lengths` | `(B, S)` and `(B,)`, to pass on |
# | in | `target` | ids `(B, T + 1)`: SOS, the tokens, EOS, then padding |
# | in | `pad_id` | the target's pad id; it is not always 0 |
# | out | | a float tensor with no axes |
#
# Leave the inputs unchanged, and let gradients through.


# %% teacher_forced_loss-answer
def teacher_forced_loss(model, source, source_lengths, target, pad_id=PAD):
    """The mean loss of predicting each real token of the target from those before it."""
    ### BEGIN SOLUTION
    logits = model(source, source_lengths, target[:, :-1])  # (B, T, V)
    return F.cross_entropy(logits.transpose(1, 2), target[:, 1:], ignore_index=pad_id)
    ### END SOLUTION


# %% teacher_forced_loss-example
print(f"The copycat's loss is {teacher_forced_loss(copycat, source, source_lengths, target):.2f}")

# %% teacher_forced_loss-check
grader.check("teacher_forced_loss", teacher_forced_loss)

# %% greedy [markdown]
# ## Greedy decoding
#
# A new word has no target to feed. So the decoder is fed SOS, and after that its own choices, until
# it chooses EOS. Choosing the largest logit on each step is **greedy decoding**.
#
# To study the loop without training anything, here is a model that recites a script for each word.
# Asked for more after EOS, it carries on, as a real one may: no loss has ever scored that part.


# %% reciter
class Reciter:
    def __init__(self, scripts):
        self.scripts = {letter: PHONEMES.encode(text.split()) for letter, text in scripts.items()}

    def start(self, source, source_lengths):
        rows = [self.scripts[letter] for letter in source[:, 0].tolist()]
        return torch.tensor(rows)  # the state: what each row has left to say

    def step(self, tokens, state):
        return F.one_hot(state[:, 0], len(PHONEMES)).float(), state.roll(-1, dims=1)


# By the id of each word's first letter
reciter = Reciter({3: "D AO G <eos> Z IY Z", 1: "AA K S <eos> AH N Z", 9: "L IH NG K S <eos> T"})

# %% one-word [markdown]
# For one word the loop is short, and it is our specification. `max_steps` is there because a model
# may never choose EOS.


# %% one-word-loop
def decode_one(model, ids, max_steps=30):
    state = model.start(torch.tensor([ids]), torch.tensor([len(ids)]))
    token, written = torch.tensor([SOS]), []
    for _ in range(max_steps):
        logits, state = model.step(token, state)  # (1, V)
        token = logits.argmax(dim=1)  # (1,)
        written.append(token.item())
        if token.item() == EOS:
            break
    return written


ox_ids = decode_one(reciter, [1, 5])
print(ox_ids)

# %% one-word-picture tags=["drawing"]
# Draws those steps.
ox = [PHONEMES.tokens[i].strip("<>").upper() for i in ox_ids]
pictures.chain(
    ["SOS", *ox[:-1]], ox, sequence=1, start="state", title="Decoding ox: fed above, chosen below"
)

# %% why_teacher_forcing-quiz

# %% batch-stop [markdown]
# ## Rows that end on different steps
#
# In a batch, every row takes every step. Counting from 0, *dog* and *ox* choose EOS on step 3, and
# *lynx* on step 5, but the loop can stop only once.
#
# **Predict, then run.** What goes wrong if it stops at the first EOS? And if it stops at the last?

# %% batch-stop-damage tags=["drawing"]
# Draws what the batch has written, for each way of stopping.
recited = reciter.start(source, source_lengths)  # all that each row would say

pictures.side_by_side(
    draw_tokens(recited[:, :4], title="Stop at the first EOS", marked=[(2, 3)]),
    draw_tokens(
        recited[:, :6], title="Stop at the last EOS", marked=[(0, 4), (0, 5), (1, 4), (1, 5)]
    ),
)

# %% done-flags [markdown]
# Either *lynx* loses its ending, or *dog* and *ox* gain sounds that they would not have alone. Both
# break the rule.
#
# The cure is a **done flag** for each row, which turns True at its EOS and stays True. A row that is
# done still goes through the model, to keep the batch a rectangle, but it writes PAD whatever it
# chooses. We say that it is **frozen**. The loop stops when all the flags are True.
#
# **Move the slider.** Watch the flags of *dog* and *ox* turn on step 3, and see what those rows write
# while *lynx* goes on.


# %% done-flags-slider tags=["drawing"]
# Draws the flags, and all that has been written, after each step.
def after_step(step):
    written = target[:, 1 : step + 2]
    labels = [f"{word}: done={EOS in row}" for word, row in zip(words, written, strict=True)]
    return draw_tokens(written, rows=labels, axes=("B", "N"), title=f"After step {step}")


pictures.play(after_step, step=range(6))

# %% freeze_finished-statement [markdown]
# Do the bookkeeping for one step.
#
# | | | |
# |---|---|---|
# | in | `chosen` | ids `(B,)`: each row's choice on this step, which is never `pad_id` |
# | in | `done` | bool `(B,)`: True for the rows that ended on an *earlier* step |
# | in | `eos_id`, `pad_id` | ints; they are not always 2 and 0 |
# | out | `tokens` | ids `(B,)`: `pad_id` for those rows, and its own choice for every other |
# | out | `done` | bool `(B,)`: True for the rows that have ended, on this step or before |
#
# A row that ends now keeps its EOS. Leave the inputs unchanged.


# %% freeze_finished-answer
def freeze_finished(chosen, done, eos_id, pad_id):
    """Return the pair (tokens, done)."""
    ### BEGIN SOLUTION
    tokens = chosen.masked_fill(done, pad_id)
    return tokens, done | (tokens == eos_id)
    ### END SOLUTION


# %% freeze_finished-example
# Row 0 ended earlier, row 1 ends now, and row 2 goes on.
your_tokens, your_done = freeze_finished(
    torch.tensor([40, EOS, 22]), torch.tensor([True, False, False]), EOS, PAD
)
print(your_tokens)
print(your_done)

# %% freeze_finished-check
grader.check("freeze_finished", freeze_finished)

# %% when_to_stop-quiz

# %% greedy_decode-statement [markdown]
# Decode a batch, with **no loop over the batch**. A loop over the steps is needed. Each row must hold
# what `decode_one` would give it, and then padding.
#
# | | | |
# |---|---|---|
# | in | `model` | use only its `start` and `step`, and pass the state on without looking inside |
# | in | `source`, `source_lengths` | `(B, S)` and `(B,)` |
# | in | `max_steps` | the most steps to take, at least 1; a row that it cuts off has no EOS |
# | in | `sos_id`, `eos_id`, `pad_id` | ints; they are not always 1, 2 and 0 |
# | out | | a `long` tensor `(B, N)`: no SOS; each row's tokens, its EOS, then `pad_id` |
#
# N is the number of steps taken: stop as soon as every row is done. The check's models never choose
# `pad_id`. Leave the inputs unchanged. You may call your `freeze_finished`.
#
# Make new tensors on `source.device`, so that this runs on a GPU too. The line `@torch.no_grad()`
# turns gradients off inside the function, since nothing is trained here.


# %% greedy_decode-answer
@torch.no_grad()
def greedy_decode(model, source, source_lengths, max_steps=30, sos_id=SOS, eos_id=EOS, pad_id=PAD):
    """Return the ids (B, N) that the model writes for each row of the source."""
    ### BEGIN SOLUTION
    state = model.start(source, source_lengths)
    tokens = torch.full((len(source),), sos_id, device=source.device)  # (B,)
    done = torch.zeros(len(source), dtype=torch.bool, device=source.device)  # (B,)
    columns = []
    for _ in range(max_steps):
        logits, state = model.step(tokens, state)  # (B, V)
        tokens = logits.argmax(dim=1).masked_fill(done, pad_id)  # (B,)
        done = done | (tokens == eos_id)
        columns.append(tokens)
        if done.all():
            break
    return torch.stack(columns, dim=1)  # (B, N)
    ### END SOLUTION


# %% greedy_decode-example
print(greedy_decode(reciter, source, source_lengths))

# %% greedy_decode-check
grader.check("greedy_decode", greedy_decode)

# %% play [markdown]
# **Move the slider.** It sets `max_steps`. Wherever that cuts the words off, each row of yours should
# be what the word gets alone, and then PAD. Past 6 steps, nothing more should change.


# %% play-max-steps tags=["drawing"]
# Draws each word decoded alone, beside your batch.
def alone_and_batched(max_steps):
    alone = [decode_one(reciter, ids, max_steps) for ids in spellings]
    try:
        decoded = greedy_decode(reciter, source.clone(), source_lengths.clone(), max_steps)
        yours = draw_tokens(decoded, axes=("B", "N"), title="Yours")
    except NotImplementedError:
        yours = pictures.remark(
            "Yours", "Not written yet. Solve that exercise, and run this cell again."
        )
    except Exception as error:
        yours = pictures.remark("Yours", f"It cannot be drawn. {type(error).__name__}: {error}")
    return pictures.side_by_side(
        draw_tokens(alone, axes=("B", "N"), title="Each word alone"), yours
    )


pictures.play(alone_and_batched, max_steps=range(1, 9))

# %% training [markdown]
# ## Train it
#
# The data is Carnegie Mellon University's Pronouncing Dictionary: about 117,000 words and names, of
# which 2% are held out. As in lesson 08, `final=True` picks words that had no part in choosing our settings.
# All 26 letters are in the vocabulary `LETTERS`. `word_batches` makes length buckets, as in lesson 07,
# and `train` is an ordinary training loop around your loss.
#
# One trick helps so short a run. An LSTM's **forget gate** decides how much of `c` each step keeps.
# Raising its bias makes the new model keep more, so that the spelling lasts until the decoder needs it.
#
# This takes about a minute.

# %% train tags=["nbval-ignore-output"]
needed = ("Encoder", "Decoder", "Seq2Seq", "teacher_forced_loss", "greedy_decode")
if grader.ready(*needed):
    training, held_out = load_pronunciations(final=True)

    torch.manual_seed(0)
    sizes = {"embedding_size": 32, "hidden_size": 192, "num_layers": 1, "pad_id": PAD}
    model = Seq2Seq(Encoder(len(LETTERS), **sizes), Decoder(len(PHONEMES), **sizes))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "bias_hh" in name:
                weight.chunk(4)[1].add_(1.0)  # the second quarter is the forget gate's

    batches = word_batches(training, batch_size=48)
    started = time.perf_counter()
    losses = train(model, teacher_forced_loss, batches, steps=2800, lr=0.014, weight_decay=0.05)
    results = {"training seconds": time.perf_counter() - started}

# %% train-curve tags=["drawing", "nbval-ignore-output"]
# Draws the loss during training.
if grader.ready(trained="model"):
    pictures.show(pictures.curve({"loss": losses}, smooth=True, title="Training loss"))

# %% scoring [markdown]
# That loss is measured with the teacher's help. The real test is to decode words that the model has
# never seen.
#
# The **phoneme error rate** counts the phonemes that must be added, removed or replaced to reach the
# dictionary's pronunciation, as a share of the dictionary's phonemes. The **word error rate** is the
# share of words with any error at all. Where a word has several pronunciations, the closest counts.

# %% score tags=["nbval-ignore-output"]
if grader.ready("greedy_decode", trained="model"):
    rates = evaluate(model, greedy_decode, held_out)
    results["phoneme error rate"], results["word error rate"] = rates
    print(f"{len(held_out)} held-out words: {rates}\n")

    samples = list(held_out)[::300]
    print(f"{'word':15}{'yours':32}dictionary")
    for word, said in zip(samples, transcribe(model, greedy_decode, samples), strict=True):
        print(f"{word:15}{' '.join(said):32}{' '.join(held_out[word][0])}")

# %% target-met
if grader.ready("greedy_decode", trained="model"):
    error_rate = evaluate(model, greedy_decode, held_out).phoneme
    print("Phoneme error rate at most 13%:", error_rate <= 0.13)

# %% your-word [markdown]
# Type a word of your own between the quotes. It need not be a real one.

# %% pronounce tags=["nbval-ignore-output"]
your_word = "padding"

if grader.ready("greedy_decode", trained="model"):
    print(pronounce(model, greedy_decode, your_word))

# %% race [markdown]
# ## What the batch buys
#
# Were the flags worth the trouble? One word at a time needs none. Decode 1,000 held-out words both ways,
# in batches of 250 and in batches of one. The rule says that the answers must be the same.

# %% race-timing tags=["nbval-ignore-output"]
if grader.ready("greedy_decode", trained="model"):
    thousand = list(held_out)[:2000:2]
    answers, seconds = {}, {}
    for way, batch_size in (("batched decoding", 250), ("one at a time", 1)):
        started = time.perf_counter()
        answers[way] = transcribe(model, greedy_decode, thousand, batch_size)
        seconds[way] = results[f"{way} seconds"] = time.perf_counter() - started
        print(f"{way}: {seconds[way]:.2f} seconds")
    results["same alone"] = answers["batched decoding"] == answers["one at a time"]

# %% race-picture tags=["drawing", "nbval-ignore-output"]
# Draws the two times, once they have been measured.
if grader.ready(trained="model") and "same alone" in results:
    speed_up = seconds["one at a time"] / seconds["batched decoding"]
    title = f"1,000 words: {speed_up:.0f} times as fast in batches"
    pictures.show(pictures.bars(seconds, title=title, unit="seconds"))

# %% race-result
if grader.ready("greedy_decode", trained="model"):
    print("The same for all 1,000 words:", results.get("same alone", "run the timing cell first"))

# %% bottleneck [markdown]
# ## Where it fails
#
# However long a word is, all of it has to pass through one state of a fixed size. Here is the error
# rate by the number of letters.

# %% by-length tags=["drawing", "nbval-ignore-output"]
# Draws the error rate of short and of long held-out words.
if grader.ready("greedy_decode", trained="model"):
    groups = {"up to 6": range(7), "7 to 9": range(7, 10), "10 to 12": range(10, 13)}
    groups["13 or more"] = range(13, 100)
    percent = {}
    for name, letters in groups.items():
        group = {word: listed for word, listed in held_out.items() if len(word) in letters}
        percent[f"{name} ({len(group)} words)"] = (
            100 * evaluate(model, greedy_decode, group).phoneme
        )

    pictures.show(pictures.bars(percent, title="Phoneme error rate, by letters", unit="per cent"))

# %% recap [markdown]
# Long words suffer. The encoder's outputs hold something about every letter, and so far we have thrown
# them away. The next lesson lets the decoder look back at them.
#
# ## Recap
#
# | to get | do this | not this |
# |---|---|---|
# | a target `(B, T + 1)` | add SOS and EOS to each row, then pad | add EOS after the padding |
# | the encoder's state | pack the source | read the padding |
# | the decoder's first state `(L, B, H)` | join each layer's directions, in `h` and in `c` | `view`, or the top layer alone |
# | logits `(B, T, V)` in training | feed the target without its last column | feed the model's own choices |
# | the loss | score the target without its first column, and skip PAD | score the token just fed |
# | one step's logits `(B, V)` | feed the last choice, with the last state | start from the first state again |
# | decoded ids `(B, N)` | keep a done flag for each row, and stop when all are True | stop at the first EOS |

# %% explain_decoding-written [markdown]
# A colleague's translator has a low held-out loss. It translates single sentences well, but in
# batches many translations stop in mid-sentence, and the larger the batch, the more of them do. What
# is the likely bug? Why does it grow with the batch, and why did the loss not show it?
#
# ### BEGIN SOLUTION
# The decoding loop stops as soon as any row writes EOS, so every row is cut to the length of the
# batch's shortest translation. A larger batch is likelier to hold a very short one, while a single
# sentence can stop only at its own EOS. The loss is computed with teacher forcing, in one call on the
# true targets, so it never runs the decoding loop. The cure is a lasting done flag for each row.
#
# Rubric, a third each: the loop stops at the first EOS in the batch; the shortest row sets the length,
# and is shorter in a larger batch; the teacher-forced loss does not use the decoding loop.
# ### END SOLUTION

# %% next [markdown]
# Next: [10 · Attention](../10_attention/10_attention.ipynb).
