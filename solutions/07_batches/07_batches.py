# %% title [markdown]
# # 07 · From text to batches
#
# After this lesson you can:
#
# - take raw text to padded batches, with a `Dataset`, a collate function and a `DataLoader`;
# - measure how much of the work goes on padding, and remove most of it with length buckets;
# - batch sequences that are not text.
#
# About an hour. Before: [06 · Masked loss](../06_masked_loss/06_masked_loss.ipynb).
# Next: [08 · Names](../08_names/08_names.ipynb).

# %% setup
import math
import random
import time
from collections import Counter
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset

import grader
from grader import pictures

# %% overview [markdown]
# So far we have typed every batch by hand. Real training needs thousands of them, made afresh from
# a file of text. PyTorch splits that work into three small parts, and you will write each. One
# chooses the examples for a batch, one fetches them, and one joins them. The picture gives their
# names, and this lesson explains each in turn.

# %% overview-picture tags=["drawing"]
# Draws the three parts.
pictures.flow(
    "all the\nindices",
    "batch sampler",
    "one batch's indices\n[0, 1]",
    "Dataset",
    "its examples\n[3, 1, 4]\n[1, 5]   ",
    "collate function",
    "one batch\n[[3, 1, 4],\n [1, 5, 0]]",
    title="What a DataLoader does for each batch",
)

# %% tokenising [markdown]
# ## From text to tokens
#
# Cutting text into tokens is called **tokenising**. Each kind of token has a cost. Words make short
# sequences, but need a huge vocabulary. Letters need a tiny one, but make long sequences. Large
# language models use pieces of words, which lie in between. Batching is the same for all three.

# %% tokenising-shown
sentence = "the dog saw the ox"
print("words:  ", sentence.split())
print("letters:", list(sentence))

# %% unknown-predict [markdown]
# We stay with letters, and with the vocabulary from lesson 01. Sooner or later a user types a token
# that it does not have.
#
# **Predict, then run.** There is no *f* in it. Here are two quick ways to avoid a `KeyError`. What
# does each make of *fox*?

# %% unknown-damage
known = {"<pad>": 0, "o": 1, "y": 2, "d": 3, "g": 4, "x": 5, "n": 6, "a": 7, "e": 8, "l": 9}

skipped = [known[letter] for letter in "fox" if letter in known]
as_zero = [known.get(letter, 0) for letter in "fox"]
print("skip it:", skipped)
print("use 0:  ", as_zero, "with the mask", [number != 0 for number in as_zero])

# %% special-tokens [markdown]
# The first turns a fox into an ox. The second makes a real step look like padding. An unknown token
# needs an id of its own. Tokens that we make up for such jobs are called **special tokens**, and
# four are common.
#
# | token | name | its job |
# |---|---|---|
# | `<pad>` | **PAD** | fills a short row |
# | `<unk>` | **UNK**, unknown | stands in for any token that is not in the vocabulary |
# | `<sos>` | **SOS**, start of sequence | gives a model that writes text something to read at its first step |
# | `<eos>` | **EOS**, end of sequence | lets that model say that it has finished |

# %% special-tokens-picture
letters = known | {"<sos>": 10, "<eos>": 11, "<unk>": 12}
token_of = {number: token for token, number in letters.items()}

animals = ["dog", "ox", "lynx"]
framed = [[10, 3, 1, 4, 11, 0], [10, 1, 5, 11, 0, 0], [10, 9, 2, 6, 5, 11]]

# %% special-tokens-drawing tags=["drawing"]
# Draws those rows, with each id's token.
pictures.grid(
    framed,
    lengths=[5, 4, 6],
    rows=animals,
    tags=[[token_of[number] for number in row] for row in framed],
    title="With start and end tokens, then padded",
)

# %% special-tokens-order [markdown]
# EOS follows the last letter at once, *before* the padding. It is a real step: the length counts it,
# and so does the loss. That is why it must not share the pad id.
#
# We put the new ids last, so that the letters keep theirs. Other vocabularies put them first, so
# always look them up.

