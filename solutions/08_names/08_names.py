# %% title [markdown]
# # 08 · A model that invents names
#
# After this lesson you can:
#
# - build and train a model that predicts the next letter, from a text file to a loss plot;
# - prove that its outputs, loss and gradients are the same in a batch as alone;
# - sample many new names at once, and control how daring they are.
#
# About an hour and a half. There is a place to stop halfway.
# Before: [07 · Batches](../07_batches/07_batches.ipynb).
# Next: [09 · Seq2seq](../09_seq2seq/09_seq2seq.ipynb).

# %% setup
import math
import time
from functools import partial
from itertools import pairwise
from string import ascii_lowercase

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader, Dataset

import grader
from grader import pictures
from grader.data.names import load_names, split_names
from grader.training import train

# %% the-data [markdown]
# ## The data
#
# The course comes with a list of dinosaurs, from the npm package `dinosaurs`. A model that can
# guess each next letter of such a name can also invent one, by following its own guesses. It is
# called a **language model**.
#
# We train on most of the names. The rest are **held out**: the model never trains on them, so they
# show whether it has learnt how such names are made, or only learnt the list.

# %% load
dinosaurs = load_names()
training_dinosaurs, held_out_dinosaurs = split_names(dinosaurs)

print(f"{len(training_dinosaurs)} to train on, {len(held_out_dinosaurs)} held out")
print(dinosaurs[::250])

# %% ids [markdown]
# We need an id for each letter, and two of lesson 07's special tokens: EOS, so that the model can
# say that a name is over, and PAD.
#
# This time PAD goes *last*. The model must read 28 ids, but it should only ever choose among the
# first 27. So we give it 27 logits: class `i` is id `i`, and PAD has no logit to be chosen by.

# %% ids-picture
tokens = [*ascii_lowercase, "<eos>", "<pad>"]
vocabulary = {token: index for index, token in enumerate(tokens)}
EOS, PAD = vocabulary["<eos>"], vocabulary["<pad>"]


# %% ids-drawn tags=["drawing"]
# Draws the ids that the model reads, and those that it chooses among.
shown = [0, 1, 2, "…", 24, 25, EOS, PAD]
pictures.grid(
    [shown, [*shown[:-1], ""]],
    axes=("uses", "ids shown"),
    rows=["it can read", "it can choose"],
    columns=["a", "b", "c", "…", "y", "z", "<eos>", "<pad>"],
    sequence_axis=None,
    padding=[[False] * 7 + [True]] * 2,
    title="28 ids in, 27 classes out",
)

# %% name_vocabulary-statement [markdown]
# We typed that alphabet in. Work it out from the names instead, so that any list can replace the
# dinosaurs.
#
# | | | |
# |---|---|---|
# | in | `names` | a list of strings, which may hold any characters, such as `é` or a space |
# | out | | a dict from token to id |
#
# Take each character that occurs, in `sorted` order, and number them from 0. Then comes `"<eos>"`, and last
# `"<pad>"`. Leave `names` unchanged.


# %% name_vocabulary-answer
def name_vocabulary(names):
    """Return a dict from each character, then "<eos>" and "<pad>", to its id."""
    ### BEGIN SOLUTION
    characters = sorted(set("".join(names)))
    return {token: index for index, token in enumerate([*characters, "<eos>", "<pad>"])}
    ### END SOLUTION


# %% name_vocabulary-example
print(name_vocabulary(["dog", "ox", "lynx"]))
print(name_vocabulary(dinosaurs) == vocabulary)

# %% name_vocabulary-check
grader.check("name_vocabulary", name_vocabulary)

# %% echo [markdown]
# ## Inputs and targets
#
# At each step the model reads one id, from `x`, and is scored against one, from `y`. Both come from
# the same name.
#
# **Predict, then run.** Suppose that both are the name itself. This "model" knows nothing about
# spelling: it gives a high logit to whatever it has just read. What is its loss?


# %% echo-loss
def encode(text):
    """The ids of a string, with a full stop standing for EOS."""
    return torch.tensor([EOS if letter == "." else vocabulary[letter] for letter in text])


