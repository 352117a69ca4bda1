# %% title [markdown]
# # 01 · Embedding: from tokens to vectors
#
# After this lesson you can:
#
# - turn text into ids, and ids into vectors that a model can learn;
# - predict an embedding's output shape, its errors, and which of its rows will learn;
# - keep one id and one row for padding, even in a table that someone else trained.
#
# About an hour. Before: [00 · Start](../00_start/00_start.ipynb).
# Next: [02 · Padding](../02_padding/02_padding.ipynb).

# %% setup
import torch
import torch.nn.functional as F
from torch import nn

import grader
from grader import pictures

# %% tokens [markdown]
# ## Tokens and ids
#
# A model works on numbers. So we cut a text into pieces, and give each different piece a number.

# %% hello-world
word_to_id = {"hello": 0, "world": 1}

text = "hello world hello"
tokens = text.split()
numbers = [word_to_id[token] for token in tokens]

pictures.grid(numbers, axes=("tokens",), tags=tokens, sequence_axis=None)

# %% tokens-defined [markdown]
# Each piece is a **token**, its number is its **id**, and the dict from tokens to ids is the
# **vocabulary**. Tokens can be words, as here, or letters, as in most of this course.
#
# It is tempting to do without a vocabulary, and number whatever tokens are in front of you.
#
# **Predict, then run.** This function numbers the letters of a batch in alphabetical order. Alone,
# *ox* becomes `[0, 1]`. What does it become between *dog* and *lynx*?


# %% numbered-afresh
def number_afresh(batch):
    present = sorted(set("".join(batch)))
    return [[present.index(letter) for letter in word] for word in batch]


words = ["dog", "ox", "lynx"]
numbered_alone = [number_afresh([word])[0] for word in words]
numbered_together = number_afresh(words)

# %% numbered-afresh-picture tags=["drawing"]
# Draws the numbers that each word gets, alone and in the batch.
changed = [
    (row, slot)
    for row, word in enumerate(words)
    for slot in range(len(word))
    if numbered_alone[row][slot] != numbered_together[row][slot]
]
spelt = {"axes": ("words", "slots"), "rows": words, "tags": words}
pictures.side_by_side(
    pictures.grid(numbered_alone, title="Each word alone", **spelt),
    pictures.grid(numbered_together, marked=changed, title="In a batch", **spelt),
)

# %% one-vocabulary [markdown]
# Batching has changed the answer before any model has run. So a vocabulary is built once, from all
# the training text, and kept with the model.
#
# It needs one more entry. Short rows of a batch are filled out with padding, and the filler must be
# an id too. Here we pad the one-word text *world* with 0, and read the batch back.

# %% pad-collides
id_to_word = {number: word for word, number in word_to_id.items()}

greetings = [[0, 1], [1, 0]]  # "hello world", and "world" padded with 0
for row in greetings:
    print(row, "reads", [id_to_word[number] for number in row])

# %% pad-token [markdown]
# The padding has turned into a word. Dropping every 0 is no cure, since that drops the real *hello*
# too. Padding needs an id that no real token has, the **pad id**. We reserve it with a made-up
# token, `"<pad>"`.

# %% build_vocabulary-statement [markdown]
# Build a vocabulary that keeps the id 0 for padding.
#
# | | | |
# |---|---|---|
# | in | `tokens` | a list of strings, perhaps empty, with repeats; `"<pad>"` is not among them |
# | out | | a dict from token to id |
#
# `"<pad>"` has the id 0. The different tokens follow as 1, 2, 3 and so on, in the order in which
# each first appears. Leave `tokens` unchanged.


# %% build_vocabulary-answer
def build_vocabulary(tokens):
    """Return a dict that gives "<pad>" the id 0, and each different token the next free id."""
    ### BEGIN SOLUTION
    vocabulary = {"<pad>": 0}
    for token in tokens:
        if token not in vocabulary:
            vocabulary[token] = len(vocabulary)
    return vocabulary
    ### END SOLUTION


# %% build_vocabulary-example
print(build_vocabulary(["hello", "world", "hello", "again"]))

# %% build_vocabulary-check
grader.check("build_vocabulary", build_vocabulary)