# %% encode_text-statement [markdown]
# Encode a text, one character to a token, between a start token and an end token.
#
# | | | |
# |---|---|---|
# | in | `text` | a string, perhaps empty; some of its characters may not be in the vocabulary |
# | in | `vocabulary` | a dict from token to id; it holds the four special tokens, with any ids |
# | out | | a 1-D integer tensor: `<sos>`, an id for each character, `<eos>` |
#
# An unknown character becomes `<unk>`. Take the text as it is, with its capitals and spaces. Do not
# pad, and leave `vocabulary` unchanged.


# %% encode_text-answer
def encode_text(text, vocabulary):
    """Return the ids of <sos>, each character and <eos>, as a 1-D tensor."""
    ### BEGIN SOLUTION
    ids = [vocabulary.get(character, vocabulary["<unk>"]) for character in text]
    return torch.tensor([vocabulary["<sos>"], *ids, vocabulary["<eos>"]])
    ### END SOLUTION


# %% encode_text-example
print(encode_text("ox", letters))
print(encode_text("fox", letters))

# %% encode_text-check
grader.check("encode_text", encode_text)

# %% rare-tokens [markdown]
# A row of an embedding learns only when it is looked up. If every training token is in the
# vocabulary, the row of UNK stays random. So it is usual to count the training tokens and leave the
# rarest out. They become UNK, and the model gets to practise on it.

# %% rare-tokens-shown
counts = Counter("".join(animals))
print("kept:    ", [letter for letter, count in counts.items() if count >= 2])
print("left out:", [letter for letter, count in counts.items() if count < 2])

# %% special_token_jobs-quiz

# %% dataset [markdown]
# ## `Dataset`: one example at a time
#
# An **example** is one input together with its **label**, the answer that we want for it. A
# **`Dataset`** hands out examples by number, and that number is the example's **index**.
#
# It is a class with two special methods. Python calls `__len__` for `len(data)`, and `__getitem__`
# for `data[index]`. `__init__` runs once, when the object is made, and keeps on `self` whatever the
# other two will need. In this one, the input is two numbers and the label is their sum.


# %% dataset-shown
class Sums(Dataset):
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return torch.tensor([index, 10]), index + 10


sums = Sums(5)
print(len(sums))
print(sums[3])

# %% dataset-of-words [markdown]
# A data set knows nothing of batches, so it does not pad. That is our rule at work: an example is
# the same whatever it will later sit beside.
#
# Our words need labels. Let us use each animal's weight, since those are easy to tell apart.

# %% kilograms
kilograms = [30, 700, 20]  # dog, ox, lynx

# %% WordDataset-statement [markdown]
# Write a data set of labelled words.
#
# | | | |
# |---|---|---|
# | in | `words` | a list of N strings, perhaps with repeats; every letter is in the vocabulary |
# | in | `labels` | a list of N ints, one for each word |
# | in | `vocabulary` | a dict from token to id |
# | out | `len(dataset)` | N |
# | out | `dataset[index]` | the pair `(ids, label)`: that word's letters as a 1-D integer tensor, and its label |
#
# Add no padding and no special tokens: a model that only reads a word needs no SOS or EOS. Leave the
# inputs unchanged.


# %% WordDataset-answer
class WordDataset(Dataset):
    """Hands out one (ids, label) pair for each word."""

    def __init__(self, words, labels, vocabulary):
        ### BEGIN SOLUTION
        self.words = words
        self.labels = labels
        self.vocabulary = vocabulary
        ### END SOLUTION

    def __len__(self):
        ### BEGIN SOLUTION
        return len(self.words)
        ### END SOLUTION

    def __getitem__(self, index):
        ### BEGIN SOLUTION
        ids = [self.vocabulary[letter] for letter in self.words[index]]
        return torch.tensor(ids, dtype=torch.long), self.labels[index]
        ### END SOLUTION


# %% WordDataset-example
your_dataset = WordDataset(animals, kilograms, letters)
print(len(your_dataset))
print(your_dataset[1])

# %% WordDataset-check
grader.check("WordDataset", WordDataset)

# %% loader [markdown]
# ## `DataLoader`: examples into batches
#
# A **`DataLoader`** fetches examples from a data set, `batch_size` at a time, and joins them into a
# batch. Joining them is called **collating**. One loop over the loader visits every example once,
# which is an epoch.
#
# **Predict, then run.** `sums` has five examples. How many batches of two will there be?