def echo(ids):
    return 10.0 * F.one_hot(ids, 27)  # (T,) -> (T, V)


print(f"{F.cross_entropy(echo(encode('lynx')), encode('lynx')):.2f}")

# %% shift [markdown]
# A perfect score, for copying. Each target has to be the *next* token, so `y` runs one step ahead
# of `x`.
#
# That leaves a gap at each end. After the last letter, the target is EOS. Before the first, the
# model needs something to read, or it would never learn how names begin. That is the job of SOS, but
# EOS can do it too: one name is over, so start another. Our three words have new ids here, since *a* is 0.

# %% shift-picture
words = ["dog", "ox", "lynx"]
read, predicted = [".dog", ".ox", ".lynx"], ["dog.", "ox.", "lynx."]
x_rows, y_rows = [encode(text) for text in read], [encode(text) for text in predicted]


# %% shift-drawn tags=["drawing"]
# Draws `x_rows` and `y_rows`.
pictures.side_by_side(
    pictures.grid(x_rows, tags=read, rows=words, title="x: what it reads", note="A dot is EOS."),
    pictures.grid(y_rows, tags=predicted, rows=words, title="y: what it should say next"),
)

# %% NameDataset-statement [markdown]
# Write the `Dataset`. It is built as `NameDataset(names, vocabulary)`, from a list of strings and a
# dict like the one above, whose ids may be other than the dinosaurs'. `len(dataset)` is the number
# of names, and `dataset[index]` is the triple `(x, y, length)` for `names[index]`.
#
# | | | |
# |---|---|---|
# | out | `x` | a 1-D `long` tensor: EOS, then the name's ids |
# | out | `y` | a 1-D `long` tensor: the name's ids, then EOS |
# | out | `length` | an int: the number of steps in `x`, and in `y` |
#
# Do not pad. Leave `names` and `vocabulary` unchanged.


# %% NameDataset-answer
class NameDataset(Dataset):
    def __init__(self, names, vocabulary):
        self.names = names
        self.vocabulary = vocabulary

    def __len__(self):
        ### BEGIN SOLUTION
        return len(self.names)
        ### END SOLUTION

    def __getitem__(self, index):
        """Return (x, y, length) for one name."""
        ### BEGIN SOLUTION
        framed = ["<eos>", *self.names[index], "<eos>"]
        ids = torch.tensor([self.vocabulary[token] for token in framed])
        return ids[:-1], ids[1:], len(ids) - 1
        ### END SOLUTION


# %% NameDataset-example
your_dataset = NameDataset(words, vocabulary)
print(len(your_dataset))
print(your_dataset[1])  # ox

# %% NameDataset-check
grader.check("NameDataset", NameDataset)

# %% steps_in_a_name-quiz

# %% bigram [markdown]
# ## A model to beat
#
# The plainest language model looks at one letter only, and counts what has followed it. It is
# called a **bigram** model.
#
# We write it as a subclass of `nn.Module`, as you will write yours. `__init__` makes the layers and
# keeps them as attributes, which is how PyTorch finds their weights. `forward` says what to do with
# them, and runs when you call the model.


# %% bigram-model
def neighbours(names, vocabulary):
    """Two tensors: every id in these names, and the id that follows it."""
    pairs = [pair for name in names for pair in pairwise(["<eos>", *name, "<eos>"])]
    return torch.tensor([[vocabulary[token] for token in pair] for pair in pairs]).unbind(1)


class Bigram(nn.Module):
    def __init__(self, names, vocabulary):
        super().__init__()
        counts = torch.ones(len(vocabulary), len(vocabulary) - 1)  # from 1: nothing is impossible
        counts.index_put_(neighbours(names, vocabulary), torch.tensor(1.0), accumulate=True)
        self.table = nn.Embedding.from_pretrained(counts.log())  # a row of logits for each id

    def forward(self, x, lengths=None):
        return self.table(x)  # (B, T) -> (B, T, V)


bigram = Bigram(training_dinosaurs, vocabulary)

for letter in "sau":
    chance, best = bigram(encode(letter))[0].softmax(dim=0).max(dim=0)
    print(f"after {letter}: {tokens[best]}, with probability {chance:.2f}")