# %% course-vocabulary [markdown]
# Which token gets which id does not matter, as long as it never changes. This small vocabulary of
# letters stays with us through the course, and so do its three words.

# %% course-letters
letters = {"<pad>": 0, "o": 1, "y": 2, "d": 3, "g": 4, "x": 5, "n": 6, "a": 7, "e": 8, "l": 9}

# %% course-letters-picture tags=["drawing"]
# Draws the three words as ids.
pictures.grid([[3, 1, 4], [1, 5], [9, 2, 6, 5]], axes=("words", "slots"), rows=words, letters=True)

# %% table [markdown]
# ## A table of vectors
#
# Lesson 00 did arithmetic on ids. But an id is only a name: *x* is not five times *o*. So a real
# model gives each token a list of numbers of its own, a **vector**, and adjusts those as it learns.
#
# The vectors are the rows of a table called an **embedding**. It has **V** rows, one for each id in
# the vocabulary, and **E** columns.
#
# Models are built from **layers**, and the numbers that a layer learns are its **weights**. The
# layer `nn.Embedding` keeps its table in `weight`. It starts out random, and we overwrite it so that
# you can recognise each row.

# %% table-build
embedding = nn.Embedding(num_embeddings=5, embedding_dim=3)  # V and E

with torch.no_grad():  # needed to set a layer's weights by hand
    for number in range(5):
        embedding.weight[number] = number + torch.tensor([0.1, 0.2, 0.3])

# %% table-build-picture tags=["drawing"]
# Draws the table.
as_table = {"axes": ("V", "E"), "sequence_axis": None}
pictures.grid(embedding.weight, title="embedding.weight", **as_table)

# %% lookup-predict [markdown]
# A layer is called like a function. Give this one a tensor of ids, and it looks each of them up. We
# call the number of rows in a batch **B**, and the number of slots in a row **T**.
#
# **Predict, then run.** The table is 5 by 3, and these ids are 2 by 4. What shape is the result?

# %% lookup
ids = torch.tensor([[0, 2, 0, 1], [1, 3, 4, 4]])  # (B, T)
vectors = embedding(ids)
print(vectors.shape)

# %% lookup-picture tags=["drawing"]
# Draws the ids, beside what the layer makes of them.
pictures.side_by_side(
    pictures.grid(ids, sequence_axis=None, title="ids"),
    pictures.grid(vectors, axes=("B", "T", "E"), sequence_axis=None, title="embedding(ids)"),
)

# %% lookup-explained [markdown]
# Each id has been replaced by its row, written here down the cell. So the result has the shape of
# the ids, with E added at the end. The 5 does not appear in it.
#
# The two 0s got the same vector, and so did the two 4s. A **look-up** takes no notice of an id's
# position or its neighbours. It is row indexing, and it keeps our rule: a sequence gets the same
# vectors alone as in the batch.

# %% lookup-is-indexing
print("the same as indexing:", torch.equal(embedding(ids), embedding.weight[ids]))
print("the same when alone: ", torch.equal(embedding(ids[1]), embedding(ids)[1]))

# %% embedded_shape-quiz

# %% errors [markdown]
# ## Two errors
#
# An id is a row number, so the row must exist. Five rows are numbered 0 to 4, and a negative id
# does not count from the end as it would in a list.

# %% range-error
for number in (4, 5, -1):
    try:
        embedding(torch.tensor([number]))
        print(number, "is fine")
    except IndexError as error:
        print(number, "gives IndexError:", error)

# %% dtype [markdown]
# A row number must also be an integer. The kind of number that a tensor holds is its **dtype**, and
# the usual one for ids is `torch.long`, also written `torch.int64`. A float is refused even when it
# is whole.

# %% dtype-error
try:
    embedding(torch.tensor([1.0, 4.0]))
except RuntimeError as error:
    print("RuntimeError:", str(error).partition(";")[0])

# %% floats-creep-in [markdown]
# Nobody types their ids as floats. They become floats on the way.
#
# **Predict, then run.** Only one of these four holds integers. Which?

