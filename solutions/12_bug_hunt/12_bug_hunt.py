# %% title [markdown]
# # 12 · Bug hunt
#
# After this lesson you can:
#
# - test any model for the course's one rule with `grader.audit`;
# - get from its report to the faulty line, and repair it;
# - say what a passed audit proves, and what it does not.
#
# About an hour. Before: [11 · Transformer](../11_transformer/11_transformer.ipynb).
# This is the last lesson.

# %% setup
import random
import time

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

import grader
from grader import pictures

# %% one-test [markdown]
# ## One test for every padding bug
#
# Lesson after lesson, you caught a bug in the same way: run a word alone, run it in a batch, and
# compare. That test needs no labels and no training, so a function can do it for any model.
#
# `grader.audit(model, sequences)` takes a few sequences, unpadded. It calls
# `model(padded, lengths)` on each one alone, and then on some batches. This stand-in for a model
# keeps what it is given, so that we can look at the last four.

# %% spy
words = ["dog", "ox", "lynx"]
word_ids = [torch.tensor([3, 1, 4]), torch.tensor([1, 5]), torch.tensor([9, 2, 6, 5])]
seen = []


def spy(padded, lengths):
    seen.append((padded, lengths))
    return padded


trials = grader.audit(spy, word_ids).trials


# %% spy-drawing tags=["drawing"]
# Draws the last four batches that the spy was given.
def trial_picture(name, ids, sizes):
    order = [[len(word) for word in words].index(size) for size in sizes.tolist()]

    def placed(sequences):
        batch = ids.clone()
        for row, word in enumerate(order):
            batch[row, : sizes[row]] = sequences[word]
        return batch

    return pictures.follow(placed, word_ids, rows=[words[word] for word in order], title=name)


pictures.side_by_side(
    *(trial_picture(name, *batch) for name, batch in zip(trials, seen[-4:], strict=True))
)

# %% trials [markdown]
# Each batch is a **trial**. It differs in one thing from what it is compared with, and only real
# positions are compared.
#
# | trial | compared with |
# |---|---|
# | in one batch | each word alone |
# | more padding | in one batch |
# | other pad values | more padding |
# | rows reordered | in one batch |
#
# A report also shows a few trials for rarer bugs, such as a batch of one padded row, and a batch
# that is over a thousand steps wide.
#
# **Predict, then run.** Here is the model from lesson 00, which scores a word by the mean of its
# ids. Which trials will change its answer? By how much will *ox* be off in the first?


# %% first-audit
def score(padded, lengths):
    return padded.float().mean(dim=1)


grader.audit(score, word_ids)

# %% reading-the-report [markdown]
# *Ox* scores 3 alone and 1.5 in the batch. The report says which trials changed the answer, shows
# the rows, and gives a likely cause. Its *Line* is where real values first go wrong, which is not
# always the line to change.
#
# When something outside a sequence changes its answer, we say that it **leaks** in. The trials tell
# leaks apart. A model can be fooled by how *much* padding there is, by what the padding *holds*, or
# by the *other rows*. Here is one model of each kind. All three are right for a word alone.


# %% three-leaks
def largest_id(padded, lengths):
    return padded.amax(dim=1)


def letter_count(padded, lengths):
    return torch.full_like(lengths, padded.size(1))


def first_id(padded, lengths):
    B, T = padded.shape
    return padded.view(T, B)[0]


# %% play [markdown]
# **Move the sliders**, one at a time, as the trials do. Each moves the answers of one model, and
# leaves the other two as they were. Which model goes with which slider? An answer is outlined where
# it differs from the answer for that word alone.


# %% play-trials tags=["drawing"]
# Draws the three models' answers, in a batch that you choose.
def three_leaks(width, padding_holds, top_row):
    order = [0, 1, 2] if top_row == "dog" else [2, 0, 1]
    leaky = (largest_id, letter_count, first_id)

    def batch_of(sequences):
        rows = [sequences[word] for word in order]
        return torch.stack([F.pad(row, (0, width - len(row)), value=padding_holds) for row in rows])

    def answers(batch, sizes):
        return torch.stack([leak(batch, torch.tensor(sizes)) for leak in leaky], dim=1)

    alone = torch.cat([answers(ids[None], [len(ids)]) for ids in word_ids])
    by_row = answers(batch_of(word_ids), [len(words[word]) for word in order])
    together = torch.stack([by_row[order.index(word)] for word in range(3)])
    wrong = (together != alone).nonzero().tolist()
    style = {"axes": ("words", "models"), "rows": words, "columns": [f.__name__ for f in leaky]}
    return pictures.side_by_side(
        pictures.grid(alone, title="Each word alone", **style),
        pictures.grid(together, marked=wrong, title="In the batch", **style),
        pictures.follow(batch_of, word_ids, rows=[words[w] for w in order], title="The batch"),
    )