# %% batching-bug [markdown]
# ## Batches
#
# **Find the bug.** This pads the three words, ignores PAD in the loss, and runs. But the batch does
# not give the loss that the same tokens give with no padding at all.

# %% batching-bug-code
x = pad_sequence(x_rows, batch_first=True)  # (B, T)
y = pad_sequence(y_rows, batch_first=True)  # (B, T)
lengths = torch.tensor([4, 3, 5])  # (B,)

batched = F.cross_entropy(bigram(x).transpose(1, 2), y, ignore_index=PAD)
unpadded = F.cross_entropy(bigram(torch.cat(x_rows)), torch.cat(y_rows))
print(f"batched {batched:.2f}   unpadded {unpadded:.2f}")

# %% batching-bug-picture tags=["drawing"]
# Draws `y`, with the token that each id stands for.
spelt = [[tokens[i].replace("<eos>", ".") for i in row] for row in y.tolist()]
pictures.grid(y, tags=spelt, lengths=lengths, rows=words, title="y, as the loss reads it")

# %% batching-bug-explained [markdown]
# `pad_sequence` filled with 0, and here 0 is the letter *a*. The loss found no PAD to ignore. A
# model trained on this would be taught that *ox* goes on as *ox.aa*.

# %% collate_names-statement [markdown]
# Write the function that the `DataLoader` will call to make a batch.
#
# | | | |
# |---|---|---|
# | in | `items` | a list of B triples `(x, y, length)`, as `NameDataset` gives them |
# | in | `pad_id` | the id to fill with |
# | out | `x`, `y` | two `long` tensors `(B, T)`, padded on the right; T is the longest length |
# | out | `lengths` | a `long` tensor `(B,)` |
#
# Keep the rows in the order given, and leave `items` unchanged.


# %% collate_names-answer
def collate_names(items, pad_id):
    """Return the triple (x, y, lengths)."""
    ### BEGIN SOLUTION
    xs, ys, lengths = zip(*items, strict=True)
    x = pad_sequence(xs, batch_first=True, padding_value=pad_id)  # (B, T)
    y = pad_sequence(ys, batch_first=True, padding_value=pad_id)  # (B, T)
    return x, y, torch.tensor(lengths)
    ### END SOLUTION


# %% collate_names-example
items = list(zip(x_rows, y_rows, [4, 3, 5], strict=True))
for part in collate_names(items, PAD):
    print(part)

# %% collate_names-check
grader.check("collate_names", collate_names)

# %% perplexity-defined [markdown]
# ## Perplexity
#
# A loss in nats is hard to picture. Raise *e* to its power, and you get the **perplexity**: the
# model is as unsure as if it were rolling a fair die with that many faces. A model that knows
# nothing has all 27. Here is the bigram on the held-out names.

# %% perplexity-printed
before, after = neighbours(held_out_dinosaurs, vocabulary)  # (N,) each

for label, logits in (("equal logits", torch.zeros(len(after), 27)), ("bigram", bigram(before))):
    nats = F.cross_entropy(logits, after).item()
    print(f"{label:13} {nats:.2f} nats a character   perplexity {math.exp(nats):.1f}")

# %% name_perplexity-statement [markdown]
# Return a model's perplexity on a whole data set: *e* to the power of its mean loss over all the
# real targets. As in lesson 06, it must not depend on how the data is batched.
#
# | | | |
# |---|---|---|
# | in | `model` | `model(x, lengths)` gives logits `(B, T, V)` |
# | in | `batches` | a list or `DataLoader` of triples `(x, y, lengths)`, on the model's device; B and T vary |
# | in | `pad_id` | the id that pads `x` and `y`; it equals V, so it has no logit |
# | out | | a number: a Python float or a scalar tensor |
#
# Leave the inputs unchanged. No gradient is needed, so `with torch.no_grad():` saves work.


# %% name_perplexity-answer
def name_perplexity(model, batches, pad_id):
    """The exponential of the mean loss of a real token, over all the batches."""
    ### BEGIN SOLUTION
    total, count = 0.0, 0
    with torch.no_grad():
        for x, y, lengths in batches:
            logits = model(x, lengths).transpose(1, 2)  # (B, V, T)
            total += F.cross_entropy(logits, y, ignore_index=pad_id, reduction="sum").item()
            count += lengths.sum().item()
    return math.exp(total / count)
    ### END SOLUTION