# %% loader-shown
for inputs, answers in DataLoader(sums, batch_size=2):
    print(inputs.tolist(), answers.tolist())

# %% default-collate [markdown]
# Three: the last is smaller. The loader stacked the inputs into one tensor, and the labels into
# another. Now try our words. A plain list has a length and takes an index, so it can serve as a data
# set.

# %% default-collate-error
pairs = [
    (torch.tensor([3, 1, 4]), 30),
    (torch.tensor([1, 5]), 700),
    (torch.tensor([9, 2, 6, 5]), 20),
]

try:
    list(DataLoader(pairs, batch_size=3))
except RuntimeError as error:
    print("RuntimeError:", error)

# %% collate-fn [markdown]
# Stacking needs equal lengths. So we pass a **collate function** of our own as `collate_fn`. It is
# given a list of examples, and whatever it returns is the batch.
#
# This one makes the lengths equal by cutting every word down to the shortest. Its first line,
# `zip(*examples)`, takes a list of pairs apart into all the first halves and all the second halves.


# %% collate-by-cutting
def collate_by_cutting(examples):
    sequences, labels = zip(*examples, strict=True)
    shortest = min(len(ids) for ids in sequences)
    return torch.stack([ids[:shortest] for ids in sequences]), torch.tensor(labels)


for size in (1, 3):
    loader = DataLoader(pairs, batch_size=size, collate_fn=collate_by_cutting)
    rows = [row for cut, _ in loader for row in cut.tolist()]
    print(f"batch_size={size}:", ["".join(token_of[number] for number in row) for row in rows])

# %% collate-bug [markdown]
# The error has gone, and so has half of *lynx*, because *ox* is in its batch. A collate function is
# where an example first meets its neighbours, so the rule is easily broken here. It has to pad, and
# to report the lengths.
#
# **Find the bug.** This one does both, and sorts the longest first, as older code does for packing.
# All three tensors have the right shape. Two of them are wrong.


# %% collate-bug-shown
def collate_with_bugs(examples):
    sequences, labels = zip(*examples, strict=True)
    sequences = sorted(sequences, key=len, reverse=True)
    sequences = pad_sequence(sequences, batch_first=True)  # (B, T)
    return sequences, torch.tensor([len(ids) for ids in sequences]), torch.tensor(labels)


bad_ids, bad_lengths, bad_labels = collate_with_bugs(pairs)


# %% collate-bug-drawing tags=["drawing"]
# Draws the three tensors. Each id and each label has the colour of the word that it came with.
def ids_from(sequences):
    return collate_with_bugs(zip(sequences, kilograms, strict=True))[0]


spelt = ["".join(token_of[number] for number in row if number) for row in bad_ids.tolist()]
pictures.side_by_side(
    pictures.follow(ids_from, [ids for ids, _ in pairs], rows=spelt, title="bad_ids"),
    pictures.grid(bad_lengths, columns=spelt, sequence_axis=None, title="bad_lengths"),
    pictures.grid(bad_labels, columns=spelt, title="bad_labels, in kilograms"),
)

# %% collate-bug-explained [markdown]
# The lengths were measured after padding, so every mask made from them would pass the padding as
# real. And the words were sorted without their labels, so the dog weighs 700 kg. A model would train
# on this without any error.

# %% collate_words-statement [markdown]
# Write a collate function that gets it right.
#
# | | | |
# |---|---|---|
# | in | `examples` | a list of B pairs `(ids, label)`: a 1-D `long` tensor that is not empty, and an int |
# | in | `pad_id` | the id to fill with; it is not always 0, and 0 may be a real token |
# | out | `padded` | a `long` tensor `(B, T)`, padded on the right to the longest in this batch |
# | out | `lengths` | a `long` tensor `(B,)` |
# | out | `labels` | a `long` tensor `(B,)` |
#
# Keep the examples in the order given, and leave `examples` unchanged.