# %% dtype-traps
print("torch.Tensor([1, 4]) ", torch.Tensor([1, 4]).dtype)
print("torch.tensor([1, 4]) ", torch.tensor([1, 4]).dtype)
print("torch.tensor([])     ", torch.tensor([]).dtype)

buffer = torch.zeros(2)
buffer[:] = torch.tensor([1, 4])
print("copied into zeros(2) ", buffer.dtype)

# %% dtype-cure [markdown]
# Functions that make a tensor take a `dtype` argument, so that they need not guess. A tensor that
# already exists is converted by `.long()` or `.float()`.

# %% dtype-cure-shown
print(torch.zeros(2, dtype=torch.long))
print(buffer.long())

# %% encode_tokens-statement [markdown]
# Turn tokens into ids that an embedding will accept. This is called **encoding** them.
#
# | | | |
# |---|---|---|
# | in | `tokens` | a list of strings, all in the vocabulary; it may be empty |
# | in | `vocabulary` | a dict from token to id, with its entries in any order |
# | out | | a 1-D integer tensor with one id for each token, in order |
#
# An empty list must give an empty *integer* tensor. Leave the inputs unchanged.


# %% encode_tokens-answer
def encode_tokens(tokens, vocabulary):
    """Return the tokens' ids as a 1-D integer tensor."""
    ### BEGIN SOLUTION
    return torch.tensor([vocabulary[token] for token in tokens], dtype=torch.long)
    ### END SOLUTION


# %% encode_tokens-example
print(encode_tokens(["l", "y", "n", "x"], letters))
print(encode_tokens([], letters))

# %% encode_tokens-check
grader.check("encode_tokens", encode_tokens)

# %% short_table-quiz

# %% one-word [markdown]
# ## One word's vector
#
# The layer takes ids of any shape, and always adds E at the end. Each of these holds the single id
# 2, and each gives a different shape.

# %% one-id-three-shapes
for one_id in (torch.tensor([[2]]), torch.tensor([2]), torch.tensor(2)):
    print(f"{one_id!s:14} {tuple(one_id.shape)!s:6} -> {tuple(embedding(one_id).shape)}")

# %% word_vector-statement [markdown]
# Return the vector of one word.
#
# | | | |
# |---|---|---|
# | in | `embedding` | an `nn.Embedding` with a row for each id |
# | in | `vocabulary` | a dict from token to id, with its entries in any order |
# | in | `word` | a string that is in the vocabulary |
# | out | | floats `(E,)`: exactly one axis, even when E is 1 |
#
# Leave the inputs unchanged. Keep the result tied to the table, so that the table can learn from
# it: use no `.detach()`, `.data` or `torch.no_grad()`.


# %% word_vector-answer
def word_vector(embedding, vocabulary, word):
    """Return the word's row of the table, with the shape (E,)."""
    ### BEGIN SOLUTION
    word_id = torch.tensor(vocabulary[word], device=embedding.weight.device)  # ()
    return embedding(word_id)  # (E,)
    ### END SOLUTION


# %% word_vector-example
print(word_vector(embedding, word_to_id, "world").detach())  # detach() keeps only the numbers

# %% word_vector-check
grader.check("word_vector", word_vector)

# %% one-hot [markdown]
# ## The same look-up as a product
#
# Books often write a token as V numbers: all 0, except for a 1 at its id. That is a **one-hot**
# vector. The matrix product `@` of a vector and a table multiplies each row by the matching number,
# and adds the rows up. Here only one row survives.

# %% one-hot-picture
hot = torch.tensor([0.0, 0.0, 1.0, 0.0, 0.0])  # (V,)
picked = hot @ embedding.weight  # (V,) @ (V, E) -> (E,)

# %% one-hot-drawing tags=["drawing"]
# Draws the one-hot vector, the table and their product.
row_two = [(2, column) for column in range(3)]
pictures.side_by_side(
    pictures.grid(hot, axes=("V",), sequence_axis=None, marked=[(0, 2)], title="hot: the id 2"),
    pictures.grid(embedding.weight, marked=row_two, title="weight", **as_table),
    pictures.grid(picked, axes=("E",), sequence_axis=None, title="hot @ weight"),
)