# %% name_perplexity-example
# Our three words are no dinosaurs, so the bigram does little better than a die.
is_padding = torch.arange(5) >= lengths.unsqueeze(1)  # (B, T)
batch = x.masked_fill(is_padding, PAD), y.masked_fill(is_padding, PAD), lengths  # mended
one_by_one = [[part[row : row + 1] for part in batch] for row in range(3)]

print(f"one batch of three:   {name_perplexity(bigram, [batch], PAD):.1f}")
print(f"three batches of one: {name_perplexity(bigram, one_by_one, PAD):.1f}")

# %% name_perplexity-check
grader.check("name_perplexity", name_perplexity)

# %% stop-here [markdown]
# **A place to stop.** Save the notebook. When you come back, click the next cell and choose
# "Run All Above Selected Cell" in the Run menu.

# %% the-model [markdown]
# ## The LSTM
#
# The bigram forgets all but one letter. An LSTM carries its state through the whole name. It must
# read one way only: a backward direction would see the next letter, which is the answer.

# %% the-model-picture tags=["drawing"]
# Draws the shapes on the way through the model.
pictures.flow(
    *("x\n(B, T)", "embedding", "vectors\n(B, T, E)"),
    *("pack", "packed\n(N, E)", "lstm", "packed\n(N, H)", "unpack", "states\n(B, T, H)"),
    *("dropout", "states\n(B, T, H)", "output", "logits\n(B, T, V)"),
    note="N is the number of real steps in the batch.",
)

# %% dropout [markdown]
# One part is new. With so few names, an LSTM soon starts to learn them by heart. **Dropout** makes
# that harder: in training it zeroes a random share of the numbers, and scales up the rest to make
# up for them. `.eval()` turns it off, for a layer or a whole model, and `.train()` turns it on.

# %% dropout-printed tags=["nbval-ignore-output"]
half = nn.Dropout(0.5)

print("train:", half.train()(torch.ones(10)))
print("eval: ", half.eval()(torch.ones(10)))

# %% NameModel-statement [markdown]
# Write the model. `num_ids` counts every id, and PAD is the last of them. The check puts weights of
# its own into your layers, so use these four attribute names.
#
# | attribute | layer |
# |---|---|
# | `embedding` | an `nn.Embedding` with a vector of `embedding_dim` for every id, and PAD as its `padding_idx` |
# | `lstm` | an `nn.LSTM` of `hidden_size`: one layer, one direction, batch-first |
# | `dropout` | an `nn.Dropout(dropout)`, applied to the LSTM's outputs |
# | `output` | an `nn.Linear` with a logit for every id but PAD, so V is `num_ids - 1` |
#
# | `forward` | | |
# |---|---|---|
# | in | `x` | a `long` tensor `(B, T)`, padded on the right with PAD; T may be more than the longest length |
# | in | `lengths` | an integer tensor `(B,)`, in any order; in training it may be on a GPU |
# | out | | raw logits `(B, T, V)`; the padded slots may hold anything |
#
# Leave the inputs unchanged, and let gradients through.