# %% collate_words-answer
def collate_words(examples, pad_id):
    """Return the triple (padded, lengths, labels)."""
    ### BEGIN SOLUTION
    sequences = [ids for ids, _ in examples]
    lengths = torch.tensor([len(ids) for ids in sequences])  # (B,)
    padded = pad_sequence(sequences, batch_first=True, padding_value=pad_id)  # (B, T)
    return padded, lengths, torch.tensor([label for _, label in examples])
    ### END SOLUTION


# %% collate_words-example
for part in collate_words(pairs, pad_id=0):
    print(part)

# %% collate_words-check
grader.check("collate_words", collate_words)

# %% partial [markdown]
# ## Setting up the loader
#
# The loader calls its collate function with one argument, and yours takes two. `partial` makes a new
# function with some arguments already filled in. Give them by name: without one, a value goes to
# the function's first argument.

# %% partial-shown
round_to_two = partial(round, ndigits=2)
print(round_to_two(3.14159))

# %% loader-options [markdown]
# Three more settings matter.
#
# - `shuffle=True` draws a new order for each epoch. Train with it, since files are often sorted, and
#   a model drifts towards whatever it saw last. Test without it, so that results line up with the
#   examples.
# - `num_workers` sets how many other processes, called **workers**, make batches in the background.
# - `drop_last=True` throws away a last batch that is not full. A test score then depends on the
#   batch size, which breaks our rule. Here even the mean of the labels does.

# %% drop-last-damage
for size in (1, 2, 3):
    seen = torch.cat([answers for _, answers in DataLoader(sums, batch_size=size, drop_last=True)])
    print(f"batch_size={size}: labels {seen.tolist()}, mean {seen.float().mean()}")

# %% workers [markdown]
# Keep `num_workers=0`, the default, in a notebook. On macOS and Windows (and on Linux from Python
# 3.14), a worker starts as a new Python program. It is sent the *names* of your data set's class
# and your collate function, and cannot find them, because it never ran your cells. Workers pay off
# when an example is slow to load, like a sound file. For that, move the class and the function to a
# `.py` file.

# %% make_loader-statement [markdown]
# Set up a loader for training or for testing.
#
# | | | |
# |---|---|---|
# | in | `dataset` | a data set |
# | in | `collate` | a function `collate(examples, pad_id)`, like yours above |
# | in | `batch_size`, `pad_id` | ints |
# | in | `training` | a bool |
# | out | | a `DataLoader` whose batches are made by `collate`, with that pad id |
#
# For training, each epoch has a new random order. Otherwise the order is the data set's. Either way
# an epoch holds every example, and there are no workers. Leave `dataset` unchanged.


# %% make_loader-answer
def make_loader(dataset, collate, batch_size, pad_id, training):
    """Return a DataLoader that shuffles only for training, and drops nothing."""
    ### BEGIN SOLUTION
    return DataLoader(
        dataset, batch_size=batch_size, shuffle=training, collate_fn=partial(collate, pad_id=pad_id)
    )
    ### END SOLUTION


# %% make_loader-example
def describe(examples, pad_id):
    return f"labels {[label for _, label in examples]}, to be padded with {pad_id}"


for description in make_loader(pairs, describe, batch_size=2, pad_id=13, training=False):
    print(description)

# %% make_loader-check
grader.check("make_loader", make_loader)

# %% workers_in_notebooks-quiz

# %% waste [markdown]
# ## What padding costs
#
# A mask keeps padding out of the answer, but the model still computes every slot. The **waste** is
# the fraction of all slots that hold padding. It depends on how wide we pad, and on who shares a
# batch.
#
# Here are six words in batches of two, done in three ways. A batch is written as a list of indices,
# so `[1, 0]` holds *ox* and *dog*. The 28 letters are the same each time.

# %% waste-picture
zoo = ["dog", "ox", "lynx", "antelope", "emu", "elephant"]

as_given = [[0, 1], [2, 3], [4, 5]]
by_length = [[1, 0], [4, 2], [3, 5]]


# %% waste-drawing tags=["drawing"]
# Draws the batches, padded in three ways.
def draw_batches(batches, title, width=None):
    cells, owners, names = [], [], []
    for batch in batches:
        wide = width or max(len(zoo[index]) for index in batch)
        cells += [list(zoo[index].ljust(wide)) for index in batch]
        owners += [[index] * len(zoo[index]) + [-1] * (wide - len(zoo[index])) for index in batch]
        names += [batch] + [""] * (len(batch) - 1)
    slots = [owner for row in owners for owner in row]
    wasted = slots.count(-1)
    note = f"{wasted} of {len(slots)} slots are padding: {wasted / len(slots):.0%}."
    return pictures.grid(cells, owners=owners, rows=names, axes=("N", "T"), title=title, note=note)