pictures.play(three_leaks, width=(4, 5, 6), padding_holds=(0, 7, 9), top_row=("dog", "lynx"))

# %% trial_signatures-quiz

# %% the-task [markdown]
# ## Seven models
#
# Each model below reads a word's letters and predicts its last sound: G for *dog*, S for *ox*. Each
# trains, and gets a believable score. Each has one bug, and is right for a word alone.
#
# For each one, audit it, write the repair, and see what the bug had cost. An audit needs no
# training, since these leaks are there with random weights too. A report ends with *Likely cause*
# and *Try*, which often come close to the repair. For a harder hunt, stop reading before them.
#
# All the models take these sizes, and share this helper.

# %% shared-pieces
SIZES = (28, 32, 39)  # vocab_size: padding, a to z and EOS; hidden: H; classes: V, the sounds

padded = pad_sequence(word_ids, batch_first=True)  # (B, T)
lengths = torch.tensor([3, 2, 4])  # (B,)


def real_mask(ids, lengths):
    """(B, T), True where real, for padding on the right."""
    return torch.arange(ids.size(1), device=ids.device) < lengths.to(ids.device).unsqueeze(1)


# %% the-cost [markdown]
# To price a bug, `cost` trains the original and your repair in the same way, on words from lesson
# 09's dictionary, each followed by EOS. It then tests both on held-out words, fed in three ways:
#
# - **as in training**: batches of 64, each with its longest word first;
# - **one at a time**, as an app would send them;
# - **all at once**, in one batch and in no order, as a nightly job would.
#
# After each repair, a cell calls `cost`. It draws each accuracy, and the word that batching moves the
# most. A point or two between the two models is the luck of training. Run the next two cells and read
# on: nothing in them is a trap.

# %% cost-function
results, costs = {"training seconds": 0.0}, {}


def encode(word):
    return torch.tensor([ord(letter) - ord("a") + 1 for letter in word] + [27])  # 27 is EOS


def make_batch(examples, side):
    rows = [encode(word) for word, _ in examples]
    ids = pad_sequence(rows, batch_first=True, padding_side=side)  # (B, T)
    return ids, torch.tensor([len(row) for row in rows]), torch.tensor([y for _, y in examples])


def in_batches(examples, size, side):
    chunks = [examples[start : start + size] for start in range(0, len(examples), size)]
    return [make_batch(sorted(chunk, key=lambda pair: -len(pair[0])), side) for chunk in chunks]


def last_sounds(lexicon, sounds, count):
    chosen = random.Random(0).sample([word for word in lexicon if len(word) <= 16], count)
    return [(word, sounds.index(lexicon[word][0][-1])) for word in chosen]


@torch.no_grad()
def predict(model, batches):
    """For each word: whether its sound was chosen, and the probability given to that sound."""
    device = next(model.parameters()).device
    logits = torch.cat([model(ids.to(device), lengths).cpu() for ids, lengths, _ in batches])
    targets = torch.cat([targets for _, _, targets in batches])
    return logits.argmax(dim=1) == targets, logits.softmax(dim=1)[range(len(targets)), targets]


def loss_of(model, ids, lengths, targets):
    return F.cross_entropy(model(ids, lengths.cpu()), targets)


def cost(original, repaired, side="right", steps=200):
    from grader.data.pronunciations import load_pronunciations
    from grader.training import train

    training, held_out = load_pronunciations()
    sounds = sorted({listed[0][-1] for listed in training.values()})
    batches = in_batches(last_sounds(training, sounds, 64 * steps), 64, side)
    test = last_sounds(held_out, sounds, 500)
    ways = {
        "as in training": in_batches(test, 64, side),
        "one at a time": in_batches(test, 1, side),
        "all at once": [make_batch(test, side)],
    }
    measured = {}
    for kind in (original, repaired):
        torch.manual_seed(0)
        model, start = kind(*SIZES), time.perf_counter()
        losses = train(model, loss_of, batches, steps=steps, lr=0.02)
        results["training seconds"] += time.perf_counter() - start
        hits, chances = zip(*(predict(model, way) for way in ways.values()), strict=True)
        accuracy = {way: hit.float().mean().item() for way, hit in zip(ways, hits, strict=True)}
        measured[kind] = {
            "losses": losses,
            "accuracy": accuracy,
            "chances": torch.stack(chances[1:]),  # (2, words): alone, and all at once
            "shifts": (chances[1] - chances[2]).abs(),  # (words,)
        }
        results[f"{kind.__name__}, worst accuracy"] = min(accuracy.values())

    costs.update(measured)  # only now, so that a run that is stopped does not count
    return measured, [(word, sounds[sound]) for word, sound in test]