# %% NameModel-answer
class NameModel(nn.Module):
    def __init__(self, num_ids, embedding_dim, hidden_size, dropout):
        super().__init__()
        ### BEGIN SOLUTION
        self.embedding = nn.Embedding(num_ids, embedding_dim, padding_idx=num_ids - 1)
        self.lstm = nn.LSTM(embedding_dim, hidden_size, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(hidden_size, num_ids - 1)
        ### END SOLUTION

    def forward(self, x, lengths):
        """Ids (B, T) -> logits (B, T, V) for the token after each."""
        ### BEGIN SOLUTION
        vectors = self.embedding(x)  # (B, T, E)
        packed = pack_padded_sequence(
            vectors, lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        packed, _ = self.lstm(packed)
        states, _ = pad_packed_sequence(
            packed, batch_first=True, total_length=x.size(1)
        )  # (B, T, H)
        return self.output(self.dropout(states))  # (B, T, V)
        ### END SOLUTION


# %% NameModel-example
your_model = NameModel(num_ids=28, embedding_dim=8, hidden_size=16, dropout=0.5)
print(your_model.embedding)
print(your_model.output)
print(your_model(torch.tensor([[26, 14, 23, 27]]), torch.tensor([3])).shape)  # ox, padded

# %% NameModel-check
grader.check("NameModel", NameModel)

# %% never_pad-quiz

# %% proof [markdown]
# ## Batching must not change the answer
#
# Before spending time on training, put your three pieces to the course's test. We run 16 dinosaurs
# as one batch, and then each alone. Three things should agree: the logits at the real steps, the
# loss, and the gradient of every weight. Dropout is random, so we turn it off.


# %% proof-code
def name_loss(model, x, y, lengths):
    logits = model(x, lengths).transpose(1, 2)  # (B, V, T)
    return F.cross_entropy(logits, y, ignore_index=model.embedding.padding_idx)


def batched_and_alone(model, items, collate):
    """Whether the logits, the loss and the gradients are the same both ways."""
    x, y, lengths = collate(items)
    real = torch.arange(x.size(1)) < lengths.unsqueeze(1)  # (B, T)
    logits, loss = model(x, lengths)[real], name_loss(model, x, y, lengths)

    singles = [model(row.unsqueeze(0), torch.tensor([length]))[0] for row, _, length in items]
    logits_alone = torch.cat(singles)  # (N, V), and no padding was ever made
    loss_alone = F.cross_entropy(logits_alone, torch.cat([targets for _, targets, _ in items]))

    def gradients(loss):
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss, [*model.parameters()])])

    same = partial(torch.allclose, atol=1e-5)
    return {
        "logits": same(logits, logits_alone),
        "loss": same(loss, loss_alone),
        "gradients": same(gradients(loss), gradients(loss_alone)),
    }


if grader.ready("NameDataset", "collate_names", "NameModel"):
    torch.manual_seed(0)
    untrained = NameModel(len(vocabulary), 8, 16, dropout=0.5).eval()
    dataset = NameDataset(dinosaurs, vocabulary)
    sixteen = [dataset[index] for index in range(16)]
    for pad_id in (PAD, 0):
        collate = partial(collate_names, pad_id=pad_id)
        print(f"padded with {pad_id:2}:", batched_and_alone(untrained, sixteen, collate))

# %% training [markdown]
# The second line is the bug from earlier. Its logits pass, so a test of outputs alone would have
# missed it. Leaving out the packing, on the other hand, would pass all three: a one-way LSTM reads
# right padding last, and the loss ignores those slots.
#
# ## Training
#
# One **training step** takes a batch, works out the loss and its gradients, and moves every weight
# a little way against its gradient. The **learning rate**, `lr`, says how far, and
# `weight_decay` shrinks the weights slightly, as another guard against learning by heart. The
# course's `train` repeats that step, on a GPU if you have one. It runs your own code, on shuffled
# batches of 16, and takes some seconds.

# %% final-split [markdown]
# We chose the settings below by trying several, and keeping what did best on the held-out names. So
# those names would now flatter the model. `final=True` holds out another tenth, which had no part in
# the choice.
#
# The dinosaurs get 900 steps, which shows the model each name about 12 times. A shorter list gets
# fewer steps, in proportion: shown its names much more often than that, the model learns them by heart
# and does worse on new ones. That is **overfitting**.

# %% train tags=["nbval-ignore-output"]
names_file = None  # the dinosaurs; or a path to your own list, such as "towns.txt"