# %% one-hot-function [markdown]
# `F.one_hot` makes such vectors, as integers. Unless it is given `num_classes`, it guesses V from
# the largest id that it sees, and so its answer depends on the batch.

# %% one-hot-guesses
print("2 alone:   ", F.one_hot(torch.tensor([2]))[0])
print("2 beside 4:", F.one_hot(torch.tensor([2, 4]))[0])

# %% one_hot_lookup-statement [markdown]
# Look up a whole batch by the product, and return both stages.
#
# | | | |
# |---|---|---|
# | in | `table` | floats `(V, E)` |
# | in | `ids` | a `long` tensor `(B, T)`, each from 0 to V − 1 |
# | out | `one_hot` | floats `(B, T, V)`: the one-hot vector of each id |
# | out | `vectors` | floats `(B, T, E)`: their product with the table |
#
# `@` works on the last axis of its left side, and leaves B and T as they are. Leave the inputs
# unchanged, and keep `vectors` tied to the table, as before.


# %% one_hot_lookup-answer
def one_hot_lookup(table, ids):
    """Return the pair (one_hot, vectors)."""
    ### BEGIN SOLUTION
    one_hot = F.one_hot(ids, num_classes=len(table)).to(table.dtype)  # (B, T, V)
    return one_hot, one_hot @ table  # (B, T, V) @ (V, E) -> (B, T, E)
    ### END SOLUTION


# %% one_hot_lookup-example
your_one_hot, your_vectors = one_hot_lookup(embedding.weight.detach(), torch.tensor([[3, 1]]))
print(your_one_hot)
print(your_vectors)

# %% one_hot_lookup-check
grader.check("one_hot_lookup", one_hot_lookup)

# %% gradients [markdown]
# With 50,000 tokens, that product would multiply 49,999 rows by zero for every id. `nn.Embedding`
# gets the same result and skips that work.
#
# ## Which rows learn
#
# Training boils a model's output down to one number that it wants smaller, the **loss**.
# `loss.backward()` then works out each weight's **gradient**: how fast the loss grows as that weight
# grows. The gradients go into `weight.grad`, and a training step moves each weight a little in
# the direction that shrinks the loss.
#
# **Predict, then run.** We look up 4, 1 and 4, and use the sum of everything as a toy loss. Which
# rows get a gradient, and do they get the same?

# %% gradients-picture
embedding.zero_grad()  # gradients add up from call to call, so clear any old ones
loss = embedding(torch.tensor([4, 1, 4])).sum()
loss.backward()


# %% gradients-drawing tags=["drawing"]
# Draws the table's gradient.
def show_gradient(layer, title):
    moved = layer.weight.grad.nonzero()
    return pictures.grid(layer.weight.grad, marked=moved, title=title, **as_table)


show_gradient(embedding, "embedding.weight.grad")

# %% padding-row [markdown]
# Only the rows that were looked up get a gradient, and a row gets a share for each use. So a common
# token learns at every step, and a token that is never in the training text learns nothing.
#
# ## The padding row
#
# To the layer, the pad id is one more id, with a vector of its own. Here is a table for our ten
# ids, as it might come from someone else's training. `nn.Embedding.from_pretrained` makes a
# layer out of ready numbers like these.

# %% padding-row-picture
trained = torch.tensor([[5.0, -5.0]] + [[number, 1.0] for number in range(1, 10)])  # (V, E)
careless = nn.Embedding.from_pretrained(trained)

batch = torch.tensor([[3, 1, 4, 0], [1, 5, 0, 0], [9, 2, 6, 5]])  # (B, T)
lengths = [3, 2, 4]
batch_vectors = careless(batch)  # (B, T, E)

# %% padding-row-drawing tags=["drawing"]
# Draws the batch, and its vectors.
as_batch = {"axes": ("B", "T", "E"), "lengths": lengths, "rows": words}
pictures.side_by_side(
    pictures.grid(batch, letters=True, title="batch", **as_batch),
    pictures.grid(batch_vectors, title="careless(batch)", **as_batch),
)

# %% padding-damage [markdown]
# A small model might describe a word by the sum of its letters' vectors. Compare each word alone
# with the same word in the batch.