# %% cost-drawing tags=["drawing"]
# Draws a cost. This cell only defines how; the pictures come after each repair.
def show_cost(measured, test, with_losses=False):
    names, both = [kind.__name__ for kind in measured], list(measured.values())
    ways, worst = list(both[0]["accuracy"]), both[0]["shifts"].argmax().item()
    word, sound = test[worst]
    if with_losses:
        curves = {name: one["losses"] for name, one in zip(names, both, strict=True)}
        pictures.show(pictures.curve(curves, title="Training loss"))
    style = {"rows": names, "axes": ("models", "ways"), "sequence_axis": None, "digits": 1}
    right = [[100 * share for share in one["accuracy"].values()] for one in both]
    chances = [100 * one["chances"][:, worst] for one in both]
    title = f"Probability that '{word}' ends in {sound}, %"
    pictures.show(
        pictures.side_by_side(
            pictures.grid(right, columns=ways, title="Words right, %", **style),
            pictures.grid(chances, columns=ways[1:], title=title, **style),
        )
    )


# %% hunt-1 [markdown]
# ## 1 · The averager
#
# **Find the bug.** Try by eye first, then run the cell. `nn.GRU` is a recurrent layer like
# `nn.LSTM`, except that its state is one tensor, `h`, and not a pair. We call `.eval()` because an
# audit is about the answers that a finished model gives.


# %% averager tags=["nbval-ignore-output"]
class Averager(nn.Module):
    def __init__(self, vocab_size, hidden, classes):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, hidden)
        self.gru = nn.GRU(hidden, hidden, batch_first=True)
        self.head = nn.Linear(hidden, classes)

    def forward(self, ids, lengths):
        outputs, _ = self.gru(self.embedding(ids))  # (B, T, H)
        outputs = outputs * real_mask(ids, lengths).unsqueeze(2)
        summary = outputs.mean(dim=1)  # (B, H)
        return self.head(summary)  # (B, V)


torch.manual_seed(0)
grader.audit(Averager(*SIZES).eval(), word_ids)

# %% repair_averager-statement [markdown]
# Other pad values changed nothing, so the mask works. More padding did.
#
# `FixedAverager` is a subclass: it inherits the original's layers, and you write a new `forward`.
# Copy the old one and change what you must. These terms hold for **all seven repairs**:
#
# | | | |
# |---|---|---|
# | in | `ids` | `long` `(B, T)`, padded on the right with 0, which is never a letter |
# | in | `lengths` | `long` `(B,)`, on the CPU, in any order, each from 1 to T; T may be more than the longest |
# | out | | floats `(B, V)`: in each row, **what the original gives that word alone** |
#
# Use **no loop over the batch**. Leave the original class and the inputs unchanged, and let
# gradients through. The check builds your class with other sizes and loads its own weights, so keep
# the constructor's arguments and the layers' names, and add no weights.


# %% repair_averager-answer
class FixedAverager(Averager):
    def forward(self, ids, lengths):
        """(B, T) -> (B, V): what Averager gives each word alone."""
        ### BEGIN SOLUTION
        outputs, _ = self.gru(self.embedding(ids))  # (B, T, H)
        real = real_mask(ids, lengths).unsqueeze(2)  # (B, T, 1)
        summary = (outputs * real).sum(dim=1) / real.sum(dim=1)  # (B, H)
        return self.head(summary)  # (B, V)
        ### END SOLUTION


# %% repair_averager-example
model = FixedAverager(*SIZES).eval()
print(model(padded, lengths).shape)
print(grader.audit(model, word_ids).ok)  # if False, print the whole report

# %% repair_averager-check
grader.check("repair_averager", FixedAverager)

# %% averager-cost tags=["drawing", "nbval-ignore-output"]
# Draws what the bug cost, after training Averager and your repair.
if grader.ready("repair_averager"):
    show_cost(*cost(Averager, FixedAverager), with_losses=True)