for_training = ("name_vocabulary", "NameDataset", "collate_names", "name_perplexity", "NameModel")
if grader.ready(*for_training):
    names, model = load_names(names_file), None  # a new list needs a new model
    training, held_out = split_names(names, final=True)
    name_ids = name_vocabulary(names)
    print(f"{len(names)} names, from {names[0]!r} to {names[-1]!r}, and {len(name_ids)} ids")

    torch.manual_seed(0)
    collate = partial(collate_names, pad_id=name_ids["<pad>"])
    loader = DataLoader(
        NameDataset(training, name_ids), batch_size=16, shuffle=True, collate_fn=collate
    )
    model = NameModel(len(name_ids), embedding_dim=32, hidden_size=128, dropout=0.5)

    steps = min(math.ceil(900 * len(set(names)) / len(dinosaurs)), 2000)
    started = time.perf_counter()
    losses = train(model, name_loss, loader, steps=steps, lr=0.01, weight_decay=0.1)
    results = {"training seconds": time.perf_counter() - started}
    model.cpu().eval()  # what is left to do is small

    test_loader = DataLoader(NameDataset(held_out, name_ids), batch_size=64, collate_fn=collate)
    perplexity = float(name_perplexity(model, test_loader, name_ids["<pad>"]))
    to_beat = float(name_perplexity(Bigram(training, name_ids), test_loader, name_ids["<pad>"]))
    results |= {"perplexity": perplexity, "nats a character": math.log(perplexity)}
    print(f"{len(held_out)} held out: {math.log(perplexity):.2f} nats a character.")
    print(f"Perplexity: {perplexity:.1f}. The bigram's, on the same names: {to_beat:.1f}.")

    if len(set(names)) < 200:
        print("This list is too short to count on beating the bigram. Try 200 names or more:")
        print("with fewer, the LSTM has little to learn from, and the score is partly luck.")
    elif perplexity >= to_beat:
        print("The bigram won. If the curve ends far below the LSTM's held-out level, the model")
        print("has overfitted: try more names, or fewer steps. If not, try more steps.")

# %% train-curve tags=["drawing", "nbval-ignore-output"]
# Draws the loss during training, and both models' held-out loss.
if grader.ready(trained="model"):
    levels = {"bigram, held out": math.log(to_beat), "LSTM, held out": results["nats a character"]}
    pictures.show(
        pictures.curve(
            {"LSTM, each training batch": losses},
            title="Training the names model",
            y_label="nats a character",
            levels=levels,
        )
    )

# %% target
if grader.ready(trained="model") and names == dinosaurs:
    print("Held-out loss at most 1.65 nats a character:", results["nats a character"] <= 1.65)

# %% temperature [markdown]
# The curve is ragged because each batch holds different names. It ends below the held-out level:
# the model finds the names that it has seen somewhat easier.
#
# ## Sampling
#
# If we always took the largest logit, the model would give one name for ever. So we **sample**:
# draw each letter at random, with the probabilities that the model gives.
#
# Dividing the logits by a **temperature** before the softmax changes how daring the draw is.
#
# **Predict, then run.** Which makes the favourite even likelier: a temperature of 0.5, or of 2?

# %% temperature-picture tags=["drawing"]
# Draws three logits at three temperatures, and their probabilities.
divided = torch.tensor([[4.0, 2.0, 0.0], [2.0, 1.0, 0.0], [1.0, 0.5, 0.0]])

by_temperature = {"axes": ("temperatures", "V"), "rows": [0.5, 1, 2], "sequence_axis": None}
pictures.side_by_side(
    pictures.grid(
        divided,
        title="The logits [2, 1, 0], divided",
        note="Cold widens the gaps. Hot narrows them.",
        **by_temperature,
    ),
    pictures.grid([row.softmax(dim=0) for row in divided], title="Probabilities", **by_temperature),
)

# %% with_temperature-statement [markdown]
# Do that for a batch: each row holds one name's logits for its next token.
#
# | | | |
# |---|---|---|
# | in | `logits` | floats `(B, V)` |
# | in | `temperature` | a float above 0, which may be very small |
# | out | | probabilities, floats `(B, V)`; each row adds up to 1 |
#
# Leave `logits` unchanged.


# %% with_temperature-answer
def with_temperature(logits, temperature):
    """Logits (B, V) -> the probabilities (B, V) to sample from."""
    ### BEGIN SOLUTION
    return (logits / temperature).softmax(dim=1)
    ### END SOLUTION


# %% with_temperature-example
two_rows = torch.tensor([[2.0, 1.0, 0.0], [0.0, 0.0, 1.0]])
print(with_temperature(two_rows, 0.5).round(decimals=2))