# %% padding-damage-picture
def alone_and_batched(layer):
    word_ids = [row[:length] for row, length in zip(batch, lengths, strict=True)]
    alone = torch.stack([layer(one_word).sum(dim=0) for one_word in word_ids])  # (B, E)
    batched = layer(batch).sum(dim=1)  # (B, T, E) -> (B, E)
    return alone, batched


careless_sums = alone_and_batched(careless)


# %% padding-damage-drawing tags=["drawing"]
# Draws both sums, and outlines where they differ.
def show_sums(alone, batched):
    wrong = (alone - batched).abs().gt(1e-5).nonzero()
    return pictures.side_by_side(
        pictures.grid(alone, axes=("B", "E"), rows=words, title="Each word alone"),
        pictures.grid(batched, axes=("B", "E"), rows=words, marked=wrong, title="In the batch"),
    )


show_sums(*careless_sums)

# %% padding-idx [markdown]
# Every slot of padding has added `[5, -5]`. A row of zeros would add nothing, but it has to stay
# zero while the table learns.
#
# `padding_idx` does both for a new layer. The row that it names starts at zero, and look-ups send
# that row no gradient. Here are the gradients from our batch, with its three slots of padding. The
# tables are drawn on their sides.

# %% padding-idx-picture
plain = nn.Embedding(10, 2)
careful = nn.Embedding(10, 2, padding_idx=0)
print("careful.weight[0]:", careful.weight[0].tolist())

plain(batch).sum().backward()
careful(batch).sum().backward()

# %% padding-idx-drawing tags=["drawing"]
# Draws the gradients of both tables.
pad_column = [[token == "<pad>" for token in letters]] * 2
sideways = {"axes": ("E", "V"), "columns": letters, "padding": pad_column, "sequence_axis": None}
pictures.side_by_side(
    pictures.grid(plain.weight.grad.T, title="plain.weight.grad", **sideways),
    pictures.grid(careful.weight.grad.T, title="careful.weight.grad", **sideways),
)

# %% make_embedding-statement [markdown]
# Make a new embedding that fits a vocabulary.
#
# | | | |
# |---|---|---|
# | in | `vocabulary` | a dict from token to id, using every id from 0 up; it holds `"<pad>"`, whose id is not always 0 |
# | in | `size` | E, an int |
# | out | | an `nn.Embedding` with exactly one row for each id |
#
# The padding row starts at zero and gets no gradient. Every other row starts random, and can learn.
# Leave `vocabulary` unchanged.


# %% make_embedding-answer
def make_embedding(vocabulary, size):
    """Return a new nn.Embedding with a row for each id, and the padding row reserved."""
    ### BEGIN SOLUTION
    return nn.Embedding(len(vocabulary), size, padding_idx=vocabulary["<pad>"])
    ### END SOLUTION


# %% make_embedding-example
your_layer = make_embedding({"hello": 0, "world": 1, "<pad>": 2}, size=4)
print(your_layer)
print(your_layer.weight[2].detach())

# %% make_embedding-check
grader.check("make_embedding", make_embedding)

# %% rows_that_learn-quiz

# %% pretrained [markdown]
# ## Starting from someone else's table
#
# Vectors that were learnt elsewhere, on far more text than you have, are called **pretrained**. We
# want to start from them, go on learning, and keep the padding harmless.
#
# **Find the bug.** This layer is told its padding row, runs, and gives the right shape. Why does
# the batch still change the answer?

# %% pretrained-bug
loaded = nn.Embedding.from_pretrained(trained, padding_idx=0)
loaded_sums = alone_and_batched(loaded)

# %% pretrained-bug-picture tags=["drawing"]
# Draws both sums for this layer.
show_sums(*loaded_sums)

# %% pretrained-surprises [markdown]
# The padding row is zeroed only when a layer draws its own random table. `from_pretrained` takes
# every row as it comes, and `padding_idx` then keeps the wrong numbers there for good. Filling a
# table by hand afterwards does the same harm.
#
# There are two more surprises. The loaded table is **frozen**, so that no row learns, unless you
# pass `freeze=False`. And it is not a copy: change the layer, and you change the tensor that it
# came from. A tensor's `clone()` makes a copy.