# %% hunt-2 [markdown]
# Both losses fall, so an author with only the first curve would suspect nothing. But the original
# shrinks each summary by an amount that depends on the batch, and it learns less from the same
# steps. Read along the rows too: a repaired model scores the same however it is fed.
#
# ## 2 · The two-way reader
#
# A layer inside a model is a **submodule**. The audit watches what goes into and comes out of every
# one. The **culprit** is the first that is given right values at the real positions, and spoils
# them on the way to the answer. `report.culprit` is its name, or `None` if the fault lies in the
# model's own `forward`, as it did above.


# %% two-way tags=["nbval-ignore-output"]
class TwoWay(nn.Module):
    def __init__(self, vocab_size, hidden, classes):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, hidden)
        self.lstm = nn.LSTM(hidden, hidden, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * hidden, classes)

    def forward(self, ids, lengths):
        outputs, _ = self.lstm(self.embedding(ids))  # (B, T, 2H)
        forwards, backwards = outputs.chunk(2, dim=2)  # (B, T, H) each
        rows = torch.arange(len(ids), device=ids.device)
        summary = torch.cat([forwards[rows, lengths - 1], backwards[:, 0]], dim=1)  # (B, 2H)
        return self.head(summary)  # (B, V)


grader.audit(TwoWay(*SIZES).eval(), word_ids)

# %% repair_two_way-statement [markdown]
# The author took care over where each direction ends, and it was not enough.
#
# | | | |
# |---|---|---|
# | in | `ids`, `lengths` | `(B, T)` and `(B,)`, on the terms of the first repair |
# | out | | `(B, V)`: what `TwoWay` gives each word alone, with **no loop over the batch** |


# %% repair_two_way-answer
class FixedTwoWay(TwoWay):
    def forward(self, ids, lengths):
        """(B, T) -> (B, V): what TwoWay gives each word alone."""
        ### BEGIN SOLUTION
        x = self.embedding(ids)  # (B, T, H)
        packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        outputs, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)  # (B, T, 2H)
        forwards, backwards = outputs.chunk(2, dim=2)  # (B, T, H) each
        rows = torch.arange(len(ids), device=ids.device)
        summary = torch.cat([forwards[rows, lengths - 1], backwards[:, 0]], dim=1)  # (B, 2H)
        return self.head(summary)  # (B, V)
        ### END SOLUTION


# %% repair_two_way-example
model = FixedTwoWay(*SIZES).eval()
print(model(padded, lengths).shape)
print(grader.audit(model, word_ids).ok)

# %% repair_two_way-check
grader.check("repair_two_way", FixedTwoWay)

# %% two-way-cost tags=["drawing", "nbval-ignore-output"]
# Draws what the bug cost, after training TwoWay and your repair.
if grader.ready("repair_two_way"):
    show_cost(*cost(TwoWay, FixedTwoWay))

# %% hunt-3 [markdown]
# The accuracy hardly moves: the last sound is at the end of the word, where the unharmed forward
# direction has just read it. But look at the single word. An average can hide answers that change
# with their neighbours.
#
# ## 3 · The sorter
#
# **Predict, then run.** This model packs, so it never reads the padding. We give it the words
# longest first, as its training batches are. Which trial can still catch it out?


# %% sorter tags=["nbval-ignore-output"]
class Sorter(nn.Module):
    def __init__(self, vocab_size, hidden, classes):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, hidden)
        self.gru = nn.GRU(hidden, hidden, batch_first=True)
        self.head = nn.Linear(hidden, classes)

    def forward(self, ids, lengths):
        sorted_lengths, order = lengths.sort(descending=True, stable=True)  # (B,) each
        x = self.embedding(ids[order])  # (B, T, H)
        _, h_n = self.gru(pack_padded_sequence(x, sorted_lengths, batch_first=True))  # (1, B, H)
        summary = h_n[0][order]  # (B, H)
        return self.head(summary)  # (B, V)


dog, ox, lynx = word_ids
grader.audit(Sorter(*SIZES).eval(), [lynx, dog, ox])

# %% repair_sorter-statement [markdown]
# The row numbers in a report count the sequences as you gave them, so row 0 is *lynx* here. It has
# no padding at all, and its answer changed. The report's line is where the rows first leave their
# places, which packing needs. Follow them from there to the answer.
#
# | | | |
# |---|---|---|
# | in | `ids`, `lengths` | `(B, T)` and `(B,)`, on the terms of the first repair |
# | out | | `(B, V)`: what `Sorter` gives each word alone, with **no loop over the batch** |