pictures.side_by_side(
    draw_batches(as_given, "as_given, to the data set's longest", width=8),
    draw_batches(as_given, "as_given, to each batch's longest"),
    draw_batches(by_length, "by_length, to each batch's longest"),
)

# %% waste-explained [markdown]
# Padding everything once, in advance, gives the first. Your collate function gives the second. In
# the third, only the choice of partners has changed, and the waste falls from 10 / 38 to 2 / 30.

# %% padding_waste-statement [markdown]
# Measure the waste of one epoch, when each batch is padded to its own longest example.
#
# | | | |
# |---|---|---|
# | in | `lengths` | a list of N ints: the length of each example, at least 1 |
# | in | `batches` | a list of lists of indices; each index from 0 to N − 1 appears once |
# | out | | a number from 0 to 1, not rounded: all the padded slots over all the slots |
#
# The batches may differ in size. Plain Python will do. Leave the inputs unchanged.


# %% padding_waste-answer
def padding_waste(lengths, batches):
    """Return the fraction of all the batches' slots that hold padding."""
    ### BEGIN SOLUTION
    slots = sum(len(batch) * max(lengths[index] for index in batch) for batch in batches)
    return 1 - sum(lengths) / slots
    ### END SOLUTION


# %% padding_waste-example
print(f"{padding_waste([3, 2, 4, 8, 3, 8], [[0, 1], [2, 3], [4, 5]]):.3f}")
print(f"{padding_waste([3, 2, 4, 8, 3, 8], [[1, 0], [4, 2], [3, 5]]):.3f}")

# %% padding_waste-check
grader.check("padding_waste", padding_waste)

# %% wasted_fraction-quiz

# %% play [markdown]
# **Move the slider.** It sets the batch size for the same six words. Batches of one waste nothing,
# and in one batch of all six the order cannot help. Look for the size in between at which sorting by
# length saves the most. Your `padding_waste` should agree with the count under each picture.


# %% play-batch-size tags=["drawing"]
# Draws the words in both orders, at a batch size that you choose.
def both_orders(batch_size):
    zoo_lengths, drawn, yours = [len(word) for word in zoo], [], []
    for title, pairing in (("As given", as_given), ("Sorted by length", by_length)):
        batches = [part.tolist() for part in torch.tensor(pairing).flatten().split(batch_size)]
        drawn.append(draw_batches(batches, title))
        try:
            yours.append(f"{title}: {float(padding_waste(list(zoo_lengths), batches)):.0%}.")
        except NotImplementedError:
            yours = ["Not written yet. Solve that exercise, and run this cell again."]
        except Exception as error:
            yours = [f"It raised {type(error).__name__}: {error}"]
    return pictures.side_by_side(*drawn, pictures.remark("Yours", " ".join(yours)))


pictures.play(both_orders, batch_size=range(1, 7))

# %% buckets [markdown]
# ## Length buckets
#
# Putting examples of similar length in one batch is called **bucketing**. Choosing partners is the
# job of a **batch sampler**: anything that gives one list of indices after another when you loop
# over it. The loader takes it as `batch_sampler`, in place of `batch_size` and `shuffle`.

# %% batch-sampler-shown
print("indices by length:", sorted(range(6), key=lambda index: len(zoo[index])))
print(list(DataLoader(zoo, batch_sampler=by_length, collate_fn=list)))

# %% sorted-only [markdown]
# That sampler is the sorted indices, cut into twos. For training it has two faults. Every
# epoch ends on the longest words, so the model is tuned to those last. And each word has the same
# partner for ever.
#
# Shuffling the *batches* cures the first. For the second, use the fact that Python's sort is
# **stable**: it leaves ties in the order in which it found them.
#
# **Predict, then run.** *Dog* and *emu* tie. Which will be the partner of *ox* each time?