# %% pretrained-surprises-shown
original = torch.ones(2, 2)
borrowed = nn.Embedding.from_pretrained(original)
print("can learn:", borrowed.weight.requires_grad)

with torch.no_grad():
    borrowed.weight[1] = 7
print("original: ", original.tolist())

# %% load_pretrained-statement [markdown]
# Load pretrained vectors safely.
#
# | | | |
# |---|---|---|
# | in | `vectors` | floats `(V, E)`; the padding row holds numbers like any other |
# | in | `pad_id` | which row is padding; it is not always 0 |
# | out | | an `nn.Embedding` that starts from `vectors` |
#
# Its padding row is zero and gets no gradient. Every other row can learn. Leave `vectors`
# unchanged.


# %% load_pretrained-answer
def load_pretrained(vectors, pad_id):
    """Return an nn.Embedding that can learn, made from a copy of vectors with a zero padding row."""
    ### BEGIN SOLUTION
    table = vectors.clone()
    table[pad_id] = 0
    return nn.Embedding.from_pretrained(table, freeze=False, padding_idx=pad_id)
    ### END SOLUTION


# %% load_pretrained-example
repaired = load_pretrained(trained.clone(), pad_id=0)
print(repaired(batch).sum(dim=1).detach())  # compare with "Each word alone" above
print("can learn:", repaired.weight.requires_grad)

# %% load_pretrained-check
grader.check("load_pretrained", load_pretrained)

# %% play [markdown]
# **Move the sliders.** One pads the batch wider, and the other changes the padding row of the
# pretrained table. With `padding_idx` only, every slot of padding adds that row to the sum: find the
# one setting of it that does no harm. Your layer's sums should always equal each word alone.


# %% play-padding-row tags=["drawing"]
# Draws the sums of the same words, under a width and a padding row that you choose.
def three_sums(width, padding_row):
    table = torch.cat([torch.tensor([padding_row]).float(), trained[1:]])
    wide = F.pad(batch, (0, width - batch.size(1)))
    alone, _ = alone_and_batched(nn.Embedding.from_pretrained(table))

    def sums(title, load):
        try:
            batched = load(table.clone())(wide).sum(dim=1)
            wrong = (alone - batched).abs().gt(1e-5).nonzero()
            return pictures.grid(batched, axes=("B", "E"), rows=words, marked=wrong, title=title)
        except NotImplementedError:
            advice = "Not written yet. Solve that exercise, and run this cell again."
            return pictures.remark(title, advice)
        except Exception as error:  # the layer may be a student's
            return pictures.remark(title, f"It raised {type(error).__name__}: {error}")

    return pictures.side_by_side(
        pictures.grid(wide, lengths=lengths, rows=words, title="The batch"),
        pictures.grid(alone, axes=("B", "E"), rows=words, title="Each word alone"),
        sums("padding_idx only", lambda table: nn.Embedding.from_pretrained(table, padding_idx=0)),
        sums("Yours", lambda table: load_pretrained(table, 0)),
    )


pictures.play(three_sums, width=range(4, 8), padding_row=([5, -5], [1, -1], [0, 0], [-1, 1]))

# %% zero-is-not-enough [markdown]
# A zero row mends a sum, and little else. Take the mean instead, and the zeros are still counted.
# The next lesson deals with that.

# %% zero-row-mean
ox_vectors = torch.tensor([[1.0, 1.0], [5.0, 1.0], [0.0, 0.0], [0.0, 0.0]])  # (T, E)
print("ox alone: ", ox_vectors[:2].mean(dim=0))
print("ox padded:", ox_vectors.mean(dim=0))

# %% embedding_terms-quiz

# %% other-options [markdown]
# ## The other options (not graded)
#
# You will meet these in other people's code. Nothing later in the course needs them.
#
# `max_norm` limits the size of a vector, its **norm**. `norm_type` says how that is measured: 2, the
# default, is the square root of the sum of the squares, and 1 is the sum of the absolute values. A
# row that is too large is scaled down *in the table itself* when it is looked up. Here only row 0 is
# looked up.