# %% repair_sorter-answer
class FixedSorter(Sorter):
    def forward(self, ids, lengths):
        """(B, T) -> (B, V): what Sorter gives each word alone."""
        ### BEGIN SOLUTION
        sorted_lengths, order = lengths.sort(descending=True, stable=True)  # (B,) each
        x = self.embedding(ids[order])  # (B, T, H)
        _, h_n = self.gru(pack_padded_sequence(x, sorted_lengths, batch_first=True))  # (1, B, H)
        summary = h_n[0][order.argsort()]  # (B, H)
        return self.head(summary)  # (B, V)
        ### END SOLUTION


# %% repair_sorter-example
model = FixedSorter(*SIZES).eval()
print(model(padded, lengths).shape)
print(grader.audit(model, word_ids).ok)

# %% repair_sorter-check
grader.check("repair_sorter", FixedSorter)

# %% sorter-cost tags=["drawing", "nbval-ignore-output"]
# Draws what the bug cost, after training Sorter and your repair.
if grader.ready("repair_sorter"):
    show_cost(*cost(Sorter, FixedSorter))

# %% hunt-4 [markdown]
# This bug sleeps through training, and through a test of one word at a time. It wakes on the first
# batch that arrives unsorted.
#
# ## 4 · The convolver
#
# You can audit a layer that you have never met. A **convolution**, `nn.Conv1d`, slides a **window**
# along the sequence: each output mixes one step with its neighbours. With `padding=1` it takes the
# neighbour beyond each end to be zero. It wants time last, `(B, H, T)`. This one only adds up its
# window of three. We give it *ox* alone, and then padded with 7.

# %% window-picture
window = nn.Conv1d(1, 1, kernel_size=3, padding=1, bias=False).requires_grad_(False)
window.weight.fill_(1.0)

print(window(torch.tensor([[[1.0, 5.0]]])))  # (B, H, T) = (1, 1, 2)
print(window(torch.tensor([[[1.0, 5.0, 7.0, 7.0]]])))


# %% window-drawing tags=["drawing"]
# Draws what goes in and what comes out, with the last real step outlined.
def window_picture(width, title, note=""):
    def in_and_out(batch):
        row = batch[1, :width]
        return torch.stack([row, window(row[None, None])[0, 0]])

    batch = pad_sequence(word_ids, batch_first=True, padding_value=7).float()
    labels = {"rows": ["in", "out"], "axes": ("rows", "T"), "marked": [(1, 1)]}
    return pictures.follow(in_and_out, batch, lengths=lengths, title=title, note=note, **labels)


pictures.side_by_side(
    window_picture(2, "Alone"),
    window_picture(4, "Padded", "Hatching over colour: both ox and the padding reach it."),
)

# %% convolver-intro [markdown]
# Alone, the last real step is 1 + 5 + 0. In the batch it is 1 + 5 + 7. The author of the next model
# knew that.


# %% convolver tags=["nbval-ignore-output"]
class Convolver(nn.Module):
    def __init__(self, vocab_size, hidden, classes):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, hidden)
        self.first = nn.Conv1d(hidden, hidden, kernel_size=3, padding=1)
        self.second = nn.Conv1d(hidden, hidden, kernel_size=3, padding=1)
        self.head = nn.Linear(hidden, classes)

    def forward(self, ids, lengths):
        is_padding = ~real_mask(ids, lengths).unsqueeze(1)  # (B, 1, T)
        x = self.embedding(ids).transpose(1, 2)  # (B, H, T)
        x = x.masked_fill(is_padding, 0.0)
        x = self.first(x).tanh()
        x = self.second(x)
        summary = x.masked_fill(is_padding, -torch.inf).amax(dim=2)  # (B, H)
        return self.head(summary)  # (B, V)


grader.audit(Convolver(*SIZES).eval(), word_ids)

# %% repair_convolver-statement [markdown]
# Two layers of one kind, and the audit blames only one. What is different about their inputs?
#
# | | | |
# |---|---|---|
# | in | `ids`, `lengths` | `(B, T)` and `(B,)`, on the terms of the first repair |
# | out | | `(B, V)`: what `Convolver` gives each word alone, with **no loop over the batch** |


# %% repair_convolver-answer
class FixedConvolver(Convolver):
    def forward(self, ids, lengths):
        """(B, T) -> (B, V): what Convolver gives each word alone."""
        ### BEGIN SOLUTION
        is_padding = ~real_mask(ids, lengths).unsqueeze(1)  # (B, 1, T)
        x = self.embedding(ids).transpose(1, 2)  # (B, H, T)
        x = self.first(x.masked_fill(is_padding, 0.0)).tanh()
        x = self.second(x.masked_fill(is_padding, 0.0))
        summary = x.masked_fill(is_padding, -torch.inf).amax(dim=2)  # (B, H)
        return self.head(summary)  # (B, V)
        ### END SOLUTION