# %% stable-sort
for start in (["dog", "ox", "lynx", "emu"], ["emu", "lynx", "ox", "dog"]):
    in_order = sorted(start, key=len)
    print(start, "->", in_order[:2], in_order[2:])

# %% iter [markdown]
# So a shuffle *before* the sort gives new partners, and costs no padding.
#
# To be new in each epoch, a sampler must be more than a list. Python calls a class's `__iter__` at
# the start of every loop over it, and each `yield` there hands the loop one item. This sampler makes
# batches of one, in a new order each time. `random.shuffle` reorders a list in place.


# %% iter-shown tags=["nbval-ignore-output"]
class OneAtATime:
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count  # how many batches; len(loader) reports this

    def __iter__(self):
        indices = list(range(self.count))
        random.shuffle(indices)
        for index in indices:
            yield [index]


singles = OneAtATime(6)
for epoch in range(2):
    print(f"epoch {epoch}:", list(singles))

# %% BucketSampler-statement [markdown]
# Write a batch sampler that buckets by length.
#
# | | | |
# |---|---|---|
# | in | `lengths` | a list of N ints: the length of each example |
# | in | `batch_size` | an int, at least 1 |
# | out | `len(sampler)` | the number of batches in an epoch |
# | out | a loop over it | one epoch: a list of indices for each batch |
#
# 1. An epoch holds each index once. Every batch is full, but for one that takes any remainder.
# 2. Each batch is a slice of all the indices sorted by length.
# 3. In each epoch the batches come in a new random order.
# 4. In each epoch, examples of equal length are in a new random order before the slicing.
#
# Leave `lengths` unchanged.


# %% BucketSampler-answer
class BucketSampler:
    """Gives batches of indices whose examples have similar lengths."""

    def __init__(self, lengths, batch_size):
        ### BEGIN SOLUTION
        self.lengths = lengths
        self.batch_size = batch_size
        ### END SOLUTION

    def __len__(self):
        ### BEGIN SOLUTION
        return math.ceil(len(self.lengths) / self.batch_size)
        ### END SOLUTION

    def __iter__(self):
        ### BEGIN SOLUTION
        indices = list(range(len(self.lengths)))
        random.shuffle(indices)
        indices.sort(key=lambda index: self.lengths[index])
        starts = range(0, len(indices), self.batch_size)
        batches = [indices[start : start + self.batch_size] for start in starts]
        random.shuffle(batches)
        yield from batches
        ### END SOLUTION


# %% BucketSampler-example
your_sampler = BucketSampler([len(word) for word in zoo], batch_size=2)
print(len(your_sampler))
# The lengths in each batch, sorted so that chance does not show.
print(sorted(sorted(len(zoo[index]) for index in batch) for batch in your_sampler))

# %% BucketSampler-check
grader.check("BucketSampler", BucketSampler)

# %% measure [markdown]
# ## Measure it
#
# Now put your parts together, on 4,096 English words from Carnegie Mellon's pronouncing dictionary.
# Each word's label is its number of sounds. The model is a one-way LSTM, read at each word's last
# real step. It is an `nn.Module`, a class that holds layers: calling it runs its `forward`.
#
# A timed epoch makes each batch, runs the model and calls `backward()`. It takes no training step,
# so that every way of batching meets the same weights.


# %% measure-tools
class SoundCounter(nn.Module):
    def __init__(self, vocabulary_size, pad_id):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, 32, padding_idx=pad_id)
        self.lstm = nn.LSTM(32, 128, batch_first=True)
        self.linear = nn.Linear(128, 1)

    def forward(self, padded, lengths):
        outputs, _ = self.lstm(self.embedding(padded))  # (B, T, H)
        rows = torch.arange(len(outputs), device=outputs.device)
        return self.linear(outputs[rows, lengths - 1]).squeeze(1)  # (B,)


def timed_epoch(model, loader, device):
    """Return the seconds taken, and the mean loss of a word."""
    started, total = time.perf_counter(), 0.0
    for padded, lengths, labels in loader:
        guesses = model(padded.to(device), lengths)
        loss = F.mse_loss(guesses, labels.to(device).float(), reduction="sum")
        model.zero_grad()
        loss.backward()
        total += loss.item()
    return time.perf_counter() - started, total / len(loader.dataset)