# %% with_temperature-check
grader.check("with_temperature", with_temperature)

# %% play [markdown]
# **Move the slider.** Each row holds the bigram's logits for five letters that might follow a word's
# first. Cold, the favourite takes nearly everything, and hot, the five draw level. At every temperature,
# each row of your batch should equal that row alone.


# %% play-temperature tags=["drawing"]
# Draws the chances of five next letters: for each row alone, and in your batch.
def at_temperature(temperature):
    logits = bigram(encode("dol"))[:, encode("aeior")]
    powers = [row.exp().double() ** (1 / temperature) for row in logits]
    labels = {"axes": ("B", "V"), "rows": ["after d", "after o", "after l"], "columns": "aeior"}
    alone = pictures.grid([row / row.sum() for row in powers], title="Each row alone", **labels)
    try:
        yours = pictures.grid(with_temperature(logits, temperature), title="Yours", **labels)
    except NotImplementedError:
        yours = pictures.remark(
            "Yours", "Not written yet. Solve that exercise, and run this cell again."
        )
    except Exception as error:
        yours = pictures.remark("Yours", f"It cannot be drawn. {type(error).__name__}: {error}")
    return pictures.side_by_side(alone, yours)


pictures.play(at_temperature, temperature=(0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 20.0))

# %% ragged-ends [markdown]
# ## Many names at once
#
# To write a name, feed the model EOS, draw a letter, feed that letter back, and go on until it
# draws EOS. As in lesson 04, we take one step at a time and carry the state along.
#
# In a batch, the rows end at different steps, and a model does not fall silent after EOS. To see
# that without chance, here is a stand-in that plays back a script. Its state is the step number.


# %% scripted
script = ["dog.ear", "ox.ale.", "lynx.an"]
script_ids = torch.stack([encode(text) for text in script])  # (B, T)


def scripted_step(ids, state):
    position = 0 if state is None else state
    return script_ids[:, position].clone(), position + 1  # the next ids (B,), and the new state


# %% scripted-picture tags=["drawing"]
# Draws the script.
pictures.grid(
    script_ids,
    tags=script,
    rows=words,
    marked=[(0, 3), (1, 2), (2, 4)],
    title="What each row would draw",
    note="Outlined: its first EOS. Nothing after that belongs to the name.",
)

# %% ragged-ends-explained [markdown]
# Stop the whole batch at the first EOS, and *lynx* is cut to *lyn*. Wait for a step at which every
# row draws EOS, and there may be none. Each row needs a flag of its own that says it has ended, and
# that stays set. From then on it gets PAD, whatever it draws.

# %% sample_names-statement [markdown]
# Write the loop. `next_ids, state = step(ids, state)` takes one step for all B rows. Call it first
# with `start` and `None`, and after that with what it last returned. It does not matter which id
# you feed to a row that has ended.
#
# | | | |
# |---|---|---|
# | in | `step` | that function; `ids` and `next_ids` are `long` tensors `(B,)` |
# | in | `start` | a `long` tensor `(B,)`, all EOS |
# | in | `max_length` | the most ids that a row may have, its EOS included |
# | in | `eos_id`, `pad_id` | ints |
# | out | | a `long` tensor `(B, T)`: what each row drew, up to and including its first EOS, then PAD |
#
# Leave `start` out of the result. T is `max_length`, or less if you stop once every row has ended.


# %% sample_names-answer
def sample_names(step, start, max_length, eos_id, pad_id):
    """Return the ids (B, T) that `step` draws, with PAD after each row's first EOS."""
    ### BEGIN SOLUTION
    ids, state, columns = start, None, []
    ended = torch.zeros_like(start, dtype=torch.bool)  # (B,)
    while len(columns) < max_length and not ended.all():
        ids, state = step(ids, state)  # (B,)
        columns.append(ids.masked_fill(ended, pad_id))
        ended = ended | (ids == eos_id)
    return torch.stack(columns, dim=1)  # (B, T)
    ### END SOLUTION


# %% sample_names-example
print(sample_names(scripted_step, torch.full((3,), EOS), max_length=5, eos_id=EOS, pad_id=PAD))