# %% repair_convolver-example
model = FixedConvolver(*SIZES).eval()
print(model(padded, lengths).shape)
print(grader.audit(model, word_ids).ok)

# %% repair_convolver-check
grader.check("repair_convolver", FixedConvolver)

# %% convolver-cost tags=["drawing", "nbval-ignore-output"]
# Draws what the bug cost, after training Convolver and your repair.
if grader.ready("repair_convolver"):
    show_cost(*cost(Convolver, FixedConvolver))

# %% what_a_culprit_is-quiz

# %% hunt-5 [markdown]
# ## 5 · The weigher
#
# This model pools by attention. It gives each step a score, turns the scores into weights, and adds
# up the steps by weight. It has a mask, and it uses it.


# %% weigher tags=["nbval-ignore-output"]
class Weigher(nn.Module):
    def __init__(self, vocab_size, hidden, classes):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, hidden)
        self.gru = nn.GRU(hidden, hidden, batch_first=True)
        self.score = nn.Linear(hidden, 1)
        self.head = nn.Linear(hidden, classes)

    def forward(self, ids, lengths):
        outputs, _ = self.gru(self.embedding(ids))  # (B, T, H)
        scores = self.score(outputs).squeeze(2)  # (B, T)
        scores = scores * real_mask(ids, lengths)
        weights = scores.softmax(dim=1)  # (B, T)
        summary = (weights.unsqueeze(2) * outputs).sum(dim=1)  # (B, H)
        return self.head(summary)  # (B, V)


grader.audit(Weigher(*SIZES).eval(), word_ids)

# %% repair_weigher-statement [markdown]
# The report points at the softmax, where real values first go wrong. What did the lines before it
# leave in the padding?
#
# | | | |
# |---|---|---|
# | in | `ids`, `lengths` | `(B, T)` and `(B,)`, on the terms of the first repair |
# | out | | `(B, V)`: what `Weigher` gives each word alone, with **no loop over the batch** |


# %% repair_weigher-answer
class FixedWeigher(Weigher):
    def forward(self, ids, lengths):
        """(B, T) -> (B, V): what Weigher gives each word alone."""
        ### BEGIN SOLUTION
        outputs, _ = self.gru(self.embedding(ids))  # (B, T, H)
        scores = self.score(outputs).squeeze(2)  # (B, T)
        scores = scores.masked_fill(~real_mask(ids, lengths), -torch.inf)
        weights = scores.softmax(dim=1)  # (B, T)
        summary = (weights.unsqueeze(2) * outputs).sum(dim=1)  # (B, H)
        return self.head(summary)  # (B, V)
        ### END SOLUTION


# %% repair_weigher-example
model = FixedWeigher(*SIZES).eval()
print(model(padded, lengths).shape)
print(grader.audit(model, word_ids).ok)

# %% repair_weigher-check
grader.check("repair_weigher", FixedWeigher)

# %% weigher-cost tags=["drawing", "nbval-ignore-output"]
# Draws what the bug cost, after training Weigher and your repair.
if grader.ready("repair_weigher"):
    show_cost(*cost(Weigher, FixedWeigher))

# %% hunt-6 [markdown]
# Again the accuracy says little. It compares a model with the labels, on average. Only comparing a
# word with itself shows that its answer depends on its company.
#
# ## 6 · The attender
#
# `nn.MultiheadAttention` is the attention inside each Transformer layer. It takes queries, keys and
# values, here all `x`, and returns its outputs and its weights. This author passed a mask, to the
# right argument and the right way round.


# %% attender tags=["nbval-ignore-output"]
class Attender(nn.Module):
    def __init__(self, vocab_size, hidden, classes):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, hidden)
        self.positions = nn.Embedding(32, hidden)
        self.attention = nn.MultiheadAttention(hidden, num_heads=2, batch_first=True)
        self.head = nn.Linear(hidden, classes)

    def forward(self, ids, lengths):
        places = torch.arange(ids.size(1), device=ids.device)  # (T,)
        x = self.embedding(ids) + self.positions(places)  # (B, T, H)
        is_padding = 1 - real_mask(ids, lengths).float()  # (B, T)
        x = x + self.attention(x, x, x, key_padding_mask=is_padding)[0]  # (B, T, H)
        rows = torch.arange(len(ids), device=ids.device)
        return self.head(x[rows, lengths - 1])  # (B, V)


grader.audit(Attender(*SIZES).eval(), word_ids)