# %% max-norm
tables = {}
for norm_type in (2.0, 1.0):
    start = torch.tensor([[3.0, 4.0], [6.0, 8.0]])
    limited = nn.Embedding.from_pretrained(start, max_norm=1.0, norm_type=norm_type)
    limited(torch.tensor([0]))
    tables[norm_type] = limited.weight

# %% max-norm-picture tags=["drawing"]
# Draws the table before the look-up, and after it with each norm.
pictures.side_by_side(
    pictures.grid([[3, 4], [6, 8]], title="Before", **as_table),
    *(
        pictures.grid(
            table, marked=[(0, 0), (0, 1)], title=f"max_norm=1, norm_type={norm:g}", **as_table
        )
        for norm, table in tables.items()
    ),
)

# %% scale-grad [markdown]
# `scale_grad_by_freq=True` divides a row's gradient by the number of times its id is in the batch.
# Looking up 4, 1 and 4 gave row 4 twice the gradient of row 1 before. Now they are level. The count
# is taken over the batch, so with this option a word's gradient depends on its neighbours.

# %% scale-grad-shown
levelled = nn.Embedding(5, 3, scale_grad_by_freq=True)
levelled(torch.tensor([4, 1, 4])).sum().backward()

# %% scale-grad-picture tags=["drawing"]
# Draws this table's gradient.
show_gradient(levelled, "levelled.weight.grad")

# %% sparse [markdown]
# In a large table nearly every row of the gradient is zero. `sparse=True` stores only the rows that
# were used. The code that takes the training step must be able to read that form:
# `torch.optim.SGD` and `SparseAdam` can, and the popular `Adam` cannot.

# %% sparse-shown
large = nn.Embedding(50_000, 3, sparse=True)
large(torch.tensor([4, 1, 4])).sum().backward()

gradient = large.weight.grad.coalesce()  # adds up the shares of a repeated id
print("rows:  ", gradient.indices()[0].tolist())
print("values:", gradient.values().tolist())

# %% variable [markdown]
# Old tutorials wrap their ids in `Variable` before a look-up. Tensors took over its job in PyTorch
# 0.4. It now hands back an ordinary tensor, so leave it out.

# %% variable-shown
from torch.autograd import Variable

print(type(Variable(ids)))
print("the same result:", torch.equal(embedding(Variable(ids)), embedding(ids)))

# %% recap [markdown]
# ## Recap
#
# | to get | from | do this | not this |
# |---|---|---|---|
# | a vocabulary | all the training text | build it once, with an id for `"<pad>"` | number each batch afresh, or pad with a real id |
# | ids | tokens | a tensor of dtype `long` | `torch.Tensor(...)`, or a buffer of floats |
# | a table `(V, E)` | a vocabulary | V is the largest id plus one | V is the largest id |
# | vectors `(B, T, E)` | ids `(B, T)` | call the layer | multiply by one-hot vectors, which gives the same with more work |
# | a padding row that stays zero | a new layer | `padding_idx`, with the vocabulary's pad id | assume that the pad id is 0 |
# | the same | pretrained vectors | copy, zero the row, and name it | trust `padding_idx` to zero it |

# %% explain_padding_row-written [markdown]
# A colleague's model adds up the vectors of a sentence. They made their embedding without
# `padding_idx`, and set the padding row to zero by hand. Before training, a sentence gives the same
# sum alone and in a batch. After training it does not. Explain why, and say how to repair the model.
#
# ### BEGIN SOLUTION
# The pad id is looked up in every padded slot, so its row gets a share of gradient for each, and
# training moves it away from zero. From then on each slot of padding adds that row to the sum, and
# the number of such slots depends on the longest sentence in the batch. Make the layer with
# `padding_idx`, so that the row gets no gradient, and zero the row again if the trained table is
# kept.
#
# Rubric, a third each: the padding row is looked up, so it gets gradients and moves; the amount of
# padding, and so the sum, depends on the batch; the repair is `padding_idx` with a zero row (or
# leaving the padded slots out of the sum).
# ### END SOLUTION

# %% next [markdown]
# Next: [02 · Padding](../02_padding/02_padding.ipynb).