# %% measure-predict [markdown]
# **Predict, then run.** The words have about seven letters on average, and the batches hold 64. How
# much is wasted in each of the three ways? Will the loss differ? This takes a few seconds.

# %% measure-run tags=["nbval-ignore-output"]
wastes, seconds, losses = {}, {}, {}

if grader.ready("WordDataset", "collate_words", "padding_waste", "BucketSampler"):
    from grader.data.pronunciations import LETTERS, load_pronunciations

    lexicon, _ = load_pronunciations()
    sample = random.Random(0).sample(sorted(lexicon), 4096)
    sizes = [len(word) for word in sample]
    data = WordDataset(sample, [len(lexicon[word][0]) for word in sample], LETTERS.ids)
    pad, longest = LETTERS.ids["<pad>"], max(sizes)

    def collate_to_longest(examples):
        padded, lengths, labels = collate_words(examples, pad)
        extra = (0, longest - padded.size(1))  # columns to add on the left and on the right
        return F.pad(padded, extra, value=pad), lengths, labels

    torch.manual_seed(0)
    shuffled = torch.randperm(len(sample)).view(-1, 64).tolist()
    buckets = list(BucketSampler(sizes, 64))
    everyone = [list(range(len(sample)))]  # as wide as one batch of all the words
    ways = {  # who is padded to one width, who shares a batch, and the collate function
        "data set's longest": (everyone, shuffled, collate_to_longest),
        "batch's longest": (shuffled, shuffled, partial(collate_words, pad_id=pad)),
        "length buckets": (buckets, buckets, partial(collate_words, pad_id=pad)),
    }

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    counter = SoundCounter(len(LETTERS), pad).to(device)
    for way, (padded_together, sampler, collate_fn) in ways.items():
        loader = DataLoader(data, batch_sampler=sampler, collate_fn=collate_fn)
        wastes[way] = float(padding_waste(sizes, padded_together))
        # The faster of two epochs, since the first includes warming up.
        seconds[way], losses[way] = min(timed_epoch(counter, loader, device) for _ in range(2))
        print(f"{way:18}   waste {wastes[way]:5.1%}   loss {losses[way]:.3f}")

    results = {f"waste, {way}": wastes[way] for way in ways}
    results |= {f"epoch seconds, {way}": seconds[way] for way in ways}

# %% measure-drawing tags=["drawing", "nbval-ignore-output"]
# Draws the times that the cell above has measured.
if seconds:
    pictures.show(pictures.bars(seconds, title=f"One epoch, on {device.type}", unit="seconds"))

# %% measure-target
if len(losses) < 3:
    print(f"Only {len(losses)} of the 3 ways have been measured. Run the measurement to its end.")
else:
    print("Shuffled batches waste more than 30%:", wastes["batch's longest"] > 0.30)
    print("Buckets waste at most 3%:", wastes["length buckets"] <= 0.03)
    same = math.isclose(min(losses.values()), max(losses.values()), rel_tol=1e-4)
    print("The loss is the same all three ways:", same)

# %% measure-explained [markdown]
# The same words and the same loss, with far fewer slots. Padding to the batch's longest still
# wastes nearly half, because among 64 random words one is nearly always long. The time need not fall
# in step with the slots, since fetching an example costs the same at any width. Measure on your own
# machine and data before you choose.
#
# Buckets have a price. A batch is no longer a fair sample of the data: short words have few sounds,
# so whole batches pull the model one way. That is why their order must be shuffled. And results no
# longer come back in the data set's order, so keep the labels or indices with them.

# %% what_buckets_change-quiz

# %% signals [markdown]
# ## Sequences that are not text
#
# A heartbeat, a spoken word and a pen stroke are sequences too. Such a **signal** has **C** readings
# at each step, one for each **channel**, so it is a float tensor `(length, C)`. It needs no
# vocabulary and no embedding: it goes straight into an LSTM. `pad_sequence` pads the first axis and
# keeps the rest.
#
# Here are three pen strokes. Each step says how far the pen moved across and up.