# %% repair_attender-statement [markdown]
# The culprit is one of PyTorch's own layers, and those are seldom broken. Look at what it was
# handed.
#
# | | | |
# |---|---|---|
# | in | `ids`, `lengths` | `(B, T)` and `(B,)`, on the terms of the first repair; T is at most 32 |
# | out | | `(B, V)`: what `Attender` gives each word alone, with **no loop over the batch** |


# %% repair_attender-answer
class FixedAttender(Attender):
    def forward(self, ids, lengths):
        """(B, T) -> (B, V): what Attender gives each word alone."""
        ### BEGIN SOLUTION
        places = torch.arange(ids.size(1), device=ids.device)  # (T,)
        x = self.embedding(ids) + self.positions(places)  # (B, T, H)
        is_padding = ~real_mask(ids, lengths)  # (B, T)
        x = x + self.attention(x, x, x, key_padding_mask=is_padding)[0]  # (B, T, H)
        rows = torch.arange(len(ids), device=ids.device)
        return self.head(x[rows, lengths - 1])  # (B, V)
        ### END SOLUTION


# %% repair_attender-example
model = FixedAttender(*SIZES).eval()
print(model(padded, lengths).shape)
print(grader.audit(model, word_ids).ok)

# %% repair_attender-check
grader.check("repair_attender", FixedAttender)

# %% attender-cost tags=["drawing", "nbval-ignore-output"]
# Draws what the bug cost, after training Attender and your repair.
if grader.ready("repair_attender"):
    show_cost(*cost(Attender, FixedAttender))

# %% hunt-7 [markdown]
# ## 7 · The left reader
#
# The last model has the same layers, and expects its padding on the left, as text generators do.
# Every word then ends in the last column. The audit does the padding, so it has to be told the side.

# %% left-picture
left = pad_sequence(word_ids, batch_first=True, padding_side="left")  # (B, T)

pictures.grid(left, padding=left == 0, rows=words, title="padding_side='left'")


# %% left-reader tags=["nbval-ignore-output"]
class LeftReader(Attender):
    def forward(self, ids, lengths):
        real = real_mask(ids, lengths).flip(1)  # (B, T)
        places = torch.arange(ids.size(1), device=ids.device)  # (T,)
        x = self.embedding(ids) + self.positions(places)  # (B, T, H)
        x = x + self.attention(x, x, x, key_padding_mask=real.logical_not())[0]  # (B, T, H)
        return self.head(x[:, -1])  # (B, V)


grader.audit(LeftReader(*SIZES).eval(), word_ids, padding_side="left")

# %% repair_left_reader-statement [markdown]
# In which column is the *o* of *ox*, alone and in the picture above?
#
# | | | |
# |---|---|---|
# | in | `ids`, `lengths` | on the terms of the first repair, but **padded on the left**; T is at most 32 |
# | out | | `(B, V)`: what `LeftReader` gives each word alone, with **no loop over the batch** |


# %% repair_left_reader-answer
class FixedLeftReader(LeftReader):
    def forward(self, ids, lengths):
        """(B, T), padded on the left -> (B, V): what LeftReader gives each word alone."""
        ### BEGIN SOLUTION
        real = real_mask(ids, lengths).flip(1)  # (B, T)
        places = (real.cumsum(dim=1) - 1).clamp(min=0)  # (B, T)
        x = self.embedding(ids) + self.positions(places)  # (B, T, H)
        x = x + self.attention(x, x, x, key_padding_mask=~real)[0]  # (B, T, H)
        return self.head(x[:, -1])  # (B, V)
        ### END SOLUTION


# %% repair_left_reader-example
model = FixedLeftReader(*SIZES).eval()
print(model(left, lengths).shape)
print(grader.audit(model, word_ids, padding_side="left").ok)

# %% repair_left_reader-check
grader.check("repair_left_reader", FixedLeftReader)

# %% left-reader-cost tags=["drawing", "nbval-ignore-output"]
# Draws what the bug cost, after training LeftReader and your repair.
if grader.ready("repair_left_reader"):
    show_cost(*cost(LeftReader, FixedLeftReader, side="left"))

# %% left-reader-explained [markdown]
# In training, this model only ever saw words that ended far to the right. Sent one at a time, short
# words end at positions that it has never read an answer from.
#
# The next cell sums up the repairs whose cost you have measured. If you run an answer's cell again,
# that is a new class, and its cost has to be measured again.