# %% sample_names-check
grader.check("sample_names", sample_names)

# %% invent [markdown]
# Now for the real `step`. It runs your layers on one token a row, so nothing needs packing.
# `torch.multinomial` draws one class from each row of probabilities.
#
# Each row has room for the list's longest name and its EOS. A row with no EOS by then was cut short,
# so it is no name, and is left out.


# %% invent-code tags=["nbval-ignore-output"]
@torch.no_grad()
def draw_next(model, temperature, ids, state):
    time_axis = 1 if model.lstm.batch_first else 0
    states, state = model.lstm(model.embedding(ids).unsqueeze(time_axis), state)  # (B, 1, H)
    logits = model.output(states.squeeze(time_axis))  # (B, V)
    return torch.multinomial(with_temperature(logits, temperature), 1).squeeze(1), state


def invent(model, name_ids, count, temperature, longest=30):
    """Draw `count` rows, and return the names of those that end within `longest` letters."""
    eos_id, pad_id = name_ids["<eos>"], name_ids["<pad>"]
    start = torch.full((count,), eos_id, device=model.output.weight.device)
    rows = sample_names(partial(draw_next, model, temperature), start, longest + 1, eos_id, pad_id)
    ended = [row for row in rows.tolist() if eos_id in row]
    letters = {index: token for token, index in name_ids.items() if index < eos_id}
    return ["".join(letters.get(index, "") for index in row) for row in ended]


if grader.ready("with_temperature", "sample_names", trained="model"):
    for temperature in (0.3, 0.8, 1.5):
        invented = invent(model, name_ids, 200, temperature, longest=max(map(len, names)))
        new, cut = set(invented) - {"", *names}, 200 - len(invented)
        print(f"At {temperature}: {len(new)} different new names in 200 draws, {cut} cut short")
        print("   ", invented[:5])

# %% own-list [markdown]
# Cold, the model plays safe and repeats itself. Hot, nearly every name is new, and fewer sound like
# dinosaurs.
#
# ## Your own list
#
# Save some names beside this notebook, one on each line: towns, bands, plants. A text file will do, or
# one column of a spreadsheet saved as CSV. Leave out any heading, which would be read as a name. A few
# hundred or more work best. Set `names_file` in the training cell to the file's name, and run the
# cells from there down.
#
# Capitals, blank lines and stray spaces are tidied up. Accents and commas are kept. No name is dropped:
# what cannot be used, such as a table of several columns, stops the loading with a message that says why.

# %% names_symptoms-quiz

# %% recap [markdown]
# ## Recap
#
# | piece | shape | rule |
# |---|---|---|
# | vocabulary | 28 ids | the letters, EOS, and PAD last |
# | `x`, `y` | `(B, T)` | one step apart: `x` starts with EOS and `y` ends with it; pad both with PAD |
# | lengths | `(B,)` | the letters plus one |
# | logits | `(B, T, 27)` | no logit for PAD, so it is never chosen |
# | loss | a scalar | `ignore_index=PAD` |
# | perplexity | a number | the mean over all real tokens first, and `exp` last |
# | the test | | logits, loss and gradients, batched and alone, in eval mode |
# | sampling | `(B,)` a step | divide the logits by the temperature; a lasting flag for each row that has ended |

# %% explain_perfect_loss-written [markdown]
# A colleague makes the LSTM bidirectional, "to give it more context". Its loss falls almost to
# zero, on the held-out names too, and it passes the batched-and-alone test. The names that it
# invents are nonsense. Explain, and name a test that would have shown the fault before training.
#
# ### BEGIN SOLUTION
# The target at step t is the input at step t + 1, and the backward direction has already read that.
# So the model learns to copy its answer, which works as well on held-out names and has nothing to
# do with batching. In sampling the next letter does not exist yet, so there is nothing to copy. The
# test: change a late letter of `x`, and see that no earlier step's logits move.
#
# Rubric, a third each: the backward direction reads the target; in sampling it is not there; a test
# that earlier outputs do not depend on later inputs.
# ### END SOLUTION

# %% next [markdown]
# Next: [09 · Seq2seq](../09_seq2seq/09_seq2seq.ipynb).