# %% signals-picture
strokes = [
    torch.tensor([[0.5, 1.0], [0.0, 0.0], [1.5, -1.0]]),
    torch.tensor([[2.0, 0.5], [0.0, 0.0]]),
    torch.tensor([[1.0, 1.0], [0.5, 2.0], [-1.0, 0.5], [-2.0, 1.5]]),
]
padded_strokes = pad_sequence(strokes, batch_first=True)  # (B, T, C)

# %% signals-drawing tags=["drawing"]
# Draws the padded strokes.
pictures.grid(
    padded_strokes,
    axes=("B", "T", "C"),
    lengths=[3, 2, 4],
    marked=[(0, 1), (1, 1)],
    title="Three strokes",
    note="Outlined: real steps at which the pen paused.",
)

# %% signals-no-pad-id [markdown]
# With text we could reserve an id for padding. A reading can be any number, so a pause looks exactly
# like padding, and counting the steps that are not zero gives the wrong lengths.

# %% signals-damage
print("true lengths: ", [len(stroke) for stroke in strokes])
print("by the values:", (padded_strokes != 0).any(dim=2).sum(dim=1).tolist())

# %% collate_signals-statement [markdown]
# One very long recording can make a batch too large for memory, so it is common to set a limit and
# cut anything longer. That is **truncation**. Unlike cutting to the shortest, it keeps our rule: the
# limit is the same in any company.
#
# Write a collate function for signals, with such a limit.
#
# | | | |
# |---|---|---|
# | in | `signals` | a list of B float tensors `(length, C)`, each with at least one step |
# | in | `max_length` | an int, at least 1; a longer signal keeps its first `max_length` steps |
# | out | `padded` | floats `(B, T, C)`, padded on the right with 0; T is the longest length after cutting |
# | out | `lengths` | a `long` tensor `(B,)`: how many steps of each row of `padded` are real |
#
# Keep the signals in the order given, and leave `signals` unchanged.


# %% collate_signals-answer
def collate_signals(signals, max_length):
    """Return the pair (padded, lengths), with no signal longer than max_length."""
    ### BEGIN SOLUTION
    kept = [signal[:max_length] for signal in signals]
    lengths = torch.tensor([len(signal) for signal in kept])  # (B,)
    return pad_sequence(kept, batch_first=True), lengths  # (B, T, C)
    ### END SOLUTION


# %% collate_signals-example
for limit in (3, 10):
    your_padded, your_lengths = collate_signals(strokes, max_length=limit)
    print(your_padded.shape, your_lengths)

# %% collate_signals-check
grader.check("collate_signals", collate_signals)

# %% recap [markdown]
# ## Recap
#
# | part | takes | gives | take care |
# |---|---|---|---|
# | encoding | a text | ids `(length,)` | UNK and EOS are real steps, with ids of their own |
# | `Dataset` | one index | one example | do not pad here |
# | batch sampler | the lengths | a list of indices for each batch | shuffle, sort, cut, shuffle, in every epoch |
# | collate function | a list of examples | `(B, T)` or `(B, T, C)`, lengths `(B,)`, labels `(B,)` | truncate, measure, pad, in that order; keep labels with their rows |
# | `DataLoader` | those three | an epoch of batches | shuffle only to train; drop nothing from a test; no workers in a notebook |

# %% explain_sorted_batches-written [markdown]
# A colleague trains a model to tell good reviews from bad. In their data, bad reviews tend to be
# long. To save padding they sort the data set by length once, and load it with `shuffle=False`.
# Training is faster, but the model now calls most reviews bad. Explain why, and say how to keep the
# speed without the harm. Would `shuffle=True` do it?
#
# ### BEGIN SOLUTION
# Every epoch ends with a run of long reviews, which are mostly bad, and the last steps pull the
# model towards that label. `shuffle=True` removes the bias, but it mixes long with short again, so
# the padding comes back. Use length buckets: sort and cut into batches, then shuffle the order of
# the batches in each epoch, and shuffle before sorting so that ties get new partners.
#
# Rubric, a third each: length and label are related, so the order biases the last steps;
# `shuffle=True` undoes the saving; shuffle whole batches of similar length, afresh in each epoch.
# ### END SOLUTION

# %% next [markdown]
# Next: [08 · Names](../08_names/08_names.ipynb).