# %% all-seven
for hunt in ("Averager", "TwoWay", "Sorter", "Convolver", "Weigher", "Attender", "LeftReader"):
    repair = f"Fixed{hunt}"
    found = costs.get(globals().get(repair))  # the class of that name, as it is now
    if found is None:
        print(f"{repair:15}  not measured: pass its check, and run the cell that draws its cost")
    else:
        same = found["shifts"].max().item() < 0.001
        good = min(found["accuracy"].values()) >= 0.6
        print(f"{repair:15}  same alone and batched: {same}   at least 60% right: {good}")

# %% limits [markdown]
# ## What an audit cannot tell you
#
# **Predict, then run.** The first model below judges a word by its first letter alone, which is
# useless. The second returns one number for the whole batch, as a loss does. Does either pass?


# %% two-more
def first_letter(padded, lengths):
    return padded[:, 0]


def one_number(padded, lengths):
    return padded[real_mask(padded, lengths)].float().mean()


pictures.show(grader.audit(first_letter, word_ids))
pictures.show(grader.audit(one_number, word_ids))

# %% limits-explained [markdown]
# A pass says that the model agrees with itself, on these sequences. It does not say that the answer
# is any good.
#
# The second report is neither a pass nor a failure. No part of that number belongs to one word, so
# there is nothing to compare with the word alone. Whenever the audit cannot judge, it says why, and
# `report.ok` is False. Audit the logits, and not the loss.

# %% audit_blind_spot-quiz

# %% your-own [markdown]
# ## Your own model
#
# Most models do not take `(padded, lengths)`. Give the audit a function, `call`, that runs yours on
# a batch. Give it `pad_value` too, if your pad id is not 0. The sequences may be ids `(T,)` or
# vectors `(T, features)`.
#
# This example takes vectors and has an output for every step, so the picture shows which steps are
# wrong. Run it. Then put in a model of your own, from lessons 08 to 11 or from your work.

# %% your-own-audit tags=["nbval-ignore-output"]
my_model = nn.Sequential(nn.Conv1d(6, 8, 3, padding=1), nn.ReLU(), nn.Conv1d(8, 2, 5, padding=2))
my_sequences = [torch.randn(length, 6) for length in (5, 3, 7)]


def my_call(model, padded, lengths):
    return model(padded.transpose(1, 2))  # (B, T, 6) -> (B, 2, T)


grader.audit(my_model.eval(), my_sequences, pad_value=0, call=my_call)

# %% keep-it [markdown]
# The layers of an `nn.Sequential` are named by number, so `2` is the second convolution.
#
# For a model with a source and a target, make each sequence a pair, `(source, target)`. Then
# `padded` and `lengths` arrive as pairs too.
#
# Once your model passes, keep it that way with a test. If it fails, pytest shows the whole report.
#
# ```python
# def test_batching_does_not_change_the_answer():
#     report = grader.audit(my_model, my_sequences, call=my_call)
#     assert report.ok, report
# ```

# %% audit_argument-quiz

# %% recap [markdown]
# ## Recap
#
# | changed by | so the model | look for | model |
# |---|---|---|---|
# | more padding, but not other pad values | hides what the padding holds, but not that it is there | a division by T; a window over padding that a layer has refilled; positions counted from the edge | 1, 4, 7 |
# | more padding and other pad values | reads the padding | a recurrence that is not packed; a mask that does not hide | 2, 5, 6 |
# | rows reordered | mixes up the rows | a sort not undone; a `view` that swaps axes; `batch_first` | 3 |
#
# | | |
# |---|---|
# | `report.ok` | True only if nothing changed and the audit could judge |
# | `report.culprit` | the name of the first submodule that leaks, or `None` |
# | `pad_value`, `padding_side`, `call` | how your model wants its batches |

# %% explain_small_cost-written [markdown]
# A colleague's model fails the audit. They answer: "Its accuracy is the same to within a point,
# batched or not, so the bug does not matter." Give two reasons to repair it anyway. Should they
# train the model again afterwards?
#
# ### BEGIN SOLUTION
# Equal accuracy is not equal answers: one input can get different results depending on its
# neighbours, so a complaint cannot be reproduced. And the cost depends on the batches: longer
# inputs, another batch size or another order can make it large with no change to the code. They
# should train again, or at least measure again, since the weights were fitted with the leak and may
# rely on it.
#
# Rubric, a third each: single answers vary with the batch even when the mean does not; the damage
# can grow when the batching or the data changes; weights trained with the leak may depend on it.
# ### END SOLUTION

# %% next [markdown]
# Every one of these bugs broke one rule: **batching must not change the answer.** The last part of
# the course takes it to language models and speech.
#
# Next: [13 · Fine-tuning](../13_fine_tuning/13_fine_tuning.ipynb).
